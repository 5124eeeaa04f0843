"""`freshness`: the newest row is too old, as in an export that was not refreshed."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Self

from pydantic import Field

from dq_assets.checks.check import STRICTER, Day, DayCheck, Effect
from dq_assets.engines import sql
from dq_assets.findings import Finding, failed, passed, plural, skipped
from dq_assets.quotes import Quote
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


# A delivery may hold the first rows of the next day, or be stamped in another zone. Later values are no sign of life.
AHEAD = timedelta(days=1)


class MaxAge(Strict):
    column: str
    max_age_hours: float = Field(gt=0, le=24 * 366 * 100)


class Freshness(DayCheck["Freshness.Keys"]):
    key, rank = "freshness", 2

    class Keys(Strict):
        freshness: MaxAge | None = None

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if fresh := contract.freshness:
            yield cls(contract, f"The newest {fresh.column} is within {fresh.max_age_hours:g} hours")

    def judge(self, day: Day) -> Finding:
        assert self.keys.freshness
        name, limit = self.keys.freshness.column, self.keys.freshness.max_age_hours
        if not day.counts.held:
            return skipped(self.name, "No row passes its rules, so there is no newest value.")
        newest, future = self._newest(day, name)
        left_out = f" That leaves out {plural(future, 'row')} dated over a day ahead." if future else ""
        if newest is None:
            return failed(
                self.name, f"No passing row has a {name}, so the day's age is unknown.{left_out} Ask the producer why."
            )
        # By timestamps, because subtracting within one zone ignores a change of the clocks.
        age = (day.as_of.timestamp() - newest.timestamp()) / 3600
        when, then = (f"{moment.astimezone(self.contract.zone):%Y-%m-%d %H:%M %Z}" for moment in (newest, day.as_of))
        rest = f"{max(age, 0):,.1f} hours old at {then}; the limit is {limit:g}.{left_out}"
        seen = f"The newest {name} is ", Quote(f"{when}, ", about=(name,)), rest
        if age > limit:
            advice = " This may be an earlier day's data sent again. Ask for the current file."
            return failed(self.name, *seen, advice, observed=round(age, 2), upper=limit)
        return passed(self.name, *seen, observed=round(age, 2), upper=limit)

    def _newest(self, day: Day, name: str) -> tuple[datetime | None, int]:
        """The latest value in a passing row, and how many lie in the future. A date counts until its day ends."""
        dated = self.contract.columns[name].kind == "date"
        value = sql.name(name) if dated else f"epoch_us({sql.name(name)})"
        last = f"DATE '{day.day + AHEAD}'" if dated else round((day.as_of + AHEAD).timestamp() * 1e6)
        newest, future = day.engine.row(f"""
            SELECT max(CASE WHEN {value} <= {last} THEN {value} END), count(CASE WHEN {value} > {last} THEN 1 END)
            FROM {day.deduplicated} WHERE _passes
        """)
        if newest is None or dated:
            return newest and self.contract.end_of(newest), future
        # A day short of the start of Python's calendar, so that any time zone can show it.
        return datetime.fromtimestamp(max(newest / 1e6, -62135510400), UTC), future

    @classmethod
    def effects(cls, key: str, old: Keys, new: Keys) -> Iterator[Effect]:
        was, now = old.freshness, new.freshness
        stricter = now and (not was or was.column != now.column or now.max_age_hours < was.max_age_hours)
        yield STRICTER if stricter else Effect()
