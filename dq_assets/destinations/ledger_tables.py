"""The ledger as three tables that users query: `days`, `findings` and `decisions`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from dq_assets.engines import duck
from dq_assets.ledger import schema
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import Partition, in_force

_WHICH = {"feed": "VARCHAR", "day": "DATE", "attempt": "INTEGER"}
_DAYS = {
    **_WHICH,
    "verdict": "VARCHAR",
    **dict.fromkeys(["delivered", "accepted", "duplicates", "quarantined", "held"], "BIGINT"),
    **dict.fromkeys(["is_latest", "is_published"], "BOOLEAN"),
    **dict.fromkeys(["kind", "contract_version", "contract_digest", "run_id"], "VARCHAR"),
    "judged_at": "TIMESTAMPTZ",
    "erased": "BIGINT",
}
_FINDINGS = {**_WHICH, **dict.fromkeys(["check", "outcome", "action", "message", "evidence", "samples"], "VARCHAR")}
_DECISIONS = {"feed": "VARCHAR", "day": "DATE", **dict.fromkeys(["kind", "who", "reason", "details"], "VARCHAR")}
_DECISIONS |= {"decided_at": "TIMESTAMPTZ", "in_force": "BOOLEAN"}


def create_ledger_tables(
    connection: duck.Connection,
    ledger: Ledger,
    feeds: Mapping[str, Mapping[date, Partition]],
    commit: int,
    until: datetime | None,
) -> None:
    """`feeds` says where each day stood after `commit`. Recorded checks count up to the time `until`."""
    days: list[dict[str, Any]] = []
    decisions: list[dict[str, Any]] = []
    for feed, standing in feeds.items():
        published = {(day, now.published.number) for day, now in standing.items() if now.published}
        days += [
            {"feed": feed, "day": a.day, "attempt": a.number, "verdict": a.verdict, **asdict(a.counts)}
            | {"is_latest": standing[a.day].latest.number == a.number, "is_published": (a.day, a.number) in published}
            | {"kind": a.kind, "contract_version": a.contract.version, "contract_digest": a.contract_digest}
            | {"run_id": a.run_id, "judged_at": a.at}
            for a in ledger.attempts(feed, as_of=commit)
        ]
        made = ledger.decisions(feed, as_of=commit)
        decisions += [
            {name: getattr(d, name) for name in ("feed", "day", "kind", "who", "reason")}
            | {
                "details": json.dumps(d.details),
                "decided_at": d.at,
                "in_force": in_force(d, made, standing[d.day].latest.delivery),
            }
            for d in made
        ]
    table, attempts = schema.findings.c, schema.attempts.c
    query = sa.select(*(table["number" if name == "attempt" else name] for name in _FINDINGS))
    query = query.where(
        attempts.commit <= commit, *(column == table[column.name] for column in schema.attempts.primary_key)
    )
    with ledger.database.reading() as db:
        findings = [dict(zip(_FINDINGS, row, strict=True)) for row in db.execute(query)]
    for check in (check for check in ledger.checks() if until is None or check.at <= until):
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
