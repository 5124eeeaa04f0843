"""Deduplication and `unique`: the part of a row's fate that depends on other rows.

Most rows pass and are like no other. One scan copies the rest, the notable rows, and the work is done on those.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from dq_assets.checks import active, checks_of
from dq_assets.checks.rules.unique import Unique
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Counts
from dq_assets.rows import columns, digests
from dq_assets.steps.outside import differ_outside
from dq_assets.steps.read import Tested, is_small

CONFLICT = "duplicate_conflict"
OUTSIDE = "a column that the contract does not have"
EXPIRED = "some value of a row that has expired"
SECOND_LINE = "nothing but its line"
DROPPED = "the columns of a row that has expired"
# For a notable row: the rules that its day's findings count it under, and the columns in which it differs as a copy.
BROKEN, DIFFERS = sql.name("_raw::broken"), sql.name("_raw::differs")
_CONFLICTS, _RULES = sql.name("_raw::conflicts"), sql.name("_raw::rules")
_NO_TEXTS = "CAST(NULL AS VARCHAR[])"


@dataclass(frozen=True)
class Sorted:
    """A day's rows, each with its `_outcome`: duplicate, quarantined or passing."""

    rows: Relation
    # Those that are not duplicates, with their typed columns, `_row`, `_file`, `_malformed` and `_passes`.
    deduplicated: Relation
    # Every row that fails a rule, was decided on or has a copy, with `BROKEN` and `DIFFERS`.
    notable: Relation
    # The passing rows count as held until there is a verdict.
    counts: Counts


def deduplicate(
    engine: Engine,
    contract: Contract,
    tested: Tested,
    earlier: Relation | None,
    copied_files: Sequence[str],
    expired: Relation | None = None,
) -> Sorted:
    """`earlier` has the rows that were accepted within the lookback, or at least those that share a key with these.

    `expired` comes from `copies_of_expired`.
    """
    if not tested.ran_rules:
        nothing = f"(SELECT *, 'passing' AS _outcome, {_NO_TEXTS} AS _clashes FROM {tested.rows} WHERE false)"
        return with_marked(engine, contract, tested, nothing, nothing)
    # Deduplication has already made a key of one column unique.
    uniques = [rule for rule in active(contract, Unique) if contract.key != [rule.column]]
    copied = f"_file IN ({sql.texts(copied_files)})" if copied_files else "false"
    also = f"{copied} OR _row IN (SELECT _row FROM {expired})" if expired else copied
    if earlier and is_small(engine, contract, tested.delivered):
        earlier = engine.table(f"SELECT * FROM {earlier} WHERE _key IN (SELECT _key FROM {tested.rows})")
    notable = _notable(engine, contract, tested, earlier, uniques, also)
    copies = _copies(engine, contract, notable, earlier, expired, copied, tested)
    marked = _marked(engine, contract, notable, copies, _clashes(notable, copies, uniques))
    return with_marked(engine, contract, tested, notable, marked)


def copies_of_expired(
    engine: Engine, contract: Contract, day: date, rows: Relation, known: Sequence[digests.Digests]
) -> Relation:
    """Each `_row` whose key an expired row has, with what `differs`. A digest cannot name the column."""
    like = "(SELECT NULL::BIGINT AS _row, NULL::VARCHAR AS differs WHERE false)"
    return engine.map_parts(partial(_copies_of_expired, contract, day, known), rows, like)


def _copies_of_expired(
    contract: Contract, day: date, known: Sequence[digests.Digests], engine: DuckEngine, rows: Relation
) -> Relation:
    found = digests.copies(contract, known, f"(SELECT *, DATE '{day}' AS _day, 0 AS _attempt FROM {rows})")
    differs = f"CASE WHEN equal THEN '' WHEN NOT equal THEN {sql.text(EXPIRED)} ELSE {sql.text(DROPPED)} END"
    return engine.table(f"SELECT _row, {differs} AS differs FROM ({found})")


