"""Which columns say when a row happened, and when it arrived."""

from dataclasses import dataclass

from dq_assets.authoring.table import Table
from dq_assets.contract.naming import names_the_record, words
from dq_assets.engines import sql

HOUR = 3_600
DAY = 24 * HOUR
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
    "extract",
    "generat",
    "stored",
    "logged",
    "landed",
    "written",
    "upload",
)
_ORDERING = ("order", "book", "request", "schedul", "prescri")
HAPPENING = {"event", "occurred", "happened", "timestamp", "ts"}


@dataclass(frozen=True)
class Times:
    event: str | None
    arrival: str | None
    # The column that best shows whether a delivery is new.
    newest: str | None


def find_times(whole: Table) -> Times:
    table = whole.recent
    filled = [name for name in table.of_kind("datetime", "date") if table.filled[name] >= 0.99 * table.rows]
    moving = [name for name in filled if _moves_with_the_day(table, name)]
    timed = [name for name in moving if table.columns[name].kind == "datetime"]
    spread = [name for name in timed if _is_spread(table, name)]
    events = [name for name in spread if not names_arrival(name)] or spread
    events = events or [name for name in moving if name not in timed and not names_arrival(name)]
    # Of several, an event comes before whatever is done about it.
    event = min(events, key=lambda name: (not words(name) & HAPPENING, _middle(table, name)), default=None)
    early = {name: _days_before(whole, name, event) for name in timed if event and name != event}
    # Copies may differ in their arrival, so a time such as `approved_at` must not be taken for it.
    # A wrong clock on the odd day is what `arrival_time` is there to show.
    arrivals = (name for name, days in early.items() if names_arrival(name) and days <= whole.days // 10)
    arrival = next((name for name in arrivals if not _tells_rows_apart(whole, name, str(event))), None)
    return Times(event, arrival, arrival or event or next(iter(moving), None))


def names_arrival(name: str) -> bool:
    return any(word.startswith(_ARRIVING) for word in words(name))


def _tells_rows_apart(table: Table, name: str, event: str) -> bool:
    """Whether an order's rows in one file differ only in that time, and widely, as its lorry loads or samples do."""
    if not any(word.startswith(_ORDERING) for word in words(event)) or any(map(names_the_record, table.columns)):
        return False
    time, rest = sql.name(name), sql.hashed(other for other in table.columns if other != name)
    gaps = f"SELECT epoch(max({time})) - epoch(min({time})) AS gap FROM {table.relation} GROUP BY {table.file}, {rest}"
    return bool(table.all(f"SELECT median(gap) > {HOUR // 2} FROM ({gaps}) WHERE gap > 0")[0][0])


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


def _days_before(table: Table, name: str, event: str) -> int:
    """The number of days with a row in which the column is before the event."""
    return int(table.row(f"count(DISTINCT _day) FILTER ({sql.name(name)} < {sql.name(event)})")[0])


def repeated_hour(name: str) -> str:
    """SQL for whether the time is in the hours in which Europe's or North America's clocks go back."""
    value = sql.name(name)
    europe = f"month({value}) = 10 AND day({value}) >= 25 AND hour({value}) BETWEEN 1 AND 3"
    america = f"month({value}) = 11 AND day({value}) <= 7 AND hour({value}) = 1"
    return f"(dayofweek({value}) = 0 AND ({europe} OR {america}))"
