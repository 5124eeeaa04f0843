"""Where each day of a feed stands, the days that were never judged included."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import groupby

import duckdb

from dq_assets.checks.baseline.calendar import may_be_absent
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.findings import DayReport, failed, skipped
from dq_assets.ledger.overview import Overview
from dq_assets.ledger.records import Partition
from dq_assets.ledger.store import Store
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing


def feed_status(store: Store, contract: Contract, failures_only: bool = False) -> list[DayReport]:
    """From the first delivery to the last, oldest first, with gaps as `missing`."""
    return with_gaps(store, contract, judged(store, contract, failures_only=failures_only))


def judged(
    store: Store, contract: Contract, first: date = date.min, last: date = date.max, failures_only: bool = False
) -> list[DayReport]:
    """The judged days of a range. They have no values: `ledger.values.with_values` adds those."""
    return _without_lists(store, contract, store.ledger.reports(contract.name, first, last, failures_only))


def last_days(store: Store, contract: Contract, most: int, failures_only: bool = False) -> list[DayReport]:
    """The last so many of the days that `feed_status` gives. It loads no others."""
    gaps = missing_days(store, contract)[-most:]
    days = sorted([*store.ledger.snapshot(contract.name).between(most=most), *gaps])[-most:]
    found = {r.day: r for r in judged(store, contract, days[0], failures_only=failures_only)} if days else {}
    return [found.get(day) or _missing(store, contract, day) for day in days]


def missing_days(store: Store, contract: Contract) -> list[date]:
    """The days that `feed_status` gives and that were never judged. `day_report` says why."""
    return _gaps(store, contract, set(Overview(store.ledger, contract.name).days()))


def open_quarantine(store: Store, contract: Contract) -> dict[date, int]:
    """The number of quarantined rows that nobody has discarded, for each day that has some, oldest first."""
    overview = Overview(store.ledger, contract.name)
    rows = overview.quarantined()
    if decided := overview.with_discards() & rows.keys():
        attempts = [now.latest for now in store.ledger.snapshot(contract.name).among(decided)]
        view = store.rows(contract.name, contract).stage("quarantined", attempts, contract)
        # If the rows are damaged, which `Store.damage` tells, they all count as open.
        with store.engine() as engine, suppress(duckdb.IOException, duckdb.InvalidInputException):
            rows |= dict(engine.rows(f"SELECT _day, count(*) FILTER (_status = 'open') FROM ({view}) GROUP BY 1"))
    return {day: count for day, count in rows.items() if count}


def attempt_reports(store: Store, contract: Contract, day: date, number: int) -> list[DayReport]:
    """The report of that attempt, if there is one."""
    attempts = [attempt for attempt in store.ledger.attempts(contract.name, day) if attempt.number == number]
    reports = [Partition(attempt, None).report(store.ledger.findings(attempt)) for attempt in attempts]
    return _without_lists(store, contract, reports)


def _without_lists(store: Store, contract: Contract, reports: list[DayReport]) -> list[DayReport]:
    if not contract.sensitive:
        return reports
    sensitive = store.rows(contract.name, contract).lineage.ever_sensitive
    return [replace(report, findings=[f.without_list(sensitive) for f in report.findings]) for report in reports]


def with_gaps(store: Store, contract: Contract, reports: list[DayReport]) -> list[DayReport]:
    by_day = {report.day: report for report in reports}
    with one_look():
        by_day |= {day: _missing(store, contract, day) for day in _gaps(store, contract, set(by_day))}
    return [by_day[day] for day in sorted(by_day)]


def _gaps(store: Store, contract: Contract, seen: set[date]) -> list[date]:
    landed, horizon = set(landing.days_found(store.project.root, contract, seen)), store.expiries.horizon(contract)
    known = landed | seen
    return [
        day
        for day in (days_between(min(known), max(known)) if known else [])
        if day not in seen and (day in landed or not (day < horizon or may_be_absent(contract, day)))
    ]


def day_report(store: Store, contract: Contract, day: date) -> DayReport:
    return next(iter(judged(store, contract, day, day)), None) or _missing(store, contract, day)


def overdue_days(contract: Contract, after: date | None, now: datetime) -> list[date]:
    """The days since `after`, the last delivery, that should have come by now."""
    first = max(filter(None, [after and after + timedelta(days=1), contract.delivery.start]), default=None)
    last = min(last_due(contract, now), contract.delivery.end or date.max)
    return (
        [day for day in days_between(max(first, contract.kept_from(now)), last) if not may_be_absent(contract, day)]
        if first
        else []
    )


@one_look()
def outages(store: Store, contract: Contract, now: datetime) -> list[list[date]]:
    """Every overdue day since the feed began, in unbroken runs."""
    root, seen = store.project.root, set(Overview(store.ledger, contract.name).days())
    found = set(landing.days_found(root, contract, seen))
    horizon = store.expiries.horizon(contract)
    came = seen | {day for day in found if day < horizon or _has_come(landing.find(root, contract, day))}
    runs = overdue_runs(contract, came, min(found | seen, default=None), now)
    return [run for run in runs if run[-1] >= horizon]


def _has_come(landed: landing.Landed) -> bool:
    return landed.ready and not landed.cut_off


def overdue_runs(contract: Contract, came: Collection[date], oldest: date | None, now: datetime) -> list[list[date]]:
    """The days that are due and did not come, from the feed's start or else from its `oldest` known day."""
    first = contract.delivery.start or oldest
    due = overdue_days(contract, first - timedelta(days=1), now) if first else []
    return [list(run) for delivered, run in groupby(due, key=came.__contains__) if not delivered]


