"""What calamine does not tell about a workbook: a sheet's extent before it is loaded, its formulas and its formats."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

from dq_assets.readers import limits
from dq_assets.readers.model import Unreadable
from dq_assets.readers.number_formats import spells_a_code
from dq_assets.readers.sheet_cells import Formatted, Formula
from dq_assets.readers.unpack import intact

# A cell with content. Formatting alone leaves `<c …/>`.
CELL = re.compile(rb'<(?:\w+:)?c\s(?:[^<>]*?\s)?r=["\']([A-Z]{1,3})([0-9]{1,9})["\'][^<>]*(?<!/)>')
# The end of a formula that has no result, or the result 0.
BARE_FORMULA = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f\s[^<>]*/>)(?!\s*<(?:\w+:)?v>(?!0?<))")
ROW_END = b"row>"
BUILT_IN_FORMATS = {"2": "0.00", "16": "d-mmm", "17": "mmm-yy", "56": 'm"月"d"日"'}

# For some of a row's columns, from 0, what stands in the place of calamine's value.
Amendments = dict[int, Formula | Formatted]


@dataclass(frozen=True)
class Workbook:
    """The parts of a workbook's XML that all its sheets share."""

    path: Path
    # Each sheet's file in the archive, by its title.
    members: dict[str, str]
    # The number formats, by the number of the style that has them.
    codes: dict[str, str]
    # Those that `amendments` looks for. As a rule, they are the ones that spell a code.
    formats: dict[str, str]
    # Its writer left the calculating to the spreadsheet that opens it, and stored 0 as the result of each formula.
    uncalculated: bool

    def survey(self, title: str) -> bool:
        """Refuse a huge sheet. Gives whether `amendments` may have any for it."""
        styled = re.compile(rb"""\ss=["'](?:%s)["']""" % "|".join(self.formats).encode())
        height, width, amended = 0, 0, False
        with intact("xlsx"), zipfile.ZipFile(self.path) as archive, self._open(archive, title) as stream:
            for rows in _whole_rows(stream):
                if cells := CELL.findall(rows):
                    height = max(height, *map(int, {row for _, row in cells}))
                    width = max(width, *(column_number(letters.decode()) + 1 for letters in {at for at, _ in cells}))
                if height * width > limits.SHEET_CELLS:
                    raise Unreadable(
                        f"has a sheet of {height:,} rows by {width:,} columns; the limit is {limits.SHEET_CELLS:,}"
                        " cells. Clear any stray cell far from the table, or ask for CSV."
                    )
                amended = amended or bool(BARE_FORMULA.search(rows) or (self.formats and styled.search(rows)))
        return amended

    def formats_by_column(self, title: str, formats: dict[str, str]) -> dict[int | None, set[str]]:
        """Which of them each column has, from 0. Those of cells that do not say where they are come under None."""
        address = rb"""(?:(?=[^<>]*?\sr=["']([A-Z]{1,3})))?"""
        styled = re.compile(rb"""<(?:\w+:)?c%s\s(?:[^<>]*?\s)?s=["'](%s)["']""" % (address, "|".join(formats).encode()))
        found: dict[int | None, set[str]] = {}
        with intact("xlsx"), zipfile.ZipFile(self.path) as archive, self._open(archive, title) as stream:
            for rows in _whole_rows(stream):
                for letters, style in set(styled.findall(rows)):
                    at = column_number(letters.decode()) if letters else None
                    found.setdefault(at, set()).add(formats[style.decode()])
        return found

    def amendments(self, title: str) -> Iterator[tuple[int, Amendments]]:
        """By row from 0, in order: the formulas that were never calculated, and the numbers that have `formats`."""
        number = -1
        with intact("xlsx"), zipfile.ZipFile(self.path) as archive, self._open(archive, title) as stream:
            try:
                for _, row in ElementTree.iterparse(stream):
                    if row.tag.rpartition("}")[2] == "row":
                        number = int(row.get("r", number + 2)) - 1
                        if found := self._amend(row):
                            yield number, found
                        row.clear()
            except (ElementTree.ParseError, ValueError) as error:
                raise zipfile.BadZipFile from error

    def _amend(self, row: ElementTree.Element) -> Amendments:
        found: Amendments = {}
        at, space = -1, row.tag.removesuffix("row")
        for cell in row.findall(f"{space}c"):
            at = column_number(cell.attrib["r"].rstrip("0123456789")) if "r" in cell.attrib else at + 1
            formula, result, kind = cell.find(f"{space}f"), cell.findtext(f"{space}v"), cell.get("t", "n")
            if formula is not None and kind == "n" and (not result or (self.uncalculated and result == "0")):
                found[at] = Formula(f"={formula.text or ''}")
            elif result and kind == "n" and (code := self.formats.get(cell.get("s", ""))):
                found[at] = Formatted(float(result), code)
        return found

    def _open(self, archive: zipfile.ZipFile, title: str) -> IO[bytes]:
        if self.members.get(title) not in archive.namelist():
            raise zipfile.BadZipFile
        return archive.open(self.members[title])


def read_workbook(path: Path) -> Workbook:
    with intact("xlsx"), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > (limit := min(limits.WORKBOOK_SIZE, limits.unpacked_size(path.stat().st_size))):
            raise Unreadable(f"unpacks to more than {limits.size(limit)}, the limit for this workbook. Ask for CSV.")
        try:
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            codes = _codes(archive)
            formats = {style: code for style, code in codes.items() if spells_a_code(code)}
            return Workbook(path, _members(archive, book), codes, formats, _is_uncalculated(book))
        except (KeyError, ElementTree.ParseError) as error:
            raise zipfile.BadZipFile from error


def _members(archive: zipfile.ZipFile, book: ElementTree.Element) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): str(PurePosixPath("/xl", link.attrib["Target"])).lstrip("/") for link in links}
    return {
        sheet.attrib["name"]: targets[link]
        for sheet in book.iterfind(".//{*}sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id") and link in targets
    }


def _codes(archive: zipfile.ZipFile) -> dict[str, str]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {form.get("numFmtId", ""): form.get("formatCode", "") for form in styles.iterfind("{*}numFmts/{*}numFmt")}
    codes = BUILT_IN_FORMATS | own
    used = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(style): codes[number] for style, number in enumerate(used) if number in codes}


def _is_uncalculated(book: ElementTree.Element) -> bool:
    return any(
        settings.get("fullCalcOnLoad") in ("1", "true")
        or (settings.get("calcMode") == "manual" and settings.get("calcOnSave") in ("0", "false"))
        for settings in book.iterfind("{*}calcPr")
    )


def _whole_rows(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := stream.read(max(limits.MIB, len(rest))):
        rows, _, rest = (rest + chunk).rpartition(ROW_END)
        yield rows
    yield rest


def column_number(letters: str) -> int:
    """From 0."""
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError(letters)
    return reduce(lambda total, letter: 26 * total + ord(letter) - ord("A") + 1, letters, 0) - 1
