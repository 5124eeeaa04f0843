"""Raising alerts from what the ledger says, and sending those that a channel still lacks.

Alerts follow the ledger, never the other way round. So a crash loses none, and no channel can change a verdict.
"""

import sys
import threading
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from dq_assets import status
from dq_assets.alerts.channels import TIMEOUT_SECONDS, Destination, destinations
from dq_assets.alerts.incidents import about, new_events, new_outages
from dq_assets.alerts.messages import compose
from dq_assets.contract import Contract
from dq_assets.day.calendar import may_be_absent
from dq_assets.errors import DqError
from dq_assets.findings import DayReport, plural
from dq_assets.store import Store
from dq_assets.store.outbox import Alert, Outbox, Unsent

# A feed that changed this recently may be in the middle of a backfill, which will send its own digest.
QUIET = timedelta(minutes=10)
MOST_AT_ONCE = 1_000
DEADLINE_SECONDS = 3 * TIMEOUT_SECONDS


def announce(store: Store, finished: Collection[str] = (), now: datetime | None = None) -> list[str]:
    """Raise what is new, overdue days included, and send. Gives a sentence for each channel that is down.

    `finished` are the feeds that the caller knows to be between batches.
    """
    now = now or datetime.now(UTC)
    outbox = Outbox(store.ledger.database)
    with store.lock(".alerts"):
        for feed, contract in store.project.feeds.items():
            changed = store.ledger.attempts(feed, changed_after=int(store.ledger.mark(f"alerts:{feed}") or 0))
            if changed and (feed in finished or now - max(attempt.at for attempt in changed) > QUIET):
                _queue(store, outbox, "gate", _of_days(store, outbox, contract, {attempt.day for attempt in changed}))
                store.ledger.set_mark(f"alerts:{feed}", str(max(attempt.changed for attempt in changed)))
            _queue(store, outbox, "gate", list(_overdue(store, outbox, contract, now)))
    return _send(store, outbox)


def announce_check(store: Store, contract: Contract, report: DayReport) -> None:
    outbox = Outbox(store.ledger.database)
    with store.lock(".alerts"):
        events = new_events(report, [alert for alert in outbox.raised(report.feed, "check") if alert.day == report.day])
        command = f"dq history {report.feed}"
        _queue(store, outbox, "check", [compose(contract, event, report, checks, command) for event, checks in events])
    _send(store, outbox)


def _of_days(store: Store, outbox: Outbox, contract: Contract, changed: set[date]) -> list[Alert]:
    feed, raised = contract.name, outbox.raised(contract.name, "gate")
    published = store.ledger.state(feed).published
    days = changed | {alert.through for alert in raised if any(alert.day <= day < alert.through for day in changed)}

    def lacking(day: date) -> bool:
        return day not in published and not may_be_absent(contract, day)

    return [
        compose(contract, event, report, checks, f"dq show {feed} {report.day}")
        for report in store.ledger.reports(feed, min(days) if len(days) == 1 else None)
        if report.day in days
        for event, checks in new_events(report, about(report.day, raised, lacking))
    ]


def _overdue(store: Store, outbox: Outbox, contract: Contract, now: datetime) -> Iterator[Alert]:
    for continued, days in new_outages(status.outages(store, contract, now), outbox.raised(contract.name, "gate")):
        if continued:
            outbox.extend(continued, days[-1])
            continue
        report = status.day_report(store, contract, days[0])
        due = contract.end_of(days[0]) + timedelta(hours=contract.delivery.due_hours)
        more = f" {plural(len(days), 'day')} are overdue, through {days[-1]}." if len(days) > 1 else ""
        findings = [
            replace(f, message=f"It was due at {due:%Y-%m-%d %H:%M %Z}.{more} {f.message}") for f in report.findings
        ]
        report, command = replace(report, findings=findings), f"dq status {contract.name}"
        yield compose(contract, "delivery_missing", report, frozenset(["manifest"]), command, days[-1])


def _queue(store: Store, outbox: Outbox, scope: str, alerts: list[Alert]) -> None:
    if alerts:
        targets = destinations(store.project.settings, store.folder)
        outbox.add(scope, [(a, {t.id: t.label for t in targets if a.event in t.events}) for a in alerts])


def _send(store: Store, outbox: Outbox) -> list[str]:
    """One message to each channel, all at once, so that one which hangs delays no other."""
    targets = {target.id: target for target in destinations(store.project.settings, store.folder)}
    by_label = {target.label: target for target in targets.values()}
    with store.lock(".sending"):
        for sending in outbox.unsent():
            # A mistyped address that has been corrected is the same channel.
            heir = None if sending.channel in targets else by_label.get(sending.label)
            if heir and sending.body["event"] in heir.events:
                outbox.readdress(sending, heir.id)
        unsent = outbox.unsent()
        batches = {key: batch[:MOST_AT_ONCE] for key in targets if (batch := [s for s in unsent if s.channel == key])}
        results: dict[str, str | None] = {}
        threads = [
            threading.Thread(target=_try, args=(targets[key], batch, results), daemon=True)
            for key, batch in batches.items()
        ]
        deadline = time.monotonic() + DEADLINE_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        down = []
        for key, batch in batches.items():
            error = results.get(key, "it did not answer in time")
            outbox.note(key, [sending.alert for sending in batch], error)
            if error:
                waiting = f"{plural(len(batch), 'alert')} could not be sent to {targets[key].label}: {error}"
                down.append(f"{waiting}. The daemon and the next run try again.")
                print(down[-1], file=sys.stderr)
    return down


def _try(target: Destination, batch: list[Unsent], results: dict[str, str | None]) -> None:
    try:
        results[target.id] = target.send([s.body if target.include_values else s.safe_body for s in batch])
    except DqError as error:
        results[target.id] = str(error).rstrip(".")
    except Exception as error:
        # Only its kind: the text of a network error often quotes the address.
        results[target.id] = type(error).__name__
