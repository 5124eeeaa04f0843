"""Dagster's SQLite event log, with its connection kept open. `dagster.yaml` in the state folder names this class.

The stock one builds an engine and syncs the disk up to three times for each event, and a day has some forty events.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus as Status
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlPollingEventWatcher
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable, SqlEventLogStorageTable

from dq_assets.ledger.database import BUSY_SECONDS

_waiting = ContextVar[list[dg.EventLogEntry] | None]("evaluations", default=None)
_EVALUATION = dg.DagsterEventType.ASSET_CHECK_EVALUATION
# These columns name the execution of a check. A run may have planned it, or evaluated it before.
_EXECUTION = ("asset_key", "check_name", "run_id", "partition")
_UPDATE = AssetCheckExecutionsTable.update().where(
    *(AssetCheckExecutionsTable.c[name] == sa.bindparam(f"of_{name}") for name in _EXECUTION)
)
_INSERT = AssetCheckExecutionsTable.insert().prefix_with("OR IGNORE")


class EventLog(ConsolidatedSqliteEventLogStorage):
    def _init_db(self) -> None:
        """Most events are a little over half of SQLite's usual page, so each would take a whole one."""
        path = Path(self.get_db_path())  # type: ignore[no-untyped-call]
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as connection:
            connection.executescript("PRAGMA page_size = 1024; PRAGMA journal_mode = WAL")
        super()._init_db()  # type: ignore[no-untyped-call]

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

    @contextmanager
    def evaluations_together(self) -> Iterator[None]:
        """Store the evaluations of partitions that are logged in the block in one transaction, when it ends."""
        events: list[dg.EventLogEntry] = []
        token = _waiting.set(events)
        try:
            yield
        finally:
            _waiting.reset(token)
        if events:
            self._store_evaluations(events)

    def store_event(self, event: dg.EventLogEntry) -> None:
        if (waiting := _waiting.get()) is not None and event.dagster_event_type == _EVALUATION:
            waiting.append(event)
        else:
            super().store_event(event)

    def _store_evaluations(self, events: list[dg.EventLogEntry]) -> None:
        """Write the rows that `store_event` would. That builds three statements for each, and serializes it thrice."""
        rows, log = list(map(self._event_to_row, events)), SqlEventLogStorageTable
        with self._connect() as connection:
            connection.execute(log.insert(), rows)
            # The transaction has the only write lock, so its rows are the last.
            ids: list[int] = list(connection.scalars(sa.select(log.c.id).order_by(log.c.id.desc()).limit(len(rows))))
            executions = list(map(_evaluated, events, rows, reversed(ids)))
            connection.execute(_UPDATE, [one | {f"of_{name}": one[name] for name in _EXECUTION} for one in executions])
            connection.execute(_INSERT, executions)

    def _store_asset_check_evaluation_planned(self, event: dg.EventLogEntry, event_id: int | None) -> None:
        """The stock method serializes the same event again for each partition."""
        planned = event.get_dagster_event().asset_check_planned_data
        execution = _execution(self._event_to_row(event), event_id, planned.asset_key, planned.check_name)
        days = list[str | None](planned.partitions_subset.get_partition_keys()) if planned.partitions_subset else [None]
        rows = [execution | {"partition": day, "execution_status": Status.PLANNED.value} for day in days]
        with self._connect() as connection:
            connection.execute(AssetCheckExecutionsTable.insert(), rows)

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


def _execution(row: dict[str, Any], storage_id: int | None, asset: dg.AssetKey, check: str) -> dict[str, Any]:
    """What the execution of a check records of an event, given that event's row in the log."""
    return {
        "asset_key": asset.to_string(),
        "check_name": check,
        "run_id": row["run_id"],
        "evaluation_event": row["event"],
        "evaluation_event_timestamp": row["timestamp"],
        "evaluation_event_storage_id": storage_id,
    }


def _evaluated(event: dg.EventLogEntry, row: dict[str, Any], storage_id: int) -> dict[str, Any]:
    evaluation = event.get_dagster_event().asset_check_evaluation_data
    assert evaluation.partition
    target = evaluation.target_materialization_data
    return _execution(row, storage_id, evaluation.asset_key, evaluation.check_name) | {
        "partition": evaluation.partition,
        "execution_status": (Status.SUCCEEDED if evaluation.passed else Status.FAILED).value,
        "materialization_event_storage_id": target.storage_id if target else None,
    }
