"""Finding the lines of a text file that are not plain, without DuckDB."""

import codecs
import csv
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import BinaryIO

from dq_assets.readers import limits
from dq_assets.readers.dialect import Dialect
from dq_assets.readers.text import Block, Text, only

# A file is not worth the short path if more than so many of its lines, and more than this share, need care.
FEW_ODD, ODD_SHARE = 2_000, 0.1
# Below this size, importing NumPy costs more than it saves.
LARGE = 8 * limits.MIB


def most_odd(lines: int) -> float:
    return max(FEW_ODD, ODD_SHARE * lines)


@dataclass(frozen=True)
class Grammar:
    """What a plain line is: `width` fields, each either without a quote or wholly in quotes."""

    delimiter: str
    width: int
    quote: str = ""
    # Bytes that no plain line has.
    refused: bytes = b""

    @cached_property
    def quoted(self) -> re.Pattern[bytes]:
        """A whole field in quotes, within one line. It starts with the quote, which is quick to search for."""
        d, q = re.escape(self.delimiter), re.escape(self.quote)
        return re.compile(rf"{q}(?<![^{d}\n]{q})[^{q}\n]*+(?:{q}{q}[^{q}\n]*+)*+{q}(?![^{d}\r\n])".encode())

    @cached_property
    def marks(self) -> bytes:
        return f"{self.delimiter}{self.quote}\r\n".encode() + self.refused

    def outline(self, line_end: bytes) -> bytes:
        """The `marks` of a plain line, apart from its quoted fields."""
        return self.delimiter.encode() * (self.width - 1) + line_end


@dataclass(frozen=True)
class Lines:
    """The lines of a regular file that follow its header, up to the last one that is not empty."""

    text: Text
    grammar: Grammar
    skip: int

    @cached_property
    def last(self) -> int:
        return next((number for number, line in self.text.tail() if line), self.text.line_count)

    @property
    def count(self) -> int:
        return self.last - self.skip

    @property
    def blank(self) -> int:
        """How many empty lines follow."""
        return self.text.line_count - self.last

    def odd(self) -> list[int] | None:
        """Those that are not plain, or are part of a record that spans lines. None if the file must go whole."""
        expected, found, large = self.grammar.outline(self.text.line_end), list[int](), self.text.size > LARGE
        with self.text.path.open("rb") as stream:
            for block in self.text.blocks:
                spanned = bool(found) and found[-1] >= block.line
                if block.outline == expected and not (self._needs_own_look or spanned):
                    continue
                first, data = self._read(stream, block)
                if not spanned and large and _are_all_quoted_well(data, self.grammar, expected):
                    continue
                quote = self.grammar.quote.encode()
                bare = self.grammar.quoted.sub(b"", data) if quote and quote in data else data
                outlines = only(bare, self.grammar.marks)
                if outlines == expected * outlines.count(b"\n"):
                    continue
                lines = data.splitlines(keepends=True)
                for at, outline in enumerate(outlines.replace(b"\r", b"").split(b"\n")[:-1]):
                    if outline == expected.rstrip(b"\r\n") or (found and found[-1] >= first + at):
                        continue
                    height = self._height(lines, at, first) if quote and quote in outline else 1
                    if height is None:
                        return None
                    found += range(first + at, first + at + height)
                if len(found) > most_odd(self.count):
                    return None
        return found

    def copy(self, odd: list[int], target: BinaryIO, more: bytes = b"") -> None:
        """Write each line with `more` at its end. An odd one has empty fields, which keeps the others in place."""
        end = self.text.line_end
        with self.text.path.open("rb") as stream:
            for block in self.text.blocks:
                first, data = self._read(stream, block)
                if own := odd[bisect_left(odd, first) : bisect_left(odd, block.line + block.lines)]:
                    lines = data.split(end)
                    for number in own:
                        lines[number - first] = self.grammar.outline(b"")
                    data = end.join(lines)
                target.write(data if more + b"\n" == end else data.replace(end, more + b"\n"))

    @property
    def _needs_own_look(self) -> bool:
        """A block's outline says that it has no `"`, and nothing of other marks."""
        return bool(self.grammar.refused) or self.grammar.quote not in ("", '"')

    def _read(self, stream: BinaryIO, block: Block) -> tuple[int, bytes]:
        """The number of the block's first line among these, and their bytes. Each has its end."""
        stream.seek(block.offset)
        data = stream.read(block.size).removeprefix(b"" if block.offset else codecs.BOM_UTF8)
        data += b"" if data.endswith(b"\n") else self.text.line_end
        above, below = max(self.skip + 1 - block.line, 0), max(block.line + block.lines - 1 - self.last, 0)
        if above + below >= block.lines:
            return block.line, b""
        data = data.split(b"\n", above)[-1] if above else data
        return block.line + above, data[: len(data) - below * len(self.text.line_end)]

    def _height(self, lines: list[bytes], at: int, first: int) -> int | None:
        """How many lines the record takes that starts at `lines[at]`. None if it spans lines and is not whole."""
        taken = 0

        def following() -> Iterator[str]:
            nonlocal taken
            own = (lines[index].decode() for index in range(at, len(lines)))
            for line in chain(own, (line for _, line in self.text.numbered(first + len(lines)))):
                taken += 1
                yield line

        try:
            next(Dialect(self.grammar.delimiter, self.grammar.quote).read(following()))
        except csv.Error:
            return 1 if taken == 1 else None
        return taken


def _are_all_quoted_well(data: bytes, grammar: Grammar, expected: bytes) -> bool:
    """Whether every line is plain, for lines of many quoted fields. There a pattern would take five times as long."""
    quote = grammar.quote.encode()
    if not quote or data.count(quote, 0, 4096) < 100:
        return False
    import numpy as np

    values, marks = np.frombuffer(b"\n" + data, np.uint8), np.frombuffer(only(data, grammar.marks), np.uint8)
    places, may_touch = np.flatnonzero(values == quote[0]), np.zeros(256, bool)
    may_touch[list(grammar.marks)] = True
    if len(places) % 2 or not may_touch[values[places[::2] - 1]].all() or not may_touch[values[places[1::2] + 1]].all():
        return False
    quotes = marks == quote[0]
    outside: bytes = marks[~(np.logical_xor.accumulate(quotes) | quotes)].tobytes()
    return outside == expected * int(np.count_nonzero(marks == ord("\n")))
