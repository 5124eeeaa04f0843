"""The key, and whether the feed is one of events or of snapshots.

A wrong key drops real rows as duplicates. So being unique in the samples is not enough: it must be so by design and
not by chance, and rows that share it must be copies of each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from math import prod
from typing import Any

from dq_assets.authoring.infer.times import Times
from dq_assets.authoring.table import MONEY, Table, names_an_id, words
from dq_assets.engines import sql

# The share of rows that may lack an id, and that may share one with a different row.
NULL_IDS = 0.05
CONFLICTS = 0.002
# Without an id's name, fewer rows than this show nothing.
LEAST_ROWS = 20
# Columns are unique together by design if chance would have made this many pairs of rows alike.
LEAST_CHANCE_PAIRS = 5
MOST_COLUMNS = 12
MOST_PARTS = 4
MOST_TRIES = 150
_MEASURES = MONEY | {"count", "qty", "quantity", "time", "minute", "delay", "distance", "duration", "age"}
_MEASURES |= {"size", "bytes", "score", "ms", "seconds", "units", "stock", "level"}
_PROSE = {"comment", "note", "notes", "description", "message", "text", "title", "body"}


@dataclass(frozen=True)
class Key:
    columns: list[str]
    snapshot: bool
    reason: str

    @property
    def setting(self) -> dict[str, Any]:
        return {"key": self.columns} | ({"lookback_days": 0} if self.snapshot else {})


class KeyFinder:
    def __init__(self, table: Table, times: Times) -> None:
        self.table, self.times = table, times
        # Copies may differ in when they arrived.
        self.content = [name for name in table.columns if name != times.arrival]
        self.originals = self._count(self.content)

    def find(self) -> Key | None:
        for key in islice(self._candidates(), MOST_TRIES):
            if content := self._determined_by(key):
                return self._across_days(key, content)
        return self.whole_row() if self.originals < self.table.rows else None

    def whole_row(self) -> Key | None:
        """With no better key, rows that are alike in everything are copies, unless chance could make them so."""
        names = [n for n in self.content if self.table.always_filled(n) and self.table.columns[n].kind != "json"]
        if not self.times.event or not names or self._count(names) < self.originals:
            return None
        if self._chance_pairs(names) > max(0.1 * (self.table.rows - self.originals), 0.01):
            return None
        return Key(names, False, "no column tells the rows apart, so only those alike in all of these are copies")

    def _count(self, names: list[str], by_day: bool = True) -> int:
        values = ", ".join([*map(sql.name, names), *["_day"] * by_day])
        return int(self.table.row(f"count(DISTINCT hash({values}))")[0])

    def _determined_by(self, key: list[str]) -> list[str] | None:
        """The columns in which rows with one key agree, if that is all of them. A retry may change one beside an id."""
        nulls = self.table.rows - min(self.table.filled[name] for name in key)
        distinct = self._count(key)
        if distinct + nulls >= self.originals:
            return self.content
        if key[1:] or key[0] not in self._ids or distinct < 0.9 * self.originals:
            return None
        spared = [name for name in self.content if name not in (key[0], self.times.event)] if self.content[3:] else []
        reduced = ([name for name in self.content if name != other] for other in [None, *spared])
        return next((names for names in reduced if self._count(names) - distinct - nulls <= CONFLICTS * distinct), None)

    @cached_property
    def _ids(self) -> list[str]:
        names = self.table.of_kind("string", "integer")
        return [name for name in names if names_an_id(name)] + [n for n in names if self._looks_like_id(n)]

    def _looks_like_id(self, name: str) -> bool:
        """Long codes of one length, or numbers that count up with few gaps."""
        table, value = self.table, sql.name(name)
        if names_an_id(name) or words(name) & _MEASURES or table.distinct[name] < max(0.9 * self.originals, LEAST_ROWS):
            return False
        if table.columns[name].kind == "string":
            coded = f"bool_and(regexp_full_match({value}, '[\\w./:-]{{6,}}'))"
            return bool(table.row(f"{coded} AND max(length({value})) - min(length({value})) <= 2")[0])
        spans = f"SELECT (max({value})::HUGEINT - min({value})) / count(*) AS gap FROM {table.relation} GROUP BY _day"
        return bool(table.all(f"SELECT median(gap) <= 10 FROM ({spans})")[0][0])

    def _candidates(self) -> Iterator[list[str]]:
        """The likeliest first: fewer columns, ids before other texts, and those before times and numbers."""
        table, ids, order = self.table, self._ids, ["string", "datetime", "date", "integer"]
        usable = [
            name
            for name in table.of_kind(*order)
            if table.filled[name] >= (1 - NULL_IDS * (name in ids)) * table.rows
            and name != self.times.arrival
            and (name in ids or not words(name) & (_PROSE | _MEASURES if name in table.of_kind("integer") else _PROSE))
            and (table.distinct[name] > 1 or (name in ids and table.rows == 1))
        ]
        usable.sort(key=lambda name: -1 if name in ids else order.index(table.columns[name].kind))
        for size in range(1, MOST_PARTS + 1):
            for key in combinations(usable[:MOST_COLUMNS], size):
                roomy = prod(table.distinct[name] for name in key) >= 0.9 * self.originals / table.days
                if roomy and self._is_by_design(list(key)):
                    yield [name for name in table.columns if name in key]

    def _is_by_design(self, key: list[str]) -> bool:
        first, *others = key
        if not others:
            # A name or a place is a key where the same ones come every day.
            recurs = self.table.days > 1 and self.table.distinct[first] <= 1.5 * self.originals / self.table.days
            return first in self._ids or (recurs and self.table.columns[first].kind == "string")
        nearly_unique = first in self._ids and self._alike[first] * self.originals / self.table.days <= 2
        if nearly_unique and len(others) == 1 and self.table.columns[others[0]].kind == "datetime":
            return True
        return self._chance_pairs(key) >= LEAST_CHANCE_PAIRS

    @cached_property
    def _distinct_rows(self) -> str:
        return f"(SELECT DISTINCT _day, {', '.join(map(sql.name, self.content))} FROM {self.table.relation})"

    def _pairs(self, grouping: str) -> float:
        groups = f"SELECT count(*) AS n FROM {self._distinct_rows} GROUP BY {grouping}"
        return float(self.table.all(f"SELECT sum(n * (n - 1) / 2) FROM ({groups})")[0][0])

    @cached_property
    def _alike(self) -> dict[str, float]:
        """For each column, the chance that two different rows of one day have the same value."""
        return {name: self._pairs(f"_day, {sql.name(name)}") / max(self._all_pairs, 1) for name in self.content}

    @cached_property
    def _all_pairs(self) -> float:
        return self._pairs("_day")

    def _chance_pairs(self, names: list[str]) -> float:
        return self._all_pairs * prod(self._alike[name] for name in names)

    def _across_days(self, key: list[str], content: list[str]) -> Key:
        table, event = self.table, self.times.event
        timed = event is not None and table.columns[event].kind == "datetime"
        daily, overall = self._count(key), self._count(key, by_day=False)
        events = Key(key, False, f"events, each accepted once; {1 - overall / table.rows:.1%} of the samples repeat")
        if table.days == 1:
            doubt = "one day cannot show whether keys come again; if they never should, drop lookback_days"
            return events if timed else Key(key, True, doubt)
        first_day = f"_day = (SELECT min(_day) FROM {table.relation})"
        opening = table.row(f"count(DISTINCT hash({', '.join(map(sql.name, key))})) FILTER ({first_day})")[0]
        recurring = (daily - overall) / max(daily - opening, 1)
        versions = self._count(content, by_day=False)
        nulls = table.rows - min(table.filled[name] for name in key)
        if recurring <= 0.5 and versions - overall - nulls <= CONFLICTS * overall:
            return events
        if timed and (recurring <= 0.5 or key[1:]):
            for name in dict.fromkeys([str(event), *table.of_kind("datetime")]):
                if name not in key and table.always_filled(name) and self._count([*key, name], False) >= versions:
                    return Key([*key, name], False, f"the same {' and '.join(key)} can come with another {name}")
        return Key(key, True, f"daily snapshots: {recurring:.0%} of a day's keys came on an earlier day too")
