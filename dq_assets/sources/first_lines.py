"""Telling from the start of a file whether it holds a feed's table, and roughly which rows."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self, TypeVar

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import fill_day
from dq_assets.errors import DqError
from dq_assets.readers import Source, pgp
from dq_assets.readers.bundles import TAR_MAGIC
from dq_assets.readers.model import Unreadable
from dq_assets.readers.text import marked_encoding
from dq_assets.readers.unpack import ENDINGS, packing
from dq_assets.scratch import temporary_folder
from dq_assets.sources.contents import Content, extract, is_wanted
from dq_assets.sources.manifest import hash_of
from dq_assets.sources.rough_cells import (
    CELL,
    PARQUET,
    ROW,
    SHEET,
    STRINGS,
    batch_text,
    cells_of,
    pieces_of,
    sheet_text,
)
from dq_assets.sources.stray_names import MOST_COLUMNS

# So many bytes of text are read, and about as many rows of the other formats.
START, _FIRST_ROWS = 16 << 10, 200
# So many members of a bundle are looked at.
_MEMBERS = 50
_GZIPPED_TEXT = re.compile(r"(?i).*\.([ctp]sv|txt|dat|jsonl?|ndjson)\.gz(\.[0-9]+)?")
T = TypeVar("T")


class Start(NamedTuple):
    """What the start of a file shows."""

    # The share of the contract's columns that it has. None if the start cannot tell.
    share: float | None = None
    width: int = 0
    has_rows: bool = False
    # An estimate for the whole file.
    cells: float = 0
    # Whether it was left packed for its size, so that nothing is known of it.
    is_too_large: bool = False
    # Roughly the cells of its first rows.
    values: tuple[str, ...] = ()

    @property
    def may_have_the_table(self) -> bool:
        return bool(self.values) if self.share is None else self.share >= MOST_COLUMNS


class Opener:
    """Use it in a `with` block, whose end closes the keyring.

    An answer is None if the file cannot be opened now, as when a key is missing.
    """

    def __init__(self, root: Path, contract: Contract) -> None:
        self._root, self._contract, self._stack = root, contract, ExitStack()
        self._names = {_plain(each) for name, column in contract.columns.items() for each in [name, *column.aliases]}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def _keyring(self) -> pgp.Keyring:
        return self._stack.enter_context(pgp.Keyring.of(self._root, self._contract.delivery.decrypt))

    def start_of(self, file: Source, size: int, may_unpack: bool) -> Start | None:
        """Unpacking costs the whole file."""

        def read() -> Start:
            return self._peek(file, size) or (self._unpack(file) if may_unpack else Start(is_too_large=True))

        return _tried(read, Start())

    def found_in(self, file: Source, wanted: set[str]) -> set[str] | None:
        """Those of the values that the file has anywhere."""

        def read() -> set[str]:
            with self._tables(file) as tables:
                pieces = (piece for table in tables for piece in pieces_of(table.plain, self._contract.delivery))
                return {value for piece in pieces for value in wanted.intersection(cells_of(piece))}

        return _tried(read, set[str]())

    def hashes_within(self, file: Source) -> list[list[str]] | None:
        """For each packed file that may have the feed's table, its hashes before and after it is unpacked itself."""

        def read() -> list[list[str]]:
            with self._tables(file) as tables:
                alike = (table for table in tables if self._start_within(table).may_have_the_table)
                return [[hash_of(path, "sha256") for path in {table.original, table.plain}] for table in alike]

        return _tried(read, list[list[str]]())

    def _start_within(self, table: Content) -> Start:
        return self._peek(Source("", table.plain), table.plain.stat().st_size, is_unpacked=True) or Start()

    def _peek(self, file: Source, size: int, is_unpacked: bool = False) -> Start | None:
        """None for a file that must be decrypted or unpacked first."""
        head, ending = locations.start_of(file.path, START), PurePosixPath(file.name).suffix.lower()
        if head.startswith(PARQUET):
            return self._parquet(file.path)
        if packing(head) == "zip" and (is_unpacked or ending == ".xlsx"):
            return self._sheet(file.path)
        if packing(head) == "gzip" and _GZIPPED_TEXT.fullmatch(file.name):
            stream = zlib.decompressobj(wbits=31)
            return self._text(stream.decompress(head, START), size / (len(head) - len(stream.unconsumed_tail)))
        if packing(head) or TAR_MAGIC.match(head) or re.match(pgp.MAGIC, head, re.DOTALL):
            return None
        is_damaged = not head or ending in {*ENDINGS, ".xlsx", ".parquet"}
        return Start() if is_damaged else self._text(head, size / len(head))

    @contextmanager
    def _tables(self, file: Source) -> Iterator[list[Content]]:
        """Local and unpacked. Of a bundle, the feed's members or, if it has none, all."""
        member = fill_day(self._contract.delivery.member or "*", None)
        with temporary_folder() as folder:
            source = Source(PurePosixPath(file.name).name, locations.local_copy(file.path, folder))
            own = extract(source, lambda name: is_wanted(name, member), self._keyring, folder).tables
            yield own or extract(source, lambda name: True, self._keyring, folder).tables

    def _unpack(self, file: Source) -> Start:
        """Of a bundle, the members that are most like the feed's table, together."""
        with self._tables(file) as tables:
            found = [*map(self._start_within, tables[:_MEMBERS])]
        best = max(found, key=lambda start: start.share or 0, default=Start())
        alike = [start for start in found if start.share == best.share]
        values = tuple(value for start in alike for value in start.values)
        return best._replace(has_rows=bool(values), cells=sum(start.cells for start in alike), values=values)

    def _text(self, head: bytes, scale: float) -> Start:
        delivery = self._contract.delivery
        text = head.decode(marked_encoding(head) or delivery.encoding, errors="replace")
        if "\0" in text[:100]:
            return Start()
        text = text.replace(delivery.delimiter or ",", ",")
        if keys := {*re.findall(r'"([^"]*)"\s*:', text)}:
            return self._start(text, len(keys), True, scale)
        lines = [re.split("[,;|\t]", line) for line in text.splitlines() if line] or [[]]
        header = max(lines, key=lambda cells: (len(self._names.intersection(map(_plain, cells))), len(cells)))
        return self._start(text, len(header), header is not lines[-1] or not delivery.header, scale)

    def _parquet(self, path: Path) -> Start:
        # Imported here, so that other formats do not pay for pyarrow.
        import pyarrow.parquet as pq

        with path.open("rb") as file:
            table = pq.ParquetFile(file, buffer_size=START, pre_buffer=False)
            text = batch_text(first) if (first := next(table.iter_batches(_FIRST_ROWS), None)) else ""
        names, rows = table.schema_arrow.names, table.metadata.num_rows
        return self._start(",".join([*names, text]), len(names), rows > 0, rows / len(first or [0]))

    def _sheet(self, path: Path) -> Start:
        with path.open("rb") as file, zipfile.ZipFile(file) as book:
            strings = book.open(STRINGS).read(4 * START) if STRINGS in book.namelist() else b""
            sheet, size = book.open(SHEET).read(4 * START), book.getinfo(SHEET).file_size
        text = sheet_text(strings + sheet)
        start = self._start(text, max(row.count(CELL) for row in text.split(ROW)), text.count(ROW) > 1, 1)
        return start._replace(cells=(text.count(CELL) - start.width) * size / max(len(sheet), 1))

    def _start(self, text: str, width: int, has_rows: bool, scale: float) -> Start:
        """`text` has the file's column names and first rows, and the file is `scale` times as long."""
        if not text:
            return Start()
        cells = cells_of(text)
        names = {cell for cell in {*cells} if _plain(cell) in self._names}
        values = tuple(cell for cell in cells if cell not in names)
        return Start(self._share(text, width), width, has_rows, len(values) * scale, values=values)

    def _share(self, text: str, width: int) -> float | None:
        columns = {name: column for name, column in self._contract.columns.items() if not column.filled_with}
        if not self._contract.delivery.header:
            return 0 if width < len(columns) else None
        cells = {_plain(cell) for cell in re.split(r'[,;:|"\t\r\n]', text)}
        return sum(any(_plain(n) in cells for n in [name, *c.aliases]) for name, c in columns.items()) / len(columns)


def _tried(read: Callable[[], T], if_damaged: T) -> T | None:
    try:
        return read()
    except (Unreadable, ValueError, OverflowError, RuntimeError, KeyError, zlib.error, zipfile.BadZipFile):
        return if_damaged
    except (DqError, OSError):
        return None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
