"""Subtotals, as `GROUP BY ROLLUP` and pivot tables write them, with a null or a word such as `All` for a label.

One row that looks like a total shows which columns are the labels. The rows that lack the same labels are a level, and
each level of totals has the same sum as the rows that lack none.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dq_assets.contract.naming import names_an_entry, names_an_id
from dq_assets.engines import duck, sql
from dq_assets.readers.adding import MOST_SUMS, is_figure, label_columns, numbers_at, rounding, was_added
from dq_assets.readers.spelling import cell_text, matches
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Cells, Top, is_date, tidied
from dq_assets.readers.totals import MENTION, WORDS, TextsAt

_IF_DATA = "If such lines are data, give the columns of the labels a `pattern`, even `.*`."
_ADVICE = f"To leave totals out, set `delivery.ignore_lines: [subtotals]`. {_IF_DATA}"
ROLLUP = f"The line is a total of other rows, as `GROUP BY ROLLUP` or a pivot table writes it. {_ADVICE}"
MARGIN = f"The line's category is the sum of the other categories, so a sum over the table counts it twice. {_ADVICE}"
MIXED = (
    "The line lacks a label, as the file's subtotals do. Some such lines are rows, and cannot be told from the totals."
    f" Ask for the rows alone. {_IF_DATA}"
)
_PLAIN = rf"(?i)\W*(?:{WORDS}|all|alle|overall|insgesamt|tous|todos|tutti)\W*|\*"
# Such as `All regions`. It is a total's label only if a total has it, since `All Saints` is built alike.
TOTAL_LABEL = rf"{_PLAIN}|\W*(?:all|alle|total|both)[ _][a-z_ ]{{3,30}}\W*"
LEAST_ROWS = 3
MOST_LABELS = 12
# A longer file is searched to its end only if a total's word is among so many lines.
SEARCHED_LINES = 100_000


class _Level(NamedTuple):
    lacks: list[bool]
    size: int
    sums: list[float]
    # How many groups its rows are of, by their other words, and a digest of those.
    groups: int
    digest: int
    # How many different labels its rows have.
    labels: int
    has_erased: bool


def may_be_grouped(header: list[str], rows: list[Cells]) -> bool:
    """Whether the first rows may be a query's groups. Those have no id or time of their own, and no two are alike."""
    columns = [(name, cells) for name, cells in zip(header, zip(*rows, strict=False), strict=False)]
    for name, cells in columns:
        is_time = all(is_date(cell) and ":" in cell for cell in cells)
        if all(cells) and (names_an_entry(name) or is_time) and len({*cells}) > len(cells) / 2:
            return False
    return len({*map(tuple, rows)}) == len(rows)


def set_rollup_aside(part: Part, texts_at: TextsAt, top: Top) -> None:
    nulls = part.contract.delivery.null_values
    if len(top.rows) < LEAST_ROWS or not (last := part.last_record()):
        return
    table = _Table(part, top.in_contracts_order(nulls), last[0], tidied(last[1], nulls))
    for line, cells in table.candidates():
        if found := table.totals_like(line, cells):
            part.set_malformed(found, texts_at(found))
            return