def _passes(table: str = "") -> str:
    return f"coalesce({table}_decision = 'promoted', {table}_failed IS NULL)"


def _notable(
    engine: Engine, contract: Contract, tested: Tested, earlier: Relation | None, uniques: list[Unique], copied: str
) -> Relation:
    """Equal digests only raise a suspicion, which the values then settle."""
    reasons = [f"_decision IS NOT NULL OR {copied}"]
    # A row without a key gets a number of its own, since a filter would compute each digest twice.
    digests = {"coalesce(_key, -1 - _row)": "true"} if contract.key else {}
    for digest, wanted in (digests | {f"hash({rule.value})": f"{rule.value} IS NOT NULL" for rule in uniques}).items():
        each = f"SELECT {digest} AS digest FROM {tested.rows} WHERE {wanted}"
        reasons.append(f"{digest} IN (SELECT digest FROM {engine.repeated(each, tested.delivered)})")
    if earlier:
        reasons.append(f"_key IN (SELECT _key FROM {earlier} WHERE _key IS NOT NULL)")
    return engine.table(
        f"SELECT {columns.tested(contract)}, {columns.WAIVED} FROM {tested.failing_or(' OR '.join(reasons))}"
    )


def _copies(
    engine: Engine,
    contract: Contract,
    notable: Relation,
    earlier: Relation | None,
    expired: Relation | None,
    copied: str,
    tested: Tested,
) -> Relation:
    """The rows that another row stands for, with the columns in which they differ from it, and whether it passes.

    An earlier day's row stands for its key. Among the day's own, the first that passes does, or else the first.
    """
    of_files = f"SELECT _row, '' AS differs, true AS other_passes FROM {notable} WHERE {copied}"
    if not contract.key:
        return engine.table(of_files)
    keyed, differs = f"(SELECT * FROM {notable} WHERE _key IS NOT NULL AND NOT {copied})", _differing_columns(contract)
    if earlier:
        same_key = columns.same_key(contract, "mine", "other")
        whole = differs
        if outside := differ_outside(engine, tested, same_day=False):
            whole = f"coalesce(nullif({differs}, ''), CASE WHEN {outside} THEN {sql.text(OUTSIDE)} ELSE '' END)"
        of_days = engine.table(f"""
            SELECT mine._row, min({whole}) AS differs, true AS other_passes
            FROM {keyed} AS mine JOIN {earlier} AS other ON mine._key = other._key AND {same_key} GROUP BY mine._row
        """)
        of_files += f" UNION ALL SELECT * FROM {of_days}"
        keyed = f"(SELECT * FROM {keyed} AS mine ANTI JOIN {of_days} USING (_row))"
    if expired:
        of_files += f" UNION ALL SELECT _row, differs, true FROM {expired} WHERE _row IN (SELECT _row FROM {keyed})"
        keyed = f"(SELECT * FROM {keyed} AS mine ANTI JOIN {expired} USING (_row))"
    # Among equals, a row that a person has decided on comes first, or another copy would take its place.
    key = ", ".join(columns.comparable(contract, name) for name in contract.key)
    first = f"first_value(_row) OVER (PARTITION BY {key} ORDER BY NOT {_passes()}, _decision IS NULL, _row)"
    unpublished = _unpublished_differences(engine, contract, tested)
    return engine.table(f"""
        {of_files} UNION ALL
        SELECT _row, CASE WHEN published = '' THEN unpublished ELSE published END, other_passes FROM (
            SELECT mine._row, {differs} AS published, {unpublished} AS unpublished,
                {_passes("other.")} AS other_passes
            FROM (SELECT _row, {first} AS kept FROM {keyed}) AS ranked
            JOIN {notable} AS mine ON mine._row = ranked._row JOIN {notable} AS other ON other._row = ranked.kept
            WHERE ranked._row <> ranked.kept
        )
    """)


