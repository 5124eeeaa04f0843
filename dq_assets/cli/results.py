"""A query's rows as a table, JSON or CSV. The last two stream, so a large result needs little memory."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from types import SimpleNamespace
from typing import Any

from dq_assets.cli.app import complain
from dq_assets.cli.render import print_table
from dq_assets.engines import duck, sql
from dq_assets.errors import DqError

TABLE_ROWS = 1_000
# A spreadsheet runs a cell that starts like this as a formula, unless the cell is a plain number.
_FORMULA = re.compile(r"(?![+-][0-9.,]+([eE][+-]?[0-9]+)?\Z)(?:[=+\-@\t\r\n]|\s+=)")
# The types whose values are never empty, and have no comma, quote or line end.
_UNQUOTED = re.compile(r"boolean|\w*int|u?integer|float|double|decimal|date|time.*")


def print_rows(result: duck.Connection) -> None:
    rows = result.fetchmany(TABLE_ROWS + 1)
    print_table(_names(result), rows[:TABLE_ROWS])
    if len(rows) > TABLE_ROWS:
        complain(f"These are the first {TABLE_ROWS:,} rows. --csv and --json print them all.")


def print_objects(result: duck.Connection) -> None:
    names = _names(result)
    # Two columns of one name would otherwise become one key.
    keys = [name if name not in names[:i] else f"{name}_{i + 1}" for i, name in enumerate(names)]
    opening = "["
    for row in _rows(result):
        sys.stdout.write(f"{opening}\n  {_json(dict(zip(keys, row, strict=True)))}")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def print_csv(result: duck.Connection) -> None:
    # The writer quotes only the line ends that are in its terminator, so it is given both, and one is written.
    lines = SimpleNamespace(write=lambda line: sys.stdout.write(line.removesuffix("\r\n") + "\n"))
    writer = csv.writer(lines, lineterminator="\r\n")
    writer.writerow(map(_csv_cell, _names(result)))
    writer.writerows(map(_csv_cell, row) for row in _rows(result))


def print_exact_csv(connection: duck.Connection, query: str) -> None:
    """CSV in UTF-8 that loads back as the same values. Only a null is empty, since every text is in quotes.

    DuckDB spells the values, because Python has no nanoseconds, no infinite dates and no months in an interval.
    """
    rows: Any = connection.sql(query)
    if rows is None:
        raise DqError("That statement gives no rows to print.")
    fields = ", ',', ".join(_exact_field(f"#{position}", kind) for position, kind in enumerate(rows.types, 1))
    lines = connection.execute(rows.project(f"concat({fields}, chr(10))").sql_query())
    sys.stdout.buffer.write(",".join(map(sql.name, rows.columns)).encode() + b"\n")
    sys.stdout.buffer.writelines(line.encode() for (line,) in _rows(lines))


def _exact_field(value: str, kind: Any) -> str:
    if kind.id in ("list", "array", "struct", "map"):
        # JSON within a list is written as a string, since `to_json` would round its long numbers.
        as_text = re.sub(r"\bJSON(?=[\[,)])", "VARCHAR", str(kind))
        value = f"to_json({value})" if as_text == str(kind) else f"to_json({value}::{as_text})"
    if _UNQUOTED.fullmatch(kind.id):
        return f"{value}::VARCHAR"
    return f"""'"' || replace({value}::VARCHAR, '"', '""') || '"' """


def _names(result: duck.Connection) -> list[str]:
    return [column[0] for column in result.description]


def _rows(result: duck.Connection) -> Iterator[tuple[Any, ...]]:
    while batch := result.fetchmany(10_000):
        yield from batch


def _json(value: Any) -> str:
    """The `json` module cannot write a decimal as a number without passing it through a float."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(str(key))}: {_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(str(value))
    return json.dumps(value.isoformat() if isinstance(value, date | time) else value, default=str)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if isinstance(value, bool | dict | list | Decimal):
        return _json(value)
    return value.isoformat() if isinstance(value, date | time) else value
