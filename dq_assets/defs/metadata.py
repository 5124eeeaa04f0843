"""What the UI says about a day and its findings. A producer's text goes in as text or table cells, never Markdown.

Dagster keeps its events for good, so it is given findings without their values.
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import dagster as dg

from dq_assets.defs import links
from dq_assets.defs.feed import Feed
from dq_assets.findings import DayReport, Finding, figure, plural
from dq_assets.status.advice import as_it_stands, next_steps, what_was_seen

Metadata = dict[str, Any]
ROWS = "dagster/partition_row_count"
# Of the findings of one day, this many are given in full.
CAUSES = 8


def as_text(text: str) -> str:
    """For descriptions, which Dagster renders as Markdown."""
    return re.sub(r"([\\`*\[\]<>|~&#!$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


def as_code(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


def why(report: DayReport) -> list[str]:
    """A line for each finding that makes a day held or missing."""
    causes = [finding for finding in report.failures if finding.holds] or report.failures[:1]
    lines = [f"{report.feed} {report.day} {report.verdict}: {what_was_seen(f.message)}" for f in causes[:CAUSES]]
    if len(causes) > CAUSES:
        lines.append(f"{plural(len(causes) - CAUSES, 'more check')} failed: dq show {report.feed} {report.day}")
    return lines


def of_stage(stage: str, report: DayReport, page: Metadata) -> Metadata:
    """The same keys every day, so that Dagster plots them. `page` is all that there is to say of the day."""
    if report.expired:
        counted: Metadata = {} if stage == "current" else {ROWS: 0}
        return counted | {"verdict": report.label, "attempt": report.attempt}
    if report.verdict == "missing":
        return {ROWS: 0, "verdict": "No delivery is due on this day, and none is ready."}
    if stage == "current":
        return {"verdict": report.verdict, "attempt": report.attempt}
    counts = report.counts
    rows = {"raw": counts.delivered, "deduplicated": counts.deduplicated, "quarantined": counts.quarantined}
    count = rows.get(stage, report.published)
    if stage == "accepted" or report.verdict == "held" or (stage == "quarantined" and count):
        return {ROWS: count} | page
    return {ROWS: count, "verdict": report.verdict, "attempt": report.attempt}


def of_day(report: DayReport, feed: Feed | None = None, repairs: Mapping[str, str] | None = None) -> Metadata:
    """The verdict, who repaired the day, what failed, what to do, and the counts. With `feed`, checks are linked."""
    metadata: Metadata = {"verdict": "accepted: a person released it" if report.released else report.verdict}
    metadata |= {label: dg.MetadataValue.text(text) for label, text in (repairs or {}).items()}
    for position, finding in enumerate(report.failures):
        action = "overruled" if finding.holds and report.released else finding.action
        metadata[f"{action}: {finding.check}"] = dg.MetadataValue.text(as_it_stands(report, finding))
        if report.verdict == "held" and position < CAUSES and (evidence := _evidence(finding)):
            metadata[f"evidence: {finding.check}"] = dg.MetadataValue.text(evidence)
    if report.verdict == "held" and report.published_attempt:
        metadata["still published"] = f"Attempt {report.published_attempt}, with {report.published:,} rows."
    metadata |= repair_links(report)
    if feed and report.verdict == "held":
        keys = {check.name: key for key, check in feed.checks.items()}
        failing = [finding.check for finding in report.failures if finding.check in keys][:CAUSES]
        metadata |= _links("checks", [(name, links.to_check(keys[name])) for name in failing])
    for step in next_steps(report):
        metadata[step.why] = dg.MetadataValue.text(step.command)
    if report.verdict != "missing":
        metadata |= asdict(report.counts) | {"attempt": report.attempt}
    return metadata


def repair_links(report: DayReport) -> Metadata:
    return _links("repair", list(links.to_repairs(report)))


def is_plotted(finding: Finding) -> bool:
    """Whether it has a measure of the day, which Dagster draws over time."""
    return "observed" in finding.evidence or "groups" in finding.evidence


def of_finding(finding: Finding) -> Metadata:
    metadata: Metadata = {"check": finding.check, "outcome": finding.outcome}
    if finding.outcome == "failed":
        metadata |= {"action": finding.action, "message": dg.MetadataValue.text(finding.message)}
    metadata |= {name: _value(value) for name, value in finding.evidence.items() if name not in metadata}
    # Dagster plots a number that has the same key every day, so each group gets a key of its own.
    groups = finding.evidence.get("groups", {})
    metadata |= {f"observed: {label}": seen["observed"] for label, seen in groups.items() if "observed" in seen}
    if finding.places:
        metadata["failing rows"] = _table([{"file": place.file, "line": place.line} for place in finding.places])
    return metadata


def _evidence(finding: Finding) -> str:
    """Its numbers, and where some of its rows are."""
    numbers = {name: value for name, value in finding.evidence.items() if type(value) in (int, float)}
    said = ", ".join(f"{name} {figure(value)}" for name, value in numbers.items() if math.isfinite(value))
    places = ", ".join(f"{place.file}:{place.line}" for place in finding.places[:3])
    return "; ".join(filter(None, [said, places and f"such as {places}"]))


def _links(label: str, targets: list[tuple[str, str]]) -> Metadata:
    text = " · ".join(f"[{as_text(name)}]({address})" for name, address in targets)
    return {label: dg.MetadataValue.md(text)} if text else {}


def _value(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return dg.MetadataValue.json(value) if isinstance(value, list | dict) else value


def _table(rows: list[dict[str, Any]]) -> dg.TableMetadataValue:
    names = list(dict.fromkeys(name for row in rows for name in row))
    records = [dg.TableRecord({name: _cell(row.get(name)) for name in names}) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in names]))


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
