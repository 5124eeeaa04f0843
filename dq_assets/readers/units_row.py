"""A row of units below the header, as instruments and spreadsheets write it."""

import re

from dq_assets.readers.table import Part
from dq_assets.readers.totals import TextsAt

UNITS = (
    "The line gives the columns' units, and is no row. Ask for the file without it, with the units in the column names"
    " if they are needed, or set `delivery.ignore_lines: [headers]`."
)

_UNIT = re.compile(
    r"[\[(][^\d\])][^\])]{0,20}[\])]|[%‰$€£¥]|° ?[CFK]?|deg ?[CF]?|EUR|USD|GBP|CHF|JPY|pcs|ppm|rpm|psi|bar|min|sec"
    r"|(?:[kMGmµμnch]?(?:g|m|s|l|L|W|Wh|V|A|Pa|Hz|J|N|B|mol)|lbs?|oz|ft|mph|t|h|K)[²³23]?(?:/\w{1,4})?"
)
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,eE+-]*")


def set_units_aside(part: Part, texts_at: TextsAt, line: int, fields: list[str]) -> None:
    """Mark the first record, with its `line` and `fields`, if it has a unit or nothing above each column of numbers."""
    if not any(_UNIT.fullmatch(field.strip(" \r\n\"'")) for field in fields):
        return
    rows = part.records_between(line, line + 5)
    if len(rows) < 2 or rows[0][0] != line:
        return
    first, *below = ([(value or "").strip() for value in values] for _, values in rows)
    columns = [[*filter(None, cells)] for cells in zip(*below, strict=True)]
    heads = [head for head, cells in zip(first, columns, strict=True) if cells and all(map(_NUMBER.fullmatch, cells))]
    units = [head for head in heads if head not in ("", "-", *part.contract.delivery.null_values)]
    # Beside a name or an id, a lone letter is more likely a wrong value.
    others = [cell for cell in first if cell not in heads and not _UNIT.fullmatch(cell) and cell not in ("", "-")]
    telling = not others or len(units) > 1 or any(len(unit) > 1 for unit in units)
    if units and telling and all(map(_UNIT.fullmatch, units)) and not any(re.search("[0-9]", cell) for cell in others):
        part.set_malformed({line: UNITS}, texts_at([line]))
