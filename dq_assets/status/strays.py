"""The files beside a feed's pattern that are new to the gate. Some hold their day, and the others raise an alert."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.ledger.archive import Archive
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.records import Delivery
from dq_assets.ledger.store import Store
from dq_assets.sources import landing
from dq_assets.sources.feeds_files import Record
from dq_assets.sources.glances import Memo, Spot
from dq_assets.sources.landing import Landed
from dq_assets.sources.manifest import hash_of
from dq_assets.sources.near_misses import Vicinity, is_ignored
from dq_assets.sources.stray_kinds import Beginning, Miss, is_kept, stray_named

_NOT_DELIVERIES = ["contracts", "references", "dbt_project", "node_modules", "venv"]


class Strays:
    """One look around the place where a feed lands, taken when it is first needed. A gate gives its `archive`."""

    def __init__(self, store: Store, contract: Contract, archive: Archive | None = None) -> None:
        self._store, self._contract, self._archive = store, contract, archive or store.archive(contract.name)
        self._may_write = self._archive.is_lasting and not store.read_only
        self._is_judging = self._may_write and archive is not None

    @cached_property
    def vicinity(self) -> Vicinity:
        project = self._store.project
        closed = {project.state, *(project.root / name for name in _NOT_DELIVERIES)}
        return Vicinity(project.root, self._contract, project.feeds.values(), closed)

    @cached_property
    def misses(self) -> list[Miss]:
        """The newest come first."""
        ledger, mark = self._store.ledger, _noted(self._contract, "beginning")
        day, *kinds = json.loads(noted := ledger.mark(mark) or "[null]")
        beginning = Beginning(day and date.fromisoformat(day), {*kinds})
        memo = Memo(json.loads(ledger.mark(_noted(self._contract, "opened")) or "{}"), lasts=self._may_write)
        found = self.vicinity.near_misses(self._is_known, beginning, memo, self._record)
        if self._may_write and memo.kept != memo.earlier:
            ledger.set_mark(_noted(self._contract, "opened"), json.dumps(memo.kept))
        if self._may_write and (now := json.dumps([beginning.day, *sorted(beginning.kinds)], default=str)) != noted:
            ledger.set_mark(mark, now)
        return [self._hashed(miss) if miss.holds else miss for miss in found]

    def _record(self) -> Record:
        overview, kept_from = Overview(self._store.ledger, self._contract.name), self._contract.kept_from()
        days = {day for day in overview.kept() if is_kept(self._contract, day, kept_from)}
        return Record(days, self._archived, days.difference(overview.held()) if self._is_judging else None)

    def _archived(self, days: Collection[date]) -> dict[date, list[Spot]]:
        """No copy is verified, since that reads it whole. A damaged one is like no other file."""
        store, archive, found = self._store, self._store.archive(self._contract.name), dict[date, list[Spot]]()
        for attempt in (partition.latest for partition in store.ledger.snapshot(self._contract.name).among(days)):
            for file in attempt.delivery.files:
                url = store.files.url(archive.key(file.sha256, shared=attempt.contract.delivery.member is not None))
                copy = Spot(file.name, locations.locate(Path(), url), file.sha256, is_archived=True)
                found.setdefault(attempt.day, []).append(copy)
        return found

    def _hashed(self, miss: Miss) -> Miss:
        try:
            return replace(miss, sha256=self._hash(miss.path))
        except (DqError, OSError):
            return miss

    @cached_property
    def refusals(self) -> dict[date, list[str]]:
        """By day, a sentence for each file that holds it. The other files are noted for an alert."""
        found: dict[date, list[str]] = {}
        for miss in self.misses:
            if miss.day and miss.holds:
                found.setdefault(miss.day, []).append(miss.refusal)
        others = [miss.shown for miss in self.misses if not miss.holds]
        if self._may_write and others != noted_strays(self._store, self._contract):
            self._store.ledger.set_mark(_noted(self._contract), json.dumps(others))
        return found

    def _is_known(self, miss: Miss) -> bool:
        """Whether the day's manifest lists it, or the day has or had a file with the same bytes."""
        store, contract = self._store, self._contract
        if not miss.day:
            return False
        judged = [file for past in store.ledger.attempts(contract.name, miss.day) for file in past.delivery.files]
        hashes = {file.sha256 for file in judged}
        try:
            if judged and not hashes.isdisjoint(self._hashes(miss, [file.name for file in judged])):
                return True
            landed = landing.find(store.project.root, contract, miss.day).files
            own = self._hashes(miss, landed) if landed and miss.path not in landed.values() else []
            return any(path == miss.path or (own and self._hash(path) in own) for path in landed.values())
        except (DqError, OSError):
            return False

    def _hashes(self, miss: Miss, names: Iterable[str]) -> list[str]:
        """Its own and, if it is named like one of the day's files gzipped, that of what is in it."""
        own, is_packed = self._hash(miss.path), any(f"{n.rpartition('/')[2]}.gz" == miss.path.name for n in names)
        return [own, self._unpacked(miss, own)] if is_packed else [own]

    def _hash(self, path: Path) -> str:
        return hash_of(path, "sha256") if self._store.read_only else self._archive.sha256_of(path)

    def _unpacked(self, miss: Miss, sha256: str) -> str:
        """Housekeeping may have packed years of files, so each is unpacked only once."""
        ledger, mark = self._store.ledger, f"unpacked:{self._contract.name}:{sha256}"
        if known := ledger.mark(mark):
            return known
        try:
            with miss.path.open("rb") as packed, gzip.open(packed) as plain:
                known = hashlib.file_digest(plain, "sha256").hexdigest()
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return ""
        if self._may_write:
            ledger.set_mark(mark, known)
        return known


def with_strays(landed: Landed, refusals: Iterable[str]) -> Landed:
    return replace(landed, refused=landed.refused | {sentence: sentence for sentence in refusals if landed.files})


def archived_with_strays(contract: Contract, delivery: Delivery, refusals: Iterable[str]) -> Delivery:
    """For a day whose files were cleaned up. A correction that has gone the same way still holds it."""
    by_file = {stray_named(sentence) or sentence: sentence for sentence in [*delivery.refused, *refusals]}
    kept = (sentence for name, sentence in by_file.items() if name == sentence or not is_ignored(contract, name))
    return replace(delivery, refused=tuple(kept))


def noted_strays(store: Store, contract: Contract) -> list[str]:
    """The files that the last run or sensor found, and that hold no day."""
    return list(json.loads(store.ledger.mark(_noted(contract)) or "[]"))


def _noted(contract: Contract, what: str = "files") -> str:
    return f"unread:{contract.name}:{what}"
