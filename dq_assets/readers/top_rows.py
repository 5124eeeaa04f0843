"""The first records below a header, split in Python. They show without a query that most files start with a row."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from operator import length_hint

from dq_assets.readers.dialect import Dialect, UnclearDelimiter

Cells = list[str]

TOP_ROWS = 12
_DATE = re.compile(r"[0-9]{1,4}([-./])(?:[0-9]{1,2}|[A-Za-z]{3})\1[0-9]{1,4}(?:[ T].{0,30})?")


@dataclass(frozen=True)
class Top:
    header: list[str]
    # For each of the contract's columns, its position in the header.
    positions: list[int | None]
    # By line, the fields of the records that are as wide as the header and not blank.
    rows: dict[int, list[str]]

    @classmethod
    def of(cls, header: list[str], positions: list[int | None], records: Iterable[tuple[int, list[str]]]) -> "Top":
        fitting = ((line, fields) for line, fields in records if len(fields) == len(header) and any(fields))
        return cls(header, positions, dict(islice(fitting, TOP_ROWS)))

    def in_contracts_order(self, nulls: list[str]) -> dict[int, Cells]:
        rows = self.rows.items()
        return {n: tidied([None if at is None else fields[at] for at in self.positions], nulls) for n, fields in rows}

    def without(self, lines: Iterable[int]) -> "Top":
        return Top(self.header, self.positions, {n: self.rows[n] for n in sorted(self.rows.keys() - lines)})


def tidied(cells: Iterable[str | None], nulls: list[str]) -> Cells:
    """Without padding, and with an empty text for a null."""
    return ["" if cell is None or cell in nulls else cell.strip() for cell in cells]


def numbered_records(lines: list[str], skip: int, dialect: Dialect) -> Iterable[tuple[int, list[str]]]:
    unread, line = iter(lines[skip:]), skip + 1
    with suppress(csv.Error, UnclearDelimiter):
        for fields in dialect.read(unread, strict=False):
            yield line, fields
            line = len(lines) - length_hint(unread) + 1


def is_date(cell: str) -> bool:
    return _DATE.fullmatch(cell) is not None


def has_letters(cell: str) -> bool:
    return re.search(r"[^\W\d_]", cell) is not None
