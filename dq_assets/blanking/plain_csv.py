"""The short way for a plain CSV file, whose bytes show that no row is read in another way for the loss of some.

The readers settle some things by a file's other rows: a decimal mark, the order of day and month, a total, a note, a
broken line. None of that arises where each line is one row, each number and time has its one standard spelling, and
the first and last rows are full. Any other file is read before and after, by `Proof`.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from dq_assets.blanking.job import Job, Piece
from dq_assets.blanking.text_file import TextFile, parts_of
from dq_assets.contract import Column, Contract
from dq_assets.engines import sql
from dq_assets.readers.casts.times import CANONICAL
from dq_assets.readers.control_records import usual_label
from dq_assets.readers.formats import stated_format, text_format
from dq_assets.readers.header import SAMPLE_LINES, Layout, find_layout
from dq_assets.readers.model import Unreadable
from dq_assets.readers.summary_records import may_summarise
from dq_assets.readers.text import Text, decode
from dq_assets.readers.top_rows import Top
from dq_assets.readers.total_labels import may_be_grouped

# With a semicolon between the fields, a number's comma may be decimal.
_DELIMITERS = (",", "\t", "|")


def blank_plain_csv(job: Job, piece: Piece, file: TextFile, found: set[int]) -> Path | None:
    """Give the file with empty fields on its erased lines, or None if it is not plain. `found` lines have a value."""
    delivery, erased = job.contract.delivery, job.erased(piece)
    if file.codec != "utf-8" or file.failed or not found or not found <= erased:
        return None
    try:
        text = decode(piece.path, delivery.encoding, job.engine.folder())
        is_csv = text_format(text, stated_format(delivery, piece.name)) == "csv"
        layout = _plain_layout(job, text) if is_csv else None
    except Unreadable:
        return None
    if not (layout and layout.skip < min(erased) and max(erased) < text.line_count):
        return None
    if not (row := _row_pattern(job, layout)):
        return None
    empty, were_empty = layout.delimiter * (len(layout.header) - 1), list[int]()

    def emptied(number: int, lines: Iterator[str]) -> str:
        _, record, end = parts_of(next(lines))
        were_empty.extend([number] * (record == empty))
        return empty + end

    path = file.copy(job.new_path(), erased, emptied)
    lines, others, gaps = job.engine.row(f"""
        SELECT count(*), count(*) FILTER (NOT regexp_full_match(coalesce(text, ''), {sql.text(row)})),
            count(*) FILTER (CASE WHEN text < '!' OR prefix(text, {sql.text(layout.delimiter)})
                THEN regexp_full_match(text, '[\\s\\x1a,|]*') END)
        FROM {text.relation}
    """)
    # The header is the one line that is no row.
    if (lines, others, gaps) != (text.line_count, 1, len(were_empty)):
        return None
    head = [empty + "\n" if n in erased else line for n, line in enumerate(text.head(SAMPLE_LINES), 1)]
    return path if find_layout(head, job.names, delivery) == layout else None


def _plain_layout(job: Job, text: Text) -> Layout | None:
    """The layout, if the header is the first line, and nothing is quoted, escaped or written around the rows."""
    delivery = job.contract.delivery
    if text.has_quotes or text.has_backslashes or text.has_sheet_signs or not text.regular or text.line_count < 3:
        return None
    if (
        delivery.has_control_records
        or delivery.quote not in (None, "none", '"')
        or delivery.escape not in (None, "none")
    ):
        return None
    head, last = text.head(SAMPLE_LINES), next(text.tail(), (0, ""))[1]
    layout = find_layout(head, job.names, delivery) if text.has_final_line_end else None
    if not layout or (layout.line, layout.skip) != (1, 1) or layout.delimiter not in _DELIMITERS:
        return None
    fields = [field.strip() for field in last.split(layout.delimiter)]
    below = (line.rstrip("\r\n").split(layout.delimiter) for line in head[1:])
    top = [*Top.of(layout.header, [], enumerate(below)).rows.values()]
    if layout.dialect.spaced or len(fields) < 2 or len(fields) != len(layout.header) or not top:
        return None
    may_have_totals = "subtotals" in delivery.ignore_lines or may_be_grouped(layout.header, top, fields)
    if may_have_totals or may_summarise(layout.header, top, fields, delivery.null_values):
        return None
    labels = [usual_label("preamble", line.partition(layout.delimiter)[0].strip()) for line in head]
    return None if usual_label("footer", fields[0]) or any(label and label.sure for label in labels) else layout


def _row_pattern(job: Job, layout: Layout) -> str | None:
    """A pattern for the plain rows. There is none unless the file has every column, and some have numbers or times."""
    contract, match, delimiter = job.contract, job.names.match(layout.header), rf"\x{ord(layout.delimiter):02x}"
    fields, typed = [f"[^{delimiter}]*"] * len(layout.header), False
    for position, column in zip(match.positions, contract.columns.values(), strict=True):
        if position is None or match.repeated:
            return None
        if column.numeric or column.temporal:
            if not (spelling := _standard_spelling(contract, column)):
                return None
            nulls = (re.escape(null) for null in contract.delivery.null_values if re.fullmatch("[A-Za-z/]+", null))
            fields[position], typed = f"(?:{'|'.join([spelling, *nulls])})?", True
    return delimiter.join(fields) if typed else None


def _standard_spelling(contract: Contract, column: Column) -> str | None:
    """Three decimals could be thousands, and a local time may come twice. Other rows can settle either."""
    if column.temporal:
        is_sure = not column.format and (column.kind == "date" or contract.zone.utcoffset(None) is not None)
        return CANONICAL[column.kind] if is_sure else None
    most = 0 if column.kind == "integer" else 30 if column.kind == "number" else column.digits[1]
    lengths = [] if contract.delivery.decimal == "," else [n for n in range(1, most + 1) if n != 3]
    return "-?[0-9]{1,15}" + (rf"(?:\.(?:{'|'.join(f'[0-9]{{{n}}}' for n in lengths)}))?" if lengths else "")
