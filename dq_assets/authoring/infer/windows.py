"""Telling that each file holds the last few days' rows, so that a key which recurs is no snapshot's."""

from dq_assets.authoring.table import Table
from dq_assets.engines import sql

LEAST_KEYS = 20


def rolls(table: Table, key: list[str]) -> bool:
    """Whether each file has the last few days' rows, so that every key stays for the same number of days."""
    relation = table.relation
    stays = table.all(f"""
        SELECT count(*) FROM (
            SELECT count(DISTINCT _day) AS days FROM {relation} GROUP BY {", ".join(map(sql.name, key))}
            HAVING min(_day) > (SELECT min(_day) FROM {relation}) AND max(_day) < (SELECT max(_day) FROM {relation})
        ) GROUP BY days ORDER BY 1 DESC
    """)
    keys = sum(count for (count,) in stays)
    return bool(keys >= LEAST_KEYS and stays[0][0] >= 0.8 * keys)


def slides(table: Table, key: list[str], moments: list[str]) -> bool:
    """Whether many rows come again on the next day, and those that do not are always the oldest."""
    for moment in map(sql.name, moments if table.days > 1 else []):
        digest = f"hash({moment}, {', '.join(map(sql.name, key))})"
        rows = f"SELECT DISTINCT {digest} AS digest, {moment} AS moment, _day FROM {table.relation}"
        ((ordered, staying, leaving),) = table.all(f"""
            WITH days AS (SELECT *, dense_rank() OVER (ORDER BY _day) AS n FROM ({rows}))
            SELECT bool_and(coalesce(gone < kept, true)), sum(stay), sum(leave) FROM (
                SELECT max(days.moment) FILTER (next.n IS NULL) AS gone, min(next.moment) AS kept,
                    count(next.n) AS stay, count(*) - count(next.n) AS leave
                FROM days LEFT JOIN days AS next ON next.digest = days.digest AND next.n = days.n + 1
                WHERE days.n < (SELECT max(n) FROM days) GROUP BY days.n
            )
        """)
        if ordered and leaving >= max(1, (table.days - 1) / 2) and 3 * staying >= leaving:
            return True
    return False
