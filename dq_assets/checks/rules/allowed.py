"""`<column>.allowed`: a value that is not on the list."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from dq_assets.checks.check import CONSUMERS, PRODUCER, SAFE, Effect
from dq_assets.checks.rule import ColumnRule, Row, typed_value, untyped_values
from dq_assets.engines import sql
from dq_assets.findings import UNLISTED
from dq_assets.strict import Strict, Texts

if TYPE_CHECKING:
    from dq_assets.contract import Column


class Allowed(ColumnRule["Allowed.Keys"]):
    key, rank = "allowed", 3
    types = ("string", "integer", "number", "decimal", "boolean", "date", "datetime"), "every type but json"

    class Keys(Strict):
        allowed: Annotated[Texts, Field(min_length=1)] | None = None

    @classmethod
    def demand(cls, column: "Column") -> str | None:
        values = column.allowed or []
        if values and column.sensitive:
            return f"one of {UNLISTED}"
        more = f" and {len(values) - 12} more" if len(values) > 12 else ""
        return f"one of {', '.join(values[:12])}{more}" if values else None

    def fails(self, row: Row) -> str:
        listed = ", ".join(sql.comparable(self.literal(text), self.spec.kind) for text in self.keys.allowed or [])
        unlisted = f"{sql.comparable(self.value, self.spec.kind)} NOT IN ({listed})"
        # Most strings are listed just as they are written, which is quicker to see.
        as_written = f"CASE WHEN {self.value} IN ({listed}) THEN false ELSE {unlisted} END"
        return as_written if self.spec.kind == "string" else unlisted

    def advice(self, found: list[str]) -> str:
        if any(value != value.strip() and value.strip() in (self.keys.allowed or []) for value in found):
            return "An allowed value has spaces around it. Set `delivery.trim: true` and replay the day."
        return "If a value is legitimate, add it to `allowed` and replay the day."

    @classmethod
    def mistakes(cls, column: "Column") -> Iterator[tuple[str, str]]:
        return untyped_values(column, "allowed", column.allowed or [])

    @classmethod
    def effects(cls, key: str, old: "Column", new: "Column") -> Iterator[Effect]:
        before, after = ({typed_value(c, text): text for text in c.allowed or []} for c in (old, new))
        if not before:
            yield Effect(PRODUCER, "Rows with any other value fail.", "now only", new.allowed or [])
        elif not after:
            yield Effect(CONSUMERS, "Any value may appear.", "removed")
        else:
            if added := [text for value, text in after.items() if value not in before]:
                yield Effect(SAFE, "Consumers: handle it wherever values are listed.", "now allows", added)
            if removed := [text for value, text in before.items() if value not in after]:
                yield Effect(PRODUCER, "Rows that have it fail.", "no longer allows", removed)
