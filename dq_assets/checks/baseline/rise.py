"""The detector behind `<column>.values` and `repeated`: whether a share of rows is far above those of earlier days."""

from dataclasses import dataclass
from math import asin, log, pi, sin, sqrt
from statistics import median

# A share must rise by this many sampling errors, and by this many times its usual swing.
SIGMAS = 3.0
SWINGS = 1.0
# Few days understate the swing, and the highest share that ordinary days reach.
YOUNG_SWING = 14
YOUNG_LEAST = 3
# A feed of more columns than this gives each one more room, so that it is held no more often.
BUDGET_COLUMNS = 10
WIDE_ROOM = 0.25


@dataclass(frozen=True)
class Rise:
    observed: float
    expected: float
    # The share from which the day is held.
    upper: float
    # How far the share has come from the highest earlier one towards `upper`, which is 1.
    score: float


def room_for(columns: int) -> float:
    return 1 + WIDE_ROOM * log(max(columns / BUDGET_COLUMNS, 1))


def rise(observed: float, past: list[float], rows: float, least: float, room: float = 1) -> Rise:
    """`rows` counts the day's independent rows, and `least` is the smallest rise that matters."""
    lowest, usual, highest = min(past), median(past), max(past)
    swing = max(_angle(highest) - _angle(usual), (_angle(highest) - _angle(lowest)) / 2)
    reach = room * max(SWINGS * (1 + YOUNG_SWING / len(past)) * swing, SIGMAS / (2 * sqrt(max(rows, 1))))
    least *= 1 + YOUNG_LEAST / len(past)
    score = min((_angle(observed) - _angle(highest)) / reach, (observed - highest) / least)
    upper = max(sin(min(_angle(highest) + reach, pi / 2)) ** 2, highest + least)
    return Rise(observed, usual, min(upper, 1), score)


def _angle(share: float) -> float:
    """On this scale, sampling moves a share of n rows by 1 / (2√n), whatever the share is."""
    return asin(sqrt(min(max(share, 0), 1)))
