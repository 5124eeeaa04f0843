"""Where things go in the page's charts. They are plain SVG, so the page needs no script and prints well.

A chart stretches to any width, and keeps its height and the size of its text. So paths count x in days, and marks and
labels in percent.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.findings import figure
from dq_assets.status.readings import Reading

TOP, BOTTOM = 8, 22
LARGE, SMALL = 210, 124


@dataclass(frozen=True)
class Point:
    day: date
    reading: Reading
    # The action of the check's failure on that day, if it failed.
    failure: str = ""


@dataclass(frozen=True)
class Chart:
    height: int
    days: int
    # Whether its numbers are shares, which are shown as percentages.
    shares: bool
    # (x, y, point)
    dots: list[tuple[float, float, Point]]
    # SVG path data.
    line: str
    expected: str
    band: str
    # (position, label)
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def chart(points: Sequence[Point], height: int = SMALL, shares: bool = False) -> Chart:
    """Values by day, over the band within which each day would have passed. The scale always has zero in it."""
    first, days = points[0].day, (points[-1].day - points[0].day).days + 1
    values = [0, *(value for point in points for value in (point.reading.observed, point.reading.expected or 0))]
    bounds = [0, *(bound or 0 for point in points for bound in (point.reading.lower, point.reading.upper))]
    # A young baseline's band is several times the values, and would flatten them.
    top = max(max(values) * 1.1, min(max(bounds), max(values) * 1.6))
    bottom = min(min(values) * 1.1, max(min(bounds), min(values) * 1.6))
    top = top if top > bottom else max(bounds) * 1.1 or 1

    def percent(day: date) -> float:
        return round(((day - first).days + 0.5) / days * 100, 2)

    def y(value: float) -> int:
        return round(height - BOTTOM - min(max((value - bottom) / (top - bottom), 0), 1) * (height - TOP - BOTTOM))

    def path(value: Callable[[Reading], float | None]) -> str:
        drawn = [((p.day - first).days, found) for p in points if (found := value(p.reading)) is not None]
        joined = [i > 0 and x - drawn[i - 1][0] == 1 for i, (x, _) in enumerate(drawn)]
        # A line of no length shows a day that has no neighbour as a dot.
        return "".join(f"L{x}.5 {y(v)}" if on else f"M{x}.5 {y(v)}h0" for on, (x, v) in zip(joined, drawn, strict=True))

    def column(day: date, seen: Reading) -> str:
        upper, lower = top if seen.upper is None else seen.upper, bottom if seen.lower is None else seen.lower
        return f"M{(day - first).days} {y(upper)}h1V{y(lower)}h-1z"

    # Four labels fit on a phone.
    every = 7 * math.ceil(days / 28) if days > 14 else math.ceil(days / 4)
    marked = [first + timedelta(days=offset) for offset in range(every // 2, days, every)]
    unit = _round_step((top - bottom) / (height // 40), not shares and all(float(v).is_integer() for v in values))
    ticks = [unit * number for number in range(math.ceil(bottom / unit), math.floor(top / unit) + 1)]
    return Chart(
        height=height,
        days=days,
        shares=shares,
        dots=[(percent(point.day), y(point.reading.observed), point) for point in points],
        line=path(lambda seen: seen.observed),
        expected=path(lambda seen: seen.expected),
        band="".join(column(p.day, p.reading) for p in points if (p.reading.lower, p.reading.upper) != (None, None)),
        x_ticks=[(percent(day), f"{day.day} {day:%b}") for day in marked],
        y_ticks=[(y(value), f"{value * 100:.3g}%" if shares else _short(value)) for value in ticks],
    )


def amount(value: float, share: bool = False) -> str:
    """A count is given whole, and any other number to six digits."""
    return f"{figure(value * 100, 3)}%" if share else figure(value, 16 if float(value).is_integer() else 6)


def _round_step(least: float, whole: bool) -> float:
    power = 10.0 ** math.floor(math.log10(max(least, 1) if whole else least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _short(value: float) -> str:
    if value and not 1e-3 <= abs(value) < 1e12:
        return f"{value:.2g}"
    for least, unit, letter in [(1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e4, 1e3, "k")]:
        if abs(value) >= least:
            return f"{value / unit:g}{letter}"
    return figure(value)
