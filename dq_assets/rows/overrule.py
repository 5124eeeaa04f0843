"""A person's decisions about single rows, applied to `judged` once `store_judged` has made it a table."""

import json
from collections.abc import Mapping, Sequence

from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.rows import columns

# A file's name and a line in it.
Place = tuple[str, int]


def promote(
    connection: duck.Connection,
    contract: Contract,
    places: Sequence[Place],
    waived: Sequence[str],
    values: Mapping[str, str | None],
) -> None:
    """Let rows pass that fail only `waived` rules, with `values` in place of what was delivered."""
    changes = ["_decision = 'promoted'"]
    for name, text in values.items():
        if column := contract.columns.get(name):
            value = "NULL" if text is None else f"TRY_CAST({sql.text(text)} AS {column.sql_type})"
            changes.append(f"{sql.name(name)} = {value}")
            if column.kind == "string":
                changes.append(f"{columns.raw(name)} = coalesce({columns.raw(name)}, {sql.name(name)}, '')")
    # A rule that the contract has gained since was not waived.
    covered = f"list_has_all([{sql.texts(waived)}]::VARCHAR[], coalesce(_failed, []))"
    connection.execute(f"UPDATE judged_stored SET {', '.join(changes)} WHERE {_at(places)} AND {covered}")
    if set(values) & set(contract.key):
        connection.execute(
            f"UPDATE judged_stored SET _key = {columns.key_digest(contract)} WHERE _decision = 'promoted'"
        )


def discard(connection: duck.Connection, places: Sequence[Place]) -> None:
    connection.execute(f"UPDATE judged_stored SET _decision = 'discarded' WHERE {_at(places)}")


def _at(places: Sequence[Place]) -> str:
    listed = f"SELECT unnest(from_json({sql.text(json.dumps(places))}, '[[\"VARCHAR\"]]')) AS place"
    return f"(_file, _line) IN (SELECT place[1], place[2]::BIGINT FROM ({listed}))"
