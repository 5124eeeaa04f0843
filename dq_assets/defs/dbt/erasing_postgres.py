"""Taking erased rows out of the tables that dbt has built on PostgreSQL, as the user whom dbt's profile names."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from psycopg2.extensions import make_dsn

from dq_assets.defs.dbt import expiring
from dq_assets.defs.dbt.erased_rows import ErasedRows
from dq_assets.defs.dbt.erasing import POSTGRES, last_manifest
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.dbt.target import Target, choose_target
from dq_assets.destinations.publish.postgres_session import Session
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.errors import DqError
from dq_assets.ledger.postgres_purge import purge

ROWS_AT_ONCE = 20_000
# dbt's names for libpq's settings.
_SETTINGS = {"pass": "password", "database": "dbname"} | {
    name: name for name in ("host", "port", "user", "password", "dbname", "sslmode", "sslcert", "sslkey", "sslrootcert")
}
# A model's table, what a killed build left beside it, and the partitions of either.
_TABLES = """
    SELECT DISTINCT t.oid, t.oid::regclass::text, t.relkind = 'm' FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN LATERAL pg_partition_tree(c.oid) p ON true
    JOIN pg_class t ON t.oid = coalesce(p.relid, c.oid) AND t.relkind IN ('r', 'm')
    WHERE nspname = %s AND c.relname = ANY (%s::name[])
"""
_COLUMNS = """
    SELECT attname, atttypid::regtype::text FROM pg_attribute WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
"""
# The types that are not searched as text, and what DuckDB calls them.
_TYPES = {"timestamp with time zone": "TIMESTAMPTZ", "double precision": "DOUBLE", "date": "DATE"}
_BEFORE = "dbt-postgres-tables"


@dataclass(frozen=True)
class _Table:
    oid: int
    name: str
    is_view: bool
    node: dict[str, Any]


def delete_rows(dbt: DbtProject, target: Target) -> None:
    """Every build on PostgreSQL begins with this. The caller holds dbt's lock."""
    store = dbt.store
    if not store.erasures.is_owed(POSTGRES):
        return
    with store.erasures.reaching(POSTGRES), _connected(dbt, target) as (session, tables), store.engine() as engine:
        sieve = ErasedRows(store, last_manifest(dbt))
        for table in tables:
            with session.transaction(), engine.scope():
                if table.is_view:
                    session.run(f"REFRESH MATERIALIZED VIEW {table.name}")
                else:
                    _delete_from(session, engine, sieve, table)
        # A table that is built again has another oid.
        stale = [table.oid for table in tables if table.node["config"]["materialized"] == "table"]
        store.ledger.set_mark(_BEFORE, json.dumps(stale))


def delete_expired(dbt: DbtProject, target: Target) -> None:
    """The same for the rows of expired days. A plain vacuum frees their space, and keeps no reader out."""
    if not expiring.is_wanted(dbt):
        return
    sieve = expiring.ExpiredRows(dbt.store, last_manifest(dbt))
    with _connected(dbt, target) as (session, tables):
        for table in (table for table in tables if not table.is_view):
            with session.transaction():
                types = dict(session.run(_COLUMNS, table.oid))
                gone = sieve.of_columns(types, table.node["schema"], table.node["alias"])
                deleting = (
                    f"WITH gone AS (DELETE FROM ONLY {table.name} WHERE {gone} RETURNING 1) SELECT count(*) FROM gone"
                )
                count = session.run(deleting)[0][0] if gone != "false" else 0
            if count:
                with session.outside_transactions():
                    session.run(f"VACUUM {table.name}")
    sieve.note_unreached({(table.node["schema"], table.node["alias"]) for table in tables})


def finish(dbt: DbtProject, build: str) -> list[str]:
    """Delete the rows and clear the files. If the `build` has failed, empty the tables that it did not make."""
    target = choose_target(dbt) if dbt.exists else None
    if not (target and target.publishers):
        return [
            "dbt's tables on PostgreSQL, since that is not its target now. The next `dq run` that builds there does."
        ]
    delete_rows(dbt, target)
    with _connected(dbt, target) as (session, tables):
        stale = json.loads(dbt.store.ledger.mark(_BEFORE) or "[]") if build == "failed" else []
        for table in (table for table in tables if table.oid in stale):
            with session.transaction():
                session.run(f"DELETE FROM {table.name}")
        with session.outside_transactions():
            remains = purge(session.run, [table.oid for table in tables], dbt.store, f"{POSTGRES}:{build}")
    return [*remains, "Tables on PostgreSQL that dbt built for models which have since left dbt_project/."]


@contextmanager
def _connected(dbt: DbtProject, target: Target) -> Iterator[tuple[Session, list[_Table]]]:
    """It gives dbt's tables too, each after those that it is made from."""
    if not (manifest := last_manifest(dbt)):
        raise DqError("dbt cannot read dbt_project/, so its tables on PostgreSQL are not known. Mend it.")
    settings = {_SETTINGS[name]: value for name, value in target.output.items() if name in _SETTINGS and value}
    if role := target.output.get("role"):
        settings["options"] = "-c role=" + role.replace(" ", "\\ ")
    order = TopologicalSorter(manifest["parent_map"]).static_order()
    # A test has a relation if it stores its failures.
    nodes = [node for key in order if (node := manifest["nodes"].get(key)) and node.get("relation_name")]
    with closing(Session(make_dsn(**settings))) as session:
        with session.transaction():
            tables = [
                _Table(oid, name, is_view, node)
                for node in nodes
                for oid, name, is_view in session.run(
                    _TABLES, node["schema"], [node["alias"] + end for end in ("", "__dbt_tmp", "__dbt_backup")]
                )
            ]
        yield session, tables


def _delete_from(session: Session, engine: DuckEngine, sieve: ErasedRows, table: _Table) -> None:
    """The rows are searched here, so that the server is told neither the key nor a value."""
    import pyarrow as pa

    # Readers go on, and no row moves meanwhile.
    session.run(f"LOCK {table.name} IN EXCLUSIVE MODE")
    columns = {"ctid": "tid", **dict(session.run(_COLUMNS, table.oid))}
    texts = ", ".join(f"{sql.name(name)}::text" for name in columns)
    typed = ", ".join(
        f"TRY_CAST(c{position} AS {_TYPES.get(kind, 'VARCHAR')}) AS {sql.name(name)}"
        for position, (name, kind) in enumerate(columns.items())
    )
    session.run(f"DECLARE dq_rows CURSOR FOR SELECT {texts} FROM ONLY {table.name}")
    while batch := session.run(f"FETCH {ROWS_AT_ONCE} FROM dq_rows"):
        cells = {
            f"c{position}": pa.array(cells, pa.string()) for position, cells in enumerate(zip(*batch, strict=True))
        }
        engine.connection.register("dq_batch", pa.table(cells))
        rows = f"(SELECT {typed} FROM dq_batch)"
        without_place = f"(SELECT * EXCLUDE (ctid) FROM {rows})"
        erased = sieve.condition(engine.connection, without_place, table.node["schema"], table.node["alias"])
        if places := [place for (place,) in engine.rows(f"SELECT ctid FROM {rows} WHERE {erased}")]:
            session.run(f"DELETE FROM ONLY {table.name} WHERE ctid = ANY ({session.literal(places)}::tid[])")
