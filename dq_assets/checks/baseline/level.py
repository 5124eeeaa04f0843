"""The usual level of a user's metric: volume's forecast and tolerances, for numbers that are not counts of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp, inf, log, sqrt
from statistics import NormalDist, fmean, median

from dq_assets.checks.baseline.calendar import is_bridge, is_scheduled, precedes_holiday_monday
from dq_assets.checks.baseline.days import MODEL_DAYS, Baseline
from dq_assets.checks.baseline.forecast import Forecast, forecast, rebased
from dq_assets.checks.baseline.profile import PastDay
from dq_assets.checks.baseline.usual import Usual
from dq_assets.checks.day.volume import HOLD, UNSURE_STRETCH, WARN, Bounds, Tolerance

# With this many rows expected, chance leaves a group empty once in 22,000 days.
LEAST_ROWS = 10
# A level whose lower bound is less than this part of it is so erratic that zero is no surprise.
ERRATIC = 0.05
# Before there is a model, a value may be this many times those seen, as a volume may.
YOUNGEST_FACTOR = 4
LONGEST_TAIL = 2.5
# An error that is measured by a median is as sure as one that is measured by squares on this share of the days.
MEDIAN_EFFICIENCY = 0.37


@dataclass(frozen=True)
class Series:
    """One group's values and numbers of rows on some days of the baseline, oldest first."""

    days: list[PastDay]
    values: list[float]
    rows: list[int]
    # Whether the feed's rows are a fixed list, such as one for each shop, and do not come by chance.
    steady: bool = False

    def usual_rows(self, baseline: Baseline) -> float:
        """A quiet weekday has fewer rows than the others, and a shrinking group fewer than it had."""
        weekday = baseline.day.weekday()
        same = [rows for past, rows in zip(self.days, self.rows, strict=True) if past.day.weekday() == weekday]
        return min(median(same or self.rows), median(self.rows[-7:]) * 2)

    def independent_rows(self, baseline: Baseline) -> float:
        """Its usual rows, or fewer if its share of the day varies more than counting explains, as with clumps."""
        shares = [rows / past.profile.rows for past, rows in zip(self.days, self.rows, strict=True)][-MODEL_DAYS:]
        variance = _variance(shares)
        return min(self.usual_rows(baseline), 2 * fmean(shares) ** 2 / variance if variance else inf)


@dataclass(frozen=True)
class Level:
    expected: float
    hold: Bounds
    warn: Bounds


def usual_level(baseline: Baseline, series: Series, rows: int, additive: bool, groups: int) -> Level:
    """`rows` is the group's number today. An `additive` metric grows with its rows, as a sum or a count does.

    The more `groups` are watched, the wider each one's band is, so that a day is held by chance no more often.
    """
    if max(series.values) <= 0 and min(series.values) < 0:
        mirrored = replace(series, values=[-value for value in series.values])
        level = usual_level(baseline, mirrored, rows, additive, groups)
        return Level(-level.expected, *(Bounds(-band.upper, -band.lower) for band in (level.hold, level.warn)))
    scale = _Ratios(baseline, series) if min(series.values) > 0 else _Differences(baseline, series)
    counted = min(series.independent_rows(baseline), inf if additive else rows)
    # How many rows make one unit of a count, or of a share of the rows. Other values have no such unit.
    unit = 1 if additive else max(counted, 1) if 0 <= min(series.values) <= max(series.values) <= 1 else 0
    whole = not additive or all(value.is_integer() for value in series.values)

    def bounds(tolerance: Tolerance) -> Bounds:
        band = scale.bounds(tolerance, _caution(tolerance.sigmas, groups, len(series.values)))
        reach = tolerance.poisson_sigmas * _caution(tolerance.poisson_sigmas, groups, inf) / 2
        if not series.steady and scale.expected > 0:
            few = counted < LEAST_ROWS + log(groups)
            # Amounts vary as well as their number, which about doubles the variance of a small group's sum.
            chance = _by_chance(scale.expected, max(counted / (1 if whole or groups == 1 else 2), 1), reach)
            band = _widest(band, Bounds(0, chance.upper) if few else chance)
        if unit and whole and min(series.values) >= 0 and (not series.steady or counted * unit >= LEAST_ROWS):
            # The rows that a metric counts, such as refunds, may be few even where the day's rows are many.
            events = max(scale.expected, 0) * unit
            band = _widest(band, Bounds(max(sqrt(events) - reach, 0) ** 2 / unit, (sqrt(events) + reach) ** 2 / unit))
        return _allowing_for_calendar(baseline, band, additive)

    hold = bounds(HOLD)
    return Level(scale.expected, hold, bounds(WARN) if len(series.values) >= MODEL_DAYS else hold)


class _Scale:
    def __init__(self, baseline: Baseline, series: Series, values: list[float]) -> None:
        self.baseline, self.series, self.moved = baseline, series, rebased(series.days, values)
        self.model: Forecast | None = forecast(series.days, values) if len(values) >= MODEL_DAYS else None
        self.centre = self.model.expected(baseline.day.weekday()) if self.model else median(self.moved)
        self.young_factor = YOUNGEST_FACTOR if len(values) < 7 else 2
        events_date = baseline.events_date(baseline.day)
        unsure = baseline.follows_gap or precedes_holiday_monday(baseline.contract, events_date)
        self.stretch = UNSURE_STRETCH if unsure else 1
        self.typical = baseline.ordinary and not is_bridge(baseline.contract, events_date)

    def guesses(self, model: Forecast) -> tuple[float, float]:
        """The lowest and the highest fair guess. A holiday may be like any day of the week."""
        weekdays = [self.baseline.day.weekday()] if self.typical else list(model.norms)
        return min(map(model.low, weekdays)), max(map(model.high, weekdays))


