"""A person's decisions about single rows, applied to `judged` once `store_judged` has put a table behind it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dq_assets.contract import Column, Contract
from dq_assets.engines import duck, sql
from dq_assets.rows import columns, lineage

# A file's name and a line in it.
Place = tuple[str, int]


@dataclass(frozen=True)
class Promotion:
    """In the names of the contract that it was made under, which may have changed since."""

    places: Sequence[Place]
    waived: Sequence[str]
    # Corrections, in the spelling that a plain cast reads back.
    values: Mapping[str, str | None]
    types: Mapping[str, str]
    aliases: Mapping[str, Sequence[str]]


def promote(connection: duck.Connection, contract: Contract, promotion: Promotion) -> None:
    """Let rows pass that fail only waived rules, with the corrections in place of what was delivered."""
    now = {former: name for name, former in lineage.counterparts(promotion.aliases, contract).items() if former}
    at, changes = _at(promotion.places), ["_decision = 'promoted'"]
    for former, text in promotion.values.items():
        if (name := now.get(former)) is None:
            continue
        column, had = contract.columns[name], Column(type=promotion.types[former])
        value = "NULL" if text is None else lineage.exactly(f"{sql.text(text)}::{had.sql_type}", had, column)
        if text is not None and duck.scalar(connection, f"SELECT {value} IS NULL"):
            # The delivered value is known to be wrong, so the row stays out even if that would pass.
            why = f"The correction of {name}, {text}, does not fit its type any longer"
            failing = f"_failed = [{sql.text(f'{name}.type')}], _messages = [{sql.text(why)}]"
            connection.execute(f"UPDATE judged_stored SET {failing}, _decision = NULL WHERE {at}")
            return
        changes.append(f"{sql.name(name)} = {value}")
        if column.kind == "string":
            changes.append(f"{columns.raw(name)} = coalesce({columns.raw(name)}, {sql.name(name)}, '')")
    # A rule that the contract has gained since was not waived.
    waived = [_renamed(check, now) for check in promotion.waived]
    covered = f"list_has_all([{sql.texts(waived)}]::VARCHAR[], coalesce(_failed, []))"
    connection.execute(f"UPDATE judged_stored SET {', '.join(changes)} WHERE {at} AND {covered}")
    if promotion.values:
        digest = columns.key_digest(contract)
        connection.execute(f"UPDATE judged_stored SET _key = {digest} WHERE _decision = 'promoted'")


def discard(connection: duck.Connection, contract: Contract, places: Sequence[Place]) -> None:
    """A row's exact duplicates go with it, or one of them would take its place once the contract allows it."""
    record = columns.payload(contract)
    twins = f"_key IS NOT NULL AND {record} IN (SELECT {record} FROM judged_stored WHERE {_at(places)})"
    connection.execute(f"UPDATE judged_stored SET _decision = 'discarded' WHERE {_at(places)} OR ({twins})")


def _renamed(check: str, now: Mapping[str, str]) -> str:
    subject, dot, rule = check.rpartition(".")
    return (now.get(subject) or "+".join(now.get(name, name) for name in subject.split("+"))) + dot + rule


def _at(places: Sequence[Place]) -> str:
    listed = f"SELECT unnest(from_json({sql.text(json.dumps(places))}, '[[\"VARCHAR\"]]')) AS place"
    return f"(_file, _line) IN (SELECT place[1], place[2]::BIGINT FROM ({listed}))"
