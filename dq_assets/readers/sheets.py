"""A workbook's sheets: their rows as they are shown, and which of them is the table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dq_assets.errors import did_you_mean
from dq_assets.readers import limits
from dq_assets.readers.header import header_by_names, starts_as_a_row
from dq_assets.readers.model import Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.sheet_cells import cell
from dq_assets.readers.sheet_xml import Workbook, read_workbook

SHOWN_SHEETS = 8
# So much of another sheet's header, or of its rows, must be like the table's for it to look like more of the table.
ALIKE = 0.8

Head = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    book: Workbook
    cells: CalamineSheet
    # Whether it may have formulas or formats that calamine does not show.
    amended: bool

    @property
    def left(self) -> int:
        """Its first column that is used, from 0."""
        return self.cells.start[1] if self.cells.start else 0

    def rows(self) -> Iterator[list[object]]:
        """From the sheet's first row, and from `left`. The last rows may have nothing but uncalculated formulas."""
        if self.cells.start is None:
            return
        stored: Iterator[list[object]] = map(list, self.cells.iter_rows(preserve_errors=True))
        empty: list[object] = [""] * self.cells.width
        done, left = 0, self.left
        for number, amendments in self.book.amendments(self.cells.name) if self.amended else ():
            if number < done:
                raise Unreadable("is a corrupt xlsx file, whose rows are out of order. Ask for the file again.")
            for _ in range(number - done):
                yield next(stored, [*empty])
            row = next(stored, [*empty])
            row += [""] * (max(amendments) - left + 1 - len(row))
            for at, value in amendments.items():
                if at >= left:
                    row[at - left] = value
            yield row
            done = number + 1
        yield from stored

    def head(self) -> Head:
        rows = [[cell(value)[0] for value in row] for row in islice(self.rows(), limits.HEADER_LINES)]
        width = max(map(len, rows), default=0)
        return [row + [""] * (width - len(row)) for row in rows]


@dataclass(frozen=True)
class Choice:
    sheet: Sheet
    head: Head
    # The first rows of each sheet that is not read, by its title. None for one that is too large to look at.
    others: dict[str, Head | None]


def choose(path: Path, wanted: str | None, names: Names) -> Choice | None:
    """The sheet that the contract names, else the visible one with its columns, else the only one that is used."""
    xml = read_workbook(path)
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            titles = [sheet.name for sheet in sheets]
            if wanted is not None and wanted not in titles:
                raise Unreadable(
                    f"has no sheet `{wanted}`, which `delivery.sheet` names.{did_you_mean(wanted, titles)}"
                )
            visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            return _choose(book, xml, titles, visible if wanted is None else [wanted], names, wanted is not None)
    except CalamineError as error:
        raise Unreadable("is a corrupt or encrypted xlsx file. Ask for the file again.") from error


def _choose(
    book: CalamineWorkbook, xml: Workbook, titles: list[str], candidates: list[str], names: Names, named: bool
) -> Choice | None:
    """Only the best sheet so far is kept in memory."""
    best, most = None, -1
    heads: dict[str, Head | None] = {}
    rivals: list[str] = []
    for title in titles:
        try:
            amended = xml.survey(title)
        except Unreadable:
            if title in candidates:
                raise
            heads[title] = None
            continue
        sheet = Sheet(xml, book.get_sheet_by_name(title, load_merged_cells=title in candidates), amended)
        if not (head := sheet.head()):
            continue
        heads[title] = head
        if title in candidates:
            score = (header_by_names(head, names) or (0, 0))[0]
            if score > most:
                best, most, rivals = sheet, score, []
            if score == most:
                rivals.append(title)
    if len(rivals) > 1:
        raise Unreadable(
            f"has several sheets that could be the table ({_listed(rivals)}). Name one in `delivery.sheet`."
        )
    if best is None:
        if heads and not named:
            raise Unreadable(f"has rows only in hidden sheets ({_listed([*heads])}). Name one in `delivery.sheet`.")
        return None
    return Choice(best, heads.pop(best.cells.name) or [], heads)


def account_for_others(choice: Choice, header_at: int, names: Names, named: bool) -> str | None:
    """Hold a workbook whose table seems to go on in another sheet. Gives the doubt that any other sheets leave.

    Where the contract has `named` the sheet, only what looks like its overflow is mentioned.
    """
    table, title = choice.head[header_at + 1 :], choice.sheet.cells.name
    least = max(1, ALIKE * (header_by_names(choice.head, names) or (0, 0))[0])
    heads = {other: head for other, head in choice.others.items() if head}
    headed = [other for other, head in heads.items() if (header_by_names(head, names) or (0, 0))[0] >= least]
    unheaded = {other: head for other, head in heads.items() if other not in headed}
    bare = [other for other, head in unheaded.items() if _continues(table, head) or _continues_sparsely(table, head)]
    if not named and (headed or bare):
        raise Unreadable(
            f"has rows like those of the sheet `{title}` in {_listed(headed + bare)}, which would be left out."
            f" Ask for the table in one sheet, or as CSV. If only `{title}` is wanted, name it in `delivery.sheet`."
        )
    if named:
        left_out = f"has rows like those of the sheet `{title}` in {_listed(bare)}, which `delivery.sheet` leaves out."
        return left_out if bare else None
    if not choice.others:
        return None
    return (
        f"has rows in {_listed([*choice.others])}, which were not read: only the sheet `{title}` was."
        " If that is right, name it in `delivery.sheet`."
    )


def _continues(table: Head, other: Head) -> bool:
    """Whether the other sheet's rows fill the table's columns, with words and digits in the same ones."""
    own, rows = ([_shapes(row) for row in head if any(row)] for head in (table, other))
    seen = set().union(*(row.items() for row in own))
    used = {at for at, _ in seen}
    always = {at for at in used if all(at in row for row in own)}
    width = len(table[0]) if table else len(other[0])

    def fits(row: dict[int, str]) -> bool:
        alike = all((at, shape) in seen if at in used else at < width for at, shape in row.items())
        return alike and len(always & row.keys()) >= ALIKE * len(always)

    # The first row may be a header in other words.
    if len(rows) > 1 and not fits(rows[0]):
        rows = rows[1:]
    filled = used & {at for row in rows for at in row}
    return 2 * len(filled) > len(used) and sum(map(fits, rows)) >= ALIKE * len(rows)


def _continues_sparsely(table: Head, other: Head) -> bool:
    """Whether the other sheet has no header, and rows that start with new ids like the table's, but fill less.

    A list to look values up in repeats the table's ids, and a single cell is a note.
    """
    rows, ids = [row for row in other if any(row)], {row[0] for row in table}
    several = sum(bool(text) for row in rows for text in row) > 1
    return several and all(row[0] and row[0] not in ids and starts_as_a_row(row, table) for row in rows)


def _shapes(row: list[str]) -> dict[int, str]:
    return {at: "digits" if re.match("=|[-+]?[0-9]", text) else "words" for at, text in enumerate(row) if text.strip()}


def _listed(titles: list[str]) -> str:
    rest = len(titles) - SHOWN_SHEETS
    return ", ".join(f"`{title}`" for title in titles[:SHOWN_SHEETS]) + (f" and {rest:,} more" if rest > 0 else "")
