"""Lines that give the average, the least or the like of other rows, as below a sheet or in a pivot table of means.

The lines that are labelled alike are judged together, each against the rows that have its other cells.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from dq_assets.contract.naming import names_a_period, names_an_id, words
from dq_assets.engines import duck, sql
from dq_assets.readers import currencies
from dq_assets.readers.adding import is_figure, label_columns, numbers_at, rounding, was_added
from dq_assets.readers.average_labels import GRADES, MEAN, OF_ALL, STATISTICS, SUMMARY_LABEL, has_label, meaning
from dq_assets.readers.first_total import is_label_of_all
from dq_assets.readers.spelling import cell_text, matches
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Cells, Top, tidied
from dq_assets.readers.total_labels import NULLS, may_be_grouped
from dq_assets.readers.totals import MENTION, TextsAt

_ADVICE = (
    "To leave such lines out, set `delivery.ignore_lines: [averages]`. If they are data, give the column of the label a"
    " `pattern`, even `.*`."
)
AVERAGE = f"The line is an average or another statistic of the file's rows. {_ADVICE}"
GROUP_AVERAGE = f"The line seems to be an average of the other rows of its group. {_ADVICE}"
MAY_BE_AVERAGE = f"The line's label and numbers suggest an average of the file's rows, perhaps weighted. {_ADVICE}"
MOST_FIGURES, MOST_KINDS = 6, 30
# So many lines of notes or totals may stand between such a line and the file's end.
CLOSING_LINES = 10
# One number lies among others by chance. So many do not, under the same label.
LEAST_AMONG = 4
# In such a column, each label names another figure.
_NAMES_STATISTICS = {"stat", "statistic", "metric", "measure", "agg", "aggregate", "aggregation", "indicator"}
_PERCENT = re.compile(r"-?[0-9][0-9.,]* ?%")


class _Column(NamedTuple):
    """A line's number, and the statistics of its group's."""

    number: float
    statistics: dict[str, float]

    @property
    def _margin(self) -> float:
        """The line and the rows may each have been rounded."""
        places = next((n for n in range(6) if abs(round(self.number, n) - self.number) < 1e-9), 6)
        return 10.0**-places if places else 0.5

    def equals(self, statistic: str) -> bool:
        margin = 1e-9 if statistic in ("min", "max", "count") else self._margin
        return abs(self.number - self.statistics[MEAN if statistic == OF_ALL else statistic]) <= margin

    @property
    def is_telling(self) -> bool:
        return self.statistics["max"] - self.statistics["min"] > 20 * self._margin

    @property
    def is_among(self) -> bool:
        return self.statistics["min"] < self.number < self.statistics["max"]

    @property
    def is_possible(self) -> bool:
        """Beside the averages there may be counts of distinct people."""
        return self.statistics["min"] <= self.number <= max(self.statistics["max"], self.statistics["sum"])

    @property
    def is_a_sum(self) -> bool:
        count = int(self.statistics["count"])
        return count > 1 and bool(self.number) and abs(self.number - self.statistics["sum"]) <= rounding(count)


@dataclass(frozen=True)
class _Line:
    number: int
    cells: Cells
    group: tuple[str, ...]
    columns: list[_Column]


class _Kind(NamedTuple):
    statistic: str
    # Where its label is, if it has one, and the cells that name its group.
    label: int | None
    keys: tuple[int, ...]


def may_have_averages(first: list[Cells], last: Cells) -> bool:
    return any(map(has_label, [*first, last]))


def set_averages_aside(part: Part, texts_at: TextsAt, top: Top) -> Top:
    """Mark such lines as malformed, and give the first rows without them."""
    nulls = [*part.contract.delivery.null_values, *NULLS]
    if len(top.rows) < 3 or not label_columns(part.contract) or not (last := part.last_record()):
        return top
    first, closing = [*top.in_contracts_order(nulls).values()], tidied(last[1], nulls)
    table = _Table(part, first, closing)
    is_noted = sum(map(bool, closing)) == 1
    ending = [cells for _, cells in part.records_between(last[0] - CLOSING_LINES, last[0])] if is_noted else []
    if not table.figures or not (table.unlabelled or may_have_averages(first, closing) or any(map(has_label, ending))):
        return top
    if found := table.averages():
        part.set_malformed(found, texts_at(found))
    return top.without(found)


class _Table:
    def __init__(self, part: Part, first: list[Cells], last: Cells) -> None:
        self._part, self._names = part, [*part.contract.columns]
        columns = [[cell for cell in column if cell] for column in zip(*first, strict=True)]
        self._figures = {at: cells[0] for at, cells in enumerate(columns) if self._are_figures(at, cells)}
        self.figures = [*self._figures][:MOST_FIGURES]
        named = {at for at, name in enumerate(self._names) if words(name) & _NAMES_STATISTICS} | {*self._figures}
        self._labels = {at: allowed for at, allowed in label_columns(part.contract).items() if at not in named}
        # In a query's groups, a null at either end of the file may stand for a label.
        usual = [at for at in self._labels if 2 * len(columns[at]) > len(first) and len({*columns[at]}) > 1]
        ends = ([at for at in usual if not row[at]] for row in (first[0], last) if not has_label(row))
        lacking = max(ends, key=len, default=[])
        self.unlabelled = lacking if lacking == usual or may_be_grouped(self._names, first, last) else []
        self._relation, self._groups = "", cache(self._statistics_by)

    def _are_figures(self, at: int, cells: Cells) -> bool:
        name, part = self._names[at], self._part
        if names_an_id(name) or names_a_period(name) or name in part.contract.identifiers:
            return False
        return bool(cells) and all(
            _PERCENT.fullmatch(cell) or is_figure(part, at, cell) for cell in cells[1:3] or cells
        )

    def averages(self) -> dict[int, str]:
        self._relation = self._marked()
        kinds = self._kinds()
        erased = f"coalesce(bool_or({was_added(self._part, self.figures)}), false)"
        first, last, has_erased = duck.row(
            self._part.connection,
            f"SELECT min(_line) FILTER (is_row AND has_figures), max(_line) FILTER (is_row AND has_figures), {erased}"
            f" FROM {self._relation}",
        )
        # A group has one line of a kind. A line that is alone of its kind stands above or below all rows.
        kinds = {kind: lines for kind, lines in kinds.items() if len({line.group for line in lines}) == len(lines)}
        kinds = {k: lines for k, lines in kinds.items() if first and (lines[1:] or not first < lines[0].number < last)}
        reasons = {kind: reason for kind, lines in kinds.items() if (reason := self._reason(kind, lines, has_erased))}
        # Max is also a name, and may have the best score.
        if len({kind.statistic for kind in kinds if kind in reasons or self._is_a_total(kinds[kind])}) < 2:
            reasons = {kind: reason for kind, reason in reasons.items() if kind.statistic in (MEAN, OF_ALL)}
        if GROUP_AVERAGE in reasons.values():
            reasons |= {kind: GROUP_AVERAGE for kind in kinds if kind.statistic == OF_ALL and _are_among(kinds[kind])}
        return {line.number: reason for kind, reason in reasons.items() for line in kinds[kind]}

    def _reason(self, kind: _Kind, lines: list[_Line], has_erased: bool) -> str | None:
        columns, is_generic = [column for line in lines for column in line.columns], kind.statistic == OF_ALL
        if not all(line.columns for line in lines) or (is_generic and self._is_a_total(lines)):
            return None
        if (lines[1:] or kind.statistic == MEAN) and self._has_grades(kind.label):
            return None
        sure = GROUP_AVERAGE if is_generic and lines[1:] else AVERAGE
        if has_erased and (not is_generic or all(column.is_among for column in columns)):
            return sure
        size = max(column.statistics["count"] for column in columns)
        if all(column.equals(kind.statistic) for column in columns):
            is_plain = kind.statistic not in (MEAN, OF_ALL) or any(column.is_telling for column in columns)
            if is_plain and size >= (3 if is_generic and not lines[1:] else 2) and (kind.label is not None or size > 3):
                return sure
        if kind.statistic not in (MEAN, OF_ALL) or not _are_among(lines):
            return None
        if len(lines) < len(self._groups(kind.keys)) or not all(self._is_plain(kind, line) for line in lines):
            return None
        if lines[1:]:
            return GROUP_AVERAGE if sum(column.is_among for column in columns) >= LEAST_AMONG else None
        # A lone `Total` that does not add up has a message of its own.
        label = "" if kind.label is None else lines[0].cells[kind.label]
        is_a_rows = any(column.equals("min") != column.equals("max") for column in columns)
        return MAY_BE_AVERAGE if size >= 3 and label and not (is_a_rows or re.search(MENTION, label)) else None

    def _is_a_total(self, lines: list[_Line]) -> bool:
        return any(column.is_a_sum for line in lines for column in line.columns)

    def _is_plain(self, kind: _Kind, line: _Line) -> bool:
        """`All Saints` is a name, and `Media` is not only Italian."""
        if kind.label is None or kind.label in kind.keys:
            return True
        label = line.cells[kind.label]
        is_a_mean = meaning(label) == (MEAN, "") and label.lower() != "media"
        return is_a_mean or is_label_of_all(label, self._names[kind.label])

    def _has_grades(self, label: int | None) -> bool:
        return label is not None and self._part.count(matches(f"c{label}", GRADES)) > 0

    def _marked(self) -> str:
        """SQL for the records, with texts as `t0`…, numbers as `n0`…, and whether each `is_row` by its labels."""
        part, nulls = self._part, [*self._part.contract.delivery.null_values, *NULLS]
        signs = {at: "%" if "%" in cell else currencies.beside(cell) for at, cell in self._figures.items()}
        numbers = numbers_at(part, self.figures, {at: sign for at, sign in signs.items() if sign})[1]
        texts = ", ".join(f"{cell_text(f'c{at}', nulls, as_written=True)} AS t{at}" for at in range(len(self._names)))
        marks = [
            f"coalesce({matches(f't{at}', SUMMARY_LABEL)} AND t{at} NOT IN ({sql.texts(['', *allowed])}), false)"
            for at, allowed in self._labels.items()
        ]
        marks += [f"t{at} IS NULL" for at in self.unlabelled]
        return f"""(
            SELECT *, NOT ({" OR ".join(["false", *marks])}) AS is_row,
                coalesce({", ".join(f"n{at}" for at in self.figures)}) IS NOT NULL AS has_figures
            FROM (SELECT *{numbers}, {texts} FROM {part.table} WHERE {part.rows} AND _malformed IS NULL))"""

    def _kinds(self) -> dict[_Kind, list[_Line]]:
        found = self._part.connection.execute(f"""
            SELECT _line, [{", ".join(f"coalesce(t{at}, '')" for at in range(len(self._names)))}],
                [{", ".join(f"n{at}" for at in self.figures)}]
            FROM {self._relation} WHERE has_figures AND NOT is_row ORDER BY _line
        """)
        kinds = defaultdict[_Kind, list[_Line]](list)
        for line, cells, numbers in found.fetchall():
            kind, group = self._kind_of(cells)
            if kind in kinds or len(kinds) < MOST_KINDS:
                pairs = zip(numbers, self._groups(kind.keys).get(group, []), strict=False)
                columns = [_Column(number, its) for number, its in pairs if number is not None and its["count"]]
                kinds[kind].append(_Line(line, cells, group, columns))
        return kinds

    def _kind_of(self, cells: Cells) -> tuple[_Kind, tuple[str, ...]]:
        """With the cells that the rows of its group have."""
        said = {at: meaning(cells[at]) for at, allowed in self._labels.items() if cells[at] not in allowed}
        labels = {at: meant for at, meant in said.items() if meant}
        keys = {at: cell for at, cell in enumerate(cells) if cell.strip("-–—") and at not in {*labels, *self._figures}}
        label = min(labels, key=lambda at: labels[at][0] == OF_ALL, default=None)
        statistic, name = (OF_ALL, "") if label is None else labels[label]
        if label is not None and name and (*keys.values(), name) in self._groups((*keys, label)):
            keys[label] = name
        return _Kind(statistic, label, (*keys,)), (*keys.values(),)

    def _statistics_by(self, keys: tuple[int, ...]) -> dict[tuple[str, ...], list[dict[str, float]]]:
        """For each group of rows that some line names, and each column of figures."""
        cells, names = [f"t{at}" for at in keys], [*STATISTICS, "sum"]
        each = (", ".join(f"'{name}': coalesce({name}(n{at}), 0)" for name in names) for at in self.figures)
        found = self._part.connection.execute(f"""
            SELECT [{", ".join(cells)}], [{", ".join(f"{{{statistics}}}" for statistics in each)}] FROM {self._relation}
            WHERE is_row AND {was_added(self._part, self.figures)} IS NOT true GROUP BY ({", ".join(cells)})
        """)
        return {(*group,): statistics for group, statistics in found.fetchall()}


def _are_among(lines: list[_Line]) -> bool:
    """Whether they could be means with weights that the file does not have."""
    columns = [column for line in lines for column in line.columns]
    return (
        all(line.columns for line in lines)
        and all(column.is_possible and not column.is_a_sum for column in columns)
        and all(any(c.is_among or c.equals(MEAN) for c in line.columns) for line in lines)
        and any(column.is_among and column.number % 1 for column in columns)
    )
