"""Landed files that no run will read until a person acts. `dq status` and `dq run` both say these sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from dq_assets.contract import Contract
from dq_assets.file_names import DATED
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.store import Store
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing
from dq_assets.sources.stray_kinds import Miss
from dq_assets.status.strays import Strays

SHOWN = 5
# So many of the newest days with something like an upload get a close look.
UPLOAD_DAYS = 31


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
        return about_unread(contract, [miss.spelled for miss in self.misses], [m.shown for m in self.misses])


def kind_of(path: str) -> str:
    """A glob for the files that differ from it only in their day."""
    return DATED.sub("*", path)


def about_unread(contract: Contract, files: Sequence[str], paths: Sequence[str]) -> str:
    """`paths` are the same files from the folder that all days share."""
    example = kind_of(paths[0]) if kind_of(paths[0]) in map(kind_of, paths[1:]) else paths[0]
    more = f" and {len(files) - SHOWN:,} more" if files[SHOWN:] else ""
    return (
        f"Files that look like the feed's are not read, since `{contract.files_pattern}` does not match them:"
        f" {', '.join(files[:SHOWN])}{more}."
        " Move a correction over the file that it corrects. For a further part or a new name, widen `delivery.files`."
        f' List what is no part of this feed in `delivery.ignore_files`, as in `["{example}"]`.'
    )


@one_look()
def unread(store: Store, contract: Contract) -> Unread:
    project, snapshot, strays = store.project, store.ledger.snapshot(contract.name), Strays(store, contract)

    @cache
    def landed(day: date) -> landing.Landed:
        return landing.find(project.root, contract, day)

    def is_judged(miss: Miss) -> bool:
        """Its day is then held for it, or a person has released the day without it."""
        now = snapshot.on(miss.day) if miss.day and miss.holds else None
        return bool(now and miss.refusal in now.latest.delivery.refused)

    judged, noted = Overview(store.ledger, contract.name).kept(), noted_stalls(store, contract)
    days = {*noted, *sorted(strays.vicinity.upload_days() & judged.keys())[-UPLOAD_DAYS:]}
    stalled = {
        day: f"The day was judged, but what has landed since is not. {landed(day).waiting}"
        for day in sorted(days & judged.keys())
        if contract.covers(day) and landed(day).waiting and (day in noted or landed(day).uploading)
    }
    return Unread([miss for miss in strays.misses if not is_judged(miss)], stalled)


def noted_stalls(store: Store, contract: Contract) -> set[date]:
    """The judged days that the last search for new days found to have new files, and to be waiting."""
    return set(map(date.fromisoformat, (store.ledger.mark(f"stalled:{contract.name}:days") or "").split()))


def note_stalls(store: Store, contract: Contract, days: set[date]) -> None:
    if days != noted_stalls(store, contract) and not store.read_only:
        store.ledger.set_mark(f"stalled:{contract.name}:days", " ".join(map(str, sorted(days))))
