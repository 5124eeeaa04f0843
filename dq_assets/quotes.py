"""The parts of a message that come from a producer's rows.

A message is a sequence of pieces. Plain text holds no value. Any other piece reads as its `otherwise`, in an f-string
too, until someone who may see values asks for them.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Quote:
    """Words with a value that is no single cell, such as a median or the name of a group that has no rows."""

    # It is None where the words are not at hand. The ledger never has them.
    text: str | None = field(repr=False)
    otherwise: str = ""
    # The columns that the value is of. None means that it could be of any.
    about: tuple[str, ...] | None = None

    def __str__(self) -> str:
        return self.otherwise

    def touches(self, columns: Collection[str]) -> bool:
        return bool(columns) if self.about is None else any(name in columns for name in self.about)


class Cell(NamedTuple):
    """Points at one value of the day's rows, as it was delivered."""

    row: int
    column: str
    # Whether it is shown without quotation marks, where that hides nothing.
    bare: bool = False

    def shown(self, value: str) -> str:
        value = value[:CELL_CHARACTERS]
        return value if self.bare and value.isprintable() and value == value.strip() else repr(value)


CELL_CHARACTERS = 40


@dataclass(frozen=True)
class Cells:
    """Words around cells. They are said only while every one of those rows is stored."""

    parts: tuple[str | Cell, ...]
    otherwise: str = ""

    def __str__(self) -> str:
        return self.otherwise

    @property
    def cells(self) -> list[Cell]:
        return [part for part in self.parts if isinstance(part, Cell)]


Piece = str | Quote | Cells


def without_values(pieces: Iterable[object]) -> str:
    return "".join(map(str, pieces))


def with_quotes(pieces: Iterable[object]) -> str:
    """The message with the text of each quote that is at hand."""
    return without_values(p.text if isinstance(p, Quote) and p.text is not None else p for p in pieces)


def listing(start: str, cells: Iterable[tuple[Cell, str]], end: str) -> Piece:
    """Some cells with commas between them, each with the words that follow it. It is empty if there are none."""
    parts: list[str | Cell] = [part for cell, after in cells for part in (", ", cell, after)]
    return Cells(tuple(filter(None, [start, *parts[1:], end]))) if parts else ""
