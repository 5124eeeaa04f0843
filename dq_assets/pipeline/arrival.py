"""Deciding whether what has landed is a new delivery."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from itertools import compress

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.ledger.archive import Archive
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.store import Store
from dq_assets.ledger.unchanged import Unchanged, recall, remember
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing
from dq_assets.sources.landing import Landed
from dq_assets.sources.listing import patterns_of
from dq_assets.sources.stray_kinds import is_kept, stray_named
from dq_assets.sources.survey import Survey
from dq_assets.status.strays import Strays, with_strays
from dq_assets.status.unread import note_stalls

# A sensor looks for files beside the pattern this often, so that its other ticks stay a few listings.
LOOK_AROUND_SECONDS = 600


def new_days(
    store: Store, contract: Contract, patient: bool = False, waits: dict[date, str] | None = None
) -> list[date]:
    """The days whose files are new or changed, and have stopped growing.

    A `patient` caller, such as a sensor, wants a longer quiet time, and also waits for a manifest
    that looks half written. A day that is too old when it is first seen is given once.
    `waits` gets a sentence for each day that has begun to land and is not given.
    """
    archive, kept_from, waits = store.archive(contract.name), contract.kept_from(), {} if waits is None else waits

    stalled, looked_at = set[date](), f"looked:{contract.name}:around"
    looks_around = not patient or abs(time.time() - float(store.ledger.mark(looked_at) or 0)) > LOOK_AROUND_SECONDS

    def if_new(day: date) -> Landed | None:
        landed, last = landing.find(store.project.root, contract, day), judged.doubtful.get(day)
        as_judged = [*filter(stray_named, last.delivery.refused)] if last else []
        refusals = strays.refusals.get(day, []) if strays else as_judged
        landed = with_strays(landed, refusals)
        if not is_new(archive, landed, last):
            if last and not landed.files and (refusals or as_judged):
                return landed if strays and strays.with_archived(day, last.delivery) != last.delivery else None
            # An upload that keeps a day waiting can go without a trace in the survey, and uncover a change.
            if last and (landed.ready or not is_new(archive, replace(landed, ready=True), last)):
                judged.found_unchanged(day, landed)
            elif landed.waiting:
                waits[day] = landed.waiting
                stalled.update([day] if last else [])
            return None
        if patient and (cut_off := landed.cut_off):
            waits[day] = cut_off
            return None
        return landed

    with one_look(), ThreadPoolExecutor(16) as pool:
        seen = {*Overview(store.ledger, contract.name).days(), *store.expiries.passed_over(contract.name)}
        strays = Strays(store, contract, brief=patient) if looks_around else None
        judged = _JudgedDays(store, contract, strays)
        listed = landing.days_found(store.project.root, contract, seen)
        # However old it is, a day that may have current rows is waited for, and judged.
        too_old = [] if contract.current else [day for day in listed if day < kept_from]
        found = sorted({*judged.doubtful, *listed}.difference(too_old))
        # On S3 each day costs a few round trips, and a sensor's tick has a minute for them all.
        looked = pool.map(if_new, found) if locations.is_on_s3(patterns_of(contract)[0]) else map(if_new, found)
        new = {day: landed for day, landed in zip(found, looked, strict=True) if landed}
    remember(store.ledger, contract.name, judged.unchanged)
    note_stalls(store, contract, stalled)
    if patient and looks_around and not new.keys() & seen:
        store.ledger.set_mark(looked_at, str(time.time()))
    still = list(compress(new, landing.at_rest(new.values(), patient)))
    waits.update(dict.fromkeys(new.keys() - still, "Its files were written a moment ago, and may still be growing."))
    return [*too_old, *still]


class _JudgedDays:
    """A judged day needs a close look only if the listing of its files has changed since the last one.

    With `strays`, the days that such a file holds or held get one in any case.
    """

    def __init__(self, store: Store, contract: Contract, strays: Strays | None) -> None:
        also = {*strays.refusals, *strays.held} if strays else set()
        kept_from, recalled = contract.kept_from(), recall(store.ledger, contract.name)
        latest = Overview(store.ledger, contract.name).kept()
        kept = {day for day in latest if is_kept(contract, day, kept_from)}
        self._survey = Survey(store.project.root, contract, kept)
        self._now = {}
        for day in self._survey.stamps:
            others = recalled[day].others if day in recalled else []
            self._now[day] = Unchanged(latest[day], self._survey.signature(day, others), others)
        days = [day for day, now in self._now.items() if not now.signature or now != recalled.get(day)]
        partitions = store.ledger.snapshot(contract.name).among({*days, *(kept & also)})
        # Those that need one, each with its latest attempt.
        self.doubtful = {now.latest.day: now.latest for now in partitions if not now.latest.expired}
        self.unchanged: dict[date, Unchanged] = {}

    def found_unchanged(self, day: date, landed: Landed) -> None:
        if landed.refused or day not in self._now:
            return
        now, manifest = self._now[day], landed.manifest
        others = self._survey.lacking(day, [*landed.files, *(manifest.names if manifest else [])])
        if others != now.others:
            # They were not stamped before this look, so only the next one can vouch for them.
            self.unchanged[day] = Unchanged(0, "", others)
        elif now.signature:
            self.unchanged[day] = now._replace(attempt=self.doubtful[day].number)


def is_new(archive: Archive, landed: Landed, last: Attempt | None) -> bool:
    if not landed.ready or last is None:
        return landed.ready
    manifest = last.delivery.manifest
    before = {file.name: file.sha256 for file in last.delivery.files}
    if landed.manifest_bytes is not None and (
        manifest is None or manifest.sha256 != hashlib.sha256(landed.manifest_bytes).hexdigest()
    ):
        # Checksums that come with their files also go with them, and say nothing new of files that have not changed.
        listed = landed.manifest
        if not (listed and listed.gathered and last.verdict != "held" and set(listed.names) <= before.keys()):
            return True
    if (landed.files or landed.refused) and tuple(landed.refused.values()) != last.delivery.refused:
        return True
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
