"""Runs made in this process and recorded in Dagster, for the command line."""

import io
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from datetime import date, datetime

import dagster as dg

from dq_assets import alerts, status
from dq_assets.defs import internals
from dq_assets.defs.activity import DBT, at_work, take_stock
from dq_assets.defs.batch import COMMAND_TAG
from dq_assets.defs.build import gate_definitions
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.failures import raise_unless_made
from dq_assets.defs.feed import Feed, known_days
from dq_assets.defs.instance import open_instance
from dq_assets.defs.jobs import request_days
from dq_assets.defs.record import unrecorded_days
from dq_assets.errors import DqError
from dq_assets.findings import DayReport
from dq_assets.project import Project
from dq_assets.steps import arrival
from dq_assets.store import Store

Progress = Callable[[str], None]
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass
class Outcome:
    # Where each day that was run stands at the end, by feed.
    reports: dict[str, list[DayReport]] = field(default_factory=dict)
    built_dbt: bool = False
    # What could not be done. Everything else was.
    mistakes: list[str] = field(default_factory=list)

    def raise_mistakes(self) -> None:
        if self.mistakes:
            raise DqError("\n".join(dict.fromkeys(self.mistakes)))


def run(project: Project, feeds: Sequence[str], span: tuple[date, date] | None, on_progress: Progress) -> Outcome:
    """Gate the feeds' days in a span, or else their pending days. Then bring everything downstream level."""
    outcome = Outcome()
    with Store.open(project) as store, open_instance(store) as instance:
        runner = _Runner(store, instance, on_progress)
        take_stock(instance, store)
        # A run killed after its last commit has left the views behind.
        store.publish_views()
        for name, contract in project.feeds.items():
            with _noting(outcome):
                feed = Feed.load(store, contract)
                if name not in feeds:
                    runner.gate(feed, arrival.stale_days(store, contract), True, outcome)
                elif span is None:
                    runner.gate(feed, arrival.pending_days(store, contract), True, outcome)
                else:
                    runner.gate(feed, _days_in(store, feed, span, alone=len(feeds) == 1), False, outcome)
                    runner.gate(feed, arrival.stale_days(store, contract), True, outcome)
        alerts.announce(store, set(project.feeds) - take_stock(instance, store))
        with _noting(outcome):
            outcome.built_dbt = runner.build_dbt()
    return outcome


def catch_up(project: Project, on_progress: Progress) -> None:
    """After a repair: judge dependent feeds' stale days, record every change in Dagster, alert, and rebuild dbt."""
    run(project, [], None, on_progress).raise_mistakes()


@contextmanager
def _noting(outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except DqError as error:
        outcome.mistakes.append(str(error))


def _days_in(store: Store, feed: Feed, span: tuple[date, date], alone: bool) -> list[date]:
    """An open end stops at the first or last delivery. No range reaches past both today and the last delivery."""
    contract, (first, last) = feed.contract, span
    if first != last:
        known, today = known_days(store, contract), datetime.now(contract.zone).date()
        first = min(known, default=date.max) if first == date.min else max(first, min([feed.first_day, *known]))
        last = max(known, default=date.min) if last == date.max else min(last, max([today, *known]))
    days = list(filter(contract.covers, status.days_between(first, last)))
    if alone and not days:
        raise DqError(
            f"{feed.name} has no such days. See `dq status {feed.name}`, `delivery.start` and `delivery.end`."
        )
    return days


@dataclass
class _Runner:
    store: Store
    instance: dg.DagsterInstance
    on_progress: Progress

    def gate(self, feed: Feed, days: list[date], only_if_pending: bool, outcome: Outcome) -> None:
        if not days and not unrecorded_days(self.instance, self.store, feed):
            return
        before = self.store.ledger.progress().get(feed.name, 0)
        try:
            request = request_days(feed, days, only_if_pending)
            self._execute(gate_definitions(self.store.project, [feed]), request, feed.name)
        except DqError:
            days = [a.day for a in self.store.ledger.attempts(feed.name, changed_after=before) if a.day in days]
            raise
        finally:
            if days:
                days = sorted({*days, *(report.day for report in outcome.reports.get(feed.name, []))})
                outcome.reports[feed.name] = [status.day_report(self.store, feed.contract, day) for day in days]

    def build_dbt(self) -> bool:
        dbt = DbtProject(self.store)
        if not (dbt.exists and dbt.is_behind()):
            return False
        self.on_progress("Reading the dbt project")
        # Slower to import than Dagster itself.
        from dq_assets.defs.dbt.assets import dbt_definitions, request_build

        # dagster-dbt repeats dbt's log on stdout. It is also in the state folder.
        with redirect_stdout(io.StringIO()):
            self._execute(dbt_definitions(self.store), request_build(), DBT)
        return True

    def _execute(self, definitions: dg.Definitions, request: dg.RunRequest, subject: str) -> None:
        assert request.job_name
        job, run_id = definitions.resolve_job_def(request.job_name), str(uuid.uuid4())
        if subject == DBT:
            self.on_progress("Building dbt")
        else:
            internals.listen(self.instance, run_id, self.on_progress)
        tags = {**request.tags, COMMAND_TAG: "true"}
        with at_work(self.store, subject, run_id):
            result = job.execute_in_process(
                {**request.run_config, **_QUIET},
                self.instance,
                raise_on_error=False,
                run_id=run_id,
                tags=tags,
            )
        raise_unless_made(result)
