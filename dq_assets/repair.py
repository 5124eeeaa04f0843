"""Repairing a day: replay, release, promote and discard. Each leaves a new attempt on record."""

import getpass
import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any, Literal

from dq_assets import status, verdict
from dq_assets.day.profile import Standing
from dq_assets.errors import DqError
from dq_assets.findings import DayReport
from dq_assets.gate import Gate
from dq_assets.steps import decisions, selection
from dq_assets.steps.examine import judge_rows
from dq_assets.steps.restate import resettle, store_rows
from dq_assets.steps.selection import Selection
from dq_assets.store.records import Attempt, Decision, FeedState, Recheck


def days_to_replay(gate: Gate, span: tuple[date, date] | None = None) -> list[date]:
    """The judged days in a span or, without one, those that are held or have quarantined rows."""
    latest = gate.store.ledger.state(gate.feed).latest
    if span is None:
        return [day for day, attempt in latest.items() if attempt.verdict == "held" or attempt.counts.quarantined]
    if days := [day for day in latest if span[0] <= day <= span[1]]:
        return days
    raise DqError(f"Nothing of {gate.feed} is archived for those days. `dq run {gate.feed}` judges what has landed.")


def replay(gate: Gate, day: date) -> DayReport:
    """Judge the archived delivery again, under today's contract and references."""
    with gate.turn() as state:
        gate.judge_again(_latest(gate, state, day), "replay", state)
    return status.day_report(gate.store, gate.contract, day)


def release(
    gate: Gate, day: date, reason: str, new_normal: bool = False, this_weekday: bool = False, who: str | None = None
) -> DayReport:
    """Publish a held day's passing rows. Only `new_normal` lets the day into the baseline, and moves it."""
    if this_weekday and not new_normal:
        raise DqError("--this-weekday narrows --new-normal. Give both.")
    standing: Standing = "new_weekday_normal" if this_weekday else "new_normal" if new_normal else "released"
    ledger = gate.store.ledger
    with gate.turn() as state:
        last = _latest(gate, state, day)
        if last.verdict == "held" and last.contract.digest != gate.contract.digest:
            state = _under_todays_contract(gate, last, state)
            last = state.latest[day]
            if last.verdict == "accepted" and not new_normal:
                return status.day_report(gate.store, gate.contract, day)
        findings = ledger.findings(last)
        checks = verdict.holding(findings)
        _refuse_release(last, checks, new_normal)
        manifest = last.delivery.manifest and last.delivery.manifest.sha256
        decision = _decision(
            last, "release", reason, who, {"checks": checks, "standing": standing, "manifest": manifest}
        )
        attempt = replace(_next(gate, last, decision), verdict="accepted", standing=standing)
        gate.engine.load(last)
        tally = resettle(gate.engine, attempt, state)
        recheck: list[tuple[Attempt, Recheck]] = [
            (state.latest[later], "baseline")
            for later, failures in (ledger.failures(gate.feed) if new_normal else {}).items()
            if later > day and state.latest[later].verdict == "held" and set(verdict.holding(failures)) & set(checks)
        ]
        attempt = store_rows(gate.engine, attempt, tally)
        gate.commit(attempt, findings, state, decision, recheck)
    return status.day_report(gate.store, gate.contract, day)


def settle_rows(
    gate: Gate,
    kind: Literal["promote", "discard"],
    where: str,
    reason: str,
    values: Mapping[str, str] | None = None,
    dry_run: bool = False,
    who: str | None = None,
) -> list[Selection]:
    """Promote or discard the quarantined rows that match. If any cannot be promoted, none is."""
    connection, partitions = gate.connection, gate.store.partitions
    with gate.turn() as state:
        corrections = selection.corrections(connection, gate.contract, values or {})
        chosen = selection.select(connection, partitions, gate.contract, state, kind, where)
        made = [_decision(rows.attempt, kind, reason, who, rows.details(kind, where, corrections)) for rows in chosen]
        if kind == "promote":
            selection.try_promotion(gate.local, state, made)
        for decision in [] if dry_run else made:
            _apply(gate, decision, gate.store.ledger.state(gate.feed))
    return chosen


