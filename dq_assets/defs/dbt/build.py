"""One dbt build, on a private copy of dbt's last database."""

import shutil
from collections.abc import Iterator
from typing import Any

import duckdb

from dq_assets.defs.dbt import cli
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.destinations import models
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.views import Views, create_views
from dq_assets.engines import duck
from dq_assets.errors import DqError


def build(dbt: DbtProject, context: Any) -> Iterator[Any]:
    """All or nothing: if a model or a test fails, what users query stays as it was. The caller holds dbt's lock."""
    store, views = dbt.store, Views(dbt.store)
    _start_draft(dbt)
    invocation = cli.start(dbt, "build", context)
    yield from invocation.stream()
    cli.raise_if_failed(invocation, "The dbt build failed, so its tables stay as they were. No verdict is affected.")
    with store.engine(connection=duck.connect(dbt.draft)) as engine:
        relations = cli.relations(invocation.get_artifact("manifest.json"))
        built = models.export(engine.connection, store.files, relations, engine.scratch)
        engine.connection.execute("CHECKPOINT")
    dbt.database.with_suffix(".duckdb.wal").unlink(missing_ok=True)
    dbt.draft.replace(dbt.database)
    models.record(store.ledger, built)
    catch_up(views)
    models.sweep(store.ledger, store.files, views.oldest_reader())


def _start_draft(dbt: DbtProject) -> None:
    shutil.rmtree(dbt.draft.parent, ignore_errors=True)
    dbt.draft.parent.mkdir(parents=True)
    if dbt.database.exists():
        shutil.copyfile(dbt.database, dbt.draft)
    try:
        connection = duck.connect(dbt.draft)
    except duckdb.Error as error:
        raise DqError(
            f"dbt's last database cannot be opened: {duck.first_line(error)}. Restore {dbt.database} from a backup, "
            "or delete it, and the next `dq run` builds every model from scratch."
        ) from None
    with connection:
        create_views(connection, dbt.store)
        # Closing would do this too, but says nothing if the disk is full.
        connection.execute("CHECKPOINT")
