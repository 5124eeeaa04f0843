"""The delivered bytes, kept under their hash. The gate judges this copy, never the producer's file."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa

from dq_assets.errors import DqError
from dq_assets.locations import is_remote, stamp_of
from dq_assets.store import schema
from dq_assets.store.database import Database, put
from dq_assets.store.files import Files
from dq_assets.store.records import Archived

COPY_TRIES = 5
# A file changed again within the same tick of a coarse file-system clock would keep its stamp.
SETTLED_SECONDS = 2


def fetch_archived(files: Files, key: str, file: Archived, scratch: Path, verify: bool) -> Path:
    """A local path with the file's bytes. It needs no ledger, so another machine can call it."""
    if files.exists(key):
        path = files.fetch(key, scratch)
        with path.open("rb") as content:
            if not verify or hashlib.file_digest(content, "sha256").hexdigest() == file.sha256:
                return path
    raise DqError(f"The archive's copy of {file.name} ({key}) is missing or damaged. Restore it from a backup.")


class Archive:
    def __init__(self, files: Files, database: Database, feed: str) -> None:
        self._files, self._database, self._feed = files, database, feed
        self._known: dict[str, tuple[str, str]] | None = None

    def key(self, sha256: str) -> str:
        return f"archive/{self._feed}/{sha256}"

    def sha256_of(self, path: Path) -> str:
        """A landed file's hash, read from the file only if its stamp has changed."""
        return self._recalled(path) or self._read(path, lambda chunk: None)[0]

    def keep(self, name: str, path: Path, scratch: Path) -> Archived:
        if (known := self._recalled(path)) and self._files.exists(self.key(known)):
            return Archived(name, known)
        copy = scratch / "archiving"
        for tries in range(COPY_TRIES):
            with copy.open("wb") as target:
                sha256, steady = self._read(path, target.write)
            if steady:
                self._files.put(copy, self.key(sha256))
                return Archived(name, sha256)
            time.sleep(0.1 * tries)
        raise DqError(f"{path} keeps changing while it is read. Run again when the producer has finished writing it.")

    def keep_bytes(self, name: str, content: bytes, scratch: Path) -> Archived:
        archived = Archived(name, hashlib.sha256(content).hexdigest())
        (scratch / "archiving").write_bytes(content)
        self._files.put(scratch / "archiving", self.key(archived.sha256))
        return archived

    def fetch(self, file: Archived, scratch: Path, verify: bool) -> Path:
        return fetch_archived(self._files, self.key(file.sha256), file, scratch, verify)

    def _recalled(self, path: Path) -> str | None:
        if self._known is None:
            with self._database.reading() as db:
                rows = db.execute(sa.select(schema.stamps).where(schema.stamps.c.feed == self._feed))
                self._known = {row.path: (row.stamp, row.sha256) for row in rows}
        stamp, sha256 = self._known.get(ascii(str(path)), ("", ""))
        return sha256 if stamp == stamp_of(path) else None

    def _read(self, path: Path, write: Callable[[bytes], object]) -> tuple[str, bool]:
        """The hash of the bytes read, and whether the file stood still meanwhile."""
        settled = is_remote(path) or time.time() - path.stat().st_ctime > SETTLED_SECONDS
        before, digest = stamp_of(path), hashlib.sha256()
        with path.open("rb") as source:
            while chunk := source.read(8 << 20):
                digest.update(chunk)
                write(chunk)
        steady = stamp_of(path) == before
        if steady and settled:
            row = {"feed": self._feed, "path": ascii(str(path)), "stamp": before, "sha256": digest.hexdigest()}
            with self._database.writing() as db:
                put(db, schema.stamps, row)
            if self._known is not None:
                self._known[row["path"]] = (before, row["sha256"])
        return digest.hexdigest(), steady
