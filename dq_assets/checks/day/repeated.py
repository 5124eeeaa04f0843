"""`repeated`: the day has the very rows of another day, as when a producer sends an old file under a new name."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dq_assets.checks.baseline.days import FIRST_DAYS, WINDOW
from dq_assets.checks.check import (
    Day,
    DayCheck,
    Neighbour,
)
from dq_assets.engines import sql
from dq_assets.findings import Finding, failed, passed, plural, skipped, warned
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract

# A snapshot that has stood still this many times no longer warns of it.
OFTEN = 3


class Repeated(DayCheck[Strict]):
    key, rank, learns = "repeated", 3, True

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        """Where keys are remembered for ever, such a day is all duplicates, and `not_empty` holds it."""
        forgets = contract.deduplicate is None or contract.deduplicate.lookback_days is not None
        if forgets or any(column.nullable for name, column in contract.columns.items() if name in contract.key):
            yield cls(contract, "The day is not another day again")

    def judge(self, day: Day) -> Finding:
        if day.neighbours is None:
            return skipped(self.name, "There are no other days outside a project.")
        twins = [other.day for other in day.neighbours if _is_again(day, other)]
        snapshots = self.contract.deduplicate is not None and self.contract.deduplicate.lookback_days == 0
        if not twins:
            found = None if snapshots else self._old_file(day, day.neighbours)
            return found or passed(self.name, "No other day has the same rows.")
        twin = min(twins, key=lambda other: abs(other - day.day))
        seen = f"The day's {plural(day.counts.delivered, 'row')} are those of {twin} again."
        earlier = [other for other in day.neighbours if other.day < day.day and other.published]
        repeats = list(_repeats(earlier))
        if any(other.new_normal for other in repeats) or (snapshots and len(repeats) >= OFTEN):
            return passed(self.name, f"{seen} That is usual for this feed.")
        if snapshots and any(other in earlier[-WINDOW:] for other in repeats):
            return warned(self.name, f"{seen} This snapshot has stood still before, so this only warns.")
        if snapshots and len(earlier) < FIRST_DAYS:
            return warned(
                self.name, f"{seen} A snapshot may not change, and the baseline is young, so this only warns."
            )
        release = f'`dq release {self.contract.name} {day.day} --reason "…"`'
        advice = (
            f"Ask for the current file. If the rows are right, run {release}, with `--new-normal` if days often repeat."
        )
        return failed(self.name, f"{seen} {advice}")

    def _old_file(self, day: Day, others: list[Neighbour]) -> Finding | None:
        """An earlier day's file that lies among this day's own would publish its rows twice."""
        earlier = [other for other in others if other.day < day.day and other.published]
        usual = {sha256 for other in earlier if other.new_normal for sha256 in other.files}
        known = {sha256: other.day for other in earlier for sha256 in other.files - usual}
        if not (old := [name for name, sha256 in day.files.items() if sha256 in known]):
            return None
        doubled = (
            f"SELECT _file, count(*) FROM {day.deduplicated} WHERE _passes AND _file IN ({sql.texts(old)}) GROUP BY 1"
        )
        for name, rows in day.engine.rows(f"{doubled} ORDER BY 1 LIMIT 1"):
            return failed(
                self.name,
                f"{name} is a file of {known[day.files[name]]} again, and its {plural(rows, 'row')} would be "
                "published twice. Remove it and run the day by name. "
                "If it belongs to every day, release the day with `--new-normal`.",
            )
        return None


def _is_again(day: Day, other: Neighbour) -> bool:
    """A held day's files may include a correction, so one of them alone counts as that day again."""
    return bool(other.fingerprints & day.fingerprints) or (
        not other.published and other.files >= set(day.files.values())
    )


def _repeats(days: list[Neighbour]) -> Iterator[Neighbour]:
    """Those that are an earlier one of them again."""
    known: set[str] = set()
    for day in days:
        if day.fingerprints & known:
            yield day
        known |= day.fingerprints
