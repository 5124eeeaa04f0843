"""A total in the first row, where reports of advertising and video platforms put it.

Nothing sets such a row apart but its numbers, so it must add up, and say nothing else of its own.
"""

import re
from itertools import islice
from typing import NamedTuple

from dq_assets.contract.naming import fold, names_an_id
from dq_assets.engines import duck
from dq_assets.readers import currencies, numerals
from dq_assets.readers.adding import MOST_SUMS, is_figure, rounding, was_added
from dq_assets.readers.spelling import cell_text, matches
from dq_assets.readers.table import EMPTY, ERASED, Part
from dq_assets.readers.top_rows import Top, has_letters, is_date
from dq_assets.readers.totals import LABEL, TextsAt, set_totals_aside

_ADVICE = "Ask for the rows alone, or set `delivery.ignore_lines: [first_total]`."
FIRST_TOTAL = (
    f"The line is a total of the rows below it. {_ADVICE} If it is data, list its label in the column's `allowed`."
)
FIRST_UNLABELLED = f"The line has no label, and holds the sum of the rows below it. {_ADVICE}"
# Below so many rows, a number that is only near their sum is no chance either.
MANY_ROWS = 10
_BLANK = {"", "-", "--", "–", "—"}
_ALL = re.compile(r"(?i)all|alle|overall|totals?:.*|(?:all|total) (\w{3,}?)(?:ies|e?s)?")


class _Column(NamedTuple):
    """The first row's number, and those below it."""

    number: float
    total: float
    # Those that are not zero.
    terms: int
    least: float
    most: float
    # Lines and cells whose number cannot be read.
    unread: int
    erased: int

    def adds_up(self, labelled: bool) -> bool:
        over = self.number - self.total
        if self.erased and (over > 0 or self.least < 0):
            return True
        # A platform's own total may count rows that the report leaves out, and each person only once.
        if labelled and self.terms >= MANY_ROWS and self.least >= 0 and self.number > 2 * self.most:
            return True
        slack = self.unread * self.most + labelled * 0.02 * abs(self.total) if self.terms >= MANY_ROWS else 0
        return -rounding(self.terms) <= over <= rounding(self.terms) + max(slack, 0)


def set_first_total_aside(part: Part, texts_at: TextsAt, top: Top) -> None:
    if not top.rows:
        return
    line, *others = top.rows
    blank = {*_BLANK, *part.contract.delivery.null_values}
    cells = {at: cell for at, field in enumerate(top.rows[line]) if (cell := field.strip()) not in blank}
    labels = [at for at, cell in cells.items() if is_label_of_all(cell, top.header[at])]
    if not labels and len(cells) == len(top.header):
        return
    # The last row may be the total again.
    below = [top.rows[other] for other in others if other not in part.erased]
    below = below[:-1] or below
    gaps = [at for at in range(len(top.header)) if at not in cells and all(r[at].strip() not in blank for r in below)]
    if not (labels or gaps) or any(_is_its_own(top, at, cells[at], below) for at in cells.keys() - labels):
        return
    places = {at: position for position, at in enumerate(top.positions) if at is not None}
    if any(_is_a_value(part, line, places[at], cells[at]) for at in labels if at in places):
        return
    numbers = {places[at]: cell for at, cell in cells.items() if at in places and is_figure(part, places[at], cell)}
    if not numbers or not part.records_between(line, line):
        return
    # What stands before the missing label names the row, unless it is a date or a sum.
    leading = [] if labels else [places.get(at) for at, cell in cells.items() if at < gaps[0] and not is_date(cell)]
    for last in (None, part.last_record()):
        columns = _columns(part, line, dict(islice(numbers.items(), MOST_SUMS)), last and last[0])
        if _is_total(columns, bool(labels), leading):
            part.set_malformed({line: FIRST_TOTAL if labels else FIRST_UNLABELLED}, texts_at([line]))
            if last:
                set_totals_aside(part, texts_at)
            return


def may_be_a_total(fields: list[str], header: list[str], nulls: list[str]) -> bool:
    """For a first row, whatever the rows below it."""
    cells = zip(map(str.strip, fields), header, strict=False)
    return any(cell in _BLANK or cell in nulls or is_label_of_all(cell, name) for cell, name in cells)


