"""`<column>.range`: a number, date or time outside `min` and `max`."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from dq_assets.checks.bounds import between, moved, outside
from dq_assets.checks.check import Effect
from dq_assets.checks.rule import ColumnRule, Row, typed_value, untyped_values
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Column


class Range(ColumnRule["Range.Keys"]):
    key, rank = "range", 4
    types = ("integer", "number", "decimal", "date", "datetime"), "numbers, dates and times; text has `min_length`"
    odcs_options = {"min": "minimum", "max": "maximum"}

    class Keys(Strict):
        min: str | None = None
        max: str | None = None

    @classmethod
    def demand(cls, column: Keys) -> str | None:
        return between(column.min, column.max)

    def fails(self, row: Row) -> str:
        low, high = (None if text is None else self.literal(text) for text in (self.keys.min, self.keys.max))
        return outside(self.value, low, high)

    @classmethod
    def mistakes(cls, column: "Column") -> Iterator[tuple[str, str]]:
        given = {key: text for key in ("min", "max") if (text := getattr(column, key)) is not None}
        wrong = [mistake for key, text in given.items() for mistake in untyped_values(column, key, [text])]
        yield from wrong
        values: list[Any] = [] if wrong else [typed_value(column, text) for text in given.values()]
        bounds = [value.replace(tzinfo=None) if isinstance(value, datetime) else value for value in values]
        if bounds != sorted(bounds):
            yield "min", "`min` is above `max`, so no value could pass."

    @classmethod
    def effects(cls, key: str, old: "Column", new: "Column") -> Iterator[Effect]:
        if (before := _bound(old, key)) != (after := _bound(new, key)):
            yield moved(before, after, lower=key == "min")


def _bound(column: "Column", key: str) -> Any:
    """A bound in a form that can be compared across a change of type."""
    value = None if (text := getattr(column, key)) is None else typed_value(column, text)
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime.fromisoformat(value.isoformat())
    return value.timestamp() if isinstance(value, datetime) and value.tzinfo else value
