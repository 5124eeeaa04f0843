"""The numbers in a finding's evidence, and which warnings are grave enough to need a person."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from dq_assets.checks import checks_of
from dq_assets.findings import DayReport, Finding
from dq_assets.ledger.store import Store
from dq_assets.status import days as status
from dq_assets.status.summary import Summary

# A number is far from another if it is this many times as large, or as small.
FAR = 2
LATER_WEEKS = 4


@dataclass(frozen=True)
class Reading:
    """What a check measured on one day. The day would have passed between `lower` and `upper`."""

    observed: float
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None

    @property
    def outside(self) -> bool:
        below = self.lower is not None and self.observed < self.lower
        return below or (self.upper is not None and self.observed > self.upper)

    def is_far_from(self, other: float) -> bool:
        small, large = sorted([abs(self.observed), abs(other)])
        return self.observed * other < 0 or large > FAR * small


def readings(finding: Finding) -> dict[str, Reading]:
    """By the name of each group. The whole day's has an empty name, and a rule's is the number of rows that fail."""
    evidence: Mapping[str, Any] = finding.evidence
    whole = evidence.get("null_rate") or evidence.get("mix") or evidence
    if "failed" in evidence:
        whole = {"observed": evidence["failed"]}
    elif finding.check == "clock":
        whole = {"observed": evidence.get("shift_hours", 0 if finding.outcome == "passed" else None)}
    return {
        name: Reading(seen["observed"], seen.get("expected"), seen.get("lower"), seen.get("upper"))
        for name, seen in [("", whole), *evidence.get("groups", {}).items()]
        if seen.get("observed") is not None
    }


def grave_warnings(store: Store, feed: Summary) -> list[tuple[DayReport, Finding]]:
    """Give the recent days that are published although a check that can hold a day found them far off, oldest first.

    Such a check only warns while its baseline is young, or under `on_failure`. A release settles the warning, and so
    does a later day of the same weekday that is much the same and passes.
    """
    warned = [(r, f) for r in feed.recent.values() if r.state == "accepted" for f in r.failures if f.action == "warn"]
    checks, found = checks_of(feed.contract) if warned else {}, {}
    for report, finding in warned:
        can_hold = finding.check in checks and checks[finding.check].default_action == "hold"
        if can_hold and report.day not in found and _is_grave(store, feed, report, finding):
            found[report.day] = report, finding
    return list(found.values())


def _is_grave(store: Store, feed: Summary, report: DayReport, finding: Finding) -> bool:
    far = {
        name: seen
        for name, seen in readings(finding).items()
        if seen.expected is not None and seen.is_far_from(seen.expected)
        if seen.outside or (seen.lower, seen.upper) == (None, None)
    }
    if not (far or finding.check == "not_empty"):
        return False
    if any(made.kind == "release" for made in store.ledger.decisions(feed.name, report.day)):
        return False
    for day in (report.day + timedelta(weeks=week + 1) for week in range(LATER_WEEKS if far else 0)):
        later = (f for r in status.judged(store, feed.contract, day, day) for f in r.findings)
        for usual in (readings(f) for f in later if (f.check, f.outcome) == (finding.check, "passed")):
            if all(name in usual and not seen.is_far_from(usual[name].observed) for name, seen in far.items()):
                return False
    return True
