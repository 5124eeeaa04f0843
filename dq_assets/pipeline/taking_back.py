"""Discarding the rows that have dropped out of an export, on every day that has a copy or a version of them."""

from datetime import date

from dq_assets.checks.verdict import holding
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ALL
from dq_assets.pipeline.decide import WITHDRAWAL
from dq_assets.pipeline.dropped_rows import DROPPED, Dropped, dropped_rows
from dq_assets.pipeline.export_gaps import identity
from dq_assets.pipeline.judge import Judge
from dq_assets.pipeline.selection import SAMPLES, Selection


def take_back_as_told(judge: Judge) -> None:
    """Under `dropped: discard`, for the days that the draft publishes. A held day's files prove nothing."""
    if judge.contract.dropped != "discard":
        return
    for attempt, findings in list(judge.draft.attempts.values()):
        judged = attempt.kind not in ("discard", "promote") and attempt.verdict == "accepted"
        judged = judged and {*holding(findings)} <= {WITHDRAWAL}
        if judged and any(DROPPED in finding.evidence for finding in findings):
            take_back(judge, attempt, "The contract has `dropped: discard`", "dq-assets")


def days_held_for_drops(judge: Judge) -> list[date]:
    """Those that nothing else holds. Files with another fault may lack rows because of that."""
    held = (
        (day, judge.draft.findings(now.latest)) for day, now in judge.draft.between().items() if _is_held(now.latest)
    )
    return [
        day
        for day, findings in held
        if holding(findings) == ["repeated"] and any(DROPPED in finding.evidence for finding in findings)
    ]


def _is_held(attempt: Attempt) -> bool:
    return attempt.verdict == "held" and not attempt.expired


def take_back(judge: Judge, attempt: Attempt, reason: str, who: str | None) -> list[Selection]:
    """The rows that this day's files have dropped, and those of its own that the next day's have."""
    chosen: list[Selection] = []
    committed = judge.draft.ledger.snapshot(attempt.feed).on(attempt.day)
    published = committed.published if committed else None
    with judge.engine.scope():
        assessed = judge.assess(attempt.day, attempt.delivery).assessment
        duplicates = assessed.sorted.counts.duplicates
        for found in list(
            dropped_rows(judge.engine, attempt.day, assessed.tested, duplicates, judge.history, published)
        ):
            for rows in _copies(judge, found):
                with judge.engine.scope():
                    _discard(judge, rows, found.later, reason, who)
                chosen.append(rows)
    judge.restate_invalidated()
    if (now := judge.draft.on(attempt.day)) and now.latest.verdict == "held":
        with judge.engine.scope():
            judge.add(judge.assess(attempt.day, now.latest.delivery), "restate")
        judge.restate_invalidated()
    return chosen


def _copies(judge: Judge, found: Dropped) -> list[Selection]:
    """Oldest first. If only the published copy were discarded, the next day's would take its place."""
    live = [a for a in judge.draft.live() if a.day < found.later and a.tested and not a.expired]
    attempts = {(attempt.day, attempt.number): attempt for attempt in live}
    stored = judge.stored.on(judge.engine, judge.stored.comparable, live, ALL)
    chosen: dict[tuple[date, int], Selection] = {}
    for day, number, file, line in judge.engine.rows(f"""
        SELECT _day, _attempt, _file, _line FROM {stored}
        WHERE {identity(judge.contract)} IN (SELECT id FROM {found.gaps.ids}) AND _decision IS DISTINCT FROM 'discarded'
        ORDER BY 1, 2, 3, 4
    """):
        rows = chosen.setdefault((day, number), Selection(attempts[day, number]))
        rows.places[file, line] = ()
        if len(rows.samples) < SAMPLES:
            rows.samples.append({"_day": day, "_file": file, "_line": line, "missing from": found.later})
    return list(chosen.values())


def _discard(judge: Judge, rows: Selection, later: date, reason: str, who: str | None) -> None:
    rows.require_same_table(judge)
    details = {"rows": len(rows.places), "missing_from": str(later)}
    judge.record(rows.attempt, "discard", reason, who, details, rows.lines)
    _judge_again(judge, rows, "discard")


def give_back(judge: Judge, reason: str, who: str | None) -> None:
    """Undo the discards that rest on withdrawn days alone. A later day would have the rows again, or confirm them."""
    about = [made for made in judge.draft.ledger.decisions(judge.draft.feed) if made.details.get("missing_from")]
    last = {(made.day, made.details["missing_from"]): made for made in about}
    for (own, missing_from), made in sorted(last.items()):
        is_unfounded = made.kind == "discard" and not judge.draft.published(date.fromisoformat(missing_from))
        now = judge.draft.on(own) if is_unfounded else None
        if attempt := next(
            (a for a in (now.live if now and now.published else []) if not a.expired and made.covers(a.delivery)), None
        ):
            judge.record(attempt, "promote", reason, who, made.details | {"waived": [], "values": {}}, made.rows)
            with judge.engine.scope():
                _judge_again(judge, Selection(attempt), "promote")


def _judge_again(judge: Judge, rows: Selection, kind: str) -> None:
    last, before = rows.attempt, judge.draft.on(rows.attempt.day)
    assert before
    after = judge.assess(last.day, last.delivery, rows.settled_findings(judge, ("readable", "schema")))
    rows.require_verdict(after)
    judge.add(after, kind)
    # The day's latest delivery stays held.
    if before.latest.verdict == "held" and before.latest.delivery != last.delivery:
        judge.add(judge.assess_archived(last.day, before.latest.delivery), "restate")
