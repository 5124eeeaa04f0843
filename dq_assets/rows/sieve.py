"""Which of a contract's rows have an erased value. Stored rows and rows that have just been read face the same test."""

from collections.abc import Iterator
from dataclasses import dataclass

from dq_assets.contract import Contract
from dq_assets.contract.naming import fold
from dq_assets.engines import duck, sql
from dq_assets.engines.engine import Relation
from dq_assets.rows import columns
from dq_assets.rows.erased import Erased, as_text
from dq_assets.rows.lineage import Lineage

_BATCH = 5_000


@dataclass(frozen=True)
class Sieve:
    contract: Contract
    erased: Erased
    # SQL for a row with the value in its column, and for one whose values may have slipped into other columns.
    matches: str = "false"
    garbled: str = "_malformed IS NOT NULL"

    @classmethod
    def of(cls, erased: Erased, lineage: Lineage, contract: Contract) -> "Sieve":
        """`contract` is one of the lineage's. A column is followed through its renames."""
        matches, watched = ["false"], list[str]()
        for asked in erased.columns("cell"):
            found = [lineage.called(name, contract) for name in asked]
            if asked[1:]:
                key = [names[0] for names in found if names]
                texts = [_typed(contract, key)] if len(key) == len(asked) else []
            else:
                texts = [text for name in found[0] for text in (_typed(contract, [name]), columns.raw(name))]
                texts, watched = texts or [_extra(asked[0])], [*watched, *found[0]]
            matches += [erased.lists("cell", asked, text) for text in texts]
        tells = " OR ".join(["ends_with(rule, '.type')", *(f"starts_with(rule, {sql.text(f'{n}.')})" for n in watched)])
        garbled = f"_malformed IS NOT NULL OR len(list_filter(_failed, lambda rule: {tells})) > 0"
        return cls(contract, erased, " OR ".join(matches), garbled)

    def holding(
        self, connection: duck.Connection, rows: Relation, selected: str, tested: bool
    ) -> Iterator[tuple[object, ...]]:
        """Give `selected` for each garbled row that has a value anywhere in it. Rows that were not `tested` all are."""
        where = self.garbled if tested else "true"
        result = connection.execute(f"SELECT {columns.payload(self.contract)}, {selected} FROM {rows} WHERE {where}")
        while batch := result.fetchmany(_BATCH):
            if self.erased.is_in("\n".join(text for text, *_ in batch)):
                yield from (tuple(rest) for text, *rest in batch if self.erased.is_in(text))


def _typed(contract: Contract, names: list[str]) -> str:
    return as_text(list(map(sql.name, names)), [contract.columns[name] for name in names])


def _extra(name: str) -> str:
    """SQL for the value of a delivered column that the contract does not have."""
    alike = f"regexp_replace(lower(name), '[\\s_./-]', '', 'g') = {sql.text(fold(name))}"
    found = f"list_filter(json_keys(_extra), lambda name: {alike})[1]"
    return f"json_extract_string(_extra, '/' || replace(replace({found}, '~', '~0'), '/', '~1'))"
