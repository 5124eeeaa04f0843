"""One difference between two contracts, and whom it breaks."""

from dataclasses import dataclass
from typing import Any

from dq_assets.authoring.yaml_text import flow

Parties = tuple[str, ...]
SAFE: Parties = ()
PRODUCER: Parties = ("producer",)
CONSUMERS: Parties = ("consumers",)
BOTH = PRODUCER + CONSUMERS


@dataclass(frozen=True)
class Change:
    where: str
    what: str
    breaks: Parties = SAFE
    note: str = ""

    @property
    def label(self) -> str:
        parties = " and ".join("the producer" if party == "producer" else party for party in self.breaks)
        return f"breaking for {parties}" if parties else "safe"

    def to_json(self) -> dict[str, Any]:
        return {"where": self.where, "change": self.what, "breaks": list(self.breaks), "note": self.note}


def shown(value: Any) -> str:
    return "nothing" if value in (None, [], {}) else flow(value)


def shift(old: Any, new: Any) -> str:
    return f"{shown(old)} -> {shown(new)}"
