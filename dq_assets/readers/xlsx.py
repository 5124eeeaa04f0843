"""Excel workbooks."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dq_assets.readers import limits
from dq_assets.readers.among_rows import set_aside_among_rows
from dq_assets.readers.balances import set_balances_aside
from dq_assets.readers.control_records import Frame, outside_table
from dq_assets.readers.decoration import set_decoration_aside
from dq_assets.readers.fields import ABOVE_HEADER, Record, describe, select_fields
from dq_assets.readers.first_total import set_first_total_aside
from dq_assets.readers.header import header_by_names, header_by_shape, rows_above
from dq_assets.readers.model import Edges, Line, Loaded, Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.other_sheets import account_for_others
from dq_assets.readers.second_header import set_second_header_aside
from dq_assets.readers.sheet_cells import ANY_TEXT, Formula, cell
from dq_assets.readers.sheet_dates import check_dates
from dq_assets.readers.sheet_money import read_money
from dq_assets.readers.sheets import Sheet, choose
from dq_assets.readers.spreadsheet_damage import set_damaged_rows_aside
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Top
from dq_assets.readers.totals import LABEL
from dq_assets.readers.typed import NOTHING, NUMBER
from dq_assets.readers.units_row import set_units_aside

UNCALCULATED = (
    "A column of text has a formula that no spreadsheet has calculated. The workbook must be calculated and saved,"
    " or hold the values."
)


def load_xlsx(part: Part, path: Path, names: Names) -> Loaded | None:
    delivery = part.contract.delivery
    if (choice := choose(path, delivery, names)) is None:
        return None
    sheet = choice.sheet
    top = [line for numbered in enumerate(islice(sheet.rows(), len(choice.head)), 1) if (line := _line(*numbered))]
    outside = outside_table(Edges(top, None), delivery, names)
    head = [[""] * len(row) if number in outside else row for number, row in enumerate(choice.head, 1)]
    # On a day without rows, the records may be all that there is.
    if delivery.header and not (outside and len(outside) == len(top)):
        found = header_by_names(head, names)
        at = found[1] if found else header_by_shape(head)
        if at is None:
            raise Unreadable(f"has no header in its first {limits.HEADER_LINES} rows. Ask for the table alone.")
        header, indent = head[at], []
    else:
        # A sheet has no field counts, and an empty first or last column leaves no trace.
        at, indent = -1, [""] * sheet.left
        header = names.columns + [""] * (len(indent) + len(head[0]) - len(names.columns))
    doubt = account_for_others(choice, at, names, delivery)
    match = names.match(header)
    columns = dict(zip(match.positions, part.contract.columns.values(), strict=True))
    named = {position - len(indent) for position, name in enumerate(header) if name}
    strays = rows_above(head[: max(at, 0)], header, head[at + 1 :])
    placed = zip(match.positions, part.contract.columns.items(), strict=True)
    money = read_money(
        sheet,
        {position - len(indent): own for position, own in placed if position is not None and position >= len(indent)},
        lambda formatted: islice(_unmerged(formatted, at + 1, named), at + 1, None),
    )

    # In any other column, the text of a formula fails the type.
    strings = [position for position, column in columns.items() if position is not None and column.kind == "string"]

    def fault(row: list[object]) -> str | None:
        return UNCALCULATED if sheet.amended and any(_is_formula(row[position]) for position in strings) else None

    last: tuple[int, list[object]] = 0, []

    def records() -> Iterator[Record]:
        """Each has its line, its fault, `_typed`, and then its fields."""
        nonlocal last
        for number, row in enumerate(_unmerged(money.sheet, at + 1, named), 1):
            if any(not isinstance(value, str) or value.strip() for value in row):
                last = number, row
            if number > at + 1:
                shown = money.shown(row) if money.kept else row
                padded = [*indent, *shown, *[""] * (len(header) - len(indent) - len(row))]
                cells = [cell(value, columns.get(position, ANY_TEXT)) for position, value in enumerate(padded)]
                kinds = "".join(NOTHING if position is None else cells[position][1] for position in match.positions)
                yield [number, fault(padded), kinds, *(text for text, _ in cells)]
            elif number - 1 in strays:
                yield [number, ABOVE_HEADER, None, *head[number - 1]]

    def texts_at(lines: Collection[int]) -> dict[int, str]:
        rows = enumerate(islice(sheet.rows(), max(lines, default=0)), 1)
        return {line: ",".join(cell(value)[0] for value in row) for line, row in rows if line in lines}

    staged, count = part.stage(records())
    source = (
        "(SELECT r[1]::BIGINT AS line, r[2] AS fault, r[3] AS kinds, r[4:] AS fields,"
        f" array_to_string(r[4:], ',') AS text FROM {staged})"
    )
    part.append(replace(select_fields(source, header, match, delivery.header), typed="kinds"), "line", count)
    set_units_aside(part, texts_at, at + 2, next(iter(head[at + 1 :]), []))
    below = ([*indent, *row, *[""] * (len(header) - len(indent) - len(row))] for row in head[at + 1 :])
    first_rows = Top.of(header, match.positions, enumerate(below, at + 2))
    first_rows = set_second_header_aside(part, texts_at, first_rows) if at >= 0 else first_rows
    first_rows = set_aside_among_rows(part, texts_at, first_rows)
    ends = Frame(part, Edges(top, _line(*last)), texts_at, match, at + 1, indent=len(indent)).read()
    set_first_total_aside(part, texts_at, first_rows)
    set_balances_aside(part, texts_at, first_rows, _line(*last))
    set_decoration_aside(part, texts_at)
    set_damaged_rows_aside(part, texts_at)
    places = [None if position is None else position - len(indent) + sheet.left for position in match.positions]
    swapped = check_dates(part, sheet, places, texts_at)
    loaded = ends.added_to(replace(describe(part, names, match), doubt=doubt))
    return replace(loaded, hold=loaded.hold or money.hold or swapped)


def _line(number: int, row: list[object]) -> Line | None:
    """A row as a header or trailer record would be read. None if it is empty."""
    cells = [cell(value) for value in row]
    fields = [text.strip() for text, _ in cells]
    numbers = frozenset(at for at, (_, kind) in enumerate(cells) if kind == NUMBER)
    return Line(number, ",".join(fields), fields, numbers) if any(fields) else None


def _is_formula(value: object) -> bool:
    return isinstance(value, Formula) and value.reads_cells


def _unmerged(sheet: Sheet, first: int, named: set[int]) -> Iterator[list[object]]:
    """The sheet's rows. From the row `first`, a merged cell's value is in each row and `named` column that it spans.

    A row that has nothing of its own stays empty, or a record that is two rows high would be read twice.
    """
    starting: dict[int, list[tuple[int, range]]] = {}
    for (top, left), (bottom, right) in sheet.cells.merged_cell_ranges:
        if top >= first and left >= sheet.left:
            starting.setdefault(top, []).append((bottom, range(left - sheet.left, right - sheet.left + 1)))
    # For each column, the last row of the merged cell that it is in, and that cell's value.
    spanning: dict[int, tuple[int, object]] = {}
    for number, row in enumerate(sheet.rows()):
        for bottom, across in starting.get(number, ()):
            if across.start < len(row):
                value = row[across.start]
                # The label of a total is drawn across columns whose value it is not.
                label = isinstance(value, str) and LABEL.fullmatch(value)
                others = () if label else (position for position in across[: len(row)] if position in named)
                spanning |= dict.fromkeys([across.start, *others], (bottom, value))
        if spanning:
            spanning = {position: span for position, span in spanning.items() if span[0] >= number}
            if any(value != "" for value in row):
                row = [spanning[position][1] if position in spanning else v for position, v in enumerate(row)]
        yield row
