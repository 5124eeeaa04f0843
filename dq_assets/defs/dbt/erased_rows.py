"""Which rows of one of dbt's tables have an erased value. No contract describes such a table."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from dq_assets.contract.naming import fold
from dq_assets.engines import duck, sql
from dq_assets.ledger.store import Store
from dq_assets.rows.erased import SHORTEST_TEXT

_BATCH = 5_000
# Order 100234 has nothing to do with customer 100234.
_SMALL_NUMBER = r"-?[0-9]{1,9}(\.[0-9]*)?"
_MOMENT = "TIMESTAMP WITH TIME ZONE"
_NO_WORDS = re.compile(r"BOOLEAN|DATE|TIME[\w ]*|INTERVAL|FLOAT|DOUBLE")


class ErasedRows:
    def __init__(self, store: Store, manifest: Mapping[str, Any]) -> None:
        self._erased, self._manifest = store.erasures.values(), manifest
        self._lineages = {feed: store.rows(feed, contract).lineage for feed, contract in store.contracts().items()}

    def condition(self, connection: duck.Connection, rows: str, schema: str, name: str) -> str:
        """SQL for a row with a value anywhere in it, or with one of any length in a column of the same name."""
        # One feed's `id` is not another's.
        feeds = feeds_of(self._manifest, schema, name) & self._lineages.keys() or self._lineages.keys()
        erased = replace(self._erased, marks=[mark for mark in self._erased.marks if mark.feed in ("", *feeds)])
        asked_for = {name for asked in erased.columns("cell") for name in self._spellings(asked[0], feeds)}
        texts, tests = dict[str, str](), ["false"]
        for column, kind, *_ in connection.execute(f"DESCRIBE FROM {rows}").fetchall():
            value = sql.name(column)
            text = texts[fold(column)] = f"{f'epoch_us({value})' if kind == _MOMENT else value}::VARCHAR"
            if _NO_WORDS.fullmatch(kind) or not any(mark.kind == "text" for mark in erased.marks):
                continue
            telling = f"strlen({text}) >= {SHORTEST_TEXT}"
            if not any(len(spelling) > 2 and spelling in fold(column) for spelling in asked_for):
                telling += f" AND NOT regexp_full_match({text}, '{_SMALL_NUMBER}')"
            result = connection.execute(f"SELECT DISTINCT {text} FROM {rows} WHERE {telling}")
            found = list[str]()
            while batch := [cell for (cell,) in result.fetchmany(_BATCH)]:
                found += filter(erased.is_in, batch) if erased.is_in("\n".join(batch)) else []
            tests += [f"{text} IN ({sql.texts(found)})"] if found else []
        for asked in erased.columns("cell"):
            if not asked[1:]:
                names = self._spellings(asked[0], feeds) & texts.keys()
                tests += [erased.lists("cell", asked, texts[spelling]) for spelling in names]
            elif all(fold(part) in texts for part in asked):
                key = " || chr(31) || ".join(f"coalesce({texts[fold(part)]}, '')" for part in asked)
                tests.append(erased.lists("cell", asked, key))
        return f"coalesce({' OR '.join(tests)}, false)"

    def _spellings(self, column: str, feeds: Collection[str]) -> set[str]:
        """A model may still have the name that a column had before it was renamed."""
        lineages = map(self._lineages.__getitem__, feeds)
        known = (name for lineage in lineages for old in lineage.contracts for name in lineage.called(column, old))
        return set(map(fold, [column, *known]))


def feeds_of(manifest: Mapping[str, Any], schema: str, name: str) -> set[str]:
    """The names of the feeds that a model is made from, as far as that can be told."""
    nodes, parents = manifest.get("nodes", {}), manifest.get("parent_map", {})
    waiting = [key for key, node in nodes.items() if (node["schema"], node["alias"]) == (schema, name)]
    seen = set[str]()
    while waiting:
        seen.add(key := waiting.pop())
        waiting += set(parents.get(key, [])) - seen
    # A source's key ends with its table's name, and on DuckDB a model may name a view without source().
    code = " ".join(nodes[key].get("raw_code", "") if key in nodes else key for key in seen)
    return set(re.findall(r"\b(?:raw|deduplicated|accepted|current|quarantined|duplicates|held)_(\w+)", code))
