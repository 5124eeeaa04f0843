"""What the ledger records. Nothing here changes once it is committed."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property, lru_cache
from typing import Any, Literal

from dq_assets.checks.baseline.profile import Profile, Standing
from dq_assets.contract import Contract
from dq_assets.contract.personal import has_personal_data
from dq_assets.findings import HIDDEN, Counts, DayReport, Finding, Verdict
from dq_assets.rows.lineage import Lineage


@dataclass(frozen=True)
class Archived:
    name: str
    sha256: str


@dataclass(frozen=True)
class Delivery:
    """A day's files as they were archived."""

    files: tuple[Archived, ...]
    manifest: Archived | None = None
    # A sentence for each file that belongs to the day and is not in the archive.
    refused: tuple[str, ...] = ()
    # The members and plaintexts that an attempt found in the files, if it had to open them. These are not archived.
    contents: tuple[Archived, ...] = field(default=(), compare=False)

    @cached_property
    def digest(self) -> str:
        """It names the feed's own data alone.

        So a release outlasts a manifest that is written again, a new ciphertext, and a change to another feed's member.
        """
        return _digest(self.contents or self.files)

    @cached_property
    def archived_digest(self) -> str:
        """It stays the same however the contract opens the files."""
        return _digest(self.files)


def _digest(files: Iterable[Archived]) -> str:
    return hashlib.sha256(json.dumps([[file.name, file.sha256] for file in files]).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class FeedVersion:
    """A referenced feed as an attempt saw it. The commit is 0 if the feed had none."""

    commit: int
    contract: Contract


@dataclass(frozen=True)
class RowFile:
    key: str
    # Both are unknown for a file that format 0001 wrote.
    size: int | None = None
    sha256: str | None = None


@dataclass(frozen=True, kw_only=True)
class Stored:
    """As much of an attempt as reading its rows needs. Years of these load quickly."""

    feed: str
    day: date
    number: int
    verdict: Verdict
    counts: Counts
    contract: Contract
    contract_digest: str
    # Where its rows are. A rebuild or a sweep changes that.
    files: tuple[RowFile, ...] = ()
    # Its rows and its archived files are gone, in every state of the feed. Its counts say what it had.
    expired: bool = False


@dataclass(frozen=True)
class Shown:
    """The attempts whose rows a feed's views show, each list oldest first."""

    latest: list[Stored]
    published: list[Stored]

    @property
    def live(self) -> list[Stored]:
        both = {(attempt.day, attempt.number): attempt for attempt in [*self.published, *self.latest]}
        return [both[which] for which in sorted(both)]


@dataclass(frozen=True, kw_only=True)
class Attempt(Stored):
    """One judging of one day. With the archive, it says enough to make its rows again."""

    # run, replay, restate, late_rows, release, promote, discard or withdraw
    kind: str
    standing: Standing
    delivery: Delivery
    run_id: str
    at: datetime
    # Whether the rules ran. They do not when the columns are not the contract's.
    tested: bool
    profile_json: str | None = None
    # What each reference pointed at, by the name of its table.
    tables: Mapping[str, Archived | FeedVersion] = field(default_factory=dict)
    # Set if it is that earlier attempt's rows, less those whose key or reference no longer allows them.
    trimmed_from: int | None = None
    # It is 0 until the attempt is committed.
    commit: int = 0
    # How the digests of the key in its files were made. A rebuild changes that.
    digests: str = ""

    @property
    def profile(self) -> Profile | None:
        return _profile(self.profile_json) if self.profile_json else None


@lru_cache(maxsize=2048)
def _profile(text: str) -> Profile:
    return Profile.from_json(json.loads(text))


@dataclass(frozen=True)
class Partition:
    """Where a day stands: its latest attempt, and the one whose accepted rows are published, if any is."""

    latest: Attempt
    published: Attempt | None

    @property
    def live(self) -> list[Attempt]:
        """The attempts whose rows a view shows."""
        earlier = self.published and self.published.number != self.latest.number
        return [self.published, self.latest] if self.published and earlier else [self.latest]

    def report(self, findings: list[Finding]) -> DayReport:
        latest, shown = self.latest, self.published
        rows, number = (shown.counts.accepted, shown.number) if shown and not shown.expired else (0, None)
        report = DayReport(
            latest.feed, latest.day, latest.verdict, latest.counts, rows, findings, latest.number, number, latest.kind
        )
        return replace(report, expired=latest.expired)


@dataclass(frozen=True)
class Commit:
    """One change to one feed, which became visible whole. Numbers rise across all feeds."""

    number: int
    feed: str
    at: datetime
    # What began it: the kind of its first attempt, or contract, rename, erase, expire or upgrade.
    kind: str
    # The feed's contract from then on.
    contract: Contract
    # The partitions that it replaces.
    days: tuple[date, ...]


@dataclass(frozen=True)
class Lines:
    """Some lines of one file, and the rules that a promotion waives for them."""

    sha256: str
    lines: list[int]
    waived: list[str]


@dataclass(frozen=True)
class Decision:
    """What a person decided about a delivery, or about some of its rows."""

    feed: str
    day: date
    # The digest of the delivery that the person saw.
    delivery: str
    kind: Literal["release", "withdraw", "promote", "discard", "erase"]
    who: str
    at: datetime
    reason: str
    # Always `sheet`. A release has `checks`, `standing` and `manifest`; a withdrawal `published`, `archived` and
    # `to_attempt`; a promotion or discard `rows`, and `where` or `missing_from`; a promotion also `waived` and
    # `values`; an erasure `erasure` and `rows`.
    details: dict[str, Any]
    # The contract in whose names it was made.
    contract: Contract
    rows: tuple[Lines, ...] = ()
    commit: int = 0

    def shown_details(self, lineage: Lineage) -> dict[str, Any]:
        """The details without what a person typed about a sensitive column, or about a whole record."""
        details = dict(self.details)
        if not (lineage.today.sensitive or self.contract.sensitive):
            return details
        sensitive = lineage.sensitive(self.contract)
        if "values" in details:
            details["values"] = {
                name: HIDDEN if name in sensitive or has_personal_data(value or "") else value
                for name, value in details["values"].items()
            }
        if "where" in details and not _only_about(details["where"], {*self.contract.columns} - sensitive, sensitive):
            details["where"] = HIDDEN
        return details

    def covers(self, delivery: Delivery) -> bool:
        """A decision about rows lasts while their own file is unchanged, and any other while the whole delivery is."""
        if self.kind == "erase":
            return True
        if self.rows:
            files = delivery.contents or delivery.files
            return not {lines.sha256 for lines in self.rows}.isdisjoint(file.sha256 for file in files)
        same_files = delivery.archived_digest == self.details.get("archived")
        return same_files or delivery.digest in (self.delivery, self.details.get("published"))


def _only_about(condition: str, plain: set[str], sensitive: set[str]) -> bool:
    """Whether a condition on quarantined rows names some plain column, and nothing that can hold a sensitive value."""

    def names(some: Iterable[str]) -> bool:
        spelled = (re.escape(name.replace('"', '""')) for name in some)
        return any(re.search(rf"(?i)(?<!\w){name}(?!\w)", condition) for name in spelled)

    harmless = [*plain, "_day", "_file", "_line", "_row_id", "_failed_rules", "true"]
    whole = [*sensitive, "_payload", "_messages", "columns"]
    return names(harmless) and not names(whole) and not has_personal_data(condition)


def in_force(decision: Decision, others: Iterable[Decision], delivery: Delivery) -> bool:
    """Whether it bears on that delivery. A release and a withdrawal each end the other."""
    ending = {"release": "withdraw", "withdraw": "release"}.get(decision.kind)
    later = (other for other in others if other.day == decision.day and other.at > decision.at)
    return decision.covers(delivery) and not any(other.kind == ending and other.covers(delivery) for other in later)


@dataclass(frozen=True)
class RecordedCheck:
    """A result of `dq check --record`."""

    at: datetime
    contract_version: str
    files: list[str]
    report: DayReport
