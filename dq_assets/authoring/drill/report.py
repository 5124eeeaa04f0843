"""What a drill found."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from dq_assets.authoring.drill.defect import Defect
from dq_assets.authoring.drill.remedies import Remedy
from dq_assets.authoring.drill.trial import Outcome


@dataclass(frozen=True)
class Suggestion:
    """A remedy that stopped the defect when it was planted again, and let the clean day through."""

    remedy: Remedy
    outcome: Outcome
    # Earlier accepted days that it would have held, and how many were tried.
    earlier_holds: list[date]
    days: int

    def to_json(self) -> dict[str, Any]:
        line = {"line": "\n".join(self.remedy.lines), "under": self.remedy.under, "checks": checks(self.outcome)}
        return line | {"accepted_days_held": list(map(str, self.earlier_holds)), "accepted_days": self.days}


@dataclass(frozen=True)
class Drilled:
    defect: Defect
    # None where the defect cannot apply.
    outcome: Outcome | None = None
    suggestion: Suggestion | None = None

    @property
    def result(self) -> str:
        return self.outcome.result if self.outcome else "not_applicable"

    def to_json(self) -> dict[str, Any]:
        defect, outcome = self.defect, self.outcome
        about = {"defect": defect.kind, "description": defect.description, "column": defect.column}
        if outcome is None:
            return about | {"result": self.result, "reason": defect.inapplicable}
        return about | {
            "result": self.result,
            "checks": checks(outcome),
            "day_held": outcome.day_held,
            "bad_rows_published": outcome.bad_published,
            "good_rows_held": outcome.good_held,
            "rows_never_arrived": outcome.never_arrived,
            "suggestion": self.suggestion and self.suggestion.to_json(),
        }


@dataclass(frozen=True)
class Sensitivity:
    """The smallest loss that `volume` holds the day for."""

    rows: int | None
    share: float | None
    message: str


@dataclass(frozen=True)
class Report:
    feed: str
    day: date
    rows: int
    baseline_days: int
    defects: list[Drilled]
    smallest_loss: Sensitivity

    def count(self, result: str) -> int:
        return sum(drilled.result == result for drilled in self.defects)

    def to_json(self) -> dict[str, Any]:
        about = {"feed": self.feed, "day": self.day.isoformat(), "rows": self.rows, "baseline_days": self.baseline_days}
        return about | {"defects": [d.to_json() for d in self.defects], "smallest_loss": vars(self.smallest_loss)}


def checks(outcome: Outcome) -> list[str]:
    return [finding.check for finding in outcome.findings]
