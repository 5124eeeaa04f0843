"""`<column>.length`: a text that is too short or too long."""

import re
from collections.abc import Iterator

from pydantic import Field

from dq_assets.checks.bounds import between, moved, outside
from dq_assets.checks.check import Effect
from dq_assets.checks.rule import ColumnRule, Row
from dq_assets.strict import Strict


class Length(ColumnRule["Length.Keys"]):
    key, rank = "length", 5
    types = ("string",), "strings"
    odcs_options = {"min_length": "minLength", "max_length": "maxLength"}

    class Keys(Strict):
        min_length: int | None = Field(default=None, ge=0)
        max_length: int | None = Field(default=None, ge=0)

    @classmethod
    def demand(cls, column: Keys) -> str | None:
        bounds = between(column.min_length, column.max_length)
        return bounds and f"{bounds} characters long"

    def fails(self, row: Row) -> str:
        return outside(f"length({self.value})", self.keys.min_length, self.keys.max_length)

    def advice(self, found: list[str]) -> str:
        least = self.keys.min_length or 0
        if not (found and all(re.fullmatch("0|[1-9][0-9]*", text) and len(text) < least for text in found)):
            return ""
        return "They may have lost zeros in front, as codes do in a spreadsheet. If so, ask for the file again."

    @classmethod
    def mistakes(cls, column: Keys) -> Iterator[tuple[str, str]]:
        if column.max_length is not None and (column.min_length or 0) > column.max_length:
            yield "min_length", "`min_length` is above `max_length`, so no value could pass."

    @classmethod
    def effects(cls, key: str, old: Keys, new: Keys) -> Iterator[Effect]:
        yield moved(getattr(old, key), getattr(new, key), lower=key == "min_length")
