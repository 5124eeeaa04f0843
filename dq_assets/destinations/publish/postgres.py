"""Tables in a schema of PostgreSQL. One transaction changes all the tables of a feed.

Each table carries its own record, as the comment of a constraint that is always true. So the record is dumped,
restored and dropped with the rows that it describes, and the table's own comment is left to its users.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path

from dq_assets.destinations.publish import postgres_values as values
from dq_assets.destinations.publish import postgres_views as views
from dq_assets.destinations.publish.postgres_session import Refused, Session
from dq_assets.destinations.publish.writer import (
    DAYS,
    Change,
    Held,
    Rows,
    Table,
    Unreachable,
    Version,
    Writer,
    digest,
    not_ours,
)
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.ledger.postgres_purge import purge
from dq_assets.ledger.store import Store
from dq_assets.settings import Target
from dq_assets.variables import expand

MARK = "dq_assets"
KEYS_AT_ONCE = 20_000
_INDEXES = {
    # A day's rows lie together, so BRIN finds them, and costs a load far less than a B-tree would.
    ("_day",): "USING brin (_day) WITH (autosummarize = on)",
    ("_day", "_file", "_line"): "(_day, _line)",
    ("feed", "day"): "(feed, day)",
}
_RECORDS = f"""
    SELECT relname, obj_description(k.oid, 'pg_constraint')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN pg_constraint k ON conrelid = c.oid AND conname = '{MARK}'
    WHERE nspname = %s AND (relname = %s OR %s AND k.oid IS NOT NULL)