def _differing_columns(contract: Contract) -> str:
    """Give SQL for the names of the columns in which `mine` differs from `other`.

    A corrected value is also compared as it was delivered.
    """
    names = ["CAST(NULL AS VARCHAR)"]
    for name in (name for name in columns.compared(contract) if name not in contract.key):
        texts, values = (
            [form(contract, name, t) for t in ("mine.", "other.")]
            for form in (columns.as_delivered, columns.comparable)
        )
        unread = (f"coalesce(list_contains({t}._failed, {sql.text(f'{name}.type')}), false)" for t in ("mine", "other"))
        equal = f"({' IS NOT DISTINCT FROM '.join(values)}) AND NOT ({' OR '.join(unread)})"
        names.append(
            f"CASE WHEN ({' IS NOT DISTINCT FROM '.join(texts)}) OR ({equal}) THEN NULL ELSE {sql.text(name)} END"
        )
    return f"concat_ws(', ', {', '.join(names)})"


def _unpublished_differences(engine: Engine, contract: Contract, tested: Tested) -> str:
    """Give SQL for what tells two of a day's rows apart although their published values are equal.

    Times are kept to the microsecond. Within one file, every column outside the contract counts.
    """
    in_one_file = "mine._file = other._file AND mine._extra IS DISTINCT FROM other._extra"
    outside = differ_outside(engine, tested, same_day=True) or "false"
    names = [f"CASE WHEN ({in_one_file}) OR {outside} THEN {sql.text(OUTSIDE)} END"]
    for name in columns.compared(contract):
        if (column := contract.columns[name]).kind == "datetime":
            finer = "^[0-9]{16}([0-9]{3})$" if "epoch_ns" in column.format else ":[0-9]{2}[.,][0-9]{6}([0-9]+)"
            digits = (
                f"rpad(nullif(regexp_extract({table}.{columns.raw(name)}, '{finer}', 1), ''), 6, '0')"
                for table in ("mine", "other")
            )
            names.append(f"CASE WHEN {' <> '.join(digits)} THEN {sql.text(f'the nanoseconds of {name}')} END")
    found = f"concat_ws(', ', {', '.join(names)})"
    if contract.deduplicate and contract.deduplicate.within_file == "quarantine":
        second = f"CASE WHEN mine._file = other._file THEN {sql.text(SECOND_LINE)} ELSE '' END"
        return f"coalesce(nullif({found}, ''), {second})"
    return found


def sharers(contract: Contract) -> str:
    """SQL for what must differ between two rows for them to share a `unique` value. Versions of one row may."""
    return (
        f"hash({', '.join(columns.comparable(contract, n) for n in contract.updates.key)})"
        if contract.updates
        else "_row"
    )


def _clashes(notable: Relation, copies: Relation, uniques: list[Unique]) -> Relation:
    """The rows that share a `unique` value: the columns that set each aside, and the rules that it breaks."""
    each = [f"SELECT _row, '' AS name, '' AS rule FROM {notable} WHERE false"]
    for rule in uniques:
        who, alike = sharers(rule.contract), f"OVER (PARTITION BY {rule.value})"
        waived = f"coalesce(_decision = 'promoted' AND list_contains({columns.WAIVED}, {sql.text(rule.name)}), false)"
        each.append(f"""
            SELECT _row, {"NULL" if rule.action == "warn" else sql.text(rule.column)}, {sql.text(rule.name)} FROM (
                SELECT _row, {waived} AS waived, min({who}) {alike} <> max({who}) {alike} AS shared
                FROM {notable} ANTI JOIN (SELECT _row FROM {copies}) AS copies USING (_row)
                WHERE {rule.value} IS NOT NULL AND {columns.NOT_DELETING}
            ) WHERE shared AND NOT waived
        """)
    return f"""(
        SELECT _row, list_sort(list(name) FILTER (WHERE name IS NOT NULL)) AS names,
            count(name) AS setting_aside, list(rule) AS rules
        FROM ({" UNION ALL ".join(each)}) GROUP BY _row
    )"""


