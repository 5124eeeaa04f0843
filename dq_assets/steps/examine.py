"""Reading a delivery and testing it: all that needs no history. `dq check` and the gate share it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path

from dq_assets import verdict
from dq_assets.contract import Contract
from dq_assets.contract.checks import checks_of
from dq_assets.day import thresholds
from dq_assets.engines import duck
from dq_assets.engines.queries import Queries
from dq_assets.findings import Finding, skipped
from dq_assets.readers import Reading, Source, read_files
from dq_assets.readers.casts import casts_for
from dq_assets.rows import evidence
from dq_assets.rows.evaluate import evaluate
from dq_assets.rows.rules import row_rules
from dq_assets.rows.settle import Tally, leave_untested, settle
from dq_assets.sources.manifest import Manifest, check_manifest

NO_MANIFEST = skipped("manifest", "There is no manifest to compare with.")


@dataclass(frozen=True)
class Parcel:
    """A delivery's files, ready to read."""

    sources: list[Source]
    manifest: Manifest | None = None
    digests: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Inspected:
    """What is known once each file is read and each row is tested, by itself."""

    # `readable`, `schema` and `manifest`.
    findings: list[Finding]
    delivered: int
    # False when `schema` holds the day: then no rule runs, and every row is held.
    tested: bool
    # A sentence for some checks, to follow a failure.
    advice: dict[str, str]


@dataclass(frozen=True)
class Examined:
    findings: list[Finding]
    tally: Tally
    # Why the day cannot be compared with a baseline, if it cannot.
    incomparable: str | None


def inspect(
    connection: duck.Connection,
    contract: Contract,
    day: date,
    parcel: Parcel,
    references: Mapping[int, str],
    scratch: Path,
) -> Inspected:
    """Leaves the view `judged`."""
    reading = read_files(connection, contract, day, parcel.sources, scratch)
    manifest = NO_MANIFEST
    if parcel.manifest:
        manifest = check_manifest(connection, contract, parcel.manifest, parcel.sources, reading, parcel.digests)
    tested = is_testable(contract, reading)
    advice = apply_rules(connection, contract, day, references, tested)
    return Inspected([*reading.findings, manifest], sum(reading.rows.values()), tested, advice)


def is_testable(contract: Contract, reading: Reading) -> bool:
    return "schema" not in verdict.holding(verdict.apply_policy(contract, reading.findings, ""))


def apply_rules(
    connection: duck.Connection, contract: Contract, day: date, references: Mapping[int, str], tested: bool
) -> dict[str, str]:
    """From the view `delivered` to `judged`. Gives the casts' advice, by check."""
    casts = casts_for(connection, contract, day=day)
    rules = list(row_rules(connection, contract, references)) if tested else []
    evaluate(connection, contract, day, casts, rules)
    return {f"{name}.type": cast.advice for name, cast in casts.items()}


def examine(
    connection: Queries, contract: Contract, found: Inspected, as_of: datetime, earlier: str | None = None
) -> Examined:
    """Leaves the views `settled` and `deduplicated`. `earlier` are the accepted rows to deduplicate against."""
    findings = list(found.findings)
    if not found.tested:
        tally = leave_untested(connection, contract, found.delivered)
        if not found.delivered:
            findings.append(thresholds.not_empty(contract, tally.delivered, tally.duplicates))
        return Examined(findings, tally, "The columns are not the contract's, so no row was tested.")

    tally = settle(connection, contract, found.delivered, earlier)
    findings += judge_rows(connection, contract, tally, found.advice)
    if "readable" in verdict.holding(verdict.apply_policy(contract, found.findings, "")):
        return Examined(findings, tally, "A file could not be read, so the day's rows are not all known.")
    findings.append(thresholds.not_empty(contract, tally.delivered, tally.duplicates))
    if not tally.deduplicated:
        return Examined(findings, tally, "The day has no new rows.")
    if contract.freshness and checks_of(contract)["freshness"].action != "ignore":
        newest = evidence.newest(connection, contract, contract.freshness.column)
        findings.append(thresholds.freshness(contract, newest, tally.passing > 0, as_of))
    return Examined(findings, tally, None)


def judge_rows(connection: Queries, contract: Contract, tally: Tally, advice: Mapping[str, str]) -> list[Finding]:
    """The findings that follow from the rows' outcomes alone."""
    findings = evidence.row_findings(connection, contract, tally, advice)
    if contract.key and tally.delivered:
        findings.append(evidence.conflicts(connection, contract))
    if tally.deduplicated:
        findings.append(thresholds.quarantine_rate(contract, tally.failing, tally.deduplicated))
    return findings
