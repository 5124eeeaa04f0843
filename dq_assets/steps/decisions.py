"""What people have decided about a delivery, applied each time that it is judged."""

from dataclasses import fields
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


def in_force(ledger: Ledger, contract: Contract, day: date, delivery: Delivery) -> list[Decision]:
    """Another sheet of the same workbook is another delivery: its lines are other rows."""
    made = ledger.decisions(contract.name, day)
    return [d for d in made if (d.delivery, d.details["sheet"]) == (delivery.digest, contract.delivery.sheet)]


def apply_to_rows(connection: duck.Connection, contract: Contract, decisions: list[Decision]) -> None:
    if any(decision.kind != "release" for decision in decisions):
        store_judged(connection)
    for decision in decisions:
        if decision.kind == "promote":
            given = {field.name: decision.details[field.name] for field in fields(overrule.Promotion)}
            overrule.promote(connection, contract, overrule.Promotion(**given))
        elif decision.kind == "discard":
            overrule.discard(connection, contract, decision.details["places"])


def verdict_with(findings: list[Finding], decisions: list[Decision], delivery: Delivery) -> tuple[Verdict, Standing]:
    """A release covers the checks that held the day when it was made, and the manifest only as it was then."""
    releases = [decision.details for decision in decisions if decision.kind == "release"]
    manifest = delivery.manifest and delivery.manifest.sha256
    waived = {c for made in releases for c in made["checks"] if c != "manifest" or made["manifest"] == manifest}
    if verdict.decide(findings, waived) == "held":
        return "held", "held"
    return "accepted", releases[-1]["standing"] if releases else "accepted"
