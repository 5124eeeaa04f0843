"""Telling that one of a day's files has only the totals of the others, as `sales_total.csv` may."""

import math
import re
from typing import TYPE_CHECKING

from dq_assets.checks.check import Day
from dq_assets.engines import sql

if TYPE_CHECKING:
    from dq_assets.contract import Contract

MOST_LABELS, MOST_MEASURES = 12, 4
# Fewer rows and smaller whole numbers add up by chance.
LEAST_ROWS, LEAST_SUM = 3, 100
_LABEL = re.compile(r"(?i)(?<![a-z])(?:(?:sub)?totals?|totaal|totale|alle?|overall|sum|summe|summary|gesamt)(?![a-z])")


def of_totals(contract: "Contract", day: Day) -> tuple[str, str, str] | None:
    """A file, the column in which it alone has just a total's label, and a measure that it adds up.

    If the column has only nulls, the label may be in the file's name.
    """
    labels = [name for name, column in contract.columns.items() if column.kind == "string"][:MOST_LABELS]
    measures = contract.measures[-MOST_MEASURES:]
    if not (labels and measures):
        return None
    sums = (f"sum(CAST({sql.name(name)} AS DOUBLE))" for name in measures)
    only = (f"CASE WHEN min({c}) < max({c}) THEN '' ELSE min({c}) END" for c in map(sql.name, labels))
    found = day.engine.rows(
        f"SELECT _file, count(*), {', '.join([*sums, *only])} FROM {day.delivered} WHERE _malformed IS NULL GROUP BY 1"
    )
    for at, label in enumerate(labels, 2 + len(measures)):
        marked = [file for file in found if _LABEL.search(file[0] if file[at] is None else file[at])]
        if len(marked) != 1:
            continue
        own, others = marked[0], [file for file in found if file is not marked[0]]
        rows = sum(file[1] for file in others)
        for place, measure in enumerate(measures, 2) if rows >= LEAST_ROWS and rows > own[1] else []:
            total, theirs = own[place] or 0, sum(file[place] or 0 for file in others)
            if (total % 1 or abs(total) >= LEAST_SUM) and math.isclose(total, theirs, abs_tol=0.005 * math.sqrt(rows)):
                return own[0], label, measure
    return None
