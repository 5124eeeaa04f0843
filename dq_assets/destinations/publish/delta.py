"""Delta tables, each a folder with a partition for each day. One Delta commit changes a table and its record.

The record is a few of the log's application transactions, which outlast its checkpoints. We write the Parquet files
ourselves, one at a time, because deltalake would keep those of every day in memory until the end.
"""

import json
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Schema, Transaction
from deltalake.exceptions import CommitFailedError, DeltaError
from deltalake.transaction import AddAction, create_table_with_add_actions

from dq_assets.destinations.publish import delta_purge
from dq_assets.destinations.publish.delta_folder import Folder
from dq_assets.destinations.publish.writer import (
    DAYS,
    PREFIXES,
    Change,
    Held,
    Overtaken,
    Rows,
    Table,
    Unreachable,
    Version,
    Writer,
    batches,
    fitted,
    not_ours,
    tag,
)
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store
from dq_assets.settings import Target
from dq_assets.variables import expand_location

BATCH_ROWS = 65_536
FILE_BYTES = 256 << 20
CHECKPOINT_EVERY = 10
# Whose table it is; the version that we last made; and the first of ours since anybody else changed rows.
OWNER, LAST, SOUND_SINCE = "dq-assets/ledger", "dq-assets/version", "dq-assets/sound-since"
_KEEPS_ROWS = re.compile(r"OPTIMIZE|VACUUM.*|REORG|(UN)?SET TBLPROPERTIES|CHANGE COLUMN|UPDATE (TABLE|FIELD) METADATA")
# What a first commit that was cut short leaves behind.
_LEFT_BY_US = re.compile(r"[^/]+/dq-[0-9a-f]{32}\.parquet|_delta_log/.*")
# Without column mapping, which many readers lack, Spark refuses a column's name that has one of these.
_REFUSED = re.compile(r"[ ,;{}()\n\t=]")
_TYPES = {
    "VARCHAR": pa.string(),
    "JSON": pa.string(),
    "VARCHAR[]": pa.list_(pa.field("element", pa.string())),
    "BIGINT": pa.int64(),
    "INTEGER": pa.int32(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC"),
}


class DeltaWriter(Writer):
    alters_in_place = False

    def __init__(self, engine: DuckEngine, owner: int, target: Target, root: Path) -> None:
        super().__init__(engine, owner)
        self._folder = Folder(root, expand_location(target.address))
        # Each table as this transaction first saw it. A write succeeds only as the very next version.
        self._seen: dict[str, Any] = {}
        # The table and the path of each file that was begun since the last commit.
        self._uncommitted: list[tuple[str, str]] = []
        try:
            with self._folder.explained():
                self._folder.folders()
        except DqError as error:
            raise Unreachable(error) from None

    def close(self) -> None:
        self._seen.clear()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._seen.clear()
        self._uncommitted.clear()
        with self._folder.explained():
            try:
                yield
            except (DqError, duckdb.Error):
                # These come before a commit or from one that was refused. After any other, it may yet arrive.
                self._delete_uncommitted()
                raise

    def table_name(self, name: str) -> str:
        return name

    def column_names(self, names: Iterable[str]) -> dict[str, str]:
        def fit(name: str) -> str:
            return _REFUSED.sub("_", name)

        return fitted(names, fit, lambda name: fit(name) + tag(name), str.lower)

    def column_type(self, kind: str) -> str:
        return str(_arrow_type(kind))

    def held(self, table: Table) -> Held | None:
        if (there := self._table(table.name)) is None:
            return None
        commit, stamp, made = (there.transaction_version(name) for name in _entries(table.feed))
        sound = made is not None and made >= there.transaction_version(SOUND_SINCE) and not _changed_by_others(there)
        columns = {field.name: str(field.type) for field in pa.schema(there.schema().to_arrow())}
        return Held(Version(commit, stamp) if sound else None, columns)

    def write(self, change: Change) -> None:
        table, there = change.table, self._table(change.table.name)
        by, names = table.key[0], self.column_names(table.columns)
        schema = pa.schema([(names[name], _arrow_type(kind)) for name, kind in table.columns.items()])
        rows, replaced = change.rows, set[str]()
        if not change.whole:
            replaced = self._partitions(by, change.gone) if change.gone else set(map(str, change.emptied))
            if len(table.key) > 1:
                replaced |= self._partitions(by, rows.relation)
                rows = self._with_those_that_stay(there, change, replaced)
        if len(table.key) > 1:
            rows = Rows(f"(FROM {rows.relation} ORDER BY {by})", rows.count)
        added = list(self._write_files(table, rows, schema))
        replaced |= {table.feed} if table.name == DAYS and change.whole else set()
        replaced |= {action.partition_values[by] for action in added}
        record = dict(zip(_entries(table.feed)[:2], (change.version.commit, change.version.stamp), strict=True))
        everything = change.whole and table.name != DAYS
        self._commit(table.name, added, schema, by, None if everything else replaced, record, table.feed)

    def differing_days(self, table: Table, rows: Rows) -> list[date]:
        values = ", ".join(
            sql.name(name) + ("::VARCHAR" if kind == "JSON" else "") for name, kind in table.columns.items()
        )
        # DuckDB's own hash gives a null and some values the same number.
        summary = f"SELECT {table.day}, count(*), sum(hash(to_json(row({values}))::VARCHAR)) FROM"
        ours = set(self.engine.rows(f"{summary} {rows.relation} GROUP BY 1"))
        with self._read(self._table(table.name), table, {table.feed} if table.name == DAYS else None) as there:
            theirs = set(self.engine.rows(f"{summary} {there} GROUP BY 1"))
        return sorted({day for day, *_ in ours ^ theirs}, key=str)

    def tables(self, besides: Iterable[str]) -> list[str]:
        found = []
        # On some disks, two names that differ only in case are one folder.
        others = {name.lower() for name in besides}
        for name in (
            name for name in self._folder.folders() if name.startswith(PREFIXES) and name.lower() not in others
        ):
            with suppress(DqError, DeltaError):
                # A copy that a user made under another name is theirs.
                if (there := self._table(name)) is not None and there.metadata().name == name:
                    found.append(name)
        return found

    def drop(self, name: str) -> None:
        self._folder.remove(name)

    def keep_feeds(self, feeds: Iterable[str]) -> None:
        there = self._table(DAYS)
        if there is not None and (gone := {partition["feed"] for partition in there.partitions()} - set(feeds)):
            record = {_entries(feed)[2]: -1 for feed in gone}
            self._commit(DAYS, [], pa.schema(there.schema().to_arrow()), "feed", gone, record)

    def purge(self, names: list[str], store: Store, follower: str) -> list[str]:
        for name in names:
            with self.transaction():
                # The log will begin with its last entry and that entry's checkpoint, so both must be ours.
                self._commit(name, [], pa.schema(self._table(name).schema().to_arrow()), "_day", set(), {})
            with self.transaction():
                listed = self._folder.files(name)
                delta_purge.delete_old_files(self._folder, name, listed, self._table(name))
                delta_purge.cut_log(self._folder, name, listed, self._table(name))
        return []

    def purge_days(self, tables: list[Table], days: Sequence[date]) -> None:
        for name in (table.name for table in tables if table.name != DAYS):
            if name.startswith("current_"):
                # A row outlives its day here, so those of any earlier day may have been superseded since.
                listed = [path for path in self._folder.files(name) if "_day=" < path < f"_day={max(days)}0"]
            else:
                listed = [path for day in days for path in self._folder.files(name, f"_day={day}")]
            self._seen.pop(name, None)
            delta_purge.delete_old_files(self._folder, name, listed, self._table(name))

    def _table(self, name: str) -> Any:
        """None if there is none. It raises if the folder holds anything that we did not put there."""
        if name not in self._seen:
            there = None
            if self._folder.has_log(name):
                there = DeltaTable(self._folder.url(name), storage_options=self._folder.options)
                if (owner := there.transaction_version(OWNER)) != self.owner:
                    raise DqError(not_ours(name, made_by_dq=owner is not None))
            elif not all(map(_LEFT_BY_US.fullmatch, self._folder.files(name))):
                raise DqError(not_ours(name, made_by_dq=False))
            self._seen[name] = there
        return self._seen[name]

    def _partitions(self, by: str, relation: str) -> set[str]:
        return {value for (value,) in self.engine.rows(f"SELECT DISTINCT {by}::VARCHAR FROM {relation}")}

    def _with_those_that_stay(self, there: Any, change: Change, partitions: set[str]) -> Rows:
        """A partition is replaced whole, so its other rows are written again."""
        if not partitions:
            return change.rows
        with self._read(there, change.table, partitions) as old:
            without = f"ANTI JOIN {change.gone} USING ({', '.join(change.table.key)})" if change.gone else ""
            staying = self.engine.table(f"SELECT * FROM {old} {without}")
        return Rows(f"(FROM {staying} UNION ALL BY NAME FROM {change.rows.relation})")

    @contextmanager
    def _read(self, there: Any, table: Table, partitions: set[str] | None) -> Iterator[str]:
        """The rows under the view's names, for one query."""
        condition = partitions and f"{table.key[0]} IN ({sql.texts(sorted(partitions))})"
        source = pa.RecordBatchReader.from_stream(there.scan(predicate=condition))
        failures: list[Exception] = []

        def read() -> Iterator[Any]:
            try:
                yield from source
            except Exception as error:
                # DuckDB would pass on its text, which has the address.
                failures.append(error)

        names = self.column_names(table.columns)
        columns = (
            f"{sql.name(names[name]) if names[name] in source.schema.names else 'NULL'}"
            f"::{'VARCHAR' if kind == 'JSON' else kind} AS {sql.name(name)}"
            for name, kind in table.columns.items()
        )
        self.engine.connection.register("dq_delta", pa.RecordBatchReader.from_batches(source.schema, read()))
        try:
            yield f"(SELECT {', '.join(columns)} FROM dq_delta)"
        finally:
            self.engine.connection.unregister("dq_delta")
        if failures:
            raise DqError(f"A file of {table.name} cannot be read. If it is lost, `dq publish --full` writes it again.")

    def _write_files(self, table: Table, rows: Rows, schema: Any) -> Iterator[AddAction]:
        """The rows of a partition come together, so one file is open at a time."""
        by = table.key[0]
        stored, query = schema.remove(schema.get_field_index(by)), f"SELECT {', '.join(map(sql.name, table.columns))}"
        if rows.count == 0:
            return
        with closing(batches(self.engine.connection, query, rows, BATCH_ROWS)) as stream:
            for value, pieces in groupby(_runs(stream, by), key=lambda run: run[0]):
                typed = (piece.drop_columns(by).rename_columns(stored.names).cast(stored) for _, piece in pieces)
                for first in typed:
                    yield self._write_file(table.name, by, value, first, typed)

    def _write_file(self, name: str, by: str, value: str, first: Any, rest: Iterator[Any]) -> AddAction:
        """It takes from `rest` until the file is large enough."""
        path, count = f"{by}={value}/dq-{uuid.uuid4().hex}.parquet", 0
        # A dictionary of values that never repeat is built only to be given up.
        repeating = [
            c for c in first.schema.names if first[c].type == pa.string() and len(first[c][:1024].unique()) < 512
        ]
        self._uncommitted.append((name, path))
        with self._folder.create(f"{name}/{path}") as file:
            with pq.ParquetWriter(file, first.schema, compression="snappy", use_dictionary=repeating) as parquet:
                batch = first
                while batch is not None:
                    parquet.write_batch(batch)
                    count += len(batch)
                    batch = next(rest, None) if file.tell() < FILE_BYTES else None
            size = file.tell()
        return AddAction(path, size, {by: value}, time.time_ns() // 10**6, True, json.dumps({"numRecords": count}))

    def _commit(
        self,
        name: str,
        added: list[AddAction],
        schema: Any,
        by: str,
        replaced: set[str] | None,
        record: dict[str, int],
        feed: str | None = None,
    ) -> None:
        """Replace those partitions, or with None all of them."""
        there = self._table(name)
        version = 0 if there is None else there.version() + 1
        record = record | {OWNER: self.owner, LAST: version} | ({_entries(feed)[2]: version} if feed else {})
        if there is None or _changed_by_others(there):
            record[SOUND_SINCE] = version
        entries = [Transaction(key, value) for key, value in record.items()]
        properties = CommitProperties(max_commit_retries=0, app_transactions=entries)
        try:
            if there is None:
                self._folder.make(name)
                create_table_with_add_actions(
                    self._folder.url(name),
                    Schema.from_arrow(schema),
                    added,
                    partition_by=[by],
                    name=name,
                    configuration={"delta.checkpointInterval": str(CHECKPOINT_EVERY)},
                    storage_options=self._folder.options,
                    commit_properties=properties,
                )
            else:
                # A column keeps the comment that a user gave it.
                had = {(field.name, field.type): field for field in pa.schema(there.schema().to_arrow())}
                schema = pa.schema([had.get((field.name, field.type), field) for field in schema])
                # No day is before the first of all.
                some = (by, "in", sorted(replaced)) if replaced else (by, "<", str(date.min))
                filters = None if replaced is None else [some]
                there.create_write_transaction(added, "overwrite", schema, [by], filters, commit_properties=properties)
        except DeltaError as error:
            if isinstance(error, CommitFailedError) or "already exists" in str(error):
                raise Overtaken from None
            raise
        finally:
            del self._seen[name]
        self._uncommitted.clear()

    def _delete_uncommitted(self) -> None:
        """A write that keeps failing must not fill the disk. A request that was sent twice may have won at first."""
        self._seen.clear()
        with suppress(DqError, DeltaError, OSError):
            for name, files in groupby(self._uncommitted, key=lambda file: file[0]):
                there = self._table(name)
                used = set() if there is None else {url.rpartition("/")[2] for url in there.file_uris()}
                for _, path in files:
                    if path.rpartition("/")[2] not in used:
                        self._folder.delete(f"{name}/{path}")


def _entries(feed: str) -> tuple[str, str, str]:
    """The names under which a table records a feed's commit, its stamp, and the version that brought it."""
    return f"dq-assets/{feed}/commit", f"dq-assets/{feed}/stamp", f"dq-assets/{feed}/version"


def _changed_by_others(there: Any) -> bool:
    """A DELETE or a RESTORE leaves our record as it was."""
    if not (later := there.version() - there.transaction_version(LAST)):
        return False
    operations = [entry.get("operation", "") for entry in there.history(later)]
    return len(operations) < later or not all(map(_KEEPS_ROWS.fullmatch, operations))


def _arrow_type(kind: str) -> Any:
    return _TYPES[kind] if kind in _TYPES else pa.decimal128(*map(int, re.findall(r"\d+", kind)))


def _runs(stream: Iterable[Any], by: str) -> Iterator[tuple[str, Any]]:
    """Cut batches wherever the value of a column changes."""
    for batch in stream:
        runs, start = pc.run_end_encode(batch[by]), 0
        for value, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield str(value), batch[start:end]
            start = end
