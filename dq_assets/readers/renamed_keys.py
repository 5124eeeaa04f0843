"""A JSON key that was renamed, told from one that is only left out where it has no value.

A record need not have a nullable column's key, so a rename would publish the column as null.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import filterfalse
from math import lgamma, log

from dq_assets.contract.model import Column
from dq_assets.contract.naming import fold, names_an_id, words
from dq_assets.engines import duck, sql
from dq_assets.readers.casts.strings import FALSE, TRUE
from dq_assets.readers.model import Loaded
from dq_assets.readers.names import Names
from dq_assets.readers.table import Part

# So many of a file's unknown keys are looked at.
MOST_KEYS = 200
# Names that are more alike than this are one name, as `note` and `Notes` are.
ALIKE = 0.8
# Among fewer, two sparse keys take turns by chance. There a new name must follow the old one.
MANY_RECORDS = 8
# Two sparse keys are one if chance would keep them apart as they are less often than this.
CHANCE = 0.05
FIRST_RECORDS = 2000
_KINDS = {"type", "kind", "event", "action", "category", "status", "method"}


def with_renames(part: Part, names: Names, loaded: Loaded, columns_in: Callable[[int], set[int | None]]) -> Loaded:
    """A column is missing if it is absent and an unknown key suits it, or if one takes its place in some records.

    `columns_in` gives the positions of the columns whose keys a line has, even as null.
    """
    # Keys such as `_id` and `@timestamp` are added by the tools that a record passes through.
    unknown = [key for key in loaded.extra if not key.startswith(("_", "@", "$"))][:MOST_KEYS]
    if loaded.missing or not unknown:
        return loaded
    sparse, values = _sparse(part), cache(partial(_values, part))
    kept_apart = cache(partial(_kept_apart, part, sparse))
    columns = {name: (at, column) for at, (name, column) in enumerate(part.contract.columns.items())}
    pairs = [(_likeness(name, key), _within(name, key), name, key) for name in columns for key in unknown]
    renamed: dict[str, str] = {}

    def suits(name: str, key: str) -> bool:
        return 2 * sum(_suits(value, name, columns[name][1]) for value in values(key)) > len(values(key))

    def takes_over(key: str, position: int, respelled: bool) -> bool:
        if not (apart := kept_apart(key).get(position)):
            return False
        return respelled or apart.fills_gaps or (apart.beyond_chance and not _of_other_kinds(part, key, position))

    stand_ins: dict[str, list[str]] = {}
    suspects: dict[str, str] = {}
    for likeness, within, name, key in sorted(pairs, key=lambda pair: pair[:2], reverse=True):
        if name not in names.due or name in renamed or key in renamed.values():
            continue
        position = columns[name][0]
        # `address2` is no new name for `address1`.
        numbered_alike = re.findall("[0-9]+", name) == re.findall("[0-9]+", key)
        respelled = likeness > ALIKE and numbered_alike
        if not ((name in loaded.absent or position in sparse) and suits(name, key)):
            continue
        if name in loaded.absent or takes_over(key, position, respelled):
            renamed[name] = key
            if not (respelled or within):
                others = unknown if name in loaded.absent else []
                stand_ins[name] = [key, *(other for other in others if other != key and suits(name, other))]
        elif (apart := kept_apart(key).get(position)) and not _of_other_kinds(part, key, position):
            if within and numbered_alike:
                # Only its name speaks for `coupon_code` in a few records, so earlier days may clear it.
                renamed[name], stand_ins[name] = key, [key]
            elif key not in suspects and position not in columns_in(apart.first_line):
                suspects[key] = name
    absent = [name for name in loaded.absent if name not in renamed]
    return replace(loaded, missing=[*renamed], absent=absent, renamed=renamed, stand_ins=stand_ins, suspects=suspects)


def with_new_suspects(file: Loaded, is_new: Callable[[str], bool]) -> Loaded:
    """A rename may start with one record. It then looks like any sparse key, except that the feed has never had it."""
    new = {name: key for key, name in file.suspects.items() if is_new(key) and name not in file.missing}
    return replace(file, missing=[*file.missing, *new], renamed=file.renamed | new)


def without_stand_ins(file: Loaded, is_other_field: Callable[[str], bool]) -> Loaded:
    """The file, given that some unknown keys are fields of their own. A column that no other could be is sparse."""
    left = {name: next(filterfalse(is_other_field, keys), None) for name, keys in file.stand_ins.items()}
    cleared = [name for name, key in left.items() if key is None]
    return replace(
        file,
        missing=[name for name in file.missing if name not in cleared],
        renamed={name: key for name, key in (file.renamed | left).items() if key is not None},
    )


def _sparse(part: Part) -> set[int]:
    """The positions of the columns that only some records fill."""
    filled = ", ".join(f"count(c{at})" for at in range(len(part.contract.columns)))
    query = f"SELECT count(*), {filled} FROM {part.table} WHERE {part.rows} AND _malformed IS NULL"
    records, *counts = duck.row(part.connection, query)
    return {at for at, count in enumerate(counts) if 0 < count < records}


@dataclass(frozen=True)
class _Apart:
    """How many records there are, and how many have a column or else an unknown key. None has both."""

    records: int
    old: int
    new: int
    # Whether the key's records all come after the column's.
    follows: bool
    # The first record that has the key.
    first_line: int

    @property
    def fills_gaps(self) -> bool:
        return self.old + self.new == self.records and (self.follows or self.records >= MANY_RECORDS)

    @property
    def beyond_chance(self) -> bool:
        apart = _log_choices(self.records - self.old, self.new) - _log_choices(self.records, self.new)
        return apart - self.follows * _log_choices(self.old + self.new, self.new) < log(CHANCE)


def _log_choices(among: int, chosen: int) -> float:
    return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)


def _kept_apart(part: Part, positions: set[int], key: str) -> dict[int, _Apart]:
    """Those of some columns that no record has beside the key. The first records rule out most of them."""
    rows = f"SELECT *, {_value_of(key)} IS NOT NULL AS keyed FROM {part.table} WHERE {part.rows} AND _malformed IS NULL"
    apart, left = {}, sorted(positions)
    for some in (f"{rows} LIMIT {FIRST_RECORDS}", rows):
        measures = "".join(f", count(c{i}) FILTER (keyed), count(c{i}), max(_line) FILTER (c{i} NOTNULL)" for i in left)
        query = f"SELECT count(*), count(*) FILTER (keyed), min(_line) FILTER (keyed){measures} FROM ({some})"
        records, new, first, *found = duck.row(part.connection, query)
        each = zip(left, found[::3], found[1::3], found[2::3], strict=True)
        first = first or 0
        apart = {at: _Apart(records, old, new, (last or 0) < first, first) for at, both, old, last in each if not both}
        if not (left := sorted(apart)) or records < FIRST_RECORDS:
            break
    return apart


def _of_other_kinds(part: Part, key: str, position: int) -> bool:
    """Whether a column such as `event_type` shows that the key belongs to other records than the column does."""
    for at, (name, column) in enumerate(part.contract.columns.items()):
        if at != position and column.kind == "string" and words(name) & _KINDS and not names_an_id(name):
            kinds = (
                f"SELECT count(c{position}) AS with_old, count({_value_of(key)}) AS with_new"
                f" FROM {part.table} WHERE {part.rows} GROUP BY c{at}"
            )
            if not duck.scalar(part.connection, f"SELECT count(*) FROM ({kinds}) WHERE with_old * with_new > 0"):
                return True
    return False


def _likeness(name: str, key: str) -> float:
    """It is 0 where it cannot be above `ALIKE`, which is quick to see."""
    matcher = SequenceMatcher(None, fold(name[:200]), fold(key[:200]))
    return matcher.ratio() if matcher.real_quick_ratio() > ALIKE and matcher.quick_ratio() > ALIKE else 0


def _within(name: str, key: str) -> bool:
    return len(fold(name)) > 2 and fold(name) in fold(key[:200])


def _value_of(key: str) -> str:
    return f"(_extra ->> {sql.text('/' + key.replace('~', '~0').replace('/', '~1'))})"


def _values(part: Part, key: str) -> list[str]:
    """The first values that a key has."""
    query = f"SELECT {_value_of(key)} AS value FROM {part.table} WHERE {part.rows} AND value IS NOT NULL LIMIT 20"
    return [value for (value,) in part.connection.execute(query).fetchall()]


def _suits(value: str, name: str, column: Column) -> bool:
    """Whether the column could have the value, or it is an object into which the column's key has moved."""
    if value.startswith("{") and fold(name) in map(fold, re.findall(r'"([^"]{1,200})"\s*:', value[:10_000])):
        return True
    if column.kind == "boolean":
        return value.lower() in TRUE + FALSE
    if column.numeric:
        return re.fullmatch(r"[-+(]?[0-9., ']+([eE][-+]?[0-9]+)?[-)]?", value) is not None
    if column.temporal:
        return len(re.findall("[0-9]", value[:100])) >= 4
    return column.kind == "json" or not re.fullmatch(r"(?s)true|false|\{.*\}|\[.*\]", value)
