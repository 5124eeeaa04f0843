"""Recording in Dagster where days stand in the ledger, and finding the days on which the two disagree."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import takewhile

import dagster as dg

from dq_assets.checks.baseline.calendar import may_be_absent
from dq_assets.defs import internals, metadata
from dq_assets.defs.feed import Feed, stages_of
from dq_assets.defs.internals import Status
from dq_assets.destinations.destination import Destination
from dq_assets.findings import DayReport, skipped
from dq_assets.ledger.records import Commit
from dq_assets.ledger.store import Store
from dq_assets.status import days as status


def unrecorded_days(instance: dg.DagsterInstance, store: Store, feed: Feed) -> list[date]:
    """The days that changed after Dagster last heard of them, or that a run cut short left in the wrong colour."""
    verdicts = {day: v for day, v in store.ledger.verdicts(feed.name).items() if feed.contract.covers(day)}
    if not verdicts:
        return []
    waiting = store.ledger.commits(feed.name, after=store.ledger.cursors(_name(instance)).get(feed.name, 0))
    days = {day for commit in waiting for day in _days_of(feed, commit)}
    shown = list(filter(feed.shows, status.days_between(max(min(verdicts), feed.first_day), max(verdicts))))
    colours = instance.get_status_by_partition(feed.key("accepted"), list(map(str, shown)), feed.partitions) or {}
    for day in shown:
        colour = colours.get(str(day))
        if day in verdicts:
            if colour not in (
                Status.FAILED if verdicts[day] == "held" else Status.MATERIALIZED,
                Status.IN_PROGRESS,
            ):
                days.add(day)
        elif colour == Status.FAILED and (may_be_absent(feed.contract, day) or day < feed.contract.kept_from()):
            days.add(day)
    return sorted(days)


def _name(instance: dg.DagsterInstance) -> str:
    """Each instance of Dagster has cursors of its own, so a new DAGSTER_HOME starts from the first commit."""
    return f"dagster:{internals.identity(instance)}"


def _days_of(feed: Feed, commit: Commit) -> set[date]:
    """An upgrade lists every day, and changes none."""
    return set() if commit.kind == "upgrade" else set(filter(feed.contract.covers, commit.days))


class Recording(Destination):
    """The events that a Dagster run gives for some days.

    The whole gate ran, so all its assets and every check are recorded, whatever the run selected.
    """

    def __init__(
        self, context: dg.OpExecutionContext, store: Store, feed: Feed, partitions: list[date], others: Iterable[date]
    ) -> None:
        """`partitions` are the run's own days."""
        super().__init__(store)
        self.name, self._feed = _name(context.instance), feed
        self._context, self._partitions, self._days = context, partitions, {*partitions, *others}
        self._reports: dict[date, DayReport] = {}

    @property
    def feeds(self) -> Iterable[str]:
        return [self._feed.name]

    @property
    def lock(self) -> str:
        return f".dagster.{self._feed.name}"

    def takes(self, feed: str, commits: list[Commit]) -> list[Commit]:
        return list(takewhile(lambda commit: _days_of(self._feed, commit) <= self._days, commits))

    @property
    def failed(self) -> list[DayReport]:
        """The days to show in red. For that the run must fail."""
        return [report for report in self._reports.values() if not self._has("accepted", report)]

    def apply(self, commits: list[Commit]) -> Iterator[dg.MaterializeResult[None]]:
        """An asset that has all of the run's own days becomes an output, so later steps can run."""
        context, partitions = self._context, self._partitions
        self._reports = {day: status.day_report(self.store, self._feed.contract, day) for day in sorted(self._days)}
        context.log.info(f"Recording {self._feed.name} in Dagster")
        for stage in stages_of(self._feed.contract):
            key = self._feed.key(stage)
            made = {day: metadata.of_stage(stage, r) for day, r in self._reports.items() if self._has(stage, r)}
            if partitions and key in context.selected_asset_keys and all(day in made for day in partitions):
                for day in partitions:
                    internals.describe_output(context, key, str(day), made.pop(day))
                yield dg.MaterializeResult(asset_key=key)
            for day, entries in made.items():
                context.log_event(dg.AssetMaterialization(key, partition=str(day), metadata=entries))
        for report in self._reports.values():
            with internals.checks_together(context.instance):
                self._write_checks(report)
            if not self._has("accepted", report):
                self._write_refusal(report)

    def _has(self, stage: str, report: DayReport) -> bool:
        if report.expired:
            return True
        if report.verdict == "missing":
            return may_be_absent(self._feed.contract, report.day) and not report.findings[0].evidence.get("landed")
        return stage not in ("accepted", "current") or report.verdict == "accepted"

    def _write_refusal(self, report: DayReport) -> None:
        key, partition = self._feed.key("accepted"), str(report.day)
        internals.plan(self._context, key, partition)
        self._context.log_event(dg.AssetObservation(key, partition=partition, metadata=metadata.of_day(report)))

    def _write_checks(self, report: DayReport) -> None:
        if report.expired or (report.verdict == "missing" and self._has("accepted", report)):
            return
        findings, partition = {finding.check: finding for finding in report.findings}, str(report.day)
        assets = {key.asset_key for key in self._feed.checks}
        targets = {asset: internals.target(self._context.instance, asset, partition) for asset in assets}
        for key, check in self._feed.checks.items():
            finding = findings.get(check.name)
            if finding is None and report.verdict == "missing":
                continue
            finding = finding or skipped(check.name, "The contract had no such check when the day was judged.")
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
