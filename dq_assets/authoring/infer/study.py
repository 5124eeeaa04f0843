"""From sample files to what a contract should say about them."""

from collections import Counter
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from dq_assets.authoring.infer.code_pages import encoding_doubt
from dq_assets.authoring.infer.corrections import find_corrections
from dq_assets.authoring.infer.ends import closing_line, unprovable_ends
from dq_assets.authoring.infer.figures import guess_day, guess_figures
from dq_assets.authoring.infer.learned import Study
from dq_assets.authoring.infer.loading import load_samples
from dq_assets.authoring.infer.lookalikes import TWO_MARKS
from dq_assets.authoring.infer.personal import personal_columns
from dq_assets.authoring.infer.roles import study_roles
from dq_assets.authoring.infer.samples import Sample, open_samples
from dq_assets.authoring.infer.sheets import sheets_to_ignore
from dq_assets.authoring.infer.texts import (
    compact_null_dates,
    null_words_in,
    own_null_words,
    padded_columns,
)
from dq_assets.authoring.infer.types import NULL_WORDS, ZEROS, Typed, currencies_in, decimal_mark, type_of
from dq_assets.authoring.table import Table
from dq_assets.contract.consistency import is_reserved
from dq_assets.contract.naming import fold
from dq_assets.engines import duck, sql
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.quotes import with_quotes
from dq_assets.readers import Reading, Source
from dq_assets.readers.backslashes import escapes_in, has_two_readings
from dq_assets.readers.casts import casts_for
from dq_assets.readers.marks_shown import marks_shown
from dq_assets.readers.sheet_titles import some_of
from dq_assets.readers.table import drop_rows
from dq_assets.sources.control_figures import count_in, field_of

SHOWN_FILES = 3


def study_samples(
    connection: duck.Connection, days: dict[Source, date | None], scratch: Path, stated: dict[str, Any]
) -> Study:
    """`days` has each sample's day, where its name tells. `stated` has the keys of `delivery` that the user gave."""
    opened, settings = open_samples(connection, list(days), scratch, stated)
    unreadable = [sample.problem for sample in opened if sample.problem]
    samples = sorted((s for s in opened if s.header), key=lambda sample: days[sample.source] or date.min)
    if not samples:
        raise DqError(next(iter(unreadable), "The samples are empty, so there is nothing to infer from."))
    study = Study(dated=days[samples[-1].source] is not None, delivery=_dialect(samples) | settings | stated)
    study.doubts += [f"Left out, since {reason}" for reason in unreadable[:SHOWN_FILES]]
    if unreadable[SHOWN_FILES:]:
        study.doubts.append(f"Left out {plural(len(unreadable) - SHOWN_FILES, 'more file')} that cannot be read.")
    if study.delivery.get("quote") == "none" and "escape" not in study.delivery:
        study.doubts.append("Quotes do not come in pairs, so `quote: none` keeps them as a part of the values.")
    if study.delivery.get("escape") == "\\":
        study.doubts.append("Backslashes are read as escapes. If they are a part of the values, set `escape: none`.")
    _settle_unquoted_escapes(study, samples)
    _ignore_sheets(study, samples)
    _explain_envelope(study, samples)
    samples = _name_columns(study, samples, days)
    reading = load_samples(connection, study, samples, days, scratch)
    _declare_closing_line(connection, study, reading)
    _leave_out_corrected(connection, study, {s.source: day for s in samples if (day := days[s.source])})
    oldest = min(filter(None, days.values()), default=date.today())
    _mark_personal_data(connection, study)
    _type_columns(connection, study, oldest)
    _flag_encoding(connection, study, stated)
    _flag_unsigned_numbers(connection, study, reading)
    _explain_records(connection, study, reading, days)
    _allow_empty_days(study, opened, reading)
    table = _typed(connection, study, all(days.values()), oldest)
    study_roles(table, study)
    return study


def _dialect(samples: list[Sample]) -> dict[str, Any]:
    dialect: dict[str, Any] = {}
    if encodings := Counter(sample.encoding for sample in samples if sample.encoding != "utf-8"):
        dialect["encoding"] = encodings.most_common(1)[0][0]
    if len(delimiters := {sample.delimiter for sample in samples}) == 1 and delimiters - {",", None}:
        dialect["delimiter"] = delimiters.pop()
    first_rows = {tuple(sample.header) for sample in samples}
    valued = sum(sample.starts_with_values for sample in samples) > len(samples) / 2
    # A header would have some name in the same place in every file.
    nameless = len(first_rows) == len(samples) > 3 and all(sample.delimiter for sample in samples)
    nameless = nameless and len({len(row) for row in first_rows}) == 1 and not set.intersection(*map(set, first_rows))
    if nameless or (valued and len(first_rows) > len(samples) / 2):
        dialect["header"] = False
    return dialect


