"""The versions that erased rows had in a feed of updates. Without them, an earlier version would be current."""

from dataclasses import dataclass

from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.rows.erased import Erased, Mark, as_text, normal_form


@dataclass(frozen=True)
class Version:
    # What would erase every version of the row's key.
    key: Mark
    # The text of each of the version's columns.
    parts: tuple[str, ...]


def key_text(contract: Contract) -> str:
    """SQL for the key that all versions of a row share."""
    assert contract.updates
    return as_text(list(map(sql.name, contract.updates.key)), [contract.columns[n] for n in contract.updates.key])


def versions_of(engine: DuckEngine, erased: Erased, contract: Contract, rows: Relation) -> list[Version]:
    """`rows` are erased ones that passed. Those whose key is erased already are left out."""
    if not contract.updates:
        return []
    names, key, parts = contract.updates.key, key_text(contract), list(map(sql.name, contract.updates.version))
    found = engine.rows(f"""
        SELECT DISTINCT {normal_form(key)}, {", ".join(f"{part}::VARCHAR" for part in parts)} FROM {rows}
        WHERE {" AND ".join(f"({value}) IS NOT NULL" for value in [key, *parts])}
            AND NOT coalesce({erased.lists("cell", names, key)}, false)
    """)
    return [Version(erased.mark("cell", contract.name, names, text), tuple(version)) for text, *version in found]
