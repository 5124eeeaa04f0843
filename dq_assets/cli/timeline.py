"""A feed's attempts and decisions, in the order that they happened."""

from dataclasses import asdict
from datetime import date
from typing import Any

from dq_assets.cli.render import Count, count_names, print_table
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import in_force
from dq_assets.ledger.store import Store

FILES_SHOWN = 3


def timeline(store: Store, feed: str, day: date | None = None) -> list[dict[str, Any]]:
    """A decision and the attempt that it made share a time, and are one entry."""
    ledger, lineage = store.ledger, store.rows(feed, store.contracts()[feed]).lineage
    attempts = ledger.attempts(feed, day)
    latest = {attempt.day: attempt for attempt in attempts}
    made = ledger.decisions(feed, day)
    decisions = {(decision.day, decision.at): decision for decision in made}
    entries: list[dict[str, Any]] = []
    for a in sorted(attempts, key=lambda attempt: attempt.at):
        entry: dict[str, Any] = {
            "at": a.at.isoformat(timespec="seconds"),
            "feed": feed,
            "day": a.day.isoformat(),
            "attempt": a.number,
        }
        entry |= {"kind": a.kind, "verdict": a.verdict, **asdict(a.counts), "contract_version": a.contract.version}
        entry |= {"commit": a.commit, "files": list(map(asdict, a.delivery.files))}
        if decision := decisions.get((a.day, a.at)):
            details = {
                key: value
                for key, value in decision.shown_details(lineage).items()
                if key in ("checks", "standing", "where", "rows", "waived", "values", "to_attempt")
            }
            lasts = in_force(decision, made, latest[a.day].delivery)
            entry |= {"who": decision.who, "reason": decision.reason, "details": details, "in_force": lasts}
        entries.append(entry)
    for erasure in (decision for decision in made if decision.kind == "erase"):
        # It makes no attempt, so it is shown with the one that was then the day's latest.
        then = [e for e in entries if e["day"] == erasure.day.isoformat() and e["commit"] < erasure.commit][-1]
        said = {
            "who": erasure.who,
            "reason": erasure.reason,
            "details": {"rows": erasure.details["rows"]},
            "in_force": True,
        }
        entries.append(
            then | said | {"kind": "erase", "commit": erasure.commit, "at": erasure.at.isoformat(timespec="seconds")}
        )
    return sorted(entries, key=lambda entry: entry["at"])


def recorded_checks(ledger: Ledger, feed: str | None) -> list[dict[str, Any]]:
    return [
        {"at": check.at.isoformat(timespec="seconds"), "feed": report.feed, "day": report.day.isoformat()}
        | {"attempt": None, "commit": None, "kind": "check", "verdict": report.verdict, **asdict(report.counts)}
        | {"contract_version": check.contract_version, "files": check.files}
        for check in ledger.checks()
        if (report := check.report).feed == feed or not feed
    ]


def print_timeline(entries: list[dict[str, Any]], indent: str = "") -> None:
    words, counts = (
        ["feed", "day", "attempt", "commit", "kind", "verdict"],
        count_names(entries),
    )
    rows = (
        [
            e["at"][:19].replace("T", " "),
            *(e[key] for key in words),
            *(Count(e[key]) for key in counts),
            _files(e),
            _note(e),
        ]
        for e in entries
    )
    print_table(["at (UTC)", *words, *counts, "files", "note"], rows, indent)


def _files(entry: dict[str, Any]) -> str:
    """Each file with the start of its hash. `--json` has them all, whole."""
    names = [file if isinstance(file, str) else f"{file['name']} {file['sha256'][:12]}" for file in entry["files"]]
    return ", ".join([*names[:FILES_SHOWN], *([f"{len(names) - FILES_SHOWN:,} more"] if names[FILES_SHOWN:] else [])])


def _note(entry: dict[str, Any]) -> str:
    if "who" not in entry:
        return f"contract {entry['contract_version']}"
    return f"{entry['who']}: {entry['reason']}" + ("" if entry["in_force"] else " (no longer in force)")
