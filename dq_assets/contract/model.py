"""What a contract may say. Each rule and check adds its own keys; mistakes that span keys are in `consistency`."""

import hashlib
import re
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, field_validator, model_validator
from pydantic.json_schema import WithJsonSchema

from dq_assets import checks
from dq_assets.contract.delivery import Delivery
from dq_assets.contract.naming import names_an_id
from dq_assets.contract.source import Source
from dq_assets.errors import did_you_mean
from dq_assets.findings import Action
from dq_assets.sftp.address import without_password
from dq_assets.strict import Day, Strict, Texts

SQL_TYPES = {
    "string": "VARCHAR",
    "integer": "BIGINT",
    "number": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "datetime": "TIMESTAMPTZ",
    "json": "JSON",
}
MAX_COLUMNS = 2_000
INTEGER_DIGITS = 19


def identifier(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,99}", value):
        fixed = re.sub(r"[^A-Za-z0-9]+", "_", value).strip("_0123456789")[:100] or "my_feed"
        raise ValueError(f"`{value}` becomes part of view names, so use letters, digits and `_`. Try `{fixed}`.")
    return value


if TYPE_CHECKING:
    from dq_assets.checks.day import freshness, metric, quarantine_rate, share, volume
    from dq_assets.checks.rules import allowed, length, not_null, own, pattern, range, reconcile, references, unique

    # A check needs a line here only if code outside its own file reads its keys.
    class _RuleKeys(
        not_null.NotNull.Keys,
        unique.Unique.Keys,
        allowed.Allowed.Keys,
        range.Range.Keys,
        length.Length.Keys,
        pattern.Pattern.Keys,
    ): ...

    class _CheckKeys(
        references.References.Keys,
        own.OwnRule.Keys,
        reconcile.Reconcile.Keys,
        freshness.Freshness.Keys,
        volume.Volume.Keys,
        share.Share.Keys,
        metric.Metric.Keys,
        quarantine_rate.QuarantineRate.Keys,
    ): ...
else:
    _RuleKeys, _CheckKeys = (
        type("Keys", tuple(kind.Keys for kind in reversed(kinds) if kind.Keys is not Strict), {"__module__": __name__})
        for kinds in (checks.column_rules(), checks.feed_checks())
    )


