"""What Dagster shows the person on call: red days, repaired days, and no alarm that is false."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import dagster as dg
import pytest
import yaml

from dq_assets.defs import build_definitions
from dq_assets.defs.activity import at_work
from dq_assets.defs.internals import range_tags
from dq_assets.ledger.store import Store
from dq_assets.pipeline import repair
from dq_assets.pipeline.gate import open_gate
from tests.defs.shop import ORDERS, march

SENSOR, IDLE = "orders_manifest_sensor", "Nothing is new."
STAGES = ["raw", "deduplicated", "quarantined", "accepted"]


def links(markdown):
    return dict(re.findall(r"\[([^]]+)\]\(([^)]+)\)", markdown))


def follow(shop, address, **typed):
    """Launch the job that a link opens, with what the person types. It gives the run's messages."""
    parts = urlsplit(address)
    config = yaml.safe_load(parse_qs(parts.query)["config"][0])
    (op,) = config["ops"].values()
    op["config"] |= typed
    job = build_definitions(shop.root).resolve_job_def(parts.path.split("/")[2])
    with shop.dagster() as instance:
        return messages(instance, job.execute_in_process(config, instance, raise_on_error=False).run_id)


def messages(instance, run_id):
    return [entry.user_message for entry in instance.all_logs(run_id) if entry.step_key and not entry.is_dagster_event]


def blamed(shop, day):
    """The stages whose page for the day says "Run failed, and did not materialize this asset"."""
    with shop.dagster() as instance:

        def is_blamed(key):
            planned = instance.get_latest_planned_materialization_info(key, str(day))
            made = instance.fetch_materializations(dg.AssetRecordsFilter(key, asset_partitions=[str(day)]), 1).records
            return planned.run_id not in [m.run_id for m in made] and instance.get_run_by_id(planned.run_id).is_failure

        return [stage for stage in STAGES if is_blamed(dg.AssetKey(f"{stage}_orders"))]


def materialize(shop, tags=None, only_checks=False):
    """As the UI does, with every check selected."""
    job = build_definitions(shop.root).resolve_implicit_global_asset_job_def()
    if only_checks:
        job = job.get_subset(
            asset_selection=set(), asset_check_selection=set(job.asset_layer.asset_graph.asset_check_keys)
        )
    with shop.dagster() as instance:
        result = job.execute_in_process(instance=instance, tags=tags, raise_on_error=False)
        return result, messages(instance, result.run_id)


def unanswered(shop):
    """The checks that a run planned and gave no result. After a failed run they read "Execution failed"."""
    keys = build_definitions(shop.root).resolve_asset_graph().asset_check_keys
    with shop.dagster() as instance:
        history = instance.event_log_storage.get_asset_check_execution_history
        return [key.name for key in keys for record in history(key, 100) if record.status.value == "PLANNED"]


@pytest.mark.slow
def test_a_red_day_gives_every_cause_and_a_link_that_releases_it(shop):
    shop.write("contracts/orders.yml", ORDERS + "on_failure: {amount.range: hold}\n")
    shop.land(march(1), "id,amount\na,1\nb,-1\n", short=True)
    shop.run()
    page = shop.metadata("accepted_orders", march(1), observed=True)
    assert page["evidence: amount.range"].endswith("such as part.csv:3")
    assert links(page["checks"])["manifest"] == "/assets/raw_orders?view=checks&checkDetail=manifest"
    verdict = shop.check("accepted_orders", "verdict", march(1))
    assert (verdict.passed, verdict.metadata["repair"].value) == (False, page["repair"])
    with shop.dagster() as instance:
        (failure,) = instance.all_logs(instance.get_runs()[0].run_id, dg.DagsterEventType.STEP_FAILURE)
    said = failure.dagster_event.step_failure_data.user_failure_data
    assert said.description.splitlines() == [
        "orders 2025-03-01 held: part.csv has 2 rows; its manifest says 3.",
        "orders 2025-03-01 held: amount must be at least 0: 1 of 2 rows (50.0%) fails, first at part.csv line 3.",
    ]
    assert [entry.value for entry in said.metadata.values()][:3] == ["dq run orders", *links(page["repair"]).values()]
    assert isinstance(said.metadata["Release"], dg.UrlMetadataValue)
    assert blamed(shop, march(1)) == ["accepted"]

    told = follow(shop, links(page["repair"])["Release"], who="Ada", reason="Counted by hand")
    assert told[-1] == (
        "orders 2025-03-01 was released, and is accepted. It has 1 row published (before: 0) and 1 quarantined."
    )
    page = shop.metadata("accepted_orders", march(1))
    assert re.fullmatch(r"By Ada on [-\d]+ [:\d]+ UTC: Counted by hand", page["released"])
    assert page["overruled: manifest"] == "part.csv has 2 rows; its manifest says 3."
    assert "dq release" not in json.dumps(page) and "dq_release" not in json.dumps(page)
    assert (blamed(shop, march(1)), shop.check("accepted_orders", "verdict", march(1)).passed) == ([], True)


