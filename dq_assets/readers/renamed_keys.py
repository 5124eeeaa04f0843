"""A JSON key that was renamed, told from one that is only left out where it has no value.

A record need not have a nullable column's key, so a rename would publish the column as null.
"""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, partial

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


def with_renames(part: Part, names: Names, loaded: Loaded) -> Loaded:
    """A column is missing if an unknown key could be its new name, and it is absent, ends or is spelled alike."""
    # Keys such as `_id` and `@timestamp` are added by the tools that a record passes through.
    unknown = [key for key in loaded.extra if not key.startswith(("_", "@", "$"))][:MOST_KEYS]
    if loaded.missing or not unknown:
        return loaded
    ended, values = _ended(part), cache(partial(_values, part))
    columns = {name: (at, column) for at, (name, column) in enumerate(part.contract.columns.items())}
    pairs = [(_likeness(name, key), _within(name, key), name, key) for name in columns for key in unknown]
    renamed: dict[str, str] = {}
    for likeness, _, name, key in sorted(pairs, key=lambda pair: pair[:2], reverse=True):
        if name not in names.due or name in renamed or key in renamed.values():
            continue
        position, column = columns[name]
        # `address2` is no new name for `address1`.
        respelled = likeness > ALIKE and re.findall("[0-9]+", name) == re.findall("[0-9]+", key)
        if (
            (name in loaded.absent or respelled or position in ended)
            and 2 * sum(_suits(value, name, column) for value in values(key)) > len(values(key))
            and (name in loaded.absent or _takes_over(part, key, position, ended.get(position), respelled))
        ):
            renamed[name] = key
    return replace(loaded, missing=[*renamed], absent=[n for n in loaded.absent if n not in renamed], renamed=renamed)


def _ended(part: Part) -> dict[int, int]:
    """By position, the last line of each column that every record fills up to there, and none after it."""
    width = len(part.contract.columns)
    ends = (f"max(_line) FILTER (c{at} IS NOT NULL), min(_line) FILTER (c{at} IS NULL)" for at in range(width))
    lines = duck.row(
        part.connection, f"SELECT {', '.join(ends)} FROM {part.table} WHERE {part.rows} AND _malformed IS NULL"
    )
    spans = enumerate(zip(lines[::2], lines[1::2], strict=True))
    return {at: last for at, (last, gone) in spans if last and gone and last < gone}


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


def _takes_over(part: Part, key: str, position: int, last: int | None, respelled: bool) -> bool:
    """Whether no record has both and, unless it is `respelled`, every record after the line `last` has the key."""
    if part.count(f"c{position} IS NOT NULL AND {_value_of(key)} IS NOT NULL"):
        return False
    return respelled or not part.count(f"_line > {last} AND _malformed IS NULL AND {_value_of(key)} IS NULL")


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
