"""dbt's models among the views: its tables as Parquet that is never overwritten, and its views as SQL."""

import json
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import duckdb

from dq_assets.engines import duck, sql
from dq_assets.errors import DqError
from dq_assets.ledger.files import Files
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.store import Store
from dq_assets.ledger.sweep import GRACE

MARK = "dbt"
_FOLDER = "models"
# A table with a history cannot be made again, so it is kept where a backup takes it along. No feed has this name.
_HISTORY = "archive/.dbt"
_HERE = "WHERE database_name = current_database()"


@dataclass(frozen=True)
class Model:
    schema: str
    name: str
    # A table's key in `Files`, or a view's CREATE statement.
    file: str | None = None
    statement: str | None = None
    # A table's types by column, since Parquet does not keep them all.
    types: dict[str, str] | None = None

    @property
    def quoted(self) -> str:
        return f"{sql.name(self.schema)}.{sql.name(self.name)}"

    @property
    def has_history(self) -> bool:
        return (self.file or "").startswith(_HISTORY)


@dataclass(frozen=True)
class Wanted:
    """A relation that dbt builds."""

    schema: str
    name: str
    # Whether each build goes on from its last rows.
    has_history: bool
    # Whether it is a view of a file that the next build overwrites. Its rows are then copied, as a table's are.
    reads_file: bool


@dataclass(frozen=True)
class Elsewhere:
    """Says that dbt builds on a PostgreSQL destination, so that the views show none of its models."""

    names: list[str]
    # By destination, the stamp of its last write before the last good build.
    writes: dict[str, str]


def export(connection: duck.Connection, files: Files, relations: Iterable[Wanted], scratch: Path) -> list[Model]:
    """Those of the relations that dbt's database has. Nothing shows them until they are recorded."""
    catalog, tables = duck.scalar(connection, "SELECT current_database()"), _tables(connection)
    views = _views(connection)
    models, build = [], time.time_ns()
    for position, wanted in enumerate(relations):
        model = Model(*(place := (wanted.schema, wanted.name)))
        if place in views and not wanted.reads_file:
            # The catalog has another name wherever the view is made again.
            statement = re.sub(rf"('(?:[^']|'')*')|\b{catalog}\.", lambda match: match[1] or "", views[place])
            models.append(replace(model, statement=statement))
        elif place in tables or place in views:
            key = f"{_HISTORY if wanted.has_history else _FOLDER}/{build}-{position}.parquet"
            types = _copy(connection, model.quoted, scratch / "model.parquet")
            files.put(scratch / "model.parquet", key)
            models.append(replace(model, file=key, types=types))
    return models


def restore(connection: duck.Connection, store: Store) -> list[Model]:
    """Put the recorded models into dbt's database, in place of its own. Gives those whose history is lost."""
    models, lost = recorded(store.ledger), damaged(store)
    tables, views = _tables(connection), _views(connection)
    for model in (model for model in models if model not in lost):
        if (place := (model.schema, model.name)) in tables or place in views:
            connection.execute(f"DROP {'TABLE' if place in tables else 'VIEW'} {model.quoted}")
        if model.file:
            typed = [f"{sql.name(name)}::{kind} AS {sql.name(name)}" for name, kind in (model.types or {}).items()]
            connection.execute(
                f"CREATE SCHEMA IF NOT EXISTS {sql.name(model.schema)}; CREATE TABLE {model.quoted} AS "
                f"SELECT {', '.join(typed) or '*'} FROM {sql.parquet([store.files.url(model.file)])}"
            )
    _create_all(connection, store.files, [model for model in models if model.statement])
    return [model for model in lost if model.has_history]


def _tables(connection: duck.Connection) -> set[tuple[str, str]]:
    return set(connection.execute(f"SELECT schema_name, table_name FROM duckdb_tables() {_HERE}").fetchall())


def _views(connection: duck.Connection) -> dict[tuple[str, str], str]:
    found = connection.execute(f"SELECT schema_name, view_name, sql FROM duckdb_views() {_HERE}").fetchall()
    return {(schema, name): statement for schema, name, statement in found}


