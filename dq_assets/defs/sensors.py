"""What starts a feed's runs unaided: its sensor and, where the producer sends no manifest, its daily schedule."""

import time
from datetime import date
from pathlib import Path
from typing import Any

import dagster as dg

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.defs.activity import take_stock
from dq_assets.defs.broken import forget_mended
from dq_assets.defs.feed import Feed
from dq_assets.defs.jobs import days_requested, request_days
from dq_assets.defs.pacing import TICK_SECONDS, Launched, fingerprint
from dq_assets.defs.record import unrecorded_days
from dq_assets.errors import DqError, Unavailable
from dq_assets.ledger.ledger import REVISED
from dq_assets.ledger.store import Store
from dq_assets.pipeline.gate import invalidated_days, pending_days
from dq_assets.project import Project
from dq_assets.readers.pgp import key_path
from dq_assets.sftp.look import one_look
from dq_assets.sources import landing

# How long a feed waits for a referenced feed's sensor to start on its pending days. That sensor may be stopped.
COURTESY_SECONDS = 6 * TICK_SECONDS
WAITS_NAMED = 3


def feed_sensor(root: Path, loaded: Feed, jobs: list[Any]) -> dg.SensorDefinition:
    manifests = loaded.contract.manifest_pattern is not None

    @dg.sensor(
        name=f"{loaded.name}_{'manifest' if manifests else 'catch_up'}_sensor",
        description=("Runs days whose manifest or files are new. " if manifests else "")
        + "Judges days again after a referenced feed publishes, expires old days, "
        + "and records changes made outside Dagster.",
        jobs=jobs,
        minimum_interval_seconds=TICK_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        try:
            project = Project.load(root)
            with Store.open(project) as store, one_look(recurring=True):
                return _next_run(context, store, loaded, project.contract(loaded.name))
        except DqError as error:
            return dg.SkipReason(str(error))

    return sensor


def daily_schedule(root: Path, loaded: Feed, catch_up: dg.JobDefinition) -> dg.ScheduleDefinition:
    delivery = loaded.contract.delivery
    hour, minute = divmod(round(delivery.due_hours * 60) % (24 * 60), 60)

    @dg.schedule(
        name=f"{loaded.name}_daily_schedule",
        description="When a day falls due, runs every day whose files are new or changed.",
        cron_schedule=f"{minute} {hour} * * *",
        execution_timezone=delivery.timezone,
        job=catch_up,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        project = Project.load(root)
        contract = project.contract(loaded.name)
        with Store.open(project) as store:
            try:
                if not (days := pending_days(store, contract)):
                    return dg.SkipReason(f"Nothing new has landed at {contract.files_pattern}.")
                inputs = _inputs(store, contract, days)
            except Unavailable as error:
                store.ledger.set_mark(_owed(contract), "true")
                return dg.SkipReason(f"{error} The feed's sensor looks again until it can.")
            request = request_days(loaded, days, only_if_pending=True, as_assets=False)
            return Launched(context.instance, loaded.name).tagged(request, inputs)

    return schedule


def _next_run(
    context: dg.SensorEvaluationContext, store: Store, loaded: Feed, contract: Contract
) -> dg.RunRequest | dg.SkipReason:
    instance, upstream = context.instance, store.project.upstream(contract.name)
    busy = take_stock(instance, store)
    forget_mended(instance, store)
    for name in [contract.name, *upstream]:
        if name in busy or Launched(instance, name).on_its_way:
            return dg.SkipReason(f"Waiting for a run of {name} to end.")
    launched, feed = Launched(instance, contract.name), Feed.load(store, contract, loaded.naming)
    waits: dict[date, str] = {}
    try:
        days = _days_to_judge(store, contract, launched, waits)
    except Unavailable:
        # Days expire even if the producer's server is gone.
        if not (days := store.expiries.due(contract)):
            raise
    # Statuses are asked for under the loaded partitions, which are the ones that the UI shows.
    unrecorded = unrecorded_days(instance, store, loaded if _same_shape(loaded, feed) else feed)
    if not days and not unrecorded:
        context.update_cursor(None)
        return dg.SkipReason(_awaited(waits) or "Nothing is new.")
    inputs = _inputs(store, contract, days, unrecorded)
    if launched.failed_on(inputs):
        return launched.waiting()
    if first := next((name for name in upstream if days and _has_landed(store, name)), None):
        since = float(context.cursor or time.time())
        context.update_cursor(str(since))
        if time.time() - since < COURTESY_SECONDS:
            return dg.SkipReason(f"Letting {first} go first.")
    context.update_cursor(None)
    # A run of the assets is planned from the loaded definitions, and would fail if the contract's differ.
    return launched.tagged(request_days(feed, days, True, as_assets=_same_shape(loaded, feed)), inputs)


def _awaited(waits: dict[date, str]) -> str:
    """The newest days come first."""
    lines = [f"Waiting for {day}: {waits[day]}" for day in sorted(waits, reverse=True)[:WAITS_NAMED]]
    return "\n".join(lines + [f"And for {len(waits) - len(lines):,} more."] * (len(waits) > len(lines)))


def _days_to_judge(store: Store, contract: Contract, launched: Launched, waits: dict[date, str]) -> list[date]:
    if contract.manifest_pattern:
        return pending_days(store, contract, patient=True, waits=waits)
    # With no manifest, only the schedule knows when files are complete. What its run left undone is taken up here.
    days, last = set(invalidated_days(store, contract)), launched.last
    if store.ledger.mark(_owed(contract)):
        if not (owed := pending_days(store, contract)):
            store.ledger.set_mark(_owed(contract), "")
        days.update(owed)
    elif last and not last.is_success:
        pending = days_requested(last).intersection(pending_days(store, contract))
        judged = store.ledger.snapshot(contract.name).among(pending)
        days |= pending - {now.latest.day for now in judged if now.latest.run_id == last.run_id}
    return sorted(days)


def _owed(contract: Contract) -> str:
    """The mark that the schedule leaves when it cannot reach the feed's server."""
    return f"schedule:{contract.name}:owed"


def _has_landed(store: Store, name: str) -> bool:
    contract = store.project.feeds[name]
    try:
        return bool(contract.manifest_pattern and pending_days(store, contract, patient=True))
    except Unavailable:
        # That feed cannot go first, and its own sensor says why.
        return False


def _same_shape(loaded: Feed, feed: Feed) -> bool:
    return (loaded.partitions, loaded.checks.keys()) == (feed.partitions, feed.checks.keys())


def _tables_and_keys(project: Project, contract: Contract) -> list[Path]:
    tables = locations.entries_in(project.references, bool) if contract.tables - project.feeds.keys() else []
    keys = contract.delivery.decrypt.key if contract.delivery.decrypt else []
    return [*sorted(entry.path for entry in tables), *(key_path(project.root, key) for key in keys)]


@one_look()
def _inputs(store: Store, contract: Contract, days: list[date], unrecorded: list[date] | None = None) -> str:
    project, progress = store.project, store.ledger.heads()
    landed = [landing.find(project.root, contract, day) for day in days if day >= contract.kept_from()]
    feeds = [contract.name, *project.upstream(contract.name)]
    # A rebuild of damaged rows makes no commit.
    facts = (
        store.ledger.mark(REVISED),
        days,
        unrecorded or [],
        [progress.get(name) for name in feeds],
        [day.manifest_bytes for day in landed],
    )
    files = [project.root / "dq.yaml", *project.paths.values(), *_tables_and_keys(project, contract)]
    return fingerprint(facts, [*files, *(path for day in landed for path in day.files.values())])
