"""Finding what a producer has landed, and whether it has finished. Nothing here changes or opens a data file."""

import time
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.file_names import in_order, is_litter, shown_name
from dq_assets.locations import Entry
from dq_assets.sftp.look import afresh, one_look
from dq_assets.sources import manifest as manifests
from dq_assets.sources import waits
from dq_assets.sources.listing import (
    WILDCARD,
    Listing,
    days_at,
    folder_of,
    leads_outside,
    list_day,
    pattern_of,
    patterns_of,
)
from dq_assets.sources.sidecars import Sidecars, gathered, sidecars_of

# A file has stopped growing once it has been left alone this long. The daemon can afford to wait longer.
QUIET_SECONDS = 1.0
PATIENT_QUIET_SECONDS = 30.0


@dataclass(frozen=True)
class _Look:
    """The state of a day's files at one moment, and the way to look at them again."""

    at: float
    files: frozenset[Entry]
    # When a file was last written to. None if there is no file, or the manifest came after them all.
    last_write: float | None
    again: Callable[[], "Landed"]


@dataclass(frozen=True)
class Landed:
    # By name relative to the day's folder, in order.
    files: dict[str, Path]
    manifest_name: str | None
    manifest_bytes: bytes | None
    # Whether the day is complete, as far as its manifest and the names of its files tell.
    ready: bool
    # A sentence on why a day that has begun to land is not ready.
    waiting: str | None = None
    # A sentence for each link or folder that was not opened, by name. These are not in `files`, and they hold the day.
    refused: dict[str, str] = field(default_factory=dict)
    look: _Look | None = field(default=None, compare=False, repr=False)
    # Whether it waits for an unfinished upload.
    uploading: bool = False

    @property
    def manifest(self) -> manifests.Manifest | None:
        if self.manifest_bytes is None:
            return None
        return manifests.parse_manifest(self.manifest_bytes, self.manifest_name or "")

    @property
    def cut_off(self) -> str | None:
        """A sentence on a manifest that looks half written. The daemon waits for the rest, so the day has not come."""
        manifest = self.manifest
        return manifest.problem if manifest and manifest.unfinished else None


@one_look()
def days_found(root: Path, contract: Contract, besides: Container[date] = ()) -> list[date]:
    """The days, within the contract's `start` and `end`, that have a file, an unfinished upload or a manifest.

    It leaves out the days `besides`, and does not look into their folders.
    """

    def wanted(day: date) -> bool:
        return day not in besides and contract.covers(day)

    files, manifest = patterns_of(contract)
    return sorted(days_at(root, files, wanted) | (days_at(root, manifest, wanted, markers=True) if manifest else set()))


def find(root: Path, contract: Contract, day: date) -> Landed:
    """What is there now. It never waits: `at_rest` says whether the files are still growing."""
    began, now = time.time(), _Folder(root, contract, day)
    files, refused, marker = in_order({name: e.path for name, e in now.entries.items()}), now.refused(), now.marker
    waiting, uploads = None, []
    if contract.manifest_pattern and not (marker or now.markers.links):
        awaited = DayPattern(contract.manifest_pattern).on(day)
        waiting = waits.for_manifest(awaited, len(files) + len(refused) + len(now.listing.uploads))
    elif not (now.manifest and now.manifest.lists_files):
        # A manifest that lists the files will itself hold a day that lacks one.
        uploads = now.uploads()
        waiting = waits.for_uploads(uploads, now.path) or waits.for_parts(now.entries) or now.awaiting_pairs(files)
    ready = not waiting and bool(marker or files or refused)
    look = _Look(began, frozenset(now.entries.values()), now.last_write(), partial(find, root, contract, day))
    return Landed(files, now.manifest_name, now.content, ready, waiting, refused, look, uploading=bool(uploads))


