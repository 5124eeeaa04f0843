"""What the files around a feed showed when they were opened. It is kept, so that each is opened only once."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.readers.limits import MIB
from dq_assets.sources.first_lines import START, Opener, Start

# A packed neighbour is opened only if it is this small, or at most so many times one of the feed's newest files.
SMALL, LARGER = 64 * MIB, 4
NEWEST = 7


@dataclass
class Memo:
    """Answers by a digest of their question. It has no value of any file, and what a look does not ask is forgotten."""

    earlier: Mapping[str, Any] = field(default_factory=dict)
    kept: dict[str, Any] = field(default_factory=dict)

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
    """Files are named by their paths from `top`. `stamps` has them all, and `own` the feed's, the oldest first."""

    def __init__(
        self, opener: Opener, contract: Contract, top: Path, stamps: Mapping[str, str], own: list[str], memo: Memo
    ) -> None:
        self._opener, self._top, self._stamps, self._memo = opener, top, stamps, memo
        self._own, self._newest, self._contract = {*own}, own[-NEWEST:], contract.digest
        self._open = lru_cache(maxsize=256)(self._open_anew)

    def shape(self, below: str) -> Shape:
        def answer() -> list[object] | None:
            start, size = self._open(below)
            return start and [*start[:-1], len(start.values), digest(start.values), size]

        return Shape(*self._memo.recall([self._contract, below, self._stamps[below]], answer) or [])

    def overlap(self, below: str, files: list[str], depth: int) -> Overlap:
        shape = self.shape(below)

        def answer() -> list[object] | None:
            if not (own := self._open(below)[0]):
                return None
            lacking, cells, total, seen = {*own.values}, 0.0, 0, 0
            for start, size in (self._open(file) if depth == START else self._open_anew(file, depth) for file in files):
                if not start:
                    return None
                lacking.difference_update(start.values)
                cells, total, seen = cells + start.cells, total + size, seen + len(start.values)
            bits = sum(1 << at for at, value in enumerate(own.values) if value not in lacking)
            return [f"{bits:x}", round(cells), total, cells > seen]

        question = [self._contract, shape.digest, str(depth), *files, *(self._stamps[file] for file in files)]
        bits, cells, size, has_more = self._memo.recall(question, answer) or ["0", 0, 0, False]
        return Overlap(int(bits, 16), cells, size == shape.size, has_more)

    def has_been_replaced(self, below: str) -> bool:
        """Whether it began with other rows when it was first seen."""
        now = self.shape(below).digest
        return bool(self._memo.recall([self._contract, below], lambda: now or None) != now)

    def _open_anew(self, below: str, depth: int = START) -> tuple[Start | None, int]:
        size = self._size(below)
        may_unpack = below in self._own or size <= SMALL or size <= LARGER * self._largest
        return self._opener.start_of(self._top / below, size, depth, may_unpack), size

    @cached_property
    def _largest(self) -> int:
        return max(map(self._size, self._newest), default=0)

    def _size(self, below: str) -> int:
        try:
            return entry.size if (entry := locations.entry_at(self._top / below)) else 0
        except (DqError, OSError):
            return 0


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(ascii([*texts]).encode()).hexdigest()[:16]
