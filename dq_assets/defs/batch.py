"""One run's work on a feed: take its days through the gate in order, then record where they ended."""

import time
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource
from pydantic import Field

from dq_assets.defs import internals
from dq_assets.defs.activity import at_work
from dq_assets.defs.evaluations import Evaluations
from dq_assets.defs.failures import UNAVAILABLE_TAG, clear_failures, data_failed
from dq_assets.defs.feed import Feed
from dq_assets.defs.metadata import of_day
from dq_assets.defs.naming import Naming
from dq_assets.defs.publishing import publish_and_record
from dq_assets.defs.record import Recording, unrecorded_days
from dq_assets.destinations import alerts
from dq_assets.destinations.destination import follow
from dq_assets.engines import duck
from dq_assets.errors import DqError, Unavailable
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.store import Store
from dq_assets.pipeline.gate import Gate, open_gate
from dq_assets.project import Project
from dq_assets.status.days import day_report, why_expired

# Under a key of our own, so that it cannot clash with a user's `duckdb`.
RESOURCES = {"dq_engine": DuckDBResource(database=":memory:", connection_config=duck.CONFIG)}
# On a run that the command line made. It publishes and sends one digest itself, when all its runs have ended.
COMMAND_TAG = "dq/command"
# Dagster itself takes a daemon for dead after this long without a heartbeat.
DAEMON_GONE_SECONDS = 1800


class Days(dg.Config):
    days: list[str] | None = Field(default=None, description="The days to judge. Default: the run's partitions.")
    only_if_pending: bool = Field(default=False, description="Leave alone a day whose delivery is already judged.")

    def judge(self, context: dg.OpExecutionContext, gate: Gate, partitions: list[date]) -> None:
        days = partitions if self.days is None else sorted(map(parse_day, self.days))
        for position, day in enumerate(days, 1):
            context.log.info(f"Judging {gate.feed} {day} ({position} of {len(days)})")
            if (report := gate.run(day, self.only_if_pending)).expired:
                context.log.info(f"{day} has expired. {why_expired(gate.contract, day, bool(report.attempt))}")
            elif report.kind == "replay" and not self.only_if_pending:
                context.log.info(f"The folder of {day} has no whole delivery, so the archived one was judged")


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise DqError(f"`{text}` is not a day. Write it like 2026-09-12.") from None


def run_batch(
    context: dg.OpExecutionContext,
    root: Path,
    name: str,
    naming: Naming,
    work: Callable[[Gate], object],
    partitions: list[date],
    whole_feed: bool,
) -> Iterator[dg.MaterializeResult[None]]:
    """Days are recorded at the end, because a later one can release or restate an earlier one.

    With `whole_feed`, the run answers for every day that Dagster has not heard of, and fails if one is held.
    """
    with clear_failures():
        # Loaded again, so that a contract edited since the definitions were loaded is the one that counts.
        project = Project.load(root)
        contract, mistake = project.contract(name), None
        # `dq run` brings the views level after its feeds. A daemon starts what reads them as soon as a day is recorded.
        views = COMMAND_TAG not in context.run.tags or _has_daemon(context.instance)
        with Store.open(project) as store, at_work(store, name, context.run.run_id):
            try:
                with (
                    context.resources.dq_engine.get_connection() as connection,
                    open_gate(project, name, connection, context.run.run_id, views) as gate,
                ):
                    work(gate)
            except DqError as error:
                mistake, partitions = error, []
                if isinstance(error, Unavailable):
                    context.instance.add_run_tags(context.run.run_id, {UNAVAILABLE_TAG: "true"})
            if COMMAND_TAG not in context.run.tags:
                troubles = publish_and_record(store, context.instance, context.log.info, naming)
                for trouble in [*troubles, *alerts.announce(store, [name])]:
                    context.log.warning(trouble)
            feed = Feed.load(store, contract, naming)
            recording = Recording(context, store, feed, partitions, _others(context, store, feed, whole_feed))
            yield from follow(recording, force=True)
        if mistake:
            raise mistake
    if recording.failed:
        raise data_failed(feed, recording.failed)


def show_checks(context: dg.OpExecutionContext, root: Path, feed: Feed) -> None:
    """Answer "Execute all", which selects checks and no day, with the findings of the feed's newest day."""
    with clear_failures(), Store.open(Project.load(root)) as store:
        newest = [now.latest for now in store.ledger.snapshot(feed.name).between(most=1).values()]
        if not newest or newest[0].expired:
            context.log.info(f"{feed.name} has no day that is judged and kept, so its checks have nothing to show.")
            return
        report = day_report(store, feed.contract, newest[0].day)
    context.log.info(
        f"These are the findings of {report.day}, the newest day of {feed.name}. "
        "Checks run only with the gate: to judge a day again, materialize it."
    )
    Evaluations(context, feed, []).write_selected(report, of_day(report, feed))


def _has_daemon(instance: dg.DagsterInstance) -> bool:
    return any(time.time() - beat.timestamp < DAEMON_GONE_SECONDS for beat in instance.get_daemon_heartbeats().values())


def _others(context: dg.OpExecutionContext, store: Store, feed: Feed, whole_feed: bool) -> list[date]:
    """A person's run of one day must not fail for another, and a backfill must not count days that it did not ask for.

    The feed's sensor records what they leave.
    """
    if internals.in_backfill(context.run):
        return []
    days = unrecorded_days(context.instance, store, feed)
    held = set() if whole_feed else set(Overview(store.ledger, feed.name).held())
    return [day for day in days if day not in held]
