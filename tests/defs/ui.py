"""A real `dq ui`, asked through the GraphQL calls that its pages make."""

import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from tests.defs.shop import DQ, Shop, march

DEADLINE_SECONDS = 400
PLACE = {"repositoryLocationName": "dq_assets", "repositoryName": "__repository__"}
STAGES = ["raw", "deduplicated", "accepted", "quarantined"]


def eventually(look):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (seen := look()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return seen


@dataclass
class Ui:
    shop: Shop
    port: int
    process: subprocess.Popen

    def ask(self, query, **variables):
        body = {"query": query, "variables": variables}
        url = f"http://127.0.0.1:{self.port}/graphql"
        answer = httpx.post(url, json=body, timeout=DEADLINE_SECONDS, trust_env=False).json()
        assert "errors" not in answer, answer
        (only,) = answer["data"].values()
        return only

    def materialize(self, day, stages=STAGES, **selection):
        assets = [{"path": [f"{stage}_orders"]} for stage in stages]
        launch = """mutation($p: ExecutionParams!) {
            launchRun(executionParams: $p) { ... on LaunchRunSuccess { run { id } } } }"""
        params = {
            "selector": {**PLACE, "jobName": "__ASSET_JOB", "assetSelection": assets, **selection},
            "executionMetadata": {"tags": [{"key": "dagster/partition", "value": str(day)}]},
        }
        run = self.ask(launch, p=params)["run"]["id"]
        query = "query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }"
        return eventually(lambda: {self.ask(query, id=run)["status"]} & {"SUCCESS", "FAILURE"}).pop()

    def days(self, asset, status):
        query = """query($key: AssetKeyInput!) { assetNodeOrError(assetKey: $key) { ... on AssetNode {
            assetPartitionStatuses { ... on TimePartitionStatuses { ranges { startKey endKey status } } } } } }"""
        ranges = self.ask(query, key={"path": [asset]}).get("assetPartitionStatuses", {}).get("ranges", [])
        spans = [(r["startKey"], r["endKey"]) for r in ranges if r["status"] == status]
        return [day for day in range(1, 32) if any(first <= str(march(day)) <= last for first, last in spans)]

    def backfill(self, assets, days):
        params = {"assetSelection": [{"path": [asset]} for asset in assets], "partitionNames": list(map(str, days))}
        launch = """mutation($p: LaunchBackfillParams!) {
            launchPartitionBackfill(backfillParams: $p) { ... on LaunchBackfillSuccess { backfillId } } }"""
        return self.ask(launch, p=params)["backfillId"]


@contextmanager
def serving(shop):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [*DQ, "ui", "--port", str(port)], cwd=shop.root, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert any(line.startswith(f"The UI is at http://127.0.0.1:{port}") for line in process.stdout)
            yield Ui(shop, port, process)
        finally:
            process.terminate()
