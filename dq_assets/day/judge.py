"""Every check that compares a day with its baseline, in one call."""

from collections.abc import Iterable
from datetime import date

from dq_assets.contract.checks import default_checks
from dq_assets.contract.model import Band, Contract
from dq_assets.day.baseline import Baseline
from dq_assets.day.clock import judge_clock
from dq_assets.day.columns import judge_all_null, judge_drift
from dq_assets.day.duplicates import judge_duplicates
from dq_assets.day.profile import PastDay, Profile
from dq_assets.day.share import judge_share
from dq_assets.day.spill import LATE_DAYS, Spill, counts_late_rows
from dq_assets.day.volume import judge_fixed_band, judge_trend, judge_volume
from dq_assets.findings import Finding, skipped

__all__ = ["LATE_DAYS", "awaits_late_rows", "judge_day"]

COLUMN_CHECKS = {"share": judge_share, "all_null": judge_all_null, "drift": judge_drift}
DAY_CHECKS = ("volume", "trend", "clock", "duplicate_rate")


def judge_day(contract: Contract, day: date, profile: Profile, history: list[PastDay]) -> list[Finding]:
    """`history` is earlier days, oldest first. The findings' actions are still to be set by the contract's policy."""
    baseline = Baseline(contract, day, history)
    spill = Spill(baseline)
    tally = spill.tally(day, profile)
    counts = [spill.whole(past.day, past.profile) for past in baseline.days]

    def judge(check: str) -> Finding:
        column, _, kind = check.rpartition(".")
        if not profile.rows:
            return skipped(check, "The day has no rows to measure.")
        if kind in COLUMN_CHECKS:
            return COLUMN_CHECKS[kind](baseline, column, profile)
        if check == "volume" and isinstance(contract.volume, Band):
            return judge_fixed_band(baseline, contract.volume, profile.rows)
        if check == "volume":
            return judge_volume(baseline, counts, tally)
        if check == "trend":
            return judge_trend(baseline, counts, tally)
        return judge_clock(baseline, profile, tally) if check == "clock" else judge_duplicates(baseline, profile)

    asked = [check.name for check in default_checks(contract) if check.stage == "day"]
    return [judge(check) for check in asked if check in DAY_CHECKS or check.rpartition(".")[2] in COLUMN_CHECKS]


def awaits_late_rows(contract: Contract, findings: Iterable[Finding]) -> bool:
    """Whether all that holds the day is a shortfall that late rows could mend. Pass findings with their actions set."""
    holding = [finding for finding in findings if finding.holds]
    only_short = all(finding.check == "volume" and finding.evidence.get("short") for finding in holding)
    return counts_late_rows(contract) and bool(holding) and only_short
