"""`<column>.all_null` and `<column>.drift`: whether a column still looks as it usually does."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import asin, log, sqrt
from statistics import median
from typing import TYPE_CHECKING, Any, Self

from dq_assets.checks.baseline.calendar import weekday_name
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.days import FIRST_DAYS, enough, too_young
from dq_assets.checks.baseline.profile import MIX_FLOOR, PastDay, Profile
from dq_assets.checks.baseline.usual import Usual
from dq_assets.checks.check import BaselineCheck
from dq_assets.findings import Finding, failed, passed, plural, portion, skipped, warned
from dq_assets.quotes import Piece, Quote
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract

# One of each weekday, so that the weekend's habits are in the usual range.
DRIFT_DAYS = 7
# With this many values expected, chance leaves a column empty once in 22,000 days.
FILLED_FROM = 10
LEAST_VALUES = 20
# A measure drifts when it is outside its usual range by this many widths of that range and by its LEAST change.
# Its SURE change is a drift however restless the column, even one that has a single value each day.
WIDTHS = 2.0
LEAST_NULL_CHANGE = 0.05
SURE_NULL_RISE = 0.3
LEAST_FACTOR = 2.0
SURE_FACTOR = 20.0
LEAST_MIX_CHANGE = 0.1


@dataclass(frozen=True)
class Change:
    measure: str
    seen: Piece
    observed: float
    expected: float


class AllNull(BaselineCheck[Strict]):
    key, rank, learns = "all_null", 40, True

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        """A required column that arrives null already fails `not_null` in every row."""
        for name, column in contract.columns.items():
            if column.nullable:
                yield cls(contract, f"{name} has not gone entirely null", name)

    def judge(self, day: Comparison) -> Finding:
        check, column, baseline, profile = self.name, self.column, day.baseline, day.profile
        if column not in profile.filled:
            return skipped(check, f"{column} is not due on this day, or no row is readable.")
        if profile.filled[column]:
            return passed(check, f"{column} is filled in {portion(profile.filled[column], profile.readable)}.")
        days = baseline.peers(baseline.measured(lambda past: column in past.filled))
        if not enough(days, FIRST_DAYS):
            return too_young(check, days, FIRST_DAYS)
        same = baseline.same_weekday(days)
        usual = Usual.of(_fill_rates(same or days, column))
        # A column that is filled for some clumps and not for others is empty by chance far more often.
        if usual.low * profile.readable / (profile.clump if usual.low < 0.5 else 1) < FILLED_FROM:
            return passed(check, f"{column} is entirely null, which its baseline makes no surprise.")
        seen = f"{column} is null in all {plural(profile.readable, 'row')}; it is usually filled in {usual.median:.0%}."
        evidence = {"observed": 0, "expected": round(usual.median * profile.readable)}
        if usual.low < 0.5 and not (same and baseline.ordinary):
            kind = weekday_name(baseline.day) if baseline.ordinary else "holiday"
            return warned(check, f"{seen} That may be usual for a {kind}, so this only warns. Check it.", **evidence)
        return failed(check, f"{seen} Ask the producer for the day again, with it. {baseline.if_real}", **evidence)


class Drift(BaselineCheck[Strict]):
    key, rank, default_action = "drift", 60, "warn"

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        """Keys and times are meant to change. Other columns have a null rate, a level or a mix of values."""
        for name, column in contract.columns.items():
            identifies = column.unique or contract.key == [name]
            if column.nullable or not (identifies or column.temporal or column.kind == "json"):
                yield cls(contract, f"{name} looks as it usually does", name)

    def judge(self, day: Comparison) -> Finding:
        check, column, baseline, profile = self.name, self.column, day.baseline, day.profile
        measured = baseline.measured(lambda past: column in past.filled)
        days = baseline.peers(baseline.trusted(measured, check, f"{column}.values"))
        if column not in profile.filled:
            return skipped(check, f"{column} is not due on this day, or no row is readable.")
        if len(days) < DRIFT_DAYS:
            return too_young(check, days, DRIFT_DAYS)
        if profile.readable < LEAST_VALUES:
            return skipped(check, f"Fewer than {LEAST_VALUES} rows are too few to show a drift.")
        # Nulls in a required column are each quarantined already.
        nulls = _nulls(days, column, profile) if baseline.contract.columns[column].nullable else None
        changes = [change for change in (nulls, _numbers(days, column, profile), _mix(days, column, day)) if change]
        if not changes:
            return passed(check, f"{column} looks as it usually does.")
        evidence: dict[str, Any] = {c.measure: {"observed": c.observed, "expected": c.expected} for c in changes}
        advice = f"Ask the producer what changed. If it will last, run {baseline.release('--new-normal')}."
        seen = [piece for change in changes for piece in ("; ", change.seen)][1:]
        shares = {measure: numbers for measure, numbers in evidence.items() if measure in ("null_rate", "mix")}
        finding = warned(check, f"{column} has drifted: ", *seen, f". {advice}")
        return finding.with_evidence(evidence, shares, (column,))


def _fill_rates(days: list[PastDay], column: str) -> list[float]:
    """A stored profile may count deleting versions as filled, though they are not among its readable rows."""
    return [min(past.profile.filled[column] / past.profile.readable, 1) for past in days]


def _nulls(days: list[PastDay], column: str, profile: Profile) -> Change | None:
    rates = [1 - rate for rate in _fill_rates(days, column)]
    rate, usual = 1 - profile.filled[column] / profile.readable, Usual.of(rates)
    # On this scale, sampling moves a rate by 1 / (2√n) whatever the rate is.
    angles = Usual.of([asin(sqrt(past)) for past in rates])
    widths = 0 if rate > usual.high + SURE_NULL_RISE else WIDTHS
    beyond_chance = angles.excludes(asin(sqrt(rate)), widths, 2 / sqrt(profile.readable / profile.clump))
    vanished = rate == 1 and (1 - usual.high) * profile.readable / profile.clump >= FILLED_FROM
    if not (vanished or (beyond_chance and usual.excludes(rate, 0, LEAST_NULL_CHANGE))):
        return None
    seen = f"{rate:.0%} of it is null, where {usual.median:.0%} is usual"
    return Change("null_rate", seen, round(rate, 4), round(usual.median, 4))


def _numbers(days: list[PastDay], column: str, profile: Profile) -> Change | None:
    today = profile.numbers.get(column)
    past = [day.profile.numbers[column] for day in days if column in day.profile.numbers]
    if today is None or today.count < LEAST_VALUES or len(past) < DRIFT_DAYS:
        return None
    spread = median(numbers.high - numbers.low for numbers in past)
    level = Usual.of([numbers.median for numbers in past])
    if spread and level.excludes(today.median, WIDTHS, spread):
        return _change(column, "median", "its median", today.median, level.median)
    measures = [("size", "its typical size", today.size, [numbers.size for numbers in past])]
    measures += [("spread", "its interquartile range", today.high - today.low, [n.high - n.low for n in past])]
    for measure, words, value, values in measures:
        logs = [log(seen) for seen in values if seen > 0]
        if value > 0 and len(logs) >= max(DRIFT_DAYS, 0.9 * len(values)):
            usual = Usual.of(logs)
            if usual.excludes(log(value), 0, log(SURE_FACTOR)) or (
                spread and usual.excludes(log(value), WIDTHS, log(LEAST_FACTOR))
            ):
                return _change(column, measure, words, value, median(values))
    if not today.size and all(numbers.low or numbers.high for numbers in past):
        return _change(column, "size", "its typical size", 0, median(numbers.size for numbers in past))
    return None


def _change(column: str, measure: str, words: str, observed: float, expected: float) -> Change:
    """A median is one row's value."""
    without = f"{words} is {'above' if observed > expected else 'below'} what is usual"
    seen = Quote(f"{words} is {observed:,.6g}, where {expected:,.6g} is usual", without, (column,))
    return Change(measure, seen, observed, expected)


