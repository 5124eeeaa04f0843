"""The gate under other keys: in a `dg` project, with a prefix, and with a translator."""

import sys

import dagster as dg
import pytest
from typer.testing import CliRunner

from dq_assets import DqError, DqTranslator, build_definitions
from dq_assets.cli import app
from dq_assets.pipeline import repair
from dq_assets.pipeline.gate import open_gate
from tests.defs.shop import ORDERS, march

REFERENCE = "referential_integrity: [{column: id, references: {table: known, column: id}}]\n"
DEFS = """\
type: dq_assets.DqComponent
attributes:
  project_dir: ../../../a shop
  key_prefix: lake
  translation:
    key: "{{ feed }}/{{ stage }}"
    group_name: bronze
"""


class ByFeed(DqTranslator):
    def get_asset_spec(self, asset):
        return asset.spec.replace_attributes(key=[asset.feed or asset.spec.key.path[-1], asset.stage])


def parents(definitions):
    graph = definitions.resolve_asset_graph()
    return {
        key.to_user_string(): sorted(parent.to_user_string() for parent in graph.get(key).parent_keys)
        for key in graph.get_all_asset_keys()
    }


def recorded(shop):
    with shop.dagster() as instance:
        return sorted(key.to_user_string() for key in instance.get_asset_keys())


@pytest.mark.slow
def test_a_dg_project_runs_the_gate_and_the_command_line_follows_its_keys(shop, tmp_path, monkeypatch):
    (folder := tmp_path / "lakehouse/defs/gate").mkdir(parents=True)
    (folder / "defs.yaml").write_text(DEFS)
    (tmp_path / "dg.toml").write_text('directory_type = "project"\n[project]\nroot_module = "lakehouse"\n')
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    definitions = dg.load_from_defs_folder(path_within_project=tmp_path)
    assert {spec.group_name for spec in definitions.resolve_all_asset_specs()} == {"bronze"}
    for day in (1, 2, 3):
        shop.land(march(day), short=day > 1)
    assert shop.tick("orders_manifest_sensor", definitions) == "dq_run_orders"
    assert shop.colours() == {march(1): "green", march(2): "red", march(3): "red"}
    with shop.dagster() as instance:
        config = {"feed": "orders", "day": "2025-03-02", "reason": "Counted", "who": "Ada"}
        definitions.resolve_job_def("dq_release").execute_in_process(
            {"ops": {"dq_release_day": {"config": config}}}, instance
        )
    with open_gate(shop.project, "orders") as gate:
        repair.release(gate, march(3), "Counted")
    shop.run().raise_mistakes()
    assert set(shop.colours().values()) == {"green"}
    assert recorded(shop) == [f"lake/orders/{stage}" for stage in ("accepted", "deduplicated", "quarantined", "raw")]
    assert shop.tick("orders_manifest_sensor", definitions) == "Nothing is new."


def test_every_dependency_follows_the_translator(shop):
    shop.write("contracts/orders.yml", ORDERS + REFERENCE)
    shop.write("contracts/known.yml", "name: known\ncolumns: {id: string}\nsource: {url: 'http://127.0.0.1/{day}'}\n")
    shop.write("contracts/odd.yml", "colums: {}\n")
    shop.write("dq.yaml", "publish: [{delta: lake}]")
    definitions = build_definitions(shop.root, key_prefix="a/b", translator=ByFeed())
    dg.Definitions.validate_loadable(definitions)
    found = parents(definitions)
    assert found["a/b/known/raw"] == ["a/b/known/pulled"]
    assert found["a/b/orders/deduplicated"] == ["a/b/known/accepted", "a/b/orders/raw"]
    assert found["a/b/publish_delta/publish"] == ["a/b/known/accepted", "a/b/orders/accepted"]
    assert (len(found), found["a/b/broken_contract_odd"]) == (11, [])


def test_days_are_recorded_again_under_a_new_prefix(shop):
    shop.land(march(1))
    shop.run()
    prefixed = build_definitions(shop.root, key_prefix=["lake"])
    assert [shop.tick("orders_manifest_sensor", prefixed) for _ in range(2)] == ["dq_catch_up", "Nothing is new."]
    assert ("lake/accepted_orders" in recorded(shop), shop.colours()) == (True, {march(1): "green"})


def test_two_assets_with_one_key_are_refused(shop):
    class Careless(DqTranslator):
        def get_asset_spec(self, asset):
            return asset.spec.replace_attributes(key=asset.feed)

    with pytest.raises(DqError, match="gives raw_orders and deduplicated_orders the same key, orders"):
        build_definitions(shop.root, translator=Careless())


@pytest.mark.slow
def test_an_erasure_finds_a_days_events_under_keys_that_are_no_longer_used(shop):
    shop.land(march(1), "id,amount\nsomeone-17,1\nsomeone-18,-1\n", short=True)
    shop.tick("orders_manifest_sensor", build_definitions(shop.root, translator=ByFeed()))
    build_definitions(shop.root)
    with shop.dagster() as instance:
        said = {"hold: manifest": "Beside another of their values.", "note": "About someone-18"}
        instance.report_runless_asset_event(
            dg.AssetObservation(["orders", "accepted"], partition=str(march(1)), metadata=said)
        )
    arguments = ["erase", "--match", "id=someone-18", "--reason", "Asked", "--force"]
    assert CliRunner().invoke(app, arguments, env={"DQ_PROJECT": str(shop.root)}).exit_code == 0
    with shop.dagster() as instance:
        (record,) = instance.fetch_observations(dg.AssetKey(["orders", "accepted"]), 1).records
    assert record.asset_event.metadata["hold: manifest"].value == "[erased]"


@pytest.mark.slow
def test_dbt_is_below_the_translated_keys_and_builds_under_its_own(shop):
    shop.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\n")
    shop.write(
        "dbt_project/models/sold.sql",
        "select id from {{ source('dq', 'accepted_orders') }}, {{ source('dq', 'days') }}",
    )
    shop.write("dbt_project/models/sold.yml", "models: [{name: sold, columns: [{name: id, data_tests: [not_null]}]}]")
    definitions = build_definitions(shop.root, key_prefix="lake", translator=ByFeed())
    assert parents(definitions)["lake/sold/dbt"] == ["lake/dq/days", "lake/orders/accepted"]
    shop.land(march(1))
    shop.run().raise_mistakes()
    assert [name for name in recorded(shop) if "orders" not in name] == ["lake/sold/dbt"]
    assert shop.tick("dq_dbt_sensor", definitions) == "dbt is up to date."
