"""What the files around a feed showed when they were opened. It is kept, so that each is opened only once."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.readers import Source
from dq_assets.readers.limits import MIB
from dq_assets.readers.unpack import ENDINGS
from dq_assets.sources.first_lines import Opener, Start

# A packed neighbour is opened only if it is this small, or at most so many times one of the feed's newest files.
SMALL, LARGER = 64 * MIB, 4
NEWEST = 7
# A look reads about so many cells beyond the starts of files. That takes a few seconds.
CELLS_PER_LOOK = 20_000_000
# A brief look takes up so many files of long series that it has not met before.
FILES_PER_BRIEF_LOOK = 100


class Spot(NamedTuple):
    """A file that can be looked into."""

    # Its path from the folder that all days share or, in the archive, the name that it came with.
    name: str
    path: Path
    # It changes with the file, and is empty while that may be changing.
    stamp: str
    is_archived: bool = False


@dataclass
class Memo:
    """Answers by a digest of their question. It has no value of any file, and what a look does not ask is forgotten."""

    earlier: Mapping[str, Any] = field(default_factory=dict)
    # Whether the next look gets what is kept.
    lasts: bool = False
    # Whether the look may leave files to the next one, as a sensor's must, which has a minute.
    is_brief: bool = False
    kept: dict[str, Any] = field(default_factory=dict)

    def has(self, question: list[str]) -> bool:
        return (key := digest(question)) in self.kept or key in self.earlier

    def recall(self, question: list[str], answer: Callable[[], Any]) -> Any:
        """None is not kept. Neither is the answer about a file that may be changing, whose stamp is empty."""
        key = digest(question)
        if (found := self.kept.get(key, self.earlier.get(key))) is None:
            found = answer()
        if found is not None and all(question):
            self.kept[key] = found
        return found


class Shape(NamedTuple):
    """A `Start` with only the number of its values and their digest, and with the file's bytes."""

    share: float | None = None
    width: int = 0
    has_rows: bool = False
    cells: float = 0
    is_too_large: bool = False
    values: int = 0
    digest: str = ""
    size: int = 0


class Overlap(NamedTuple):
    """What a day's files have of another file's first values."""

    # A bit for each of those values.
    bits: int
    cells: float
    # Whether they have just as many bytes.
    has_its_size: bool
    # Whether they go on past what was read.
    has_more: bool


