"""The contract's own `rules`: conditions in SQL, each under the name that the user gave it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from pydantic import Field

from dq_assets.checks.rule import Row, Rule
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


class Condition(Strict):
    name: str = Field(min_length=1)
    sql: str = Field(min_length=1, description="SQL over one row. False fails; null passes")
    description: str | None = None


class OwnRule(Rule["OwnRule.Keys"]):
    key, rank = "rules", 30

    class Keys(Strict):
        rules: list[Condition] = []

    def __init__(self, contract: "Contract", condition: Condition) -> None:
        super().__init__(contract, condition.description or f"Every row must satisfy {condition.sql}")
        self.name, self.sql, self.definition = condition.name, condition.sql, " ".join(condition.sql.split())

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        return (cls(contract, condition) for condition in contract.rules)

    def fails(self, row: Row) -> str:
        """A row on which the SQL raises an error fails. One that is already set aside for a type is not asked."""
        asked = (f" AND NOT ({row.unreadable(name)})" for name in self.reads(row) if row.sets_unreadable_aside(name))
        return f"coalesce(TRY(({self.sql}\n) IS FALSE), true){''.join(asked)}"

    def reads(self, row: Row) -> list[str]:
        return row.columns_in(self.sql)
