"""`<column>.share`: whether one group has gone quiet while the day as a whole looks fine."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, exp, log, sqrt
from statistics import fmean, median, pvariance
from typing import TYPE_CHECKING, Self

from dq_assets.checks.baseline.calendar import is_scheduled, weekday_name
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.days import FIRST_DAYS, MODEL_DAYS, Baseline, too_young
from dq_assets.checks.baseline.forecast import forecast, to_count, to_log
from dq_assets.checks.baseline.labels import listed
from dq_assets.checks.baseline.profile import MAX_GROUPS, NULL_GROUP, PastDay, Profile
from dq_assets.checks.check import BaselineCheck
from dq_assets.findings import Finding, failed, passed, plural, skipped, warned
from dq_assets.quotes import Quote
from dq_assets.strict import Strict, Texts

if TYPE_CHECKING:
    from dq_assets.contract import Contract

SIGMAS = 4
POISSON_SIGMAS = 4
LEAST_DROP = 0.25
# A share also falls when another group surges, so the group's own count must be down as well.
LEAST_OWN_DROP = 0.15
# With this many expected, chance leaves a group empty once in 22,000 days.
SILENT_FROM = 10
GROUPS_IN_EVIDENCE = 12
GROUPS_IN_MESSAGE = 3


@dataclass(frozen=True)
class Group:
    value: str
    observed: int
    expected: float
    lower: int

    @property
    def quiet(self) -> bool:
        return self.observed < self.lower


class Share(BaselineCheck["Share.Keys"]):
    key, rank, learns = "share", 20, True

    class Keys(Strict):
        shares: Texts = []

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        return (cls(contract, f"No {name} has gone quiet", name) for name in contract.shares)

    def judge(self, day: Comparison) -> Finding:
        check, column, baseline, profile = self.name, self.column, day.baseline, day.profile
        days = [past for past in baseline.days if past.profile.groups.get(column)]
        if not profile.groups.get(column):
            return skipped(check, f"No row has a readable {column}.")
        if len(days) < FIRST_DAYS:
            return too_young(check, days, FIRST_DAYS)
        if not is_scheduled(baseline.contract, baseline.day):
            return skipped(check, "The day is outside `delivery.weekdays`, so no group is due.")
        counts = [_Counts(past.profile, column) for past in days]
        today = _Counts(profile, column)
        # Fewer nulls is no loss, and drift watches the null rate.
        recent = [past.groups for past in counts[-MODEL_DAYS:]]
        values = {value: 0 for groups in recent for value, rows in groups.items() if rows >= SILENT_FROM}
        groups = [_group(baseline, days, counts, today, value) for value in values if value != NULL_GROUP]
        groups.sort(key=lambda group: (not group.quiet, -group.expected))
        if not groups:
            return skipped(
                check, f"No {column} has lately had {SILENT_FROM} rows in a day, so a silent one cannot be told."
            )
        names = {group.value: day.name_of([column], group.value) for group in groups[:GROUPS_IN_EVIDENCE]}
        evidence = {
            names[group.value]: {"observed": group.observed, "expected": round(group.expected), "lower": group.lower}
            for group in groups[:GROUPS_IN_EVIDENCE]
        }
        safe = listed(self.contract, [column], evidence)
        quiet = [group for group in groups if group.quiet]
        if not quiet:
            calm = passed(check, f"No {column} has gone quiet, of {len(groups):,} watched.")
            return calm.with_evidence({"groups": evidence}, safe, (column,))
        known = bool(baseline.same_weekday(days))
        advice = f"Ask the producer for the missing rows. {baseline.if_real}"
        if not known:
            advice = (
                f"No {weekday_name(baseline.day)} has been accepted yet, so this only warns. Check that it is usual."
            )
        seen = "; ".join(
            f"{column} `{names[group.value]}` has {_shortfall(group)}" for group in quiet[:GROUPS_IN_MESSAGE]
        )
        more = f"; and {len(quiet) - GROUPS_IN_MESSAGE:,} more are short" if len(quiet) > GROUPS_IN_MESSAGE else ""
        counted = f"{plural(len(quiet), 'value')} of {column} went quiet; the largest has {_shortfall(quiet[0])}"
        finding = (failed if known else warned)(check, Quote(seen + more, counted, (column,)), f". {advice}")
        return finding.with_evidence({"groups": evidence}, safe, (column,))


class _Counts:
    def __init__(self, profile: Profile, column: str) -> None:
        self.groups = profile.groups[column]
        self.total = profile.readable
        self._cut_off = min(self.groups.values()) if len(self.groups) >= MAX_GROUPS else 0

    def rows(self, value: str) -> int:
        """Nothing for an absent group, unless the profile was cut off: then the most that it can have had."""
        return self.groups.get(value, self._cut_off)

    def log_odds(self, value: str) -> float:
        rows = self.rows(value)
        return to_log(rows) - to_log(max(self.total - rows, 0))


def _group(baseline: Baseline, days: list[PastDay], counts: list[_Counts], today: _Counts, value: str) -> Group:
    weekday, observed = baseline.day.weekday(), today.rows(value)
    own = forecast(days, [to_log(day.rows(value)) for day in counts])
    odds = forecast(days, [day.log_odds(value) for day in counts])
    by_count = to_count(own.expected(weekday))
    rest = max(today.total - observed, 0) + 0.5
    by_share = max(exp(odds.expected(weekday)) * rest - 0.5, 0)
    # A day that is small all over, such as a holiday, is expected to have few of this group too.
    due = min(by_count, max(by_share, today.total / (1 + exp(-odds.expected(weekday)))))
    rows = [day.rows(value) for day in counts]
    clump = baseline.clumping(pvariance(rows), fmean(rows))
    lower = 1.0 if due >= SILENT_FROM * clump and _seldom_silent(baseline, days, counts, value) else 0.0
    # Beside a group that is nearly the whole feed, the few other rows are no yardstick.
    alone = by_count * exp(-odds.expected(weekday)) < 2 * SILENT_FROM
    if len(days) < MODEL_DAYS or not baseline.ordinary or alone:
        return Group(value, observed, due, ceil(lower))
    band = max(SIGMAS * odds.sigma, -log(1 - LEAST_DROP))
    beyond_model = exp(odds.low(weekday) - band) * rest - 0.5
    # The expectation is itself a noisy count while its weekday has been seen only a few times.
    seen = len(baseline.same_weekday(days)) or 1
    chance = baseline.clumping((odds.sigma * by_share) ** 2, by_share)
    beyond_chance = by_share - POISSON_SIGMAS * sqrt(by_share * chance * (1 + 1 / seen))
    lower = max(lower, min(beyond_model, beyond_chance, by_count * (1 - LEAST_OWN_DROP)))
    return Group(value, observed, by_share if observed else due, ceil(lower))


def _seldom_silent(baseline: Baseline, days: list[PastDay], counts: list[_Counts], value: str) -> bool:
    """The recent level alone must not make a group due on a weekday that usually has none of it."""
    weekday = baseline.day.weekday()
    since = baseline.current[0].day
    same = [
        day.rows(value)
        for past, day in zip(days, counts, strict=True)
        if past.day.weekday() == weekday and past.day >= since
    ]
    return not same or median(same) > 0


def _shortfall(group: Group) -> str:
    seen = plural(group.observed, "row") if group.observed else "no rows"
    return f"{seen}, where about {group.expected:,.0f} are expected (at least {group.lower:,})"
