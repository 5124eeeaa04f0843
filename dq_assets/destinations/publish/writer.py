"""What a kind of destination must be able to do. It is told which rows to write, and works out none itself."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import duckdb

from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store

# The one table that all feeds share.
DAYS = "dq_days"
BATCH_VALUES = 2_000_000
PREFIXES = ("accepted_", "quarantined_", "current_")


class Unreachable(DqError):
    """The destination as a whole cannot be used, so there is no point in trying another feed."""


class Overtaken(DqError):
    """Another writer was quicker. What is left to write must be worked out again."""

    def __init__(self) -> None:
        super().__init__("Another writer keeps changing its tables, or they forbid changes.")


@dataclass(frozen=True)
class Table:
    """One feed's rows of a table, named and typed as in DuckDB."""

    name: str
    feed: str
    columns: Mapping[str, str]
    # The columns by which rows are deleted. The first is the one by which they are stored.
    key: tuple[str, ...]

    @property
    def day(self) -> str:
        return "day" if self.name == DAYS else "_day"


@dataclass(frozen=True)
class Version:
    """A feed's commit. The stamp tells it from one of the same number in a ledger that was restored and went on."""

    commit: int
    stamp: int


@dataclass(frozen=True)
class Held:
    """What a destination records about a table. The version is None if the rows cannot be trusted."""

    version: Version | None
    # The destination's own names and types.
    columns: Mapping[str, str]


@dataclass(frozen=True)
class Rows:
    relation: Relation
    # How many the ledger has, where it counts them.
    count: int | None = None


@dataclass(frozen=True)
class Change:
    """Delete the rows of the `emptied` days, or those whose key is in `gone`, or all if it is `whole`. Add `rows`."""

    table: Table
    version: Version
    rows: Rows
    whole: bool = False
    gone: Relation | None = None
    emptied: Sequence[date] = ()
    # New names of columns, by their old ones. Both are as in DuckDB.
    renamed: Mapping[str, str] = field(default_factory=dict)


class Writer(ABC):
    """An open destination. `owner` names the ledger, and tables that do not carry that name are never changed."""

    # Whether a column can be renamed or dropped without writing the rows again.
    alters_in_place = True

    def __init__(self, engine: DuckEngine, owner: int) -> None:
        self.engine, self.owner = engine, owner

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Everything else is called within this. What `held` says stays true until it ends, or the write fails."""

    @abstractmethod
    def table_name(self, name: str) -> str:
        """What a view is called here."""

    @abstractmethod
    def column_names(self, names: Iterable[str]) -> dict[str, str]:
        """What each column of a table is called here."""

    @abstractmethod
    def column_type(self, kind: str) -> str:
        """The type that holds a type of DuckDB."""

    def inexact(self, table: Table) -> str | None:
        """SQL for a row that cannot be held exactly, or None if all can."""
        return None

    @abstractmethod
    def held(self, table: Table) -> Held | None:
        """None means that there is no such table. It raises if the table is somebody else's."""

    @abstractmethod
    def write(self, change: Change) -> None:
        """Make the table or alter it, change its rows, and record the version."""

    @abstractmethod
    def differing_days(self, table: Table, rows: Rows) -> list[date]:
        """Compare every value with these rows."""

    @abstractmethod
    def tables(self, besides: Iterable[str]) -> list[str]:
        """Our other tables, by their names here."""

    @abstractmethod
    def drop(self, name: str) -> None:
        """Remove one of `tables`."""

    @abstractmethod
    def keep_feeds(self, feeds: Iterable[str]) -> None:
        """Remove every other feed from `dq_days`."""

    @abstractmethod
    def purge(self, names: list[str], store: Store, follower: str) -> list[str]:
        """Leave no byte of the rows that these of `tables` have lost. This is called outside any transaction.

        It gives a sentence for each place that it cannot reach.
        """

    def purge_days(self, tables: list[Table], days: Sequence[date]) -> None:  # noqa: B027
        """Delete the earlier versions of some days, where they would otherwise be kept."""

    def follow_renames(self, feed_of: Callable[[Version], str | None]) -> None:  # noqa: B027
        """Give the tables of renamed feeds their new names. If this is not done, they are written again."""

    def notes(self, tables: list[Table]) -> list[str]:
        """A sentence for each way in which one feed's tables differ from its views."""
        names = {table.name: self.table_name(table.name) for table in tables}
        for table in tables:
            names |= self.column_names(table.columns)
        return [
            f"`{name}` is called `{here}`, a name that it can hold." for name, here in names.items() if name != here
        ]


def digest(*facts: object) -> int:
    """63 bits, since Delta records only whole numbers."""
    return int.from_bytes(hashlib.sha256(json.dumps(facts).encode()).digest()[:8]) >> 1


def batches(connection: duck.Connection, select: str, rows: Rows, size: int) -> Generator[Any, None, None]:
    """A selection from the rows as Arrow batches. The next one is made while the caller writes this one.

    It raises at its end if rows are missing, so that a lost file cannot pass for an empty day.
    """
    import pyarrow as pa

    def following() -> Any:
        try:
            return next(reader, None)
        except (OSError, pa.ArrowException) as error:
            raise (duckdb.OutOfMemoryException if "Out of Memory" in str(error) else duckdb.Error)(str(error)) from None

    selection = connection.sql(f"{select} FROM {rows.relation}")
    reader, count = selection.to_arrow_reader(min(size, BATCH_VALUES // len(selection.columns))), 0
    with reader, ThreadPoolExecutor(1) as ahead:
        coming = ahead.submit(following)
        while (batch := coming.result()) is not None:
            coming = ahead.submit(following)
            count += len(batch)
            yield batch
    if rows.count not in (None, count):
        raise DqError(f"{count:,} stored rows were found of {rows.count:,}. Run `dq verify --repair`.")


def fitted(
    names: Iterable[str], fit: Callable[[str], str], tagged: Callable[[str], str], fold: Callable[[str], str] = str
) -> dict[str, str]:
    """Each name as `fit` makes it, or `tagged` where that is taken. Names that need no change come first."""
    given, taken, found = list(names), set(), {}
    for name in sorted(given, key=lambda name: (fit(name) != name, name)):
        found[name] = tagged(name) if fold(fit(name)) in taken else fit(name)
        taken.add(fold(found[name]))
    return {name: found[name] for name in given}


def tag(name: str) -> str:
    return f"_{digest(name) % 16**8:08x}"


def not_ours(name: str, made_by_dq: bool) -> str:
    whose = "was published from another ledger" if made_by_dq else "was not made by dq-assets"
    return f"`{name}` is there already and {whose}, so it is left alone. Move it away, or publish to another place."
