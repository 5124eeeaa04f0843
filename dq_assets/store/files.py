"""Lasting files, by key. Each is written once, whole, and is never changed."""

import os
from pathlib import Path


class Files:
    def __init__(self, root: Path) -> None:
        self._root = root

    def url(self, key: str) -> str:
        """Where the engine reads it."""
        return str(self._root / key)

    def exists(self, key: str) -> bool:
        return (self._root / key).exists()

    def put(self, finished: Path, key: str) -> None:
        """Move a file in from the scratch folder. It is on the disk before the ledger points at it."""
        target = self._root / key
        target.parent.mkdir(parents=True, exist_ok=True)
        _flush(finished)
        finished.replace(target)
        _flush(target.parent)

    def fetch(self, key: str, scratch: Path) -> Path:
        """A local path with the file's bytes."""
        return self._root / key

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
