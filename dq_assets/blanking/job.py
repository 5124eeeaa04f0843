"""What the parts of one blanking share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

from dq_assets.blanking.search import Search
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import fill_day
from dq_assets.engines.duck import DuckEngine
from dq_assets.readers import Source, limits
from dq_assets.readers.model import Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.pgp import Keyring
from dq_assets.readers.unpack import Allowance
from dq_assets.sources.contents import Contents, open_file

SHOWN_LINES = 10


@dataclass(frozen=True)
class Piece:
    """The delivered file, or something that is inside it."""

    # As the gate names it in `_file`, if it is a table of this feed.
    name: str
    path: Path
    # False for what another feed may read. That is searched, and never changed.
    own: bool = True
    # How many layers of encryption, compression and bundling are around it.
    depth: int = 0
    # It is in a zip or tar, and so is not the bundle whose members `delivery.member` picks.
    bundled: bool = False


@dataclass
class Job:
    engine: DuckEngine
    contract: Contract
    day: date
    source: Source
    keyring: Keyring
    lines: Mapping[str, Collection[int]]
    search: Search
    remains: list[str] = field(default_factory=list)
    # The plain bytes that each of the feed's tables has now, by its name.
    tables: dict[str, Path] = field(default_factory=dict)
    _allowances: dict[int, Allowance] = field(default_factory=dict)

    @cached_property
    def names(self) -> Names:
        return Names(self.contract, self.day)

    @cached_property
    def pattern(self) -> str | None:
        member = self.contract.delivery.member
        return member and fill_day(member, self.day)

    @cached_property
    def refused(self) -> bool:
        """Whether the gate cannot open the delivered file, so that nothing in it is a record."""
        return self.opened(self.source.path) is None

    def opened(self, path: Path) -> Contents | None:
        """What the gate would find in a delivered file with these bytes."""
        try:
            return open_file(Source(self.source.name, path), self.pattern, self.keyring, self.engine.folder())
        except Unreadable:
            return None

    def erased(self, piece: Piece) -> frozenset[int]:
        return frozenset(self.lines.get(piece.name, ()) if piece.own else ())

    def new_path(self) -> Path:
        return self.engine.folder() / "file"

    def allowance(self, piece: Piece) -> Allowance:
        """What is unpacked at one depth shares the limit for a file of the delivered size."""
        return self._allowances.setdefault(
            piece.depth, Allowance(limits.unpacked_size(self.source.path.stat().st_size))
        )

    def say(self, name: str, rest: str) -> None:
        self.remains.append(f"{self.search.masked(name)} {rest}")

    def cannot_search(self, piece: Piece, reason: object) -> None:
        """`reason` is a reader's. Its first sentence is the cause, and the others are advice for a delivery."""
        cause = self.search.masked(str(reason).partition(". ")[0].removesuffix("."))
        self.say(piece.name, f"could not be searched or changed, so it may have a value: it {cause}.")

    def left(self, piece: Piece, lines: Collection[int], noun: str = "line") -> None:
        """Name the records that keep a value."""
        if lines:
            why = "Those records were not to be erased" if piece.own else "It is not this feed's, so it was not changed"
            self.say(piece.name, f"still has a value in {numbered(noun, lines)}. {why}.")


def numbered(noun: str, numbers: Collection[int]) -> str:
    shown, rest = ", ".join(map(str, sorted(numbers)[:SHOWN_LINES])), len(numbers) - SHOWN_LINES
    return f"{noun}{'s' * (len(numbers) > 1)} {shown}" + (f" and {rest:,} more" if rest > 0 else "")
