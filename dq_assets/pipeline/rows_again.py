"""Holding a day if rows without a key repeat a recent day's events, as in an export of the last few days."""

from dataclasses import replace
from datetime import date
from itertools import takewhile

from dq_assets.checks.baseline.days import NEW_NORMALS
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Counts, Finding, failed, portion
from dq_assets.ledger.records import Attempt
from dq_assets.pipeline.event_marks import MANY_VALUES, NEARLY_ALL, Events, labels
from dq_assets.pipeline.history import History
from dq_assets.steps.read import Tested

# Fewer of the smaller day's rows may be late ones that happen to equal another, where events have only a date.
SHARE = 0.25
# Fewer rows may have the time and labels of earlier ones by chance.
LEAST_RESTATED = 5
REMEMBERED_DAYS = 14
# In the evidence of a day with such rows: whether they were known to be usual.
HABIT = "rows_again_usual"


def with_rows_again(
    engine: Engine, findings: list[Finding], day: date, tested: Tested, counts: Counts, history: History
) -> list[Finding]:
    """Only a time or an id shows that an equal row on another day is the same event, and no second one like it."""
    contract, before = history.contract, next((found for found in findings if found.check == "repeated"), None)
    may_lack_keys = contract.deduplicate and not contract.of_snapshots and counts.duplicates
    may_lack_keys = may_lack_keys and any(contract.columns[name].nullable for name in contract.key)
    if (contract.key and not may_lack_keys) or not before or before.holds:
        return findings
    published = [past for past in history.published_lately(day, REMEMBERED_DAYS) if past.counts.accepted]
    if not (kept := list(takewhile(lambda past: not past.expired, reversed(published)))):
        return findings
    events = Events(engine, contract, day, tested.rows)
    if not (repeat := (_repeat_beside_keys if contract.key else _repeat)(events, counts, history, kept)):
        return findings
    again, seen = repeat
    theirs = [(a, f) for a in published for f in history.snapshot.findings(a) if HABIT in f.evidence]
    if any(attempt.standing in NEW_NORMALS or found.evidence[HABIT] for attempt, found in theirs):
        after = replace(before, evidence=before.evidence | {HABIT: True})
    else:
        message = f"{seen} If rows should be published each time, release it with `--new-normal`."
        after = failed("repeated", message, observed=again, rows=tested.delivered, **{HABIT: False})
    return [after if found is before else found for found in findings]


def _repeat(events: Events, counts: Counts, history: History, kept: list[Attempt]) -> tuple[int, str] | None:
    """How many rows one of the `kept` days has too, and words for it. The latest of them comes first."""
    if events.contract.event_time:
        return _repeat_in_time(events, counts, history, kept, events.contract.event_time)
    if kept[0].counts.accepted < MANY_VALUES:
        return None
    earlier = history.accepted_rows(events.engine, kept[:1])
    if time := events.time(earlier):
        return _repeat_in_time(events, counts, history, kept, time)
    if found := events.again_by_id(earlier):
        return found[1], _twice(found[1], counts, kept[0], found[0])
    return None


def _repeat_beside_keys(
    events: Events, counts: Counts, history: History, kept: list[Attempt]
) -> tuple[int, str] | None:
    """In a file whose keys show that it reaches back, the rows with a null key that came before."""
    engine, contract = events.engine, events.contract
    timed = contract.event_time and contract.columns[contract.event_time].kind == "datetime"
    keyless = f"{events.rows} WHERE _key IS NULL AND _malformed IS NULL"
    if not (timed or counts.duplicates >= SHARE * counts.delivered):
        return None
    if not engine.scalar(f"SELECT count(*) FROM {keyless}"):
        return None
    theirs = f"SELECT {events.digest} FROM {history.accepted_rows(engine, kept)} WHERE _key IS NULL"
    if not (again := engine.scalar(f"SELECT count(*) FROM {keyless} AND {events.digest} IN ({theirs})")):
        return None
    return again, (
        f"The day repeats {portion(again, counts.delivered)} that have no {' or '.join(contract.key)}, and would"
        " publish them twice. Name a key that they have in `deduplicate`, or make the key `nullable: false` to"
        " quarantine them, and replay the day."
    )


