"""Rows that drop out of an export of several days before they are its oldest, as a voided order does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed, passed, plural
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ALL
from dq_assets.pipeline.event_marks import MANY_VALUES
from dq_assets.pipeline.export_gaps import identity, lacking, times_of
from dq_assets.pipeline.history import History
from dq_assets.pipeline.rows_again import REMEMBERED_DAYS, SHARED_WITH
from dq_assets.rows import columns
from dq_assets.steps.read import Tested

# In the evidence of a day with such rows: how many there are.
DROPPED = "dropped"
_UNDISCARDED = "_decision IS DISTINCT FROM 'discarded'"


@dataclass(frozen=True)
class Dropped:
    """The rows of one day's files that the next day's lack."""

    earlier: date
    later: date
    count: int
    # The `id` of each, as `identity` gives it.
    ids: Relation


def with_dropped_rows(
    engine: Engine, findings: list[Finding], day: date, tested: Tested, duplicates: int, history: History
) -> list[Finding]:
    contract = history.contract
    before = next((found for found in findings if found.check == "repeated"), None)
    if contract.dropped == "keep" or (before and before.holds):
        return findings
    published = own.published if (own := history.snapshot.on(day)) else None
    if not (found := next(dropped_rows(engine, day, tested, duplicates, history, published), None)):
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
            " If each file is a whole list, such as of open items, use `snapshots`."
        )
        after = failed("repeated", f"{seen} of them, which would stay published. {advice}", **evidence)
    after = replace(after, evidence=before.evidence | after.evidence) if before else after
    return [*(finding for finding in findings if finding is not before), after]


def dropped_rows(
    engine: Engine, day: date, tested: Tested, duplicates: int, history: History, published: Attempt | None
) -> Iterator[Dropped]:
    """A day is compared with the last published one. Its first files are compared with the next one too.

    Files that take the place of `published` ones are a later word than the next day's, except on rows that were
    discarded from those.
    """
    contract = history.contract
    if not contract.key or contract.of_snapshots or not times_of(contract):
        return
    # A row that comes again is no duplicate if its version is the file's day.
    may_repeat = duplicates or any(contract.columns[name].filled_with for name in contract.key)
    last = history.published_lately(day, REMEMBERED_DAYS)[-1:] if may_repeat else []
    for past in filter(_has_rows, last):
        standing = f"_outcome IN ('accepted', 'duplicate') AND NOT {columns.deletes(contract)}"
        if found := lacking(engine, contract, _stored(engine, history, past, standing), tested.rows):
            yield Dropped(past.day, day, *found)
    if published and (published.expired or not published.counts.quarantined):
        return
    for later in filter(_has_rows, history.published_soon(day, REMEMBERED_DAYS)[:1]):
        # A person who released that day has chosen to keep them.
        if later.standing != "accepted" and any(DROPPED in f.evidence for f in history.snapshot.findings(later)):
            continue
        own = f"(SELECT * FROM {tested.rows} WHERE _failed IS NULL AND {_UNDISCARDED} AND {columns.NOT_DELETING})"
        theirs = _stored(engine, history, later, f"_failed IS NOT NULL OR {_UNDISCARDED}")
        if not (found := lacking(engine, contract, own, theirs)):
            continue
        count, ids = found
        if published:
            discarded = _stored(engine, history, published, f"_failed IS NULL AND NOT ({_UNDISCARDED})")
            ids = engine.table(f"SELECT id FROM {ids} WHERE id IN (SELECT {identity(contract)} FROM {discarded})")
            count = engine.scalar(f"SELECT count(*) FROM {ids}")
        if count:
            yield Dropped(day, later.day, count, ids)


def _has_rows(attempt: Attempt) -> bool:
    return attempt.tested and attempt.counts.stored >= MANY_VALUES and not attempt.expired


def _stored(engine: Engine, history: History, attempt: Attempt, condition: str) -> Relation:
    stored = history.stored
    return stored.on(engine, lambda *which: f"(FROM {stored.comparable(*which)} WHERE {condition})", [attempt], ALL)
