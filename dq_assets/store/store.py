"""A project's state, and the locks that let several runs share it."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dq_assets import locations
from dq_assets.engines import duck
from dq_assets.project import Project
from dq_assets.store import models
from dq_assets.store.archive import Archive
from dq_assets.store.database import Database
from dq_assets.store.files import Files
from dq_assets.store.ledger import Ledger
from dq_assets.store.pairing import verify_pair
from dq_assets.store.partitions import Partitions
from dq_assets.store.sweep import sweep
from dq_assets.store.views import create_views
from dq_assets.store.warehouse import Warehouse


class Store:
    def __init__(self, project: Project, database: Database) -> None:
        self.project = project
        self.folder = project.state
        self.ledger = Ledger(database)
        self.files = Files(project.lasting)
        self.partitions = Partitions(self.files, self.ledger.contracts)
        self.warehouse = Warehouse(self.folder)

    @classmethod
    @contextmanager
    def open(cls, project: Project) -> Iterator["Store"]:
        with duck.machine_limits(), locations.remote_failures():
            for folder in ("locks", "tmp"):
                (project.state / folder).mkdir(parents=True, exist_ok=True)
            database = Database(project.state, project.ledger_url)
            try:
                store = cls(project, database)
                with store.scratch() as scratch:
                    verify_pair(store.ledger, store.files, scratch)
                yield store
            finally:
                database.close()

    def archive(self, feed: str) -> Archive:
        return Archive(self.files, self.ledger.database, feed)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Wait for a turn. A feed's lock has its name; others start with a dot. A killed holder frees it."""
        with self.ledger.database.lock(name):
            yield

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the state's own disk. If its owner is killed, the next one to ask removes it."""
        with FileLock(self.folder / "locks" / ".tmp"):
            for abandoned in (self.folder / "tmp").glob("*/"):
                with suppress(Timeout, FileNotFoundError), FileLock(abandoned / ".owner", timeout=0):
                    shutil.rmtree(abandoned, ignore_errors=True)
            folder = Path(tempfile.mkdtemp(dir=self.folder / "tmp"))
            owner = FileLock(folder / ".owner")
            owner.acquire()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            owner.release()

    def create_views(self, connection: duck.Connection, with_models: bool = True) -> None:
        self.files.attach(connection)
        create_views(connection, self.ledger, self.partitions, self.project.feeds)
        if with_models:
            models.create_views(connection, self.ledger, self.files)

    @contextmanager
    def engine(self) -> Iterator[duck.Connection]:
        """An empty connection, in UTC, that can read the stored rows."""
        with self.scratch() as scratch, duck.connect() as connection:
            duck.configure(connection, scratch, self.project.memory_limit, "UTC")
            self.files.attach(connection)
            yield connection

    @contextmanager
    def query(self) -> Iterator[duck.Connection]:
        """A private connection with the views as they stand. It never opens the file that analysts lock."""
        with self.engine() as connection:
            self.create_views(connection)
            yield connection

    def publish_views(self, force: bool = False) -> None:
        """Bring `warehouse.duckdb` level with the ledger, if it is behind."""
        with self.lock(".views"):
            digests = [contract.digest for contract in self.project.feeds.values()]
            state = (self.files.url(""), digests, sorted(self.ledger.progress().items()), self.ledger.mark(models.MARK))
            stamp = hashlib.sha256(repr(state).encode()).hexdigest()[:16]
            if force or not self.warehouse.shows(stamp):
                with self.scratch() as scratch:
                    self.warehouse.rebuild(stamp, self.create_views, scratch)

    def publish_models(self, built: list[models.Model], stamp: str) -> None:
        """Show a dbt build's models in place of the last one's."""
        models.record(self.ledger, built, stamp)
        self.publish_views()
        with self.lock(".views"):
            models.sweep(self.ledger, self.files, self.warehouse.oldest_in_use())

    def sweep(self, feed: str) -> None:
        with self.lock(".views"):
            oldest_reader = self.warehouse.oldest_in_use()
        with self.lock(feed):
            sweep(self.ledger, self.files, feed, oldest_reader)
