"""Where a day's rows are worked on. The steps are written once, against `Engine`."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Protocol

from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.engines.queries import Queries
from dq_assets.steps import arrival, decisions
from dq_assets.steps.examine import Inspected, Parcel, inspect
from dq_assets.steps.references import FeedRows, References
from dq_assets.store import Store
from dq_assets.store.partitions import ACCEPTED, Part, sizes
from dq_assets.store.records import Attempt, Decision, Delivery


class Engine(Protocol):
    @property
    def connection(self) -> Queries:
        """It has the view `judged`, and can read the relations that `comparable` and `keys` give."""

    def unpack(self, delivery: Delivery, verify: bool) -> Parcel:
        """An archived delivery, for `inspect`."""

    def inspect(self, day: date, parcel: Parcel, decided: list[Decision]) -> Inspected:
        """Read the files, test each row and apply people's decisions, leaving the view `judged`."""

    def load(self, attempt: Attempt) -> None:
        """Bring an attempt's stored rows back as the view `judged`."""

    def comparable(self, attempts: list[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        """Stored rows, as `Partitions.comparable` has them."""

    def keys(self, attempts: list[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        """Stored digests, as `Partitions.keys` has them."""

    def write(self, attempt: Attempt, rows: str) -> dict[str, int]:
        """Store `rows`, a selection from the view `settled`, under the attempt's name. Gives each file's count."""

    def rest(self) -> None:
        """Let go of what is cached for the days judged so far."""


class LocalEngine:
    """DuckDB, in this process."""

    def __init__(
        self, store: Store, contract: Contract, connection: duck.Connection, scratch: Path, feeds: FeedRows
    ) -> None:
        self.connection, self.partitions = connection, store.partitions
        self._store, self._contract, self._scratch = store, contract, scratch
        self._references = References(connection, contract, store.project.references, scratch, feeds)
        store.files.attach(connection)

    def unpack(self, delivery: Delivery, verify: bool) -> Parcel:
        return arrival.unpack(self._store.archive(self._contract.name), delivery, self._scratch, verify)

    def inspect(self, day: date, parcel: Parcel, decided: list[Decision]) -> Inspected:
        references = self._references.on(day)
        found = inspect(self.connection, self._contract, day, parcel, references, self._scratch)
        if found.tested:
            decisions.apply_to_rows(self.connection, self._contract, decided)
        return found

    def load(self, attempt: Attempt) -> None:
        self.partitions.load(self.connection, attempt)

    def comparable(self, attempts: list[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        return self.partitions.comparable(attempts, contract, parts)

    def keys(self, attempts: list[Attempt], contract: Contract, parts: Iterable[Part] = ACCEPTED) -> str:
        return self.partitions.keys(attempts, contract, parts)

    def write(self, attempt: Attempt, rows: str) -> dict[str, int]:
        filled = [part for part, size in sizes(attempt.counts).items() if size]
        return self.partitions.write(self.connection, attempt.rows, rows, filled, self._scratch)

    def rest(self) -> None:
        """The next day's tables replace this one's."""
