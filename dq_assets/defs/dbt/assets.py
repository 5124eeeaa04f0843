"""dbt's models as assets and its tests as checks, with the sensor that builds them after each batch."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, dbt_assets
from pydantic import Field

from dq_assets.defs.activity import DBT, at_work, take_stock
from dq_assets.defs.dbt import cli
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.failures import clear_failures
from dq_assets.defs.pacing import TICK_SECONDS, Launched, fingerprint
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.project import Project
from dq_assets.store import Store, models

JOB, OP = "dq_dbt_build", "dq_dbt"


class Build(dg.Config):
    only_if_behind: bool = Field(default=False, description="Do nothing if another run has just built the same.")


class _Translator(DagsterDbtTranslator):
    def get_group_name(self, dbt_resource_props: Mapping[str, Any]) -> str:
        return super().get_group_name(dbt_resource_props) or "dbt"


def request_build() -> dg.RunRequest:
    return dg.RunRequest(job_name=JOB, run_config={"ops": {OP: {"config": {"only_if_behind": True}}}})


def dbt_definitions(store: Store) -> dg.Definitions:
    root, manifest = store.project.root, cli.load_manifest(DbtProject(store))
    if not cli.relations(manifest):
        return dg.Definitions()

    def build(context: dg.AssetExecutionContext, config: Build) -> Iterator[Any]:
        with clear_failures(), Store.open(Project.load(root)) as now, at_work(now, DBT, context.run.run_id):
            dbt = DbtProject(now)
            with now.lock(".dbt"):
                if not config.only_if_behind or dbt.is_behind():
                    yield from _build(context, dbt)

    try:
        assets = dbt_assets(manifest=manifest, name=OP, dagster_dbt_translator=_Translator())(build)
    except dg.DagsterError as error:
        raise DqError(f"Dagster cannot show dbt_project/ as assets: {error}") from error
    job = dg.define_asset_job(JOB, [assets], description="Build and test dbt.", executor_def=dg.in_process_executor)
    return dg.Definitions(assets=[assets], jobs=[job], sensors=[_sensor(root, job, DbtProject(store).digest())])


def _build(context: dg.AssetExecutionContext, dbt: DbtProject) -> Iterator[Any]:
    """All or nothing: if a model or a test fails, what users query stays as it was."""
    # Taken before the views, so that a day committed during the build calls for another.
    stamp = dbt.stamp()
    _start_draft(dbt)
    invocation = cli.start(dbt, "build", context)
    yield from invocation.stream()
    cli.raise_if_failed(invocation, "The dbt build failed, so its tables stay as they were. No verdict is affected.")
    if context.op_execution_context.is_subset:
        stamp = models.built_from(dbt.store.ledger)
    with duck.connect(dbt.draft) as connection, dbt.store.scratch() as scratch:
        dbt.store.files.attach(connection)
        duck.configure(connection, scratch, dbt.store.project.memory_limit, "UTC")
        built = models.export(
            connection, dbt.store.files, cli.relations(invocation.get_artifact("manifest.json")), scratch
        )
        connection.execute("CHECKPOINT")
    dbt.database.with_suffix(".duckdb.wal").unlink(missing_ok=True)
    dbt.draft.replace(dbt.database)
    dbt.store.publish_models(built, stamp)


def _start_draft(dbt: DbtProject) -> None:
    shutil.rmtree(dbt.draft.parent, ignore_errors=True)
    dbt.draft.parent.mkdir(parents=True)
    if dbt.database.exists():
        shutil.copyfile(dbt.database, dbt.draft)
    with duck.connect(dbt.draft) as connection:
        dbt.store.create_views(connection, with_models=False)
        # Closing would do this too, but says nothing if the disk is full.
        connection.execute("CHECKPOINT")


def _sensor(root: Path, job: Any, loaded: str) -> dg.SensorDefinition:
    @dg.sensor(job=job, minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
    def dq_dbt_sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Builds dbt when the ledger or the dbt project has changed, once the gate is at rest."""
        project = Project.load(root)
        with Store.open(project) as store:
            dbt, busy = DbtProject(store), take_stock(context.instance, store)
            if not (dbt.exists and dbt.is_behind()):
                # In case the last build was killed just before it did this.
                store.publish_views()
                return dg.SkipReason("dbt is up to date.")
            if busy or any(Launched(context.instance, subject).on_its_way for subject in [DBT, *project.feeds]):
                return dg.SkipReason("Waiting for a run to end.")
            # A build planned from an older dbt project may fail, and is worth another try once that is reloaded.
            launched, inputs = Launched(context.instance, DBT), fingerprint((dbt.stamp(), loaded), [root / "dq.yaml"])
            return launched.waiting() if launched.failed_on(inputs) else launched.tagged(request_build(), inputs)

    return dq_dbt_sensor
