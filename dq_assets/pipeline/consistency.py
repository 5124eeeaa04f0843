"""Whether stored rows still have the fate that today's key and today's referenced feeds would give them."""

from datetime import date

from dq_assets.checks import active
from dq_assets.checks.rules.references import References
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.ledger.records import Attempt, FeedVersion
from dq_assets.ledger.row_files import ALL
from dq_assets.pipeline.history import DAY, History
from dq_assets.pipeline.intake import Intake
from dq_assets.pipeline.reconciling import set_aside_by_sums
from dq_assets.rows import columns, digests
from dq_assets.rows.current import UNTIL
from dq_assets.rows.erased import Erased
from dq_assets.steps.deduplicate import CONFLICT
from dq_assets.steps.references import feed_values, refers_to_expired
from dq_assets.steps.submission import FeedRows, copied_files, files_in_force


def wrong_keys(engine: DuckEngine, history: History, attempts: list[Attempt]) -> list[date]:
    """The days on which a row counts as a copy and is none, or is one and does not count as that kind of copy."""
    if not (attempts := [attempt for attempt in attempts if attempt.tested and not attempt.expired]):
        return []
    contract, lenient = history.contract, [a for a in attempts if not _quarantines_conflicts(a.contract)]
    text = f"hash({', '.join(map(columns.raw, columns.compared(contract)))})"
    copied = [
        f"{a.day} {a.number} {name}"
        for a in attempts
        for name in copied_files(files_in_force(a.contract, a.delivery.files))
    ]
    mine = engine.table(f"""
        SELECT _day, _attempt, _row, _key, {sql.CONTENT} AS content, {text} AS text, hash(_extra) AS outside,
            NOT ({_of(lenient)}) AS strict,
            CASE WHEN _outcome = 'duplicate' THEN 'duplicate' WHEN list_contains(_failed, '{CONFLICT}') THEN 'conflict'
                WHEN {_withheld(attempts)} THEN 'withheld'
                WHEN _outcome <> 'quarantined' OR _failed IS NULL OR {set_aside_by_sums(attempts)} THEN 'passes'
                ELSE 'fails' END AS fate
        FROM {history.stored.comparable(attempts, ALL)}
        WHERE NOT list_contains([{sql.texts(copied)}]::VARCHAR[], concat_ws(' ', _day, _attempt, _file))
    """)
    # Two rows may conflict in what is not published. Only another contract can change that.
    digest = contract.digest
    outdated = [attempt for attempt in attempts if attempt.contract_digest != digest]
    first, last = attempts[0].day, attempts[-1].day
    earlier = history.sharing_keys(
        engine, mine, contract.looks_back_to(first), last - DAY
    ) or history.stored.comparable([])
    taken = f"mine._day - earlier._day <= {(last - contract.looks_back_to(last)).days}"
    equal, expired = "mine.content = earlier.content OR mine.text = earlier.text", ""
    if known := history.expired_keys(first, last):
        copies = digests.copies(contract, known, history.stored.comparable(attempts, ALL))
        expired = f"LEFT JOIN (SELECT *, true AS taken FROM ({copies})) AS expired USING (_day, _attempt, _row)"
        taken, equal = f"{taken} OR expired.taken", f"CASE WHEN {taken} THEN {equal} ELSE expired.equal END"
    found = engine.rows(f"""
        WITH earlier AS (SELECT _day, _key, {sql.CONTENT} AS content, {text} AS text, hash(_extra) AS outside
            FROM {earlier} WHERE _key IN (SELECT _key FROM {mine})),
        seen AS (
            SELECT mine.*, {taken} AS taken, {equal} AS equal, mine.outside <> earlier.outside AS differs_outside,
                count(*) FILTER (fate IN ('passes', 'fails')) OVER same_key AS kept,
                count(*) FILTER (fate = 'passes') OVER same_key AS passing,
                count(*) FILTER (fate IN ('passes', 'fails'))
                    OVER (PARTITION BY mine._day, _attempt, mine._key, mine.content) AS alike
            FROM {mine} AS mine {expired}
            ASOF LEFT JOIN earlier ON mine._key = earlier._key AND mine._day > earlier._day
            WINDOW same_key AS (PARTITION BY mine._day, _attempt, mine._key)
        )
        SELECT DISTINCT _day FROM seen WHERE CASE
            WHEN _key IS NULL THEN fate IN ('duplicate', 'conflict', 'withheld')
            WHEN taken THEN CASE fate
                WHEN 'duplicate' THEN strict AND NOT equal
                WHEN 'conflict' THEN equal AND (differs_outside IS NOT TRUE OR {_of(outdated)})
                ELSE fate <> 'withheld' END
            WHEN fate = 'duplicate' THEN kept = 0 OR (strict AND alike = 0)
            WHEN fate = 'conflict' THEN passing = 0 OR (alike > 0 AND {_of(outdated)})
            WHEN fate = 'withheld' THEN passing = 0
            ELSE kept > 1 AND (passing > 0 OR alike > 1 OR NOT strict) END
    """)
    return sorted(day for (day,) in found)


