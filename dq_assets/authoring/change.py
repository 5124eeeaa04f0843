"""One difference between two contracts, and whom it breaks."""

from dataclasses import dataclass
from typing import Any

from dq_assets.authoring.yaml_text import flow
from dq_assets.checks.check import CONSUMERS, PRODUCER, SAFE, Effect, Parties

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


def from_effect(where: str, old: Any, new: Any, effect: Effect) -> Change:
    """A change to a key, as the check that declares the key describes it."""
    what = " ".join(filter(None, [effect.what, shown(list(effect.values)) if effect.values else ""]))
    return Change(where, what or shift(old, new), effect.breaks, effect.note)
