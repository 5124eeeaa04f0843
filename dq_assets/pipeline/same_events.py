"""Finding the rows that are an earlier day's events again, or their own file's, where no key says so."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import NamedTuple

from dq_assets.checks.corrected_files import LEAST_TIMED
from dq_assets.contract.naming import names_a_state, names_an_id, words
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import portion
from dq_assets.pipeline.event_marks import MANY_VALUES, MOST_COLUMNS, NEARLY_ALL, Events, labels, substance
from dq_assets.rows.columns import compared

# Fewer of the smaller day's rows may be late ones that happen to equal another, where events have only a date.
SHARE = 0.25
# Fewer rows may have the time and labels of earlier ones by chance.
LEAST_RESTATED = 5
# Fewer different rows may come twice in the same order when a customer buys the same things again.
LEAST_BLOCK = 20
_TRYING = {"sent", "attempt", "retry"}


class Earlier(NamedTuple):
    day: date
    size: int
    rows: Callable[[], Relation]


class Repeat(NamedTuple):
    rows: int
    seen: str
    # The other day that has them.
    day: date | None = None


def repeat_of(events: Events, delivered: int, days: list[Earlier], restated: bool = True) -> Repeat | None:
    """The latest of the `days` comes first. Unless `restated`, only equal rows count."""
    if not days:
        return None
    if events.contract.event_time:
        return _in_time(events, delivered, days, events.contract.event_time, restated)
    if days[0].size < MANY_VALUES:
        return None
    if time := events.time(earlier := days[0].rows()):
        return _in_time(events, delivered, days, time, restated)
    found = events.again_by_id(earlier)
    return _twice(found[1], delivered, days[0], found[0]) if found else None


def repeat_under_new_ids(
    events: Events, delivered: int, days: list[Earlier], key: str, event_time: str
) -> Repeat | None:
    """For a key that the export may make afresh each time. The latest of the `days` comes first."""
    # A further attempt at a mail or a call is an event of its own.
    kept = {event_time, *substance(compared(events.contract), [key])}
    rest = sql.hashed(name for name in events.contract.columns if name in kept or words(name) & _TRYING)
    for past, earlier, among, within in _reaching_back(events, days, event_time):
        if within >= LEAST_RESTATED and (rows := _restated(events.engine, rest, among, earlier)) >= LEAST_RESTATED:
            seen = (
                f"{portion(rows, delivered)} are rows of {past.day} with another {key}, and would be published twice."
                f" If {key} is made anew for each export, move it to `delivery.ignore_columns`, name the rows' own key"
                " in `deduplicate`, and replay the day."
            )
            return Repeat(rows, seen, past.day)
    return None


def repeated_block(events: Events, delivered: int) -> Repeat | None:
    """A run of rows that one file has twice in the same order, as when an export starts over."""
    if delivered < 2 * LEAST_BLOCK:
        return None
    pairs = f"""
        SELECT _file, min(_line) AS line, max(_line) AS again FROM {events.rows} WHERE _malformed IS NULL
        GROUP BY _file, {sql.CONTENT} HAVING count(*) = 2"""
    for file, rows, line, again in events.engine.rows(f"""
        SELECT _file, count(*), min(line), min(again) FROM ({pairs}) GROUP BY _file, again - line
        HAVING count(*) >= {LEAST_BLOCK} AND 2 * count(*) > max(line) - min(line)
            AND min(again) > max(line) ORDER BY 2 DESC, 1, 3 LIMIT 1
    """):
        seen = (
            f"From line {again:,}, {file} has {rows:,} rows from line {line:,} on again, in the same order, as when an"
            " export starts over. They would be published twice. Ask for the file again."
        )
        return Repeat(rows, seen)
    return None


def _reaching_back(
    events: Events, days: list[Earlier], event_time: str
) -> Iterator[tuple[Earlier, Relation, str, int]]:
    """Each earlier day with its rows, the day's own rows from its span, and their number. As far back as those go."""
    engine, time = events.engine, sql.name(event_time)
    for past in days:
        earlier = past.rows()
        old = f"{events.rows} WHERE {time} <= (SELECT max({time}) FROM {earlier})"
        among = f"{old} AND {time} >= (SELECT min({time}) FROM {earlier})"
        if not engine.scalar(f"SELECT count(*) FROM {old}"):
            return
        if within := engine.scalar(f"SELECT count(*) FROM {among}"):
            yield past, earlier, among, within


