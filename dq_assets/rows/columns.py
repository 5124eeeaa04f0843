"""The columns of a tested row, and the SQL that reads them.

A row has the contract's columns, typed, and beside each a `_raw:` column with the text as delivered.
For a string that column is null unless the two differ, so that text is stored once.
"""

import json

from dq_assets.checks.rules.row_key import RowKey
from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.engines.engine import Relation

# `_failed` and `_messages` list the rules that set the row aside, and `_warned` those that only warn. Each is null
# where it would be empty. `_decision` is a person's: promoted or discarded.
BOOKKEEPING = {
    "_row": "BIGINT",
    "_file": "VARCHAR",
    "_line": "BIGINT",
    **dict.fromkeys(["_malformed", "_text", "_extra"], "VARCHAR"),
    **dict.fromkeys(["_failed", "_messages", "_warned"], "VARCHAR[]"),
    "_decision": "VARCHAR",
    "_key": "BIGINT",
}
# The rules that a person has waived for the row. It is not stored.
WAIVED = sql.name("_raw::waived")
# It also has this mark for a version that deletes, so that steps which cannot run the contract's SQL know such a row.
DELETES = sql.text("_raw::deletes")
NOT_DELETING = f"NOT coalesce(list_contains({WAIVED}, {DELETES}), false)"


def raw(name: str) -> str:
    return sql.name(f"_raw:{name}")


def typed(contract: Contract) -> str:
    return ", ".join(map(sql.name, contract.columns))


def values(contract: Contract) -> str:
    return f"{typed(contract)}, {', '.join(map(raw, contract.columns))}"


def tested(contract: Contract) -> str:
    return f"{values(contract)}, {', '.join(BOOKKEEPING)}"


def empty(contract: Contract, more: dict[str, str]) -> Relation:
    """No rows, with the columns of `tested` and then `more`, which gives each one's type."""
    fields = {sql.name(name): column.sql_type for name, column in contract.columns.items()}
    fields |= {raw(name): "VARCHAR" for name in contract.columns} | BOOKKEEPING | more
    return f"(SELECT {', '.join(f'NULL::{kind} AS {name}' for name, kind in fields.items())} WHERE false)"


def as_delivered(contract: Contract, name: str, table: str = "") -> str:
    """A corrected row whose cell was empty keeps '' as its raw text. `table` is an alias, with its dot."""
    if contract.columns[name].kind == "string":
        return f"nullif(coalesce({table}{raw(name)}, {table}{sql.name(name)}), '')"
    return table + raw(name)


def comparable(contract: Contract, name: str, table: str = "") -> str:
    return sql.comparable(table + sql.name(name), contract.columns[name].kind)


def payload(contract: Contract) -> str:
    """The whole record as JSON, columns outside the contract included; or a malformed record's own text."""
    pairs = ", ".join(f"{sql.text(name)}, {as_delivered(contract, name)}" for name in contract.columns)
    record = f"json_object({pairs})::VARCHAR"
    # Joined as text, because a JSON merge drops nulls and rounds long numbers.
    joined = f"left({record}, -1) || ',' || substr(_extra, 2)"
    return f"coalesce(_text, CASE WHEN length(_extra) > 2 THEN {joined} ELSE {record} END)"


def compared(contract: Contract) -> list[str]:
    """The columns in which two copies of a row must agree. Sending a row again changes its arrival."""
    resent = contract.arrival_time if contract.arrival_time != contract.event_time else None
    return [name for name in contract.columns if name != resent] or list(contract.columns)


def deletes(contract: Contract) -> str:
    """DuckDB SQL for whether a row is a version that deletes. It reads the typed columns and `_day`."""
    condition = contract.updates.deleted if contract.updates else None
    return f"coalesce(TRY(({condition}\n)), false)" if condition else "false"


def content_digest(contract: Contract) -> str:
    return digest(contract, compared(contract))


def key_digest(contract: Contract, failed: str | None = "_failed") -> str:
    """63 bits of the key, or null for a row without one. `failed` is the row's list of failed rules, if it has that.

    Under `deduplicate`, a key has all its parts. Otherwise some may be empty, but none unreadable.
    """
    if not contract.key:
        return "NULL::BIGINT"
    known = [f"{sql.name(name)} IS NOT NULL" for name in contract.key]
    if contract.current and (parts := len(contract.current.key)) > 1:
        known[:parts] = [f"({' OR '.join(known[:parts])})"]
        known += [f"NOT coalesce(list_contains({failed}, '{RowKey.key}'), false)"] if failed else []
    return f"CASE WHEN {' AND '.join(known)} THEN {digest(contract, contract.key)} END"


def digest(contract: Contract, names: list[str], table: str = "") -> str:
    """63 bits of some columns' values. Spark has no unsigned type for a 64th."""
    return f"(hash({', '.join(comparable(contract, name, table) for name in names)}) >> 1)::BIGINT"


def same_key(contract: Contract, mine: str, theirs: str) -> str:
    """SQL for whether the rows of two aliases, which both have a key, have the same one."""
    return " AND ".join(
        " IS NOT DISTINCT FROM ".join(comparable(contract, name, f"{table}.") for table in (mine, theirs))
        for name in contract.key
    )


def key_signature(contract: Contract) -> str:
    """Stored digests of keys can be compared only where this is the same."""
    parts = [[name, contract.columns[name].type] for name in contract.key]
    return json.dumps([duck.hashing(), "nfc", *parts, *([len(contract.current.key)] if contract.current else [])])
