"""Judging a feed's first days by the days that follow them, since no earlier day could show that they were cut off."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from dq_assets.checks.baseline.days import FIRST_DAYS, MODEL_DAYS, Baseline
from dq_assets.checks.baseline.profile import Profile
from dq_assets.checks.day.volume import against_later_days
from dq_assets.checks.verdict import apply_policy, holding
from dq_assets.findings import Finding, failed
from dq_assets.pipeline.cut_files import HABIT, UNPROVEN
from dq_assets.pipeline.history import DAY, History, past_days

# Only the days that follow within this time say anything about a first day.
REACH = 21 * DAY


def in_hindsight(findings: list[Finding], day: date, profile: Profile, history: History) -> list[Finding]:
    """A day's findings, with what later days show where earlier ones showed nothing."""
    found = {finding.check: finding for finding in findings}
    young = "volume" in found and found["volume"].outcome == "skipped"
    unproven = found["readable"].evidence.get(UNPROVEN) if not found["readable"].holds else None
    if not (young or unproven):
        return findings
    following = list(history.snapshot.between(day + DAY, day + min(REACH, date.max - day)).values())
    later = [now for now in following if now.published and now.published.standing == "accepted"][: MODEL_DAYS - 1]
    if len(later) < FIRST_DAYS:
        return findings
    rows = profile.rows + profile.erased
    if young and (short := against_later_days(Baseline(history.contract, day, past_days(later)), rows)):
        found["volume"] = short
    if unproven and not any(now.published for now in history.before(day)):
        theirs = [history.snapshot.findings(now.published) for now in later if now.published]
        habits = [each.evidence.get(HABIT, {}) for some in theirs for each in some if each.check == "readable"]
        if cut := [name for name, kind in unproven.items() if all(habit.get(kind) for habit in habits)]:
            message = (
                f"{cut[0]} stops without a line end, which the feed's later files all have, so it seems to be cut off"
                " in its last row. Ask for the file again. If it is whole, release the day."
            )
            found["readable"] = replace(failed("readable", message), evidence=found["readable"].evidence)
    return list(found.values())


def doubted_by(day: date, history: History) -> Iterator[date]:
    """The feed's first days that were accepted, and would be held now that this day is published."""
    snapshot = history.snapshot
    # An older feed's first days have been seen beside all the days within their reach.
    if snapshot.between(last=day - min(2 * REACH, day - date.min), most=1):
        return
    for partition in list(snapshot.between(last=day - DAY).values())[: 2 * FIRST_DAYS]:
        first = partition.latest
        if day - first.day <= REACH and first.standing == "accepted" and first.profile and not first.expired:
            before = snapshot.findings(first)
            after = in_hindsight(before, first.day, first.profile, history)
            if after != before and holding(apply_policy(history.contract, [f for f in after if f not in before])):
                yield first.day
