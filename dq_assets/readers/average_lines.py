"""The lines whose labels suggest a statistic, each with the true statistics of the rows that have its other cells."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from dq_assets.contract.naming import names_a_period, names_an_entry, names_an_id, words
from dq_assets.engines import duck, sql
from dq_assets.readers import currencies
from dq_assets.readers.adding import is_figure, label_columns, numbers_at, rounding, unruled_columns, was_added
from dq_assets.readers.average_labels import MEAN, OF_ALL, STATISTICS, SUMMARY_LABEL, has_label, meaning
from dq_assets.readers.spelling import cell_text, matches
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import Cells
from dq_assets.readers.total_labels import NULLS, may_be_grouped

MOST_FIGURES, MOST_KINDS = 6, 30
# In such a column, each label names another figure.
_NAMES_STATISTICS = {"stat", "statistic", "metric", "measure", "agg", "aggregate", "aggregation", "indicator"}
_PERCENT = re.compile(r"-?[0-9][0-9.,]* ?%")


class Column(NamedTuple):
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


class Kind(NamedTuple):
    statistic: str
    # Where its label is, if it has one, and the cells that name its group.
    label: int | None
    keys: tuple[int, ...]


@dataclass
class Line:
    number: int
    kind: Kind
    label: str
    group: tuple[str, ...]
    figures: list[float | None]
    # Empty unless some rows are of its group.
    columns: list[Column] = field(default_factory=list)

    @property
    def is_minor(self) -> bool:
        """Max is also a name, and may have the best score."""
        return self.kind.statistic not in (MEAN, OF_ALL)


class Family(NamedTuple):
    """The lines of one kind, of which no two are of the same group."""

    lines: list[Line]
    is_for_every_group: bool


class Layout:
    """Which columns have figures and which may have labels, by the file's first rows and its last."""

    def __init__(self, part: Part, first: list[Cells], last: Cells) -> None:
        self.part, self.names = part, [*part.contract.columns]
        columns = [[cell for cell in column if cell] for column in zip(*first, strict=True)]
        self.samples = {at: cells[0] for at, cells in enumerate(columns) if self._are_figures(at, cells)}
        self.figures = [*self.samples][:MOST_FIGURES]
        texts = label_columns(part.contract)
        others = {at for at, name in enumerate(self.names) if words(name) & _NAMES_STATISTICS} | {*self.samples}
        self.labels = {at: allowed for at, allowed in unruled_columns(part.contract).items() if at not in others}
        self._is_grouped = may_be_grouped(self.names, first, last)
        # In a query's groups, a null at either end of the file may stand for a label.
        usual = [
            at
            for at in self.labels
            if at in texts and 2 * len(columns[at]) > len(first) and {*columns[at]} - {columns[at][0]}
        ]
        ends = (
            [at for at in usual if not row[at]]
            for row in (first[0], last)
            if not (has_label(row) or self.has_an_id(row))
        )
        lacking = max(ends, key=len, default=[])
        self.unlabelled = lacking if lacking == usual or self._is_grouped else []

    def has_an_id(self, cells: Cells) -> bool:
        """Such a line is an entry, whatever its other cells say."""
        return not self._is_grouped and any(
            cell and names_an_entry(name) and not has_label([cell])
            for name, cell in zip(self.names, cells, strict=True)
        )

    def _are_figures(self, at: int, cells: Cells) -> bool:
        name, part = self.names[at], self.part
        if not cells or names_an_id(name) or names_a_period(name) or name in part.contract.identifiers:
            return False
        return all(_PERCENT.fullmatch(cell) or is_figure(part, at, cell) for cell in cells[1:3] or cells)


