"""The column that marks a row as one event, where the contract has neither a key nor an `event_time`.

A table that is sent whole each day repeats its rows too, and rightly. It shows by keeping old rows while others change.
"""

from datetime import date

from dq_assets.contract import Contract
from dq_assets.contract.naming import names_a_change, names_a_thing, names_an_id, names_the_sending, words
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation

# A column with fewer different values in a day tells no rows apart.
MANY_VALUES = 10
# An export of the month so far, or of the last month, has few rows that are older.
RECENT_DAYS = 62
NEARLY_ALL = 0.9
MOST_COLUMNS = 4


def time_of_events(engine: Engine, contract: Contract, day: date, rows: Relation, earlier: Relation) -> str | None:
    """The first time that says when the rows happened. `earlier` has the rows of the last published day."""
    times = [name for name, column in contract.columns.items() if column.temporal and not names_the_sending(name)]
    times.sort(key=lambda name: (contract.columns[name].kind != "datetime", names_a_change(name)))
    return next((name for name in times[:MOST_COLUMNS] if _dates_events(engine, name, day, rows, earlier)), None)


def _dates_events(engine: Engine, name: str, day: date, rows: Relation, earlier: Relation) -> bool:
    time = sql.name(name)
    lately = f"DATE '{date.fromordinal(max(day.toordinal() - RECENT_DAYS, 1))}'"
    total, recent, newer = engine.row(f"""
        SELECT count(*), count(CASE WHEN CAST(moment AS DATE) >= {lately} THEN 1 END),
            count(CASE WHEN moment > newest THEN 1 END)
        FROM (SELECT {time} AS moment FROM {rows} WHERE _malformed IS NULL) AS mine
        CROSS JOIN (SELECT max({time}) AS newest FROM {earlier}) AS theirs
    """)
    if newer >= NEARLY_ALL * total:
        return True
    if recent >= NEARLY_ALL * total and not names_a_change(name):
        return bool(newer or engine.scalar(f"SELECT count(DISTINCT {time}) FROM {earlier}") >= MANY_VALUES)
    return bool(newer) and _loses_only_the_oldest(engine, time, rows, earlier)


def _loses_only_the_oldest(engine: Engine, time: str, rows: Relation, earlier: Relation) -> bool:
    """Whether most of the earlier rows that have not come again are older than all of the day's, as in a window."""
    gone, oldest = engine.row(f"""
        SELECT count(*), count(CASE WHEN theirs.moment <= start THEN 1 END)
        FROM (SELECT {time} AS moment, {sql.CONTENT} AS content FROM {earlier}) AS theirs
        CROSS JOIN (SELECT min({time}) AS start FROM {rows}) AS span
        LEFT JOIN (SELECT DISTINCT {sql.CONTENT} AS content FROM {rows}) AS mine ON mine.content = theirs.content
        WHERE mine.content IS NULL
    """)
    return bool(not gone or oldest > max(1, gone / 2))


def events_again_by_id(engine: Engine, contract: Contract, rows: Relation, earlier: Relation) -> tuple[str, int] | None:
    """An id that names one event, and how many rows the `earlier` day has too.

    Such an id comes again only with the same values, and many of a day's ids do not come again at all.
    """
    ids = [
        name
        for name, column in contract.columns.items()
        if column.kind in ("string", "integer") and names_an_id(name)
        if not (names_a_thing(name) or names_the_sending(name) or words(name) & {"row", "code"})
    ]
    for name in ids[:MOST_COLUMNS]:
        value = sql.name(name)
        total, distinct, back, again = engine.row(f"""
            SELECT count(*), count(DISTINCT theirs.id), count(ids.id), count(mine.content)
            FROM (SELECT {value} AS id, {sql.CONTENT} AS content FROM {earlier}) AS theirs
            LEFT JOIN (SELECT DISTINCT {value} AS id FROM {rows}) AS ids ON ids.id = theirs.id
            LEFT JOIN (SELECT DISTINCT {sql.CONTENT} AS content FROM {rows}) AS mine
                ON mine.content = theirs.content AND ids.id IS NOT NULL
        """)
        if distinct >= max(MANY_VALUES, total / 4):
            return (name, again) if again >= max(1, NEARLY_ALL * back) and back <= NEARLY_ALL * total else None
    return None
