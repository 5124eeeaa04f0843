"""Raising alerts from what the ledger says, and sending those that a channel still lacks.

Alerts follow the ledger, never the other way round. So a crash loses none, and no channel can change a verdict.
"""

import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

from dq_assets.checks.baseline.calendar import may_be_absent
from dq_assets.contract import Contract
from dq_assets.destinations.alerts import unread
from dq_assets.destinations.alerts.channels import TIMEOUT_SECONDS, recipients
from dq_assets.destinations.alerts.failures import new_failures
from dq_assets.destinations.alerts.incidents import about, new_events, new_outages
from dq_assets.destinations.alerts.messages import compose
from dq_assets.destinations.alerts.posting import Post
from dq_assets.destinations.destination import Destination, catch_up
from dq_assets.errors import DqError, Unavailable
from dq_assets.findings import DayReport, failed, plural
from dq_assets.ledger.outbox import Alert, Outbox, Unsent
from dq_assets.ledger.records import Commit
from dq_assets.ledger.snapshot import stretches
from dq_assets.ledger.store import Store
from dq_assets.ledger.values import with_values
from dq_assets.status import days as status

# A feed that changed this recently may be in the middle of a backfill, which will send its own digest.
QUIET = timedelta(minutes=10)
MOST_AT_ONCE = 1_000
DEADLINE_SECONDS = 3 * TIMEOUT_SECONDS


class Alerts(Destination):
    """Raises what each commit calls for. Sending is apart from that, since each channel fails by itself."""

    name = "alerts"

    def __init__(self, store: Store, finished: Collection[str] = (), now: datetime | None = None) -> None:
        super().__init__(store)
        self._finished, self._now = finished, now or datetime.now(UTC)

    @property
    def feeds(self) -> Iterable[str]:
        return self.store.project.feeds

    def takes(self, feed: str, commits: list[Commit]) -> list[Commit]:
        return commits if feed in self._finished or self._now - commits[-1].at > QUIET else []

    def apply(self, commits: list[Commit]) -> Iterable[Any]:
        outbox = Outbox(self.store.ledger.database)
        for feed, contract in self.store.project.feeds.items():
            if days := {day for commit in commits if commit.feed == feed for day in commit.days}:
                _queue(self.store, outbox, "gate", _of_days(self.store, outbox, contract, days))
        return ()


def announce(store: Store, finished: Collection[str] = (), now: datetime | None = None) -> list[str]:
    """Raise what is new, overdue days, unread files and failed destinations included, and send.

    It gives a sentence for each thing that could not be done.
    `finished` are the feeds that the caller knows to be between batches.
    """
    now, outbox = now or datetime.now(UTC), Outbox(store.ledger.database)
    troubles = list(filter(None, [catch_up(Alerts(store, finished, now))]))
    for contract in store.project.feeds.values():
        try:
            with store.lock(".alerts"):
                _queue(store, outbox, "gate", list(_overdue(store, outbox, contract, now)))
                _queue(store, outbox, unread.SCOPE, unread.new_unread(store, outbox, contract, now))
        except DqError as error:
            troubles.append(str(error))
    try:
        with store.lock(".alerts"):
            for alert in new_failures(store, now):
                _queue(store, outbox, "publish", [alert])
    except DqError as error:
        troubles.append(str(error))
    return troubles + _send(store, outbox)


def announce_check(store: Store, contract: Contract, report: DayReport) -> None:
    outbox = Outbox(store.ledger.database)
    with store.lock(".alerts"):
        events = new_events(report, [alert for alert in outbox.raised(report.feed, "check") if alert.day == report.day])
        command = f"dq history {report.feed}"
        alerts = [compose(contract, event, report, checks, command) for event, checks in events]
        _queue(store, outbox, "check", alerts)
    # The rows of a check are not stored, so its values can go out only now.
    _send(store, outbox, {alert.body["id"]: report for alert in alerts})


def _of_days(store: Store, outbox: Outbox, contract: Contract, changed: set[date]) -> list[Alert]:
    feed, raised = contract.name, outbox.raised(contract.name, "gate", min(changed))
    snapshot = store.ledger.snapshot(feed)
    days = changed | {alert.through for alert in raised if any(alert.day <= day < alert.through for day in changed)}

    def lacking(day: date) -> bool:
        return not (snapshot.published(day, day) or may_be_absent(contract, day))

    return [
        compose(contract, event, report, checks, f"dq show {feed} {report.day}")
        for first, last in stretches(days)
        for report in status.judged(store, contract, first, last)
        if not report.expired
        for event, checks in new_events(report, about(report.day, raised, lacking))
    ]


