"""Control sums: a column's exact total in each file."""

from collections.abc import Callable
from decimal import Decimal

import duckdb

from dq_assets.contract.model import Contract
from dq_assets.contract.naming import fold
from dq_assets.engines.duck import Connection
from dq_assets.errors import did_you_mean
from dq_assets.findings import plural
from dq_assets.readers import numerals
from dq_assets.readers.spelling import cell_text, matches
from dq_assets.readers.typed import NUMBERS

# Twenty digits before the point and eighteen after it.
EXACT = "DECIMAL(38, 18)"

# For each file, a column's total, and how many rows have no part in it though they may hold a value.
# None if a total is too large.
Totals = dict[str, tuple[Decimal, int]] | None


def sum_problems(
    contract: Contract, stated: dict[str, dict[str, Decimal]], totals_at: Callable[[int], Totals]
) -> list[tuple[str, str]]:
    """Where `stated`, by file and column, is wrong: each as a sentence, and as one without the totals."""
    problems = []
    for name in dict.fromkeys(name for sums in stated.values() for name in sums):
        if (position := position_of(contract, name)) is None:
            problem = f"The manifest sums `{name}`, which is not in the contract.{did_you_mean(name, contract.columns)}"
            problems.append((problem, problem))
            continue
        if (totals := totals_at(position)) is None:
            problem = f"`{name}` sums to more than 20 digits, which is the limit for a control sum."
            problems.append((problem, problem))
            continue
        for file, sums in stated.items():
            total, unread = totals.get(file, (Decimal(0), 0))
            if name in sums and total != sums[name]:
                left_out = f", leaving out {plural(unread, 'row')} that could not be read" if unread else ""
                says = f"{_shown(total, sums[name])}{left_out}; its manifest says {sums[name]:,f}."
                quiet = f"`{name}` in {file} does not sum to what its manifest says."
                problems.append((f"`{name}` in {file} sums to {says}", quiet))
    return problems


def position_of(contract: Contract, name: str) -> int | None:
    if name in contract.columns:
        return list(contract.columns).index(name)
    spellings = ({fold(own), *map(fold, column.aliases)} for own, column in contract.columns.items())
    return next((position for position, folded in enumerate(spellings) if fold(name) in folded), None)


def totals_of(connection: Connection, contract: Contract, position: int, table: str) -> Totals:
    try:
        return _totals(connection, contract, position, table)
    except duckdb.OutOfRangeException:
        return None


def _totals(connection: Connection, contract: Contract, position: int, table: str) -> Totals:
    nulls, columns = contract.delivery.null_values, list(contract.columns.values())
    numeric = [i for i, column in enumerate(columns) if column.numeric or i == position]
    marks = numerals.settle(connection, table, numeric, nulls, contract.delivery.decimal)
    cells = marks.cells[position]
    text = cell_text(cells.pick(NUMBERS, numerals.unless_null(cells.text, nulls), cells.text), nulls)
    number = marks.plain(position, "text", whole=columns[position].kind == "integer")
    if not {",", "either"} & {marks.default, *marks.of(position).values()}:
        number = f"CASE WHEN {matches('text', '-?[0-9]+(?:[.][0-9]{1,2})?')} THEN text ELSE {number} END"
    rows = connection.execute(
        f"SELECT _file, coalesce(sum(value), 0), count(*) FILTER (value IS NULL AND unread) FROM ("
        f" SELECT _file, TRY_CAST({number} AS {EXACT}) AS value, text IS NOT NULL OR _malformed IS NOT NULL AS unread"
        f" FROM (SELECT _file, _malformed, _typed, {text} AS text FROM {table})) GROUP BY 1"
    ).fetchall()
    return {file: (total, unread) for file, total, unread in rows}


def _shown(total: Decimal, stated: Decimal) -> str:
    """With as many decimals as the stated sum has, or as it needs."""
    whole, _, fraction = f"{total:,f}".partition(".")
    fraction = fraction.rstrip("0").ljust(len(f"{stated:f}".partition(".")[2]), "0")
    return f"{whole}.{fraction}" if fraction else whole
