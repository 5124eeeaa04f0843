"""A contract or dbt project that does not load, shown as a red asset beside the feeds that do."""

import json
from collections.abc import Mapping

import dagster as dg

from dq_assets.defs.feed import slug
from dq_assets.defs.metadata import as_code
from dq_assets.defs.naming import Naming
from dq_assets.defs.pacing import INPUTS_TAG, Launched, fingerprint
from dq_assets.ledger.store import Store

# The marks with the keys of these assets: those that were last loaded, and those that have gone since.
_BROKEN, _MENDED = "dagster-broken", "dagster-mended"


def broken_definitions(store: Store, mistakes: Mapping[str, str], naming: Naming) -> dg.Definitions:
    """An asset for each thing that has mistakes. The ledger notes those that were there last time, and have gone."""
    named = {f"broken_{n if n.isascii() and n.isidentifier() else slug(n)}": text for n, text in mistakes.items()}
    now, before = {naming.key(name).to_user_string() for name in named}, _keys(store, _BROKEN)
    if now != before and not store.read_only:
        store.ledger.set_mark(_MENDED, json.dumps(sorted((_keys(store, _MENDED) | before) - now)))
        store.ledger.set_mark(_BROKEN, json.dumps(sorted(now)))
    return dg.Definitions.merge(dg.Definitions(), *(_broken(name, text, naming) for name, text in named.items()))


def _broken(name: str, mistakes: str, naming: Naming) -> dg.Definitions:
    @dg.asset(key=naming.key(name), group_name="broken", description=f"This does not load.\n\n{as_code(mistakes)}")
    def does_not_load() -> None:
        raise dg.Failure(mistakes, allow_retries=False)

    job = dg.define_asset_job(f"dq_report_{name}", [does_not_load], executor_def=dg.in_process_executor)

    @dg.sensor(name=f"{name}_sensor", job=job, default_status=dg.DefaultSensorStatus.RUNNING)
    def report_once(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Turns the asset red, once for each set of mistakes."""
        launched, inputs = Launched(context.instance, f"-{name}"), fingerprint(mistakes)
        told = launched.last and launched.last.tags[INPUTS_TAG] == inputs
        if launched.on_its_way or (told and context.instance.has_asset_key(does_not_load.key)):
            return dg.SkipReason("The asset's description has the mistakes.")
        return launched.tagged(dg.RunRequest(), inputs)

    return dg.Definitions(assets=[does_not_load], jobs=[job], sensors=[report_once])


def forget_mended(instance: dg.DagsterInstance, store: Store) -> None:
    """Dagster's catalog keeps an asset that has ever had a run, until it is wiped."""
    if mended := _keys(store, _MENDED):
        instance.wipe_assets([dg.AssetKey(name.split("/")) for name in mended])
        store.ledger.set_mark(_MENDED, "[]")


def _keys(store: Store, mark: str) -> set[str]:
    return set(json.loads(store.ledger.mark(mark) or "[]"))
