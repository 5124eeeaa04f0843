"""The days that a file such as `orders_corrected.csv` or `orders.csv` is about, when only its rows can say."""

import statistics
from datetime import date
from itertools import islice

from dq_assets.sources.feeds_files import FeedsFiles
from dq_assets.sources.glances import CELLS_PER_LOOK, Glances, Overlap, Spot

# Amounts meet those of every day by chance, so a day must have so many times the matches of a usual other day.
ABOVE_CHANCE = 4
NEARLY_ALL = 0.9
# A file that is so many times as long as a day may gather several.
GATHERING = 1.5
# A file that the producer keeps replacing, such as `orders_latest.csv`, is first compared with so many days.
RECENT_DAYS = 31
# Fewer days cannot show which values are one day's own.
FEWEST_DAYS = 3


class Likeness:
    """How the first rows of a file compare with the rows of each day."""

    def __init__(self, glances: Glances, file: Spot, feed: FeedsFiles, columns: int) -> None:
        self._glances, self._file, self._feed = glances, file, feed
        self._shape, self._overlaps = glances.shape(file), dict[date, Overlap]()
        self._columns, self._rows = columns, self._shape.values / columns

    def days_corrected(self) -> set[date]:
        """For a file that is named as a correction. It may have a few rows, or those of several days."""
        days = self._by_first_rows(None) or self._by_all_rows()
        return days | self._further_days(days)

    def day_delivered(self, has_own_name: bool) -> date | None:
        """For any other file. It has none if it gathers days, or is only an extract under a name of its own."""
        is_replaced = self._glances.has_been_replaced(self._file)
        days = self._by_first_rows(RECENT_DAYS, has_own_name) if is_replaced else set()
        days = days or self._by_first_rows(None, has_own_name)
        cells, longest = self._shape.cells, max((overlap.cells for overlap in self._overlaps.values()), default=0)
        if not days and cells <= GATHERING * longest:
            days = self._by_all_rows(has_own_name)
        if len(days) != 1:
            return None
        its = self._overlaps[day := days.pop()].cells
        gathers = cells > GATHERING * its and (cells > max(2 * longest, CELLS_PER_LOOK) or self._further_days({day}))
        return None if gathers or (has_own_name and 2 * cells < its) else day

    def _further_days(self, days: set[date]) -> set[date]:
        """The days nearby whose first rows it has too, if it is longer than those `days`.

        With none, it may be the whole of a day that came short.
        """
        glances, files, centre = self._glances, self._feed.all, max(days or self._feed.all, default=date.min)
        near = sorted(sorted(files, key=lambda day: abs(day - centre))[: 2 * RECENT_DAYS])
        cells = {day: glances.overlap(self._file, files[day]).cells for day in {*near, *days}}
        room = self._shape.cells - sum(cells[day] for day in days)
        fitting = [day for day in near if day not in days and 0 < cells[day] <= GATHERING * room]
        if not fitting:
            return set()
        counts = glances.own_values_within(self._file, [files[day][0] for day in near])
        rows = [max(1, glances.shape(files[day][0]).values / self._columns) for day in near]
        per_row = {day: count / its for day, count, its in zip(near, counts, rows, strict=True) if day not in days}
        # A long file has many of any day's amounts by chance. A day that it cannot have as well shows how many.
        by_chance = min(per_row.values()) if sum(map(cells.__getitem__, per_row)) > (2 - NEARLY_ALL) * room else 0
        return {day for day in fitting if per_row[day] >= max(NEARLY_ALL, by_chance + 1 / 2)}

    def _by_first_rows(self, reach: int | None, by_own_values: bool = False) -> set[date]:
        """The newest days first, and no further than one of which it seems to be a copy."""
        self._overlaps = {}
        for day, files in islice(self._feed.all.items(), reach):
            self._overlaps[day] = overlap = self._glances.overlap(self._file, files)
            if overlap.has_its_size and overlap.bits.bit_count() == self._shape.values:
                self._overlaps = {day: overlap}
                break
        return self._matches(by_own_values)

    def _by_all_rows(self, by_own_values: bool = False) -> set[date]:
        """A file that was sorted anew, or has only a few rows, starts with rows from anywhere in its day.

        No day is first published before it has been compared. The others are compared as far as a look gets.
        """
        feed, days = self._feed, [*self._overlaps]
        due = {*filter(feed.may_be_published_next, days)}
        due.update(days[:FEWEST_DAYS] if due else [])
        found = {day: self._glances.whole_overlap(self._file, feed.all[day], day in due) for day in days}
        self._overlaps = {day: overlap for day, overlap in found.items() if overlap}
        return self._matches(by_own_values) if len(self._overlaps) >= min(FEWEST_DAYS, len(days)) else set()

    def _matches(self, by_own_values: bool) -> set[date]:
        return self._by_own_values() or (set() if by_own_values else self._most_alike())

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
