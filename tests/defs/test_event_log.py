from contextlib import nullcontext

import dagster as dg
import sqlalchemy as sa
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationPlanned
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage

from dq_assets.defs.event_log import EventLog
from dq_assets.defs.internals import Target

ASSET = dg.AssetKey("raw_orders")


def entry(kind, data):
    event = dg.DagsterEvent(kind, "gate", step_key="orders", event_specific_data=data)
    return dg.EventLogEntry(None, 10, "", "run", 1.5e9, "orders", "gate", event)


def evaluation(check, day, passed, target=None):
    data = dg.AssetCheckEvaluation(
        asset_key=ASSET, check_name=check, passed=passed, target_materialization_data=target, partition=day
    )
    return entry("ASSET_CHECK_EVALUATION", data)


def stored(folder, ours):
    log = (EventLog if ours else ConsolidatedSqliteEventLogStorage)(str(folder))
    days = dg.StaticPartitionsDefinition(["2026-03-01"]).subset_with_all_partitions()
    for check, subset in [("schema", days), ("freshness", days), ("readable", None)]:
        planned = AssetCheckEvaluationPlanned(asset_key=ASSET, check_name=check, partitions_subset=subset)
        log.store_event(entry("ASSET_CHECK_EVALUATION_PLANNED", planned))
    for day, passed in [("2026-03-01", False), ("2026-03-02", False), ("2026-03-02", True)]:
        with log.evaluations_together() if ours else nullcontext():
            log.store_event(evaluation("schema", day, passed, Target(storage_id=7, run_id="run", timestamp=1.4e9)))
            log.store_event(evaluation("volume", day, not passed))
    with log.index_connection() as db:
        tables = [db.execute(sa.text(f"SELECT * FROM {name}")) for name in ("event_logs", "asset_check_executions")]
        rows = [[dict(row) | {"create_timestamp": None} for row in table.mappings()] for table in tables]
    log.dispose()
    return rows


def test_evaluations_that_are_stored_together_give_the_rows_that_dagster_writes_one_by_one(tmp_path):
    ours, theirs = stored(tmp_path / "ours", True), stored(tmp_path / "theirs", False)
    assert list(map(len, ours)) == [9, 6]
    assert ours == theirs
