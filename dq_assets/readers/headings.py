"""Headings among the rows, such as `Drinks,,,`, which would be published as rows of nulls.

A row may have nothing but its name too, so something more must set a heading apart.
"""

import re

from dq_assets.contract.naming import names_an_id
from dq_assets.readers.adding import unruled_columns
from dq_assets.readers.table import EMPTY, Part
from dq_assets.readers.top_rows import Cells, Top, has_letters, is_date, tidied
from dq_assets.readers.totals import TextsAt

HEADING = (
    "The line seems to be a heading of the rows below it. If they need what it says, ask for that in a column. To leave"
    " headings out, set `delivery.ignore_lines: [headings]`. If it is a row, give its column a `pattern`, even `.*`."
)
# A heading stands in one of so many first columns.
LEFTMOST = 3
# So many lines show what a row is like.
COMPARED = 200
_DECORATED = re.compile(r"[-=*#].*[-=*#]|.*:")


def lone_cell(cells: Cells) -> int | None:
    """Where a line has its only words. Those of a merged cell are in each column that it spans."""
    texts = {*cells} - {""}
    return cells.index(text) if len(cells) > 2 and len(texts) == 1 and has_letters(text := texts.pop()) else None


def is_alone(position: int, count: int) -> str:
    """A SQL condition for such a line."""
    others = (f"coalesce(trim(c{at}), '') IN ('', trim(c{position}))" for at in range(count) if at != position)
    return f"coalesce(regexp_matches(c{position}, '\\pL') AND {' AND '.join(others)}, false)"


def set_headings_aside(part: Part, texts_at: TextsAt, top: Top) -> Top:
    """Mark them as malformed, and give the first rows without them."""
    labels, is_declared = unruled_columns(part.contract), "headings" in part.contract.delivery.ignore_lines
    places = [lone_cell([cell.strip() for cell in fields]) for fields in top.rows.values()]
    seen = [
        top.positions.index(at)
        for at in range(min(LEFTMOST, len(top.header) - 1))
        if at in places and at in top.positions
    ]
    found: dict[int, str] = {}
    for position in dict.fromkeys([*seen, *[*labels][:is_declared]]):
        if position in labels and len(part.contract.columns) > 2:
            lines = _above_rows(part, position, labels[position])
            if lines and (is_declared or _stand_apart(part, position, lines)):
                found |= dict.fromkeys(lines, HEADING)
    if found:
        part.set_malformed(found, texts_at(found))
    return top.without(found)


def _above_rows(part: Part, position: int, allowed: list[str]) -> dict[int, tuple[str, bool]]:
    """By line, each lone text that is no row's but for its digits, and whether a blank line is above it."""
    found = part.connection.execute(f"""
        SELECT _line, trim(c{position}), coalesce(parted, false) FROM (
            SELECT *, {is_alone(position, len(part.contract.columns))} AS alone,
                lag(_malformed) OVER (ORDER BY _line) = '{EMPTY}' AS parted
            FROM {part.table} WHERE {part.rows}
        )
        WHERE _malformed IS NULL
        QUALIFY alone AND bool_and(alone) OVER (PARTITION BY regexp_replace(trim(c{position}), '[0-9]+', '9', 'g'))
            AND _line < max(_line) FILTER (NOT alone) OVER ()
            AND (_extra IS NULL OR len(list_filter(json_extract_string(_extra, '$.*'),
                lambda cell: trim(cell) NOT IN ('', trim(c{position})))) = 0)
    """)
    return {line: (text, parted) for line, text, parted in found.fetchall() if text not in allowed}


def _stand_apart(part: Part, position: int, lines: dict[int, tuple[str, bool]]) -> bool:
    nulls, texts = part.contract.delivery.null_values, [text for text, _ in lines.values()]
    records = dict(part.records_between(0, min(lines) + COMPARED))
    rows = [tidied(cells, nulls) for line, cells in records.items() if line not in lines]
    own = [row[position] for row in rows if row[position]]
    if not rows:
        return False
    if all(map(_DECORATED.fullmatch, texts)) and not any(map(_DECORATED.fullmatch, own)):
        return True
    # Otherwise every row is below one.
    if min(lines) != min(records) or len(rows) < 2:
        return False
    columns = zip(part.contract.columns, zip(*rows, strict=True), strict=True)
    others = [(name, cells) for at, (name, cells) in enumerate(columns) if at != position and all(cells)]
    indented = (cells[position] or " " for line, cells in records.items() if line not in lines)
    return (
        any(names_an_id(name) or all(map(is_date, cells)) for name, cells in others)
        or all(re.search("[0-9]", text) for text in own)
        or all(text[0].isspace() for text in indented)
        or (len(lines) > 1 and all(parted for line, (_, parted) in lines.items() if line != min(lines)))
        or (len(lines) > 1 and all(map(str.isupper, texts)) and not any(map(str.isupper, own)))
    )