class Summaries:
    """Those among the lines that meet the SQL condition `searched`."""

    def __init__(self, layout: Layout, searched: str) -> None:
        self._layout, self._part, self._searched = layout, layout.part, searched
        self._is_added = f"{was_added(layout.part, layout.figures)} IS true"

    @cached_property
    def runs(self) -> list[list[Line]]:
        """The lines that follow one another. A lone `Max` is left out, and so is one that a second `Max` follows."""
        numbered = groupby(self._lines(), key=lambda pair: pair[0])
        runs = [[line for _, line in run] for _, run in numbered]
        for run in runs:
            if run[0].is_minor and (not run[1:] or any(line.label == run[0].label for line in run[1:])):
                del run[0]
        return runs

    @cached_property
    def has_erased(self) -> bool:
        query = f"SELECT bool_or({self._is_added}) FROM {self._records}"
        return bool(self._part.erased and duck.scalar(self._part.connection, query))

    def families(self) -> Iterator[Family]:
        kinds = defaultdict[Kind, list[Line]](list)
        for line in (line for run in self.runs for line in run):
            kinds[line.kind].append(line)
        for lines in [*kinds.values()][:MOST_KINDS]:
            if family := self._family(lines):
                yield family

    def _family(self, lines: list[Line]) -> Family | None:
        """Give each line the statistics of its group. A line that is alone of its kind must be outside all rows."""
        groups = {line.group: line for line in lines}
        if len(groups) < len(lines) or not (found := self._statistics(lines[0].kind.keys, [*groups])):
            return None
        for group, statistics, *_ in found:
            pairs = zip(groups[*group,].figures, statistics, strict=True)
            groups[*group,].columns = [Column(n, its) for n, its in pairs if n is not None and its["count"]]
        *_, count, first, last = found[0]
        is_amid_rows = not lines[1:] and first < lines[0].number < last
        return Family(lines, count == len(lines)) if all(line.columns for line in lines) and not is_amid_rows else None

    def _statistics(self, keys: tuple[int, ...], groups: list[tuple[str, ...]]) -> list[Any]:
        """Those of each of the `groups`, with the number of all groups and the first and last line of all rows."""
        lines = [line.number for run in self.runs for line in run]
        cells, names = f"[{', '.join(f't{at}' for at in keys)}]::VARCHAR[]", [*STATISTICS, "sum"]
        each = (", ".join(f"'{name}': coalesce({name}(n{at}), 0)" for name in names) for at in self._layout.figures)
        query = f"""
            WITH rows AS (
                SELECT *, {cells} AS own FROM {self._records}
                WHERE has_figures AND _line NOT IN (SELECT unnest($lines::BIGINT[])) AND NOT ({self._is_added})
            )
            FROM (
                SELECT own, [{", ".join(f"{{{statistics}}}" for statistics in each)}] FROM rows
                WHERE own IN (SELECT unnest($groups::VARCHAR[][])) GROUP BY own
            ), (SELECT count(DISTINCT own), min(_line), max(_line) FROM rows)"""
        return self._part.connection.execute(query, {"lines": lines, "groups": [*map(list, groups)]}).fetchall()

    @cached_property
    def _records(self) -> str:
        """SQL for them, with their texts as `t0`… and their numbers as `n0`…"""
        part, layout, nulls = self._part, self._layout, [*self._part.contract.delivery.null_values, *NULLS]
        signs = {at: "%" if "%" in cell else currencies.beside(cell) for at, cell in layout.samples.items()}
        numbers = numbers_at(part, layout.figures, {at: sign for at, sign in signs.items() if sign})[1]
        texts = (
            f"coalesce({cell_text(f'c{at}', nulls, as_written=True)}, '') AS t{at}" for at in range(len(layout.names))
        )
        return f"""(
            SELECT *, coalesce({", ".join(f"n{at}" for at in layout.figures)}) IS NOT NULL AS has_figures
            FROM (SELECT *{numbers}, {", ".join(texts)} FROM {part.table} WHERE {part.rows} AND _malformed IS NULL))"""

    def _lines(self) -> Iterator[tuple[int, Line]]:
        """Each with a number that the lines of a run share."""
        layout, run, before = self._layout, 0, 0
        marks = [f"t{at} = ''" for at in layout.unlabelled] + [
            f"({matches(f't{at}', SUMMARY_LABEL)} AND t{at} NOT IN ({sql.texts(['', *allowed])}))"
            for at, allowed in layout.labels.items()
        ]
        found = self._part.connection.execute(f"""
            SELECT _line, [{", ".join(f"t{at}" for at in range(len(layout.names)))}],
                [{", ".join(f"n{at}" for at in layout.figures)}]
            FROM {self._records} WHERE ({self._searched}) AND has_figures AND ({" OR ".join(marks)}) ORDER BY _line
        """).fetchall()
        said = [self._labels_in(cells) for _, cells, _ in found]
        named = self._groups_named({(at, name) for labels in said for at, (_, name) in labels.items() if name})
        for (number, cells, figures), labels in zip(found, said, strict=True):
            keys = {at: cell for at, cell in enumerate(cells) if cell.strip("-–—")}
            keys = {at: cell for at, cell in keys.items() if at not in labels and at not in layout.samples}
            at = min(labels, key=lambda at: labels[at][0] == OF_ALL, default=None)
            statistic, name = (OF_ALL, "") if at is None else labels[at]
            keys |= {at: name} if at is not None and (at, name) in named else {}
            run, before = run + (number > before + 1), number
            label = "" if at is None else cells[at]
            yield run, Line(number, Kind(statistic, at, (*keys,)), label, (*keys.values(),), figures)

    def _labels_in(self, cells: Cells) -> dict[int, tuple[str, str]]:
        said = ((at, meaning(cells[at])) for at, allowed in self._layout.labels.items() if cells[at] not in allowed)
        return {at: meant for at, meant in said if meant}

    def _groups_named(self, names: set[tuple[int, str]]) -> set[tuple[int, str]]:
        """`North Average` names a group if rows have `North` in that column. `Class average` names none."""
        found = set()
        for at in {at for at, _ in names}:
            query = f"SELECT DISTINCT t{at} FROM {self._records} WHERE t{at} IN (SELECT unnest(?::VARCHAR[]))"
            rows = self._part.connection.execute(query, [[name for _, name in names]]).fetchall()
            found |= {(at, name) for (name,) in rows}
        return found
