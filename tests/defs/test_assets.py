from datetime import date

import dagster as dg
import pytest
from dagster_duckdb import DuckDBResource

from dq_assets.defs import build_definitions
from dq_assets.defs.internals import range_tags
from tests.defs.shop import ORDERS, march


def materialize(shop, first, last=None, definitions=None, selection=None, job="dq_run_orders"):
    job = (definitions or build_definitions(shop.root)).resolve_job_def(job)
    with shop.dagster() as instance:
        tags = range_tags(str(first), str(last or first))
        return job.execute_in_process(instance=instance, tags=tags, raise_on_error=False, asset_selection=selection)


def test_contracts_alone_give_four_partitioned_assets(shop):
    definitions = build_definitions(shop.root)
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert {name: [dep.asset_key.to_user_string() for dep in spec.deps] for name, spec in specs.items()} == {
        "raw_orders": [],
        "deduplicated_orders": ["raw_orders"],
        "accepted_orders": ["deduplicated_orders"],
        "quarantined_orders": ["deduplicated_orders"],
    }
    assert {spec.partitions_def.get_first_partition_key() for spec in specs.values()} == {"2025-03-01"}
    blocking = {spec.name for spec in definitions.assets[0].check_specs if spec.blocking}
    of_deliveries = {"manifest", "readable", "schema", "not_empty", "overlap"}
    assert blocking == of_deliveries | {"quarantine_rate", "repeated", "id.values", "amount.values"}


@pytest.mark.parametrize("delivery", ["{}", "{start: 2999-01-01}", "{end: 2020-01-01}", "{end: 9999-12-31}"])
def test_a_feed_loads_before_any_delivery(shop, delivery):
    shop.write("contracts/orders.yml", ORDERS.replace("{start: 2025-03-01}", delivery))
    dg.Definitions.validate_loadable(build_definitions(shop.root))
    assert shop.tick("orders_manifest_sensor") == "Nothing is new."


def test_a_held_day_is_red_and_says_why_and_what_to_do(shop):
    for day in (1, 2, 3):
        shop.land(march(day), short=day == 2)
    assert not materialize(shop, march(1), march(3)).success
    assert shop.colours() == {march(1): "green", march(2): "red", march(3): "green"}
    assert set(shop.colours(stage="quarantined").values()) == {"green"}
    page = shop.metadata("accepted_orders", march(2), observed=True)
    assert (page["verdict"], page["delivered"], page["held"]) == ("held", 2, 2)
    assert page["hold: manifest"] == "part.csv has 2 rows; its manifest says 3. Ask for the file again."
    assert 'dq release orders 2025-03-02 --reason "…"' in page.values()
    check = shop.check("raw_orders", "manifest", march(2))
    assert (check.passed, check.severity.value, check.blocking) == (False, "ERROR", True)
    assert check.target_materialization_data is not None
    assert shop.check("raw_orders", "manifest", march(3)).passed


def test_a_skipped_check_is_no_pass_and_failing_rows_are_shown(shop):
    shop.land(march(1), "id,amount\na,1\nb,**-1**\n")
    shop.land(march(2), "id,sum\nc,1\n")
    materialize(shop, march(1), march(2))
    failed = shop.check("deduplicated_orders", "amount.type", march(1))
    assert (failed.passed, failed.severity.value) == (False, "WARN")
    assert [list(record.data) for record in failed.metadata["failing rows"].records] == [["file", "line"]]
    skipped = shop.check("deduplicated_orders", "amount.type", march(2))
    assert (skipped.passed, skipped.severity.value, skipped.metadata["outcome"].value) == (False, "WARN", "skipped")
    assert skipped.description.startswith("Skipped: ")
    assert skipped.target_materialization_data is None


def test_a_held_rerun_is_red_and_says_what_stays_published(shop):
    shop.land(march(1))
    assert materialize(shop, march(1)).success
    shop.land(march(1), short=True)
    assert not materialize(shop, march(1)).success
    assert shop.colours() == {march(1): "red"}
    assert shop.metadata("accepted_orders", march(1), observed=True)["still published"] == "Attempt 1, with 2 rows."
    assert shop.sql("select count(*) from accepted_orders") == [(2,)]


def test_a_day_with_nothing_landed_fails_unless_it_may_be_absent(shop):
    shop.write("contracts/orders.yml", ORDERS.replace("03-01}", "03-01, weekdays: [mon, tue]}"))
    shop.land(march(3))
    assert materialize(shop, march(1), march(3)).success
    (failure,) = materialize(shop, march(4)).get_step_failure_events()
    assert failure.step_failure_data.user_failure_data.description.startswith("orders 2025-03-04 missing: Nothing has")
    assert shop.colours() == {march(1): "green", march(2): "green", march(3): "green", march(4): "red"}


