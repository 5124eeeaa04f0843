"""What a feed's other days mean for the one that is assessed."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from dq_assets.checks.baseline.days import NEW_NORMALS
from dq_assets.checks.baseline.profile import PastDay
from dq_assets.checks.baseline.spill import LATE_DAYS
from dq_assets.checks.check import Neighbour
from dq_assets.engines import duck, sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.ledger.key_index import KeyIndex
from dq_assets.ledger.records import Attempt, Partition
from dq_assets.ledger.row_files import ACCEPTED, RowFiles
from dq_assets.ledger.snapshot import Snapshot
from dq_assets.rows.digests import Digests
from dq_assets.steps.profile_changes import Earlier
from dq_assets.steps.submission import bytes_fingerprint, files_read

# A day is compared with at most this many days before it.
DAYS_BACK = 400
DAY = timedelta(days=1)
# So many days on each side are asked how they wrote their values.
HABIT_DAYS = 14


class History:
    def __init__(self, snapshot: Snapshot, stored: RowFiles, indexed: bool) -> None:
        self.snapshot, self.stored, self.contract = snapshot, stored, stored.contract
        self.index = KeyIndex(stored, snapshot, indexed)

    def accepted_rows(self, engine: Engine, attempts: list[Attempt]) -> Relation:
        return self.stored.on(engine, self.stored.comparable, attempts, ACCEPTED)

    def sharing_keys(self, engine: Engine, keys: Relation, first: date, last: date) -> Relation | None:
        """The accepted rows of those days in a range that may have one of these `_key`s."""
        days = self.index.days_with(engine, keys, first, last) if self.contract.key else []
        sharing = [partition.published for partition in self.snapshot.among(days) if partition.published]
        return self.accepted_rows(engine, sharing) if sharing else None

    def earlier_copies(self, engine: Engine, day: date, keys: Relation) -> Relation | None:
        """Rows that were accepted within the day's lookback, and may share a key with its own."""
        return self.sharing_keys(engine, keys, self.contract.looks_back_to(day), day - DAY)

    def versions_before(self, day: date) -> Relation:
        """In a feed of updates, the versions that earlier days accepted, as a relation for DuckDB."""
        return self.stored.versions(self.snapshot.published(last=day - DAY), ACCEPTED)

    def expired_keys(self, first: date, last: date) -> list[Digests]:
        """What stands for the expired rows within the lookback of the days in a range."""
        if not (self.contract.key and self.stored.remnants.of("keys")):
            return []
        return self.stored.remnants.digests(
            "keys", self.snapshot.expired(self.contract.looks_back_to(first), last - DAY)
        )

    def later_rows(self, engine: Engine, day: date) -> Relation | None:
        """The accepted rows of the days whose files can still bring late rows for this one."""
        later = self.snapshot.published(day + DAY, day + LATE_DAYS * DAY)
        return self.accepted_rows(engine, later) if later else None

    def earlier_snapshot(self, engine: Engine, before: list[Partition]) -> Earlier | None:
        """In a feed of snapshots, the last of these days that was published and not merely released."""
        sound = [p.published for p in before if p.published and p.published.standing != "released"]
        last = next((attempt for attempt in reversed(sound) if attempt.counts.accepted), None)
        last = None if last and last.expired else last
        return Earlier(last.day, self.accepted_rows(engine, [last])) if last and self.contract.of_snapshots else None

    def before(self, day: date) -> list[Partition]:
        return list(self.snapshot.between(last=day - DAY, most=DAYS_BACK).values())

    def published_lately(self, day: date, days: int) -> list[Attempt]:
        """The published attempts among so many judged days before this one, oldest first."""
        recent = self.snapshot.between(last=day - DAY, most=days).values()
        return [partition.published for partition in recent if partition.published]

    def published_soon(self, day: date, days: int) -> list[Attempt]:
        """The published attempts of so many days after this one, oldest first."""
        return self.snapshot.published(day + DAY, day + min(days * DAY, date.max - day))

    def habits_near(self, day: date, habit: str) -> Iterator[tuple[date, Any]]:
        """What the findings of published days recorded under that key: those before, newest first, then those after."""
        for attempt in [*reversed(self.published_lately(day, HABIT_DAYS)), *self.published_soon(day, HABIT_DAYS)]:
            findings = self.snapshot.findings(attempt)
            yield from ((attempt.day, found.evidence[habit]) for found in findings if habit in found.evidence)

    def after(self, day: date) -> list[Partition]:
        return list(self.snapshot.between(day + DAY, day + min(DAYS_BACK * DAY, date.max - day)).values())


def past_days(partitions: list[Partition]) -> list[PastDay]:
    standing = (partition.published or partition.latest for partition in partitions)
    return [PastDay(attempt.day, profile, attempt.standing) for attempt in standing if (profile := attempt.profile)]


def neighbours(partitions: list[Partition], held_too: bool) -> list[Neighbour]:
    """A day that is held counts too where its file may have been sent again under another day's name."""
    attempts = [attempt for partition in partitions for attempt in partition.live]
    return [
        Neighbour(a.day, fingerprints(a), a.verdict == "accepted", a.standing in NEW_NORMALS, file_hashes(a))
        for a in attempts
        if a.counts.accepted or (held_too and a.verdict == "held")
    ]


def rows_fingerprint(engine: Engine, rows: Relation) -> str:
    """A malformed record has no values to tell it by. Without any other, the fingerprint is empty."""
    total = engine.scalar(f"SELECT {sql.CONTENT_SUM} FROM {rows} WHERE _malformed IS NULL")
    return f"{duck.hashing()}:{total}" if total is not None else ""


def fingerprints(attempt: Attempt) -> frozenset[str]:
    """That of the bytes still serves when the contract's columns have changed since."""
    of_rows = attempt.profile.fingerprint if attempt.profile else ""
    return frozenset(filter(None, [of_rows, bytes_fingerprint(files_read(attempt))]))


def file_hashes(attempt: Attempt) -> frozenset[str]:
    return frozenset(file.sha256 for file in files_read(attempt))
