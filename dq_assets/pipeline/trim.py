"""Keeping what may stand of an accepted attempt, when its day cannot be accepted afresh.

The rows that stay are those that it published, less any whose key another row now has, or whose referenced row is gone.
The others count as held. No rule is run, so a day that today's contract cannot even read loses nothing else.
"""

from dataclasses import dataclass, replace

from dq_assets.checks import active
from dq_assets.checks.rules.references import References
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.ledger.records import Attempt, FeedVersion
from dq_assets.ledger.row_files import RowFiles
from dq_assets.pipeline.consistency import dangling, name_then
from dq_assets.pipeline.history import History
from dq_assets.pipeline.intake import Intake
from dq_assets.pipeline.reconciling import left_short
from dq_assets.rows import digests


@dataclass(frozen=True)
class Trimmed:
    attempt: Attempt
    rows: Relation

    def write(self, engine: DuckEngine, stored: RowFiles) -> Attempt:
        """The rows keep the digests of their keys, however those were made."""
        return replace(stored.write(engine, self.attempt, lambda rows: rows, self.rows), digests=self.attempt.digests)


def trim(engine: DuckEngine, history: History, intake: Intake, source: Attempt, attempt: Attempt) -> Trimmed:
    """`attempt` is the new one, which gets its counts here."""
    mine = history.stored.comparable([source])
    reasons = [
        f"SELECT _row FROM {mine} WHERE _key IS NOT NULL "
        "QUALIFY row_number() OVER (PARTITION BY _key ORDER BY _row) > 1"
    ]
    if earlier := history.earlier_copies(engine, source.day, mine):
        reasons.append(f"SELECT _row FROM {mine} WHERE _key IN (SELECT _key FROM {earlier})")
    if known := history.expired_keys(source.day, source.day):
        reasons.append(f"SELECT _row FROM ({digests.copies(history.contract, known, mine)})")
    for rule in active(history.contract, References):
        version, name = attempt.tables.get(rule.table), name_then(history, rule, source.contract)
        if isinstance(version, FeedVersion) and name and rule.action != "warn":
            # A row that was published although it failed the reference has been promoted.
            waived = f"coalesce(list_contains(list_concat(_failed, _warned), {sql.text(name)}), false)"
            rows = dangling(rule, mine, intake.feed_rows(version, source.day), intake.books.erased())
            reasons.append(f"SELECT _row FROM {rows} WHERE dangles AND NOT {waived}")
    out = engine.table(f"SELECT DISTINCT _row FROM ({' UNION ALL '.join(f'({reason})' for reason in reasons)})")
    if short := left_short(engine, history, intake, source, attempt, out):
        out = engine.table(" UNION ".join([f"FROM {out}", *short]))
    count, was = engine.scalar(f"SELECT count(*) FROM {out}"), source.counts
    outcome = f"if(_row IN (SELECT _row FROM {out}), 'held', _outcome)"
    rows = f"""(
        SELECT * REPLACE ({attempt.number} AS _attempt, {outcome} AS _outcome)
        FROM {history.stored.as_stored(source)}
    )"""
    counts = replace(was, accepted=was.accepted - count, held=was.held + count)
    return Trimmed(replace(attempt, counts=counts, digests=source.digests), rows)
