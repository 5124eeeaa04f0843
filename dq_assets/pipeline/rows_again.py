"""Holding a day of a feed without a key if it repeats a recent day's events, as an export of the last few days does."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from itertools import takewhile

from dq_assets.checks.baseline.days import NEW_NORMALS
from dq_assets.contract import Column
from dq_assets.contract.naming import names_an_id, names_the_sending, words
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed, portion
from dq_assets.ledger.records import Attempt
from dq_assets.pipeline.event_marks import MANY_VALUES, events_again_by_id, time_of_events
from dq_assets.pipeline.history import DAY, History
from dq_assets.steps.read import Tested

# Fewer of the smaller day's rows may be late ones that happen to equal another, where events have only a date.
SHARE = 0.25
# Fewer rows may have the time and labels of earlier ones by chance.
LEAST_RESTATED = 5
REMEMBERED_DAYS = 14
# In the evidence of a day with such rows: whether they were known to be usual.
HABIT = "rows_again_usual"


def with_rows_again(
    engine: Engine, findings: list[Finding], day: date, tested: Tested, history: History
) -> list[Finding]:
    """Only a time or an id shows that an equal row on another day is the same event, and no second one like it."""
    contract, before = history.contract, next((found for found in findings if found.check == "repeated"), None)
    if contract.key or not before or before.holds:
        return findings
    recent = history.snapshot.between(last=day - DAY, most=REMEMBERED_DAYS).values()
    published = [past.published for past in recent if past.published and past.published.counts.accepted]
    if not (published and (repeat := _repeat(engine, day, tested, history, published))):
        return findings
    again, seen = repeat
    theirs = [(a, f) for a in published for f in history.snapshot.findings(a) if HABIT in f.evidence]
    if any(attempt.standing in NEW_NORMALS or found.evidence[HABIT] for attempt, found in theirs):
        after = replace(before, evidence=before.evidence | {HABIT: True})
    else:
        message = f"{seen} If rows should be published each time, release it with `--new-normal`."
        after = failed("repeated", message, observed=again, rows=tested.delivered, **{HABIT: False})
    return [after if found is before else found for found in findings]


def labels(columns: Mapping[str, Column]) -> list[str]:
    """The columns that say what a row is about. An export that restates figures or numbers its rows keeps them."""
    return [
        name
        for name, column in columns.items()
        if (column.kind == "string" or (column.kind == "integer" and names_an_id(name) and "row" not in words(name)))
        and not names_the_sending(name)
    ]


def _repeat(
    engine: Engine, day: date, tested: Tested, history: History, published: list[Attempt]
) -> tuple[int, str] | None:
    """How many rows an earlier day has too, and words for it."""
    contract, last = history.contract, published[-1]
    if contract.event_time:
        return _repeat_in_time(engine, tested, history, published, contract.event_time)
    if last.expired or last.counts.accepted < MANY_VALUES:
        return None
    earlier = history.accepted_rows(engine, [last])
    if time := time_of_events(engine, contract, day, tested.rows, earlier):
        return _repeat_in_time(engine, tested, history, published, time)
    if found := events_again_by_id(engine, contract, tested.rows, earlier):
        return found[1], _twice(found[1], tested, last, found[0])
    return None


def _repeat_in_time(
    engine: Engine, tested: Tested, history: History, published: list[Attempt], event_time: str
) -> tuple[int, str] | None:
    """The search goes as far back as the rows do."""
    contract, time = history.contract, sql.name(event_time)
    for past in takewhile(lambda past: not past.expired, reversed(published)):
        earlier = history.accepted_rows(engine, [past])
        many = max(2, SHARE * min(tested.delivered, past.counts.accepted))
        least = 1 if contract.columns[event_time].kind == "datetime" else many
        old = f"{tested.rows} WHERE {time} <= (SELECT max({time}) FROM {earlier})"
        if engine.scalar(f"SELECT count(*) FROM {old}") < least:
            return None
        # A late row is compared with the few rows of its own time, and not with the whole day.
        alike = f"SELECT {sql.CONTENT} FROM {earlier} WHERE {time} IN (SELECT {time} FROM {old})"
        again = engine.scalar(f"SELECT count(*) FROM {old} AND {sql.CONTENT} IN ({alike})")
        if again >= many or (
            again >= least and engine.scalar(f"SELECT count(DISTINCT {time}) FROM {earlier}") >= MANY_VALUES
        ):
            return again, _twice(again, tested, past, event_time)
        names, enough = [event_time, *labels(contract.columns)], max(many, LEAST_RESTATED)
        among = f"{old} AND {time} >= (SELECT min({time}) FROM {earlier})"
        if engine.scalar(f"SELECT count(*) FROM {among}") < enough:
            continue
        if (restated := _restated(engine, names, among, earlier)) >= enough:
            return restated, (
                f"{portion(restated, tested.delivered)} have the {', '.join(names)} of rows of {past.day}, with other"
                " values, and both would be published. If they are updates, name their key and version in `updates`."
                " If only a row number or an export's date differs, move that column to `delivery.ignore_columns`,"
                " and name the key in `deduplicate`."
            )
    return None


def _twice(again: int, tested: Tested, past: Attempt, column: str) -> str:
    return (
        f"The day repeats {portion(again, tested.delivered)} from {past.day}, with the same {column}, and would"
        " publish them twice. Name the rows' key in `deduplicate`, or in `snapshots` if each file is the whole table,"
        " and replay the day."
    )


def _restated(engine: Engine, names: list[str], among: str, earlier: Relation) -> int:
    """How many rows are earlier ones by those columns. Late rows may be so by chance, but most of them are not."""
    name = sql.hashed(names)
    ((rows, again),) = engine.rows(
        f"SELECT count(*), count(theirs.name) FROM (SELECT {name} AS name FROM {among}) AS mine"
        f" LEFT JOIN (SELECT {name} AS name FROM {earlier} GROUP BY 1) AS theirs ON mine.name = theirs.name"
    )
    if 2 * again <= rows:
        return 0
    return int(again) if engine.scalar(f"SELECT count(DISTINCT {name}) >= 0.9 * count(*) FROM {earlier}") else 0
