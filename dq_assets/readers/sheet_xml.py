"""What calamine does not tell about a workbook: its sheets' extent before it loads them, and their error cells."""

import html
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

from dq_assets.readers import limits
from dq_assets.readers.model import Unreadable
from dq_assets.readers.unpack import intact

# A cell with content. Formatting alone leaves `<c …/>`.
CELL = re.compile(rb'<(?:\w+:)?c\s(?:[^<>]*?\s)?r=["\']([A-Z]{1,3})([0-9]{1,9})["\'][^<>]*(?<!/)>')
ERROR = re.compile(CELL.pattern + rb"(?:<(?:\w+:)?f\b[^<>]*>(?:[^<>]*</[\w:]+>)?)?<(?:\w+:)?v>(#[A-Z0-9/_!?]+)<")
# A formula that no spreadsheet has calculated, as libraries write any text that starts with `=`.
FORMULA = re.compile(CELL.pattern + rb'(?<!"str">)<f>([^<>]+)</f>(?:<v ?/>|<v></v>)?</c>')
ROW_END = b"row>"

Errors = dict[tuple[int, int], str]


def error_cells(path: Path, sheet: str) -> Errors:
    """Errors and bare formulas, which calamine reads as empty, by row and column from 0. Refuses a huge sheet."""
    errors: Errors = {}
    height = width = 0
    with intact("xlsx"), zipfile.ZipFile(path) as archive, archive.open(_member(archive, sheet)) as stream:
        for rows in _whole_rows(stream):
            if cells := CELL.findall(rows):
                height = max(height, *map(int, {row for _, row in cells}))
                width = max(width, *map(_column, {letters for letters, _ in cells}))
            if height * width > limits.SHEET_CELLS:
                raise Unreadable(
                    f"has a sheet of {height:,} rows by {width:,} columns; the limit is {limits.SHEET_CELLS:,} cells."
                    " Clear any stray cell far from the table, or ask for CSV."
                )
            if b"v>#" in rows:
                errors |= {(int(row) - 1, _column(at) - 1): text.decode() for at, row, text in ERROR.findall(rows)}
            if b"<f>" in rows:
                for at, row, formula in FORMULA.findall(rows):
                    errors[int(row) - 1, _column(at) - 1] = "=" + html.unescape(formula.decode())
    return errors


def refuse_huge(path: Path) -> None:
    with intact("xlsx"), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > (limit := min(limits.WORKBOOK_SIZE, limits.unpacked_size(path.stat().st_size))):
        raise Unreadable(f"unpacks to more than {limits.size(limit)}, the limit for this workbook. Ask for CSV.")


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    try:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        attributes = {element.get("name"): element.attrib for element in sheets}[sheet]
        (link,) = (value for key, value in attributes.items() if key.endswith("}id"))
        target = {element.get("Id"): element.attrib["Target"] for element in links}[link]
        return archive.getinfo(str(PurePosixPath("/xl", target)).lstrip("/")).filename
    except (KeyError, ElementTree.ParseError) as error:
        raise zipfile.BadZipFile from error


def _whole_rows(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := stream.read(max(limits.MIB, len(rest))):
        rows, _, rest = (rest + chunk).rpartition(ROW_END)
        yield rows
    yield rest


def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
