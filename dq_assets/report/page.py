"""From the ledger to the template's values."""

import calendar
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any

import jinja2

from dq_assets.contract import Contract
from dq_assets.errors import Unavailable
from dq_assets.findings import DayReport, figure, plural
from dq_assets.ledger import values
from dq_assets.ledger.records import in_force
from dq_assets.ledger.store import Store
from dq_assets.report.charts import Chart, Point, chart
from dq_assets.status import days as status
from dq_assets.status.advice import next_steps
from dq_assets.status.behind import behind, differences

# The page shows each feed's last year.
DAYS = 366
GROUPS = 6
RULES = 12


@dataclass(frozen=True)
class Month:
    name: str
    # Weeks from Monday, with None outside the month.
    weeks: list[list[date | None]]


def render_report(store: Store, feeds: list[str], now: datetime, with_values: bool = True) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dq_assets.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"n": lambda number: f"{number:,.0f}", "plural": plural, "figure": figure}
    environment.globals |= {"state_of": _state_of, "next_steps": next_steps}
    damaged = {name: message for name in feeds if (message := store.damage(name))}
    return environment.get_template("page.html").render(
        project=store.project.root.name,
        now=now,
        broken=store.project.broken | damaged,
        behind=behind(store, feeds),
        differences=differences(store, feeds),
        feeds=[_feed(store, store.project.feeds[name], now, with_values, name in damaged) for name in feeds],
    )


def _feed(store: Store, contract: Contract, now: datetime, with_values: bool, damaged: bool) -> dict[str, Any]:
    try:
        everything, unreached = status.feed_status(store, contract), None
    except Unavailable as error:
        everything, unreached = status.judged(store, contract), str(error)
    reports = [report for report in everything if report.day > everything[-1].day - timedelta(days=DAYS)]
    reports = values.with_values(store, reports) if with_values else reports
    lineage = store.rows(contract.name, contract).lineage
    attempts, decisions = store.ledger.attempts(contract.name), store.ledger.decisions(contract.name)
    latest = {attempt.day: attempt for attempt in attempts}
    by_rule = _quarantine_by_rule(store, contract, reports[0].day) if reports and not damaged else []
    return {
        "contract": contract,
        "days": {report.day: report for report in reports},
        "earlier": len(everything) - len(reports),
        "verdicts": Counter(report.state for report in reports),
        "totals": sum((Counter(vars(report.counts)) for report in reports if not report.expired), Counter()),
        "published": sum(report.published for report in reports),
        "unreached": unreached,
        "overdue": [] if unreached else status.overdue_days(contract, reports[-1].day if reports else None, now),
        "months": _months(reports),
        "volume": _volume(reports),
        "shares": {column: _shares(reports, column) for column in contract.shares if with_values},
        "metrics": [
            (metric, _metric(reports, metric.name, bool(metric.by)))
            for metric in contract.metrics
            if with_values or not metric.by
        ],
        "by_rule": by_rule,
        "attempts": {report.day: [a for a in attempts if a.day == report.day] for report in reports},
        "decisions": {(d.day, d.at): replace(d, details=d.shown_details(lineage)) for d in decisions},
        "lapsed": {(d.day, d.at) for d in decisions if not in_force(d, decisions, latest[d.day].delivery)},
        "with_values": with_values,
    }


def _state_of(report: DayReport) -> str:
    """The verdict, and for an accepted day what there is to know about it."""
    if report.state != "accepted":
        return report.state
    if report.released:
        return "released"
    return "quarantine" if report.counts.quarantined else "warning" if report.failures else "accepted"


def _months(reports: list[DayReport]) -> list[Month]:
    return [
        Month(
            f"{calendar.month_name[month]} {year}",
            [[date(year, month, day) if day else None for day in week] for week in calendar.monthcalendar(year, month)],
        )
        for year, month in sorted({(report.day.year, report.day.month) for report in reports})
    ]


def _volume(reports: list[DayReport]) -> Chart | None:
    points = []
    for report in reports:
        if report.verdict != "missing":
            finding = next((finding for finding in report.findings if finding.check == "volume"), None)
            seen = finding.evidence if finding else {}
            rows = seen.get("observed", report.counts.deduplicated)
            points.append(Point(report, rows, seen.get("expected"), seen.get("lower"), seen.get("upper")))
    return chart(points, reports[0].day, reports[-1].day, height=250) if points else None


def _shares(reports: list[DayReport], column: str) -> dict[str, Chart]:
    """A chart for each of the largest groups, and first for any that went quiet."""
    groups: dict[str, list[Point]] = {}
    for report in reports:
        for finding in report.findings:
            for value, seen in finding.evidence.get("groups", {}).items() if finding.check == f"{column}.share" else ():
                quiet = seen["observed"] < seen["lower"]
                groups.setdefault(value, []).append(
                    Point(report, seen["observed"], seen["expected"], seen["lower"], None, quiet)
                )
    return _multiples(reports, groups)


def _metric(reports: list[DayReport], name: str, grouped: bool) -> dict[str, Chart]:
    """One chart for the whole day, or one for each of some groups."""
    groups: dict[str, list[Point]] = {}
    for report in reports:
        for finding in (finding for finding in report.findings if finding.check == name):
            for label, seen in (finding.evidence.get("groups", {}) if grouped else {"": finding.evidence}).items():
                if (value := seen.get("observed")) is not None:
                    odd = not seen.get("lower", value) <= value <= seen.get("upper", value)
                    point = Point(report, value, seen.get("expected"), seen.get("lower"), seen.get("upper"), odd)
                    groups.setdefault(label, []).append(point)
    if grouped:
        return _multiples(reports, groups)
    return {label: chart(points, reports[0].day, reports[-1].day, height=200) for label, points in groups.items()}


def _multiples(reports: list[DayReport], groups: dict[str, list[Point]]) -> dict[str, Chart]:
    size = {value: sum(abs(point.observed) for point in points) for value, points in groups.items()}
    ranked = sorted(groups, key=lambda value: (not any(point.failed for point in groups[value]), -size[value]))
    return {
        value: chart(groups[value], reports[0].day, reports[-1].day, height=150, width=420) for value in ranked[:GROUPS]
    }


def _quarantine_by_rule(store: Store, contract: Contract, first: date) -> list[tuple[str, int, int, int]]:
    """Each rule with its open rows, its discarded rows and its days, as the rows stand now."""
    shown = [
        now.latest
        for now in store.ledger.snapshot(contract.name).between(first).values()
        if now.latest.counts.quarantined
    ]
    with store.engine() as engine:
        return engine.rows(f"""
            SELECT rule, count(*) FILTER (_status = 'open'), count(*) FILTER (_status <> 'open'), count(DISTINCT _day)
            FROM (
                SELECT unnest(_failed_rules) AS rule, _status, _day
                FROM ({store.rows(contract.name, contract).stage("quarantined", shown, contract)})
            )
            GROUP BY rule ORDER BY count(*) DESC, rule LIMIT {RULES}
        """)
