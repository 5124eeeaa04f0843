"""Telling two files' rows apart by the columns that the contract does not have."""

import json
import re
from collections import Counter

from dq_assets.contract.naming import names_the_export, names_the_sending
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine
from dq_assets.steps.read import Tested

# A test for each of more columns would take long to plan.
MOST_COLUMNS = 200
# No JSON path that both engines read can spell these.
_UNSPELLABLE = re.compile(r"""["'\\*?]""")


def differ_outside(engine: Engine, tested: Tested, same_day: bool) -> str:
    """Give SQL for whether `mine` and `other` differ in such a column that both have, or "" if there is none.

    `mine` is one of the `tested` rows. A stamp of the sending does not count, nor does one of `ignore_columns`.
    """
    if same_day and len(tested.loaded) < 2:
        return ""
    files = Counter(name for file in tested.loaded.values() for name in set(file.extra))
    if len(files) > MOST_COLUMNS:
        return "coalesce(mine._extra, '') <> coalesce(other._extra, '')"
    tests = []
    for name in sorted(files.keys() - _stamps(engine, tested, sorted(files))):
        # An empty cell differs from a value, and a column that its file lacks does not.
        unsure = ["mine", "other"] if files[name] < len(tested.loaded) else [] if same_day else ["other"]
        present = (f"contains({table}._extra, {sql.text(_label(name))})" for table in unsure)
        tests.append(" AND ".join([*present, f"{_value('mine._extra', name)} <> {_value('other._extra', name)}"]))
    return " OR ".join(tests)


def _stamps(engine: Engine, tested: Tested, names: list[str]) -> set[str]:
    """`batch_id` may be a row's own, as in a factory. It is a stamp only if each file has one value throughout."""
    sure = set(filter(names_the_export, names))
    if not (possible := [name for name in names if name not in sure and names_the_sending(name)]):
        return sure
    values = (_value("_extra", name) for name in possible)
    steady = ", ".join(f"count(*) > 1 AND min({value}) = max({value})" for value in values)
    files = engine.rows(f"SELECT {steady} FROM {tested.rows} WHERE _malformed IS NULL GROUP BY _file")
    return sure | {name for at, name in enumerate(possible) if all(file[at] for file in files)}


def _label(name: str) -> str:
    return f"{json.dumps(name, ensure_ascii=False)}:"


def _value(extra: str, name: str) -> str:
    if _UNSPELLABLE.search(name):
        pattern = "[{,] ?" + re.escape(_label(name)) + r' ?"([^"\\]*(?:\\.[^"\\]*)*)"'
        return f"coalesce(regexp_extract({extra}, {sql.text(pattern)}, 1), '')"
    path = sql.text(f'$."{name}"')
    return f"coalesce(json_extract_string({extra}, {path}), '')"