def is_label_of_all(cell: str, name: str) -> bool:
    """`All campaigns` is one below `Campaign name`. `All Saints` and `Total Wine` are not."""
    found = _ALL.fullmatch(cell[:100].strip("()<>[]* ").replace("_", " "))
    return bool(LABEL.fullmatch(cell[:100]) or (found and fold(found[1] or "") in fold(name)))


def _is_its_own(top: Top, at: int, cell: str, below: list[list[str]]) -> bool:
    """Whether the cell is one that no total has: an id, as an order shares with its lines, or words of its own."""
    if is_date(cell):
        return False
    shared = all(row[at].strip() == cell for row in below)
    if has_letters(cell) and not currencies.beside(cell):
        return not shared or bool(re.fullmatch(r"\S*[0-9]\S*", cell))
    return names_an_id(top.header[at]) or (shared and len(below) > 1 and bool(re.fullmatch("[0-9]{3,}", cell)))


def _is_a_value(part: Part, line: int, position: int, label: str) -> bool:
    """Statistics have a row of `All` for each group."""
    if label in map(str, [*part.contract.columns.values()][position].allowed or []):
        return True
    again = f"SELECT count(*) FROM {part.table} WHERE {part.rows} AND trim(c{position}) = ? AND _line > ? AND _line < ?"
    last = part.last_record()
    return bool(part.connection.execute(again, [label, line, last[0] if last else 0]).fetchall()[0][0])


def _columns(part: Part, line: int, numbers: dict[int, str], twin: int | None) -> dict[int, _Column]:
    """With a `twin`, the line that may be the total again, only the columns in which it has the same number."""
    nulls, mark = part.contract.delivery.null_values, part.contract.delivery.decimal
    money = {at: sign for at, cell in numbers.items() if (sign := currencies.beside(cell))} | part.contract.currencies
    marks = numerals.settle(part.connection, part.table, [*numbers], nulls, mark, money)
    rest, values, figures = f"_line > {line} AND _line <> {twin or 0}", [], []
    for at in numbers:
        text, n = cell_text(f"c{at}", [*nulls, *_BLANK]), f"n{at}"
        # Where nothing shows what `1,234` is, it adds up as a thousand.
        grouped = f"CASE WHEN {matches(text, '[0-9]+[.,][0-9]{3}')} THEN regexp_replace({text}, '[.,]', '') END"
        values.append(f"TRY_CAST(coalesce({marks.plain(at, text)}, {grouped}) AS DOUBLE) AS {n}")
        unread = f"{n} IS NULL AND ({text} IS NOT NULL OR _malformed <> '{EMPTY}')"
        figures.append(
            f"[max({n}) FILTER (_line = {twin or line}), max({n}) FILTER (_line = {line}), sum({n}) FILTER ({rest}),"
            f" count(*) FILTER ({rest} AND {n} <> 0), min({n}) FILTER ({rest}), max({n}) FILTER ({rest}),"
            f" count(*) FILTER ({rest} AND {unread} AND _line < last),"
            f" count(*) FILTER (_malformed = '{ERASED}' OR {was_added(part, [at])})]"
        )
    last = "max(_line) FILTER (_malformed IS NULL) OVER () AS last"
    rows = f"SELECT *, {', '.join(values)}, {last} FROM {part.table} WHERE {part.rows}"
    found = zip(numbers, duck.row(part.connection, f"SELECT {', '.join(figures)} FROM ({rows})"), strict=True)
    return {at: _Column(*(figure or 0 for figure in own)) for at, (again, *own) in found if own[0] and own[0] == again}


def _is_total(columns: dict[int, _Column], labelled: bool, leading: list[int | None]) -> bool:
    """Small whole numbers add up by chance. Beside the sums there may be averages, and counts of distinct people."""
    sums = {at: column for at, column in columns.items() if column.adds_up(labelled)}
    telling = [column for column in sums.values() if column.number % 1 or abs(column.number) >= 10]
    terms = sum(column.terms + column.erased for column in telling)
    others = [column for at, column in columns.items() if at not in sums]
    plain = not others or len(telling) > 1 or any(c.number % 1 or abs(c.number) >= 1000 for c in telling)
    if labelled:
        return terms >= 3 and (plain or all(c.least <= c.number <= c.most for c in others))
    possible = all(c.least <= c.number <= max(c.total, c.most) for c in others)
    return terms >= 4 and plain and possible and sums.keys() >= {*leading}
