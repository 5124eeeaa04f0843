"""An erasure's work in Dagster's history, dbt's tables and this machine's files, with a sensor that sees to it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from dq_assets.defs.activity import at_work, take_stock
from dq_assets.defs.dbt.erasing import DbtCopies
from dq_assets.defs.erasure.history import History
from dq_assets.defs.failures import clear_failures
from dq_assets.defs.pacing import TICK_SECONDS, Launched, fingerprint
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.erasing import Eraser, StateFiles
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store
from dq_assets.pipeline import unfinished
from dq_assets.project import Project

SUBJECT = "-erasure"
RETRY_SECONDS = 300


def clear_copies(store: Store, instance: dg.DagsterInstance | None, progress: Callable[[str], None]) -> list[str]:
    """Clear each of what was erased. It gives a message for each that could not be."""
    troubles = []
    for label, eraser in _behind(store, instance):
        progress(f"Erasing from {label}")
        if error := catch_up(eraser):
            what = "erasure" if store.erasures.is_owed(eraser.name) or label == "dbt" else "expiry"
            troubles.append(f"The last {what} has not reached {label} yet. {error}")
    return troubles


def _behind(store: Store, instance: dg.DagsterInstance | None) -> Iterator[tuple[str, Eraser]]:
    every = dict[str, Eraser]()
    if store.erasures.last():
        every |= {"alerts.jsonl": StateFiles(store), "dbt": DbtCopies(store)}
    if instance and (every or store.expiries.last_of_old_days()):
        every |= {"Dagster": History(store, instance)}
    yield from ((label, eraser) for label, eraser in every.items() if eraser.is_behind())


def erasure_definitions(root: Path) -> dg.Definitions:
    @dg.op(out=dg.Out(dg.Nothing))
    def dq_clear_copies(context: dg.OpExecutionContext) -> None:
        with clear_failures(), Store.open(Project.load(root)) as store, at_work(store, SUBJECT, context.run.run_id):
            troubles = [*unfinished.finish(store), *clear_copies(store, context.instance, context.log.info)]
            if troubles:
                raise DqError("\n".join(troubles))

    @dg.job(executor_def=dg.in_process_executor)
    def dq_finish_erasure() -> None:
        """Do what is left of the last `dq erase`. The destinations and dbt's next build have their own sensors."""
        dq_clear_copies()

    @dg.sensor(
        job=dq_finish_erasure, minimum_interval_seconds=6 * TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def dq_erasure_sensor(context: dg.SensorEvaluationContext) -> Any:
        """Finishes an erasure that was cut short, or that could not reach a copy."""
        try:
            with Store.open(Project.load(root)) as store:
                left = [label for label, _ in _behind(store, context.instance)]
                if not (left or store.erasures.is_unfinished()):
                    return dg.SkipReason("No erasure is waiting.")
                launched, inputs = Launched(context.instance, SUBJECT), fingerprint((store.erasures.last(), left))
                if SUBJECT in take_stock(context.instance, store) or launched.on_its_way:
                    return dg.SkipReason("Waiting for a run to end.")
        except DqError as error:
            return dg.SkipReason(str(error))
        if launched.failed_on(inputs, RETRY_SECONDS):
            return dg.SkipReason(f"The last run says why it failed. It is tried every {RETRY_SECONDS // 60} minutes.")
        return launched.tagged(dg.RunRequest(), inputs)

    return dg.Definitions(jobs=[dq_finish_erasure], sensors=[dq_erasure_sensor])
