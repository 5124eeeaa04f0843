"""The subtotals of `GROUP BY ROLLUP` or `CUBE`, which have nulls where the other rows have labels."""

from dq_assets.readers.adding import is_figure, numbers_at, rounding, was_added
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Top, is_date
from dq_assets.readers.totals import TextsAt, Values

ROLLUP = (
    "The line lacks a label, and is a total of the rows that have one, as `GROUP BY ROLLUP` writes it. Ask for the rows"
    " alone. If such lines are data, give the columns of the labels a `pattern`, even `.*`."
)


def set_rollup_aside(part: Part, texts_at: TextsAt, top: Top) -> None:
    """If the first or last row has no label at all. Each level of totals has the same sum as the rows."""
    dates = [at for at, column in enumerate(part.contract.columns.values()) if column.kind == "date"]
    if len(groupings := [*part.contract.free_text, *dates]) < 2 or not (top.rows and (last := part.last_record())):
        return
    first: Values = [None if at is None else top.rows[min(top.rows)][at] for at in top.positions]
    for cells in (first, last[1]):
        filled = {at: cell for at, cell in enumerate(cells) if cell and not is_date(cell)}
        labels = [at for at in groupings if not cells[at]]
        if len(labels) > 1 and filled and all(is_figure(part, at, cell) for at, cell in filled.items()):
            lines = _totals(part, labels, [*filled])
            part.set_malformed(dict.fromkeys(lines, ROLLUP), texts_at(lines) if lines else {})
            return


def _totals(part: Part, labels: list[int], figures: list[int]) -> list[int]:
    rows = f"""
        SELECT *{numbers_at(part, figures)[1]}, [{", ".join(f"c{at} IS NULL" for at in labels)}] AS level
        FROM {part.table} WHERE {part.rows} AND (_malformed IS NULL OR {part.is_erased})"""
    sums = ", ".join(f"coalesce(sum(n{at}), 0)" for at in figures)
    found = part.connection.execute(f"""
        SELECT level, count(*) AS size, [{sums}], bool_or(bool_or({was_added(part, figures)})) OVER ()
        FROM ({rows}) GROUP BY 1 HAVING NOT bool_and({part.is_erased}) OR bool_or({was_added(part, figures)})
        ORDER BY size DESC, level
    """).fetchall()
    grand = next((total for level, size, total, erased in found if all(level) and (size == 1 or erased)), None)
    if grand is None or len(found) < 3:
        return []

    def adds_up(total: list[float], size: int) -> bool:
        pairs = zip(total, grand, strict=True)
        return any(abs(own - whole) <= rounding(size) and (whole % 1 or abs(whole) >= 10) for own, whole in pairs)

    (_, size, total, erased), *others = found
    levels = [level for level, size, own, _ in others if erased or adds_up(own, size)]
    if len(levels) < 2 or not (erased or adds_up(total, size)):
        return []
    chosen = f"SELECT _line FROM ({rows}) WHERE list_contains(?, level) AND NOT {part.is_erased}"
    return [line for (line,) in part.connection.execute(chosen, [levels]).fetchall()]
