"""`delivery.preamble` and `delivery.footer`: the header and trailer records that stand around a file's rows."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator
from pydantic.json_schema import WithJsonSchema

from dq_assets.strict import ONE_OR_MORE, Strict, listed

FieldNumber = Annotated[int, Field(ge=1, le=10_000)]
Included = Literal["preamble", "header", "footer"]
_ONE_OR_EACH = WithJsonSchema({"type": ["integer", "object"], "additionalProperties": {"type": "integer"}})


class ControlRecord(Strict):
    starts: str = Field(min_length=1, description="The record's first field, such as HDR or TRL")

    @model_validator(mode="before")
    @classmethod
    def _start_alone(cls, value: Any) -> Any:
        return {"starts": value} if isinstance(value, str) else value


class Preamble(ControlRecord):
    day: FieldNumber | None = Field(default=None, description="The field, from 1, that must be the file's day")
    format: str | None = Field(default=None, description="The strptime format of that field. Default: any usual one")

    @field_validator("format")
    @classmethod
    def _gives_a_day(cls, value: str | None) -> str | None:
        moment = datetime(2026, 3, 14, tzinfo=UTC)
        try:
            if value is None or datetime.strptime(moment.strftime(value), value).date() == moment.date():
                return value
        except (ValueError, re.error):
            pass
        raise ValueError('Give a strptime format with the year, month and day, such as "%d/%m/%Y".')

    @model_validator(mode="after")
    def _has_a_day(self) -> Self:
        if self.format and not self.day:
            raise ValueError("`format` is that of the field which `day` names. Add `day`.")
        return self


class Footer(ControlRecord):
    rows: FieldNumber | None = Field(default=None, description="The field, from 1, that counts the file's rows")
    rows_include: Annotated[list[Included], BeforeValidator(listed), ONE_OR_MORE] = Field(
        default=[], description="The lines that the producer counts beside the rows: preamble, header and footer"
    )
    sums: dict[str, FieldNumber] = Field(default={}, description="For each column, the field that has its total")
    implied_decimals: Annotated[dict[str, Annotated[int, Field(ge=1, le=18)]], _ONE_OR_EACH] = Field(
        default={}, description="2 if a total of 1250 means 12.50. One number, or one for each column"
    )

    @field_validator("implied_decimals", mode="before")
    @classmethod
    def _for_every_sum(cls, value: Any, info: Any) -> Any:
        return dict.fromkeys(info.data.get("sums") or [""], value) if isinstance(value, str | int) else value

    @field_validator("rows_include")
    @classmethod
    def _each_once(cls, value: list[Included]) -> list[Included]:
        return [line for line in get_args(Included) if line in value]

    @model_validator(mode="after")
    def _distinct_fields(self) -> Self:
        if self.rows in self.sums.values():
            raise ValueError(f"Field {self.rows} cannot be both the count and a total. Fields count from 1.")
        if not self.implied_decimals.keys() <= self.sums.keys():
            raise ValueError("`implied_decimals` is about the totals in `sums`. List the column there.")
        return self

    @property
    def states_figures(self) -> bool:
        return bool(self.rows or self.sums)
