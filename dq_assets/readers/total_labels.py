"""Rows that have a null or a word such as `All` where the others have a label, and so may be totals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from dq_assets.contract.naming import names_an_entry
from dq_assets.engines import duck, sql
from dq_assets.readers.adding import label_columns
from dq_assets.readers.spelling import cell_text, matches
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Cells, is_date, tidied
from dq_assets.readers.totals import WORDS

_TOTAL = rf"(?i)\W*(?:{WORDS})\W*"
_PLAIN = rf"{_TOTAL}|\W*(?:all|alle|overall|insgesamt|tous|todos|tutti)\W*|\*"
_SURE = "(?:sub[- ]?)?total|(?:zwischen)?summe|gesamt|totaal|totale"
# Such as `All regions`. It is a total's label only if a total has it, since `All Saints` is built alike.
TOTAL_LABEL = rf"{_PLAIN}|\W*(?:all|alle|total|both)[ _][a-z_ ]{{3,30}}\W*|(?:{_SURE})[ :].+|.+ (?:{_SURE})\W?"
_LOOSE = rf"(?i)\W*(?:{WORDS})\b.*|.*\b(?:{WORDS})\W*"
# Beside one total's own labels, the others may have none, plain words, or the likes of `Region total`. They are tried
# in that order, so that `Total Wine` is a row wherever the sums allow it.
OTHER_LABELS = [None, _TOTAL, _LOOSE]
# Databases write these for a null, whether or not a contract lists them.
NULLS = ["NULL", "\\N"]
MOST_LABELS = 12
# A longer file is searched to its end only if a total's word is among so many lines.
SEARCHED_LINES = 100_000


def may_be_grouped(header: list[str], first: list[Cells], last: Cells) -> bool:
    """Whether some rows may be a query's groups. Those do not all have ids or times, and no two are alike."""
    rows = first if last in first else [*first, last]
    for name, cells in zip(header, zip(*rows, strict=False), strict=False):
        is_time = all(is_date(cell) and ":" in cell for cell in cells)
        if all(cells) and (is_time or names_an_entry(name)) and len({*cells}) > len(cells) / 2:
            return False
    return len({*map(tuple, rows)}) == len(rows)


@dataclass
class Labels:
    """Those of one file."""

    part: Part
    top: dict[int, Cells]
    last_line: int
    last: Cells
    # Whether to look beyond the first and the last row.
    is_searched: bool

    @cached_property
    def _texts(self) -> dict[int, list[str]]:
        """The columns whose words may be a total's, each with those that the contract says are data."""
        return label_columns(self.part.contract)

    @cached_property
    def _groupings(self) -> list[int]:
        """The columns that may hold labels, with words and dates before whole numbers."""
        kinds, rows = [column.kind for column in self.part.contract.columns.values()], [*self.top.values(), self.last]
        possible = (
            at
            for at, kind in enumerate(kinds)
            if at in self._texts or kind in ("date", "datetime", "boolean", "integer")
        )
        used = [at for at in possible if any(row[at] and not self._is_word(at, row[at]) for row in rows)]
        return sorted(used, key=lambda at: kinds[at] == "integer")[:MOST_LABELS]

    @property
    def _nulls(self) -> list[str]:
        return [*self.part.contract.delivery.null_values, *NULLS]

    def are_texts(self, positions: list[int]) -> bool:
        return self._texts.keys() >= {*positions}

    def _is_word(self, at: int, cell: str) -> bool:
        return at in self._texts and cell not in self._texts[at] and bool(re.fullmatch(TOTAL_LABEL, cell[:200]))

    def lacking(self, cells: Cells) -> list[int]:
        """The columns in which the row has what a total has for a label."""
        return [at for at in self._groupings if not cells[at] or self._is_word(at, cells[at])]

    def candidates(self) -> Iterator[tuple[int, Cells]]:
        """Rows that may be the grandest total, one for each kind of label."""
        rows = {min(self.top): self.top[min(self.top)], self.last_line: self.last}
        if self.is_searched and self._groupings:
            rows |= self.top if self.last_line in self.top else self._search()
        lacking, seen = {line: self.lacking(cells) for line, cells in rows.items()}, set()
        # Beside an erased row anything may add up.
        least = max(1, *map(len, lacking.values())) if self.part.erased else 1
        for line in sorted(rows, key=lambda line: -len(lacking[line])):
            kind = tuple((at, rows[line][at]) for at in lacking[line]), line == self.last_line
            if len(lacking[line]) >= least and kind not in seen:
                seen.add(kind)
                yield line, rows[line]

    def _search(self, lines: int | None = None) -> dict[int, Cells]:
        """The rows that lack the most labels, among the first `lines`."""
        part, lines, texts = self.part, lines or SEARCHED_LINES, [at for at in self._groupings if at in self._texts]
        worded, plain = ([self._has_word(at, pattern) for at in texts] for pattern in (TOTAL_LABEL, _PLAIN))
        signs = [*worded, *(self.lacks(at, "") for at in self._groupings)]
        lacking, surely = (f"list_sum([{', '.join(each)}]::INTEGER[])" for each in (signs, plain))
        found = part.connection.execute(f"""
            SELECT _line, [{", ".join(f"c{at}" for at in range(len(self.last)))}] FROM {part.table}
            WHERE {part.rows} AND _malformed IS NULL AND CASE WHEN _line <= {lines} THEN {" OR ".join(signs)} END
            ORDER BY {lacking} DESC, {surely} DESC, _line DESC LIMIT 3
        """)
        rows = {line: tidied(cells, self._nulls) for line, cells in found.fetchall()}
        has_word = any(self._is_word(at, cells[at]) for cells in rows.values() for at in texts)
        return self._search(self.last_line) if has_word and lines < self.last_line else rows

    def _has_word(self, at: int, pattern: str) -> str:
        text = f"trim(c{at})"
        return f"coalesce({matches(text, pattern)} AND {text} NOT IN ({sql.texts(['', *self._texts[at]])}), false)"

    def lacks(self, at: int, label: str, also: str | None = None) -> str:
        """A SQL condition for the rows that have that `label` in the column, or one that matches the pattern `also`."""
        text = cell_text(f"c{at}", self._nulls, as_written=True)
        like = f"{text} IS NOT DISTINCT FROM {sql.text(label) if label else 'NULL'}"
        return f"({like} OR {self._has_word(at, also)})" if also and at in self._texts else like

    def is_rare_in_its_group(self, cells: Cells, own: list[int]) -> bool:
        """Whether nearly all other rows with its `own` words have labels. Where nulls are ordinary, they do not."""
        part, lacking = self.part, self.lacking(cells)
        bare = " AND ".join(self.lacks(at, "") for at in lacking)
        group = "".join(f" AND trim(c{at}) = {sql.text(cells[at])}" for at in own)
        rows = f"FROM {part.table} WHERE {part.rows} AND _malformed IS NULL{group}"
        size, alike = duck.row(part.connection, f"SELECT count(*), count(*) FILTER ({bare}) {rows}")
        # A row whose own labels are null is like the total, and so is each of its subtotals.
        return bool(alike <= len(lacking) + 1 and (size > alike or part.erased))
