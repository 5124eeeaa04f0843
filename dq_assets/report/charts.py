"""Where things go in the page's charts. They are plain SVG, so the page needs no script and prints well."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dq_assets.findings import DayReport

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
    """Counts by day, from zero, over the band within which each day would have passed."""
    days = (last - first).days + 1
    highest = max(max(point.observed, point.expected or 0) for point in points)
    # A young baseline's band is several times the counts, and would flatten them.
    top = max(highest * 1.1, min(max(point.upper or 0 for point in points), highest * 1.6), 1)
    step = (width - LEFT - RIGHT) / days

    def x(day: date) -> float:
        return round(LEFT + ((day - first).days + 0.5) * step, 1)

    def y(value: float) -> float:
        return round(height - BOTTOM - min(value / top, 1) * (height - TOP - BOTTOM), 1)

    def path(value: Callable[[Point], float | None]) -> str:
        drawn = [(point.report.day, found) for point in points if (found := value(point)) is not None]
        joined = [i > 0 and (day - drawn[i - 1][0]).days == 1 for i, (day, _) in enumerate(drawn)]
        return "".join(f"{'L' if on else 'M'}{x(day)} {y(v)}" for on, (day, v) in zip(joined, drawn, strict=True))

    def column(point: Point, lower: float) -> str:
        corner = f"M{x(point.report.day) - step / 2:.2f} {y(top if point.upper is None else point.upper)}"
        return f"{corner}h{step:.2f}V{y(lower)}h{-step:.2f}z"

    every = 7 * math.ceil(days / 7 / (width // 110)) if days > 14 else math.ceil(days / (width // 110))
    marked = [first + timedelta(days=offset) for offset in range(0, days, every)]
    unit = _round_step(top / (height // 55))
    return Chart(
        height=height,
        width=width,
        left=LEFT,
        right=width - RIGHT,
        radius=min(max(step / 3, 1.5), 4),
        dots=[(x(point.report.day), y(point.observed), point) for point in points],
        line=path(lambda point: point.observed),
        expected=path(lambda point: point.expected),
        band="".join(column(point, point.lower) for point in points if point.lower is not None),
        x_ticks=[(x(day), f"{day.day} {day:%b}") for day in marked],
        y_ticks=[(y(value), _short(value)) for value in range(0, int(top) + 1, unit)],
    )


def _round_step(least: float) -> int:
    power = 10 ** max(math.floor(math.log10(least)), 0)
    return int(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least))


def _short(value: int) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e5 else f"{value:,}"
