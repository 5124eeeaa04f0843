"""The gate: one day's delivery in; accepted rows, quarantined rows and a verdict out.

The CLI, Dagster's UI, a backfill and the sensor all come through `Gate.run`.
"""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from dq_assets import status, verdict
from dq_assets.contract import Contract
from dq_assets.day.judge import LATE_DAYS, awaits_late_rows
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.findings import DayReport, Finding
from dq_assets.project import Project
from dq_assets.rows.measure import measure
from dq_assets.rows.settle import Tally
from dq_assets.sources import landing
from dq_assets.steps import arrival, decisions
from dq_assets.steps.engine import Engine, LocalEngine
from dq_assets.steps.examine import Parcel, examine
from dq_assets.steps.history import against_baseline, earlier_copies, lost_files
from dq_assets.steps.restate import restate_later_days, store_rows
from dq_assets.store import Store
from dq_assets.store.ledger import Commit
from dq_assets.store.partitions import ALL
from dq_assets.store.records import Attempt, Decision, Delivery, FeedState, Recheck

# During a long backfill, analysts see its progress this often.
VIEWS_EVERY_SECONDS = 30


class Gate:
    def __init__(
        self,
        store: Store,
        contract: Contract,
        connection: duck.Connection,
        scratch: Path,
        run_id: str,
        on_spark: bool = False,
    ) -> None:
        self.store, self.contract, self.feed = store, contract, contract.name
        self.connection, self.scratch, self.run_id = connection, scratch, run_id
        self.local = LocalEngine(store, contract, connection, scratch, self._rows_of_feed)
        self.engine: Engine = self.local
        if on_spark:
            # Imported here, so that a project on DuckDB never loads pyspark.
            from dq_assets.cluster.engine import SparkEngine

            self.engine = SparkEngine(store, contract, connection, scratch, self._rows_of_feed)
        self._views_at = time.monotonic()

    def pending(self) -> list[date]:
        return arrival.pending_days(self.store, self.contract)

    def run(self, day: date, only_if_pending: bool = False) -> DayReport:
        """Judge what has landed for a day or, if nothing new has, its archived delivery.

        With `only_if_pending`, a day that another run has dealt with meanwhile is only reported.
        """
        if not self.contract.covers(day):
            raise DqError(f"{day} is outside the days of {self.feed}. See `delivery.start` and `delivery.end`.")
        with self.turn() as state:
            archive, last = self.store.archive(self.feed), state.latest.get(day)
            landed = landing.find(self.store.project.root, self.contract, day)
            if arrival.is_new(archive, landed, last) or (not only_if_pending and arrival.mended_by_hand(landed, last)):
                delivery = arrival.take_in(archive, landed, self.scratch)
                self.judge(day, delivery, self.engine.unpack(delivery, verify=False), "run", state)
            elif last and not only_if_pending:
                self.judge_again(last, "run", state)
            elif last and day in arrival.stale_days(self.store, self.contract):
                self.judge_again(last, "replay", state)
        return status.day_report(self.store, self.contract, day)

    def judge(self, day: date, delivery: Delivery, parcel: Parcel, kind: str, state: FeedState) -> None:
        """Assess a delivery, write its rows, and let the ledger's commit publish them. The caller has its turn."""
        attempt, findings, tally = self._assess(day, delivery, parcel, kind, state)
        attempt = store_rows(self.engine, attempt, tally, remeasure=False)
        self.commit(attempt, findings, state)

    def preview(self, day: date) -> DayReport:
        """What `run` would make of a day that has landed. No attempt is recorded, and nothing is published."""
        archive = self.store.archive(self.feed)
        delivery = arrival.take_in(archive, landing.find(self.store.project.root, self.contract, day), self.scratch)
        parcel = self.engine.unpack(delivery, verify=False)
        attempt, findings, _ = self._assess(day, delivery, parcel, "run", self.store.ledger.state(self.feed))
        return DayReport(self.feed, day, attempt.verdict, attempt.counts, findings=findings)

    def _assess(
        self, day: date, delivery: Delivery, parcel: Parcel, kind: str, state: FeedState
    ) -> tuple[Attempt, list[Finding], Tally]:
        engine, contract = self.engine, self.contract
        decided = decisions.in_force(self.store.ledger, contract, day, delivery)
        upstream = {
            feed: self.store.ledger.state(feed).progress(day) for feed in self.store.project.upstream(self.feed)
        }

        # Read the files and test each row.
        found = engine.inspect(day, parcel, decided)

        # Set duplicates aside, and run the checks that need no baseline.
        earlier = earlier_copies(engine, contract, day, state) if found.tested else None
        seen = examine(engine.connection, contract, found, contract.end_of(day), earlier)

        # Compare the day with earlier ones.
        findings, profile = seen.findings, None
        if found.tested and not (parcel.manifest and parcel.manifest.lists_files):
            findings = [*findings, *lost_files(engine, contract, delivery, state.published.get(day))]
        if not seen.incomparable:
            profile = measure(engine.connection, contract, day, seen.tally.duplicates)
            compared, profile = against_baseline(engine, contract, day, state, profile, findings)
            findings = [*findings, *compared]

        # Decide. A person's release of these very bytes still counts.
        findings = verdict.apply_policy(contract, findings, seen.incomparable or "")
        outcome, standing = decisions.verdict_with(findings, decided, delivery)

        number = state.latest[day].number + 1 if day in state.latest else 1
        attempt = Attempt(
            feed=self.feed,
            day=day,
            number=number,
            kind=kind,
            verdict=outcome,
            standing=standing,
            counts=seen.tally.counts(outcome),
            contract=contract,
            delivery=delivery,
            run_id=self.run_id,
            at=datetime.now(UTC),
            tested=found.tested,
            rows="",
            profile_json=json.dumps(profile.to_json()) if profile else None,
            upstream=upstream,
        )
        return attempt, findings, seen.tally

    def judge_again(self, last: Attempt, kind: str, state: FeedState) -> None:
        self.judge(last.day, last.delivery, self.engine.unpack(last.delivery, verify=True), kind, state)

    def commit(
        self,
        attempt: Attempt,
        findings: list[Finding],
        state: FeedState,
        decision: Decision | None = None,
        recheck: list[tuple[Attempt, Recheck]] | None = None,
    ) -> None:
        """Publish an attempt whose rows are written, together with the later days that it changes."""
        after, restated, recheck = state.with_attempt(attempt), [], list(recheck or [])
        if attempt.verdict == "accepted":
            change = (state.published.get(attempt.day), attempt)
            restated = restate_later_days(self.engine, self.store.ledger, after, change)
            recheck += [(short, "late_rows") for short in self._short_days_before(attempt.day, state)]
        for later, _ in restated:
            after = after.with_attempt(later)
        retired = {a.rows for a in state.live} - {a.rows for a in after.live}
        self.store.ledger.commit(Commit(attempt, findings, restated, retired, recheck, decision))

    @contextmanager
    def turn(self) -> Iterator[FeedState]:
        """Hold the feed's lock. Afterwards, look again at the held days that the work may have freed."""
        with self.store.lock(self.feed):
            yield self.store.ledger.state(self.feed)
            while self._recheck_one():
                pass
        self.engine.rest()
        for fetched in self.scratch.glob("fetched-*"):
            fetched.unlink()
        if time.monotonic() - self._views_at > VIEWS_EVERY_SECONDS:
            self.store.publish_views()
            self._views_at = time.monotonic()

    def _recheck_one(self) -> bool:
        state = self.store.ledger.state(self.feed)
        attempt = next((attempt for attempt in state.latest.values() if attempt.recheck), None)
        if attempt is None:
            return False
        if attempt.recheck == "baseline":
            self.judge_again(attempt, "replay", state)
        elif self._is_whole(attempt, state):
            self.judge_again(attempt, "late_rows", state)
        else:
            self.store.ledger.clear_recheck(attempt)
        return True

    def _short_days_before(self, day: date, state: FeedState) -> list[Attempt]:
        recent = (a for a in state.latest.values() if day - timedelta(days=LATE_DAYS) <= a.day < day)
        held = (attempt for attempt in recent if attempt.verdict == "held")
        return [attempt for attempt in held if awaits_late_rows(self.contract, self.store.ledger.findings(attempt))]

    def _is_whole(self, short: Attempt, state: FeedState) -> bool:
        assert short.profile
        own = self.engine.comparable([short], self.contract, ALL)
        findings, _ = against_baseline(self.engine, self.contract, short.day, state, short.profile, [], own)
        return verdict.decide(verdict.apply_policy(self.contract, findings, "")) == "accepted"

    def _rows_of_feed(self, table: str, day: date) -> tuple[Contract, str] | None:
        project = self.store.project
        if table in project.broken:
            raise DqError(f"{self.feed} references {table}, whose contract does not load:\n{project.broken[table]}")
        if table not in project.feeds:
            return None
        published = self.store.ledger.state(table).published_between(date.min, day)
        return project.feeds[table], self.store.partitions.comparable(published, project.feeds[table])


@contextmanager
def open_gate(
    project: Project, feed: str, connection: duck.Connection | None = None, run_id: str | None = None
) -> Iterator[Gate]:
    """A gate for a batch of days. When it closes, however it closes, the views show what was committed."""
    contract = project.contract(feed)
    with ExitStack() as stack:
        store = stack.enter_context(Store.open(project))
        stack.callback(store.sweep, feed)
        stack.callback(store.publish_views)
        scratch = stack.enter_context(store.scratch())
        connection = connection or stack.enter_context(duck.connect())
        duck.configure(connection, scratch, project.memory_limit, contract.delivery.timezone)
        on_spark = project.settings.engine == "spark"
        yield Gate(store, contract, connection, scratch, run_id or str(uuid.uuid4()), on_spark)
