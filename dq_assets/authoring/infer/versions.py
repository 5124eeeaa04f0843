"""Which columns order the versions of a row. A wrong one would keep an outdated row current."""

from dq_assets.authoring.table import Table
from dq_assets.contract.naming import names_a_change, words
from dq_assets.engines import sql

_COUNTERS = {"version", "revision", "rev", "lsn", "rowversion"}
# The share of rows that may lack their key or their version in a feed of updates or snapshots.
STRAYS = 0.01
# The share of the keys that come on several days whose highest version may have come before the last of them.
LATE = 0.2
# `rev` is a revenue unless it is usually this small.
MOST_REVISIONS = 20


def named_versions(table: Table) -> list[str]:
    """Columns whose names say that they tell the versions of a row apart."""
    counted = [
        name
        for name in table.of_kind("integer")
        if words(name) & _COUNTERS and table.filled[name]
        if "rev" not in words(name) or table.row(f"median({sql.name(name)})")[0] <= MOST_REVISIONS
    ]
    timed = [name for name in table.of_kind("datetime", "date") if names_a_change(name)]
    return [name for name in counted + timed if table.filled[name] >= (1 - STRAYS) * table.rows]


def rises(table: Table, key: list[str], version: str, most_late: float = LATE) -> bool:
    """Whether a key's last day brings its highest value. A date of arrival, which may be moved forward, does not."""
    ((late,),) = table.all(f"""
        SELECT avg(late::INTEGER) FROM (
            SELECT max(_day) > arg_max(_day, ({sql.name(version)}, _day)) AS late FROM {table.relation}
            GROUP BY {", ".join(map(sql.name, key))} HAVING min(_day) < max(_day)
        )
    """)
    return bool((late or 0) <= most_late)


def differs_each_time(table: Table, key: list[str], name: str) -> bool:
    """Whether nearly every key that comes again does so with another value, as the payments of one invoice do."""
    ((share,),) = table.all(f"""
        SELECT avg(differs::INTEGER) FROM (
            SELECT count(DISTINCT {sql.name(name)}) > 1 AS differs FROM {table.relation}
            GROUP BY {", ".join(map(sql.name, key))} HAVING count(DISTINCT {sql.hashed(table.columns)}) > 1
        )
    """)
    return bool((share or 0) >= 0.9)
