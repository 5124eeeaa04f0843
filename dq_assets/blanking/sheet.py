"""One worksheet's XML: the text of its rows, and the sheet without some of them."""

import html
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dq_assets.blanking.xml_text import attribute, element, rebuilt, text_of, without
from dq_assets.readers.sheet_xml import column_number

ROW, CELL = element("row"), element("c")


@dataclass(frozen=True)
class Cell:
    xml: re.Match[str]
    # From 0.
    column: int
    text: str

    @property
    def is_number(self) -> bool:
        return attribute(self.xml, "t") in (None, "n") and bool(self.text)

    def holding(self, value: str | int) -> str:
        """The cell with another value, and no formula."""
        x = self.xml["prefix"]
        if isinstance(value, int):
            return rebuilt(self.xml, f"<{x}v>{value}</{x}v>", t=None)
        inner = f"<{x}is><{x}t>{html.escape(value)}</{x}t></{x}is>" if value else ""
        return rebuilt(self.xml, inner, t="inlineStr" if value else None, cm=None, vm=None)


# It gives the XML of a row's new cells.
Edit = Callable[[list[Cell]], str]


@dataclass(frozen=True)
class SheetXml:
    xml: str
    # The workbook's shared strings.
    strings: Sequence[str]

    def rows(self) -> Iterator[tuple[int, re.Match[str]]]:
        number = 0
        for row in ROW.finditer(self.xml):
            number = int(attribute(row, "r") or number + 1)
            yield number, row

    def cells(self, row: re.Match[str]) -> list[Cell]:
        cells, column = [], -1
        for cell in CELL.finditer(row["inner"] or ""):
            column = column_number(place.rstrip("0123456789")) if (place := attribute(cell, "r")) else column + 1
            text = text_of(without(cell["inner"] or "", "f"))
            cells.append(Cell(cell, column, self.strings[int(text)] if text and attribute(cell, "t") == "s" else text))
        return cells

    def formulas(self) -> dict[int, str]:
        """The text of each row's formulas. A link to an e-mail address is often one."""
        if not element("f").search(self.xml):
            return {}
        return {n: "\n".join(text_of(f["inner"]) for f in element("f").finditer(row[0])) for n, row in self.rows()}

    def edited(self, edits: Mapping[int, Edit], heirs: Collection[int]) -> str:
        """`heirs` are the records that stay. One that shared a merged cell with an edited row takes its value over."""
        xml, moves = self._unmerged(edits.keys(), heirs)
        pieces, done, orphans = [], 0, set()
        # By the row that they move to, and their column.
        moved: dict[int, dict[int, str]] = {}
        for number, row in SheetXml(xml, self.strings).rows():
            if number not in edits and number not in moved:
                continue
            cells = self.cells(row)
            if number in edits:
                inner = edits[number](cells)
                for cell in cells:
                    if heir := moves.get((number, cell.column)):
                        moved.setdefault(heir, {})[cell.column] = _placed(cell, heir)
                orphans |= _shared_formulas(row[0]) - _shared_formulas(inner)
            else:
                own = {cell.column: _placed(cell, number) for cell in cells}
                inner = "".join(text for _, text in sorted((own | moved[number]).items()))
            if inner != (row["inner"] or ""):
                pieces += [xml[done : row.start()], rebuilt(row, inner)]
                done = row.end()
        xml = "".join([*pieces, xml[done:]])
        return CELL.sub(lambda cell: _without_formula(cell, orphans), xml) if orphans else xml

    def _unmerged(self, gone: Collection[int], heirs: Collection[int]) -> tuple[str, dict[tuple[int, int], int]]:
        """The XML in which each such merged cell starts at its heir, and that row by the cell's old row and column."""
        moves = {}
        ordered = sorted(heirs)

        def shortened(merged: re.Match[str]) -> str:
            corners = re.fullmatch(r"([A-Z]+)([0-9]+):([A-Z]+)([0-9]+)", attribute(merged, "ref") or "")
            if not corners or (top := int(corners[2])) not in gone:
                return merged[0]
            heir = ordered[bisect_left(ordered, top) :][:1]
            if not heir or heir[0] > int(corners[4]):
                return merged[0]
            moves[top, column_number(corners[1])] = heir[0]
            return rebuilt(merged, "", ref=f"{corners[1]}{heir[0]}:{corners[3]}{corners[4]}")

        return element("mergeCell").sub(shortened, self.xml), moves

    def handed_down(self, gone: Collection[int], heirs: Collection[int]) -> Iterator[tuple[int, str]]:
        """The text of each merged cell that passes to an heir, with that row."""
        moves = self._unmerged(gone, heirs)[1]
        for number, row in self.rows() if moves else ():
            cells = self.cells(row) if number in gone else []
            yield from ((moves[number, c.column], c.text) for c in cells if (number, c.column) in moves)

    def merged_rows(self, tops: Collection[int]) -> set[int]:
        """The rows of the merged cells that start in `tops`."""
        spans = (rows_of(attribute(merged, "ref")) for merged in element("mergeCell").finditer(self.xml))
        return {row for span in spans if span.start in tops for row in span}


def rows_of(reference: str | None) -> range:
    """The rows of `B5` or `B5:C7`."""
    numbers = [int(number) for number in re.findall("[0-9]{1,7}", reference or "")] or [0]
    return range(numbers[0], numbers[-1] + 1)


def _placed(cell: Cell, row: int) -> str:
    letters, rest = "", cell.column + 1
    while rest:
        rest, last = divmod(rest - 1, 26)
        letters = chr(ord("A") + last) + letters
    return rebuilt(cell.xml, cell.xml["inner"] or "", r=f"{letters}{row}")


def _shared_formulas(xml: str) -> set[str | None]:
    """Those that are written out here. The cells below refer to them."""
    return {attribute(f, "si") for f in element("f").finditer(xml) if f["inner"] and attribute(f, "t") == "shared"}


def _without_formula(cell: re.Match[str], orphans: Collection[str | None]) -> str:
    """A cell whose formula was written out in an erased row keeps its result."""
    result = element("v").search(cell[0])
    return without(cell[0], "f", lambda f: attribute(f, "si") in orphans) if result and result["inner"] else cell[0]
