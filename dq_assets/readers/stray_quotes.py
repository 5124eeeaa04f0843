"""Two stray quotes make one field of all the rows between them, and that is valid CSV.

A value that really spans lines is told from them by splitting its lines as if quotes were text. Swallowed rows
then have the header's number of fields, and cells that suit their columns.
"""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from dq_assets.readers.dialect import Dialect


def swallows_rows(lines: Sequence[str], dialect: Dialect, width: int, numbers: Collection[int] = ()) -> bool:
    """Whether one record's `lines` are rather rows. `numbers` are the positions of numbers, dates and times."""
    if width < 2 or dialect.quote is None or len(lines) < 2:
        return False
    split = [line.rstrip("\r\n").split(dialect.delimiter) for line in lines if line.strip()]
    rows = [cells for cells in split if len(cells) == width]
    # In two columns, the first line of any such record has both fields, so its ends alone show little.
    whole_ends = width > 2 and len(split[0]) == len(split[-1]) == width
    if len(rows) < 2 or not (whole_ends or 2 * len(rows) > len(split)):
        return False
    quote = re.escape(dialect.quote)
    # Only a writer that knows about quotes doubles them in a value, or puts them around one.
    signs = [f".{quote}{quote}|{quote}{quote}.", f"^{quote}.+{quote}$"]
    # Prose has a space after a comma, but seldom as many commas as a row in line after line.
    if dialect.delimiter in (",", ";") and not dialect.spaced and (len(rows) < 5 or len(rows) < len(split)):
        signs.append(r"^ \S")
    written = re.compile("|".join(signs))
    balance = 0
    for cells in rows:
        for position, cell in enumerate(cells):
            if written.search(cell):
                balance -= 1
            elif position in numbers and not _is_outside(cells, position, split, dialect.quote):
                balance += _suits_a_number(cell)
    return balance >= 0


def surely_rows(lines: Sequence[str], dialect: Dialect, width: int, numbers: Collection[int]) -> bool:
    """Whether lines that `swallows_rows` suspects are too much like rows for any value to be so by chance."""
    split = [line.rstrip("\r\n").split(dialect.delimiter) for line in lines if line.strip()]
    rows, quote = [cells for cells in split if len(cells) == width], dialect.quote or '"'
    if len(split[0]) != width or len(split[-1]) != width:
        return False
    # The cells outside the quotes show which columns have numbers, even under a contract of strings.
    ends = [(cells, at) for cells in (split[0], split[-1]) for at in range(width)]
    shown = {at for cells, at in ends if _suits_a_number(cells[at]) > 0 and _is_outside(cells, at, split, quote)}
    suiting = sum(
        _suits_a_number(cells[at])
        for cells in rows
        for at in shown.union(numbers)
        if not _is_outside(cells, at, split, quote)
    )
    ids = [int(cells[0]) for cells in rows if re.fullmatch("[0-9]{1,18}", cells[0])]
    counts_up = len(ids) == len(rows) and all(after == before + 1 for before, after in pairwise(ids))
    return counts_up or suiting >= (2 if len(rows) > 2 else 3) or len(split) == len(rows) >= 5


def _is_outside(cells: list[str], position: int, split: list[list[str]], quote: str) -> bool:
    """A cell before the opening quote or after the closing one is the same in both readings, so it shows nothing."""
    if cells is split[0]:
        return not any(quote in cell for cell in cells[: position + 1])
    return cells is split[-1] and not any(quote in cell for cell in cells[position:])


def _suits_a_number(cell: str) -> int:
    """1 if it does, -1 if it does not, and 0 for what may be a null."""
    if re.fullmatch(r"(?i)\W*(n/?a|null|none|nan|N)?\W*", cell):
        return 0
    return 1 if 2 * len(re.findall(r"\d", cell)) >= len(re.findall(r"\w", cell)) else -1
