"""Walking a feed's days in order through the product's own checks, as the gate does."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from dq_assets.checks import active, compare
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.checks.day.repeated import Repeated
from dq_assets.checks.verdict import apply_policy, holding
from dq_assets.contract import Contract
from dq_assets.findings import Finding

UNSCORED_DAYS = 28
HISTORY_DAYS = 400


@dataclass(frozen=True)
class Step:
    """An untouched day, with the history that it met."""

    contract: Contract
    day: date
    profile: Profile
    history: list[PastDay]
    findings: list[Finding]

    @classmethod
    def of(cls, contract: Contract, day: date, profile: Profile, history: list[PastDay]) -> "Step":
        return cls(contract, day, profile, history, _judge(contract, day, profile, history))

    @property
    def history_after(self) -> list[PastDay]:
        own = PastDay(self.day, self.profile.after(self.findings), "held" if self.held_by else "accepted")
        return [*self.history, own][-HISTORY_DAYS:]

    @property
    def held_by(self) -> list[str]:
        return holding(self.findings)

    def instead(self, profile: Profile) -> list[Finding]:
        """The findings had the day been this. A planted day never enters the history."""
        return _judge(self.contract, self.day, profile, self.history)


def walk(contract: Contract, profiles: dict[date, Profile]) -> Iterator[Step]:
    """Nobody attends, so a held day stays out of the baseline for good."""
    history: list[PastDay] = []
    for index, (day, profile) in enumerate(sorted(profiles.items())):
        step = Step.of(contract, day, profile, history)
        if index >= UNSCORED_DAYS:
            yield step
        history = step.history_after


def rate(outcomes: list[bool]) -> str:
    return f"{sum(outcomes) / len(outcomes):.1%}" if outcomes else "–"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """In Markdown, as docs/detection.md holds it."""
    print("\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), end="\n\n")


def _judge(contract: Contract, day: date, profile: Profile, history: list[PastDay]) -> list[Finding]:
    findings = compare(contract, day, profile, history)
    if profile.echoes:
        comparison = Comparison.of(contract, day, profile, history)
        findings += filter(None, [check.redated(comparison) for check in active(contract, Repeated)])
    return apply_policy(contract, findings, "Only the day checks are measured.")
