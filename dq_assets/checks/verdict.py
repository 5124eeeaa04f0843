"""Findings in, verdict out."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from dq_assets.checks import checks_of
from dq_assets.checks.baseline.spill import counts_late_rows
from dq_assets.findings import Finding, skipped

if TYPE_CHECKING:
    from dq_assets.contract import Contract


def apply_policy(contract: "Contract", findings: Iterable[Finding], otherwise: str = "") -> list[Finding]:
    """One finding for each of the contract's checks, with its action. `otherwise` is why a check did not run."""
    found = {finding.check: finding for finding in findings}
    complete = []
    for name, check in checks_of(contract).items():
        finding = found.get(name) or skipped(name, otherwise)
        if check.action == "ignore":
            setting = "`on_failure`" if name in contract.on_failure else f"`policy: {contract.policy}`"
            finding = skipped(name, f"The contract turns this check off, with {setting}.")
        # A check that only ever warns has no milder failure, so `on_failure: hold` makes every failure hold.
        mild = finding.outcome == "failed" and finding.action == "warn" and check.default_action != "warn"
        complete.append(replace(finding, action="warn" if mild else check.action))
    return complete


def holding(findings: Iterable[Finding]) -> list[str]:
    return [finding.check for finding in findings if finding.holds]


def awaits_late_rows(contract: "Contract", findings: Iterable[Finding]) -> bool:
    """Whether all that holds the day is a shortfall that late rows could mend. Pass findings with their actions set."""
    held = [finding for finding in findings if finding.holds]
    # A metric that sums the rows falls short with them.
    only_short = all(finding.evidence.get("short") for finding in held)
    return counts_late_rows(contract) and "volume" in holding(held) and only_short
