"""The table that a day's files are loaded into, one file at a time."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dq_assets.contract.model import Contract
from dq_assets.delivery.read import limits
from dq_assets.engines import sql
from dq_assets.engines.duck import Connection, scalar

# `_malformed` of a line that is no record. Such lines are loaded, so that the count can be checked, then dropped.
EMPTY = "empty"
# `_row` is the file's number times this, plus the line.
LINES_PER_FILE = 1 << 40


def create_table(connection: Connection, table: str, contract: Contract) -> None:
    cells = ", ".join(f"c{i} VARCHAR" for i in range(len(contract.columns)))
    connection.execute(
        f"CREATE OR REPLACE TABLE {table} (_row BIGINT, _file VARCHAR, _line BIGINT, {cells},"
        " _malformed VARCHAR, _text VARCHAR, _extra VARCHAR)"
    )


@dataclass(frozen=True)
class Select:
    """SQL for a file's rows: expressions over `source`."""

    source: str
    cells: list[str]
    malformed: str = "NULL"
    text: str = "NULL"
    extra: str = "NULL"


def extra_object(values: dict[str, str]) -> str:
    """SQL for `_extra`, from SQL for each value by its column's name."""
    if not values:
        return "NULL"
    pairs = ", ".join(f"{sql.text(name)}, {value}" for name, value in values.items())
    return f"CASE WHEN coalesce({', '.join(values.values())}) IS NOT NULL THEN json_object({pairs}) END"


@dataclass(frozen=True)
class Part:
    """One file's rows in the table."""

    connection: Connection
    contract: Contract
    table: str
    file: str
    number: int
    scratch: Path

    @property
    def rows(self) -> str:
        """A SQL condition for them."""
        return f"_row > {self._base} AND _row < {self._base + LINES_PER_FILE}"

    @property
    def _base(self) -> int:
        return self.number * LINES_PER_FILE

    def append(self, select: Select, line: str, counted: int) -> None:
        """Load rows that know their `line`, and of which there must be `counted`."""
        loaded = scalar(
            self.connection,
            f"INSERT INTO {self.table} SELECT {self._base}::BIGINT + {line}, {sql.text(self.file)}, {line},"
            f" {', '.join(select.cells)}, {select.malformed}, {select.text}, {select.extra} FROM {select.source}",
        )
        if loaded != counted:
            raise RuntimeError(f"{self.file} has {counted:,} records, but {loaded:,} were loaded.")

    def append_in_order(self, select: Select, counted: int) -> None:
        """Load rows whose line is their position."""
        self.append(select, "row_number() OVER ()", counted)

    def stage(self, records: Iterable[Sequence[str | int | None]]) -> tuple[str, int]:
        """Hand records over from Python: SQL for a relation with each as the list `r`, and their count."""
        path, encode = self.scratch / "staged", json.JSONEncoder(check_circular=False, separators=(",", ":")).encode
        count, longest = 0, limits.MIB
        with path.open("w", encoding="ascii", newline="") as stream:
            for record in records:
                size = stream.write(encode(record) + "\n")
                count += 1
                if size > longest:
                    longest = size
        return (
            f"read_json({sql.file(path)}, format = 'newline_delimited', records = false, columns = {{r: 'VARCHAR[]'}},"
            f" maximum_object_size = {longest + 1024}, hive_partitioning = false)"
        ), count

    def drop(self, condition: str = "true") -> int:
        return int(scalar(self.connection, f"DELETE FROM {self.table} WHERE {self.rows} AND ({condition})"))

    def count(self, condition: str = "true") -> int:
        return int(scalar(self.connection, f"SELECT count(*) FROM {self.table} WHERE {self.rows} AND ({condition})"))

    def writes_comma(self, column: int) -> bool:
        """Whether a typed number needs a decimal comma there, so that the contract's casts read it right."""
        return self.contract.delivery.decimal == "," and list(self.contract.columns.values())[column].numeric
