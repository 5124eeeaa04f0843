"""A spreadsheet's row of totals, which would double every sum if it were published."""

import math
import re
from collections.abc import Callable

from dq_assets.engines import duck
from dq_assets.readers import numerals
from dq_assets.readers.spelling import cell_text
from dq_assets.readers.table import EMPTY, Part

LABEL = re.compile(r"(?i)\s*((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|somme)\b( ?\(.*\))?:?\s*")
REASON = (
    "The line is a total of the rows above it. If every file ends so, set `delivery.footer` to its first word;"
    " if it is data, list its label in the column's `allowed`."
)


def set_totals_aside(part: Part, text_at: Callable[[int], str]) -> None:
    """Leave out a footer that the contract expects. Mark any other last row malformed if it is a labelled total."""
    if footer := part.contract.delivery.footer:
        filled = f"{part.table} WHERE {part.rows} AND _malformed IS DISTINCT FROM '{EMPTY}'"
        line = duck.scalar(part.connection, f"SELECT max(_line) FROM {filled}")
        if line and first_words(text_at(line)).startswith(footer):
            part.set_malformed(line, EMPTY, "")
            return
    if (last := part.last_record()) is None:
        return
    line, values = last
    columns = list(part.contract.columns.values())
    labelled = any(
        value and LABEL.fullmatch(value) and value not in (column.allowed or [])
        for value, column in zip(values, columns, strict=True)
    )
    if labelled and (_is_bare(values) or _may_add_up(part, line)):
        part.set_malformed(line, REASON, text_at(line))


def first_words(line: str) -> str:
    return line.lstrip(' \t,;|"')


def _is_bare(values: list[str | None]) -> bool:
    """Its label is its only word, and most of its other cells are empty."""
    words = [value for value in values if value and re.search(r"[^\W\d]{2}", value)]
    return len(words) == 1 and 2 * values.count(None) > len(values) - 1


def _may_add_up(part: Part, last: int) -> bool:
    """Whether it holds the sum of a column, or a number under values that cannot all be read."""
    records = f"{part.table} WHERE {part.rows} AND _malformed IS DISTINCT FROM '{EMPTY}'"
    delivery = part.contract.delivery
    numeric = [i for i, column in enumerate(part.contract.columns.values()) if column.numeric]
    marks = numerals.settle(part.connection, part.table, numeric, delivery.null_values, delivery.decimal)
    for position in numeric:
        text = cell_text(f"c{position}", delivery.null_values)
        total, above, count, unread = duck.row(
            part.connection,
            f"SELECT max(n) FILTER (_line = {last}), sum(n) FILTER (_line < {last}), count(nullif(n, 0)),"
            f" count(*) FILTER (n IS NULL AND given AND _line < {last})"
            f" FROM (SELECT _line, TRY_CAST({marks.plain(position, text)} AS DOUBLE) AS n,"
            f" {text} IS NOT NULL OR _malformed IS NOT NULL AS given FROM {records})",
        )
        # A total may be rounded to cents.
        if total and count > 2 and (unread or math.isclose(total, above, abs_tol=0.005)):
            return True
    return False