def wrong_references(
    engine: DuckEngine, history: History, intake: Intake, feed: str, attempts: list[Attempt]
) -> list[date]:
    """The days on which a row failed its reference to a feed and would now pass it, or the other way round."""
    (version,) = intake.tables_now([feed]).values()
    assert isinstance(version, FeedVersion)
    days: set[date] = set()
    for rule in (rule for rule in active(history.contract, References) if rule.table == feed):
        by_name: dict[str, list[Attempt]] = {}
        for attempt in attempts:
            if attempt.tested and (name := name_then(history, rule, attempt.contract)):
                by_name.setdefault(name, []).append(attempt)
        for name, theirs in by_name.items():
            broke = f"coalesce(list_contains(list_concat(_failed, _warned), {sql.text(name)}), false)"
            failed = f"{broke} OR {_withheld(theirs)}"
            for some, table in intake.feed_rows_for(version, theirs):
                rows = dangling(rule, history.stored.comparable(some, ALL), table, intake.books.erased())
                days |= {day for (day,) in engine.rows(f"SELECT DISTINCT _day FROM {rows} WHERE dangles <> ({failed})")}
    return sorted(days)


def name_then(history: History, rule: References, old: Contract) -> str | None:
    """The name that a reference had in an older contract, or None if that one did not test it."""
    names = [then.name for then in active(old, References)]
    return (
        dict(zip(history.stored.lineage.rules_today(old, names), names, strict=True)).get(rule.name) if names else None
    )


def dangling(rule: References, rows: Relation, theirs: FeedRows, erased: Erased) -> Relation:
    """The bookkeeping of some stored rows, with `dangles`: whether the feed lacks their value on their day."""
    kinds = [rule.contract.columns[name].kind for name in rule.reference.column]
    known = (
        f"{sql.comparable(value, kinds[at])} AS k{at}" for at, value in enumerate(feed_values(rule, theirs.contract))
    )
    keys = [f"k{at}" for at in range(len(kinds))]
    ours = (f"{value} AS {key}" for value, key in zip(rule.values, keys, strict=True))
    spans = f"SELECT {', '.join(known)}, min(_day) AS since, {UNTIL} AS until FROM {theirs.rows} GROUP BY ALL"
    filled = " AND ".join(f"mine.{key} IS NOT NULL" for key in keys)
    filled += f" AND NOT {erased.spares(rule.contract, rule.reference.column, [f'mine.{key}' for key in keys])}"
    filled += f" AND NOT {refers_to_expired(rule, theirs, 'mine._day', [f'mine.{key}' for key in keys])}"
    same = " AND ".join(f"mine.{key} = known.{key}" for key in keys)
    return f"""(
        SELECT mine.*, {filled} AND NOT mine.deletes AND NOT EXISTS (
            FROM ({spans}) AS known WHERE {same} AND since <= mine._day AND mine._day < until
        ) AS dangles
        FROM (
            SELECT _day, _attempt, _row, _outcome, _failed, _warned, {", ".join(ours)},
                {columns.deletes(rule.contract)} AS deletes
            FROM {rows}
        ) AS mine
    )"""


def _quarantines_conflicts(contract: Contract) -> bool:
    return contract.on_failure.get(CONFLICT) not in ("warn", "ignore")


def _withheld(attempts: list[Attempt]) -> str:
    """SQL for a row that was trimmed from its attempt."""
    return f"(_outcome = 'held' AND {_of([attempt for attempt in attempts if attempt.trimmed_from])})"


def _of(attempts: list[Attempt]) -> str:
    return (
        f"concat_ws(' ', _day, _attempt) IN ({sql.texts(f'{a.day} {a.number}' for a in attempts)})"
        if attempts
        else "false"
    )
