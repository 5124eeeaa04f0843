"""A file's cells, split cheaply and without a parser. That is good enough to compare one file with another."""

import html
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from dq_assets import locations
from dq_assets.contract.delivery import Delivery
from dq_assets.readers.text import marked_encoding
from dq_assets.readers.unpack import packing

if TYPE_CHECKING:
    import pyarrow as pa

# What stands for the start of a row and of a cell in a sheet's text.
ROW, CELL = "\0", "\1"
STRINGS, SHEET = "xl/sharedStrings.xml", "xl/worksheets/sheet1.xml"
PARQUET = b"PAR1"
_PIECE = 2 << 20
_BEFORE_A_TIME = re.compile(r"[T ](?<=[0-9].)(?=[0-9]{1,2}:)")


def cells_of(text: str) -> list[str]:
    """A time is apart from its date."""
    for mark in f';|"\t\r\n{ROW}{CELL}':
        text = text.replace(mark, ",")
    return [value for cell in _BEFORE_A_TIME.sub(",", text).split(",") if (value := cell.strip(" :{}"))]


def sheet_text(xml: bytes) -> str:
    marked = re.sub(r"<c\b", f"{CELL}<c", re.sub(r"<row\b", f"{ROW}<row", xml.decode(errors="replace")))
    return html.unescape(re.sub("<[^>]*>", ",", marked))


def batch_text(batch: "pa.RecordBatch") -> str:
    return ",".join(str(value)[:100] for column in batch.columns for value in column.to_pylist() if value is not None)


def pieces_of(path: Path, delivery: Delivery) -> Iterator[str]:
    """The whole of a local file that is not packed. A cell that two pieces share is lost."""
    head = locations.start_of(path, 16)
    if head.startswith(PARQUET):
        # Imported here, so that other formats do not pay for pyarrow.
        import pyarrow.parquet as pq

        with pq.ParquetFile(path, buffer_size=_PIECE, pre_buffer=False) as table:
            yield from map(batch_text, table.iter_batches(10_000))
    elif packing(head) == "zip":
        with zipfile.ZipFile(path) as book:
            for name in {STRINGS, SHEET}.intersection(book.namelist()):
                with book.open(name) as part:
                    yield from map(sheet_text, iter(partial(part.read, _PIECE), b""))
    else:
        with path.open(encoding=marked_encoding(head) or delivery.encoding, errors="replace") as file:
            while text := file.read(_PIECE):
                yield text.replace(delivery.delimiter or ",", ",")
