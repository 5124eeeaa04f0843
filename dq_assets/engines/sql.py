"""Quoting. Every name, value and path that comes from a user or a producer enters SQL through here."""

import glob
from collections.abc import Iterable
from datetime import date
from os import PathLike


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def hashed(names: Iterable[str]) -> str:
    """One number for the values of those columns together."""
    return f"hash({', '.join(map(name, names))})"


def text(value: str) -> str:
    return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def texts(values: Iterable[str]) -> str:
    return ", ".join(map(text, values))


def days(values: Iterable[date]) -> str:
    return f"[{texts(map(str, values))}]::DATE[]"


def file(path: str | PathLike[str]) -> str:
    """A path for a `read_*` function, which would otherwise take `d[1].csv` for a pattern."""
    return text(glob.escape(str(path)))


def parquet(paths: Iterable[str | PathLike[str]], path_as: str = "") -> str:
    """Files of one schema, with each row's path in the column `path_as` if that is given.

    Hive partitioning would turn a folder named `a=x` into a column.
    """
    named = f", filename = {text(path_as)}" if path_as else ""
    return f"read_parquet([{', '.join(map(file, paths))}], hive_partitioning = false{named})"


def comparable(value: str, kind: str) -> str:
    """A value as it is compared with others. An accent may be typed as part of its letter or after it."""
    return f"nfc_normalize({value})" if kind == "string" else value


# The column that has a digest of a row's values. No contract may give a column a name that starts with `_raw:`.
CONTENT = name("_raw::content")
# The same for the same rows, in any order.
CONTENT_SUM = f"sum(CAST({CONTENT} AS DECIMAL(38, 0)))"