class _Ratios(_Scale):
    """A metric that has always been positive is forecast by its logarithm, as volume is."""

    def __init__(self, baseline: Baseline, series: Series) -> None:
        super().__init__(baseline, series, list(map(log, series.values)))
        self.expected = _exp(self.centre)

    def bounds(self, tolerance: Tolerance, caution: float) -> Bounds:
        if not self.model:
            band = max(log(self.young_factor), (max(self.moved) - min(self.moved)) * (caution - 1) * 2)
            lower, upper = _exp(min(self.moved) - band), _exp(max(self.moved) + band)
        else:
            rows, usual = self.series.usual_rows(self.baseline), median(self.series.rows)
            # Sigma is a typical day's. On a much quieter weekday, counting alone adds more noise than that.
            quiet = max(1 / (rows + 1) - 1 / (usual + 1), 0)
            # Amounts have long tails, which a median error does not see. One wild day must not hide the next, though.
            sigma = max(self.model.sigma, min(_spread(self.model), LONGEST_TAIL * self.model.sigma))
            error = tolerance.sigmas * caution * sqrt(sigma**2 + quiet)
            band, (low, high) = max(error, -log(1 - tolerance.drop)) * self.stretch, self.guesses(self.model)
            lower, upper = _exp(low - band), _exp(high + max(band, log(1 + tolerance.rise)))
        return Bounds(lower if lower >= ERRATIC * self.expected else 0, upper)


class _Differences(_Scale):
    """A metric that has been zero, or has had both signs, has no logarithm."""

    def __init__(self, baseline: Baseline, series: Series) -> None:
        super().__init__(baseline, series, series.values)
        self.expected = self.centre if min(series.values) < 0 else max(self.centre, 0)

    def bounds(self, tolerance: Tolerance, caution: float) -> Bounds:
        since = self.baseline.current[0].day
        lately = [value for past, value in zip(self.series.days, self.series.values, strict=True) if past.day >= since]
        seen, size = Usual.of(lately or self.moved), abs(self.expected)
        # Where many days are zero, the median error is zero too, and says nothing about the days that are not.
        sparse = 0 in (seen.low, seen.high) or (self.model and 0 in lately and _spread(self.model) > size / 3)
        if not self.model or sparse:
            band = max(max(lately or self.moved) - min(lately or self.moved), size) * YOUNGEST_FACTOR * caution**2
            return Bounds(seen.low - band if seen.low < 0 else 0, seen.high + band)
        sigma = max(self.model.sigma, _spread(self.model) if seen.low < 0 or caution > 1 else 0)
        band, (low, high) = tolerance.sigmas * caution * sigma * self.stretch, self.guesses(self.model)
        lower, upper = low - max(band, tolerance.drop * size), high + max(band, tolerance.rise * size)
        return _widest(Bounds(lower, upper), Bounds(seen.low, seen.high))


def _caution(sigmas: float, groups: int, days: float) -> float:
    """The factor by which a band of some sigmas must grow, for one of many groups to leave it as seldom as one would.

    Among many groups, some have had calm days by chance. So the fewer the days, the more it grows, as Student's t does.
    """
    if groups == 1:
        return 1
    normal = NormalDist()
    strict = -normal.inv_cdf(normal.cdf(-sigmas) / groups)
    if days == inf:
        return strict / sigmas
    freedom = MEDIAN_EFFICIENCY * max(days, MODEL_DAYS)
    return sqrt((exp(strict**2 / freedom) - 1) / (exp(sigmas**2 / freedom) - 1))


def _spread(model: Forecast) -> float:
    """The standard deviation of the days about their weekdays' norms, less what fitting those norms has hidden."""
    return sqrt(_variance(model.deviations) * len(model.deviations) / (len(model.deviations) - len(model.norms)))


def _variance(values: Sequence[float]) -> float:
    """`statistics.pvariance` computes in fractions, which is too slow for hundreds of groups."""
    mean = fmean(values)
    return fmean([(value - mean) ** 2 for value in values])


def _by_chance(value: float, rows: float, reach: float) -> Bounds:
    """How far counting alone moves a value that comes from few rows. The root of a count has a sigma of one half."""
    return Bounds(value * max(1 - reach / sqrt(rows), 0) ** 2, value * (1 + reach / sqrt(rows)) ** 2)


def _allowing_for_calendar(baseline: Baseline, band: Bounds, additive: bool) -> Bounds:
    if not additive or band.lower <= 0 or baseline.ordinary:
        return band
    return Bounds(band.lower / 2 if is_scheduled(baseline.contract, baseline.day) else 0, band.upper)


def _widest(one: Bounds, other: Bounds) -> Bounds:
    return Bounds(min(one.lower, other.lower), max(one.upper, other.upper))


def _exp(value: float) -> float:
    return exp(min(value, 700))
