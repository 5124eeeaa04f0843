"""A project's `Definitions`."""

from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from dq_assets.defs.alerting import alert_sensor
from dq_assets.defs.assets import feed_assets
from dq_assets.defs.batch import RESOURCES
from dq_assets.defs.broken import broken_definitions
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.erasure import erasure_definitions
from dq_assets.defs.feed import Feed, gated_keys
from dq_assets.defs.jobs import catch_up_job, feed_job
from dq_assets.defs.naming import DqTranslator, Naming
from dq_assets.defs.publishing import publish_definitions
from dq_assets.defs.pulls import pull_definitions
from dq_assets.defs.repairs import repair_jobs
from dq_assets.defs.sensors import daily_schedule, feed_sensor
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store
from dq_assets.project import Project
from dq_assets.sftp.look import one_look


def build_definitions(
    project_dir: str | Path | None = None,
    *,
    key_prefix: str | Sequence[str] | None = None,
    translator: DqTranslator | None = None,
) -> dg.Definitions:
    """Assets, checks, jobs and sensors for every contract, to serve alone or to merge into your own.

    `translator` may change each asset's key and attributes, and `key_prefix` then goes before every key.
    It sets no executor, and its one resource is `dq_engine`.
    """
    project, naming = Project.load(project_dir), Naming.chosen(key_prefix, translator)
    with Store.open(project) as store:
        definitions = _definitions(store, naming)
        naming.remember(store, gated_keys(project, naming))
    return definitions


def definitions_as_last_loaded() -> dg.Definitions:
    """The current project, under the keys that `build_definitions` last gave it, as the command line records it."""
    with Store.open(Project.load()) as store:
        return _definitions(store, Naming.last_loaded(store))


def _definitions(store: Store, naming: Naming) -> dg.Definitions:
    project = store.project
    with one_look():
        feeds = [Feed.load(store, contract, naming) for contract in project.feeds.values()]
    # Each asset is made after those that it depends on, because it needs their translated keys.
    pulls = [pull_definitions(project.root, feed) for feed in feeds if feed.contract.source]
    parts = [gate_definitions(project, feeds), *pulls]
    parts += [publish_definitions(project, target, naming) for target in project.settings.publish]
    mistakes = {f"contract_{name}": text for name, text in project.broken.items()}
    if DbtProject(store).exists:
        # Slower to import than Dagster itself.
        from dq_assets.defs.dbt.assets import dbt_definitions

        try:
            parts.append(dbt_definitions(store, naming))
        except DqError as error:
            mistakes["dbt_project"] = str(error)
    return dg.Definitions.merge(
        *parts,
        dg.Definitions(jobs=repair_jobs(project.root, naming), sensors=[alert_sensor(project.root)]),
        erasure_definitions(project.root),
        broken_definitions(store, mistakes, naming),
    )


def gate_definitions(project: Project, feeds: list[Feed]) -> dg.Definitions:
    """The feeds have one naming, and each comes after those that it references."""
    assets = [feed_assets(project, feed) for feed in feeds]
    catch_up = catch_up_job(project.root, feeds[0].naming if feeds else Naming())
    jobs = {feed.name: feed_job(feed) for feed in feeds}
    return dg.Definitions(
        assets=assets,
        jobs=[*jobs.values(), catch_up],
        sensors=[feed_sensor(project.root, feed, [jobs[feed.name], catch_up]) for feed in feeds],
        schedules=[daily_schedule(project.root, f, catch_up) for f in feeds if not f.contract.manifest_pattern],
        resources=RESOURCES,
    )
