"""Telling from the start of a file whether it holds a feed's table."""

import re
import zlib
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.readers.text import marked_encoding

_BYTES = 16 << 10
_TEXT = re.compile(r"(?i).*\.([ctp]sv|txt|dat|jsonl?|ndjson)(\.gz)?(\.[0-9]+)?")
# A related table shares some columns, and a correction may lack a few.
_SHARE = 2 / 3


def has_columns(path: Path, contract: Contract) -> bool | None:
    """Whether it names most of the contract's columns. None if its start cannot tell."""
    delivery, kind = contract.delivery, _TEXT.fullmatch(path.name)
    if not (kind and delivery.header) or delivery.decrypt or delivery.member:
        return None
    try:
        start = locations.start_of(path, _BYTES)
        start = zlib.decompressobj(wbits=31).decompress(start, _BYTES) if kind[2] else start
    except (DqError, OSError, zlib.error):
        return None
    if not start:
        return None
    text = start.decode(marked_encoding(start) or delivery.encoding, errors="replace")
    cells = {_plain(cell) for cell in re.split(r'[,;:|"\t\r\n]', text.replace(delivery.delimiter or ",", ","))}
    named = sum(any(_plain(n) in cells for n in [name, *column.aliases]) for name, column in contract.columns.items())
    return named >= _SHARE * len(contract.columns)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
