"""Which of the files beside a feed's are of its table, of which day each is, and whether it holds that day.

A file is taken for the feed's if it has the feed's columns, or a path with the feed's name. One with further words is
another table if it has come on most days from the first on, or if it has other columns.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from dq_assets.contract import Contract
from dq_assets.file_names import shown_name
from dq_assets.sources.days_by_values import Likeness
from dq_assets.sources.glances import Glances, Shape
from dq_assets.sources.listing import WILDCARD, patterns_of
from dq_assets.sources.named_days import days_named
from dq_assets.sources.stray_names import MOST_COLUMNS, Name, codes_of

BESIDE_THE_PATTERN = (
    " looks like a correction or a further part of the day, but `delivery.files` does not match it, so it was not read."
    " Move a correction over the file that it corrects, or widen `delivery.files` for a part. If it is no part of this"
    " feed, add it to `delivery.ignore_files`."
)
# So many kinds of name have a file opened, and so many files of a kind are compared with what was read.
OPENED = 20
# So many files that name no day are opened.
UNDATED = 100


@dataclass(frozen=True)
class Miss:
    # As the pattern would spell it, and from the folder that all days share.
    spelled: str
    below: str
    path: Path
    day: date | None
    # Whether it is surely the feed's, and its day has other files that would be published without it.
    holds: bool = False
    # Of one that holds, so that a release does not cover a later version of it.
    sha256: str = ""

    @property
    def shown(self) -> str:
        return shown_name(Path(self.below))

    @property
    def refusal(self) -> str:
        return f"{self.shown} (SHA-256 {self.sha256[:8] or 'unknown'}){BESIDE_THE_PATTERN}"


@dataclass
class Beginning:
    """What lay beside a feed's first day. The caller keeps it, since a clean-up would make new files look as old."""

    day: date | None = None
    # Each by its words and its ending.
    kinds: set[str] = field(default_factory=set)

    def had(self, kind: str, days: set[date]) -> bool:
        """Whether it had that kind, of which there now are files for those days."""
        if self.day and days and min(days) <= self.day:
            self.kinds.add(kind)
        return kind in self.kinds


@dataclass(frozen=True)
class _Kind:
    """The unread files that have the same words and ending."""

    name: Name
    days: set[date]
    feeds_days: set[date]
    # Whether one lay beside the feed's first day.
    is_old: bool

    @property
    def is_a_daily_neighbour(self) -> bool:
        is_daily = len(self.days & self.feeds_days) > max(1, len(self.feeds_days) / 2)
        return self.is_old and is_daily and not self.name.is_ours

    @property
    def _has_become_routine(self) -> bool:
        """Whether they have come on most of the feed's days since their own first."""
        both = self.days & self.feeds_days
        return len(both) >= 3 and 2 * len(both) > sum(day >= min(both) for day in self.feeds_days)

    def is_another_table(self, columns: float | None) -> bool:
        is_alike = self.name.is_feeds if columns is None else columns >= MOST_COLUMNS
        return not is_alike and (self._has_become_routine or not self.name.is_ours)

    @property
    def may_be_routine(self) -> bool:
        name = self.name
        if name.own:
            # Two days cannot show that a file which was there from the start comes daily.
            return self.is_old and len(self.feeds_days) <= 2 and not name.marks
        # A name such as `v2/orders` that comes day after day is another version of the feed.
        is_new_part = name.is_ours and not name.marks and not self.is_old
        return self._has_become_routine and not (name.adds_or_corrects or is_new_part)


class Namesakes(NamedTuple):
    """The unread files that have the same words and ending, the newest first."""

    name: Name
    spelled: str
    misses: list[Miss]


class Sorting:
    """`read` has the feed's own files, with their days."""

    def __init__(self, contract: Contract, glances: Glances, read: dict[str, date], beginning: Beginning) -> None:
        self._contract, self._glances, self._beginning = contract, glances, beginning
        self._files, self._kept_from = defaultdict[date, list[str]](list), contract.kept_from()
        for below, day in read.items():
            self._files[day].append(below)
        self._days, self._opened, self._undated = {*self._files}, 0, 0
        pattern = re.sub(r"\{[^}]*\}", " ", patterns_of(contract)[0])
        self._codes = codes_of(WILDCARD.sub(" ", pattern).rpartition("/")[2])

    def likely(self, kinds: Iterable[Namesakes]) -> Iterator[list[Miss]]:
        """The files of each kind that may be the feed's."""
        for name, spelled, files in kinds:
            misses = self._dated(files, name)
            theirs = {miss.day for miss in misses if miss.day}
            kind = _Kind(name, theirs, self._days, self._beginning.had(spelled, theirs))
            if misses and not kind.is_a_daily_neighbour:
                yield self._judged(misses, kind)

    def _judged(self, misses: list[Miss], kind: _Kind) -> list[Miss]:
        self._opened += 1
        shape = self._glances.shape(misses[0].below) if self._opened <= OPENED else Shape()
        if kind.is_another_table(shape.share):
            return []
        is_twin = bool(shape.share and shape.has_rows and self._days and not kind.is_old)
        is_twin = is_twin and shape.width <= self._glances.shape(self._files[max(self._days)][-1]).width
        if not kind.name.is_sure(shape.share, is_twin) or kind.may_be_routine:
            return misses
        return [replace(miss, holds=miss.day in self._days and self._is_about_us(miss, kind)) for miss in misses]

    def _dated(self, misses: list[Miss], name: Name) -> list[Miss]:
        """A file comes once for each day that it can be of."""
        dated = [miss for miss in misses if miss.day]
        undated = [miss for miss in misses if not miss.day]
        named = days_named((miss.below for miss in undated), self._days)
        for miss in undated:
            # Many files that are named alike are some program's output.
            days = named.get(miss.below) or self._days_by_rows(miss.below, name, may_open=len(undated) <= OPENED)
            dated += [replace(miss, day=day) for day in days if is_kept(self._contract, day, self._kept_from)]
        return sorted(dated, key=age, reverse=True)

    def _days_by_rows(self, below: str, name: Name, may_open: bool) -> Collection[date | None]:
        """None stands for a day that cannot be told. A file that is no delivery of the feed has no days at all."""
        is_marked = name.may_correct(below)
        unknown = [None] if is_marked else []
        if name.is_derived or not may_open or self._undated >= UNDATED:
            return unknown
        self._undated += 1
        shape = self._glances.shape(below)
        is_alike = (is_marked or name.is_feeds) if shape.share is None else shape.share >= MOST_COLUMNS
        if not (is_alike and shape.has_rows and shape.values):
            return unknown
        likeness = Likeness(self._glances, below, self._files, len(self._contract.columns))
        return (likeness.days_corrected() or unknown) if is_marked else likeness.day_delivered(bool(name.own))

    def _is_about_us(self, miss: Miss, kind: _Kind) -> bool:
        """Files with another number than the pattern's are someone else's, if there were such from the start."""
        return not kind.is_old or self._codes <= codes_of(miss.below)


def is_kept(contract: Contract, day: date | None, kept_from: date) -> bool:
    return not day or (contract.covers(day) and day >= kept_from)


def age(miss: Miss) -> tuple[date, str]:
    return miss.day or date.max, miss.below
