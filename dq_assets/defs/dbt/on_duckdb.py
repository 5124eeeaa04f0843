"""One dbt build on DuckDB. It works on a private copy of dbt's last database, and publishes all of it or nothing."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import dagster as dg
import duckdb

from dq_assets.defs.dbt import cli, expiring, external
from dq_assets.defs.dbt.erasing import clear_expired
from dq_assets.defs.dbt.project import FORGETFUL, DbtProject
from dq_assets.defs.dbt.target import Target
from dq_assets.destinations import models
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.views import Views, create_views
from dq_assets.engines import duck
from dq_assets.locations import SCHEME, write_if_changed


def build(dbt: DbtProject, target: Target) -> Iterator[Any]:
    """If a model or a test fails, what users query stays as it was. The caller holds dbt's lock."""
    store, views, root = dbt.store, Views(dbt.store), target.output["external_root"]
    written = {
        node["unique_id"]: external.location(node, root)
        for node in cli.built_nodes(cli.parse(dbt, target))
        if node["config"]["materialized"] == "external"
    }
    local = {name: dbt.folder / Path(place).expanduser() for name, place in written.items() if "://" not in place}
    # We can read S3 only where the state is kept there.
    readable = {*local, *(name for name, place in written.items() if store.files.remote and place.startswith(SCHEME))}
    clear_expired(dbt)
    _start_draft(dbt)
    with external.restored_on_failure(list(local.values()), dbt.state / "external-before"):
        run = cli.Run(dbt, target, "build", dbt.context)
        events = list(run.events())
        if run.failed:
            # The tests say why. The models were thrown away, so none of them was materialized.
            yield from (event for event in events if not isinstance(event, dg.Output))
            raise run.error("The dbt build failed, so its tables stay as they were. No verdict is affected.")
        wanted = [
            models.Wanted(
                node["schema"],
                node["alias"],
                has_history=node["config"]["materialized"] not in FORGETFUL,
                reads_file=node["unique_id"] in readable,
            )
            for node in cli.built_nodes(run.manifest())
        ]
        # dbt runs in its project's folder, and a model's path may start there.
        with store.engine(connection=duck.connect(dbt.draft)) as engine, chdir(dbt.folder):
            built = models.export(engine.connection, store.files, wanted, engine.scratch)
            engine.connection.execute("CHECKPOINT")
        dbt.shown_build.unlink(missing_ok=True)
        dbt.database.with_suffix(".duckdb.wal").unlink(missing_ok=True)
        dbt.draft.replace(dbt.database)
        models.record(store.ledger, built)
    write_if_changed(dbt.shown_build, _name_of(built))
    catch_up(views)
    models.sweep(store.ledger, store.files, views.oldest_reader())
    if store.erasures.is_owed(dbt.name):
        models.delete_superseded(store.ledger, store.files)
    yield from events


def _start_draft(dbt: DbtProject) -> None:
    """Copy this machine's last database. If the published build is another, its tables take the place of these."""
    store, published = dbt.store, models.recorded(dbt.store.ledger)
    shutil.rmtree(dbt.draft.parent, ignore_errors=True)
    dbt.draft.parent.mkdir(parents=True)
    connection = None
    with suppress(FileNotFoundError, duckdb.Error):
        connection = duck.connect(shutil.copyfile(dbt.database, dbt.draft))
    is_published = connection and dbt.shown_build.exists() and dbt.shown_build.read_bytes() == _name_of(published)
    if connection is None:
        dbt.draft.unlink(missing_ok=True)
    with store.engine(connection=connection or duck.connect(dbt.draft)) as engine:
        create_views(engine.connection, store)
        if not is_published and (lost := models.restore(engine.connection, store)):
            raise models.lost_history(store, lost[0])
        for model in (model for model in published if model.has_history and model.file and expiring.is_wanted(dbt)):
            # It starts anew if all its rows have expired. No day would be later than the `max(_day)` of no rows.
            if not engine.rows(f"SELECT 1 FROM {model.quoted} LIMIT 1"):
                engine.connection.execute(f"DROP TABLE {model.quoted}")
        # Closing would do this too, but says nothing if the disk is full.
        engine.connection.execute("CHECKPOINT")


def _name_of(build: list[models.Model]) -> bytes:
    return hashlib.sha256(repr(build).encode()).hexdigest().encode()
