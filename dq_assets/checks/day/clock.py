"""`clock`: whether every event time has moved by hours, as when local time is labelled UTC, or has lost its date."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from math import pi, sqrt
from statistics import median
from typing import TYPE_CHECKING, Self

from dq_assets.checks.baseline.calendar import weekday_name
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.days import FIRST_DAYS, MODEL_DAYS, Baseline, enough, too_young
from dq_assets.checks.baseline.forecast import MAD_TO_SIGMA
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.checks.check import BaselineCheck
from dq_assets.findings import Finding, failed, passed, skipped, warned
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract

HOUR = 3600
# Daylight saving moves a UTC feed by one hour, and is no fault.
SHIFTS = [hours for hours in range(-11, 13) if abs(hours) >= 2]
# A holiday, or a weekday not seen yet, may really run this much later or earlier than the others.
LIE_IN_HOURS = 3
WIDEST_ZONE_HOURS = 15
LAG_SIGMAS = 4
LEAST_LAG_CHANGE = 45 * 60
LEAST_ROWS = 20


@dataclass(frozen=True)
class Hours:
    """The day's hourly shares beside the usual ones."""

    # The L1 distance after undoing each shift, and the distance that chance alone would give.
    distances: dict[int, float]
    noise: float
    # The distance if the usual hours were written from 1 to 12. None if the day has others.
    on_a_dial: float | None

    @property
    def lack_am_pm(self) -> bool:
        return self.on_a_dial is not None and self.distances[0] > 2 * max(self.on_a_dial, self.noise)

    @property
    def shift(self) -> int:
        """The shift that halves the distance, or 0."""
        best = min(self.distances, key=self.distances.__getitem__)
        return best if best in SHIFTS and self._much_closer(best, 0) else 0

    def rules_out(self, hours: int) -> bool:
        return self._much_closer(0, (hours + 11) % 24 - 11)

    def _much_closer(self, near: int, far: int) -> bool:
        return self.distances[far] > 2 * max(self.distances[near], self.noise)


@dataclass(frozen=True)
class Lag:
    """Median seconds from event to arrival."""

    observed: float
    expected: float
    tolerance: float

    @property
    def moved(self) -> bool:
        return abs(self.observed - self.expected) > self.tolerance


class Clock(BaselineCheck[Strict]):
    key, rank, learns = "clock", 30, True

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if name := contract.event_time:
            timed = contract.columns[name].kind == "datetime"
            yield cls(contract, f"{name} has not shifted by hours" if timed else f"{name} has day and month in order")

    def judge(self, day: Comparison) -> Finding:
        baseline, profile, tally = day.baseline, day.profile, day.tally
        column = baseline.contract.event_time
        if _is_swapped(baseline, profile):
            seen = f"Most rows' {column} is far from the day, and fits it with day and month swapped."
            return failed("clock", f"{seen} Ask the producer for the day again, or change the column's `format`.")
        if not profile.hours:
            return passed("clock", f"{column} does not have day and month swapped.")
        days = baseline.peers(baseline.measured(lambda past: past.hours))
        if not enough(days, FIRST_DAYS):
            return too_young("clock", days, FIRST_DAYS)
        if sum(profile.hours) < LEAST_ROWS:
            return skipped("clock", f"Fewer than {LEAST_ROWS} rows have a {column}, which is too few to show a shift.")
        # A file that is largely another day's rows has that day's hours, and a few clumps have no pattern.
        telling = tally.carried - tally.surplus <= tally.own / 2 and not baseline.has_few_clumps(profile)
        hours = _hours(baseline, days, profile) if telling else None
        if hours and hours.lack_am_pm:
            seen = f"{column} has only the hours from 1 to 12, as when a 12-hour clock loses its AM and PM."
            return failed("clock", f"{seen} Ask the producer for the day again. {baseline.if_real}")
        lag = _lag(baseline, days, profile)
        evidence = {"lag_seconds": round(lag.observed), "expected_lag_seconds": round(lag.expected)} if lag else {}
        advice = f"Ask the producer which time zone {column} is in, and for the day again. {baseline.if_real}"
        familiar = baseline.ordinary and bool(baseline.same_weekday(days))
        if lag and lag.moved:
            seen = f"Rows arrive {_span(lag.observed)} their {column}, in the median; {_span(lag.expected)} is usual"
            ahead = (lag.expected - lag.observed) / HOUR
            usual_date = 2 * profile.offsets.get(baseline.offset or 0, 0) > profile.rows
            beyond_zones = abs(ahead) > WIDEST_ZONE_HOURS and (usual_date or not familiar)
            if not beyond_zones and not (hours and hours.rules_out(round(ahead))):
                message = f"{seen}. So {column} looks {_moved(ahead)}. {advice}"
                return failed("clock", message, **evidence, shift_hours=round(ahead, 1))
            if not (hours and hours.shift):
                advice = "No time zone explains that, so it is the arrivals that moved. Ask the producer why."
                return warned("clock", f"{seen}. {advice}", **evidence)
        if hours and hours.shift:
            seen = f"Beside its usual hourly pattern, {column} looks {_moved(hours.shift)}."
            if familiar or abs(hours.shift) > LIE_IN_HOURS:
                return failed("clock", f"{seen} {advice}", **evidence, shift_hours=hours.shift)
            kind = weekday_name(baseline.day) if baseline.ordinary else "holiday"
            advice = f"A {kind} may keep other hours, so this only warns. Check the time zone of {column}."
            return warned("clock", f"{seen} {advice}", **evidence, shift_hours=hours.shift)
        if not lag and not (hours and (hours.rules_out(6) or hours.rules_out(12))):
            return skipped(
                "clock", "The day's hours show no pattern to compare, and there is no `arrival_time` to go by."
            )
        return passed("clock", f"{column} shows no shift.", **evidence)


