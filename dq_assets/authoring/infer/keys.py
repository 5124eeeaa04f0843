"""The key, and whether the feed is one of events, of updates or of snapshots.

A wrong key drops real rows as duplicates. So being unique in the samples is not enough: it must be so by design and
not by chance, and rows that share it must be copies of each other. Where that is in doubt, there is no key.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, islice
from math import prod
from typing import Any

from dq_assets.authoring.infer.change_log import find_change_log
from dq_assets.authoring.infer.deletions import find_deletions
from dq_assets.authoring.infer.times import HAPPENING, Times, names_arrival
from dq_assets.authoring.infer.windows import counts_afresh, grows, rolls, slides, starts_lately, usually_lost
from dq_assets.authoring.table import MONEY, Table
from dq_assets.contract.naming import names_a_change, names_a_thing, names_an_id, words
from dq_assets.engines import sql
from dq_assets.findings import plural

# The share of rows that may lack an id, and that may share one with a different row of their file.
NULL_IDS = 0.05
CONFLICTS = 0.002
# The share of rows that may lack their key or their version in a feed of updates or snapshots.
STRAYS = 0.01
# Snapshots that lose more of their keys than this each day get a limit of their own, or are updates.
CHURN = 0.1
# The share of rows that may change a row of another file. The gate quarantines them, so more would hold days.
CHANGES = 0.05
# Without an id's name, fewer rows than this show nothing.
LEAST_ROWS = 20
# So does the id of a product or a customer, which a small feed of sales may not repeat by chance.
LEAST_THINGS = 100
# Columns are unique together by design if chance would have made this many pairs of rows alike.
LEAST_CHANCE_PAIRS = 10
MOST_COLUMNS = 12
MOST_PARTS = 4
MOST_TRIES = 150
_MEASURES = MONEY | {"count", "qty", "quantity", "time", "minute", "delay", "distance", "duration", "age"}
_MEASURES |= {"size", "bytes", "score", "ms", "seconds", "units", "stock", "level"}
_MEASURES |= {"clicks", "impressions", "views", "visits", "sessions", "conversions", "sales", "sold"}
_PROSE = {"comment", "note", "notes", "description", "message", "text", "title", "body"}
_BASKETS, _GOODS = {"invoice", "order", "receipt", "basket", "cart"}, {"sku", "item", "product", "article"}
_DEALT = {"amount", "qty", "quantity", "fee", "charge", "payment"}
_SENDING = {"attempt", "retry", "retries", "batch", "file", "filename"}
_VERSIONS = {"version", "revision", "rev", "lsn"}
_POSITIONS = {"line", "lineno", "linenumber", "pos", "position", "seq", "sequence"}


@dataclass(frozen=True)
class Key:
    # What two copies of a row share. A version is the last of them.
    columns: list[str]
    # The contract's key that says so: deduplicate, updates or snapshots.
    kind: str
    reason: str
    # What the user should confirm.
    question: str = ""
    # What that key says besides `key` and `version`.
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def snapshot(self) -> bool:
        """Whether each day is published whole."""
        return self.kind == "snapshots" or self.options.get("lookback_days") == 0

    @property
    def setting(self) -> dict[str, Any]:
        if self.kind == "updates":
            return {"key": self.columns[:-1], "version": self.columns[-1]} | self.options
        return {"key": self.columns} | self.options


class KeyFinder:
    def __init__(self, table: Table, times: Times) -> None:
        self.table, self.times = table, times
        # Copies may differ in when they arrived.
        self.content = [name for name in table.columns if name != times.arrival]
        self.originals = self._count(self.content)

    def find(self) -> Key | None:
        key = self._find() or self._with_empty_parts() or self._of_a_window()
        of_events = not key or (key.kind == "deduplicate" and (not key.snapshot or self.table.days == 1))
        if of_events and (log := find_change_log(self.table)):
            return self._updates(*log)
        return key

    def _find(self) -> Key | None:
        candidates = islice(self._candidates(), MOST_TRIES)
        return next(filter(None, (self._across_days(key) for key in candidates if self._tells_apart(key))), None)

    def _with_empty_parts(self) -> Key | None:
        """A key such as country and province, where most rows have no province. Only current rows allow that."""
        table, blanks = self.table, {"string": "''", "integer": "-1"}
        filled = ", ".join(
            f"coalesce({sql.name(name)}, {blanks[table.columns[name].kind]}) AS {sql.name(name)}"
            for name in table.of_kind(*blanks)
            if not table.always_filled(name)
        )
        if not filled or table.days == 1:
            return None
        whole = replace(table, relation=f"(SELECT * REPLACE ({filled}) FROM {table.relation})")
        key = KeyFinder(whole, self.times)._find()
        sure = key and (key.kind == "snapshots" or (key.kind == "updates" and key.columns[-1] in self._versions))
        return key if key and sure and self._mostly_has(key.setting["key"]) else None

    def _of_a_window(self) -> Key | None:
        """Files that repeat the last few days' rows need a key, even if they are too small to show one by design."""
        table, texts = self.table, self.table.of_kind("string", "datetime", "date")
        key = [name for name in self._substance if name in [*texts, *self._ids] and not words(name) & _PROSE]
        key = [name for name in key if table.always_filled(name)]
        if (
            not key
            or self._count(key, table.file) < table.rows
            or self._conflicts(key, None)
            or not (slides(table, key, self._moments) or grows(table, self._substance, self._moments))
        ):
            return None
        question = (
            f"Each file repeats rows of the day before, so {' and '.join(key)} are taken for the key. The files do"
            " not prove it. If two real rows can share them, ask the producer for an id."
        )
        return Key(key, "deduplicate", "a window of the last days, each row accepted once", question)

    def _mostly_has(self, key: list[str]) -> bool:
        """Among current rows, one without any part of its key is quarantined."""
        keyless = " AND ".join(f"{sql.name(name)} IS NULL" for name in key)
        return bool(self.table.row(f"count(*) FILTER ({keyless})")[0] <= STRAYS * self.table.rows)

    def why_none(self) -> str:
        """Words for a feed in which `find` found nothing."""
        table = self.table
        said = "No key was found, so no row is dropped as a copy."
        if alike := table.rows - self._count(self.content, table.file):
            said += f" The files have {plural(alike, 'row')} equal to another of the same file, which may be real,"
            said += " as when an item is rung up twice."
        near = max(self._ids, key=table.distinct.__getitem__, default=None)
        if near and table.distinct[near] >= table.filled[near] / 2 and (changed := self._conflicts([near], None)):
            said += f" {near} comes again with other values in {plural(changed, 'row')}. Are those updates?"
        return f"{said} If some columns do name a row, list them in `deduplicate.key`."

    def _count(self, names: list[str], within: str | None = "_day", filled: list[str] | None = None) -> int:
        """Distinct values, counted afresh for each value of `within`, among the rows that have all of `filled`."""
        values = ", ".join([*map(sql.name, names), *filter(None, [within])])
        known = " AND ".join(["true", *(f"{sql.name(name)} IS NOT NULL" for name in filled or [])])
        return int(self.table.row(f"count(DISTINCT hash({values})) FILTER ({known})")[0])

    def _conflicts(self, key: list[str], within: str | None, compared: list[str] | None = None) -> int:
        """Rows that share the key with a different row. A null key is shared with none."""
        return self._count([*key, *(compared or self._substance)], within, key) - self._count(key, within, key)

    @cached_property
    def _substance(self) -> list[str]:
        """The columns that say what happened. The others say how the row was sent, and a retry changes them."""
        stamps = [name for name in self.table.of_kind("datetime") if names_arrival(name) and name != self.times.event]
        return [name for name in self.content if name not in stamps and not words(name) & _SENDING] or self.content

    def _tells_apart(self, key: list[str]) -> bool:
        """Whether the rows of one day that share the key are copies. An id is allowed a few exceptions."""
        table, distinct = self.table, self._count(key)
        if key[1:] and set(key) & set(self._versions):
            return self._conflicts(key, "_day") <= STRAYS / 2 * distinct
        if key[1:] or key[0] not in self._ids:
            return distinct + table.rows - min(map(table.filled.__getitem__, key)) >= self.originals and (
                not self._conflicts(key, "_day", self.content) and self._repeats_are_copies(key)
            )
        return (
            self._conflicts(key, "_day", self.content) <= CHANGES * self.originals
            and self._conflicts(key, table.file) <= CONFLICTS * distinct
        )

    def _repeats_are_copies(self, key: list[str]) -> bool:
        """Two equal lines of a receipt are two sales. Two equal cells of a grid, or numbered lines, are one."""
        table = self.table
        if self._count(key, table.file) + table.rows - min(map(table.filled.__getitem__, key)) >= table.rows:
            return True
        if set(key) & set(self._positions):
            return True
        cells = " * ".join(f"count(DISTINCT {sql.name(name)})::DOUBLE" for name in key)
        ((room,),) = table.all(f"SELECT sum(cells) FROM (SELECT {cells} AS cells FROM {table.relation} GROUP BY _day)")
        return bool(self.originals >= 0.8 * room)

    @cached_property
    def _ids(self) -> list[str]:
        """Those that are named so come first, and of them the one with the most values."""
        names = self.table.of_kind("string", "integer")
        named = sorted(filter(names_an_id, names), key=lambda name: -self.table.distinct[name])
        return named + [name for name in names if self._looks_like_id(name)]

    @cached_property
    def _versions(self) -> list[str]:
        """Columns whose names say that they tell the versions of a row apart."""
        table = self.table
        counted = [name for name in table.of_kind("integer") if words(name) & _VERSIONS]
        timed = [n for n in table.of_kind("datetime", "date") if names_a_change(n)]
        return [name for name in counted + timed if table.filled[name] >= (1 - STRAYS) * table.rows]

    @cached_property
    def _positions(self) -> list[str]:
        """Columns that number the lines of an order, or the like."""
        table = self.table
        return [name for name in table.of_kind("integer") if words(name) & _POSITIONS and table.always_filled(name)]

    def _looks_like_id(self, name: str) -> bool:
        """Long codes of one length, or numbers that count up with few gaps."""
        table, value = self.table, sql.name(name)
        if names_an_id(name) or words(name) & _MEASURES or name in self._versions:
            return False
        least = max(0.9 * self.originals, LEAST_ROWS)
        # Beside a version, an id comes again on other days. Only a number that skips few values is then no measure.
        recurs = table.distinct[name] < least
        if recurs and not (self._versions and self._count([name]) >= least):
            return False
        if table.columns[name].kind == "string":
            coded = f"bool_and(regexp_full_match({value}, '[\\w./:-]{{6,}}'))"
            return bool(table.row(f"{coded} AND max(length({value})) - min(length({value})) <= 2")[0])
        if recurs:
            return bool(table.distinct[name] >= 0.9 * table.row(f"max({value})::HUGEINT - min({value})")[0])
        spans = f"SELECT (max({value})::HUGEINT - min({value})) / count(*) AS gap FROM {table.relation} GROUP BY _day"
        return bool(table.all(f"SELECT median(gap) <= 10 FROM ({spans})")[0][0])

    def _candidates(self) -> Iterator[list[str]]:
        """The likeliest first: fewer columns, ids before other texts, and those before times and numbers."""
        table, recent, ids = self.table, self.table.recent, self._ids
        order = ["string", "datetime", "date", "integer"]
        usable = [
            name
            for name in table.of_kind(*order)
            if recent.filled[name] >= (1 - NULL_IDS * (name in [*ids, *self._versions])) * recent.rows
            and (name in self._substance or (name in ids and table.distinct[name] >= 0.9 * self.originals))
            and (name in ids or not words(name) & (_PROSE | _MEASURES if name in table.of_kind("integer") else _PROSE))
            and (table.distinct[name] > 1 or (name in ids and table.rows == 1))
        ]
        numbering = [name for name in [*ids, *self._positions, *self._versions] if name in usable]
        others = sorted(usable, key=lambda name: order.index(table.columns[name].kind))
        for size in range(1, MOST_PARTS + 1):
            keys = combinations(list(dict.fromkeys(numbering + others))[:MOST_COLUMNS], size)
            # An order may have one item twice, but not one line number.
            for key in sorted(keys, key=lambda key: set(key).isdisjoint([*self._positions, *self._versions])):
                roomy = prod(table.distinct[name] for name in key) >= 0.9 * recent.rows / recent.days * self._new
                if roomy and self._is_by_design(list(key)):
                    yield [name for name in table.columns if name in key]

    @property
    def _new(self) -> float:
        """The share of the rows that are no copies."""
        return self.originals / self.table.rows

    def _refers(self, name: str) -> bool:
        """Whether the id seems to name a thing that the row is about. A list of those things would start with it."""
        return names_a_thing(name) and (name != next(iter(self.table.columns)) or self._of_dealings)

    @cached_property
    def _of_dealings(self) -> bool:
        """Whether the rows look like payments or sales. The same customer then comes again, if only next month."""
        return any(words(name) & _DEALT for name in self.table.columns)

    def _is_regular(self, name: str) -> bool:
        """Whether the times come at a fixed interval, as a meter's readings do."""
        gaps = f"SELECT t - lag(t) OVER (ORDER BY t) AS gap FROM (SELECT DISTINCT epoch({sql.name(name)}) AS t"
        counts = f"SELECT count(gap) AS n FROM ({gaps} FROM {self.table.relation})) WHERE gap >= 60 GROUP BY gap"
        ((usual,),) = self.table.all(f"SELECT max(n) FROM ({counts})")
        return bool((usual or 0) >= max(LEAST_ROWS, 0.9 * self.table.distinct[name]))

    def _is_by_design(self, key: list[str]) -> bool:
        first, *others = key
        if not others:
            # A name or a place is a key where the same ones come every day.
            recurs = self.table.days > 1 and self.table.distinct[first] <= 1.5 * self.originals / self.table.days
            if first in self._ids:
                many = self.table.distinct[first] >= LEAST_THINGS and not self._of_dealings
                return recurs or many or not self._refers(first)
            if first == self.times.event and self.table.columns[first].kind == "datetime":
                return self._is_regular(first)
            return recurs and self.table.columns[first].kind == "string"
        nearly_unique = first in self._ids and self._alike[first] * self.originals / self.table.days <= 2
        own_times = [name for name in self.table.of_kind("datetime") if self.table.distinct[name] >= self.originals / 2]
        if nearly_unique and others[0] in [*own_times, *self._versions, *self._positions]:
            return len(others) == 1 or self._chance_pairs(key) >= LEAST_CHANCE_PAIRS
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

    def _across_days(self, key: list[str]) -> Key | None:
        """What it means that the key comes again on a later day. None if it then names another row too often."""
        table, event = self.table, self.times.event
        timed = event is not None and table.columns[event].kind == "datetime"
        if self._conflicts(key, "_day") and (finer := self._refined(key, self._positions, "_day")):
            key = finer
        if key[1:] and (version := next((name for name in self._versions if name in key), None)):
            rest = [name for name in key if name != version]
            if self._conflicts(rest, None):
                return self._updates(rest, version)
        if table.days == 1 and not timed:
            reason = "one day cannot show whether keys come again; if they never should, drop lookback_days"
            return Key(key, "deduplicate", reason, options={"lookback_days": 0})
        daily, overall = self._count(key, filled=key), self._count(key, None, key)
        first_day = f"_day = (SELECT min(_day) FROM {table.relation})"
        opening = table.row(f"count(DISTINCT {sql.hashed(key)}) FILTER ({first_day})")[0]
        recurring = (daily - overall) / max(daily - opening, 1)
        if recurring <= 0.5 or rolls(table, key) or slides(table, key, self._moments) or self._of_a_period_so_far:
            return self._events_or_updates(key, overall)
        lost = usually_lost(table, key)
        finer = self._refined(key, self._versions, None) if lost > CHURN else None
        # A snapshot repeats the rows that have not changed.
        if finer and self._count(finer, None) - overall >= (daily - overall) / 2:
            return self._updates(key, finer[-1])
        numbered = not key[1:] and not names_a_thing(key[0])
        if event and numbered and counts_afresh(table, key[0]) and (finer := self._refined(key, [event], None)):
            return Key(finer, "deduplicate", f"{key[0]} starts again each day")
        if timed and key[1:] and (finer := self._refined(key, [str(event), *self._moments], None)):
            return Key(finer, "deduplicate", f"the same {' and '.join(key)} can come with another {finer[-1]}")
        reason = f"daily snapshots: {recurring:.0%} of a day's keys came on an earlier day too"
        question = f"The days look like {reason}, so each day is published whole."
        if not self._mostly_has(key):
            question += " If a key should be published only once, remove `lookback_days: 0`."
            return Key(key, "deduplicate", reason, question, {"lookback_days": 0})
        question += (
            f" The current rows are the last day's, by {' and '.join(key)}."
            " If a key should be published only once, write `deduplicate` for `snapshots`."
        )
        return Key(
            key, "snapshots", reason, question, {"max_lost": min(round(2 * lost + CHURN, 1), 1)} if lost > CHURN else {}
        )

    @cached_property
    def _of_a_period_so_far(self) -> bool:
        """Whether the files are a month's sales to date, or the like. A list of customers grows too, but may change."""
        moments = [name for name in self._moments if self._of_dealings or words(name) & HAPPENING]
        return grows(self.table, self._substance, starts_lately(self.table, moments))

    def _updates(self, key: list[str], version: str) -> Key:
        names, deleted = " and ".join(key), find_deletions(self.table, key)
        reason = f"the same {names} can come with another {version}"
        question = (
            f"{names} comes again with other values in {plural(self._conflicts(key, None), 'row')}. They are taken for"
            " updates: every version is published, once"
        )
        if not self._mostly_has(key):
            return Key([*key, version], "deduplicate", f"updates: {reason}", f"{question}.")
        question += f", and the current row is the one with the highest {version}. "
        question += (
            f"A version with `{deleted}` deletes its row."
            if deleted
            else "If a version can delete its row, say which in `updates.deleted`."
        )
        return Key([*key, version], "updates", reason, question, {"deleted": deleted} if deleted else {})

    def _events_or_updates(self, key: list[str], keys: int) -> Key | None:
        changed, names = self._conflicts(key, None), " and ".join(key)
        later = changed - self._conflicts(key, "_day")
        versions = self._versions + (self._moments if later > CONFLICTS * keys and not self._refers(key[0]) else [])
        if changed and (finer := self._refined(key, versions, None)):
            return self._updates(key, finer[-1])
        if changed > CHANGES * keys:
            return None
        question = ""
        if changed:
            question = (
                f"{names} comes again with other values in {plural(changed, 'row')}, and no column says which version"
                " is the newer. Are they updates? They are quarantined until you say: to publish every version, add"
                " the columns that change to `deduplicate.key`, or ask the producer for a version column."
            )
        elif not key[1:] and words(key[0]) & _BASKETS and any(words(name) & _GOODS for name in self.table.columns):
            question = f"The key is {names}. If one {names} can have several lines, remove `deduplicate`."
        elif key[1:] and not set(key) & {*self._versions, *self._positions}:
            question = f"The key is {names}. If two real rows can share them, remove `deduplicate`."
        repeats = 1 - keys / max(min(map(self.table.filled.__getitem__, key)), 1)
        return Key(key, "deduplicate", f"events, each accepted once; {repeats:.1%} of the samples repeat", question)

    @property
    def _moments(self) -> list[str]:
        times = self.table.of_kind("datetime") + self.table.of_kind("date")
        return [name for name in times if name in self._substance and self.table.always_filled(name)]

    def _refined(self, key: list[str], choices: list[str], within: str | None) -> list[str] | None:
        """The key with the first of `choices` that tells apart nearly all the different rows that share it."""
        most = 0.1 * self._conflicts(key, within)
        finer = ([*key, name] for name in choices if name not in key)
        return next((names for names in finer if self._conflicts(names, within) <= most), None)
