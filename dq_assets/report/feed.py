"""One feed's part of the page. How much of it is drawn in detail depends on how many feeds share the page."""

import calendar
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from dq_assets.checks import checks_of
from dq_assets.checks.check import Check
from dq_assets.findings import DayReport, Finding
from dq_assets.ledger.current import Current
from dq_assets.ledger.records import Attempt, Decision, Partition, in_force
from dq_assets.ledger.store import Store
from dq_assets.ledger.values import look_up
from dq_assets.pipeline.decide import WITHDRAWAL
from dq_assets.report.charts import LARGE, Chart, Point, chart
from dq_assets.report.failures import AFTER, BEFORE, Failure, failure, series
from dq_assets.status import days as status
from dq_assets.status.needs import Need, runs
from dq_assets.status.readings import Reading, readings
from dq_assets.status.summary import Summary

CHARTED = timedelta(days=120)
GROUPS = 6
STRIP_DAYS = 28


@dataclass(frozen=True)
class Room:
    """What each feed may have on the page."""

    # The last judged days, which get an entry, and the last months of the calendar.
    days: int
    months: int
    # The days whose failures have sample rows and the check's history, and the older troubled days with an entry.
    examined: int

    @classmethod
    def among(cls, feeds: int) -> "Room":
        def share(whole: int, least: int, most: int) -> int:
            return min(max(whole // max(feeds, 1), least), most)

        return cls(days=share(1500, 28, 366), months=share(150, 3, 48), examined=share(150, 3, 60))


@dataclass(frozen=True)
class Month:
    name: str
    # The number of days from Monday to its first.
    offset: int
    days: list[date]


@dataclass(frozen=True)
class Entry:
    """A judged day, or a run of days for which nothing has landed."""

    report: DayReport
    days: list[date]
    # Whether a line of the list of needs covers it.
    urgent: bool
    failures: list[Failure]
    attempts: list[Attempt]
    # Whether sample rows were left out to keep the page small.
    abridged: bool = False


@dataclass(frozen=True)
class Decided:
    decision: Decision
    in_force: bool


class FeedPage:
    def __init__(self, store: Store, summary: Summary, needs: list[Need], room: Room, with_values: bool) -> None:
        self._store, self.summary, self.room, self.with_values = store, summary, room, with_values
        self.contract, self.name = summary.contract, summary.name
        self.needs = [need for need in needs if need.feed == self.name and need.kind not in ("failed", "behind")]
        self._snapshot, self._stored = store.ledger.snapshot(self.name), store.rows(self.name, self.contract)
        self._grave = {day for need in self.needs if need.kind == "warning" for day in need.days}
        self._needy = {day for need in self.needs for day in need.days}
        self._checks: dict[int, dict[str, Check[Any]]] = {}
        self._absent = set(summary.absent)

        self._partitions = self._snapshot.between(most=room.days)
        # Every judged day from this one on has an entry.
        self.since = min(self._partitions, default=date.max)
        # The day to which each line of the list leads.
        self.named = {need.days[-1] for need in self.needs if need.days}
        older = [day for day in [*summary.open_rows, *summary.held] if day < self.since][-room.examined :]
        older += [day for day in self.named - self._absent - summary.landed.keys() if day < self.since]
        self._partitions |= {now.latest.day: now for now in self._snapshot.among(set(older))}
        self._reports = self._judged(self.since, date.max)
        for day in sorted(set(older)):
            if day not in self._reports:
                self._reports |= self._judged(
                    *((_shift(day, -BEFORE), day + AFTER) if day in self.named else (day, day))
                )
        failing = [day for day in self._partitions if self._reports[day].failures]
        failing.sort(key=lambda day: (day in self.named, self._reports[day].state == "held", day), reverse=True)
        self._examined = set(failing[: room.examined]) | self.named
        if with_values:
            self._add_values()

    def state(self, report: DayReport) -> str:
        """The verdict, and for an accepted day what there is to know about it."""
        if report.state != "accepted":
            withdrawn = report.state == "held" and any(finding.check == WITHDRAWAL for finding in report.findings)
            return "withdrawn" if withdrawn else report.state
        if report.released or report.kind == "release":
            return "released"
        if report.day in self._grave:
            return "grave"
        if report.day in self.summary.open_rows:
            return "quarantine"
        return "warning" if report.failures else "accepted"

    def state_on(self, day: date) -> str | None:
        """For a day of the calendar. None if the day is not due, and nothing has come."""
        if day in self._absent:
            return "missing"
        if report := self.summary.landed.get(day) or self._reports.get(day):
            return self.state(report)
        # Of a day that is not loaded, only what needs a person is told apart.
        verdict = self._verdicts.get(day)
        return "quarantine" if verdict == "accepted" and day in self.summary.open_rows else verdict

    @cached_property
    def anchors(self) -> dict[date, str]:
        """The id of the entry that tells of each day, where one does."""
        return {day: f"{self.name}-{entry.days[-1]}" for entry in self.entries for day in entry.days}

    @cached_property
    def entries(self) -> list[Entry]:
        """Newest first."""
        summary, most = self.summary, self.room.days
        unjudged = [Entry(report, [day], day in self._needy, [], []) for day, report in summary.landed.items()]
        for gap in runs(self.contract, summary.absent):
            unjudged.append(Entry(status.absent(self.contract, gap[-1]), gap, gap[0] in self._needy, [], []))
        unjudged.sort(key=lambda entry: (not self.named.isdisjoint(entry.days), entry.days[-1]))
        entries = [*unjudged[-most:], *(self._entry(day, now) for day, now in self._partitions.items())]
        return sorted(entries, key=lambda entry: entry.days[-1], reverse=True)

    @property
    def days_left_out(self) -> int:
        return sum(self.summary.tally.values()) - len(self.anchors)

    @cached_property
    def strip(self) -> list[date]:
        """The feed's last days, for its line among the others."""
        ends = self.summary.ends
        return status.days_between(_shift(ends[1], timedelta(days=1 - STRIP_DAYS)), ends[1]) if ends else []

    @cached_property
    def months(self) -> list[Month]:
        """Newest first: the last months, and twice as many of those that have a held or missing day."""
        summary = self.summary
        troubled = sorted({_month_of(day) for day in [*summary.held, *summary.absent, *summary.landed]})
        chosen = {*self._all_months[-self.room.months :], *troubled[-2 * self.room.months :]}
        return [_month(*divmod(number, 12)) for number in sorted({*chosen, *map(_month_of, self.named)}, reverse=True)]

    @cached_property
    def states(self) -> list[str]:
        """Those that the calendar shows."""
        return list(filter(None, {self.state_on(day) for month in self.months for day in month.days}))

    @property
    def months_left_out(self) -> int:
        return len(self._all_months) - len(self.months)

    @cached_property
    def volume(self) -> Chart | None:
        points = []
        for day, report in self._charted.items():
            checked = next((readings(f).get("") for f in report.findings if f.check == "volume"), None)
            failure = "hold" if report.state == "held" else "warn" if day in self._grave else ""
            points.append(Point(day, checked or Reading(report.counts.deduplicated), failure))
        return chart(points, LARGE) if points else None

    def multiples(self, check: str, grouped: bool = True) -> tuple[dict[str, Chart], list[str]]:
        """Give a chart for each of the largest groups, first for any that failed, and the names of the others."""
        groups = {name: points for name, points in series(check, self._charted).items() if bool(name) == grouped}
        size = {name: sum(abs(point.reading.observed) for point in points) for name, points in groups.items()}
        ranked = sorted(groups, key=lambda name: (not any(point.failure for point in groups[name]), -size[name]))
        return {name: chart(groups[name]) for name in ranked[:GROUPS]}, ranked[GROUPS:]

    @cached_property
    def by_rule(self) -> list[tuple[str, int, int, int]]:
        """Each rule with its open rows, its discarded rows and its days, among the days that have an entry."""
        attempts = [now.latest for now in self._partitions.values() if now.latest.counts.quarantined]
        if self.summary.damage or not (attempts := [attempt for attempt in attempts if not attempt.expired]):
            return []
        with self._store.engine() as engine:
            return engine.rows(f"""
                SELECT rule, count(*) FILTER (_status = 'open') AS open, count(*) - open, count(DISTINCT _day)
                FROM (
                    SELECT unnest(_failed_rules) AS rule, _status, _day
                    FROM ({self._stored.stage("quarantined", attempts, self.contract)})
                )
                GROUP BY rule ORDER BY open DESC, count(*) DESC, rule
            """)

    @cached_property
    def current_rows(self) -> int | None:
        """The number of rows in `current_<feed>`, if the feed has that view."""
        if self.summary.damage or not self.contract.current:
            return None
        with self._store.engine() as engine:
            shown = self._stored.shown_types(engine.connection, self._snapshot.live())
            rows = Current(self._stored, self._snapshot).rows(engine.connection, shown)
            return int(engine.scalar(f"SELECT count(*) FROM ({rows})"))

    @cached_property
    def decisions(self) -> list[Decided]:
        """The last ones, and all that are about a day with an entry, newest first."""
        made = self._decisions
        shown = [d for at, d in enumerate(reversed(made)) if at < self.room.days or d.day in self._partitions]
        partitions = {now.latest.day: now for now in self._snapshot.among({d.day for d in shown} - {*self._partitions})}
        partitions |= self._partitions
        return [
            Decided(
                replace(decision, details=decision.shown_details(self._stored.lineage)),
                in_force(decision, made, partitions[decision.day].latest.delivery),
            )
            for decision in shown
        ]

    @property
    def decisions_left_out(self) -> int:
        return len(self._decisions) - len(self.decisions)

    def decisions_on(self, day: date) -> list[Decided]:
        return [decided for decided in self.decisions if decided.decision.day == day]

    @cached_property
    def _decisions(self) -> list[Decision]:
        return self._store.ledger.decisions(self.name)

    @cached_property
    def _all_months(self) -> range:
        first, last = self.summary.ends or (date.max, date.min)
        return range(_month_of(first), _month_of(last) + 1)

    @cached_property
    def _verdicts(self) -> dict[date, str]:
        return self._store.ledger.verdicts(self.name)

    @cached_property
    def _charted(self) -> dict[date, DayReport]:
        last = max(self._partitions, default=date.min)
        return {day: r for day, r in sorted(self._reports.items()) if day >= self.since and last - day < CHARTED}

    def _judged(self, first: date, last: date) -> dict[date, DayReport]:
        return {r.day: r for r in status.judged(self._store, self.contract, first, last)}

    def _add_values(self) -> None:
        """Looking up a day's rows costs a query, so that is done only for the days that are examined."""

        def wanted(day: date) -> list[Finding]:
            findings = self._reports[day].findings
            return [f for f in findings if (day in self._examined if f.rows_needed else f.quotes)]

        days = [day for day, now in self._partitions.items() if now.latest.number == self._reports[day].attempt]
        if judged := [(self._partitions[day].latest, findings) for day in days if (findings := wanted(day))]:
            with self._store.engine() as engine:
                for (attempt, _), found in zip(judged, look_up(engine, self._stored, judged), strict=True):
                    report, shown = self._reports[attempt.day], {finding.check: finding for finding in found}
                    findings = [shown.get(finding.check, finding) for finding in report.findings]
                    self._reports[attempt.day] = replace(report, findings=findings)

    def _entry(self, day: date, partition: Partition) -> Entry:
        report, latest, examined = self._reports[day], partition.latest, day in self._examined
        attempts = self._store.ledger.attempts(self.name, day) if latest.number > 1 else [latest]
        failures = list(self._failures(report, latest, examined))
        abridged = self.with_values and not examined and any(finding.places for finding in report.failures)
        return Entry(report, [day], day in self._needy, failures, attempts, abridged and not report.expired)

    def _failures(self, report: DayReport, latest: Attempt, examined: bool) -> Iterable[Failure]:
        for finding in report.failures:
            if (key := id(latest.contract)) not in self._checks:
                self._checks[key] = checks_of(latest.contract)
            around = self._reports if examined else {}
            yield failure(finding, self._checks[key].get(finding.check), report, around, self.with_values)


def _shift(day: date, by: timedelta) -> date:
    return date.fromordinal(max(day.toordinal() + by.days, 1))


def _month_of(day: date) -> int:
    return day.year * 12 + day.month - 1


def _month(year: int, index: int) -> Month:
    offset, length = calendar.monthrange(year, index + 1)
    days = [date(year, index + 1, number + 1) for number in range(length)]
    return Month(f"{calendar.month_name[index + 1]} {year}", offset, days)
