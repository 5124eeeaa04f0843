"""`quarantine_rate`: so many rows fail that the others are suspect too."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from pydantic import Field

from dq_assets.checks.check import STRICTER, Day, DayCheck, Effect
from dq_assets.findings import Action, Finding, failed, passed, plural, portion
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


DEFAULT_LIMIT = 0.1
# Fewer failing rows than this say nothing about the rest of a small day. A limit that the user wrote has no such floor.
MIN_FAILING = 5


class QuarantineRate(DayCheck["QuarantineRate.Keys"]):
    key, rank, runs_on_part = "quarantine_rate", 1, True

    class Keys(Strict):
        max_quarantine_rate: float | None = Field(
            default=None, ge=0, le=1, description="Default: 0.1, once at least five rows fail"
        )

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        yield cls(contract, f"At most {_limit(contract) * 100:g}% of the rows fail")

    @property
    def action(self) -> Action:
        off = self.contract.policy == "quarantine" and self.name not in self.contract.on_failure
        return "ignore" if off else super().action

    def judge(self, day: Day) -> Finding:
        failing, rows = day.counts.quarantined - day.taken_back, day.counts.deduplicated + day.counts.erased
        limit = _limit(self.keys)
        floor = MIN_FAILING if self.keys.max_quarantine_rate is None else 0
        seen = f"{portion(failing, rows)} failed a rule; the limit is {limit * 100:g}%"
        evidence = {"observed": failing / rows, "upper": limit}
        if failing == rows:
            advice = "Ask for the day again, or mend the contract."
            return failed(self.name, f"All {plural(rows, 'row')} failed a rule.", f" {advice}", **evidence)
        if failing / rows > limit and failing >= floor:
            advice = (
                "The cause may have touched the other rows too. Ask for the day again, or release it if they are sound."
            )
            return failed(self.name, f"{seen}.", f" {advice}", **evidence)
        few = f", from {MIN_FAILING} rows up" if failing / rows > limit else ""
        return passed(self.name, f"{seen}{few}.", **evidence)

    @classmethod
    def effects(cls, key: str, old: Keys, new: Keys) -> Iterator[Effect]:
        loses_floor = old.max_quarantine_rate is None and _limit(new) == _limit(old)
        yield STRICTER if _limit(new) < _limit(old) or loses_floor else Effect()


def _limit(keys: QuarantineRate.Keys) -> float:
    return DEFAULT_LIMIT if keys.max_quarantine_rate is None else keys.max_quarantine_rate