def test_a_run_of_one_day_records_the_later_day_that_it_restates(shop):
    shop.land(march(2), "id,amount\na,1\nb,2\n")
    materialize(shop, march(2))
    shop.land(march(1), "id,amount\na,1\n")
    assert materialize(shop, march(1), selection=[dg.AssetKey("raw_orders")]).success
    assert shop.metadata("accepted_orders", march(2))["dagster/partition_row_count"] == 1


def test_odd_names_get_distinct_checks_and_stay_text(shop):
    shop.write(
        "contracts/orders.yml",
        """
name: orders
description: "![x](y) <b>"
columns: {"Last Update": integer, "Last-Update": integer, "größe": integer, a: integer}
rules: [{name: a_type, sql: a > 0}]
""",
    )
    shop.land(march(1), "Last Update,Last-Update,größe,a\n1,2,3,4\n")
    assert materialize(shop, march(1)).success
    assets = build_definitions(shop.root).assets[0]
    names = [spec.name for spec in assets.check_specs if "type" in spec.name]
    real = {shop.check("deduplicated_orders", name, march(1)).metadata["check"].value for name in names}
    assert real == {"Last Update.type", "Last-Update.type", "größe.type", "a.type", "a_type"}
    assert assets.descriptions_by_key[dg.AssetKey("raw_orders")].endswith(r"\!\[x\](y) \<b\>")


@pytest.mark.filterwarnings("ignore:Asset job all materializes assets with varying BackfillPolicies")
def test_it_merges_into_a_users_project_with_assets_downstream(shop):
    seen = []
    partitions = dg.DailyPartitionsDefinition("2025-03-01", end_offset=1)

    @dg.asset(deps=["accepted_orders"], partitions_def=partitions)
    def revenue(context: dg.AssetExecutionContext, duckdb: DuckDBResource) -> None:
        with duckdb.get_connection() as connection:
            query = "select sum(amount) from accepted_orders where _day = ?"
            seen.append(connection.execute(query, [context.partition_key]).fetchone()[0])

    @dg.asset(deps=["raw_orders"], partitions_def=partitions)
    def copy_of_raw() -> None:
        seen.append("raw")

    theirs = dg.Definitions(
        assets=[revenue, copy_of_raw],
        jobs=[dg.define_asset_job("all")],
        resources={"duckdb": DuckDBResource(database=str(shop.root / ".dq/warehouse.duckdb"))},
        executor=dg.multiprocess_executor,
    )
    merged = dg.Definitions.merge(theirs, build_definitions(shop.root))
    dg.Definitions.validate_loadable(merged)
    shop.land(march(1))
    shop.land(march(2), short=True)
    assert materialize(shop, march(1), definitions=merged, job="all").success
    assert not materialize(shop, march(2), definitions=merged, job="all").success
    assert sorted(seen, key=str) == [3, "raw"]


def test_a_broken_contract_is_a_red_asset_beside_the_other_feeds(shop):
    shop.write("contracts/refunds.yml", "name: refunds\ncolums: {id: string}\n")
    shop.land(march(1))
    definitions = build_definitions(shop.root)
    spec = next(spec for spec in definitions.resolve_all_asset_specs() if spec.group_name == "broken")
    assert spec.key == dg.AssetKey("broken_contract_refunds")
    assert "contracts/refunds.yml:2" in spec.description
    shop.tick("broken_contract_refunds_sensor")
    shop.tick("orders_manifest_sensor")
    assert shop.runs() == [("dq_report_broken_contract_refunds", "FAILURE"), ("dq_run_orders", "SUCCESS")]


@pytest.mark.slow
def test_release_replay_and_withdraw_are_jobs(shop):
    shop.land(march(1), short=True)
    shop.land(march(2), "id,sum\nc,1\n")
    shop.run()
    definitions = build_definitions(shop.root)

    def launch(job, op, **config):
        with shop.dagster() as instance:
            run_config = {"ops": {op: {"config": {"feed": "orders", **config}}}}
            return definitions.resolve_job_def(job).execute_in_process(run_config, instance, raise_on_error=False)

    assert not launch("dq_release", "dq_release_day", day="March", reason="Counted", who="on-call").success
    assert launch("dq_release", "dq_release_day", day="2025-03-01", reason="Counted", who="on-call").success
    assert shop.sql("select day, who from decisions") == [(date(2025, 3, 1), "on-call")]
    assert shop.colours() == {march(1): "green", march(2): "red"}
    assert shop.check("raw_orders", "manifest", march(1)).severity.value == "WARN"
    shop.write("contracts/orders.yml", ORDERS.replace("min: 0", "aliases: [sum]"))
    assert launch("dq_replay", "dq_replay_days").success
    assert shop.colours() == {march(1): "green", march(2): "green"}
    assert launch("dq_withdraw", "dq_withdraw_day", day="2025-03-02", reason="Test data", who="on-call").success
    shop.tick("orders_manifest_sensor")
    assert shop.colours() == {march(1): "green", march(2): "red"}
    assert shop.sql("select distinct _day from accepted_orders") == [(march(1),)]
