"""The rows of one export that the next lacks, although it covers their time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from dq_assets.contract import Contract
from dq_assets.contract.naming import names_a_change, names_a_source, names_a_state, names_an_id, words
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.pipeline.event_marks import MANY_VALUES, MOST_COLUMNS, labels
from dq_assets.pipeline.export_period import MOST_MISSING, Period

# Files that have a smaller share of the last day's rows again are retries.
LEAST_AGAIN = 0.1
LEAST_ROWS = 4
# An export of two days or more has at least this share of the last one's rows again.
LEAST_IN_AN_EXPORT = 1 / 3
MOST_GROUPINGS = 12
TOO_MANY = "That is over a fifth of the period's rows"
TOO_FEW = "So few rows may only be retries"
MAY_BE_OLD = "They may only have been too old"


def identity(contract: Contract) -> str:
    """SQL for what all copies and versions of a row share."""
    if contract.updates:
        return sql.hashed(contract.updates.key)
    # A key with a version in it gives way to the next version.
    unversioned = [name for name in contract.key if not (names_a_change(name) or "version" in words(name))]
    return sql.hashed(unversioned) if unversioned and unversioned != contract.key else "_key"


@dataclass(frozen=True)
class Gaps:
    count: int
    # The `id` of each, as `identity` gives it.
    ids: Relation
    # Why only a person may discard them, if so.
    doubt: str = ""


class Exports:
    """The rows of two days' files. `previous` gives the earlier of them with those of the day before, if any."""

    def __init__(
        self,
        engine: Engine,
        contract: Contract,
        earlier: Relation,
        later: Relation,
        previous: Callable[[], "Exports | None"] = lambda: None,
    ) -> None:
        self._engine, self._contract, self._later, self._earlier = engine, contract, later, earlier
        self._previous, self._times = previous, _times_of(contract)
        same, label = identity(contract), sql.name(_own_id(contract))
        text = f"CAST({label} AS STRING)"
        number = f"TRY_CAST(regexp_extract({text}, '([0-9]+)[^0-9]*$', 1) AS BIGINT)"
        # Without a date or a time, old rows leave in the order of their keys, or from either end of the file.
        self._orders = {f"t{at}": order for at, order in enumerate(self._times or [number, "_line", "-_line"])}
        names = [name for name in labels(contract.columns) if not names_a_state(name)][:MOST_GROUPINGS]
        self._groups = {f"g{at}": sql.hashed([name]) for at, name in enumerate(names)}
        self._groups |= {} if self._times else {"series": f"regexp_extract({text}, '^([^0-9]*)', 1)"}
        others = ", ".join(f"{value} AS {alias}" for alias, value in (self._orders | self._groups).items())
        self._joined = f"""
            (SELECT {same} AS id, {text} AS label, {number} AS number, _file, _line, {others}
                FROM {earlier} WHERE _key IS NOT NULL) AS theirs
            LEFT JOIN (SELECT DISTINCT {same} AS again FROM {later}) AS mine ON id = again"""
        self._rows, self._again = engine.row(f"SELECT count(*), count(again) FROM {self._joined}")

    @cached_property
    def _period(self) -> Period:
        """The export goes by the order that explains the most of the missing rows as too old."""
        marked = self._engine.table(f"SELECT * FROM {self._joined}")
        return min((Period(self._engine, marked, time) for time in self._orders), key=lambda own: own.unexplained)

    @cached_property
    def _before(self) -> Period | None:
        """The period of the two exports before."""
        previous = self._previous()
        return previous._period if previous and previous._goes_back(LEAST_AGAIN) else None

    @cached_property
    def _was_whole(self) -> bool:
        """Whether those show that the producer sends every row of a period again."""
        if not (before := self._before) or before.unexplained:
            return False
        return before.count("again IS NOT NULL") >= LEAST_IN_AN_EXPORT * before.count("true")

    def _goes_back(self, share: float) -> bool:
        enough = self._again >= max(LEAST_ROWS if self._times else MANY_VALUES, share * self._rows)
        return enough and _resends(self._engine, self._contract, self._earlier, self._later, self._again)

    def gaps(self) -> Gaps | None:
        """The earlier rows that are missing from the period that the later ones cover."""
        if self._again == self._rows or not self._goes_back(LEAST_AGAIN) or not self._period.unexplained:
            return None
        if self._again >= MANY_VALUES:
            return self._gaps()
        found = self._gaps() if self._was_whole else None
        return found and replace(found, doubt=TOO_FEW)

    def _gaps(self) -> Gaps | None:
        period, again = self._period, self._again
        least: float = 1 if self._times and period.starts_with_a_date() else MANY_VALUES
        # If about a day's rows are left unexplained, the oldest may be leaving by a time that the files do not show.
        new = self._engine.scalar(f"SELECT count(DISTINCT {identity(self._contract)}) FROM {self._later}") - again
        is_unordered = 2 * period.unexplained > self._rows - again and period.unexplained > MOST_MISSING * new
        if is_unordered:
            least = max(least, MOST_MISSING * again)
        if many := self._many_gaps():
            return many
        if is_unordered and not (self._times or self._was_whole):
            return None
        chosen = period.past_the_blur(least)
        if period.count(f"again IS NULL AND {chosen}") > MOST_MISSING * period.count(
            f"{period.time} >= {period.start}"
        ):
            return None
        found = self._confirmed(chosen)
        if not self._times:
            return found if not found or self._was_whole else replace(found, doubt=MAY_BE_OLD)
        # With dates alone, the order within the first date must show that its missing rows are not its oldest.
        by_id = period.amid_the_first_date("number")
        if not (amid := by_id or (self._was_whole and period.amid_the_first_date("_line"))):
            return found
        more = self._confirmed(f"{chosen} OR {amid}")
        if not more or (found and found.count == more.count):
            return found
        return more if by_id and self._was_whole else replace(more, doubt=MAY_BE_OLD)

    def _many_gaps(self) -> Gaps | None:
        """Retries leave out most rows too, so the files must show that they are exports."""
        period = self._period
        if period.unexplained <= MOST_MISSING * (period.unexplained + self._again):
            return None
        if self._was_whole:
            chosen = f"{period.time} >= {period.bulk_start}"
        elif self._times and period.spans_days() and not self._lacks_as_usual():
            chosen = period.past_the_blur(max(MANY_VALUES, MOST_MISSING * self._again))
        else:
            return None
        found = self._confirmed(chosen)
        rows = period.count(f"{period.time} >= {period.bulk_start}")
        if not found or found.count <= MOST_MISSING * max(rows, self._again):
            return None
        at_the_start = period.count(f"again IS NULL AND {period.time} = {period.bulk_start}")
        return found if found.count < MANY_VALUES and not at_the_start else replace(found, doubt=TOO_MANY)

    def _lacks_as_usual(self) -> bool:
        return bool(self._before and 2 * self._before.unexplained > self._period.unexplained)

    def _confirmed(self, chosen: str) -> Gaps | None:
        """The missing rows that meet a condition, and that nothing else explains."""
        engine, marked, time, later = self._engine, self._period.rows, self._period.time, self._later
        gaps = engine.table(f"SELECT * FROM {marked} WHERE again IS NULL AND ({chosen})")
        if not engine.scalar(f"SELECT count(*) FROM {gaps}"):
            return None
        # Each store may send its own last days. Unlike a voided order, it has later rows, or rows of several dates.
        for alias, value in self._groups.items():
            lasting = f"SELECT {alias} FROM {marked} GROUP BY {alias} HAVING count(DISTINCT CAST({time} AS DATE)) > 1"
            goes_on = f"{alias} IN (SELECT {value} FROM {later})" + f" OR {alias} IN ({lasting})" * bool(self._times)
            gaps = _within_groups(engine, marked, gaps, time, alias, goes_on)
        gaps = _within_groups(engine, marked, gaps, time, "_file", "true")
        # A record whose key cannot be read is still there.
        unread = f"SELECT {self._orders[time]} AS moment, _text FROM {later} WHERE _key IS NULL AND _failed IS NOT NULL"
        at_once = f"gaps.{time} = unread.moment OR " * bool(self._times)
        ids = engine.table(f"""
            SELECT DISTINCT id FROM {gaps} AS gaps
            ANTI JOIN ({unread}) AS unread ON {at_once}contains(unread._text, gaps.label)
        """)
        return Gaps(count, ids) if (count := engine.scalar(f"SELECT count(*) FROM {ids}")) else None


