"""The `delivery` part of a contract: where and when a feed's files land, and how they are written."""

import codecs
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from dq_assets.contract.day_pattern import DayPattern
from dq_assets.errors import did_you_mean
from dq_assets.strict import ONE_OR_MORE, Day, Strict, Texts, listed

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def _weekday(value: str) -> str:
    for weekday in WEEKDAYS:
        if len(value) >= 3 and weekday.startswith(value.lower()):
            return weekday
    raise ValueError(f"`{value}` is not a weekday. Write them like [mon, tue, wed].")


class Delivery(Strict):
    start: Day | None = Field(default=None, description="The first day. Default: the first day found")
    end: Day | None = Field(default=None, description="The last day")
    files: str | None = Field(default=None, description="Default: landing/<feed>/{day}/*")
    manifest: str | None = Field(
        default=None, description="Default: manifests/<feed>/{day}.json. `none` if there is none"
    )
    timezone: str = Field(default="UTC", description="Of days, and of times written without an offset")
    due_hours: float = Field(default=24, ge=0, le=24 * 366, description="A day is overdue this long after it ends")
    weekdays: Annotated[list[Annotated[str, AfterValidator(_weekday)]], BeforeValidator(listed), ONE_OR_MORE] = Field(
        default=WEEKDAYS, min_length=1, description="The days on which a delivery is expected"
    )
    allow_empty: bool = False
    later_files: Literal["add", "replace"] = Field(
        default="add", description="replace: the last file by name is the day, and earlier ones are only archived"
    )
    format: Literal["csv", "jsonl", "json", "parquet", "xlsx"] | None = None
    delimiter: str | None = None
    quote: str = Field(default='"', description="The character around a CSV field, or `none`")
    escape: str | None = Field(default=None, description="What comes before a quote inside a field. Default: a quote")
    header: bool = Field(default=True, description="false: the fields come in the contract's order")
    footer: str | None = Field(default=None, min_length=1, description="How a last line that is no row starts")
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    null_values: Texts = Field(default=[], description="Texts that mean null, besides an empty cell")
    trim: bool = Field(default=False, description="Take the spaces off both ends of strings")
    repeated_hour: Literal["first", "second"] | None = Field(
        default=None, description="Which instant a local time means when the clocks went back and it came twice"
    )
    sheet: str | None = None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, value: str) -> str:
        try:
            ZoneInfo(value)
        except (KeyError, ValueError, OSError):
            hint = did_you_mean(value, sorted(available_timezones())) or " Write it like Europe/Berlin."
            raise ValueError(f"`{value}` is not a time zone.{hint}") from None
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            "a".encode(value)
            codecs.getincrementaldecoder(value)
        except LookupError:
            raise ValueError(f"`{value}` is not an encoding. Usual ones are utf-8, cp1252 and latin-1.") from None
        return value

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = "\t" if value in ("tab", r"\t") else value
        if value is not None and (len(value) != 1 or value in '"\r\n'):
            raise ValueError('Give one character, such as ";" or "\\t".')
        return value

    @field_validator("files", "manifest")
    @classmethod
    def _names_the_day(cls, value: str | None, info: Any) -> str | None:
        if value is not None and (value, info.field_name) != ("none", "manifest"):
            DayPattern(value)
        return value
