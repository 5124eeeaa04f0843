"""CSV, in any dialect.

DuckDB's own CSV parser can lose rows, so it splits only the lines that `readers.plain` has shown to be plain. In a file
that is not for that path, SQL splits the lines if each is one record. All else goes through Python's strict parser.
"""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import duckdb

from dq_assets.engines import sql
from dq_assets.readers import limits
from dq_assets.readers.among_rows import set_aside_among_rows
from dq_assets.readers.balances import set_balances_aside
from dq_assets.readers.control_records import Frame, blanked, edges_of, outside_table
from dq_assets.readers.decoration import set_decoration_aside
from dq_assets.readers.dialect import Dialect, UnclearDelimiter
from dq_assets.readers.dialect_advice import (
    advice_for_ragged,
    hold_for_escapes,
    misquoted,
    settings_for_header,
    swallowed,
    unclosed,
)
from dq_assets.readers.fields import ABOVE_HEADER, AROUND_NAMES, Record, describe, load_records, select_fields
from dq_assets.readers.first_total import set_first_total_aside
from dq_assets.readers.half_rows import read_last_row, set_broken_rows_aside
from dq_assets.readers.header import FAR_LINES, SAMPLE_LINES, Layout, far_header, find_layout
from dq_assets.readers.model import Edges, Loaded, Unreadable
from dq_assets.readers.names import Match, Names
from dq_assets.readers.opened import Opened
from dq_assets.readers.plain.csv_fields import last_row, plain_csv
from dq_assets.readers.second_header import set_second_header_aside
from dq_assets.readers.spreadsheet_damage import set_damaged_rows_aside
from dq_assets.readers.stray_quotes import surely_rows, swallows_rows
from dq_assets.readers.table import EMPTY, Part
from dq_assets.readers.text import UNUSED, Text
from dq_assets.readers.text_formulas import as_shown, show_formulas
from dq_assets.readers.top_rows import Top, numbered_records
from dq_assets.readers.units_row import set_units_aside

UNCLEAR_DELIMITER = "A value starts or ends with a part of the delimiter, so the line can be split in two ways."


def open_delimited(part: Part, text: Text, names: Names) -> Opened:
    delivery, head = part.contract.delivery, text.head(SAMPLE_LINES)
    edges = edges_of(head, text.tail(), delivery)
    outside = outside_table(edges, delivery, names)
    head = blanked(head, outside)
    layout = find_layout(head, names, delivery) if head else None
    if layout is None:
        if any(line.strip(" \t\r\n,;|\x1a") for line in islice(text.lines(), len(head), None)):
            raise Unreadable(f"has no header in its first {limits.HEADER_LINES} lines. Ask for the table alone.")
        if not (edges.top and delivery.has_control_records):
            return Opened(lambda: None)
        # On a day without rows, the records may be all that there is.
        layout = Layout(Dialect.of(delivery), names.columns, line=0, skip=0, strays={})
    if text.has_formulas and layout.dialect.quote:
        layout = replace(layout, header=[as_shown(name) for name in layout.header])
    match, advice = names.match(layout.header), advice_for_ragged(head, layout)
    if layout.line:
        _refuse_bad_header(text, layout, names, match)
        lines = head[layout.line - 1 : layout.skip]
        if delivery.quote is None and swallows_rows(lines, layout.dialect, len(layout.header)):
            raise Unreadable(swallowed(layout.line, len(lines)))
    top = Top.of(layout.header, match.positions, numbered_records(head, layout.skip, layout.dialect))
    file = _File(part, text, names, layout, match, advice, edges, outside, "".join(head[layout.skip :][:1]), top)
    return Opened(file.load) if text.has_formulas else Opened(file.load, partial(plain_csv, text, layout, match))


