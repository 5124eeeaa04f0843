"""Each entry of `publish` as an asset, with the sensor that brings it level unaided."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from dq_assets.defs import backfills, internals
from dq_assets.defs.activity import at_work, take_stock
from dq_assets.defs.failures import clear_failures
from dq_assets.defs.feed import gated_keys
from dq_assets.defs.naming import Naming
from dq_assets.defs.pacing import TICK_SECONDS, Launched, fingerprint
from dq_assets.destinations import alerts
from dq_assets.destinations.publish import Publisher, publish, publishers
from dq_assets.errors import DqError
from dq_assets.ledger.ledger import REVISED
from dq_assets.ledger.store import Store
from dq_assets.project import Project
from dq_assets.settings import Settings, Target

# A destination that seems level is asked this often whether it still is. It may have been restored, or lost a table.
ASK_SECONDS = 600
# After a failure. One that does not answer costs a connection each time, and no run.
RETRY_SECONDS = 30
REFUSED_RETRY_SECONDS = 300


def destination_name(settings: Settings, target: Target) -> str:
    """`publish_postgres`, and for a second of its kind `publish_postgres_2`."""
    position = [other for other in settings.publish if other.kind == target.kind].index(target) + 1
    return f"publish_{target.kind}" + (f"_{position}" if position > 1 else "")


def record_level(instance: dg.DagsterInstance, publisher: Publisher, naming: Naming) -> None:
    """Tell Dagster of what was published outside the asset's own run."""
    key = naming.key(destination_name(publisher.store.project.settings, publisher.target))
    if not (publisher.error or publisher.waiting()) and (metadata := _unrecorded(instance, publisher, key)) is not None:
        instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata=metadata))


def publish_and_record(
    store: Store, instance: dg.DagsterInstance | None, progress: Any, naming: Naming | None = None
) -> list[str]:
    """Bring every entry of `publish` level. It gives a message for each that could not be."""
    every = publishers(store)
    troubles = publish(every, progress)
    for publisher in every if instance else []:
        assert instance
        record_level(instance, publisher, naming or Naming.last_loaded(store))
    return troubles


def publish_definitions(project: Project, target: Target, naming: Naming) -> dg.Definitions:
    root, name = project.root, destination_name(project.settings, target)
    plain = dg.AssetSpec(
        name,
        deps=[naming.key(f"accepted_{feed}") for feed in project.feeds if target.takes(feed)],
        description=f"{project.settings.label_of(target)}: the accepted, quarantined and current rows, and dq_days.",
        group_name="publish",
        kinds={"postgres" if target.postgres else "deltalake"},
    )

    @dg.multi_asset(name=name, specs=[naming.spec("publish", None, plain)])
    def destination(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        with clear_failures(), Store.open(Project.load(root)) as store, at_work(store, f"-{name}", context.run.run_id):
            publisher = _publisher(store, name)
            if troubles := publish([publisher], context.log.info):
                alerts.announce(store)
                raise DqError(troubles[0])
            _unrecorded(context.instance, publisher, naming.key(name))
            yield dg.MaterializeResult(metadata=_metadata(publisher))

    job = dg.define_asset_job(
        f"dq_{name}", [destination], description="Write what it lacks.", executor_def=dg.in_process_executor
    )
    return dg.Definitions(assets=[destination], jobs=[job], sensors=[_sensor(root, name, naming, job)])


def _sensor(root: Path, name: str, naming: Naming, job: Any) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"dq_{name}_sensor",
        description="Publishes what the destination lacks, once it answers and the gate is at rest.",
        job=job,
        minimum_interval_seconds=TICK_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        try:
            with Store.open(Project.load(root)) as store:
                return _next_run(context, _publisher(store, name), name, naming)
        except DqError as error:
            return dg.SkipReason(str(error))

    return sensor


def _next_run(
    context: dg.SensorEvaluationContext, publisher: Publisher, name: str, naming: Naming
) -> dg.RunRequest | dg.SkipReason:
    subject = f"-{name}"
    store, launched = publisher.store, Launched(context.instance, subject)
    if take_stock(context.instance, store) & {subject, *publisher.feeds} or launched.on_its_way:
        return dg.SkipReason("Waiting for a run to end.")
    behind, error, since = publisher.is_behind(), publisher.error, time.time() - float(context.cursor or 0)
    if not behind:
        record_level(context.instance, publisher, naming)
        backfills.credit(context.instance, [naming.key(name)], gated_keys(store.project, naming))
    if error or not behind:
        if since < (RETRY_SECONDS if error else ASK_SECONDS):
            return dg.SkipReason(error or "It is up to date.")
        context.update_cursor(str(time.time()))
        if not (publisher.is_stale() or behind):
            return dg.SkipReason("It is up to date.")
    ledger = store.ledger
    inputs = fingerprint((ledger.heads(), ledger.mark(REVISED), error), [store.project.root / "dq.yaml"])
    if launched.failed_on(inputs, REFUSED_RETRY_SECONDS):
        return dg.SkipReason(f"{error} It is tried again every {REFUSED_RETRY_SECONDS // 60} minutes.")
    return launched.tagged(dg.RunRequest(), inputs)


def _publisher(store: Store, name: str) -> Publisher:
    for publisher in publishers(store):
        if destination_name(store.project.settings, publisher.target) == name:
            return publisher
    raise DqError("dq.yaml no longer has this entry of `publish`. Reload the definitions.")


def _metadata(publisher: Publisher) -> dict[str, Any]:
    cursors = publisher.store.ledger.cursors(publisher.name)
    return {"commit": max(cursors.values(), default=0), "commits by feed": cursors}


def _unrecorded(instance: dg.DagsterInstance, publisher: Publisher, key: dg.AssetKey) -> dict[str, Any] | None:
    """What to say of the destination, unless this instance has been told already. It then counts as told."""
    ledger, metadata = publisher.store.ledger, _metadata(publisher)
    mark, value = (
        f"recorded:{internals.identity(instance)}:{publisher.name}",
        fingerprint((key.path, sorted(ledger.cursors(publisher.name).items()))),
    )
    if ledger.mark(mark) == value:
        return None
    ledger.set_mark(mark, value)
    return metadata
