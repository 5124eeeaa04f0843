"""One project, built a few times: each dbt call costs seconds. The test that breaks it comes last."""

import json
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from dq_assets.defs import build_definitions
from dq_assets.defs.dbt.project import EXECUTABLE, SOURCES_FILE
from dq_assets.defs.dbt.sources import of_views, sources_yaml
from dq_assets.example.files import contract_text
from dq_assets.project import Project
from tests.defs.shop import Shop, march

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dbt")]

REPOSITORY = Path(__file__).parents[2]
AUDITS = ["counts_balance", "keys_unique_within_lookback", "no_held_attempt_visible"]
ODD = """
name: odd
description: "{{ x }} {% if %} {# y"
columns: {"{{ y }}": string, "on": {description: "a }} b"}, "no: #": string}
deduplicate: {key: ["{{ y }}"], lookback_days: 3}
"""
BUILDS = "{{ config(materialized='incremental', schema='log') }} select count(*) as n from {{ ref('stg_events') }}"


def august(day):
    return date(2026, 8, day)


def land(shop, day, short=False):
    time = f"{august(day)}T12:00:00Z"
    rows = [f"{day}-1,a,login,web,,{time},{time}", f"{day}-2,a,purchase,ios,2.50,{time},{time}"]
    text = "\n".join(["event_id,account_id,event_type,platform,value,occurred_at,received_at", *rows, ""])
    shop.land(august(day), text, feed="events", short=short)


@pytest.fixture(scope="module")
def shop(tmp_path_factory, own_dagster):
    shop = Shop(tmp_path_factory.mktemp("dbt") / "a shop")
    shutil.copytree(REPOSITORY / "dbt_project", shop.root / "dbt_project", ignore=shutil.ignore_patterns("target"))
    shop.write("dbt_project/models/builds.sql", BUILDS)
    shop.write("contracts/events.yml", contract_text())
    shop.write("contracts/odd.yml", ODD)
    shop.write("references/accounts.csv", "account_id\na\n")
    for day in (1, 2, 3):
        land(shop, day, short=day == 2)
    outcome = shop.run()
    assert (outcome.mistakes, outcome.built_dbt) == ([], True)
    return shop


def test_the_committed_sources_are_those_of_the_contracts():
    assert (REPOSITORY / "dbt_project/models" / SOURCES_FILE).read_text() == sources_yaml(
        [of_views(Project.load(REPOSITORY).feeds)]
    )


def test_accepted_days_reach_dbt_in_one_build_though_another_is_held(shop):
    query = "from fct_daily_event_metrics where event_date < '2026-08-04' order by all"
    expected = [(august(day), 2, 1, 1, 0, 1, Decimal("2.50")) for day in (1, 3)]
    assert shop.sql(query) == expected
    with duckdb.connect(shop.root / ".dq/warehouse.duckdb", read_only=True) as connection:
        assert connection.execute(query).fetchall() == expected
        assert connection.execute("select count(*) from stg_events where event_date < '2026-08-04'").fetchone() == (4,)
    assert shop.runs()[:2] == [("dq_run_events", "FAILURE"), ("dq_dbt_build", "SUCCESS")]
    assert [shop.check("stg_events", name, None).passed for name in AUDITS] == [True] * 3
    assert not shop.run().built_dbt


def test_models_are_downstream_of_the_gate(shop):
    graph = build_definitions(shop.root).resolve_asset_graph()
    parents = {node.key.path[-1]: [key.path[-1] for key in node.parent_keys] for node in graph.asset_nodes}
    assert (parents["stg_events"], parents["fct_daily_event_metrics"]) == (["accepted_events"], ["stg_events"])


def test_a_contracts_text_stays_text(shop):
    manifest = json.loads((shop.root / ".dq/dbt/target/manifest.json").read_text())
    source = manifest["sources"]["source.dq_example.dq.accepted_odd"]
    assert source["description"] == "{{ x }} {% if %} {# y"
    assert list(source["columns"]) == ["{{ y }}", "on", "no: #"]
    assert source["columns"]["on"]["description"] == "a }} b"
    assert source["config"]["meta"]["key"] == ["{{ y }}"]


