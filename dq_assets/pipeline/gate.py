"""The gate: one day's delivery in; accepted rows, quarantined rows and a verdict out.

The CLI, Dagster's UI, a backfill and the sensor all come through `Gate.run`, and every change ends in `Gate.commit`.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date

from dq_assets.contract import Contract
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.views import Views
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.findings import DayReport
from dq_assets.ledger.store import Store
from dq_assets.ledger.sweep import sweep
from dq_assets.pipeline import arrival, unfinished
from dq_assets.pipeline.expire import command as expiring
from dq_assets.pipeline.history import History
from dq_assets.pipeline.intake import Intake
from dq_assets.pipeline.invalidation import follower, outside_changes
from dq_assets.pipeline.judge import Judge
from dq_assets.pipeline.taking_back import take_back_as_told
from dq_assets.project import Project
from dq_assets.sources import landing
from dq_assets.status.days import day_report
from dq_assets.variables import expand, values_in

# During a long backfill, analysts see its progress this often.
VIEWS_EVERY_SECONDS = 30


class Gate:
    def __init__(self, store: Store, contract: Contract, engine: Engine, run_id: str | None = None) -> None:
        self.store, self.contract, self.feed, self.engine = store, contract, contract.name, engine
        self.run_id = run_id or str(uuid.uuid4())
        self.intake = Intake(store, contract, store.archive(self.feed), engine.local)
        self._folder, self._views_at = store.folder_of(self.feed), time.monotonic()
        self.owes_expiry = False

    def run(self, day: date, only_if_pending: bool = False) -> DayReport:
        """Judge what the day's folder holds or, if that is nothing, its archived delivery.

        With `only_if_pending`, files that have been judged are left alone, and so are days that have expired. A day
        that is too old for `retention_days` expires. If it may have current rows, it is judged first.
        """
        if day < self.contract.kept_from() and not self._may_have_current_rows(day):
            self.expire()
            if only_if_pending and not self.store.ledger.snapshot(self.feed).on(day):
                self.store.expiries.pass_over(self.contract, day)
            return self.report(day)
        with self.drafting() as judge:
            landed, partition = self.intake.landed(day), judge.draft.on(day)
            # A day that the contract has left behind can still be invalidated.
            if not (self.contract.covers(day) or (partition and only_if_pending)):
                raise DqError(f"{day} is outside the days of {self.feed}. See `delivery.start` and `delivery.end`.")
            last = partition.latest if partition else None
            asked_for = not only_if_pending and landed.ready and bool(landed.files)
            expired = last is not None and last.expired
            if asked_for or (not expired and arrival.is_new(self.intake.archive, landed, last)):
                if all(landing.at_rest([landed], patient=False)):
                    judge.add(judge.assess(day, self.intake.take_in(day, landed)), "run")
                elif asked_for:
                    raise DqError(
                        f"The files of {self.feed} {day} are still growing. Run again when the producer has finished."
                    )
            elif last and not expired:
                if (archived := self.intake.archived(last, landed)) != last.delivery:
                    judge.add(judge.assess(day, archived), "run")
                elif not only_if_pending:
                    judge.add(judge.assess(day, archived), "replay")
            self.commit(judge)
        return self.report(day)

    def _may_have_current_rows(self, day: date) -> bool:
        """For a day that is too old. If so it is judged now, and expires with the others when the gate closes."""
        contract, snapshot = self.contract, self.store.ledger.snapshot(self.feed)
        if not (contract.current and contract.covers(day)) or snapshot.on(day):
            return False
        if day in self.store.expiries.passed_over(self.feed) or not self.intake.landed(day).ready:
            return False
        if contract.snapshots and day < max(
            [*landing.days_found(self.store.project.root, contract), *snapshot.between(most=1)]
        ):
            return False
        self.owes_expiry = True
        return True

    def expire(self) -> None:
        """Expire every day that is too old. What a change of contract does to them is committed first."""
        if self.store.expiries.due(self.contract):
            with self.drafting() as judge:
                self.commit(judge)
                if days := self.store.expiries.due(self.contract):
                    expiring.expire(self.store, self.engine.local, self.contract, days)

    @contextmanager
    def drafting(self, locally: bool = False) -> Iterator[Judge]:
        """Hold the feed's lock, and give a judge with an empty draft. Nothing lasts unless it is passed to `commit`."""
        engine = self.engine.local if locally else self.engine
        with self.store.lock(self.feed), self.store.bundle_lock(self.feed), self.store.blaming_damage(), engine.scope():
            if self.store.folder_of(self.feed) != self._folder:
                raise DqError(f"{self.feed} has just been renamed. Run the command again.")
            draft = self.store.ledger.draft(self.feed)
            yield Judge(engine, self.intake, self.store.rows(self.feed, self.contract), draft, self.run_id)

    def commit(self, judge: Judge) -> None:
        """Publish the draft in one commit.

        First, every day that the draft, the contract or a referenced feed invalidates is judged again and added to it.
        """
        ledger, draft = self.store.ledger, judge.draft
        changes, cursors = outside_changes(self.store, self.contract)
        judge.changes += changes
        judge.restate_invalidated()
        take_back_as_told(judge)

        if draft.attempts or _contract_is_new(self.store, self.contract):
            kind = next((attempt.kind for attempt, _ in draft.attempts.values()), "contract")
            ledger.commit(draft, kind, self.contract)
            History(ledger.snapshot(self.feed), judge.stored, indexed=True).index.extend(self.engine.local)
        if cursors:
            ledger.advance(follower(self.feed), cursors)
        if time.monotonic() - self._views_at > VIEWS_EVERY_SECONDS:
            catch_up(Views(self.store))
            self._views_at = time.monotonic()

    def preview(self, day: date) -> DayReport:
        """What `run` would make of a day that has landed. No attempt is recorded, and nothing is published."""
        with self.drafting() as judge:
            judged = judge.assess(day, self.intake.take_in(day, self.intake.landed(day)))
            findings = judged.assessment.with_values(judge.engine, self.contract, judged.findings)
            return replace(judged.report, findings=findings)

    def report(self, day: date) -> DayReport:
        return day_report(self.store, self.contract, day)

    def pending(self) -> list[date]:
        return pending_days(self.store, self.contract)

    def invalidated(self) -> list[date]:
        """Give the days that the contract or a referenced feed has invalidated.

        If there are none, the feed notes that it has looked.
        """
        with self.drafting() as judge:
            changes, cursors = outside_changes(self.store, self.contract)
            if days := sorted(judge.invalidation.invalidated(changes)):
                return days
            if _contract_is_new(self.store, self.contract):
                self.store.ledger.commit(judge.draft, "contract", self.contract)
            self.store.ledger.advance(follower(self.feed), cursors)
            return []


