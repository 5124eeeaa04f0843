"""What the search for a key asks of a table: which columns look like what, and how often rows share values."""

from functools import cached_property

from dq_assets.authoring.infer.times import Times, names_arrival
from dq_assets.authoring.infer.versions import STRAYS, named_versions
from dq_assets.authoring.table import MONEY, Table
from dq_assets.contract.naming import names_a_thing, names_an_id, words
from dq_assets.engines import sql

# Without an id's name, fewer rows than this show nothing.
LEAST_ROWS = 20
MEASURES = MONEY | {"count", "qty", "quantity", "time", "minute", "delay", "distance", "duration", "age"}
MEASURES |= {"size", "bytes", "score", "ms", "seconds", "units", "stock", "level"}
MEASURES |= {"clicks", "impressions", "views", "visits", "sessions", "conversions", "sales", "sold"}
DEALT = {"amount", "qty", "quantity", "fee", "charge", "payment", "repayment"}
_SENDING = {"attempt", "retry", "retries", "batch", "file", "filename"}
_POSITIONS = {"line", "lineno", "linenumber", "pos", "position", "seq", "sequence"}


class KeyFacts:
    def __init__(self, table: Table, times: Times) -> None:
        self.table, self.times = table, times
        # Copies may differ in when they arrived.
        self.content = [name for name in table.columns if name != times.arrival]
        self.originals = self.count(self.content)

    def mostly_has(self, key: list[str]) -> bool:
        """Among current rows, one without any part of its key is quarantined."""
        keyless = " AND ".join(f"{sql.name(name)} IS NULL" for name in key)
        return bool(self.table.row(f"count(*) FILTER ({keyless})")[0] <= STRAYS * self.table.rows)

    def count(self, names: list[str], within: str | None = "_day", filled: list[str] | None = None) -> int:
        """Distinct values, counted afresh for each value of `within`, among the rows that have all of `filled`."""
        values = ", ".join([*map(sql.name, names), *filter(None, [within])])
        known = " AND ".join(["true", *(f"{sql.name(name)} IS NOT NULL" for name in filled or [])])
        return int(self.table.row(f"count(DISTINCT hash({values})) FILTER ({known})")[0])

    def conflicts(self, key: list[str], within: str | None, compared: list[str] | None = None) -> int:
        """Rows that share the key with a different row. A null key is shared with none."""
        return self.count([*key, *(compared or self.substance)], within, key) - self.count(key, within, key)

    @cached_property
    def substance(self) -> list[str]:
        """The columns that say what happened. The others say how the row was sent, and a retry changes them."""
        stamps = [name for name in self.table.of_kind("datetime") if names_arrival(name) and name != self.times.event]
        return [name for name in self.content if name not in stamps and not words(name) & _SENDING] or self.content

    @cached_property
    def ids(self) -> list[str]:
        """Those that are named so come first, and of them the one with the most values."""
        names = self.table.of_kind("string", "integer")
        # `last_order_id` is a figure of the row, which changes with it.
        own = (name for name in names if names_an_id(name) and not words(name) & {"last", "latest", "previous"})
        named = sorted(own, key=lambda name: -self.table.distinct[name])
        return named + [name for name in names if self._looks_like_id(name)]

    @cached_property
    def versions(self) -> list[str]:
        return named_versions(self.table)

    @cached_property
    def positions(self) -> list[str]:
        """Columns that number the lines of an order, or the like."""
        table = self.table
        return [name for name in table.of_kind("integer") if words(name) & _POSITIONS and table.always_filled(name)]

    def _looks_like_id(self, name: str) -> bool:
        """Long codes of one length, or numbers that count up with few gaps."""
        table, value = self.table, sql.name(name)
        if names_an_id(name) or words(name) & MEASURES or name in self.versions:
            return False
        least = max(0.9 * self.originals, LEAST_ROWS)
        # Beside a version, an id comes again on other days. Only a number that skips few values is then no measure.
        recurs = table.distinct[name] < least
        if recurs and not (self.versions and self.count([name]) >= least):
            return False
        if table.columns[name].kind == "string":
            coded = f"bool_and(regexp_full_match({value}, '[\\w./:-]{{6,}}'))"
            return bool(table.row(f"{coded} AND max(length({value})) - min(length({value})) <= 2")[0])
        if recurs:
            return bool(table.distinct[name] >= 0.9 * table.row(f"max({value})::HUGEINT - min({value})")[0])
        spans = f"SELECT (max({value})::HUGEINT - min({value})) / count(*) AS gap FROM {table.relation} GROUP BY _day"
        return bool(table.all(f"SELECT median(gap) <= 10 FROM ({spans})")[0][0])

    def refers(self, name: str) -> bool:
        """Whether the id seems to name a thing that the row is about. A list of those things would start with it."""
        return names_a_thing(name) and (name != next(iter(self.table.columns)) or self.of_dealings)

    @cached_property
    def of_dealings(self) -> bool:
        """Whether the rows look like payments or sales. The same customer then comes again, if only next month."""
        return any(words(name) & DEALT for name in self.table.columns)

    @cached_property
    def has_money(self) -> bool:
        return self.of_dealings or any(words(name) & MONEY for name in self.table.columns)

    @property
    def moments(self) -> list[str]:
        times = self.table.of_kind("datetime") + self.table.of_kind("date")
        return [name for name in times if name in self.substance and self.table.always_filled(name)]

    def refined(self, key: list[str], choices: list[str], within: str | None) -> list[str] | None:
        """The key with the first of `choices` that tells apart nearly all the different rows that share it."""
        most = 0.1 * self.conflicts(key, within)
        finer = ([*key, name] for name in choices if name not in key)
        return next((names for names in finer if self.conflicts(names, within) <= most), None)
