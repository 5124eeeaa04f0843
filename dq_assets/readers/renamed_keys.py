"""A JSON key that was renamed, told from one that is only left out where it has no value.

A record need not have a nullable column's key, so a rename would publish the column as null.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from difflib import SequenceMatcher

from dq_assets.contract.model import Column
from dq_assets.contract.naming import fold
from dq_assets.engines import sql
from dq_assets.readers.casts.strings import FALSE, TRUE
from dq_assets.readers.model import Loaded
from dq_assets.readers.names import Names
from dq_assets.readers.table import Part

# So many of a file's unknown keys are looked at.
MOST_KEYS = 200
# Names that are more alike than this are one name, as `note` and `Notes` are.
ALIKE = 0.8


def with_renames(part: Part, names: Names, loaded: Loaded, constant: Collection[str], dense: bool) -> Loaded:
    """`constant` are the keys that each of the first records has, and `dense` says that they have no others."""
    if loaded.missing or not loaded.extra:
        return loaded
    absent = [name for name in loaded.absent if name in names.due]
    # Keys such as `_id` and `@timestamp` are added by the tools that a record passes through.
    unknown = [key for key in loaded.extra[:MOST_KEYS] if not key.startswith(("_", "@", "$"))]
    # A producer that writes every key in every record has replaced as many as it added.
    swapped = dense and len(absent) == len(unknown)
    renamed: dict[str, str] = {}
    for position, (name, column) in enumerate(part.contract.columns.items()):
        if name not in names.due:
            continue
        for likeness, key in sorted(((_likeness(name, key), key) for key in unknown), reverse=True):
            in_its_place = name in absent and key in constant and (swapped or _within(name, key))
            # `address2` is no new name for `address1`.
            respelled = likeness > ALIKE and re.findall("[0-9]+", name) == re.findall("[0-9]+", key)
            if (in_its_place or respelled) and key not in renamed.values() and _stands_in(part, key, position, column):
                renamed[name] = key
                break
    return replace(loaded, missing=[*renamed], absent=[n for n in loaded.absent if n not in renamed], renamed=renamed)


def _likeness(name: str, key: str) -> float:
    """It is 0 where it cannot be above `ALIKE`, which is quick to see."""
    matcher = SequenceMatcher(None, fold(name[:200]), fold(key[:200]))
    return matcher.ratio() if matcher.real_quick_ratio() > ALIKE and matcher.quick_ratio() > ALIKE else 0


def _within(name: str, key: str) -> bool:
    return len(fold(name)) > 2 and fold(name) in fold(key[:200])


def _stands_in(part: Part, key: str, position: int, column: Column) -> bool:
    """Whether the key has values that could be the column's, and no record has a value in both."""
    pointer = sql.text("/" + key.replace("~", "~0").replace("/", "~1"))
    found = part.connection.execute(
        f"SELECT c{position} IS NOT NULL AS both_, _extra ->> {pointer} AS value FROM {part.table}"
        f" WHERE {part.rows} AND value IS NOT NULL ORDER BY both_ DESC, _line LIMIT 20"
    ).fetchall()
    return bool(found) and not found[0][0] and 2 * sum(_suits(value, column) for _, value in found) > len(found)


def _suits(value: str, column: Column) -> bool:
    if column.kind == "boolean":
        return value.lower() in TRUE + FALSE
    if column.numeric:
        return re.fullmatch(r"[-+(]?[0-9., ']+([eE][-+]?[0-9]+)?[-)]?", value) is not None
    if column.temporal:
        return len(re.findall("[0-9]", value[:100])) >= 4
    return column.kind == "json" or not re.fullmatch(r"(?s)true|false|\{.*\}|\[.*\]", value)
