"""The table that a day's files are loaded into, one file at a time.

To its readers it is a view. Numbering lines as they load would keep DuckDB to one thread, so where a row's line is
its position, the view works it out from where the row is stored. Rows that took the short path are in a table of their
own, and the view has both kinds.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from dq_assets.contract.model import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import FEW_ROWS_SIZE, VECTOR_ROWS, VECTOR_SIZE, Connection, is_bulky, row, scalar
from dq_assets.readers import limits

# `_malformed` of a line that is no record. Such lines are loaded, so that the count can be checked, then dropped.
EMPTY = "empty"
# `_malformed` of an erased record whose place is empty. It is counted as a record, and parts no rows as a gap would.
ERASED = "erased"
# `_row` is the file's number times this, plus the line.
LINES_PER_FILE = 1 << 40
_ROW = "coalesce(_known, rowid + _shift)"
_LINE = f"({_ROW} & {LINES_PER_FILE - 1})"


LineCells = tuple[int, list[str | None]]


@dataclass(frozen=True)
class PlainRows:
    """The table of the rows that took the short path, and SQL over it for the view's columns."""

    table: str
    row: str
    line: str
    file: str
    texts: list[str]
    # By position, the values of the columns that were typed as they were loaded.
    values: dict[int, str]
    # By position, where a text is not stored: SQL that writes it again, with `{}` for the value.
    rewritten: dict[int, str]
    extra: str
    typed: str
    # What `typed` is in every row that is not odd, apart from its empty cells.
    kinds: str | None

    @property
    def columns(self) -> str:
        """As `_texts` lists them."""
        cells = (f"{text} AS c{i}" for i, text in enumerate(self.texts))
        nothing = "NULL::VARCHAR AS _malformed, NULL::VARCHAR AS _text"
        return f"{', '.join(cells)}, {nothing}, ({self.extra})::VARCHAR AS _extra, ({self.typed})::VARCHAR AS _typed"


@dataclass(frozen=True)
class Split:
    """The two kinds of row, each with the view's columns."""

    plain: PlainRows
    # The plain ones, which also have their values as `v0`, `v1`…
    typed: str
    # None if there are no others.
    rest: str | None


def create_table(connection: Connection, table: str, contract: Contract) -> None:
    """`_typed` says which of a row's cells their file had typed, as `readers.typed` describes."""
    texts = " VARCHAR, ".join(_texts(contract))
    connection.execute(
        f"CREATE OR REPLACE TABLE {table}_stored (_known BIGINT, _shift BIGINT, _file VARCHAR, {texts} VARCHAR);"
        f"DROP TABLE IF EXISTS {table}_erased; DROP TABLE IF EXISTS {table}_plain"
    )
    create_view(connection, table, contract, [])


def create_view(
    connection: Connection,
    table: str,
    contract: Contract,
    semicolon_files: list[str],
    plain: PlainRows | None = None,
    has_rest: bool = True,
) -> Split | None:
    """`_semicolons` is true in the rows of those files. It is known once a file is read, and is not worth storing."""

    def select(row: str, file: str, line: str, columns: str) -> str:
        semicolons = f"{file} IN ({sql.texts(semicolon_files)})" if semicolon_files else "false"
        return f"SELECT {row} AS _row, {file} AS _file, {line} AS _line, {columns}, {semicolons} AS _semicolons"

    rest = f"{select(_ROW, '_file', _LINE, ', '.join(_texts(contract)))} FROM {table}_stored"
    if plain is None:
        connection.execute(f"CREATE OR REPLACE VIEW {table} AS {rest}")
        return None
    own = select(plain.row, plain.file, plain.line, plain.columns)
    connection.execute(f"CREATE OR REPLACE VIEW {table} AS {own} FROM {plain.table}" + f" UNION ALL {rest}" * has_rest)
    values = "".join(f", {value} AS v{i}" for i, value in plain.values.items())
    return Split(plain, f"({own}{values} FROM {plain.table})", f"({rest})" if has_rest else None)