@dataclass(frozen=True)
class _File:
    """One whose layout is known."""

    part: Part
    text: Text
    names: Names
    layout: Layout
    match: Match
    advice: str
    edges: Edges
    # The lines of its declared records.
    outside: set[int]
    first_row: str
    top: Top

    def load(self) -> Loaded:
        part, text, layout, match, delivery = self.part, self.text, self.layout, self.match, self.part.contract.delivery
        texts_at = partial(_records_at, text, layout.dialect)
        self._load_records()
        if text.has_formulas and layout.dialect.quote:
            show_formulas(part)
        set_units_aside(part, texts_at, layout.skip + 1, self.first_row.split(layout.delimiter))
        top = set_second_header_aside(part, texts_at, self.top) if layout.line else self.top
        top = set_aside_among_rows(part, texts_at, top)
        ends = Frame(part, self.edges, texts_at, match, layout.line, layout.delimiter).read()
        set_first_total_aside(part, texts_at, top)
        set_balances_aside(part, texts_at, top, self.edges.last)
        if text.has_comments or self.first_row.startswith("--"):
            set_decoration_aside(part, texts_at)
        set_broken_rows_aside(part, texts_at, layout, match)
        ending = None if delivery.footer else read_last_row(part, texts_at, layout, match, text)
        if text.has_sheet_signs:
            set_damaged_rows_aside(part, texts_at)
        loaded = replace(ends.added_to(describe(part, self.names, match)), delimiter=layout.delimiter, ending=ending)
        if loaded.missing or loaded.repeated:
            head = blanked(text.head(SAMPLE_LINES), self.outside)
            loaded = replace(loaded, settings=settings_for_header(head, self.names, delivery))
        if text.has_backslashes and not loaded.hold:
            loaded = replace(loaded, hold=hold_for_escapes(part, layout, text))
        return loaded

    def _load_records(self) -> None:
        part, text, layout, match = self.part, self.text, self.layout, self.match
        if part.spotless:
            part.last = last_row(text, layout, match)
            return
        if part.plain:
            odd = part.take_odd_lines()
            lines, count = text.lines_at(odd), len(odd)
        elif _load_lines(part, text, layout, match, self.advice):
            return
        else:
            lines, count = text.numbered(layout.skip + 1), text.line_count - layout.skip
        kinds = zip(match.positions, part.contract.columns.values(), strict=True)
        numbers = {at for at, c in kinds if at is not None and (c.numeric or c.kind in ("date", "datetime"))}
        splitter = Splitter(layout, numbers, quotes_meant=part.contract.delivery.quote is not None)
        load_records(part, splitter.records(lines, count), layout.header, match, layout.delimiter, self.advice)


def _refuse_bad_header(text: Text, layout: Layout, names: Names, match: Match) -> None:
    if any("\0" in name for name in layout.header):
        raise Unreadable(f"has a NUL byte in its header, on line {layout.line:,}. Ask for the file again.")
    line = layout.line if layout.line > limits.HEADER_LINES else None
    if not line and match.found < min(2, len(names.columns)):
        line = far_header(text.head(FAR_LINES), layout, names)
    if line:
        raise Unreadable(
            f"has its header on line {line:,}, and the limit is {limits.HEADER_LINES - 1} lines above the header."
            " Ask for the table alone."
        )


def _records_at(text: Text, dialect: Dialect, numbers: Collection[int]) -> dict[int, str]:
    """The whole text of the records that start on those lines, without their last line end."""
    wanted, texts = set(numbers), {}
    lines = text.numbered(min(wanted)) if wanted else iter([])
    for number, line in lines:
        if number in wanted:
            taken = [line]
            with suppress(csv.Error):
                next(dialect.read(chain([line], _noting(lines, taken))))
            texts[number] = "".join(taken).rstrip("\r\n")
        if len(texts) == len(wanted):
            break
    return texts


def _noting(lines: Iterator[tuple[int, str]], taken: list[str]) -> Iterator[str]:
    for _, line in lines:
        taken.append(line)
        yield line


def _load_lines(part: Part, text: Text, layout: Layout, match: Match, advice: str) -> bool:
    """Load the file if each of its lines is a record."""
    dialect = layout.dialect
    if not text.regular or dialect.spaced or layout.strays:
        return False
    if dialect.quote == '"' and not text.has_quotes:
        dialect = replace(dialect, quote=None)
    source = f"(SELECT text, {_split(dialect)} AS fields, NULL::VARCHAR AS fault FROM {text.relation})"
    try:
        part.append_in_order(select_fields(source, layout.header, match, layout.skip > 0, advice), text.line_count)
    except duckdb.InvalidInputException:
        return False
    part.drop_lines(layout.skip)
    return True


def _split(dialect: Dialect) -> str:
    """SQL for a line's fields. It raises on the first line that is not a whole, well-quoted record without escapes."""
    line, delimiter = "text", dialect.delimiter
    if len(delimiter) > 1:
        line, delimiter = f"replace(text, {sql.text(delimiter)}, '{UNUSED}')", UNUSED
    refuse = "error('not one record a line')"
    fields = f"string_split({line}, {sql.text(delimiter)})"
    if dialect.quote:
        quote = sql.text(dialect.quote)
        fields = (
            f"CASE WHEN text IS NULL OR NOT contains(text, {quote}) THEN {fields}"
            f" {_quoted_cases(line, delimiter, dialect.quote)} ELSE {refuse} END"
        )
    signs = [UNUSED + overlap for overlap in dialect.overlaps] + ([dialect.escape] if dialect.escape else [])
    unclear = " OR ".join(f"contains({line}, {sql.text(sign)})" for sign in signs)
    return f"CASE WHEN {unclear} THEN {refuse} ELSE {fields} END" if signs else fields


