"""Which days have which keys, so that judging a day opens a few files however long the history is.

A segment has the digests of all the keys that a range of commits stored, each with its day. It may name a day that has
lost a key since, which costs only a look at that day. Segments are a cache: without them, each day's own file is read.
In a feed of updates, a segment also has each key without its version.
"""

import hashlib
import re
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date

from dq_assets.engines import duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Engine, Relation
from dq_assets.ledger.files import sha256_of
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ACCEPTED, ALL, RowFiles
from dq_assets.ledger.snapshot import Snapshot
from dq_assets.rows import columns

# The days that have changed since the last segment become a new one when there are this many.
SEGMENT_DAYS = 32
# Segments of like size are merged up to this many keys. Beyond it, opening a file costs nothing beside reading it.
MOST_KEYS = 16_000_000
# Opening the files of a day this small costs more than reading them, so a batch of days keeps their keys in memory.
SMALL_DAY_ROWS = 20_000
_NAME = re.compile(r"/(\d+)-(\d+)-(\d+)-(\w+)-\w+\.parquet$")


@dataclass(frozen=True)
class Segment:
    key: str
    # It covers the commits after `since`, up to `last`.
    since: int
    last: int
    rows: int


class KeyIndex:
    def __init__(self, stored: RowFiles, snapshot: Snapshot, cached: bool) -> None:
        """`cached` is false for a trial and for an earlier state, of which the segments say nothing."""
        self._stored, self._snapshot, self._folder = stored, snapshot, folder_of(stored)
        lookback = stored.contract.lookback_days
        self._wanted = cached and (lookback is None or lookback > SEGMENT_DAYS)

    def days_with(
        self, engine: Engine, keys: Relation, first: date, last: date, any_version: bool = False
    ) -> list[date]:
        """Give the days of a range that may have a row, of any outcome, with one of these `_key`s.

        With `any_version`, they are digests as `RowFiles.unversioned_keys` makes them, and only accepted rows count.
        """
        if first > last:
            return []
        segments = self._segments()
        recent = self._snapshot.between(first, last, since=segments[-1].last if segments else 0)
        attempts = [attempt for partition in recent.values() for attempt in partition.live if not attempt.expired]
        form, parts = (self._stored.unversioned_keys, ACCEPTED) if any_version else (self._stored.keys, ALL)
        known = []
        if engine is engine.local and not any_version:
            small = [attempt for attempt in attempts if attempt.counts.stored <= SMALL_DAY_ROWS]
            attempts = [attempt for attempt in attempts if attempt.counts.stored > SMALL_DAY_ROWS]
            known += [self._in_memory(engine.local, small)] if small else []
        known += [self._stored.on(engine, form, attempts, parts)] if attempts else []
        if segments and self._snapshot.between(first, last, most=1):
            shares = engine.shares(segments, lambda segment: segment.rows)
            known.append(engine.scan(list(map(self._read, shares)), self._stored.keys([])))
        if not known:
            return []
        found = engine.rows(f"""
            SELECT DISTINCT _day FROM ({" UNION ALL ".join(f"SELECT _day, _key FROM {each}" for each in known)})
            WHERE _key IN (SELECT _key FROM {keys})
        """)
        return sorted(day for (day,) in found if first <= day <= last)

    def extend(self, engine: DuckEngine) -> None:
        """Cover the snapshot's newest commits, if they are enough for a segment. The caller holds the feed's lock."""
        segments, files = self._segments(), self._stored.files
        since = segments[-1].last if segments else 0
        recent = self._snapshot.between(since=since) if self._wanted else {}
        if len(recent) < SEGMENT_DAYS:
            return
        attempts = [attempt for partition in recent.values() for attempt in partition.live if not attempt.expired]
        rows, parts = sum(attempt.counts.delivered for attempt in attempts), [self._stored.keys(attempts)]
        parts += [self._stored.unversioned_keys(attempts)] if self._stored.contract.updates else []
        while segments and segments[-1].rows <= 2 * rows and segments[-1].rows + rows <= MOST_KEYS:
            merged = segments.pop()
            since, rows, parts = merged.since, rows + merged.rows, [*parts, self._read([merged])]
        path, last = engine.folder() / "keys", self._snapshot.commit
        duck.write_parquet(
            engine.connection,
            " UNION ALL ".join(f"SELECT _day, _key FROM {p} WHERE _key IS NOT NULL" for p in parts),
            path,
        )
        key = f"{self._folder}/{since}-{last}-{rows}-{self._signature(last)}-{sha256_of(path)[:16]}.parquet"
        files.put(path, key)
        for unused in files.sizes(self._folder).keys() - {key, *(segment.key for segment in segments)}:
            files.delete(unused)

    def _in_memory(self, engine: DuckEngine, attempts: list[Attempt]) -> Relation:
        """Like a segment, it may have a key that one of these days has lost since."""
        slot = hashlib.sha256(f"{self._folder} {columns.key_signature(self._stored.contract)}".encode()).hexdigest()
        by_files: dict[Hashable, Attempt] = {attempt.files: attempt for attempt in attempts}
        table = engine.gathered(slot, by_files, lambda lacking: f"FROM {self._stored.keys(lacking)}")
        return f"(FROM {table} WHERE list_contains({sql.days(attempt.day for attempt in attempts)}, _day))"

    def _segments(self) -> list[Segment]:
        """Those that follow one another from the first commit, and suit this ledger and this key."""
        found = []
        for key in self._stored.files.sizes(self._folder) if self._wanted else []:
            if named := _NAME.search(key):
                segment = Segment(key, *map(int, named.groups()[:3]))
                suits = segment.last <= self._snapshot.commit and named[4] == self._signature(segment.last)
                if suits and self._stored.files.ends_as_parquet(key):
                    found.append(segment)
        chain: list[Segment] = []
        for segment in sorted(found, key=lambda segment: (segment.since, -segment.last)):
            chain += [segment] if segment.since == (chain[-1].last if chain else 0) else []
        return chain

    def _signature(self, last: int) -> str:
        """A ledger that was restored from a backup gives the same numbers to other commits, but not the same times."""
        commit = self._snapshot.ledger.numbered(last)
        return hashlib.sha256(
            f"{columns.key_signature(self._stored.contract)} {commit and commit.at}".encode()
        ).hexdigest()[:12]

    def _read(self, segments: list[Segment]) -> Relation:
        return sql.parquet(self._stored.files.url(segment.key) for segment in segments)


def folder_of(stored: RowFiles) -> str:
    return stored.folder.replace("rows/", "keys/", 1)


def altered_segments(stored: RowFiles) -> list[str]:
    """A segment's name ends with the start of its hash."""
    return [
        key for key in stored.files.sizes(folder_of(stored)) if f"-{(stored.files.sha256(key) or '')[:16]}." not in key
    ]
