"""Past deliveries judged again under a contract, beside where each day stands now."""

from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

from dq_assets.authoring.rehearsal import Progress, rehearse
from dq_assets.contract import Contract
from dq_assets.findings import DayReport
from dq_assets.project import Project
from dq_assets.status import days as status


@dataclass(frozen=True)
class Compared:
    report: DayReport
    # The day as recorded or, if these files were never judged, under the project's own contract.
    before: DayReport | None

    @property
    def changed(self) -> list[str]:
        """The fields of a day's JSON that would differ."""
        before = _standing(self.before or self.report)
        return [key for key, value in _standing(self.report).items() if value != before[key]]

    @property
    def worse(self) -> bool:
        now, before = self.report, self.before
        if before is None or before.verdict == "missing":
            return now.verdict == "held"
        lost = now.verdict == "held" or now.counts.quarantined > before.counts.quarantined
        return before.verdict == "accepted" and lost

    def to_json(self) -> dict[str, Any]:
        return self.report.to_json() | {"changed": self.changed, "before": self.before and _standing(self.before)}


def _standing(report: DayReport) -> dict[str, Any]:
    return {"verdict": report.verdict, **asdict(report.counts)}


def backtest(
    project: Project, feed: str, proposed: Contract | None = None, progress: Progress = lambda _: None
) -> list[Compared]:
    """From the first delivery to the last, with gaps as `missing`."""
    # A proposal may be the repair of a contract that does not load.
    current = project.feeds.get(feed) if proposed and feed in project.broken else project.contract(feed)
    contract = proposed.model_copy(update={"name": feed}) if proposed else project.contract(feed)
    reports, before = _play(project, contract, progress)
    judged = {report.day for report in reports if report.verdict != "missing"}
    if current and current != contract and judged - set(before):
        before = {report.day: report for report in _play(project, current, progress, False)[0]} | before
    return [Compared(report, before.get(report.day)) for report in reports]


def _play(
    project: Project, contract: Contract, progress: Progress, needs_days: bool = True
) -> tuple[list[DayReport], dict[date, DayReport]]:
    """Each day under the contract, and the recorded days whose files are still the ones that were judged."""
    with rehearse(project, contract) as played:
        played.play(played.days(needs_days), progress)
        tried = {day: now.latest.delivery for day, now in played.judge.draft.between().items()}
        same = {day for day, last in played.recorded.items() if tried.get(day) == last.delivery}
        recorded = played.store.ledger.reports(contract.name, failures_only=True)
        reports = [
            report
            for report in status.with_gaps(played.store, contract, played.reports())
            if contract.covers(report.day) and not report.expired
        ]
        return reports, {report.day: report for report in recorded if report.day in same}
