"""What the UI says about a day and its findings. A producer's text goes in as text or table cells, never Markdown.

Dagster keeps its events for good, so it is given findings without their values.
"""

import json
import math
import re
from dataclasses import asdict
from typing import Any

import dagster as dg

from dq_assets.findings import DayReport, Finding
from dq_assets.status.advice import next_steps

Metadata = dict[str, Any]
ROWS = "dagster/partition_row_count"


def as_text(text: str) -> str:
    """For descriptions, which Dagster renders as Markdown."""
    return re.sub(r"([\\`*\[\]<>|~&#!$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


def as_code(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


def why(report: DayReport) -> str:
    """Why a day is held or missing."""
    return f"{report.feed} {report.day} {report.verdict}: {report.failures[0].message}"


def of_stage(stage: str, report: DayReport) -> Metadata:
    """The same keys every day, so that Dagster plots them."""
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
    if stage == "accepted" or report.failures:
        return {ROWS: count} | of_day(report)
    return {ROWS: count, "verdict": report.verdict, "attempt": report.attempt}


def of_day(report: DayReport) -> Metadata:
    metadata: Metadata = {"verdict": report.verdict}
    if report.released:
        metadata["verdict"] = "accepted: a person released it"
    for finding in report.failures:
        metadata[f"{finding.action}: {finding.check}"] = dg.MetadataValue.text(finding.message)
    if report.verdict == "held" and report.published_attempt:
        metadata["still published"] = f"Attempt {report.published_attempt}, with {report.published:,} rows."
    for step in next_steps(report):
        metadata[step.why] = dg.MetadataValue.text(step.command)
    if report.verdict != "missing":
        metadata |= asdict(report.counts) | {"attempt": report.attempt}
    return metadata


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