@dataclass
class _Table:
    part: Part
    top: dict[int, Cells]
    last_line: int
    last: Cells

    @cached_property
    def _names(self) -> list[str]:
        return [*self.part.contract.columns]

    @cached_property
    def _texts(self) -> dict[int, list[str]]:
        """The columns whose words may be a total's, each with those that the contract says are data."""
        return label_columns(self.part.contract)

    @cached_property
    def _groupings(self) -> list[int]:
        """The columns that may hold labels, with words and dates before whole numbers."""
        kinds, rows = [column.kind for column in self.part.contract.columns.values()], [*self.top.values(), self.last]
        possible = (at for at, kind in enumerate(kinds) if at in self._texts or kind in ("date", "integer"))
        used = [at for at in possible if any(row[at] and not self._is_word(at, row[at]) for row in rows)]
        return sorted(used, key=lambda at: kinds[at] == "integer")[:MOST_LABELS]

    @cached_property
    def _is_grouped(self) -> bool:
        return may_be_grouped(self._names, [*self.top.values()])

    def _is_word(self, at: int, cell: str) -> bool:
        return at in self._texts and cell not in self._texts[at] and bool(re.fullmatch(TOTAL_LABEL, cell[:50]))

    def _labels(self, cells: Cells) -> list[int]:
        """The columns in which the row has what a total has for a label."""
        return [at for at in self._groupings if not cells[at] or self._is_word(at, cells[at])]

    def candidates(self) -> Iterator[tuple[int, Cells]]:
        """Rows that may be the grandest total, one for each kind of label."""
        rows = {min(self.top): self.top[min(self.top)], self.last_line: self.last}
        rows |= self._inner()
        labels, seen = {line: self._labels(cells) for line, cells in rows.items()}, set()
        # Beside an erased row anything may add up.
        least = max(1, *map(len, labels.values())) if self.part.erased else 1
        for line in sorted(rows, key=lambda line: -len(labels[line])):
            kind = tuple((at, rows[line][at]) for at in labels[line]), line == self.last_line
            if len(labels[line]) >= least and kind not in seen:
                seen.add(kind)
                yield line, rows[line]

    def _inner(self) -> dict[int, Cells]:
        """Rows that lack the most labels."""
        if not (self._is_grouped and self._groupings):
            return {}
        if self.last_line in self.top:
            return self.top
        part, texts = self.part, [at for at in self._groupings if at in self._texts]
        words, plain = ([self._has_word(at, pattern) for at in texts] for pattern in (TOTAL_LABEL, _PLAIN))
        nulls = [f"{self._text(at)} IS NULL" for at in self._groupings]
        lacking, surely = (f"list_sum([{', '.join(each)}]::INTEGER[])" for each in ([*words, *nulls], plain))
        query = f"""
            SELECT _line, [{", ".join(f"c{at}" for at in range(len(self._names)))}] FROM {part.table}
            WHERE {part.rows} AND _malformed IS NULL AND CASE WHEN _line <= ? THEN {" OR ".join([*words, *nulls])} END
            ORDER BY {lacking} DESC, {surely} DESC, _line DESC LIMIT 3"""
        found = part.connection.execute(query, [SEARCHED_LINES]).fetchall()
        if self.last_line > SEARCHED_LINES and any(
            self._is_word(at, row[at] or "") for _, row in found for at in texts
        ):
            found = part.connection.execute(query, [self.last_line]).fetchall()
        return {line: tidied(cells, part.contract.delivery.null_values) for line, cells in found}

    def _text(self, at: int) -> str:
        return cell_text(f"c{at}", self.part.contract.delivery.null_values)

    def _has_word(self, at: int, pattern: str) -> str:
        text = f"trim(c{at})"
        return f"coalesce({matches(text, pattern)} AND {text} NOT IN ({sql.texts(['', *self._texts[at]])}), false)"

    def totals_like(self, line: int, cells: Cells) -> dict[int, str]:
        """By line, why each total is one, if that row is among the grandest."""
        labels = self._labels(cells)
        rest = [at for at, cell in enumerate(cells) if cell and at not in labels]
        ids = [at for at in rest if names_an_id(self._names[at]) or self._names[at] in self.part.contract.identifiers]
        figures = [at for at in rest if at not in ids and is_figure(self.part, at, cells[at])]
        own = [at for at in rest if at not in figures and any(row[at] != cells[at] for row in self.top.values())]
        has_words = any(cells[at] for at in labels)
        # An order's header has the sum of its lines too, and their id.
        may_be_a_row = any(names_an_entry(self._names[at]) for at in ids) or bool(own and not self._is_grouped)
        if not figures or (may_be_a_row and not has_words):
            return {}
        lacking, keys = [self._lacks(at, cells[at]) for at in labels], [at for at in rest if at not in figures]
        if not (has_words or self._is_alone_in_its_group(cells, lacking, own)):
            return {}
        rows_of = f"""(
            SELECT *{numbers_at(self.part, figures[:MOST_SUMS])[1]}, [{", ".join(lacking)}] AS level
            FROM {self.part.table} WHERE {self.part.rows} AND _malformed IS NULL)"""
        levels = self._levels(rows_of, labels, keys, figures[:MOST_SUMS])
        if len(levels) < 2 or any(levels[0].lacks) or not all(levels[-1].lacks):
            return {}
        rows, *totals = levels
        grand, is_alone = totals[-1], sum(level.size for level in totals) == 1
        if not _covers(grand, rows, has_own_words=bool(own), has_words=has_words):
            return {}
        if is_alone and self._is_an_ordinary_total(line, cells, len(rest) == len(figures) and not has_words):
            return {}
        is_sure = "subtotals" in self.part.contract.delivery.ignore_lines or has_words
        reason, chosen = _verdict(levels, is_sure and not is_alone, all(cells[at] for at in labels))
        query = f"SELECT _line FROM {rows_of} WHERE list_contains(?, level) AND NOT {self.part.is_erased}"
        found = self.part.connection.execute(query, [[level.lacks for level in chosen]]).fetchall() if chosen else []
        return {line: reason for (line,) in found}

    def _lacks(self, at: int, label: str) -> str:
        """A SQL condition for the rows that have a total's label in that column, as one has `label`."""
        like = f"trim(c{at}) IS NOT DISTINCT FROM {sql.text(label)}" if label else f"{self._text(at)} IS NULL"
        return f"({like} OR {self._has_word(at, _PLAIN)})" if at in self._texts else like

    def _is_alone_in_its_group(self, cells: Cells, lacking: list[str], own: list[int]) -> bool:
        """Whether the others with its words have labels. It spares a file with ordinary nulls the adding up."""
        part, group = self.part, "".join(f" AND trim(c{at}) = {sql.text(cells[at])}" for at in own)
        query = f"SELECT count(*), count(*) FILTER ({' AND '.join(lacking)}) FROM {part.table} WHERE {part.rows}{group}"
        size, bare = duck.row(part.connection, f"{query} AND _malformed IS NULL")
        return bool(bare == 1 and (size > 1 or part.erased))

    def _is_an_ordinary_total(self, line: int, cells: Cells, has_only_numbers: bool) -> bool:
        """One in the first or the last row, which has rules and a setting of its own."""
        is_named = any(re.search(MENTION, cell) for cell in cells)
        return line == min(self.top) or (line == self.last_line and (is_named or has_only_numbers))

    def _levels(self, rows: str, labels: list[int], keys: list[int], figures: list[int]) -> list[_Level]:
        """Those that lack the fewest labels come first."""
        key, label = (f"hash({', '.join(['0', *(f'c{at}' for at in each)])})" for each in (keys, labels))
        found = self.part.connection.execute(f"""
            SELECT level, count(*), [{", ".join(f"coalesce(sum(n{at}), 0)" for at in figures)}], count(DISTINCT {key}),
                bit_xor(DISTINCT {key}), count(DISTINCT {label}),
                bool_or(bool_or({was_added(self.part, figures)})) OVER ()
            FROM {rows} GROUP BY 1 ORDER BY list_sum(level::INTEGER[]), level
        """)
        return [_Level(*level) for level in found.fetchall()]


