"""Taking erased rows out of all that dbt has built. It needs no build, so a failing one leaves none of them visible.

Every table loses the rows that have a value at once. The next build makes the tables that have no history again,
which removes what a model made of those rows too. If that build fails, those tables are withdrawn.
"""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from dq_assets.defs.dbt import expiring, external
from dq_assets.defs.dbt.erased_rows import ErasedRows
from dq_assets.defs.dbt.expiring import ExpiredRows
from dq_assets.defs.dbt.project import FORGETFUL, DbtProject
from dq_assets.destinations import models
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.erasing import Eraser
from dq_assets.destinations.views import Views, create_views
from dq_assets.engines import duck, sql
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store

# The steps, each under the name by which the ledger knows how far it has got.
FOLDER, PUBLISHED, POSTGRES = "dbt-folder", "dbt-published", "dbt-postgres"
_TEXT_ENDINGS = {".sql", ".yml", ".yaml", ".md", ".py", ".csv", ".log", ".json"}


class DbtCopies(Eraser):
    name = "dbt-copies"

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._dbt = DbtProject(store)

    @property
    def lock(self) -> str:
        return self._dbt.lock

    def is_intact(self) -> bool:
        steps = self.name, self.store.on_this_machine(FOLDER), self._after(self._build)
        return not any(map(self.store.erasures.is_owed, steps))

    def _after(self, build: str) -> str:
        return self.store.on_this_machine(f"{self.name}:{build}")

    @property
    def _build(self) -> str:
        """How the first build since the erasure stands. There is more to clear whenever that changes."""
        dbt = self._dbt
        return (
            "done" if not (dbt.exists and self.store.erasures.is_owed(dbt.name)) else "failed" if dbt.error else "due"
        )

    def clear(self) -> list[str]:
        dbt, store, build, remains = self._dbt, self.store, self._build, list[str]()
        with store.erasures.reaching(self._after(build)):
            clear_duckdb(dbt)
            if build != "due":
                # The build began with the tables that it was to make again.
                shutil.rmtree(dbt.draft.parent, ignore_errors=True)
                _rewrite_database(dbt)
                if build == "failed":
                    _withdraw(dbt)
                _fill_database(dbt)
            if models.elsewhere(store.ledger):
                # It needs an extra, and imports dbt.
                from dq_assets.defs.dbt import erasing_postgres

                remains += erasing_postgres.finish(dbt, build)
        return [*remains, *_out_of_reach(dbt)]


def clear_duckdb(dbt: DbtProject) -> None:
    """Every build begins with this, so that no history brings a row back. The caller holds dbt's lock."""
    erasures, folder = dbt.store.erasures, dbt.store.on_this_machine(FOLDER)
    if erasures.is_owed(PUBLISHED):
        with erasures.reaching(PUBLISHED):
            _clear_published(dbt)
    if erasures.is_owed(folder):
        with erasures.reaching(folder):
            _clear_folder(dbt)


def last_manifest(dbt: DbtProject) -> dict[str, Any]:
    """That of the last project which could be parsed here. It is empty if none could."""
    if dbt.exists and not any(dbt.state.glob("parsed/*.json")):
        # Slower to import than Dagster itself.
        from dq_assets.defs.dbt import cli
        from dq_assets.defs.dbt.target import choose_target

        with suppress(DqError):
            cli.parse(dbt, choose_target(dbt))
    return next((dict(json.loads(path.read_bytes())) for path in dbt.state.glob("parsed/*.json")), {})


def clear_expired(dbt: DbtProject) -> None:
    """Take expired rows out of the published histories. The files that they were in go as any earlier build's do."""
    if expiring.is_wanted(dbt):
        recorded = models.recorded(dbt.store.ledger)
        sieve, damaged = ExpiredRows(dbt.store, last_manifest(dbt)), models.damaged(dbt.store)
        if _rewrite_published(dbt, sieve, [model for model in recorded if model.has_history and model not in damaged]):
            _rewrite_database(dbt)
        sieve.note_unreached({(model.schema, model.name) for model in recorded})


def _clear_published(dbt: DbtProject) -> None:
    store, damaged = dbt.store, models.damaged(dbt.store)
    for model in (model for model in damaged if model.has_history):
        raise models.lost_history(store, model)
    if tables := [model for model in models.recorded(store.ledger) if model.file and model not in damaged]:
        _rewrite_published(dbt, ErasedRows(store, last_manifest(dbt)), tables)
    if damaged:
        models.forget(store.ledger, damaged)
    _show_only_recorded(store)


def _rewrite_published(dbt: DbtProject, sieve: ErasedRows | ExpiredRows, tables: list[models.Model]) -> bool:
    """Record new files for those of the tables that have rows to lose. Gives whether any had."""
    store, recorded = dbt.store, models.recorded(dbt.store.ledger)
    kept = list(recorded)
    with store.engine() as engine:
        for position, model in enumerate(recorded):
            if model.file and model in tables:
                rows, draft = sql.parquet([store.files.url(model.file)]), engine.scratch / "model.parquet"
                gone = sieve.condition(engine.connection, rows, model.schema, model.name)
                if engine.rows(f"SELECT 1 FROM {rows} WHERE {gone} LIMIT 1"):
                    duck.write_parquet(engine.connection, f"FROM {rows} WHERE NOT {gone}", draft)
                    store.files.put(draft, new := models.key_beside(model.file, position))
                    kept[position] = replace(model, file=new)
    if kept != recorded:
        models.amend(store.ledger, kept)
    return kept != recorded


