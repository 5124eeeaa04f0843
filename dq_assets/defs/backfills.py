"""Putting right what a backfill's page says of dbt and the destinations, when one of its days was held.

Dagster calls every asset below a red day failed, and never runs it. But these follow the ledger, by their own sensors.
"""

from collections.abc import Collection
from contextlib import suppress

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

RECENT = 10
_FAILED = BulkActionsFilter(statuses=[BulkActionStatus.COMPLETED_FAILED])


def credit(instance: dg.DagsterInstance, level: Collection[dg.AssetKey], gated: Collection[dg.AssetKey]) -> None:
    """Show the assets that are `level` as completed, where nothing but the `gated` assets kept them from running."""
    # A hosted instance need not let a sensor edit its backfills.
    with suppress(NotImplementedError):
        for backfill in instance.get_backfills(_FAILED, limit=RECENT):
            if not (data := backfill.asset_backfill_data):
                continue
            failed, tried = data.failed_and_downstream_subset, data.requested_subset.asset_keys
            passed_over = set(level) & (failed.asset_keys - tried)
            if passed_over and failed.asset_keys & tried <= set(gated):
                done = failed._replace(partitions_subsets_by_asset_key={}, non_partitioned_asset_keys=passed_over)
                data = data._replace(
                    failed_and_downstream_subset=failed - done,
                    materialized_subset=data.materialized_subset | done,
                    requested_subset=data.requested_subset | done,
                )
                instance.update_backfill(backfill._replace(asset_backfill_data=data))
