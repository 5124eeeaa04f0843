"""Control sums: a column's exact total in each file."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

import duckdb

from dq_assets.contract.control_records import Footer
from dq_assets.contract.model import Contract
from dq_assets.contract.naming import fold
from dq_assets.engines import sql
from dq_assets.engines.duck import Connection
from dq_assets.errors import did_you_mean
from dq_assets.findings import plural
from dq_assets.quotes import Piece, Quote
from dq_assets.readers import currencies, numerals
from dq_assets.readers.numerals import Mark
from dq_assets.readers.spelling import BLANKS, cell_text, matches
from dq_assets.readers.typed import NUMBERS

# Twenty digits before the point and eighteen after it.
EXACT = "DECIMAL(38, 18)"

# A total as a producer states it: a number, or text in any spelling that a cell may have.
Stated = Decimal | str


class Total(NamedTuple):
    """Of one column in one file."""

    value: Decimal = Decimal(0)
    # How many rows have no part in it though they may hold a value.
    unread: int = 0
    mark: Mark = "unknown"


# By file. None if a total is too large.
Totals = dict[str, Total] | None


class Problem(NamedTuple):
    """One way in which a file differs from its manifest, or from its own records."""

    sentence: Piece
    # What to do, if there is more to it than asking for the file again.
    advice: str = ""


def sum_problems(
    contract: Contract,
    stated: dict[str, dict[str, Stated]],
    totals_at: Callable[[int], Totals],
    footer: Footer | None = None,
) -> list[Problem]:
    """Where `stated`, by file and column, is wrong. It comes from each file's `footer`, or else from a manifest."""
    problems = []
    for name in dict.fromkeys(name for sums in stated.values() for name in sums):
        if (position := position_of(contract, name)) is None:
            hint = did_you_mean(name, contract.columns)
            problems.append(Problem(f"The manifest sums `{name}`, which is not in the contract.{hint}"))
        elif (totals := totals_at(position)) is None:
            problems.append(Problem(f"`{name}` sums to more than 20 digits, which is the limit for a control sum."))
        else:
            currency, nothing = contract.currencies.get(position), Total(mark=contract.delivery.decimal or "unknown")
            for file in (file for file, sums in stated.items() if name in sums):
                problems += _wrong_sum(
                    file,
                    name,
                    list(contract.columns)[position],
                    stated[file][name],
                    totals.get(file, nothing),
                    currency,
                    footer,
                )
    return problems


def _wrong_sum(
    file: str, name: str, column: str, stated: Stated, total: Total, currency: str | None, footer: Footer | None
) -> Iterator[Problem]:
    source, implied = ("trailer", footer.implied_decimals.get(name, 0)) if footer else ("manifest", 0)
    written = stated if isinstance(stated, Decimal) else numerals.read(stated, total.mark, currency)
    if written is None:
        # A file without rows may leave its totals blank.
        if stated or total.value or total.unread:
            advice = currencies.advice(currency, [str(stated)])
            if numerals.read(str(stated), ".", currency) is not None:
                advice = 'It could be a thousand or a little over one: set `delivery.decimal` to "." or ",".'
            if footer:
                advice = (
                    advice or "Check `delivery.footer.sums`, which counts fields from 1, or ask for the file again."
                )
            where = f"field {footer.sums[name]} of its trailer" if footer else "its manifest"
            yield Problem(f"{file} has no total of `{name}` that can be read in {where}.", advice=advice)
        return
    says = with_implied_decimals(written, implied)
    if says == total.value:
        return
    left_out = f", leaving out {plural(total.unread, 'row')} that could not be read" if total.unread else ""
    advice = "If those rows fail their type, mend that first. Otherwise ask for the file again." if total.unread else ""
    if footer and (places := implied_places(written, total.value)) is not None:
        setting = f"set `delivery.footer.implied_decimals: {{{name}: {places}}}`"
        advice = (
            f"If the producer leaves the decimal mark out of its totals, {setting}."
            if places
            else "If the producer's totals have no implied decimals, remove `delivery.footer.implied_decimals`."
        )
    # The total of a file with one row is that row's value.
    figures = f"`{name}` in {file} sums to {_shown(total.value, says)}{left_out}; its {source} says {says:,f}."
    yield Problem(Quote(figures, f"`{name}` in {file} does not sum to what its {source} says.", (column,)), advice)


def with_implied_decimals(written: Decimal, places: int) -> Decimal:
    """A total that is written with decimals has no implied ones."""
    sign, digits, exponent = written.as_tuple()
    return Decimal((sign, digits, -places)) if exponent == 0 else written


def implied_places(written: Decimal, total: Decimal) -> int | None:
    """How many implied decimals would make the written total the true one."""
    return next((places for places in range(7) if with_implied_decimals(written, places) == total), None)


def position_of(contract: Contract, name: str) -> int | None:
    if name in contract.columns:
        return list(contract.columns).index(name)
    spellings = ({fold(own), *map(fold, column.aliases)} for own, column in contract.columns.items())
    return next((position for position, folded in enumerate(spellings) if fold(name) in folded), None)


def totals_of(connection: Connection, contract: Contract, position: int, table: str) -> Totals:
    try:
        return _plain_totals(connection, contract, position, table) or _totals(connection, contract, position, table)
    except duckdb.OutOfRangeException:
        return None


def _plain_totals(connection: Connection, contract: Contract, position: int, table: str) -> Totals:
    """One scan gives the totals where each value is like `12` or `-12.50`, and each file shows its decimal point."""
    cell, nulls = f"c{position}", contract.delivery.null_values
    if contract.delivery.decimal == ",":
        return None
    plain = matches(
        cell, "-?[0-9]{1,18}(?:[.][0-9]{1,2})?"
    ) + f" AND {cell} NOT IN ({sql.texts(n.strip(BLANKS) for n in nulls)})" * bool(nulls)
    rows = connection.execute(
        f"SELECT _file, sum(TRY_CAST({cell} AS {EXACT})), count(*) FILTER ({cell} IS NULL AND _malformed IS NOT NULL),"
        f" bool_and({plain}) AND bool_or(contains({cell}, '.')) AND count(_typed) = 0 FROM {table} GROUP BY 1"
    ).fetchall()
    return {file: Total(total, unread, ".") for file, total, unread, _ in rows} if all(row[3] for row in rows) else None


def _totals(connection: Connection, contract: Contract, position: int, table: str) -> Totals:
    nulls, columns = contract.delivery.null_values, list(contract.columns.values())
    numeric = [i for i, column in enumerate(columns) if column.numeric or i == position]
    marks = numerals.settle(connection, table, numeric, nulls, contract.delivery.decimal, contract.currencies)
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
    return {file: Total(total, unread, marks.marks[file][position]) for file, total, unread in rows}


def _shown(total: Decimal, stated: Decimal) -> str:
    """With as many decimals as the stated sum has, or as it needs."""
    whole, _, fraction = f"{total:,f}".partition(".")
    fraction = fraction.rstrip("0").ljust(len(f"{stated:f}".partition(".")[2]), "0")
    return f"{whole}.{fraction}" if fraction else whole
