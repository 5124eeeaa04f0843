"""`repeated`: the day has the rows of another day, as when an old file comes under a new name or with new dates."""

from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING, Self

from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.days import FIRST_DAYS, WINDOW, Baseline
from dq_assets.checks.baseline.profile import Echo, PastDay
from dq_assets.checks.baseline.rise import rise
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
# Fewer distinct rows than this may come again by chance.
LEAST_ROWS = 20
LEAST_SHARE = 0.4
LAST_DAYS = 28
# Stands for the share of a day whose rows are all the same as another's, which no sample could show.
IDENTICAL = 1.001


class Repeated(DayCheck[Strict]):
    key, rank, learns = "repeated", 3, True

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        yield cls(contract, "The day is not another day again")

    def judge(self, day: Day) -> Finding:
        if day.neighbours is None:
            return skipped(self.name, "There are no other days outside a project.")
        twins = [other.day for other in day.neighbours if _is_again(day, other)]
        snapshots = self.contract.of_snapshots
        if not (twins and self._forgets_keys):
            found = self._old_file(day, day.neighbours) if self._forgets_keys and not snapshots else None
            found = found or (self.redated(day.comparison) if day.comparison else None)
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
        return failed(self.name, f"{seen} {self._advice(day.day)}")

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
            return old_file(name, known[day.files[name]], rows)
        return None

    def redated(self, day: Comparison) -> Finding | None:
        """A failure if the rows are an earlier day's under new dates, or new dates and ids, and that is unusual."""
        found = (self._echoing(day.baseline, way, echo) for way, echo in day.profile.echoes.items())
        return next(filter(None, found), None)

    def _echoing(self, baseline: Baseline, way: str, echo: Echo) -> Finding | None:
        published = [past for past in baseline.history if past.standing != "held" and way in past.profile.echoes]
        if len(echo.smallest) < LEAST_ROWS or not published:
            return None
        share, twin = _likest(way, echo, published[-WINDOW:])
        if share < LEAST_SHARE:
            return None
        days = [past for past in baseline.days if way in past.profile.echoes]
        # Repetitions that only warned are no habit, unless the feed has snapshots or most of its days were such.
        if not self.contract.of_snapshots and 2 * len(trusted := baseline.trusted(days, self.name)) > len(days):
            days = trusted
        last = range(1, len(days))[-LAST_DAYS:]
        usual = [_likest(way, days[index].profile.echoes[way], days[:index])[0] for index in last]
        risen = bool(usual) and rise(min(share, 1), usual, len(echo.smallest), LEAST_SHARE).score >= 1
        new_ids, young = way.startswith("ids"), len(days) < FIRST_DAYS
        if not (risen or share == IDENTICAL > max(usual, default=0)) or (new_ids and young):
            return None
        seen = "The day's rows are" if share == IDENTICAL else f"About {min(share, 1):.0%} of the day's rows are"
        seen += f" those of {twin} again, apart from their dates{' and ids' if new_ids else ''}."
        # Where most rows stay as they are, none may change on a quiet weekday.
        steady = self.contract.of_snapshots or max(usual, default=0) >= LEAST_SHARE
        if young or (steady and not (baseline.ordinary and baseline.same_weekday(days))):
            return warned(self.name, f"{seen} The baseline has few such days, so this only warns. Check the file.")
        return failed(self.name, f"{seen} {self._advice(baseline.day)}")

    def _advice(self, day: date) -> str:
        release = f'`dq release {self.contract.name} {day} --reason "…"`'
        return (
            f"Ask for the current file. If the rows are right, run {release}, with `--new-normal` if days often repeat."
        )

    @property
    def _forgets_keys(self) -> bool:
        """Where keys are remembered for ever, a day that comes again unchanged is all duplicates."""
        contract = self.contract
        keyless_rows = not contract.current and any(contract.columns[name].nullable for name in contract.key)
        dated = any(contract.columns[name].filled_with for name in contract.key)
        return contract.lookback_days is not None or keyless_rows or dated


def old_file(name: str, then: date, rows: int) -> Finding:
    return failed(
        Repeated.key,
        f"{name} is a file of {then} again, and its {plural(rows, 'row')} would be published twice. "
        "Remove it and run the day by name. If it belongs to every day, release the day with `--new-normal`.",
    )


def _likest(way: str, echo: Echo, days: list[PastDay]) -> tuple[float, date]:
    """The largest share of the rows that one of these days has too, and the last day that has it."""
    return max((_shared(echo, past.profile.echoes[way]), past.day) for past in days)


def _shared(echo: Echo, other: Echo) -> float:
    """Only the digests up to the largest that both days kept can be compared."""
    if echo.total == other.total:
        return IDENTICAL
    comparable = [digest for digest in echo.smallest if digest <= other.smallest[-1]]
    return len(set(comparable) & set(other.smallest)) / max(len(comparable), LEAST_ROWS)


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
