"""Rows that drop out of an export of several days before they are its oldest, as a voided order does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed, finding_of, passed, plural, revised
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ALL
from dq_assets.pipeline.export_gaps import LEAST_ROWS, Exports, Gaps, identity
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
    gaps: Gaps


def with_dropped_rows(
    engine: Engine, findings: list[Finding], day: date, tested: Tested, duplicates: int, history: History
) -> list[Finding]:
    contract = history.contract
    before = finding_of("repeated", findings)
    if contract.dropped == "keep" or (before and before.holds):
        return findings
    published = own.published if (own := history.snapshot.on(day)) else None
    if not (both := [*dropped_rows(engine, day, tested, duplicates, history, published)]):
        return findings
    found = max(both, key=lambda dropped: dropped.gaps.doubt)
    count = found.gaps.count
    seen = f"The files of {found.later} go back over those of {found.earlier}, but lack {plural(count, 'row')}"
    evidence = {
        DROPPED: count,
        SHARED_WITH: ((found.later if found.earlier == day else found.earlier) - day).days,
    }
    if contract.dropped == "discard" and not found.gaps.doubt:
        after = passed("repeated", f"{seen} of them. The contract discards such rows.", **evidence)
    else:
        setting = f"`{'updates' if contract.updates else 'deduplicate'}.dropped`"
        always = f"To decide for every day, set {setting} to `discard` or `keep`."
        if doubt := found.gaps.doubt:
            always = f"{doubt}, so they are never discarded unasked. To keep all such rows, set {setting} to `keep`."
        advice = (
            f'If they were voided, run `dq discard {contract.name} --dropped --reason "…"`. If they are real, ask for'
            f" {found.later} again, or release this day. {always} If each file is a whole list, such as of open items,"
            " use `snapshots`."
        )
        after = failed("repeated", f"{seen} of them, which would stay published. {advice}", **evidence)
    after = replace(after, evidence=before.evidence | after.evidence) if before else after
    return revised(findings, after)


def dropped_rows(
    engine: Engine, day: date, tested: Tested, duplicates: int, history: History, published: Attempt | None
) -> Iterator[Dropped]:
    """A day is compared with the last published one. Its first files are compared with the next one too.

    Files that take the place of `published` ones are a later word than the next day's, except on rows that were
    discarded from those.
    """
    contract = history.contract
    if not contract.key or contract.of_snapshots:
        return
    # A row that comes again is no duplicate if its version is the file's day.
    may_repeat = duplicates or any(contract.columns[name].filled_with for name in contract.key)
    last = history.published_lately(day, REMEMBERED_DAYS)[-1:] if may_repeat else []
    for past in filter(_has_rows, last):
        if gaps := _exports(engine, history, past.day, _standing(engine, history, past), tested.rows).gaps():
            yield Dropped(past.day, day, gaps)
    if published and (published.expired or not published.counts.quarantined):
        return
    for later in filter(_has_rows, history.published_soon(day, REMEMBERED_DAYS)[:1]):
        # A person who released that day has chosen to keep them.
        if later.standing != "accepted" and any(DROPPED in f.evidence for f in history.snapshot.findings(later)):
            continue
        own = f"(SELECT * FROM {tested.rows} WHERE _failed IS NULL AND {_UNDISCARDED} AND {columns.NOT_DELETING})"
        theirs = _stored(engine, history, later, f"_failed IS NOT NULL OR {_UNDISCARDED}")
        if not (gaps := _exports(engine, history, day, own, theirs).gaps()):
            continue
        if published:
            discarded = _stored(engine, history, published, f"_failed IS NULL AND NOT ({_UNDISCARDED})")
            ids = engine.table(f"SELECT id FROM {gaps.ids} WHERE id IN (SELECT {identity(contract)} FROM {discarded})")
            gaps = replace(gaps, count=engine.scalar(f"SELECT count(*) FROM {ids}"), ids=ids)
        if gaps.count:
            yield Dropped(day, later.day, gaps)


def _exports(engine: Engine, history: History, day: date, earlier: Relation, later: Relation) -> Exports:
    """`earlier` has the rows of `day`."""

    def previous() -> Exports | None:
        last = next(filter(_has_rows, history.published_lately(day, REMEMBERED_DAYS)[-1:]), None)
        return Exports(engine, history.contract, _standing(engine, history, last), earlier) if last else None

    return Exports(engine, history.contract, earlier, later, previous)


def _standing(engine: Engine, history: History, attempt: Attempt) -> Relation:
    condition = f"_outcome IN ('accepted', 'duplicate') AND NOT {columns.deletes(history.contract)}"
    return _stored(engine, history, attempt, condition)


def _has_rows(attempt: Attempt) -> bool:
    return attempt.tested and attempt.counts.stored >= LEAST_ROWS and not attempt.expired


def _stored(engine: Engine, history: History, attempt: Attempt, condition: str) -> Relation:
    stored = history.stored
    return stored.on(engine, lambda *which: f"(FROM {stored.comparable(*which)} WHERE {condition})", [attempt], ALL)
