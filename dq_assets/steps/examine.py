"""Reading a delivery and testing it: all that needs no history. `dq check` and the gate share it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path

from dq_assets import verdict
from dq_assets.contract import Contract
from dq_assets.contract.checks import checks_of
from dq_assets.day import thresholds
from dq_assets.day.calendar import may_be_absent
from dq_assets.delivery.manifest import Manifest, check_manifest
from dq_assets.delivery.read import Source, read_files
from dq_assets.engines import duck
from dq_assets.findings import Finding, skipped
from dq_assets.rows import evidence
from dq_assets.rows.casts import casts_for
from dq_assets.rows.evaluate import evaluate
from dq_assets.rows.rules import row_rules
from dq_assets.rows.settle import Tally, leave_untested, settle


@dataclass(frozen=True)
class Parcel:
    """A delivery's files, ready to read."""

    sources: list[Source]
    manifest: Manifest | None = None
    digests: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Examined:
    findings: list[Finding]
    tally: Tally
    # False when `schema` holds the day: then no rule runs, and every row is held.
    tested: bool
    # Why the day cannot be compared with a baseline, if it cannot.
    incomparable: str | None


def examine(
    connection: duck.Connection,
    contract: Contract,
    day: date,
    parcel: Parcel,
    references: Mapping[int, str],
    scratch: Path,
    as_of: datetime,
    with_history: Callable[[], str | None] | None = None,
) -> Examined:
    """Leaves the views `settled` and `deduplicated`.

    `with_history` runs once the rows are tested, and gives the earlier rows to deduplicate against.
    """
    reading = read_files(connection, contract, day, parcel.sources, scratch)
    findings = list(reading.findings)
    if parcel.manifest:
        findings.append(check_manifest(connection, contract, parcel.manifest, parcel.sources, reading, parcel.digests))
    else:
        findings.append(skipped("manifest", "There is no manifest to compare with."))
    holding = verdict.holding(verdict.apply_policy(contract, findings, ""))
    delivered, tested = sum(reading.rows.values()), "schema" not in holding

    casts = casts_for(connection, contract)
    rules = list(row_rules(connection, contract, references)) if tested else []
    evaluate(connection, contract, day, casts, rules, keyed=with_history is not None)
    if not tested:
        tally = leave_untested(connection, contract, delivered)
        if not delivered:
            findings.append(_not_empty(contract, day, tally))
        return Examined(findings, tally, False, "The columns are not the contract's, so no row was tested.")

    tally = settle(connection, contract, delivered, with_history() if with_history else None)
    advice = {f"{name}.type": cast.advice for name, cast in casts.items()}
    findings += judge_rows(connection, contract, tally, advice)
    if "readable" in holding:
        return Examined(findings, tally, True, "A file could not be read, so the day's rows are not all known.")
    findings.append(_not_empty(contract, day, tally))
    if not tally.deduplicated:
        return Examined(findings, tally, True, "The day has no new rows.")
    if contract.freshness and checks_of(contract)["freshness"].action != "ignore":
        newest = evidence.newest(connection, contract, contract.freshness.column)
        findings.append(thresholds.freshness(contract, newest, tally.passing > 0, as_of))
    return Examined(findings, tally, True, None)


def judge_rows(
    connection: duck.Connection, contract: Contract, tally: Tally, advice: Mapping[str, str]
) -> list[Finding]:
    """The findings that follow from the rows' outcomes alone."""
    findings = evidence.row_findings(connection, contract, tally, advice)
    if contract.key and tally.delivered:
        findings.append(evidence.conflicts(connection, contract))
    if tally.deduplicated:
        findings.append(thresholds.quarantine_rate(contract, tally.failing, tally.deduplicated))
    return findings


def _not_empty(contract: Contract, day: date, tally: Tally) -> Finding:
    allowed = contract.delivery.allow_empty or may_be_absent(contract, day)
    return thresholds.not_empty(tally.delivered, tally.duplicates, allowed)
