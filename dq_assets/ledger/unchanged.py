"""A cache of the judged days whose landed files were last found to be those that were judged."""

import json
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import sqlalchemy as sa

from dq_assets.ledger import schema
from dq_assets.ledger.database import put
from dq_assets.ledger.ledger import Ledger

_U = schema.unchanged_days.c


class Unchanged(NamedTuple):
    # The attempt that the files were compared with.
    attempt: int
    # From `Survey.signature`, with the names that it was given.
    signature: str
    others: list[str]


def recall(ledger: Ledger, feed: str) -> dict[date, Unchanged]:
    rows = ledger.read(sa.select(_U.day, _U.attempt, _U.signature, _U.others).where(_U.feed == feed))
    return {day: Unchanged(number, seen, json.loads(others) if others else []) for day, number, seen, others in rows}


def remember(ledger: Ledger, feed: str, days: Mapping[date, Unchanged]) -> None:
    if days and not ledger.database.read_only:
        rows = [
            known._asdict() | {"feed": feed, "day": day, "others": json.dumps(known.others) if known.others else ""}
            for day, known in sorted(days.items())
        ]
        with ledger.database.writing() as db:
            put(db, schema.unchanged_days, *rows)
