"""Runs made in this process and recorded in Dagster, for the command line."""

import io
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass, field
from datetime import date, datetime

import dagster as dg

from dq_assets.defs import internals
from dq_assets.defs.activity import DBT, at_work, take_stock
from dq_assets.defs.batch import COMMAND_TAG
from dq_assets.defs.build import gate_definitions
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.erasure import clear_copies
from dq_assets.defs.failures import raise_unless_made
from dq_assets.defs.feed import Feed, known_days
from dq_assets.defs.instance import open_instance
from dq_assets.defs.jobs import request_days
from dq_assets.defs.publishing import publish_and_record
from dq_assets.defs.record import unrecorded_days
from dq_assets.destinations import alerts, destination
from dq_assets.destinations.views import Views
from dq_assets.errors import DqError, Unavailable
from dq_assets.findings import DayReport
from dq_assets.ledger.store import Store
from dq_assets.ledger.values import with_values
from dq_assets.pipeline import unfinished
from dq_assets.pipeline.gate import VIEWS_EVERY_SECONDS, invalidated_days, open_gate, pending_days, require_sound
from dq_assets.project import Project
from dq_assets.status import days as status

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


def run(
    project: Project, feeds: Sequence[str], span: tuple[date, date] | None, on_progress: Progress, dbt: bool = True
) -> Outcome:
    """Gate the feeds' days in a span, or else their pending days. Then bring every destination level.

    A feed or a destination that fails stops no other. Without Dagster, the days are judged all the same.
    """
    outcome = Outcome()
    with Store.open(project) as store, ExitStack() as stack:
        store.require_writable()
        runner = _Runner(store, None, on_progress)
        unfinished.finish(store)
        with _noting(outcome):
            runner.instance = stack.enter_context(open_instance(store))
        runner.busy_feeds()
        # The views show what was committed even if the run is interrupted.
        stack.callback(destination.catch_up, Views(store))
        views_at = time.monotonic()
        for name, contract in project.feeds.items():
            if time.monotonic() - views_at > VIEWS_EVERY_SECONDS:
                destination.catch_up(Views(store))
                views_at = time.monotonic()
            with _noting(outcome):
                if name not in feeds and any(map(store.damage, [name, *project.upstream(name)])):
                    continue
                require_sound(store, contract)
                feed = Feed.load(store, contract)
                if name in feeds and span:
                    runner.gate(feed, _days_in(store, feed, span, alone=len(feeds) == 1), False, outcome)
                waiting = pending_days if name in feeds and not span else invalidated_days
                try:
                    runner.gate(feed, waiting(store, contract), True, outcome)
                except Unavailable:
                    # Days expire even if the producer's server is gone.
                    if due := store.expiries.due(contract):
                        runner.gate(feed, due, True, outcome)
                    raise
        outcome.mistakes += filter(None, [*unfinished.finish(store), destination.catch_up(Views(store))])
        outcome.mistakes += publish_and_record(store, runner.instance, on_progress)
        alerts.announce(store, set(project.feeds) - runner.busy_feeds())
        with _noting(outcome):
            outcome.built_dbt = dbt and runner.build_dbt()
        outcome.mistakes += clear_copies(store, runner.instance, on_progress)
        if DbtProject(store).error:
            alerts.announce(store)
    return outcome


def catch_up(project: Project, on_progress: Progress, dbt: bool = True) -> None:
    """After a repair: judge the days that it invalidates in other feeds, and bring every destination level."""
    run(project, [], None, on_progress, dbt).raise_mistakes()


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
    instance: dg.DagsterInstance | None
    on_progress: Progress

    def busy_feeds(self) -> set[str]:
        return take_stock(self.instance, self.store) if self.instance else set()

    def gate(self, feed: Feed, days: list[date], only_if_pending: bool, outcome: Outcome) -> None:
        if not days and not (self.instance and unrecorded_days(self.instance, self.store, feed)):
            return
        ledger = self.store.ledger
        before = ledger.snapshot(feed.name).commit
        try:
            if self.instance:
                self._execute(
                    gate_definitions(self.store.project, [feed]), request_days(feed, days, only_if_pending), feed.name
                )
            else:
                with open_gate(self.store.project, feed.name, views=False) as gate:
                    for day in days:
                        gate.run(day, only_if_pending)
        except DqError:
            days = []
            raise
        finally:
            # A day that was restated on the way is reported too, since it may now be held.
            if days := [*days, *(day for commit in ledger.commits(feed.name, after=before) for day in commit.days)]:
                days = sorted({*days, *(report.day for report in outcome.reports.get(feed.name, []))})
                reports = [status.day_report(self.store, feed.contract, day) for day in days]
                outcome.reports[feed.name] = with_values(self.store, reports)

    def build_dbt(self) -> bool:
        dbt = DbtProject(self.store)
        if not (self.instance and dbt.exists and dbt.is_behind()):
            return False
        if damage := next(filter(None, map(self.store.damage, self.store.contracts())), None):
            raise DqError(damage)
        self.on_progress("Reading the dbt project")
        # Slower to import than Dagster itself.
        from dq_assets.defs.dbt.assets import dbt_definitions, request_build
        from dq_assets.defs.dbt.target import choose_target

        # dagster-dbt repeats dbt's log on stdout. It is also in the state folder.
        with redirect_stdout(io.StringIO()):
            definitions = dbt_definitions(self.store)
            if choose_target(dbt).awaited:
                # That destination's own message says why.
                return False
            if definitions.jobs:
                self._execute(definitions, request_build(), DBT)
            else:
                # A project with no models has no job.
                list(destination.follow(dbt))
        return True

    def _execute(self, definitions: dg.Definitions, request: dg.RunRequest, subject: str) -> None:
        assert request.job_name and self.instance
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
