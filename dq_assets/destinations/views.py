"""What users query: each feed's stages, the ledger's tables and dbt's models, as they stand or as they stood."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import duckdb

from dq_assets.destinations import models
from dq_assets.destinations.destination import Destination
from dq_assets.destinations.findings_view import SCHEMA
from dq_assets.destinations.ledger_tables import create_ledger_tables
from dq_assets.destinations.warehouse import STORAGE_VERSION, Warehouse
from dq_assets.engines import duck, sql
from dq_assets.ledger.current import current_rows
from dq_assets.ledger.ledger import REVISED
from dq_assets.ledger.records import Attempt, Commit
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.store import Store, needs_repair
from dq_assets.rows.stages import STAGES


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
    ledger, broken, feeds = store.ledger, set(), {}
    if store.files.remote:
        duck.attach_s3(connection)
    # One number serves every read, so the views and `days` agree even while another run commits.
    number = max(ledger.heads().values(), default=0) if commit is None else commit
    contracts = store.contracts() if commit is None else store.project.feeds | ledger.last_contracts(number)
    for feed, contract in sorted(contracts.items()):
        standing = ledger.snapshot(feed, number).between()
        stored, latest = store.rows(feed, contract, number), [now.latest for now in standing.values()]
        published, feeds[feed] = [now.published for now in standing.values() if now.published], (stored, standing)
        if commit is not None and (today := store.contracts().get(feed)):
            # What is sensitive today is so in the past too.
            feeds[feed] = store.rows(feed, today), standing

        damage = stored.remnants.damage() or needs_repair(stored.damaged([*published, *latest]))
        if not damage:
            try:
                _create_stages(connection, feed, stored, published, latest)
            except (duckdb.Error, UnicodeDecodeError):
                if not (damage := needs_repair(stored.altered(connection, [*published, *latest]))):
                    raise
        if damage:
            broken.add(feed)
            _create_stages(
                connection,
                feed,
                stored,
                [],
                [],
                f" UNION ALL BY NAME SELECT NULL::DATE AS _day WHERE error({sql.text(damage)})",
            )

    def readable(stored: RowFiles, attempts: list[Attempt]) -> list[Attempt]:
        if (feed := stored.contract.name) in broken:
            return []
        live = {(a.day, a.number) for now in feeds[feed][1].values() for a in now.live}
        superseded = [a for a in attempts if brief and a.files and (a.day, a.number) not in live]
        lost = {(a.day, a.number) for a in stored.damaged(superseded)} if superseded else set()
        return [a for a in attempts if (a.day, a.number) in live] + [
            a for a in superseded if (a.day, a.number) not in lost
        ]

    try:
        create_ledger_tables(connection, ledger, feeds, number, until, readable)
    except (duckdb.IOException, duckdb.InvalidInputException, UnicodeDecodeError):
        # A damaged file that no other view opens must not stop them all.
        create_ledger_tables(connection, ledger, feeds, number, until, lambda *_: [])
    return not broken


def _create_stages(
    connection: duck.Connection,
    feed: str,
    stored: RowFiles,
    published: list[Attempt],
    latest: list[Attempt],
    ending: str = "",
) -> None:
    types = [stored.shown_types(connection, attempts) for attempts in (published, latest)]
    for stage in STAGES:
        attempts, shown = (published, types[0]) if stage == "accepted" else (latest, types[1])
        connection.execute(
            f"CREATE OR REPLACE VIEW {sql.name(f'{stage}_{feed}')} AS {stored.stage(stage, attempts, shown)}{ending}"
        )
    if stored.contract.current:
        rows = current_rows(connection, stored, published, types[0])
        connection.execute(f"CREATE OR REPLACE VIEW {sql.name(f'current_{feed}')} AS {rows}{ending}")


@contextmanager
def query(store: Store, commit: int | None = None, until: datetime | None = None) -> Iterator[duck.Connection]:
    """A private connection with the views. dbt keeps no history, so its models are there only for the present."""
    with store.engine() as engine:
        create_views(engine.connection, store, commit, until, brief=True)
        if commit is None:
            models.create_views(engine.connection, store)
        yield engine.connection


class Views(Destination):
    """`warehouse.duckdb`, for clients that are not `dq`."""

    name = "views"

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.warehouse = Warehouse(store.folder)

    def apply(self, commits: list[Commit]) -> Iterable[Any]:
        """The file holds no rows, only where they are, so it is built whole."""

        def fill(connection: duck.Connection) -> bool:
            whole = create_views(connection, self.store)
            models.create_views(connection, self.store)
            return whole

        with self.store.scratch() as scratch:
            self.warehouse.rebuild(self._stamp(), fill, scratch)
        return ()

    def is_intact(self) -> bool:
        """Ask the file itself what it shows.

        Each machine has its own file, and that may have been moved or damaged.
        """
        return self.warehouse.shows(self._stamp())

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
                        for a in ledger.snapshot(feed).published()
                        if a.counts.accepted and not a.expired
                    }
                    for feed in ledger.heads()
                )
            except (duckdb.Error, UnicodeDecodeError):
                return False

    def oldest_reader(self) -> datetime | None:
        with self.store.lock(self.lock):
            return self.warehouse.oldest_in_use()

    def _stamp(self) -> str:
        store, ledger = self.store, self.store.ledger
        contracts = [contract.digest for contract in store.project.feeds.values()]
        last = ledger.numbered(max(ledger.heads().values(), default=0))
        facts = (
            STORAGE_VERSION,
            SCHEMA,
            store.files.url(""),
            contracts,
            last and last.at,
            last and last.number,
            ledger.mark(models.MARK),
            ledger.mark(REVISED),
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
