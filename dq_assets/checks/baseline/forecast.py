"""The weekly model behind volume and shares: a norm for each weekday, a recent level, and the usual error."""

from collections import defaultdict
from dataclasses import dataclass
from math import exp, log
from statistics import median

from dq_assets.checks.baseline.days import NEW_NORMALS
from dq_assets.checks.baseline.profile import PastDay

# Turns a median absolute error into a standard deviation, for normal errors.
MAD_TO_SIGMA = 1.4826
LEVEL_DAYS = 3


@dataclass(frozen=True)
class Forecast:
    """All on the scale of the values given, which is logarithmic."""

    norms: dict[int, float]
    # Each day's distance from its weekday's norm, oldest first.
    deviations: list[float]
    sigma: float

    @property
    def level(self) -> float:
        return median(self.deviations[-LEVEL_DAYS:])

    def norm(self, weekday: int) -> float:
        return self.norms[weekday] if weekday in self.norms else median(self.norms.values())

    def expected(self, weekday: int) -> float:
        return self.norm(weekday) + self.level

    def low(self, weekday: int) -> float:
        """The lowest fair guess: the feed may keep its level, follow its last day, or return to its norm."""
        return self.norm(weekday) + min(self.level, self.deviations[-1], 0)

    def high(self, weekday: int) -> float:
        return self.norm(weekday) + max(self.level, self.deviations[-1], 0)


def to_log(count: float) -> float:
    return log(count + 0.5)


def to_count(value: float) -> float:
    return max(exp(value) - 0.5, 0)


def forecast(days: list[PastDay], values: list[float]) -> Forecast:
    return _fit([past.day.weekday() for past in days], rebased(days, values))


def rebased(days: list[PastDay], values: list[float]) -> list[float]:
    """Move the days before each new normal to its level. The weekly shape and the usual error carry over."""
    values = list(values)
    starts = [index for index, past in enumerate(days) if index and past.standing in NEW_NORMALS]
    weekdays = [past.day.weekday() for past in days] if starts else []
    for start in starts:
        moved = {weekdays[start]} if days[start].standing == "new_weekday_normal" else set(weekdays)
        end = next((later for later in starts if later > start and weekdays[later] in moved), len(days))
        before = _fit(weekdays[:start], values[:start])
        step = median(values[i] - before.norm(weekdays[i]) for i in range(start, end) if weekdays[i] in moved)
        for index in range(start):
            values[index] += step if weekdays[index] in moved else 0
    return values


def _fit(weekdays: list[int], values: list[float]) -> Forecast:
    by_weekday = defaultdict(list)
    for weekday, value in zip(weekdays, values, strict=True):
        by_weekday[weekday].append(value)
    norms = {weekday: median(seen) for weekday, seen in by_weekday.items()}
    z = [value - norms[weekday] for weekday, value in zip(weekdays, values, strict=True)]
    errors = [abs(z[i] - sorted(z[i - LEVEL_DAYS : i])[1]) for i in range(LEVEL_DAYS, len(z))]
    # The norms were fitted on these same days, which flatters the errors, the more so the fewer days there are.
    sigma = MAD_TO_SIGMA * median(errors) * (1 + 7 / len(z)) if errors else 0
    return Forecast(norms, z, sigma)
