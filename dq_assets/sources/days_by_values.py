"""The days that a file such as `orders_corrected.csv` is about, when only its rows can say."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date
from pathlib import Path

from dq_assets.contract import Contract
from dq_assets.sources.first_lines import first_values

# So many of the feed's newest files are opened.
COMPARED = 200
# Amounts meet those of every day by chance, so a day must have so many times the matches of a usual other day.
ABOVE_CHANCE = 4


class DaysByValues:
    """The ids, times and other values that only one day has at the start of its files."""

    def __init__(self, files: Mapping[Path, date], contract: Contract) -> None:
        self._contract, holders = contract, defaultdict(set)
        newest = sorted(files, key=lambda path: (files[path], path.name))[-COMPARED:]
        for path in newest:
            for value in first_values(path, contract):
                holders[value].add(files[path])
        self._days = {files[path] for path in newest}
        self._day_of = {value: days.pop() if len(days) == 1 else None for value, days in holders.items()}

    def days_of(self, path: Path) -> set[date]:
        """Those whose own values are in a third of its first rows, or in nearly all if much else in them is new.

        The rows of a day that has no file yet share some products or customers with another day.
        """
        values = first_values(path, self._contract)
        matches = Counter(day for value in values if (day := self._day_of.get(value)))
        rows, new = len(values) / len(self._contract.columns), sum(value not in self._day_of for value in values)
        least = max(2, rows / 3, min(0.9 * rows, new / 2))

        def by_chance(day: date) -> float:
            return statistics.median([matches[other] for other in self._days - {day}] or [0])

        return {day for day, count in matches.items() if count >= max(least, ABOVE_CHANCE * by_chance(day))}
