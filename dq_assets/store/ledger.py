"""The ledger: every attempt, finding and decision. Its commit is what publishes a day."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from dq_assets.contract import Contract
from dq_assets.findings import Counts, DayReport, Finding
from dq_assets.store import schema
from dq_assets.store.database import Database, put
from dq_assets.store.records import Archived, Attempt, Decision, Delivery, FeedState, Recheck, RecordedCheck

_A, _F = schema.attempts.c, schema.findings.c


@dataclass
class Commit:
    """Everything that one judging changes, which becomes visible at once or not at all."""

    attempt: Attempt
    findings: list[Finding]
    # Each with those of its findings that are no longer as they were.
    restated: list[tuple[Attempt, list[Finding]]] = field(default_factory=list)
    retired: set[str] = field(default_factory=set)
    recheck: list[tuple[Attempt, Recheck]] = field(default_factory=list)
    decision: Decision | None = None


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database

    def commit(self, change: Commit) -> None:
        """The caller holds the feed's lock."""
        new = change.attempt
        if not all(attempt.counts.balanced for attempt in [new, *(later for later, _ in change.restated)]):
            raise AssertionError(f"The rows of {new.feed} {new.day} do not add up, so nothing is published.")
        key = {"feed": new.feed, "day": new.day, "number": new.number}
        rows = [key | _finding_row(finding) | {"position": i} for i, finding in enumerate(change.findings)]
        with self.database.writing() as db:
            changed = (db.scalar(sa.select(sa.func.max(_A.changed)).where(_A.feed == new.feed)) or 0) + 1
            put(db, schema.contracts, {"digest": new.contract.digest, "body": new.contract.to_json()})
            db.execute(schema.attempts.insert(), _attempt_row(new) | {"changed": changed})
            db.execute(schema.findings.insert(), rows)
            for attempt, findings in change.restated:
                db.execute(_update(attempt).values(_attempt_row(attempt) | {"changed": changed}))
                for finding in findings:
                    found = schema.findings.update().where(*_of(attempt), _F.check == finding.check)
                    db.execute(found.values(_finding_row(finding)))
            for attempt, why in change.recheck:
                db.execute(_update(attempt).values(recheck=why))
            for name in change.retired:
                put(db, schema.retired, {"rows": name, "feed": new.feed, "at": datetime.now(UTC).isoformat()})
            if decision := change.decision:
                row = vars(decision) | {"at": decision.at.isoformat(), "details": json.dumps(decision.details)}
                db.execute(schema.decisions.insert(), row)

    def clear_recheck(self, attempt: Attempt) -> None:
        with self.database.writing() as db:
            db.execute(_update(attempt).values(recheck=None))

    def progress(self) -> dict[str, int]:
        """Each feed's highest `changed`."""
        with self.database.reading() as db:
            rows: Sequence[Any] = db.execute(sa.select(_A.feed, sa.func.max(_A.changed)).group_by(_A.feed)).all()
        return dict(rows)

    def state(self, feed: str) -> FeedState:
        with self.database.reading() as db:
            return _state(db, feed)

    def attempts(self, feed: str, day: date | None = None, changed_after: int = 0) -> list[Attempt]:
        """Every attempt, by day and number."""
        with self.database.reading() as db:
            return _attempts(db, _A.feed == feed, _A.changed > changed_after, *([_A.day == day] if day else []))

    def contracts(self, feed: str) -> list[Contract]:
        """All that the feed has been judged under."""
        used = schema.contracts.c.digest.in_(sa.select(_A.contract).where(_A.feed == feed))
        with self.database.reading() as db:
            return [_contract(row.body) for row in db.execute(sa.select(schema.contracts).where(used))]

    def with_former_feeds(self, current: Mapping[str, Contract]) -> dict[str, Contract]:
        """These contracts by feed, and the last one of each judged feed whose own is broken or gone."""
        gone = set(self.progress()) - set(current)
        return {**current, **{feed: max(self.attempts(feed), key=lambda a: a.at).contract for feed in gone}}

    def findings(self, attempt: Attempt) -> list[Finding]:
        with self.database.reading() as db:
            found = _findings(db, *_of(attempt))
        return found[attempt.day]

    def failures(self, feed: str) -> dict[date, list[Finding]]:
        """The failed findings of each day's latest attempt."""
        with self.database.reading() as db:
            return _findings(db, *_of_latest(feed), _F.outcome == "failed")

    def reports(self, feed: str, day: date | None = None, failures_only: bool = False) -> list[DayReport]:
        """Where each judged day stands, oldest first."""
        narrowed = [*([_F.day == day] if day else []), *([_F.outcome == "failed"] if failures_only else [])]
        with self.database.reading() as db:
            state = _state(db, feed, *([_A.day == day] if day else []))
            findings = _findings(db, *_of_latest(feed), *narrowed)
        reports = []
        for a in state.latest.values():
            shown = state.published.get(a.day)
            published, number = (shown.counts.accepted, shown.number) if shown else (0, None)
            reports.append(DayReport(feed, a.day, a.verdict, a.counts, published, findings[a.day], a.number, number))
        return reports

    def decisions(self, feed: str, day: date | None = None) -> list[Decision]:
        """In the order made, those that have lapsed included."""
        table = schema.decisions.c
        query = sa.select(schema.decisions).where(table.feed == feed, *([table.day == day] if day else []))
        with self.database.reading() as db:
            rows = db.execute(query.order_by(table.id)).all()
        return [
            Decision(
                feed, r.day, r.delivery, r.kind, r.who, datetime.fromisoformat(r.at), r.reason, json.loads(r.details)
            )
            for r in rows
        ]

    def record_check(self, check: RecordedCheck) -> None:
        row = {"feed": check.report.feed, "at": check.at.isoformat(), "contract_version": check.contract_version}
        structures = {"files": json.dumps(check.files), "report": json.dumps(asdict(check.report), default=str)}
        with self.database.writing() as db:
            db.execute(schema.checks.insert(), row | structures)

    def checks(self) -> list[RecordedCheck]:
        with self.database.reading() as db:
            rows = db.execute(sa.select(schema.checks).order_by(schema.checks.c.id)).all()
        return [
            RecordedCheck(datetime.fromisoformat(r.at), r.contract_version, json.loads(r.files), _report(r.report))
            for r in rows
        ]

    def mark(self, name: str) -> str | None:
        with self.database.reading() as db:
            return db.scalar(sa.select(schema.marks.c.value).where(schema.marks.c.name == name))

    def set_mark(self, name: str, value: str) -> None:
        with self.database.writing() as db:
            put(db, schema.marks, {"name": name, "value": value})


