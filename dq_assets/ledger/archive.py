"""The delivered bytes, kept under their hash. The gate judges this copy, never the producer's file."""

import hashlib
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sqlalchemy as sa

from dq_assets.errors import DqError, concealed
from dq_assets.ledger import schema
from dq_assets.ledger.database import Database, put
from dq_assets.ledger.erasures import Erasures
from dq_assets.ledger.files import Files, flushing, sha256_of
from dq_assets.ledger.records import Archived
from dq_assets.locations import is_settled, naming_failures, stamp_of
from dq_assets.sftp.look import afresh

COPY_TRIES = 5
# The folder of the files that several feeds may use. No feed can have this name. Any other folder is one feed's alone.
SHARED = "_bundles"
# A landed file's path as it is stored, its stamp and its hash.
Stamp = tuple[str, str, str]
_RECALL = sa.select(schema.stamps.c.stamp, schema.stamps.c.sha256).where(
    *(column == sa.bindparam(column.name) for column in schema.stamps.primary_key)
)


class Archive:
    def __init__(
        self,
        files: Files,
        folder: str,
        feed: str,
        database: Database | None,
        beside: "Archive | None" = None,
        erasures: Erasures | None = None,
    ) -> None:
        """The `database` remembers the hashes of landed files.

        A trial's archive has no database, and also looks for files in the archive `beside` it.
        """
        self._files, self._folder, self._feed, self._database, self._beside = files, folder, feed, database, beside
        self._erasures = erasures
        # The stamp that each copy had when it was last found to be sound, and the hashes whose copy is a rewrite.
        self._verified: dict[str, str] = {}
        self._rewritten: set[str] = set()

    @property
    def is_lasting(self) -> bool:
        return self._database is not None

    def key(self, sha256: str, shared: bool = False) -> str:
        return f"archive/{SHARED if shared else self._folder}/{sha256}"

    def find(self, file: Archived) -> str | None:
        """The location of a copy whose bytes have been verified, or None if the copy is missing or damaged."""
        for key in (self.key(file.sha256), self.key(file.sha256, shared=True)):
            if self._is_sound(key, file.sha256):
                return self._files.url(key)
        return self._beside.find(file) if self._beside else None

    def _is_sound(self, key: str, sha256: str) -> bool:
        if not (stamp := self._files.stamp(key)) or self._verified.get(key) == stamp:
            return bool(stamp)
        if (found := self._files.sha256(key)) == sha256:
            self._rewritten.discard(sha256)
        elif self._erasures and found in self._erasures.rewrites(sha256):
            self._rewritten.add(sha256)
        else:
            return False
        self._verified[key] = stamp
        return True

    def is_rewritten(self, file: Archived) -> bool:
        """Whether the copy that `find` last gave lacks erased records."""
        own = self._verified.keys() & {self.key(file.sha256), self.key(file.sha256, shared=True)}
        return file.sha256 in self._rewritten if own or not self._beside else self._beside.is_rewritten(file)

    def rewrite(self, file: Archived, finished: Path) -> None:
        """Put a copy without erased records in its place. The ledger hears first, so either copy is always sound."""
        assert self._erasures
        self._erasures.note_rewrite(file.sha256, sha256_of(finished))
        own, shared = self.key(file.sha256), self.key(file.sha256, shared=True)
        is_shared = self._files.exists(shared)
        self._files.put(finished, shared if is_shared else own)
        if is_shared:
            self._files.delete(own)

    def delete(self, file: Archived) -> None:
        for shared in (False, True):
            self._files.delete(self.key(file.sha256, shared))

    def sha256_of(self, path: Path) -> str:
        """A landed file's hash, read from the file only if its stamp has changed."""
        stamps: list[Stamp] = []
        sha256 = self._recalled(path) or self._read(path, lambda chunk: None, stamps)[0]
        self._remember(stamps)
        return sha256

    def keep(
        self,
        landed: Mapping[str, Path],
        scratch: Path,
        shared: bool = False,
        announce: Callable[[Archived], None] = lambda file: None,
    ) -> tuple[Archived, ...]:
        """`shared` files are kept once for all feeds, and are not fetched again if another feed has them.

        `announce` is called before new bytes go into the archive. They also replace a copy that an erasure rewrote, so
        that a manifest is compared with what was delivered.
        """
        kept, copies, stamps = [], {}, list[Stamp]()
        try:
            for number, (name, path) in enumerate(landed.items()):
                known = self._recalled(path) or (shared and self._recalled_by_any(path))
                if not (known and self.find(file := Archived(name, known)) and not self.is_rewritten(file)):
                    copy = scratch / f"archiving-{number}"
                    announce(file := Archived(name, self._copy(path, copy, stamps)))
                    copies[copy] = file.sha256
                kept.append(file)
        finally:
            # All at once, since each write waits for the disk. What came whole before a failure need not come again.
            self._put(copies, shared)
            self._remember(stamps)
        return tuple(kept)

    def _copy(self, path: Path, copy: Path, stamps: list[Stamp]) -> str:
        for tries in range(COPY_TRIES):
            with copy.open("wb") as target, flushing(target):
                sha256, steady = self._read(path, target.write, stamps)
            if steady:
                return sha256
            time.sleep(0.1 * tries)
        raise DqError(f"{path} keeps changing while it is read. Run again when the producer has finished writing it.")

    def keep_bytes(self, name: str, content: bytes, scratch: Path) -> Archived:
        archived = Archived(name, hashlib.sha256(content).hexdigest())
        (scratch / "archiving").write_bytes(content)
        self._put({scratch / "archiving": archived.sha256})
        return archived

    def _put(self, copies: dict[Path, str], shared: bool = False) -> None:
        keys = {copy: self.key(sha256, shared) for copy, sha256 in copies.items()}
        self._files.put_all(keys)
        self._verified |= {key: self._files.stamp(key) or "" for key in keys.values()}
        self._rewritten -= set(copies.values())

    def _recalled(self, path: Path) -> str | None:
        if self._database is None:
            return None
        ((stamp, sha256),) = self._database.read(_RECALL, {"feed": self._feed, "path": _stored(path)}) or [("", "")]
        return sha256 if stamp == stamp_of(path) else None

    def _recalled_by_any(self, path: Path) -> str | None:
        if self._database is None:
            return None
        stamp, stamps = stamp_of(path), schema.stamps.c
        with self._database.reading() as db:
            sha256 = db.scalar(sa.select(stamps.sha256).where(stamps.path == _stored(path), stamps.stamp == stamp))
        if sha256:
            self._remember([(_stored(path), stamp, sha256)])
        return sha256 and str(sha256)

    def _remember(self, stamps: list[Stamp]) -> None:
        rows = {at: {"feed": self._feed, "path": at, "stamp": stamp, "sha256": sha256} for at, stamp, sha256 in stamps}
        if self._database and rows:
            with self._database.writing() as db:
                put(db, schema.stamps, *rows.values())

    @afresh()
    def _read(self, path: Path, write: Callable[[bytes], object], stamps: list[Stamp]) -> tuple[str, bool]:
        """The hash of the bytes read, and whether the file stood still meanwhile. Adds a stamp worth remembering."""
        settled = is_settled(path)
        before, digest = stamp_of(path), hashlib.sha256()
        with naming_failures(path), path.open("rb") as source, ThreadPoolExecutor(1) as pool:
            while chunk := source.read(8 << 20):
                hashed = pool.submit(digest.update, chunk)
                write(chunk)
                hashed.result()
        steady = stamp_of(path) == before
        if steady and settled:
            stamps.append((_stored(path), before, digest.hexdigest()))
        return digest.hexdigest(), steady


def _stored(path: Path) -> str:
    return ascii(concealed(str(path)))
