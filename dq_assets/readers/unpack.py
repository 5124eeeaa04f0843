"""Compressed files. They are unpacked here because DuckDB reads a cut or corrupt archive without complaint."""

import bz2
import errno
import gzip
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from dq_assets.readers import limits
from dq_assets.readers.bundles import TAR_MAGIC, Member, some_names, tar_members, zip_members
from dq_assets.readers.model import Unreadable

MAGIC = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
PGP_ENDINGS = {".pgp", ".gpg", ".asc"}
ENDINGS = {".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".zip", ".tar", ".tgz", *PGP_ENDINGS}
# Documents that are zip files, by a member that each of them has.
ZIPPED_DOCUMENTS = {
    "META-INF/manifest.xml": "an OpenDocument file, such as .ods",
    "mimetype": "an OpenDocument file, such as .ods",
    "xl/workbook.bin": "a binary .xlsb workbook",
    "word/document.xml": "a Word document",
    "Index/Document.iwa": "an Apple Numbers or Pages document",
}
_COMPLAINTS = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
    ValueError,
    RuntimeError,
    OverflowError,
)


def first_bytes(path: Path, count: int = 16) -> bytes:
    with path.open("rb") as stream:
        return stream.read(count)


def packing(start: bytes) -> str | None:
    """How a file that begins with `start` is compressed, if it is."""
    return next((kind for kind, magic in MAGIC.items() if re.match(magic, start)), None)


class Allowance:
    """How many bytes may be unpacked, over any number of files."""

    def __init__(self, limit: int) -> None:
        self._limit = self._left = limit

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise Unreadable(
                f"unpacks to more than {limits.size(self._limit)}, the limit for an archive of its size."
                " Ask for it uncompressed, or in several files."
            )

    def write(self, chunks: Iterable[bytes], target: Path) -> Path:
        with target.open("wb") as plain:
            for chunk in chunks:
                self.spend(len(chunk))
                plain.write(chunk)
        return target


def unpack(path: Path, scratch: Path, allowance: Allowance | None = None) -> Path:
    """The file's plain bytes: `path` itself unless it is compressed, or is an archive of one file."""
    limit = limits.unpacked_size(path.stat().st_size)
    plain = _decompress(path, scratch, allowance or Allowance(limit))
    if not (kind := _archive_kind(plain)) or (kind == "zip" and plain != path):
        return plain
    with _members(plain, kind) as members:
        if len(members) != 1:
            names = [member.name for member in members]
            advice = (
                f": {some_names(names)}. Name this feed's in `delivery.member`." if names else ". Ask for it again."
            )
            raise Unreadable(f"is a {kind} of {len(members):,} files{advice}")
        return (allowance or Allowance(limit)).write(members[0].chunks(), scratch / "only member")


def unpack_fully(path: Path, scratch: Path, allowance: Allowance) -> Path:
    """For a file that is read later, when it must not be unpacked once more under a new allowance."""
    plain = unpack(path, scratch, allowance)
    if plain == path:
        allowance.spend(path.stat().st_size)
    else:
        refuse_packed(plain)
    return plain


def refuse_packed(unpacked: Path) -> None:
    if (kind := packing(first_bytes(unpacked))) == "zip" or not kind:
        kind = _archive_kind(unpacked)
    if kind:
        raise Unreadable(f"is compressed twice: it has a {kind} file inside. Ask for it compressed once.")


@contextmanager
def members_of(path: Path, scratch: Path, allowance: Allowance) -> Iterator[list[Member] | None]:
    """The files in a zip or tar, which may be compressed as a whole. None for any other file."""
    plain = _decompress(path, scratch, allowance)
    try:
        with _members(plain, kind) if (kind := _archive_kind(plain)) else nullcontext() as members:
            yield members
    finally:
        if plain != path:
            plain.unlink()


def _decompress(path: Path, scratch: Path, allowance: Allowance) -> Path:
    if (kind := packing(first_bytes(path))) not in CHUNKS:
        return path
    with intact(kind):
        return allowance.write(CHUNKS[kind](path), scratch / "unpacked")


