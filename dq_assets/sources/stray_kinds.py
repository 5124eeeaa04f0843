"""Which of the files beside a feed's are of its table, of which day each is, and whether it holds that day.

A file is taken for the feed's if it has the feed's columns, or a path with the feed's name. One with further words is
another table if it has come on most days from the first on, or if it has other columns.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from dq_assets.contract import Contract
from dq_assets.file_names import shown_name
from dq_assets.sources.days_by_values import Likeness
from dq_assets.sources.feeds_files import FeedsFiles
from dq_assets.sources.glances import Glances, Shape, Spot
from dq_assets.sources.listing import WILDCARD, patterns_of
from dq_assets.sources.named_days import days_named
from dq_assets.sources.stray_names import ALL_COLUMNS, MOST_COLUMNS, Name, codes_of

BESIDE_THE_PATTERN = (
    " looks like a correction or a further part of the day, but `delivery.files` does not match it, so it was not read."
    " Move a correction over the file that it corrects, or widen `delivery.files` for a part. If it is no part of this"
    " feed, add it to `delivery.ignore_files`."
)
OVERWRITTEN = (
    " looked like a correction of the day, and another file has taken its place before it was read. Ask for the day"
    " again. If it was no correction, release the day, or add the name to `delivery.ignore_files`."
)
_HASH = " (SHA-256 "
# More files of a kind than this are some program's work.
SERIES = 20
# So many files that name no day are compared with each day, and fewer in a long history. The rest raise the alert.
UNDATED, FEWEST_UNDATED, COMPARISONS = 100, 10, 10_000


@dataclass(frozen=True)
class Miss:
    # As the pattern would spell it.
    spelled: str
    file: Spot
    day: date | None
    # Whether it is surely the feed's, and its day has other files that would be published without it.
    holds: bool = False
    # Whether those other files are only in the archive.
    is_alone: bool = False
    # Of one that holds, so that a release does not cover a later version of it.
    sha256: str = ""

    @property
    def below(self) -> str:
        return self.file.name

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def shown(self) -> str:
        return shown_name(Path(self.below))

    @property
    def refusal(self) -> str:
        return f"{self.shown}{_HASH}{self.sha256[:8] or 'unknown'}){BESIDE_THE_PATTERN}"


# Whether a file needs no reading, as a copy of a judged one does not.
IsKnown = Callable[[Miss, Glances], bool]


def stray_named(refusal: str) -> tuple[str, str] | None:
    """The name and the start of the hash in a sentence, if it is one that `Miss.refusal` gave."""
    name, _, rest = refusal.rpartition(_HASH)
    return (name, rest.partition(")")[0]) if refusal.endswith((BESIDE_THE_PATTERN, OVERWRITTEN)) else None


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

    @cached_property
    def _has_become_routine(self) -> bool:
        """Whether they have come on most of the feed's days since their own first."""
        both = self.days & self.feeds_days
        first = min(both, default=date.max)
        return len(both) >= 3 and 2 * len(both) > sum(day >= first for day in self.feeds_days)

    def is_another_table(self, is_alike: bool, is_too_large: bool) -> bool:
        """One that was too large to open is so only if it has become routine."""
        return not is_alike and (self._has_become_routine or not (self.name.is_ours or is_too_large))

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
    def __init__(
        self, contract: Contract, glances: Glances, feed: FeedsFiles, beginning: Beginning, is_known: IsKnown
    ) -> None:
        self._contract, self._glances, self._feed, self._beginning = contract, glances, feed, beginning
        self._is_known, self._kept_from = is_known, contract.kept_from()
        self._left_to_compare = min(UNDATED, max(FEWEST_UNDATED, COMPARISONS // max(1, len(feed.days))))
        pattern = re.sub(r"\{[^}]*\}", " ", patterns_of(contract)[0])
        self._codes = codes_of(WILDCARD.sub(" ", pattern).rpartition("/")[2])

    def likely(self, kinds: Iterable[Namesakes]) -> Iterator[Miss]:
        """The files that may be the feed's, and are no copies."""
        for name, spelled, files in kinds:
            misses = self._dated(files, name)
            theirs = {miss.day for miss in misses if miss.day}
            kind = _Kind(name, theirs, {*self._feed.landed}, self._beginning.had(spelled, theirs))
            if misses and not kind.is_a_daily_neighbour:
                yield from self._judged(*self._without_copies(self._of_the_table(misses, kind), kind))

    def _of_the_table(self, misses: list[Miss], kind: _Kind) -> Iterator[Miss]:
        """Each by its own columns, since a name such as `export` may be used for several tables."""
        for miss in self._within_reach(misses):
            shape = self._glances.shape(miss.file)
            if not kind.is_another_table(self._is_alike(shape, kind.name.is_feeds), shape.is_too_large):
                yield miss

    def _without_copies(self, misses: Iterable[Miss], kind: _Kind) -> tuple[list[Miss], _Kind]:
        """Copies make no routine of the one among them that differs."""
        new, copied = list[Miss](), set[date | None]()
        for miss in misses:
            # Once so many differ, a person must look at them anyway, and those that can hold no day are named unread.
            is_named = len(new) >= SERIES and (kind.may_be_routine or not miss.day)
            if not is_named and self._glances.is_copy(
                miss.file, miss.day, partial(self._is_known, miss, self._glances)
            ):
                copied.add(miss.day)
            else:
                new.append(miss)
        return new, replace(kind, days=kind.days - copied.difference(miss.day for miss in new))

    def _judged(self, misses: list[Miss], kind: _Kind) -> list[Miss]:
        if kind.may_be_routine:
            return misses
        # A routine neighbour may be kept for longer than the feed's own files.
        since = min(kind.days, default=date.max)
        ever = replace(kind, feeds_days=kind.feeds_days | {day for day in self._feed.cleaned_up if day >= since})
        days = kind.feeds_days if ever.is_a_daily_neighbour or ever.may_be_routine else ever.feeds_days
        return [
            replace(miss, holds=True, is_alone=miss.day in self._feed.cleaned_up)
            if miss.day in days and self._is_sure(miss, kind) and self._is_about_us(miss, kind)
            else miss
            for miss in misses
        ]

    def _within_reach(self, misses: list[Miss]) -> Iterator[Miss]:
        return (miss for at, miss in enumerate(misses) if at < SERIES or self._glances.has_time_for(miss.file))

    def _is_sure(self, miss: Miss, kind: _Kind) -> bool:
        shape = self._glances.shape(miss.file)
        is_twin = bool(shape.share and shape.has_rows and not kind.is_old) and shape.width <= self._feeds_width
        return kind.name.is_sure(shape.share, is_twin)

    @cached_property
    def _feeds_width(self) -> int:
        files = self._feed.landed or self._feed.all
        return self._glances.shape(files[max(files)][-1]).width if files else 0

    def _dated(self, misses: list[Miss], name: Name) -> list[Miss]:
        """A file comes once for each day that it can be of. It has none if that cannot be told."""
        named = days_named((miss.below for miss in misses if not miss.day), self._feed.days)
        dated = [miss for miss in misses if miss.day]
        dated += [replace(miss, day=day) for miss in misses for day in named.get(miss.below, [])]
        undated = [miss for miss in misses if not (miss.day or named.get(miss.below))]
        # Many files of the feed's table that are named alike, in folders of their own, are some program's output.
        aside = [miss for miss in undated if "/" in miss.below and not name.corrects]
        if len(aside) > SERIES:
            output = [miss for miss in self._within_reach(aside) if self._may_have_rows(miss, name)]
            undated = sorted({*undated}.difference(aside), key=age, reverse=True)
            (dated if len(output) > SERIES else undated).extend(output)
        dated += [replace(miss, day=day) for miss in undated for day in self._days_by_rows(miss, name)]
        kept = (miss for miss in dated if is_kept(self._contract, miss.day, self._kept_from))
        return sorted(kept, key=age, reverse=True)

    def _days_by_rows(self, miss: Miss, name: Name) -> Collection[date | None]:
        """None stands for a day that cannot be told. A file that is no delivery of the feed has no days at all."""
        is_marked = name.may_correct(miss.below)
        if not self._may_have_rows(miss, name):
            return [None] * is_marked
        if (shape := self._glances.shape(miss.file)).is_too_large or not self._left_to_compare:
            return [None]
        self._left_to_compare -= 1
        likeness = Likeness(self._glances, miss.file, self._feed, len(self._contract.columns))
        if is_marked:
            return likeness.days_corrected() or [None]
        day = likeness.day_delivered(bool(name.own))
        # A lookup table may have most of the feed's columns too.
        return [day] if day or name.is_feeds or (shape.share or 0) >= ALL_COLUMNS else []

    def _may_have_rows(self, miss: Miss, name: Name) -> bool:
        """Whether it may have rows of the feed's table."""
        shape = Shape() if name.is_derived else self._glances.shape(miss.file)
        is_alike = self._is_alike(shape, name.is_feeds or name.may_correct(miss.below))
        return shape.is_too_large or (is_alike and shape.has_rows and shape.values > 0)

    def _is_alike(self, shape: Shape, is_named_so: bool) -> bool:
        """Without a header, only a file's name and width can tell."""
        if shape.share is not None:
            return shape.share >= MOST_COLUMNS
        return is_named_so or shape.width == len(self._contract.columns)

    def _is_about_us(self, miss: Miss, kind: _Kind) -> bool:
        """Files with another number than the pattern's are someone else's, if there were such from the start."""
        return not kind.is_old or self._codes <= codes_of(miss.below)


def is_kept(contract: Contract, day: date | None, kept_from: date) -> bool:
    return not day or (contract.covers(day) and day >= kept_from)


def age(miss: Miss) -> tuple[date, str]:
    return miss.day or date.max, miss.below