def _is_swapped(baseline: Baseline, profile: Profile) -> bool:
    """Whether most events are dated as the day's own would be with day and month the other way round."""
    due = [baseline.day + timedelta(offset) for offset in ([0, -1] if baseline.offset is None else [baseline.offset])]
    swapped = {(on.replace(month=on.day, day=on.month) - baseline.day).days for on in due if on.month != on.day <= 12}
    return 2 * sum(profile.offsets.get(offset, 0) for offset in swapped) > sum(profile.offsets.values())


def _hours(baseline: Baseline, days: list[PastDay], profile: Profile) -> Hours:
    shares = [_shares(past.profile.hours) for past in baseline.same_weekday(days) or days]
    usual, today = _shares([median(hour) for hour in zip(*shares, strict=True)]), _shares(profile.hours)
    distances = {shift: _distance(today[shift:] + today[:shift], usual) for shift in range(-11, 13)}
    # The usual shares are sampled too.
    rows = (profile.sampled if profile.clump > 1 else sum(profile.hours)) / (1 + 1 / len(shares))
    noise = sum(sqrt(2 * share * (1 - share) / (pi * rows)) for share in usual)
    # Times that wander from day to day, such as a batch job's, have no pattern to shift.
    recent = [_shares(past.profile.hours) for past in days[-MODEL_DAYS:]]
    wander = median([_distance(*pair) for pair in pairwise(recent)] or [0])
    dial = [usual[hour % 12] + usual[hour % 12 + 12] if 1 <= hour <= 12 else 0 for hour in range(24)]
    on_a_dial = None if today[0] or any(today[13:]) else _distance(today, dial)
    return Hours(distances, max(noise, wander / 2), on_a_dial)


def _distance(shares: list[float], others: list[float]) -> float:
    return sum(abs(share - other) for share, other in zip(shares, others, strict=True))


def _shares(counts: list[int] | list[float]) -> list[float]:
    total = sum(counts) or 1
    return [count / total for count in counts]


def _lag(baseline: Baseline, days: list[PastDay], profile: Profile) -> Lag | None:
    offset, days = baseline.offset, [past for past in days if past.profile.lags]
    if offset is None or not profile.lags or not enough(days, FIRST_DAYS):
        return None
    observed, lags = _own_lag(profile, offset), [_own_lag(past.profile, offset) for past in days]
    usual = median(lags)
    sigma = MAD_TO_SIGMA * median(abs(lag - usual) for lag in lags) * (1 + 7 / len(lags))
    # A weekday may have a lag of its own, as when Monday's file carries Friday.
    same = [_own_lag(past.profile, offset) for past in baseline.same_weekday(days)]
    expected = min(usual, median(same or lags), key=lambda lag: abs(observed - lag))
    return Lag(observed, expected, max(LAG_SIGMAS * sigma, LEAST_LAG_CHANGE))


def _own_lag(profile: Profile, offset: int) -> float:
    """The lag of the rows of the feed's usual date, if there are any, so that late rows do not move it."""
    return profile.lags[offset if offset in profile.lags else max(profile.lags, key=profile.offsets.__getitem__)]


def _span(seconds: float) -> str:
    size = abs(seconds)
    amount = f"{size / HOUR:.1f} hours" if size >= HOUR else f"{size / 60:.0f} min" if size >= 60 else f"{size:.0f} s"
    return f"{amount} {'after' if seconds >= 0 else 'before'}"


def _moved(hours: float) -> str:
    return f"{abs(round(hours, 1)):g} hours {'ahead' if hours > 0 else 'behind'}"
