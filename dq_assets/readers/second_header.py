"""More lines of header below the column names, as survey tools and database clients write them."""

import re

from dq_assets.contract.naming import fold
from dq_assets.readers.decoration import RULER, is_unruled
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Top, has_letters, is_date
from dq_assets.readers.totals import TextsAt

SECOND_HEADER = (
    "The line says more about the columns, and is no row. Ask for the file with one line of column names, or set"
    " `delivery.ignore_lines: [headers]`."
)
MOST_LINES = 3

_IMPORT_ID = re.compile(r"""\{["']ImportId["']:""")
_ANSWER_KINDS = {"Response", "Open-Ended Response", "Other (please specify)"}
_TYPE = re.compile(
    r"(?i)(?:string|str|text|n?(?:var)?char|u?(?:big|small)?int(?:eger)?|long|number|numeric|decimal|float|double|real"
    r"|bool(?:ean)?|date|time|datetime|timestamp)[0-9]{0,2}(?:\([0-9, ]+\))?"
)
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,:]*")
_CODE = re.compile(r"\S*[0-9]{3}\S*")


def set_second_header_aside(part: Part, texts_at: TextsAt, top: Top) -> Top:
    """Mark such lines as malformed, and give the rows below them."""
    reasons: dict[int, str] = {}
    lines, rows = list(top.rows), list(top.rows.values())
    # A line that plainly is one makes those above it a part of the header too.
    for index, fields in enumerate(rows[:MOST_LINES]):
        cells = [field.strip() for field in fields]
        if index == len(reasons) and _is_ruler(part, cells):
            reasons[lines[index]] = RULER
        elif any(map(_is_value, cells)):
            break
        elif all(map(_IMPORT_ID.match, cells)):
            reasons |= dict.fromkeys(lines[: index + 1], SECOND_HEADER) if index < 2 and len(cells) > 1 else {}
        elif index == len(reasons) and _describes(part, top.header, cells, rows[index + 1 :]):
            reasons[lines[index]] = SECOND_HEADER
    if not reasons:
        return top
    sound = {line: reasons[line] for line, _ in part.records_between(0, max(reasons)) if line in reasons}
    part.set_malformed(sound, texts_at(sound))
    return top.without(reasons)


def _is_ruler(part: Part, cells: list[str]) -> bool:
    if not all(re.fullmatch(r"-+|=+", cell) for cell in cells):
        return False
    return is_unruled(part) and any(len(cell) > 2 and cell not in part.contract.delivery.null_values for cell in cells)


def _is_value(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None or is_date(cell)


def _describes(part: Part, header: list[str], cells: list[str], below: list[list[str]]) -> bool:
    """Whether a line without numbers or dates is a header's. A row may have a word or two in place of those."""
    if not any(_is_value(field.strip()) for fields in below[:MOST_LINES] for field in fields):
        return not below and not cells[0] and "Open-Ended Response" in cells
    columns = [[cell for field in column if (cell := field.strip())] for column in zip(*below, strict=True)]
    nulls = {*part.contract.delivery.null_values}
    new = {at: cell for at, cell in enumerate(cells) if has_letters(cell) and cell not in {*nulls, *columns[at]}}
    # The next line may be one of the header's too.
    valued = [at for at, column in enumerate(columns) if column and all(map(_is_value, column[len(column) > 1 :]))]
    named = {new[at] for at in valued if at in new}
    if not cells[0] and len(columns[0]) == len(below):
        unnamed = any(cell and not name.strip() for name, cell in zip(header, cells, strict=True))
        subheads = len(named) > 1 and len(below) > 2 and len(new) == sum(map(bool, cells)) and new.keys() <= {*valued}
        return bool(_ANSWER_KINDS & {*new.values()}) or (unnamed and (subheads or (0 in valued and not cells[1])))
    if not named or any(at not in new for at in valued if cells[at]):
        return False
    if all(map(_TYPE.fullmatch, cells)) or sum(fold(cell) == fold(header[at]) for at, cell in new.items()) > 1:
        return True
    dated = any(is_date(columns[at][-1]) for at in valued)
    distinct = len({*new.values()}) == len(cells) and not any(map(_CODE.fullmatch, cells))
    return dated and distinct and len(named) > 2 and len(below) > 2
