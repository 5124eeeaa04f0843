"""Recording in Dagster where days stand in the ledger, and finding the days on which the two disagree."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import takewhile

import dagster as dg

from dq_assets.checks.baseline.calendar import may_be_absent
from dq_assets.defs import internals, metadata
from dq_assets.defs.evaluations import Evaluations
from dq_assets.defs.feed import Feed, stages_of
from dq_assets.defs.internals import Status
from dq_assets.defs.story import repairs_of
from dq_assets.destinations.destination import Destination
from dq_assets.findings import DayReport
from dq_assets.ledger.records import Commit
from dq_assets.ledger.store import Store
from dq_assets.status import days as status


def unrecorded_days(instance: dg.DagsterInstance, store: Store, feed: Feed) -> list[date]:
    """The days that changed since Dagster last heard of them, or that a wipe or a kill left in the wrong colour."""
    verdicts = {day: v for day, v in store.ledger.verdicts(feed.name).items() if feed.contract.covers(day)}
    if not verdicts:
        return []
    waiting = store.ledger.commits(feed.name, after=store.ledger.cursors(_name(instance)).get(feed.name, 0))
    days = {day for commit in waiting for day in _days_of(feed, commit)}
    shown = list(filter(feed.shows, status.days_between(max(min(verdicts), feed.first_day), max(verdicts))))
    colours = internals.colours(instance, feed.key("accepted"), feed.partitions)
    for day in shown:
        colour = colours.get(day)
        if day in verdicts:
            if colour not in (
                Status.FAILED if verdicts[day] == "held" else Status.MATERIALIZED,
                Status.IN_PROGRESS,
            ):
                days.add(day)
        elif colour == Status.FAILED and (may_be_absent(feed.contract, day) or day < feed.contract.kept_from()):
            days.add(day)
    return sorted(days | _wiped_days(instance, feed, {day: verdicts[day] for day in shown if day in verdicts}))


def _wiped_days(instance: dg.DagsterInstance, feed: Feed, verdicts: dict[date, str]) -> set[date]:
    """The judged days that are blank on one of the other assets, because someone has wiped it."""
    stages = {feed.key(stage): stage for stage in stages_of(feed.contract) if stage != "accepted"}
    blank = set()
    for key in stages.keys() - internals.never_wiped(instance, list(stages)):
        days = [day for day, verdict in verdicts.items() if verdict != "held" or stages[key] != "current"]
        blank |= {*days} - internals.colours(instance, key, feed.partitions).keys()
    return blank


def _name(instance: dg.DagsterInstance) -> str:
    """Each instance of Dagster has cursors of its own, so a new DAGSTER_HOME starts from the first commit."""
    return f"dagster:{internals.identity(instance)}"


def _days_of(feed: Feed, commit: Commit) -> set[date]:
    """An upgrade lists every day, and changes none."""
    return set() if commit.kind == "upgrade" else set(filter(feed.contract.covers, commit.days))


class Recording(Destination):
    """The events that a Dagster run gives for some days.

    The whole gate ran, so all its assets and every check are recorded, whatever the run selected.
    """

    def __init__(
        self, context: dg.OpExecutionContext, store: Store, feed: Feed, partitions: list[date], others: Iterable[date]
    ) -> None:
        """`partitions` are the run's own days."""
        super().__init__(store)
        self.name, self._feed = _name(context.instance), feed
        self._context, self._partitions, self._days = context, partitions, {*partitions, *others}
        self._reports: dict[date, DayReport] = {}

    @property
    def feeds(self) -> Iterable[str]:
        return [self._feed.name]

    @property
    def lock(self) -> str:
        return f".dagster.{self._feed.name}"

    def takes(self, feed: str, commits: list[Commit]) -> list[Commit]:
        return list(takewhile(lambda commit: _days_of(self._feed, commit) <= self._days, commits))

    @property
    def failed(self) -> list[DayReport]:
        """The days to show in red. For that the run must fail."""
        return [report for report in self._reports.values() if not self._has("accepted", report)]

    def apply(self, commits: list[Commit]) -> Iterator[dg.MaterializeResult[None]]:
        """An asset that has all of the run's own days becomes an output, so later steps can run."""
        context, partitions, feed = self._context, self._partitions, self._feed
        self._reports = {day: status.day_report(self.store, feed.contract, day) for day in sorted(self._days)}
        pages = {day: metadata.of_day(r, feed, repairs_of(self.store, r)) for day, r in self._reports.items()}
        context.log.info(f"Recording {feed.name} in Dagster")
        for stage in stages_of(feed.contract):
            key = feed.key(stage)
            own = partitions if key in context.selected_asset_keys else []
            made = {d: metadata.of_stage(stage, r, pages[d]) for d, r in self._reports.items() if self._has(stage, r)}
            self._plan_again(key, made.keys() - own)
            if own and all(day in made for day in own):
                for day in own:
                    dg.AssetExecutionContext.get().add_asset_metadata(made.pop(day), key, str(day))
                yield dg.MaterializeResult(asset_key=key)
            for day, entries in made.items():
                context.log_event(dg.AssetMaterialization(key, partition=str(day), metadata=entries))
        evaluations, refused = Evaluations(context, feed, partitions), self.failed
        with internals.checks_together(context.instance):
            for day, report in self._reports.items():
                if not (report.expired or (report.verdict == "missing" and self._has("accepted", report))):
                    evaluations.write(report, pages[day])
                elif refused:
                    evaluations.skip_planned(day)
        for report in refused:
            self._write_refusal(report, pages[report.day])

    def _has(self, stage: str, report: DayReport) -> bool:
        if report.expired:
            return True
        if report.verdict == "missing":
            return may_be_absent(self._feed.contract, report.day) and not report.findings[0].evidence.get("landed")
        return stage not in ("accepted", "current") or report.verdict == "accepted"

    def _plan_again(self, key: dg.AssetKey, days: set[date]) -> None:
        """A day's page says that its run failed, unless the run that last planned it is the one that last made it."""
        keys = [str(day) for day in sorted(days) if self._feed.shows(day)]
        colours = keys and self._context.instance.get_status_by_partition(key, keys, self._feed.partitions)
        for partition in keys:
            if colours and colours.get(partition):
                internals.plan(self._context, key, partition)

    def _write_refusal(self, report: DayReport, page: metadata.Metadata) -> None:
        key, partition = self._feed.key("accepted"), str(report.day)
        internals.plan(self._context, key, partition)
        self._context.log_event(dg.AssetObservation(key, partition=partition, metadata=page))
