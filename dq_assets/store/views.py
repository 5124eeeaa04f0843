"""What users query: each feed's stages, and the ledger's `days`, `findings` and `decisions`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.rows.stages import STAGES
from dq_assets.store import schema
from dq_assets.store.ledger import Ledger
from dq_assets.store.partitions import Partitions

_WHICH = {"feed": "VARCHAR", "day": "DATE", "attempt": "INTEGER"}
_DAYS = {
    **_WHICH,
    "verdict": "VARCHAR",
    **dict.fromkeys(["delivered", "accepted", "duplicates", "quarantined", "held"], "BIGINT"),
    **dict.fromkeys(["is_latest", "is_published"], "BOOLEAN"),
    **dict.fromkeys(["kind", "contract_version", "contract_digest", "run_id"], "VARCHAR"),
    "judged_at": "TIMESTAMPTZ",
}
_FINDINGS = {**_WHICH, **dict.fromkeys(["check", "outcome", "action", "message", "evidence", "samples"], "VARCHAR")}
_DECISIONS = {"feed": "VARCHAR", "day": "DATE", **dict.fromkeys(["kind", "who", "reason", "details"], "VARCHAR")}
_DECISIONS |= {"decided_at": "TIMESTAMPTZ", "in_force": "BOOLEAN"}


def create_views(
    connection: duck.Connection, ledger: Ledger, partitions: Partitions, contracts: Mapping[str, Contract]
) -> None:
    """Create them all in a connection's current database, as the ledger stands now."""
    days: list[dict[str, Any]] = []
    decisions: list[dict[str, Any]] = []
    for feed, contract in sorted(ledger.with_former_feeds(contracts).items()):
        # One read gives both the views and `days`, so the two agree even while another run commits.
        attempts = ledger.attempts(feed)
        latest = {attempt.day: attempt for attempt in attempts}
        published = {attempt.day: attempt for attempt in attempts if attempt.verdict == "accepted"}
        for stage in STAGES:
            shown = published if stage == "accepted" else latest
            query = partitions.stage(stage, shown.values(), contract)
            connection.execute(f"CREATE OR REPLACE VIEW {sql.name(f'{stage}_{feed}')} AS {query}")
        days += [
            {"feed": feed, "day": a.day, "attempt": a.number, "verdict": a.verdict, **asdict(a.counts)}
            | {"is_latest": latest[a.day] is a, "is_published": published.get(a.day) is a, "kind": a.kind}
            | {"contract_version": a.contract.version, "contract_digest": a.contract.digest}
            | {"run_id": a.run_id, "judged_at": a.at}
            for a in attempts
        ]
        decisions += [
            vars(d)
            | {"details": json.dumps(d.details), "decided_at": d.at}
            | {"in_force": d.day in latest and latest[d.day].delivery.digest == d.delivery}
            for d in ledger.decisions(feed)
        ]
    table = schema.findings.c
    with ledger.database.reading() as db:
        found = db.execute(sa.select(*(table["number" if name == "attempt" else name] for name in _FINDINGS)))
        findings = [dict(zip(_FINDINGS, row, strict=True)) for row in found]
    for check in ledger.checks():
        report = check.report
        which = {"feed": report.feed, "day": report.day}
        days.append(
            {**which, "verdict": report.verdict, **asdict(report.counts), "is_latest": False, "is_published": False}
            | {"kind": "check", "contract_version": check.contract_version, "judged_at": check.at}
        )
        findings += [which | asdict(finding) for finding in report.findings]
    _create_table(connection, "days", _DAYS, days)
    _create_table(connection, "findings", _FINDINGS, findings)
    _create_table(connection, "decisions", _DECISIONS, decisions)


def _create_table(connection: duck.Connection, name: str, types: dict[str, str], rows: list[dict[str, Any]]) -> None:
    connection.execute(
        f"CREATE OR REPLACE TABLE {name} AS SELECT unnest(from_json(?, ?), recursive := true)",
        [json.dumps(rows, default=str), json.dumps([types])],
    )
