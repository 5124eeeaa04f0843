"""Where things go in the page's charts. They are plain SVG, so the page needs no script and prints well."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.findings import DayReport, figure

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 1000, 58, 14, 10, 24


@dataclass(frozen=True)
class Point:
    report: DayReport
    observed: float
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None
    failed: bool = False


@dataclass(frozen=True)
class Chart:
    height: int
    width: int
    left: int
    right: int
    radius: float
    # (x, y, point)
    dots: list[tuple[float, float, Point]]
    # SVG path data.
    line: str
    expected: str
    band: str
    # (position, label)
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def chart(points: Sequence[Point], first: date, last: date, height: int, width: int = WIDTH) -> Chart:
    """Values by day, over the band within which each day would have passed. The scale always has zero in it."""
    days = (last - first).days + 1
    values = [0, *(value for point in points for value in (point.observed, point.expected or 0))]
    bounds = [0, *(bound or 0 for point in points for bound in (point.lower, point.upper))]
    # A young baseline's band is several times the values, and would flatten them.
    top = max(max(values) * 1.1, min(max(bounds), max(values) * 1.6))
    bottom = min(min(values) * 1.1, max(min(bounds), min(values) * 1.6))
    top = top if top > bottom else max(bounds) * 1.1 or 1
    step = (width - LEFT - RIGHT) / days

    def x(day: date) -> float:
        return round(LEFT + ((day - first).days + 0.5) * step, 1)

    def y(value: float) -> float:
        return round(height - BOTTOM - min(max((value - bottom) / (top - bottom), 0), 1) * (height - TOP - BOTTOM), 1)

    def path(value: Callable[[Point], float | None]) -> str:
        drawn = [(point.report.day, found) for point in points if (found := value(point)) is not None]
        joined = [i > 0 and (day - drawn[i - 1][0]).days == 1 for i, (day, _) in enumerate(drawn)]
        return "".join(f"{'L' if on else 'M'}{x(day)} {y(v)}" for on, (day, v) in zip(joined, drawn, strict=True))

    def column(point: Point) -> str:
        corner = f"M{x(point.report.day) - step / 2:.2f} {y(top if point.upper is None else point.upper)}"
        return f"{corner}h{step:.2f}V{y(bottom if point.lower is None else point.lower)}h{-step:.2f}z"

    every = 7 * math.ceil(days / 7 / (width // 110)) if days > 14 else math.ceil(days / (width // 110))
    marked = [first + timedelta(days=offset) for offset in range(0, days, every)]
    unit = _round_step((top - bottom) / (height // 45), whole=all(float(value).is_integer() for value in values))
    ticks = [unit * number for number in range(math.ceil(bottom / unit), math.floor(top / unit) + 1)]
    return Chart(
        height=height,
        width=width,
        left=LEFT,
        right=width - RIGHT,
        radius=min(max(step / 3, 1.5), 4),
        dots=[(x(point.report.day), y(point.observed), point) for point in points],
        line=path(lambda point: point.observed),
        expected=path(lambda point: point.expected),
        band="".join(column(point) for point in points if (point.lower, point.upper) != (None, None)),
        x_ticks=[(x(day), f"{day.day} {day:%b}") for day in marked],
        y_ticks=[(y(value), _short(value)) for value in ticks],
    )


def _round_step(least: float, whole: bool) -> float:
    power = 10.0 ** math.floor(math.log10(max(least, 1) if whole else least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _short(value: float) -> str:
    for least, unit, letter in [(1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e5, 1e3, "k")]:
        if abs(value) >= least:
            return f"{value / unit:g}{letter}"
    return figure(value)
