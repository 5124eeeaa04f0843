"""A file's rows by the labels that they lack, and whether those that lack some are totals of those that lack none."""

import math
from typing import NamedTuple

from dq_assets.engines import duck
from dq_assets.readers.adding import rounding, was_added
from dq_assets.readers.table import Part

# Fewer rows and smaller whole numbers add up by chance.
LEAST_ROWS, LEAST_SUM = 3, 10
# A smaller whole sum counts only if every level has it, and the other whole numbers add up too.
PLAIN_SUM = 100
# Figures that were rounded to whole units or tenths may be off by this share of their total.
MOST_ROUNDED = 0.001


class Level(NamedTuple):
    lacks: list[bool]
    size: int
    sums: list[float]
    # How many numbers other than zero are in each sum.
    terms: list[int]
    # A digest of the groups that its rows are of.
    groups: int
    # How many different labels its rows have, and how many different pairs of group and labels.
    labels: int
    different: int
    # The same where a total's own words count too, as in `Total for Acme`.
    distinct: int
    has_erased: bool


class Levels:
    """`numbers` is as `numbers_at` gives it for the `figures`. `lacks` has SQL for each column of labels."""

    def __init__(self, part: Part, numbers: str, lacks: dict[int, str], keys: list[int], figures: list[int]) -> None:
        self.part, self.figures = part, figures
        labels = [f"CASE WHEN NOT ({lacking}) THEN c{at} END" for at, lacking in lacks.items()]
        key, label = (f"hash({', '.join(['0', *each])})" for each in ([f"c{at}" for at in keys], labels))
        words = ", ".join(f"CASE WHEN contains(trim(c{at}), ' ') THEN c{at} END" for at in lacks)
        sums = ", ".join(f"coalesce(sum(n{at}), 0)" for at in figures)
        terms = ", ".join(f"count(nullif(n{at}, 0))" for at in figures)
        self.relation = f"""(
            SELECT *{numbers}, [{", ".join(lacks.values())}] AS level, {key} AS key, {label} AS label
            FROM {part.table} WHERE {part.rows} AND _malformed IS NULL)"""
        found = part.connection.execute(f"""
            SELECT level, count(*), [{sums}], [{terms}], bit_xor(DISTINCT key),
                count(DISTINCT label), count(DISTINCT hash(key, label)), count(DISTINCT hash(key, label, {words})),
                bool_or(bool_or({was_added(part, figures)})) OVER ()
            FROM {self.relation} GROUP BY 1 ORDER BY list_sum(level::INTEGER[]), level
        """)
        # Those that lack the fewest labels come first.
        self.rows, *self.totals = (Level(*level) for level in found.fetchall())

    @property
    def is_one_row(self) -> bool:
        return sum(level.size for level in self.totals) == 1

    def cover_the_rows(self, has_groups: bool) -> bool:
        """Whether there is one grand total, or one for each group of the rows, such as each day."""
        if not self.totals or any(self.rows.lacks) or not all((grand := self.totals[-1]).lacks):
            return False
        # Above subtotals, a word of its own may be that of `max(name)`.
        is_of_all = grand.different == 1 and (not has_groups or (len(self.totals) > 1 and not self.have_twins))
        return grand.has_erased or is_of_all or grand.groups == self.rows.groups

    @property
    def have_twins(self) -> bool:
        """A row whose own label is null has the very labels of its subtotal."""
        return any(level.distinct < level.size for level in self.totals)

    @property
    def are_categories(self) -> bool:
        """Statistics list `Total` beside `Female` and `Male` for each region, and often for all regions too."""
        if len(self.rows.lacks) == 1:
            return not self.is_one_row and 2 * self.rows.labels <= self.rows.size
        return sum(sum(level.lacks) == 1 for level in self.totals) > 1

    def exact(self, is_sure: bool, in_every_column: bool) -> list[Level]:
        """The levels that have the rows' sum. Few rows count only if it `is_sure` that the file has totals."""
        rows, grand = self.rows, self.totals[-1]
        if not is_sure and (rows.size < LEAST_ROWS or grand.size >= rows.size):
            return []
        # Beside a single row, a budget or a year that is the same in both would add up.
        strict, least = in_every_column or grand.size >= rows.size, 1 if is_sure else LEAST_SUM

        def adds_up(level: Level) -> bool:
            return grand.has_erased or self._agree(level.sums, grand.sums, least, strict)

        found = [level for level in self.totals if adds_up(level)] if adds_up(rows) else []
        is_plain = grand.has_erased or self._agree(rows.sums, grand.sums, PLAIN_SUM, False)
        return found if is_plain or (found == self.totals and self._whole_numbers_agree()) else []

    def _whole_numbers_agree(self) -> bool:
        columns = zip(*(level.sums for level in [self.rows, *self.totals]), strict=True)
        return all(len({*sums}) == 1 for sums in columns if not any(n % 1 for n in sums))

    def mixed(self, is_declared: bool, in_every_column: bool) -> list[Level]:
        """The levels with totals, if the file has its grand total several times over although rows lack labels too."""
        is_small = self.rows.size < LEAST_ROWS or self.rows.size <= self.totals[-1].different
        if not is_declared and (is_small or not self.have_twins):
            return []
        largest = ", ".join(f"arg_max(n{at}, abs(n{at})) AS n{at}" for at in self.figures)
        grand = duck.row(
            self.part.connection,
            f"SELECT {', '.join(f'coalesce(sum(n{at}), 0)' for at in self.figures)}"
            f" FROM (SELECT {largest} FROM {self.relation} WHERE list_bool_and(level) GROUP BY key)",
        )
        whole = [sum(column) for column in zip(*(level.sums for level in [self.rows, *self.totals]), strict=True)]
        terms = 2 if is_declared else LEAST_ROWS
        for count in range(2 if is_declared else min(3, len(self.totals) + 1), len(self.totals) + 2):
            if self._agree([n / count for n in whole], [*grand], LEAST_SUM, in_every_column, terms):
                return self.totals[-1:] if count == 2 else self.totals
        return []

    def _agree(
        self, sums: list[float], totals: list[float], least: int, in_every_column: bool, terms: int = LEAST_ROWS
    ) -> bool:
        """Beside the sums there may be averages, and counts of distinct people."""
        size, pairs = self.rows.size, [*zip(sums, totals, strict=True)]

        def is_equal(own: float, total: float) -> bool:
            unit = next((10**-n for n in (0, 1) if all(abs(round(x, n) - x) < 1e-6 for x in (own, total))), 0)
            rounded = 0 if self.is_one_row else min(unit * math.sqrt(size), MOST_ROUNDED * abs(total))
            return abs(own - total) <= max(rounding(size), rounded)

        if in_every_column and not all(is_equal(*pair) for pair in pairs):
            return False
        # In a sparse column, one fee equals another.
        dense = [pair for pair, own in zip(pairs, self.rows.terms, strict=True) if own >= min(size, terms)]
        return any(is_equal(own, total) for own, total in dense if total % 1 or abs(total) >= least)

    def lines(self, levels: list[Level]) -> list[int]:
        query = f"SELECT _line FROM {self.relation} WHERE list_contains(?, level) AND NOT {self.part.is_erased}"
        return [line for (line,) in self.part.connection.execute(query, [[one.lacks for one in levels]]).fetchall()]
