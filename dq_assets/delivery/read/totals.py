"""A spreadsheet's row of totals, which would double every sum if it were published."""

import math
import re
from collections.abc import Callable

from dq_assets.delivery.read.table import Part
from dq_assets.engines import duck, numerals
from dq_assets.engines.spelling import cell_text

LABEL = re.compile(r"(?i)\s*((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|somme)( ?\(.*\))?:?\s*")
REASON = "The line is a total of the rows above it. If it is data, list its label in the column's `allowed`."


def set_totals_aside(part: Part, text_at: Callable[[int], str]) -> None:
    """Mark a file's last row malformed if it has such a label, and holds the sum of a column."""
    columns = list(part.contract.columns.values())
    numeric = [i for i, column in enumerate(columns) if column.numeric]
    if not numeric or (last := part.last_record()) is None:
        return
    line, values = last
    labelled = any(
        value and LABEL.fullmatch(value) and value not in (column.allowed or [])
        for value, column in zip(values, columns, strict=True)
    )
    if labelled and _adds_up(part, numeric, line):
        part.set_malformed(line, REASON, text_at(line))


def _adds_up(part: Part, numeric: list[int], last: int) -> bool:
    records = f"{part.table} WHERE {part.rows} AND _malformed IS NULL"
    delivery = part.contract.delivery
    marks = numerals.settle(part.connection, part.table, numeric, delivery.null_values, delivery.decimal)
    for position in numeric:
        number = marks.plain(position, cell_text(f"c{position}", delivery.null_values))
        total, above, count = duck.row(
            part.connection,
            f"SELECT max(n) FILTER (_line = {last}), sum(n) FILTER (_line < {last}), count(nullif(n, 0))"
            f" FROM (SELECT _line, TRY_CAST({number} AS DOUBLE) AS n FROM {records})",
        )
        # A total may be rounded to cents.
        if total and count > 2 and math.isclose(total, above, abs_tol=0.005):
            return True
    return False
