"""Which alerts a day's standing calls for, given those already raised. An incident alerts once, and so does its end."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date

from dq_assets.findings import DayReport
from dq_assets.ledger.outbox import Raised
from dq_assets.status.days import days_between

# These end when the day is accepted.
_OUTAGES = ("day_held", "zero_rows", "delivery_missing")


def new_events(report: DayReport, earlier: Sequence[Raised]) -> Iterator[tuple[str, frozenset[str]]]:
    """Each event with the checks that it is about. `earlier` are this day's alerts, oldest first."""
    failing = {action: frozenset(f.check for f in report.failures if f.action == action) for action in ("hold", "warn")}
    empty = frozenset(f.check for f in report.failures if f.check == "not_empty")
    # A rule that can hold still sets its rows aside once the day is released.
    rules = frozenset(f.check for f in report.failures if f.sets_rows_aside)
    if report.verdict == "held":
        wanted = {"day_held": failing["hold"], "zero_rows": empty}
    else:
        quarantining = rules if report.counts.quarantined else frozenset()
        wanted = {"zero_rows": empty, "rows_quarantined": quarantining, "warning": failing["warn"] - empty}
        ended = [event for event in (*_OUTAGES, "rows_quarantined") if _told(earlier, event) and not wanted.get(event)]
        if ended:
            # A recovery names the events that it ends, where another alert names its checks.
            yield "day_recovered", frozenset(ended)
    for event, checks in wanted.items():
        if checks - _told(earlier, event):
            yield event, checks


def about(day: date, raised: Sequence[Raised], lacking: Callable[[date], bool]) -> list[Raised]:
    """The alerts that bear on a day. A run of missing days is one incident, which its last day ends once all are in."""
    return [
        alert
        for alert in raised
        if alert.through == day and not (alert.day < day and any(map(lacking, days_between(alert.day, day))))
    ]


def new_outages(
    missing: Sequence[Sequence[date]], earlier: Sequence[Raised]
) -> Iterator[tuple[Raised | None, list[date]]]:
    """For each unbroken run of missing days, those that no alert covers, with the alert that they continue, if any."""
    spans = [alert for alert in earlier if alert.event == "delivery_missing"]
    for run in missing:
        if fresh := [day for day in run if not any(alert.day <= day <= alert.through for alert in spans)]:
            yield next((alert for alert in spans if run[0] <= alert.day < fresh[0]), None), fresh


def _told(earlier: Sequence[Raised], event: str) -> frozenset[str]:
    """The checks that people have been told of under an event, since it last ended."""
    told: frozenset[str] = frozenset()
    for alert in earlier:
        if alert.event == event:
            told |= alert.checks
        elif alert.event == "day_recovered" and event in alert.checks:
            told = frozenset()
    return told
