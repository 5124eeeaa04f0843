"""The verdict: a day's findings, and what people have decided about its delivery."""

from dq_assets.checks.baseline.profile import Standing
from dq_assets.checks.verdict import holding
from dq_assets.contract import Contract
from dq_assets.findings import Finding, Verdict, failed
from dq_assets.ledger.records import Decision, Delivery

# The finding that holds a withdrawn day. No contract can turn it off, so it is no check.
WITHDRAWAL = "withdrawal"


def decide(
    contract: Contract, delivery: Delivery, findings: list[Finding], decisions: list[Decision]
) -> tuple[Verdict, Standing, list[Finding]]:
    """Give the verdict that follows from a delivery's findings and the decisions about it.

    A release waives the checks that held the day when it was made. A withdrawal holds the day until a later release.
    """
    waived: set[str] = set()
    standing: Standing = "accepted"
    withdrawal: list[Finding] = []
    manifest = delivery.manifest and delivery.manifest.sha256
    for made in (made for made in decisions if made.covers(delivery)):
        if made.kind == "withdraw":
            message = (
                f"{made.who} withdrew the day: {made.reason.rstrip('.')}. "
                "It is held until new files come, or it is released."
            )
            waived, withdrawal = set(), [failed(WITHDRAWAL, message)]
        elif made.kind == "release" and made.details["sheet"] == contract.delivery.sheet:
            # Nothing is waived for a manifest, or a file that was not opened, which the person did not see.
            unseen = {
                "manifest": made.details["manifest"] != manifest,
                "readable": not {*delivery.refused} <= {*made.details.get("refused", delivery.refused)},
            }
            waived |= {check for check in made.details["checks"] if not unseen.get(check)}
            standing = made.details["standing"]
    findings = [*withdrawal, *findings]
    return ("held", "held", findings) if set(holding(findings)) - waived else ("accepted", standing, findings)
