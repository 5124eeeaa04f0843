"""Telling two files' rows apart by the columns that the contract does not have."""

import json
import re
from collections import Counter
from collections.abc import Mapping

from dq_assets.contract.naming import names_the_sending
from dq_assets.engines import sql
from dq_assets.readers.model import Loaded

MOST_COLUMNS = 200
# No JSON path that both engines read can spell these.
_UNSPELLABLE = re.compile(r"""["'\\*?]""")


def differ_outside(loaded: Mapping[str, Loaded], same_day: bool) -> str:
    """Give SQL for whether `mine` and `other` differ in such a column that both have, or "" if there is none.

    `mine` is from one of the `loaded` files. A stamp of the sending does not count, nor does one of `ignore_columns`.
    """
    files = Counter(name for file in loaded.values() for name in set(file.extra))
    names = sorted(name for name in files if not (names_the_sending(name) or _UNSPELLABLE.search(name)))
    tests = []
    for name in names[:MOST_COLUMNS]:
        key, path = sql.text(f"{json.dumps(name, ensure_ascii=False)}:"), sql.text(f'$."{name}"')
        mine, other = (f"coalesce(json_extract_string({table}._extra, {path}), '')" for table in ("mine", "other"))
        # An empty cell differs from a value, and a column that its file lacks does not.
        unsure = ["mine", "other"] if files[name] < len(loaded) else [] if same_day else ["other"]
        tests.append(" AND ".join([*(f"contains({table}._extra, {key})" for table in unsure), f"{mine} <> {other}"]))
    return " OR ".join(tests)
