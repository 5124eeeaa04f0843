"""A small project to orchestrate, and what Dagster has recorded of it."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import dagster as dg

from dq_assets.defs import build_definitions, local
from dq_assets.defs.feed import Feed
from dq_assets.defs.instance import open_instance
from dq_assets.destinations.views import query
from dq_assets.ledger.store import Store
from dq_assets.project import Project

ORDERS = """\
name: orders
delivery: {start: 2025-03-01}
columns:
  id: {type: string, nullable: false}
  amount: {type: integer, nullable: false, min: 0}
deduplicate: {key: [id]}
volume: none
"""
DQ = [sys.executable, "-m", "dq_assets"]


def march(day: int) -> date:
    return date(2025, 3, day)


class Shop:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.write("contracts/orders.yml", ORDERS)

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def land(self, day: date, text=None, feed="orders", short=False, manifest=True) -> None:
        """A `short` day has a row fewer than its manifest says, and is held."""
        text = text or f"id,amount\n{day}-a,1\n{day}-b,2\n"
        self.write(f"landing/{feed}/{day}/part.csv", text)
        if manifest:
            listed = {"name": "part.csv", "rows": text.count("\n") - 1 + short}
            self.write(f"manifests/{feed}/{day}.json", json.dumps({"files": [listed]}))

    @property
    def project(self) -> Project:
        return Project.load(self.root)

    def run(self, *feeds: str, span=None) -> local.Outcome:
        return local.run(self.project, feeds or list(self.project.feeds), span, lambda text: None)

    def dq(self, *arguments: str) -> subprocess.CompletedProcess:
        return subprocess.run([*DQ, "--project", self.root, *arguments], capture_output=True, text=True, timeout=600)

    def sql(self, text: str) -> list[tuple]:
        with Store.open(self.project) as store, query(store) as connection:
            return connection.execute(text).fetchall()

    @contextmanager
    def dagster(self) -> Iterator[dg.DagsterInstance]:
        with Store.open(self.project) as store, open_instance(store) as instance:
            yield instance

    def runs(self) -> list[tuple[str, str]]:
        with self.dagster() as instance:
            return [(run.job_name, run.status.value) for run in reversed(instance.get_runs())]

    def colours(self, feed="orders", stage="accepted") -> dict[date, str]:
        with Store.open(self.project) as store, open_instance(store) as instance:
            shape = Feed.load(store, store.project.contract(feed))
            keys = shape.partitions.get_partition_keys()
            found = instance.get_status_by_partition(shape.key(stage), keys, shape.partitions) or {}
        names = {"MATERIALIZED": "green", "FAILED": "red", "IN_PROGRESS": "running"}
        return {date.fromisoformat(key): names[status.value] for key, status in found.items() if status}

    def metadata(self, asset: str, day: date, observed=False) -> dict:
        with self.dagster() as instance:
            fetch = instance.fetch_observations if observed else instance.fetch_materializations
            (record,) = fetch(dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[str(day)]), 1).records
        return {name: entry.value for name, entry in record.asset_event.metadata.items()}

    def check(self, asset: str, name: str, day: date | None) -> dg.AssetCheckEvaluation:
        with self.dagster() as instance:
            key = dg.AssetCheckKey(dg.AssetKey(asset), name)
            history = instance.event_log_storage.get_asset_check_execution_history(key, limit=1000)
        return next(record.evaluation for record in history if record.partition == (day and str(day)))

    def tick(self, name: str, definitions: dg.Definitions | None = None) -> str:
        """Evaluate a sensor or schedule and make its run. Gives the job's name, or the reason for skipping."""
        definitions = definitions or build_definitions(self.root)
        repository = definitions.get_repository_def()
        with self.dagster() as instance:
            if name.endswith("schedule"):
                context = dg.build_schedule_context(instance, repository_def=repository)
                automation = repository.get_schedule_def(name)
            else:
                context = dg.build_sensor_context(instance, repository_def=repository)
                automation = repository.get_sensor_def(name)
            with context:
                result = automation.evaluate_tick(context)
            if not result.run_requests:
                return result.skip_message
            (request,) = result.run_requests
            job = repository.get_job(request.job_name or automation.job_name)
            job.execute_in_process(request.run_config, instance, raise_on_error=False, tags=request.tags)
            return job.name
