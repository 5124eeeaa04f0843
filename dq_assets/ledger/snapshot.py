"""A feed as it stood after some commit, and a draft of the next commit on top of that."""

from collections.abc import Collection, Iterable
from datetime import date
from itertools import groupby
from typing import TYPE_CHECKING

from dq_assets.findings import Finding
from dq_assets.ledger.records import Attempt, Decision, Partition

if TYPE_CHECKING:
    from dq_assets.ledger.ledger import Ledger


def stretches(days: Iterable[date]) -> list[tuple[date, date]]:
    """The first and last day of each unbroken run. Asking for these reads no other days, in few queries."""
    runs = groupby(enumerate(sorted(set(days))), lambda pair: pair[1].toordinal() - pair[0])
    return [(some[0][1], some[-1][1]) for some in (list(run) for _, run in runs)]


class Snapshot:
    """Later commits never change it. Each question reads only the days that it asks about."""

    def __init__(self, ledger: "Ledger", feed: str, commit: int) -> None:
        self.ledger, self.feed, self.commit = ledger, feed, commit

    def between(
        self, first: date = date.min, last: date = date.max, most: int | None = None, since: int = 0
    ) -> dict[date, Partition]:
        """Give the judged days in a range, oldest first.

        `most` keeps only that many of the last days, and `since` only those that were replaced after that commit.
        """
        return self.ledger.partitions(self.feed, self.commit, first, last, most, since)

    def on(self, day: date) -> Partition | None:
        return self.between(day, day).get(day)

    def among(self, days: Collection[date]) -> list[Partition]:
        return [partition for first, last in stretches(days) for partition in self.between(first, last).values()]

    def published(self, first: date = date.min, last: date = date.max) -> list[Attempt]:
        return [partition.published for partition in self.between(first, last).values() if partition.published]

    def live(self, first: date = date.min, last: date = date.max) -> list[Attempt]:
        """The attempts whose rows a view shows."""
        return [attempt for partition in self.between(first, last).values() for attempt in partition.live]

    def expired(self, first: date = date.min, last: date = date.max) -> set[date]:
        """The days in a range whose published attempt has expired."""
        return set(self.ledger.expired(self.feed, self.commit, first, last))

    def findings(self, attempt: Attempt) -> list[Finding]:
        return self.ledger.findings(attempt)


class Draft(Snapshot):
    """New attempts and decisions. They count in what it answers, and nobody else sees them until they are committed."""

    def __init__(self, ledger: "Ledger", feed: str, commit: int) -> None:
        super().__init__(ledger, feed, commit)
        self.partitions: dict[date, Partition] = {}
        self.attempts: dict[tuple[date, int], tuple[Attempt, list[Finding]]] = {}
        self.decided: list[Decision] = []

    def add(self, attempt: Attempt, findings: list[Finding]) -> Partition:
        """An accepted attempt is published. A held one leaves what is published as it is."""
        before = self.on(attempt.day)
        published = attempt if attempt.verdict == "accepted" else before.published if before else None
        self.partitions[attempt.day] = Partition(attempt, published)
        self.attempts[attempt.day, attempt.number] = attempt, findings
        return self.partitions[attempt.day]

    def unpublish(self, partition: Partition) -> Partition:
        self.partitions[partition.latest.day] = Partition(partition.latest, None)
        return self.partitions[partition.latest.day]

    def between(
        self, first: date = date.min, last: date = date.max, most: int | None = None, since: int = 0
    ) -> dict[date, Partition]:
        own = {day: partition for day, partition in self.partitions.items() if first <= day <= last}
        return dict(sorted((super().between(first, last, most, since) | own).items())[-(most or 0) :])

    def expired(self, first: date = date.min, last: date = date.max) -> set[date]:
        own = {day for day, now in self.partitions.items() if now.published and now.published.expired}
        return super().expired(first, last) - self.partitions.keys() | {day for day in own if first <= day <= last}

    def findings(self, attempt: Attempt) -> list[Finding]:
        return super().findings(attempt) if attempt.commit else self.attempts[attempt.day, attempt.number][1]

    def decisions(self, day: date) -> list[Decision]:
        return [*self.ledger.decisions(self.feed, day), *(made for made in self.decided if made.day == day)]
