"""Bytes to checked UTF-8, with a count of its lines that owes nothing to DuckDB."""

import codecs
import os
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, partial
from io import TextIOWrapper
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TextIO

from dq_assets.engines import sql
from dq_assets.engines.duck import VECTOR_ROWS, is_bulky
from dq_assets.readers import limits
from dq_assets.readers.encodings import true_encoding
from dq_assets.readers.model import Unreadable
from dq_assets.readers.text_formulas import may_have_formulas
from dq_assets.readers.unpack import first_bytes

# UTF-32's marks come first, because one of them begins with UTF-16's.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# A character that a regular file lacks, so SQL can use it as a separator.
UNUSED = "\x1f"
# A file is read in chunks of this size, each with the rest of its last line if that is no longer.
# So no line of a regular file reaches DuckDB's limit of 2 MB.
CHUNK = limits.MIB // 2
# The smallest block of a disk. So many NULs are no value: they stand where rows should be.
HOLE = bytes(512)


class Block(NamedTuple):
    """Some whole lines of a regular file."""

    offset: int
    size: int
    # The number of the first, and how many there are.
    line: int
    lines: int
    # If none has a `"`, and all have as many of the file's commonest delimiter: those, and the line end.
    outline: bytes | None


@dataclass(frozen=True)
class Text:
    """A file of valid UTF-8."""

    path: Path
    line_count: int
    has_quotes: bool
    has_backslashes: bool
    # It has the likes of `#REF` or `E+1`, without which no cell is a spreadsheet's error or shortened number.
    has_sheet_signs: bool
    # Whether a field may be written as `="…"`.
    has_formulas: bool
    # Whether a line may start with `# `.
    has_comments: bool
    # DuckDB reads its lines faithfully: one kind of line end, no huge lines, and no NUL or `UNUSED`.
    regular: bool
    # These two say nothing unless it is regular.
    blocks: list[Block]
    line_end: bytes

    @property
    def size(self) -> int:
        return sum(self.blocks[-1][:2]) if self.blocks else 0

    def open(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig", newline="")

    def lines(self) -> Iterator[str]:
        """Physical lines with their ends."""
        with self.open() as stream:
            for number, line in enumerate(iter(partial(stream.readline, limits.RECORD_SIZE + 1), ""), 1):
                if len(line) > limits.RECORD_SIZE:
                    raise Unreadable(
                        f"has more than {limits.size(limits.RECORD_SIZE)} on line {number:,}, the limit for one"
                        " record. Ask the producer whether its line ends were lost."
                    )
                yield line

    def numbered(self, first: int) -> Iterator[tuple[int, str]]:
        """The lines from that one on, with their numbers. Of a regular file, few above it are read."""
        block = self._block_of(first) if self.regular else None
        if not (block and block.offset):
            yield from (pair for pair in enumerate(self.lines(), 1) if pair[0] >= first)
            return
        with self.path.open("rb") as stream:
            stream.seek(block.offset)
            with TextIOWrapper(stream, "utf-8", newline="") as lines:
                yield from (pair for pair in enumerate(lines, block.line) if pair[0] >= first)

    def lines_at(self, numbers: Collection[int]) -> Iterator[tuple[int, str]]:
        """Some lines of a regular file, with their numbers, in their order."""
        with self.path.open("rb") as stream:
            for block, own in groupby(sorted(numbers), self._block_of):
                stream.seek(block.offset)
                lines = stream.read(block.size).splitlines(keepends=True)
                yield from ((n, lines[n - block.line].decode("utf-8-sig" if n == 1 else "utf-8")) for n in own)

    def _block_of(self, line: int) -> Block:
        return self.blocks[bisect_right(self.blocks, line, key=lambda block: block.line) - 1]

    @property
    def has_final_line_end(self) -> bool:
        """The mark with which DOS programs end a file counts as one."""
        with self.path.open("rb") as stream:
            stream.seek(-1, os.SEEK_END)
            return stream.read() in b"\r\n\x1a"

    def head(self, count: int) -> list[str]:
        """The first lines; fewer than `count` if they are huge."""
        lines: list[str] = []
        size = 0
        for line in self.lines():
            lines.append(line)
            size += len(line)
            if len(lines) == count or size > 4 * limits.MIB:
                break
        return lines

    def tail(self) -> Iterator[tuple[int, str]]:
        """The last lines with their numbers, from the end upwards."""
        with self.path.open("rb") as stream:
            start = stream.seek(max(0, self.path.stat().st_size - CHUNK // 8))
            lines = stream.read().splitlines()[bool(start) :]
        return ((self.line_count - up, line.decode()) for up, line in enumerate(reversed(lines)))

    @property
    def relation(self) -> str:
        """SQL for a regular file's lines, in order, as `text`. An empty line is NULL."""
        return (
            f"read_csv({sql.file(self.path)}, columns = {{text: 'VARCHAR'}}, auto_detect = false, header = false,"
            f" delim = '{UNUSED}', quote = '', escape = '', compression = 'none', hive_partitioning = false)"
        )


def marked_encoding(start: bytes) -> str | None:
    return next((name for mark, name in MARKS.items() if start.startswith(mark)), None)


def decode(path: Path, encoding: str, scratch: Path) -> Text:
    """Read by the byte-order mark, else by `encoding`."""
    stated, encoding = encoding, marked_encoding(first_bytes(path)) or true_encoding(path, encoding)
    if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        path = _transcode(path, encoding, scratch / "decoded")
    start = first_bytes(path)
    # Latin letters in UTF-16 have a NUL in every other byte, and in UTF-32 in three of four.
    if re.fullmatch(rb"(?s)([^\0]\0){2,}.?|(\0[^\0]){2,}.?|([^\0]\0{3})+|(\0{3}[^\0])+", start[:8]):
        wide = f"utf-{32 if start.count(bytes(2)) else 16}-{'le' if start[0] else 'be'}"
        raise Unreadable(f"is {wide} without a byte-order mark, not {encoding}. Set `delivery.encoding: {wide}`.")
    try:
        return survey(path)
    except Unreadable as reason:
        if encoding == stated or not isinstance(reason.__cause__, UnicodeError):
            raise
        fault = str(reason).partition(". ")[0]
        raise Unreadable(f"{fault}, unlike the rest of it. Ask for the file again, in one encoding.") from None


def survey(path: Path) -> Text:
    decoder = codecs.getincrementaldecoder("utf-8")()
    feeds = returns = pairs = 0
    has_comments = has_formulas = False
    tail, marks, blocks = b"", b"", list[Block]()
    has_quotes, has_backslashes, has_sheet_signs, regular, last = False, False, False, True, b"\n"
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            rest = b"" if chunk.endswith(b"\n") else stream.readline(CHUNK)
            chunk += rest
            if not (chunk.isascii() and last.isascii()):
                _decoded(decoder, chunk, "utf-8", feeds)
            marks = marks or bytes([max(b",;\t|", key=chunk[:4096].count)]) + b"\r\n"
            quoted = b'"' in chunk
            has_comments = has_comments or (b"#" in chunk and b"# " in chunk)
            has_formulas = has_formulas or (quoted and may_have_formulas(chunk))
            outlines = chunk if quoted else only(chunk, marks)
            found, whole = outlines.count(b"\n"), chunk.endswith(b"\n")
            outline = outlines[: outlines.find(b"\n") + 1] if whole and not quoted else None
            outline = (
                outline if outline and len(outline) * found == len(outlines) and outline * found == outlines else None
            )
            blocks.append(Block(stream.tell() - len(chunk), len(chunk), feeds + 1, found + (not whole), outline))
            feeds += found
            pairs += last + chunk[:1] == b"\r\n"
            if b"\r" in chunk:
                returns += outlines.count(b"\r")
                pairs += chunk.count(b"\r\n")
            has_quotes = has_quotes or quoted
            has_backslashes = has_backslashes or b"\\" in chunk
            has_sheet_signs = has_sheet_signs or _has_sheet_signs(chunk) or _has_sheet_signs(tail + chunk[:3])
            if b"\0" in chunk and (hole := chunk.find(HOLE)) >= 0:
                line = feeds - chunk.count(b"\n", hole) + 1
                raise Unreadable(
                    f"has a block of NUL bytes on line {line:,}, as when a part of a file was never written."
                    " Ask for the file again."
                )
            if b"\0" in chunk or UNUSED.encode() in chunk or (len(rest) == CHUNK and not whole):
                regular = False
            last, tail = chunk[-1:], chunk[-3:]
    _decoded(decoder, b"", "utf-8", feeds)
    line_count = feeds + returns - pairs + (last not in b"\r\n")
    regular = regular and not is_bulky(path.stat().st_size // max(line_count, VECTOR_ROWS))
    regular = regular and (not returns or returns == pairs == feeds)
    return Text(
        path,
        line_count,
        has_quotes,
        has_backslashes,
        has_sheet_signs,
        has_formulas,
        has_comments,
        regular,
        blocks,
        b"\r\n" if returns else b"\n",
    )


def only(data: bytes, kept: bytes) -> bytes:
    """The bytes of `data` that are among `kept`."""
    return data.translate(None, _all_but(kept))


@cache
def _all_but(kept: bytes) -> bytes:
    return bytes(set(range(256)) - set(kept))


def _has_sheet_signs(chunk: bytes) -> bool:
    """Looking for one byte is far quicker than a pattern, and spares most files the pattern."""
    signs = {b"#": rb"#(?:[A-Z]{2}|N/|\xc2)", b"+": rb"\+(?<=E\+)[12]"}
    return any(sign in chunk and re.search(pattern, chunk) for sign, pattern in signs.items())


def _transcode(path: Path, encoding: str, target: Path) -> Path:
    decoder = codecs.getincrementaldecoder(encoding)()
    feeds = 0
    with path.open("rb") as stream, target.open("wb") as out:
        while True:
            chunk = stream.read(CHUNK)
            text = _decoded(decoder, chunk, encoding, feeds)
            # A lone surrogate, which a few codecs let through, is then refused by `survey`.
            out.write(text.encode(errors="surrogatepass"))
            feeds += text.count("\n")
            if not chunk:
                return target


def _decoded(decoder: codecs.IncrementalDecoder, chunk: bytes, encoding: str, lines_before: int) -> str:
    """An empty chunk is the end of the file."""
    try:
        return decoder.decode(chunk, final=not chunk)
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = lines_before + before.count(b"\n") + 1
        raise Unreadable(
            f"has bytes on line {line:,} that are not {encoding}. Set `delivery.encoding` to the one that the"
            " producer uses (cp1252 is usual on Windows), or ask for the file in UTF-8."
        ) from error
