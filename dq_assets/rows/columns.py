"""The columns of a tested row, and the SQL that reads them.

A row has the contract's columns, typed, and beside each a `_raw:` column with the text as delivered.
For a string that column is null unless the two differ, so that text is stored once.
"""

import json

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
    return f"coalesce(_text, if(length(_extra) > 2, left({record}, -1) || ',' || substr(_extra, 2), {record}))"


def compared(contract: Contract) -> list[str]:
    """The columns in which two copies of a row must agree. Sending a row again changes its arrival."""
    resent = contract.arrival_time if contract.arrival_time != contract.event_time else None
    return [name for name in contract.columns if name != resent] or list(contract.columns)


def content_digest(contract: Contract) -> str:
    """63 bits of a row's values. Spark has no unsigned type for a 64th."""
    return f"(hash({', '.join(comparable(contract, name) for name in compared(contract))}) >> 1)::BIGINT"


def key_digest(contract: Contract) -> str:
    """63 bits of the key, null if any part is."""
    if not contract.key:
        return "NULL::BIGINT"
    filled = " AND ".join(f"{sql.name(name)} IS NOT NULL" for name in contract.key)
    values = ", ".join(comparable(contract, name) for name in contract.key)
    return f"CASE WHEN {filled} THEN (hash({values}) >> 1)::BIGINT END"


def key_signature(contract: Contract) -> str:
    """Stored digests of keys can be compared only where this is the same."""
    return json.dumps([duck.hashing(), "nfc", *([name, contract.columns[name].type] for name in contract.key)])
