"""Where a table's header is, and what separates its fields. Without a contract's names, the rows' shape decides."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import length_hint

from dq_assets.contract.delivery import Delivery
from dq_assets.contract.naming import fold
from dq_assets.readers import limits
from dq_assets.readers.dialect import Dialect
from dq_assets.readers.names import Names
from dq_assets.readers.spelling import outline
from dq_assets.readers.summary_block import below_summary

DELIMITERS = [",", ";", "\t", "|"]
SAMPLE_LINES = limits.HEADER_LINES + 50
# How far down a header is looked for to say that it is past the limit.
FAR_LINES = 2_000
# The name of a first field, such as `DTL`, that the column names leave out.
RECORD_TYPE = "record_type"
# Words by which a report's first lines say what it is.
_LABEL = re.compile(
    r"(?i)\b(?:account|client|company|count|created|currency|customer|date|export(?:ed)?|file|generated|page|period"
    r"|printed|records|report|rows|source|title|total|user|version|year)\b"
)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    # As many names as a row has fields; an unnamed column's is empty.
    header: list[str]
    # Where the header starts; 0 if there is none.
    line: int
    # Physical lines before the first record.
    skip: int
    # Lines above the header that look like rows, not titles, by line number.
    strays: dict[int, str]

    @property
    def delimiter(self) -> str:
        return self.dialect.delimiter


def find_layout(lines: list[str], names: Names | None = None, delivery: Delivery | None = None) -> Layout | None:
    """The layout of a file that starts with `lines`. None if they are blank."""
    delivery = delivery or Delivery()
    stated = [delivery.delimiter] if delivery.delimiter else []
    if names and not delivery.header:
        return _without_header(lines, Dialect.of(delivery), stated, names.columns)
    layout = locate_header(lines, Dialect.of(delivery), stated, names)
    if layout and delivery.has_control_records and unnamed_record_type(lines, layout):
        return replace(layout, header=[RECORD_TYPE, *layout.header])
    return layout


def unnamed_record_type(lines: list[str], layout: Layout) -> str | None:
    """The type, such as `DTL`, that starts every row, if the rows have one field more and no column is named for it."""
    rows = _rows(lines[layout.skip :], layout.dialect)
    kinds = {row[0].strip() for row in rows}
    wider = sum(len(row) == len(layout.header) + 1 for row in rows) > len(rows) / 2
    if not wider or len(kinds) > 1 or re.search("(?i)type|^rec|kind|^hdr", layout.header[0]):
        return None
    return next((kind for kind in kinds if kind in ("DTL", "DET", "DETAIL", "D")), None)


def locate_header(
    lines: list[str], quoting: Dialect, delimiters: Sequence[str] = (), names: Names | None = None
) -> Layout | None:
    """The layout under `quoting`, with the best of `delimiters`, or of the usual ones."""
    start, dialects = _candidates(lines, quoting, delimiters)
    if names and (found := _by_names(lines, start, dialects, names)):
        at, dialect = found
    else:
        split = {d: [_first_row([line], d)[0] for line in lines[start:]] for d in dialects}
        # The decimal commas of a summary's balances say nothing of the table's delimiter.
        table = start + min(filter(None, map(below_summary, split.values())), default=0)
        dialect = max(dialects, key=lambda d: _steadiness(_rows(lines[table:], d)))
        line = header_by_shape(split[dialect])
        if line is None:
            return None
        at = start + line
    header, height = _first_row(lines[at:], dialect)
    if len(header) > 1 and all(name.startswith(" ") for name in header[1:]):
        dialect = replace(dialect, spaced=True)
        header, height = _first_row(lines[at:], dialect)
    below = _rows(lines[at + height :], dialect)
    header = _fitted(header, below)
    above = [_first_row([line], dialect)[0] for line in lines[start:at]]
    strays = {start + i + 1: lines[start + i].rstrip("\r\n") for i in rows_above(above, header, below)}
    return Layout(dialect, header, at + 1, at + height, strays)


def far_header(lines: list[str], layout: Layout, names: Names) -> int | None:
    """The line of a header that stands below the limit, in a file whose first lines lack the contract's columns."""
    dialects = [replace(layout.dialect, delimiter=d) for d in {*DELIMITERS, layout.delimiter} - {layout.dialect.quote}]
    for at in range(limits.HEADER_LINES, len(lines)):
        if _convincing(names.mentioned(lines[at]), names) and _by_names([lines[at]], 0, dialects, names):
            return at + 1
    # Without names to go by, a table starts where lines of one cell end.
    if _filled(layout.header) == 1:
        for dialect in dialects:
            titles = _below_titles([_filled(_first_row([line], dialect)[0]) for line in lines]) or 0
            if titles >= limits.HEADER_LINES:
                return titles + 1
    return None


