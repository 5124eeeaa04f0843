"""Whether stored rows still add up, now that their totals or earlier versions have changed, or some are trimmed."""

from collections.abc import Iterable
from datetime import date

from dq_assets.checks import active
from dq_assets.checks.rules.reconcile import Reconcile
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.ledger.records import Archived, Attempt
from dq_assets.ledger.row_files import ALL
from dq_assets.pipeline.history import History
from dq_assets.pipeline.intake import Intake
from dq_assets.rows import columns
from dq_assets.rows.current import DELETED
from dq_assets.steps.reconcile import Table, unreconciled
from dq_assets.steps.standing_rows import standing


def wrong_sums(engine: DuckEngine, history: History, intake: Intake, name: str, attempts: list[Attempt]) -> list[date]:
    """The days on which a group did not add up to its total in a table and now would, or the other way round."""
    days: set[date] = set()
    for rule in (rule for rule in active(history.contract, Reconcile) if rule.table == name):
        tested = [attempt for attempt in attempts if _was_tested(attempt, rule)]
        for theirs, table in _with_totals(intake, name, tested):
            rows = _summed(history, theirs)
            failing = _unreconciled(engine, history, intake, rule, rows, table, theirs[-1].day)
            trimmed = [f"(_day, _attempt) = (DATE '{a.day}', {a.number})" for a in theirs if a.trimmed_from]
            failed = _lists("list_concat(_failed, _warned)", [rule.name])
            failed += f" OR (_outcome = 'held' AND ({' OR '.join(trimmed)}))" if trimmed else ""
            found = engine.rows(f"""
                SELECT DISTINCT _day
                FROM (SELECT _day, _attempt, _row, {failed} AS did FROM {rows} WHERE NOT ({_waived(rule)} OR {DELETED}))
                LEFT JOIN {failing} USING (_day, _attempt, _row) WHERE did <> (message IS NOT NULL)
            """)
            days |= {day for (day,) in found}
    return sorted(days)


def left_short(
    engine: DuckEngine, history: History, intake: Intake, source: Attempt, attempt: Attempt, gone: Relation
) -> list[str]:
    """Queries for the `_row`s that `source` published, and that do not add up to the totals that `attempt` sees.

    The rows in `gone` are trimmed for another reason, so they count in no sum.
    """
    queries = []
    for rule in active(history.contract, Reconcile):
        if rule.action != "warn" and _was_tested(source, rule) and (version := attempt.tables.get(rule.table)):
            table = intake.table(version, source.day)
            withheld = f"_outcome = 'held' OR _row IN (SELECT _row FROM {gone})"
            rows = f"(FROM {_summed(history, [source])} WHERE NOT ({withheld}))"
            failing = f"SELECT _row FROM {_unreconciled(engine, history, intake, rule, rows, table, source.day)}"
            queries.append(
                f"SELECT _row FROM {rows} WHERE _outcome = 'accepted' AND NOT {_waived(rule)} AND _row IN ({failing})"
            )
    return queries


def set_aside_by_sums(attempts: list[Attempt]) -> str:
    """SQL for a stored row that a `reconcile` rule lists as failing. It had passed every other rule."""
    contracts = {id(attempt.contract): attempt.contract for attempt in attempts}.values()
    return _lists("_failed", sorted({spec.name for contract in contracts for spec in contract.reconcile}))


def _with_totals(intake: Intake, name: str, attempts: list[Attempt]) -> Iterable[tuple[list[Attempt], Table]]:
    """Runs of attempts, each with the table as it is now."""
    if not attempts:
        return []
    if isinstance(version := intake.tables_now([name])[name], Archived):
        return [(attempts, intake.table(version, attempts[-1].day))]
    return intake.feed_rows_for(version, attempts)


def _unreconciled(
    engine: DuckEngine, history: History, intake: Intake, rule: Reconcile, rows: Relation, table: Table, last: date
) -> Relation:
    if history.contract.updates:
        rows = engine.table(f"FROM {standing(rule, rows, history.versions_before(last))}")
    return unreconciled(engine, rule, rows, table, last, intake.books.erased())


def _summed(history: History, attempts: list[Attempt]) -> Relation:
    """The stored rows that count in their groups' sums."""
    return f"""(
        SELECT *, true AS _passes, {columns.deletes(history.contract)} AS {DELETED}
        FROM {history.stored.comparable(attempts, ALL)}
        WHERE _outcome IN ('accepted', 'held') OR (_decision IS NULL AND {set_aside_by_sums(attempts)})
    )"""


def _waived(rule: Reconcile) -> str:
    """SQL for a row that a person let through although its group did not add up. No total changes its fate."""
    return f"(_outcome <> 'quarantined' AND {_lists('_failed', [rule.name])})"


def _was_tested(attempt: Attempt, rule: Reconcile) -> bool:
    then = attempt.contract
    return attempt.tested and any(
        s.name == rule.name and then.on_failure.get(s.name) != "ignore" for s in then.reconcile
    )


def _lists(rules: str, names: list[str]) -> str:
    return f"coalesce(list_has_any({rules}, [{sql.texts(names)}]), false)" if names else "false"