def _update(attempt: Attempt) -> sa.Update:
    return schema.attempts.update().where(_A.feed == attempt.feed, _A.day == attempt.day, _A.number == attempt.number)


def _last(feed: str, *conditions: sa.ColumnElement[bool]) -> sa.Select[Any]:
    last = sa.select(_A.day, sa.func.max(_A.number)).where(_A.feed == feed, *conditions).group_by(_A.day)
    return last.correlate(None)


def _of(attempt: Attempt) -> list[sa.ColumnElement[bool]]:
    return [_F.feed == attempt.feed, _F.day == attempt.day, _F.number == attempt.number]


def _of_latest(feed: str) -> list[sa.ColumnElement[bool]]:
    return [_F.feed == feed, sa.tuple_(_F.day, _F.number).in_(_last(feed))]


def _state(db: sa.Connection, feed: str, *conditions: sa.ColumnElement[bool]) -> FeedState:
    last = sa.union(_last(feed, *conditions), _last(feed, _A.verdict == "accepted", *conditions))
    live = _attempts(db, _A.feed == feed, sa.tuple_(_A.day, _A.number).in_(last))
    return FeedState({a.day: a for a in live}, {a.day: a for a in live if a.verdict == "accepted"})


def _attempts(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Attempt]:
    rows = db.execute(sa.select(schema.attempts).where(*conditions).order_by(_A.day, _A.number)).all()
    used = sa.select(schema.contracts).where(schema.contracts.c.digest.in_({row.contract for row in rows}))
    contracts = {row.digest: _contract(row.body) for row in db.execute(used)}
    return [_attempt(row, contracts) for row in rows]


@lru_cache(maxsize=256)
def _contract(body: str) -> Contract:
    return Contract.model_validate_json(body)


def _attempt(row: sa.Row[Any], contracts: Mapping[str, Contract]) -> Attempt:
    delivery = json.loads(row.delivery)
    manifest = Archived(**delivery["manifest"]) if delivery["manifest"] else None
    return Attempt(
        feed=row.feed,
        day=row.day,
        number=row.number,
        kind=row.kind,
        verdict=row.verdict,
        standing=row.standing,
        counts=Counts(row.delivered, row.accepted, row.duplicates, row.quarantined, row.held),
        contract=contracts[row.contract],
        delivery=Delivery(tuple(Archived(**file) for file in delivery["files"]), manifest),
        run_id=row.run_id,
        at=datetime.fromisoformat(row.at),
        tested=row.tested,
        rows=row.rows,
        files=tuple(json.loads(row.files)),
        digests=row.digests,
        profile_json=row.profile,
        upstream=json.loads(row.upstream),
        recheck=row.recheck,
        changed=row.changed,
    )


def _attempt_row(attempt: Attempt) -> dict[str, Any]:
    plain: Sequence[str] = ["feed", "day", "number", "kind", "verdict", "standing", "run_id", "tested", "rows"]
    return {name: getattr(attempt, name) for name in plain} | {
        **asdict(attempt.counts),
        "contract": attempt.contract.digest,
        "delivery": json.dumps(asdict(attempt.delivery)),
        "at": attempt.at.isoformat(),
        "files": json.dumps(attempt.files),
        "digests": attempt.digests,
        "profile": attempt.profile_json,
        "upstream": json.dumps(attempt.upstream),
    }


def _report(text: str) -> DayReport:
    data = json.loads(text)
    parts = {"counts": Counts(**data["counts"]), "findings": [Finding(**finding) for finding in data["findings"]]}
    return DayReport(**data | parts | {"day": date.fromisoformat(data["day"])})


def _finding_row(finding: Finding) -> dict[str, Any]:
    structures = {"evidence": json.dumps(finding.evidence), "samples": json.dumps(finding.samples)}
    return vars(finding) | structures


def _findings(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> defaultdict[date, list[Finding]]:
    wanted = [_F.day, _F.check, _F.outcome, _F.message, _F.action, _F.evidence, _F.samples, _F.redacted]
    rows: Sequence[Any] = db.execute(sa.select(*wanted).where(*conditions).order_by(_F.day, _F.position)).all()
    by_day = defaultdict(list)
    for day, check, outcome, message, action, evidence, samples, redacted in rows:
        finding = Finding(check, outcome, message, action, json.loads(evidence), json.loads(samples), redacted)
        by_day[day].append(finding)
    return by_day
