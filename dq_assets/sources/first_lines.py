"""Telling from the start of a file whether it holds a feed's table, and roughly which rows."""

import html
import re
import zipfile
import zlib
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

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
from dq_assets.sources.contents import extract, is_wanted

# So many bytes of text are read, and about as many rows of the other formats.
START, DEEP = 16 << 10, 8 << 20
_ROW_BYTES = 80
# So many members of a bundle are looked at.
_MEMBERS = 50
_GZIPPED_TEXT = re.compile(r"(?i).*\.([ctp]sv|txt|dat|jsonl?|ndjson)\.gz(\.[0-9]+)?")
# What stands for the start of a row and of a cell in a sheet's text.
_ROW, _CELL = "\0", "\1"
_STRINGS, _SHEET = "xl/sharedStrings.xml", "xl/worksheets/sheet1.xml"


class Start(NamedTuple):
    """What the start of a file shows."""

    # The share of the contract's columns that it has. None if the start cannot tell.
    share: float | None = None
    width: int = 0
    has_rows: bool = False
    # An estimate for the whole file.
    cells: float = 0
    # Roughly the cells of its first rows. A time is apart from its date.
    values: tuple[str, ...] = ()


class Opener:
    """Use it in a `with` block, whose end closes the keyring."""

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

    def start_of(self, path: Path, size: int, depth: int, may_unpack: bool) -> Start | None:
        """None if it cannot be opened now, as when a key is missing. Unpacking costs the whole file."""
        try:
            return self._peek(path, size, depth) or (self._unpack(path, depth) if may_unpack else Start())
        except (Unreadable, ValueError, OverflowError, RuntimeError, KeyError, zlib.error, zipfile.BadZipFile):
            return Start()
        except (DqError, OSError):
            return None

    def _peek(self, path: Path, size: int, depth: int, is_unpacked: bool = False) -> Start | None:
        """None for a file that must be decrypted or unpacked first."""
        head, ending = locations.start_of(path, depth), path.suffix.lower()
        if head.startswith(b"PAR1"):
            return self._parquet(path, depth // _ROW_BYTES)
        if packing(head) == "zip" and (is_unpacked or ending == ".xlsx"):
            return self._sheet(path, 4 * depth)
        if packing(head) == "gzip" and _GZIPPED_TEXT.fullmatch(path.name):
            stream = zlib.decompressobj(wbits=31)
            return self._text(stream.decompress(head, depth), size / (len(head) - len(stream.unconsumed_tail)))
        if packing(head) or TAR_MAGIC.match(head) or re.match(pgp.MAGIC, head, re.DOTALL):
            return None
        is_damaged = not head or ending in {*ENDINGS, ".xlsx", ".parquet"}
        return Start() if is_damaged else self._text(head, size / len(head))

    def _unpack(self, path: Path, depth: int) -> Start:
        """Of a bundle, the feed's members together. If it has none, the member that is most like them."""
        member = fill_day(self._contract.delivery.member or "*", None)
        with temporary_folder() as folder:
            source = Source(path.name, locations.local_copy(path, folder))
            own = extract(source, lambda name: is_wanted(name, member), self._keyring, folder).tables
            tables = own or extract(source, lambda name: True, self._keyring, folder).tables
            plain = (table.plain for table in tables[:_MEMBERS])
            found = [self._peek(each, each.stat().st_size, depth, is_unpacked=True) or Start() for each in plain]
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
        if keys := {*re.findall(r'"([^"]*)"\s*:', text[:START])}:
            return self._start(text, len(keys), True, scale)
        lines = [re.split("[,;|\t]", line) for line in text[:START].splitlines() if line] or [[]]
        header = max(lines, key=lambda cells: (len(self._names.intersection(map(_plain, cells))), len(cells)))
        return self._start(text, len(header), header is not lines[-1] or not delivery.header, scale)

    def _parquet(self, path: Path, most: int) -> Start:
        # Imported here, so that other formats do not pay for pyarrow.
        import pyarrow.parquet as pq

        with path.open("rb") as file:
            table = pq.ParquetFile(file, buffer_size=START, pre_buffer=False)
            columns = first.columns if (first := next(table.iter_batches(most), None)) else []
        values = [str(value)[:100] for column in columns for value in column.to_pylist() if value is not None]
        names, rows = table.schema_arrow.names, table.metadata.num_rows
        return self._start(",".join([*names, *values]), len(names), rows > 0, rows / len(first or [0]))

    def _sheet(self, path: Path, depth: int) -> Start:
        with path.open("rb") as file, zipfile.ZipFile(file) as book:
            strings = book.open(_STRINGS).read(depth) if _STRINGS in book.namelist() else b""
            sheet, size = book.open(_SHEET).read(depth), book.getinfo(_SHEET).file_size
        marked = re.sub(
            r"<c\b", f"{_CELL}<c", re.sub(r"<row\b", f"{_ROW}<row", (strings + sheet).decode(errors="replace"))
        )
        text = html.unescape(re.sub("<[^>]*>", ",", marked))
        start = self._start(text, max(row.count(_CELL) for row in text.split(_ROW)), text.count(_ROW) > 1, 1)
        return start._replace(cells=(text.count(_CELL) - start.width) * size / max(len(sheet), 1))

    def _start(self, text: str, width: int, has_rows: bool, scale: float) -> Start:
        """`text` has the file's column names and first rows, and the file is `scale` times as long."""
        if not text:
            return Start()
        cells = re.split(rf'[,;|"\t\r\n{_ROW}{_CELL}]|(?<=[0-9])[T ](?=[0-9]{{1,2}}:)', text)
        cells = [value for cell in cells if (value := cell.strip(" :{}"))]
        names = {cell for cell in {*cells[:START]} if _plain(cell) in self._names}
        values = tuple(cell for cell in cells if cell not in names)
        return Start(self._share(text[: 8 * START], width), width, has_rows, len(values) * scale, values)

    def _share(self, text: str, width: int) -> float | None:
        columns = {name: column for name, column in self._contract.columns.items() if not column.filled_with}
        if not self._contract.delivery.header:
            return 0 if width < len(columns) else None
        cells = {_plain(cell) for cell in re.split(r'[,;:|"\t\r\n]', text)}
        return sum(any(_plain(n) in cells for n in [name, *c.aliases]) for name, c in columns.items()) / len(columns)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
