"""Repairing a day: replay, release and withdraw. Each is a commit with a new attempt. Rows are in `quarantine.py`."""

from datetime import date

from dq_assets.checks.baseline.profile import Standing
from dq_assets.checks.day.key_churn import KeyChurn
from dq_assets.checks.verdict import holding
from dq_assets.engines import sql
from dq_assets.errors import DqError
from dq_assets.findings import DayReport, plural
from dq_assets.ledger.records import Attempt, Partition
from dq_assets.ledger.store import Store
from dq_assets.pipeline.gate import Gate
from dq_assets.pipeline.judge import Judge, Judgement
from dq_assets.pipeline.rebuild import Rebuilder
from dq_assets.pipeline.signature import name_of
from dq_assets.pipeline.taking_back import give_back
from dq_assets.status.days import why_expired
from dq_assets.status.hints import retyped_days
from dq_assets.steps.losses import lost_rows


def days_to_replay(gate: Gate, span: tuple[date, date] | None = None) -> list[date]:
    """Give the judged days in a span.

    Without a span, give the days that are held, have quarantined rows, or keep a view from the contract's type.
    """
    every = gate.store.ledger.snapshot(gate.feed).between(*(span or ()))
    judged = {day: now for day, now in every.items() if not now.latest.expired}
    if span and every and not judged:
        raise DqError(_has_expired(gate, max(every)))
    if span is None:
        waiting = (day for day, now in judged.items() if now.latest.verdict == "held" or now.latest.counts.quarantined)
        return sorted({*waiting, *retyped_days(gate.store, gate.contract)[0]} & judged.keys())
    if not judged:
        raise DqError(
            f"Nothing of {gate.feed} is archived for those days. `dq run {gate.feed}` judges what has landed."
        )
    return list(judged)


def replay(gate: Gate, day: date, who: str | None = None) -> DayReport:
    """Judge the archived delivery again, under today's contract and references."""
    with gate.drafting() as judge:
        judge.add(judge.assess(day, judged_day(gate, judge, day).latest.delivery), "replay")
        gate.store.ledger.set_mark(f"replayed:{gate.run_id}", name_of(who))
        gate.commit(judge)
    return gate.report(day)


def replayed_by(store: Store, attempt: Attempt) -> str | None:
    """Who asked for the replay that made an attempt. A replay decides nothing, so it is not among the decisions."""
    return store.ledger.mark(f"replayed:{attempt.run_id}")


def release(
    gate: Gate,
    day: date,
    reason: str,
    new_normal: bool = False,
    this_weekday: bool = False,
    who: str | None = None,
    replace: bool = False,
) -> DayReport:
    """Publish a held day's passing rows. Only `new_normal` lets the day into the baseline, and moves it."""
    if this_weekday and not new_normal:
        raise DqError("--this-weekday narrows --new-normal. Give both.")
    standing: Standing = "new_weekday_normal" if this_weekday else "new_normal" if new_normal else "released"
    with gate.drafting() as judge:
        partition = judged_day(gate, judge, day)
        last = partition.latest
        if last.verdict == "accepted" and not new_normal:
            raise DqError(f"{gate.feed} {day} is not held, so there is nothing to release.")

        # Rows are released only once they have passed today's rules, and for reasons that the person has seen.
        judgement, seen = judge.assess(day, last.delivery), holding(judge.draft.findings(last))
        if unseen := [finding for finding in judgement.findings if finding.holds and finding.check not in seen]:
            judge.add(judgement, "replay")
            gate.commit(judge)
            raise DqError(
                f"{gate.feed} {day} was judged again, under today's contract and baseline. "
                f"{unseen[0].check} now holds it: "
                f"{unseen[0].message} To publish it all the same, release it again."
            )
        if judgement.attempt.verdict == "accepted" and not new_normal:
            judge.add(judgement, "replay")
        else:
            _refuse_release(judge, judgement, partition.published, new_normal, replace)
            manifest = last.delivery.manifest and last.delivery.manifest.sha256
            details = {"checks": holding(judgement.findings), "standing": standing, "manifest": manifest}
            details |= {"refused": list(last.delivery.refused)}
            judge.record(judgement.attempt, "release", reason, who, details)
            judge.add(judge.decide(judgement), "release")
        gate.commit(judge)
    return gate.report(day)


