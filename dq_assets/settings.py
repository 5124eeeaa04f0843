"""`dq.yaml`. A `${NAME}` stays as written until it is used, so its value is never printed or stored."""

import hashlib
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, field_validator, model_validator

from dq_assets.contract.document import Document
from dq_assets.engines.duck import DEFAULT_MEMORY_LIMIT
from dq_assets.strict import Strict, Texts

Event = Literal[
    "day_held",
    "rows_quarantined",
    "zero_rows",
    "delivery_missing",
    "warning",
    "day_recovered",
    "publish_failed",
    "files_unread",
]


class Channel(Strict):
    webhook: str | None = Field(default=None, repr=False)
    notify: str | None = Field(default=None, repr=False)
    events: list[Event] = Field(default=list(get_args(Event)), min_length=1)
    include_values: bool = False

    @model_validator(mode="before")
    @classmethod
    def _a_mapping(cls, value: Any) -> Any:
        """Pydantic's own message would quote the address."""
        if not isinstance(value, dict | cls):
            raise ValueError("Write `- webhook: URL` or `- notify: URL`.")
        return value

    @model_validator(mode="after")
    def _one_address(self) -> "Channel":
        if (self.webhook is None) == (self.notify is None):
            raise ValueError("Give either `webhook` or `notify`.")
        return self


class Target(Strict):
    """An entry of `publish`."""

    postgres: str | None = Field(default=None, min_length=1, repr=False)
    delta: str | None = Field(default=None, min_length=1, repr=False)
    schema_name: str = Field(default="public", alias="schema", min_length=1)
    feeds: Texts | None = Field(default=None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _a_mapping(cls, value: Any) -> Any:
        """Pydantic's own message would quote the address."""
        if not isinstance(value, dict | cls):
            raise ValueError("Write `- {postgres: URL, schema: NAME}` or `- {delta: FOLDER}`.")
        return value

    @model_validator(mode="after")
    def _one_address(self) -> "Target":
        if (self.postgres is None) == (self.delta is None):
            raise ValueError("Give either `postgres` or `delta`.")
        if self.delta and "schema_name" in self.model_fields_set:
            raise ValueError("`schema` is for `postgres`. Delta tables go in the folder that `delta` names.")
        return self

    @property
    def kind(self) -> str:
        return "postgres" if self.postgres else "delta"

    @property
    def address(self) -> str:
        """As it is written, with its variables."""
        return self.postgres or self.delta or ""

    @property
    def follower(self) -> str:
        """The name of its cursors in the ledger, which gives no address away."""
        facts = f"{self.kind} {self.address} {self.schema_name}"
        return f"publish:{hashlib.sha256(facts.encode()).hexdigest()[:12]}"

    def takes(self, feed: str) -> bool:
        return self.feeds is None or feed in self.feeds


class Spark(Strict):
    master: str = Field(min_length=1, repr=False)
    conf: dict[str, str] = Field(default_factory=dict, repr=False)


class Settings(Strict):
    state: str = ".dq"
    ledger: str | None = Field(default=None, repr=False)
    references: str = Field(default="references", repr=False)
    engine: Literal["duckdb", "spark"] = "duckdb"
    spark: Spark | None = None
    memory_limit: str = DEFAULT_MEMORY_LIMIT
    history_days: int = Field(default=30, ge=0, le=36_500)
    alerts: list[Channel] = Field(default_factory=list)
    publish: list[Target] = Field(default_factory=list)

    @field_validator("alerts", "publish", mode="before")
    @classmethod
    def _a_list(cls, value: Any) -> Any:
        return [] if value is None else value if isinstance(value, list) else [value]

    @field_validator("publish")
    @classmethod
    def _each_place_once(cls, targets: list[Target]) -> list[Target]:
        if len({target.follower for target in targets}) < len(targets):
            raise ValueError("Two entries name the same place. Make them one, with the `feeds` of both.")
        return targets

    @property
    def channel_labels(self) -> list[str]:
        """What people are told in place of the address of each entry of `alerts`."""
        kinds = ("webhook" if channel.webhook else "notify" for channel in self.alerts)
        return [f"{kind} (entry {position} of `alerts` in dq.yaml)" for position, kind in enumerate(kinds, start=1)]

    def label_of(self, target: Target) -> str:
        """What people are told in place of its address."""
        kind = "PostgreSQL" if target.postgres else "Delta"
        return f"{kind} (entry {self.publish.index(target) + 1} of `publish` in dq.yaml)"

    @model_validator(mode="after")
    def _spark_has_a_master(self) -> "Settings":
        if self.engine == "spark" and self.spark is None:
            raise ValueError('`engine: spark` needs a master. Add `spark: {master: "spark://HOST:7077"}`.')
        return self


def load_settings(root: Path) -> Settings:
    if not (root / "dq.yaml").exists():
        return Settings()
    document = Document.read(root / "dq.yaml", "dq.yaml")
    settings = document.validate(Settings)
    document.raise_mistakes()
    assert settings
    return settings