def _covers(grand: _Level, rows: _Level, has_own_words: bool, has_words: bool) -> bool:
    """Whether there is one grand total, or one for each group of the rows, such as each day."""
    if grand.size == 1 and (grand.has_erased or not has_own_words):
        return True
    is_same = grand.has_erased or (grand.digest == rows.digest and grand.size <= rows.size)
    return is_same and (has_words or grand.groups == grand.size)


def _verdict(levels: list[_Level], is_sure: bool, has_only_words: bool) -> tuple[str, list[_Level]]:
    """A reason, and the levels that are totals. Few rows and small whole numbers add up by chance, unless `is_sure`."""
    rows, *totals = levels
    grand = totals[-1]

    def adds_up(sums: list[float]) -> bool:
        pairs = zip(sums, grand.sums, strict=True)
        telling = [(n, whole) for n, whole in pairs if whole % 1 or abs(whole) >= (1 if is_sure else 10)]
        return grand.has_erased or any(abs(n - whole) <= rounding(rows.size) for n, whole in telling)

    if not is_sure and (rows.size < LEAST_ROWS or grand.size == rows.size):
        return ROLLUP, []
    if adds_up(rows.sums):
        reason = MARGIN if has_only_words and _are_categories(levels) else ROLLUP
        return reason, [level for level in totals if adds_up(level.sums)]
    # A row whose own label is null is on a level of totals, which then has as much too much as the rows lack.
    mean = [sum(column) / len(levels) for column in zip(*(level.sums for level in levels), strict=True)]
    return MIXED, totals if len(totals) > 1 and adds_up(mean) else []


def _are_categories(levels: list[_Level]) -> bool:
    """Statistics list `Total` beside `Female` and `Male` for each region, and often each sex for all regions too."""
    rows, grand = levels[0], levels[-1]
    if len(grand.lacks) == 1:
        return grand.size > 1 and 2 * rows.labels <= rows.size
    return sum(sum(level.lacks) == 1 for level in levels) > 1
