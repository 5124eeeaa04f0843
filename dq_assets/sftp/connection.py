"""One lasting connection to a server. Only an answer of "no such file" is ever taken for absence."""

import asyncio
import io
import os
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from contextlib import suppress
from typing import Any, TypeVar

import asyncssh
from fsspec.asyn import get_loop

from dq_assets.errors import Unavailable, printable
from dq_assets.sftp.address import SCHEME, Address
from dq_assets.sftp.host_keys import HostKeys

# How long the server may take to answer, or to send one piece of a file.
TIMEOUT_SECONDS = 30.0
PIECE_BYTES = 1 << 20
# Servers lock an account after a few wrong passwords, and a sensor would offer six a minute.
REFUSED_SECONDS = 300

Result = TypeVar("Result")
_ABSENT = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath, asyncssh.SFTPNotADirectory)
_LOST = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection)


class Connection:
    """It opens at the first request, and again after it is lost. Paths that start with `/~` are in the home folder."""

    def __init__(self, address: Address, password: str | None) -> None:
        self.address, self._password = address, password
        self._lock = threading.RLock()
        self._open: tuple[asyncssh.SSHClientConnection, asyncssh.SFTPClient, HostKeys] | None = None
        self._heard_at, self._refused_at = 0.0, -float("inf")

    def stat(self, path: str, follow_links: bool) -> asyncssh.SFTPAttrs:
        return self.request(path, lambda client: (client.stat if follow_links else client.lstat)(_sent(path)))

    def real(self, path: str) -> str:
        return os.fsdecode(self.request(path, lambda client: client.realpath(_sent(path))))

    def listing(self, folder: str) -> dict[str, asyncssh.SFTPAttrs]:
        async def entries(client: asyncssh.SFTPClient) -> dict[str, asyncssh.SFTPAttrs]:
            found = {}
            async for entry in client.scandir(_sent(folder)):
                found[os.fsdecode(entry.filename)], self._heard_at = entry.attrs, time.monotonic()
            if not found:
                # OpenSSH lists nothing, and reports no error, in a folder that may be read but not entered.
                with suppress(*_ABSENT, asyncssh.SFTPFailure):
                    await client.stat(_sent(folder) + b"/.")
            return {name: attrs for name, attrs in found.items() if name not in ("", ".", "..") and "/" not in name}

        return self.request(folder, entries)

    def open(self, path: str) -> io.BufferedReader:
        async def opened(client: asyncssh.SFTPClient) -> "_Download":
            size = (await client.stat(_sent(path))).size
            return _Download(self, path, await client.open(_sent(path), "rb"), size or 0)

        return io.BufferedReader(self.request(path, opened))

    def request(self, path: str, ask: Callable[[asyncssh.SFTPClient], Coroutine[Any, Any, Result]]) -> Result:
        with self._lock:
            return self.finish(path, ask(self._client(path)))

    def finish(self, path: str, work: Coroutine[Any, Any, Result]) -> Result:
        """Wait for work on the connection as it is."""
        with self._lock:
            try:
                return self._wait(work)
            except _ABSENT:
                raise FileNotFoundError(2, "No such file", f"{SCHEME}{self.address}{path}") from None
            except (asyncssh.Error, OSError) as error:
                if isinstance(error, asyncssh.SFTPError) and not isinstance(error, _LOST):
                    denied = isinstance(error, asyncssh.SFTPPermissionDenied)
                    advice = "Check the rights to it." if denied else "Run again when it can be."
                    raise self.failure(path, f"the server refused it ({_reason(error)}). {advice}") from None
                self.close()
                cause = _reason(error) if isinstance(error, TimeoutError) else "the connection was lost"
                raise self.failure(path, f"{cause}. Run again when the server is back.") from None

    def failure(self, path: str, cause: str) -> Unavailable:
        return Unavailable(printable(f"{SCHEME}{self.address}{path} cannot be read: {cause}"))

    @property
    def is_open(self) -> bool:
        return self._open is not None and not self._open[0].is_closed()

    def close(self) -> None:
        if self._open:
            get_loop().call_soon_threadsafe(self._open[0].abort)
        self._open = None

    def _wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        future, self._heard_at = asyncio.run_coroutine_threadsafe(work, get_loop()), time.monotonic()
        while not wait([future], self._heard_at + TIMEOUT_SECONDS - time.monotonic()).done:
            if time.monotonic() >= self._heard_at + TIMEOUT_SECONDS:
                future.cancel()
                raise TimeoutError(f"the server has not answered for {TIMEOUT_SECONDS:g} seconds")
        return future.result()

    def _client(self, path: str) -> asyncssh.SFTPClient:
        if not (self._open and self.is_open and not self._open[2].changed):
            self.close()
            self._open = self._connect(path)
        return self._open[1]

    def _connect(self, path: str) -> tuple[asyncssh.SSHClientConnection, asyncssh.SFTPClient, HostKeys]:
        user, host, port = self.address
        wrong_password = "the server did not accept the user and password. Check them."
        if time.monotonic() < self._refused_at + REFUSED_SECONDS:
            raise self.failure(path, wrong_password)
        settings: dict[str, Any] = {"host": host, "port": port or (), "username": user or ()}
        keys: HostKeys | None = None

        async def connected(keys: HostKeys) -> tuple[asyncssh.SSHClientConnection, asyncssh.SFTPClient, HostKeys]:
            link = await asyncssh.connect(
                **settings,
                password=self._password,
                # An agent's many keys could use up the server's patience before the password's turn.
                preferred_auth="password,keyboard-interactive,publickey" if self._password else (),
                known_hosts=keys.trusted,
                client_factory=lambda: keys,
                agent_forwarding=False,
                keepalive_interval=TIMEOUT_SECONDS / 2,
            )
            try:
                return link, await link.start_sftp_client(), keys
            except BaseException:
                link.abort()
                raise

        try:
            return self._wait(connected(keys := HostKeys(asyncssh.SSHClientConnectionOptions(**settings))))
        except (asyncssh.Error, OSError, ValueError) as error:
            if keys and keys.explains(error):
                cause = keys.refusal()
            elif isinstance(error, asyncssh.PermissionDenied) and self._password:
                cause, self._refused_at = wrong_password, time.monotonic()
            elif isinstance(error, asyncssh.PermissionDenied):
                cause = (
                    "the server accepted none of the keys in ~/.ssh or the SSH agent. Load a locked key with "
                    "`ssh-add`, name another in ~/.ssh/config, or write `user:${SFTP_PASSWORD}@` in the URL."
                )
            else:
                cause = f"no connection could be made ({_reason(error)}). Check the address, or run again later."
        raise self.failure(path, cause)


