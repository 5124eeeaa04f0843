"""Taking the rows of expired days out of dbt's snapshots and incremental models. Each build begins with this.

Only rows that are plainly copies of expired ones go. A model may be there to keep sums for longer than their rows, or
may have a row that is still current, and nothing could make either again.
"""

import json
from collections.abc import Mapping
from typing import Any

from dq_assets.contract.naming import fold
from dq_assets.defs.dbt.erased_rows import feeds_of
from dq_assets.defs.dbt.project import FORGETFUL, DbtProject
from dq_assets.engines import duck, sql
from dq_assets.ledger.expiries import KEPT_BY_DBT
from dq_assets.ledger.store import Store


def is_wanted(dbt: DbtProject) -> bool:
    return any(contract.retention_days for contract in dbt.store.project.feeds.values())


class ExpiredRows:
    def __init__(self, store: Store, manifest: Mapping[str, Any]) -> None:
        self._store, self._manifest = store, manifest
        nodes = (node for node in manifest.get("nodes", {}).values() if node["resource_type"] in ("model", "snapshot"))
        self._lasting = {(n["schema"], n["alias"]) for n in nodes if n["config"]["materialized"] not in FORGETFUL}
        self._reached = set[tuple[str, str]]()

    def condition(self, connection: duck.Connection, rows: str, schema: str, name: str) -> str:
        types = {column: kind for column, kind, *_ in connection.execute(f"DESCRIBE FROM {rows}").fetchall()}
        return self.of_columns(types, schema, name)

    def of_columns(self, types: Mapping[str, str], schema: str, name: str) -> str:
        """SQL for an expired row of a table whose columns have these types. DuckDB and PostgreSQL read it alike."""
        every = self._store.contracts()
        feeds = [every[feed] for feed in feeds_of(self._manifest, schema, name) & every.keys()]
        if (schema, name) not in self._lasting or not feeds or not all(feed.retention_days for feed in feeds):
            return "false"
        personal = {"_line", *(fold(column) for feed in feeds for column in feed.sensitive)}
        if personal.isdisjoint([*types, *map(fold, types)]):
            return "false"
        # In a feed with current rows, a row from an expired day may be one of them.
        ends = ["dbt_valid_to"] + ["_day"] * (not any(feed.current for feed in feeds))
        first = min(feed.kept_from() for feed in feeds)
        tests = [
            f"{sql.name(end)} < DATE '{first}'"
            for end in ends
            if types.get(end, "").lower().startswith(("date", "timestamp"))
        ]
        # A snapshot of events keeps each row valid for ever, so only `_day` reaches those.
        if tests and ("_day" not in ends or "_day" in types):
            self._reached.add((schema, name))
        return f"coalesce({' OR '.join(tests)}, false)" if tests else "false"

    def note_unreached(self, built: set[tuple[str, str]]) -> None:
        """Record, by feed, which of the `built` tables may keep expired rows. Ask for each one's condition first."""
        left: dict[str, list[str]] = {}
        for schema, name in sorted((self._lasting & built) - self._reached):
            for feed in feeds_of(self._manifest, schema, name) or self._store.contracts():
                left.setdefault(feed, []).append(name)
        self._store.ledger.set_mark(KEPT_BY_DBT, json.dumps(left))
