"""Which columns say when a row happened, and when it arrived."""

from dataclasses import dataclass

from dq_assets.authoring.table import Table, words
from dq_assets.engines import sql

DAY = 86_400
_ARRIVING = (
    "receiv",
    "ingest",
    "load",
    "insert",
    "process",
    "sync",
    "collect",
    "export",
    "import",
    "server",
    "arrived",
)
# A later time that is part of what happened, and so no arrival.
_ENDING = ("end", "stop", "finish", "complet", "clos", "drop", "ship", "deliver", "updat", "modif", "return", "arr")
_HAPPENING = {"event", "occurred", "happened", "timestamp", "ts"}


@dataclass(frozen=True)
class Times:
    event: str | None
    arrival: str | None
    # The column that best shows whether a delivery is new.
    newest: str | None


def find_times(table: Table) -> Times:
    filled = [name for name in table.of_kind("datetime", "date") if table.filled[name] >= 0.99 * table.rows]
    moving = [name for name in filled if _moves_with_the_day(table, name)]
    timed = [name for name in moving if table.columns[name].kind == "datetime"]
    spread = [name for name in timed if _is_spread(table, name)]
    events = [name for name in spread if not _names_arrival(name)] or spread
    events = events or [name for name in moving if name not in timed and not _names_arrival(name)]
    # Of several, an event comes before whatever is done about it.
    event = min(events, key=lambda name: (not words(name) & _HAPPENING, _middle(table, name)), default=None)
    later = [name for name in timed if event and name != event and _never_before(table, name, event)]
    arrival = next((name for name in later if _names_arrival(name)), None)
    if arrival is None and len(later) == 1 and not any(word.startswith(_ENDING) for word in words(later[0])):
        arrival = later[0]
    return Times(event, arrival, arrival or event or next(iter(moving), None))


def _names_arrival(name: str) -> bool:
    return any(word.startswith(_ARRIVING) for word in words(name))


def _middle(table: Table, name: str) -> float:
    return float(table.row(f"avg(epoch({sql.name(name)}))")[0])


def _moves_with_the_day(table: Table, name: str) -> bool:
    """Unlike a date of birth, most of a delivery's values lie close together, at a steady distance from its day."""
    seconds = f"epoch({sql.name(name)})"
    ((width, wander, offset),) = table.all(f"""
        SELECT median(width), mad(middle - day), median(middle - day) FROM (
            SELECT quantile_disc({seconds}, 0.8) - quantile_disc({seconds}, 0.2) AS width,
                median({seconds}) AS middle, epoch(_day) AS day
            FROM {table.relation} GROUP BY _day
        )
    """)
    steady = not table.dated or (wander <= DAY and (table.days > 2 or abs(offset) <= 7 * DAY))
    return bool(width <= 3 * DAY and steady and (table.days == 1 or table.distinct[name] > 1))


def _is_spread(table: Table, name: str) -> bool:
    """A batch's stamp is much the same in every row, and says nothing about when each happened."""
    ((commonest,),) = table.all(f"""
        SELECT median(share) FROM (
            SELECT max(n) / sum(n) AS share
            FROM (SELECT _day, {sql.name(name)}, count(*) AS n FROM {table.relation} GROUP BY ALL) GROUP BY _day
        )
    """)
    return bool(commonest <= 0.5)


def _never_before(table: Table, name: str, event: str) -> bool:
    return not table.row(f"bool_or({sql.name(name)} < {sql.name(event)})")[0]
