"""From sample files to what a contract should say about them."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from dq_assets.authoring.infer.categories import categories, shares
from dq_assets.authoring.infer.keys import Key, KeyFinder
from dq_assets.authoring.infer.samples import Sample, open_sample
from dq_assets.authoring.infer.times import Times, find_times
from dq_assets.authoring.infer.types import NULL_WORDS, decimal_mark, type_of
from dq_assets.authoring.table import Table
from dq_assets.contract import Contract
from dq_assets.contract.consistency import is_reserved
from dq_assets.contract.naming import fold
from dq_assets.engines import duck, sql
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.readers import Source, read_files
from dq_assets.readers.casts import casts_for
from dq_assets.readers.table import drop_rows
from dq_assets.readers.totals import LABEL, first_words
from dq_assets.readers.totals import REASON as TOTAL


@dataclass
class Study:
    files: int = 0
    rows: int = 0
    dated: bool = False
    delivery: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    key: Key | None = None
    times: Times = field(default_factory=lambda: Times(None, None, None))
    shares: list[str] = field(default_factory=list)
    # What the user should hear at once, and not only find in a comment.
    doubts: list[str] = field(default_factory=list)

    def contract(self) -> Contract:
        return Contract.model_validate({"name": "sample", "delivery": self.delivery, "columns": self.columns})


def study_samples(
    connection: duck.Connection, days: dict[Source, date | None], scratch: Path, stated: dict[str, Any]
) -> Study:
    """`days` has each sample's day, where its name tells. `stated` has the keys of `delivery` that the user gave."""
    samples, unreadable = [], []
    for source in days:
        try:
            samples.append(open_sample(connection, source, scratch, stated))
        except DqError as error:
            unreadable.append(str(error))
    samples = sorted((s for s in samples if s.header), key=lambda sample: days[sample.source] or date.min)
    if not samples:
        raise DqError(next(iter(unreadable), "The samples are empty, so there is nothing to infer from."))
    study = Study(dated=days[samples[-1].source] is not None, delivery=_dialect(samples) | stated)
    study.doubts += [f"Left out, since {reason}" for reason in unreadable]
    samples = _name_columns(study, samples, days)
    _load(connection, study, samples, days, scratch)
    _type_columns(connection, study)
    _find_roles(_typed(connection, study, all(days.values())), study)
    return study


def _dialect(samples: list[Sample]) -> dict[str, Any]:
    dialect: dict[str, Any] = {}
    if encodings := Counter(sample.encoding for sample in samples if sample.encoding != "utf-8"):
        dialect["encoding"] = encodings.most_common(1)[0][0]
    if len(delimiters := {sample.delimiter for sample in samples}) == 1 and delimiters - {",", None}:
        dialect["delimiter"] = delimiters.pop()
    first_rows = {tuple(sample.header) for sample in samples}
    if all(sample.starts_with_values for sample in samples) and len(first_rows) >= min(2, len(samples)):
        dialect["header"] = False
    return dialect


def _name_columns(study: Study, samples: list[Sample], days: dict[Source, date | None]) -> list[Sample]:
    """The newest layout is the feed's. Returns the samples that fit it."""
    if study.delivery.get("header") is False:
        study.columns = {f"column_{number + 1}": {} for number in range(len(samples[-1].header))}
        study.doubts.append("The first row looks like values, so the files are read with no header. Name the columns.")
        return samples
    newest = samples[-1]
    # A JSON record may leave out a null, so a key can be absent from a whole file.
    sparse = [sample for sample in samples if sample.sparse]
    names = list(filter(None, newest.header))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DqError(f"{newest.source.name} has the column `{repeated[0]}` twice. Ask for each column once.")
    for name in [*names, *(name for sample in sparse for name in sample.header)]:
        if is_reserved(name):
            study.columns.setdefault(f"source{name}", {"aliases": [name]})
        elif name and name.lower() not in map(str.lower, study.columns):
            study.columns[name] = {}
    known = {fold(spelling) for name, keys in study.columns.items() for spelling in keys.get("aliases", [name])}
    fitting = [s for s in samples if {fold(name) for name in s.header if name} <= known]
    for name, keys in study.columns.items():
        spelling = fold(keys.get("aliases", [name])[0])
        lacking = [s for s in fitting if not s.sparse and spelling not in map(fold, s.header)]
        last = days[lacking[-1].source] if lacking else None
        if last and lacking == fitting[: len(lacking)] and last != days[newest.source]:
            keys["since"] = str(last + timedelta(days=1))
        else:
            fitting = [sample for sample in fitting if sample not in lacking or sample == newest]
    if others := [sample.source.name for sample in samples if sample not in fitting]:
        more = f" and {plural(len(others) - 1, 'other file')}" if others[1:] else ""
        study.doubts.append(f"Left out {others[0]}{more}: the columns are not those of {newest.source.name}.")
    return fitting


