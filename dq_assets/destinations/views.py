"""What users query: each feed's stages, the ledger's tables and dbt's models, as they stand or as they stood."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from typing import Any, NamedTuple

import duckdb

from dq_assets.contract import Contract
from dq_assets.destinations import models
from dq_assets.destinations.destination import Destination
from dq_assets.destinations.findings_view import SCHEMA, point_at_rows
from dq_assets.destinations.ledger_tables import create_ledger_tables, put_in_order, show_days
from dq_assets.destinations.warehouse import STORAGE_VERSION, Warehouse
from dq_assets.engines import duck, sql
from dq_assets.ledger.current import current_rows
from dq_assets.ledger.ledger import NOW, REVISED
from dq_assets.ledger.records import Commit, Stored
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.snapshot import stretches
from dq_assets.ledger.store import Store, needs_repair
from dq_assets.rows.stages import STAGES, views_of

# Ranges of days, each by its first and last.
Spans = list[tuple[date, date]]
EVERY_DAY: Spans = [(date.min, date.max)]
# It changes with the tables and views that a warehouse has, so that one from another release is not built upon.
LAYOUT = 2


def create_views(
    connection: duck.Connection,
    store: Store,
    commit: int | None = None,
    until: datetime | None = None,
    brief: bool = False,
) -> bool:
    """Create the gate's views as of a commit, or else the last. Gives whether every feed's rows are there.

    The views of a feed whose rows are damaged raise an error that names the repair, and the other feeds go on.
    Only views that are `brief`, and so end with the command, can count on the rows of superseded attempts.
    """
    ledger, today = store.ledger, store.contracts()
    if store.files.remote:
        duck.attach_s3(connection)
    # One number serves every read, so the views and `days` agree even while another run commits.
    number = max(ledger.heads().values(), default=0) if commit is None else commit
    contracts = today if commit is None else store.project.feeds | ledger.last_contracts(number)
    # What is sensitive today is so in the past too.
    feeds = {feed: store.rows(feed, today.get(feed, contracts[feed])) for feed in sorted(contracts)}
    create_ledger_tables(connection, ledger, feeds, until)
    whole = True
    for feed, now in feeds.items():
        stored = now if commit is None else store.rows(feed, contracts[feed], number)
        whole &= _show(connection, store, stored, now, number, EVERY_DAY, brief)
    put_in_order(connection)
    return whole


def _show(
    connection: duck.Connection, store: Store, stored: RowFiles, now: RowFiles, commit: int, days: Spans, brief: bool
) -> bool:
    """Make a feed's views, and its part of the ledger's tables for some days. Gives whether its rows are there.

    `stored` has the feed's contract after that commit, and `now` has today's.
    """
    feed = now.contract.name
    shown = store.ledger.shown(feed, commit)
    live = shown.live
    if not (damage := stored.remnants.damage() or needs_repair(stored.damaged(live))):
        try:
            _create_stages(connection, feed, stored, shown.published, shown.latest)
        except (duckdb.Error, UnicodeDecodeError):
            if not (damage := needs_repair(stored.altered(connection, live))):
                raise
    if damage:
        _create_stages(connection, feed, stored, [], [], damage)
    for first, last in days:
        show_days(connection, store.ledger, now, commit, shown, first, last)
    _point(connection, now, [] if damage else _still_stored(store, now, commit) if brief else live)
    return not damage


def _still_stored(store: Store, stored: RowFiles, commit: int = NOW) -> list[Stored]:
    """The attempts, superseded or not, whose files are there."""
    attempts = store.ledger.stored(stored.contract.name, commit)
    lost = {(attempt.day, attempt.number) for attempt in stored.damaged(attempts)}
    return [attempt for attempt in attempts if (attempt.day, attempt.number) not in lost]


def _point(connection: duck.Connection, stored: RowFiles, readable: list[Stored]) -> None:
    try:
        point_at_rows(connection, stored, readable)
    except (duckdb.IOException, duckdb.InvalidInputException, UnicodeDecodeError):
        # A damaged file that no other view opens must not stop them all.
        point_at_rows(connection, stored, [])


def _create_stages(
    connection: duck.Connection,
    feed: str,
    stored: RowFiles,
    published: list[Stored],
    latest: list[Stored],
    damage: str | None = None,
) -> None:
    def create(stage: str, rows: str) -> None:
        if damage:
            # The columns fail too, or else DuckDB would see that no row can meet a condition, and answer with none.
            error = f"error({sql.text(damage)})"
            failing = f"{rows} UNION ALL BY NAME SELECT NULL::DATE AS _day WHERE {error}"
            rows = f"SELECT coalesce(COLUMNS(*), {error}) FROM ({failing})"
        connection.execute(f"CREATE OR REPLACE VIEW {sql.name(f'{stage}_{feed}')} AS {rows}")

    types = [stored.shown_types(connection, attempts) for attempts in (published, latest)]
    for stage in STAGES:
        attempts, shown = (published, types[0]) if stage == "accepted" else (latest, types[1])
        create(stage, stored.stage(stage, attempts, shown))
    if stored.contract.current:
        create("current", current_rows(connection, stored, published, types[0]))


@contextmanager
def query(
    store: Store, commit: int | None = None, until: datetime | None = None, text: str | None = None
) -> Iterator[duck.Connection]:
    """A private connection with the views. dbt keeps no history, so its models are there only for the present.

    If it is to serve only the query `text`, it starts from a copy of the warehouse, which costs far less.
    """
    with store.engine() as engine:
        if commit is not None or text is None or not _use_warehouse(engine, store, text):
            create_views(engine.connection, store, commit, until, brief=True)
            if commit is None:
                models.create_views(engine.connection, store)
        yield engine.connection


def _use_warehouse(engine: duck.DuckEngine, store: Store, text: str) -> bool:
    """It does nothing if the warehouse is behind, or if the rows of a feed that the query may read are damaged."""
    views, recorded = Views(store), models.recorded(store.ledger)
    # A query reaches whatever dbt's views name, if it names one of those.
    names_a_model = any(model.name.lower() in text.lower() for model in recorded)
    by_dbt = [model.statement or "" for model in recorded] if names_a_model else []
    words = " ".join([text, *by_dbt]).lower()
    contracts = store.contracts()
    if not views.is_intact() or any(store.damage(feed) for feed in contracts if f"_{feed.lower()}" in words):
        return False
    try:
        # An analyst may hold the lock of the file itself.
        shutil.copyfile(views.warehouse.path, copy := engine.scratch / "warehouse.duckdb")
        engine.connection.execute(f"ATTACH {sql.text(str(copy))} AS warehouse")
    except (OSError, duckdb.Error):
        return False
    engine.connection.execute("USE warehouse; PRAGMA disable_checkpoint_on_shutdown")
    for feed in contracts if "findings" in words else []:
        stored = store.rows(feed, contracts[feed])
        _point(engine.connection, stored, _still_stored(store, stored))
    return True


class Views(Destination):
    """`warehouse.duckdb`, for clients that are not `dq`."""

    name = "views"

    def __init__(self, store: Store, afresh: bool = False) -> None:
        """With `afresh`, the next warehouse takes nothing from the last."""
        super().__init__(store)
        self.warehouse, self._afresh = Warehouse(store.folder), afresh

    def apply(self, commits: list[Commit]) -> Iterable[Any]:
        """The file holds no rows, only where they are. It is a copy of the last one, with the days that changed."""
        store, stamp, changed = self.store, self._stamp(), self._changed()

        def update(connection: duck.Connection) -> bool:
            assert changed is not None
            contracts, whole = store.contracts(), True
            if store.files.remote:
                duck.attach_s3(connection)
            for feed, days in changed.items():
                stored = store.rows(feed, contracts[feed])
                whole &= _show(connection, store, stored, stored, stamp.commit, days, brief=False)
            put_in_order(connection)
            _drop_models(connection, contracts)
            models.create_views(connection, store)
            return whole

        def fill(connection: duck.Connection) -> bool:
            whole = create_views(connection, store)
            models.create_views(connection, store)
            return whole

        if changed is not None:
            # The last file may be damaged inside.
            with suppress(duckdb.Error, UnicodeDecodeError), store.scratch() as scratch:
                self.warehouse.rebuild(str(stamp), update, scratch, from_last=True)
                return ()
        with store.scratch() as scratch:
            self.warehouse.rebuild(str(stamp), fill, scratch)
        return ()

    def _changed(self) -> dict[str, Spans] | None:
        """By feed, the days that the warehouse lacks. None if it must be built from nothing.

        DuckDB leaves deleted rows in a file's free blocks, so whatever takes values away starts from nothing.
        """
        store, last = self.store, _Stamp.parse(self.warehouse.stamp())
        if self._afresh or not last or last.basis != self._basis(last.commit):
            return None
        heads, contracts, changed = store.ledger.heads(), store.contracts(), {}
        for feed in (feed for feed, head in heads.items() if head > last.commit):
            commits, digest = store.ledger.commits(feed, after=last.commit), contracts[feed].digest
            others = {id(commit.contract): commit.contract for commit in commits}.values()
            if any(c.kind in ("erase", "rename") for c in commits) or any(c.digest != digest for c in others):
                return None
            changed[feed] = stretches(day for commit in commits for day in commit.days)
        return changed

    def is_intact(self) -> bool:
        """Ask the file itself what it shows.

        Each machine has its own file, and that may have been moved or damaged.
        """
        return self.warehouse.stamp() == str(self._stamp())

    def agree_with_ledger(self) -> bool:
        """Count the published rows that the views show, and compare them with the ledger.

        It opens a copy of the file, since an analyst may hold the lock of the file itself.
        """
        ledger = self.store.ledger
        with self.store.lock(self.lock), self.store.engine() as engine:
            if not self.is_intact():
                return not (ledger.heads() or self.warehouse.path.exists())
            try:
                shutil.copyfile(self.warehouse.path, copy := engine.scratch / "copy.duckdb")
                engine.connection.execute(f"ATTACH {sql.text(str(copy))} AS copy (READ_ONLY); USE copy")
                engine.rows(
                    " UNION ALL ".join(
                        f"SELECT max(hash(t)) FROM {table} AS t" for table in ("days", f"{SCHEMA}.plain", "decisions")
                    )
                )
                return all(
                    dict(engine.rows(f"SELECT _day, count(*) FROM {sql.name(f'accepted_{feed}')} GROUP BY 1"))
                    == {
                        a.day: a.counts.accepted
                        for a in ledger.shown(feed).published
                        if a.counts.accepted and not a.expired
                    }
                    for feed in ledger.heads()
                )
            except (duckdb.Error, UnicodeDecodeError):
                return False

    def oldest_reader(self) -> datetime | None:
        with self.store.lock(self.lock):
            return self.warehouse.oldest_in_use()

    def _stamp(self) -> "_Stamp":
        commit = max(self.store.ledger.heads().values(), default=0)
        return _Stamp(commit, self._basis(commit), _digest(self.store.ledger.mark(models.MARK)))

    def _basis(self, commit: int) -> str:
        """A ledger that was restored from a backup gives the same numbers to other commits, but not the same times."""
        store, last = self.store, self.store.ledger.numbered(commit)
        contracts = sorted(contract.digest for contract in store.contracts().values())
        place, revised = store.files.url(""), store.ledger.mark(REVISED)
        return _digest((STORAGE_VERSION, LAYOUT, place, contracts, last and last.at, revised))


class _Stamp(NamedTuple):
    """What a warehouse shows."""

    commit: int
    # Of all that its views and tables depend on, besides later commits and dbt's models.
    basis: str
    models: str

    def __str__(self) -> str:
        return f"{self.commit}.{self.basis}.{self.models}"

    @classmethod
    def parse(cls, text: str) -> "_Stamp | None":
        found = re.fullmatch(r"(\d+)\.(\w+)\.(\w+)", text)
        return cls(int(found[1]), found[2], found[3]) if found else None


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _drop_models(connection: duck.Connection, contracts: dict[str, Contract]) -> None:
    ours = {"findings", *(f"{view}_{feed}" for feed, contract in contracts.items() for view in views_of(contract))}
    listed = "SELECT schema_name, view_name FROM duckdb_views() WHERE NOT internal"
    for schema, name in connection.execute(listed).fetchall():
        if schema != SCHEMA and not (schema == "main" and name in ours):
            connection.execute(f"DROP VIEW {sql.name(schema)}.{sql.name(name)}")
