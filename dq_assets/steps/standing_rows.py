"""What `reconcile` adds up in a feed of updates: the rows that are current on the day, whichever day brought them."""

from dq_assets.checks.rules.reconcile import Reconcile
from dq_assets.engines import sql
from dq_assets.engines.engine import Relation
from dq_assets.rows import columns
from dq_assets.rows.current import DELETED


def needed(rule: Reconcile) -> str:
    """The columns that `standing` reads, besides the bookkeeping."""
    return ", ".join(map(sql.name, dict.fromkeys([*rule.contract.key, *rule.columns])))


def standing(rule: Reconcile, own: Relation, earlier: Relation) -> Relation:
    """Some attempts' rows as `unreconciled` takes them, joined by the earlier days' current rows of the same groups.

    `own` has `_day`, `_attempt`, `_row`, `_passes` and `DELETED`, and `earlier` has accepted versions with `_day` and
    `DELETED`. An earlier row has no `_row` in the result. Only the highest version of a key counts in a sum. A lower
    one stays with its group if it would be current without the day's higher one.
    """
    contract = rule.contract
    assert contract.updates
    key, values = contract.updates.key, list(map(sql.name, dict.fromkeys([*contract.key, *rule.columns])))

    def of(table: str, names: list[str]) -> str:
        return ", ".join(f"{columns.comparable(contract, name, table)} AS k{at}" for at, name in enumerate(names))

    def same(table: str, names: list[str]) -> str:
        parts = (columns.comparable(contract, name, "e.") for name in names)
        equal = (f"{part} IS NOT DISTINCT FROM {table}.k{at}" for at, part in enumerate(parts))
        return " AND ".join([f"e._day < {table}._day", *equal])

    groups = f"SELECT DISTINCT _day, _attempt, {of('', rule.spec.by)} FROM {own} WHERE NOT {DELETED}"
    keys = f"""
        SELECT _day, _attempt, {of("", key)} FROM {own} UNION
        SELECT g._day, g._attempt, {of("e.", key)}
        FROM ({groups}) AS g JOIN {earlier} AS e ON {same("g", rule.spec.by)}"""
    versions = f"""
        SELECT _day, _attempt, _row, _passes, {DELETED}, {", ".join(values)} FROM {own} UNION ALL
        SELECT k._day, k._attempt, CAST(NULL AS BIGINT), true, e.{DELETED}, {", ".join(f"e.{v}" for v in values)}
        FROM ({keys}) AS k JOIN {earlier} AS e ON {same("k", key)}"""
    row = ", ".join(["_day", "_attempt", *(columns.comparable(contract, name) for name in key)])
    order = ", ".join(f"{sql.name(name)} DESC" for name in contract.updates.version)
    highest = f"OVER (PARTITION BY {row} ORDER BY _passes DESC, {order}, _row NULLS FIRST)"
    first, settled = sql.name("_raw::first"), sql.name("_raw::settled")
    return f"""(
        SELECT _day, _attempt, _row, _passes AND {first} AS _passes, {", ".join(values)} FROM (
            SELECT *, row_number() {highest} = 1 AS {first},
                first_value(_row IS NULL OR {DELETED}) {highest} AS {settled}
            FROM ({versions}) AS versions
        ) AS ranked WHERE NOT {DELETED} AND ({first} OR NOT _passes OR (_row IS NOT NULL AND NOT {settled}))
    )"""