def test_the_sensor_builds_while_an_analyst_holds_both_files_and_incremental_models_go_on(shop):
    script = "import duckdb, sys; held = list(map(duckdb.connect, sys.argv[1:])); print(flush=True); sys.stdin.read()"
    files = [shop.root / ".dq/warehouse.duckdb", shop.root / ".dq/dbt/dq_dbt.duckdb"]
    before = shop.sql("from main_log.builds")
    with subprocess.Popen(
        [sys.executable, "-c", script, *files], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as held:
        assert held.stdout.readline() == b"\n"
        land(shop, 4)
        shop.tick("events_manifest_sensor")
        assert [shop.tick("dq_dbt_sensor"), shop.tick("dq_dbt_sensor")] == ["dq_dbt_build", "dbt is up to date."]
    assert shop.sql("from main_log.builds") == [*before, (6,)]


def test_each_audit_can_fail(shop, tmp_path):
    """On a copy of dbt's database, in which a held attempt's row has slipped through with a key already accepted."""
    shutil.copy(shop.root / ".dq/dbt/dq_dbt.duckdb", tmp_path)
    with duckdb.connect(tmp_path / "dq_dbt.duckdb") as connection:
        connection.execute("""
            create table forged as from accepted_events;
            update forged set _day = '2026-08-02', event_id = '1-1' where event_id = '3-1';
            create or replace view accepted_events as from forged
        """)
    output = {"type": "duckdb", "path": str(tmp_path / "dq_dbt.duckdb")}
    (tmp_path / "profiles.yml").write_text(json.dumps({"dq": {"target": "dq", "outputs": {"dq": output}}}))
    places = ["--profiles-dir", tmp_path, "--target-path", tmp_path, "--log-path", tmp_path]
    subprocess.run([EXECUTABLE, "test", *places], cwd=shop.root / "dbt_project", capture_output=True, timeout=600)
    results = json.loads((tmp_path / "run_results.json").read_text())["results"]
    failures = {result["unique_id"].split(".")[2]: result["failures"] for result in results if result["failures"]}
    assert failures == dict.fromkeys(AUDITS, 1)


def test_a_failed_build_is_one_message_and_changes_no_verdict_or_table(shop):
    model = shop.root / "dbt_project/models/staging/stg_events.sql"
    sound, tables = model.read_text(), shop.sql("from fct_daily_event_metrics order by all")
    model.write_text(sound.replace("    value,", "    cast(value as varchar) as value,"))
    shop.land(march(1))
    try:
        result = shop.dq("run")
    finally:
        model.write_text(sound)
    assert result.returncode == 2
    told = "The dbt build failed, so its tables stay as they were. No verdict is affected. Failed: model stg_events."
    assert result.stderr.splitlines()[:2] == [f"alert: publish_failed: dbt is behind. {told} Next: dq run", told]
    assert "enforced contract" in result.stderr
    assert "Traceback" not in result.stderr
    assert shop.colours() == {march(1): "green"}
    assert shop.sql("from fct_daily_event_metrics order by all") == tables


def test_a_dbt_project_that_does_not_load_leaves_the_feeds_up(tmp_path):
    shop = Shop(tmp_path)
    shop.write("dbt_project/dbt_project.yml", "name: [")
    shop.land(march(1))
    names = {key.to_user_string() for key in build_definitions(shop.root).resolve_all_asset_keys()}
    assert {"broken_dbt_project", "accepted_orders"} <= names
    (mistake,) = shop.run().mistakes
    assert mistake.startswith("dbt_project/dbt_project.yml is not valid YAML")
    assert shop.colours() == {march(1): "green"}


@pytest.mark.scale
def test_dbt_builds_from_state_on_s3(tmp_path, servers):
    shop = Shop(tmp_path)
    shop.write("dq.yaml", servers.fresh_settings())
    shop.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\nmodels: {+materialized: table}\n")
    shop.write("dbt_project/models/total.sql", "select sum(amount) from {{ source('dq', 'accepted_orders') }}")
    shop.land(march(1))
    assert shop.run().mistakes == []
    assert (shop.sql("from total"), shop.colours()) == ([(3,)], {march(1): "green"})