def _copy(connection: duck.Connection, table: str, path: Path) -> dict[str, str]:
    types = {name: kind for name, kind, *_ in connection.execute(f"DESCRIBE {table}").fetchall()}
    # A sum of integers is a HUGEINT, which Parquet would keep as a double.
    values = [f"{sql.name(n)}{'::DECIMAL(38, 0)' * (kind == 'HUGEINT')} AS {sql.name(n)}" for n, kind in types.items()]
    connection.execute(f"COPY (SELECT {', '.join(values)} FROM {table}) TO {sql.text(str(path))} (FORMAT parquet)")
    return types


def record(ledger: Ledger, models: list[Model]) -> None:
    ledger.set_mark(MARK, json.dumps({"models": [asdict(model) for model in models]}))


def record_elsewhere(ledger: Ledger, where: Elsewhere) -> None:
    """The histories stay on record, to go on from if dbt builds on DuckDB again."""
    kept = [asdict(model) for model in recorded(ledger) if model.has_history]
    ledger.set_mark(MARK, json.dumps({"models": kept, "elsewhere": asdict(where)}))


def amend(ledger: Ledger, models: list[Model]) -> None:
    """Record other files for the same build."""
    ledger.set_mark(MARK, json.dumps(_mark(ledger) | {"models": list(map(asdict, models))}))


def key_beside(key: str, position: int) -> str:
    """A new key for a table's rows, in the folder that has them now."""
    return f"{key.rpartition('/')[0]}/{time.time_ns()}-{position}.parquet"


def recorded(ledger: Ledger) -> list[Model]:
    return [Model(**model) for model in _mark(ledger).get("models", [])]


def elsewhere(ledger: Ledger) -> Elsewhere | None:
    return Elsewhere(**found) if (found := _mark(ledger).get("elsewhere")) else None


def _mark(ledger: Ledger) -> dict[str, Any]:
    return dict(json.loads(ledger.mark(MARK) or "{}"))


def damaged(store: Store) -> list[Model]:
    files, tables = store.files, [(model, model.file) for model in recorded(store.ledger) if model.file]
    return [model for model, key in tables if not (files.exists(key) and files.ends_as_parquet(key))]


def forget(ledger: Ledger, lost: list[Model]) -> None:
    """Take some models off the record, which leaves dbt behind. It goes on from the others."""
    ledger.set_mark(f"setup:{MARK}", "")
    amend(ledger, [model for model in recorded(ledger) if model not in lost])


def lost_history(store: Store, model: Model) -> DqError:
    return DqError(
        f"dbt cannot go on from `{model.name}`, whose history is in {store.files.url(model.file or '')}. "
        "That file is missing or damaged. Restore it, or run `dq verify --repair` to start the model anew."
    )


def create_views(connection: duck.Connection, store: Store) -> None:
    """A view that no longer fits a changed contract is left out until dbt is built again. It never fails the gate."""
    if not elsewhere(store.ledger):
        _create_all(connection, store.files, recorded(store.ledger))


def _create_all(connection: duck.Connection, files: Files, waiting: list[Model]) -> None:
    # Views may build on each other, so each pass makes those that it can.
    while made := [model for model in waiting if _create(connection, files, model)]:
        waiting = [model for model in waiting if model not in made]


def _create(connection: duck.Connection, files: Files, model: Model) -> bool:
    with suppress(duckdb.Error):
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {sql.name(model.schema)}")
        connection.execute(
            model.statement or f"CREATE VIEW {model.quoted} AS FROM {sql.parquet([files.url(model.file or '')])}"
        )
        return True
    return False


def delete_superseded(ledger: Ledger, files: Files) -> None:
    """After an erasure, no earlier build waits for its readers."""
    for key in (files.sizes(_FOLDER) | files.sizes(_HISTORY)).keys() - {model.file for model in recorded(ledger)}:
        files.delete(key)


def sweep(ledger: Ledger, files: Files, oldest_reader: datetime | None) -> None:
    """Delete the builds that were superseded before any reader could have listed their files."""
    cutoff = min(filter(None, [datetime.now(UTC) - GRACE, oldest_reader])).timestamp()
    builds = {key: int(Path(key).name.partition("-")[0]) for key in files.sizes(_FOLDER) | files.sizes(_HISTORY)}
    old = {build for build, following in pairwise(sorted(set(builds.values()))) if following / 1e9 < cutoff}
    for key in set(builds) - {model.file for model in recorded(ledger)}:
        if builds[key] in old:
            files.delete(key)
