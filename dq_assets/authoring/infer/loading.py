"""The samples' rows as texts in the view `delivered`, without the lines that are no rows."""

from collections.abc import Container
from dataclasses import replace
from datetime import date
from pathlib import Path

from dq_assets.authoring.infer.learned import Study
from dq_assets.authoring.infer.samples import Sample
from dq_assets.authoring.infer.texts import SURELY_NULL
from dq_assets.authoring.table import RECENT_DAYS
from dq_assets.contract.naming import may_name_statistics, name_observations
from dq_assets.engines import duck, sql
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.readers import Reading, Source, read_files
from dq_assets.readers.adding import UNTYPED
from dq_assets.readers.average_labels import SUMMARY_LABEL
from dq_assets.readers.averages import GROUP_AVERAGE
from dq_assets.readers.balances import has_balance
from dq_assets.readers.headings import is_alone
from dq_assets.readers.rollups import HEAD, MARGIN, MIXED, ROLLUP
from dq_assets.readers.spelling import cell_text, matches
from dq_assets.readers.table import drop_rows
from dq_assets.readers.total_labels import NULLS
from dq_assets.readers.totals import LABEL, SUBTOTAL, first_words
from dq_assets.readers.totals import REASON as TOTAL
from dq_assets.readers.usual_lines import IN_DOUBT, REASONS, are_of

# Fewer files may have the same odd line by chance.
LEAST_ALIKE = 3
_MARGINS = f"FROM delivered WHERE _malformed IN ({sql.texts([MARGIN, GROUP_AVERAGE, HEAD])})"


def load_samples(
    connection: duck.Connection, study: Study, samples: list[Sample], days: dict[Source, date | None], scratch: Path
) -> Reading:
    sources = [sample.source for sample in samples]
    contract = study.contract()
    # A sheet that may be more of the table will hold its day. The table itself is a sample all the same.
    sheets = [sheet.title for sample in samples for sheet in sample.other_sheets]
    nulls = contract.delivery.model_copy(update={"null_values": SURELY_NULL, "ignore_sheets": sheets})
    contract = contract.model_copy(update={"delivery": nulls})

    def read(as_data: Container[str] = ()) -> Reading:
        """No column has its type yet. With a pattern, the reader keeps a cell such as #N/A, which may mean null."""
        columns = {
            name: column.model_copy(update={"pattern": ".*" if name in as_data else UNTYPED})
            for name, column in contract.columns.items()
        }
        return read_files(connection, contract.model_copy(update={"columns": columns}), date.min, sources, scratch)

    reading = read()
    if _has_only_balances(connection):
        # They are what the feed is about, and a pattern on their label says so.
        reading = read(contract.columns)
        for at, keys in enumerate(study.columns.values()):
            if has_balance([duck.scalar(connection, f"SELECT max(c{at}) FROM delivered") or ""]):
                keys["pattern"] = ".*"
    elif name_observations(study.columns) and duck.scalar(connection, f"SELECT count(*) {_MARGINS}"):
        connection.execute(f"CREATE OR REPLACE TABLE margins AS SELECT _row {_MARGINS}")
        read(contract.columns)
        reading = read(_keep_margins(connection, study))
    # The subtotals may be the only lines with a null.
    subtotals = f"FROM delivered WHERE _malformed IN ({sql.texts([ROLLUP, MIXED, HEAD])}) AND contains(_text, '\\N')"
    study.null_words |= {"\\N"} if duck.scalar(connection, f"SELECT count(*) {subtotals}") else set()
    unfit = [
        *reading.unreadable,
        *(n for n, file in reading.loaded.items() if file.missing or file.repeated or file.hold),
    ]
    joined = [name for name, file in reading.loaded.items() if file.controls and file.controls.inner]
    if problem := next((finding for finding in reading.findings if finding.holds), None):
        message = problem.message.replace("`delivery.encoding`", "--encoding")
        if not (sources := [source for source in sources if source.name not in unfit]):
            raise DqError(message)
        drop_rows(connection, "delivered", f"_file NOT IN ({sql.texts([source.name for source in sources])})")
        study.doubts.append(f"Left out, since {message}")
    _declare_total(connection, study, len(sources))
    _declare_usual_lines(connection, study, len(sources))
    first = connection.execute(
        "SELECT _file, _line, _malformed FROM delivered WHERE _malformed IS NOT NULL ORDER BY _row LIMIT 1"
    ).fetchall()
    place = "".join(f"first at {file} line {line:,}: {reason}" for file, line, reason in first)
    malformed = drop_rows(connection, "delivered", "_malformed IS NOT NULL")
    study.files, study.rows = len(sources), duck.scalar(connection, "SELECT count(*) FROM delivered")
    if not study.rows and malformed:
        raise DqError(f"No record of the samples can be split into the header's fields, {place}")
    if not study.rows:
        raise DqError("The samples have no rows, so there is nothing to infer from.")
    if malformed:
        study.doubts.append(f"Left out {plural(malformed, 'malformed record')}, {place}")
    _leave_out_headings(connection, study)
    recent = sorted({days[source] or date.max for source in sources})[-RECENT_DAYS:]
    connection.execute("CREATE OR REPLACE TABLE days (_file VARCHAR, _day DATE, recent BOOLEAN)")
    connection.executemany(
        "INSERT INTO days VALUES (?, ?, ?)", [[s.name, days[s], (days[s] or date.max) in recent] for s in sources]
    )
    return replace(reading, loaded={n: file for n, file in reading.loaded.items() if n not in {*unfit, *joined}})


