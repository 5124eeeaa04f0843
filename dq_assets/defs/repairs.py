"""Release, withdraw and replay as jobs, for the UI's launchpad."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from dq_assets.defs.batch import RESOURCES, parse_day, run_batch
from dq_assets.defs.links import RELEASE_JOB, RELEASE_OP, REPLAY_JOB, REPLAY_OP
from dq_assets.defs.naming import Naming
from dq_assets.defs.story import changes
from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from dq_assets.pipeline.gate import Gate

_NOTHING = (
    "Nothing was changed: no day is held, has quarantined rows or has an older type. To replay others, give `day`."
)


class _Decision(dg.Config):
    feed: str
    day: str = Field(description='Such as "2026-09-12", in quotes.')
    reason: str = Field(description="In words that the next person will understand.")
    who: str = Field(description="Your name. The UI has no login to take it from.")

    def signed(self) -> str:
        if not self.who.strip():
            raise DqError("Give your name as `who`.")
        return self.who


class Release(_Decision):
    new_normal: bool = Field(default=False, description="The feed has changed for good: move the baseline.")
    this_weekday: bool = Field(default=False, description="With new_normal: only for this day of the week.")
    replace: bool = Field(default=False, description="Even if rows that are published now would go.")

    def apply(self, gate: Gate) -> None:
        repair.release(
            gate, parse_day(self.day), self.reason, self.new_normal, self.this_weekday, self.signed(), self.replace
        )


class Withdraw(_Decision):
    to_attempt: int | None = Field(default=None, description="An accepted attempt to publish in its place.")

    def apply(self, gate: Gate) -> None:
        repair.withdraw(gate, parse_day(self.day), self.reason, self.to_attempt, self.signed())


class Replay(dg.Config):
    feed: str
    day: str | None = Field(default=None, description="Default: held days, and days with quarantined rows.")
    to_day: str | None = Field(default=None, description="The last day of a range that starts at `day`.")
    who: str = Field(default="", description="Your name, which the day's page then shows.")

    def apply(self, gate: Gate) -> None:
        span = None
        if last := self.to_day or self.day:
            span = (parse_day(self.day) if self.day else date.min, parse_day(last))
        for day in repair.days_to_replay(gate, span):
            repair.replay(gate, day, self.who.strip() or "someone in Dagster")


def repair_jobs(root: Path, naming: Naming) -> list[dg.JobDefinition]:
    def repairing(context: dg.OpExecutionContext, config: Release | Withdraw | Replay) -> Iterator[Any]:
        done: list[str] = []

        def work(gate: Gate) -> None:
            before = gate.store.ledger.snapshot(gate.feed).commit
            config.apply(gate)
            done.extend([*changes(gate.store, gate.feed, gate.run_id, before)] or [_NOTHING])

        try:
            yield from run_batch(context, root, config.feed, naming, work, [], whole_feed=isinstance(config, Replay))
        finally:
            # A run's page opens at the end of its log, below an event for each check.
            if done:
                context.log.info("\n".join(done))

    @dg.op(name=RELEASE_OP, out={}, required_resource_keys=set(RESOURCES))
    def dq_release_day(context: dg.OpExecutionContext, config: Release) -> Iterator[Any]:
        yield from repairing(context, config)

    @dg.op(name=REPLAY_OP, out={}, required_resource_keys=set(RESOURCES))
    def dq_replay_days(context: dg.OpExecutionContext, config: Replay) -> Iterator[Any]:
        yield from repairing(context, config)

    @dg.op(out={}, required_resource_keys=set(RESOURCES))
    def dq_withdraw_day(context: dg.OpExecutionContext, config: Withdraw) -> Iterator[Any]:
        yield from repairing(context, config)

    @dg.job(executor_def=dg.in_process_executor)
    def dq_withdraw() -> None:
        """Unpublish a day, or go back to an earlier attempt.

        The feed's sensor then turns the day red, and dbt follows.
        """
        dq_withdraw_day()

    @dg.job(name=RELEASE_JOB, executor_def=dg.in_process_executor)
    def dq_release() -> None:
        """Publish a held day's passing rows. The sensors then bring dbt and dependent feeds up to date."""
        dq_release_day()

    @dg.job(name=REPLAY_JOB, executor_def=dg.in_process_executor)
    def dq_replay() -> None:
        """Judge archived days again, under today's contract and references. Fails if one of them is still held."""
        dq_replay_days()

    return [dq_release, dq_withdraw, dq_replay]
