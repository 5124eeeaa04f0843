"""Excel workbooks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dq_assets.errors import did_you_mean
from dq_assets.readers import limits
from dq_assets.readers.fields import ABOVE_HEADER, Record, describe, load_records
from dq_assets.readers.header import header_by_names, header_by_shape, looks_like_row
from dq_assets.readers.model import Loaded, Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.sheet_xml import Errors, error_cells, refuse_huge
from dq_assets.readers.table import Part
from dq_assets.readers.totals import set_totals_aside


@dataclass(frozen=True)
class Sheet:
    cells: CalamineSheet
    errors: Errors

    def rows(self) -> Iterator[list[object]]:
        """From the sheet's first row, and from its first column that is used."""
        if self.cells.start is None:
            return
        left = self.cells.start[1]
        for number, row in enumerate(self.cells.iter_rows()):
            yield [self.errors.get((number, at), v) for at, v in enumerate(row, left)] if self.errors else [*row]

    def head(self) -> list[list[str]]:
        return [[_text(value) for value in row] for row in islice(self.rows(), limits.HEADER_LINES)]


def load_xlsx(part: Part, path: Path, names: Names) -> Loaded | None:
    sheet = _choose(path, part.contract.delivery.sheet, names)
    head = sheet.head() if sheet else []
    if sheet is None or not head:
        return None
    if part.contract.delivery.header:
        found = header_by_names(head, names)
        at = found[1] if found else header_by_shape(head)
        if at is None:
            raise Unreadable(f"has no header in its first {limits.HEADER_LINES} rows. Ask for the table alone.")
        header, indent = head[at], []
    else:
        # A sheet has no field counts, and an empty first or last column leaves no trace.
        at, indent = -1, [""] * (sheet.cells.start or (0, 0))[1]
        header = names.columns + [""] * (len(indent) + len(head[0]) - len(names.columns))
    match = names.match(header)
    kinds = dict(zip(match.positions, (column.kind for column in part.contract.columns.values()), strict=True))
    mark = part.contract.delivery.decimal

    def records() -> Iterator[Record]:
        for number, row in enumerate(sheet.rows(), 1):
            if number > at + 1:
                fields = [_text(value, kinds.get(i, "string"), mark) for i, value in enumerate([*indent, *row])]
                yield [number, None, None, *fields, *[""] * (len(header) - len(fields))]
            elif number <= at and looks_like_row(head[number - 1], header):
                yield [number, ABOVE_HEADER, None, *head[number - 1]]

    load_records(part, records(), header, match, ",")
    set_totals_aside(part, lambda line: ",".join(map(_text, next(islice(sheet.rows(), line - 1, None)))))
    return describe(part, names, match)


def _choose(path: Path, wanted: str | None, names: Names) -> Sheet | None:
    """The sheet that the contract names, else the one with its columns, else the first that is used."""
    refuse_huge(path)
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if wanted is not None:
                if wanted not in (titles := [sheet.name for sheet in sheets]):
                    raise Unreadable(
                        f"has no sheet `{wanted}`, which `delivery.sheet` names.{did_you_mean(wanted, titles)}"
                    )
                return _open(book, path, wanted)
            return _best((_open(book, path, s.name) for s in sheets if s.visible == SheetVisibleEnum.Visible), names)
    except CalamineError as error:
        raise Unreadable("is a corrupt or encrypted xlsx file. Ask for the file again.") from error


def _open(book: CalamineWorkbook, path: Path, title: str) -> Sheet:
    errors = error_cells(path, title)
    return Sheet(book.get_sheet_by_name(title, load_merged_cells=False), errors)


def _best(sheets: Iterator[Sheet], names: Names) -> Sheet | None:
    best, most = None, -1
    rivals: list[str] = []
    for sheet in sheets:
        if head := sheet.head():
            score = (header_by_names(head, names) or (0, 0))[0]
            if score > most:
                best, most, rivals = sheet, score, []
            if score == most:
                rivals.append(f"`{sheet.cells.name}`")
    if len(rivals) > 1:
        raise Unreadable(
            f"has several sheets that could be the table ({', '.join(rivals[:8])}). Name one in `delivery.sheet`."
        )
    return best


def _text(value: object, kind: str = "string", mark: str | None = None) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return _number(value, kind, mark)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _number(value: float, kind: str, mark: str | None) -> str:
    if value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    # Excel shows 15 digits; the rest is the noise of binary arithmetic, which only a `number` can hold.
    text = repr(value) if kind == "number" else f"{value:.15g}"
    if kind not in ("integer", "number", "decimal"):
        return text
    if mark is None and re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", text):
        # Beside cells of text with decimal commas, 1.234 would be taken for a thousand.
        return text + "0"
    return text.replace(".", mark or ".")
