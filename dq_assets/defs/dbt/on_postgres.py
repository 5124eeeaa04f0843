"""One dbt build on a PostgreSQL destination. dbt changes each model in place there, as it does when run by hand."""

from collections.abc import Iterator
from typing import Any

from dq_assets.defs.dbt import cli
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.dbt.target import Target
from dq_assets.destinations import models
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.views import Views
from dq_assets.errors import DqError


def build(dbt: DbtProject, target: Target) -> Iterator[Any]:
    """Each event is passed on at once, since a model that was built stays built. The caller holds dbt's lock."""
    ledger = dbt.store.ledger
    names = [node["alias"] for node in cli.built_nodes(cli.parse(dbt, target))]
    for publisher in target.publishers:
        # Forced, so that the destination itself is asked what it shows.
        if error := catch_up(publisher, force=True):
            raise DqError(f"dbt was not run, because {publisher.label} is behind. {error}")
    # It needs the extra.
    from dq_assets.defs.dbt.erasing_postgres import delete_expired, delete_rows

    delete_rows(dbt, target)
    delete_expired(dbt, target)
    writes = {publisher.name: publisher.last_write for publisher in target.publishers}
    if not models.elsewhere(ledger):
        # What dbt once built on DuckDB is out of date from here on, even if this build fails.
        models.record_elsewhere(ledger, models.Elsewhere(names, {}))
        catch_up(Views(dbt.store))
    run = cli.Run(dbt, target, "build", dbt.context)
    yield from run.events()
    if run.failed:
        raise run.error(
            "The dbt build failed on PostgreSQL. A model that failed a test shows its new rows, "
            "and the models below a failure were not built. No verdict is affected."
        )
    models.record_elsewhere(ledger, models.Elsewhere(names, writes))
    catch_up(Views(dbt.store))
