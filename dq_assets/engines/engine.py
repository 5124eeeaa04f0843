"""What the steps ask of an engine. They are written once, in DuckDB's SQL, and run on DuckDB or on Spark."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from dq_assets.engines.duck import DuckEngine

# Some rows, as SQL that can follow FROM: a table's name, or a query in brackets.
Relation = str

Item = TypeVar("Item")
Result = TypeVar("Result")


class Engine(ABC):
    # The DuckDB of this process.
    local: "DuckEngine"

    @abstractmethod
    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """Run a query whose result is small."""

    def row(self, query: str) -> tuple[Any, ...]:
        (only,) = self.rows(query)
        return only

    def scalar(self, query: str) -> Any:
        return self.row(query)[0]

    def repeated(self, digests: str, most: int) -> Relation:
        """Each `digest` that a query gives more than once. They are 64-bit hashes, and there are `most` at most."""
        return f"(SELECT digest FROM ({digests}) GROUP BY 1 HAVING count(*) > 1)"

    @abstractmethod
    def table(self, query: str) -> Relation:
        """Compute a query's rows once, and keep them until the current scope ends."""

    @abstractmethod
    def view(self, query: str) -> Relation:
        """Name a query's rows. The engine may compute them again each time that they are read."""

    @abstractmethod
    def scope(self) -> AbstractContextManager[None]:
        """Free the relations that are made inside the block when it ends."""

    @abstractmethod
    def shares(self, items: Sequence[Item], rows: Callable[[Item], float]) -> list[list[Item]]:
        """Divide files among tasks, given the rows of each. There is always at least one share."""

    @abstractmethod
    def map(
        self, work: Callable[["DuckEngine", Item], tuple[Relation, Result]], shares: Sequence[Item], like: Relation
    ) -> tuple[Relation, list[Result]]:
        """Run `work` for each share on a DuckDB, and give all of their rows and results.

        The rows have the columns of `like`.
        """

    def scan(self, shares: Sequence[Relation], like: Relation) -> Relation:
        """The rows of some relations that only a DuckDB can read, such as files by name."""
        return self.map(_as_it_is, shares, like)[0]

    @abstractmethod
    def together(self, rows: Relation, columns: Sequence[str], keys: Sequence[str]) -> Relation:
        """Select some columns, in parts that each have all the rows of their keys. Users' aggregates run on those."""

    @abstractmethod
    def map_parts(self, work: Callable[["DuckEngine", Relation], Relation], rows: Relation, like: Relation) -> Relation:
        """Run `work` on a DuckDB for each part of some rows, and give all that it makes, in the columns of `like`."""

    @abstractmethod
    def for_parts(self, work: Callable[["DuckEngine", Relation], Result], rows: Relation) -> list[Result]:
        """Run `work` on a DuckDB for each part of some rows. Spark may run a task twice, and reports only one run."""


def _as_it_is(engine: "DuckEngine", rows: Relation) -> tuple[Relation, None]:
    return rows, None
