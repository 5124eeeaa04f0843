"""A JSON array, or objects that each span lines, rewritten as one record a line."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from dq_assets.readers import limits
from dq_assets.readers.model import Unreadable
from dq_assets.readers.text import Text, survey

SPACE = re.compile(r"[ \t\r\n]*")
# Only a value's end matters here. `str` keeps a number of 5,000 digits from being an error.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


def as_lines(text: Text, scratch: Path) -> Text:
    """Line n of the result is record n."""
    with text.open() as stream:
        return write_lines(records(Cursor(stream)), scratch)


def write_lines(texts: Iterable[str], scratch: Path) -> Text:
    target, starts = scratch / "records", set()
    with target.open("w", encoding="utf-8", newline="") as out:
        for record in texts:
            # Valid JSON has line ends only between its tokens.
            out.write(record.replace("\n", " ").replace("\r", " ") + "\n")
            starts.add(record[0])
    if starts and "{" not in starts:
        raise Unreadable(
            f"is a JSON array of {'arrays' if '[' in starts else 'plain values'}, so its values have no column names."
            " Ask for an object for each record, or for CSV."
        )
    return survey(target)


class Cursor:
    """A place in a stream, of which only a window is in memory."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._window, self._at, self._lines_passed = stream, "", 0, 0
        self._passed = 0

    @property
    def position(self) -> int:
        """How many characters are behind it."""
        return self._passed + self._at

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            if space := SPACE.match(self._window, self._at):
                self._at = space.end()
            if self._at < len(self._window) or not self._extend():
                return self._window[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self) -> str:
        self.peek()
        while True:
            try:
                end = DECODER.raw_decode(self._window, self._at)[1]
            except RecursionError:
                raise self.broken(f"is nested more than {limits.JSON_DEPTH} levels deep, which is the limit") from None
            except json.JSONDecodeError:
                if len(self._window) - self._at > limits.RECORD_SIZE:
                    raise self.broken(f"is broken, or over the limit of {limits.size(limits.RECORD_SIZE)}") from None
                if not self._extend():
                    raise self.broken("is broken or cut off") from None
            else:
                # A number at the window's edge may go on beyond it.
                length = end - self._at
                if len(self._window) - end > 2 or length > limits.RECORD_SIZE or not self._extend():
                    self._at += length
                    return self._window[self._at - length : self._at]

    def broken(self, how: str) -> Unreadable:
        line = self._lines_passed + self._window.count("\n", 0, self._at) + 1
        return Unreadable(f"has JSON from line {line:,} that {how}. Ask for the file again.")

    def _extend(self) -> bool:
        if more := self._stream.read(limits.MIB):
            self._lines_passed += self._window.count("\n", 0, self._at)
            self._passed += self._at
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)


def records(cursor: Cursor) -> Iterator[str]:
    return (cursor.value() for _ in outer_places(cursor))


def items(cursor: Cursor) -> Iterator[str]:
    """Of the array whose `[` was just taken."""
    return (cursor.value() for _ in _places(cursor))


def outer_places(cursor: Cursor) -> Iterator[None]:
    """Stop before each value of a file, or each item of its arrays. The caller reads it."""
    while cursor.peek():
        yield from _places(cursor) if cursor.take("[") else [None]


def _places(cursor: Cursor) -> Iterator[None]:
    if cursor.take("]"):
        return
    yield None
    while cursor.take(","):
        yield None
    if not cursor.take("]"):
        raise cursor.broken("is cut off, or lacks a comma")
