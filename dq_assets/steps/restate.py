"""When a day's accepted keys change, later days' duplicates change with them. Their verdicts stand."""

import json
from dataclasses import replace

from dq_assets.engines import duck
from dq_assets.findings import Finding
from dq_assets.rows import columns
from dq_assets.rows.evidence import row_findings
from dq_assets.rows.measure import measure
from dq_assets.rows.settle import Tally, settle
from dq_assets.rows.stages import Origin, finished
from dq_assets.steps.engine import Engine
from dq_assets.steps.history import earlier_copies, looks_back_to
from dq_assets.store.ledger import Ledger
from dq_assets.store.partitions import ALL, new_name, verify_written
from dq_assets.store.records import Attempt, FeedState

# A day's published attempt before and after.
Change = tuple[Attempt | None, Attempt]


def restate_later_days(
    engine: Engine, ledger: Ledger, state: FeedState, change: Change
) -> list[tuple[Attempt, list[Finding]]]:
    """Write new rows for every later attempt that the change reaches. `state` already has the change."""
    restated = []
    waiting = [a for a in state.live if a.day > change[1].day and a.tested and looks_back_to(a.contract, a.day) < a.day]
    reached = _reached(engine, change, waiting)
    while reached:
        attempt = min((a for a in waiting if a.rows in reached), key=lambda a: (a.day, a.number))
        waiting.remove(attempt)
        reached.remove(attempt.rows)
        engine.load(attempt)
        tally = resettle(engine, attempt, state)
        new = store_rows(engine, attempt, tally)
        state = state.with_attempt(new)
        restated.append((new, _changed_findings(engine, new, tally, ledger.findings(attempt))))
        if new.verdict == "accepted":
            # With a short lookback, or through `unique`, this day's change can reach further ones.
            reached |= _reached(engine, (attempt, new), [a for a in waiting if a.day > new.day])
    return restated


def resettle(engine: Engine, attempt: Attempt, state: FeedState) -> Tally:
    """Deduplicate an attempt's stored rows again, once they are loaded. Each keeps the rules that it failed."""
    earlier = earlier_copies(engine, attempt.contract, attempt.day, state)
    return settle(engine.connection, attempt.contract, attempt.counts.delivered, earlier)


def store_rows(engine: Engine, attempt: Attempt, tally: Tally, remeasure: bool = True) -> Attempt:
    """Write the view `settled` as the attempt's rows."""
    attempt = replace(
        attempt,
        counts=tally.counts(attempt.verdict),
        rows=new_name(attempt),
        digests=columns.key_signature(attempt.contract),
    )
    origin = Origin(attempt.day, attempt.number, attempt.delivery.digest, attempt.run_id, attempt.at)
    written = engine.write(attempt, finished(attempt.contract, origin, attempt.verdict))
    attempt = replace(attempt, files=tuple(written))
    verify_written(attempt, written)
    if remeasure and (old := attempt.profile):
        profile = measure(engine.connection, attempt.contract, attempt.day, tally.duplicates).keeping_late_rows_of(old)
        attempt = replace(attempt, profile_json=json.dumps(profile.to_json()))
    return attempt


def _changed_findings(engine: Engine, attempt: Attempt, tally: Tally, before: list[Finding]) -> list[Finding]:
    """A duplicate that is one no longer may fail a rule. The findings that the verdict rests on stay as they were."""
    old = {finding.check: finding for finding in before if not finding.holds}
    return [
        replace(new, action="warn" if old[new.check].action == "warn" else "quarantine")
        for new in row_findings(engine.connection, attempt.contract, tally, {})
        if new.check in old and old[new.check].action != "ignore"
        if new.evidence.get("failed", 0) != old[new.check].evidence.get("failed", 0)
    ]


def _reached(engine: Engine, change: Change, later: list[Attempt]) -> set[str]:
    """The `rows` of those attempts that hold a key which the changed day has gained or lost."""
    old, new = change
    by_key: dict[str, list[Attempt]] = {}
    for attempt in later:
        if looks_back_to(attempt.contract, attempt.day) <= new.day:
            by_key.setdefault(columns.key_signature(attempt.contract), []).append(attempt)
    connection, reached = engine.connection, set()
    for group in by_key.values():
        contract = group[0].contract
        before, after = (f"SELECT _key FROM {engine.keys(side, contract)}" for side in ([old] if old else [], [new]))
        connection.execute(f"""
            CREATE OR REPLACE TABLE changed_keys AS ({before} EXCEPT {after}) UNION ALL ({after} EXCEPT {before})
        """)
        if duck.scalar(connection, "SELECT count(_key) FROM changed_keys"):
            query = f"SELECT DISTINCT _day FROM {engine.keys(group, contract, ALL)} SEMI JOIN changed_keys USING (_key)"
            days = {day for (day,) in connection.execute(query).fetchall()}
            reached |= {attempt.rows for attempt in group if attempt.day in days}
    return reached
