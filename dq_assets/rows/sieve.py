"""Which of a contract's rows have an erased value. Stored rows and rows that have just been read face the same test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dq_assets.contract import Contract
from dq_assets.contract.naming import fold
from dq_assets.engines import duck, sql
from dq_assets.engines.engine import Relation
from dq_assets.rows import columns
from dq_assets.rows.erased import GONE, Erased, as_text
from dq_assets.rows.lineage import Lineage
from dq_assets.rows.spared import Tie

_BATCH = 5_000
_EXTRA_VALUES = "to_json(json_extract(_extra, '$.*'))"


@dataclass(frozen=True)
class Sieve:
    contract: Contract
    erased: Erased
    # SQL for each way in which a row can have a value in its column.
    tests: Sequence[str] = ()
    # SQL for a row whose values may have slipped into other columns.
    garbled: str = "_malformed IS NOT NULL"
    # How other rows depend on the ones that it takes out of a delivery.
    ties: Sequence[Tie] = ()

    @classmethod
    def of(cls, erased: Erased, lineage: Lineage, contract: Contract) -> "Sieve":
        """`contract` is one of the lineage's. A column is followed through its renames."""
        tests, watched = list[str](), list[str]()
        for asked in erased.columns("cell"):
            found = [lineage.called(name, contract) for name in asked]
            if asked[1:]:
                key = [names[0] for names in found if names]
                texts = [_typed(contract, key)] if len(key) == len(asked) else []
            else:
                texts = [text for name in found[0] for text in (_typed(contract, [name]), columns.raw(name))]
                texts, watched = texts or [_extra(asked[0])], [*watched, *found[0]]
            tests += [erased.lists("cell", asked, text) for text in texts]
        tells = " OR ".join(["ends_with(rule, '.type')", *(f"starts_with(rule, {sql.text(f'{n}.')})" for n in watched)])
        garbled = f"_malformed IS NOT NULL OR len(list_filter(_failed, lambda rule: {tells})) > 0"
        return cls(contract, erased, tests, garbled)

    def holding(
        self, connection: duck.Connection, rows: Relation, selected: str, tested: bool
    ) -> Iterator[tuple[object, ...]]:
        """Give `selected` for each garbled row that has a value anywhere in it. Rows that were not `tested` all are."""
        cells = [columns.as_delivered(self.contract, name) for name in self.contract.columns]
        record = f"concat_ws(' , ', _text, {', '.join(cells)}, ({_EXTRA_VALUES})::VARCHAR)"
        result = connection.execute(
            f"SELECT {record}, {selected} FROM {rows} WHERE {self.garbled if tested else 'true'}"
        )
        while batch := result.fetchmany(_BATCH):
            if self.erased.is_in("\n".join(text for text, *_ in batch)):
                yield from (tuple(rest) for text, *rest in batch if self.erased.is_in(text))

    def has_one_for_a_header(self, connection: duck.Connection, rows: Relation) -> bool:
        """Whether a value names a column of these rows, as when a file's first row was taken for its header."""
        names = connection.execute(f"SELECT DISTINCT unnest(json_keys(_extra)) FROM {rows}").fetchall()
        return self.erased.is_in("\n".join(name for (name,) in names))


def without_header(rows: Relation) -> Relation:
    """The rows keep the values of the columns that the contract does not have, and lose those columns' names."""
    unnamed = f"CASE WHEN _extra IS NOT NULL THEN json_object('{GONE}', {_EXTRA_VALUES})::VARCHAR END"
    return f"(SELECT * REPLACE ({unnamed} AS _extra) FROM {rows})"


def _typed(contract: Contract, names: list[str]) -> str:
    return as_text(list(map(sql.name, names)), [contract.columns[name] for name in names])


def _extra(name: str) -> str:
    """SQL for the value of a delivered column that the contract does not have."""
    alike = f"regexp_replace(lower(name), '[\\s_./-]', '', 'g') = {sql.text(fold(name))}"
    found = f"list_filter(json_keys(_extra), lambda name: {alike})[1]"
    return f"json_extract_string(_extra, '/' || replace(replace({found}, '~', '~0'), '/', '~1'))"