def pending_days(
    store: Store, contract: Contract, patient: bool = False, waits: dict[date, str] | None = None
) -> list[date]:
    """The days that need a run: new, delivered again, invalidated, or due to expire."""
    return sorted({*arrival.new_days(store, contract, patient, waits), *invalidated_days(store, contract)})


def invalidated_days(store: Store, contract: Contract) -> list[date]:
    """The days that need a run whatever has landed: those that a change has invalidated, or that are due to expire."""
    unfinished.finish(store)
    due = store.expiries.due(contract)
    if not (any(outside_changes(store, contract)) or _contract_is_new(store, contract)):
        return due
    require_sound(store, contract)
    with store.engine(contract.delivery.timezone) as engine:
        return sorted({*due, *Gate(store, contract, engine).invalidated()})


def require_sound(store: Store, contract: Contract) -> None:
    """Refuse to judge a feed whose own stored rows, or those of a feed that it references, are damaged."""
    store.require_writable()
    for feed in [contract.name, *store.project.upstream(contract.name)]:
        if message := store.damage(feed):
            raise DqError(message)


@contextmanager
def open_gate(
    project: Project,
    feed: str,
    connection: duck.Connection | None = None,
    run_id: str | None = None,
    views: bool = True,
) -> Iterator[Gate]:
    """A gate for a batch of days. When it closes, however it closes, the views show what was committed.

    A caller that opens many in a row does without `views`, and brings them level itself.
    """
    contract = project.contract(feed)
    with ExitStack() as stack:
        store = stack.enter_context(Store.open(project))
        unfinished.finish(store)
        require_sound(store, contract)
        stack.callback(_tidy, store, feed, views)
        local = stack.enter_context(store.engine(contract.delivery.timezone, connection))
        yield (gate := Gate(store, contract, _engine(project, contract, local), run_id))
        if gate.owes_expiry:
            gate.expire()


def _contract_is_new(store: Store, contract: Contract) -> bool:
    last = store.ledger.numbered(store.ledger.snapshot(contract.name).commit)
    return last is not None and last.contract.digest != contract.digest


def _tidy(store: Store, feed: str, level: bool) -> None:
    views = Views(store)
    if level:
        catch_up(views)
    oldest_reader = views.oldest_reader()
    with store.lock(feed):
        sweep(store, feed, oldest_reader)
    # Files that have just been archived lose their erased records. A failure is for `dq run` and `dq status` to name.
    unfinished.finish(store)


def _engine(project: Project, contract: Contract, local: DuckEngine) -> Engine:
    if project.settings.engine != "spark":
        return local
    # Imported here, so that a project on DuckDB never loads pyspark.
    from dq_assets.engines.spark import engine, session, tasks

    spark = project.settings.spark
    assert spark
    secrets = tuple(value for text in [spark.master, *spark.conf.values()] for value in values_in(text))
    cluster = session.Cluster(expand(spark.master), {key: expand(value) for key, value in spark.conf.items()}, secrets)
    zone = contract.delivery.timezone
    executor = tasks.Executor(str(project.lasting), str(local.scratch), project.memory_limit, zone, tasks.release())
    return engine.SparkEngine(cluster, executor, local)