class _Download(io.RawIOBase):
    """A file that raises, and does not end, if the server sends less than the size that it gave."""

    def __init__(self, connection: Connection, path: str, file: asyncssh.SFTPClientFile, size: int) -> None:
        self._connection, self._path, self._file, self._size, self._at = connection, path, file, size, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # Past the stated size, a small request shows whether there is more.
        wanted = min(len(buffer), PIECE_BYTES, self._size - self._at if self._at < self._size else 1 << 14)
        piece: Any = self._connection.finish(self._path, self._file.read(wanted, self._at))
        if not piece and self._at < self._size:
            cause = f"it ended after {self._at:,} of {self._size:,} bytes. Run again when it can be."
            raise self._connection.failure(self._path, cause)
        buffer[: len(piece)], self._at = piece, self._at + len(piece)
        return len(piece)

    def close(self) -> None:
        if not self.closed and self._connection.is_open:
            with suppress(Unavailable, OSError):
                self._connection.finish(self._path, self._file.close())
        super().close()


def _sent(path: str) -> bytes:
    return os.fsencode(f".{path[2:]}" if path.split("/")[1] == "~" else path)


def _reason(error: BaseException) -> str:
    number = getattr(error, "errno", None)
    text = os.strerror(number) if number and number > 0 else getattr(error, "reason", None) or str(error)
    return str(text)[:200].rstrip(".")