def _marked(engine: Engine, contract: Contract, notable: Relation, copies: Relation, clashes: Relation) -> Relation:
    """Give the notable rows with their outcomes.

    Only a true copy is a duplicate, unless the contract lets any row with the same key be one.
    """
    rule = checks_of(contract).get(CONFLICT)
    strict = rule is not None and rule.action in ("quarantine", "hold")
    fates = f"""(
        SELECT n.*, copies.differs AS {DIFFERS},
            CASE WHEN clashes.setting_aside > 0 THEN clashes.names END AS _clashes, clashes.rules AS {_RULES},
            coalesce(copies.differs <> '' AND copies.other_passes, false) AS {_CONFLICTS},
            CASE WHEN {"copies.differs = ''" if strict else "copies._row IS NOT NULL"} THEN 'duplicate'
                WHEN copies._row IS NOT NULL OR clashes.setting_aside > 0 OR NOT {_passes("n.")} THEN 'quarantined'
                ELSE 'passing' END AS _outcome
        FROM {notable} AS n LEFT JOIN {copies} AS copies ON n._row = copies._row
        LEFT JOIN {clashes} AS clashes ON n._row = clashes._row
    )"""
    message = f"{sql.text(f'{rule.description}; it differs in ' if rule else '')} || {DIFFERS}"
    set_aside = f"{_CONFLICTS} AND {strict}"
    changed = {
        "_failed": f"CASE WHEN {set_aside} THEN list_concat(n._failed, ['{CONFLICT}']) ELSE n._failed END",
        "_messages": f"CASE WHEN {set_aside} THEN list_concat(n._messages, [{message}]) ELSE n._messages END",
        "_decision": "CASE WHEN _outcome = 'passing' OR n._decision = 'discarded' THEN n._decision END",
    }
    kept = [f"{changed.get(name, f'n.{name}')} AS {name}" for name in columns.BOOKKEEPING]
    conflict = f"CASE WHEN {_CONFLICTS} THEN ['{CONFLICT}'] END"
    return engine.table(f"""
        SELECT {columns.values(contract)}, {", ".join(kept)}, _outcome, _clashes, {DIFFERS},
            CASE WHEN _outcome = 'duplicate' THEN {conflict}
                ELSE list_concat(n._failed, n._warned, {_RULES}, {conflict}) END AS {BROKEN}
        FROM {fates} AS n
    """)


def with_marked(engine: Engine, contract: Contract, tested: Tested, notable: Relation, marked: Relation) -> Sorted:
    """The day's rows, of which the `notable` ones are as `marked` has them, and all others pass."""
    # Some twenty queries read them. For a small day, planning the joins each time costs more than a copy does.
    kept = engine.table if is_small(engine, contract, tested.delivered) else engine.view
    rows = kept(f"""
        SELECT {columns.tested(contract)}, 'passing' AS _outcome, {_NO_TEXTS} AS _clashes
        FROM {tested.as_if_sound if tested.ran_rules else tested.rows} AS tested
        ANTI JOIN (SELECT _row FROM {notable}) AS notable USING (_row)
        UNION ALL SELECT {columns.tested(contract)}, _outcome, _clashes FROM {marked}
    """)
    # Counting the rows themselves would cost a scan. Whatever writes them counts them again.
    found = Counter[str]()
    for outcome, count in engine.rows(f"""
        SELECT _outcome, count(*) FROM {marked} GROUP BY 1
        UNION ALL SELECT 'passing', count(*) FROM {tested.rows} UNION ALL SELECT 'passing', -count(*) FROM {notable}
    """):
        found[outcome] += count
    outcomes = (found[outcome] for outcome in ("duplicate", "quarantined", "passing"))
    counts = replace(Counts(tested.delivered, 0, *outcomes), erased=sum(map(len, tested.erased.values())))
    if not counts.balanced:
        raise AssertionError(f"The rows do not add up, so nothing is published: {counts}")
    selected = f"{columns.typed(contract)}, _row, _file, _malformed, _outcome = 'passing' AS _passes"
    return Sorted(rows, f"(SELECT {selected} FROM {rows} WHERE _outcome <> 'duplicate')", marked, counts)