@pytest.mark.slow
def test_a_replayed_day_says_who_and_why_from_the_ui_and_from_the_command_line(shop, monkeypatch):
    for day in (1, 2):
        shop.land(march(day), f"id,sum\n{day},1\n")
    shop.run()
    link = links(shop.metadata("accepted_orders", march(1), observed=True)["repair"])["Replay"]
    assert follow(shop, link)[-1].startswith("orders 2025-03-01 was replayed, and is held by schema")
    shop.write("contracts/orders.yml", ORDERS.replace("min: 0", "aliases: [sum]"))
    follow(shop, link, who="Ada")
    monkeypatch.setenv("DQ_USER", "Grace")
    with open_gate(shop.project, "orders") as gate:
        repair.replay(gate, march(2))
    shop.run()
    for day, who, attempt in [(1, "Ada", 2), (2, "Grace", 1)]:
        page = shop.metadata("accepted_orders", march(day))
        assert re.fullmatch(f"By {who} on .*: the archived delivery passes under version .*", page["replayed"])
        assert (page["was held by"], blamed(shop, march(day))) == (f"schema (attempt {attempt})", [])
    assert follow(shop, link, day=None)[-1].startswith("Nothing was changed: no day is held")


def test_a_run_from_the_ui_is_quiet_and_answers_every_check(shop):
    shop.write("contracts/orders.yml", ORDERS.replace("03-01}", "03-01, weekdays: [sat, mon]}"))
    shop.land(march(1))
    result, told = materialize(shop, range_tags("2025-03-01", "2025-03-01"))
    assert (result.success, told) == (True, ["Judging orders 2025-03-01 (1 of 1)", "Recording orders in Dagster"])
    shop.land(march(3), short=True)
    assert not materialize(shop, range_tags("2025-03-02", "2025-03-03"))[0].success
    assert unanswered(shop) == []


def test_a_run_with_several_red_days_has_each_ones_cause_and_link(shop):
    for day in (1, 2):
        shop.land(march(day), short=True)
    result, _ = materialize(shop, range_tags("2025-03-01", "2025-03-02"))
    said = result.get_step_failure_events()[0].step_failure_data.user_failure_data
    assert [line[:23] for line in said.description.splitlines()] == [f"orders {march(day)} held:" for day in (1, 2)]
    assert follow(shop, said.metadata["2025-03-02: Release"].value, who="Ada", reason="Counted")[-1].startswith(
        "orders 2025-03-02 was released"
    )


def test_execute_all_gives_the_newest_days_findings_and_judges_nothing(shop):
    shop.land(march(1))
    shop.land(march(2), short=True)
    shop.run()
    result, (told,) = materialize(shop, only_checks=True)
    assert (result.success, unanswered(shop), shop.sql("select count(*) from days")) == (True, [], [(2,)])
    assert told.startswith("These are the findings of 2025-03-02")
    assert shop.check("raw_orders", "manifest", None).description.startswith("2025-03-02: part.csv has 2 rows")


