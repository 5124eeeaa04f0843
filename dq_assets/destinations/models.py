"""dbt's models among the views: its tables as Parquet that is never overwritten, and its views as SQL."""

import json
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import duckdb

from dq_assets.engines import duck, sql
from dq_assets.ledger.files import Files
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.store import Store
from dq_assets.ledger.sweep import GRACE

MARK = "dbt"
_FOLDER = "models"


@dataclass(frozen=True)
class Model:
    schema: str
    name: str
    # A table's key in `Files`, or a view's CREATE statement.
    file: str | None = None
    statement: str | None = None


def export(
    connection: duck.Connection, files: Files, relations: Iterable[tuple[str, str]], scratch: Path
) -> list[Model]:
    """Those of the relations that dbt's database has. Nothing shows them until they are recorded."""
    catalog = duck.scalar(connection, "SELECT current_database()")
    here = "WHERE database_name = current_database()"
    tables = set(connection.execute(f"SELECT schema_name, table_name FROM duckdb_tables() {here}").fetchall())
    found = connection.execute(f"SELECT schema_name, view_name, sql FROM duckdb_views() {here}").fetchall()
    views = {(schema, name): statement for schema, name, statement in found}
    models, build = [], time.time_ns()
    for position, (schema, name) in enumerate(relations):
        if (schema, name) in views:
            # The catalog has another name wherever the view is made again.
            statement = re.sub(rf"('(?:[^']|'')*')|\b{catalog}\.", lambda match: match[1] or "", views[schema, name])
            models.append(Model(schema, name, statement=statement))
        elif (schema, name) in tables:
            key = f"{_FOLDER}/{build}-{position}.parquet"
            _copy(connection, f"{sql.name(schema)}.{sql.name(name)}", scratch / "model.parquet")
            files.put(scratch / "model.parquet", key)
            models.append(Model(schema, name, file=key))
    return models


def _copy(connection: duck.Connection, table: str, path: Path) -> None:
    # A sum of integers is a HUGEINT, which Parquet would keep as a double.
    values = [
        f"{sql.name(name)}{'::DECIMAL(38, 0)' * (kind == 'HUGEINT')} AS {sql.name(name)}"
        for name, kind, *_ in connection.execute(f"DESCRIBE {table}").fetchall()
    ]
    connection.execute(f"COPY (SELECT {', '.join(values)} FROM {table}) TO {sql.text(str(path))} (FORMAT parquet)")


def record(ledger: Ledger, models: list[Model]) -> None:
    ledger.set_mark(MARK, json.dumps({"models": [asdict(model) for model in models]}))


def any_damaged(store: Store) -> bool:
    keys = [model.file for model in recorded(store.ledger) if model.file]
    return not all(store.files.exists(key) and store.files.ends_as_parquet(key) for key in keys)


def recorded(ledger: Ledger) -> list[Model]:
    return [Model(**model) for model in json.loads(ledger.mark(MARK) or "{}").get("models", [])]


def create_views(connection: duck.Connection, store: Store) -> None:
    """A view that no longer fits a changed contract is left out until dbt is built again. It never fails the gate."""
    waiting = recorded(store.ledger)
    # Views may build on each other, so each pass makes those that it can.
    while made := [model for model in waiting if _create(connection, store.files, model)]:
        waiting = [model for model in waiting if model not in made]


def _create(connection: duck.Connection, files: Files, model: Model) -> bool:
    name = f"{sql.name(model.schema)}.{sql.name(model.name)}"
    with suppress(duckdb.Error):
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {sql.name(model.schema)}")
        connection.execute(
            model.statement or f"CREATE VIEW {name} AS FROM {sql.parquet([files.url(model.file or '')])}"
        )
        return True
    return False


def sweep(ledger: Ledger, files: Files, oldest_reader: datetime | None) -> None:
    """Delete the builds that were superseded before any reader could have listed their files."""
    cutoff = min(filter(None, [datetime.now(UTC) - GRACE, oldest_reader])).timestamp()
    builds = {key: int(Path(key).name.partition("-")[0]) for key in files.sizes(_FOLDER)}
    old = {build for build, following in pairwise(sorted(set(builds.values()))) if following / 1e9 < cutoff}
    for key in set(builds) - {model.file for model in recorded(ledger)}:
        if builds[key] in old:
            files.delete(key)
