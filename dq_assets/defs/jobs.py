"""The jobs that gate days, and the run that a list of days calls for."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import dagster as dg

from dq_assets.defs import internals
from dq_assets.defs.assets import op_name
from dq_assets.defs.batch import RESOURCES, Days, run_batch
from dq_assets.defs.feed import Feed, stages_of
from dq_assets.defs.naming import Naming

CATCH_UP_JOB = "dq_catch_up"
FEED_TAG = "dq/feed"
_CATCH_UP_OP = "dq_judge_and_record"


class FeedDays(Days):
    feed: str


def job_name(feed: str) -> str:
    return f"dq_run_{feed}"


def feed_job(feed: Feed) -> Any:
    return dg.define_asset_job(
        job_name(feed.name),
        # The checks run all the same. Selected, each would cost two more events a run and an evaluation a day.
        dg.AssetSelection.assets(*map(feed.key, stages_of(feed.contract))).without_checks(),
        description=f"Take days of {feed.name} through the gate, in date order.",
        executor_def=dg.in_process_executor,
        run_tags={FEED_TAG: feed.name},
    )


def catch_up_job(root: Path, naming: Naming) -> dg.JobDefinition:
    @dg.op(name=_CATCH_UP_OP, out={}, required_resource_keys=set(RESOURCES))
    def judge_and_record(context: dg.OpExecutionContext, config: FeedDays) -> Iterator[Any]:
        yield from run_batch(context, root, config.feed, naming, lambda gate: config.judge(context, gate, []), [], True)

    @dg.job(name=CATCH_UP_JOB, executor_def=dg.in_process_executor)
    def catch_up() -> None:
        """Judge any days of a feed, partitions or not, and record whatever the ledger has that Dagster has not."""
        judge_and_record()

    return catch_up


def request_days(feed: Feed, days: Sequence[date], only_if_pending: bool, as_assets: bool = True) -> dg.RunRequest:
    """One run for all the days, so that they go in order. Its partitions are their first unbroken stretch."""
    config = {"days": list(map(str, days)), "only_if_pending": only_if_pending}
    shown = set(filter(feed.shows, days))
    if not (shown and as_assets):
        run_config = {"ops": {_CATCH_UP_OP: {"config": config | {"feed": feed.name}}}}
        return dg.RunRequest(job_name=CATCH_UP_JOB, run_config=run_config, tags={FEED_TAG: feed.name})
    first = min(shown)
    *_, last = takewhile(shown.__contains__, (first + timedelta(days=offset) for offset in count()))
    return dg.RunRequest(
        job_name=job_name(feed.name),
        run_config={"ops": {op_name(feed.name): {"config": config}}},
        tags={FEED_TAG: feed.name} | internals.range_tags(str(first), str(last)),
    )


def days_requested(run: dg.DagsterRun) -> set[date]:
    ops: Any = run.run_config.get("ops", {})
    return {date.fromisoformat(day) for op in ops.values() for day in op.get("config", {}).get("days") or []}
