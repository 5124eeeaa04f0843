"""The contract's `reconcile`: the rows of a group must add up to that group's total in another table."""

from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field
from pydantic.json_schema import WithJsonSchema

from dq_assets.checks.rule import Row, Rule
from dq_assets.checks.rules.references import Reference, Target
from dq_assets.engines import aggregates
from dq_assets.strict import Strict, Texts

if TYPE_CHECKING:
    from dq_assets.contract import Contract

# A floating-point value takes part as the decimal that its digits spell, to this many places.
FLOAT_PLACES = 9
FLOAT_AS = f"DECIMAL(38, {FLOAT_PLACES})"
# What pydantic writes for a decimal differs between its versions.
_TOLERANCE = {"anyOf": [{"type": "number", "minimum": 0}, {"type": "string"}]}


class Total(Strict):
    table: str = Field(pattern=r"^[^/\\]+$", description="A file in references/, without its ending, or another feed")
    column: str = Field(min_length=1, description="That table's column with each group's total")


class Reconciliation(Strict):
    name: str = Field(min_length=1)
    by: Texts = Field(min_length=1, description="The columns that make a group. The other table has them too")
    sql: str = Field(min_length=1, description="An aggregate over a group's passing rows, such as sum(amount)")
    equals: Total
    tolerance: Annotated[Decimal, WithJsonSchema(_TOLERANCE)] = Field(
        default=Decimal(0), ge=0, max_digits=38, decimal_places=18, description="The largest difference that passes"
    )
    description: str | None = None


class Reconcile(Rule["Reconcile.Keys"]):
    """It is applied last, to the rows that would otherwise be published, so the published rows of a group add up."""

    key, rank = "reconcile", 50

    class Keys(Strict):
        reconcile: list[Reconciliation] = []

    def __init__(self, contract: "Contract", spec: Reconciliation) -> None:
        within = f" to within {spec.tolerance.normalize():f}" if spec.tolerance else ""
        self.definition = (
            f"{' '.join(spec.sql.split())} for each {' and '.join(spec.by)} "
            f"must equal {spec.equals.table}.{spec.equals.column}{within}"
        )
        super().__init__(contract, spec.description or self.definition)
        self.name, self.spec, self.table = spec.name, spec, spec.equals.table
        self.reference = Reference(column=spec.by, references=Target(table=self.table, column=spec.by))

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        return (cls(contract, spec) for spec in contract.reconcile)

    @property
    def columns(self) -> list[str]:
        return aggregates.columns_of(self.spec.sql, self.spec.by, self.contract.columns)

    def reads(self, row: Row) -> list[str]:
        return self.columns

    def advice(self, found: list[str]) -> str:
        return (
            f"A group comes back when its rows or its total in {self.table} are corrected. "
            "If one of its rows fails another rule, settle that row first."
        )
