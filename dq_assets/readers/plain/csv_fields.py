"""CSV files whose delimiter and quote are single characters, and that have no escapes."""

from collections.abc import Iterator
from functools import partial

from dq_assets.readers.fields import AROUND_NAMES, extra_positions, may_be_header
from dq_assets.readers.header import Layout
from dq_assets.readers.names import Match
from dq_assets.readers.plain.lines import Grammar, Lines
from dq_assets.readers.plain.text_files import SAMPLE_ROWS, Fields, PlainText
from dq_assets.readers.table import LineCells
from dq_assets.readers.text import Text


def plain_csv(text: Text, layout: Layout, match: Match) -> PlainText | None:
    dialect, header = layout.dialect, layout.header
    signs = dialect.delimiter + (dialect.quote or "")
    if not text.regular or dialect.spaced or dialect.escape or layout.strays or len(dialect.delimiter) > 1:
        return None
    if not signs.isascii() or any(sign.isalnum() or sign in " -" for sign in signs):
        return None
    named = [at for at, name in enumerate(header) if name.strip()]
    # A line of blanks is no record.
    filled = " ".join(f"WHEN f{at} >= '!' THEN true" for at in range(min(len(header), 20)))
    form = Fields(
        Grammar(dialect.delimiter, len(header), dialect.quote or ""),
        cells=tuple(None if at is None else f"f{at}" for at in match.positions),
        extra=tuple((name, f"f{at}") for name, at in extra_positions(match).items()),
        sound=f"CASE {filled} END",
        heading=may_be_header(header, f"f{named[1]}") if len(named) > 1 else "false",
        names=tuple(name.strip(AROUND_NAMES).lower() for name in header),
    )
    return PlainText.of(form, Lines(text, form.grammar, layout.skip), partial(_sample, text, layout, match))


def last_row(text: Text, layout: Layout, match: Match) -> LineCells | None:
    """Of a file whose lines are all plain. None if it is too long to have been read."""
    number, line = next((pair for pair in text.tail() if pair[1]), (0, ""))
    return (number, _cells(next(layout.dialect.read([line])), match)) if number > 1 else None


def _sample(text: Text, layout: Layout, match: Match) -> Iterator[list[str | None]]:
    rows = layout.dialect.read(text.head(layout.skip + SAMPLE_ROWS)[layout.skip :], strict=False)
    return (_cells(fields, match) for fields in rows if len(fields) == len(layout.header))


def _cells(fields: list[str], match: Match) -> list[str | None]:
    return [None if at is None else fields[at] or None for at in match.positions]
