"""Which runs are at work, and which have died. Dagster alone shows a killed run as running for ever."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from filelock import FileLock, Timeout

from dq_assets.ledger.store import Store

# The subject of a dbt build. No feed can have this name.
DBT = "-dbt"
DIED_TAG = "dq/died"


@contextmanager
def at_work(store: Store, subject: str, run_id: str) -> Iterator[None]:
    """Hold a file's lock while working on a feed, or on `DBT`. A file that nobody holds was left by a dead run."""
    path = store.folder / "working" / f"{subject}.{run_id}.{secrets.token_hex(4)}"
    path.parent.mkdir(exist_ok=True)
    lock = FileLock(path, thread_local=False)
    with store.lock(".working"):
        lock.acquire()
    try:
        yield
    finally:
        with store.lock(".working"):
            lock.release()
            path.unlink(missing_ok=True)


def take_stock(instance: dg.DagsterInstance, store: Store) -> set[str]:
    """Give the subjects that are being worked on, and fail the runs whose process is gone."""
    busy = set()
    with store.lock(".working"):
        for path in sorted(store.folder.glob("working/*.*.*")):
            subject, run_id, _ = path.name.split(".")
            try:
                with FileLock(path, timeout=0):
                    _fail(instance, run_id)
                path.unlink(missing_ok=True)
            except Timeout:
                busy.add(subject)
    return busy


def _fail(instance: dg.DagsterInstance, run_id: str) -> None:
    if run := instance.get_run_by_id(run_id):
        instance.add_run_tags(run_id, {DIED_TAG: "true"})
        if not run.is_finished:
            instance.report_run_failed(run, "The run's process was killed. The next run finishes its work.")
