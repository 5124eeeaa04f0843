"""The real gate on a temporary state. It reads the project's deliveries and accepted rows, and changes neither."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.findings import Finding
from dq_assets.gate import Gate
from dq_assets.project import Project
from dq_assets.sources import landing
from dq_assets.steps import arrival
from dq_assets.steps.examine import Parcel
from dq_assets.store import Store
from dq_assets.store.ledger import Ledger
from dq_assets.store.records import Attempt, Decision, Delivery, FeedState

Progress = Callable[[str], None]


class _BorrowingLedger(Ledger):
    """People's releases and promotions count here as they would in a replay."""

    def __init__(self, own: Ledger, real: Ledger) -> None:
        super().__init__(own.database)
        self._real = real

    def decisions(self, feed: str, day: date | None = None) -> list[Decision]:
        return self._real.decisions(feed, day)


class _TemporaryStore(Store):
    def publish_views(self, force: bool = False) -> None:
        """Nobody queries this state."""


class Rehearsal(Gate):
    def __init__(self, store: Store, contract: Contract, connection: duck.Connection, scratch: Path, real: Store):
        super().__init__(store, contract, connection, scratch, "rehearsal")
        self.real = real
        self.recorded = real.ledger.state(self.feed).latest
        real.files.attach(connection)

    def days(self, needed: bool = True) -> list[date]:
        """Those that are archived, or have landed whole."""
        root = self.store.project.root
        landed = (d for d in landing.days_found(root, self.contract) if landing.find(root, self.contract, d).ready)
        days = sorted(filter(self.contract.covers, {*landed, *self.recorded}))
        if days or not needed:
            return days
        where = self.contract.files_pattern + (" with its manifest" if self.contract.manifest_pattern else "")
        raise DqError(f"{self.feed} has no deliveries to try: none is archived, and none has landed at {where}.")

    def play(self, days: list[date], progress: Progress) -> None:
        for number, day in enumerate(days, 1):
            progress(f"Judging {self.feed} {day} ({number} of {len(days)})")
            with self.turn() as state:
                delivery = self._delivery(day)
                self.judge(day, delivery, self.parcel(day, delivery), "run", state)

    def judge_again(self, last: Attempt, kind: str, state: FeedState) -> None:
        self.judge(last.day, last.delivery, self.parcel(last.day, last.delivery), kind, state)

    def assess(self, day: date, parcel: Parcel, state: FeedState) -> tuple[Attempt, list[Finding]]:
        """A judgement that not even the temporary state keeps. No person's decision covers these files."""
        attempt, findings, _ = self._assess(day, Delivery(()), parcel, "run", state)
        return attempt, findings

    def parcel(self, day: date, delivery: Delivery) -> Parcel:
        archived = day in self.recorded and self.recorded[day].delivery == delivery
        archive = (self.real if archived else self.store).archive(self.feed)
        return arrival.unpack(archive, delivery, self.scratch, verify=archived)

    def _delivery(self, day: date) -> Delivery:
        """What `dq run` would judge: the archived delivery, unless a new one has landed."""
        own, last = self.store.archive(self.feed), self.recorded.get(day)
        landed = landing.find(self.store.project.root, self.contract, day)
        if last and not arrival.is_new(own, landed, last):
            return last.delivery
        return arrival.take_in(own, landed, self.scratch)

    def _rows_of_feed(self, table: str, day: date) -> tuple[Contract, str] | None:
        if super()._rows_of_feed(table, day) is None:
            return None
        theirs, state = self.store.project.feeds[table], self.real.ledger.state(table)
        if not state.latest:
            raise DqError(f"{self.feed} references {table}, which has not been run. Run `dq run {table}` first.")
        return theirs, self.real.partitions.comparable(state.published_between(date.min, day), theirs)


def _kept_in(project: Project, state: str, contract: Contract) -> Project:
    settings = project.settings.model_copy(update={"state": state, "ledger": None, "engine": "duckdb", "alerts": []})
    return replace(project, settings=settings, feeds=project.feeds | {contract.name: contract})


@contextmanager
def rehearse(project: Project, contract: Contract) -> Iterator[Rehearsal]:
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="dq-"))
        store = stack.enter_context(_TemporaryStore.open(_kept_in(project, f"{folder}/tried", contract)))
        # Opening a state creates it, so an empty one stands in where there is none.
        has_state = project.ledger_url or project.state.exists()
        real = stack.enter_context(Store.open(project if has_state else _kept_in(project, f"{folder}/none", contract)))
        store.ledger = _BorrowingLedger(store.ledger, real.ledger)
        scratch, connection = stack.enter_context(store.scratch()), stack.enter_context(duck.connect())
        duck.configure(connection, scratch, project.memory_limit, contract.delivery.timezone)
        yield Rehearsal(store, contract, connection, scratch, real)
