"""Our uses of Dagster's private interface. The page on Dagster and dbt lists the rest. Read both before an upgrade."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)
from dagster._core.events import AssetMaterializationPlannedData
from dagster._core.storage.local_compute_log_manager import LocalComputeLogManager
from dagster._core.storage.noop_compute_log_manager import NoOpComputeLogManager
from dagster._core.storage.partition_status_cache import AssetPartitionStatus as Status
from dagster._core.storage.partition_status_cache import get_and_update_asset_status_cache_value
from dagster._core.storage.tags import (
    ASSET_PARTITION_RANGE_END_TAG,
    ASSET_PARTITION_RANGE_START_TAG,
    BACKFILL_ID_TAG,
    PARTITION_NAME_TAG,
)
from dagster.components.utils.translation import TranslationFnResolver

from dq_assets.defs.event_log import EventLog
from dq_assets.status.days import days_between

__all__ = ["Status", "Target", "TranslationFnResolver"]

_IDENTITY = "dq_instance"


def range_tags(first: str, last: str) -> dict[str, str]:
    if first == last:
        return {PARTITION_NAME_TAG: first}
    return {ASSET_PARTITION_RANGE_START_TAG: first, ASSET_PARTITION_RANGE_END_TAG: last}


def in_backfill(run: dg.DagsterRun) -> bool:
    return BACKFILL_ID_TAG in run.tags


def target(instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str | None) -> Target | None:
    """A check that does not point at its partition's latest materialization drops out of the check's status."""
    wanted = dg.AssetRecordsFilter(asset, asset_partitions=[partition] if partition else None)
    for record in instance.fetch_materializations(wanted, limit=1).records:
        return Target(storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp)
    return None


def plan(context: dg.OpExecutionContext, asset: dg.AssetKey, partition: str) -> None:
    """A partition is red only if a run planned it, did not materialize it, and failed."""
    step = context.get_step_execution_context().step.key
    planned = AssetMaterializationPlannedData(asset, partition=partition)
    event = dg.DagsterEvent.build_asset_materialization_planned_event(context.job_name, step, planned)
    context.instance.report_dagster_event(event, context.run.run_id)


def colours(
    instance: dg.DagsterInstance, asset: dg.AssetKey, partitions: dg.DailyPartitionsDefinition
) -> dict[date, Status]:
    """The days that are not blank. `get_status_by_partition` says the same, but takes a second for ten years."""
    found: dict[date, Status] = {}
    if cached := get_and_update_asset_status_cache_value(instance, asset, partitions):
        subsets: dict[Status, Any] = {
            Status.MATERIALIZED: cached.deserialize_materialized_partition_subsets(partitions),
            Status.FAILED: cached.deserialize_failed_partition_subsets(partitions),
            Status.IN_PROGRESS: cached.deserialize_in_progress_partition_subsets(partitions),
        }
        for colour, subset in subsets.items():
            for window in subset.included_time_windows:
                found |= dict.fromkeys(days_between(window.start.date(), window.end.date())[:-1], colour)
    return found


def last_evaluations(instance: dg.DagsterInstance, keys: list[dg.AssetCheckKey]) -> list[dg.AssetCheckEvaluation]:
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys).values()
    return [record.evaluation for record in records if isinstance(record.evaluation, dg.AssetCheckEvaluation)]


def never_wiped(instance: dg.DagsterInstance, keys: list[dg.AssetKey]) -> set[dg.AssetKey]:
    """Those of the assets that Dagster knows, and of which it has forgotten nothing."""
    entries = (record.asset_entry for record in instance.get_asset_records(keys))
    return {e.asset_key for e in entries if not (e.asset_details and e.asset_details.last_wipe_timestamp)}


def log_check(context: dg.OpExecutionContext, evaluation: dg.AssetCheckEvaluation) -> None:
    """Dagster takes an evaluation here, though its annotation leaves that out."""
    context.log_event(evaluation)  # type: ignore[arg-type]


def checks_together(instance: dg.DagsterInstance) -> AbstractContextManager[None]:
    """The state folder's own event log stores the block's evaluations at once. Any other takes them one by one."""
    log = instance.event_log_storage
    return log.evaluations_together() if isinstance(log, EventLog) else nullcontext()


def identity(instance: dg.DagsterInstance) -> str:
    """A random name that the instance is given once, under which the ledger keeps its cursors.

    It is stored as a dynamic partition, which is the one thing that every deployment lets a run store and read.
    """
    if not (names := instance.get_dynamic_partitions(_IDENTITY)):
        instance.add_dynamic_partitions(_IDENTITY, [secrets.token_hex(8)])
        names = instance.get_dynamic_partitions(_IDENTITY)
    return names[0]


def identities(db: sa.Connection) -> set[str]:
    """The name of the instance that keeps its events in a database, if it has been given one."""
    kept = sa.table("dynamic_partitions", sa.column("partitions_def_name"), sa.column("partition")).c
    return set(db.scalars(sa.select(kept.partition).where(kept.partitions_def_name == _IDENTITY)))


def engines(instance: dg.DagsterInstance) -> Iterator[sa.Engine | None]:
    """The databases of its events, runs and ticks, with None for a storage that has none."""
    for storage in filter(None, [instance.event_log_storage, instance.run_storage, instance.schedule_storage]):
        if connect := getattr(storage, "index_connection", None) or getattr(storage, "connect", None):
            with connect() as connection:
                engine = connection.engine
        yield engine if connect else None


def compute_logs(instance: dg.DagsterInstance) -> tuple[Path | None, bool]:
    """The folder of the steps' output on this machine, and whether that is also sent elsewhere."""
    manager = instance.compute_log_manager
    local = getattr(manager, "local_manager", manager)
    folder = Path(local._base_dir) if isinstance(local, LocalComputeLogManager) else None
    return folder, not isinstance(manager, LocalComputeLogManager | NoOpComputeLogManager)


def listen(instance: dg.DagsterInstance, run_id: str, on_message: Callable[[str], None]) -> None:
    """Pass on what the ops of a run in this process log."""

    def on_event(entry: dg.EventLogEntry) -> None:
        if not entry.is_dagster_event and entry.step_key:
            on_message(entry.user_message)

    instance.add_event_listener(run_id, on_event)
