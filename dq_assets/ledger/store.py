"""A project's state, and the locks that let several runs share it."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from datetime import date
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.ledger.archive import Archive
from dq_assets.ledger.database import Database
from dq_assets.ledger.erasures import Erasures
from dq_assets.ledger.expiries import Expiries
from dq_assets.ledger.files import Files
from dq_assets.ledger.ledger import NOW, Ledger
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.pairing import verify_pair
from dq_assets.ledger.records import Stored
from dq_assets.ledger.remnants import Remnants
from dq_assets.ledger.row_files import RowFiles
from dq_assets.project import Project
from dq_assets.rows.lineage import Lineage
from dq_assets.scratch import removed_if_killed, temporary_folder

_NOT_DAMAGE = (
    duckdb.ParserException,
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.DataError,
    duckdb.OutOfMemoryException,
)


class Store:
    def __init__(self, project: Project, database: Database) -> None:
        self.project = project
        self.folder = project.state
        self.ledger = Ledger(database)
        self.erasures = Erasures(database)
        self.expiries = Expiries(self.ledger)
        self.files = Files(project.lasting)
        self.read_only = database.read_only

    @classmethod
    @contextmanager
    def open(cls, project: Project, adopt: bool = False) -> Iterator["Store"]:
        with duck.machine_limits(), locations.remote_failures():
            if "?" in str(project.state):
                raise DqError(
                    f"DuckDB cannot keep a database in {project.state}, which has a `?`. Set `state` elsewhere."
                )
            if not project.state.is_dir() or os.access(project.state, os.W_OK):
                for folder in ("locks", "tmp"):
                    (project.state / folder).mkdir(parents=True, exist_ok=True)
            with closing(Database(project.state, project.ledger_url)) as database:
                store = cls(project, database)
                verify_pair(store, adopt)
                yield store

    def require_writable(self) -> None:
        if self.read_only:
            raise DqError(f"{self.folder} is read-only for this user, so nothing can be judged or repaired.")

    def contracts(self) -> dict[str, Contract]:
        """Every feed that has views. One whose contract is broken or gone keeps the last that it had."""
        return self.ledger.last_contracts() | self.project.feeds

    def contract(self, feed: str) -> Contract | None:
        """One of `contracts`. It loads no other while the feed has a file."""
        return self.project.feeds.get(feed) or self.ledger.last_contracts().get(feed)

    def folder_of(self, feed: str) -> str:
        """The name that the feed's folders have. A feed that is renamed keeps them."""
        return self.ledger.mark(f"folder:{feed}") or feed

    def on_this_machine(self, follower: str) -> str:
        """A name for a follower that each worker has for itself, where several share the ledger."""
        if not self.ledger.database.shared:
            return follower
        if not (self.read_only or (self.folder / "worker").exists()):
            locations.write_if_changed(self.folder / "worker", secrets.token_hex(8).encode())
        return f"{follower}:{''.join(path.read_text() for path in self.folder.glob('worker'))}"

    def archive(self, feed: str) -> Archive:
        return Archive(
            self.files,
            self.folder_of(feed),
            feed,
            None if self.read_only else self.ledger.database,
            erasures=self.erasures,
        )

    def rows(self, feed: str, contract: Contract, as_of: int = NOW) -> RowFiles:
        """The feed's stored rows, as that contract names and types them."""
        folder, listed = self.folder_of(feed), self.expiries.remnants(feed)
        lineage = Lineage([*self.ledger.contracts(feed, as_of), contract])
        whole = Lineage([*self.ledger.contracts(feed), contract]) if listed and as_of != NOW else lineage
        remnants = Remnants(self.files, folder, listed, self.expiries.secret(feed), whole)
        return RowFiles(self.files, folder, lineage, remnants)

    def damage(self, feed: str, day: date | None = None) -> str | None:
        """A message if a file that the feed's views need, or one of a day's, is gone or cut short."""
        contract = self.contract(feed)
        assert contract
        stored = self.rows(feed, contract)
        if message := stored.remnants.damage():
            return message
        if day:
            return needs_repair(stored.damaged(self.ledger.snapshot(feed).live(day, day)))
        if Overview(self.ledger, feed).file_sizes().items() <= self.files.sizes(stored.folder).items():
            return None
        return needs_repair(stored.damaged(self.ledger.shown(feed).live))

    @contextmanager
    def blaming_damage(self) -> Iterator[None]:
        """DuckDB's error for a damaged file may not even name it. So after any of its errors, look for one."""
        try:
            yield
        except (duckdb.Error, UnicodeDecodeError) as error:
            if isinstance(error, _NOT_DAMAGE):
                raise
            with self.engine() as engine:
                for feed, contract in self.contracts().items():
                    if message := needs_repair(
                        self.rows(feed, contract).altered(engine.connection, self.ledger.snapshot(feed).live())
                    ):
                        raise DqError(message) from None
            raise

    def lock(self, name: str) -> AbstractContextManager[None]:
        """Wait for a turn. A feed's lock has its name; others start with a dot. A killed holder frees it."""
        return self.ledger.database.lock(name)

    def bundle_lock(self, feed: str) -> AbstractContextManager[None]:
        """After the feed's own lock. Once bundles may be rewritten or deleted, the feeds that share them take turns."""
        if not ((own := self.contract(feed)) and own.delivery.member):
            return nullcontext()
        sharing = {name: contract for name, contract in self.contracts().items() if contract.delivery.member}
        shares = any(c.retention_days for c in sharing.values()) or self.erasures.all()
        return self.lock(".bundles") if shares else nullcontext()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the state's own disk. If its owner is killed, the next one to ask removes it."""
        if self.read_only:
            with temporary_folder() as elsewhere:
                yield elsewhere
            return
        with FileLock(self.folder / "locks" / ".tmp"):
            for abandoned in (self.folder / "tmp").glob("*/"):
                with suppress(Timeout, FileNotFoundError), FileLock(abandoned / ".owner", timeout=0):
                    shutil.rmtree(abandoned, ignore_errors=True)
            folder = Path(tempfile.mkdtemp(dir=self.folder / "tmp"))
            owner = FileLock(folder / ".owner")
            owner.acquire()
        # Decrypted files must not wait for the next command.
        decrypts = any(contract.delivery.decrypt for contract in self.project.feeds.values())
        with removed_if_killed(folder) if decrypts else nullcontext():
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
                owner.release()

    @contextmanager
    def engine(self, timezone: str = "UTC", connection: duck.Connection | None = None) -> Iterator[DuckEngine]:
        """A DuckDB that can read the stored rows, on an empty connection or a new one. It closes the connection."""
        with self.scratch() as scratch, connection or duck.connect() as opened:
            yield DuckEngine(opened, scratch, self.project.memory_limit, timezone, self.files.remote)


def needs_repair(damaged: Sequence[Stored]) -> str | None:
    if not damaged:
        return None
    first, others = damaged[0], len({attempt.day for attempt in damaged}) - 1
    days = f"{first.day}" + (f" and {plural(others, 'more day')}" if others else "")
    advice = "Run `dq verify --repair`, which makes them again."
    return f"The stored rows of {first.feed} {days} are missing or damaged. {advice}"
