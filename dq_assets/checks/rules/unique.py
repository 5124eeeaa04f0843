"""`<column>.unique`: rows of one day that share a value. Deduplication finds them."""

from collections.abc import Iterator

from pydantic import Field

from dq_assets.checks.check import CONSUMERS, PRODUCER, Effect
from dq_assets.checks.rule import ColumnRule
from dq_assets.engines import sql
from dq_assets.strict import Strict


class Unique(ColumnRule["Unique.Keys"]):
    key, rank = "unique", 200

    class Keys(Strict):
        unique: bool = Field(default=False, description="No two of a day's deduplicated rows share a value")

    @classmethod
    def demand(cls, column: Keys) -> str | None:
        return "unique within the day" if column.unique else None

    @property
    def value(self) -> str:
        return sql.comparable(super().value, self.spec.kind)

    @classmethod
    def effects(cls, key: str, old: Keys, new: Keys) -> Iterator[Effect]:
        yield Effect(PRODUCER, "Repeats now fail.") if new.unique else Effect(CONSUMERS, "Values may repeat.")
