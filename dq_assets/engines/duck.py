"""DuckDB connections, set up so that no result depends on the machine."""

import json
import shutil
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from dq_assets import locations
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Item, Relation, Result
from dq_assets.errors import DqError

Connection = duckdb.DuckDBPyConnection

DEFAULT_MEMORY_LIMIT = "2GB"
# For fewer digests than this, importing NumPy costs more than it saves. What it holds is beyond the memory limit.
SORTED_FROM, SORTED_AT_ONCE = 1_500_000, 13_000_000
# DuckDB works on a vector of this many rows at a time, whatever their size. We keep one to about that many bytes.
VECTOR_ROWS, VECTOR_SIZE = 2048, 32 << 20
# Larger rows are stored among deleted ones, with this many bytes of them in a vector.
FEW_ROWS_SIZE = VECTOR_SIZE // 8
# The share of the memory limit that DuckDB gets while it works on such rows.
BULKY_SHARE = 0.75
ROW_GROUP_ROWS = 60 * VECTOR_ROWS
ALWAYS_FITS = 32 << 20
# Extensions would be fetched from the network. The ones we need (json, parquet, icu) are built in.
CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False}


def connect(database: str | Path = ":memory:", **config: Any) -> Connection:
    connection = duckdb.connect(database, config=CONFIG | config)
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def configure(connection: Connection, scratch: Path, memory_limit: str, timezone: str) -> None:
    """Ready a connection for one feed. Dates and times without an offset then mean `timezone`."""
    try:
        connection.execute(f"SET memory_limit = {sql.text(memory_limit)}")
    except duckdb.Error:
        raise DqError("The memory limit is not a size. Write it like 1GB or 500MB.") from None
    connection.execute(
        f"SET temp_directory = {sql.text(str(scratch / 'spill'))}; SET GLOBAL TimeZone = {sql.text(timezone)};"
        "SET GLOBAL Calendar = 'gregorian'; SET enable_progress_bar = false"
    )
    # A vacuum would renumber a table's rows, and the readers work out each row's line from its `rowid`.
    connection.execute("SET max_vacuum_tasks = 0")


def table_for(connection: Connection, name: str, size: int) -> str:
    """What to call a new table of about so many bytes. One that exceeds the memory limit gets a database file.

    It is compressed there, and each scan takes a fifth of the time that it takes to read spilled rows back.
    """
    if size < ALWAYS_FITS:
        return name
    settings = "SELECT parse_formatted_bytes(current_setting('memory_limit')), current_setting('temp_directory')"
    limit, spill = row(connection, settings)
    if size <= limit:
        return name
    path = Path(spill).with_name(f"{name}.duckdb")
    connection.execute(f"ATTACH IF NOT EXISTS {sql.text(str(path))} AS {name} (RECOVERY_MODE no_wal_writes)")
    return f"{name}.main.rows"


def attach_s3(connection: Connection) -> None:
    """Let a connection read `s3://` URLs. DuckDB's own reader is an extension, which would be downloaded."""
    if not connection.filesystem_is_registered("s3"):
        connection.register_filesystem(locations.s3())


