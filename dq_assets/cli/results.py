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
from dq_assets.engines import duck

TABLE_ROWS = 1_000
# A spreadsheet runs a cell that starts like this as a formula, unless the cell is a plain number.
_FORMULA = re.compile(r"(?![+-][0-9.,]+([eE][+-]?[0-9]+)?\Z)(?:[=+\-@\t\r\n]|\s+=)")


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
