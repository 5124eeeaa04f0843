"""The subtotals of a compact pivot table, which has a group's name in the same column as its rows' names.

Only the numbers show them: the file has its grand total several times over, and each is the sum of the rows next to it.
"""

from dq_assets.readers.adding import rounding
from dq_assets.readers.levels import LEAST_SUM, Levels

MOST_DEPTH = 4
Rows = list[tuple[int, float]]


def outline_totals(levels: Levels) -> list[int]:
    """Their lines, in a file whose one labelled total is its last row."""
    if not levels.is_one_row or levels.rows.size < 4:
        return []
    for at, above, total in zip(levels.figures, levels.rows.sums, levels.totals[0].sums, strict=True):
        for depth in range(1, MOST_DEPTH + 1) if abs(total) >= LEAST_SUM else []:
            if abs(above - (depth + 1) * total) <= rounding(levels.rows.size):
                query = f"SELECT _line, coalesce(n{at}, 0) FROM {levels.relation} WHERE NOT list_bool_or(level)"
                rows = levels.part.connection.execute(f"{query} ORDER BY _line").fetchall()
                if found := _heads(rows, depth) or _heads(rows[::-1], depth):
                    return found
    return []


def _heads(rows: Rows, depth: int) -> list[int]:
    """The lines that head the groups, which are nested so deep. There are none unless every row is in a group."""
    found, start = list[int](), 0
    while start < len(rows):
        (line, total), end, below = rows[start], start + 1, 0.0
        while end < len(rows) and (abs(below - depth * total) > rounding(end - start) or not rows[end][1]):
            below, end = below + rows[end][1], end + 1
        inner = _heads(rows[start + 1 : end], depth - 1) if depth > 1 else []
        if not total or abs(below - depth * total) > rounding(end - start) or (depth > 1 and not inner):
            return []
        found += [line, *inner]
        start = end
    return found
