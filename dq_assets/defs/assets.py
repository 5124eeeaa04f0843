"""A feed's assets and their checks. One op computes them all, so no selection can go round the gate."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import dagster as dg

from dq_assets.contract import Contract
from dq_assets.defs.batch import RESOURCES, Days, run_batch, show_checks
from dq_assets.defs.feed import Feed
from dq_assets.defs.metadata import as_text
from dq_assets.project import Project

_ACCEPTED = (
    "The published rows. A red day is held or missing. "
    "On its page, *View logs* says why, and links to the jobs that repair it."
)
_VERDICT = "The day is published. If not, this says which checks hold it, and what to do next."
_CURRENT = "One row for each key. It is one table, and a green day is one that it takes into account."
_IF_IT_FAILS = {"hold": "the day is held", "quarantine": "the row is quarantined", "warn": "it only warns"}


def op_name(feed: str) -> str:
    return f"dq_gate_{feed}"


def feed_assets(project: Project, feed: Feed) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=op_name(feed.name),
        specs=_asset_specs(project, feed),
        check_specs=_check_specs(feed),
        can_subset=True,
        # A run for each day would be in date order only by luck, and each day is judged against the earlier ones.
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys=set(RESOURCES),
    )
    def gate(context: dg.AssetExecutionContext, config: Days) -> Iterator[Any]:
        op = context.op_execution_context
        if context.has_partition_key or context.has_partition_key_range:
            days = [date.fromisoformat(key) for key in context.partition_keys]
            whole_feed = config.days is not None
            yield from run_batch(
                op, project.root, feed.name, feed.naming, lambda g: config.judge(op, g, days), days, whole_feed
            )
        elif context.selected_asset_keys:
            raise dg.Failure(f"Choose the days of {feed.name} to judge, as the run's partitions.", allow_retries=False)
        else:
            show_checks(op, project.root, feed)
        # The evaluations are events, one for each day. Without an output too, Dagster lists each check as left out.
        for name, spec in context.assets_def.check_specs_by_output_name.items():
            if spec.key in context.selected_asset_check_keys:
                yield dg.Output(None, name)

    return gate


def _asset_specs(project: Project, feed: Feed) -> list[dg.AssetSpec]:
    contract = feed.contract

    def spec(stage: str, description: str, deps: list[dg.AssetKey | dg.AssetDep]) -> dg.AssetSpec:
        about = {"contract": f"contracts/{project.paths[feed.name].name}", "contract version": contract.version}
        return feed.spec(
            stage,
            deps=deps,
            description="\n\n".join(filter(None, [description, as_text(contract.description or "")])),
            kinds={"duckdb"},
            metadata=about
            | ({"owner": contract.owner} if contract.owner else {})
            | {"dagster/column_schema": _columns(contract, as_delivered=stage in ("raw", "quarantined"))},
            skippable=True,
        )

    referenced = [_reference(feed, project.feeds[name]) for name in project.upstream(feed.name)]
    return [
        spec("raw", "Every row as it was delivered.", [feed.key("pulled")] if contract.source else []),
        spec("deduplicated", "The first copy of each key, tested by row and by day.", [feed.key("raw"), *referenced]),
        spec("quarantined", "Rows that broke a rule, with the reasons.", [feed.key("deduplicated")]),
        spec("accepted", _ACCEPTED, [feed.key("deduplicated")]),
        *([spec("current", _CURRENT, [feed.key("accepted")])] if contract.current else []),
    ]


def _reference(ours: Feed, theirs: Contract) -> dg.AssetDep:
    mapping: dg.PartitionMapping = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)
    if ours.contract.delivery.timezone != theirs.delivery.timezone:
        # Dagster maps time windows only within one zone.
        mapping = dg.IdentityPartitionMapping()
    return dg.AssetDep(ours.naming.key(f"accepted_{theirs.name}"), partition_mapping=mapping)


def _columns(contract: Contract, as_delivered: bool) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(name, "VARCHAR" if as_delivered else column.sql_type, as_text(column.description or ""))
            for name, column in contract.columns.items()
        ]
    )


def _check_specs(feed: Feed) -> list[dg.AssetCheckSpec]:
    verdict = feed.verdict_check
    return [
        dg.AssetCheckSpec(verdict.name, asset=verdict.asset_key, description=_VERDICT, partitions_def=feed.partitions)
    ] + [
        dg.AssetCheckSpec(
            key.name,
            asset=key.asset_key,
            description=as_text(f"{check.name}: {check.description}. If not, {_IF_IT_FAILS[check.action]}."),
            blocking=check.action == "hold",
            partitions_def=feed.partitions,
        )
        for key, check in feed.checks.items()
    ]
