"""The UI and its sensors, with the ledger and Dagster's storage on PostgreSQL and the state on S3."""

import dagster as dg
import pytest

from dq_assets.defs.activity import at_work, take_stock
from dq_assets.ledger.store import Store
from tests.defs.shop import Shop, march
from tests.defs.ui import PLACE, STAGES, eventually, serving

pytestmark = pytest.mark.scale

STATUSES = """query($id: String!) { partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill {
    status assetBackfillData { assetBackfillStatuses {
        ... on UnpartitionedAssetStatus { assetKey { path } failed materialized }
        ... on AssetPartitionsStatusCounts { assetKey { path } numPartitionsFailed } } } } } }"""
LAUNCH = "mutation($p: ExecutionParams!) { launchRun(executionParams: $p) { __typename } }"


def test_the_sensor_gates_days_a_backfill_blames_only_the_held_one_and_a_job_releases_it(servers, tmp_path):
    shop = Shop(tmp_path / "shop")
    shop.write("dq.yaml", f"{servers.fresh_settings()}publish: [{{delta: lake}}]")
    shop.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\n")
    shop.write("dbt_project/models/sold.sql", "select count(*) from {{ source('dq', 'accepted_orders') }}")
    shop.land(march(1))
    shop.land(march(2), short=True)
    with serving(shop) as ui:
        assert eventually(lambda: ui.days("accepted_orders", "FAILED")) == [2]
        assert ui.days("accepted_orders", "MATERIALIZED") == [1]
        followers = ["sold", "publish_delta"]
        backfill = ui.backfill([*(f"{stage}_orders" for stage in STAGES), *followers], [march(1), march(2)])

        def page():
            answer = ui.ask(STATUSES, id=backfill)
            return {row.pop("assetKey")["path"][0]: row for row in answer["assetBackfillData"]["assetBackfillStatuses"]}

        eventually(lambda: all(page()[name] == {"failed": False, "materialized": True} for name in followers))
        assert [page()[f"{stage}_orders"]["numPartitionsFailed"] for stage in STAGES] == [0, 0, 1, 0]
        config = {"feed": "orders", "day": "2025-03-02", "reason": "Counted", "who": "Ada"}
        params = {
            "selector": {**PLACE, "jobName": "dq_release"},
            "runConfigData": {"ops": {"dq_release_day": {"config": config}}},
        }
        assert ui.ask(LAUNCH, p=params) == {"__typename": "LaunchRunSuccess"}
        eventually(lambda: ui.days("accepted_orders", "MATERIALIZED") == [1, 2])
    assert shop.metadata("accepted_orders", march(2))["released"].endswith("UTC: Counted")
    assert list(shop.root.glob(".dq/dagster/**/*.db")) == []


def test_a_run_in_another_container_counts_as_alive_until_its_connection_ends(servers, tmp_path):
    daemon, container = Shop(tmp_path / "daemon"), Shop(tmp_path / "container")
    settings = servers.fresh_settings()
    for shop in (daemon, container):
        shop.write("dq.yaml", settings)
    daemon.land(march(1))
    with daemon.dagster() as instance, Store.open(daemon.project) as here, Store.open(container.project) as there:
        run = instance.add_run(dg.DagsterRun("dq_run_orders", status=dg.DagsterRunStatus.STARTED))
        with at_work(there, "orders", run.run_id):
            assert daemon.tick("orders_manifest_sensor") == "Waiting for a run of orders to end."
            ((backend,),) = there.ledger.database.execute("SELECT pg_backend_pid()")
            servers.execute(f"SELECT pg_terminate_backend({backend}, 5000)")
            assert (take_stock(instance, here), instance.get_run_by_id(run.run_id).is_failure) == (set(), True)
    assert daemon.tick("orders_manifest_sensor") == "dq_run_orders"
