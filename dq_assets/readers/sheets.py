"""A workbook's sheets: their rows as they are shown, and which of them is the table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from dq_assets.contract.delivery import Delivery
from dq_assets.errors import did_you_mean
from dq_assets.readers import limits
from dq_assets.readers.header import header_by_names
from dq_assets.readers.model import Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.sheet_cells import cell
from dq_assets.readers.sheet_titles import Titles
from dq_assets.readers.sheet_xml import Workbook, read_workbook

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
    # The `left` of each sheet that has rows.
    lefts: dict[str, int]
    titles: Titles


@contextmanager
def _opened(path: Path) -> Iterator[tuple[CalamineWorkbook, Workbook, dict[str, bool]]]:
    """The workbook in both of its readers, and whether each of its worksheets is visible, by title."""
    xml = read_workbook(path)
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            yield book, xml, {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}
    except CalamineError as error:
        raise Unreadable("is a corrupt or encrypted xlsx file. Ask for the file again.") from error


def visible_heads(path: Path) -> dict[str, Head]:
    """The first rows of each visible sheet that has any, by its title."""
    with _opened(path) as (book, xml, visible):
        amended = {title: xml.survey(title) for title in visible if visible[title]}
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        heads = {title: Sheet(xml, load(title), amended[title]).head() for title in amended}
    return {title: head for title, head in heads.items() if any(map(any, head))}


def is_ignored(title: str, delivery: Delivery) -> bool:
    return any(fnmatchcase(title, pattern) for pattern in delivery.ignore_sheets)


def choose(path: Path, delivery: Delivery, names: Names) -> Choice | None:
    """The sheet that the contract names, else the visible one with its columns, else the only one that is used."""
    with _opened(path) as (book, xml, visible):
        titles, wanted = [*visible], delivery.sheet
        if wanted is not None and wanted not in titles:
            hint = did_you_mean(wanted, titles)
            if names.sensitive:
                hint = f" It has {Titles(titles, visible_heads(path), names).listed(titles)}."
            raise Unreadable(f"has no sheet `{wanted}`, which `delivery.sheet` names.{hint}")
        candidates = [title for title in titles if visible[title]] if wanted is None else [wanted]
        return _choose(book, xml, titles, candidates, names, delivery)


def _choose(
    book: CalamineWorkbook, xml: Workbook, titles: list[str], candidates: list[str], names: Names, delivery: Delivery
) -> Choice | None:
    """Only the best sheet so far is kept in memory."""
    best, most = None, -1
    heads: dict[str, Head | None] = {}
    lefts: dict[str, int] = {}
    rivals: list[str] = []
    ignored = [title for title in titles if delivery.sheet is None and is_ignored(title, delivery)]
    for title in titles:
        try:
            amended = xml.survey(title)
        except Unreadable:
            if title in candidates and title not in ignored:
                raise
            heads[title] = None
            continue
        sheet = Sheet(xml, book.get_sheet_by_name(title, load_merged_cells=title in candidates), amended)
        if not (head := sheet.head()):
            continue
        heads[title], lefts[title] = head, sheet.left
        score = (header_by_names(head, names) or (0, 0))[0]
        if title in candidates and (score or title not in ignored):
            if score > most:
                best, most, rivals = sheet, score, []
            if score == most:
                rivals.append(title)
    shown = Titles(titles, dict(heads), names)
    if len(rivals) > 1:
        raise Unreadable(
            f"has several sheets that could be the table ({shown.listed(rivals)}). Name one in `delivery.sheet`."
        )
    if best is None:
        if (hidden := [title for title in heads if title not in ignored]) and delivery.sheet is None:
            raise Unreadable(f"has rows only in hidden sheets ({shown.listed(hidden)}). Name one in `delivery.sheet`.")
        return None
    return Choice(best, heads.pop(best.cells.name) or [], heads, lefts, shown)
