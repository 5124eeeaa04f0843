"""Late rows count for the day that they belong to. Only what exceeds the usual spill-over is moved."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from math import sqrt
from statistics import median
from typing import TYPE_CHECKING

from dq_assets.checks.baseline.days import Baseline
from dq_assets.checks.baseline.profile import Profile

if TYPE_CHECKING:
    from dq_assets.contract import Contract

LATE_DAYS = 7
# Late rows are believed while they leave their own day under this multiple of its usual size.
FULLEST_DAY = 1.5
# Files reach back over earlier days if this share of a usual one's rows has come before.
REACHING_SHARE = 0.25


def counts_late_rows(contract: "Contract") -> bool:
    """A snapshot repeats old rows by design, so none of its rows is late."""
    return contract.event_time is not None and contract.volume == "auto" and not contract.of_snapshots


@dataclass(frozen=True)
class Tally:
    """A delivery's rows, sorted by the day that they count for."""

    rows: int
    # Delivered here for earlier days, and how many of those the earlier days have no room for.
    carried: int = 0
    surplus: int = 0
    # Delivered by later days for this one.
    received: int = 0

    @property
    def own(self) -> int:
        return self.rows - self.carried

    @property
    def whole(self) -> int:
        return self.own + self.received


class Spill:
    """How many of an earlier day's rows a delivery usually carries. It varies by weekday, as traffic does."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._offset = baseline.offset if counts_late_rows(baseline.contract) else None
        self._days = baseline.measured(lambda profile: profile.offsets)
        self._usual: dict[tuple[int, int], float] = {}

    def whole(self, day: date, profile: Profile) -> int:
        carried = self._caught_up(day, profile) or sum(self._carried(day, profile).values())
        return profile.rows - carried + self._received(day, profile)

    def tally(self, day: date, profile: Profile) -> Tally:
        if caught_up := self._caught_up(day, profile):
            return Tally(profile.rows, caught_up, 0, self._received(day, profile))
        carried = self._carried(day, profile)
        surplus = sum(max(rows - self._room(day - timedelta(back)), 0) for back, rows in carried.items())
        return Tally(profile.rows, sum(carried.values()), surplus, self._received(day, profile))

    def _caught_up(self, day: date, profile: Profile) -> int:
        """Where each file reaches back, the rows of the days just before it that were held or never came."""
        if not self._reaches_back or self._offset is not None:
            return 0
        last = max((then for then in self._published if then < day), default=None)
        if not last or not (gap := (day - last).days - 1):
            return 0
        others = [past for past in self._baseline.days if past.day != day]
        same = [past.profile.rows for past in others if past.day.weekday() == day.weekday()]
        usual = [past.profile.rows for past in others] or [profile.rows]
        return round(max(min(profile.rows - median(same or usual), gap * FULLEST_DAY * median(usual)), 0))

    @cached_property
    def _reaches_back(self) -> bool:
        profiles = [past.profile for past in self._baseline.days]
        return median([p.duplicates / (p.rows + p.duplicates) for p in profiles] or [0]) >= REACHING_SHARE

    @cached_property
    def _published(self) -> list[date]:
        return [past.day for past in self._baseline.history if past.standing != "held"]

    def _carried(self, day: date, profile: Profile) -> dict[int, int]:
        if self._offset is None:
            return {}
        by_age = {self._offset - offset: rows for offset, rows in profile.offsets.items()}
        excess = {age: self._excess(day, age, rows) for age, rows in by_age.items() if 1 <= age <= LATE_DAYS}
        return {age: rows for age, rows in excess.items() if rows}

    def _received(self, day: date, profile: Profile) -> int:
        if self._offset is None:
            return 0
        late = profile.late.items()
        return sum(self._excess(day + timedelta(age), age, rows.get(self._offset, 0)) for age, rows in late)

    def _excess(self, day: date, age: int, rows: int) -> int:
        """The rows, `age` days old, that `day` carried beyond the usual. Nothing if chance could explain them."""
        key = day.weekday(), age
        if key not in self._usual:
            offset = (self._offset or 0) - age
            self._usual[key] = median([p.offsets.get(offset, 0) for p in self._like(day)] or [0])
        usual = self._usual[key]
        return round(rows - usual) if rows > 1.5 * usual + 4 * sqrt(usual + 1) else 0

    def _room(self, day: date) -> int:
        """How many more rows that day could have had. A held day's rows may all come again."""
        history = reversed(self._baseline.history)
        published = next((past.profile.rows for past in history if past.day == day and past.standing != "held"), 0)
        return max(round(FULLEST_DAY * median([p.rows for p in self._like(day)] or [0])) - published, 0)

    def _like(self, day: date) -> list[Profile]:
        same = [past.profile for past in self._days if past.day.weekday() == day.weekday()]
        return same or [past.profile for past in self._days]
