"""CSV, with any delimiter.

DuckDB's own CSV parser can lose rows, so it is only asked for lines. Where each line is one record, SQL splits
them. Any other file goes through Python's strict parser.
"""

import csv
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import duckdb

from dq_assets.engines import sql
from dq_assets.readers import limits
from dq_assets.readers.fields import ABOVE_HEADER, Record, describe, load_records, select_fields
from dq_assets.readers.header import SAMPLE_LINES, Layout, find_layout, headless_layout
from dq_assets.readers.model import Loaded, Unreadable
from dq_assets.readers.names import Match, Names
from dq_assets.readers.table import Part
from dq_assets.readers.text import UNUSED, Text
from dq_assets.readers.totals import set_totals_aside

STRAY_QUOTE = 'A quoted field has a quote that is not doubled (""), or text after its closing quote.'


def load_delimited(part: Part, text: Text, names: Names) -> Loaded | None:
    delivery, head = part.contract.delivery, text.head(SAMPLE_LINES)
    if not delivery.header:
        layout: Layout | None = headless_layout(head, names.columns, delivery.delimiter)
    else:
        layout = find_layout(head, names, delivery.delimiter)
    if layout is None:
        if any(line.strip(" \t\r\n,;|\x1a") for line in islice(text.lines(), len(head), None)):
            raise Unreadable(f"has no header in its first {limits.HEADER_LINES} lines. Ask for the table alone.")
        return None
    match = names.match(layout.header)
    splitter = Splitter(text, layout)
    if not _load_lines(part, text, layout, match):
        load_records(part, splitter.records(), layout.header, match, layout.delimiter)
    set_totals_aside(part, lambda line: next(islice(text.lines(), line - 1, None)).rstrip("\r\n"))
    return replace(describe(part, names, match), delimiter=layout.delimiter, doubt=splitter.doubt)


def _load_lines(part: Part, text: Text, layout: Layout, match: Match) -> bool:
    """Load the file if each of its lines is a record."""
    if not text.regular or layout.spaced or layout.strays:
        return False
    fields = _split(layout.delimiter) if text.has_quotes else f"string_split(text, {sql.text(layout.delimiter)})"
    source = f"(SELECT text, {fields} AS fields, NULL::VARCHAR AS fault FROM {text.relation})"
    try:
        part.append_in_order(select_fields(source, layout.header, match, layout.skip > 0), text.line_count)
    except duckdb.InvalidInputException:
        return False
    part.drop_lines(layout.skip)
    return True


def _split(delimiter: str) -> str:
    """SQL for a line's fields. It raises on the first line that is not a whole, well-quoted record."""
    literal, escaped = sql.text(delimiter), rf"\x{{{ord(delimiter):x}}}"
    bare = f'[^"{escaped}]*'

    def made_of(field: str) -> str:
        return f"regexp_full_match(text, '(?:{field})(?:{escaped}(?:{field}))*')"

    # Cut at its quotes, a line's even pieces are inside them, and an empty odd piece is a doubled quote.
    pieces = (
        f"""list_transform(string_split(' ' || text || ' ', '"'), lambda piece, i: CASE WHEN i % 2 = 0 THEN piece"""
        f""" WHEN piece = '' THEN '"' ELSE replace(piece, {literal}, '{UNUSED}') END)"""
    )
    needless, needed = made_of(f'"{bare}"|{bare}'), made_of(f'"(?:[^"]|"")*"|{bare}')
    unquoted = (
        f"""CASE WHEN text IS NULL OR NOT contains(text, '"') THEN string_split(text, {literal})"""
        f""" WHEN {needless} THEN string_split(replace(text, '"', ''), {literal})"""
    )
    if delimiter != " ":
        unquoted += f" WHEN {needed} THEN string_split(array_to_string({pieces}, '')[2:-2], '{UNUSED}')"
    return unquoted + " ELSE error('not one record a line') END"


class Splitter:
    """Python's strict parser, keeping each record's line and text."""

    def __init__(self, text: Text, layout: Layout) -> None:
        self.text, self.layout = text, layout
        self.doubt: str | None = None
        self._line = layout.skip + 1
        self._taken: list[str] = []

    def records(self) -> Iterator[Record]:
        layout, taken, width = self.layout, self._taken, len(self.layout.header)
        for line, text in layout.strays.items():
            yield [line, ABOVE_HEADER, text]
        reader = csv.reader(self._lines(), delimiter=layout.delimiter, skipinitialspace=layout.spaced, strict=True)
        while True:
            try:
                fields = next(reader)
            except StopIteration:
                break
            except csv.Error as error:
                # With its quotes in pairs, a line ends where it seems to, whatever they mean.
                if len(taken) > 1 or taken[0].count('"') % 2:
                    raise self._unclosed() from error
                yield [self._line, STRAY_QUOTE, self._record_text()]
            else:
                if len(taken) > 1:
                    self._question_quotes(fits=len(fields) == width)
                yield [self._line, None, None if len(fields) == width else self._record_text(), *fields]
            self._line += len(taken)
            taken.clear()
        if self._line - 1 != self.text.line_count:
            raise RuntimeError(f"{self.text.line_count:,} lines were counted, but {self._line - 1:,} were read.")

    def _lines(self) -> Iterator[str]:
        taken, size = self._taken, 0
        for line in islice(self.text.lines(), self.layout.skip, None):
            size = size + len(line) if taken else len(line)
            if size > limits.RECORD_SIZE:
                raise self._unclosed(f" within {limits.size(limits.RECORD_SIZE)}, the limit for one record")
            taken.append(line)
            yield line

    def _record_text(self) -> str:
        return "".join(self._taken).rstrip("\r\n")

    def _question_quotes(self, fits: bool) -> None:
        """Two stray quotes make one field of all the rows between them, which is valid CSV."""
        delimiters = len(self.layout.header) - 1
        if not delimiters or any(line.count(self.layout.delimiter) < delimiters for line in self._taken):
            return
        if not fits:
            raise self._unclosed()
        if self.doubt is None and delimiters * (len(self._taken) - 1) >= 4:
            self.doubt = (
                f"has a quoted field from line {self._line:,} to {self._line + len(self._taken) - 1:,}, and each of"
                " those lines looks like a row. They were read as one. Check that the quotes are meant."
            )

    def _unclosed(self, how: str = "") -> Unreadable:
        return Unreadable(
            f"has a quote in the record on line {self._line:,} that is not closed{how}, so the records after it"
            ' cannot be told apart. Ask for the file again, with quotes inside values doubled ("").'
        )