def withdraw(gate: Gate, day: date, reason: str, to_attempt: int | None = None, who: str | None = None) -> DayReport:
    """Unpublish a day, or publish an earlier attempt in its place. The day is then held."""
    with gate.drafting() as judge:
        partition = judged_day(gate, judge, day)
        last, published = partition.latest, partition.published
        if not (published or to_attempt):
            raise DqError(f"{gate.feed} {day} has no published rows, so there is nothing to withdraw.")
        details = {"published": published and published.delivery.digest, "to_attempt": to_attempt}
        details |= {"archived": last.delivery.archived_digest}
        earlier = None if to_attempt is None else _earlier_attempt(gate, partition, to_attempt)
        judge.record(last, "withdraw", reason, who, details)
        judge.unpublish(day)
        if earlier:
            judge.fall_back_to(earlier, "withdraw", reassess=earlier.delivery != last.delivery, even_if_same=True)
        else:
            give_back(judge, reason, who)
        judge.add(judge.assess_archived(day, last.delivery), "withdraw")
        gate.commit(judge)
    return gate.report(day)


def judged_day(gate: Gate, judge: Judge, day: date) -> Partition:
    if partition := judge.draft.on(day):
        if partition.latest.expired:
            raise DqError(_has_expired(gate, day))
        return partition
    raise DqError(f"{gate.feed} {day} has not been judged. {gate.report(day).findings[0].message}")


def _has_expired(gate: Gate, day: date) -> str:
    return f"{gate.feed} {day} has expired. {why_expired(gate.contract, day)}"


def _earlier_attempt(gate: Gate, partition: Partition, number: int) -> Attempt:
    """An accepted attempt of the day. If its rows have been swept, they are made again."""
    day, shown = partition.latest.day, partition.published and partition.published.number
    accepted = {
        a.number: a
        for a in gate.store.ledger.attempts(gate.feed, day)
        if a.verdict == "accepted" and a.number != shown and not a.expired
    }
    if number not in accepted:
        others = f"Choose from: {', '.join(map(str, accepted))}." if accepted else "The day has no such attempt."
        raise DqError(
            f"--to-attempt takes an accepted attempt that is not published now. {others} "
            f"See `dq history {gate.feed} --day {day}`."
        )
    if restored := Rebuilder(gate.store).restore(accepted[number]):
        return restored
    raise DqError(f"The rows of attempt {number} are older than `history_days`, and cannot be made again as they were.")


def _refuse_release(
    judge: Judge, judgement: Judgement, published: Attempt | None, new_normal: bool, replace: bool
) -> None:
    held = judgement.attempt
    name, replay = f"{held.feed} {held.day}", f"`dq replay {held.feed} --day {held.day}`"
    # A snapshot may really have become empty.
    emptied = not held.counts.stored and holding(judgement.findings) == [KeyChurn.key]
    if held.verdict == "held" and not (held.tested and (held.counts.held or emptied)):
        if not held.tested and held.counts.delivered:
            cause = f"its columns are not the contract's, so no row was tested. Add an alias, then run {replay}"
        elif "readable" in holding(judgement.findings):
            cause = f"no row could be read. If a setting is the cause, mend the contract and run {replay}"
        elif held.counts.quarantined:
            cause = f"every new row is quarantined. Use `dq promote`, or mend the contract and run {replay}"
        else:
            cause = f"it has no new rows. If that is normal, set `delivery.allow_empty: true` and run {replay}"
        raise DqError(f"{name} cannot be released: {cause}. Otherwise ask the producer for the day again.")
    if new_normal and not held.profile:
        raise DqError(f"{name} was not measured in full, so it cannot be the new normal. Release it without that.")
    if published and held.verdict == "held" and not replace:
        found = judgement.assessment
        passes = f"_row IN (SELECT _row FROM {found.sorted.deduplicated} WHERE _passes)"
        passing = f"(SELECT _key, {sql.CONTENT} FROM {found.tested.rows} WHERE {passes})"
        if lost := lost_rows(judge.engine, judge.history.accepted_rows(judge.engine, [published]), passing):
            raise DqError(
                f"Releasing {name} would unpublish {plural(lost, 'row')}: "
                f"attempt {published.number} has {published.counts.accepted:,} "
                f"published, and the held one has {held.counts.held:,} that pass. "
                "Nothing was changed. If that is meant, add --replace."
            )