class Glances:
    """`own` has the feed's files that lie there, the oldest first."""

    def __init__(self, opener: Opener, contract: Contract, own: list[Spot], memo: Memo) -> None:
        self._opener, self._memo, self._contract = opener, memo, contract.digest
        self._own, self._newest, self._cells_left = {*own}, own[-NEWEST:], float(CELLS_PER_LOOK)
        self._files_left = FILES_PER_BRIEF_LOOK if memo.is_brief else math.inf
        self._opened = lru_cache(maxsize=4096)(self._open_anew)

    def shape(self, file: Spot) -> Shape:
        def answer() -> dict[str, Any] | None:
            start, size = self._open(file)
            return start and start._asdict() | {
                "values": len(start.values),
                "digest": digest(start.values),
                "size": size,
            }

        return Shape(**self._memo.recall(self._about("shape", file), answer) or {})

    def has_time_for(self, file: Spot) -> bool:
        """Whether to take up a file that is far down a series."""
        if self._memo.has(self._about("shape", file)):
            return True
        self._files_left -= 1
        return self._files_left >= 0

    def is_copy(self, file: Spot, day: date | None, find_out: Callable[[], bool]) -> bool:
        """A copy stays one. Any other file may become one, when its day is delivered again."""
        return bool(self._memo.recall(self._about(f"copy of {day}", file), lambda: find_out() or None))

    def overlap(self, file: Spot, others: list[Spot]) -> Overlap:
        """With the first rows of the `others`."""

        def answer() -> list[object] | None:
            own, found, cells, total, seen = self._open(file)[0], set[str](), 0.0, 0, 0
            for start, size in map(self._open, others):
                if not start:
                    return None
                found.update(start.values)
                cells, total, seen = cells + start.cells, total + size, seen + len(start.values)
            return own and [_bits(own, found), round(cells), total, cells > seen]

        bits, cells, size, has_more = self._recall("start", file, others, answer) or ["0", 0, 0, False]
        return Overlap(int(bits, 16), cells, size == self.shape(file).size, has_more)

    def whole_overlap(self, file: Spot, others: list[Spot], at_any_cost: bool = False) -> Overlap | None:
        """With all rows of the `others`. None if this look has read enough: the next one gets further."""
        if not (first := self.overlap(file, others)).has_more:
            return first

        def answer() -> str | None:
            # What is remembered is read only once, so a look may begin a day that is longer than its share.
            may_read = self._cells_left > (0 if self._memo.lasts else first.cells)
            if not ((at_any_cost or may_read) and (own := self._open(file)[0])):
                return None
            self._cells_left -= first.cells
            found = [self._opener.found_in(Source(each.name, each.path), {*own.values}) for each in others]
            return None if None in found else _bits(own, set[str]().union(*filter(None, found)))

        bits = self._recall("whole", file, others, answer)
        return None if bits is None else first._replace(bits=int(bits, 16), has_more=False)

    def own_values_within(self, file: Spot, others: list[Spot]) -> list[int]:
        """For each of the `others`, how many of its first values none of the rest has, and the whole of `file` has."""

        def answer() -> list[int] | None:
            values = [(self._open(other)[0] or Start()).values for other in others]
            own = {value for value, count in Counter(chain(*map(set, values))).items() if count == 1}
            found = self._opener.found_in(Source(file.name, file.path), own)
            return None if found is None else [sum(value in found for value in some) for some in values]

        return self._recall("within", file, [file, *others], answer) or [0] * len(others)

    def hashes_within(self, file: Spot) -> list[list[str]]:
        """As `Opener.hashes_within`. A file that is not packed has none."""
        if PurePosixPath(file.name).suffix.lower() not in ENDINGS or self.shape(file).is_too_large:
            return []
        source = Source(file.name, file.path)
        return self._recall("hashes", file, [file], lambda: self._opener.hashes_within(source)) or []

    def of_its_size(self, file: Spot) -> list[Spot]:
        """Among the feed's newest files."""
        return [own for own in self._newest if _size(own) == self.shape(file).size]

    def has_been_replaced(self, file: Spot) -> bool:
        """Whether it began with other rows when it was first seen."""
        now = self.shape(file).digest
        return bool(self._memo.recall([self._contract, file.name], lambda: now or None) != now)

    def _about(self, what: str, file: Spot) -> list[str]:
        return [self._contract, what, file.name, file.stamp]

    def _recall(self, what: str, file: Spot, others: list[Spot], answer: Callable[[], Any]) -> Any:
        about = (text for each in others for text in (each.name, each.stamp))
        return self._memo.recall([self._contract, what, self.shape(file).digest, *about], answer)

    def _open(self, file: Spot) -> tuple[Start | None, int]:
        start, values, size = self._opened(file)
        return start and start._replace(values=tuple(values.split(",")) if values else ()), size

    def _open_anew(self, file: Spot) -> tuple[Start | None, str, int]:
        """The values are joined, which takes a tenth of the memory. Every stray file asks for every day's."""
        size = _size(file)
        may_unpack = file.is_archived or file in self._own or size <= SMALL or size <= LARGER * self._largest
        start = self._opener.start_of(Source(file.name, file.path), size, may_unpack)
        return start and start._replace(values=()), ",".join(start.values if start else ()), size

    @cached_property
    def _largest(self) -> int:
        return max(map(_size, self._newest), default=0)


def _size(file: Spot) -> int:
    try:
        return entry.size if (entry := locations.entry_at(file.path)) else 0
    except (DqError, OSError):
        return 0


def _bits(start: Start, found: set[str]) -> str:
    return f"{int(''.join('1' if value in found else '0' for value in start.values) or '0', 2):x}"


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(ascii([*texts]).encode()).hexdigest()[:16]