class _Folder:
    """A day's listing, sorted into its data files, which are the `entries`, and all that is about them."""

    def __init__(self, root: Path, contract: Contract, day: date) -> None:
        self._contract, self._day, (self._pattern, marks) = contract, day, patterns_of(contract)
        # The manifest is read first: it lands last, so the files listed after it are at least as new.
        self.markers = list_day(root, marks, day, markers=True) if marks else Listing()
        self.marker = max(self.markers.matches, key=lambda entry: str(entry.path), default=None)
        self.manifest_name, self.content, self.manifest = self._read(self.marker)
        self.path = locations.locate(root, folder_of(pattern_of(self._pattern).on(day)))
        self.listing = list_day(root, self._pattern, day)
        _add_listed(self.listing, self.path, self.manifest.names if self.manifest else [])
        self._no_data = {entry.path for entry in self.markers.matches} | _ignored(contract, self.listing)
        self.entries = {
            shown_name(e.path.relative_to(self.path)): e for e in self.listing.matches if e.path not in self._no_data
        }
        glob = pattern_of(marks).steps(day)[-1].glob if marks else ""
        self._has_many_markers = bool(WILDCARD.search(glob))
        # A manifest that lists several files speaks for the day, whatever it is called.
        is_whole = self.manifest and self.manifest.names[1:]
        self._sidecars = None if is_whole else sidecars_of(self.entries, self.markers.matches, glob)
        if self._sidecars and self._sidecars.found:
            self._take_in(self._sidecars)

    @staticmethod
    def _read(marker: Entry | None) -> tuple[str | None, bytes | None, manifests.Manifest | None]:
        if not marker:
            return None, None, None
        name, content = marker.path.name, read_manifest(marker.path)
        return name, content, manifests.parse_manifest(content, name)

    def _take_in(self, sidecars: Sidecars) -> None:
        self._no_data |= {each.path for each in sidecars.found.values()}
        self.entries = {name: entry for name, entry in self.entries.items() if entry.path not in self._no_data}
        self.marker = max(sidecars.found.values(), key=lambda entry: entry.modified or 0)
        several = self._has_many_markers or len(sidecars.found) > 1
        if self.manifest and self.manifest.lists_files and several and (whole := gathered(sidecars, read_manifest)):
            self.manifest_name, self.content = whole
            self.manifest = manifests.parse_manifest(whole[1], whole[0])

    def refused(self) -> dict[str, str]:
        links = self.listing.links | self.markers.links
        found = dict(_refusal(path, self.path, why) for path, why in links.items() if path not in self._no_data)
        return found | dict(_resent(path) for path in self.listing.resent if path not in self._no_data)

    def uploads(self) -> list[Entry]:
        """One file's marker ends no other upload."""
        closing = None if self._sidecars and (self._sidecars.lacking or self._has_many_markers) else self.marker
        unfinished = self.listing.uploads.items()
        return [u for u, to in unfinished if u.path not in self._no_data and not _is_leftover(u, to, closing)]

    def awaiting_pairs(self, files: dict[str, Path]) -> str | None:
        """Where each file has its own marker, a sentence on one of them that has come without the other."""
        if not (sidecars := self._sidecars):
            return None
        contract, glob = self._contract, pattern_of(self._pattern).steps(self._day)[-1].glob
        absent = waits.announced(contract, sidecars, self.listing, glob)
        return waits.for_sidecars(contract, sidecars, list(files)) or waits.for_files(contract, absent, files)

    def last_write(self) -> float | None:
        entries, marker = self.entries.values(), self.marker
        if marker and all((marker.modified or 0) >= (entry.modified or 0) for entry in entries):
            return None
        return max((entry.still_since or entry.modified or 0 for entry in entries), default=None)


def at_rest(landed: Iterable[Landed], patient: bool) -> list[bool]:
    """For each day, whether its files have stopped growing. A manifest that came after them vouches for that.

    Days with a file under a second old are looked at again, after one wait for all of them. A `patient` caller, such
    as a sensor, comes back anyway: it never waits here, and wants a longer quiet time.
    """
    days, quiet = list(landed), PATIENT_QUIET_SECONDS if patient else QUIET_SECONDS
    fresh = {
        position: (look, min(look.last_write, time.time()))
        for position, day in enumerate(days)
        if (look := day.look) and look.last_write is not None and look.at - look.last_write < quiet
    }
    if patient or not fresh:
        return [position not in fresh for position in range(len(days))]
    newest = max(written for _, written in fresh.values())
    time.sleep(min(quiet, max(0, newest + quiet - time.time())))

    def is_unchanged(day: Landed, look: _Look) -> bool:
        now = look.again()
        return replace(now, refused=day.refused) == day and now.look is not None and now.look.files == look.files

    with afresh(), one_look():
        return [position not in fresh or is_unchanged(day, fresh[position][0]) for position, day in enumerate(days)]


def read_manifest(path: Path) -> bytes:
    return locations.start_of(path, manifests.MAX_BYTES + 1)


def is_data(path: Path) -> bool:
    return not is_litter(path.name)


def _add_listed(listing: Listing, folder: Path, names: list[str]) -> None:
    """A file that the manifest lists belongs to the day, whether or not the pattern matches it."""
    known = {entry.path for entry in listing.matches} | set(listing.links)
    for path in (folder / name for name in names):
        if path in known:
            continue
        if leads_outside(path, folder):
            listing.links[path] = "leads outside the day's folder"
        elif (entry := locations.entry_at(path)) and entry.kind == "file":
            listing.matches.append(entry)


def _ignored(contract: Contract, listing: Listing) -> set[Path]:
    names = {entry.path: entry.path.name for entry in listing.matches} | {path: path.name for path in listing.resent}
    names |= {upload.path: finished for upload, finished in listing.uploads.items()}
    return {path for path, name in names.items() if contract.delivery.ignores(name)}


def _resent(folder: Path) -> tuple[str, str]:
    name = shown_name(Path(folder.name))
    return f"{name}/", (
        f"The folder {name} is named like the day sent again, and was not read. If it is a correction, move its files"
        " to the day's own folder. If it is no part of this feed, add it to `delivery.ignore_files`."
    )


def _refusal(link: Path, folder: Path, why: str) -> tuple[str, str]:
    name = shown_name(link.relative_to(folder) if link.is_relative_to(folder) else Path(link.name))
    return name, f"{name} is a link that {why}, and was not opened. Put the file itself there, or remove the link."


def _is_leftover(upload: Entry, finished: str, marker: Entry | None) -> bool:
    """Whether an upload was given up: the day's marker is no older, or the whole file or Spark's marker came later."""
    # A marker does not say whether a file that only has a dot before its name is one of the day's.
    if marker and upload.path.name != f".{finished}":
        return (upload.modified or 0) <= (marker.modified or 0) + QUIET_SECONDS
    whole = locations.entry_at(upload.path.with_name(finished.strip(".") or "_SUCCESS"), follow_links=False)
    if not (whole and whole.kind == "file" and whole.modified and upload.modified):
        return False
    return whole.modified > upload.modified + QUIET_SECONDS and (not finished or whole.size >= upload.size)
