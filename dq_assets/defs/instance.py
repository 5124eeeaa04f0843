"""The Dagster instance that `dq` records in: the user's DAGSTER_HOME, or else one in the state folder."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from yaml import YAMLError

from dq_assets.errors import DqError
from dq_assets.locations import write_if_changed
from dq_assets.store import Store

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
    return Path(os.environ.get("DAGSTER_HOME") or store.folder / "dagster").expanduser().resolve()


@contextmanager
def open_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    home = dagster_home(store)
    # Dagster creates its tables on first use, and two processes that do so at once fail.
    with store.lock(".dagster"):
        home.mkdir(parents=True, exist_ok=True)
        if home == (store.folder / "dagster").resolve():
            write_if_changed(home / "dagster.yaml", _CONFIG.format(storage=_storage(store, home)).encode())
        try:
            instance = dg.DagsterInstance.from_config(str(home))
            instance.get_runs(limit=1)
        except (dg.DagsterError, YAMLError) as error:
            raise DqError(f"Dagster cannot start from {home / 'dagster.yaml'}: {error}") from error
    try:
        yield instance
    finally:
        instance.dispose()


def _storage(store: Store, home: Path) -> str:
    """Beside the ledger, so that workers who share one also share Dagster's record."""
    database = store.ledger.database
    if not database.shared:
        return _SQLITE.format(history=json.dumps(str(home / "history"), ensure_ascii=False))
    os.environ[_URL] = database.url.render_as_string(hide_password=False)
    return _POSTGRES
