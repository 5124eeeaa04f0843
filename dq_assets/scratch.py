"""Scratch folders that do not outlive this process, because they may hold decrypted files or a private key."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# The shell waits for a line. If this process dies, the pipe closes without one. A second pass takes what a dying
# child wrote during the first.
_WATCH = 'read line || { rm -rf -- "$1"; sleep 1; rm -rf -- "$1"; }'


@contextmanager
def removed_if_killed(folder: Path) -> Iterator[None]:
    """A small process in a session of its own removes the folder if this one ends inside the block, even by SIGKILL."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCH, "dq-scratch", folder.absolute()],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            watcher.communicate(b"\n")


@contextmanager
def temporary_folder(within: str | None = None) -> Iterator[Path]:
    """Only this user can open it."""
    folder = TemporaryDirectory(prefix="dq-", dir=within)
    with removed_if_killed(Path(folder.name)), folder:
        yield Path(folder.name)
