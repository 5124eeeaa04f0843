"""What the gate says about a day: findings, counts and the verdict."""

from dataclasses import asdict, dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Any, Literal

Outcome = Literal["passed", "failed", "skipped"]
Action = Literal["hold", "quarantine", "warn", "ignore"]
Verdict = Literal["accepted", "held", "missing"]


@dataclass(frozen=True)
class Finding:
    """One check's outcome, with its evidence.

    A check leaves `action` at "hold" to mean "whatever the contract says", or sets "warn" for a failure
    too mild to hold a day. `apply_policy` then fills in the real action.
    """

    check: str
    outcome: Outcome
    message: str
    action: Action = "hold"
    # JSON values that plot or explain, such as `observed`, `expected`, `lower` and `upper`. No row values.
    evidence: dict[str, Any] = field(default_factory=dict)
    # Failing rows as delivered, each with `_file` and `_line`.
    samples: list[dict[str, Any]] = field(default_factory=list)
    # Where `message` quotes a producer's values: the same without them, for alerts that leave the machine.
    redacted: str | None = None

    @property
    def holds(self) -> bool:
        return self.outcome == "failed" and self.action == "hold"

    def without_values(self) -> "Finding":
        numbers = {key: value for key, value in self.evidence.items() if isinstance(value, int | float)}
        return replace(self, message=self.redacted or self.message, evidence=numbers, samples=[])

    def to_json(self) -> dict[str, Any]:
        core = {"check": self.check, "outcome": self.outcome, "action": self.action, "message": self.message}
        return core | {key: value for key, value in [("evidence", self.evidence), ("samples", self.samples)] if value}


def passed(check: str, message: str, **evidence: Any) -> Finding:
    return Finding(check, "passed", message, evidence=evidence)


def failed(check: str, message: str, **evidence: Any) -> Finding:
    return Finding(check, "failed", message, evidence=evidence)


def warned(check: str, message: str, **evidence: Any) -> Finding:
    """A failure that only warns, even where the check can hold."""
    return Finding(check, "failed", message, action="warn", evidence=evidence)


def skipped(check: str, reason: str) -> Finding:
    return Finding(check, "skipped", reason)


@dataclass(frozen=True)
class Counts:
    delivered: int = 0
    accepted: int = 0
    duplicates: int = 0
    quarantined: int = 0
    held: int = 0
    # Taken out by `dq erase`, or kept out since.
    erased: int = 0

    @property
    def stored(self) -> int:
        return self.delivered - self.erased

    @property
    def deduplicated(self) -> int:
        return self.stored - self.duplicates

    def under(self, verdict: Verdict) -> "Counts":
        """The passing rows count as held until the verdict accepts them."""
        return replace(self, accepted=self.held, held=0) if verdict == "accepted" else self

    @property
    def balanced(self) -> bool:
        return self.stored == self.accepted + self.duplicates + self.quarantined + self.held


@dataclass(frozen=True)
class DayReport:
    """Where a day stands: its latest attempt, and how many of its rows are published."""

    feed: str
    day: date
    verdict: Verdict
    counts: Counts = Counts()
    published: int = 0
    findings: list[Finding] = field(default_factory=list)
    # The latest attempt's number, and the published one's. None where there is none.
    attempt: int | None = None
    published_attempt: int | None = None
    # What made the latest attempt, such as run or replay.
    kind: str = ""

    @property
    def failures(self) -> list[Finding]:
        """Failed findings, those that hold first and warnings last."""
        order = ["hold", "quarantine", "warn", "ignore"]
        return sorted((f for f in self.findings if f.outcome == "failed"), key=lambda f: order.index(f.action))

    @property
    def released(self) -> bool:
        """Whether a person has overruled a check that would hold the day."""
        return self.verdict == "accepted" and any(finding.holds for finding in self.findings)

    def without_values(self) -> "DayReport":
        """Counts and rule names alone, for what leaves the machine."""
        return replace(self, findings=[finding.without_values() for finding in self.findings])

    def to_json(self) -> dict[str, Any]:
        return {
            "feed": self.feed,
            "day": self.day.isoformat(),
            "verdict": self.verdict,
            **asdict(self.counts),
            "published": self.published,
            "attempt": self.attempt,
            "findings": [finding.to_json() for finding in self.findings],
        }


def plural(count: int, noun: str) -> str:
    """`1 row`, `2,854 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def portion(part: int, whole: int) -> str:
    """`87 of 2,900 rows (3.0%)`. A share that would round to 0.0% or 100.0% is left to the counts."""
    share = part / whole if whole else 0
    return f"{part:,} of {plural(whole, 'row')}" + (f" ({share:.1%})" if 0.001 <= share <= 0.999 else "")


def figure(value: float, digits: int = 10) -> str:
    """`12,480.5`, `0.0312`. A number is rounded to its first `digits`, and has an exponent only if it is extreme."""
    rounded = Decimal(f"{value + 0.0:.{digits}g}")
    return f"{rounded:,f}" if abs(rounded.adjusted()) < 16 else f"{value:.4g}"