def _overdue(store: Store, outbox: Outbox, contract: Contract, now: datetime) -> Iterator[Alert]:
    trouble = None
    try:
        outages = status.outages(store, contract, now)
    except Unavailable as error:
        # A server that stays out of reach would otherwise stop the feed in silence.
        judged, trouble = store.ledger.verdicts(contract.name), failed("manifest", str(error))
        outages = status.overdue_runs(contract, judged, min(judged, default=None), now)
    for continued, days in new_outages(outages, outbox.raised(contract.name, "gate", event="delivery_missing")):
        if continued:
            outbox.extend(continued, days[-1])
            continue
        if trouble:
            report = DayReport(contract.name, days[0], "missing", findings=[trouble])
        else:
            report = status.day_report(store, contract, days[0])
        due = contract.end_of(days[0]) + timedelta(hours=contract.delivery.due_hours)
        more = f" {plural(len(days), 'day')} are overdue, through {days[-1]}." if len(days) > 1 else ""
        findings = [
            replace(f, words=(f"It was due at {due:%Y-%m-%d %H:%M %Z}.{more} ", *f.words)) for f in report.findings
        ]
        report, command = replace(report, findings=findings), f"dq status {contract.name}"
        yield compose(contract, "delivery_missing", report, frozenset(["manifest"]), command, days[-1])


def _queue(store: Store, outbox: Outbox, scope: str, alerts: list[Alert]) -> None:
    if alerts:
        targets = recipients(store.project.settings, store.folder)
        outbox.add(scope, [(a, {t.id: t.label for t in targets if a.event in t.events}) for a in alerts])


def _send(store: Store, outbox: Outbox, at_hand: Mapping[str, DayReport] | None = None) -> list[str]:
    """One message to each channel, all at once, so that one which hangs delays no other."""
    targets = {target.id: target for target in recipients(store.project.settings, store.folder)}
    by_label = {target.label: target for target in targets.values()}
    with store.lock(".sending"):
        for sending in outbox.unsent():
            # A mistyped address that has been corrected is the same channel.
            heir = None if sending.channel in targets else by_label.get(sending.label)
            if heir and sending.body["event"] in heir.events:
                outbox.readdress(sending, heir.id)
        unsent = outbox.unsent()
        batches = {key: batch for key in targets if (batch := _next_batch([s for s in unsent if s.channel == key]))}
        wanted = {s.body["id"]: s.body for key in batches if targets[key].include_values for s in batches[key]}
        full, deadline = _with_values(store, wanted, at_hand or {}), time.monotonic() + DEADLINE_SECONDS
        posts = [
            Post(
                targets[key],
                [replace(s, body=full[s.body["id"]]) if targets[key].include_values else s for s in batch],
                deadline,
            )
            for key, batch in batches.items()
        ]
        for post in posts:
            post.start()
        down = []
        for post in posts:
            failures: dict[str, int] = {}
            for error, numbers in post.outcome().items():
                outbox.note(post.target.id, numbers, error)
                failures |= {error: len(numbers)} if error else {}
            if failures:
                waiting = f"{plural(sum(failures.values()), 'alert')} could not be sent to {post.target.label}"
                down.append(f"{waiting}: {next(iter(failures))}. The daemon and the next run try again.")
                print(down[-1], file=sys.stderr)
    return down


def _next_batch(unsent: list[Unsent]) -> list[Unsent]:
    """Oldest first. Where there are too many, those that have already failed give way."""
    return sorted(sorted(unsent, key=lambda sending: sending.tried)[:MOST_AT_ONCE], key=lambda sending: sending.alert)


def _with_values(
    store: Store, bodies: dict[str, dict[str, Any]], at_hand: Mapping[str, DayReport]
) -> dict[str, dict[str, Any]]:
    """Some alerts, by their ids, with the values that are still stored."""
    reports: dict[str, DayReport] = {}
    for key, body in bodies.items():
        contract, number = store.project.feeds.get(body["feed"]), body.get("attempt")
        if contract and number:
            found = status.attempt_reports(store, contract, date.fromisoformat(body["day"]), number)
            reports |= {key: found[0]} if found else {}
    shown = {**dict(zip(reports, with_values(store, reports.values()), strict=True)), **at_hand}
    return {
        key: body | ({"findings": [finding.to_json() for finding in shown[key].findings]} if key in shown else {})
        for key, body in bodies.items()
    }
