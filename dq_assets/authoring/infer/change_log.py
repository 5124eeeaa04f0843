"""A database's change log, in which a position or a time alone tells the rows apart, so that they look like events."""

from itertools import combinations

from dq_assets.authoring.infer.deletions import INSERTS, names_a_deletion, operation_column
from dq_assets.authoring.infer.versions import rises
from dq_assets.authoring.table import Table
from dq_assets.contract.naming import names_an_id, words
from dq_assets.engines import sql

_COUNTERS = {"lsn", "scn", "seq", "sequence", "offset", "position", "pos", "version", "revision", "rev"}
MOST_IDS = 6
MOST_PARTS = 3
# The share of the rows that may contradict a key or a version.
EXCEPTIONS = 0.005


def find_change_log(table: Table) -> tuple[list[str], str] | None:
    """The key of the rows that change and their version, if a column says what happened to each row."""
    operation = operation_column(table)
    if not operation and not any(names_a_deletion(name) or words(name) & {"lsn", "scn"} for name in table.columns):
        return None
    counters = [name for name in table.of_kind("integer") if words(name) & _COUNTERS]
    versions = [name for name in counters + table.of_kind("datetime") if table.always_filled(name)]
    parts = [n for n in table.of_kind("string", "integer") if table.always_filled(n) and n not in counters]
    ids = [name for name in parts if names_an_id(name) or "line" in words(name)]
    ids = sorted(ids, key=lambda name: -table.distinct[name])[:MOST_IDS]
    inserted = f"lower({sql.name(operation)}) IN ({sql.texts(sorted(INSERTS))})" if operation else "false"
    if table.row(f"bool_or({inserted})")[0]:
        keys = [list(key) for size in range(1, MOST_PARTS + 1) for key in combinations(ids, size)]
    else:
        # Without inserts, nothing shows which of several ids is the row's own.
        keys = [[name] for name in ids if name.lower() == "id" or len(ids) == 1]
    for key in keys:
        if _names_rows(table, key, inserted) and (version := next((v for v in versions if _orders(table, key, v)), "")):
            return [name for name in table.columns if name in key], version
    return None


def _different(table: Table, names: list[str], among: str = "true") -> int:
    return int(table.row(f"count(DISTINCT {sql.hashed(names)}) FILTER ({among})")[0])


def _names_rows(table: Table, key: list[str], inserted: str) -> bool:
    """Whether the key comes again with other values, but is inserted only once. A few rows are deleted and put back."""
    everything = list(table.columns)
    once = _different(table, key, inserted) >= 0.95 * _different(table, everything, inserted)
    return once and _different(table, key) < (1 - EXCEPTIONS) * _different(table, everything)


def _orders(table: Table, key: list[str], version: str) -> bool:
    """Whether it tells a key's rows apart, and rises from day to day. A number that restarts in each file does not."""
    apart = _different(table, [*key, version]) >= (1 - EXCEPTIONS) * _different(table, list(table.columns))
    return apart and rises(table, key, version)
