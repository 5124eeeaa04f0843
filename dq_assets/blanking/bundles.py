"""Writing a zip or tar again. A member that does not change is copied as it is stored."""

import copy
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import IO

from dq_assets.blanking.job import Job, Piece
from dq_assets.readers import limits
from dq_assets.readers.bundles import Member, is_in_litter, member_name, zip_refusal
from dq_assets.readers.model import Unreadable
from dq_assets.readers.unpack import intact
from dq_assets.sources.contents import is_wanted

Blank = Callable[[Job, Piece], Path | None]

# The longest form of the sizes and checksum that may follow a zip's member.
_DESCRIPTOR = 24


def blank_zip(job: Job, piece: Piece, blank: Blank) -> Path | None:
    with intact("zip"):
        archive = zipfile.ZipFile(piece.path)
    with archive:
        infos = archive.infolist()
        members = {}
        for at, info in enumerate(infos):
            if not info.filename.endswith(("/", "\\")):
                name = member_name(info.filename)
                members[at] = Member(name, partial(archive.open, info), zip_refusal(info, name))
        changed = _blank_members(job, piece, "zip", members, blank)
        comments = [archive.comment, *(info.comment for info in infos)]
        noted = job.search.among([comment.decode(errors="replace") for comment in comments])
        if noted and not piece.own:
            job.say(piece.name, "still has a value in a comment of its zip.")
        if not changed and not (noted and piece.own):
            return None
        for at in noted:
            (infos[at - 1] if at else archive).comment = b""
        return write_zip(archive, piece.path, changed, job.new_path())


def write_zip(archive: zipfile.ZipFile, path: Path, changed: Mapping[int, Path | None], target: Path) -> Path:
    """`changed` has the new bytes of some members, by their position. None leaves a member out."""
    offsets = sorted({*(info.header_offset for info in archive.infolist()), archive.start_dir})
    following = dict(pairwise(offsets))
    with path.open("rb") as stream, target.open("wb") as file, zipfile.ZipFile(file, "w") as out:
        out.comment = archive.comment
        for at, info in enumerate(archive.infolist()):
            if at not in changed:
                start, moved = stream.seek(info.header_offset), copy.copy(info)
                head = stream.read(30)
                size = 30 + int.from_bytes(head[26:28], "little") + int.from_bytes(head[28:], "little")
                size += info.compress_size + _DESCRIPTOR * bool(info.flag_bits & 8)
                moved.header_offset = file.tell()
                file.writelines(_between(stream, start, min(start + size, following.get(start, start))))
                out.filelist.append(moved)
                out.start_dir = file.tell()
            elif new := changed[at]:
                fresh = zipfile.ZipInfo(info.filename, info.date_time)
                fresh.compress_type, fresh.comment, fresh.file_size = (
                    info.compress_type,
                    info.comment,
                    new.stat().st_size,
                )
                fresh.create_system, fresh.external_attr = info.create_system, info.external_attr
                with new.open("rb") as plain, out.open(fresh, "w") as packed:
                    shutil.copyfileobj(plain, packed, limits.MIB)
    return target


def blank_tar(job: Job, piece: Piece, blank: Blank) -> Path | None:
    """A tar that is cut is searched as far as it goes, and stays cut."""
    size = piece.path.stat().st_size
    with piece.path.open("rb") as stream:
        with intact("tar"):
            archive = tarfile.TarFile(fileobj=stream, errors="backslashreplace")
        infos: list[tarfile.TarInfo] = []
        with suppress(tarfile.TarError):
            infos.extend(islice(archive, limits.MEMBERS + 1))
        ends = [*(info.offset for info in infos[1:]), archive.offset]
        # What a member lacks, if the tar stops within it.
        lacking = [0 if info.issparse() else max(0, info.offset_data + info.size - size) for info in infos]
        members = {}
        for at, info in enumerate(infos):
            if info.isreg():
                (there := copy.copy(info)).size -= lacking[at]
                members[at] = Member(member_name(info.name), partial(archive.extractfile, there))
        changed = _blank_members(job, piece, "tar", members, blank)
        if any(chunk.strip(b"\0") for chunk in _between(stream, archive.offset, size)):
            job.say(piece.name, "has bytes after its last member, which could not be searched and may have a value.")
        if not changed:
            return None
        with (target := job.new_path()).open("wb") as out:
            done = 0
            for at, new in changed.items():
                out.writelines(_between(stream, done, infos[at].offset))
                _add_to_tar(out, infos[at], new, lacking[at])
                done = ends[at]
            out.writelines(_between(stream, done, size))
    return target


def _add_to_tar(out: IO[bytes], info: tarfile.TarInfo, new: Path, lacking: int) -> None:
    info.size, info.type = new.stat().st_size + lacking, tarfile.REGTYPE
    info.pax_headers = {key: value for key, value in info.pax_headers.items() if key != "size" and "sparse" not in key}
    out.write(info.tobuf(tarfile.PAX_FORMAT))
    with new.open("rb") as plain:
        shutil.copyfileobj(plain, out, limits.MIB)
    out.write(b"" if lacking else bytes(-info.size % tarfile.BLOCKSIZE))


def _blank_members(job: Job, piece: Piece, kind: str, members: Mapping[int, Member], blank: Blank) -> dict[int, Path]:
    if len(members) > limits.MEMBERS:
        raise Unreadable(f"has more than {limits.MEMBERS:,} members, which is the limit.")
    picks = job.pattern if not piece.bundled else None
    alone = not picks and sum(not is_in_litter(member.name) for member in members.values()) == 1
    changed = {}
    for at, member in members.items():
        litter = is_in_litter(member.name)
        # An archive of one file is read as that file, under the archive's name.
        name = piece.name if alone and not litter else f"{piece.name}/{member.name}"
        own = piece.own and not litter and (not picks or is_wanted(member.name, picks))
        inner = Piece(name, job.new_path(), own, piece.depth + 1, bundled=True)
        if job.search.has(member.name):
            job.say(f"{piece.name}/{member.name}", "has a value in its name.")
        try:
            with intact(kind):
                job.allowance(piece).write(member.chunks(), inner.path)
        except Unreadable as reason:
            job.cannot_search(inner, reason)
            continue
        if new := blank(job, inner):
            changed[at] = new
    return changed


def _between(stream: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    stream.seek(start)
    while start < end and (chunk := stream.read(min(end - start, limits.MIB))):
        start += len(chunk)
        yield chunk
