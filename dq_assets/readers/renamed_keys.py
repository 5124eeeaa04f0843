"""A JSON key that was renamed, told from one that is only left out where it has no value.

A record need not have a nullable column's key, so a rename would publish the column as null.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import filterfalse

from dq_assets.contract.model import Column
from dq_assets.contract.naming import fold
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


def with_renames(part: Part, names: Names, loaded: Loaded) -> Loaded:
    """A column is missing if it is absent and an unknown key suits it, or if one fills its gaps or is spelled alike."""
    # Keys such as `_id` and `@timestamp` are added by the tools that a record passes through.
    unknown = [key for key in loaded.extra if not key.startswith(("_", "@", "$"))][:MOST_KEYS]
    if loaded.missing or not unknown:
        return loaded
    in_gaps, values = _in_gaps(part), cache(partial(_values, part))
    columns = {name: (at, column) for at, (name, column) in enumerate(part.contract.columns.items())}
    pairs = [(_likeness(name, key), _within(name, key), name, key) for name in columns for key in unknown]
    renamed: dict[str, str] = {}

    def suits(name: str, key: str) -> bool:
        return 2 * sum(_suits(value, name, columns[name][1]) for value in values(key)) > len(values(key))

    stand_ins: dict[str, list[str]] = {}
    for likeness, within, name, key in sorted(pairs, key=lambda pair: pair[:2], reverse=True):
        if name not in names.due or name in renamed or key in renamed.values():
            continue
        position = columns[name][0]
        # `address2` is no new name for `address1`.
        respelled = likeness > ALIKE and re.findall("[0-9]+", name) == re.findall("[0-9]+", key)
        if (
            (name in loaded.absent or respelled or key in in_gaps.get(position, ()))
            and suits(name, key)
            and (name in loaded.absent or _takes_over(part, key, position, respelled))
        ):
            renamed[name] = key
            if not (respelled or within):
                others = unknown if name in loaded.absent else []
                stand_ins[name] = [key, *(other for other in others if other != key and suits(name, other))]
    absent = [name for name in loaded.absent if name not in renamed]
    return replace(loaded, missing=[*renamed], absent=absent, renamed=renamed, stand_ins=stand_ins)


def without_stand_ins(file: Loaded, is_other_field: Callable[[str], bool]) -> Loaded:
    """The file, given that some unknown keys are fields of their own. A column that no other could be is sparse."""
    left = {name: next(filterfalse(is_other_field, keys), None) for name, keys in file.stand_ins.items()}
    cleared = [name for name, key in left.items() if key is None]
    return replace(
        file,
        missing=[name for name in file.missing if name not in cleared],
        renamed={name: key for name, key in (file.renamed | left).items() if key is not None},
    )


def _in_gaps(part: Part) -> dict[int, set[str]]:
    """By a column's position, the unknown keys that its first empty record has, and its first filled one lacks."""
    width = len(part.contract.columns)
    firsts = (f"min(_line) FILTER (c{at} IS NOT NULL), min(_line) FILTER (c{at} IS NULL)" for at in range(width))
    rows = f"FROM {part.table} WHERE {part.rows} AND _malformed IS NULL"
    count, *lines = duck.row(part.connection, f"SELECT count(*), {', '.join(firsts)} {rows}")
    pairs = {at: pair for at, pair in enumerate(zip(lines[::2], lines[1::2], strict=True)) if all(pair)}
    pairs = {at: (filled, empty) for at, (filled, empty) in pairs.items() if count >= MANY_RECORDS or filled < empty}
    if not pairs:
        return {}
    wanted = ", ".join({str(line) for pair in pairs.values() for line in pair})
    found = part.connection.execute(f"SELECT _line, _extra {rows} AND _line IN ({wanted})").fetchall()
    keys = {line: {key for key, value in json.loads(extra or "{}").items() if value} for line, extra in found}
    return {at: keys[empty] - keys[filled] for at, (filled, empty) in pairs.items()}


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


def _takes_over(part: Part, key: str, position: int, respelled: bool) -> bool:
    """Whether no record has both and, unless it is `respelled`, every record has one of them."""
    if part.count(f"c{position} IS NOT NULL AND {_value_of(key)} IS NOT NULL"):
        return False
    return respelled or not part.count(f"c{position} IS NULL AND _malformed IS NULL AND {_value_of(key)} IS NULL")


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
