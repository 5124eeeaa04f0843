"""The rows of one export that the next lacks, although it covers their time."""

from dq_assets.contract import Contract
from dq_assets.contract.naming import names_a_change, names_a_state, words
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.pipeline.event_marks import MANY_VALUES, MOST_COLUMNS, labels

# Files that have a smaller share of the last day's rows again are retries.
LEAST_AGAIN = 0.1
# Where a larger share of some period's rows is missing, the files do not cover that period.
MOST_MISSING = 0.2
MOST_GROUPINGS = 12


def identity(contract: Contract) -> str:
    """SQL for what all copies and versions of a row share."""
    if contract.updates:
        return sql.hashed(contract.updates.key)
    # A key with a version in it gives way to the next version.
    unversioned = [name for name in contract.key if not (names_a_change(name) or "version" in words(name))]
    return sql.hashed(unversioned) if unversioned and unversioned != contract.key else "_key"


def times_of(contract: Contract) -> list[str]:
    """The columns by which an export may choose its rows."""
    times = [name for name, column in contract.columns.items() if column.temporal and not column.filled_with]
    return sorted(times, key=lambda name: name not in (contract.event_time, contract.arrival_time))[:MOST_COLUMNS]


def lacking(engine: Engine, contract: Contract, earlier: Relation, later: Relation) -> tuple[int, Relation] | None:
    """How many `earlier` rows are missing from the period that the `later` ones cover, and their ids."""
    same, times = identity(contract), {f"t{at}": sql.name(name) for at, name in enumerate(times_of(contract))}
    label = sql.name((contract.updates.key if contract.updates else contract.key)[0])
    names = [name for name in labels(contract.columns) if not names_a_state(name)][:MOST_GROUPINGS]
    groups = {f"g{at}": sql.hashed([name]) for at, name in enumerate(names)}
    others = ", ".join(f"{value} AS {alias}" for alias, value in (times | groups).items())
    joined = f"""
        (SELECT {same} AS id, CAST({label} AS STRING) AS label, _file, {others}
            FROM {earlier} WHERE _key IS NOT NULL) AS theirs
        LEFT JOIN (SELECT DISTINCT {same} AS again FROM {later}) AS mine ON id = again"""
    rows, again = engine.row(f"SELECT count(*), count(again) FROM {joined}")
    if again == rows or again < max(MANY_VALUES, LEAST_AGAIN * rows):
        return None
    if not _resends(engine, contract, earlier, later, again):
        return None
    marked = engine.table(f"SELECT * FROM {joined}")

    def unexplained(time: str) -> int:
        missing = f"{marked} WHERE again IS NULL AND ({time} IS NULL OR {time} >= {_start(marked, time)})"
        return int(engine.scalar(f"SELECT count(*) FROM {missing}"))

    # The export goes by the time that explains the most of the missing rows as too old.
    within, time = min((unexplained(time), time) for time in times)
    if not within:
        return None
    least: float = 1 if _starts_with_a_date(engine, marked, time) else MANY_VALUES
    # If about a day's rows are left unexplained, the oldest may be leaving by a time that the files do not show.
    new = engine.scalar(f"SELECT count(DISTINCT {same}) FROM {later}") - again
    if 2 * within > rows - again and within > MOST_MISSING * new:
        least = max(least, MOST_MISSING * again)
    if not (gaps := _gaps(engine, marked, time, least)):
        return None
    # Each store may send its own last days, in its own zone. Unlike a voided order, it has rows in the later files.
    for alias, value in groups.items():
        gaps = _within_groups(engine, marked, gaps, time, alias, f"{alias} IN (SELECT {value} FROM {later})")
    gaps = _within_groups(engine, marked, gaps, time, "_file", "true")
    # A record whose key cannot be read is still there.
    unread = f"SELECT {times[time]} AS moment, _text FROM {later} WHERE _key IS NULL AND _failed IS NOT NULL"
    ids = engine.table(f"""
        SELECT DISTINCT id FROM {gaps} AS gaps
        ANTI JOIN ({unread}) AS unread ON gaps.{time} = unread.moment OR contains(unread._text, gaps.label)
    """)
    return (count, ids) if (count := engine.scalar(f"SELECT count(*) FROM {ids}")) else None


def _resends(engine: Engine, contract: Contract, earlier: Relation, later: Relation, again: int) -> bool:
    """A log of changes has many of the last day's keys too, but in new versions."""
    if identity(contract) == "_key" or any(contract.columns[name].filled_with for name in contract.key):
        return True
    return bool(2 * engine.scalar(f"SELECT count(*) FROM {earlier} WHERE _key IN (SELECT _key FROM {later})") >= again)


def _within_groups(engine: Engine, marked: Relation, gaps: Relation, time: str, group: str, goes_on: str) -> Relation:
    """The gaps, less those before the first row that their own group has again. Small groups say nothing."""
    if engine.scalar(f"SELECT count(*) < {MANY_VALUES} * count(DISTINCT {group}) FROM {marked}"):
        return gaps
    start = f"min(CASE WHEN again IS NOT NULL THEN {time} END)"
    starts = f"SELECT {group} AS own, {start} AS since FROM {marked} WHERE {goes_on} GROUP BY {group}"
    return engine.table(f"""
        SELECT * FROM {gaps} AS gaps ANTI JOIN ({starts}) AS starts
            ON gaps.{group} = starts.own AND (starts.since IS NULL OR gaps.{time} < starts.since)
    """)


def _start(marked: Relation, time: str) -> str:
    """SQL for the time of the first row that came again."""
    return f"(SELECT min({time}) FROM {marked} WHERE again IS NOT NULL)"


def _starts_with_a_date(engine: Engine, marked: Relation, time: str) -> bool:
    """Whether the rows that came again start with the first of their date, as in an export of whole days."""
    start = _start(marked, time)
    cut = f"again IS NULL AND {time} <= {start} AND CAST({time} AS DATE) = CAST({start} AS DATE)"
    return not engine.scalar(f"SELECT count(*) FROM {marked} WHERE {cut}")


def _gaps(engine: Engine, marked: Relation, time: str, least: float) -> Relation | None:
    """The missing rows, from the first before which nearly all came again, and at `least` so many.

    That leaves out a blurred start, such as late events give to an export that goes by their arrival.
    """
    period = f"{marked} WHERE {time} >= {_start(marked, time)}"
    older = f"OVER (ORDER BY {time} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    gaps = engine.table(f"""
        SELECT * FROM {marked} WHERE again IS NULL AND {time} >= (
            SELECT min({time}) FROM (
                SELECT {time}, missing, sum(total) {older} AS before, sum(missing) {older} AS missed FROM (
                    SELECT {time}, count(*) AS total, count(*) - count(again) AS missing FROM {period} GROUP BY {time}
                ) AS moments
            ) AS running WHERE missing > 0 AND before - missed >= {least} AND missed <= {MOST_MISSING} * before
        )
    """)
    missing, rows = (engine.scalar(f"SELECT count(*) FROM {some}") for some in (gaps, period))
    return gaps if 0 < missing <= MOST_MISSING * rows else None
