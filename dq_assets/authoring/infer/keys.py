"""The key, and whether the feed is one of events or of snapshots.

A wrong key drops real rows as duplicates. So being nearly unique is not enough: rows that share a key must be
copies of each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from math import prod
from typing import Any

from dq_assets.authoring.infer.times import Times
from dq_assets.authoring.table import MONEY, Table, names_an_id, words
from dq_assets.engines import sql

# Of the rows, under a column that is named as an id: a producer's retry may have changed a value.
CONFLICTS = 0.02
# Without such a name, fewer rows than this are unique by chance.
LEAST_ROWS = 20
MOST_PARTS = 3
MOST_TRIES = 150
_MEASURES = MONEY | {"count", "qty", "quantity", "time", "hour", "minute", "delay", "distance", "duration", "age"}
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


def find_key(table: Table, times: Times) -> Key | None:
    # Copies may differ in when they arrived.
    content = [name for name in table.columns if name != times.arrival]
    originals = _count(table, content, by_day=True)
    for key in islice(_candidates(table, times, originals), MOST_TRIES):
        tolerated = CONFLICTS * originals if len(key) == 1 and names_an_id(key[0]) else 0
        if originals - _count(table, key, by_day=True) <= tolerated:
            return _across_days(table, times, key, content)
    return None


def _count(table: Table, names: list[str], by_day: bool) -> int:
    return int(table.row(f"count(DISTINCT hash({', '.join([*map(sql.name, names), *['_day'] * by_day])}))")[0])


def _candidates(table: Table, times: Times, originals: int) -> Iterator[list[str]]:
    """The likeliest first: fewer columns, ids before other texts, and those before times and numbers."""
    kinds = {name: column.kind for name, column in table.columns.items()}
    ids = [name for name in table.of_kind("string", "integer") if names_an_id(name)]
    usable = [
        name
        for name in table.of_kind("string", "integer", "date", "datetime")
        if table.filled[name] >= (1 - CONFLICTS * (name in ids)) * table.rows
        and name != times.arrival
        and (name in ids or not words(name) & (_PROSE | _MEASURES if kinds[name] == "integer" else _PROSE))
        and table.distinct[name] > 1
    ]
    order = ["string", "datetime", "date", "integer"]
    usable.sort(key=lambda name: -1 if name in ids else order.index(kinds[name]))
    for size in range(1, MOST_PARTS + 1 if originals >= LEAST_ROWS else 2):
        for key in combinations(usable[:12], size):
            named = any(name in ids for name in key) or (originals >= LEAST_ROWS and "string" in map(kinds.get, key))
            roomy = prod(table.distinct[name] for name in key) >= (1 - CONFLICTS) * originals / table.days
            if named and roomy and not any(_is_a_quantity(table, name, key) for name in key if name not in ids):
                yield [name for name in table.columns if name in key]


def _is_a_quantity(table: Table, name: str, key: tuple[str, ...]) -> bool:
    """An integer with no telling name is part of a key only if the same numbers come back day after day."""
    if table.columns[name].kind != "integer" or words(name) & {"line", "item", "version", "seq", "sequence"}:
        return False
    return table.days == 1 or _count(table, list(key), by_day=False) > 0.5 * table.rows


def _across_days(table: Table, times: Times, key: list[str], content: list[str]) -> Key:
    daily, overall = _count(table, key, by_day=True), _count(table, key, by_day=False)
    repeats = f"{1 - overall / table.rows:.1%} of the sample rows repeat one"
    if table.days == 1:
        if times.event and table.columns[times.event].kind == "datetime" and (key[1:] or names_an_id(key[0])):
            return Key(key, False, f"events: each key is accepted once; {repeats}")
        return Key(key, True, "one day cannot show whether keys come again; if they never should, drop lookback_days")
    first_day = f"_day = (SELECT min(_day) FROM {table.relation})"
    opening = table.row(f"count(DISTINCT hash({', '.join(map(sql.name, key))})) FILTER ({first_day})")[0]
    recurring = (daily - overall) / max(daily - opening, 1)
    changed = _count(table, content, by_day=False) - overall
    if recurring <= 0.5 and changed <= CONFLICTS * overall:
        return Key(key, False, f"events: each key is accepted once; {repeats}")
    if recurring <= 0.5 or key[1:]:
        versions = [name for name in [times.event, *table.of_kind("datetime")] if name and name not in key]
        for version in versions if times.event else []:
            if table.always_filled(version) and _count(table, [*key, version], False) >= overall + changed:
                return Key([*key, version], False, f"{' and '.join(key)} come again with another {version}")
    return Key(key, True, f"daily snapshots: {recurring:.0%} of a day's keys came on an earlier day too")
