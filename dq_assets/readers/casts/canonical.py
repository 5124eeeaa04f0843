"""The cells that need no care: those for which DuckDB's own cast is right."""

from dataclasses import dataclass
from functools import cached_property

from dq_assets.contract.model import Column, Contract
from dq_assets.engines import sql
from dq_assets.readers import numerals
from dq_assets.readers.casts import numbers, times
from dq_assets.readers.spelling import is_tight, matches, starts_visibly
from dq_assets.readers.typed import NUMBERS, TIME, Cells


@dataclass(frozen=True)
class Canonical:
    """SQL over one column's cells."""

    contract: Contract
    cells: Cells

    @cached_property
    def column(self) -> Column:
        return list(self.contract.columns.values())[self.cells.position]

    @cached_property
    def cell(self) -> str:
        """The cell as delivered, but for a typed number, which is compared and shown as the number that it is."""
        number = numerals.unless_null(self.cells.text, self.contract.nulls_of(self.column))
        if self.column.kind == "string":
            # NaN is how pandas says that a value is missing, and why it holds whole ids as floats.
            number = rf"nullif(nullif(regexp_replace({number}, '\.0$', ''), 'NaN'), 'nan')"
        elif self.column.temporal or self.column.kind == "boolean":
            number = rf"regexp_replace({number}, '\.0+$', '')"
        return self.cells.pick(NUMBERS, number, self.cells.text)

    @cached_property
    def known(self) -> str:
        """The cell, or NULL where it means null."""
        nulls = self.contract.nulls_of(self.column)
        return f"CASE WHEN {self.cell} NOT IN ({sql.texts(nulls)}) THEN {self.cell} END" if nulls else self.cell

    @property
    def value(self) -> str:
        return f"TRY_CAST({self.known} AS {self.column.sql_type})"

    @cached_property
    def test(self) -> str | None:
        """A condition for a canonical cell. None for a column whose cast is the same either way."""
        cells, column, cell = self.cells, self.column, self.cell
        if column.kind == "string":
            return is_tight(cell) if self.contract.delivery.trim else starts_visibly(cell)
        if column.kind == "json":
            return None
        if column.numeric:
            return numbers.canonical(cells, column, self.contract.delivery.decimal)
        if column.format:
            return cells.pick(TIME, matches(cell, times.CANONICAL[column.kind]), f"{cell} IS NULL")
        return matches(cell, times.CANONICAL[column.kind] if column.temporal else "true|false")
