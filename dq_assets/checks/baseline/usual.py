"""The range that a measure usually keeps to, for the checks that only warn."""

from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Usual:
    low: float
    median: float
    high: float

    @classmethod
    def of(cls, values: list[float]) -> "Usual":
        """A day that warned is still accepted, so the extremes are left out lest one bad day hide the next.

        One in fourteen goes from each end, which never takes all the days of one weekday.
        """
        ordered, trim = sorted(values), len(values) // 14
        return cls(ordered[trim], median(ordered), ordered[-1 - trim])

    def excludes(self, value: float, widths: float, least: float) -> bool:
        """Whether `value` lies outside by more than `widths` times the range's own width, and by more than `least`."""
        margin = max(widths * (self.high - self.low), least)
        return not self.low - margin <= value <= self.high + margin
