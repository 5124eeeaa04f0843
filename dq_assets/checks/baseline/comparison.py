"""A day beside its baseline: all that a baseline check sees."""

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from dq_assets.checks.baseline.days import Baseline
from dq_assets.checks.baseline.labels import Namer, own_name
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.checks.baseline.spill import Spill, Tally

if TYPE_CHECKING:
    from dq_assets.contract import Contract


@dataclass(frozen=True)
class Comparison:
    baseline: Baseline
    profile: Profile
    # The day's rows, and the numbers of rows of the baseline's days, with late rows moved to their own day.
    tally: Tally
    counts: list[int]
    # What it gives is a value from a row, and belongs in a `Quote`.
    name_of: Namer = own_name

    @classmethod
    def of(cls, contract: "Contract", day: date, profile: Profile, history: list[PastDay]) -> "Comparison":
        baseline = Baseline(contract, day, history)
        spill = Spill(baseline)
        counts = [spill.whole(past.day, past.profile) for past in baseline.days]
        return cls(baseline, profile, spill.tally(day, profile), counts)
