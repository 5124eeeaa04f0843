"""The search for a key.

A wrong key drops real rows as duplicates. So being unique in the samples is not enough: it must be so by design and
not by chance, and rows that share it must be copies of each other. Where that is in doubt, there is no key.
"""

from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import cached_property
from itertools import combinations, islice, product
from math import prod

from dq_assets.authoring.infer.change_log import find_change_log
from dq_assets.authoring.infer.changed_rows import DELIVERED_ON, by_day, find_changed, version_of
from dq_assets.authoring.infer.feed_kinds import CHANGES, CONFLICTS, GOODS, RETRIES, UNPROVEN, FeedKinds, Key
from dq_assets.authoring.infer.key_facts import LEAST_ROWS, MEASURES, KeyFacts
from dq_assets.authoring.infer.times import Times
from dq_assets.authoring.infer.versions import STRAYS
from dq_assets.authoring.infer.windows import grows, is_renumbered, restates, slides
from dq_assets.authoring.table import Table
from dq_assets.contract.naming import (
    names_a_change,
    names_a_row_version,
    names_a_state,
    names_an_id,
    names_the_record,
    of_the_transport,
    words,
)
from dq_assets.engines import sql
from dq_assets.findings import plural
from dq_assets.pipeline.event_marks import labels

# The share of rows that may lack an id.
NULL_IDS = 0.05
# A feed of sales with fewer products or customers may repeat none of their ids by chance.
LEAST_THINGS = 100
# Columns are unique together by design if chance would have made this many pairs of rows alike.
LEAST_CHANCE_PAIRS = 10
MOST_COLUMNS = 12
MOST_PARTS = 4
MOST_TRIES = 150
_PROSE = {"comment", "note", "notes", "description", "message", "text", "title", "body"}


