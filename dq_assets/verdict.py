"""Findings in, verdict out."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from dq_assets.contract import Contract
from dq_assets.contract.checks import checks_of
from dq_assets.findings import Finding, Verdict, skipped


def apply_policy(contract: Contract, findings: Iterable[Finding], otherwise: str) -> list[Finding]:
    """One finding for each of the contract's checks, with its action. `otherwise` is why a check did not run."""
    found = {finding.check: finding for finding in findings}
    complete = []
    for name, check in checks_of(contract).items():
        finding = found.get(name) or skipped(name, otherwise)
        if check.action == "ignore":
            setting = "`on_failure`" if name in contract.on_failure else f"`policy: {contract.policy}`"
            finding = skipped(name, f"The contract turns this check off, with {setting}.")
        mild = finding.outcome == "failed" and finding.action == "warn" and _has_two_levels(name)
        complete.append(replace(finding, action="warn" if mild else check.action))
    return complete


def _has_two_levels(check: str) -> bool:
    """A check that only ever warns has no milder failure, so `on_failure: hold` makes every failure hold."""
    return not (check in ("duplicate_rate", "duplicate_conflict", "trend") or check.endswith(".drift"))


def holding(findings: Iterable[Finding]) -> list[str]:
    return [finding.check for finding in findings if finding.holds]


def decide(findings: Iterable[Finding], released: Collection[str] = ()) -> Verdict:
    """`released` names the checks that a person has overruled for this very delivery."""
    return "held" if set(holding(findings)) - set(released) else "accepted"
