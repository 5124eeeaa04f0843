"""A day's findings as evaluations of Dagster's asset checks.

A feed has dozens of checks, and Dagster stores each evaluation twice. So a check that passes is recorded only where
that tells something: the `verdict` check says of every day that nothing held it.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date
from functools import cache, cached_property, partial

import dagster as dg

from dq_assets.defs import internals, metadata
from dq_assets.defs.feed import Feed
from dq_assets.findings import DayReport, Finding, plural, skipped
from dq_assets.status.advice import as_it_stands


class Evaluations:
    def __init__(self, context: dg.OpExecutionContext, feed: Feed, partitions: Collection[date]) -> None:
        """`partitions` are the run's own days."""
        self._context, self._feed, self._partitions = context, feed, set(partitions)
        # Dagster shows a check as failed to execute if the run selects it and gives it no result.
        self._selected = context.selected_asset_check_keys

    def write(self, report: DayReport, page: metadata.Metadata) -> None:
        """`page` says why a day is held or missing, and what to do."""
        for evaluation in self._of(report, page, str(report.day)):
            internals.log_check(self._context, evaluation)

    def skip_planned(self, day: date) -> None:
        """For a day with nothing to check, in a run that will fail for another."""
        for key in self._selected if day in self._partitions else []:
            evaluation = dg.AssetCheckEvaluation(
                asset_key=key.asset_key,
                check_name=key.name,
                passed=False,
                severity=dg.AssetCheckSeverity.WARN,
                description="Skipped: No delivery is due on this day, or it has expired.",
                metadata={"outcome": "skipped"},
                partition=str(day),
            )
            internals.log_check(self._context, evaluation)

    def write_selected(self, report: DayReport, page: metadata.Metadata) -> None:
        """For a run that has checks and no partition."""
        self._partitions.add(report.day)
        for evaluation in self._of(report, page, None):
            if evaluation.asset_check_key in self._selected:
                internals.log_check(self._context, evaluation)

    def _of(
        self, report: DayReport, page: metadata.Metadata, partition: str | None
    ) -> Iterator[dg.AssetCheckEvaluation]:
        target = cache(partial(internals.target, self._context.instance, partition=partition))
        findings, day = {finding.check: finding for finding in report.findings}, "" if partition else f"{report.day}: "
        for key, check in self._feed.checks.items():
            finding = findings.get(check.name)
            if finding is None and report.verdict == "missing" and not self._is_planned(key, report):
                continue
            absent = "Nothing has been judged." if report.verdict == "missing" else _NO_SUCH_CHECK
            finding = finding or skipped(check.name, absent)
            if not self._tells(key, report, finding):
                continue
            self._headlines[key] = finding.outcome, partition
            holds = finding.holds and report.verdict != "accepted"
            finding = replace(finding, words=(as_it_stands(report, finding),))
            yield dg.AssetCheckEvaluation(
                asset_key=key.asset_key,
                check_name=key.name,
                passed=finding.outcome == "passed",
                severity=dg.AssetCheckSeverity.ERROR if holds else dg.AssetCheckSeverity.WARN,
                description=day + "Skipped: " * (finding.outcome == "skipped") + metadata.as_text(finding.message),
                metadata=metadata.of_finding(finding) | (metadata.repair_links(report) if holds else {}),
                blocking=check.action == "hold",
                partition=partition,
                # Dagster has no third outcome. With no target, a skipped day is blank in the check's status.
                target_materialization_data=None if finding.outcome == "skipped" else target(key.asset_key),
            )
        key, accepted = self._feed.verdict_check, report.verdict == "accepted"
        said = f"Accepted, with {plural(report.published, 'row')}." if accepted else "\n\n".join(metadata.why(report))
        yield dg.AssetCheckEvaluation(
            asset_key=key.asset_key,
            check_name=key.name,
            passed=accepted,
            severity=dg.AssetCheckSeverity.ERROR,
            description=day * accepted + metadata.as_text(said),
            # Dagster would plot the counts, which only held days have here.
            metadata={} if accepted else {label: value for label, value in page.items() if not isinstance(value, int)},
            blocking=False,
            partition=partition,
            target_materialization_data=target(key.asset_key),
        )

    def _tells(self, key: dg.AssetCheckKey, report: DayReport, finding: Finding) -> bool:
        """Whether Dagster would show less, or something untrue, without this evaluation."""
        if finding.outcome == "failed" or metadata.is_plotted(finding) or self._is_planned(key, report):
            return True
        if report.verdict != "accepted" or report.attempt != 1:
            return True
        # The check's status is its last evaluation, which lapses when that day is recorded again.
        outcome, partition = self._headlines.get(key, (None, None))
        return outcome != finding.outcome or partition in (None, str(report.day))

    def _is_planned(self, key: dg.AssetCheckKey, report: DayReport) -> bool:
        return key in self._selected and report.day in self._partitions

    @cached_property
    def _headlines(self) -> dict[dg.AssetCheckKey, tuple[object, str | None]]:
        """The outcome and the partition of each check's last evaluation."""
        return {
            last.asset_check_key: (getattr(last.metadata.get("outcome"), "value", None), last.partition)
            for last in internals.last_evaluations(self._context.instance, list(self._feed.checks))
        }


_NO_SUCH_CHECK = "The contract had no such check when the day was judged."
