"""`duplicate_rate`: whether far more rows came twice than usually do."""

from collections.abc import Iterator
from math import sqrt
from typing import TYPE_CHECKING, Self

from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.days import FIRST_DAYS, enough, too_young
from dq_assets.checks.baseline.usual import Usual
from dq_assets.checks.check import BaselineCheck
from dq_assets.findings import Finding, passed, portion, warned
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract

# Duplicates per deduplicated row. Retries come in bursts, and a small one is not worth anyone's time.
LEAST_RISE = 0.03


class DuplicateRate(BaselineCheck[Strict]):
    key, rank, default_action = "duplicate_rate", 50, "warn"

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if contract.key:
            yield cls(contract, "Duplicates are near their usual rate")

    def judge(self, day: Comparison) -> Finding:
        baseline, profile = day.baseline, day.profile
        days = baseline.peers(baseline.current)
        if not enough(days, FIRST_DAYS):
            return too_young("duplicate_rate", days, FIRST_DAYS)
        usual = Usual.of([past.profile.duplicates / past.profile.rows for past in days])
        high = usual.high * profile.rows
        # Twice the usual, but never so much that a whole second copy of the day would pass.
        most = high + max(min(high, profile.rows / 2), LEAST_RISE * profile.rows, 4 * sqrt(high + 1))
        delivered, expected = profile.rows + profile.duplicates, usual.median / (1 + usual.median)
        seen = f"{portion(profile.duplicates, delivered)} are duplicates; about {expected:.1%} is usual."
        evidence = {
            "observed": round(profile.duplicates / delivered, 4),
            "expected": round(expected, 4),
            "upper": round(most / (most + profile.rows), 4),
        }
        if profile.duplicates <= most:
            return passed("duplicate_rate", seen, **evidence)
        advice = "The copies are set aside. Ask the producer whether a file was sent twice."
        return warned("duplicate_rate", seen, f" {advice}", **evidence)
