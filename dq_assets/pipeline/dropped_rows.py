"""Rows that drop out of an export of several days before they are its oldest, as a voided order does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed, passed, plural
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ALL
from dq_assets.pipeline.event_marks import MANY_VALUES, MOST_COLUMNS
from dq_assets.pipeline.history import DAY, History, file_hashes
from dq_assets.pipeline.rows_again import REMEMBERED_DAYS, SHARED_WITH
from dq_assets.rows import columns
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import Submission

# In the evidence of a day with such rows: how many there are.
DROPPED = "dropped"
# Files that have a smaller share of the last day's rows again are retries.
LEAST_AGAIN = 0.1
# Where a larger share of some period's rows is missing, the files do not cover that period.
MOST_MISSING = 0.2
_UNDISCARDED = "_decision IS DISTINCT FROM 'discarded'"


@dataclass(frozen=True)
class Dropped:
    """The rows of one day's files that the next day's lack."""

    earlier: date
    later: date
    count: int
    # The `id` of each, as `identity` gives it.
    ids: Relation


def identity(contract: Contract) -> str:
    """SQL for what all copies and versions of a row share."""
    return sql.hashed(contract.updates.key) if contract.updates else "_key"


def with_dropped_rows(
    engine: Engine, findings: list[Finding], submission: Submission, tested: Tested, duplicates: int, history: History
) -> list[Finding]:
    contract, day = history.contract, submission.day
    before = next((found for found in findings if found.check == "repeated"), None)
    if contract.dropped == "keep" or (before and before.holds):
        return findings
    own = history.snapshot.on(day)
    is_new = not (own and own.published and file_hashes(own.published) == {f.sha256 for f in submission.in_force})
    if not (found := next(dropped_rows(engine, day, tested, duplicates, history, is_new), None)):
        return findings
    seen = f"The files of {found.later} go back over those of {found.earlier}, but lack {plural(found.count, 'row')}"
    evidence = {
        DROPPED: found.count,
        SHARED_WITH: ((found.later if found.earlier == day else found.earlier) - day).days,
    }
    if contract.dropped == "discard":
        after = passed("repeated", f"{seen} of them. The contract discards such rows.", **evidence)
    else:
        setting = f"`{'updates' if contract.updates else 'deduplicate'}.dropped`"
        advice = (
            f'If they were voided, run `dq discard {contract.name} --dropped --reason "…"`. If they are real, ask for'
            f" {found.later} again, or release this day. To decide for every day, set {setting} to `discard` or `keep`."
        )
        after = failed("repeated", f"{seen} of them, which would stay published. {advice}", **evidence)
    after = replace(after, evidence=before.evidence | after.evidence) if before else after
    return [*(finding for finding in findings if finding is not before), after]


def dropped_rows(
    engine: Engine, day: date, tested: Tested, duplicates: int, history: History, looks_ahead: bool
) -> Iterator[Dropped]:
    """A day is compared with the last published one. If it comes after the next, it `looks_ahead` to that too."""
    contract = history.contract
    if not contract.key or contract.of_snapshots or not _times(contract):
        return
    # A row that comes again is no duplicate if its version is the file's day.
    may_repeat = duplicates or any(contract.columns[name].filled_with for name in contract.key)
    last = history.published_lately(day, REMEMBERED_DAYS)[-1:] if may_repeat else []
    for past in filter(_has_rows, last):
        standing = f"_outcome IN ('accepted', 'duplicate') AND NOT {columns.deletes(contract)}"
        if found := _lacking(engine, contract, _stored(engine, history, past, standing), tested.rows):
            yield Dropped(past.day, day, *found)
    following = history.snapshot.published(day + DAY, day + min(REMEMBERED_DAYS * DAY, date.max - day))[:1]
    for later in filter(_has_rows, following if looks_ahead else []):
        # A person who released that day has chosen to keep them.
        if later.standing != "accepted" and any(DROPPED in f.evidence for f in history.snapshot.findings(later)):
            continue
        own = f"(SELECT * FROM {tested.rows} WHERE _failed IS NULL AND {_UNDISCARDED} AND {columns.NOT_DELETING})"
        theirs = _stored(engine, history, later, f"_failed IS NOT NULL OR {_UNDISCARDED}")
        if found := _lacking(engine, contract, own, theirs):
            yield Dropped(day, later.day, *found)


def _has_rows(attempt: Attempt) -> bool:
    return attempt.tested and attempt.counts.stored >= MANY_VALUES and not attempt.expired


def _stored(engine: Engine, history: History, attempt: Attempt, condition: str) -> Relation:
    stored = history.stored
    return stored.on(engine, lambda *which: f"(FROM {stored.comparable(*which)} WHERE {condition})", [attempt], ALL)


def _times(contract: Contract) -> list[str]:
    """The columns by which an export may choose its rows."""
    times = [name for name, column in contract.columns.items() if column.temporal and not column.filled_with]
    return sorted(times, key=lambda name: name not in (contract.event_time, contract.arrival_time))[:MOST_COLUMNS]


def _lacking(engine: Engine, contract: Contract, earlier: Relation, later: Relation) -> tuple[int, Relation] | None:
    """How many `earlier` rows are missing from the period that the `later` ones cover, and their ids."""
    same, times = identity(contract), {f"t{at}": sql.name(name) for at, name in enumerate(_times(contract))}
    label = sql.name((contract.updates.key if contract.updates else contract.key)[0])
    joined = f"""
        (SELECT {same} AS id, CAST({label} AS STRING) AS label, {", ".join(f"{t} AS {at}" for at, t in times.items())}
            FROM {earlier} WHERE _key IS NOT NULL) AS theirs
        LEFT JOIN (SELECT DISTINCT {same} AS again FROM {later}) AS mine ON id = again"""
    rows, again = engine.row(f"SELECT count(*), count(again) FROM {joined}")
    if again == rows or again < max(MANY_VALUES, LEAST_AGAIN * rows):
        return None
    marked = engine.table(f"SELECT * FROM {joined}")

    def unexplained(time: str) -> int:
        missing = f"{marked} WHERE again IS NULL AND ({time} IS NULL OR {_since_start(marked, time)})"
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
    # A record whose key cannot be read is still there.
    unread = f"SELECT {times[time]} AS moment, _text FROM {later} WHERE _key IS NULL AND _failed IS NOT NULL"
    ids = engine.table(f"""
        SELECT DISTINCT id FROM {gaps} AS gaps
        ANTI JOIN ({unread}) AS unread ON gaps.{time} = unread.moment OR contains(unread._text, gaps.label)
    """)
    return (count, ids) if (count := engine.scalar(f"SELECT count(*) FROM {ids}")) else None


def _since_start(marked: Relation, time: str) -> str:
    return f"{time} >= (SELECT min({time}) FROM {marked} WHERE again IS NOT NULL)"


def _starts_with_a_date(engine: Engine, marked: Relation, time: str) -> bool:
    """Whether the rows that came again start with the first of their date, as in an export of whole days."""
    start = f"(SELECT min({time}) FROM {marked} WHERE again IS NOT NULL)"
    cut = f"again IS NULL AND {time} <= {start} AND CAST({time} AS DATE) = CAST({start} AS DATE)"
    return not engine.scalar(f"SELECT count(*) FROM {marked} WHERE {cut}")


def _gaps(engine: Engine, marked: Relation, time: str, least: float) -> Relation | None:
    """The missing rows, from the first before which nearly all came again, and at `least` so many.

    That leaves out a blurred start, such as late events give to an export that goes by their arrival.
    """
    period = f"{marked} WHERE {_since_start(marked, time)}"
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
