"""What shows that two days' rows are one event, where no key says so: their values, and a time or an id among them.

A table that is sent whole each day repeats its rows too, and rightly. It shows by keeping old rows while others change.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from dq_assets.contract import Column, Contract
from dq_assets.contract.naming import names_a_change, names_a_thing, names_an_id, names_the_sending, words
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.rows.columns import compared

# A column with fewer different values in a day tells no rows apart.
MANY_VALUES = 10
# An export of the month so far, or of the last month, has few rows that are older.
RECENT_DAYS = 62
NEARLY_ALL = 0.9
MOST_COLUMNS = 4


def substance(names: list[str], numbering: list[str]) -> list[str]:
    """Those of `names` that stay the same when an event is exported again, unlike a batch's id or a row's number."""
    return [name for name in names if name not in numbering and not names_the_sending(name)] or names


def numbers_its_rows(name: str) -> str:
    """SQL over one file's rows, for whether that integer column counts them."""
    value = sql.name(name)
    return f"min({value}) IN (0, 1) AND max({value}) = count(*) - 1 + min({value}) AND count(*) > 2"


def labels(columns: Mapping[str, Column]) -> list[str]:
    """The columns that say what a row is about. An export that restates figures or numbers its rows keeps them."""
    return [
        name
        for name, column in columns.items()
        if (column.kind == "string" or (column.kind == "integer" and names_an_id(name) and "row" not in words(name)))
        and not names_the_sending(name)
    ]


@dataclass
class Events:
    """A day's `rows`. In each method, `earlier` has the rows of a published day."""

    engine: Engine
    contract: Contract
    day: date
    rows: Relation

    @cached_property
    def columns(self) -> list[str]:
        """Those in which two exports of one event agree."""
        contract = self.contract
        whole = [name for name, column in contract.columns.items() if column.kind == "integer"]
        numbering = []
        if whole:
            each = ", ".join(f"CASE WHEN {numbers_its_rows(n)} THEN 1 ELSE 0 END AS n{i}" for i, n in enumerate(whole))
            files = f"SELECT {each} FROM {self.rows} WHERE _malformed IS NULL GROUP BY _file"
            found = self.engine.row(f"SELECT {', '.join(f'min(n{i})' for i in range(len(whole)))} FROM ({files})")
            numbering = [name for name, counts in zip(whole, found, strict=True) if counts]
        kept = substance(compared(contract), numbering)
        return [name for name in contract.columns if name in kept or name == contract.event_time]

    @property
    def digest(self) -> str:
        """SQL for a number that two exports of one event share."""
        return sql.CONTENT if self.columns == compared(self.contract) else sql.hashed(self.columns)

    def time(self, earlier: Relation) -> str | None:
        """The first time that says when the rows happened."""
        columns = self.contract.columns
        times = [name for name, column in columns.items() if column.temporal and not names_the_sending(name)]
        times.sort(key=lambda name: (columns[name].kind != "datetime", names_a_change(name)))
        return next((name for name in times[:MOST_COLUMNS] if self._are_dated_by(name, earlier)), None)

    def _are_dated_by(self, name: str, earlier: Relation) -> bool:
        time, lately = sql.name(name), f"DATE '{date.fromordinal(max(self.day.toordinal() - RECENT_DAYS, 1))}'"
        total, recent, newer = self.engine.row(f"""
            SELECT count(*), count(CASE WHEN CAST(moment AS DATE) >= {lately} THEN 1 END),
                count(CASE WHEN moment > newest THEN 1 END)
            FROM (SELECT {time} AS moment FROM {self.rows} WHERE _malformed IS NULL) AS mine
            CROSS JOIN (SELECT max({time}) AS newest FROM {earlier}) AS theirs
        """)
        if newer >= NEARLY_ALL * total:
            return True
        if recent >= NEARLY_ALL * total and not names_a_change(name):
            return bool(newer or self.engine.scalar(f"SELECT count(DISTINCT {time}) FROM {earlier}") >= MANY_VALUES)
        return bool(newer) and self.lack_only_the_oldest(time, earlier)

    def lack_only_the_oldest(self, time: str, earlier: Relation) -> bool:
        """Whether most of the earlier rows that have not come again are older than all of the day's, as in a window."""
        gone, oldest = self.engine.row(f"""
            SELECT count(*), count(CASE WHEN theirs.moment <= earliest THEN 1 END)
            FROM (SELECT {time} AS moment, {self.digest} AS digest FROM {earlier}) AS theirs
            CROSS JOIN (SELECT min({time}) AS earliest FROM {self.rows}) AS span
            LEFT JOIN (SELECT DISTINCT {self.digest} AS digest FROM {self.rows}) AS mine ON mine.digest = theirs.digest
            WHERE mine.digest IS NULL
        """)
        return bool(not gone or oldest > max(1, gone / 2))

    def again_by_id(self, earlier: Relation) -> tuple[str, int] | None:
        """An id that names one event, and how many rows the earlier day has too.

        Such an id comes again only with the same values, and many of a day's ids do not come again at all.
        """
        ids = [
            name
            for name, column in self.contract.columns.items()
            if column.kind in ("string", "integer") and names_an_id(name)
            if not (names_a_thing(name) or words(name) & {"row", "code"}) and name in self.columns
        ]
        for name in ids[:MOST_COLUMNS]:
            total, distinct, back, again = self.engine.row(f"""
                SELECT count(*), count(DISTINCT theirs.id), count(ids.id), count(mine.digest)
                FROM (SELECT {sql.name(name)} AS id, {self.digest} AS digest FROM {earlier}) AS theirs
                LEFT JOIN (SELECT DISTINCT {sql.name(name)} AS id FROM {self.rows}) AS ids ON ids.id = theirs.id
                LEFT JOIN (SELECT DISTINCT {self.digest} AS digest FROM {self.rows}) AS mine
                    ON mine.digest = theirs.digest AND ids.id IS NOT NULL
            """)
            if distinct >= max(MANY_VALUES, total / 4):
                return (name, again) if again >= max(1, NEARLY_ALL * back) and back <= NEARLY_ALL * total else None
        return None
