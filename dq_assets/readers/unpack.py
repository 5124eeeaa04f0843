"""Compressed files. They are unpacked here because DuckDB reads a cut or corrupt archive without complaint."""

import bz2
import errno
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from dq_assets.readers import limits
from dq_assets.readers.model import Unreadable

MAGIC = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
ENDINGS = {".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".zip"}


def first_bytes(path: Path, count: int = 16) -> bytes:
    with path.open("rb") as stream:
        return stream.read(count)


def unpack(path: Path, scratch: Path) -> Path:
    """The file's plain bytes: `path` itself unless it is compressed."""
    start = first_bytes(path)
    kind = next((kind for kind, magic in MAGIC.items() if re.match(magic, start)), None)
    if kind is None or (kind == "zip" and _is_workbook(path)):
        return path
    target, limit = scratch / "unpacked", limits.unpacked_size(path.stat().st_size)
    with intact(kind), target.open("wb") as plain:
        for chunk in CHUNKS[kind](path):
            if plain.tell() + len(chunk) > limit:
                raise Unreadable(
                    f"unpacks to more than {limits.size(limit)}, the limit for an archive of its size."
                    " Ask for it uncompressed, or in several files."
                )
            plain.write(chunk)
    return target


@contextmanager
def intact(kind: str) -> Iterator[None]:
    """Turn a decompressor's complaint into `Unreadable`."""
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, ValueError, RuntimeError) as error:
        # gzip and bz2 report bad data as an OSError too, but only the machine's own faults have a number.
        # A corrupt zip directory makes zipfile seek before the start of the file, which is EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise Unreadable(f"is a cut, corrupt or encrypted {kind} file. Ask for the file again.") from error


def _is_workbook(path: Path) -> bool:
    with intact("zip or xlsx"), zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def _drained(opener: Callable[[Any], Any], what: Path | zipfile.ZipInfo) -> Iterator[bytes]:
    with opener(what) as stream:
        while chunk := stream.read(limits.MIB):
            yield chunk


def _zstd(path: Path) -> Iterator[bytes]:
    """Frame by frame, since zstandard's stream reader takes a cut frame for the end."""
    import zstandard

    frame = zstandard.ZstdDecompressor().decompressobj()
    with path.open("rb") as stream:
        # Small pieces, because each may grow 32,000 times.
        while piece := stream.read(2048):
            while piece:
                if frame.eof:
                    frame = zstandard.ZstdDecompressor().decompressobj()
                try:
                    yield frame.decompress(piece)
                except zstandard.ZstdError as error:
                    raise ValueError from error
                piece = frame.unused_data if frame.eof else b""
    if not frame.eof:
        raise EOFError


def _zip(path: Path) -> Iterator[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if not m.is_dir() and PurePosixPath(m.filename).name[:1] != "."]
        if len(members) != 1:
            raise Unreadable(f"is a zip of {len(members):,} files; one was expected. Ask for each file by itself.")
        yield from _drained(archive.open, members[0])


CHUNKS: dict[str, Callable[[Path], Iterator[bytes]]] = {
    "gzip": partial(_drained, gzip.open),
    "zstd": _zstd,
    "bzip2": partial(_drained, bz2.open),
    "xz": partial(_drained, lzma.open),
    "zip": _zip,
}
