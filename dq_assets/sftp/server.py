"""What is on a server, found out with few requests."""

import os
import posixpath
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar

import asyncssh

from dq_assets.errors import Unavailable
from dq_assets.sftp import look
from dq_assets.sftp.address import Address
from dq_assets.sftp.connection import Connection

Answer = TypeVar("Answer")
Kind = Literal["file", "folder", "link", "other"]
_KINDS: dict[int, Kind] = {
    asyncssh.FILEXFER_TYPE_REGULAR: "file",
    asyncssh.FILEXFER_TYPE_DIRECTORY: "folder",
    asyncssh.FILEXFER_TYPE_SYMLINK: "link",
}
# A server's clock may be wrong, even by a time zone. A time that is older than this is in the past all the same.
CLOCK_ERROR_SECONDS = 26 * 3600
# Times have whole seconds, so a change within the same second can leave no trace.
SETTLED_SECONDS = 2
# A recurring look lists this many unchanged folders a second, on average, and all that have changed lately.
FOLDERS_A_SECOND, LATELY_SECONDS = 0.5, 600
FEW_FOLDERS = 8
KEPT_BYTES = 1 << 16


class Status(NamedTuple):
    kind: Kind
    size: int
    # By the server's clock.
    modified: float
    permissions: int


@dataclass(frozen=True)
class _Listed:
    folder: Status
    entries: dict[str, Status]
    # Until when it stands for the folder, if the folder's own status stays the same.
    until: float
    changed_at: float


