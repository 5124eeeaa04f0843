"""One entry of `publish` as a destination.

What is written depends on what the destination itself records, never on our cursors. Those only say who is behind.
"""

import json
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import duckdb
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from dq_assets import locations
from dq_assets.destinations.destination import Destination, catch_up
from dq_assets.destinations.publish.edition import Edition, commit_of, view_names
from dq_assets.destinations.publish.writer import (
    DAYS,
    PREFIXES,
    Change,
    Overtaken,
    Unreachable,
    Version,
    Writer,
    digest,
)
from dq_assets.engines import duck
from dq_assets.errors import DqError, did_you_mean, printable
from dq_assets.findings import plural
from dq_assets.ledger.records import Commit
from dq_assets.ledger.store import Store, needs_repair
from dq_assets.settings import Target

TRIES = 5
# Rows only pass through, and what must be sorted can spill. DuckDB would still fill whatever it is allowed.
LEAN_MEMORY = "400MB"


class Publisher(Destination):
    def __init__(self, store: Store, target: Target, full: Iterable[str] = ()) -> None:
        """The tables of the feeds in `full` are written whole, whatever they record."""
        super().__init__(store)
        self.target, self.name, self._full = target, target.follower, set(full)
        self.label = store.project.settings.label_of(target)
        # The feeds that `apply` has written to.
        self.written: list[str] = []

    @property
    def feeds(self) -> list[str]:
        return [feed for feed in self.store.contracts() if self.target.takes(feed)]

    @property
    def last_write(self) -> str:
        """A stamp that changes whenever a table is written, with or without a new commit."""
        return self.store.ledger.mark(f"written:{self.name}") or ""

    def takes(self, feed: str, commits: list[Commit]) -> list[Commit]:
        """None, because `apply` moves each feed's cursor as soon as that feed is written."""
        return []

    def setup(self) -> str:
        """A feed has tables before its first commit."""
        heads, contracts = self.store.ledger.heads(), self.store.contracts()
        return str(digest(self.target.feeds, [[f, f in heads or contracts[f].digest] for f in sorted(self.feeds)]))

    def is_intact(self) -> bool:
        return not (self.error or self.store.erasures.is_owed(self.name))

    def apply(self, commits: list[Commit]) -> Iterable[Any]:
        known, ledger, erasures = self.store.contracts(), self.store.ledger, self.store.erasures
        # Read first, so that the tables have lost the rows of this erasure by the time that they are purged.
        erasure = erasures.last() * erasures.is_owed(self.name)
        troubles = [
            f"`feeds` names `{feed}`, and there is no such feed.{did_you_mean(feed, known)}"
            for feed in self.target.feeds or []
            if feed not in known and feed not in self.store.project.broken
        ]
        try:
            with self.open() as writer:
                with self._noting(troubles), writer.transaction():
                    writer.follow_renames(self._feed_of)
                for feed in self.feeds:
                    with self._noting(troubles, feed):
                        ledger.advance(self.name, {feed: self._level_leanly(writer, feed).commit})
                if not (troubles or self.store.project.broken):
                    with self._noting(troubles):
                        self._retire(writer)
                if erasure and not troubles:
                    with self._noting(troubles):
                        erasures.note_reached(self.name, erasure, self._purge(writer))
        except DqError as error:
            troubles.append(str(error))
        if troubles:
            raise DqError(" ".join(troubles))
        return ()

    def is_stale(self) -> bool:
        """Ask the destination itself whether a table lacks a commit. It raises only if there is no answer."""
        troubles: list[str] = []
        with self.open() as writer, self._noting(troubles), writer.transaction():
            editions = (Edition(self.store, feed, writer) for feed in self.feeds)
            return not all(e.is_shown_by(table, writer.held(table)) for e in editions for table in e.tables)
        return bool(troubles)

    def differences(self) -> dict[str, list[str]]:
        """Compare every value with the stored rows. For each feed that differs, it gives a sentence for each table."""
        found: dict[str, list[str]] = {}
        with self.store.lock(self.lock), self.open() as writer:
            for feed in self.feeds:
                sentences: list[str] = []
                with self._noting(sentences, feed), writer.engine.scope(), writer.transaction():
                    edition = Edition(self.store, feed, writer)
                    for table in edition.tables:
                        name = f"{DAYS}, for {feed}," if table.name == DAYS else table.name
                        if not edition.is_shown_by(table, held := writer.held(table)):
                            sentences.append(f"{name} {'does not show the last commit' if held else 'is missing'}.")
                        elif days := writer.differing_days(table, edition.rows(table)):
                            more = f" and {plural(len(days) - 1, 'more day')}" * (len(days) > 1)
                            sentences.append(f"{name} differs from the ledger on {days[0] or 'rows of no day'}{more}.")
                found |= {feed: sentences} if sentences else {}
        return found

    @contextmanager
    def open(self) -> Iterator[Writer]:
        owner = digest(self.store.ledger.mark("name"))
        with self.store.engine() as engine:
            # Each is imported here, since it needs an extra.
            try:
                if self.target.postgres:
                    from dq_assets.destinations.publish.postgres import PostgresWriter as kind
                else:
                    from dq_assets.destinations.publish.delta import DeltaWriter as kind  # type: ignore[assignment]
            except ModuleNotFoundError:
                raise Unreachable(f"It needs an extra. Install dq-assets[{self.target.kind}].") from None
            with closing(kind(engine, owner, self.target, self.store.project.root)) as writer:
                yield writer

    def _level_leanly(self, writer: Writer, feed: str) -> Version:
        """Unless the user has set a limit, try with little memory first."""
        if self.store.project.memory_limit == duck.DEFAULT_MEMORY_LIMIT:
            writer.engine.rows(f"SET memory_limit = '{LEAN_MEMORY}'")
            try:
                return self._level(writer, feed)
            except duckdb.OutOfMemoryException:
                writer.engine.rows(f"SET memory_limit = '{duck.DEFAULT_MEMORY_LIMIT}'")
        return self._level(writer, feed)

    @retry(retry=retry_if_exception_type(Overtaken), stop=stop_after_attempt(TRIES), reraise=True)
    def _level(self, writer: Writer, feed: str) -> Version:
        with writer.engine.scope(), writer.transaction():
            # The ledger is read within the transaction, so a publisher that had to wait writes nothing older.
            edition, full = Edition(self.store, feed, writer), feed in self._full
            stale = [(t, held) for t in edition.tables if not edition.is_shown_by(t, held := writer.held(t)) or full]
            if stale:
                self.store.ledger.set_mark(f"written:{self.name}", secrets.token_hex(8))
            for table, held in stale:
                writer.write(edition.change(table, held, full))
            notes = writer.notes(edition.tables)
            # The cursor moves only after this, so a kill leaves it to the next command.
            commits = self.store.ledger.commits(feed, self.store.ledger.cursors(self.name).get(feed, 0))
            due = (commit for commit in commits if commit.kind == "expire" and commit.number <= edition.version.commit)
            if expired := sorted({day for commit in due for day in commit.days}):
                writer.purge_days(edition.tables, expired)
        self.written += [feed] if stale else []
        ledger, mark = self.store.ledger, f"notes:{self.name}"
        known = json.loads(ledger.mark(mark) or "{}")
        if notes != known.get(feed, []):
            for note in (note for note in notes if note not in known.get(feed, [])):
                print(printable(f"{self.label}, {feed}: {note}"), file=sys.stderr)
            ledger.set_mark(mark, json.dumps(known | {feed: notes}))
        return edition.version

    def _purge(self, writer: Writer) -> list[str]:
        """Leave nothing of erased rows in any table of ours, once those of the listed feeds are level."""
        store, contracts = self.store, self.store.contracts()
        cleared = store.erasures.reached().get(self.name, (0,))[0]
        named = {erasure.feed for erasure in store.erasures.all() if erasure.id > cleared}
        feeds = [feed for feed in contracts if "" in named or feed in named]
        if store.project.broken:
            self._retire(writer)
        for feed in (feed for feed in feeds if feed in store.ledger.heads() and not self.target.takes(feed)):
            self._rewrite_unlisted(writer, feed)
        others = [name for feed in contracts.keys() - feeds for name in view_names(feed, contracts[feed])]
        with writer.transaction():
            names = writer.tables(besides=map(writer.table_name, [*others, DAYS]))
        return writer.purge(names, store, self.name)

    def _rewrite_unlisted(self, writer: Writer, feed: str) -> None:
        """A feed that has left `feeds` loses its erased rows, and gains none: its tables stay at their commit."""
        with writer.engine.scope(), writer.transaction():
            last = Edition(self.store, feed, writer)
            ours = writer.tables(besides=[DAYS])
            there = [writer.held(table) for table in last.tables if writer.table_name(table.name) in ours]
            shown = [held.version.commit for held in there if held and held.version]
            commit = max(shown, default=self.store.ledger.cursors(self.name).get(feed, last.version.commit))
            if there and commit:
                edition = Edition(self.store, feed, writer, commit)
                for table in edition.tables:
                    writer.write(Change(table, edition.version, edition.rows(table), whole=True))

    def _feed_of(self, version: Version) -> str | None:
        commit = commit_of(self.store.ledger, version)
        return commit.feed if commit else None

    def _retire(self, writer: Writer) -> None:
        """Remove the tables whose views are gone: those of a feed's former name, and a `current_` that has ended."""
        with writer.transaction():
            contracts = self.store.project.feeds | self.store.ledger.last_contracts()
            wanted = [name for feed, contract in contracts.items() for name in view_names(feed, contract)]
            wanted += [prefix + feed for feed in self.store.project.broken for prefix in PREFIXES]
            for name in writer.tables(besides=map(writer.table_name, [*wanted, DAYS])):
                writer.drop(name)
            writer.keep_feeds([*contracts, *self.store.project.broken])

    @contextmanager
    def _noting(self, troubles: list[str], feed: str | None = None) -> Iterator[None]:
        """One feed's trouble becomes a sentence, and the others go on."""
        try:
            with duck.machine_limits(), locations.remote_failures():
                yield
        except Unreachable:
            raise
        except (DqError, duckdb.Error, UnicodeDecodeError) as error:
            # A damaged file fails in many ways, and few of them name it.
            reading = feed and not (isinstance(error, DqError) and error.__cause__ is None)
            cause = (self._damage(feed) if feed and reading else None) or duck.cause_of(error)
            troubles.append(f"{feed}: {cause}" if feed else cause)

    def _damage(self, feed: str) -> str | None:
        stored = self.store.rows(feed, self.store.contracts()[feed])
        with self.store.engine() as engine:
            return needs_repair(stored.altered(engine.connection, self.store.ledger.snapshot(feed).live()))


def publishers(store: Store, full: bool = False) -> list[Publisher]:
    return [Publisher(store, target, store.contracts() if full else ()) for target in store.project.settings.publish]


def publish(all_of_them: list[Publisher], progress: Callable[[str], None] = lambda text: None) -> list[str]:
    """Bring each level, and give a message for each that could not be."""
    troubles = []
    for publisher in all_of_them:
        progress(f"Publishing to {publisher.label}")
        if error := catch_up(publisher, force=True):
            troubles.append(f"{publisher.label} is behind. {error} No verdict is affected.")
    return troubles
