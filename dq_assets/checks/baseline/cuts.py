"""The sizes beyond which a column's values are unusually large or small, from the quantiles of its earlier days."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, floor
from statistics import median
from typing import Literal

from dq_assets.checks.baseline.looks import QUANTILES, Cell, Form, size

# There is a cut above and one below each of these quantiles: 2%, 10%, 26%, 50%, 74%, 90% and 98%.
POSITIONS = (0, 2, 6, 12, 18, 22, 24)
# A cut lies beyond the furthest that its quantile has been by this much of that, or by the quantile's usual swing.
SLACK = 0.1
SLACK_DAYS = 100
# Few days understate how far a quantile moves.
YOUNG = 7
# Numbers that go this part of the way warn.
WARN_SLACK = 0.5
# A running total or a fixed fee is in another unit when it moves by this factor.
UNIT_FACTOR = 50

# Fewer rises in a row than this may be chance.
LEAST_STEPS = 4

Sign = Literal[1, -1]


@dataclass(frozen=True)
class Cut:
    form: Form
    # 1 for a cut that large values pass, and -1 for one that small values do.
    sign: Sign
    # The furthest that the quantile has been, and the cut itself.
    edge: float
    at: float
    holds: bool

    @property
    def name(self) -> str:
        return "large" if self.sign > 0 else "small"

    @property
    def words(self) -> str:
        if self.form == "number":
            return f"are {'above' if self.sign > 0 else 'below'} {float(f'{self.at:.3g}'):,.12g}"
        if self.form == "time":
            side = "more" if self.at * self.sign > 0 else "less"
            return f"are {side} than {abs(self.at):,.0f} days {'after' if self.at > 0 else 'before'} the day"
        return f"have over {floor(self.at)} characters" if self.sign > 0 else f"have under {ceil(self.at)} characters"

    def passed_by(self, value: Cell) -> bool:
        own = size(self.form, value)
        return own is not None and self.sign * (own - self.at) > 0

    def share(self, sizes: list[float]) -> float:
        return self._beyond(sizes, self.at)

    def share_past_edge(self, sizes: list[float]) -> float:
        """Earlier days are measured without the slack, so that a narrow column may move a little as a whole."""
        return self._beyond(sizes, self.edge)

    def _beyond(self, sizes: list[float], at: float) -> float:
        return (len(sizes) - bisect_right(sizes, at) if self.sign > 0 else bisect_left(sizes, at)) / len(sizes)


def cuts(form: Form, days: list[list[float]]) -> Iterator[Cut]:
    """`days` has each earlier day's quantiles, oldest first."""
    rising, keeps_sign = rises(days), not nears_zero(days)
    for position in POSITIONS:
        seen = [sizes[position] for sizes in days]
        edges: dict[Sign, float] = {1: max(seen), -1: min(seen)}
        for sign, edge in edges.items():
            young = 1 + YOUNG / len(days)
            swing = young * max(abs(edge - median(seen)), (max(seen) - min(seen)) / 2)
            if form == "time":
                slack = max(swing, SLACK_DAYS)
            elif form != "number":
                # A serial number gains a digit now and then. One that starts anew each day lacks one on a short day.
                slack = max(swing, SLACK * edge, 1 if sign > 0 or days[-1][0] < days[-1][-1] else 0)
            elif rising and edge > 0:
                slack = max(2 * swing, edge / 4) if sign > 0 else edge * (1 - 1 / UNIT_FACTOR)
            else:
                slack = max(swing, young * SLACK * abs(edge))
                if keeps_sign and min(seen) * max(seen) > 0 > sign * edge:
                    # Towards zero a size shrinks by a factor, so the cut must not pass zero.
                    slack /= 1 + slack / abs(edge)
                yield Cut(form, sign, edge, edge + sign * slack * WARN_SLACK, holds=False)
            yield Cut(form, sign, edge, edge + sign * slack, holds=True)


def middle(sizes: list[float]) -> float:
    return sizes[QUANTILES // 2]


def nears_zero(days: list[list[float]]) -> bool:
    """Whether the level wanders so much that it may rightly change sign, as a temperature does."""
    middles = list(map(middle, days))
    return not middles or min(map(abs, middles)) < (max(middles) - min(middles)) / 2


def rises(days: list[list[float]]) -> bool:
    """A serial number or a running total leaves its old range for good, and may be reset."""
    middles = list(map(middle, days))
    grew = [later > earlier for earlier, later in zip(middles, middles[max(len(days) // 4, 1) :], strict=False)]
    return len(grew) >= LEAST_STEPS and sum(grew) >= 0.85 * len(grew)
