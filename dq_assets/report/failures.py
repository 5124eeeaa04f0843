"""A failed check as a day's entry shows it: the failing value, the check's history and some of the rows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from dq_assets.checks.check import Check
from dq_assets.checks.rule import Rule
from dq_assets.findings import DayReport, Finding, plural
from dq_assets.report.charts import Chart, Point, chart
from dq_assets.rows.samples import PROBLEM
from dq_assets.status.advice import as_it_stands
from dq_assets.status.readings import Reading, readings

BEFORE, AFTER = timedelta(days=28), timedelta(days=7)
COLUMNS = 8
VALUES = 3
# The checks whose numbers are shares.
_OF_SHARES = re.compile(r"quarantine_rate|duplicate_rate|key_churn|trend|.+\.(values|drift)", re.DOTALL)


@dataclass(frozen=True)
class Failure:
    finding: Finding
    message: str
    # For each column at fault, a few of its failing values. Of several columns, they are those of the first row.
    values: dict[str, list[Any]]
    # The columns of the sample rows, those at fault first, and how many are left out.
    columns: list[str]
    more_columns: int
    # The number that failed, and the group that it is of.
    reading: Reading | None
    group: str
    shares: bool
    # The check's numbers around the day or, where it has none, a sentence.
    history: Chart | str


def failure(
    finding: Finding, check: Check[Any] | None, report: DayReport, around: Mapping[date, DayReport], with_groups: bool
) -> Failure:
    """`around` has the days from which to take the check's history. If it is empty, none is shown."""
    names = [
        name for name in dict.fromkeys(n for row in finding.samples for n in row) if name not in ("_file", "_line")
    ]
    at_fault = _at_fault(check, names)
    columns = [*at_fault, *(name for name in names if name not in at_fault)]
    rows = finding.samples[: 1 if at_fault[1:] else None]
    seen = {name: reading for name, reading in readings(finding).items() if with_groups or not name}
    # The whole day's numbers are those of the worst group, if there are groups.
    group = min(seen, key=lambda name: (not seen[name].outside, not name), default="")
    shares = bool(_OF_SHARES.fullmatch(finding.check)) and not isinstance(check, Rule)
    return Failure(
        finding=finding,
        message=as_it_stands(report, finding),
        values={name: list(dict.fromkeys(row.get(name) for row in rows))[:VALUES] for name in at_fault},
        columns=columns[: max(COLUMNS, len(at_fault))],
        more_columns=len(columns[max(COLUMNS, len(at_fault)) :]),
        reading=seen.get(group),
        group=group,
        shares=shares,
        history=_history(finding.check, group, report.day, around, shares),
    )


def series(check: str, reports: Mapping[date, DayReport]) -> dict[str, list[Point]]:
    """A check's numbers day by day, for each group. The whole day's have an empty name."""
    found: dict[str, list[Point]] = {}
    for day, report in sorted(reports.items()):
        for finding in (finding for finding in report.findings if finding.check == check):
            for name, seen in readings(finding).items():
                failed = finding.outcome == "failed" and (not name or seen.outside)
                found.setdefault(name, []).append(Point(day, seen, finding.action if failed else ""))
    return found


def _at_fault(check: Check[Any] | None, names: list[str]) -> list[str]:
    if PROBLEM in names:
        return [PROBLEM]
    if check is None:
        return []
    if check.column in names:
        return [check.column]
    said = f"{check.description} {(check.definition or '') if isinstance(check, Rule) else ''}"
    return [name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", said)]


def _history(check: str, group: str, day: date, around: Mapping[date, DayReport], shares: bool) -> Chart | str:
    near = {other: report for other, report in around.items() if -BEFORE <= other - day <= AFTER}
    if len(points := series(check, near).get(group, [])) > 2:
        return chart(points, shares=shares)
    earlier = [f.outcome for other, r in near.items() if other < day for f in r.findings if f.check == check]
    if not (ran := len(earlier) - earlier.count("skipped")):
        return ""
    return (
        f"In the four weeks before, it ran on {plural(ran, 'day')} and failed on {earlier.count('failed') or 'none'}."
    )
