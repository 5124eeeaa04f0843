"""Subtotals, as `GROUP BY ROLLUP` and pivot tables write them, with a null or a word such as `All` for a label.

One row that looks like a total shows which columns are the labels. The rows that lack the same labels are a level, and
each level of totals has the same sum as the rows that lack none.
"""

import re
from typing import NamedTuple

from dq_assets.contract.naming import names_an_entry, names_an_id
from dq_assets.readers.adding import MOST_SUMS, is_figure, numbers_at, rounding, was_added
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Cells, Top, tidied
from dq_assets.readers.total_labels import Labels, may_be_grouped
from dq_assets.readers.totals import MENTION, TextsAt

_IF_DATA = "If such lines are data, give the columns of the labels a `pattern`, even `.*`."
_ADVICE = f"To leave totals out, set `delivery.ignore_lines: [subtotals]`. {_IF_DATA}"
ROLLUP = f"The line is a total of other rows, as `GROUP BY ROLLUP` or a pivot table writes it. {_ADVICE}"
MARGIN = f"The line's category is the sum of the other categories, so a sum over the table counts it twice. {_ADVICE}"
MIXED = (
    "The line lacks a label, as the file's subtotals do. Some such lines are rows, and cannot be told from the totals."
    f" Ask for the rows alone. {_IF_DATA}"
)
LEAST_ROWS = 3
FILES_SEARCHED = 8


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


def is_worth_a_search(part: Part, header: list[str], rows: list[Cells]) -> bool:
    """A day's files are alike, so after a few that had no totals, only the ends of the others are looked at."""
    is_declared = "subtotals" in part.contract.delivery.ignore_lines
    return is_declared or (len(part.without_totals) < FILES_SEARCHED and may_be_grouped(header, rows))


def set_rollup_aside(part: Part, texts_at: TextsAt, top: Top) -> None:
    nulls = part.contract.delivery.null_values
    if len(top.rows) < LEAST_ROWS or not (last := part.last_record()):
        return
    rows = top.in_contracts_order(nulls)
    is_searched = is_worth_a_search(part, [*part.contract.columns], [*rows.values()])
    labels = Labels(part, rows, last[0], tidied(last[1], nulls), is_searched)
    for line, cells in labels.candidates():
        if found := _totals_like(labels, line, cells):
            part.set_malformed(found, texts_at(found))
            part.without_totals.clear()
            return
    if is_searched:
        part.without_totals.add(part.file)


def _totals_like(labels: Labels, line: int, cells: Cells) -> dict[int, str]:
    """By line, why each total is one, if that row is among the grandest."""
    part, lacking, names = labels.part, labels.lacking(cells), [*labels.part.contract.columns]
    rest = [at for at, cell in enumerate(cells) if cell and at not in lacking]
    ids = [at for at in rest if names_an_id(names[at]) or names[at] in part.contract.identifiers]
    figures = [at for at in rest if at not in ids and is_figure(part, at, cells[at])]
    keys = [at for at in rest if at not in figures]
    own = [at for at in keys if any(row[at] != cells[at] for row in labels.top.values())]
    has_words = any(cells[at] for at in lacking)
    # An order's header has the sum of its lines too, and their id.
    may_be_a_row = any(names_an_entry(names[at]) for at in ids) or bool(own and not labels.is_searched)
    if not (figures and (has_words or (not may_be_a_row and labels.is_alone_in_its_group(cells, own)))):
        return {}
    level = ", ".join(labels.lacks(at, cells[at]) for at in lacking)
    rows = f"""(
        SELECT *{numbers_at(part, figures[:MOST_SUMS])[1]}, [{level}] AS level
        FROM {part.table} WHERE {part.rows} AND _malformed IS NULL)"""
    levels = _levels(part, rows, lacking, keys, figures[:MOST_SUMS])
    if len(levels) < 2 or not _covers(levels[-1], levels[0], bool(own), has_words):
        return {}
    is_alone = len(levels) == 2 and levels[1].size == 1
    # A single total in the first or the last row has rules and a setting of its own.
    is_ordinary = any(re.search(MENTION, cell) for cell in cells) or not (keys or has_words)
    if is_alone and (line == min(labels.top) or (line == labels.last_line and is_ordinary)):
        return {}
    is_sure = not is_alone and (has_words or "subtotals" in part.contract.delivery.ignore_lines)
    reason, chosen = _verdict(levels, is_sure, all(cells[at] for at in lacking))
    query = f"SELECT _line FROM {rows} WHERE list_contains(?, level) AND NOT {part.is_erased}"
    found = part.connection.execute(query, [[level.lacks for level in chosen]]).fetchall() if chosen else []
    return {line: reason for (line,) in found}


def _levels(part: Part, rows: str, labels: list[int], keys: list[int], figures: list[int]) -> list[_Level]:
    """Those that lack the fewest labels come first."""
    key, label = (f"hash({', '.join(['0', *(f'c{at}' for at in each)])})" for each in (keys, labels))
    found = part.connection.execute(f"""
        SELECT level, count(*), [{", ".join(f"coalesce(sum(n{at}), 0)" for at in figures)}], count(DISTINCT {key}),
            bit_xor(DISTINCT {key}), count(DISTINCT {label}), bool_or(bool_or({was_added(part, figures)})) OVER ()
        FROM {rows} GROUP BY 1 ORDER BY list_sum(level::INTEGER[]), level
    """)
    return [_Level(*level) for level in found.fetchall()]


def _covers(grand: _Level, rows: _Level, has_own_words: bool, has_words: bool) -> bool:
    """Whether there is one grand total, or one for each group of the rows, such as each day."""
    if any(rows.lacks) or not all(grand.lacks):
        return False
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
