"""Lasting files, by key, on a local disk or S3. Each is written once, whole, and is never changed."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import BinaryIO

from dq_assets import locations

FLUSH_SECONDS = 0.02
AT_ONCE = 16


class Files:
    def __init__(self, root: Path) -> None:
        self._root, self._start = root, f"{str(root).rstrip('/')}/"
        self.remote = locations.is_remote(root)

    def url(self, key: str) -> str:
        """Where the engine reads it."""
        return self._start + key if key else str(self._root)

    def exists(self, key: str) -> bool:
        return locations.is_file(self._root / key)

    def put(self, finished: Path, key: str) -> None:
        """Move a file in from the scratch folder. It is durable before the ledger points at it."""
        self.put_all({finished: key})

    def put_all(self, keys: Mapping[Path, str]) -> None:
        """The same for many files. A disk, like S3, answers many requests at once much sooner than one by one."""
        targets = {finished: self._root / key for finished, key in keys.items()}
        with ThreadPoolExecutor(AT_ONCE) as pool:
            each = pool.map if len(targets) > 1 else map
            list(each(_upload, targets, targets.values()) if self.remote else each(_flush, targets))
        if self.remote:
            return
        folders = {target.parent for target in targets.values()}
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for finished, target in targets.items():
            finished.replace(target)
        for folder in folders:
            _flush(folder)

    def sizes(self, folder: str) -> dict[str, int]:
        """The files of a folder by key, from one listing."""
        return {f"{folder}/{name}": size for name, size in locations.sizes_in(self._root / folder).items()}

    def sizes_of(self, keys: list[str]) -> dict[str, int]:
        """The same for a few files, with no listing."""
        return {key: entry.size for key in keys if (entry := locations.entry_at(self._root / key, follow_links=False))}

    def stamp(self, key: str) -> str | None:
        return locations.stamp_of(self._root / key) if self.exists(key) else None

    def sha256(self, key: str) -> str | None:
        return sha256_of(self._root / key) if self.exists(key) else None

    def read(self, key: str) -> bytes:
        return (self._root / key).read_bytes()

    def ends_as_parquet(self, key: str) -> bool:
        """A Parquet file that was cut short has lost its last four bytes. An object on S3 is always whole."""
        if self.remote:
            return True
        with (self._root / key).open("rb") as file:
            return os.pread(file.fileno(), 4, max(os.fstat(file.fileno()).st_size - 4, 0)) == b"PAR1"

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)


@contextmanager
def flushing(file: BinaryIO) -> Iterator[None]:
    """Let the disk take a large file while the block still works on it, so that `put` has little to wait for."""
    done = Event()

    def flush() -> None:
        while not done.wait(FLUSH_SECONDS):
            os.fsync(file.fileno())

    with ThreadPoolExecutor(1) as pool:
        flushed = pool.submit(flush)
        try:
            yield
        finally:
            done.set()
    # The disk reports a failure only once.
    flushed.result()


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with locations.naming_failures(path), path.open("rb") as file:
        while chunk := file.read(8 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _upload(finished: Path, target: Path) -> None:
    locations.put_whole(finished, target)
    finished.unlink()


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
