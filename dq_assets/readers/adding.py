"""Adding up a file's columns before they are typed, to tell whether one of its lines is a sum of the others."""

from dq_assets.contract import Contract
from dq_assets.readers import currencies, numerals
from dq_assets.readers.spelling import cell_text
from dq_assets.readers.table import Part

# How a number starts that stands on an erased line, in the place of one that the totals below it included.
WAS_ADDED = "-00"
# In a wider table, so many columns show whether a line is a sum.
MOST_SUMS = 12
# The pattern that `dq init` gives a column before it knows its type. Unlike a user's, it makes no line a row.
UNTYPED = "(?:.*)"


def label_columns(contract: Contract) -> dict[int, list[str]]:
    """By position, the columns of strings without a `pattern`, each with the labels that `allowed` says are data."""
    columns = enumerate(contract.columns.values())
    free = ((at, column) for at, column in columns if column.kind == "string" and column.pattern in (None, UNTYPED))
    return {at: [*map(str, column.allowed or [])] for at, column in free}


def unruled_columns(contract: Contract) -> dict[int, list[str]]:
    """Those and the typed columns, where a line that is no row may have its label in the place of an id or a date."""
    typed = {at: list[str]() for at, column in enumerate(contract.columns.values()) if column.kind != "string"}
    return dict(sorted((label_columns(contract) | typed).items()))


def is_figure(part: Part, position: int, cell: str) -> bool:
    """A contract of strings alone, as `dq init` starts with, does not say which columns are numbers."""
    columns = list(part.contract.columns.values())
    counts = columns[position].numeric or not any(column.numeric for column in columns)
    return counts and numerals.read(cell, ".", currencies.beside(cell)) is not None


def numbers_at(part: Part, positions: list[int], money: dict[int, str] | None = None) -> tuple[dict[int, str], str]:
    """SQL for the text at each position, and a select list's tail that has its number as `n0`, `n1`…"""
    delivery, money = part.contract.delivery, (money or {}) | part.contract.currencies
    marks = numerals.settle(part.connection, part.table, positions, delivery.null_values, delivery.decimal, money)
    texts = {position: cell_text(f"c{position}", delivery.null_values) for position in positions}
    return texts, "".join(f", TRY_CAST({marks.plain(at, text)} AS DOUBLE) AS n{at}" for at, text in texts.items())


def was_added(part: Part, positions: list[int]) -> str:
    """A SQL condition for an erased row whose number in one of those columns is in the file's totals."""
    marks = [f"(starts_with(c{at}, '{WAS_ADDED}') AND n{at} = 0)" for at in positions]
    # A typed number has no spelling, so its record's strings have the mark.
    texts = [at for at, column in enumerate(part.contract.columns.values()) if column.kind == "string"]
    marks += [f"c{at} = '{WAS_ADDED}'" for at in texts if part.has_records]
    return f"({part.is_erased} AND ({' OR '.join(['false', *marks])}))" if part.erased else "false"


def rounding(count: int) -> float:
    """So many rows and their total may each have been rounded to cents."""
    return 0.005 * min(count + 1, 20)
