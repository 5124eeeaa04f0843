"""The ledger as three tables that users query: `days`, `findings` and `decisions`."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import date, datetime
from typing import Any

from dq_assets.destinations.findings_view import FindingsView
from dq_assets.engines import duck
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import Attempt, Partition, in_force
from dq_assets.ledger.row_files import RowFiles

_WHICH = {"feed": "VARCHAR", "day": "DATE", "attempt": "INTEGER"}
_DAYS = {
    **_WHICH,
    "verdict": "VARCHAR",
    **dict.fromkeys(["delivered", "accepted", "duplicates", "quarantined", "held"], "BIGINT"),
    **dict.fromkeys(["is_latest", "is_published"], "BOOLEAN"),
    **dict.fromkeys(["kind", "contract_version", "contract_digest", "run_id"], "VARCHAR"),
    "judged_at": "TIMESTAMPTZ",
    "erased": "BIGINT",
    "expired": "BOOLEAN",
}
_DECISIONS = {"feed": "VARCHAR", "day": "DATE", **dict.fromkeys(["kind", "who", "reason", "details"], "VARCHAR")}
_DECISIONS |= {"decided_at": "TIMESTAMPTZ", "in_force": "BOOLEAN"}


def create_ledger_tables(
    connection: duck.Connection,
    ledger: Ledger,
    feeds: Mapping[str, tuple[RowFiles, Mapping[date, Partition]]],
    commit: int,
    until: datetime | None,
    readable: Callable[[RowFiles, list[Attempt]], list[Attempt]],
) -> None:
    """`feeds` says where each day stood after `commit`. Recorded checks count up to the time `until`.

    `readable` picks the attempts whose rows `findings` may read.
    """
    days: list[dict[str, Any]] = []
    decisions: list[dict[str, Any]] = []
    findings = FindingsView()
    for feed, (stored, standing) in feeds.items():
        attempts, found = ledger.attempts(feed, as_of=commit), ledger.all_findings(feed)
        if sensitive := stored.lineage.ever_sensitive:
            found = {which: [f.without_list(sensitive) for f in some] for which, some in found.items()}
        findings.add_feed(stored, attempts, found, readable(stored, attempts))
        published = {(day, now.published.number) for day, now in standing.items() if now.published}
        days += [
            {"feed": feed, "day": a.day, "attempt": a.number, "verdict": a.verdict, **asdict(a.counts)}
            | {"is_latest": standing[a.day].latest.number == a.number, "is_published": (a.day, a.number) in published}
            | {"kind": a.kind, "contract_version": a.contract.version, "contract_digest": a.contract_digest}
            | {"run_id": a.run_id, "judged_at": a.at, "expired": a.expired}
            for a in attempts
        ]
        made = ledger.decisions(feed, as_of=commit)
        decisions += [
            {name: getattr(d, name) for name in ("feed", "day", "kind", "who", "reason")}
            | {
                "details": json.dumps(d.shown_details(stored.lineage)),
                "decided_at": d.at,
                "in_force": in_force(d, made, standing[d.day].latest.delivery),
            }
            for d in made
        ]
    for check in (check for check in ledger.checks() if until is None or check.at <= until):
        report = check.report
        which = {"feed": report.feed, "day": report.day}
        days.append(
            {**which, "verdict": report.verdict, **asdict(report.counts), "is_latest": False, "is_published": False}
            | {"kind": "check", "contract_version": check.contract_version, "judged_at": check.at, "expired": False}
        )
        sensitive = feeds[report.feed][0].lineage.ever_sensitive if report.feed in feeds else set()
        for finding in report.findings:
            shown = finding.without_pointers().without_list(sensitive) if sensitive else finding
            findings.add(report.feed, report.day, None, shown)
    duck.create_table(connection, "days", _DAYS, days)
    duck.create_table(connection, "decisions", _DECISIONS, decisions)
    findings.create(connection)
