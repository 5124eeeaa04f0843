"""`<column>.values`: whether many of a column's values are of a kind that its baseline does not have."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING, Self

from dq_assets.checks.baseline.calendar import weekday_name
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.cuts import rises
from dq_assets.checks.baseline.days import FIRST_DAYS, too_young
from dq_assets.checks.baseline.profile import PastDay
from dq_assets.checks.baseline.rise import YOUNG_LEAST, Rise, rise, room_for
from dq_assets.checks.baseline.signals import Signal, Signals
from dq_assets.checks.check import BaselineCheck
from dq_assets.findings import Finding, failed, passed, skipped, warned
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract

LEAST_ROWS = 20
# A share that has come this far towards its bound warns. Against a young baseline it must come further.
WARN_FROM = 0.5
# So it must in a feed that has this many times the columns of the budget.
WIDE_FEED = 3
HOLIDAY_ROOM = 1.5


@dataclass(frozen=True)
class Oddity:
    signal: Signal
    rise: Rise
    holds: bool


class Values(BaselineCheck[Strict]):
    key, rank, learns = "values", 45, True

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        for name, column in contract.columns.items():
            if column.kind != "json":
                yield cls(contract, f"{name} has its usual kinds of value", name)

    def judge(self, day: Comparison) -> Finding:
        check, column, baseline, profile = self.name, self.column, day.baseline, day.profile
        if column not in profile.looks:
            return skipped(check, f"{column} is not due on this day, or fewer than {LEAST_ROWS} rows pass the rules.")
        if profile.filled.get(column) == 0:
            return skipped(check, f"{column} is entirely null, which `{column}.all_null` judges.")
        if baseline.has_few_clumps(profile):
            return skipped(check, "Rows come in clumps, and the day has too few of those.")
        if len(days := self._days(day)) < FIRST_DAYS:
            return too_young(check, days, FIRST_DAYS)
        if not (odd := self.oddity(day)):
            return passed(check, f"{column} has its usual kinds of value.")
        found = odd.rise
        seen = f"{found.observed:.0%} of the values of {column} {odd.signal.words}; "
        seen += f"{min(max(found.expected, 0), 1):.0%} is usual."
        clumps = " Rows come in clumps here, and a large clump counts as an average one." * (profile.clump > 1)
        shares = {"observed": found.observed, "expected": found.expected, "upper": found.upper}
        evidence = {"signal": odd.signal.name} | {name: round(share, 3) for name, share in shares.items()}
        if odd.holds:
            advice = f"Ask the producer what changed, and for the day again. {baseline.if_real}"
            return failed(check, seen, f"{clumps} {advice}").with_evidence(evidence, safe=evidence)
        why = "That is not enough to hold the day."
        if found.score >= 1 and not baseline.same_weekday(days):
            why = f"The baseline has no {weekday_name(baseline.day)} yet, so this only warns."
        advice = f"Ask the producer what changed. If it will last, run {baseline.release('--new-normal')}."
        return warned(check, seen, f"{clumps} {why} {advice}").with_evidence(evidence, safe=evidence)

    def oddity(self, day: Comparison) -> Oddity | None:
        """The first signal that holds the day, or else the one that comes nearest, if it is near enough to warn."""
        baseline, profile, days = day.baseline, day.profile, self._days(day)
        taught = [past for past in days if past.standing == "new_normal" and self.name in past.profile.doubted]
        room = room_for(len(profile.looks)) * (1 if baseline.ordinary else HOLIDAY_ROOM)
        wide = room_for(len(profile.looks) // WIDE_FEED)
        warns_from = min(WARN_FROM * wide * (1 + YOUNG_LEAST / len(days)), 1)
        familiar, found = bool(baseline.same_weekday(days)), []
        signals = Signals(self.column, baseline.day, profile, days, taught[-1] if taught else None)
        for signal in signals:
            if signal.past and signal.observed > min(share for _, share in signal.past):
                risen = rise(signal.observed, _shares(signal, baseline.day.weekday()), signal.rows, signal.least, room)
                if risen.score >= warns_from:
                    found.append(
                        Oddity(signal, risen, risen.score >= 1 and signal.holds and (familiar or signal.any_weekday))
                    )
        holding = [odd for odd in found if odd.holds]
        if any(odd.signal.name in ("large", "small") for odd in holding):
            # Cents in place of euros are whole numbers too, but their size tells a person more.
            holding = [odd for odd in holding if odd.signal.name not in ("whole", "fraction")]
        # Of the cuts through one column's sizes, the clearest is told.
        return max(
            [odd for odd in holding if odd.signal.name == holding[0].signal.name] or found,
            key=lambda odd: odd.rise.score,
            default=None,
        )

    def _days(self, day: Comparison) -> list[PastDay]:
        """The column's type may have changed since, and a profile from an earlier release has no looks at all."""
        form = day.profile.looks[self.column].form
        measured = [
            past for past in day.baseline.days if (looks := past.profile.looks.get(self.column)) and looks.form == form
        ]
        # A column that only ever grows is followed even through its warnings, or it would outgrow its baseline.
        growing = form == "number" and rises(
            [sizes for past in measured if (sizes := past.profile.looks[self.column].sizes)]
        )
        return measured if growing else day.baseline.trusted(measured, self.name)


def _shares(signal: Signal, weekday: int) -> list[float]:
    """A weekday with a habit of its own, such as Sundays without a cashier, excuses no other weekday."""
    by_weekday = defaultdict(list)
    for past, share in signal.past:
        by_weekday[past.day.weekday()].append(share)
    apart = median(share for _, share in signal.past) + signal.least
    if weekday not in by_weekday or max(by_weekday[weekday]) > apart:
        return [share for _, share in signal.past]
    return [share for shares in by_weekday.values() if len(shares) < 2 or min(shares) <= apart for share in shares]
