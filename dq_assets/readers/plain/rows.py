"""The table of a day's plain rows. It stores nothing but their cells: a row's line follows from its position."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import duckdb

from dq_assets.contract.model import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import Connection, scalar, table_for
from dq_assets.readers.casts import strings
from dq_assets.readers.limits import MIB
from dq_assets.readers.plain.lines import most_odd
from dq_assets.readers.table import LINES_PER_FILE, PlainRows

LEAST_BUFFER, MOST_BUFFER, MANY_ROWS = 4 * MIB, 16 * MIB, 3_000_000
# What DuckDB needs for a short text. A number needs less, and a longer text more.
CELL_BYTES = 16


@dataclass(frozen=True)
class Shape:
    """What the table stores of its source's rows, and how it gives cells and values back."""

    # Select lists, each of which adds columns to the rows of the one before.
    layers: list[list[str]]
    # The columns that are kept.
    stored: list[str]
    # A condition for a row that needs no care.
    sure: str
    # The others are fields of `PlainRows`.
    texts: list[str]
    values: dict[int, str]
    extra: str
    typed: str
    kinds: str | None
    rewritten: dict[int, str]


class Load(NamedTuple):
    source: str
    # SQL for what a row's position in the table lacks of its `_row`.
    shift: str
    # How many rows were counted in the source.
    rows: int


@dataclass(frozen=True)
class PlainFile(ABC):
    """A file that may take the short path. Each of its `count` lines, from the `first`, is one row of the table."""

    first: int
    count: int
    # How many empty lines follow those.
    blank: int
    # Equal for files that can share the table.
    form: Hashable

    @abstractmethod
    def shape(self, contract: Contract, alike: Sequence[Self]) -> Shape: ...

    @abstractmethod
    def loads(self, placed: Sequence[tuple[Self, int]], scratch: Path, buffer: int) -> Iterator[Load]:
        """For files that are alike, each with its shift. A load is done before the next one is asked for."""


class Taken(NamedTuple):
    rows: PlainRows
    # For each file that is in the table, by its number: how many of its rows are odd.
    odd: dict[int, int]


def has_whole_ids(contract: Contract, cell: Callable[[int], str]) -> str:
    """A condition for a row none of whose ids a spreadsheet may have shortened."""
    ids = [
        at
        for at, (name, c) in enumerate(contract.columns.items())
        if name in contract.identifiers and c.kind == "string"
    ]
    return " AND ".join(f"NOT ({strings.shortened(cell(at))})" for at in ids) or "true"


def load_plain(
    connection: Connection, table: str, contract: Contract, files: dict[int, tuple[str, PlainFile]], scratch: Path
) -> Taken | None:
    """Of the `files`, which are named and by their numbers, load those that have the form of most rows."""
    sizes = Counter[Hashable]()
    for _, file in files.values():
        sizes[file.form] += file.count
    ((form, _),) = sizes.most_common(1)
    files = {number: (name, file) for number, (name, file) in files.items() if file.form == form}
    placed, before = list[tuple[Any, int]](), 0
    for number, (_, file) in files.items():
        placed.append((file, number * LINES_PER_FILE + file.first - before))
        before += file.count
    lead, shift = placed[0]
    shape, several = lead.shape(contract, [file for file, _ in placed]), len(files) > 1
    table = table_for(connection, table, before * len(shape.stored) * CELL_BYTES)
    try:
        for index, load in enumerate(lead.loads(placed, scratch, _buffer(connection, before))):
            start = f"INSERT INTO {table}" if index else f"CREATE OR REPLACE TABLE {table} AS"
            if scalar(connection, f"{start} {_select(shape, load, files if several else None)}") != load.rows:
                return None
    except duckdb.InvalidInputException:
        # DuckDB splits some line in another way than it was counted, so none of its rows is used.
        return None
    row, ((number, (name, _)), *_) = "rowid + _shift" if several else f"rowid + {shift}", files.items()
    line = f"({row}) & {LINES_PER_FILE - 1}" if several else f"rowid + {shift - number * LINES_PER_FILE}"
    named = "_file" if several else sql.text(name)
    rows = PlainRows(
        table, row, line, named, shape.texts, shape.values, shape.rewritten, shape.extra, shape.typed, shape.kinds
    )
    found = connection.execute(
        f"SELECT ({row}) // {LINES_PER_FILE}, count(*) FROM {table} WHERE _odd GROUP BY 1"
        f" UNION ALL SELECT -1, max(rowid) + 1 FROM {table}"
    )
    odd = dict.fromkeys(files, 0) | dict(found.fetchall())
    if odd.pop(-1) != before:
        raise RuntimeError(f"The {before:,} plain lines were not stored one after another.")
    if unsuited := [files[number][0] for number, count in odd.items() if count > most_odd(files[number][1].count)]:
        if len(unsuited) == len(files):
            return None
        connection.execute(f"DELETE FROM {table} WHERE _file IN ({sql.texts(unsuited)})")
    return Taken(rows, {number: count for number, count in odd.items() if files[number][0] not in unsuited})


def _buffer(connection: Connection, rows: int) -> int:
    """How much of a text file DuckDB reads at once. It holds a few such buffers for each thread.

    One must hold the longest line. Each fills a batch of the table, and larger batches waste less memory.
    """
    if rows < MANY_ROWS:
        return LEAST_BUFFER
    share = "parse_formatted_bytes(current_setting('memory_limit')) // (24 * current_setting('threads'))"
    return min(max(LEAST_BUFFER, int(scalar(connection, f"SELECT {share}"))), MOST_BUFFER)


def _select(shape: Shape, load: Load, files: dict[int, tuple[str, PlainFile]] | None) -> str:
    """Only where there are several `files` does a row store which one it is from."""
    source, stored = load.source, list(shape.stored)
    for layer in filter(None, shape.layers):
        source = f"(SELECT *, {', '.join(layer)} FROM {source})"
    if files:
        least, half = min(files), LINES_PER_FILE // 2
        names = sql.texts(files[number][0] if number in files else "" for number in range(least, max(files) + 1))
        index = f"({load.shift}::BIGINT + {half}) // {LINES_PER_FILE} - {least - 1}"
        stored += [f"({load.shift})::BIGINT AS _shift", f"[{names}][{index}] AS _file"]
    return f"SELECT {', '.join(stored)}, ({shape.sure}) IS NOT true AS _odd FROM {source}"
