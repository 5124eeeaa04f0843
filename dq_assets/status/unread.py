"""Landed files that no run will read until a person acts. `dq status` and `dq run` both say these sentences."""

import gzip
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.records import Archived
from dq_assets.ledger.store import Store
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing
from dq_assets.sources.manifest import hash_of
from dq_assets.sources.near_misses import Miss, Vicinity

SHOWN = 5
# So many of the newest days with something like an upload get a close look.
UPLOAD_DAYS = 31
_NOT_DELIVERIES = ["contracts", "references", "dbt_project", "node_modules", "venv"]


@dataclass(frozen=True)
class Unread:
    # Files that look like the feed's, and that its pattern does not match. The newest come first.
    misses: list[Miss]
    # A sentence for each judged day whose next delivery has begun to land and is not whole. The oldest comes first.
    stalled: dict[date, str]

    @property
    def days(self) -> tuple[date, ...]:
        return tuple(sorted({miss.day for miss in self.misses if miss.day}))

    def about_misses(self, contract: Contract) -> str:
        names = ", ".join(miss.spelled for miss in self.misses[:SHOWN])
        more = f" and {len(self.misses) - SHOWN:,} more" if self.misses[SHOWN:] else ""
        return (
            f"Files that only nearly match `{contract.files_pattern}` are not read:"
            f" {names}{more}. Move a correction over the file that it corrects. For a further part or a new name,"
            " widen `delivery.files`. List what is no part of this feed in `delivery.ignore_files`, as in"
            f' `["{self.misses[0].below}"]`.'
        )


@one_look()
def unread(store: Store, contract: Contract) -> Unread:
    project, snapshot = store.project, store.ledger.snapshot(contract.name)
    closed = {project.state, *(project.root / name for name in _NOT_DELIVERIES)}
    vicinity = Vicinity(project.root, contract, project.feeds.values(), closed)

    @cache
    def landed(day: date) -> landing.Landed:
        return landing.find(project.root, contract, day)

    def is_known(miss: Miss) -> bool:
        """Whether the day's manifest lists it, or the day was judged with the same bytes."""
        if miss.day and contract.manifest_pattern and miss.path in landed(miss.day).files.values():
            return True
        judged = snapshot.on(miss.day) if miss.day else None
        files = judged.latest.delivery.files if judged else ()
        return bool(files) and (_hash(store, contract, miss) in {f.sha256 for f in files} or _is_packed(miss, files))

    judged, noted = Overview(store.ledger, contract.name).kept(), noted_stalls(store, contract)
    days = {*noted, *sorted(vicinity.upload_days() & judged.keys())[-UPLOAD_DAYS:]}
    stalled = {
        day: f"The day was judged, but what has landed since is not. {landed(day).waiting}"
        for day in sorted(days & judged.keys())
        if contract.covers(day) and landed(day).waiting and (day in noted or landed(day).uploading)
    }
    return Unread(vicinity.near_misses(is_known), stalled)


def noted_stalls(store: Store, contract: Contract) -> set[date]:
    """The judged days that the last search for new days found to have new files, and to be waiting."""
    return set(map(date.fromisoformat, (store.ledger.mark(f"stalled:{contract.name}:days") or "").split()))


def note_stalls(store: Store, contract: Contract, days: set[date]) -> None:
    if days != noted_stalls(store, contract) and not store.read_only:
        store.ledger.set_mark(f"stalled:{contract.name}:days", " ".join(map(str, sorted(days))))


def _hash(store: Store, contract: Contract, miss: Miss) -> str | None:
    try:
        return hash_of(miss.path, "sha256") if store.read_only else store.archive(contract.name).sha256_of(miss.path)
    except (DqError, OSError):
        return None


def _is_packed(miss: Miss, judged: Sequence[Archived]) -> bool:
    """Whether it is a judged file that has since been gzipped, as housekeeping does."""
    if not (hashes := {file.sha256 for file in judged if f"{file.name.rpartition('/')[2]}.gz" == miss.path.name}):
        return False
    try:
        with miss.path.open("rb") as packed, gzip.open(packed) as plain:
            return hashlib.file_digest(plain, "sha256").hexdigest() in hashes
    except (DqError, OSError, EOFError, zlib.error):
        return False
