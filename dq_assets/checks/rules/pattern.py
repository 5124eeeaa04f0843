"""`<column>.pattern`: a text that does not match a regular expression."""

from collections.abc import Iterator
from dataclasses import replace

from pydantic import Field

from dq_assets.checks.check import Effect
from dq_assets.checks.rule import ColumnRule, Row
from dq_assets.engines import sql
from dq_assets.strict import Strict


class Pattern(ColumnRule["Pattern.Keys"]):
    key, rank = "pattern", 6
    types = ("string",), "strings"

    class Keys(Strict):
        pattern: str | None = Field(default=None, description="A regular expression (RE2) that the whole value matches")

    @classmethod
    def demand(cls, column: Keys) -> str | None:
        return None if column.pattern is None else f"a match for {column.pattern}"

    def fails(self, row: Row) -> str:
        return f"NOT regexp_full_match({self.value}, {sql.text(self.keys.pattern or '')})"

    @classmethod
    def effects(cls, key: str, old: Keys, new: Keys) -> Iterator[Effect]:
        for effect in super().effects(key, old, new):
            yield replace(effect, note="Two patterns cannot be compared; `dq backtest` can." * (len(effect.breaks) > 1))
