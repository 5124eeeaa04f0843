"""Which runs are at work, and which have died. Dagster alone shows a killed run as running for ever."""

import time
from contextlib import AbstractContextManager

import dagster as dg

from dq_assets.ledger.store import Store
from dq_assets.ledger.workers import Workers

# The subject of a dbt build. No feed can have this name.
DBT = "-dbt"
DIED_TAG = "dq/died"
# A dead run that this instance of Dagster does not know is left this long for the instance that does.
UNCLAIMED_SECONDS = 7 * 24 * 3600


def at_work(store: Store, subject: str, run_id: str) -> AbstractContextManager[None]:
    """Tell everyone who shares the ledger that a run is working on a feed, or on `DBT`."""
    return Workers(store.ledger.database).working(subject, run_id)


def take_stock(instance: dg.DagsterInstance, store: Store) -> set[str]:
    """Give the subjects that are being worked on, and fail the runs whose process is gone."""
    workers = Workers(store.ledger.database)
    every = workers.all()
    for work in (work for work in every if not work.alive):
        with store.lock(".working"):
            if run := instance.get_run_by_id(work.run_id):
                instance.add_run_tags(run.run_id, {DIED_TAG: "true"})
                if not run.is_finished:
                    instance.report_run_failed(run, "The run's process was killed. The next run finishes its work.")
            if run or time.time() - work.started > UNCLAIMED_SECONDS:
                workers.forget(work.name)
    return {work.subject for work in every if work.alive}
