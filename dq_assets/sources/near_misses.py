"""Files that look like a feed's, and that no feed reads: a second part, or a correction under another name or folder.

A file is taken for the feed's if it has the feed's columns, or a path with the feed's name. One with further words is
another table if it has come on most days from the first on, or if it has other columns.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.contract.naming import words
from dq_assets.errors import DqError
from dq_assets.file_names import (
    finished_name,
    first_names,
    is_data_name,
    is_litter,
    shown_name,
)
from dq_assets.sources.days_by_values import DaysByValues
from dq_assets.sources.first_lines import has_rows_no_wider, share_of_columns
from dq_assets.sources.listing import WILDCARD, fixed_part, list_day, pattern_of, patterns_of
from dq_assets.sources.named_days import days_named
from dq_assets.sources.stray_names import MOST_COLUMNS, Name, codes_of, ending_of, name_of, words_of
from dq_assets.sources.surroundings import paths_around

BESIDE_THE_PATTERN = (
    " looks like a correction or a further part of the day, but `delivery.files` does not match it, so it was not read."
    " Move a correction over the file that it corrects, or widen `delivery.files` for a part. If it is no part of this"
    " feed, add it to `delivery.ignore_files`."
)
# So many kinds of name have a file opened, and so many files of a kind are compared with what was read.
OPENED = 20
_USUAL_DAYS = [DayPattern(f"{{day:%Y{gap}%m{gap}%d}}") for gap in ["-", "", "_", ".", "/"]]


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


class Vicinity:
    """One look at the place where a feed lands. `feeds` are all those of the project."""

    def __init__(self, root: Path, contract: Contract, feeds: Iterable[Contract], closed: Container[Path] = ()) -> None:
        self._root, self._contract, self._files = root, contract, patterns_of(contract)[0]
        self._others = [other for other in feeds if other.name != contract.name and _is_located(other)]
        self._pattern, self._kept_from = pattern_of(self._files), contract.kept_from()
        self._start, steps = fixed_part(self._pattern.steps())
        self._top = locations.locate(root, self._start)
        self._codes = codes_of(WILDCARD.sub(" ", re.sub(r"\{[^}]*\}", " ", self._files)).rpartition("/")[2])
        self._paths = paths_around(self._top, steps, closed)

    def upload_days(self) -> set[date]:
        """The days that may have an unfinished upload."""
        days = set()
        for below in self._paths:
            steps = below.split("/")
            for at, step in enumerate(steps):
                if (name := finished_name(step)) is not None:
                    folder = self._start + "".join(f"{above}/" for above in steps[:at])
                    names = [name, *first_names(name), name + PurePosixPath(self._files).suffix]
                    days |= {self._pattern.day_around(folder + each) for each in names}
        return {day for day in days if day}

    def near_misses(
        self, is_known: Callable[[Miss], bool] = lambda miss: False, beginning: Beginning | None = None
    ) -> list[Miss]:
        """The newest first. A file that `is_known` needs no reading, as a copy of a judged one does not.

        `beginning` is brought up to date.
        """
        read, unread = self._read_and_unread()
        beginning = beginning or Beginning()
        beginning.day = beginning.day or min(read.values(), default=None)
        found: list[Miss] = []
        for misses in self._likely(self._kinds(unread), read, beginning) if unread else []:
            others = [miss for miss in misses if not miss.holds]
            new = [miss for miss in others[:OPENED] if not is_known(miss)]
            found += others if len(new) == OPENED else new
            found += [miss for miss in misses if miss.holds and not is_known(miss)]
        return sorted(found, key=_age, reverse=True)

    def _read_and_unread(self) -> tuple[dict[str, date], list[str]]:
        """The feed's files with their days, and the other files of data."""
        read, unread = dict[str, date](), list[str]()
        for below in self._not_anothers():
            if any(is_litter(step) or finished_name(step) is not None for step in below.split("/")):
                continue
            if day := self._day_read(self._files, below):
                read[below] = day
            elif is_data_name(below.rpartition("/")[2]) or ending_of(below) == ending_of(self._files):
                unread.append(below)
        return read, unread

    def _likely(
        self, kinds: dict[tuple[frozenset[str], str], list[Miss]], read: dict[str, date], beginning: Beginning
    ) -> Iterator[list[Miss]]:
        """The files of each kind that may be the feed's."""
        days, endings = set(read.values()), set(map(ending_of, read))
        needed, opened = name_of(self._contract), 0
        usual = words_of(self._files).union(words(self._start), words(self._contract.name), *map(words_of, read))
        by_values = cache(lambda: DaysByValues({self._top / below: day for below, day in read.items()}, self._contract))
        # Those with the feed's name are the first to be opened.
        for (has, ending), misses in sorted(kinds.items(), key=lambda kind: not needed <= kind[0][0]):
            name = Name.of(has, usual, needed, ending in endings)
            if name.is_aside or self._is_anothers(has, needed):
                continue
            misses = self._dated(misses, days_named((miss.below for miss in misses if not miss.day), days))
            if opened < OPENED:
                misses = self._dated_by_values(misses, name, by_values)
            misses = [miss for miss in misses if miss.day or name.may_correct(miss.below)]
            theirs = {miss.day for miss in misses if miss.day}
            kind = _Kind(name, theirs, days, beginning.had(" ".join([*sorted(has), ending]), theirs))
            if not misses or kind.is_a_daily_neighbour:
                continue
            opened += 1
            columns = share_of_columns(misses[0].path, self._contract) if opened <= OPENED else None
            if kind.is_another_table(columns):
                continue
            is_twin = bool(columns and read and not kind.is_old)
            is_twin = is_twin and has_rows_no_wider(misses[0].path, self._top / max(read), self._contract)
            if name.is_sure(columns, is_twin) and not kind.may_be_routine:
                misses = [replace(miss, holds=miss.day in days and self._is_about_us(miss, kind)) for miss in misses]
            yield misses

    def _dated(self, misses: list[Miss], named: dict[str, set[date]]) -> list[Miss]:
        """A file whose path is in `named` comes once for each day that it can mean."""
        if not any(named.values()):
            return misses
        dated = [replace(miss, day=day) for miss in misses for day in named.get(miss.below) or [miss.day]]
        return sorted(filter(lambda miss: self._is_kept(miss.day), dated), key=_age, reverse=True)

    def _dated_by_values(self, misses: list[Miss], name: Name, by_values: Callable[[], DaysByValues]) -> list[Miss]:
        """The columns are looked at first, since `fixed_assets.csv` is not worth opening the feed's files for."""
        if not (undated := [miss for miss in misses if not miss.day and name.may_correct(miss.below)][:OPENED]):
            return misses
        if (share := share_of_columns(undated[0].path, self._contract)) is not None and share < MOST_COLUMNS:
            return misses
        return self._dated(misses, {miss.below: by_values().days_of(miss.path) for miss in undated})

    def _is_kept(self, day: date | None) -> bool:
        return not day or (self._contract.covers(day) and day >= self._kept_from)

    def _is_about_us(self, miss: Miss, kind: _Kind) -> bool:
        """Files with another number than the pattern's are someone else's, if there were such from the start."""
        return not kind.is_old or self._codes <= codes_of(miss.below)

    def _not_anothers(self) -> list[str]:
        """The paths, less those that plainly are only a neighbour's. Feeds in one folder would each try them all."""
        beside = (patterns_of(other)[0] for other in self._others)
        patterns = frozenset(text for text in [self._files, *beside] if text.startswith(self._start))
        if len(patterns) == 1:
            return self._paths
        readers = _readers(self._start, patterns, tuple(self._paths))
        return [below for below in self._paths if not readers[below] or self._files in readers[below]]

    def _kinds(self, unread: list[str]) -> dict[tuple[frozenset[str], str], list[Miss]]:
        """By their words and ending, the newest first, the files that nothing in the project accounts for."""
        contract = self._contract
        patterns = [text for feed in [contract, *self._others] for text in patterns_of(feed) if text]
        kinds = defaultdict(list)
        for below in unread:
            day = self._day_named(below)
            if not self._is_kept(day):
                continue
            ignored = any(map(contract.delivery.ignores, [below, *below.split("/")]))
            if not (ignored or any(self._day_read(text, below) for text in patterns)):
                kinds[words_of(below), ending_of(below)].append(
                    Miss(self._start + below, below, self._top / below, day)
                )
        return {kind: sorted(misses, key=_age, reverse=True) for kind, misses in kinds.items()}

    def _day_read(self, text: str, below: str) -> date | None:
        """The day for which a pattern reads the file, or which it holds for a folder such as `2026-03-04_v2`."""
        pattern, start = pattern_of(text), self._start
        if text != self._files and not locations.is_remote(text) and not locations.is_remote(start):
            # One pattern may be absolute, and the other not.
            theirs = fixed_part(pattern.steps())[0]
            path, folder = (Path(locations.normal(str(self._root / each))) for each in (start + below, theirs))
            if not path.is_relative_to(folder):
                return None
            start, below = theirs, path.relative_to(folder).as_posix()
        if day := pattern.day_of(start + below):
            return day
        steps = below.split("/")
        for at, step in enumerate(steps):
            for first in first_names(step):
                if day := pattern.day_of(start + "/".join([*steps[:at], first, *steps[at + 1 :]])):
                    return day if at == len(steps) - 1 or list_day(self._root, text, day).resent else None
        return None

    def _day_named(self, below: str) -> date | None:
        """A day in the file's own name counts before one in its folders'."""
        texts = below.rpartition("/")[2], below
        return next(filter(None, (p.day_in(text) for text in texts for p in [self._pattern, *_USUAL_DAYS])), None)

    def _is_anothers(self, has: frozenset[str], needed: frozenset[str]) -> bool:
        """Whether the words are more like those of another feed that lands here."""
        names = (name_of(other) for other in self._others if patterns_of(other)[0].startswith(self._start))
        return any(name and name <= has and (needed < name or not needed <= has) for name in names)


@lru_cache(maxsize=4)
def _readers(start: str, patterns: frozenset[str], paths: tuple[str, ...]) -> dict[str, set[str]]:
    """For each path, the patterns that match it."""
    each = {text: pattern_of(text) for text in patterns}
    return {below: {text for text, pattern in each.items() if pattern.day_of(start + below)} for below in paths}


def _is_located(contract: Contract) -> bool:
    """Another feed's pattern may have a variable that is not set."""
    try:
        return bool(patterns_of(contract))
    except DqError:
        return False


def _age(miss: Miss) -> tuple[date, str]:
    return miss.day or date.max, miss.below
