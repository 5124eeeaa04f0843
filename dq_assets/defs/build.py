"""A project's `Definitions`."""

from pathlib import Path

import dagster as dg

from dq_assets.defs.alerting import alert_sensor
from dq_assets.defs.assets import feed_assets
from dq_assets.defs.batch import RESOURCES
from dq_assets.defs.broken import broken
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.erasure import erasure_definitions
from dq_assets.defs.feed import Feed
from dq_assets.defs.jobs import catch_up_job, feed_job
from dq_assets.defs.publishing import publish_definitions
from dq_assets.defs.pulls import pull_definitions
from dq_assets.defs.repairs import repair_jobs
from dq_assets.defs.sensors import daily_schedule, feed_sensor
from dq_assets.errors import DqError
from dq_assets.ledger.store import Store
from dq_assets.project import Project
from dq_assets.sftp.look import one_look


def build_definitions(project_dir: str | Path | None = None) -> dg.Definitions:
    """Assets, checks, jobs and sensors for every contract, to serve alone or to merge into your own.

    It sets no executor, and its one resource is `dq_engine`.
    """
    project = Project.load(project_dir)
    with Store.open(project) as store, one_look():
        feeds = [Feed.load(store, contract) for contract in project.feeds.values()]
        return dg.Definitions.merge(
            gate_definitions(project, feeds),
            dg.Definitions(jobs=repair_jobs(project.root), sensors=[alert_sensor(project.root)]),
            erasure_definitions(project.root),
            *(pull_definitions(project.root, feed) for feed in feeds if feed.contract.source),
            *(publish_definitions(project, target) for target in project.settings.publish),
            _dbt_definitions(store),
            *(broken(f"contract_{name}", mistakes) for name, mistakes in project.broken.items()),
        )


def gate_definitions(project: Project, feeds: list[Feed]) -> dg.Definitions:
    catch_up, jobs = catch_up_job(project.root), {feed.name: feed_job(feed) for feed in feeds}
    return dg.Definitions(
        assets=[feed_assets(project, feed) for feed in feeds],
        jobs=[*jobs.values(), catch_up],
        sensors=[feed_sensor(project.root, feed, [jobs[feed.name], catch_up]) for feed in feeds],
        schedules=[daily_schedule(project.root, f, catch_up) for f in feeds if not f.contract.manifest_pattern],
        resources=RESOURCES,
    )


def _dbt_definitions(store: Store) -> dg.Definitions:
    if not DbtProject(store).exists:
        return dg.Definitions()
    # Slower to import than Dagster itself.
    from dq_assets.defs.dbt.assets import dbt_definitions

    try:
        return dbt_definitions(store)
    except DqError as error:
        return broken("dbt_project", str(error))
