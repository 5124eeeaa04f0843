"""Where a table's header is, and what separates its fields. Without a contract's names, the rows' shape decides."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from dq_assets.readers import limits
from dq_assets.readers.names import Names

DELIMITERS = ",;\t|"
SAMPLE_LINES = limits.HEADER_LINES + 50

# The csv module has one limit for the whole process, of 128 KiB. Lines and records are limited before it sees them.
csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.RECORD_SIZE))


@dataclass(frozen=True)
class Layout:
    delimiter: str
    # As many names as a row has fields; an unnamed column's is empty.
    header: list[str]
    # Physical lines before the first record.
    skip: int
    # A space follows each delimiter, and is no part of the value.
    spaced: bool
    # Lines above the header that look like rows, not titles, by line number.
    strays: dict[int, str]


def find_layout(lines: list[str], names: Names | None = None, delimiter: str | None = None) -> Layout | None:
    """The layout of a file that starts with `lines`. None if they are blank."""
    start, delimiters = _candidates(lines, delimiter)
    if names and (found := _by_names(lines, start, delimiters, names)):
        at, delimiter = found
    else:
        delimiter = max(delimiters, key=lambda d: _steadiness(_rows(lines[start:], d)))
        line = header_by_shape([_first_row(lines[i : i + 1], delimiter)[0] for i in range(start, len(lines))])
        if line is None:
            return None
        at = start + line
    header, height = _first_row(lines[at:], delimiter)
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    if spaced:
        header, height = _first_row(lines[at:], delimiter, spaced)
    header = _fitted(header, _rows(lines[at + height :], delimiter, spaced))
    above = {i + 1: lines[i].rstrip("\r\n") for i in range(start, at)}
    strays = {n: line for n, line in above.items() if looks_like_row(_first_row([line], delimiter)[0], header)}
    return Layout(delimiter, header, at + height, spaced, strays)


def headless_layout(lines: list[str], columns: list[str], delimiter: str | None) -> Layout:
    """The layout of a file whose fields come in the order of `columns`."""
    start, delimiters = _candidates(lines, delimiter)
    rows = {d: _rows(lines[start:], d) for d in delimiters}
    best = max(rows, key=lambda d: (sum(len(row) == len(columns) for row in rows[d]), _steadiness(rows[d])))
    return Layout(best, _fitted(columns, rows[best]), start, spaced=False, strays={})


def header_by_names(rows: Sequence[Sequence[str]], names: Names) -> tuple[int, int] | None:
    """How many of the contract's columns the best row names, and that row's index."""
    best, at = 0, 0
    for index, row in enumerate(rows):
        if (score := _score(row, names)) > best:
            best, at = score, index
    return (best, at) if _convincing(best, names) else None


def header_by_shape(rows: Sequence[Sequence[str]]) -> int | None:
    """The first row that is about as full as most."""
    filled = [_filled(row) for row in rows]
    if not any(filled):
        return None
    usual = Counter(filter(None, filled)).most_common(1)[0][0]
    return next(index for index, count in enumerate(filled) if count > usual / 2)


def looks_like_row(row: Sequence[str], header: Sequence[str]) -> bool:
    return len(row) == len(header) and _filled(row) >= max(3, 0.75 * _filled(header))


def _candidates(lines: list[str], delimiter: str | None) -> tuple[int, str]:
    """The first line after Excel's `sep=;`, and the delimiters that the file may have."""
    stated = re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', lines[0], re.IGNORECASE) if lines else None
    return (1, delimiter or stated[1]) if stated else (0, delimiter or DELIMITERS)


def _by_names(lines: list[str], start: int, delimiters: str, names: Names) -> tuple[int, str] | None:
    best, found = (0, 0), None
    for at in range(start, min(len(lines), limits.HEADER_LINES)):
        if not lines[at].strip():
            continue
        for delimiter in delimiters:
            row = _first_row(lines[at:], delimiter, spaced=delimiter != " ")[0]
            score = _score(row, names)
            same_line = found is not None and found[0] == at
            if score > best[0] or (same_line and (score, len(row)) > best):
                best, found = (score, len(row)), (at, delimiter)
        if best[0] == len(names.columns):
            break
    return found if _convincing(best[0], names) else None


def _score(row: Sequence[str], names: Names) -> int:
    return len({found[0] for name in row[: limits.COLUMNS] if (found := names.look_up(name[:1000]))})


def _convincing(score: int, names: Names) -> bool:
    """A single match may be a value that happens to read like a column's name."""
    return score >= (2 if len(names.columns) > 2 else 1)


def _first_row(lines: list[str], delimiter: str, spaced: bool = False) -> tuple[list[str], int]:
    """The first record, and how many lines it takes. A title's stray quote must not swallow the lines below it."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    try:
        return next(reader, []), reader.line_num
    except csv.Error:
        return lines[0].rstrip("\r\n").split(delimiter), 1


def _rows(lines: list[str], delimiter: str, spaced: bool = False) -> list[list[str]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced)
    return list(islice(filter(_filled, reader), 50))


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _steadiness(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows split into the same number of fields, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _fitted(header: list[str], rows: list[list[str]]) -> list[str]:
    """Allow for a delimiter that ends the header but not the rows, or the rows but not the header.

    One width then holds for the whole file: a lone row with an empty field too many has shifted values.
    """
    named = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
    if not rows or (any(len(row) == len(header) for row in rows) and len(header) == named):
        return header
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if named <= width <= len(header):
        return header[:width]
    if width > len(header) and count > 1 and not any(_filled(row[named:]) for row in rows if len(row) == width):
        return header + [""] * (width - len(header))
    return header
