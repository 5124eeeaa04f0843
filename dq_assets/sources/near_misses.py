"""Files that look like a feed's, and that no feed reads: a second part, or a correction under another name."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from datetime import date
from functools import cached_property, lru_cache
from itertools import chain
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
from dq_assets.sources.feeds_files import FeedsFiles, Record
from dq_assets.sources.first_lines import Opener
from dq_assets.sources.glances import Glances, Memo, Spot
from dq_assets.sources.listing import fixed_part, list_day, pattern_of, patterns_of
from dq_assets.sources.stray_kinds import Beginning, IsKnown, Miss, Namesakes, Sorting, age, is_kept
from dq_assets.sources.stray_names import Name, ending_of, name_of, words_of
from dq_assets.sources.surroundings import paths_around

_USUAL_DAYS = [DayPattern(f"{{day:%Y{gap}%m{gap}%d}}") for gap in ["-", "", "_", ".", "/"]]


class Vicinity:
    """One look at the place where a feed lands. `feeds` are all those of the project."""

    def __init__(self, root: Path, contract: Contract, feeds: Iterable[Contract], closed: Container[Path] = ()) -> None:
        self._root, self._contract, self._files = root, contract, patterns_of(contract)[0]
        self._others = [other for other in feeds if other.name != contract.name and _is_located(other)]
        self._pattern, self._kept_from = pattern_of(self._files), contract.kept_from()
        self._start, steps = fixed_part(self._pattern.steps())
        self._top = locations.locate(root, self._start)
        self._paths = paths_around(self._top, steps, closed)

    @cached_property
    def by_shown_name(self) -> dict[str, Path]:
        """All that lies there."""
        return {shown_name(Path(below)): self._top / below for below in self._paths}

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
        self,
        is_known: IsKnown = lambda miss, glances: False,
        beginning: Beginning | None = None,
        memo: Memo | None = None,
        record: Callable[[], Record] = Record,
    ) -> list[Miss]:
        """The newest first. `beginning` and `memo` are brought up to date."""
        read, unread = self._read_and_unread()
        beginning = beginning or Beginning()
        beginning.day = beginning.day or min(read.values(), default=None)
        if not unread:
            return []
        landed = defaultdict[date, list[Spot]](list)
        for below in sorted(read, key=read.__getitem__):
            landed[read[below]].append(self._spot(below))
        with Opener(self._root, self._contract) as opener:
            glances = Glances(opener, self._contract, [*chain(*landed.values())], memo or Memo())
            sorting = Sorting(self._contract, glances, FeedsFiles(dict(landed), record()), beginning, is_known)
            return sorted(sorting.likely(self._named(unread, read)), key=age, reverse=True)

    def _spot(self, below: str) -> Spot:
        return Spot(below, self._top / below, self._paths[below])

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

    def _named(self, unread: list[str], read: dict[str, date]) -> list[Namesakes]:
        """Those that are neither put aside nor another feed's. The likeliest come first, to be compared first."""
        endings, needed, found = set(map(ending_of, read or [self._files])), name_of(self._contract), []
        usual = words_of(self._files).union(words(self._start), words(self._contract.name), *map(words_of, read))
        for (has, ending), misses in self._kinds(unread).items():
            name = Name.of(has, usual, needed, ending in endings)
            if not (name.is_aside or self._is_anothers(has, needed)):
                found.append(Namesakes(name, " ".join([*sorted(has), ending]), misses))
        return sorted(found, key=lambda kind: (not kind.name.is_feeds, not kind.name.adds_or_corrects))

    def _not_anothers(self) -> list[str]:
        """The paths, less those that plainly are only a neighbour's. Feeds in one folder would each try them all."""
        beside = (patterns_of(other)[0] for other in self._others)
        patterns = frozenset(text for text in [self._files, *beside] if text.startswith(self._start))
        if len(patterns) == 1:
            return [*self._paths]
        readers = _readers(self._start, patterns, tuple(self._paths))
        return [below for below in self._paths if not readers[below] or self._files in readers[below]]

    def _kinds(self, unread: list[str]) -> dict[tuple[frozenset[str], str], list[Miss]]:
        """By their words and ending, the newest first, the files that nothing in the project accounts for."""
        contract = self._contract
        patterns = [text for feed in [contract, *self._others] for text in patterns_of(feed) if text]
        kinds = defaultdict(list)
        for below in unread:
            day = self._day_named(below)
            if not is_kept(contract, day, self._kept_from):
                continue
            if not (is_ignored(contract, below) or any(self._day_read(text, below) for text in patterns)):
                kinds[words_of(below), ending_of(below)].append(Miss(self._start + below, self._spot(below), day))
        return {kind: sorted(misses, key=age, reverse=True) for kind, misses in kinds.items()}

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


def is_ignored(contract: Contract, below: str) -> bool:
    return any(map(contract.delivery.ignores, [below, *below.split("/")]))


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