def _quoted_cases(line: str, delimiter: str, quote: str) -> str:
    """SQL's `WHEN … THEN …` for a line that needs none of its quotes, and for one that does."""
    between, around = (rf"\x{{{ord(character):x}}}" for character in (delimiter, quote))
    literal, mark, bare = sql.text(delimiter), sql.text(quote), f"[^{around}{between}]*"

    def made_of(quoted: str) -> str:
        field = f"(?:{around}{quoted}{around}|{bare})"
        return f"regexp_full_match({line}, '{field}(?:{between}{field})*')"

    needless = f"WHEN {made_of(bare)} THEN string_split(replace({line}, {mark}, ''), {literal})"
    if delimiter in (" ", UNUSED):
        return needless
    # Cut at its quotes, a line's even pieces are inside them, and an empty odd piece is a doubled quote.
    pieces = (
        f"list_transform(string_split(' ' || text || ' ', {mark}), lambda piece, i: CASE WHEN i % 2 = 0 THEN piece"
        f" WHEN piece = '' THEN {mark} ELSE replace(piece, {literal}, '{UNUSED}') END)"
    )
    needed = made_of(f"(?:[^{around}]|{around}{around})*")
    return f"{needless} WHEN {needed} THEN string_split(array_to_string({pieces}, '')[2:-2], '{UNUSED}')"


class Splitter:
    """Python's strict parser, keeping each record's line and text."""

    def __init__(self, layout: Layout, numbers: Collection[int], quotes_meant: bool) -> None:
        self.layout = layout
        self._numbers, self._quotes_meant = numbers, quotes_meant
        # The first line of the record at hand, and how many lines have been read in all.
        self._line, self._count = layout.skip + 1, 0
        self._taken: list[str] = []
        # Of the records that span lines: how many plainly are one, and the line and height of each other.
        self._values_across_lines = 0
        self._suspects: list[tuple[int, int]] = []

    def records(self, lines: Iterator[tuple[int, str]], count: int) -> Iterator[Record]:
        """Of `count` numbered lines, which may leave out whole records."""
        layout, taken, width = self.layout, self._taken, len(self.layout.header)
        names = {name.strip(AROUND_NAMES).lower() for name in layout.header}
        for line, text in layout.strays.items():
            yield [line, ABOVE_HEADER, text]
        reader = layout.dialect.read(self._lines(lines))
        while True:
            try:
                fields = next(reader)
            except StopIteration:
                break
            except UnclearDelimiter:
                yield [self._line, UNCLEAR_DELIMITER, self._record_text()]
            except csv.Error as error:
                if len(taken) > 1 or not self._ends_with_its_line():
                    raise self._unclosed() from error
                yield [self._line, misquoted(self._record_text(), layout), self._record_text()]
            else:
                if len(taken) > 1:
                    self._question_quotes(fits=len(fields) == width)
                is_row = len(fields) == width and fields[0].strip(AROUND_NAMES).lower() not in names
                yield [self._line, None if fields else EMPTY, None if is_row else self._record_text(), *fields]
            self._count += len(taken)
            taken.clear()
        if self._count != count:
            raise RuntimeError(f"{count:,} lines were counted, but {self._count:,} were read.")
        # Among many values that span lines, one looks like rows by chance.
        if 20 * len(self._suspects) > self._values_across_lines:
            raise Unreadable(swallowed(*self._suspects[0]))

    def _lines(self, lines: Iterator[tuple[int, str]]) -> Iterator[str]:
        taken, size = self._taken, 0
        for number, line in lines:
            self._line, size = (self._line, size + len(line)) if taken else (number, len(line))
            if size > limits.RECORD_SIZE:
                raise self._unclosed(f" within {limits.size(limits.RECORD_SIZE)}, the limit for one record")
            taken.append(line)
            yield line

    def _record_text(self) -> str:
        return "".join(self._taken).rstrip("\r\n")

    def _ends_with_its_line(self) -> bool:
        """With its quotes in pairs, a line ends where it seems to, whatever they mean."""
        line, dialect = self._record_text(), self.layout.dialect
        if dialect.escape:
            line = re.sub(re.escape(dialect.escape) + ".", "", line)
            if line.endswith(dialect.escape):
                return False
        return line.count(dialect.quote or '"') % 2 == 0

    def _question_quotes(self, fits: bool) -> None:
        dialect, width, lines = self.layout.dialect, len(self.layout.header), self._taken
        if not fits and width > 1 and all(line.count(dialect.delimiter) >= width - 1 for line in lines):
            raise self._unclosed()
        if (fits and self._quotes_meant) or not swallows_rows(lines, dialect, width, self._numbers):
            self._values_across_lines += fits
        elif fits and surely_rows(lines, dialect, width, self._numbers):
            raise Unreadable(swallowed(self._line, len(lines)))
        elif fits:
            self._suspects.append((self._line, len(lines)))
        else:
            raise self._unclosed()

    def _unclosed(self, how: str = "") -> Unreadable:
        return Unreadable(unclosed(self._line, how, self._taken, self.layout.dialect))
