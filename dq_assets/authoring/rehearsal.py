"""A rehearsal runs the gate's own judge on a draft that is never committed.

It reads the project's state, and writes only to a temporary folder.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.contract import Contract
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.errors import DqError
from dq_assets.findings import DayReport
from dq_assets.ledger.archive import Archive
from dq_assets.ledger.files import Files
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.snapshot import Draft
from dq_assets.ledger.store import Store
from dq_assets.ledger.values import look_up
from dq_assets.pipeline import arrival
from dq_assets.pipeline.intake import Intake
from dq_assets.pipeline.judge import Judge
from dq_assets.project import Project
from dq_assets.rows.lineage import Lineage
from dq_assets.scratch import temporary_folder
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Rehearsal:
    """The draft starts with only the expired days, which cannot be judged again.

    People's releases and promotions count in it as they would in a replay.
    """

    store: Store
    judge: Judge
    # The latest attempt of each day in the real ledger.
    recorded: dict[date, Attempt]

    @one_look()
    def days(self, needed: bool = True) -> list[date]:
        """Those that are archived, or have landed whole."""
        contract, intake = self.judge.contract, self.judge.intake
        horizon, found = self.store.expiries.horizon(contract), landing.days_found(self.store.project.root, contract)
        landed = (day for day in found if day >= horizon and intake.landed(day).ready)
        days = sorted(filter(contract.covers, {*landed, *self.recorded}))
        if days or not needed:
            return days
        if any(day < horizon for day in [*found, *self.judge.draft.partitions]):
            raise DqError(f"{contract.name} has no deliveries to try: all have expired, by `retention_days`.")
        where = contract.files_pattern + (" with its manifest" if contract.manifest_pattern else "")
        raise DqError(f"{contract.name} has no deliveries to try: none is archived, and none has landed at {where}.")

    def play(self, days: list[date], progress: Progress) -> None:
        """Judge what `dq run` would: the archived delivery, unless a new one has landed."""
        judge, intake = self.judge, self.judge.intake
        for number, day in enumerate(days, 1):
            progress(f"Judging {judge.contract.name} {day} ({number} of {len(days)})")
            landed, last = intake.landed(day), self.recorded.get(day)
            delivery = (
                last.delivery
                if last and not arrival.is_new(intake.archive, landed, last)
                else intake.take_in(day, landed)
            )
            with judge.engine.scope():
                judge.add(judge.assess(day, delivery), "run")
            judge.restate_invalidated()

    def reports(self) -> list[DayReport]:
        draft = self.judge.draft
        days = draft.between().values()
        found = look_up(
            self.judge.engine, self.judge.stored, [(day.latest, draft.findings(day.latest)) for day in days]
        )
        return [day.report(findings) for day, findings in zip(days, found, strict=True)]


@contextmanager
def rehearse(project: Project, contract: Contract) -> Iterator[Rehearsal]:
    if (own := project.feeds.get(contract.name)) and (marked := Lineage([contract, own]).sensitive(contract)):
        # A proposal that lacks the project's marks does not lift them.
        columns = {name: c.model_copy(update={"sensitive": name in marked}) for name, c in contract.columns.items()}
        contract = contract.model_copy(update={"columns": columns})
    feed, project = contract.name, replace(project, feeds=project.feeds | {contract.name: contract})
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        if not (project.ledger_url or project.state.exists()):
            # Opening a state creates it, so an empty one stands in where there is none.
            project = replace(project, settings=project.settings.model_copy(update={"state": str(folder / "none")}))
        store = stack.enter_context(Store.open(project))
        for theirs in project.upstream(feed):
            if message := store.damage(theirs) or (
                theirs not in store.ledger.heads()
                and f"{feed} references {theirs}, which has not been run. Run `dq run {theirs}` first."
            ):
                raise DqError(message)
        connection, files = stack.enter_context(duck.connect()), Files(folder)
        engine = DuckEngine(connection, folder, project.memory_limit, contract.delivery.timezone, store.files.remote)
        intake = Intake(store, contract, Archive(files, feed, feed, None, beside=store.archive(feed)), engine)
        real, standing = store.rows(feed, contract), store.ledger.snapshot(feed).between()
        stored, draft = RowFiles(files, feed, real.lineage, real.remnants), Draft(store.ledger, feed, 0)
        draft.partitions |= {day: now for day, now in standing.items() if now.latest.expired}
        recorded = {day: now.latest for day, now in standing.items() if not now.latest.expired}
        yield Rehearsal(store, Judge(engine, intake, stored, draft, "rehearsal", indexed=False), recorded)