def test_a_day_on_which_all_passes_has_few_events_and_leaves_each_checks_status_true(shop):
    for day in (1, 2, 3, 4, 5):
        shop.land(march(day), short=day == 3)
    shop.run()
    with shop.dagster() as instance:
        entries = instance.all_logs(instance.get_runs()[0].run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    recorded = {day: [] for day in range(1, 6)}
    for evaluation in (entry.dagster_event.event_specific_data for entry in entries):
        recorded[int(evaluation.partition[-2:])].append(evaluation.check_name)
    assert len(recorded[1]) == len(recorded[3]) == len(list(build_definitions(shop.root).assets[0].check_specs))
    assert (recorded[4], recorded[5]) == (
        ["manifest", "quarantine_rate", "verdict"],
        ["quarantine_rate", "duplicate_rate", "verdict"],
    )


def test_a_manifest_that_stays_cut_off_is_waited_for_and_becomes_overdue(shop):
    shop.write("contracts/orders.yml", ORDERS.replace("03-01}", "03-01, end: 2025-03-01}"))
    shop.land(march(1))
    shop.write("manifests/orders/2025-03-01.json", '{"files": [{"na')
    why = "The manifest 2025-03-01.json ends before its JSON does. Ask for it again."
    assert shop.tick(SENSOR) == f"Waiting for 2025-03-01: {why}"
    shop.tick("dq_alert_sensor")
    alert = json.loads((shop.root / ".dq/alerts.jsonl").read_text())
    assert (alert["event"], alert["findings"][0]["message"].endswith(why)) == ("delivery_missing", True)


@pytest.mark.parametrize("stage", ["accepted", "raw"])
def test_a_wiped_asset_is_filled_again(shop, stage):
    shop.land(march(1))
    shop.land(march(2), short=True)
    shop.run()
    before = shop.colours(stage=stage)
    with shop.dagster() as instance:
        instance.wipe_assets([dg.AssetKey(f"{stage}_orders")])
    assert (shop.colours(stage=stage), len(before)) == ({}, 2)
    assert [shop.tick(SENSOR), shop.tick(SENSOR), shop.colours(stage=stage)] == ["dq_catch_up", IDLE, before]


def test_a_mended_contracts_asset_goes_and_comes_back_with_the_mistake(shop):
    def is_listed():
        with shop.dagster() as instance:
            return dg.AssetKey("broken_contract_orders") in instance.get_asset_keys()

    for _ in range(2):
        shop.write("contracts/orders.yml", "name: orders\ncolums: {}\n")
        assert [shop.tick("broken_contract_orders_sensor")[:9] for _ in range(2)] == ["dq_report", "The asset"]
        assert is_listed()
        shop.write("contracts/orders.yml", ORDERS)
        assert (shop.tick(SENSOR), is_listed()) == (IDLE, False)


def test_an_instance_that_stores_no_cursors_works(shop, monkeypatch):
    """As that of Dagster+, which returns the error and does not raise it."""
    for method in ("get_cursor_values", "set_cursor_values"):
        monkeypatch.setattr(f"dagster._core.storage.runs.SqlRunStorage.{method}", lambda *_: NotImplementedError())
    shop.land(march(1))
    assert [shop.tick(SENSOR), shop.tick(SENSOR), shop.colours()] == ["dq_run_orders", IDLE, {march(1): "green"}]


def test_a_run_at_work_keeps_the_sensor_waiting_and_leaves_nothing_behind(shop):
    shop.land(march(1))
    with Store.open(shop.project) as store, at_work(store, "orders", "elsewhere"):
        assert shop.tick(SENSOR) == "Waiting for a run of orders to end."
    assert (shop.tick(SENSOR), list(shop.root.glob(".dq/locks/.working.*"))) == ("dq_run_orders", [])
