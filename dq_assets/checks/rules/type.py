"""`<column>.type`: a value that cannot be read as the type of its column."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dq_assets.checks.rule import ColumnRule, Row
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Column, Contract


class Type(ColumnRule[Strict]):
    key, rank, waivable = "type", 1, False

    @classmethod
    def demand(cls, column: "Column") -> str | None:
        return {"string": "an id with all its digits", "integer": "an integer", "json": "JSON"}.get(
            column.type, f"a {column.type}"
        )

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        """Any text is a string, except an id that a spreadsheet has cut down to 4.00638E+12."""
        ids = contract.identifiers
        return (rule for rule in super().asked_by(contract) if rule.spec.kind != "string" or rule.column in ids)

    def fails(self, row: Row) -> str:
        return row.unreadable(self.column)

    def judges_deletions(self, row: Row) -> bool:
        """An unreadable value may be all that makes the row look like a deletion."""
        return True