def _mix(days: list[PastDay], column: str, comparison: Comparison) -> Change | None:
    profile = comparison.profile
    today = profile.mixes.get(column)
    past = [day.profile.mixes[column] for day in days if column in day.profile.mixes]
    if today is None or profile.filled[column] < LEAST_VALUES or len(past) < DRIFT_DAYS:
        return None
    appearances = Counter(value for mix in past for value in mix)
    common = sorted(value for value, count in appearances.items() if count > len(past) / 2)
    usual = {value: median(mix.get(value, 0) for mix in past) for value in common}
    distance, distances = _distance(today, usual), Usual.of([_distance(mix, usual) for mix in past])
    chance = sqrt((len(usual) + 1) * profile.clump / profile.filled[column])
    if distance <= distances.high + max(WIDTHS * (distances.high - distances.low), LEAST_MIX_CHANGE, chance):
        return None
    value = max([*today, *usual], key=lambda value: abs(today.get(value, 0) - usual.get(value, 0)))
    seen = f"{distance:.0%} of its values have changed places in the mix, where {distances.median:.0%} is usual"
    example = f" (`{comparison.name_of([column], value)}` went from {_share(usual, value)} to {_share(today, value)})"
    return Change("mix", Quote(seen + example, seen, (column,)), round(distance, 4), round(distances.median, 4))


def _distance(mix: dict[str, float], usual: dict[str, float]) -> float:
    """The share of rows that would have to change value. All the rare values count as one."""
    rare = abs(sum(mix.values()) - sum(usual.values()))
    return (sum(abs(mix.get(value, 0) - usual.get(value, 0)) for value in sorted({*mix, *usual})) + rare) / 2


def _share(mix: dict[str, float], value: str) -> str:
    return f"{mix[value]:.0%}" if value in mix else f"under {MIX_FLOOR:.0%}"
