"""The members of a zip or tar. A member's name is only ever text: no file is written under it."""

import io
import os
import re
import stat
import tarfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from dq_assets.file_names import is_litter
from dq_assets.readers import limits
from dq_assets.readers.model import Unreadable

TAR_MAGIC = re.compile(rb".{257}ustar(\x0000|  \0)", re.DOTALL)
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
SHOWN_MEMBERS = 8
_NOT_A_FILE = "has {} as a link or a device, which is not followed. Ask for the file itself."


@dataclass(frozen=True)
class Member:
    # Its path within the archive, with forward slashes.
    name: str
    open: Callable[[], Any]
    # Why it is not read, worded to follow the archive's name.
    refusal: str | None = None

    def chunks(self) -> Iterator[bytes]:
        if self.refusal:
            raise Unreadable(self.refusal)
        with self.open() as stream:
            while chunk := stream.read(limits.MIB):
                yield chunk


@contextmanager
def zip_members(path: Path) -> Iterator[list[Member]]:
    with zipfile.ZipFile(path) as archive:
        files = [(info, member_name(info.filename)) for info in _counted(archive.infolist())]
        _check_directory(path, archive)
        yield _without_litter(
            [
                Member(name, partial(archive.open, info), zip_refusal(info, name))
                for info, name in files
                if info.file_size or not (info.filename.endswith(("/", "\\")) or stat.S_ISDIR(info.external_attr >> 16))
            ]
        )


@contextmanager
def tar_members(path: Path) -> Iterator[list[Member]]:
    """The tar must not be compressed."""
    with (
        _TarStream(io.FileIO(path)) as stream,
        tarfile.open(fileobj=stream, mode="r:", errors="backslashreplace") as archive,
    ):
        files = [(info, member_name(info.name)) for info in _counted(list(islice(archive, limits.MEMBERS + 1)))]
        # tarfile takes a cut or damaged header for the end. The true end is a block of zeros, and then only zeros.
        if stream.seek(archive.offset) + tarfile.BLOCKSIZE > os.fstat(stream.fileno()).st_size:
            raise EOFError
        if stream.read(tarfile.BLOCKSIZE).strip(b"\0"):
            raise tarfile.ReadError
        while rest := stream.read(limits.MIB):
            if rest.strip(b"\0"):
                raise Unreadable(
                    "has bytes after the end of its tar, as when two tar files are joined. Ask for each file by itself."
                )
        yield _without_litter(
            [
                Member(name, partial(archive.extractfile, info), None if info.isreg() else _NOT_A_FILE.format(name))
                for info, name in files
                if not info.isdir()
            ]
        )


def matches(name: str, pattern: str) -> bool:
    """A pattern is compared with the end of a member's path, unless it starts with `/`. `**` is any folders."""
    parts, steps = name.split("/"), member_name(pattern).split("/")
    reached = {0} if pattern.startswith("/") else set(range(len(parts)))
    for step in steps:
        if step == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], step)}
    return len(parts) in reached


def some_names(names: Sequence[str]) -> str:
    rest = len(names) - SHOWN_MEMBERS
    return ", ".join(name[:120] for name in names[:SHOWN_MEMBERS]) + (f" and {rest:,} more" if rest > 0 else "")


class _TarStream(io.BufferedReader):
    """tarfile reads a long name in one piece, whatever size its header claims."""

    def read(self, size: int | None = -1, /) -> bytes:
        if not 0 <= (size or 0) <= limits.RECORD_SIZE:
            raise tarfile.ReadError
        return super().read(size)


def _check_directory(path: Path, archive: zipfile.ZipFile) -> None:
    """A zip's directory has no checksum, and damage to it can hide a member or rename it out of its feed."""
    with path.open("rb") as stream:
        stream.seek(archive.start_dir)
        # The record that ends a zip has the number of members, or all ones if that is given elsewhere.
        stated = int.from_bytes(stream.read().rpartition(b"PK\x05\x06")[2][6:8], "little")
    if stated not in (len(archive.infolist()), 0xFFFF):
        raise zipfile.BadZipFile
    for info in archive.infolist():
        # Opening compares the name with the one before the member's bytes, and only then minds a password or method.
        with suppress(RuntimeError):
            archive.open(info).close()


def _counted(entries: list[Any]) -> list[Any]:
    if len(entries) > limits.MEMBERS:
        raise Unreadable(f"has more than {limits.MEMBERS:,} members, which is the limit. Ask for fewer, larger files.")
    return entries


def member_name(written: str) -> str:
    """Windows writes backslashes, macOS takes `ö` apart, and `tar -C folder .` starts each name with `./`."""
    text = "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in written[:4096].replace("\\", "/"))
    return "/".join(part for part in unicodedata.normalize("NFC", text).split("/") if part not in ("", "."))


def _without_litter(members: list[Member]) -> list[Member]:
    return [member for member in members if not is_in_litter(member.name)]


def is_in_litter(name: str) -> bool:
    return any(is_litter(part) for part in name.split("/") if part != "..")


def zip_refusal(info: zipfile.ZipInfo, name: str) -> str | None:
    # `zip` marks what it read from standard input as a pipe.
    if stat.S_IFMT(info.external_attr >> 16) in (stat.S_IFLNK, stat.S_IFCHR, stat.S_IFBLK, stat.S_IFSOCK):
        return _NOT_A_FILE.format(name)
    if info.flag_bits & 1:
        return "is a zip with a password. Ask for it without one."
    if info.compress_type not in ZIP_METHODS:
        return "is a zip packed by a rare method, such as Deflate64. Ask for plain Deflate, or for gzip."
    return None