"""
_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


@dataclass
class _Record:
    # A copy that a user made of the table has another name, and is theirs.
    table: str
    owner: int
    # Each feed's commit and stamp.
    feeds: dict[str, list[int]] = field(default_factory=dict)
    # Ours, as against those that a user added. The `unused` have left the contract, and a view still names them.
    columns: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    has_rows: bool = False


class PostgresWriter(Writer):
    def __init__(self, engine: DuckEngine, owner: int, target: Target, root: Path) -> None:
        super().__init__(engine, owner)
        self._schema = expand(target.schema_name)
        if values.short(self._schema) != self._schema:
            raise Unreachable(f"The name of a schema can have at most {values.NAME_BYTES} bytes.")
        values.prepare(engine.connection)
        self._session = Session(expand(target.address))

    def close(self) -> None:
        self._session.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._session.encoding not in ("UTF8", "SQL_ASCII"):
            raise Unreachable(f"The database's encoding, {self._session.encoding}, lacks most characters. Use UTF8.")
        with self._session.transaction():
            try:
                # Two transactions that each delete a day and copy it would leave it twice.
                self._session.run(f"SELECT pg_advisory_xact_lock({digest(MARK, self._schema)})")
            except Refused:
                raise Unreachable("Another publisher is still writing to the schema.") from None
            yield

    def table_name(self, name: str) -> str:
        return values.short(name)

    def column_names(self, names: Iterable[str]) -> dict[str, str]:
        return values.column_names(names)

    def column_type(self, kind: str) -> str:
        return values.type_of(kind)

    def inexact(self, table: Table) -> str:
        return values.inexact(table)

    def held(self, table: Table) -> Held | None:
        name = self.table_name(table.name)
        if not (record := self._record(name)):
            return None
        version = Version(*record.feeds[table.feed]) if table.feed in record.feeds else None
        if record.has_rows and not self._has_rows(name):
            version = None
        there = self._columns(name)
        return Held(version, {column: there[column] for column in record.columns if column in there})

    def write(self, change: Change) -> None:
        table, run = change.table, self._session.run
        name, names = self.table_name(table.name), self.column_names(table.columns)
        target, wanted = self._path(name), {names[c]: self.column_type(kind) for c, kind in table.columns.items()}
        record = self._record(name)
        if is_new := record is None:
            self._create(target, wanted)
        record = record or _Record(name, self.owner, columns=list(wanted))
        if table.name == DAYS and ((record.has_rows and not self._has_rows(name)) or self._shape_differs(name, wanted)):
            # The other feeds have lost their values too.
            record.feeds.clear()
        retyped = self._alter(record, wanted, change)
        with views.set_aside(self._session, target, retyped):
            if change.whole and not is_new:
                # TRUNCATE would block readers, and show an empty table to one whose snapshot is older.
                run(f"DELETE FROM {target} WHERE {self._own_rows(table)}")
            elif change.emptied:
                run(f"DELETE FROM {target} WHERE _day = ANY ({self._session.literal(list(change.emptied))})")
            elif change.gone:
                self._delete(target, table, change.gone)
            if retyped:
                changes = (f"ALTER {sql.name(column)} TYPE {wanted[column]} USING NULL" for column in retyped)
                run(f"ALTER TABLE {target} {', '.join(changes)}")
            self._copy(target, table, change.rows)
        if is_new:
            self._finish(target, table)
        record.feeds = (record.feeds if table.name == DAYS else {}) | {
            table.feed: list(asdict(change.version).values())
        }
        self._save(record)

    def differing_days(self, table: Table, rows: Rows) -> list[date]:
        """The server compares, since only it knows when two `jsonb` values are the same."""
        names = self.column_names(table.columns)
        target, columns = self._path(self.table_name(table.name)), ", ".join(map(sql.name, names.values()))
        self._session.run(f"CREATE TEMPORARY TABLE dq_expected AS SELECT {columns} FROM {target} WITH NO DATA")
        self._copy("pg_temp.dq_expected", table, rows)
        found = self._session.run(f"""
            SELECT DISTINCT {table.day} FROM (
                SELECT {columns}, 1 AS _outcome FROM {target} WHERE {self._own_rows(table)}
                UNION ALL SELECT {columns}, -1 FROM pg_temp.dq_expected
            ) AS sides GROUP BY {columns} HAVING sum(_outcome) <> 0 ORDER BY 1
        """)
        self._session.run("DROP TABLE pg_temp.dq_expected")
        return [day for (day,) in found]

    def tables(self, besides: Iterable[str]) -> list[str]:
        return sorted(self._records().keys() - set(besides))

    def drop(self, name: str) -> None:
        """One that a user's view needs is emptied, and goes when the view has gone."""
        run = self._session.run
        run("SAVEPOINT dropping")
        try:
            run(f"DROP TABLE {self._path(name)}")
        except Refused:
            run("ROLLBACK TO dropping")
            if (record := self._record(name)) and record.feeds:
                run(f"DELETE FROM {self._path(name)}")
                record.feeds.clear()
                self._save(record)

    def keep_feeds(self, feeds: Iterable[str]) -> None:
        record = self._records().get(DAYS)
        if record and (gone := sorted(record.feeds.keys() - set(feeds))):
            self._session.run(f"DELETE FROM {self._path(DAYS)} WHERE feed = ANY ({self._session.literal(gone)})")
            record.feeds = {feed: version for feed, version in record.feeds.items() if feed not in gone}
            self._save(record)

    def purge(self, names: list[str], store: Store, follower: str) -> list[str]:
        session, paths = self._session, list(map(self._path, names))
        with session.outside_transactions():
            copies = {view for path in paths for view in views.materialized(session, path)}
            tables = [session.run("SELECT %s::regclass::oid", path)[0][0] for path in paths]
            try:
                remains = purge(session.run, tables, store, follower)
            except Refused as error:
                raise DqError(f"The erased rows have left its tables, but not yet its files. {error}") from None
        return remains + [f"The materialized view {view}, until it is refreshed." for view in sorted(copies)]

    def follow_renames(self, feed_of: Callable[[Version], str | None]) -> None:
        run, literal = self._session.run, self._session.literal
        for name, record in self._records().items():
            for old, version in list(record.feeds.items()):
                if (new := feed_of(Version(*version))) in (None, old) or new in record.feeds:
                    continue
                if name == DAYS:
                    run(f"UPDATE {self._path(DAYS)} SET feed = {literal(new)} WHERE feed = {literal(old)}")
                else:
                    record.table = self.table_name(f"{name.partition('_')[0]}_{new}")
                    if run(_RECORDS, self._schema, record.table, False):
                        continue
                    run(f"ALTER TABLE {self._path(name)} RENAME TO {sql.name(record.table)}")
                record.feeds[str(new)] = record.feeds.pop(old)
                self._save(record)

    def notes(self, tables: list[Table]) -> list[str]:
        notes = super().notes(tables)
        for table in tables:
            record = self._record(self.table_name(table.name))
            notes += [
                f"`{column}` has left the contract. It stays in {table.name}, empty, because a view uses it."
                for column in (record.unused if record else [])
            ]
        ((count, last),) = self._session.run(
            f"SELECT sum(inexact), max(day) FROM {self._path(DAYS)} WHERE inexact > 0 AND {self._own_rows(tables[-1])}"
        )
        if count:
            notes.append(
                f"It cannot hold a value of {plural(int(count), 'row')} exactly, last on {last}. A NUL character is "
                f"written as {values.NUL_SIGN}, and JSON that jsonb would change as a string. See {DAYS}.inexact."
            )
        return notes

    def _create(self, target: str, columns: dict[str, str]) -> None:
        # IF NOT EXISTS would need the right to create schemas, even where there is one.
        if not self._session.run("SELECT 1 FROM pg_namespace WHERE nspname = %s", self._schema):
            self._session.run(f"CREATE SCHEMA {sql.name(self._schema)}")
        listed = ", ".join(f"{sql.name(name)} {kind}" for name, kind in columns.items())
        self._session.run(f"CREATE TABLE {target} ({listed})")

    def _shape_differs(self, name: str, wanted: dict[str, str]) -> bool:
        return not wanted.items() <= self._columns(name).items()

    def _alter(self, record: _Record, wanted: dict[str, str], change: Change) -> list[str]:
        """Rename, drop and add columns in place. It gives those whose type must still change."""
        target, run, there = self._path(record.table), self._session.run, self._columns(record.table)
        names = self.column_names(change.table.columns)
        for former, old in self.column_names(change.renamed).items():
            if old in record.columns and old in there and (new := names[change.renamed[former]]) not in there:
                run(f"ALTER TABLE {target} RENAME {sql.name(old)} TO {sql.name(new)}")
                there[new] = there.pop(old)
                record.columns.append(new)
        if theirs := [c for c in wanted if c in there and c not in (*record.columns, *record.unused)]:
            raise DqError(
                f"{record.table} has a column `{theirs[0]}` that dq-assets did not add. Rename it or drop it."
            )
        unused = []
        for column in (c for c in [*record.columns, *record.unused] if c in there and c not in wanted):
            if not views.views_of(self._session, target, [column]):
                run(f"ALTER TABLE {target} DROP {sql.name(column)}")
                continue
            unused.append(column)
            if column in record.columns and not change.whole:
                run(f"UPDATE {target} SET {sql.name(column)} = NULL WHERE {sql.name(column)} IS NOT NULL")
        if added := [f"ADD {sql.name(column)} {kind}" for column, kind in wanted.items() if column not in there]:
            run(f"ALTER TABLE {target} {', '.join(added)}")
        record.columns, record.unused = list(wanted), unused
        return [column for column, kind in wanted.items() if there.get(column, kind) != kind]

    def _delete(self, target: str, table: Table, gone: str) -> None:
        key = ", ".join(table.key)
        values_ = ", ".join(f"replace({name}::VARCHAR, chr(0), '{values.NUL_SIGN}')" for name in table.key)
        found = self.engine.connection.execute(f"SELECT {values_} FROM {gone} ORDER BY ALL")
        while keys := found.fetchmany(KEYS_AT_ONCE):
            columns = list(zip(*keys, strict=True))
            arrays = [
                f"{self._session.literal(list(column))}::{self.column_type(table.columns[name])}[]"
                for name, column in zip(table.key, columns, strict=True)
            ]
            # The first condition is the one that an index of days can serve.
            firsts = (
                f"{self._session.literal(sorted(set(columns[0])))}::{self.column_type(table.columns[table.key[0]])}[]"
            )
            self._session.run(
                f"DELETE FROM {target} WHERE {table.key[0]} = ANY ({firsts}) "
                f"AND ({key}) IN (SELECT * FROM unnest({', '.join(arrays)}))"
            )

    def _copy(self, target: str, table: Table, rows: Rows) -> None:
        if rows.count == 0:
            return
        columns = ", ".join(map(sql.name, self.column_names(table.columns).values()))
        with closing(values.for_copy(self.engine.connection, table, rows)) as chunks:
            self._session.copy(f"COPY {target} ({columns}) FROM STDIN (FORMAT binary)", chunks)

    def _finish(self, target: str, table: Table) -> None:
        """Give a new table its mark and its index. Its first rows load faster without them."""
        self._session.run(f"ALTER TABLE {target} ADD CONSTRAINT {MARK} CHECK (true) NO INHERIT NOT VALID")
        self._session.run(f"CREATE INDEX ON {target} {_INDEXES[table.key]}")

    def _own_rows(self, table: Table) -> str:
        return f"feed = {self._session.literal(table.feed)}" if table.name == DAYS else "true"

    def _path(self, name: str) -> str:
        return f"{sql.name(self._schema)}.{sql.name(name)}"

    def _columns(self, name: str) -> dict[str, str]:
        return dict(self._session.run(_COLUMNS, self._path(name)))

    def _has_rows(self, name: str) -> bool:
        return bool(self._session.run(f"SELECT 1 FROM {self._path(name)} LIMIT 1"))

    def _record(self, name: str) -> _Record | None:
        for _, comment in self._session.run(_RECORDS, self._schema, name, False):
            record = _parsed(name, comment)
            if record and record.owner == self.owner:
                return record
            raise DqError(not_ours(name, made_by_dq=bool(record)))
        return None

    def _records(self) -> dict[str, _Record]:
        found = (_parsed(name, comment) for name, comment in self._session.run(_RECORDS, self._schema, "", True))
        return {record.table: record for record in found if record and record.owner == self.owner}

    def _save(self, record: _Record) -> None:
        record.has_rows = self._has_rows(record.table)
        text = self._session.literal(json.dumps(asdict(record)))
        self._session.run(f"COMMENT ON CONSTRAINT {MARK} ON {self._path(record.table)} IS {text}")


def _parsed(name: str, comment: str | None) -> _Record | None:
    try:
        record = _Record(**json.loads(comment or ""))
    except (ValueError, TypeError):
        return None
    return record if record.table == name else None