def _without_header(lines: list[str], quoting: Dialect, delimiters: list[str], columns: list[str]) -> Layout:
    """The layout of a file whose fields come in the order of `columns`."""
    start, dialects = _candidates(lines, quoting, delimiters)
    rows = {d: _rows(lines[start:], d) for d in dialects}
    best = max(rows, key=lambda d: (sum(len(row) == len(columns) for row in rows[d]), _steadiness(rows[d])))
    return Layout(best, _fitted(columns, rows[best]), 0, start, strays={})


def header_by_names(rows: Sequence[Sequence[str]], names: Names) -> tuple[int, int] | None:
    """How many of the contract's columns the best row names, and that row's index."""
    best, at = 0, 0
    for index, row in enumerate(rows):
        if (score := _score(row, names)) > best:
            best, at = score, index
    return (best, at) if _convincing(best, names) else None


def header_by_shape(rows: Sequence[Sequence[str]]) -> int | None:
    """The first row that is about as full as most, unless it is in a summary above the table."""
    filled = [_filled(row) for row in rows]
    if not any(filled):
        return None
    if (at := below_summary(rows) or _below_titles(filled)) is not None:
        return at
    usual = Counter(filter(None, filled)).most_common(1)[0][0]
    at = next(index for index, count in enumerate(filled) if count > usual / 2)
    return at + _groups_columns(rows[at:])


