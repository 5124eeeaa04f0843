"""Deciding whether what has landed is a new delivery."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import compress

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.ledger.archive import Archive
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.store import Store
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing
from dq_assets.sources.landing import Landed
from dq_assets.sources.listing import patterns_of


def new_days(
    store: Store, contract: Contract, patient: bool = False, waits: dict[date, str] | None = None
) -> list[date]:
    """The days whose files are new or changed, and have stopped growing.

    A `patient` caller, such as a sensor, wants a longer quiet time, and also waits for a manifest
    that looks half written. A day that is too old when it is first seen is given once.
    `waits` gets a sentence for each day that has begun to land and is not given.
    """
    judged, archive = store.ledger.snapshot(contract.name).between(), store.archive(contract.name)
    kept_from, waits = contract.kept_from(), {} if waits is None else waits

    def if_new(day: date) -> Landed | None:
        landed = landing.find(store.project.root, contract, day)
        if not is_new(archive, landed, judged[day].latest if day in judged else None):
            waits.update({day: landed.waiting} if landed.waiting and day not in judged else {})
            return None
        if patient and (cut_off := landed.cut_off):
            waits[day] = cut_off
            return None
        return landed

    with one_look(), ThreadPoolExecutor(16) as pool:
        listed = landing.days_found(store.project.root, contract)
        gone = {day for day, now in judged.items() if now.latest.expired}
        gone |= store.expiries.passed_over(contract.name) - judged.keys()
        # However old it is, a day that may have current rows is waited for, and judged.
        wanted = (day for day in listed if day >= kept_from or (contract.current and day not in judged))
        found = [day for day in wanted if day not in gone]
        # On S3 each day costs a few round trips, and a sensor's tick has a minute for them all.
        looked = pool.map(if_new, found) if locations.is_on_s3(patterns_of(contract)[0]) else map(if_new, found)
        new = {day: landed for day, landed in zip(found, looked, strict=True) if landed}
    too_old = [day for day in listed if day < kept_from and not (contract.current or day in judged or day in gone)]
    still = list(compress(new, landing.at_rest(new.values(), patient)))
    waits.update(dict.fromkeys(new.keys() - still, "Its files were written a moment ago, and may still be growing."))
    return [*too_old, *still]


def is_new(archive: Archive, landed: Landed, last: Attempt | None) -> bool:
    if not landed.ready or last is None:
        return landed.ready
    manifest = last.delivery.manifest
    if landed.manifest_bytes is not None and (
        manifest is None or manifest.sha256 != hashlib.sha256(landed.manifest_bytes).hexdigest()
    ):
        return True
    if (landed.files or landed.refused) and tuple(landed.refused.values()) != last.delivery.refused:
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
