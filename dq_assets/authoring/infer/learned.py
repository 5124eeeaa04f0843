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
    # Rows without a key that several files have: each file's day and how often it has one, and how many come just so.
    recurring: list[tuple[list[tuple[date, int]], int]] = field(default_factory=list)
    # What to say if no manifest proves the files whole either.
    unprovable: list[str] = field(default_factory=list)
    # What the user should hear at once, and not only find in a comment.
    doubts: list[str] = field(default_factory=list)
    # Words for null on lines that were left out of the samples.
    null_words: set[str] = field(default_factory=set)

    def doubled(self, published: set[date]) -> int:
        """How many rows of those days an earlier file of those days has too."""
        return sum(
            rows * sum([times for day, times in places if day in published][1:]) for places, rows in self.recurring
        )

    def contract(self) -> Contract:
        return Contract.model_validate({"name": "sample", "delivery": self.delivery, "columns": self.columns})