class DuckEngine(Engine):
    """One connection in this process. `scratch` is an empty folder for its own use."""

    def __init__(
        self, connection: Connection, scratch: Path, memory_limit: str, timezone: str, s3: bool = False
    ) -> None:
        configure(connection, scratch, memory_limit, timezone)
        if s3:
            attach_s3(connection)
        self.local, self.connection, self.scratch = self, connection, scratch
        self._numbers, self._memory_limit = count(), memory_limit
        # Roughly how many bytes a row of the day at hand has.
        self.row_size = 0
        self._made: list[str] = []
        self._kept: dict[str, tuple[object, Relation]] = {}
        self._gathered: dict[str, set[Hashable]] = {}

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    @property
    def bulky(self) -> bool:
        """The day's rows are so large that a copy of them, which packs them together, could exhaust the memory."""
        return is_bulky(self.row_size)

    def expect_rows_of(self, size: int) -> None:
        """DuckDB would gather the few large rows of each step into whole vectors, and leaves those out of its count."""
        if is_bulky(size) != self.bulky:
            number, unit = self.row("SELECT current_setting('memory_limit')")[0].split()
            limit = f"{float(number) * BULKY_SHARE} {unit}" if is_bulky(size) else self._memory_limit
            self.connection.execute(
                f"SET enable_caching_operators = {self.bulky}; SET memory_limit = {sql.text(limit)}"
            )
        self.row_size = size

    def name(self) -> str:
        """A new name. The tables, views and scratch files that start with it go when the current scope ends."""
        self._made.append(f"dq_{next(self._numbers)}_")
        return self._made[-1]

    def folder(self) -> Path:
        """An empty folder that goes when the current scope ends."""
        (path := self.scratch / self.name()).mkdir()
        return path

    def table(self, query: str) -> Relation:
        self.connection.execute(f"CREATE TABLE {(name := self.name())} AS {query}")
        return name

    def view(self, query: str) -> Relation:
        return f"({query})"

    def repeated(self, digests: str, most: int) -> Relation:
        """Sorting them in NumPy takes a fifth of the time and memory that DuckDB's grouping does."""
        if most < SORTED_FROM:
            return super().repeated(digests, most)
        import numpy as np

        path, passes = self.folder() / "repeated", -(-most // SORTED_AT_ONCE)
        if passes > 1:
            # So many rows have spilled to disk, and each pass would read them back.
            digests = f"FROM {self.table(digests)}"
        with path.open("w") as lines:
            for part in range(passes):
                own = f" WHERE abs(digest % {passes}) = {part}" if passes > 1 else ""
                values = self.connection.execute(f"SELECT digest FROM ({digests}){own}").fetchnumpy()["digest"]
                values.sort()
                again = np.unique(values[1:][values[1:] == values[:-1]])
                for start in range(0, len(again), SORTED_FROM):
                    lines.writelines(f"{value}\n" for value in again[start : start + SORTED_FROM].tolist())
        columns = f"{{digest: '{'UBIGINT' if values.dtype.kind == 'u' else 'BIGINT'}'}}"
        return self.table(f"FROM read_csv({sql.file(path)}, columns = {columns}, auto_detect = false, header = false)")

    def kept(self, slot: str, version: object, query: Callable[[], str]) -> Relation:
        """A table that outlives every scope, and is computed again only when its `version` changes."""
        if slot not in self._kept or self._kept[slot][0] != version:
            name = sql.name(f"kept:{slot}")
            with self.scope():
                self.connection.execute(f"CREATE OR REPLACE TABLE {name} AS {query()}")
            self._kept[slot] = version, name
        return self._kept[slot][1]

    def gathered(self, slot: str, parts: Mapping[Hashable, Item], query: Callable[[list[Item]], str]) -> Relation:
        """A table that outlives every scope, with the rows of some parts and perhaps of some that were wanted before.

        Only the parts that it lacks are read, until most of those that it has are no longer wanted.
        """
        name, had = sql.name(f"gathered:{slot}"), self._gathered.pop(slot, set())
        if not had or len(had - parts.keys()) > len(parts):
            had = set()
            self.connection.execute(f"CREATE OR REPLACE TABLE {name} AS {query(list(parts.values()))}")
        elif lacking := [part for key, part in parts.items() if key not in had]:
            self.connection.execute(f"INSERT INTO {name} {query(lacking)}")
        self._gathered[slot] = had | parts.keys()
        return name

    @contextmanager
    def scope(self) -> Iterator[None]:
        before = len(self._made)
        yield
        made, self._made = tuple(self._made[before:]), self._made[:before]
        listed = (
            "SELECT 'TABLE', table_name FROM duckdb_tables() "
            "UNION ALL SELECT 'VIEW', view_name FROM duckdb_views() WHERE NOT internal"
        )
        if made and (drops := [f"DROP {kind} {name}" for kind, name in self.rows(listed) if name.startswith(made)]):
            self.connection.execute(";".join(drops))
        for name in made:
            shutil.rmtree(self.scratch / name, ignore_errors=True)
        for path in [path for path in self.scratch.glob("*.duckdb") if path.name.startswith(made)]:
            self.connection.execute(f"DETACH {path.stem}")
            path.unlink()

    def shares(self, items: Sequence[Item], rows: Callable[[Item], float]) -> list[list[Item]]:
        return [list(items)]

    def map(
        self, work: Callable[["DuckEngine", Item], tuple[Relation, Result]], shares: Sequence[Item], like: Relation
    ) -> tuple[Relation, list[Result]]:
        (share,) = shares
        rows, result = work(self, share)
        return rows, [result]

    def together(self, rows: Relation, columns: Sequence[str], keys: Sequence[str]) -> Relation:
        return f"(SELECT {', '.join(columns)} FROM {rows})"

    def map_parts(self, work: Callable[["DuckEngine", Relation], Relation], rows: Relation, like: Relation) -> Relation:
        return work(self, rows)

    def for_parts(self, work: Callable[["DuckEngine", Relation], Result], rows: Relation) -> list[Result]:
        return [work(self, rows)]


@contextmanager
def machine_limits() -> Iterator[None]:
    """Turn a full disk or exhausted memory into one clear message."""
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        advice = "Raise the limit with `dq --memory-limit SIZE COMMAND`, or with the variable DQ_MEMORY_LIMIT."
        lasting = "Commands that run in a project also read `memory_limit` in dq.yaml."
        raise DqError(f"{first_line(error)} {advice} {lasting}") from error
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        # A write that fails at a commit or a checkpoint is reported as a failure of that.
        if not isinstance(error, OSError | duckdb.IOException) and "Could not" not in str(error):
            raise
        raise DqError(f"{first_line(error)}. Mend that and run again; no day is left half written.") from error


def is_bulky(row_size: int) -> bool:
    return row_size * VECTOR_ROWS > VECTOR_SIZE


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def row(connection: Connection, query: str) -> tuple[Any, ...]:
    """The one row of an aggregate query."""
    (only,) = connection.execute(query).fetchall()
    return only


def scalar(connection: Connection, query: str) -> Any:
    return row(connection, query)[0]


def write_parquet(
    connection: Connection, query: str, path: Path, row_size: int = 0, constants: Mapping[str, str] | None = None
) -> int:
    """Gives the number of rows. The fastest zstd takes no longer than the default, Snappy, and half the space.

    `constants` are the columns that have one text in every row.
    """
    # DuckDB looks each row's text up in a dictionary, unless it is an ENUM. The file has a string either way.
    texts = {name: sql.text(text) for name, text in (constants or {}).items() if "\0" not in text}
    if enums := [f"{text}::ENUM({text}) AS {sql.name(name)}" for name, text in texts.items()]:
        query = f"SELECT * REPLACE ({', '.join(enums)}) FROM ({query})"
    options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false"
    # By default a dictionary of unique keys grows to 25,000 values in each row group before it is given up.
    options += ", DICTIONARY_SIZE_LIMIT 2048"
    # Each thread holds a whole row group, several times over.
    options += f", ROW_GROUP_SIZE {1 if is_bulky(row_size) else min(ROW_GROUP_ROWS, VECTOR_SIZE // max(row_size, 1))}"
    return int(scalar(connection, f"COPY ({query}) TO {sql.text(str(path))} ({options})"))


@cache
def hashing() -> str:
    """Names what `hash()` computes. A DuckDB release may change that, so stored hashes count only under their name.

    MD5 would never change, but costs as much as all the rest of a row's checks.
    """
    probes = "'a', repeat('long', 9), 1::BIGINT, 1.5::DOUBLE, 1.5::DECIMAL(38, 2), true, DATE '2000-01-01'"
    with connect() as connection:
        return f"{duckdb.__version__.rpartition('.')[0]}:{scalar(connection, f'SELECT hash({probes})')}"


def cause_of(error: Exception) -> str:
    """Its first line or, where DuckDB would quote the value that it could not take, only the kind of error."""
    line = first_line(error)
    return line.partition(":")[0] if isinstance(error, duckdb.DataError | duckdb.InvalidInputException) else line


def create_table(connection: Connection, name: str, types: dict[str, str], rows: list[dict[str, Any]]) -> None:
    _store(connection, f"CREATE OR REPLACE TABLE {name} AS", types, rows)


def replace_rows(
    connection: Connection, table: str, condition: str, types: dict[str, str], rows: list[dict[str, Any]]
) -> None:
    """Put some rows in place of those that meet a condition."""
    connection.execute(f"DELETE FROM {table} WHERE {condition}")
    if rows:
        _store(connection, f"INSERT INTO {table}", types, rows)


def _store(connection: Connection, start: str, types: dict[str, str], rows: list[dict[str, Any]]) -> None:
    connection.execute(
        f"{start} SELECT unnest(from_json(?, ?), recursive := true)",
        [json.dumps(rows, default=str), json.dumps([types])],
    )
