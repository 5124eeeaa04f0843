"""dbt's models as assets and its tests as checks, with the sensor that builds them after each batch."""

from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DagsterDbtTranslatorSettings, dbt_assets
from pydantic import Field

from dq_assets.defs import backfills
from dq_assets.defs.activity import DBT, at_work, take_stock
from dq_assets.defs.dbt import cli
from dq_assets.defs.dbt.project import SOURCES_FILE, DbtProject
from dq_assets.defs.dbt.target import choose_target
from dq_assets.defs.failures import clear_failures
from dq_assets.defs.feed import gated_keys
from dq_assets.defs.naming import Naming
from dq_assets.defs.pacing import TICK_SECONDS, Launched, fingerprint
from dq_assets.destinations.destination import catch_up, follow
from dq_assets.destinations.views import Views
from dq_assets.errors import DqError
from dq_assets.ledger.ledger import REVISED
from dq_assets.ledger.store import Store
from dq_assets.project import Project

JOB, OP = "dq_dbt_build", "dq_dbt"


class Build(dg.Config):
    only_if_behind: bool = Field(default=False, description="Do nothing if another run has just built the same.")


class _Translator(DagsterDbtTranslator):
    def __init__(self, naming: Naming) -> None:
        # All the tables of a destination are one asset.
        super().__init__(DagsterDbtTranslatorSettings(enable_duplicate_source_asset_keys=True))
        self._naming = naming

    def get_asset_spec(self, manifest: Mapping[str, Any], unique_id: str, project: Any) -> dg.AssetSpec:
        """The generated sources give the plain names of the gate's assets. A project's own sources keep their keys."""
        spec, node = super().get_asset_spec(manifest, unique_id, project), self.get_resource_props(manifest, unique_id)
        if node["resource_type"] != "source":
            return self._naming.spec("dbt", None, spec)
        if Path(node["original_file_path"]).name == SOURCES_FILE:
            return spec.replace_attributes(key=self._naming.key(spec.key.to_user_string()))
        return spec

    def get_group_name(self, dbt_resource_props: Mapping[str, Any]) -> str:
        return super().get_group_name(dbt_resource_props) or "dbt"


def request_build() -> dg.RunRequest:
    return dg.RunRequest(job_name=JOB, run_config={"ops": {OP: {"config": {"only_if_behind": True}}}})


def dbt_definitions(store: Store, naming: Naming | None = None) -> dg.Definitions:
    """A project that does not load leaves dbt behind with that error, as a failed build does."""
    try:
        return _definitions(DbtProject(store), naming or Naming.last_loaded(store))
    except DqError as error:
        with suppress(DqError):
            store.ledger.set_mark(f"error:{DbtProject.name}", str(error).partition("\n")[0])
        raise


def _definitions(loaded: DbtProject, naming: Naming) -> dg.Definitions:
    root, manifest = loaded.store.project.root, cli.load_manifest(loaded, choose_target(loaded))
    if not cli.built_nodes(manifest):
        return dg.Definitions()

    def build(context: dg.AssetExecutionContext, config: Build) -> Iterator[Any]:
        with clear_failures(), Store.open(Project.load(root)) as now, at_work(now, DBT, context.run.run_id):
            dbt = DbtProject(now, context)
            if context.op_execution_context.is_subset:
                # Some models do not bring dbt level with any commit.
                with now.lock(dbt.lock):
                    yield from dbt.apply([])
            else:
                yield from follow(dbt, force=not config.only_if_behind)

    try:
        assets = dbt_assets(manifest=manifest, name=OP, dagster_dbt_translator=_Translator(naming))(build)
    except dg.DagsterError as error:
        raise DqError(f"Dagster cannot show dbt_project/ as assets: {error}") from error
    job = dg.define_asset_job(JOB, [assets], description="Build and test dbt.", executor_def=dg.in_process_executor)
    return dg.Definitions(
        assets=[assets], jobs=[job], sensors=[_sensor(root, job, loaded.digest(), assets.keys, naming)]
    )


def _sensor(root: Path, job: Any, loaded: str, keys: Set[dg.AssetKey], naming: Naming) -> dg.SensorDefinition:
    @dg.sensor(job=job, minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
    def dq_dbt_sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Builds dbt when the ledger or the dbt project has changed, once the gate is at rest."""
        project = Project.load(root)
        with Store.open(project) as store:
            dbt, busy = DbtProject(store), take_stock(context.instance, store)
            if not (dbt.exists and dbt.is_behind()):
                # In case the last build was killed just before it did this.
                catch_up(Views(store))
                backfills.credit(context.instance, keys, gated_keys(project, naming))
                return dg.SkipReason("dbt is up to date.")
            if busy or any(Launched(context.instance, subject).on_its_way for subject in [DBT, *project.feeds]):
                return dg.SkipReason("Waiting for a run to end.")
            # If the target cannot be used, the run says why.
            with suppress(DqError):
                if awaited := choose_target(dbt).awaited:
                    return dg.SkipReason(f"Waiting for {awaited}, which is behind.")
            erasure = store.erasures.last()
            # A build planned from an older dbt project may fail, and is worth another try once that is reloaded.
            launched, inputs = (
                Launched(context.instance, DBT),
                fingerprint(
                    (dbt.setup(), store.ledger.heads(), store.ledger.mark(REVISED), dbt.writes(), loaded, erasure),
                    [root / "dq.yaml"],
                ),
            )
            return launched.waiting() if launched.failed_on(inputs) else launched.tagged(request_build(), inputs)

    return dq_dbt_sensor
