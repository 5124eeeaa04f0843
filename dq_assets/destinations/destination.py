"""A destination is anything that follows the commits.

Its cursors in the ledger say how far it has got with each feed.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import duckdb

from dq_assets import locations
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.ledger.records import Commit
from dq_assets.ledger.store import Store


class Destination(ABC):
    # The name under which the ledger keeps its cursors.
    name: str

    def __init__(self, store: Store) -> None:
        self.store = store

    @abstractmethod
    def apply(self, commits: list[Commit]) -> Iterable[Any]:
        """Show these commits. After a crash, the destination gets them again.

        Inside a Dagster run, it may give events for that run.
        """

    def takes(self, feed: str, commits: list[Commit]) -> list[Commit]:
        """The first so many of a feed's waiting commits. The rest are left for later."""
        return commits

    def setup(self) -> str:
        """A stamp of all that it depends on besides commits. When that changes, it is applied again."""
        return ""

    def is_intact(self) -> bool:
        """Whether it still has what its cursors say."""
        return True

    @property
    def feeds(self) -> Iterable[str]:
        return self.store.ledger.heads()

    @property
    def lock(self) -> str:
        return f".{self.name}"

    def waiting(self) -> dict[str, list[Commit]]:
        """By feed, the commits that it has not shown yet."""
        ledger = self.store.ledger
        cursors, heads = ledger.cursors(self.name), ledger.heads()
        return {
            feed: ledger.commits(feed, cursors.get(feed, 0))
            for feed in self.feeds
            if heads.get(feed, 0) > cursors.get(feed, 0)
        }

    def is_behind(self) -> bool:
        return (
            bool(self.waiting())
            or self.setup() != (self.store.ledger.mark(f"setup:{self.name}") or "")
            or not self.is_intact()
        )

    @property
    def error(self) -> str:
        """Why its last try failed, or nothing if that went well."""
        return self.store.ledger.mark(f"error:{self.name}") or ""


def follow(destination: Destination, force: bool = False) -> Iterator[Any]:
    """Bring a destination level with the ledger, and pass on its events.

    If it fails, its cursors stay where they were.
    """
    ledger, name = destination.store.ledger, destination.name
    with destination.store.lock(destination.lock):
        if not (force or destination.is_behind()):
            return
        # Both are read first, so that whatever changes meanwhile leaves it behind.
        setup = destination.setup()
        commits = [
            commit for feed, waiting in destination.waiting().items() for commit in destination.takes(feed, waiting)
        ]
        try:
            with duck.machine_limits(), locations.remote_failures(), destination.store.blaming_damage():
                yield from destination.apply(commits)
        except (DqError, duckdb.Error) as raised:
            # It goes into alerts, and DuckDB quotes a value that it cannot take.
            error = DqError(duck.cause_of(raised)) if isinstance(raised, duckdb.Error) else raised
            with suppress(DqError):
                ledger.set_mark(f"error:{name}", str(error).partition("\n")[0])
            raise DqError(error) from None
        ledger.advance(name, {commit.feed: commit.number for commit in commits})
        for mark, value in {f"setup:{name}": setup, f"error:{name}": "", f"alerted:{name}": ""}.items():
            if (ledger.mark(mark) or "") != value:
                ledger.set_mark(mark, value)


def catch_up(destination: Destination, force: bool = False) -> str | None:
    """Follow outside Dagster. A failure stops nothing else: it comes back as a message."""
    try:
        list(follow(destination, force))
    except DqError as error:
        return str(error)
    return None
