"""`<column>.leading_zeros`: an integer that is written like a code, whose zeros its type would lose."""

from pydantic import Field

from dq_assets.checks.rule import ColumnRule, Row
from dq_assets.strict import Strict


class LeadingZeros(ColumnRule["LeadingZeros.Keys"]):
    key, rank = "leading_zeros", 6
    types = ("integer",), "integers"

    class Keys(Strict):
        leading_zeros: bool = Field(default=True, description="false: a value such as 02134 fails, and is not 2134")

    @classmethod
    def demand(cls, column: Keys) -> str | None:
        return None if column.leading_zeros else "written without a zero in front"

    def fails(self, row: Row) -> str:
        text = row.spelling(self.column)
        # A value that a person has corrected is no longer the one that was delivered.
        return f"CASE WHEN regexp_matches({text}, '^ *0[0-9]+ *$') THEN TRY_CAST({text} AS BIGINT) = {self.value} END"

    def advice(self, found: list[str]) -> str:
        return (
            "If the zero belongs to a code, make the column a `string`. If it only pads a number, remove"
            " `leading_zeros`. Then replay the day."
        )
