"""Who is at work on what. It is kept in the ledger, so that runs on other machines and in containers count too."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import sqlalchemy as sa

from dq_assets.errors import DqError
from dq_assets.ledger import schema
from dq_assets.ledger.database import Database, put

_M = schema.marks.c
_WORKING = ".working."


@dataclass(frozen=True)
class Work:
    # The name of both its mark and its lock.
    name: str
    subject: str
    run_id: str
    started: float
    alive: bool


class Workers:
    """Each has a mark, and holds a lock for as long as it does. A mark whose lock is free was left by a dead run."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def working(self, subject: str, run_id: str) -> Iterator[None]:
        name = f"{_WORKING}{subject}.{run_id}.{secrets.token_hex(4)}"
        with self._database.lock(name):
            with self._database.writing() as db:
                put(db, schema.marks, {"name": name, "value": str(time.time())})
            try:
                yield
            finally:
                # Whatever took the ledger away has an error of its own, which says more.
                with suppress(DqError):
                    self.forget(name)

    def all(self) -> list[Work]:
        marks = self._marks()
        free = {name for name in marks if not self._database.is_locked(name)}
        # One that has ended in between has taken its mark with it.
        ended = free - self._marks().keys() if free else set()
        return [
            Work(name, subject, run_id, float(started), name not in free)
            for name, started in marks.items()
            for subject, run_id, _ in [name.removeprefix(_WORKING).rsplit(".", 2)]
            if name not in ended
        ]

    def forget(self, name: str) -> None:
        with self._database.writing() as db:
            db.execute(schema.marks.delete().where(_M.name == name))
        self._database.drop_lock(name)

    def _marks(self) -> dict[str, str]:
        with self._database.reading() as db:
            rows = db.execute(sa.select(schema.marks).where(_M.name.startswith(_WORKING)))
            return {row.name: row.value for row in rows}
