"""`dq.yaml`. A `${NAME}` stays as written until it is used, so its value is never printed or stored."""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, field_validator, model_validator

from dq_assets.contract.document import Document
from dq_assets.engines.duck import DEFAULT_MEMORY_LIMIT
from dq_assets.strict import Strict

Event = Literal["day_held", "rows_quarantined", "zero_rows", "delivery_missing", "warning", "day_recovered"]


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


class Spark(Strict):
    master: str = Field(min_length=1, repr=False)
    conf: dict[str, str] = Field(default_factory=dict, repr=False)


class Settings(Strict):
    state: str = ".dq"
    ledger: str | None = Field(default=None, repr=False)
    references: str = "references"
    engine: Literal["duckdb", "spark"] = "duckdb"
    spark: Spark | None = None
    memory_limit: str = DEFAULT_MEMORY_LIMIT
    history_days: int = Field(default=30, ge=0, le=36_500)
    alerts: list[Channel] = Field(default_factory=list)

    @field_validator("alerts", mode="before")
    @classmethod
    def _a_list(cls, value: Any) -> Any:
        return [] if value is None else value if isinstance(value, list) else [value]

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