def _own_id(contract: Contract) -> str:
    """The column of the key that is most the row's own, such as `id` in `[store, id]`."""
    key = contract.updates.key if contract.updates else contract.key
    return min(key, key=lambda name: (names_a_source(name), not names_an_id(name)))


def _times_of(contract: Contract) -> list[str]:
    """SQL for the columns by which an export may choose its rows."""
    times = [name for name, column in contract.columns.items() if column.temporal and not column.filled_with]
    times.sort(key=lambda name: name not in (contract.event_time, contract.arrival_time))
    return [*map(sql.name, times[:MOST_COLUMNS])]


def _resends(engine: Engine, contract: Contract, earlier: Relation, later: Relation, again: int) -> bool:
    """A log of changes has many of the last day's keys too, but in new versions."""
    if identity(contract) == "_key" or any(contract.columns[name].filled_with for name in contract.key):
        return True
    return bool(2 * engine.scalar(f"SELECT count(*) FROM {earlier} WHERE _key IN (SELECT _key FROM {later})") >= again)


def _within_groups(engine: Engine, marked: Relation, gaps: Relation, time: str, group: str, goes_on: str) -> Relation:
    """The gaps, less those before the first row that their own group has again. Small groups say nothing."""
    if engine.scalar(f"SELECT count(*) < {MANY_VALUES} * count(DISTINCT {group}) FROM {marked}"):
        return gaps
    start = f"min(CASE WHEN again IS NOT NULL THEN {time} END)"
    starts = f"SELECT {group} AS own, {start} AS since FROM {marked} WHERE {goes_on} GROUP BY {group}"
    return engine.table(f"""
        SELECT * FROM {gaps} AS gaps ANTI JOIN ({starts}) AS starts
            ON gaps.{group} = starts.own AND (starts.since IS NULL OR gaps.{time} < starts.since)
    """)
