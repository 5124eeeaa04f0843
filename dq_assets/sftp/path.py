"""An `sftp://` location as a `UPath`.

It has a protocol of its own, because fsspec's SFTP accepts any host key, and other code in the process may rely on it.
"""

from pathlib import Path
from typing import Any, cast

import fsspec
from upath import UPath
from upath.registry import register_implementation

from dq_assets.errors import DqError
from dq_assets.sftp.address import SCHEME, Address
from dq_assets.sftp.server import Server, server_at

PROTOCOL = "dqsftp"


class _FileSystem(fsspec.AbstractFileSystem):  # type: ignore[misc]
    """Its paths are `/address/folder/file`. It only opens files; `locations` does the looking."""

    protocol, root_marker = PROTOCOL, "/"

    def _open(self, path: str, mode: str = "rb", **_: Any) -> Any:
        server, remote = _split(path)
        if mode != "rb":
            raise DqError(f"{SCHEME}{path[1:]} cannot be written: SFTP servers are only read from.")
        return server.connection.open(remote)


class _SftpPath(UPath):
    __slots__ = ()

    def __str__(self) -> str:
        text = super().__str__()
        return SCHEME + self.path[1:] if text.startswith(f"{PROTOCOL}://") else text


fsspec.register_implementation(PROTOCOL, _FileSystem, clobber=True)
register_implementation(PROTOCOL, _SftpPath, clobber=True)


def path_at(url: str) -> Path:
    """The URL has no password and no variables."""
    return cast(Path, UPath(f"/{url.removeprefix(SCHEME)}", protocol=PROTOCOL))


def on_server(path: Path) -> tuple[Server, str]:
    """The server, and the path there."""
    return _split(cast(UPath, path).path)


def _split(path: str) -> tuple[Server, str]:
    address, _, rest = path[1:].partition("/")
    return server_at(Address.parse(address)), f"/{rest}"
