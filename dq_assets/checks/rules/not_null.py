"""`<column>.not_null`: a required value is empty."""

from collections.abc import Iterator

from dq_assets.checks.check import CONSUMERS, PRODUCER, Effect
from dq_assets.checks.rule import ColumnRule, Row
from dq_assets.strict import Strict


class NotNull(ColumnRule["NotNull.Keys"]):
    key, rank = "not_null", 2

    class Keys(Strict):
        nullable: bool = True

    @classmethod
    def demand(cls, column: Keys) -> str | None:
        return None if column.nullable else "filled"

    def fails(self, row: Row) -> str:
        empty = f"NOT {row.present(self.column)}"
        empty += f" AND _day >= DATE '{self.spec.since}'" if self.spec.since else ""
        return empty if row.sets_unreadable_aside(self.column) else f"{empty} OR {row.unreadable(self.column)}"

    @classmethod
    def effects(cls, key: str, old: Keys, new: Keys) -> Iterator[Effect]:
        yield Effect(CONSUMERS, "Nulls may appear.") if new.nullable else Effect(PRODUCER, "Nulls now fail.")
