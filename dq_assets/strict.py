"""The base of every part of a contract and of `dq.yaml`, and the kinds of value that they share."""

from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic.json_schema import WithJsonSchema

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _iso_date(value: Any) -> Any:
    """Pydantic alone would read `20260801` as seconds since 1970."""
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f"`{value}` is not a date. Write it like 2026-08-01.") from None


_SCALAR = ["string", "number", "boolean", "null"]
ONE_OR_MORE = WithJsonSchema({"anyOf": [{"type": "array", "items": {"type": _SCALAR}}, {"type": _SCALAR}]})

Texts = Annotated[list[str], BeforeValidator(listed), ONE_OR_MORE]
Day = Annotated[date, BeforeValidator(_iso_date)]


class Strict(BaseModel):
    # Most models are only parts of others, so a validator for each would just slow every command's start.
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )
