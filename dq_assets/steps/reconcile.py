"""Applying `reconcile`. Each group's rows are brought together, and a DuckDB adds them up and looks up their total."""

from collections.abc import Mapping
from datetime import date
from functools import partial

from dq_assets.checks import active
from dq_assets.checks.rules.reconcile import FLOAT_AS, Reconcile
from dq_assets.contract import Contract
from dq_assets.engines import aggregates, duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Engine, Relation
from dq_assets.errors import DqError
from dq_assets.rows import columns
from dq_assets.rows.current import DELETED, FOR_EVER
from dq_assets.rows.erased import Erased
from dq_assets.steps.deduplicate import BROKEN, DIFFERS, Sorted, with_marked
from dq_assets.steps.read import Tested
from dq_assets.steps.references import exact, expired_totals, load_totals
from dq_assets.steps.standing_rows import needed, standing
from dq_assets.steps.submission import FeedRows, File

Table = File | FeedRows

_NO_FAILURES = "(SELECT NULL::BIGINT AS _row, NULL::VARCHAR AS message WHERE false)"
_UNUSABLE = sql.name("_raw::unusable")


def reconcile(
    engine: Engine,
    contract: Contract,
    day: date,
    tables: Mapping[str, Table],
    tested: Tested,
    rows: Sorted,
    erased: Erased,
    versions: Relation | None = None,
) -> Sorted:
    """Set aside the passing rows of each group that does not add up. Every rule sees the same rows.

    In a feed of updates, `versions` is a relation for DuckDB of those that earlier days accepted.
    """
    rules, marked = active(contract, Reconcile) if tested.ran_rules else [], rows.notable
    # A discarded row counts in no sum. It is still told why its group fails, since that is why it was discarded.
    given = f"""(
        SELECT *, DATE '{day}' AS _day, 0 AS _attempt, _outcome = 'passing' AS _passes FROM {rows.rows}
        WHERE _outcome = 'passing' OR (_outcome = 'quarantined' AND _decision = 'discarded' AND _failed IS NULL)
    )"""
    if contract.updates:
        deleting = f"(SELECT _row, NOT ({columns.NOT_DELETING}) AS {DELETED} FROM {tested.rows})"
        given = f"(SELECT * FROM {given} AS given JOIN {deleting} AS deleting USING (_row))"
    for rule in rules:
        selected = ["_day", "_attempt", "_row", "_passes", *map(sql.name, rule.columns)]
        summed = _current(engine, rule, given, versions) if contract.updates else given
        together = engine.together(summed, selected, [columns.comparable(contract, name) for name in rule.spec.by])
        failing = engine.map_parts(
            partial(_failing_rows, rule, tables[rule.table], day, erased), together, _NO_FAILURES
        )
        if engine.scalar(f"SELECT count(*) FROM {failing}"):
            marked = _marked(engine, rule, tested, marked, failing)
    return rows if marked == rows.notable else with_marked(engine, contract, tested, marked, marked)


def _current(engine: Engine, rule: Reconcile, given: Relation, versions: Relation | None) -> Relation:
    wanted = f"SELECT _day, {DELETED}, {needed(rule)}"
    if versions is None:
        return engine.table(f"SELECT * FROM {standing(rule, given, f'({wanted} FROM {given} WHERE false)')}")
    earlier = engine.scan([f"({wanted} FROM {versions})"], f"({wanted} FROM {versions} WHERE false)")
    return engine.table(f"SELECT * FROM {standing(rule, given, earlier)}")


def _failing_rows(
    rule: Reconcile, table: Table, day: date, erased: Erased, engine: DuckEngine, rows: Relation
) -> Relation:
    return engine.table(f"SELECT _row, message FROM {unreconciled(engine, rule, rows, table, day, erased)}")


def unreconciled(
    engine: DuckEngine, rule: Reconcile, rows: Relation, table: Table, day: date, erased: Erased
) -> Relation:
    """The `_day`, `_attempt` and `_row` of each row whose group does not add up, with a `message` that says why.

    `rows` has those three columns, the rule's own, and `_passes` for whether a row counts in its group's sum.
    A group is of one attempt, and its total is that of the last day, up to its own, on which the table has it.
    A group that has lost a row or its total to an erasure is not asked.
    """
    spec, places = rule.spec, range(len(rule.spec.by))
    keys = [sql.name(f"_raw::key:{at}") for at in places]
    group = ", ".join(["_day", "_attempt", *keys])
    typed = _exact_rows(rule, rows, keys)
    same_key = " AND ".join(f"{key} = totals.k{at}" for at, key in enumerate(keys))
    theirs, found = sql.text(rule.table), _spelled("value")
    problem = f"""CASE
        WHEN {" OR ".join(f"{key} IS NULL" for key in keys)} THEN {sql.text(f"it has no {' or no '.join(spec.by)}")}
        WHEN rank IS NULL THEN {theirs} || ' does not have its group'
        WHEN low IS NULL THEN {theirs} || ' has no total for its group'
        WHEN low <> high THEN {theirs} || ' has several totals for its group: ' || {_spelled("low")}
            || ' and ' || {_spelled("high")}
        WHEN unusable THEN 'a value in its group cannot be added up'
        WHEN value IS NULL THEN 'its group gives no value, and the total is ' || {_spelled("low")}
        WHEN coalesce(TRY(abs(value - low) > {spec.tolerance:f}), true)
            THEN 'its group gives ' || {found} || ', and the total is ' || {_spelled("low")} END"""
    expired = expired_totals(rule, table, f"(SELECT DISTINCT {', '.join(keys)} FROM groups)", keys)
    totals = " UNION ALL ".join([f"FROM {load_totals(engine, rule, table, day)}", *expired])
    try:
        failing = engine.table(f"""
            WITH sums({group}, result) AS (
                SELECT {group}, ({spec.sql}\n) FROM {typed} WHERE _passes AND NOT {_UNUSABLE} GROUP BY {group}
            ), groups AS (
                SELECT {group}, unusable, {exact("result")} AS value
                FROM (SELECT {group}, bool_or(_passes AND {_UNUSABLE}) AS unusable FROM {typed} GROUP BY ALL)
                LEFT JOIN sums USING ({group})
            ), latest AS (
                SELECT groups.*, rank, total FROM groups
                LEFT JOIN ({totals}) AS totals
                    ON {same_key} AND since <= _day AND _day < until
                QUALIFY rank IS NOT DISTINCT FROM max(rank) OVER (PARTITION BY {group})
            )
            SELECT {group}, {problem} AS problem FROM (
                SELECT {group}, unusable, value, rank, min(total) AS low, max(total) AS high FROM latest GROUP BY ALL
            ) WHERE problem IS NOT NULL AND NOT {erased.spares(rule.contract, spec.by, keys)}
                AND NOT {erased.spares(rule.contract, [*spec.by, "_day"], [*keys, "_day"])}
                AND NOT {erased.spares(rule.contract, [*spec.by, "_day"], [*keys, FOR_EVER])}
        """)
    except aggregates.VALUE_ERRORS as error:
        raise DqError(
            f"The SQL of {rule.name} raises an error for some group's sum, so nothing was judged: "
            f"{duck.cause_of(error)}. Use TRY_CAST around the sum, or a wider type within it."
        ) from None
    alike = " AND ".join(f"mine.{key} IS NOT DISTINCT FROM failing.{key}" for key in ["_day", "_attempt", *keys])
    return f"""(
        SELECT mine._day, mine._attempt, mine._row, {sql.text(f"{rule.description}; ")} || failing.problem AS message
        FROM {typed} AS mine JOIN {failing} AS failing ON {alike} WHERE mine._row IS NOT NULL
    )"""


def _exact_rows(rule: Reconcile, rows: Relation, keys: list[str]) -> Relation:
    """The rows with decimals in place of floating-point values, and with a flag on those that the SQL cannot take."""
    contract, values, lost = rule.contract, [], ["false"]
    for name in rule.columns:
        value, column = sql.name(name), contract.columns[name]
        if column.kind == "number":
            values.append(f"TRY_CAST({value}::VARCHAR AS {FLOAT_AS}) AS {value}")
            lost.append(f"coalesce(abs({value}) >= 1e28, false)")
        else:
            # Rows that have been through Spark have lost DuckDB's own types, such as JSON.
            values.append(f"{value}::{column.sql_type} AS {value}")
    values += [f"{columns.comparable(contract, name)} AS {key}" for name, key in zip(rule.spec.by, keys, strict=True)]
    raises = "".join(f" OR TRY(hash({value})) IS NULL" for value in aggregates.parse(rule.spec.sql).inputs)
    return f"""(
        SELECT * REPLACE ({_UNUSABLE}{raises} AS {_UNUSABLE}) FROM (
            SELECT _day, _attempt, _row, _passes, {", ".join(values)}, {" OR ".join(lost)} AS {_UNUSABLE} FROM {rows}
        )
    )"""


def _spelled(decimal: str) -> str:
    return f"rtrim(rtrim({decimal}::VARCHAR, '0'), '.')"


def _marked(engine: Engine, rule: Reconcile, tested: Tested, notable: Relation, failing: Relation) -> Relation:
    """The notable rows, and those that have now become notable, with what the rule does to them."""
    contract, name = rule.contract, sql.text(rule.name)
    nothing = "CAST(NULL AS VARCHAR[])"
    more = {"_outcome": "'passing'", "_clashes": nothing, DIFFERS: "CAST(NULL AS VARCHAR)", BROKEN: nothing}
    rows = f"""(
        SELECT {columns.tested(contract)}, {", ".join(more)} FROM {notable}
        UNION ALL SELECT {columns.tested(contract)}, {", ".join(more.values())}
        FROM {tested.where(f"_row IN (SELECT _row FROM {failing})")} AS plain
        ANTI JOIN (SELECT _row FROM {notable}) AS notable USING (_row)
    )"""
    waived = f"SELECT _row FROM {tested.rows} WHERE _decision = 'promoted' AND list_contains({columns.WAIVED}, {name})"
    changed = {
        key: f"list_concat(n.{key}, [{name}])" for key in (BROKEN, "_warned" if rule.action == "warn" else "_failed")
    }
    if rule.action != "warn":
        changed["_messages"] = "list_concat(n._messages, [failing.message])"
        changed["_outcome"] = "CASE WHEN waived._row IS NULL THEN 'quarantined' ELSE n._outcome END"
        changed["_decision"] = "CASE WHEN waived._row IS NOT NULL OR n._decision = 'discarded' THEN n._decision END"
    kept = [quote(column) for quote in (sql.name, columns.raw) for column in contract.columns]
    selected = (
        f"CASE WHEN failing._row IS NULL THEN n.{key} ELSE {changed[key]} END AS {key}"
        if key in changed
        else f"n.{key}"
        for key in [*kept, *columns.BOOKKEEPING, *more]
    )
    return engine.table(f"""
        SELECT {", ".join(selected)} FROM {rows} AS n
        LEFT JOIN {failing} AS failing ON n._row = failing._row LEFT JOIN ({waived}) AS waived ON n._row = waived._row
    """)