def _in_time(events: Events, delivered: int, days: list[Earlier], event_time: str, restated: bool) -> Repeat | None:
    engine, contract, time = events.engine, events.contract, sql.name(event_time)
    timed = contract.columns[event_time].kind == "datetime"
    for past, earlier, among, within in _reaching_back(events, days, event_time):
        # A late row is compared with the few rows of its own time, and not with the whole day.
        of_its_time = f"{earlier} WHERE {time} IN (SELECT {time} FROM {among})"
        alike = f"SELECT {events.digest} FROM {of_its_time}"
        again = engine.scalar(f"SELECT count(*) FROM {among} AND {events.digest} IN ({alike})")
        many = max(2, SHARE * min(delivered, past.size))
        if again >= many or (again and _is_no_chance(events, earlier, time if timed else None, again, within)):
            return _twice(again, delivered, past, event_time)
        if not restated:
            continue
        names = [event_time, *(name for name in labels(contract.columns) if name in events.columns)]
        least = max(many, LEAST_RESTATED)
        rows = _restated(engine, sql.hashed(names), among, earlier) if within >= least else 0
        if timed and rows < least and within >= (least := _least_timed(engine, names, earlier)):
            # A reversal has the time and labels of the row that it cancels.
            signs = (f"coalesce({sql.name(name)} < 0, false)" for name in contract.measures)
            rows = _restated(engine, f"hash({', '.join([sql.hashed(names), *signs])})", among, earlier)
        if rows >= least:
            return _updated(
                rows, delivered, past, f"have the {', '.join(names)} of rows of {past.day}, with other values"
            )
        states = [name for name in events.columns if name != event_time and names_a_state(name)]
        # Beside a time of day, any text may be a status. A file without a header does not name it so.
        states += [name for name in names[1:] if timed and name not in states and not names_an_id(name)]
        least = min(least, LEAST_RESTATED)
        for state in states[:MOST_COLUMNS] if len(events.columns) > 3 and within >= least else []:
            rows = _restated(engine, sql.hashed(name for name in events.columns if name != state), among, earlier)
            if rows >= max(least, NEARLY_ALL * within):
                return _updated(rows, delivered, past, f"are rows of {past.day} with another {state}")
    return None


def _least_timed(engine: Engine, names: list[str], earlier: Relation) -> int:
    """One row is no chance if times are to the second, and no two earlier rows share theirs and their labels."""
    rows, different, exact = engine.row(f"""
        SELECT count(*), count(DISTINCT {sql.hashed(names)}),
            count(CASE WHEN second({sql.name(names[0])}) > 0 THEN 1 END)
        FROM {earlier}
    """)
    return 1 if rows == different >= LEAST_TIMED and 2 * exact > rows else LEAST_RESTATED


def _updated(rows: int, delivered: int, past: Earlier, how: str) -> Repeat:
    seen = (
        f"{portion(rows, delivered)} {how}, and both would be published. If they are updates, name their key and"
        " version in `updates`. A column with `filled_with: day` serves as a version. If only a row number or an"
        " export's date differs, move that column to `delivery.ignore_columns`, and name the key in `deduplicate`."
    )
    return Repeat(rows, seen, past.day)


def _is_no_chance(events: Events, earlier: Relation, time: str | None, again: int, within: int) -> bool:
    """For a few equal rows, of the day's `within` that are from the earlier day's span.

    With only a date, most of those must be equal to an earlier row, and the earlier rows must differ among themselves.
    """
    if time and events.engine.scalar(f"SELECT count(DISTINCT {time}) FROM {earlier}") >= MANY_VALUES:
        return True
    if again < 2 or again < NEARLY_ALL * within:
        return False
    rows, different = events.engine.row(f"SELECT count(*), count(DISTINCT {events.digest}) FROM {earlier}")
    return bool(different >= max(MANY_VALUES, NEARLY_ALL * rows))


def _twice(again: int, delivered: int, past: Earlier, column: str) -> Repeat:
    seen = (
        f"The day repeats {portion(again, delivered)} from {past.day}, with the same {column}, and would"
        " publish them twice. Name the rows' key in `deduplicate`, or in `snapshots` if each file is the whole table,"
        " and replay the day."
    )
    return Repeat(again, seen, past.day)


def _restated(engine: Engine, name: str, among: str, earlier: Relation) -> int:
    """How many rows are earlier ones by that hash. Late rows may be so by chance, but most of them are not."""
    ((rows, again),) = engine.rows(
        f"SELECT count(*), count(theirs.name) FROM (SELECT {name} AS name FROM {among}) AS mine"
        f" LEFT JOIN (SELECT {name} AS name FROM {earlier} GROUP BY 1) AS theirs ON mine.name = theirs.name"
    )
    if 2 * again <= rows:
        return 0
    return int(again) if engine.scalar(f"SELECT count(DISTINCT {name}) >= 0.9 * count(*) FROM {earlier}") else 0
