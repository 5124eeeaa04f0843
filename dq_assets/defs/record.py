"""Recording in Dagster where days stand in the ledger, and finding the days on which the two disagree."""

from collections.abc import Iterable, Iterator
from datetime import date

import dagster as dg

from dq_assets import status
from dq_assets.day.calendar import may_be_absent
from dq_assets.defs import internals, metadata
from dq_assets.defs.feed import STAGES, Feed
from dq_assets.defs.internals import Status
from dq_assets.findings import DayReport, Finding
from dq_assets.store import Store
from dq_assets.store.records import FeedState


def unrecorded_days(instance: dg.DagsterInstance, store: Store, feed: Feed) -> list[date]:
    """The days that changed after Dagster last heard of them, or that a run cut short left in the wrong colour."""
    state = store.ledger.state(feed.name)
    judged = list(filter(feed.contract.covers, state.latest))
    if not judged:
        return []
    recorded = internals.recall(instance, (_note(feed, day) for day in judged))
    days = {day for day in judged if recorded.get(_note(feed, day)) != _version(state, day)}
    shown = list(filter(feed.shows, status.days_between(max(judged[0], feed.first_day), judged[-1])))
    colours = instance.get_status_by_partition(feed.key("accepted"), list(map(str, shown)), feed.partitions) or {}
    for day in shown:
        colour = colours.get(str(day))
        if day in state.latest:
            right = Status.MATERIALIZED if state.latest[day].verdict == "accepted" else Status.FAILED
            if colour not in (right, Status.IN_PROGRESS):
                days.add(day)
        elif colour == Status.FAILED and may_be_absent(feed.contract, day):
            days.add(day)
    return sorted(days)


class Recording:
    """Some days' standing, read once and then written as events.

    All four assets and every check are recorded whatever a run selected, because the whole gate ran.
    """

    def __init__(self, context: dg.OpExecutionContext, store: Store, feed: Feed, days: Iterable[date]) -> None:
        self._context, self._feed = context, feed
        # Read before the reports, so that a commit in between leaves its day to be recorded again.
        self._state = store.ledger.state(feed.name)
        self._reports = {day: status.day_report(store, feed.contract, day) for day in sorted(days)}

    @property
    def failed(self) -> list[DayReport]:
        """The days to show in red. For that the run must fail."""
        return [report for report in self._reports.values() if not self._has("accepted", report)]

    def write(self, partitions: list[date]) -> Iterator[dg.MaterializeResult[None]]:
        """`partitions` are the run's own. An asset that has them all becomes an output, so later steps can run."""
        context = self._context
        context.log.info(f"Recording {self._feed.name} in Dagster")
        for stage in STAGES:
            key = self._feed.key(stage)
            made = {day: metadata.of_stage(stage, r) for day, r in self._reports.items() if self._has(stage, r)}
            if partitions and key in context.selected_asset_keys and all(day in made for day in partitions):
                for day in partitions:
                    internals.describe_output(context, key, str(day), made.pop(day))
                yield dg.MaterializeResult(asset_key=key)
            for day, entries in made.items():
                context.log_event(dg.AssetMaterialization(key, partition=str(day), metadata=entries))
        for day, report in self._reports.items():
            self._write_checks(report)
            if not self._has("accepted", report):
                self._write_refusal(report)
            if day in self._state.latest:
                internals.remember(context.instance, _note(self._feed, day), _version(self._state, day))

    def _has(self, stage: str, report: DayReport) -> bool:
        if report.verdict == "missing":
            return may_be_absent(self._feed.contract, report.day) and not report.findings[0].evidence.get("landed")
        return stage != "accepted" or report.verdict == "accepted"

    def _write_refusal(self, report: DayReport) -> None:
        key, partition = self._feed.key("accepted"), str(report.day)
        internals.plan(self._context, key, partition)
        self._context.log_event(dg.AssetObservation(key, partition=partition, metadata=metadata.of_day(report)))

    def _write_checks(self, report: DayReport) -> None:
        if report.verdict == "missing" and self._has("accepted", report):
            return
        findings, partition = {finding.check: finding for finding in report.findings}, str(report.day)
        assets = {key.asset_key for key in self._feed.checks}
        targets = {asset: internals.target(self._context.instance, asset, partition) for asset in assets}
        for key, check in self._feed.checks.items():
            finding = findings.get(check.name)
            if finding is None and report.verdict == "missing":
                continue
            finding = finding or Finding(
                check.name, "skipped", "The contract had no such check when the day was judged."
            )
            holds = finding.holds and report.verdict != "accepted"
            evaluation = dg.AssetCheckEvaluation(
                asset_key=key.asset_key,
                check_name=key.name,
                passed=finding.outcome == "passed",
                severity=dg.AssetCheckSeverity.ERROR if holds else dg.AssetCheckSeverity.WARN,
                description="Skipped: " * (finding.outcome == "skipped") + metadata.as_text(finding.message),
                metadata=metadata.of_finding(finding),
                blocking=check.action == "hold",
                partition=partition,
                # Dagster has no third outcome. With no target, a skipped day is blank in the check's status.
                target_materialization_data=None if finding.outcome == "skipped" else targets[key.asset_key],
            )
            internals.log_check(self._context, evaluation)


def _note(feed: Feed, day: date) -> str:
    return f"dq/recorded/{feed.name}/{day}"


def _version(state: FeedState, day: date) -> str:
    latest = state.latest[day]
    return f"{latest.at.isoformat()} {latest.changed} {state.published.get(day, latest).changed}"
