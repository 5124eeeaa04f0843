"""The ledger: numbered commits, each with its attempts, findings and decisions. Only a commit publishes."""

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache
from typing import Any

import sqlalchemy as sa

from dq_assets.contract import Contract
from dq_assets.errors import DqError
from dq_assets.findings import Counts, DayReport, Finding
from dq_assets.ledger import codec, schema
from dq_assets.ledger.database import Database, put
from dq_assets.ledger.records import Attempt, Commit, Decision, FeedVersion, Partition, RecordedCheck, Shown, Stored
from dq_assets.ledger.snapshot import Draft, Snapshot

_A, _C, _F, _P = schema.attempts.c, schema.commits.c, schema.findings.c, schema.partitions.c
_WITH_FILES = schema.attempts.outerjoin(
    schema.row_files, sa.and_(*(column == _A[column.name] for column in schema.row_files.primary_key))
)
_ATTEMPTS = sa.select(schema.attempts, schema.row_files.c.files, schema.row_files.c.digests).select_from(_WITH_FILES)
_STORED = sa.select(
    *(_A.day, _A.number, _A.verdict, _A.expired, _A.contract, schema.row_files.c.files),
    *(_A[name] for name in vars(Counts())),
).select_from(_WITH_FILES)
# Building a statement costs more than running it, so those that each day needs many times are built once.
_FEED, _COMMIT = sa.bindparam("feed", type_=_C.feed.type), sa.bindparam("commit", type_=_C.number.type)
_HEAD = sa.select(sa.func.max(_C.number)).where(_C.feed == _FEED, _C.number <= _COMMIT)
# No commit has a higher number.
NOW = 2**62
# A mark that changes with whatever the views show and no commit covers: a recorded check, rebuilt files,
# or values that were taken out of the ledger.
REVISED = "revised"


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._contracts: dict[str, Contract] = {}

    def commit(self, draft: Draft, kind: str, contract: Contract) -> int:
        """Add a draft to the record, whole or not at all, and give its number. The caller holds the feed's lock."""
        with self.database.writing() as db:
            return self.commit_in(db, draft, kind, contract)

    def commit_in(self, db: sa.Connection, draft: Draft, kind: str, contract: Contract) -> int:
        feed, attempts = draft.feed, [attempt for attempt, _ in draft.attempts.values()]
        if not all(attempt.counts.balanced for attempt in attempts):
            raise AssertionError(f"The rows of {feed} do not add up, so nothing is published.")
        if self.database.shared:
            # Commits of different feeds become visible in the order of their numbers. Readers do not wait.
            db.exec_driver_sql("LOCK TABLE commits IN EXCLUSIVE MODE")
        if (db.scalar(_HEAD, {"feed": feed, "commit": NOW}) or 0) != draft.commit:
            raise DqError(f"{feed} was changed while this command worked on it, so nothing was done. Run it again.")
        last: Any = db.execute(sa.select(_C.number, _C.at).order_by(_C.number.desc()).limit(1)).first() or (0, "")
        # A clock that was set back must not reorder history.
        number, at = last[0] + 1, max(last[1], codec.time_text(datetime.now(UTC)))
        seen = (table.contract for a in attempts for table in a.tables.values() if isinstance(table, FeedVersion))
        for digest, used in {c.digest: c for c in [contract, *seen]}.items():
            if db.scalar(sa.select(sa.func.count()).where(schema.contracts.c.digest == digest)) == 0:
                put(db, schema.contracts, {"digest": digest, "body": used.to_json()})
        rows: dict[sa.Table, list[dict[str, Any]]] = {
            schema.commits: [{"number": number, "feed": feed, "at": at, "kind": kind, "contract": contract.digest}],
            schema.partitions: [
                {
                    "feed": feed,
                    "day": day,
                    "commit": number,
                    "latest": now.latest.number,
                    "published": now.published and now.published.number,
                }
                for day, now in draft.partitions.items()
            ],
            schema.attempts: [codec.attempt_row(replace(attempt, commit=number)) for attempt in attempts],
            schema.row_files: list(map(codec.files_row, attempts)),
            schema.findings: [
                {"feed": feed, "day": a.day, "number": a.number, "position": position} | codec.finding_row(finding)
                for a, findings in draft.attempts.values()
                for position, finding in enumerate(findings)
            ],
            schema.decisions: [codec.decision_row(replace(made, commit=number)) for made in draft.decided],
        }
        for table, new in rows.items():
            if new:
                db.execute(table.insert(), new)
        return int(number)

    def snapshot(self, feed: str, as_of: int = NOW) -> Snapshot:
        return Snapshot(self, feed, self.read(_HEAD, {"feed": feed, "commit": as_of})[0][0] or 0)

    def draft(self, feed: str) -> Draft:
        return Draft(self, feed, self.snapshot(feed).commit)

    def heads(self, as_of: int = NOW) -> dict[str, int]:
        """The number of each feed's last commit."""
        return {feed: number for feed, number, _ in self.read(_heads(), {"commit": as_of})}

    def commits(self, feed: str, after: int = 0) -> list[Commit]:
        return self._commits(_C.feed == feed, _C.number > after)

    def numbered(self, number: int) -> Commit | None:
        return next(iter(self._commits(_C.number == number)), None)

    def last_commit_at(self, moment: datetime) -> int:
        """The number of the last commit, of any feed, that was made by then. It is 0 if there was none."""
        query = sa.select(_C.number).where(_C.at <= codec.time_text(moment)).order_by(_C.at.desc(), _C.number.desc())
        return next((number for (number,) in self.read(query.limit(1))), 0)

    def upgraded_at(self) -> datetime | None:
        """Earlier states are not known, because format 0001 overwrote them."""
        found = self.read(sa.select(_C.at).where(_C.number == 1, _C.kind == "upgrade"))
        return datetime.fromisoformat(found[0].at) if found else None

    def partitions(
        self, feed: str, commit: int, first: date, last: date, most: int | None, since: int
    ) -> dict[date, Partition]:
        """See `Snapshot.between`."""
        values = {"feed": feed, "commit": commit, "first": first, "last": last, "since": since}
        rows = self.read(_partitions(most, bool(since)), values)
        found: dict[date, Partition] = {}
        for row in rows:
            attempt = codec.attempt_of(row._mapping, self.contract)
            earlier = found[row.day].published if row.day in found else None
            found[row.day] = Partition(attempt, attempt if row.number == row.published else earlier)
        return found

    def stored(self, feed: str, commit: int = NOW) -> list[Stored]:
        """Every attempt up to a commit, by day and number."""
        rows = self.read(_STORED.where(_A.feed == feed, _A.commit <= commit).order_by(_A.day, _A.number))
        return [codec.stored_of(feed, row, self.contract) for row in rows]

    def shown(self, feed: str, commit: int = NOW) -> Shown:
        """What the views show of every day, after a commit."""
        commit = self.snapshot(feed, commit).commit
        attempts = {(attempt.day, attempt.number): attempt for attempt in self.stored(feed, commit)}
        query = sa.select(_P.day, _P.latest, _P.published).where(_P.feed == feed, _P.commit <= commit)
        days = {day: numbers for day, *numbers in self.read(query.order_by(_P.day, _P.commit))}
        return Shown(
            [attempts[day, latest] for day, (latest, _) in days.items()],
            [attempts[day, published] for day, (_, published) in days.items() if published],
        )

    def verdicts(self, feed: str) -> dict[date, str]:
        """Each judged day with its latest verdict, or `expired`, oldest first."""
        query = sa.select(_A.day, _A.verdict, _A.expired).where(_A.feed == feed).order_by(_A.day, _A.number)
        return {day: "expired" if expired else verdict for day, verdict, expired in self.read(query)}

    def expired(self, feed: str, commit: int, first: date, last: date) -> list[date]:
        """See `Snapshot.expired`."""
        standing = _standing(feed, commit, _P.day.between(first, last))
        published = _A.feed == feed, _A.day == standing.c.day, _A.number == standing.c.published
        return [day for (day,) in self.read(sa.select(_A.day).where(*published, _A.expired))]

    def attempts(self, feed: str, day: date | None = None, as_of: int = NOW, last: date | None = None) -> list[Attempt]:
        """Every attempt, or those of a day, or those from that day to the `last`. They come by day and number."""
        query = _ATTEMPTS.where(
            _A.feed == feed, _A.commit <= as_of, *([_A.day.between(day, last or day)] if day else [])
        )
        return [codec.attempt_of(row._mapping, self.contract) for row in self.read(query.order_by(_A.day, _A.number))]

    def shown_since(self, feed: str, commit: int) -> set[tuple[date, int]]:
        """The day and number of each attempt that a view showed after that commit, or after any later one."""
        wanted = [_P.day, _P.latest, _P.published]
        later = sa.select(*wanted).where(_P.feed == feed, _P.commit > commit)
        rows = self.read(sa.union(sa.select(_standing(feed, commit)), later))
        return {(day, number) for day, *numbers in rows for number in numbers if number}

    def contracts(self, feed: str, as_of: int = NOW) -> list[Contract]:
        """All that the feed has had, in the order in which they were first used."""
        judged = sa.select(sa.func.min(_A.commit), sa.func.min(_A.at), _A.contract).where(
            _A.feed == feed, _A.commit <= as_of
        )
        stated = sa.select(sa.func.min(_C.number), sa.func.min(_C.at), _C.contract).where(
            _C.feed == feed, _C.number <= as_of
        )
        uses = sorted(map(tuple, self.read(sa.union_all(judged.group_by(_A.contract), stated.group_by(_C.contract)))))
        return list(map(self.contract, dict.fromkeys(digest for _, _, digest in uses)))

    def last_contracts(self, as_of: int = NOW) -> dict[str, Contract]:
        """Each feed's contract at its last commit."""
        return {feed: self.contract(digest) for feed, _, digest in self.read(_heads(), {"commit": as_of})}

    def findings(self, attempt: Attempt) -> list[Finding]:
        query = schema.findings.select().where(
            _F.feed == attempt.feed, _F.day == attempt.day, _F.number == attempt.number
        )
        return [codec.finding_of(row._mapping) for row in self.read(query.order_by(_F.position))]

    def all_findings(
        self, feed: str, first: date = date.min, last: date = date.max
    ) -> dict[tuple[date, int], list[Finding]]:
        """By the day and number of their attempt."""
        found = defaultdict(list)
        query = schema.findings.select().where(_F.feed == feed, _F.day.between(first, last))
        for row in self.read(query.order_by(_F.day, _F.number, _F.position)):
            found[row.day, row.number].append(codec.finding_of(row._mapping))
        return found

    def reports(
        self, feed: str, first: date = date.min, last: date = date.max, failures_only: bool = False
    ) -> list[DayReport]:
        """Where each judged day of a range stands, oldest first."""
        now, findings = self.snapshot(feed), defaultdict(list)
        standing = _standing(feed, now.commit, _P.day.between(first, last))
        query = schema.findings.select().join(
            standing, sa.and_(_F.feed == feed, _F.day == standing.c.day, _F.number == standing.c.latest)
        )
        for row in self.read(
            query.where(*([_F.outcome == "failed"] if failures_only else [])).order_by(_F.day, _F.position)
        ):
            findings[row.day].append(codec.finding_of(row._mapping))
        return [partition.report(findings[day]) for day, partition in now.between(first, last).items()]

    def decisions(
        self, feed: str, day: date | None = None, as_of: int = NOW, last: date | None = None
    ) -> list[Decision]:
        """For the same days as `attempts`, in the order in which they were made, with those that have lapsed."""
        table = schema.decisions.c
        query = schema.decisions.select().where(
            table.feed == feed, table.commit <= as_of, *([table.day.between(day, last or day)] if day else [])
        )
        return [codec.decision_of(row._mapping, self.contract) for row in self.read(query.order_by(table.id))]

    def record_check(self, check: RecordedCheck) -> None:
        with self.database.writing() as db:
            db.execute(schema.checks.insert().values(codec.check_row(check)))
            revise(db)

    def checks(self) -> list[RecordedCheck]:
        return list(map(codec.check_of, self.read(schema.checks.select().order_by(schema.checks.c.id))))

    def note_files(self, attempt: Attempt) -> None:
        """Say where an attempt's rows are, after a rebuild."""
        with self.database.writing() as db:
            put(db, schema.row_files, codec.files_row(attempt))
            revise(db)

    def cursors(self, follower: str) -> dict[str, int]:
        table = schema.cursors.c
        return dict(self.read(sa.select(table.feed, table.commit).where(table.follower == follower)))

    def followers(self) -> list[str]:
        return [name for (name,) in self.read(sa.select(schema.cursors.c.follower).distinct())]

    def advance(self, follower: str, commits: Mapping[str, int]) -> None:
        with self.database.writing() as db:
            for feed, commit in commits.items():
                put(db, schema.cursors, {"follower": follower, "feed": feed, "commit": commit})

    def mark(self, name: str) -> str | None:
        found = self.read(sa.select(schema.marks.c.value).where(schema.marks.c.name == name))
        return found[0].value if found else None

    def set_mark(self, name: str, value: str) -> None:
        with self.database.writing() as db:
            put(db, schema.marks, {"name": name, "value": value})

    def _commits(self, *conditions: sa.ColumnElement[bool]) -> list[Commit]:
        replaced = sa.and_(_P.feed == _C.feed, _P.commit == _C.number)
        query = sa.select(schema.commits, _P.day).outerjoin(schema.partitions, replaced).where(*conditions)
        rows, days = {}, defaultdict[int, list[date]](list)
        for row in self.read(query.order_by(_C.number, _P.day)):
            rows[row.number] = row
            days[row.number] += [row.day] if row.day else []
        return [
            Commit(
                number,
                row.feed,
                datetime.fromisoformat(row.at),
                row.kind,
                self.contract(row.contract),
                tuple(days[number]),
            )
            for number, row in rows.items()
        ]

    def contract(self, digest: str) -> Contract:
        """Each is parsed once, so the attempts that share a contract have the very same object."""
        if digest not in self._contracts:
            ((body,),) = self.read(sa.select(schema.contracts.c.body).where(schema.contracts.c.digest == digest))
            self._contracts[digest] = Contract.model_validate_json(body)
        return self._contracts[digest]

    def read(self, query: sa.Executable, values: Mapping[str, Any] | None = None) -> Sequence[Any]:
        return self.database.read(query, values)


