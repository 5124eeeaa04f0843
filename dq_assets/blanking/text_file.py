"""A text file that is searched and copied in its own encoding, a part at a time."""

import codecs
import io
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

from dq_assets.blanking.search import Search
from dq_assets.readers import limits
from dq_assets.readers.encodings import true_encoding
from dq_assets.readers.unpack import first_bytes

# A file that is not in its contract's encoding is searched in each of these.
LIKELY_ENCODINGS = (
    *(
        "utf-8",
        "cp1252",
        "cp1250",
        "cp1251",
        "cp1253",
        "cp1254",
        "cp1255",
        "cp1256",
        "cp1257",
        "iso8859-2",
        "iso8859-15",
    ),
    *("cp850", "cp866", "koi8-r", "mac-roman", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
# The longer ones come first. Latin letters have NULs beside them in these encodings, with a mark or without.
_WIDE = {
    "utf-32-le": rb"\xff\xfe\0\0|(?:[^\0]\0{3}){2}",
    "utf-32-be": rb"\0\0\xfe\xff|(?:\0{3}[^\0]){2}",
    "utf-16-le": rb"\xff\xfe|(?:[^\0]\0){4}",
    "utf-16-be": rb"\xfe\xff|(?:\0[^\0]){4}",
}
# A byte-order mark, also as Latin-1 shows it; the text; and the line end, or the mark with which DOS ends a file.
_LINE = re.compile(r"(?s)(\ufeff|ï»¿|)(.*?)(\r\n|[\r\n\x1a]|)")
# No value is longer than this.
_OVERLAP = 4096


@dataclass(frozen=True)
class TextFile:
    path: Path
    # It reads every byte, and keeps a byte-order mark as a character.
    codec: str
    # The encoding that the file should have and does not. Each character then stands for a byte.
    failed: str | None = None

    @classmethod
    def of(cls, path: Path, encoding: str) -> "TextFile":
        start = first_bytes(path)
        if wide := next((name for name, form in _WIDE.items() if re.match(form, start)), None):
            return cls(path, wide)
        encoding = true_encoding(path, encoding)
        codec = "utf-8" if start.startswith(codecs.BOM_UTF8) else codecs.lookup(encoding).name.removesuffix("-sig")
        try:
            with path.open(encoding=codec, newline="") as stream:
                while stream.read(limits.MIB):
                    pass
        except UnicodeError:
            return cls(path, "latin-1", failed=codec)
        return cls(path, codec)

    @property
    def is_binary(self) -> bool:
        return self.codec not in _WIDE and self.failed is not None and b"\0" in first_bytes(self.path, 512)

    def open(self) -> TextIO:
        return self.path.open(encoding=self.codec, errors="replace", newline="")

    def create(self, target: Path) -> TextIO:
        return target.open("w", encoding=self.codec, errors="replace", newline="")

    def batches(self) -> Iterator[tuple[int, list[str]]]:
        """Some lines, and the number of the first. A huge line goes on in the next batch, under the same number."""
        return ((first, _lines(text)) for first, text in self._texts())

    def lines_with_values(self, search: Search) -> set[int]:
        search = replace(search, codec=self.codec, encodings=LIKELY_ENCODINGS if self.failed else ["utf-8"])
        found, before = set(), ""
        for first, text in self._texts():
            if search.has(before + text):
                last = first - before.endswith(("\r", "\n"))
                found |= {first + at - 1 if at else last for at in search.among([before, *_lines(text)], between="")}
            before = _lines(text[-_OVERLAP:])[-1]
        return found

    def _texts(self) -> Iterator[tuple[int, str]]:
        number = 1
        with self.open() as stream:
            while text := stream.read(limits.MIB) + stream.readline(limits.MIB):
                if text.endswith("\r"):
                    text += stream.readline(limits.MIB)
                yield number, text
                number += text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)

    def copy(self, target: Path, starts: Collection[int], edit: Callable[[int, Iterator[str]], str]) -> Path:
        """At each of the `starts`, `edit` takes one or more lines, and gives a text with as many line ends."""
        done = 0

        def taken() -> Iterator[str]:
            nonlocal done
            for line in stream:
                done += 1
                yield line

        with self.open() as stream, self.create(target) as out:
            for number in sorted(starts):
                if number > done:
                    out.writelines(islice(stream, number - 1 - done))
                    done = number - 1
                    out.write(edit(number, taken()))
            out.writelines(stream)
        return target


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def parts_of(line: str) -> tuple[str, str, str]:
    """Its byte-order mark, its text and its end."""
    found = _LINE.fullmatch(line)
    assert found
    return found[1], found[2], found[3]


def in_place_of(line: str, text: str) -> str:
    """An empty line could vanish: at the end of a file, or between a `\\r` and a `\\n`."""
    mark, old, end = parts_of(line)
    return mark + (text or " ") + end if old else line
