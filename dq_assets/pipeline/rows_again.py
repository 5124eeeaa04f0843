"""Holding a day of a feed without a key if it repeats the last day's events, as an export of the last few days does."""

from dataclasses import replace
from datetime import date

from dq_assets.checks.baseline.days import NEW_NORMALS
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine
from dq_assets.findings import Finding, failed, portion
from dq_assets.pipeline.history import DAY, History
from dq_assets.steps.read import Tested

# Fewer of a day's rows may be late ones that happen to equal another, where events have only a date.
SHARE = 0.25
# A day with fewer different times may as well have only dates.
MANY_TIMES = 10
REMEMBERED_DAYS = 14
# In the evidence of a day with such rows: whether they were known to be usual.
HABIT = "rows_again_usual"


def with_rows_again(
    engine: Engine, findings: list[Finding], day: date, tested: Tested, history: History
) -> list[Finding]:
    """Only an `event_time` shows that an equal row on another day is the same event, and no second one like it."""
    contract, before = history.contract, next((found for found in findings if found.check == "repeated"), None)
    if contract.key or not contract.event_time or not before or before.holds:
        return findings
    recent = history.snapshot.between(last=day - DAY, most=REMEMBERED_DAYS).values()
    published = [past.published for past in recent if past.published and past.published.counts.accepted]
    if not published or published[-1].expired:
        return findings
    last, time = published[-1], sql.name(contract.event_time)
    earlier, many = history.accepted_rows(engine, [last]), max(2, SHARE * tested.delivered)
    least = 1 if contract.columns[contract.event_time].kind == "datetime" else many
    old = f"{tested.rows} WHERE {time} <= (SELECT max({time}) FROM {earlier})"
    if engine.scalar(f"SELECT count(*) FROM {old}") < least:
        return findings
    again = engine.scalar(f"SELECT count(*) FROM {old} AND {sql.CONTENT} IN (SELECT {sql.CONTENT} FROM {earlier})")
    if again < least or (again < many and engine.scalar(f"SELECT count(DISTINCT {time}) FROM {earlier}") < MANY_TIMES):
        return findings
    theirs = [(a, f) for a in published for f in history.snapshot.findings(a) if HABIT in f.evidence]
    if any(attempt.standing in NEW_NORMALS or found.evidence[HABIT] for attempt, found in theirs):
        after = replace(before, evidence=before.evidence | {HABIT: True})
    else:
        message = (
            f"The day repeats {portion(again, tested.delivered)} from {last.day}, with the same {contract.event_time},"
            " and would publish them twice. Name the rows' key in `deduplicate`, or in `snapshots` if each file is the"
            " whole table, and replay the day. If rows should be published each time, release it with `--new-normal`."
        )
        after = failed("repeated", message, observed=again, rows=tested.delivered, **{HABIT: False})
    return [after if found is before else found for found in findings]
