"""The Dagster instance that `dq` records in: the user's DAGSTER_HOME, or else one in the state folder."""

import glob
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import sqlalchemy as sa
from yaml import YAMLError

from dq_assets.errors import DqError
from dq_assets.ledger.database import BUSY_SECONDS
from dq_assets.ledger.store import Store
from dq_assets.locations import write_if_changed
from dq_assets.pipeline.verify import Problem

_CONFIG = """\
# Written by dq-assets before each run. For other settings, point DAGSTER_HOME at a folder of your own.
telemetry:
  enabled: false
nux:
  enabled: false
{storage}
# Capturing output starts two more processes for each step. What a step has to say is in its events.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
run_monitoring:
  enabled: true
retention:
  sensor:
    purge_after_days:
      skipped: 1
"""
_SQLITE = "event_log_storage: {{module: dq_assets.defs.event_log, class: EventLog, config: {{base_dir: {history}}}}}"
# The URL reaches Dagster's processes through the environment, so that its password is in no file.
_URL = "DQ_DAGSTER_DATABASE"
_POSTGRES = f"storage: {{postgres: {{postgres_url: {{env: {_URL}}}}}}}"


def dagster_home(store: Store) -> Path:
    return Path(os.environ.get("DAGSTER_HOME") or own_home(store)).expanduser().resolve()


@contextmanager
def open_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    home = dagster_home(store)
    with ExitStack() as stack:
        # Dagster creates its tables on first use, and two processes that do so at once fail.
        with store.lock(".dagster"), _explaining_damage(store):
            home.mkdir(parents=True, exist_ok=True)
            if home == own_home(store):
                write_if_changed(home / "dagster.yaml", _CONFIG.format(storage=_storage(store, home)).encode())
            try:
                instance = dg.DagsterInstance.from_config(str(stack.enter_context(plain_path(home))))
                stack.callback(instance.dispose)
                # Each of its three databases is asked something, so that a damaged one fails here.
                instance.get_runs(limit=1), instance.get_asset_keys(limit=1), instance.all_instigator_state()
            except (dg.DagsterError, YAMLError) as error:
                raise DqError(f"Dagster cannot start from {home / 'dagster.yaml'}: {error}") from error
        with _explaining_damage(store):
            yield instance


@contextmanager
def plain_path(home: Path) -> Iterator[Path]:
    """Give a path to the instance that is safe to read as a glob, which Dagster does.

    Under a folder such as `feeds [prod]` it would find no dagster.yaml, and turn telemetry on.
    """
    if not glob.has_magic(str(home)):
        yield home
        return
    with TemporaryDirectory(prefix="dq-") as folder:
        (link := Path(folder, "dagster")).symlink_to(home)
        yield link


def verify_instance(store: Store, repair: bool) -> Iterator[Problem]:
    """Check the Dagster instance in the state folder. Any other is not ours to check.

    A repair sets a damaged instance aside, and the ledger fills a new one.
    """
    home = own_home(store)
    if store.read_only or not (damaged := [path for path in sorted(home.rglob("*.db")) if not _is_sound(path)]):
        return
    aside = home.with_name(f"dagster-damaged-{datetime.now(UTC):%Y%m%d%H%M%S}")
    if repair:
        with store.lock(".dagster"):
            home.rename(aside)
    outcome = f"Its runs were moved to {aside.name}, and every day is recorded again." * repair
    yield Problem(f"Dagster's {damaged[0].relative_to(home)} is damaged.", outcome, repair)


def own_home(store: Store) -> Path:
    return (store.folder / "dagster").resolve()


def _is_sound(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as database:
            return bool(database.execute("PRAGMA quick_check").fetchall() == [("ok",)])
    except sqlite3.DatabaseError:
        return False


@contextmanager
def _explaining_damage(store: Store) -> Iterator[None]:
    try:
        yield
    except (sa.exc.DBAPIError, sqlite3.DatabaseError) as error:
        ours = dagster_home(store) == own_home(store) and not store.ledger.database.shared
        cause = f" ({getattr(error, 'orig', error)})" if not store.ledger.database.shared else ""
        advice = "Run `dq verify --repair`" if ours else "Mend it and use `dq run`, which records what it lacks"
        raise DqError(f"Dagster's database cannot be used{cause}. No verdict is affected. {advice}.") from None


def _storage(store: Store, home: Path) -> str:
    """Beside the ledger, so that workers who share one also share Dagster's record."""
    database = store.ledger.database
    if not database.shared:
        return _SQLITE.format(history=json.dumps(str(home / "history"), ensure_ascii=False))
    os.environ[_URL] = database.url.render_as_string(hide_password=False)
    return _POSTGRES