def _groups_columns(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row has gaps, and the second names every column, in words, above rows that all have digits."""
    if len(rows) < 3 or not 1 < _filled(rows[0][1:]) + 1 < _filled(rows[1]) == len(rows[1]):
        return False
    digits = [bool(re.search("[0-9]", "".join(row))) for row in rows[1:] if _filled(row)]
    return len(digits) > 1 and not digits[0] and all(digits[1:])


def _below_titles(filled: list[int]) -> int | None:
    """Where rows of several cells begin, if titles of one cell are all that is above, however many they are."""
    at = next((index for index, count in enumerate(filled) if count > 1), None)
    table = [count for count in filled[at:] if count]
    if at is None or len(table) < 2 or filled[at] < max(table) or 10 * table.count(1) > len(table):
        return None
    return at


def rows_above(above: Sequence[Sequence[str]], header: Sequence[str], below: Sequence[Sequence[str]]) -> list[int]:
    """Which of the lines `above` the header are rows and no titles: the first that looks like one, and all after it.

    A line that is nearly full looks like a row, and so does an earlier header with most of the same names. So does a
    line that `starts_as_a_row`. So does one that has numbers and words where a row `below` has them, unless it starts
    with a label: `Account:` or, above a blank line, `Account`.
    """
    if not above:
        return []
    shapes, names = {_shape(row) for row in below}, {fold(name) for name in header} - {""}
    parted = max((index for index, row in enumerate(above) if not _filled(row)), default=-1)

    def is_row(index: int, row: Sequence[str]) -> bool:
        if len(row) == len(header) and _filled(row) >= max(3, 0.75 * _filled(header)):
            return True
        if len(names.intersection(map(fold, row))) > max(1, len(names) / 2):
            return True
        if len(row) == len(header) and starts_as_a_row(row, below):
            return True
        labelled = bool(row) and (row[0].rstrip().endswith(":") or (index < parted and _LABEL.search(row[0])))
        alike = _shape(row) in shapes and not labelled
        # One cell alone is a title, unless it touches the header and is a number, or a row below is the same.
        bare = index > parted and (len(header) == 1 or "9" in _shape(row) or any(row == other for other in below))
        return alike and (_filled(row) > 1 or bare)

    first = next((index for index, row in enumerate(above) if is_row(index, row)), len(above))
    return [index for index in range(first, len(above)) if _filled(above[index])]


def starts_as_a_row(row: Sequence[str], table: Sequence[Sequence[str]]) -> bool:
    """Whether `row`, however sparse, starts with an id or number like those in `table`, and suits its other columns.

    A date alone is a title, and so is a number of quite another length, such as a year above small ids.
    """
    cells = [(at, cell.strip()) for at, cell in enumerate(row) if cell.strip()]
    if not cells or not re.search("[0-9]", cells[0][1]) or _shape(row).strip() == "d":
        return False

    def column(at: int) -> list[str]:
        return [other[at].strip() for other in table if at < len(other) and other[at].strip()]

    (at, first), *others = cells
    if not any(outline(first) == outline(cell) and abs(len(first) - len(cell)) <= 1 for cell in column(at)):
        return False
    return all(_shape([cell]) in _shape(column(at)) for at, cell in others)


def _shape(row: Sequence[str]) -> str:
    """A letter for each cell: `9` for a number, `d` for a date or time, `a` for other text, and a space for none."""
    patterns = {" ": r"\s*", "9": r"\s*[-+]?\d[\d.,]*\s*", "d": r"\s*\d[\d\s./:TZ+-]*", "a": r"(?s).*"}
    return "".join(next(kind for kind, pattern in patterns.items() if re.fullmatch(pattern, cell)) for cell in row)


def _candidates(lines: list[str], quoting: Dialect, delimiters: Sequence[str]) -> tuple[int, list[Dialect]]:
    """The first line after Excel's `sep=;`, and the dialects that the file may have."""
    stated = re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', lines[0], re.IGNORECASE) if lines else None
    possible = [*delimiters] or ([stated[1]] if stated and stated[1] != quoting.quote else [])
    possible = possible or [d for d in DELIMITERS if d not in (quoting.quote, quoting.escape)]
    return int(bool(stated)), [replace(quoting, delimiter=delimiter) for delimiter in possible]


def _by_names(lines: list[str], start: int, dialects: list[Dialect], names: Names) -> tuple[int, Dialect] | None:
    best, found = (0, 0), None
    for at in range(start, min(len(lines), limits.HEADER_LINES)):
        if not lines[at].strip():
            continue
        for dialect in dialects:
            row = _first_row(lines[at:], replace(dialect, spaced=dialect.delimiter != " "))[0]
            score = _score(row, names)
            same_line = found is not None and found[0] == at
            if score > best[0] or (same_line and (score, len(row)) > best):
                best, found = (score, len(row)), (at, dialect)
        if best[0] == len(names.columns):
            break
    return found if _convincing(best[0], names) else None


def _score(row: Sequence[str], names: Names) -> int:
    return len({found[0] for name in row[: limits.COLUMNS] if (found := names.look_up(name[:1000]))})


def _convincing(score: int, names: Names) -> bool:
    """A single match may be a value that happens to read like a column's name."""
    return score >= (2 if len(names.columns) > 2 else 1)


def _first_row(lines: list[str], dialect: Dialect) -> tuple[list[str], int]:
    """The first record, and how many lines it takes. A title's stray quote must not swallow the lines below it."""
    unread = iter(lines)
    try:
        return next(dialect.read(unread), []), len(lines) - length_hint(unread)
    except csv.Error:
        return lines[0].rstrip("\r\n").split(dialect.delimiter), 1


def _rows(lines: list[str], dialect: Dialect) -> list[list[str]]:
    return list(islice((row for row in dialect.read(lines, strict=False) if "".join(row).strip()), 50))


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
