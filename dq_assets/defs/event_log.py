"""Dagster's SQLite event log, with its connection kept open. `dagster.yaml` in the state folder names this class.

The stock one builds an engine and syncs the disk up to three times for each event, and a day has some forty events.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlPollingEventWatcher

from dq_assets.ledger.database import BUSY_SECONDS


class EventLog(ConsolidatedSqliteEventLogStorage):
    @cached_property
    def _engine(self) -> sa.Engine:
        engine = sa.create_engine(self._conn_string, max_overflow=-1, connect_args={"timeout": BUSY_SECONDS})
        # A power cut may then lose the last events, which are recorded again from the ledger.
        sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = NORMAL"))
        return engine

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        return sa.inspect(self._engine).has_table(table_name)

    @cached_property
    def supports_asset_checks(self) -> bool:
        """Asked before each evaluation is stored."""
        return bool(super().supports_asset_checks)

    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        """The stock watcher waits for the file to change, which it seldom does while a connection is open."""
        return SqlPollingEventWatcher(self)

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()
