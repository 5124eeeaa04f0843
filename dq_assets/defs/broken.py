"""A contract or dbt project that does not load, shown as a red asset beside the feeds that do."""

import dagster as dg

from dq_assets.defs.feed import slug
from dq_assets.defs.metadata import as_code
from dq_assets.defs.pacing import fingerprint


def broken(name: str, mistakes: str) -> dg.Definitions:
    name = f"broken_{name if name.isascii() and name.isidentifier() else slug(name)}"

    @dg.asset(name=name, group_name="broken", description=f"This does not load.\n\n{as_code(mistakes)}")
    def does_not_load() -> None:
        raise dg.Failure(mistakes, allow_retries=False)

    job = dg.define_asset_job(f"dq_report_{name}", [does_not_load], executor_def=dg.in_process_executor)

    @dg.sensor(name=f"{name}_sensor", job=job, default_status=dg.DefaultSensorStatus.RUNNING)
    def report_once() -> dg.RunRequest:
        """Turns the asset red, once for each set of mistakes."""
        return dg.RunRequest(run_key=fingerprint(mistakes))

    return dg.Definitions(assets=[does_not_load], jobs=[job], sensors=[report_once])
