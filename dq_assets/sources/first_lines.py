"""Telling from the start of a file whether it holds a feed's table."""

import html
import re
import zipfile
import zlib
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.readers.text import marked_encoding

_BYTES = 16 << 10
# About as many rows of Parquet as those bytes of text have.
_ROWS = 200
_TEXT = re.compile(r"(?i).*\.([ctp]sv|txt|dat|jsonl?|ndjson)(\.gz)?(\.[0-9]+)?")
# What stands for the start of a row and of a cell in a sheet's text.
_ROW, _CELL = "\0", "\1"
_SHEET_TEXTS = ["xl/sharedStrings.xml", "xl/worksheets/sheet1.xml"]


def share_of_columns(path: Path, contract: Contract) -> float | None:
    """The share of the contract's columns that the file has. None if its start cannot tell."""
    delivery = contract.delivery
    if not (text := _start(path, contract)):
        return None
    columns = {name: column for name, column in contract.columns.items() if not column.filled_with}
    if not delivery.header:
        widest = max((len(re.split("[,;|\t]", line)) for line in text.splitlines()), default=0)
        return 0 if widest < len(columns) else None
    cells = {_plain(cell) for cell in re.split(r'[,;:|"\t\r\n]', text)}
    return sum(any(_plain(n) in cells for n in [name, *c.aliases]) for name, c in columns.items()) / len(columns)


def has_rows_no_wider(path: Path, other: Path, contract: Contract) -> bool:
    """Whether a file has more than a header, and no more columns than another."""
    names = _names(contract)

    def shape(path: Path) -> tuple[int, bool]:
        text = _start(path, contract)
        if keys := {*re.findall(r'"([^"]*)"\s*:', text)}:
            return len(keys), True
        if path.suffix.lower() == ".xlsx":
            return max(row.count(_CELL) for row in text.split(_ROW)), text.count(_ROW) > 1
        lines = [re.split("[,;|\t]", line) for line in text.splitlines() if line] or [[]]
        header = max(lines, key=lambda cells: len(names.intersection(map(_plain, cells))))
        return len(header), header is not lines[-1] or not _TEXT.fullmatch(path.name)

    width, has_rows = shape(path)
    return has_rows and width <= shape(other)[0]


def first_values(path: Path, contract: Contract) -> list[str]:
    """Roughly the cells of the file's first rows. A time is apart from its date."""
    names = _names(contract)
    text = _start(path, contract, with_rows=True)
    cells = re.split(rf'[,;|"\t\r\n{_ROW}{_CELL}]|(?<=[0-9])[T ](?=[0-9]{{1,2}}:)', text)
    return [value for cell in cells if (value := cell.strip(" :{}")) and _plain(value) not in names]


def _start(path: Path, contract: Contract, with_rows: bool = False) -> str:
    """With commas for the contract's delimiter. It is empty for a file that cannot be looked into."""
    delivery = contract.delivery
    try:
        text = "" if delivery.decrypt or delivery.member else _names_in(path, delivery.encoding, with_rows)
        return text.replace(delivery.delimiter or ",", ",")
    except (DqError, OSError, ValueError, OverflowError, RuntimeError, zlib.error, zipfile.BadZipFile):
        return ""


def _names_in(path: Path, encoding: str, with_rows: bool) -> str:
    """A text that has the file's column names and its first rows. Those of Parquet are read only if asked for."""
    if kind := _TEXT.fullmatch(path.name):
        start = locations.start_of(path, _BYTES)
        start = zlib.decompressobj(wbits=31).decompress(start, _BYTES) if kind[2] else start
        return start.decode(marked_encoding(start) or encoding, errors="replace")
    if (ending := path.suffix.lower()) not in (".parquet", ".xlsx"):
        return ""
    with path.open("rb") as file:
        if ending == ".parquet":
            # Imported here, so that other formats do not pay for pyarrow.
            import pyarrow.parquet as pq

            table = pq.ParquetFile(file, buffer_size=_BYTES, pre_buffer=False)
            first = next(table.iter_batches(_ROWS), None) if with_rows else None
            columns = first.columns if first else []
            values = [str(value)[:100] for column in columns for value in column.to_pylist() if value is not None]
            return ",".join([*table.schema_arrow.names, *values])
        with zipfile.ZipFile(file) as book:
            starts = (book.open(name).read(4 * _BYTES) for name in _SHEET_TEXTS if name in book.namelist())
            xml = b"".join(starts).decode(errors="replace")
            marked = re.sub(r"<c\b", f"{_CELL}<c", re.sub(r"<row\b", f"{_ROW}<row", xml))
            return html.unescape(re.sub("<[^>]*>", ",", marked))


def _names(contract: Contract) -> set[str]:
    return {_plain(each) for name, column in contract.columns.items() for each in [name, *column.aliases]}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
