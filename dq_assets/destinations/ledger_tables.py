"""The ledger as three tables that users query: `days`, `findings` and `decisions`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from datetime import date, datetime

from dq_assets.destinations.findings_view import NewFindings, create_findings
from dq_assets.engines import duck, sql
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import Shown, in_force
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
    connection: duck.Connection, ledger: Ledger, feeds: Mapping[str, RowFiles], until: datetime | None
) -> None:
    """Make the tables for some feeds, with only the checks that were recorded up to the time `until`."""
    create_findings(connection, feeds)
    days, findings = [], NewFindings(connection)
    for check in (check for check in ledger.checks() if until is None or check.at <= until):
        report = check.report
        which = {"feed": report.feed, "day": report.day}
        days.append(
            {**which, "verdict": report.verdict, **asdict(report.counts), "is_latest": False, "is_published": False}
            | {"kind": "check", "contract_version": check.contract_version, "judged_at": check.at, "expired": False}
        )
        sensitive = feeds[report.feed].lineage.ever_sensitive if report.feed in feeds else set()
        for finding in report.findings:
            shown = finding.without_pointers().without_list(sensitive) if sensitive else finding
            findings.add(report.feed, report.day, None, shown)
    duck.create_table(connection, "days", _DAYS, days)
    duck.create_table(connection, "decisions", _DECISIONS, [])
    findings.insert(in_place_of="false")


def show_days(
    connection: duck.Connection, ledger: Ledger, stored: RowFiles, commit: int, shown: Shown, first: date, last: date
) -> None:
    """Make the tables say what a range of a feed's days had after a commit. `shown` is of that commit too."""
    feed = stored.contract.name
    attempts, found = ledger.attempts(feed, first, commit, last), ledger.all_findings(feed, first, last)
    if sensitive := stored.lineage.ever_sensitive:
        found = {which: [f.without_list(sensitive) for f in some] for which, some in found.items()}
    published = {(a.day, a.number) for a in shown.published if first <= a.day <= last}
    latest = {attempt.day: attempt for attempt in attempts}
    days = [
        {"feed": feed, "day": a.day, "attempt": a.number, "verdict": a.verdict, **vars(a.counts)}
        | {"is_latest": latest[a.day] is a, "is_published": (a.day, a.number) in published}
        | {"kind": a.kind, "contract_version": a.contract.version, "contract_digest": a.contract_digest}
        | {"run_id": a.run_id, "judged_at": a.at, "expired": a.expired}
        for a in attempts
    ]
    made = ledger.decisions(feed, first, commit, last)
    decisions = [
        {name: getattr(d, name) for name in ("feed", "day", "kind", "who", "reason")}
        | {
            "details": json.dumps(d.shown_details(stored.lineage)),
            "decided_at": d.at,
            "in_force": in_force(d, made, latest[d.day].delivery),
        }
        for d in made
    ]
    theirs, findings = f"feed = {sql.text(feed)} AND day BETWEEN '{first}' AND '{last}'", NewFindings(connection)
    duck.replace_rows(connection, "days", f"{theirs} AND attempt IS NOT NULL", _DAYS, days)
    duck.replace_rows(connection, "decisions", theirs, _DECISIONS, decisions)
    findings.add_attempts(stored, attempts, found)
    findings.insert(in_place_of=f"{theirs} AND attempt IS NOT NULL")


def put_in_order(connection: duck.Connection) -> None:
    """A query with no ORDER BY gives the same rows in the same order, whichever days were shown last."""
    connection.execute("""
        CREATE OR REPLACE TABLE days AS
            FROM days ORDER BY CASE WHEN attempt IS NULL THEN rowid END NULLS FIRST, feed, day, attempt;
        CREATE OR REPLACE TABLE decisions AS FROM decisions ORDER BY feed, decided_at, day, rowid
    """)
