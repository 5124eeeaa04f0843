"""The ledger's database, SQLite or PostgreSQL: transactions, locks, and bringing its schema up to date."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock, Timeout

from dq_assets.errors import DqError
from dq_assets.ledger import schema

BUSY_SECONDS = 120
SQLITE_FILE = "ledger.sqlite"
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
# The connection is silent while a day is judged, and a NAT forgets a silent one in minutes. The URL overrules these.
_POSTGRES = {"connect_timeout": 10, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 6}


class Database:
    """One connection serves both locks and transactions, so a worker that has lost its lock cannot commit."""

    def __init__(self, folder: Path, url: str | None = None) -> None:
        self._folder, self._turn = folder, threading.RLock()
        self.shared = url is not None
        path = folder / SQLITE_FILE
        self.url = postgres_url(url) if url else sa.URL.create("sqlite", database=str(path))
        # Whether this user may only look at the state folder.
        self.read_only = not all(os.access(part, os.W_OK) for part in (folder, path) if part.exists())
        options: dict[str, Any] = {"timeout": BUSY_SECONDS, "check_same_thread": False}
        if self.shared:
            options = {name: value for name, value in _POSTGRES.items() if name not in self.url.query}
        options = {"connect_args": options}
        if self.read_only and not self.shared:
            options = {"creator": lambda: _open_read_only(path)}
        with self._explained():
            # SQLite's driver would begin transactions late, and skip DDL. We begin each one ourselves.
            engine = sa.create_engine(self.url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool, **options)
            self._connection = engine.connect()
        try:
            if self._format() != schema.REVISION:
                with self.lock(".ledger"):
                    self._upgrade()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent snapshot."""
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ" if self.shared else "BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self._transaction("BEGIN" if self.shared else "BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Wait for a turn among everyone who uses this ledger. A killed holder frees it."""
        if not self.shared:
            with nullcontext() if self.read_only else FileLock(self._folder / "locks" / name):
                yield
            return
        key = _lock_key(name)
        self.execute(f"SELECT pg_advisory_lock({key})")
        try:
            yield
        finally:
            if not self._connection.invalidated:
                self.execute(f"SELECT pg_advisory_unlock({key})")

    def is_locked(self, name: str) -> bool:
        """Whether anyone holds that lock, this process included."""
        if self.shared:
            here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
            key = f"((classid::bigint << 32) | objid::bigint) = {_lock_key(name)}"
            return bool(self.execute(f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND {here} AND {key}"))
        try:
            with FileLock(self._folder / "locks" / name, timeout=0):
                return False
        except Timeout:
            return True

    def drop_lock(self, name: str) -> None:
        """Remove the file of a lock that nobody will take again."""
        (self._folder / "locks" / name).unlink(missing_ok=True)

    def read(self, query: sa.Executable, values: Mapping[str, Any] | None = None) -> Sequence[Any]:
        """One statement is consistent by itself, so it needs no transaction."""
        with self._turn, self._explained():
            return self._connection.execute(query, values).all()

    def execute(self, statement: str) -> Sequence[Any]:
        """Run a statement outside any transaction."""
        with self._turn, self._explained():
            result = self._connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else []

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        with self._turn, self._explained():
            self._connection.exec_driver_sql(begin)
            try:
                yield self._connection
                self._connection.exec_driver_sql("COMMIT")
            except BaseException:
                # After a full disk or a lost connection there is nothing left to roll back.
                with suppress(sa.exc.SQLAlchemyError):
                    self._connection.exec_driver_sql("ROLLBACK")
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.IntegrityError:
            raise
        except (sa.exc.DBAPIError, sa.exc.PendingRollbackError) as error:
            cause = str(getattr(error, "orig", "the connection was lost")).strip().partition("\n")[0]
            if self.shared:
                parts = [self.url.password, self.url.username, self.url.host, self.url.database]
                for part in sorted(filter(None, parts), key=len, reverse=True):
                    cause = cause.replace(part, "…")
            damaged = str(getattr(getattr(error, "orig", None), "sqlite_errorname", "")).startswith(_DAMAGED)
            advice = (
                f"Restore {SQLITE_FILE} from a backup, then run `dq verify --repair`"
                if damaged
                else "Mend that and run again"
            )
            raise DqError(f"The ledger cannot be used: {cause}. {advice}.") from None

    def _format(self) -> str | None:
        with self.reading() as connection:
            exists = sa.inspect(connection).has_table("ledger_version")
            return connection.exec_driver_sql("SELECT version_num FROM ledger_version").scalar() if exists else None

    def _upgrade(self) -> None:
        """One transaction does it all, so a process that is killed meanwhile leaves the old format whole."""
        found = self._format()
        if found == schema.REVISION:
            return
        if found and found > schema.REVISION:
            raise DqError(f"The ledger has format {found}, from a newer dq-assets than this one. Upgrade dq-assets.")
        # Alembic is slow to import, and is needed once per release.
        from alembic import command
        from alembic.config import Config

        if not self.shared:
            # Readers and the writer do not wait for each other. The file remembers this.
            self.execute("PRAGMA journal_mode = WAL")
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            if self.shared and not found and (self._folder / SQLITE_FILE).exists():
                self._copy_local_ledger(connection)

    def _copy_local_ledger(self, target: sa.Connection) -> None:
        """A project that moves to PostgreSQL takes its history along. The old file is then refused, not deleted."""
        local = Database(self._folder)
        try:
            with local.writing() as source:
                for table in schema.metadata.sorted_tables:
                    for rows in source.execute(table.select()).mappings().partitions(5_000):
                        target.execute(table.insert(), [dict(row) for row in rows])
                    if (serial := table.autoincrement_column) is not None:
                        sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                        target.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
                put(source, schema.marks, {"name": "moved", "value": "postgresql"})
        finally:
            local.close()


def _lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"dq-assets {name}".encode()).digest()[:8], signed=True)


def _open_read_only(path: Path) -> sqlite3.Connection:
    """SQLite's readers write to a file beside the database, unless no writer is at work and they are told so."""
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, check_same_thread=False)
    if connection.execute("SELECT version_num FROM ledger_version").fetchone() == (schema.REVISION,):
        return connection
    # An older format is upgraded in memory.
    with closing(connection):
        connection.backup(copy := sqlite3.connect(":memory:", check_same_thread=False))
    return copy


def postgres_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise DqError("dq.yaml: `ledger` must be a postgresql:// URL. Leave it out to use SQLite.")
    try:
        import_module("psycopg2")
    except ImportError:
        raise DqError("A PostgreSQL ledger needs an extra. Install dq-assets[postgres].") from None
    return url.set(drivername="postgresql+psycopg2")


def put(connection: sa.Connection, table: sa.Table, *rows: dict[str, Any]) -> None:
    """Insert rows that have the same columns, or replace those with their primary keys."""
    connection.execute(_upsert(connection.dialect.name, table, tuple(rows[0])), rows)


@cache
def _upsert(dialect: str, table: sa.Table, names: tuple[str, ...]) -> Any:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    new = {name: insert.excluded[name] for name in names}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=new)