def _has_only_balances(connection: duck.Connection) -> bool:
    return bool(duck.scalar(connection, f"SELECT bool_and(coalesce({are_of(['balances'])}, false)) FROM delivered"))


def _leave_out_headings(connection: duck.Connection, study: Study) -> None:
    """Nothing in one file may set a line such as `Drinks,,,` apart, but every file starts with one.

    Without them in the samples, a column that all rows have gets `nullable: false`, which quarantines them.
    """
    if len(names := [*study.columns]) < 3:
        return
    alone = is_alone(0, len(names))
    query = f"SELECT count(*) FILTER ({alone}) AS n, arg_min({alone}, _row) AS is_first FROM delivered GROUP BY _file"
    count, heads_each = duck.row(connection, f"SELECT sum(n), bool_and(is_first) AND max(n) > 1 FROM ({query})")
    if not heads_each or 2 * count >= study.rows:
        return
    filled = (f"bool_and({cell_text(f'c{at}', SURELY_NULL)} IS NOT NULL)" for at in range(1, len(names)))
    if any(duck.row(connection, f"SELECT {', '.join(filled)} FROM delivered WHERE NOT {alone}")):
        study.rows -= drop_rows(connection, "delivered", alone)
        study.doubts.append(
            f"{plural(count, 'line')} have only their `{names[0]}` and seem to be headings, so they are quarantined. To"
            " leave them out, set `delivery.ignore_lines: [headings]`. If they are rows, remove `nullable: false`."
        )


def _keep_margins(connection: duck.Connection, study: Study) -> list[str]:
    """A category such as `Total` in statistics is data. Gives the columns that have one."""
    cells = [cell_text(f"c{at}", NULLS) for at in range(len(study.columns))]
    tests = (
        f"count({cell}) > 0 AND bool_or(_row IN (FROM margins) AND coalesce({matches(cell, SUMMARY_LABEL)}, true))"
        for cell in cells
    )
    count, *found = duck.row(connection, f"SELECT (SELECT count(*) FROM margins), {', '.join(tests)} FROM delivered")
    names = [name for name, has_one in zip(study.columns, found, strict=True) if has_one]
    for name in names:
        study.columns[name]["pattern"] = ".*"
    study.doubts.append(
        f"Totals over {', '.join(f'`{name}`' for name in names)} stand in {plural(count, 'row')}, so a sum over the"
        " table counts twice. They are kept as data. To leave them out, remove `pattern` and `allowed` there, and set"
        " `delivery.ignore_lines: [subtotals, averages]`."
    )
    return names


def _declare_total(connection: duck.Connection, study: Study, files: int) -> None:
    """One that every file has is its footer, unless lines such as an average come below it."""
    found = connection.execute(
        "SELECT _text, _row = max(_row) OVER (PARTITION BY _file) FROM delivered"
        f" QUALIFY _malformed = {sql.text(TOTAL)}"
    ).fetchall()
    words = {label and label[1] for label in (LABEL.match(first_words(text)) for text, _ in found)}
    if "footer" in study.delivery or len(found) != files or len(words) > 1 or None in words:
        return
    if all(is_last for _, is_last in found):
        study.delivery["footer"] = words.pop()
        drop_rows(connection, "delivered", f"_malformed = {sql.text(TOTAL)}")
    else:
        connection.execute(
            f"UPDATE delivered_stored SET _malformed = {sql.text(SUBTOTAL)} WHERE _malformed = {sql.text(TOTAL)}"
        )


def _declare_usual_lines(connection: duck.Connection, study: Study, files: int) -> None:
    """A trailer may count such lines, so beside one they stay rows, which are quarantined."""
    kinds = [*REASONS] if files >= LEAST_ALIKE and not isinstance(study.delivery.get("footer"), dict) else []
    if may_name_statistics(study.columns) and (count := duck.scalar(connection, f"SELECT count(*) {_MARGINS}")):
        kinds = [kind for kind in kinds if kind not in ("subtotals", "averages")]
        study.doubts.append(
            f"{plural(count, 'line')} with a label such as `Total` may be subtotals, or categories of statistics, so"
            " they are quarantined. To leave them out, set `delivery.ignore_lines: [subtotals, averages]`. To publish"
            " them, list the label in its column's `allowed`, or give that column `pattern: .*`."
        )
    for kind in kinds:
        sure = f"{are_of([kind])} AND _malformed NOT IN ({sql.texts(IN_DOUBT)})"
        lines, having, line = duck.row(
            connection, f"SELECT count(*), count(DISTINCT _file), min(_line) FROM delivered WHERE {sure}"
        )
        if having == files:
            study.delivery.setdefault("ignore_lines", []).append(kind)
            drop_rows(connection, "delivered", are_of([kind]))
            study.doubts.append(
                f"Every file has lines that are no rows, first on line {line:,}. `ignore_lines: [{kind}]` leaves out"
                f" the samples' {lines:,}. Without it they are quarantined."
            )
