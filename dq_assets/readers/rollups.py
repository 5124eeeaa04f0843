"""Subtotals, as `GROUP BY ROLLUP` and pivot tables write them, with a null or a word such as `All` for a label.

One row that looks like a total shows which columns are the labels. The rows that lack the same labels are a level, and
each level of totals has the same sum as the rows that lack none.
"""

import re

from dq_assets.contract.naming import names_a_period, names_an_entry, names_an_id, words
from dq_assets.readers import currencies
from dq_assets.readers.adding import MOST_SUMS, is_figure, numbers_at
from dq_assets.readers.levels import Levels
from dq_assets.readers.outlines import outline_totals
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Cells, Top, is_date, tidied
from dq_assets.readers.total_labels import NULLS, OTHER_LABELS, Labels, may_be_grouped
from dq_assets.readers.totals import MENTION, TextsAt

_IF_DATA = "If such lines are data, give the columns of the labels a `pattern`, even `.*`."
_ADVICE = f"To leave totals out, set `delivery.ignore_lines: [subtotals]`. {_IF_DATA}"
ROLLUP = f"The line is a total of other rows, as `GROUP BY ROLLUP` or a pivot table writes it. {_ADVICE}"
MARGIN = f"The line is the sum of the other rows of its group, so a sum over the table counts them twice. {_ADVICE}"
HEAD = f"The line has no label and is the sum of its group's other rows, as a subtotal or a header is. {_ADVICE}"
MIXED = (
    "The line lacks a label, as the file's subtotals do. Some such lines are rows, and cannot be told from the totals."
    f" Ask for the rows alone. {_IF_DATA}"
)
OUTLINE = f"The line is the sum of the rows next to it, as in a compact pivot table. Ask for the rows alone. {_IF_DATA}"
FILES_SEARCHED = 8
_RATIO = re.compile(r"(?i)-?(?:[0-9]+\.[0-9]+%?|[0-9]+%|nan|inf|infinity)")
_DOCUMENTS = {"order", "invoice", "receipt", "voucher", "document", "bill", "entry", "journal", "ref"}
_DOCUMENTS |= {"invoiceno", "orderno"}


def is_worth_a_search(part: Part, header: list[str], first: list[Cells], last: Cells) -> bool:
    """A day's files are alike, so after a few that had no totals, only the ends of the others are looked at."""
    is_declared = "subtotals" in part.contract.delivery.ignore_lines
    return is_declared or (len(part.without_totals) < FILES_SEARCHED and may_be_grouped(header, first, last))


def set_rollup_aside(part: Part, texts_at: TextsAt, top: Top) -> None:
    delivery = part.contract.delivery
    nulls, least = [*delivery.null_values, *NULLS], 2 if "subtotals" in delivery.ignore_lines else 3
    if len(top.rows) < least or not (last := part.last_record()):
        return
    rows, closing = top.in_contracts_order(nulls), tidied(last[1], nulls)
    is_searched = is_worth_a_search(part, [*part.contract.columns], [*rows.values()], closing)
    labels = Labels(part, rows, last[0], closing, is_searched)
    for line, cells in labels.candidates():
        if found := _Candidate(labels, line, cells).totals():
            part.set_malformed(found, texts_at(found))
            part.without_totals.clear()
            return
    if is_searched:
        part.without_totals.add(part.file)