def _settle_unquoted_escapes(study: Study, samples: list[Sample]) -> None:
    """One backslash outside quotes that is plainly text shows that the producer escapes nothing there."""
    signs = "".join({sample.delimiter or "" for sample in samples})
    if not any(has_two_readings(sample.unquoted, signs) for sample in samples):
        return
    escapes = bool(escapes_in((text for sample in samples for text in sample.unquoted), signs))
    study.delivery["unquoted_escapes"] = escapes
    reading = "escapes too, so `\\n` is a line break" if escapes else "text, since some are plainly so"
    study.doubts.append(f"Backslashes outside quotes are read as {reading}. `unquoted_escapes` says so.")


def _ignore_sheets(study: Study, samples: list[Sample]) -> None:
    if ignored := sheets_to_ignore([sample.other_sheets for sample in samples]):
        study.delivery["ignore_sheets"] = ignored
        titles = some_of([f"`{title}`" for title in ignored])
        study.doubts.append(f"`ignore_sheets` leaves out {titles}, which seem to be no part of the table.")


def _declare_closing_line(connection: duck.Connection, study: Study, reading: Reading) -> None:
    if "footer" in study.delivery:
        return
    if not (found := closing_line(connection, len(study.columns), reading)):
        study.unprovable = unprovable_ends(reading)
        return
    study.delivery["footer"] = found
    study.rows -= drop_rows(connection, "delivered", f"trim(c0) = {sql.text(found)}")
    study.doubts.append("Every file ends with the same line of words, so `footer` says that it is no row.")


def _flag_encoding(connection: duck.Connection, study: Study, stated: dict[str, Any]) -> None:
    if (encoding := study.delivery.get("encoding")) and "encoding" not in stated:
        study.doubts.append(encoding_doubt(connection, encoding, list(study.columns), study.contract().sensitive))


def _explain_envelope(study: Study, samples: list[Sample]) -> None:
    if not (path := study.delivery.get("records")):
        alone = [s.envelope.records for s in samples if s.envelope and s.envelope.records and s.envelope.objects == 1]
        if 2 * len(alone) > len(samples):
            study.doubts.append(
                f"Each file is one object, and becomes one row. If the objects in `{alone[-1]}` are the rows, set"
                " `delivery.records` to that path, and list their keys in `columns`."
            )
        return
    study.doubts.append(f"The records are inside `{path}`, so `records` makes each of them a row.")
    found = [sample.envelope for sample in samples if sample.envelope and sample.envelope.records == path]
    if outer := list({column: None for envelope in found for column in envelope.shared}):
        study.delivery["outer_columns"] = outer
    if others := [other for envelope in found for other in envelope.other_lists]:
        study.doubts.append(
            f"The files also have records in `{others[0]}`. To read them, give them a feed of their own."
        )


def _flag_unsigned_numbers(connection: duck.Connection, study: Study, reading: Reading) -> None:
    if "unsigned" in marks_shown(connection, study.contract(), "delivered", reading.rows).values():
        study.doubts.append(
            "No sample shows the decimal mark, so a number such as 1.234 is read as a little over one."
            ' If it is a thousand, set `decimal: ","` under `delivery`.'
        )


def _name_columns(study: Study, samples: list[Sample], days: dict[Source, date | None]) -> list[Sample]:
    """The newest layout is the feed's. Returns the samples that fit it."""
    if study.delivery.get("header") is False:
        study.columns = {f"column_{number + 1}": {} for number in range(len(samples[-1].header))}
        study.doubts.append("The first row looks like values, so the files are read with no header. Name the columns.")
        return samples
    newest = _standard(samples)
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
    # The gate also takes a file that has more columns. One that has others in their place was renamed.
    fitting = [s for s in samples if _names(s) <= known or _names(s) >= known]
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


def _names(sample: Sample) -> set[str]:
    return {fold(name) for name in sample.header if name}


def _standard(samples: list[Sample]) -> Sample:
    """The newest file, unless it alone lacks columns that the three before it have: that is more likely a fault."""
    *before, newest = samples[-4:]
    alike = len(before) == 3 and all(_names(sample) == _names(before[0]) for sample in before)
    return before[-1] if alike and not newest.sparse and _names(newest) < _names(before[0]) else newest


def _explain_records(
    connection: duck.Connection, study: Study, reading: Reading, days: dict[Source, date | None]
) -> None:
    """Add to the header and trailer records what their fields are, and say so."""
    contract, guesses = study.contract(), {}
    preamble, footer = contract.delivery.preamble, contract.delivery.footer
    if preamble:
        guesses["preamble"] = guess_day(contract, preamble, reading, {s.name: day for s, day in days.items()})
    # A spreadsheet's total is declared by its label alone.
    if footer and isinstance(study.delivery["footer"], dict):
        summable = [n for n, column in contract.columns.items() if column.numeric or study.remarks.get(n) == ZEROS]
        guesses["footer"] = guess_figures(connection, contract, footer, reading, summable)
    for key, guess in guesses.items():
        study.delivery[key] = study.delivery[key] | guess.keys
        study.doubts.append(guess.in_words(key, study.delivery[key]["starts"]))


