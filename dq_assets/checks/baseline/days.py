"""The earlier days that a day is compared with, and where the day stands in the calendar."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import islice
from statistics import median
from typing import TYPE_CHECKING

from dq_assets.checks.baseline.calendar import is_bridge, is_holiday, is_scheduled
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.findings import Finding, plural, skipped

if TYPE_CHECKING:
    from dq_assets.contract import Contract

WINDOW = 56
# Fewer days than this say nothing; from two of each weekday, the weekly model takes over.
FIRST_DAYS = 3
MODEL_DAYS = 14
LASTING_DAYS = 14
# Fewer groups of rows than this are categories or batches, unless the feed is known to come in clumps.
LEAST_CLUMPS = 8
# A first day that is this much larger than every later one says nothing about its weekday.
BACKLOG = 1.5
NEW_NORMALS = ("new_normal", "new_weekday_normal")
# A feed has a usual offset if one date holds at least this much of a typical delivery.
USUAL_OFFSET_SHARE = 0.3
# Events further from their delivery than this are history, not a day's traffic.
MAX_OFFSET = 366


@dataclass(frozen=True)
class Baseline:
    contract: "Contract"
    day: date
    history: list[PastDay]

    @cached_property
    def offset(self) -> int | None:
        """The events' usual date minus the delivery's: -1 where a file carries yesterday. None if there is none."""
        votes: Counter[int | None] = Counter()
        for past in islice(filter(_counts, reversed(self.history)), MODEL_DAYS):
            votes[_main_offset(past.profile)] += 1
            if past.standing == "new_normal":
                break
        return votes.most_common(1)[0][0] if votes else None

    @cached_property
    def days(self) -> list[PastDay]:
        """The last accepted ordinary days, oldest first. A day that a person made the new normal is ordinary."""
        volume = self.contract.volume
        usable = (
            past
            for past in reversed(self.history)
            if _counts(past) and (past.standing in NEW_NORMALS or self._is_typical(past.day))
        )
        days = list(islice(usable, WINDOW if isinstance(volume, str) else max(WINDOW, volume.window)))[::-1]
        return days[1:] if days and self._was_a_backlog(days[0], days[1:]) else days

    def _was_a_backlog(self, first: PastDay, others: list[PastDay]) -> bool:
        """A feed's first file may bring all that came before it. Its weekday must have come again to show that."""
        if first is not next(filter(_counts, self.history)) or any(past.standing in NEW_NORMALS for past in others):
            return False
        recurred = any(past.day.weekday() == first.day.weekday() for past in others)
        return recurred and first.profile.rows > BACKLOG * max(past.profile.rows for past in others)

    @cached_property
    def current(self) -> list[PastDay]:
        """`days` without those that a new normal has replaced, for measures that cannot be moved to a new level."""
        kept: list[PastDay] = []
        for past in self.days:
            if past.standing == "new_normal":
                kept = []
            elif past.standing == "new_weekday_normal":
                kept = [earlier for earlier in kept if earlier.day.weekday() != past.day.weekday()]
            kept.append(past)
        return kept

    def measured(self, has: Callable[[Profile], object]) -> list[PastDay]:
        """The current days that have some measure. A contract may have gained the column since."""
        return [past for past in self.current if has(past.profile)]

    def trusted(self, days: list[PastDay], *checks: str) -> list[PastDay]:
        """`days` without those on which one of these checks warned, so that a defect does not become the usual.

        Such days do count once they are half of the last four weeks, and for their own weekday while it has no other.
        """
        doubted = {
            past.day
            for past in days
            if past.standing not in NEW_NORMALS and any(check in past.profile.doubted for check in checks)
        }
        if sum(past.day in doubted for past in days[-2 * LASTING_DAYS :]) >= LASTING_DAYS:
            return days
        if (same := {past.day for past in self.same_weekday(days)}) <= doubted:
            doubted -= same
        return [past for past in days if past.day not in doubted]

    def same_weekday(self, days: list[PastDay]) -> list[PastDay]:
        return [past for past in days if past.day.weekday() == self.day.weekday()]

    def peers(self, days: list[PastDay]) -> list[PastDay]:
        """`days`, or this weekday's alone if a person gave it a normal of its own."""
        same = self.same_weekday(days)
        if any(past.standing == "new_weekday_normal" for past in same):
            return same
        apart = {past.day.weekday() for past in days if past.standing == "new_weekday_normal"}
        return [past for past in days if past.day.weekday() not in apart]

    def is_ordinary(self, day: date) -> bool:
        return is_scheduled(self.contract, day) and not is_holiday(self.contract, self.events_date(day))

    def events_date(self, day: date) -> date:
        return day + timedelta(self.offset or 0)

    def _is_typical(self, day: date) -> bool:
        return self.is_ordinary(day) and not is_bridge(self.contract, self.events_date(day))

    def has_few_clumps(self, profile: Profile) -> bool:
        """Whether the day is so small that it may be a handful of clumps, too few for its profile to tell them."""
        return profile.clump == 1 < self.clump and profile.rows < LEAST_CLUMPS * self.clump

    def clumping(self, variance: float, count: float) -> float:
        """How many rows count as one, in counts of about this size that have varied this much.

        It is the size of the feed's clumps, as far as the counts bear that out, and 1 where rows are independent.
        """
        return max(min(self.clump, variance / max(count, 1)), 1)

    @cached_property
    def clump(self) -> float:
        return median([past.profile.clump for past in self.days] or [1])

    @cached_property
    def ordinary(self) -> bool:
        return self.is_ordinary(self.day)

    @cached_property
    def follows_gap(self) -> bool:
        """Whether the previous scheduled day is missing from the baseline, so that the level is less sure."""
        earlier = (self.day - timedelta(back) for back in range(1, 8))
        return self.days[-1].day < next(day for day in earlier if is_scheduled(self.contract, day))

    def release(self, flags: str = "") -> str:
        """The command that publishes this day."""
        return f'`dq release {self.contract.name} {self.day} --reason "…"{" " if flags else ""}{flags}`'

    @property
    def if_real(self) -> str:
        """What to do about a hold that turns out to be no fault."""
        return f"If it is real, run {self.release()}, with `--new-normal` if it will last."


def enough(days: list[PastDay], needed: int) -> bool:
    """A person's word that a day is the new normal counts for the days that would have shown it."""
    return len(days) >= needed or any(past.standing in NEW_NORMALS for past in days)


def too_young(check: str, days: list[PastDay], needed: int) -> Finding:
    return skipped(check, f"The baseline has {plural(len(days), 'day')} to compare with; this check needs {needed}.")


def _counts(past: PastDay) -> bool:
    return past.standing not in ("held", "released") and past.profile.rows > 0 and not past.profile.outdated


def _main_offset(profile: Profile) -> int | None:
    offset = max(profile.offsets, key=profile.offsets.__getitem__, default=None)
    if offset is None or abs(offset) > MAX_OFFSET or profile.offsets[offset] < USUAL_OFFSET_SHARE * profile.rows:
        return None
    return offset
