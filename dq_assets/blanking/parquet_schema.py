"""Giving a rewritten Parquet file the original's schema, byte for byte.

Arrow has no type for an interval or an enum, and writes such a column back as bare bytes. Where both files store each
column in the same way, the schema in the new footer is exchanged for the old one.
"""

import io
import os
from pathlib import Path
from typing import IO

import pyarrow.parquet as pq

# Types in Thrift's compact protocol, in which the footer is written.
_SIZES = {1: 0, 2: 0, 3: 1, 7: 8, 13: 16}
_INTEGERS, _BINARY, _LISTS, _STRUCT = (4, 5, 6), 8, (9, 10), 12
# A footer starts with the format's version and then the schema, each after a byte with its number and type.
_VERSION, _SCHEMA = b"\x15", b"\x19"


def restore_schema(original: Path, rewritten: Path) -> None:
    if _storage(original) != _storage(rewritten):
        return
    with original.open("rb") as stream:
        old = _parts(stream)
    with rewritten.open("r+b") as stream:
        if old and (new := _parts(stream)):
            footer = new[0] + old[1] + new[2]
            stream.seek(-8 - sum(map(len, new)), os.SEEK_END)
            stream.write(footer + len(footer).to_bytes(4, "little") + b"PAR1")
            stream.truncate()


def _storage(path: Path) -> list[tuple[object, ...]]:
    return [
        (c.physical_type, c.length if "FIXED" in c.physical_type else 0, c.max_definition_level, c.max_repetition_level)
        for c in pq.read_metadata(path).schema
    ]


def _parts(stream: IO[bytes]) -> tuple[bytes, bytes, bytes] | None:
    """The footer before its schema, the schema, and the rest."""
    stream.seek(-8, os.SEEK_END)
    size = int.from_bytes(stream.read(4), "little")
    stream.seek(-8 - size, os.SEEK_END)
    reader = io.BytesIO(footer := stream.read(size))
    if reader.read(1) != _VERSION or _integer(reader) < 0 or reader.read(1) != _SCHEMA:
        return None
    start = reader.tell()
    _skip(reader, _LISTS[0])
    return footer[:start], footer[start : reader.tell()], footer[reader.tell() :]


def _skip(reader: IO[bytes], kind: int) -> None:
    if kind in _INTEGERS:
        _integer(reader)
    elif kind in _LISTS:
        count, item = divmod(reader.read(1)[0], 16)
        for _ in range(_integer(reader) if count == 15 else count):
            _skip(reader, item)
    elif kind == _STRUCT:
        while head := reader.read(1)[0]:
            if head < 16:
                _integer(reader)
            _skip(reader, head % 16)
    else:
        reader.read(_integer(reader) if kind == _BINARY else _SIZES[kind])


def _integer(reader: IO[bytes]) -> int:
    value = shift = 0
    while (byte := reader.read(1)[0]) > 127:
        value, shift = value | (byte - 128) << shift, shift + 7
    return value | byte << shift
