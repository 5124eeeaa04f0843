"""The `delivery` part of a contract: where and when a feed's files land, and how they are written."""

import codecs
import re
from collections.abc import Callable
from datetime import date
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    SerializationInfo,
    field_validator,
    model_validator,
)

from dq_assets.contract.control_records import Footer, Preamble
from dq_assets.contract.day_pattern import DayPattern, fill_day
from dq_assets.errors import did_you_mean
from dq_assets.sftp import address
from dq_assets.strict import ONE_OR_MORE, WEEKDAYS, Day, Strict, Texts, listed
from dq_assets.variables import hidden

DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "colon": ":", "pipe": "|", "bar": "|", "space": " ", "tilde": "~"}


def _weekday(value: str) -> str:
    for weekday in WEEKDAYS:
        if len(value) >= 3 and weekday.startswith(value.lower()):
            return weekday
    raise ValueError(f"`{value}` is not a weekday. Write them like [mon, tue, wed].")


# Pass this as the `context` of `model_dump` to get the secrets that were typed into a contract.
WITH_SECRETS = {"secrets": True}


def _dumped_as(hide: Callable[[str], str]) -> PlainSerializer:
    def dump(value: str, info: SerializationInfo) -> str:
        return value if info.context == WITH_SECRETS else hide(value)

    return PlainSerializer(dump)


Location = Annotated[str, _dumped_as(address.without_password)]
Secrets = Annotated[list[Annotated[str, _dumped_as(hidden)]], BeforeValidator(listed), ONE_OR_MORE]


class Decrypt(Strict):
    key: Texts = Field(default=[], description="The file of your private PGP key, or several if it has changed")
    passphrase: Secrets = Field(default=[], repr=False, description='Of the key, such as "${PGP_PASSPHRASE}"')
    since: Day | None = Field(default=None, description="The first day that must be encrypted")

    @model_validator(mode="after")
    def _has_a_way_in(self) -> Self:
        if not (self.key or self.passphrase):
            raise ValueError("Give `key`, the file of your private key.")
        if any("\n" in key or "PRIVATE KEY" in key for key in self.key):
            raise ValueError("`key` is the path of a file. Do not put the key itself in a contract.")
        return self


class Delivery(Strict):
    start: Day | None = Field(default=None, description="The first day. Default: the first day found")
    end: Day | None = Field(default=None, description="The last day")
    files: Location | None = Field(default=None, repr=False, description="Default: landing/<feed>/{day}/*")
    manifest: Location | None = Field(
        default=None, repr=False, description="Default: manifests/<feed>/{day}.json. `none` if there is none"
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
    ignore_files: Texts = Field(
        default=[], description="Names of files that lie beside the feed's, and are no part of it. `*` is any text"
    )
    format: Literal["csv", "jsonl", "json", "parquet", "xlsx"] | None = None
    records: str | None = Field(
        default=None, min_length=1, description="The dotted path to the list of records in a JSON file's object"
    )
    outer_columns: Texts = Field(default=[], description="Paths beside `records` whose value each record gets")
    ignore_lines: Annotated[
        list[Literal["headers", "first_total", "subtotals", "averages", "balances", "headings"]],
        BeforeValidator(listed),
    ] = Field(
        default=[], description="Kinds of line that every file has and that are no rows. They are not quarantined"
    )
    delimiter: str | None = Field(default=None, description="Of any length. Default: a comma, semicolon, tab or bar")
    quote: str | None = Field(
        default=None, description="The character around a CSV field, or `none`. Default: a double quote"
    )
    escape: str | None = Field(
        default=None,
        description="What comes before a quote or delimiter that is text, or `none` if backslashes are text",
    )
    unquoted_escapes: bool | None = Field(
        default=None, description="Whether `escape` also counts outside quotes. Spark writes files in which it does not"
    )
    header: bool = Field(default=True, description="false: the fields come in the contract's order")
    preamble: Preamble | None = Field(default=None, description="A header record that starts each file and is no row")
    footer: Footer | None = Field(default=None, description="A trailer record or total that ends each file")
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    null_values: Texts = Field(default=[], description="Texts that mean null, besides an empty cell")
    trim: bool = Field(default=False, description="Take the spaces off both ends of strings")
    repeated_hour: Literal["first", "second"] | None = Field(
        default=None, description="Which instant a local time means when the clocks went back and it came twice"
    )
    sheet: str | None = None
    ignore_sheets: Texts = Field(default=[], description="Sheets that are no part of the table. `*` is any text")
    ignore_columns: Texts = Field(
        default=[], description="Columns or JSON keys that the files have, and are not wanted"
    )
    member: str | None = Field(
        default=None, min_length=1, description="The feed's files within a zip or tar, such as orders*.csv"
    )
    decrypt: Decrypt | None = Field(default=None, description="For files that are encrypted with PGP")

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy that is sent to a Spark executor has no secrets."""
        return Delivery.model_validate, (self.model_dump(),)

    @field_validator("member")
    @classmethod
    def _may_name_the_day(cls, value: str | None) -> str | None:
        if value and re.search("[{}]", fill_day(value, date.max)):
            raise ValueError("Braces can only spell the day, as in `{day}` or `{day:%Y%m%d}`.")
        return value

    def ignores(self, name: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in self.ignore_files)

    @property
    def has_control_records(self) -> bool:
        """Whether its files have a header record, or a trailer that says more than where the file ends."""
        return bool(self.preamble or (self.footer and self.footer.states_figures))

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
    def _written_out(cls, value: str | None) -> str | None:
        if value is None:
            return None
        value = "\t" if value.lower() == "tab" else value.replace(r"\t", "\t")
        if value.lower() in DELIMITER_NAMES:
            raise ValueError(f'Write the character itself: "{DELIMITER_NAMES[value.lower()]}".')
        if re.search(r"\\[xu0-9]", value):
            raise ValueError(r'Write a character by its code in double quotes, such as "\x01".')
        if not value or re.search("[\r\n\0\ud800-\udfff]", value):
            raise ValueError('Give the characters between two fields, such as ";", "\\t" or "|~|".')
        return value

    @field_validator("quote", "escape")
    @classmethod
    def _one_sign(cls, value: str | None, info: Any) -> str | None:
        if value is None or value.lower() == "none":
            return value and "none"
        if len(value) != 1 or (value.isascii() and value.isalnum()) or re.match("[ \t\r\n\0\ud800-\udfff]", value):
            example = """`"'"`""" if info.field_name == "quote" else r"`'\'`"
            raise ValueError(f"Give one character that is no letter, digit or space, such as {example}, or `none`.")
        return value

    @model_validator(mode="after")
    def _distinct_signs(self) -> Self:
        for key, sign in [("quote", self.quote or '"'), ("escape", self.escape)]:
            if sign and sign != "none" and sign in (self.delimiter or ""):
                raise ValueError(f"The `delimiter` has {sign} in it, which is the `{key}`. Change one of them.")
        return self

    @field_validator("files", "manifest")
    @classmethod
    def _names_the_day(cls, value: str | None, info: Any) -> str | None:
        if value is not None and (value, info.field_name) != ("none", "manifest"):
            if address.is_sftp(value) and not address.is_valid(value):
                raise ValueError(f"The URL has no host, or a port that is no number. {address.FORM}")
            DayPattern(address.without_password(value))
        return value
