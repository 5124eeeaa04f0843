"""`not_empty`: no rows came, or only rows that came before."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dq_assets.checks.check import Day, DayCheck
from dq_assets.findings import Finding, failed, passed, plural
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


class NotEmpty(DayCheck[Strict]):
    key, stage, rank, runs_on_empty = "not_empty", "delivery", 4, True

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        yield cls(contract, "Rows were delivered, and not all are duplicates")

    def judge(self, day: Day) -> Finding:
        delivered, new = day.counts.delivered, day.counts.deduplicated
        if new:
            return passed(self.name, f"{plural(delivered, 'row')} came, {new:,} of them new.", rows=new)
        if day.counts.erased:
            return passed(self.name, f"{plural(delivered, 'row')} came, and the new ones are erased.", rows=0)
        seen = f"All {plural(delivered, 'row')} were delivered before" if delivered else "No rows were delivered"
        if self.contract.delivery.allow_empty:
            return passed(self.name, f"{seen}, which the contract allows.", rows=0)
        advice = "Ask for the day's rows, or set `delivery.allow_empty: true` if quiet days are normal."
        return failed(self.name, f"{seen}; at least one new row was expected. {advice}", rows=0)