def revise(db: sa.Connection) -> None:
    """Have every machine build its warehouse again from nothing."""
    put(db, schema.marks, {"name": REVISED, "value": secrets.token_hex(8)})


@cache
def _heads() -> sa.Executable:
    """Each feed with the number and contract of its last commit. It steps from feed to feed along an index."""
    other = schema.commits.alias().c
    feeds = sa.select(sa.func.min(_C.feed).label("feed")).cte("feeds", recursive=True)
    following = sa.select(sa.func.min(other.feed)).where(other.feed > feeds.c.feed).scalar_subquery()
    feeds = feeds.union_all(sa.select(following).where(feeds.c.feed.is_not(None)))
    last = sa.select(sa.func.max(other.number)).where(other.feed == feeds.c.feed, other.number <= _COMMIT)
    heads = sa.select(last.scalar_subquery()).select_from(feeds)
    return sa.select(_C.feed, _C.number, _C.contract).where(_C.number.in_(heads)).order_by(_C.feed)


@cache
def _partitions(most: int | None, changed_only: bool) -> sa.Executable:
    days = _P.day.between(sa.bindparam("first"), sa.bindparam("last"))
    standing = _standing(_FEED, _COMMIT, days, *([_P.commit > sa.bindparam("since")] * changed_only), most=most)
    live = sa.and_(_A.feed == _FEED, _A.day == standing.c.day, _A.number.in_([standing.c.latest, standing.c.published]))
    return _ATTEMPTS.add_columns(standing.c.published).join(standing, live).order_by(_A.day, _A.number)


def _standing(feed: Any, commit: Any, *conditions: sa.ColumnElement[bool], most: int | None = None) -> sa.Subquery:
    """Each day's last row of `partitions` up to a commit."""
    last = sa.select(_P.day, sa.func.max(_P.commit).label("commit")).where(
        _P.feed == feed, _P.commit <= commit, *conditions
    )
    chosen = last.group_by(_P.day).order_by(_P.day.desc()).limit(most).subquery()
    same = sa.and_(_P.feed == feed, _P.day == chosen.c.day, _P.commit == chosen.c.commit)
    return sa.select(_P.day, _P.latest, _P.published).select_from(chosen).join(schema.partitions, same).subquery()
