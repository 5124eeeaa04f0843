"""`event_after_arrival`: a row that says it happened after it was received."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from dq_assets.checks.rule import Row, Rule
from dq_assets.engines import sql
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


class EventAfterArrival(Rule[Strict]):
    key, rank = "event_after_arrival", 20

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if contract.event_time and contract.arrival_time:
            yield cls(contract, f"{contract.event_time} must not be after {contract.arrival_time}")

    def fails(self, row: Row) -> str:
        times = self.reads(row)
        # Against a date, any time of that day is on time.
        by_date = "::DATE" if any(self.contract.columns[name].kind == "date" for name in times) else ""
        return " > ".join(sql.name(name) + by_date for name in times)

    def reads(self, row: Row) -> list[str]:
        return list(filter(None, [self.contract.event_time, self.contract.arrival_time]))

    def advice(self, found: list[str]) -> str:
        return "Ask the producer whether local time is labelled as UTC."
