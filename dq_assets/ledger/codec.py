"""Records as rows of the ledger's tables, and back."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, replace
from datetime import UTC, date, datetime
from itertools import starmap
from typing import Any

import sqlalchemy as sa

from dq_assets.contract import Contract
from dq_assets.findings import Counts, DayReport, Finding, Place
from dq_assets.ledger.records import (
    Archived,
    Attempt,
    Decision,
    Delivery,
    FeedVersion,
    Lines,
    RecordedCheck,
    RowFile,
    Stored,
)
from dq_assets.quotes import Cell, Cells, Piece, Quote

# Gives a stored contract by its digest.
Contracts = Callable[[str], Contract]
_PLAIN = ["feed", "day", "number", "kind", "verdict", "standing", "run_id", "tested", "trimmed_from", "commit"]
_PLAIN += ["expired"]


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


def delivery_of(text: str) -> Delivery:
    delivery = json.loads(text)
    return Delivery(
        tuple(Archived(**file) for file in delivery["files"]),
        delivery["manifest"] and Archived(**delivery["manifest"]),
        tuple(delivery.get("refused", ())),
        tuple(Archived(**file) for file in delivery.get("contents", ())),
    )


def attempt_of(row: sa.RowMapping, contracts: Contracts) -> Attempt:
    return Attempt(
        **{name: row[name] for name in _PLAIN},
        counts=Counts(**{name: row[name] for name in vars(Counts())}),
        contract=contracts(row["contract"]),
        contract_digest=row["contract"],
        delivery=delivery_of(row["delivery"]),
        at=datetime.fromisoformat(row["at"]),
        profile_json=row["profile"],
        tables={
            name: Archived(**table) if "sha256" in table else FeedVersion(table["commit"], contracts(table["contract"]))
            for name, table in json.loads(row["tables"]).items()
        },
        files=() if row["expired"] else tuple(RowFile(*file) for file in json.loads(row["files"] or "[]")),
        digests=row["digests"] or "",
    )


def stored_of(feed: str, row: Sequence[Any], contracts: Contracts) -> Stored:
    day, number, verdict, expired, digest, files, *counts = row
    return Stored(
        feed=feed,
        day=day,
        number=number,
        verdict=verdict,
        counts=Counts(*counts),
        contract=contracts(digest),
        contract_digest=digest,
        files=() if expired or not files else tuple(starmap(RowFile, json.loads(files))),
        expired=expired,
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
    """It has no value, whatever the finding has. `samples` says where the values are."""
    safe = finding.without_values()
    pointers: dict[str, Any] = {
        "places": safe.places,
        "evidence": safe.full_evidence and _piece_json(safe.full_evidence),
    }
    if not all(isinstance(piece, str) for piece in safe.words):
        pointers["words"] = list(map(_piece_json, safe.words))
    row = {"check": safe.check, "outcome": safe.outcome, "action": safe.action, "message": safe.message}
    samples = json.dumps({name: value for name, value in pointers.items() if value})
    return row | {"evidence": json.dumps(safe.evidence), "samples": samples, "redacted": None}


def finding_of(row: Mapping[Any, Any]) -> Finding:
    plain = Finding(row["check"], row["outcome"], (row["message"],), row["action"], json.loads(row["evidence"]))
    if row["samples"] == "{}":
        return plain
    if isinstance(pointers := json.loads(row["samples"]), list):
        return _stored_with_values(plain, row["redacted"], pointers)
    return replace(
        plain,
        words=tuple(map(_piece_of, pointers.get("words", plain.words))),
        places=tuple(Place(at, file, line, tuple(hidden)) for at, file, line, hidden in pointers.get("places", [])),
        full_evidence=_quote_of(pointers["evidence"]) if "evidence" in pointers else None,
    )


def _piece_json(piece: Piece) -> Any:
    if isinstance(piece, str):
        return piece
    if isinstance(piece, Cells):
        return {"otherwise": piece.otherwise, "parts": piece.parts}
    return {"otherwise": piece.otherwise, "about": piece.about}


def _piece_of(data: Any) -> Piece:
    if isinstance(data, str):
        return data
    if "parts" not in data:
        return _quote_of(data)
    return Cells(tuple(part if isinstance(part, str) else Cell(*part) for part in data["parts"]), data["otherwise"])


def _quote_of(data: dict[str, Any]) -> Quote:
    return Quote(None, data["otherwise"], None if data["about"] is None else tuple(data["about"]))


def _stored_with_values(plain: Finding, safe: str | None, samples: list[Any]) -> Finding:
    """Release 0.1.0 stored values, and beside them a message that it took for safe. For two checks that was wrong."""
    if plain.outcome == "failed" and plain.check == "schema":
        safe = "A file's columns are not the contract's."
    elif plain.check.endswith(".drift") and plain.evidence.keys() & {"median", "size", "spread"}:
        safe = f"{plain.check.removesuffix('.drift')} has drifted. Ask the producer what changed."
    return replace(
        plain.with_evidence(plain.evidence),
        words=(Quote(plain.message, safe),) if safe else plain.words,
        stored_samples=Quote(json.dumps(samples)) if samples else None,
    )


def check_row(check: RecordedCheck) -> dict[str, Any]:
    row = {"feed": check.report.feed, "at": time_text(check.at), "contract_version": check.contract_version}
    # Its rows are not stored, so there is nothing to point at.
    findings = [finding_row(finding.without_pointers()) for finding in check.report.findings]
    report = asdict(replace(check.report, findings=[])) | {"findings": findings}
    return row | {"files": json.dumps(check.files), "report": json.dumps(report, default=str)}


def check_of(row: sa.Row[Any]) -> RecordedCheck:
    data = json.loads(row.report)
    # Release 0.1.0 did not write these two as text.
    rows = (
        found | {name: json.dumps(found[name]) for name in ("evidence", "samples") if not isinstance(found[name], str)}
        for found in data["findings"]
    )
    parts = {"counts": Counts(**data["counts"]), "findings": list(map(finding_of, rows))}
    report = DayReport(**data | parts | {"feed": row.feed, "day": date.fromisoformat(data["day"])})
    return RecordedCheck(datetime.fromisoformat(row.at), row.contract_version, json.loads(row.files), report)
