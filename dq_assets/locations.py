"""Files that are local, or at an `s3://` or `sftp://` URL.

A remote one is a `UPath`, which has the parts of `Path` that we use. How the three differ is known only here.
"""

import errno
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePath, PurePosixPath
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from dq_assets.errors import DqError
from dq_assets.sftp import address
from dq_assets.variables import expand, expand_location

if TYPE_CHECKING:
    from dq_assets.sftp.server import Server, Status

SCHEME = "s3://"
# A cached listing would hide new files, and read-ahead multiplies the traffic of a Parquet scan by eight.
S3_OPTIONS: dict[str, Any] = {"default_cache_type": "none", "use_listings_cache": False}
# A file changed again within the same tick of a coarse file-system clock would keep its stamp.
SETTLED_SECONDS = 2
# No file can have a name that is too long, lie under another file, or be at the end of a circle of links.
_NOTHING_THERE = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.ELOOP)
_KINDS: dict[int, Literal["file", "folder", "link"]] = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "folder",
    stat.S_IFLNK: "link",
}


def is_remote(location: object) -> bool:
    return is_on_s3(location) or address.is_sftp(str(location))


def is_on_s3(location: object) -> bool:
    """S3 has no folders and no links. It is also the only remote place that is written to."""
    return str(location).startswith(SCHEME)


def _sftp() -> ModuleType:
    try:
        from dq_assets.sftp import path
    except ImportError:
        raise DqError("`sftp://` locations need an extra. Install dq-assets[sftp].") from None
    return path


def _on_server(path: Path) -> "tuple[Server, str] | None":
    """For an SFTP location, its server and its path there."""
    return None if isinstance(path, PurePath) or is_on_s3(path) else _sftp().on_server(path)


@cache
def s3() -> Any:
    """Credentials and the endpoint come from the usual AWS variables and files."""
    try:
        import s3fs
    except ImportError:
        raise DqError("`s3://` locations need an extra. Install dq-assets[s3].") from None
    return s3fs.S3FileSystem(**S3_OPTIONS)


def locate(root: Path, location: str) -> Path:
    """A URL, an absolute path, or a path relative to the project."""
    if address.is_sftp(location):
        return cast(Path, _sftp().path_at(address.resolved(location)))
    if not is_remote(location):
        return root / Path(location).expanduser()
    s3()
    from upath import UPath

    return cast(Path, UPath(location, **S3_OPTIONS))


def normal(location: str) -> str:
    """With its variables filled in, and without a password."""
    if not address.is_sftp(location):
        # A variable may hold the start of a URL.
        location = expand(location) if address.is_sftp(expand(location)) else expand_location(location)
    if address.is_sftp(location):
        return address.resolved(location)
    return location if is_remote(location) else os.path.normpath(Path(location).expanduser())


@dataclass(frozen=True)
class Entry:
    """What a folder holds under one name."""

    path: Path
    kind: Literal["file", "folder", "link", "other"]
    size: int = 0
    # When it was last written to, in seconds since 1970. A folder on S3 has no time.
    modified: float | None = None
    # Since when it has stood still by this machine's clock, where `modified` is by a clock that may be wrong.
    still_since: float | None = field(default=None, compare=False)


def _served(path: Path, server: "Server", there: str, status: "Status") -> Entry:
    return Entry(path, status.kind, status.size, status.modified, server.still_since(there, status))


def entry_at(path: Path, follow_links: bool = True) -> Entry | None:
    """None means that nothing is there. Any other error is raised, where `exists` and `isfile` would say no."""
    if served := _on_server(path):
        found = served[0].status(served[1], follow_links)
        return found and _served(path, *served, found)
    with naming_failures(path):
        try:
            if is_remote(path):
                info = s3().info(str(path))
                if info["type"] == "directory":
                    return Entry(path, "folder")
                return Entry(path, "file", info["size"], info["LastModified"].timestamp())
            status = path.stat(follow_symlinks=follow_links)
        except OSError as error:
            if isinstance(error, FileNotFoundError) or error.errno in _NOTHING_THERE:
                return None
            raise
    # A copy may carry a modification time from the future, but its change time is this file system's own.
    modified = min(status.st_mtime, status.st_ctime)
    return Entry(path, _KINDS.get(stat.S_IFMT(status.st_mode), "other"), status.st_size, modified)


def is_file(path: Path) -> bool:
    """Raises on any error but absence."""
    entry = entry_at(path)
    return entry is not None and entry.kind == "file"


