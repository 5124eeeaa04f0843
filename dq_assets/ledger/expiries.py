"""Expiry in the ledger: which days are due, what outlives them, and whether files are still to be deleted."""

import json
import secrets
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from datetime import UTC, date, datetime

import sqlalchemy as sa

from dq_assets.contract import Contract
from dq_assets.ledger import schema, scrub
from dq_assets.ledger.database import put
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import RowFile
from dq_assets.ledger.remnants import Form, Remnant

_A, _R, _P = schema.attempts.c, schema.remnants.c, schema.passed_over.c
_OLD_DAYS, KEPT_BY_DBT = "expired_old_days", "kept_by_dbt"


@dataclass(frozen=True)
class Unfinished:
    """Expiries that are committed, and whose files may still be there."""

    # When the first and the last of them were, in seconds since 1970.
    first: float
    last: float
    # Whether they overwrote values in the ledger, which its free pages then still have.
    purge: bool


class Expiries:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database

    def due(self, contract: Contract) -> list[date]:
        """The judged days that are too old, and have not expired yet."""
        if not contract.retention_days:
            return []
        return self._days(_A.day, _A.feed == contract.name, _A.expired == sa.false(), _A.day < contract.kept_from())

    def passed_over(self, feed: str) -> set[date]:
        """The days that were already too old when they were first seen."""
        return set(self._days(_P.day, _P.feed == feed))

    def pass_over(self, contract: Contract, day: date) -> None:
        horizon = self.horizon(contract)
        with self._database.writing() as db:
            put(db, schema.passed_over, {"feed": contract.name, "day": day})
            put(db, schema.marks, {"name": _horizon(contract.name), "value": str(horizon)})

    def horizon(self, contract: Contract) -> date:
        """No day before this one is awaited, even if the contract has since come to keep more."""
        return max(
            contract.kept_from(), date.fromisoformat(self._ledger.mark(_horizon(contract.name)) or str(date.min))
        )

    def secret(self, feed: str) -> str:
        """The key of the feed's digests, or a new one that `commit` will keep."""
        return self._ledger.mark(_secret(feed)) or secrets.token_hex(16)

    def remnants(self, feed: str) -> list[Remnant]:
        with self._database.reading() as db:
            rows = db.execute(schema.remnants.select().where(_R.feed == feed).order_by(_R.first, _R.key)).all()
        return [
            Remnant(
                Form(r.kind, r.contract, tuple(json.loads(r.columns)), tuple(json.loads(r.others))),
                self._ledger.contract(r.contract),
                RowFile(r.key, r.size, r.sha256),
                r.rows,
                r.first,
                r.last,
            )
            for r in rows
        ]

    def replace(self, db: sa.Connection, feed: str, old: Iterable[Remnant], new: Iterable[Remnant]) -> None:
        """Make the `new` files the feed's remnants, where the `old` ones were."""
        had, has = ({remnant.file.key: remnant for remnant in some} for some in (old, new))
        for key in had.keys() - has.keys():
            db.execute(schema.remnants.delete().where(_R.feed == feed, _R.key == key))
        for made in (has[key] for key in has.keys() - had.keys()):
            names = {"columns": json.dumps(made.form.columns), "others": json.dumps(made.form.others)}
            span = {"feed": feed, "rows": made.rows, "first": made.first, "last": made.last}
            put(db, schema.remnants, vars(made.form) | names | vars(made.file) | span)

    def commit(self, contract: Contract, days: list[date], secret: str, remnants: list[Remnant]) -> None:
        """From this moment the days have expired, and any command deletes their files. Hold the feed's lock."""
        feed, now = contract.name, datetime.now(UTC).timestamp()
        draft, old = self._ledger.draft(feed), self.remnants(feed)
        draft.partitions |= {partition.latest.day: partition for partition in draft.among(days)}
        left, horizon = self.unfinished().get(feed, Unfinished(now, now, False)), str(self.horizon(contract))
        upgraded = self._ledger.upgraded_at()
        is_old = upgraded and any(a.at < upgraded for day in days for a in self._ledger.attempts(feed, day))
        with self._database.writing() as db:
            for day in days:
                db.execute(schema.attempts.update().where(_A.feed == feed, _A.day == day).values(expired=True))
            purge = scrub.forget_expired(db, feed, days) or left.purge
            self.replace(db, feed, old, remnants)
            state = json.dumps(astuple(Unfinished(left.first, now, purge)))
            for name, value in {_secret(feed): secret, _horizon(feed): horizon, _unfinished(feed): state}.items():
                put(db, schema.marks, {"name": name, "value": value})
            if is_old:
                put(db, schema.marks, {"name": _OLD_DAYS, "value": str(now)})
            self._ledger.commit_in(db, draft, "expire", contract)

    def last_of_old_days(self) -> str:
        """A stamp of the last expiry of a day that release 0.1.0 judged, and whose values it gave to Dagster."""
        return self._ledger.mark(_OLD_DAYS) or ""

    def kept_by_dbt(self, feed: str) -> list[str]:
        """The names of dbt's tables that may keep expired rows of the feed, as its last build found them."""
        return list(json.loads(self._ledger.mark(KEPT_BY_DBT) or "{}").get(feed, []))

    def unfinished(self) -> dict[str, Unfinished]:
        """By feed."""
        with self._database.reading() as db:
            rows = db.execute(schema.marks.select().where(schema.marks.c.name.like(_unfinished("%")))).all()
        return {row.name.split(":")[1]: Unfinished(*json.loads(row.value)) for row in rows}

    def note_finished(self, feed: str) -> None:
        with self._database.writing() as db:
            db.execute(schema.marks.delete().where(schema.marks.c.name == _unfinished(feed)))

    def _days(self, day: sa.ColumnElement[date], *conditions: sa.ColumnElement[bool]) -> list[date]:
        with self._database.reading() as db:
            return sorted(set(db.scalars(sa.select(day).where(*conditions))))


def _secret(feed: str) -> str:
    return f"expiry:{feed}:key"


def _horizon(feed: str) -> str:
    return f"expiry:{feed}:horizon"


def _unfinished(feed: str) -> str:
    return f"expiry:{feed}:unfinished"
