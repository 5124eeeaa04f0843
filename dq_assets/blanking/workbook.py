"""Blanking an Excel workbook. Its XML is edited where it stands, so that all else in it stays as it was."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from dq_assets.blanking.bundles import write_zip
from dq_assets.blanking.delimited import renamed
from dq_assets.blanking.job import Job, Piece, numbered
from dq_assets.blanking.proof import Proof
from dq_assets.blanking.sheet import Cell, Edit, SheetXml
from dq_assets.blanking.stand_ins import Style, stand_in
from dq_assets.blanking.workbook_parts import Parts
from dq_assets.blanking.xml_text import element, text_of, without
from dq_assets.readers.header import header_by_names, header_by_shape
from dq_assets.readers.model import Unreadable
from dq_assets.readers.sheet_cells import cell as shown
from dq_assets.readers.sheet_xml import Workbook, read_workbook
from dq_assets.readers.sheets import Sheet, choose
from dq_assets.readers.unpack import intact

STRINGS = "xl/sharedStrings.xml"
# A picture of the first sheet, and a list of the cells with formulas. Excel makes both again.
_DERIVED = re.compile(r"(?i)docProps/thumbnail\.\w+|xl/calcChain\.xml")
_HARMLESS = re.compile(r".*/|.*/printerSettings\d*\.bin")
# Power Query keeps a zip in one of these.
_PACKED = re.compile("<DataMashup")


def blank_workbook(job: Job, piece: Piece) -> Path | None:
    book = read_workbook(piece.path)
    with intact("xlsx"):
        archive = zipfile.ZipFile(piece.path)
    with archive:
        with intact("xlsx"):
            xml, others = _read_parts(archive)
        if others:
            job.say(
                piece.name,
                f"has parts that could not be searched and may have a value, such as {job.search.masked(others[0])}.",
            )
        try:
            return _Workbook(job, piece, archive, book, xml).blank()
        except (CalamineError, ValueError, IndexError) as error:
            raise Unreadable("is a corrupt xlsx file.") from error


def _read_parts(archive: zipfile.ZipFile) -> tuple[dict[str, str], list[str]]:
    """The XML files by name, and the names of those that may hold anything, such as pictures."""
    xml, others = {}, []
    for info in archive.infolist():
        name, text = info.filename, archive.read(info).decode(errors="surrogateescape")
        if re.match(r"\ufeff?\s*<[^\0]", text) and not _PACKED.search(text):
            xml[name] = text
        elif text and not (_DERIVED.fullmatch(name) or _HARMLESS.fullmatch(name)):
            others.append(name)
    return xml, others


@dataclass
class _Workbook:
    job: Job
    piece: Piece
    archive: zipfile.ZipFile
    book: Workbook
    xml: dict[str, str]

    def __post_init__(self) -> None:
        self.shared = next((name for name in self.xml if name.lower() == STRINGS.lower()), None)
        items = element("si").finditer(self.xml[self.shared] if self.shared else "")
        strings = [text_of(without(item["inner"] or "", "rPh")) for item in items]
        members = self.book.members.items()
        self.sheets = {title: SheetXml(self.xml[name], strings) for title, name in members if name in self.xml}

    def blank(self) -> Path | None:
        job, piece, erased = self.job, self.piece, self.job.erased(self.piece)
        found = dict(self._rows_with_values())
        if not piece.own:
            cleared = self._cleared({}, None, set())
            for title, rows in found.items():
                job.left(Piece(f"{piece.name}, in the sheet `{title}`,", piece.path, own=False), rows, "row")
            if cleared != self.xml:
                job.say(
                    piece.name, "still has a value outside its cells. It is not this feed's, so it was not changed."
                )
            self._name_the_rest(cleared)
            return None
        if not (erased or any(found.values())) and self._cleared({}, None, set()) == self.xml:
            self._name_the_rest(self.xml)
            return None
        proof = Proof(job, piece)
        choice = None if proof.unreadable else choose(piece.path, job.contract.delivery, job.names)
        edits: dict[str, dict[int, Edit]] = {title: dict.fromkeys(rows, _nothing) for title, rows in found.items()}
        if choice is None:
            if erased and proof.unreadable:
                job.say(piece.name, f"cannot be read, so {numbered('row', erased)} went only where a value was found.")
            return proof.best([self._version(edits, None, set())])
        title, head = choice.sheet.cells.name, choice.head
        named = header_by_names(head, job.names)
        header = ((named[1] if named else header_by_shape(head)) or 0) + 1 if proof.loaded.header_rows else 0
        merged = self.sheets[title].merged_rows(erased)
        records = {line for line, start in proof.starts(found[title] | merged).items() if line == start} - erased
        job.left(piece, found[title] & records | self._among(self.sheets[title].handed_down(erased, records)), "row")
        own: dict[int, Edit] = dict.fromkeys(found[title] - records, _nothing)
        own |= {line: partial(_labelled, label) for line, label in proof.controls.items() if line in own}
        own |= {header: self._renamed} if header in own else {}
        return proof.best(
            self._version(
                edits | {title: own | dict.fromkeys(erased - {header}, partial(_made_up, style))}, title, records
            )
            for style in (Style.EMPTY, Style.SPELLED, Style.ADDED)
        )

    def _rows_with_values(self) -> Iterator[tuple[str, set[int]]]:
        """A cell is searched as it is shown, since a date is stored as a number."""
        with self.piece.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as cells:
            worksheets = {sheet.name for sheet in cells.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet}
            for title, sheet in self.sheets.items():
                rows: Iterator[tuple[int, str]]
                try:
                    if title not in worksheets:
                        raise Unreadable
                    amended = self.book.survey(title)
                    values = Sheet(self.book, cells.get_sheet_by_name(title, load_merged_cells=False), amended).rows()
                    rows = enumerate(("\n".join(shown(value)[0] for value in row) for row in values), 1)
                except Unreadable:
                    # It is too large to load as a rectangle.
                    rows = _stored(sheet)
                yield title, self._among(rows) | self._among(iter(sheet.formulas().items()))

    def _among(self, rows: Iterator[tuple[int, str]]) -> set[int]:
        found = set()
        while batch := list(islice(rows, 10_000)):
            found |= {batch[at][0] for at in self.job.search.among([text for _, text in batch])}
        return found

    def _renamed(self, cells: list[Cell]) -> str:
        names = renamed(self.job, self.piece, [cell.text for cell in cells])
        return "".join(c.xml[0] if c.text == name else c.holding(name) for c, name in zip(cells, names, strict=True))

    def _cleared(self, edits: dict[str, dict[int, Edit]], table: str | None, heirs: set[int]) -> dict[str, str]:
        """The XML files without those rows, and without the copies of their cells."""
        parts = Parts(dict(self.xml), self.job.search)
        for title, rows in edits.items():
            if rows:
                name = self.book.members[title]
                parts.xml[name] = self.sheets[title].edited(rows, heirs if title == table else ())
                parts.clear_beside(name, rows)
        changed = parts.xml != self.xml
        if self.shared:
            parts.clear_unused_strings(self.shared, [self.book.members[title] for title in self.sheets], changed)
        parts.clear_caches(changed)
        for name in parts.xml.keys() - {self.shared}:
            parts.overwrite_values(name)
        return parts.xml

    def _version(self, edits: dict[str, dict[int, Edit]], table: str | None, heirs: set[int]) -> Path:
        parts = Parts(self._cleared(edits, table, heirs), self.job.search)
        self._name_the_rest(parts.xml)
        if parts.xml == self.xml:
            return self.piece.path
        names = self.archive.namelist()
        changed: dict[int, Path | None] = {at: None for at, name in enumerate(names) if _DERIVED.fullmatch(name)}
        for at in changed:
            parts.drop(names[at])
        for at, name in enumerate(names):
            if at not in changed and parts.xml.get(name) != self.xml.get(name):
                changed[at] = path = self.job.new_path()
                path.write_bytes(parts.xml[name].encode(errors="surrogateescape"))
        return write_zip(self.archive, self.piece.path, changed, self.job.new_path())

    def _name_the_rest(self, xml: dict[str, str]) -> None:
        """Such is the name of a sheet, by which formulas and contracts know it."""
        parts = Parts(xml, self.job.search)
        for name in xml:
            if name != self.shared and parts.has_value(name):
                self.job.say(
                    self.piece.name, f"still has a value in {self.job.search.masked(name)}, perhaps as a name."
                )


def _stored(sheet: SheetXml) -> Iterator[tuple[int, str]]:
    return ((number, "\n".join(cell.text for cell in sheet.cells(row))) for number, row in sheet.rows())


def _nothing(_: list[Cell]) -> str:
    return ""


def _labelled(label: str, cells: list[Cell]) -> str:
    """A header or trailer record keeps the label by which the readers know it."""
    return next((cell.holding(label) for cell in cells if cell.text.strip()), "")


def _made_up(style: Style, cells: list[Cell]) -> str:
    if style is Style.EMPTY:
        return ""
    # A number in a sheet shows no decimal mark, so its stand-in must not.
    values = (
        (0 if style is Style.SPELLED else stand_in("0", style)) if cell.is_number else stand_in(cell.text, style)
        for cell in cells
    )
    return "".join(cell.holding(value) for cell, value in zip(cells, values, strict=True))
