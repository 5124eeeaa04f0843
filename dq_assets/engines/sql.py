"""Quoting. Every name, value and path that comes from a user or a producer enters SQL through here."""

import glob
from collections.abc import Iterable
from os import PathLike


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def text(value: str) -> str:
    return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def texts(values: Iterable[str]) -> str:
    return ", ".join(map(text, values))


def file(path: str | PathLike[str]) -> str:
    """A path for a `read_*` function, which would otherwise take `d[1].csv` for a pattern."""
    return text(glob.escape(str(path)))


def parquet(paths: Iterable[str | PathLike[str]]) -> str:
    """Files of one schema. Hive partitioning would turn a folder named `a=x` into a column."""
    return f"read_parquet([{', '.join(map(file, paths))}], hive_partitioning = false)"
