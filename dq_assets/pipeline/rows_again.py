"""Holding a day if rows without a key repeat a recent day's events, as in an export of the last few days."""

from dataclasses import replace
from datetime import date
from functools import partial
from itertools import takewhile

from dq_assets.checks.baseline.days import NEW_NORMALS
from dq_assets.contract import Contract
from dq_assets.contract.naming import names_the_record, words
from dq_assets.engines.engine import Engine
from dq_assets.findings import Counts, Finding, failed, finding_of, portion, revised
from dq_assets.ledger.records import Attempt
from dq_assets.pipeline.event_marks import Events
from dq_assets.pipeline.history import History
from dq_assets.pipeline.same_events import SHARE, Earlier, Repeat, repeat_of, repeat_under_new_ids, repeated_block
from dq_assets.steps.read import Tested

REMEMBERED_DAYS = 14
# In the evidence of a day with such rows: whether they were known to be usual, and how far on the other day is.
HABIT, SHARED_WITH = "rows_again_usual", "days_to_other"


def with_rows_again(
    engine: Engine, findings: list[Finding], day: date, tested: Tested, counts: Counts, history: History
) -> list[Finding]:
    """Only a time or an id shows that an equal row on another day is the same event, and no second one like it."""
    before = finding_of("repeated", findings)
    if not before or before.holds or not _may_repeat(history.contract, counts):
        return findings
    published = [past for past in history.published_lately(day, REMEMBERED_DAYS) if past.counts.accepted]
    kept = list(takewhile(lambda past: not past.expired, reversed(published)))
    if not (repeat := _repeat(Events(engine, history.contract, day, tested.rows), counts, history, kept)):
        return findings
    theirs = [(a, f) for a in published for f in history.snapshot.findings(a) if HABIT in f.evidence]
    if any(attempt.standing in NEW_NORMALS or found.evidence[HABIT] for attempt, found in theirs):
        after = replace(before, evidence=before.evidence | {HABIT: True})
    else:
        message = f"{repeat.seen} If rows should be published each time, release it with `--new-normal`."
        evidence = {HABIT: False} | ({SHARED_WITH: (repeat.day - day).days} if repeat.day else {})
        after = failed("repeated", message, observed=repeat.rows, rows=tested.delivered, **evidence)
    return revised(findings, after)


def _may_repeat(contract: Contract, counts: Counts) -> bool:
    """Most keys rule it out, and no earlier day is then looked up."""
    if not contract.key:
        return True
    if contract.of_snapshots or contract.updates:
        return False
    parts = [contract.columns[name] for name in contract.key]
    if counts.duplicates:
        return any(part.nullable for part in parts)
    may_be_numbered = len(parts) > 1 and any(part.kind == "integer" for part in parts)
    return contract.lookback_days is None and (may_be_numbered or _may_be_made_anew(contract))


def _may_be_made_anew(contract: Contract) -> bool:
    """Whether the key is such as `id` or `row_uuid`, which an export may make up, and not such as `order_id`."""
    key, *others = contract.key
    is_the_rows = names_the_record(key) or bool(words(key) & {"row", "line", "export"})
    return is_the_rows and not others and contract.event_time not in (None, key) and len(contract.columns) > 3


def _repeat(events: Events, counts: Counts, history: History, kept: list[Attempt]) -> Repeat | None:
    """The latest of the `kept` days comes first."""
    contract, engine = events.contract, events.engine
    earlier = [Earlier(a.day, a.counts.accepted, partial(history.accepted_rows, engine, [a])) for a in kept]
    if not contract.key:
        found = repeat_of(events, counts.delivered, earlier) or _in_later_days(events, counts, history)
        return found or (None if counts.duplicates else repeated_block(events, counts.delivered))
    if not kept:
        return None
    if counts.duplicates:
        return _repeat_beside_keys(events, counts, history, kept)
    if contract.event_time and _may_be_made_anew(contract):
        return repeat_under_new_ids(events, counts.delivered, earlier, contract.key[0], contract.event_time)
    # A row that is sent again gets another number, and so another key.
    if set(contract.key) - set(events.columns):
        return repeat_of(events, counts.delivered, earlier, restated=False)
    return None


def _in_later_days(events: Events, counts: Counts, history: History) -> Repeat | None:
    """For a day that comes, or is made whole, after a later day has published its rows."""
    engine, day = events.engine, events.day
    later = history.published_soon(day, REMEMBERED_DAYS)
    own = now.published if later and (now := history.snapshot.on(day)) else None
    sound = Earlier(day, counts.delivered, lambda: f"(SELECT * FROM {events.rows} WHERE _failed IS NULL)")
    for other in (attempt for attempt in later if attempt.counts.accepted and not attempt.expired):
        if other.standing in NEW_NORMALS or any(f.evidence.get(HABIT) for f in history.snapshot.findings(other)):
            continue
        theirs = Events(engine, events.contract, other.day, history.accepted_rows(engine, [other]))
        if not (found := repeat_of(theirs, other.counts.accepted, [sound], restated=False)):
            continue
        was = [Earlier(day, own.counts.accepted, partial(history.accepted_rows, engine, [own]))] if own else []
        if (known := repeat_of(theirs, other.counts.accepted, was, restated=False)) and known.rows >= found.rows:
            continue
        seen = (
            f"{other.day} has already published {portion(found.rows, counts.delivered)} of this day, which would be"
            f" published twice. Ask for {other.day} again without them, or name the rows' key in `deduplicate` and"
            " replay the day."
        )
        return Repeat(found.rows, seen, other.day)
    return None


def _repeat_beside_keys(events: Events, counts: Counts, history: History, kept: list[Attempt]) -> Repeat | None:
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
    seen = (
        f"The day repeats {portion(again, counts.delivered)} that have no {' or '.join(contract.key)}, and would"
        " publish them twice. Name a key that they have in `deduplicate`, or make the key `nullable: false` to"
        " quarantine them, and replay the day."
    )
    return Repeat(again, seen)
