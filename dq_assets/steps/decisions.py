"""What people have decided about a delivery, applied each time that it is judged."""

from datetime import date

from dq_assets import verdict
from dq_assets.contract import Contract
from dq_assets.day.profile import Standing
from dq_assets.engines import duck
from dq_assets.findings import Finding, Verdict
from dq_assets.rows import overrule
from dq_assets.rows.evaluate import store_judged
from dq_assets.store.ledger import Ledger
from dq_assets.store.records import Decision, Delivery


def in_force(ledger: Ledger, feed: str, day: date, delivery: Delivery) -> list[Decision]:
    return [decision for decision in ledger.decisions(feed, day) if decision.delivery == delivery.digest]


def apply_to_rows(connection: duck.Connection, contract: Contract, decisions: list[Decision]) -> None:
    if any(decision.kind != "release" for decision in decisions):
        store_judged(connection)
    for decision in decisions:
        details = decision.details
        if decision.kind == "promote":
            overrule.promote(connection, contract, details["places"], details["waived"], details["values"])
        elif decision.kind == "discard":
            overrule.discard(connection, details["places"])


def verdict_with(findings: list[Finding], decisions: list[Decision]) -> tuple[Verdict, Standing]:
    """A release covers the checks that held the day when it was made, and no others."""
    releases = [decision.details for decision in decisions if decision.kind == "release"]
    outcome = verdict.decide(findings, {check for release in releases for check in release["checks"]})
    if outcome == "held":
        return "held", "held"
    return "accepted", releases[-1]["standing"] if releases else "accepted"
