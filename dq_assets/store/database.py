"""The ledger's database: connecting, transactions, and bringing its schema up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from dq_assets.errors import DqError
from dq_assets.store import schema

BUSY_SECONDS = 120


class Database:
    def __init__(self, state: Path) -> None:
        url = sa.URL.create("sqlite", database=str(state / "ledger.sqlite"))
        # The driver's own transactions start late and skip DDL, so we begin each one ourselves.
        self._engine = sa.create_engine(url, connect_args={"timeout": BUSY_SECONDS, "isolation_level": None})
        with FileLock(state / "locks" / ".ledger"):
            self._upgrade()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent snapshot."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except sa.exc.DBAPIError as error:
            if isinstance(error, sa.exc.IntegrityError | sa.exc.ProgrammingError):
                raise
            raise DqError(f"The ledger cannot be used: {error.orig}. Mend that and run again.") from error

    def _upgrade(self) -> None:
        with self.reading() as connection:
            exists = sa.inspect(connection).has_table("ledger_version")
            found = connection.exec_driver_sql("SELECT version_num FROM ledger_version").scalar() if exists else None
        if found == schema.REVISION:
            return
        if found and found > schema.REVISION:
            raise DqError(f"The ledger has format {found}, from a newer dq-assets than this one. Upgrade dq-assets.")
        # Alembic is slow to import, and is needed once per release.
        from alembic import command
        from alembic.config import Config

        # Readers and the writer do not wait for each other. The file remembers this.
        with self._transaction("PRAGMA journal_mode = WAL"):
            pass
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def put(connection: sa.Connection, table: sa.Table, row: dict[str, Any]) -> None:
    """Insert a row, or replace the one with its primary key."""
    from sqlalchemy.dialects.sqlite import insert

    connection.execute(insert(table).values(row).on_conflict_do_update(list(table.primary_key), set_=row))
