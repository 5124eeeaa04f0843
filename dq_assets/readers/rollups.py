"""The totals of `GROUP BY ROLLUP` or `CUBE`, which have nulls where the other rows have labels."""

from dq_assets.contract.naming import names_an_id
from dq_assets.readers.adding import MOST_SUMS, is_figure, numbers_at, rounding, was_added
from dq_assets.readers.spelling import cell_text
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Top
from dq_assets.readers.totals import TextsAt

ROLLUP = (
    "The line lacks a label, and is a total of the rows that have one, as `GROUP BY ROLLUP` writes it. Ask for the rows"
    " alone. If such lines are data, give the columns of the labels a `pattern`, even `.*`."
)
LEAST_ROWS = 3


def set_rollup_aside(part: Part, texts_at: TextsAt, top: Top) -> None:
    """If the first or last row has only numbers, and what all rows share. Each level of totals has the rows' sum."""
    if len(top.rows) <= LEAST_ROWS or not (last := part.last_record()):
        return
    contract, blank = part.contract, ["", *part.contract.delivery.null_values]
    rows = [["" if at is None else row[at] for at in top.positions] for row in top.rows.values()]
    ids = {at for at, name in enumerate(contract.columns) if names_an_id(name) or name in contract.identifiers}
    kinds = [column.kind for column in contract.columns.values()]
    groupings = [at for at, kind in enumerate(kinds) if at in contract.free_text or kind in ("date", "integer")]
    for cells in (rows[0], [cell or "" for cell in last[1]]):
        labels = [at for at in groupings if cells[at] in blank and any(row[at] not in blank for row in rows)]
        filled = [at for at, cell in enumerate(cells) if cell not in blank]
        own = [at for at in filled if at in ids or any(row[at] != cells[at] for row in rows)]
        if not (labels and own) or any(at in ids or not is_figure(part, at, cells[at]) for at in own):
            continue
        # A single total with nothing but numbers is an ordinary one.
        if lines := _totals(part, labels, own[:MOST_SUMS], 1 if len(own) < len(filled) and cells is not rows[0] else 2):
            part.set_malformed(dict.fromkeys(lines, ROLLUP), texts_at(lines))
            return


def _totals(part: Part, labels: list[int], figures: list[int], least_levels: int) -> list[int]:
    lacking = ", ".join(f"{cell_text(f'c{at}', part.contract.delivery.null_values)} IS NULL" for at in labels)
    rows = f"""
        SELECT *{numbers_at(part, figures)[1]}, [{lacking}] AS level
        FROM {part.table} WHERE {part.rows} AND _malformed IS NULL"""
    sums = ", ".join(f"coalesce(sum(n{at}), 0)" for at in figures)
    found = part.connection.execute(f"""
        SELECT level, count(*) AS size, [{sums}], bool_or(bool_or({was_added(part, figures)})) OVER ()
        FROM ({rows}) GROUP BY 1 ORDER BY list_sum(level::INTEGER[]), level
    """).fetchall()
    if len(found) <= least_levels:
        return []
    (labelled, count, total, erased), *others = found
    bare, size, grand, _ = others[-1]

    def adds_up(own: list[float]) -> bool:
        pairs = [(n, whole) for n, whole in zip(own, grand, strict=True) if whole % 1 or abs(whole) >= 10]
        return erased or any(abs(n - whole) <= rounding(count) for n, whole in pairs)

    if any(labelled) or not all(bare) or size > 1 or count < LEAST_ROWS:
        return []
    # A row whose own label is null cannot be told from the totals of its level, and is set aside with them.
    mean = [sum(column) / len(found) for column in zip(*(own for _, _, own, _ in found), strict=True)]
    levels = [level for level, _, own, _ in others if adds_up(mean) or (adds_up(total) and adds_up(own))]
    if len(levels) < least_levels:
        return []
    chosen = f"SELECT _line FROM ({rows}) WHERE list_contains(?, level) AND NOT {part.is_erased}"
    return [line for (line,) in part.connection.execute(chosen, [levels]).fetchall()]