def _withdraw(dbt: DbtProject) -> None:
    """A table may have a person's other values without the erased one, and only a build can tell."""
    nodes = last_manifest(dbt).get("nodes", {}).values()
    remade = {(node["schema"], node["alias"]) for node in nodes if node["config"].get("materialized") in FORGETFUL}
    # Release 0.1.0 recorded no types, and did not say which tables have a history.
    tables = (model for model in models.recorded(dbt.store.ledger) if model.file and not model.has_history)
    if lost := [model for model in tables if model.types or (model.schema, model.name) in remade]:
        models.forget(dbt.store.ledger, lost)
    _show_only_recorded(dbt.store)


def _show_only_recorded(store: Store) -> None:
    catch_up(Views(store))
    models.delete_superseded(store.ledger, store.files)


def _clear_folder(dbt: DbtProject) -> None:
    """Delete this machine's drafts, logs, compiled SQL and external files, and write dbt's database anew."""
    if not dbt.state.exists():
        return
    manifest, kept = last_manifest(dbt), {dbt.database, dbt.state / "parsed", dbt.state / "profiles.yml"}
    places = [dbt.folder / Path(place).expanduser() for place in _externals(dbt, manifest) if "://" not in place]
    if dbt.database.exists() or any(place.exists() for place in places):
        # The next build writes them again.
        dbt.store.ledger.set_mark(f"setup:{dbt.name}", "")
    for path in set(dbt.state.iterdir()) - kept:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for place in places:
        external.delete(place)
    _rewrite_database(dbt)


def _rewrite_database(dbt: DbtProject) -> None:
    """A new file has no free pages. It gets the tables that are not published, and a build restores the others."""
    if not dbt.database.exists():
        return
    dbt.shown_build.unlink(missing_ok=True)
    sieve = ErasedRows(dbt.store, last_manifest(dbt))
    published = {(model.schema, model.name) for model in models.recorded(dbt.store.ledger)}
    with dbt.store.engine() as engine:
        run, draft = engine.connection.execute, engine.scratch / dbt.database.name
        try:
            # Anyone may hold the file itself open.
            run(f"ATTACH {sql.text(str(shutil.copyfile(dbt.database, engine.scratch / 'old.duckdb')))} AS earlier")
        except duckdb.Error:
            dbt.database.unlink()
            return
        run(f"ATTACH {sql.text(str(draft))} AS anew")
        tables = engine.rows("SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'earlier'")
        for schema, name in set(tables) - published:
            table = f"{sql.name(schema)}.{sql.name(name)}"
            erased = sieve.condition(engine.connection, f"earlier.{table}", schema, name)
            run(f"CREATE SCHEMA IF NOT EXISTS anew.{sql.name(schema)}")
            run(f"CREATE TABLE anew.{table} AS FROM earlier.{table} WHERE NOT {erased}")
        run("CHECKPOINT anew; DETACH anew")
        dbt.database.with_suffix(".duckdb.wal").unlink(missing_ok=True)
        draft.replace(dbt.database)


def _fill_database(dbt: DbtProject) -> None:
    """Give it the views and the published tables again, for whoever runs dbt by hand."""
    if not dbt.database.exists():
        return
    with dbt.store.scratch() as scratch:
        draft = shutil.copyfile(dbt.database, scratch / dbt.database.name)
        with dbt.store.engine(connection=duck.connect(draft)) as engine:
            create_views(engine.connection, dbt.store)
            models.restore(engine.connection, dbt.store)
            engine.connection.execute("CHECKPOINT")
        draft.replace(dbt.database)


def _externals(dbt: DbtProject, manifest: dict[str, Any]) -> list[str]:
    nodes = [node for node in manifest.get("nodes", {}).values() if node["config"].get("materialized") == "external"]
    if not nodes:
        return []
    from dq_assets.defs.dbt.profile import read_profile

    root = str(dbt.state)
    with suppress(DqError):
        root = read_profile(dbt).output.get("external_root", root)
    return [external.location(node, root) for node in nodes]


def _out_of_reach(dbt: DbtProject) -> list[str]:
    store, recorded = dbt.store, models.recorded(dbt.store.ledger)
    if not (dbt.exists or recorded):
        return []
    manifest, erased, remains = last_manifest(dbt), store.erasures.values(), []
    lasting = {model.name for model in recorded if model.file and (model.has_history or not dbt.exists)}
    lasting |= {
        node["alias"]
        for node in manifest.get("nodes", {}).values()
        if node["resource_type"] in ("model", "snapshot") and node["config"]["materialized"] not in FORGETFUL
    }
    if lasting:
        remains.append(
            f"In dbt's {', '.join(sorted(lasting))}: rows that do not have the value itself, as where a model has "
            "hashed it, changed it or left its column out. Those tables are not made again from their sources."
        )
    if any("://" in place or "{{" in place for place in _externals(dbt, manifest)):
        remains.append("Files of dbt's external models on S3, or at a `location` with Jinja, that no build overwrites.")
    return remains + [
        f"{path.relative_to(store.project.root)} has a value. Remove it there."
        for path in sorted(dbt.folder.rglob("*"))
        if path.suffix in _TEXT_ENDINGS and path.is_file() and _is_theirs(path.relative_to(dbt.folder))
        if erased.is_in(path.read_text(errors="replace"))
    ]


def _is_theirs(path: Path) -> bool:
    """Installed packages, and hidden folders such as a virtual environment, have no rows."""
    return not any(part.startswith(".") or part == "dbt_packages" for part in path.parts)
