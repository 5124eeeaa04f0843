"""Lasting files, by key, on a local disk or S3. Each is written once, whole, and is never changed."""

import os
from pathlib import Path

from dq_assets import locations
from dq_assets.engines import duck


class Files:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.remote = locations.is_remote(root)

    def url(self, key: str) -> str:
        """Where the engine reads it."""
        return str(self._root / key)

    def attach(self, connection: duck.Connection) -> None:
        """Let a connection read these files. DuckDB's own S3 reader is an extension, which would be downloaded."""
        if self.remote and not connection.filesystem_is_registered("s3"):
            connection.register_filesystem(locations.s3())

    def exists(self, key: str) -> bool:
        return (self._root / key).exists()

    def put(self, finished: Path, key: str) -> None:
        """Move a file in from the scratch folder. It is durable before the ledger points at it."""
        target = self._root / key
        if self.remote:
            locations.put_whole(finished, target)
            finished.unlink()
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        _flush(finished)
        finished.replace(target)
        _flush(target.parent)

    def fetch(self, key: str, scratch: Path) -> Path:
        """A local path with the file's bytes."""
        return locations.local_copy(self._root / key, scratch)

    def keys(self, folder: str) -> list[str]:
        return [f"{folder}/{path.name}" for path in (self._root / folder).glob("*")]

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
