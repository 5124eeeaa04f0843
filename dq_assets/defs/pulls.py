"""For a feed with a `source`: the asset that lands its days, upstream of the gate, and its schedule."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import dagster as dg

from dq_assets.defs.failures import clear_failures
from dq_assets.defs.feed import Feed
from dq_assets.ledger.store import Store
from dq_assets.pipeline import pulling
from dq_assets.project import Project

# An API needs a while after midnight to have the whole day.
SETTLING = timedelta(hours=1)


def pull_definitions(root: Path, feed: Feed) -> dg.Definitions:
    about = "The day's records from the API, landed with a manifest. The feed's sensor then runs the gate."
    spec = feed.spec("pulled", description=about)

    @dg.multi_asset(name=f"pulled_{feed.name}", specs=[spec], backfill_policy=dg.BackfillPolicy.single_run())
    def pulled(context: dg.AssetExecutionContext) -> None:
        with clear_failures(), Store.open(Project.load(root)) as store:
            for key in context.partition_keys:
                contract = store.project.contract(feed.name)
                result = pulling.pull(store, contract, date.fromisoformat(key), context.log.info)
                context.add_asset_metadata({"fetched": result.fetched, "pages": result.pages}, partition_key=key)

    job = dg.define_asset_job(f"dq_pull_{feed.name}", [pulled], executor_def=dg.in_process_executor)

    @dg.schedule(
        name=f"{feed.name}_pull_schedule",
        description="Pulls each day an hour after it ends. A recent day that has not landed is tried again hourly.",
        cron_schedule="0 * * * *",
        execution_timezone=feed.contract.delivery.timezone,
        job=job,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        unfinished = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
        recently = context.scheduled_execution_time - timedelta(hours=12)
        if context.instance.get_run_records(
            dg.RunsFilter(job_name=job.name, statuses=unfinished, created_after=recently), limit=1
        ):
            yield dg.SkipReason("The last pull is still running.")
            return
        with Store.open(Project.load(root)) as store:
            days = pulling.days_due(
                store, store.project.contract(feed.name), context.scheduled_execution_time - SETTLING
            )
        yield from (dg.RunRequest(partition_key=str(day)) for day in days if feed.shows(day))

    return dg.Definitions(assets=[pulled], jobs=[job], schedules=[schedule])