def entries_in(folder: Path, wanted: Callable[[str], object], prefix: str = "") -> list[Entry]:
    """The entries whose names are wanted, with links not followed. Only an absent or empty folder gives none.

    S3 is asked only for the names that start with `prefix`.
    """
    if served := _on_server(folder):
        server, there = served
        found = {name: status for name, status in server.entries(there).items() if wanted(name)}
        if odd := next((name for name in found if "::" in name), None):
            raise DqError(f"{folder}/{odd} cannot be read: its name has `::`. Ask for another name.")
        return [_served(folder / name, server, f"{there.rstrip('/')}/{name}", found[name]) for name in found]
    with naming_failures(folder):
        if is_remote(folder):
            return list(_objects_in(folder, wanted, prefix))
        try:
            names = os.listdir(folder)  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []
    return [entry for name in filter(wanted, names) if (entry := entry_at(folder / name, follow_links=False))]


def _objects_in(folder: Path, wanted: Callable[[str], object], prefix: str) -> Iterator[Entry]:
    for page in _pages(folder, prefix, Delimiter="/"):
        for name, info in (pair for pair in page if wanted(pair[0])):
            yield (
                Entry(folder / name, "file", info["Size"], info["LastModified"].timestamp())
                if info
                else Entry(folder / name, "folder")
            )


def _pages(folder: Path, prefix: str, after: str = "", **options: str) -> Iterator[list[tuple[str, dict[str, Any]]]]:
    """For each request, the paths from the folder with what S3 says of them, which is nothing for a folder.

    S3 is asked directly, because fsspec's `glob`, `find` and `walk` leave out a folder that they cannot list.
    """
    bucket, _, key = f"{str(folder).removeprefix(SCHEME).rstrip('/')}/".partition("/")
    request = {"Bucket": bucket, "Prefix": key + prefix, **options} | ({"StartAfter": key + after} if after else {})
    while True:
        try:
            page = s3().call_s3("list_objects_v2", **request)
        except FileNotFoundError:
            raise DqError(f"{folder} cannot be read: there is no bucket `{bucket}`.") from None
        found = [(each["Prefix"][len(key) : -1], dict[str, Any]()) for each in page.get("CommonPrefixes", [])]
        found += [(each["Key"][len(key) :], each) for each in page.get("Contents", [])]
        yield [(name, info) for name, info in found if name]
        if not page.get("IsTruncated"):
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def stamp_of(path: Path) -> str:
    """Changes whenever the bytes may have. `cp -p` restores the modification time, but not the change time."""
    if served := _on_server(path):
        if not (found := served[0].status(served[1])):
            raise FileNotFoundError(errno.ENOENT, "No such file", str(path))
        return _served_stamp(found)
    if is_remote(path):
        with naming_failures(path):
            info = s3().info(str(path))
        return f"{info['size']}:{info['ETag']}"
    return _local_stamp(path.stat())


def _served_stamp(status: "Status") -> str:
    return f"{status.size}:{status.modified}:{status.permissions}"


def _local_stamp(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_ino}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Stamped(NamedTuple):
    """An entry of a folder, at less cost than an `Entry`."""

    name: str
    kind: str
    # It changes whenever a file's bytes may have. It is empty for anything else, and for a file that is not settled.
    stamp: str


def stamps_in(folder: Path | str, wanted: Callable[[str], object], prefix: str = "") -> list[Stamped]:
    """As `entries_in`, from the listing alone. A local folder may be given as text."""
    if isinstance(folder, str):
        return _local_stamps(folder, wanted)
    if served := _on_server(folder):
        server, there = served

        def stamp(name: str, status: "Status") -> str:
            settled = status.kind == "file" and server.is_settled(
                f"{there.rstrip('/')}/{name}", status, SETTLED_SECONDS
            )
            return _served_stamp(status) if settled else ""

        return [Stamped(name, s.kind, stamp(name, s)) for name, s in server.entries(there).items() if wanted(name)]
    with naming_failures(folder):
        listed = (pair for page in _pages(folder, prefix, Delimiter="/") for pair in page if wanted(pair[0]))
        return [
            Stamped(name, "file", _object_stamp(info)) if info else Stamped(name, "folder", "") for name, info in listed
        ]


def _local_stamps(folder: str, wanted: Callable[[str], object]) -> list[Stamped]:
    found, settled = [], time.time() - SETTLED_SECONDS
    for entry, status in _scanned(folder, wanted, folders_too=False):
        kind = _KINDS.get(stat.S_IFMT(status.st_mode), "other") if status else "folder"
        sure = status and kind == "file" and status.st_ctime < settled
        found.append(Stamped(entry, kind, _local_stamp(status) if status and sure else ""))
    return found


