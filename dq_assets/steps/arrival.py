"""Deciding whether what has landed is a new delivery, and taking it into the archive."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import compress
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.readers import Source
from dq_assets.sources import landing
from dq_assets.sources.landing import Landed
from dq_assets.sources.manifest import parse_manifest
from dq_assets.steps.examine import Parcel
from dq_assets.store import Store
from dq_assets.store.archive import Archive
from dq_assets.store.records import Attempt, Delivery


def pending_days(store: Store, contract: Contract, patient: bool = False) -> list[date]:
    """The days that need a run: new, delivered again, or waiting on something that has since changed.

    A `patient` caller, such as a sensor, also waits for a manifest that looks half written.
    """
    latest, archive = store.ledger.state(contract.name).latest, store.archive(contract.name)

    def is_pending(day: date) -> bool:
        landed = landing.find(store.project.root, contract, day)
        waits = patient and (manifest := landed.manifest) and manifest.unfinished
        return not waits and is_new(archive, landed, latest.get(day))

    found = landing.days_found(store.project.root, contract)
    # On S3 each day costs a few round trips, and a sensor's tick has a minute for them all.
    with ThreadPoolExecutor(16 if locations.is_remote(contract.files_pattern) else 1) as pool:
        return sorted({*compress(found, pool.map(is_pending, found)), *stale_days(store, contract)})


def stale_days(store: Store, contract: Contract) -> list[date]:
    """Days to judge again with no new delivery: a feed that they reference has published, or a run was cut short."""
    latest = store.ledger.state(contract.name).latest
    days = {day for day, attempt in latest.items() if attempt.recheck}
    for feed in store.project.upstream(contract.name):
        checks = {entry.check for entry in contract.referential_integrity if entry.references.table == feed}
        theirs = store.ledger.state(feed)
        for day, failures in store.ledger.failures(contract.name).items():
            # A copy that failed the reference may have been counted as the duplicate of another failing copy.
            hidden = day in latest and latest[day].counts.quarantined and latest[day].counts.duplicates
            waits = hidden or (day in latest and any(finding.check in checks for finding in failures))
            if waits and latest[day].upstream.get(feed) != theirs.progress(day):
                days.add(day)
    return sorted(filter(contract.covers, days))


def is_new(archive: Archive, landed: Landed, last: Attempt | None) -> bool:
    if not landed.ready or last is None:
        return landed.ready
    manifest = last.delivery.manifest
    if landed.manifest_bytes is not None and (
        manifest is None or manifest.sha256 != hashlib.sha256(landed.manifest_bytes).hexdigest()
    ):
        return True
    before = {file.name: file.sha256 for file in last.delivery.files}
    for name, path in landed.files.items():
        try:
            if name not in before or archive.sha256_of(path) != before[name]:
                return True
        except FileNotFoundError:
            continue
    # Files that are removed are no delivery, except a stray one whose removal mends a held day.
    if last.verdict == "held" and len(landed.files) < len(before) and (listing := landed.manifest):
        return listing.lists_files and set(listing.names) <= set(landed.files)
    return False


def mended_by_hand(landed: Landed, last: Attempt | None) -> bool:
    """With no list of files to go by, a person who removes one from a held day and runs that day means it."""
    unlisted = not (landed.manifest and landed.manifest.lists_files)
    return last is not None and last.verdict == "held" and landed.ready and bool(landed.files) and unlisted


def take_in(archive: Archive, landed: Landed, scratch: Path) -> Delivery:
    files = tuple(archive.keep(name, path, scratch) for name, path in landed.files.items())
    if landed.manifest_name is None or landed.manifest_bytes is None:
        return Delivery(files)
    return Delivery(files, archive.keep_bytes(landed.manifest_name, landed.manifest_bytes, scratch))


def unpack(archive: Archive, delivery: Delivery, scratch: Path, verify: bool) -> Parcel:
    """`verify` hashes the archived files again, which a copy made a moment ago does not need."""
    sources = [Source(file.name, archive.fetch(file, scratch, verify)) for file in delivery.files]
    manifest = None
    if delivery.manifest:
        content = archive.fetch(delivery.manifest, scratch, verify).read_bytes()
        manifest = parse_manifest(content, delivery.manifest.name)
    return Parcel(sources, manifest, {file.name: file.sha256 for file in delivery.files})
