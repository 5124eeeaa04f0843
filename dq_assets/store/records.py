"""What the ledger records."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property, lru_cache
from typing import Any, Literal

from dq_assets.contract import Contract
from dq_assets.day.profile import PastDay, Profile, Standing
from dq_assets.findings import Counts, DayReport, Verdict

# Why a held day should be looked at again: late rows may have made it whole, or the baseline has moved.
Recheck = Literal["late_rows", "baseline"]


@dataclass(frozen=True)
class Archived:
    name: str
    sha256: str


@dataclass(frozen=True)
class Delivery:
    """A day's files as they were archived."""

    files: tuple[Archived, ...]
    manifest: Archived | None = None

    @cached_property
    def digest(self) -> str:
        """Of the data files alone, so that a manifest written again does not undo a person's decisions."""
        return hashlib.sha256(json.dumps([[file.name, file.sha256] for file in self.files]).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Attempt:
    """One judging of one day. Its verdict never changes; its rows and counts do when an earlier day changes."""

    feed: str
    day: date
    number: int
    # run, replay, late_rows, release, promote or discard
    kind: str
    verdict: Verdict
    standing: Standing
    counts: Counts
    contract: Contract
    delivery: Delivery
    run_id: str
    at: datetime
    # Whether the row rules ran. They do not when the columns are not the contract's.
    tested: bool
    # The start of its Parquet files' names.
    rows: str
    # The rest of each name. A file that starts alike and is not listed was left by a task that did not count.
    files: tuple[str, ...] = ()
    # How the digests of the key in those files were made, as `key_signature` says it.
    digests: str = ""
    profile_json: str | None = None
    # How far each referenced feed had got, as its `changed`.
    upstream: dict[str, int] = field(default_factory=dict)
    recheck: Recheck | None = None
    # Rises with every change to the feed, so that alerts and Dagster can each keep a cursor.
    changed: int = 0

    @property
    def file_keys(self) -> list[str]:
        return [f"{self.rows}.{ending}" for ending in self.files]

    @property
    def profile(self) -> Profile | None:
        return _profile(self.profile_json) if self.profile_json else None


@lru_cache(maxsize=2048)
def _profile(text: str) -> Profile:
    return Profile.from_json(json.loads(text))


@dataclass(frozen=True)
class Decision:
    """What a person decided about one delivery. It lapses when the delivery's bytes change."""

    feed: str
    day: date
    delivery: str
    kind: Literal["release", "promote", "discard"]
    who: str
    at: datetime
    reason: str
    # Always `sheet`. release: `checks`, `standing`, `manifest`. promote and discard: `where`, `rows`, `places`;
    # promote also the other fields of a `Promotion`.
    details: dict[str, Any]


@dataclass(frozen=True)
class RecordedCheck:
    """A result of `dq check --record`."""

    at: datetime
    contract_version: str
    files: list[str]
    report: DayReport


@dataclass(frozen=True)
class FeedState:
    """Each day's latest attempt, and the latest accepted one, which is the one published. Both are oldest first."""

    latest: dict[date, Attempt]
    published: dict[date, Attempt]

    def with_attempt(self, attempt: Attempt) -> "FeedState":
        def put(attempts: dict[date, Attempt]) -> dict[date, Attempt]:
            current = attempts.get(attempt.day)
            newer = current is None or current.number <= attempt.number
            return dict(sorted((attempts | {attempt.day: attempt}).items())) if newer else attempts

        return FeedState(put(self.latest), put(self.published) if attempt.verdict == "accepted" else self.published)

    @property
    def live(self) -> list[Attempt]:
        """The attempts whose rows a view shows, by day and number."""
        by_number = {(a.day, a.number): a for a in [*self.latest.values(), *self.published.values()]}
        return [by_number[key] for key in sorted(by_number)]

    def history(self, before: date, days: int = 400) -> list[PastDay]:
        standing = [self.published.get(day, latest) for day, latest in self.latest.items() if day < before]
        return [PastDay(a.day, profile, a.standing) for a in standing[-days:] if (profile := a.profile)]

    def published_between(self, first: date, last: date) -> list[Attempt]:
        return [attempt for day, attempt in self.published.items() if first <= day <= last]

    def progress(self, day: date) -> int:
        """Rises whenever the rows published up to a day change."""
        return max((attempt.changed for attempt in self.published_between(date.min, day)), default=0)