def _texts(contract: Contract) -> list[str]:
    return [*(f"c{i}" for i in range(len(contract.columns))), "_malformed", "_text", "_extra", "_typed"]


def drop_rows(connection: Connection, table: str, condition: str) -> int:
    return int(scalar(connection, f"DELETE FROM {table}_stored WHERE {condition}"))


def set_erased_apart(connection: Connection, table: str, conditions: list[str]) -> None:
    """Take out the rows that meet any of the conditions. Only `with_erased` has them afterwards."""
    connection.execute(f"CREATE TABLE {table}_erased AS FROM {table} WHERE ({') OR ('.join(conditions)})")
    drop_rows(connection, table, f"{_ROW} IN (SELECT _row FROM {table}_erased)")


def with_erased(connection: Connection, table: str) -> str:
    """The table with what stands in the place of its erased rows, which may be all that shows a file's spelling."""
    has_any = scalar(
        connection, f"SELECT count(*) FROM duckdb_tables() WHERE table_name = {sql.text(table + '_erased')}"
    )
    return f"(FROM {table} UNION ALL FROM {table}_erased)" if has_any else table


@dataclass(frozen=True)
class Select:
    """SQL for a file's rows: expressions over `source`."""

    source: str
    cells: list[str]
    malformed: str = "NULL"
    text: str = "NULL"
    extra: str = "NULL"
    typed: str = "NULL"


def extra_object(values: dict[str, str]) -> str:
    """SQL for `_extra`, from SQL for each value by its column's name."""
    if not values:
        return "NULL"
    pairs = ", ".join(f"{sql.text(name)}, {value}" for name, value in values.items())
    return f"CASE WHEN coalesce({', '.join(values.values())}) IS NOT NULL THEN json_object({pairs}) END"


