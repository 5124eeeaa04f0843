"""Which `delivery` settings read a delimited file, judged by its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from dq_assets.readers.backslashes import CONTROLS, escapes_in
from dq_assets.readers.dialect import Dialect
from dq_assets.readers.header import SAMPLE_LINES, Layout, locate_header
from dq_assets.readers.stray_quotes import swallows_rows

# An escaped or stray quote may be rare, so it is looked for further down than the header is.
SNIFFED_LINES = 20_000
# A run of the signs that delimiters are made of, or one that is seldom anything else.
_UNUSUAL = re.compile(r"[|~^¦§¬*#;,:!@$%\t\x01-\x08\x1c-\x1f]{2,8}|[~^¦§¬\x01-\x08\x1c-\x1f]")


def sniff(lines: list[str]) -> dict[str, str]:
    """`delimiter`, and `quote` and `escape` where the defaults do not do. Nothing if the lines are blank."""
    layout = _best_delimiter(lines[:SAMPLE_LINES])
    if layout is None:
        return {}
    dialect = _best_quoting(lines, layout)
    settings = {"delimiter": dialect.delimiter}
    if dialect.quote != '"':
        settings["quote"] = dialect.quote or "none"
    if dialect.escape:
        settings["escape"] = dialect.escape
    return settings


def as_yaml(key: str, value: str) -> str:
    """A setting as it is written in a contract, for a message."""
    if value.isprintable() and "'" not in value:
        return f"`delivery.{key}: {value}`" if value == "none" else f"`delivery.{key}: '{value}'`"
    return f'`delivery.{key}: "{value.encode("unicode_escape").decode()}"`'


def _best_delimiter(lines: list[str]) -> Layout | None:
    """The reader's own choice, unless an unusual delimiter explains the lines better."""
    if (best := locate_header(lines, Dialect())) is None:
        return None
    runs = Counter(run for line in lines for run in set(_UNUSUAL.findall(line)))
    for run, _ in runs.most_common(4):
        other = locate_header(lines, Dialect(), [run])
        if other is None or len(other.header) < 2 or not all(map(str.strip, other.header[1:-1])):
            continue
        # A summary above the table may have an empty cell in each line.
        if other.skip < best.skip and not run.strip(best.delimiter):
            continue
        gain = _fitting(lines, other) - _fitting(lines, best)
        # `a||b` splits as evenly at one bar as at two, and leaves a column without a name. `a,,b` means to.
        longer = best.delimiter in run and run.strip(",;\t") and best.delimiter not in "".join(other.header)
        if other.skip <= best.skip and (gain > 0 or (gain == 0 and longer)):
            best = other
    return best


def _fitting(lines: list[str], layout: Layout) -> int:
    """How many records have as many fields as the header, which counts too."""
    width = len(layout.header)
    return 1 + sum(len(row) == width for row in layout.dialect.read(lines[layout.skip :], False)) if width > 1 else 0


def _best_quoting(lines: list[str], layout: Layout) -> Dialect:
    usual, width, body = layout.dialect, len(layout.header), lines[layout.skip :]
    if re.fullmatch(r"'.*'", usual.delimiter.join(layout.header)):
        usual = replace(usual, quote="'")
    text = "".join(body)
    # A file of escapes may split well without `escape` too. `\N` alone is a matter for `null_values`.
    cells = (cell for row in usual.read(body, strict=False) for cell in row if "\\" in cell)
    if "\\" in text and (escaped := escapes_in(cells, usual.delimiter) - {"N"}):
        bare = not _quoted_cells(text, usual) and (escaped & CONTROLS.keys() or usual.delimiter == "\t")
        usual = replace(usual, escape="\\", quote=None if bare else usual.quote)
    if not (broken := _broken_lines(body, usual, width)):
        return usual
    # Where quotes stand around more cells than they spoil, they are meant.
    quotes = [usual.quote, *([None, "'"] if _quoted_cells(text, usual) < broken else [])]
    rivals = [replace(usual, quote=quote, escape=escape) for quote in quotes for escape in (usual.escape, "\\")]
    counts = {rival: _broken_lines(body, rival, width) for rival in dict.fromkeys(rivals)}
    best = min(counts, key=lambda rival: counts[rival])
    return best if 2 * counts[best] <= broken else usual


def _quoted_cells(text: str, dialect: Dialect) -> int:
    quote, delimiter = re.escape(dialect.quote or '"'), re.escape(dialect.delimiter)
    return len(re.findall(rf"(?m)(?:^|{delimiter}){quote}(?:\\{quote}|[^{quote}\n])*{quote}(?={delimiter}|\r?$)", text))


def _broken_lines(lines: list[str], dialect: Dialect, width: int) -> int:
    """How many lines are in records that the gate would not read."""
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    broken, reader = 0, dialect.read(taking())
    while True:
        try:
            fields = next(reader)
            whole = not any(fields) or (len(fields) == width and not swallows_rows(taken, dialect, width))
        except StopIteration:
            return broken
        except csv.Error:
            whole = False
        broken += 0 if whole else len(taken)
        taken.clear()