def _under_todays_contract(gate: Gate, held: Attempt, state: FeedState) -> FeedState:
    """Rows are released only once they have passed today's rules, and for reasons that the person has seen."""
    ledger = gate.store.ledger
    gate.judge_again(held, "replay", state)
    state = ledger.state(gate.feed)
    seen = verdict.holding(ledger.findings(held))
    if new := [f for f in ledger.findings(state.latest[held.day]) if f.holds and f.check not in seen]:
        raise DqError(
            f"The contract has changed, so {held.feed} {held.day} was judged again. {new[0].check} now holds it: "
            f"{new[0].message} To publish it all the same, release it again."
        )
    return state


def _apply(gate: Gate, decision: Decision, state: FeedState) -> None:
    connection, last = gate.local.connection, state.latest[decision.day]
    attempt = _next(gate, last, decision)
    gate.local.load(last)
    decisions.apply_to_rows(connection, last.contract, [decision])
    tally = resettle(gate.local, attempt, state)
    findings = [*gate.store.ledger.findings(last), *judge_rows(connection, last.contract, tally, {})]
    findings = verdict.apply_policy(last.contract, findings, "")
    # If only these rows held the day, it is judged again in full: some checks had no passing rows to look at.
    freed = last.verdict == "held" and not verdict.holding(findings)
    attempt = store_rows(gate.local, attempt, tally)
    gate.commit(attempt, findings, state, decision, [(attempt, "baseline")] if freed else None)


def _latest(gate: Gate, state: FeedState, day: date) -> Attempt:
    if day not in state.latest:
        (why,) = status.day_report(gate.store, gate.contract, day).findings
        raise DqError(f"{gate.feed} {day} has not been judged. {why.message}")
    return state.latest[day]


def _next(gate: Gate, last: Attempt, decision: Decision) -> Attempt:
    return replace(last, number=last.number + 1, kind=decision.kind, run_id=gate.run_id, at=decision.at, recheck=None)


def _decision(
    last: Attempt, kind: Literal["release", "promote", "discard"], reason: str, who: str | None, details: dict[str, Any]
) -> Decision:
    if not reason.strip(" …"):
        raise DqError("Give a reason, in words that the next person will understand.")
    details = details | {"sheet": last.contract.delivery.sheet}
    return Decision(last.feed, last.day, last.delivery.digest, kind, who or _user(), datetime.now(UTC), reason, details)


def _user() -> str:
    try:
        return os.environ.get("DQ_USER") or getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return f"uid {os.getuid()}"


def _refuse_release(last: Attempt, checks: list[str], new_normal: bool) -> None:
    name, replay = f"{last.feed} {last.day}", f"`dq replay {last.feed} --day {last.day}`"
    if last.verdict == "accepted" and not new_normal:
        raise DqError(f"{name} is not held, so there is nothing to release.")
    if last.verdict == "held" and not (last.tested and last.counts.held):
        if not last.tested and last.counts.delivered:
            cause = f"its columns are not the contract's, so no row was tested. Add an alias, then run {replay}"
        elif "readable" in checks:
            cause = f"no row could be read. If a setting is the cause, mend the contract and run {replay}"
        elif last.counts.quarantined:
            cause = f"every new row is quarantined. Use `dq promote`, or mend the contract and run {replay}"
        else:
            cause = f"it has no new rows. If that is normal, set `delivery.allow_empty: true` and run {replay}"
        raise DqError(f"{name} cannot be released: {cause}. Otherwise ask the producer for the day again.")
    if new_normal and not last.profile:
        raise DqError(f"{name} was not measured in full, so it cannot be the new normal. Release it without that.")
