"""The files that a feed has judged, and whether one that lies beside its pattern is only a copy of them."""

from collections.abc import Iterable
from datetime import date
from functools import cache, cached_property
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.ledger.archive import Archive
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.records import Delivery
from dq_assets.ledger.store import Store
from dq_assets.sources import landing
from dq_assets.sources.glances import SMALL, Glances, Spot
from dq_assets.sources.manifest import hash_of
from dq_assets.sources.stray_kinds import Miss


class JudgedFiles:
    def __init__(self, store: Store, contract: Contract, archive: Archive) -> None:
        self._store, self._contract, self._archive = store, contract, archive
        # A store that is only read remembers no hashes, and one look asks for a file's several times.
        self.hash = cache(self._hash_anew)

    @cached_property
    def deliveries(self) -> dict[date, list[Delivery]]:
        return Overview(self._store.ledger, self._contract.name).deliveries()

    @cached_property
    def hashes(self) -> set[str]:
        return _hashes(delivery for some in self.deliveries.values() for delivery in some)

    def last(self, day: date) -> Delivery:
        """It has no files if another process has only now judged the day, or expired it."""
        return self.deliveries.get(day, [Delivery(())])[-1]

    def copies(self) -> dict[date, list[Spot]]:
        """None is verified, since that reads it whole. A damaged one is like no other file."""
        archive, shared = self._store.archive(self._contract.name), self._contract.delivery.member is not None

        def path(sha256: str) -> Path:
            return locations.locate(Path(), self._store.files.url(archive.key(sha256, shared)))

        return {
            day: [Spot(file.name, path(file.sha256), file.sha256, is_archived=True) for file in some[-1].files]
            for day, some in self.deliveries.items()
        }

    def are_whole(self, delivery: Delivery) -> bool:
        """Whether the archive can give the day again."""
        files = [*delivery.files, *filter(None, [delivery.manifest])]
        return bool(delivery.files) and all(map(self._archive.find, files))

    def _hash_anew(self, path: Path) -> str:
        return hash_of(path, "sha256") if self._store.read_only else self._archive.sha256_of(path)

    def cover(self, miss: Miss, glances: Glances) -> bool:
        """Whether the day's manifest lists it, or the day has or had a file with the same bytes, packed or not.

        A file of no day, and a bundle such as housekeeping makes, may have those of any day.
        """
        try:
            if not miss.day and glances.shape(miss.file).size > SMALL:
                return False
            days = _hashes(self.deliveries.get(miss.day, [])) if miss.day else self.hashes
            if days and self.hash(miss.path) in days:
                return True
            landed = landing.find(self._store.project.root, self._contract, miss.day).files if miss.day else {}
            if miss.path in landed.values():
                return True
            # A copy may be made before its day is judged.
            lying = landed.values() if miss.day else [file.path for file in glances.of_its_size(miss.file)]
            if not (days := days | {*map(self.hash, lying)}):
                return False
            if self.hash(miss.path) in days:
                return True
            within = glances.hashes_within(miss.file)
        except (DqError, OSError):
            return False
        known = days | self.hashes if within[1:] else days
        return bool(within) and all(known.intersection(hashes) for hashes in within)


def _hashes(deliveries: Iterable[Delivery]) -> set[str]:
    return {file.sha256 for delivery in deliveries for file in (*delivery.files, *delivery.contents)}