def _scanned(
    folder: str, wanted: Callable[[str], object], folders_too: bool
) -> list[tuple[str, os.stat_result | None]]:
    """The names in a local folder, each with its status. That of a folder is asked for only with `folders_too`."""
    found = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if wanted(entry.name):
                    asked = folders_too or not entry.is_dir(follow_symlinks=False)
                    try:  # noqa: SIM105
                        found.append((entry.name, entry.stat(follow_symlinks=False) if asked else None))
                    except FileNotFoundError:
                        pass
    except OSError as error:
        if not (isinstance(error, FileNotFoundError) or error.errno in _NOTHING_THERE):
            with naming_failures(Path(folder)):
                raise
    return found


def stamps_below(folder: Path, names: list[str], most_requests: int) -> dict[str, str] | None:
    """On S3, the stamp of every object in and below some folders of a folder, by its path from there.

    It gives None if that would take more requests.
    """
    found, chosen, end = dict[str, str](), set(names), max(f"{name}0" for name in names)
    with naming_failures(folder):
        # It starts a little early, so that a server cannot take the first folder for one that is done.
        pages = _pages(folder, os.path.commonprefix(names), after=min(names)[:-1])  # noqa: RUF071
        for number, page in enumerate(pages, 1):
            found |= {path: _object_stamp(info) for path, info in page if path.partition("/")[0] in chosen}
            # Keys come in order, and `0` follows the slash.
            if page and page[-1][0] >= end:
                break
            if number > most_requests:
                return None
    return found


def _object_stamp(info: dict[str, Any]) -> str:
    return f"{info['Size']}:{info['ETag']}:{info['LastModified'].timestamp()}"


def sizes_in(folder: Path) -> dict[str, int]:
    """By name, from one listing."""
    if is_remote(folder):
        return {entry.path.name: entry.size for entry in entries_in(folder, bool)}
    return {name: status.st_size for name, status in _scanned(str(folder), bool, folders_too=True) if status}


def is_settled(path: Path) -> bool:
    """Whether it has been left alone long enough for its stamp to tell a change.

    On S3 every change gives another stamp, so there it need not be.
    """
    if served := _on_server(path):
        found = served[0].status(served[1])
        return found is not None and served[0].is_settled(served[1], found, SETTLED_SECONDS)
    return is_remote(path) or time.time() - path.stat().st_ctime > SETTLED_SECONDS


def real(path: Path) -> PurePath:
    """Where the links on the way to it lead. Nothing is opened to find out."""
    if served := _on_server(path):
        return PurePosixPath(served[0].real(served[1]))
    return PurePosixPath(str(path) if is_remote(path) else os.path.realpath(path))


def start_of(path: Path, count: int) -> bytes:
    """At most that many bytes of a file."""
    if served := _on_server(path):
        return served[0].start_of(served[1], count)
    with naming_failures(path), path.open("rb") as file:
        return file.read(count)


def local_copy(path: Path, scratch: Path) -> Path:
    if not is_remote(path):
        return path
    copy = scratch / f"fetched-{path.name}"
    with naming_failures(path):
        if is_on_s3(path):
            s3().get_file(str(path), str(copy))
        else:
            with path.open("rb") as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)
    return copy


def put_whole(finished: Path, target: Path) -> None:
    """Copy a file so that a reader finds all of it or none. An upload is like that by itself."""
    if _on_server(target):
        raise DqError(f"{target} cannot be written: SFTP servers are only read from.")
    if is_remote(target):
        s3().put_file(str(finished), str(target))
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.part")
    shutil.copyfile(finished, draft)
    draft.replace(target)


def write_if_changed(path: Path, content: bytes) -> None:
    """For a local file. An unchanged one keeps its time, and another process never reads half of a new one."""
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    draft.write_bytes(content)
    draft.replace(path)


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Turns an error in reading `path` into a message that names both. Absence stays a `FileNotFoundError`."""
    try:
        with remote_failures():
            yield
    except FileNotFoundError:
        raise
    except OSError as error:
        cause = str(error.strerror or error).rstrip(".")
        if status := getattr(error.__cause__, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode"):
            cause = f"S3 answered {status} ({cause})"
        advice = "Check the rights to it." if isinstance(error, PermissionError) else "Run again when it can be."
        raise DqError(f"{path} cannot be read: {cause}. {advice}") from error


@contextmanager
def remote_failures() -> Iterator[None]:
    """s3fs raises `OSError` for what the server refuses, but lets botocore's own errors through."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp")):
            raise
        raise DqError(f"S3 cannot be used: {error}. Check the AWS credentials and endpoint.") from error
