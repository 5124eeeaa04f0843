"""`<column>.references`: a value that is not in a reference table, or in another feed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from pydantic import Field

from dq_assets.checks.rule import Row, Rule
from dq_assets.engines import sql
from dq_assets.strict import Strict, Texts

if TYPE_CHECKING:
    from dq_assets.contract import Contract


class Target(Strict):
    table: str = Field(pattern=r"^[^/\\]+$", description="A file in references/, without its ending, or another feed")
    column: Texts = Field(min_length=1)


class Reference(Strict):
    column: Texts = Field(min_length=1, description="One column, or a list for a composite reference")
    references: Target

    @property
    def check(self) -> str:
        return "+".join(self.column) + ".references"


class References(Rule["References.Keys"]):
    key, rank = "references", 10

    class Keys(Strict):
        referential_integrity: list[Reference] = []

    def __init__(self, contract: "Contract", reference: Reference) -> None:
        target = reference.references
        super().__init__(contract, f"{' and '.join(reference.column)} must be in {target.table}")
        self.name, self.reference, self.table = reference.check, reference, target.table
        self.definition = f"in {target.table} ({', '.join(target.column)})"

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        return (cls(contract, reference) for reference in contract.referential_integrity)

    @property
    def values(self) -> list[str]:
        """SQL for the row's side of the reference."""
        return [sql.comparable(sql.name(name), self.contract.columns[name].kind) for name in self.reference.column]

    def fails(self, row: Row) -> str:
        filled = " AND ".join(f"{sql.name(name)} IS NOT NULL" for name in self.reference.column)
        theirs = ", ".join(f"k{position}" for position in range(len(self.values)))
        filled += f" AND NOT {row.spared(self.reference.column)}"
        return f"{filled} AND ({', '.join(self.values)}) NOT IN (SELECT {theirs} FROM {row.referenced(self.name)})"

    def reads(self, row: Row) -> list[str]:
        return self.reference.column

    def judges_deletions(self, row: Row) -> bool:
        """A row is often deleted together with the one that it refers to."""
        return False

    def advice(self, found: list[str]) -> str:
        return "If the reference table is behind, update it and replay the day."
