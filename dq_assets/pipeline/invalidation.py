"""This module works out which days a change invalidates.

`Invalidation.invalidated` is the one place that says so, within a feed and across feeds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from typing import Literal

from dq_assets.checks.baseline.days import NEW_NORMALS
from dq_assets.checks.baseline.spill import LATE_DAYS
from dq_assets.checks.day.key_churn import KeyChurn
from dq_assets.checks.verdict import awaits_late_rows, holding
from dq_assets.contract import Contract
from dq_assets.engines.engine import Engine
from dq_assets.ledger.records import Attempt, Partition
from dq_assets.ledger.row_files import ACCEPTED
from dq_assets.ledger.store import Store
from dq_assets.pipeline import consistency
from dq_assets.pipeline.hindsight import doubted_by
from dq_assets.pipeline.history import DAY, History, file_hashes, fingerprints
from dq_assets.pipeline.intake import Intake
from dq_assets.pipeline.reconciling import wrong_sums
from dq_assets.pipeline.rows_again import REMEMBERED_DAYS, SHARED_WITH
from dq_assets.rows import columns


@dataclass(frozen=True)
class Replaced:
    """A day of the feed itself has another partition."""

    before: Partition | None
    after: Partition

    @property
    def day(self) -> date:
        return self.after.latest.day

    @property
    def published(self) -> list[Attempt]:
        """The published attempts before and after, if those are not the same."""
        attempts = [self.before.published if self.before else None, self.after.published]
        return [] if len({attempt and attempt.number for attempt in attempts}) == 1 else list(filter(None, attempts))


@dataclass(frozen=True)
class KeysChanged:
    """Any day from `first` on may have other duplicates, as after a change of the key or of its lookback."""

    first: date = date.min


@dataclass(frozen=True)
class ReferencedFeedChanged:
    feed: str
    # The earliest of its days that were replaced.
    first: date


Change = Replaced | KeysChanged | ReferencedFeedChanged
# With `late_rows` or `shared_rows` alone, the day gets a new attempt only if that accepts it.
Cause = Literal["keys", "references", "repeated", "baseline", "late_rows", "shared_rows", "hindsight"]


def follower(feed: str) -> str:
    """The name under which a feed keeps its cursors in the feeds that it references."""
    return f"feed:{feed}"


def outside_changes(store: Store, contract: Contract) -> tuple[list[Change], dict[str, int]]:
    """What has changed in the contract and in referenced feeds since the feed last looked, and its new cursors."""
    ledger, changes, cursors = store.ledger, list[Change](), {}
    last = ledger.numbered(ledger.snapshot(contract.name).commit)
    if last and _deduplication(last.contract) != _deduplication(contract):
        changes.append(KeysChanged())
    seen = ledger.cursors(follower(contract.name))
    for feed in store.project.upstream(contract.name):
        if commits := ledger.commits(feed, after=seen.get(feed, 0)):
            cursors[feed] = commits[-1].number
            # An expired row answers a reference as it did before.
            days = [day for commit in commits if commit.kind != "expire" for day in commit.days]
            known = ledger.numbered(seen.get(feed, 0))
            if known and known.contract.current != commits[-1].contract.current:
                days.append(date.min)
            if last and days:
                changes.append(ReferencedFeedChanged(feed, min(days)))
    return changes, cursors


def _deduplication(contract: Contract) -> object:
    resent = set(contract.columns) - set(columns.compared(contract))
    return contract.key and (columns.key_signature(contract), contract.lookback_days, resent)


class Invalidation:
    def __init__(self, engine: Engine, history: History, intake: Intake) -> None:
        self._engine, self._history, self._intake = engine, history, intake
        self._snapshot, self._contract = history.snapshot, history.contract

    def invalidated(self, changes: Sequence[Change]) -> dict[date, set[Cause]]:
        """Give the days that must be judged again, and why.

        A day that shares keys or values with a change counts only if the fate of one of its rows would differ.
        """
        found: dict[date, set[Cause]] = defaultdict(set)
        suspects: set[date] = set()
        for change in changes:
            match change:
                case KeysChanged(first):
                    suspects |= set(self._snapshot.between(first))
                case ReferencedFeedChanged(feed, first):
                    attempts = [attempt for attempt in self._snapshot.live(first) if not attempt.expired]
                    for day in consistency.wrong_references(
                        self._engine.local, self._history, self._intake, feed, attempts
                    ):
                        found[day].add("references")
                    for day in wrong_sums(self._engine.local, self._history, self._intake, feed, attempts):
                        found[day].add("references")
                case Replaced():
                    suspects |= set(self._sharing_keys(change))
                    for day, cause in self._held_because_of(change):
                        found[day].add(cause)
                    for day in doubted_by(change.day, self._history) if change.published else []:
                        found[day].add("hindsight")
                    for day in self._adding_up_with(change):
                        found[day].add("references")
        for day in self.wrong_keys(sorted(suspects)):
            found[day].add("keys")
        return found

    def wrong_keys(self, days: list[date]) -> list[date]:
        attempts = [attempt for partition in self._snapshot.among(days) for attempt in partition.live]
        return consistency.wrong_keys(self._engine.local, self._history, attempts)

    def _sharing_keys(self, change: Replaced) -> list[date]:
        """The later days, within the lookback, that have a key which the day published before or publishes now."""
        stored, day = self._history.stored, change.day
        last = self._contract.looks_ahead_to(day)
        if last == day or not change.published or not self._snapshot.between(day + DAY, last, most=1):
            return []
        if any(attempt.expired for attempt in change.published):
            return list(self._snapshot.between(day + DAY, last))
        keys = stored.on(self._engine, stored.keys, change.published, ACCEPTED)
        return self._history.index.days_with(self._engine, keys, day + DAY, last)

    def _adding_up_with(self, change: Replaced) -> Iterator[date]:
        """In a feed of updates, the later days whose groups fare otherwise with the rows that are now current."""
        if change.published and self._contract.updates and self._contract.reconcile:
            later = [attempt for attempt in self._snapshot.live(change.day + DAY) if not attempt.expired]
            for table in {spec.equals.table for spec in self._contract.reconcile} if later else ():
                yield from wrong_sums(self._engine.local, self._history, self._intake, table, later)

    def _held_because_of(self, change: Replaced) -> Iterator[tuple[date, Cause]]:
        """Held days whose reason the change may have taken away."""
        day, findings = change.day, self._snapshot.findings
        after = change.after.published if change.published else None
        if after:
            for short in _held(list(self._snapshot.between(day - LATE_DAYS * DAY, day - DAY).values())):
                if awaits_late_rows(self._contract, findings(short)):
                    yield short.day, "late_rows"
        if after and after.kind == "release" and after.standing in NEW_NORMALS:
            taught = set(holding(findings(after)))
            for later in _held(list(self._snapshot.between(day + DAY).values())):
                if taught & set(holding(findings(later))):
                    yield later.day, "baseline"
        if change.published and self._contract.snapshots:
            # Up to the next published snapshot, they were compared with another one than they would be now.
            following = takewhile(lambda later: not later.published, self._snapshot.between(day + DAY).values())
            for later in _held(list(following)):
                if KeyChurn.key in holding(findings(later)):
                    yield later.day, "baseline"
        if change.published:
            near = self._snapshot.between(day - REMEMBERED_DAYS * DAY, day + min(REMEMBERED_DAYS * DAY, date.max - day))
            for other in _held(list(near.values())):
                apart = (day - other.day).days
                if any(found.holds and found.evidence.get(SHARED_WITH) == apart for found in findings(other)):
                    yield other.day, "shared_rows"
        if change.before and (gone := _marks(change.before.live) - _marks(change.after.live)):
            for twin in _held([*self._history.before(day), *self._history.after(day)]):
                if gone & _marks([twin]) and "repeated" in holding(findings(twin)):
                    yield twin.day, "repeated"


def _marks(attempts: list[Attempt]) -> frozenset[str]:
    """All that `repeated` knows a day by."""
    return frozenset(mark for attempt in attempts for mark in fingerprints(attempt) | file_hashes(attempt))


def _held(partitions: list[Partition]) -> list[Attempt]:
    return [now.latest for now in partitions if now.latest.verdict == "held" and not now.latest.expired]
