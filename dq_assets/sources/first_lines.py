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
_TEXT = re.compile(r"(?i).*\.([ctp]sv|txt|dat|jsonl?|ndjson)(\.gz)?(\.[0-9]+)?")
_SHEET_TEXTS = ["xl/sharedStrings.xml", "xl/worksheets/sheet1.xml"]


def share_of_columns(path: Path, contract: Contract) -> float | None:
    """The share of the contract's columns that the file has. None if its start cannot tell."""
    delivery = contract.delivery
    if not (text := _start(path, contract)):
        return None
    columns = {name: column for name, column in contract.columns.items() if not column.filled_with}
    text = text.replace(delivery.delimiter or ",", ",")
    if not delivery.header:
        widest = max((len(re.split("[,;|\t]", line)) for line in text.splitlines()), default=0)
        return 0 if widest < len(columns) else None
    cells = {_plain(cell) for cell in re.split(r'[,;:|"\t\r\n]', text)}
    return sum(any(_plain(n) in cells for n in [name, *c.aliases]) for name, c in columns.items()) / len(columns)


def is_wider(path: Path, other: Path, contract: Contract) -> bool:
    """Whether a file has more columns than another, by their keys or their first lines."""

    def width(text: str) -> int:
        first = text.replace(contract.delivery.delimiter or ",", ",").partition("\n")[0]
        return len({*re.findall(r'"([^"]*)"\s*:', text)} or re.split("[,;|\t]", first))

    return width(_start(path, contract)) > width(_start(other, contract))


def _start(path: Path, contract: Contract) -> str:
    """It is empty for a file that cannot be looked into."""
    delivery = contract.delivery
    try:
        return "" if delivery.decrypt or delivery.member else _names_in(path, delivery.encoding)
    except (DqError, OSError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile):
        return ""


def _names_in(path: Path, encoding: str) -> str:
    """A text that has the file's column names, among other things."""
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

            return ",".join(pq.read_schema(file).names)
        with zipfile.ZipFile(file) as book:
            starts = (book.open(name).read(4 * _BYTES) for name in _SHEET_TEXTS if name in book.namelist())
            return html.unescape(re.sub("<[^>]*>", ",", b"".join(starts).decode(errors="replace")))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
