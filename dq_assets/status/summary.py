"""Where a feed stands as a whole, with every day that is due. Only its last days are loaded."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from dq_assets.checks.baseline.calendar import may_be_absent
from dq_assets.contract import Contract
from dq_assets.errors import Unavailable
from dq_assets.findings import DayReport
from dq_assets.ledger.overview import Overview, Totals
from dq_assets.ledger.store import Store
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing
from dq_assets.status import days as status
from dq_assets.status.unread import Unread, unread

RECENT_DAYS = 31


@dataclass(frozen=True)
class Summary:
    """Days are oldest first."""

    contract: Contract
    totals: Totals
    # The first and the last judged day.
    span: tuple[date, date] | None
    # The last judged days, with only their failed findings.
    recent: dict[date, DayReport]
    held: list[date]
    # The quarantined rows that nobody has promoted or discarded, for each day that has some.
    open_rows: dict[date, int]
    # The days for which nothing has landed, and those that have files but were never judged.
    absent: list[date]
    landed: dict[date, DayReport]
    unread: Unread
    # Why the place where the feed lands could not be looked at. Only the judged days are known then.
    unreachable: str | None
    damage: str | None

    @property
    def name(self) -> str:
        return self.contract.name

    @property
    def tally(self) -> dict[str, int]:
        """The number of days that are accepted, held, missing and expired."""
        judged, too_old = self.totals.days, sum(report.expired for report in self.landed.values())
        return {
            "accepted": judged["accepted"],
            "held": judged["held"],
            "missing": len(self.absent) + len(self.landed) - too_old,
            "expired": judged["expired"] + too_old,
        }

    @property
    def ends(self) -> tuple[date, date] | None:
        """The first and the last day that is judged, has landed or is due."""
        known = [*(self.span or ()), *self.absent[:1], *self.absent[-1:], *self.landed]
        return (min(known), max(known)) if known else None

    def days(
        self, store: Store, first: date = date.min, last: date = date.max, failures_only: bool = False
    ) -> list[DayReport]:
        """Each day of a range that is judged, has landed or is due."""
        reports = status.judged(store, self.contract, first, last, failures_only)
        reports += [report for day, report in self.landed.items() if first <= day <= last]
        reports += [status.absent(self.contract, day) for day in self.absent if first <= day <= last]
        return sorted(reports, key=lambda report: report.day)

    def judged(self, store: Store, day: date) -> DayReport:
        """A judged day, with only its failed findings."""
        return self.recent.get(day) or status.judged(store, self.contract, day, day, failures_only=True)[0]


def summarise(store: Store, contract: Contract, now: datetime) -> Summary:
    overview = Overview(store.ledger, contract.name)
    span, unreachable = overview.span(), None
    try:
        with one_look():
            absent, landed = _unjudged(store, contract, span, now)
            left = unread(store, contract)
    except Unavailable as error:
        absent, landed, left, unreachable = [], {}, Unread([], {}), str(error)
    first = min(store.ledger.snapshot(contract.name).between(most=RECENT_DAYS), default=date.max)
    return Summary(
        contract=contract,
        totals=overview.totals(),
        span=span,
        recent={report.day: report for report in status.judged(store, contract, first, failures_only=True)},
        held=overview.held(),
        open_rows=status.open_quarantine(store, contract),
        absent=absent,
        landed=landed,
        unread=left,
        unreachable=unreachable,
        damage=store.damage(contract.name),
    )


def _unjudged(
    store: Store, contract: Contract, span: tuple[date, date] | None, now: datetime
) -> tuple[list[date], dict[date, DayReport]]:
    """The gaps between deliveries, and the days that were due before the first one or since the last."""
    gaps = list(filter(contract.covers, status.missing_days(store, contract)))
    judged = set(Overview(store.ledger, contract.name).days()) if gaps else set()
    found = set(landing.days_found(store.project.root, contract, judged)) if gaps else set()
    known, horizon = [*(span or ()), *gaps], store.expiries.horizon(contract)
    before = []
    if known and (start := contract.delivery.start):
        last = min(min(known) - timedelta(days=1), status.last_due(contract, now))
        before = [day for day in status.days_between(max(start, horizon), last) if not may_be_absent(contract, day)]
    since = [day for day in status.overdue_days(contract, max(known, default=None), now) if day >= horizon]
    absent = [*before, *(day for day in gaps if day not in found), *since]
    return absent, {day: status.day_report(store, contract, day) for day in gaps if day in found}