class KeyFinder:
    def __init__(self, table: Table, times: Times, has_header: bool = False) -> None:
        self.table, self.times, self.facts = table, times, KeyFacts(table, times)
        self.kinds = FeedKinds(self.facts)
        self._may_add_day = has_header and table.dated and DELIVERED_ON not in map(str.lower, table.columns)

    def find(self) -> Key | None:
        key = self._find() or self._with_empty_parts() or self._of_a_window()
        of_events = not key or (key.kind == "deduplicate" and (not key.snapshot or self.table.days == 1))
        if of_events and (log := find_change_log(self.table)):
            return self.kinds.updates(*log)
        return self._behind_the_transport(self._with_changed_rows(key))

    def _behind_the_transport(self, key: Key | None) -> Key | None:
        """An offset in a queue tells a row from its own copy, so the row's id is the better key."""
        table, transport = self.table, of_the_transport(self.table.columns)
        rest = {name: column for name, column in table.columns.items() if name not in transport}
        if not key or set(key.setting["key"]).isdisjoint(transport) or not any(map(names_an_id, rest)):
            return key
        times = Times(*(name if name in rest else None for name in astuple(self.times)))
        finder = KeyFinder(replace(table, columns=rest), times, self._may_add_day)
        if (own := finder.find()) and finder._sets_aside_only_copies(own):
            return own
        copies = self.facts.count(key.columns, None) - finder.facts.count(finder.facts.substance, None)
        if copies <= 0 or key.kind != "deduplicate" or key.snapshot or not (own_columns := finder._telling_columns()):
            return key
        question = (
            f"In {plural(copies, 'row')}, only {' and '.join(key.columns)} or the like differs from another row. So"
            f" the key is {' and '.join(own_columns)}, and such rows are quarantined. If they are real, make it"
            f" {' and '.join(key.columns)}."
        )
        return Key(own_columns, "deduplicate", "events, which a queue may deliver again", question)

    def _telling_columns(self) -> list[str]:
        """An id, with the further columns that tell its different rows apart."""
        facts, key = self.facts, list[str]()
        for name in filter(self.table.always_filled, dict.fromkeys([*facts.ids, *facts.moments, *facts.substance])):
            if not key or facts.conflicts([*key, name], None) < facts.conflicts(key, None):
                key.append(name)
        return key

    def _sets_aside_only_copies(self, key: Key) -> bool:
        """Whether it is one id, under which every row of the samples that differs is published and none is churned."""
        if key.setting["key"] != key.columns[:1] or key.columns[0] not in self.facts.ids or "max_lost" in key.options:
            return False
        is_daily = key.snapshot or DELIVERED_ON in key.columns
        columns = [name for name in key.columns if name in self.table.columns]
        return self.facts.conflicts(columns, "_day" if is_daily else None) <= CONFLICTS * self.facts.originals

    def _with_changed_rows(self, key: Key | None) -> Key | None:
        """Updates take the place of no key, of one that has what changes, and of snapshots that lose many keys."""
        is_open = not key or key.columns[1:] or "max_lost" in key.options or names_a_row_version(key.columns[0])
        if not is_open or not (changed := find_changed(self.facts)) or (key and not changed.spoils(key, self.facts)):
            return key
        version = version_of(self.facts, changed)
        if version and version != DELIVERED_ON:
            return self.kinds.updates([changed.id], version)
        if version and self._may_add_day:
            return by_day(self.facts, changed)
        return None if key and key.snapshot else key

    def _find(self) -> Key | None:
        candidates = islice(self._candidates(), MOST_TRIES)
        return next(filter(None, (self.kinds.across_days(key) for key in candidates if self._tells_apart(key))), None)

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
        sure = key and (key.kind == "snapshots" or (key.kind == "updates" and key.columns[-1] in self.facts.versions))
        return key if key and sure and self.facts.mostly_has(key.setting["key"]) else None

    def _of_a_window(self) -> Key | None:
        """Files that repeat the last few days' rows need a key, even if they are too small to show one by design."""
        table, texts = self.table, self.table.of_kind("string", "datetime", "date")
        key = [name for name in self.facts.substance if name in [*texts, *self.facts.ids] and not words(name) & _PROSE]
        key = [name for name in key if table.always_filled(name)]
        if (
            not key
            or self.facts.count(key, table.file) < table.rows
            or self.facts.conflicts(key, None)
            or not (slides(table, key, self.facts.moments) or grows(table, self.facts.substance, self.facts.moments))
        ):
            return None
        question = (
            f"Each file repeats rows of the day before, so {' and '.join(key)} are taken for the key. The files do"
            " not prove it. If two real rows can share them, ask the producer for an id."
        )
        return Key(key, "deduplicate", "a window of the last days, each row accepted once", question, UNPROVEN)

    def of_restated_days(self) -> Key | None:
        """A report that gives its last few days again with newer figures. Only the file's day says which is newer."""
        table, facts = self.table, self.facts
        if not self._may_add_day or table.days < 3:
            return None
        named = [name for name in labels(table.columns) if table.always_filled(name) and not words(name) & _PROSE]
        # A status that changes is no part of the key.
        for moment, texts in product(facts.moments, [named, [name for name in named if not names_a_state(name)]]):
            key = [name for name in table.columns if name == moment or name in texts]
            if facts.count(key) < table.rows:
                continue
            # A campaign's name may change, unlike its id.
            for name in [name for name in texts if not (names_an_id(name) or names_a_state(name))]:
                rest = [other for other in key if other != name]
                key = rest if any(map(names_an_id, rest)) and facts.count(rest) == table.rows else key
            if self._is_a_grid(key, moment) and facts.conflicts(key, None) and restates(table, key, moment):
                question = (
                    f"Each file has the last days again with other figures, by {' and '.join(key)}. They are taken for"
                    " updates: every version is published, and the view `current_…` has the latest file's. If such"
                    " rows add up, remove `updates`."
                )
                return Key([*key, DELIVERED_ON], "updates", "a later file restates its days", question)
        return None

    def _is_a_grid(self, key: list[str], moment: str) -> bool:
        """A report has most of its cells on every date. Sales that differ in their texts by chance do not."""
        if not (rest := [name for name in key if name != moment]):
            return self.table.columns[moment].kind == "date"
        return self.facts.count(key, None) >= self.table.distinct[moment] * self.facts.count(rest, None) / 2

    def why_none(self) -> str:
        """Words for a feed in which `find` found nothing."""
        table = self.table
        said = "No key was found, so no row is dropped as a copy."
        if alike := table.rows - self.facts.count(self.facts.content, table.file):
            said += f" The files have {plural(alike, 'row')} equal to another of the same file, which may be real,"
            said += " as when an item is rung up twice."
        near = max(self.facts.ids, key=table.distinct.__getitem__, default=None)
        if near and table.distinct[near] >= table.filled[near] / 2 and (changed := self.facts.conflicts([near], None)):
            said += f" {near} comes again with other values in {plural(changed, 'row')}. Are those updates?"
            said += " A column with `filled_with: day` can be their version."
        return f"{said} If some columns do name a row, list them in `deduplicate.key`."

    def _tells_apart(self, key: list[str]) -> bool:
        """Whether the rows of one day that share the key are copies. An id is allowed a few exceptions."""
        table, distinct = self.table, self.facts.count(key)
        if key[1:] and set(key) & set(self.facts.versions):
            return self.facts.conflicts(key, "_day") <= STRAYS / 2 * distinct
        if key[1:] or key[0] not in self.facts.ids:
            return distinct + table.rows - min(map(table.filled.__getitem__, key)) >= self.facts.originals and (
                not self.facts.conflicts(key, "_day", self.facts.content) and self._repeats_are_copies(key)
            )
        return (
            self.facts.conflicts(key, "_day", self.facts.content) <= CHANGES * self.facts.originals
            and self.facts.conflicts(key, table.file) <= CONFLICTS * distinct
            and not self._has_equal_lines(key[0])
        )

    def _has_equal_lines(self, name: str) -> bool:
        """Whether the id names a group of rows that are often equal, and not a row that is sometimes sent again.

        Such rows name goods, or many ids have three of them and more. Retries seldom go so far.
        """
        table = self.table
        if table.rows < LEAST_ROWS or names_the_record(name):
            return False
        again, thrice = self._usual_repeats([name])
        of_goods = any(words(other) & (GOODS | {"ticket", "seat"}) for other in table.columns if other != name)
        is_bought = bool(words(name) & GOODS) and self.facts.has_money
        return again > RETRIES and (of_goods or is_bought or thrice > RETRIES / 2)

    def _usual_repeats(self, key: list[str]) -> tuple[float, float]:
        """In a usual file, the share of rows that repeat a key, and that of keys with three rows or more."""
        table, values = self.table, [*map(sql.name, key)]
        groups = f"SELECT {table.file} AS file, count(*) AS n FROM {table.relation}"
        groups += f" WHERE {' AND '.join(f'{value} NOTNULL' for value in values)} GROUP BY 1, {', '.join(values)}"
        shares = f"SELECT 1 - count(*) / sum(n) AS again, avg((n > 2)::INTEGER) AS thrice FROM ({groups}) GROUP BY file"
        ((again, thrice),) = table.all(f"SELECT median(again), median(thrice) FROM ({shares})")
        return again or 0, thrice or 0

    def _repeats_are_copies(self, key: list[str]) -> bool:
        """Two equal lines of a receipt are two sales. Two equal cells of a grid, or numbered lines, are one.

        Sales from a short menu fill a grid too, but only by repeating far more often than retries do.
        """
        table = self.table
        if self.facts.count(key, table.file) + table.rows - min(map(table.filled.__getitem__, key)) >= table.rows:
            return True
        if set(key) & set(self.facts.positions):
            return True
        cells = " * ".join(f"count(DISTINCT {sql.name(name)})::DOUBLE" for name in key)
        ((room,),) = table.all(f"SELECT sum(cells) FROM (SELECT {cells} AS cells FROM {table.relation} GROUP BY _day)")
        return bool(self.facts.originals >= 0.8 * room) and self._usual_repeats(key)[0] <= RETRIES

    def _candidates(self) -> Iterator[list[str]]:
        """The likeliest first: fewer columns, ids before other texts, and those before times and numbers."""
        table, recent, ids = self.table, self.table.recent, self.facts.ids
        order = ["string", "datetime", "date", "integer"]
        usable = [
            name
            for name in table.of_kind(*order)
            if recent.filled[name] >= (1 - NULL_IDS * (name in [*ids, *self.facts.versions])) * recent.rows
            and (name in self.facts.substance or (name in ids and table.distinct[name] >= 0.9 * self.facts.originals))
            and (name in ids or not words(name) & (_PROSE | MEASURES if name in table.of_kind("integer") else _PROSE))
            and not (self.times.event and is_renumbered(table, name, self.facts.substance))
            and (table.distinct[name] > 1 or (name in ids and table.rows == 1))
        ]
        numbering = [name for name in [*ids, *self.facts.positions, *self.facts.versions] if name in usable]
        others = sorted(usable, key=lambda name: order.index(table.columns[name].kind))
        for size in range(1, MOST_PARTS + 1):
            keys = combinations(list(dict.fromkeys(numbering + others))[:MOST_COLUMNS], size)
            # An order may have one item twice, but not one line number.
            for key in sorted(keys, key=lambda key: set(key).isdisjoint([*self.facts.positions, *self.facts.versions])):
                roomy = prod(table.distinct[name] for name in key) >= 0.9 * recent.rows / recent.days * self._new
                if roomy and self._is_by_design(list(key)):
                    yield [name for name in table.columns if name in key]

    @property
    def _new(self) -> float:
        """The share of the rows that are no copies."""
        return self.facts.originals / self.table.rows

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
            recurs = self.table.days > 1 and self.table.distinct[first] <= 1.5 * self.facts.originals / self.table.days
            if first in self.facts.ids:
                many = self.table.distinct[first] >= LEAST_THINGS and not self.facts.of_dealings
                return recurs or many or not self.facts.refers(first)
            if first == self.times.event and self.table.columns[first].kind == "datetime":
                # A job may stamp the changes of many things at a fixed interval.
                of_many = any(self.table.distinct[name] > self.table.rows / 4 for name in self.facts.ids)
                return self._is_regular(first) and not (of_many and names_a_change(first))
            return recurs and self.table.columns[first].kind == "string"
        nearly_unique = first in self.facts.ids and self._alike[first] * self.facts.originals / self.table.days <= 2
        own_times = [
            name for name in self.table.of_kind("datetime") if self.table.distinct[name] >= self.facts.originals / 2
        ]
        if nearly_unique and others[0] in [*own_times, *self.facts.versions, *self.facts.positions]:
            return len(others) == 1 or self._chance_pairs(key) >= LEAST_CHANCE_PAIRS
        return self._chance_pairs(key) >= LEAST_CHANCE_PAIRS and not self._meets_by_chance(key)

    def _meets_by_chance(self, key: list[str]) -> bool:
        """Whether a day's files share it as often as chance says, as two shops' lists of items and their stock do."""
        facts = self.facts
        numbers = set(self.table.of_kind("integer")).difference(facts.ids, facts.positions, facts.versions)
        if not any(name in numbers or names_a_state(name) for name in key):
            return False
        return facts.count(key, self.table.file) - facts.count(key) >= self._chance_pairs(key) / 3

    @cached_property
    def _distinct_rows(self) -> str:
        return f"(SELECT DISTINCT _day, {', '.join(map(sql.name, self.facts.content))} FROM {self.table.relation})"

    def _pairs(self, grouping: str) -> float:
        groups = f"SELECT count(*) AS n FROM {self._distinct_rows} GROUP BY {grouping}"
        return float(self.table.all(f"SELECT sum(n * (n - 1) / 2) FROM ({groups})")[0][0])

    @cached_property
    def _alike(self) -> dict[str, float]:
        """For each column, the chance that two different rows of one day have the same value."""
        return {name: self._pairs(f"_day, {sql.name(name)}") / max(self._all_pairs, 1) for name in self.facts.content}

    @cached_property
    def _all_pairs(self) -> float:
        return self._pairs("_day")

    def _chance_pairs(self, names: list[str]) -> float:
        return self._all_pairs * prod(self._alike[name] for name in names)
