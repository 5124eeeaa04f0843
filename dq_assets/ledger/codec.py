"""Records as rows of the ledger's tables, and back."""

import json
from collections.abc import Callable
from dataclasses import asdict, astuple
from datetime import UTC, date, datetime
from typing import Any

import sqlalchemy as sa

from dq_assets.contract import Contract
from dq_assets.findings import Counts, DayReport, Finding
from dq_assets.ledger.records import Archived, Attempt, Decision, Delivery, FeedVersion, Lines, RecordedCheck, RowFile

# Gives a stored contract by its digest.
Contracts = Callable[[str], Contract]
_PLAIN = ["feed", "day", "number", "kind", "verdict", "standing", "run_id", "tested", "trimmed_from", "commit"]


def time_text(moment: datetime) -> str:
    """Times in this form sort as text."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def attempt_row(attempt: Attempt) -> dict[str, Any]:
    tables = {
        name: asdict(table)
        if isinstance(table, Archived)
        else {"commit": table.commit, "contract": table.contract.digest}
        for name, table in attempt.tables.items()
    }
    return {name: getattr(attempt, name) for name in _PLAIN} | {
        **asdict(attempt.counts),
        "contract": attempt.contract_digest,
        "delivery": json.dumps(asdict(attempt.delivery)),
        "at": time_text(attempt.at),
        "profile": attempt.profile_json,
        "tables": json.dumps(tables),
    }


def files_row(attempt: Attempt) -> dict[str, Any]:
    files = json.dumps(list(map(astuple, attempt.files)))
    return {
        "feed": attempt.feed,
        "day": attempt.day,
        "number": attempt.number,
        "files": files,
        "digests": attempt.digests,
    }


def attempt_of(row: sa.RowMapping, contracts: Contracts) -> Attempt:
    delivery = json.loads(row["delivery"])
    manifest = delivery["manifest"] and Archived(**delivery["manifest"])
    return Attempt(
        **{name: row[name] for name in _PLAIN},
        counts=Counts(**{name: row[name] for name in vars(Counts())}),
        contract=contracts(row["contract"]),
        contract_digest=row["contract"],
        delivery=Delivery(
            tuple(Archived(**file) for file in delivery["files"]),
            manifest,
            tuple(delivery.get("refused", ())),
            tuple(Archived(**file) for file in delivery.get("contents", ())),
        ),
        at=datetime.fromisoformat(row["at"]),
        profile_json=row["profile"],
        tables={
            name: Archived(**table) if "sha256" in table else FeedVersion(table["commit"], contracts(table["contract"]))
            for name, table in json.loads(row["tables"]).items()
        },
        files=tuple(RowFile(*file) for file in json.loads(row["files"] or "[]")),
        digests=row["digests"] or "",
    )


def decision_row(decision: Decision) -> dict[str, Any]:
    structures = {"details": json.dumps(decision.details), "rows": json.dumps(list(map(asdict, decision.rows)))}
    return vars(decision) | structures | {"at": time_text(decision.at), "contract": decision.contract.digest}


def decision_of(row: sa.RowMapping, contracts: Contracts) -> Decision:
    return Decision(
        **{name: row[name] for name in ("feed", "day", "delivery", "kind", "who", "reason", "commit")},
        at=datetime.fromisoformat(row["at"]),
        details=json.loads(row["details"]),
        contract=contracts(row["contract"]),
        rows=tuple(Lines(**lines) for lines in json.loads(row["rows"])),
    )


def finding_row(finding: Finding) -> dict[str, Any]:
    return vars(finding) | {"evidence": json.dumps(finding.evidence), "samples": json.dumps(finding.samples)}


def finding_of(row: sa.Row[Any]) -> Finding:
    return Finding(
        row.check, row.outcome, row.message, row.action, json.loads(row.evidence), json.loads(row.samples), row.redacted
    )


def check_row(check: RecordedCheck) -> dict[str, Any]:
    row = {"feed": check.report.feed, "at": time_text(check.at), "contract_version": check.contract_version}
    return row | {"files": json.dumps(check.files), "report": json.dumps(asdict(check.report), default=str)}


def check_of(row: sa.Row[Any]) -> RecordedCheck:
    data = json.loads(row.report)
    parts = {"counts": Counts(**data["counts"]), "findings": [Finding(**finding) for finding in data["findings"]]}
    report = DayReport(**data | parts | {"feed": row.feed, "day": date.fromisoformat(data["day"])})
    return RecordedCheck(datetime.fromisoformat(row.at), row.contract_version, json.loads(row.files), report)
