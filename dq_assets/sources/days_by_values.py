"""The days that a file such as `orders_corrected.csv` or `orders.csv` is about, when only its rows can say."""

import statistics
from collections.abc import Mapping
from datetime import date

from dq_assets.sources.first_lines import DEEP, START
from dq_assets.sources.glances import Glances, Overlap

# Amounts meet those of every day by chance, so a day must have so many times the matches of a usual other day.
ABOVE_CHANCE = 4
NEARLY_ALL = 0.9
# A file that is so many times as long as a day may gather several.
GATHERING = 1.5
# A file that the producer keeps replacing, such as `orders_latest.csv`, is compared with only so many days.
RECENT_DAYS = 31


class Likeness:
    """How the first rows of a file compare with those of each day's `files`."""

    def __init__(self, glances: Glances, below: str, files: Mapping[date, list[str]], columns: int) -> None:
        self._glances, self._below, self._files = glances, below, files
        self._shape, self._overlaps = glances.shape(below), dict[date, Overlap]()
        self._rows = self._shape.values / columns

    def days_corrected(self) -> set[date]:
        """For a file that is named as a correction. It may have a few rows, or those of several days."""
        return self._search(None, START) or self._search(None, DEEP)

    def day_delivered(self, has_own_name: bool) -> list[date | None]:
        """For any other file. It has none if it gathers days, or is only an extract under a name of its own."""
        reach = RECENT_DAYS if self._glances.has_been_replaced(self._below) else None
        days = self._search(reach, START, by_own_values=has_own_name)
        cells, sizes = self._shape.cells, [overlap.cells for overlap in self._overlaps.values()] or [0]
        if not days and cells > GATHERING * max(sizes):
            return []
        day, *others = days or self._search(reach, DEEP, by_own_values=has_own_name) or [None]
        if day is None:
            return [] if has_own_name else [None]
        its = self._overlaps[day].cells
        gathers = others or (cells > GATHERING * its and self._goes_on_past(day))
        return [] if gathers or (has_own_name and 2 * cells < its) else [day]

    def _goes_on_past(self, day: date) -> bool:
        """Whether it may have the day before or after too. If not, it is the whole of a day that came short."""
        days = sorted(self._files)
        for other in {*days[max(0, days.index(day) - 1) : days.index(day) + 2]} - {day}:
            first = self._files[other][0]
            overlap = self._glances.overlap(first, [self._below], DEEP)
            if overlap.has_more or overlap.bits.bit_count() >= NEARLY_ALL * self._glances.shape(first).values > 0:
                return True
        return False

    def _search(self, reach: int | None, depth: int, by_own_values: bool = False) -> set[date]:
        """A file that was sorted anew starts with rows from anywhere in its day, which takes the greater `depth`."""
        if depth == START or any(overlap.has_more for overlap in self._overlaps.values()):
            self._compare(reach, depth)
        return self._by_own_values() or (set() if by_own_values else self._most_alike())

    def _compare(self, reach: int | None, depth: int) -> None:
        """The newest days first, and no further than one of which it seems to be a copy."""
        self._overlaps = {}
        for day in sorted(self._files, reverse=True)[:reach]:
            self._overlaps[day] = overlap = self._glances.overlap(self._below, self._files[day], depth)
            if overlap.has_its_size and overlap.bits.bit_count() == self._shape.values:
                self._overlaps = {day: overlap}
                return

    def _by_own_values(self) -> set[date]:
        """The days whose own values are in a third of its first rows, or in nearly all if much else in them is new.

        The rows of a day that has no file yet share some products or customers with another day.
        """
        known = shared = 0
        for overlap in self._overlaps.values():
            known, shared = known | overlap.bits, shared | (known & overlap.bits)
        matches = {day: (overlap.bits & ~shared).bit_count() for day, overlap in self._overlaps.items()}
        new, rows = self._shape.values - known.bit_count(), self._rows
        least = max(2, rows / 3, min(NEARLY_ALL * rows, new / 2))

        def by_chance(day: date) -> float:
            return statistics.median([count for other, count in matches.items() if other != day] or [0])

        return {day for day, count in matches.items() if count >= least and count >= ABOVE_CHANCE * by_chance(day)}

    def _most_alike(self) -> set[date]:
        """In snapshots no value is one day's own. Of the days that are equally close, the newest counts."""

        def closeness(day: date) -> tuple[int, bool, date]:
            return self._overlaps[day].bits.bit_count(), self._overlaps[day].has_its_size, day

        day = max(self._overlaps, key=closeness, default=None)
        return {day} if day and closeness(day)[0] >= NEARLY_ALL * self._shape.values else set()