class Column(_RuleKeys):
    type: str = Field(
        default="string",
        description="string, integer, number, decimal(p,s), boolean, date, datetime or json",
        json_schema_extra={"anyOf": [{"enum": [*SQL_TYPES]}, {"type": "string", "pattern": r"^decimal\("}]},
    )
    format: Texts = Field(default=[], description="strptime formats, or epoch, epoch_ms, epoch_us, epoch_ns or excel")
    years_from: int | None = Field(
        default=None, ge=1, le=9900, description="The first of the hundred years that a two-digit year can mean"
    )
    currency: str | None = Field(
        default=None, description="The sign or code that may stand beside a number, such as $ or EUR"
    )
    null_values: Texts | None = Field(
        default=None, description="For a string: the texts that mean null, in place of `delivery.null_values`"
    )
    aliases: Texts = Field(default=[], description="Other names that the producer uses for this column")
    since: Day | None = Field(default=None, description="The first day that must have this column")
    filled_with: Literal["day"] | None = Field(
        default=None, description="For a date that is in no file: every row gets the day of its delivery"
    )
    sensitive: bool = Field(default=False, description="Its values are in the views, and in no message or sample")
    description: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _type_alone(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else {} if value is None else value

    @field_validator("type")
    @classmethod
    def _known_type(cls, value: str) -> str:
        if digits := re.fullmatch(r"decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)", value):
            precision, scale = map(int, digits.groups())
            if not (1 <= precision <= 38 and scale <= precision):
                raise ValueError("decimal(p,s) takes 1 to 38 digits in all (p), s of them after the point.")
            return f"decimal({precision},{scale})"
        if value.startswith("decimal"):
            raise ValueError('Give the digits, and quote them inside braces: {type: "decimal(12,2)"}.')
        if value not in SQL_TYPES:
            usual = {"int": "integer", "bigint": "integer", "float": "number", "double": "number", "text": "string"}
            usual |= {"varchar": "string", "str": "string", "timestamp": "datetime", "bool": "boolean"}
            hint = did_you_mean(usual.get(value.lower(), value), [*SQL_TYPES, "decimal(p,s)"])
            raise ValueError(f"`{value}` is not a type.{hint}")
        return value

    @field_validator("currency")
    @classmethod
    def _sign_or_code(cls, value: str | None) -> str | None:
        if value is not None and not (re.fullmatch(r"[^-+−(),.\d\s]{1,8}\.?", value) and value.isprintable()):
            raise ValueError('Give one sign or code, such as "$" or EUR.')
        return value

    @property
    def kind(self) -> str:
        """The type without a decimal's digits."""
        return self.type.partition("(")[0]

    @property
    def sql_type(self) -> str:
        return SQL_TYPES.get(self.type, self.type.upper())

    @property
    def digits(self) -> tuple[int, int]:
        """Of an integer or a decimal: before the point, and after it."""
        precision, scale = map(int, re.findall(r"\d+", self.type) or [INTEGER_DIGITS, 0])
        return precision - scale, scale

    @property
    def numeric(self) -> bool:
        return self.kind in ("integer", "number", "decimal")

    @property
    def temporal(self) -> bool:
        return self.kind in ("date", "datetime")

    def exists_on(self, day: date) -> bool:
        return self.since is None or day >= self.since

    def due(self, day: date) -> bool:
        """Whether that day's files must have the column."""
        return not self.filled_with and self.exists_on(day)


IfDropped = Annotated[
    Literal["hold", "discard", "keep"],
    Field(description="What to do when a published row drops out of the middle of an export of several days"),
]


class Deduplicate(Strict):
    key: Texts = Field(min_length=1)
    lookback_days: Annotated[int | None, WithJsonSchema({"anyOf": [{"const": "all"}, {"type": "integer"}]})] = Field(
        default=None, description="all (the default), a number of days, or 0 for snapshots"
    )
    within_file: Literal["drop", "quarantine"] = Field(
        default="drop", description="What becomes of a row that equals another of its own file"
    )
    ask_if_resent: bool = Field(
        default=False, description="With lookback_days: 0, hold a day that has earlier rows again and is no snapshot"
    )
    dropped: IfDropped = "hold"

    @field_validator("lookback_days", mode="before")
    @classmethod
    def _all_or_days(cls, value: Any) -> Any:
        if value in ("all", None):
            return None
        if not re.fullmatch(r"[0-9]{1,5}", str(value)):
            raise ValueError("Write `all`, a number of days, or 0 for daily snapshots.")
        return value


class Updates(Strict):
    key: Texts = Field(min_length=1)
    version: Texts = Field(min_length=1, description="A number or a time that rises with each change, or several")
    deleted: str | None = Field(default=None, min_length=1, description="SQL that is true for a version that deletes")
    dropped: IfDropped = "hold"


class Snapshots(Strict):
    key: Texts = Field(min_length=1)
    max_lost: float | None = Field(
        default=None, ge=0, le=1, description="The share of the keys that a day may lose. Default: learnt"
    )


class _Named(Strict):
    name: Annotated[str, AfterValidator(identifier)]


class Contract(_CheckKeys, _Named):
    version: str = "1.0"
    description: str | None = None
    owner: str | None = None
    delivery: Delivery = Delivery()
    columns: dict[str, Column] = Field(min_length=1, max_length=MAX_COLUMNS)
    deduplicate: Deduplicate | None = None
    updates: Updates | None = Field(default=None, description="For rows that come again when they change")
    snapshots: Snapshots | None = Field(default=None, description="For a whole table that comes each day")
    event_time: str | None = None
    arrival_time: str | None = None
    holidays: Texts = Field(default=[], description="Country codes, such as US or DE-BY, and dates")
    policy: Literal["auto", "block", "quarantine"] = "auto"
    on_failure: dict[str, Action] = {}
    retention_days: int | None = Field(
        default=None, ge=1, le=36_500, description="A day's rows and files go after so many days. Default: never"
    )
    source: Source | None = Field(default=None, description="Only for a feed that is pulled from an API")

    @property
    def key(self) -> list[str]:
        """The columns that two copies of a row share. In a feed of updates, the version is one of them."""
        if self.updates:
            return [*self.updates.key, *self.updates.version]
        keyed = self.snapshots or self.deduplicate
        return keyed.key if keyed else []

    @property
    def current(self) -> Updates | Snapshots | None:
        """What makes the view `current_<feed>`, if the feed has that."""
        return self.updates or self.snapshots

    @property
    def lookback_days(self) -> int | None:
        """For how many days an accepted key is remembered. None is for ever."""
        return self.deduplicate.lookback_days if self.deduplicate else None if self.updates else 0

    @property
    def of_snapshots(self) -> bool:
        """Whether each day delivers every key again."""
        return bool(self.key) and self.lookback_days == 0

    @property
    def dropped(self) -> IfDropped:
        """Each snapshot is published whole, and rows without a key cannot be followed from day to day."""
        keyed = self.deduplicate or self.updates
        return keyed.dropped if keyed and not self.of_snapshots else "keep"

    @property
    def free_text(self) -> dict[int, str]:
        """The string columns that have no rule of their own for what a value looks like, by position."""
        columns = enumerate(self.columns.items())
        return {at: name for at, (name, c) in columns if c.kind == "string" and not c.pattern and not c.allowed}

    @property
    def identifiers(self) -> set[str]:
        """The columns that tell rows apart, or that point at a row elsewhere."""
        referring = (name for reference in self.referential_integrity for name in reference.column)
        grouping = (name for rule in self.reconcile for name in rule.by)
        return {*self.key, *referring, *grouping, *(name for name, column in self.columns.items() if column.unique)}

    @property
    def sensitive(self) -> set[str]:
        return {name for name, column in self.columns.items() if column.sensitive}

    @property
    def currencies(self) -> dict[int, str]:
        """The `currency` of each column that has one, by its position."""
        return {at: column.currency for at, column in enumerate(self.columns.values()) if column.currency}

    @property
    def tables(self) -> set[str]:
        """The names of the reference tables and feeds that it points at, even by rules that are turned off."""
        referenced = {reference.references.table for reference in self.referential_integrity}
        return referenced | {rule.equals.table for rule in self.reconcile}

    @property
    def measures(self) -> list[str]:
        """The columns of numbers that seem to be no ids. The first column usually is one."""
        return [name for name, column in list(self.columns.items())[1:] if column.numeric and not names_an_id(name)]

    def nulls_of(self, column: Column) -> list[str]:
        return self.delivery.null_values if column.null_values is None else column.null_values

    @property
    def files_pattern(self) -> str:
        """As it may be shown: a password that was typed into it is hidden."""
        return without_password(self.delivery.files or f"landing/{self.name}/{{day}}/*")

    @property
    def manifest_pattern(self) -> str | None:
        if self.delivery.manifest == "none":
            return None
        return without_password(self.delivery.manifest or f"manifests/{self.name}/{{day}}.json")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.delivery.timezone)

    def end_of(self, day: date) -> datetime:
        return datetime.combine(day + timedelta(days=1), time(), self.zone)

    def looks_back_to(self, day: date) -> date:
        """The first day whose accepted keys make this day's rows duplicates."""
        days = self.lookback_days
        return date.min if days is None else day - timedelta(days=min(days, (day - date.min).days))

    def looks_ahead_to(self, day: date) -> date:
        """The last day whose rows this day's accepted keys make duplicates."""
        return date.max if self.lookback_days is None else day + min(day - self.looks_back_to(day), date.max - day)

    def kept_from(self, now: datetime | None = None) -> date:
        """The first day that is not too old to keep. This alone goes by the clock, so that a stopped feed expires."""
        today = (now or datetime.now(self.zone)).astimezone(self.zone).date()
        return today - timedelta(days=self.retention_days) if self.retention_days else date.min

    def covers(self, day: date) -> bool:
        return (self.delivery.start or day) <= day <= (self.delivery.end or day)

    def to_json(self) -> str:
        """What the ledger keeps. Defaults are spelled out, so that a release which changes one changes no history.

        `source` judges nothing, and someone may have typed a token into it.
        """
        return self.model_dump_json(exclude={"source"})

    @property
    def digest(self) -> str:
        """Changes with the contract's meaning, not with its comments or layout."""
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:16]
