"""How a feed of updates says that a row is deleted."""

import re

from dq_assets.authoring.table import Table
from dq_assets.contract.naming import words
from dq_assets.engines import duck, sql

# A cancelled order is still an order, so only words for taking a row away count.
GONE = {"deleted", "delete", "removed", "remove", "tombstone", "purged"}
# DEL is also Delhi, and short for delivered. It counts only as an operation, or as the name of a flag.
_SHORT = {"d", "del"}
_FLAG = {"is", "flag", "flg", "ind"}
_OPERATIONS = {"op", "operation", "action", "change", "cdc", "dml"}
_YES = {"y", "yes", "true", "t", "1", "x"}
INSERTS = {"i", "c", "ins", "insert", "inserted", "create", "created"}
_UPDATES = {"u", "upd", "update", "updated", "upsert"}
# The rows of a change log's first load.
_LOADS = {"r", "read", "snapshot"}
MOST_VALUES = 20


def names_a_deletion(name: str) -> bool:
    return bool(words(name) & GONE) or words(name) - _FLAG == {"del"}


def operation_column(table: Table) -> str | None:
    """The column that says whether each row is an insert, an update or a deletion."""
    for name in table.of_kind("string"):
        if words(name) & _OPERATIONS and table.always_filled(name) and table.distinct[name] <= MOST_VALUES:
            seen = {text.lower() for text in _values(table, name)}
            if seen & _UPDATES and seen <= INSERTS | _UPDATES | _LOADS | GONE | _SHORT:
                return name
    return None


def find_deletions(table: Table, key: list[str]) -> str | None:
    """SQL that is true for a version that deletes. A column named for it is taken even if no sample has one."""
    names = [name for name in table.columns if name not in key]
    for name in sorted(names, key=lambda name: not names_a_deletion(name)):
        column, value, named = table.columns[name], _written(table, name), names_a_deletion(name)
        if named and (column.temporal or not table.filled[name]) and not table.always_filled(name):
            return f"{value} is not null"
        if named and column.kind in ("boolean", "integer") and table.distinct[name] <= 2:
            return value if column.kind == "boolean" else f"{value} = 1"
        if column.kind == "string" and table.distinct[name] <= MOST_VALUES:
            signs = GONE | (_YES if named else _SHORT if words(name) & _OPERATIONS else set())
            if found := [text for text in _values(table, name) if text.lower() in signs]:
                return f"{value} in ({sql.texts(found)})" if found[1:] else f"{value} = {sql.text(found[0])}"
    if operation := operation_column(table):
        return f"lower({_written(table, operation)}) in ('d', 'del', 'delete', 'deleted')"
    return None


def _values(table: Table, name: str) -> list[str]:
    return [text for (text,) in table.all(f"SELECT DISTINCT {sql.name(name)} FROM {table.relation} ORDER BY 1") if text]


def _written(table: Table, name: str) -> str:
    """The column's name, in quotes only if SQL needs them."""
    keywords = f"SELECT count(*) FROM duckdb_keywords() WHERE keyword_name = {sql.text(name.lower())}"
    reserved = duck.scalar(table.connection, f"{keywords} AND keyword_category <> 'unreserved'")
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and not reserved else sql.name(name)