class Server:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._listed: dict[str, _Listed] = {}
        self._contents: dict[str, tuple[Status, bytes]] = {}
        # When this process first saw each recent file as it is now.
        self._seen: dict[str, tuple[Status, float]] = {}

    def status(self, path: str, follow_links: bool = True) -> Status | None:
        folder, name = posixpath.split(path)
        if look.current.get() and name not in ("", "~", ".", ".."):
            try:
                found = self.entries(folder).get(name)
                if not (found and found.kind == "link" and follow_links):
                    return found
            except Unavailable:
                # A server may give out a file by its name, and refuse to list the folder.
                pass
        return self._asked(("status", path, follow_links), lambda: self._stat(path, follow_links))

    def entries(self, folder: str) -> dict[str, Status]:
        """An absent folder has none."""
        return self._asked(("entries", folder), lambda: self._entries(folder))

    def real(self, path: str) -> str:
        """The path with its links followed."""
        folder, name = posixpath.split(path)
        above = None if name in ("", "~", ".", "..") else self._looked_at(folder)
        if above is not None and (name not in above or above[name].kind != "link"):
            return posixpath.join(self.real(folder), name)
        try:
            return self._asked(("real", path), lambda: self.connection.real(path))
        except FileNotFoundError:
            return posixpath.join(self.real(folder), name) if name else path

    def start_of(self, path: str, count: int) -> bytes:
        """A look does not fetch a small file again while its status is the same."""
        status = self.status(path) if look.current.get() else None
        if status and (kept := self._contents.get(path)) and kept[0] == status:
            return kept[1][:count]
        settled = status and self.is_settled(path, status)
        with self.connection.open(path) as file:
            content = file.read(count)
        if status and settled and len(content) == status.size <= KEPT_BYTES:
            self._contents[path] = status, content
        return content

    def still_since(self, path: str, status: Status) -> float:
        """Since when the file is known not to have changed, by this machine's clock."""
        if status.modified < time.time() - CLOCK_ERROR_SECONDS:
            self._seen.pop(path, None)
            return status.modified
        if path not in self._seen or self._seen[path][0] != status:
            self._seen[path] = status, time.time()
        return self._seen[path][1]

    def is_settled(self, path: str, status: Status, seconds: float = SETTLED_SECONDS) -> bool:
        """Whether a change from now on would give it another status."""
        return min(status.modified, self.still_since(path, status)) < time.time() - seconds

    def _asked(self, question: tuple[Any, ...], ask: Callable[[], Answer]) -> Answer:
        """Within a look, a question is asked once, and a server that is down is waited for once."""
        if not (now := look.current.get()):
            return ask()
        if (self, question) not in now.answers:
            try:
                now.answers[self, question] = now.answers.get(self) or ask()
            except Unavailable as error:
                now.answers[(self, question) if self.connection.is_open else self] = error
                raise
        answer: Answer = now.answers[self, question]
        if isinstance(answer, Unavailable):
            raise answer
        return answer

    def _looked_at(self, folder: str) -> dict[str, Status] | None:
        """The folder's entries, if this look has listed it already, or has seen that there is no such folder."""
        parent, name = posixpath.split(folder)
        if not (now := look.current.get()) or name in ("~", ".", ".."):
            return None
        if isinstance(answer := now.answers.get((self, ("entries", folder))), dict):
            return answer
        above = self._looked_at(parent) if name else None
        return {} if above is not None and (name not in above or above[name].kind == "file") else None

    def _stat(self, path: str, follow_links: bool) -> Status | None:
        try:
            return _status(self.connection.stat(path, follow_links))
        except FileNotFoundError:
            return None
        except Unavailable:
            if self._lies_in_a_file(posixpath.dirname(path)):
                return None
            raise

    def _lies_in_a_file(self, path: str) -> bool:
        """Servers differ in the error that they give for `all.zip/orders.csv`, which a manifest may list."""
        found = self._stat(path, True) if self.connection.is_open and path != "/" else Status("folder", 0, 0, 0)
        return found is None or found.kind == "file"

    def _entries(self, folder: str) -> dict[str, Status]:
        parent, name = posixpath.split(folder)
        above, now, time_now = self._looked_at(parent), look.current.get(), time.time()
        own, last = above and above.get(name), self._listed.get(folder)
        if self._looked_at(folder) == {}:
            return {}
        if now and now.recurring and last and last.folder == own and time_now < last.until:
            return last.entries
        # Adding, removing or renaming a file changes its folder's status. Writing over one does not.
        of_a_day = own and own.kind == "folder" and any(map(str.isdigit, name)) and self.is_settled(folder, own)
        entries = self._list(folder)
        if own and of_a_day:
            changed_at = 0 if not last else last.changed_at if last.entries == entries else time_now
            folders = max(len(self._listed), len(above or ()))
            calm = entries and folders > FEW_FOLDERS and time_now - changed_at > LATELY_SECONDS
            rest = random.uniform(0.5, 1.5) * folders / FOLDERS_A_SECOND if calm else 0
            self._listed[folder] = _Listed(own, entries, time_now + rest, changed_at)
        return entries

    def _list(self, folder: str) -> dict[str, Status]:
        try:
            listed = self.connection.listing(folder)
        except FileNotFoundError:
            # Some servers say "no such file" of a folder that they will not list.
            if (own := self._stat(folder, True)) and own.kind == "folder":
                raise self.connection.failure(folder, "the server would not list it. Check the rights to it.") from None
            return {}
        except Unavailable:
            if self._lies_in_a_file(folder):
                return {}
            raise
        entries = {name: _status(attrs) for name, attrs in listed.items()}
        # Their quiet time starts now, and not when each day's turn comes.
        for name, status in entries.items():
            self.still_since(posixpath.join(folder, name), status)
        return entries


def server_at(address: Address) -> Server:
    return _server(address, address.password, os.getpid())


@cache
def _server(address: Address, password: str | None, process: int) -> Server:
    """A forked process cannot use its parent's connection."""
    return Server(Connection(address, password))


def _status(attrs: asyncssh.SFTPAttrs) -> Status:
    """Some servers give a file's permissions without its type."""
    untyped = attrs.type == asyncssh.FILEXFER_TYPE_UNKNOWN or not (attrs.permissions or 0) >> 12
    kind = _KINDS.get(attrs.type, "file" if untyped else "other")
    return Status(kind, attrs.size or 0, attrs.mtime or 0, attrs.permissions or 0)