def _repeat_in_time(
    events: Events, counts: Counts, history: History, kept: list[Attempt], event_time: str
) -> tuple[int, str] | None:
    """The search goes as far back as the rows do."""
    engine, contract, time = events.engine, events.contract, sql.name(event_time)
    timed = contract.columns[event_time].kind == "datetime"
    for past in kept:
        earlier = history.accepted_rows(engine, [past])
        old = f"{events.rows} WHERE {time} <= (SELECT max({time}) FROM {earlier})"
        among = f"{old} AND {time} >= (SELECT min({time}) FROM {earlier})"
        if not engine.scalar(f"SELECT count(*) FROM {old}"):
            return None
        if not (within := engine.scalar(f"SELECT count(*) FROM {among}")):
            continue
        # A late row is compared with the few rows of its own time, and not with the whole day.
        alike = f"SELECT {events.digest} FROM {earlier} WHERE {time} IN (SELECT {time} FROM {among})"
        again = engine.scalar(f"SELECT count(*) FROM {among} AND {events.digest} IN ({alike})")
        many = max(2, SHARE * min(counts.delivered, past.counts.accepted))
        if again >= many or (again and _is_no_chance(events, earlier, time if timed else None, again, within)):
            return again, _twice(again, counts, past, event_time)
        if within < (enough := max(many, LEAST_RESTATED)):
            continue
        names = [event_time, *(name for name in labels(contract.columns) if name in events.columns)]
        if (restated := _restated(engine, names, among, earlier)) >= enough:
            return restated, (
                f"{portion(restated, counts.delivered)} have the {', '.join(names)} of rows of {past.day}, with other"
                " values, and both would be published. If they are updates, name their key and version in `updates`."
                " If only a row number or an export's date differs, move that column to `delivery.ignore_columns`,"
                " and name the key in `deduplicate`."
            )
    return None


def _is_no_chance(events: Events, earlier: Relation, time: str | None, again: int, within: int) -> bool:
    """For a few equal rows, of the day's `within` that are from the earlier day's span.

    With only a date, most of those must be equal to an earlier row, and the earlier rows must differ among themselves.
    """
    if time and events.engine.scalar(f"SELECT count(DISTINCT {time}) FROM {earlier}") >= MANY_VALUES:
        return True
    if again < 2 or again < NEARLY_ALL * within:
        return False
    rows, different = events.engine.row(f"SELECT count(*), count(DISTINCT {events.digest}) FROM {earlier}")
    return bool(different >= max(MANY_VALUES, NEARLY_ALL * rows))


def _twice(again: int, counts: Counts, past: Attempt, column: str) -> str:
    return (
        f"The day repeats {portion(again, counts.delivered)} from {past.day}, with the same {column}, and would"
        " publish them twice. Name the rows' key in `deduplicate`, or in `snapshots` if each file is the whole table,"
        " and replay the day."
    )


def _restated(engine: Engine, names: list[str], among: str, earlier: Relation) -> int:
    """How many rows are earlier ones by those columns. Late rows may be so by chance, but most of them are not."""
    name = sql.hashed(names)
    ((rows, again),) = engine.rows(
        f"SELECT count(*), count(theirs.name) FROM (SELECT {name} AS name FROM {among}) AS mine"
        f" LEFT JOIN (SELECT {name} AS name FROM {earlier} GROUP BY 1) AS theirs ON mine.name = theirs.name"
    )
    if 2 * again <= rows:
        return 0
    return int(again) if engine.scalar(f"SELECT count(DISTINCT {name}) >= 0.9 * count(*) FROM {earlier}") else 0