def _archive_kind(path: Path) -> str | None:
    start = first_bytes(path, 512)
    if packing(start) == "zip":
        return None if is_workbook(path) else "zip"
    return "tar" if TAR_MAGIC.match(start) else None


@contextmanager
def _members(path: Path, kind: str) -> Iterator[list[Member]]:
    with intact(kind), (zip_members if kind == "zip" else tar_members)(path) as members:
        yield members


@contextmanager
def intact(kind: str) -> Iterator[None]:
    """Turn a decompressor's complaint into `Unreadable`."""
    try:
        yield
    except (OSError, *_COMPLAINTS) as error:
        # gzip and bz2 report bad data as an OSError too, but only the machine's own faults have a number.
        # A corrupt zip directory makes zipfile seek before the start of the file, which is EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise Unreadable(f"is a cut, corrupt or encrypted {kind} file. Ask for the file again.") from error


def is_workbook(path: Path) -> bool:
    """Whether a zip file is an xlsx workbook. Other documents are refused by their name."""
    with intact("zip or xlsx"), zipfile.ZipFile(path) as archive:
        members = set(archive.namelist())
        _refuse_joined(path, archive)
    for member, what in ZIPPED_DOCUMENTS.items():
        if member in members:
            raise Unreadable(f"is {what}. Ask for CSV, JSON, Parquet or xlsx.")
    return "xl/workbook.xml" in members


def _refuse_joined(path: Path, archive: zipfile.ZipFile) -> None:
    """Of two zip files end to end, zipfile opens the last whole one, and says nothing of the other."""
    with path.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - limits.MIB))
        # The record that ends a zip has 18 bytes after its signature, and then the comment.
        after = stream.read().rpartition(b"PK\x05\x06")[2][18 + len(archive.comment) :]
    first = min((member.header_offset for member in archive.infolist()), default=archive.start_dir)
    if first > 0 or after.strip(b"\0 \r\n"):
        raise Unreadable(
            "has bytes that are no part of its zip, as when two zip files are joined. Ask for each file by itself."
        )


def _drained(opener: Callable[[Any], Any], what: Path) -> Iterator[bytes]:
    with opener(what) as stream:
        while chunk := stream.read(limits.MIB):
            yield chunk


def _streams(start: Callable[[], Any], path: Path) -> Iterator[bytes]:
    """Every stream of a file, to its end. Zeros may pad the space after one, and nothing else may.

    The readers of `lzma` and `bz2` take a damaged second stream for the end of the file, and so does zstandard's
    reader a cut one.
    """
    stream = start()
    with path.open("rb") as file:
        # Small pieces, because zstandard has no bound on its output, and each may grow 32,000 times.
        while piece := file.read(2048):
            while piece := piece.lstrip(b"\0") if stream.eof else piece:
                if stream.eof:
                    stream = start()
                yield from _decompressed(stream, piece)
                piece = stream.unused_data if stream.eof else b""
    if not stream.eof:
        raise EOFError


def _decompressed(stream: Any, piece: bytes) -> Iterator[bytes]:
    if isinstance(stream, bz2.BZ2Decompressor | lzma.LZMADecompressor):
        yield stream.decompress(piece, limits.MIB)
        while not (stream.eof or stream.needs_input):
            yield stream.decompress(b"", limits.MIB)
    else:
        yield stream.decompress(piece)


def _zstd(path: Path) -> Iterator[bytes]:
    import zstandard

    try:
        yield from _streams(lambda: zstandard.ZstdDecompressor().decompressobj(), path)
    except zstandard.ZstdError as error:
        raise ValueError from error


CHUNKS: dict[str, Callable[[Path], Iterator[bytes]]] = {
    "gzip": partial(_drained, gzip.open),
    "zstd": _zstd,
    "bzip2": partial(_streams, bz2.BZ2Decompressor),
    "xz": partial(_streams, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)),
}