def _load(
    connection: duck.Connection, study: Study, samples: list[Sample], days: dict[Source, date | None], scratch: Path
) -> None:
    sources = [sample.source for sample in samples]
    reading = read_files(connection, study.contract(), date.min, sources, scratch)
    if problem := next((finding for finding in reading.findings if finding.holds), None):
        raise DqError(problem.message.replace("`delivery.encoding`", "--encoding"))
    totals = f"FROM delivered WHERE _malformed = {sql.text(TOTAL)}"
    labels = [LABEL.match(first_words(text)) for (text,) in connection.execute(f"SELECT _text {totals}").fetchall()]
    if (
        len(labels) == len(sources)
        and len(words := {label and label[1] for label in labels}) == 1
        and None not in words
    ):
        study.delivery["footer"] = words.pop()
        drop_rows(connection, "delivered", f"_malformed = {sql.text(TOTAL)}")
    if malformed := drop_rows(connection, "delivered", "_malformed IS NOT NULL"):
        study.doubts.append(
            f"{plural(malformed, 'record')} could not be split into fields. The gate quarantines those."
        )
    study.files, study.rows = len(sources), duck.scalar(connection, "SELECT count(*) FROM delivered")
    if not study.rows:
        raise DqError("The samples have no rows, so there is nothing to infer from.")
    connection.execute("CREATE OR REPLACE TABLE days (_file VARCHAR, _day DATE)")
    connection.executemany("INSERT INTO days VALUES (?, ?)", [[source.name, days[source]] for source in sources])


def _type_columns(connection: duck.Connection, study: Study) -> None:
    if mark := decimal_mark(connection, len(study.columns)):
        study.delivery["decimal"] = mark
    null_words: set[str] = set()
    for position, name in enumerate(study.columns):
        typed = type_of(connection, position, name, mark)
        study.columns[name] = typed.keys | study.columns[name]
        null_words.update(typed.null_words)
        if typed.note:
            study.remarks[name] = typed.note
        if typed.doubtful:
            study.doubts.append(f"{name}: {typed.note}.")
    if null_words:
        study.delivery["null_values"] = [word for word in NULL_WORDS if word in null_words]


def _typed(connection: duck.Connection, study: Study, dated: bool) -> Table:
    contract = study.contract()
    values = ", ".join(f"{cast.value} AS {sql.name(name)}" for name, cast in casts_for(connection, contract).items())
    # Files whose names tell no day each count as one.
    day = "_day" if dated else "DATE '2000-01-01' + rowid::INTEGER"
    connection.execute(f"""
        CREATE OR REPLACE TABLE typed AS
        SELECT {values}, _day FROM delivered JOIN (SELECT _file, {day} AS _day FROM days) USING (_file)
    """)
    return Table(connection, "typed", contract.columns, dated)


def _find_roles(table: Table, study: Study) -> None:
    found = categories(table)
    closed = {category.column: category.values for category in found if category.closed}
    for name, keys in study.columns.items():
        settings = {"nullable": False if table.always_filled(name) else None, "allowed": closed.get(name)}
        study.columns[name] = {"type": keys["type"]} | {k: v for k, v in settings.items() if v is not None} | keys
        if not table.always_filled(name):
            study.remarks.setdefault(name, f"null in {plural(table.rows - table.filled[name], 'sample row')}")
    study.times = find_times(table)
    study.key = KeyFinder(table, study.times).find()
    if study.key and study.key.snapshot and table.days > 1:
        study.times = Times(None, None, study.times.newest)
    study.shares = shares(table, found)
