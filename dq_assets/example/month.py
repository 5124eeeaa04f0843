"""The example's deliveries with the defects planted, beside the truth about every event."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from random import Random
from typing import Literal

from dq_assets.example import defects
from dq_assets.example.traffic import DAY, HOUR, Event, Traffic, in_arrival_order

# What becomes of the late third: it arrives; it never does; or the other two thirds come again in its place.
Fate = Literal["arrives", "lost", "repeated"]
Rows = dict[date, list[Event]]


@dataclass(frozen=True)
class Delivery:
    rows: list[Event]
    header: tuple[str, ...] = Event._fields
    copies: int = 1
    # The rows that the manifest describes, where they are not the ones that arrive.
    promised: list[Event] | None = None


@dataclass(frozen=True)
class Month:
    # What each day's file would hold if the producer made no mistake, and what it does hold.
    correct: Rows
    deliveries: dict[date, Delivery]

    @cached_property
    def truth(self) -> dict[str, Event]:
        return {row.event_id: row for rows in self.correct.values() for row in rows}

    def is_good(self, row: Event) -> bool:
        """Whether the row is a real event, unaltered. Copies of an event differ in their arrival alone."""
        true = self.truth.get(row.event_id)
        return true is not None and true[:-1] == row[:-1]

    def sent_again(self) -> "Month":
        """The month once the producer has mended the days that only it can."""
        mended = {day: Delivery(self.correct[day]) for day in defects.SENT_AGAIN}
        return replace(self, deliveries=self.deliveries | mended)


def build_month(traffic: Traffic, late_third: Fate = "arrives") -> Month:
    random, correct = Random(f"defects {traffic.seed}"), traffic.deliveries()

    def alter(defect: defects.Defect, share: float, change: Callable[[Event], Event]) -> list[Event]:
        chosen = _choose(random, correct, defect.day, share)
        return [change(row) if row.event_id in chosen else row for row in correct[defect.day]]

    # The new type and the delay are what really happened, so they are part of the truth.
    correct[defects.UNANNOUNCED.day] = alter(defects.UNANNOUNCED, 0.03, _of_new_type)
    correct |= _delay(correct, _choose(random, correct, defects.LATE.day, 1 / 3), late_third)
    whole = correct[defects.TRUNCATED.day]
    faulty = {
        defects.TWICE: Delivery(correct[defects.TWICE.day], copies=2),
        defects.NO_ACCOUNT: Delivery(alter(defects.NO_ACCOUNT, 0.05, lambda row: row._replace(account_id=None))),
        defects.RENAMED: Delivery(correct[defects.RENAMED.day], header=tuple(map(_renamed, Event._fields))),
        defects.TRUNCATED: Delivery(whole[: round(0.4 * len(whole))], promised=whole),
        defects.SHIFTED: Delivery([_five_hours_ahead(row) for row in correct[defects.SHIFTED.day]]),
        defects.SILENT: Delivery([row for row in correct[defects.SILENT.day] if row.platform != "ios"]),
        defects.UNKNOWN_ACCOUNT: Delivery(alter(defects.UNKNOWN_ACCOUNT, 0.02, _of_unknown_account)),
    }
    deliveries = {day: Delivery(rows) for day, rows in correct.items()}
    return Month(correct, deliveries | {defect.day: delivery for defect, delivery in faulty.items()})


def _choose(random: Random, rows: Rows, day: date, share: float) -> set[str]:
    """That share of a day's events. None has a copy in another file, so a defect stays within its day."""
    elsewhere = {row.event_id for other in (day - timedelta(1), day + timedelta(1)) for row in rows[other]}
    candidates = sorted({row.event_id for row in rows[day]} - elsewhere)
    return set(random.sample(candidates, round(share * len(rows[day]))))


def _delay(rows: Rows, late: set[str], fate: Fate) -> Rows:
    day, catch_up = defects.LATE.day, defects.CATCH_UP_DAY
    on_time = [row for row in rows[day] if row.event_id not in late]
    coming = {"arrives": [row for row in rows[day] if row.event_id in late], "lost": [], "repeated": on_time}[fate]
    delayed = [row._replace(received_at=row.received_at + (catch_up - day).days * DAY) for row in coming]
    return {day: on_time, catch_up: in_arrival_order(rows[catch_up] + delayed)}


def _renamed(column: str) -> str:
    return "type" if column == "event_type" else column


def _of_new_type(row: Event) -> Event:
    return row._replace(event_type=defects.NEW_TYPE, value=None)


def _of_unknown_account(row: Event) -> Event:
    return row._replace(account_id=f"acct-9{row.event_id[:3]}")


def _five_hours_ahead(row: Event) -> Event:
    return row._replace(occurred_at=row.occurred_at + 5 * HOUR)
