"""Alerts in the ledger: those raised, and which channels still lack them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from dq_assets.ledger import schema
from dq_assets.ledger.database import Database, put

_A, _S = schema.alerts.c, schema.sendings.c


@dataclass(frozen=True)
class Raised:
    """Enough of an alert to tell whether a later one would repeat it."""

    number: int
    event: str
    day: date
    through: date
    checks: frozenset[str]


@dataclass(frozen=True)
class Alert:
    event: str
    feed: str
    day: date
    through: date
    checks: frozenset[str]
    # It has no value from a row.
    body: dict[str, Any]


@dataclass(frozen=True)
class Unsent:
    alert: int
    channel: str
    label: str
    body: dict[str, Any]
    # Whether a try to send it has failed.
    tried: bool


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def raised(self, feed: str, scope: str, since: date = date.min, event: str | None = None) -> list[Raised]:
        """Those about a day or a later one, oldest first.

        `scope` keeps the gate's incidents apart from those of `dq check --record`.
        """
        query = sa.select(_A.number, _A.event, _A.day, _A.through, _A.checks).where(
            _A.feed == feed, _A.scope == scope, _A.through >= since, *([_A.event == event] if event else [])
        )
        with self._database.reading() as db:
            rows = sorted(db.execute(query), key=lambda row: row.number)
        return [Raised(r.number, r.event, r.day, r.through, frozenset(json.loads(r.checks))) for r in rows]

    def add(self, scope: str, alerts: Iterable[tuple[Alert, Mapping[str, str]]]) -> None:
        """Each alert comes with the channels that want it, as labels by id."""
        with self._database.writing() as db:
            for alert, channels in alerts:
                row = vars(alert) | {"id": alert.body["id"], "scope": scope, "checks": json.dumps(sorted(alert.checks))}
                row |= dict.fromkeys(["body", "safe_body"], json.dumps(alert.body))
                number = db.scalar(schema.alerts.insert().values(row).returning(_A.number))
                sendings = [{"alert": number, "channel": c, "label": label} for c, label in channels.items()]
                db.execute(schema.sendings.insert().values(sent=False), sendings)

    def extend(self, alert: Raised, through: date) -> None:
        with self._database.writing() as db:
            db.execute(schema.alerts.update().where(_A.number == alert.number).values(through=through))

    def unsent(self) -> list[Unsent]:
        query = sa.select(_S.alert, _S.channel, _S.label, _S.error, _A.safe_body).where(_S.alert == _A.number, ~_S.sent)
        with self._database.reading() as db:
            rows = db.execute(query.order_by(_S.alert)).all()
        return [Unsent(r.alert, r.channel, r.label, json.loads(r.safe_body), r.error is not None) for r in rows]

    def readdress(self, sending: Unsent, channel: str) -> None:
        """Hand an alert to another channel, unless that one has it already."""
        with self._database.writing() as db:
            db.execute(schema.sendings.delete().where(_S.alert == sending.alert, _S.channel == sending.channel))
            if db.scalar(sa.select(_S.alert).where(_S.alert == sending.alert, _S.channel == channel)) is None:
                row = {"alert": sending.alert, "channel": channel, "label": sending.label, "sent": False}
                put(db, schema.sendings, row)

    def note(self, channel: str, alerts: Sequence[int], error: str | None) -> None:
        tried = schema.sendings.update().where(_S.channel == channel, _S.alert.in_(alerts))
        with self._database.writing() as db:
            db.execute(tried.values(sent=error is None, error=error))

    def failing(self) -> dict[str, tuple[int, str]]:
        """By each channel's label, the number of alerts that could not be sent to it, and one of the causes."""
        query = sa.select(_S.label, sa.func.count(), sa.func.max(_S.error)).where(~_S.sent, _S.error.is_not(None))
        with self._database.reading() as db:
            rows: Sequence[Any] = db.execute(query.group_by(_S.label)).all()
        return {label: (count, error) for label, count, error in rows}
