"""Unpacking as much of a compressed file as there is, and packing it again."""

import bz2
import gzip
import lzma
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from dq_assets.readers import limits
from dq_assets.readers.model import Unreadable
from dq_assets.readers.unpack import CHUNKS, Allowance, first_bytes, intact

# Every format ends with a length or a checksum of at least this size.
_ENDING = 4


@dataclass
class Unpacked:
    path: Path
    # The name and comment that gzip stores.
    label: str
    whole: bool = True
    # Some of the packed bytes gave nothing, and may hold anything.
    unread: bool = False


def decompress(path: Path, kind: str, target: Path, allowance: Allowance) -> Unpacked:
    unpacked = Unpacked(target, _label(first_bytes(path, 1 << 17)) if kind == "gzip" else "")

    def chunks() -> Iterator[bytes]:
        try:
            with intact(kind):
                yield from _inflated(path) if kind == "gzip" else CHUNKS[kind](path)
        except Unreadable as reason:
            # The other formats give nothing of a block until they have all of it.
            cut = kind == "gzip" and isinstance(reason.__cause__, EOFError)
            unpacked.whole, unpacked.unread = False, not cut

    allowance.write(chunks(), target)
    return unpacked


def compress(plain: Path, kind: str, target: Path, cut: bool) -> Path:
    """A `cut` file lacks its last bytes, so that the readers refuse it as they did the original."""
    with target.open("wb") as out:
        with plain.open("rb") as stream, _packer(kind, out) as packed:
            shutil.copyfileobj(stream, packed, limits.MIB)
        out.truncate(out.tell() - _ENDING * cut)
    return target


def _packer(kind: str, out: BinaryIO) -> Any:
    if kind == "gzip":
        return gzip.GzipFile("", "wb", 6, out, mtime=0)
    if kind == "zstd":
        import zstandard

        return zstandard.ZstdCompressor(write_checksum=True).stream_writer(out, closefd=False)
    return bz2.BZ2File(out, "wb") if kind == "bzip2" else lzma.LZMAFile(out, "wb", preset=3)


def _inflated(path: Path) -> Iterator[bytes]:
    """All that comes before a fault. The gzip module keeps back what it unpacked last."""
    stream = zlib.decompressobj(wbits=31)
    with path.open("rb") as file:
        while piece := file.read(8192):
            while piece := piece.lstrip(b"\0") if stream.eof else piece:
                stream = zlib.decompressobj(wbits=31) if stream.eof else stream
                before = stream.copy()
                try:
                    yield stream.decompress(piece)
                except zlib.error:
                    with suppress(zlib.error):
                        yield from (before.decompress(piece[at : at + 1]) for at in range(len(piece)))
                    raise
                piece = stream.unused_data if stream.eof else b""
    if not stream.eof:
        raise EOFError


def _label(start: bytes) -> str:
    """After ten bytes and any extra field come the name and the comment, each if its flag is set."""
    flags = start[3:4] or b"\0"
    rest = start[12 + int.from_bytes(start[10:12], "little") :] if flags[0] & 4 else start[10:]
    texts = re.split(b"\0", rest, maxsplit=2)[: (flags[0] & 24).bit_count()]
    return b"\n".join(texts).decode(errors="replace")
