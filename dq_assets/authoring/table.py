"""A feed's typed rows over several days."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dq_assets.contract import Column
from dq_assets.engines import duck, sql

# The newest days show what a feed is like now. Older ones show what else it must allow.
RECENT_DAYS = 28
MONEY = {"amount", "price", "cost", "total", "value", "revenue", "fee", "balance", "fare", "tax", "rate", "weight"}


@dataclass(frozen=True)
class Table:
    """`relation` has the columns, typed, and `_day`."""

    connection: duck.Connection
    relation: str
    columns: dict[str, Column]
    # Whether `_day` is the true day, or only tells the deliveries apart.
    dated: bool = True
    # The column that tells the files apart. Without one, a day counts as one file.
    file: str = "_day"

    @cached_property
    def recent(self) -> "Table":
        if not self.dated or self.days <= RECENT_DAYS:
            return self
        ((first,),) = self.all(
            f"SELECT DISTINCT _day FROM {self.relation} ORDER BY 1 DESC LIMIT 1 OFFSET {RECENT_DAYS - 1}"
        )
        return replace(self, relation=f"(FROM {self.relation} WHERE _day >= DATE '{first}')")

    def row(self, selection: str) -> tuple[Any, ...]:
        return duck.row(self.connection, f"SELECT {selection} FROM {self.relation}")

    def all(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    @cached_property
    def rows(self) -> int:
        return int(self.row("count(*)")[0])

    @cached_property
    def days(self) -> int:
        return int(self.row("count(DISTINCT _day)")[0])

    @cached_property
    def filled(self) -> dict[str, int]:
        return dict(zip(self.columns, self.row(", ".join(f"count({sql.name(c)})" for c in self.columns)), strict=True))

    @cached_property
    def distinct(self) -> dict[str, int]:
        return {name: self.row(f"count(DISTINCT {sql.name(name)})")[0] for name in self.columns}

    def always_filled(self, name: str) -> bool:
        return self.filled[name] == self.rows

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.kind in kinds]