class _Candidate:
    """A row that may be among the grandest totals."""

    def __init__(self, labels: Labels, line: int, cells: Cells) -> None:
        self._labels, self._part, self._line, self._cells = labels, labels.part, line, cells
        self._names = names = [*self._part.contract.columns]
        self._is_declared = "subtotals" in self._part.contract.delivery.ignore_lines
        self._lacking = labels.lacking(cells)
        self._has_words = any(cells[at] for at in self._lacking)
        # What SQL's `GROUPING` gives differs from level to level.
        rest = [at for at, name in enumerate(names) if cells[at] and "grouping" not in words(name)]
        rest = [at for at in rest if at not in self._lacking and not self._says_nothing(at)]
        # The cells that name its group, and those of them that the first rows do not all share.
        self._keys = [at for at in rest if self._is_a_key(at)]
        self._own = [at for at in self._keys if any(row[at] != cells[at] for row in labels.top.values())]
        self._figures = [at for at in rest if at not in self._keys][:MOST_SUMS]

    def _says_nothing(self, at: int) -> bool:
        """A ratio in a column of strings, or a dash in one of numbers, is neither a sum nor the name of a group."""
        cell, column = self._cells[at], self._part.contract.columns[self._names[at]]
        return bool(column.numeric or _RATIO.fullmatch(cell)) and not is_figure(self._part, at, cell)

    def _is_a_key(self, at: int) -> bool:
        name, cell = self._names[at], self._cells[at]
        is_named = names_an_id(name) or names_a_period(name) or name in self._part.contract.identifiers
        return is_named or not is_figure(self._part, at, cell)

    def totals(self) -> dict[int, str]:
        """By line, why each total is one."""
        labels, cells = self._labels, self._cells
        if not self._figures or (self._own and not (self._has_words or labels.is_searched)):
            return {}
        if not (self._has_words or labels.is_rare_in_its_group(cells, self._own)):
            return {}
        money = {at: sign for at in self._figures if (sign := currencies.beside(cells[at]))}
        numbers = numbers_at(self._part, self._figures, money)[1]
        for also in OTHER_LABELS if self._has_words else [None]:
            lacks = {at: labels.lacks(at, cells[at], also) for at in self._lacking}
            levels = Levels(self._part, numbers, lacks, self._keys, self._figures)
            if found := self._verdict(levels):
                return found
        if self._line == labels.last_line and self._has_words and not self._own:
            return dict.fromkeys(outline_totals(levels), OUTLINE)
        return {}

    def _verdict(self, levels: Levels) -> dict[int, str]:
        if not levels.cover_the_rows(bool(self._own)) or (levels.is_one_row and self._is_an_ordinary_total()):
            return {}
        if self._is_a_documents_own(levels) or self._is_said_to_be_data():
            return {}
        may_head_lines = len(levels.totals) == 1 and bool(self._own) and not self._has_words and self._has_names()
        may_head_lines = may_head_lines and not self._closes_a_list()
        # Only a text has a `pattern` with which to say that such lines are data.
        if may_head_lines and not (self._is_declared or self._labels.are_texts(self._lacking)):
            return {}
        is_sure = self._is_declared or (self._has_words and not levels.is_one_row)
        exact = levels.exact(is_sure, in_every_column=may_head_lines)
        if exact and not levels.have_twins:
            is_margin = all(self._cells[at] for at in self._lacking) and levels.are_categories
            return dict.fromkeys(levels.lines(exact), HEAD if may_head_lines else MARGIN if is_margin else ROLLUP)
        mixed = levels.totals if exact else levels.mixed(self._is_declared, in_every_column=may_head_lines)
        return dict.fromkeys(levels.lines(mixed), MIXED) if mixed else {}

    def _is_an_ordinary_total(self) -> bool:
        """A single total in the first or the last row has rules and a setting of its own."""
        is_plain = any(re.search(MENTION, cell) for cell in self._cells) or not (self._keys or self._has_words)
        return self._line == min(self._labels.top) or (self._line == self._labels.last_line and is_plain)

    def _is_said_to_be_data(self) -> bool:
        """Whether it lacks a label that most rows have, in a column with the pattern `.*`."""
        rows, columns = self._labels.top.values(), enumerate(self._part.contract.columns.values())
        lacked = (at for at, column in columns if column.pattern == ".*" and not self._cells[at])
        return not self._is_declared and any(2 * sum(bool(row[at]) for row in rows) >= len(rows) for at in lacked)

    def _closes_a_list(self) -> bool:
        """Whether it is the last row, and lacks the id or the time that makes each of the others an entry."""
        rows = self._labels.top.values()
        return self._line == self._labels.last_line and any(
            _names_a_document(self._names[at]) or any(is_date(row[at]) and ":" in row[at] for row in rows)
            for at in self._lacking
        )

    def _has_names(self) -> bool:
        """Whether it lacks more than a date or a month."""
        rows = [*self._labels.top.values()]
        return not all(names_a_period(self._names[at]) or any(is_date(row[at]) for row in rows) for at in self._lacking)

    def _is_a_documents_own(self, levels: Levels) -> bool:
        """An order's header has the sum of its lines too, and their id. A subtotal may come after them."""
        is_a_document = any(_names_a_document(self._names[at]) for at in self._own)
        is_below = self._line == self._labels.last_line and len(levels.totals) == 1
        return is_a_document and not (self._has_words or self._is_declared or is_below)


def _names_a_document(name: str) -> bool:
    return names_an_entry(name) or words(name) <= _DOCUMENTS
