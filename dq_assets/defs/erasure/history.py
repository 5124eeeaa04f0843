"""Clearing Dagster's databases and compute logs. No call of Dagster edits its history, so this uses its tables."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa

from dq_assets.defs import internals
from dq_assets.defs.erasure import records
from dq_assets.defs.instance import own_home
from dq_assets.defs.naming import FeedsOfKeys
from dq_assets.destinations.erasing import Eraser, Traces
from dq_assets.errors import DqError
from dq_assets.ledger.postgres_purge import WAIT_SECONDS, purge
from dq_assets.ledger.store import Store
from dq_assets.rows.erased import GONE

BATCH = 1_000
# The column of each table that has a record as JSON, or a tag's text.
_BODIES = {
    "event_logs": "event",
    "asset_keys": "last_materialization",
    "asset_check_executions": "evaluation_event",
    "runs": "run_body",
    "snapshots": "snapshot_body",
    "bulk_actions": "body",
    "daemon_heartbeats": "body",
    "job_ticks": "tick_body",
    **dict.fromkeys(["run_tags", "asset_event_tags", "backfill_tags"], "value"),
}
# A line of a log that repeats a finding.
_FINDING = re.compile(rf"Description: |{records.WHY.pattern}")


class History(Eraser):
    """The instance in use, and the one in the state folder, which has the runs from before DAGSTER_HOME was set."""

    def __init__(self, store: Store, instance: dg.DagsterInstance) -> None:
        super().__init__(store)
        self.name, self._instance = _follower(internals.identity(instance)), instance
        self._feed_of = FeedsOfKeys(store)
        # The runs that told of erased rows, and the instances whose databases were cleared.
        self._runs, self._identities = set[str](), set[str]()

    @property
    def lock(self) -> str:
        return ".history"

    def setup(self) -> str:
        """It is cleared again when a day that release 0.1.0 judged expires."""
        return self.store.expiries.last_of_old_days()

    def clear(self) -> list[str]:
        store, traces, remains = self.store, Traces(self.store), list[str]()
        number = store.erasures.last()
        try:
            for position, engine in enumerate(self._databases(remains)):
                with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
                    present = sa.inspect(db).get_table_names()
                    for table in (tables := [table for table in _BODIES if table in present]):
                        self._clear_table(db, table, traces)
                    self._identities |= internals.identities(db) if "dynamic_partitions" in present else set()
                    remains += self._purge(db, tables, position) if tables else []
        except sa.exc.DBAPIError as error:
            raise DqError(_cause(error)) from None
        remains += self._clear_logs(traces)
        for other in set(map(_follower, self._identities)) - {self.name}:
            store.erasures.note_reached(other, number, [])
        return remains

    def _databases(self, remains: list[str]) -> list[sa.Engine]:
        servers, files = dict[sa.URL, sa.Engine](), set(own_home(self.store).rglob("*.db"))
        for engine in internals.engines(self._instance):
            if engine is None:
                remains.append("A storage of this Dagster instance that is not an SQL database. Delete its old runs.")
            elif engine.dialect.name == "sqlite":
                # By default, each run's events have a file of their own.
                files |= set(Path(str(engine.url.database)).resolve().parent.glob("*.db"))
            else:
                servers[engine.url] = engine
        ledger = self.store.ledger.database
        if ledger.shared and not any(_place(url) == _place(ledger.url) for url in servers):
            servers[ledger.url] = sa.create_engine(ledger.url, poolclass=sa.NullPool)
        urls = (sa.URL.create("sqlite", database=str(path)) for path in sorted(files))
        options: dict[str, Any] = {"poolclass": sa.NullPool, "connect_args": {"timeout": 6 * WAIT_SECONDS}}
        return [*servers.values(), *(sa.create_engine(url, **options) for url in urls)]

    def _clear_table(self, db: sa.Connection, name: str, traces: Traces) -> None:
        is_tag, is_packed = name.endswith("_tags"), name == "snapshots"
        names = ["daemon_type" if name == "daemon_heartbeats" else "id", _BODIES[name]]
        names += ["key"] if is_tag else ["run_id"] if name in ("event_logs", "runs") else []
        key, body, *_ = columns = (table := sa.table(name, *map(sa.column, names))).c
        query, last = sa.select(*columns).where(body.is_not(None)).order_by(key).limit(BATCH), None
        while rows := db.execute(query if last is None else query.where(key > last)).all():
            last, texts = rows[-1][0], [zlib.decompress(row[1]).decode() if is_packed else row[1] for row in rows]
            valued = traces.has_value("\n".join(texts)) if is_tag else traces.any_has_value(texts)
            for row, text in zip(rows, texts, strict=True):
                if is_tag:
                    new = traces.scrub(text) if valued and not row[2].startswith(records.OWN_TAGS) else text
                elif traces.names_a_day(text) or (valued and traces.has_value(text)):
                    new, told = records.cleaned(traces, text, self._feed_of)
                    self._runs.update(row[2:] if told else [])
                else:
                    continue
                if new != text:
                    # Dagster may have replaced the record meanwhile.
                    change = table.update().where(key == row[0], *([] if is_packed else [body == text]))
                    db.execute(change.values({body: zlib.compress(new.encode()) if is_packed else new}))

    def _purge(self, db: sa.Connection, tables: list[str], position: int) -> list[str]:
        """A database keeps what was overwritten in its free pages and its log."""
        if db.dialect.name == "sqlite":
            db.exec_driver_sql("VACUUM")
            if db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                raise DqError("Another program keeps reading its database, whose log still has erased values.")
            return []
        if db.dialect.name != "postgresql":
            return [f"The free pages of Dagster's {db.dialect.name} database. Rebuild its tables there."]

        def run(statement: str) -> Any:
            try:
                result = db.exec_driver_sql(statement)
            except sa.exc.DBAPIError as error:
                raise DqError(_cause(error)) from None
            return result.all() if result.returns_rows else []

        with _impatient(db):
            oids = [run(f"SELECT '{table}'::regclass::oid")[0][0] for table in tables]
            return purge(run, oids, self.store, f"{self.name}:{position}")

    def _clear_logs(self, traces: Traces) -> list[str]:
        """A line is overwritten where it stands, since a running step may be writing to the file."""
        folder, is_elsewhere = internals.compute_logs(self._instance)
        for path in (path for path in folder.rglob("*") if path.suffix in (".out", ".err")) if folder else []:
            told = not self._runs.isdisjoint(path.parts)
            with path.open("r+b") as file:
                while line := file.readline():
                    text = line.decode(errors="replace")
                    if (told and _FINDING.search(text)) or traces.has_value(text):
                        file.seek(-len(line), 1)
                        file.write(GONE.encode().ljust(len(line))[: len(line) - 1] + b"\n")
        return ["The compute logs that Dagster has sent to another store. Delete those of old runs."] * is_elsewhere


def _follower(identity: str) -> str:
    return f"history:{identity}"


def _place(url: sa.URL) -> object:
    return url.host, url.port, url.database


@contextmanager
def _impatient(db: sa.Connection) -> Iterator[None]:
    db.exec_driver_sql(f"SET lock_timeout = '{WAIT_SECONDS}s'")
    try:
        yield
    finally:
        if not db.invalidated:
            db.exec_driver_sql("RESET lock_timeout")


def _cause(error: sa.exc.DBAPIError) -> str:
    """Only its kind, since its text may quote a record or the server's address."""
    kind = getattr(error.orig, "sqlite_errorname", None) or type(error.orig).__name__
    return f"Its database could not be cleared ({kind})."