def _allow_empty_days(study: Study, opened: list[Sample], reading: Reading) -> None:
    """A producer that sends a trailer without rows means that the day has none."""
    footer = study.contract().delivery.footer
    if not (footer and footer.rows):
        return
    for sample in opened:
        trailer, name = sample.controls and sample.controls.trailer, sample.source.name
        empty = not sample.header or reading.rows.get(name) == 0
        if (
            empty
            and trailer
            and count_in(field_of(trailer, footer, footer.rows)) in range(len(footer.rows_include) + 1)
        ):
            study.delivery["allow_empty"] = True
            study.doubts.append(f"{name} has no rows, as its trailer says, so `allow_empty` accepts such a day.")
            return


def _leave_out_corrected(connection: duck.Connection, study: Study, days: dict[Source, date]) -> None:
    """A file that was sent again says nothing about the feed, and would hide its key."""
    corrections = find_corrections(connection, list(study.columns), days)
    if corrections.superseded:
        study.rows -= drop_rows(connection, "delivered", f"_file IN ({sql.texts(corrections.superseded)})")
        study.files -= len(corrections.superseded)
    if corrections.replace:
        study.delivery["later_files"] = "replace"
    study.doubts += filter(None, [corrections.doubt])


def _mark_personal_data(connection: duck.Connection, study: Study) -> None:
    if found := personal_columns(connection, list(study.columns)):
        study.columns |= {name: study.columns[name] | {"sensitive": True} for name in found}
        listed = ", ".join(f"{name} ({what})" for name, what in found.items())
        study.doubts.append(
            f"`sensitive: true` keeps these out of messages and samples: {listed}. Mark others that are personal."
        )


def _type_columns(connection: duck.Connection, study: Study, oldest: date) -> None:
    money = currencies_in(connection, len(study.columns))
    mark, doubted = decimal_mark(connection, list(study.columns), money)
    if mark:
        study.delivery["decimal"] = mark
    places = {name: position for position, name in enumerate(study.columns)}
    types = {
        name: type_of(connection, at, name, mark, NULL_WORDS, oldest, money.get(at)) for name, at in places.items()
    }
    types |= {name: Typed(note=TWO_MARKS, doubtful=True) for name, at in places.items() if at in doubted}
    types |= compact_null_dates(connection, places, mark, oldest)
    texts = {name: at for name, at in places.items() if types[name].keys["type"] == "string"}
    nulls = null_words_in(connection, texts, study.null_words.union(*(typed.null_words for typed in types.values())))
    discreet = bool(study.contract().sensitive)
    for name, typed in types.items():
        if not set(typed.null_words) <= set(nulls.words):
            typed = type_of(connection, places[name], name, mark, ["", *nulls.words], oldest, money.get(places[name]))
        study.columns[name] = typed.keys | study.columns[name]
        if typed.keys["type"] != "string":
            study.columns[name].pop("pattern", None)
        # A value that does not fit its column may have slipped there from a sensitive one.
        note = str(typed.note) if discreet else with_quotes([typed.note])
        if note:
            study.remarks[name] = note
        if typed.doubtful:
            study.doubts.append(f"{name}: {note}.")
    study.doubts += nulls.doubts
    if nulls.words:
        study.delivery["null_values"] = nulls.words
    for name, own in own_null_words(connection, texts, nulls.words).items():
        study.columns[name]["null_values"] = own
    if padded := padded_columns(connection, texts):
        study.delivery["trim"] = True
        study.doubts.append(
            f"{padded[0]} is padded with spaces, so `trim: true` takes them off both ends of all texts."
        )


def _typed(connection: duck.Connection, study: Study, dated: bool, oldest: date) -> Table:
    contract = study.contract()
    casts = casts_for(connection, contract, day=oldest)
    values = ", ".join(f"{cast.value} AS {sql.name(name)}" for name, cast in casts.items())
    # The gate will quarantine a row with a stray value, so that is no null to allow for.
    strays = (name for name in casts if name in study.remarks)
    read = " AND ".join(["true", *(f"(({casts[n].value}) IS NOT NULL OR ({casts[n].text}) IS NULL)" for n in strays)])
    # Files whose names tell no day each count as one.
    day = "_day" if dated else "DATE '2000-01-01' + rowid::INTEGER"
    connection.execute(f"""
        CREATE OR REPLACE TABLE typed AS
        SELECT {values}, _day, _file FROM delivered JOIN (SELECT _file, {day} AS _day FROM days) USING (_file)
        WHERE {read}
    """)
    return Table(connection, "typed", contract.columns, dated, "_file")
