"""The columns of a judged row, and the SQL that reads them.

A judged row has the contract's columns, typed, and beside each a `_raw:` column with the text as delivered.
For a string that column is null unless the two differ, so that text is stored once.
"""

import json

from dq_assets.contract import Contract
from dq_assets.engines import duck, sql

# `_failed` and `_messages` list the rules that set the row aside, `_warned` those that only warn. Each is null
# where it would be empty. `_decision` is a person's: promoted or discarded.
BOOKKEEPING = "_row, _file, _line, _malformed, _text, _extra, _failed, _messages, _warned, _decision, _key"
PASSES = "coalesce(_decision = 'promoted', _failed IS NULL)"


def raw(name: str) -> str:
    return sql.name(f"_raw:{name}")


def typed(contract: Contract) -> str:
    return ", ".join(map(sql.name, contract.columns))


def judged(contract: Contract) -> str:
    return f"{typed(contract)}, {', '.join(map(raw, contract.columns))}, {BOOKKEEPING}"


def as_delivered(contract: Contract, name: str) -> str:
    """A corrected row whose cell was empty keeps '' as its raw text."""
    if contract.columns[name].kind == "string":
        return f"nullif(coalesce({raw(name)}, {sql.name(name)}), '')"
    return raw(name)


def payload(contract: Contract) -> str:
    """The whole record as JSON, columns outside the contract included; or a malformed record's own text."""
    values = ", ".join(f"{sql.text(name)}, {as_delivered(contract, name)}" for name in contract.columns)
    record = f"json_object({values})::VARCHAR"
    # Joined as text, because a JSON merge drops nulls and rounds long numbers.
    return f"coalesce(_text, if(length(_extra) > 2, left({record}, -1) || ',' || substr(_extra, 2), {record}))"


def key_digest(contract: Contract) -> str:
    """63 bits of the key, null if any part is. Spark has no unsigned type for a 64th."""
    if not contract.key:
        return "NULL::BIGINT"
    names = list(map(sql.name, contract.key))
    filled = " AND ".join(f"{name} IS NOT NULL" for name in names)
    return f"CASE WHEN {filled} THEN (hash({', '.join(names)}) >> 1)::BIGINT END"


def key_signature(contract: Contract) -> str:
    """Stored digests can be compared only where this is the same."""
    return json.dumps([duck.hashing(), *([name, contract.columns[name].type] for name in contract.key)])
