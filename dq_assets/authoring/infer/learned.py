"""What the samples have shown about a feed."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from dq_assets.authoring.infer.feed_kinds import Key
from dq_assets.authoring.infer.times import Times
from dq_assets.contract import Contract


@dataclass
class Study:
    files: int = 0
    rows: int = 0
    dated: bool = False
    delivery: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    key: Key | None = None
    times: Times = field(default_factory=lambda: Times(None, None, None))
    shares: list[str] = field(default_factory=list)
    # Any entry lets the turn of the year be quiet, which samples seldom show.
    holidays: list[str] = field(default_factory=lambda: ["12-25"])
    on_failure: dict[str, str] = field(default_factory=dict)
    # For each day, how many of its rows would be published though an earlier file has them too.
    doubled: dict[date, int] = field(default_factory=dict)
    # What to say if no manifest proves the files whole either.
    unprovable: list[str] = field(default_factory=list)
    # What the user should hear at once, and not only find in a comment.
    doubts: list[str] = field(default_factory=list)
    # Words for null on lines that were left out of the samples.
    null_words: set[str] = field(default_factory=set)

    def contract(self) -> Contract:
        return Contract.model_validate({"name": "sample", "delivery": self.delivery, "columns": self.columns})