@dataclass
class Part:
    """One file's rows in the table."""

    connection: Connection
    contract: Contract
    table: str
    file: str
    number: int
    scratch: Path
    erased: Collection[int] = ()
    # The day that it was delivered for, where that is known.
    day: date | None = None
    # Where the file took the short path: the table that has a row for each of its lines.
    plain: PlainRows | None = None
    # Its rows are all there still, so none is malformed or empty. Most questions about it then need no query.
    spotless: bool = False
    # The last of those rows, where the reader knows it.
    last: LineCells | None = field(default=None, repr=False)
    # Roughly how many bytes a row has.
    row_size: int = 0
    # It is JSON or Parquet, which a program wrote.
    has_records: bool = False
    # The files before it that were searched for subtotals in vain. The parts of one reading share it.
    without_totals: set[str] = field(default_factory=set)

    @property
    def rows(self) -> str:
        """A SQL condition for them."""
        return f"_file = {sql.text(self.file)}"

    @property
    def is_erased(self) -> str:
        """A SQL condition for the rows on the erased lines, which are read like any others until the file is judged."""
        return _among("_line", self.erased)

    @property
    def _base(self) -> int:
        return self.number * LINES_PER_FILE

    def append(self, select: Select, line: str, counted: int) -> None:
        """Load rows that know their `line`, and of which there must be `counted`."""
        self._insert(f"{self._base}::BIGINT + {line}, NULL", select, counted)
        if is_bulky(self.row_size):
            self.drop_lines(0)

    def append_apart(self, pieces: Iterable[tuple[Select, int]]) -> None:
        """Load a file's very large rows, whose line is their position, with each piece in a vector of its own."""
        before = self._base
        for select, counted in pieces:
            self._insert(f"{before}::BIGINT + row_number() OVER (), NULL", select, counted)
            before, fillers = before + counted, -counted % VECTOR_ROWS
            self._insert(f"{self._base}, NULL", Select(f"range({fillers})", ["NULL"] * len(select.cells)), fillers)
        self.drop_lines(0)

    def append_in_order(self, select: Select, counted: int) -> None:
        """Load a file's first rows, whose line is their position."""
        stored = f"SELECT estimated_size FROM duckdb_tables() WHERE table_name = '{self.table}_stored'"
        self._insert(f"NULL, {self._base + 1 - scalar(self.connection, stored)}", select, counted)
        first, last = row(self.connection, f"SELECT min(_row), max(_row) FROM {self.table} WHERE {self.rows}")
        if counted and (first - self._base, last - self._base) != (1, counted):
            raise RuntimeError(f"The {counted:,} lines of {self.file} were not stored one after another.")

    def _insert(self, place: str, select: Select, counted: int) -> None:
        loaded = scalar(
            self.connection,
            f"INSERT INTO {self.table}_stored SELECT {place}, {sql.text(self.file)},"
            f" {', '.join(select.cells)}, {select.malformed}, {select.text}, {select.extra}, {select.typed}"
            f" FROM {select.source}",
        )
        if loaded != counted:
            raise RuntimeError(f"{self.file} has {counted:,} records, but {loaded:,} were loaded.")
        if self.erased:
            self.connection.execute(
                f"UPDATE {self.table}_stored SET _malformed = '{ERASED}'"
                f" WHERE {self.rows} AND _malformed = '{EMPTY}' AND {_among(_LINE, self.erased)}"
            )

    def take_odd_lines(self) -> list[int]:
        """Take the odd rows out of the plain ones, and give their lines, which are for the careful reader."""
        if self.spotless or not self.plain:
            return []
        rows = f"FROM {self.plain.table} WHERE _odd AND {self.plain.file} = {sql.text(self.file)}"
        lines = self.connection.execute(f"SELECT {self.plain.line} {rows} ORDER BY 1").fetchall()
        self.connection.execute(f"DELETE {rows}")
        return [line for (line,) in lines]

    def take_back(self, lines: Collection[int] | None = None) -> None:
        """Store some plain rows as the others are stored, where they can be changed. Without `lines`, the odd ones."""
        if not (plain := self.plain) or (lines is None and self.spotless):
            return
        which = "_odd" if lines is None else _among(plain.line, lines)
        rows, self.spotless = f"FROM {plain.table} WHERE {which} AND {plain.file} = {sql.text(self.file)}", False
        moved = f"SELECT {plain.row}, NULL, {plain.file}, {plain.columns} {rows}"
        self.connection.execute(f"INSERT INTO {self.table}_stored {moved}; DELETE {rows}")

    def last_record(self) -> LineCells | None:
        """The line and cells of the last one that is not malformed. By `rowid`, so that no other is read."""
        if self.spotless and self.last:
            return self.last
        if self.plain:
            line = scalar(
                self.connection, f"SELECT max(_line) FROM {self.table} WHERE {self.rows} AND _malformed IS NULL"
            )
            return self.records_between(line, line)[0] if line else None
        stored, cells = f"{self.table}_stored", ", ".join(f"c{i}" for i in range(len(self.contract.columns)))
        last = scalar(
            self.connection, f"SELECT arg_max(rowid, {_ROW}) FROM {stored} WHERE {self.rows} AND _malformed IS NULL"
        )
        if last is None:
            return None
        line, *values = row(self.connection, f"SELECT {_LINE}, {cells} FROM {stored} WHERE rowid = {last}")
        return line, values

    def records_between(self, first: int, last: int) -> list[LineCells]:
        """The line and cells of those that start from line `first` to line `last`, and are not malformed."""
        cells = ", ".join(f"c{i}" for i in range(len(self.contract.columns)))
        return self.connection.execute(
            f"SELECT _line, [{cells}] FROM {self.table}"
            f" WHERE {self.rows} AND _malformed IS NULL AND _line BETWEEN {first} AND {last} ORDER BY _line"
        ).fetchall()

    def as_json(self, lines: Collection[int]) -> dict[int, str]:
        """The records on those lines as JSON objects of texts, for a format whose records have no text of their own."""
        pairs = ", ".join(f"{sql.text(name)}, c{at}" for at, name in enumerate(self.contract.columns))
        found = self.connection.execute(
            f"SELECT _line, json_object({pairs}), _extra FROM {self.table}"
            f" WHERE {self.rows} AND _line IN (SELECT unnest(?::BIGINT[]))",
            [list(lines)],
        )
        return {line: f"{own[:-1]},{extra[1:]}" if extra else own for line, own, extra in found.fetchall()}

    def set_malformed(self, reasons: dict[int, str], texts: dict[int, str]) -> None:
        """Make the rows on those lines malformed, each with its reason and its text."""
        if not reasons:
            return
        self.take_back(reasons)
        cells = ", ".join(f"c{i} = NULL" for i in range(len(self.contract.columns)))
        staged, _ = self.stage([self._base + line, reason, texts[line]] for line, reason in reasons.items())
        self.connection.execute(
            f"UPDATE {self.table}_stored SET {cells}, _extra = NULL, _malformed = r[2], _text = r[3]"
            f" FROM {staged} WHERE {_ROW} = r[1]::BIGINT"
        )

    def stage(self, records: Iterable[Sequence[str | int | None]], width: int = 3) -> tuple[str, int]:
        """Hand records over from Python: SQL for a relation with each as the list `r`, and their count.

        Among large records there are fillers of line 0, so that DuckDB holds only a few of them at a time. Each list
        has `width` items or more: for an item past the end, DuckDB makes a copy of another row's, however large.
        """
        path, encode = self.scratch / "staged", json.JSONEncoder(check_circular=False, separators=(",", ":")).encode
        count, longest, held = 0, limits.MIB, 0
        most = FEW_ROWS_SIZE if is_bulky(self.row_size) else VECTOR_SIZE

        def padded(record: Sequence[str | int | None]) -> list[str | int | None]:
            return [*record, *[None] * (width - len(record))]

        with path.open("w", encoding="ascii", newline="") as stream:
            for record in records:
                size = stream.write(encode(record if len(record) >= width else padded(record)) + "\n")
                count += 1
                if size > longest:
                    longest = size
                held = held + size if count % VECTOR_ROWS else 0
                if held > most:
                    fillers, self.row_size = -count % VECTOR_ROWS, max(self.row_size, held // (count % VECTOR_ROWS) + 1)
                    stream.write(f"{encode(padded([0, EMPTY]))}\n" * fillers)
                    count, held = count + fillers, 0
        return (
            f"read_json({sql.file(path)}, format = 'newline_delimited', records = false, columns = {{r: 'VARCHAR[]'}},"
            f" maximum_object_size = {longest + 1024}, hive_partitioning = false)"
        ), count

    def drop(self, condition: str) -> int:
        """The condition must be one that no plain row meets."""
        return 0 if self.spotless else drop_rows(self.connection, self.table, f"{self.rows} AND ({condition})")

    def drop_all(self) -> None:
        self.spotless = False
        self.drop("true")
        if self.plain:
            self.connection.execute(f"DELETE FROM {self.plain.table} WHERE {self.plain.file} = {sql.text(self.file)}")

    def drop_lines(self, count: int) -> None:
        self.drop(f"{_LINE} <= {count}")

    def drop_line(self, line: int) -> None:
        self.take_back([line])
        self.drop(f"{_LINE} = {line}")

    def count(self, condition: str = "true") -> int:
        return int(scalar(self.connection, f"SELECT count(*) FROM {self.table} WHERE {self.rows} AND ({condition})"))


def _among(line: str, numbers: Collection[int]) -> str:
    listed = ",".join(map(str, numbers))
    if len(numbers) <= 4:
        return f"({line} IN ({listed}))" if listed else "false"
    return f"({line} IN (SELECT unnest(string_split('{listed}', ',')::BIGINT[])))"