def last_due(contract: Contract, now: datetime) -> date:
    """The latest day whose delivery is due."""
    return (now - timedelta(hours=contract.delivery.due_hours)).astimezone(contract.zone).date() - timedelta(days=1)


def days_between(first: date, last: date) -> list[date]:
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]


def why_expired(contract: Contract, day: date, judged: bool = True, days: int = 1) -> str:
    """What has become of an expired day, or of so many `days` up to it, and what can still be done."""
    fate = "The rows and archived files are gone" if judged else "Nothing is taken in"
    which = "they are" if days > 1 else "the day is"
    if day < contract.kept_from():
        return f"{fate}, because {which} older than `retention_days` ({contract.retention_days:,})."
    again = f"`dq run {contract.name} --day {day}` takes a day in from the landing folder."
    return f"{fate}, because of an earlier `retention_days`. {again}"


def _missing(store: Store, contract: Contract, day: date) -> DayReport:
    expired = DayReport(
        contract.name, day, "missing", findings=[skipped("manifest", why_expired(contract, day, False))], expired=True
    )
    if day < contract.kept_from():
        return expired
    landed = landing.find(store.project.root, contract, day)
    if day < store.expiries.horizon(contract) and (
        not landed.ready or day in store.expiries.passed_over(contract.name)
    ):
        return expired
    if landed.cut_off:
        message = landed.cut_off
    elif landed.ready:
        message = f"The delivery has landed but is not judged yet. Run `dq run {contract.name}`."
    elif landed.waiting:
        message = landed.waiting
    else:
        return absent(contract, day)
    return DayReport(contract.name, day, "missing", findings=[failed("manifest", message, landed=_has_come(landed))])


def absent(contract: Contract, day: date) -> DayReport:
    """The report of a day for which nothing has landed."""
    if contract.source:
        message = f"The day has not been pulled. Run `dq pull {contract.name} --day {day}`."
    else:
        message = f"Nothing has landed at {DayPattern(contract.files_pattern).on(day)}. Ask the producer for the day."
    return DayReport(contract.name, day, "missing", findings=[failed("manifest", message, landed=False)])
