"""`key_churn`: a snapshot has lost or replaced many of its keys, which would all leave the current rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dq_assets.checks.baseline.profile import Churn
from dq_assets.checks.baseline.rise import rise
from dq_assets.checks.check import Day, DayCheck
from dq_assets.findings import Finding, failed, passed, plural, skipped
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract

# The smallest rise in the share of lost keys that holds a day. With one earlier day or none, it is four times this.
LEAST_RISE = 0.05
# Fewer lost keys than this hold nothing, unless they are all that there were.
LEAST_KEYS = 5


class KeyChurn(DayCheck[Strict]):
    key, rank, learns, runs_on_empty = "key_churn", 4, True, True

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if contract.snapshots:
            yield cls(contract, "The snapshot keeps about as many of its keys as usual")

    def judge(self, day: Day) -> Finding:
        if not (churn := day.churn) or not churn.had:
            return skipped(self.name, "There is no earlier snapshot to compare with.")
        assert self.contract.snapshots
        share, limit = churn.lost / churn.had, self.contract.snapshots.max_lost
        if limit is None:
            earlier = day.comparison.baseline.measured(lambda profile: profile.churn) if day.comparison else []
            usual = [_over(churn.days, past.profile.churn) for past in earlier if past.profile.churn]
            found = rise(share, usual or [0], churn.had, LEAST_RISE)
            limit, holds = found.upper, found.score >= 1 and churn.lost >= min(LEAST_KEYS, max(churn.had, 2))
        else:
            holds = share > limit
        seen = (
            f"The day lacks {churn.lost:,} of the last snapshot's {plural(churn.had, 'key')} ({share:.1%}), "
            f"and has {plural(churn.new, 'new one')}"
        )
        evidence = {"observed": round(share, 4), "upper": round(limit, 4)}
        if not holds:
            return passed(self.name, f"{seen}.", **evidence)
        cause = "the keys are written in another way" if 2 * churn.new >= churn.lost else "the file is whole"
        release = f'`dq release {self.contract.name} {day.day} --reason "…"`'
        return failed(
            self.name,
            f"{seen}; the limit is {limit:.1%}. Those keys would leave current_{self.contract.name}. "
            f"Ask whether {cause}. If it is real, run {release}, with `--new-normal` if so many often go.",
            **evidence,
        )


def _over(days: int, churn: Churn) -> float:
    """The share that an earlier day would have lost, had its last snapshot been at least that many days before."""
    return float(1 - (1 - churn.lost / max(churn.had, 1)) ** max(days / churn.days, 1))
