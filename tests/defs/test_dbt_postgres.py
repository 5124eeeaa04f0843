"""dbt on a real PostgreSQL destination. The example is built on both adapters, and each test goes on from the last."""

import json
import shutil
from urllib.parse import urlsplit

import dagster as dg
import pytest

from dq_assets.defs import build_definitions
from dq_assets.defs.dbt.project import DbtProject
from dq_assets.defs.dbt.target import choose_target
from dq_assets.destinations.publish import publish, publishers
from dq_assets.errors import DqError
from dq_assets.example.files import contract_text
from dq_assets.ledger.store import Store
from dq_assets.status.behind import behind
from tests.defs.shop import Shop, march
from tests.defs.test_dbt import AUDITS, REPOSITORY, august, land
from tests.scale.places import Postgres
from tests.scale.servers import PASSWORD

pytestmark = pytest.mark.scale

MODELS = {"stg_events": "event_id", "fct_daily_event_metrics": "event_date", "stock_now": "1"}
STOCK = """
name: stock
delivery: {start: 2025-03-01, end: 2025-03-02}
columns: {order: string, Größe: integer}
updates: {key: [order], version: Größe}
volume: none
"""
STOCK_NOW = """{{ config(materialized='table') }} select "order", "Größe" from {{ source('dq', 'current_stock') }}"""


@pytest.fixture(scope="module")
def there(servers):
    return Postgres(servers)


@pytest.fixture(scope="module")
def built(tmp_path_factory, own_dagster, there):
    """The project, and the rows of its models on DuckDB."""
    shop, address = Shop(tmp_path_factory.mktemp("dbt") / "a shop"), urlsplit(there.url)
    shutil.copytree(REPOSITORY / "dbt_project", shop.root / "dbt_project", ignore=shutil.ignore_patterns("target"))
    shop.write("dbt_project/models/stock_now.sql", STOCK_NOW)
    profiles = shop.root / "dbt_project/profiles.yml"
    profiles.write_text(profiles.read_text().replace("{{ env_var('PGPASSWORD') }}", PASSWORD))
    shop.write("contracts/events.yml", contract_text())
    shop.write("contracts/stock.yml", STOCK)
    shop.write("references/accounts.csv", "account_id\na\n")
    shop.write("dq.yaml", "publish: [{postgres: '${WAREHOUSE_URL}', schema: Bronze Layer}]")
    # A day in UTC must not depend on the server's zone.
    there.sql(f"ALTER DATABASE {there.database} SET TimeZone = 'Pacific/Kiritimati'")
    for day in (1, 2, 3):
        land(shop, day, short=day == 2)
    shop.land(march(1), "order,Größe\na,1\nb,1\n", "stock")
    shop.land(march(2), "order,Größe\na,2\n", "stock")
    variables = {"PGHOST": "localhost", "PGPORT": address.port, "PGDATABASE": there.database, "PGUSER": "gatekeeper"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (variables | {"WAREHOUSE_URL": there.url}).items():
            patch.setenv(name, str(value))
        assert shop.run().mistakes == []
        on_duckdb = {name: shop.sql(f"from {name} order by {key}") for name, key in MODELS.items()}
        patch.setenv("DBT_TARGET", "postgres")
        outcome = shop.run()
        assert (outcome.mistakes, outcome.built_dbt) == ([], True)
        yield shop, on_duckdb


@pytest.fixture
def shop(built):
    return built[0]


def days_in_the_mart(there):
    return [day for (day,) in there.sql("SELECT event_date FROM analytics.fct_daily_event_metrics ORDER BY 1")]


def status(shop):
    with Store.open(shop.project) as store:
        return [lag.sentence for lag in behind(store, ["events"])]


def test_the_example_gives_the_same_rows_on_both_adapters(built, there):
    shop, on_duckdb = built
    assert {
        name: there.sql(f"SELECT * FROM analytics.{name} ORDER BY {key}") for name, key in MODELS.items()
    } == on_duckdb
    assert (days_in_the_mart(there), on_duckdb["stock_now"]) == ([august(1), august(3)], [("a", 2), ("b", 1)])
    assert [shop.check("stg_events", name, None).passed for name in AUDITS] == [True] * 3
    assert (shop.run().built_dbt, status(shop)) == (False, [])


def test_the_models_are_below_the_destination_and_leave_the_views(shop):
    graph = build_definitions(shop.root).resolve_asset_graph()
    parents = {node.key.path[-1]: [key.path[-1] for key in node.parent_keys] for node in graph.asset_nodes}
    assert parents["stg_events"] == parents["stock_now"] == ["publish_postgres"]
    assert {name for (name,) in shop.sql("show tables")} & set(MODELS) == set()
    assert shop.dq("sql", "from stg_events").stderr.startswith(
        "dbt builds stg_events on PostgreSQL, so query it there."
    )


def test_dbt_waits_for_a_destination_that_is_down(shop, there, servers):
    land(shop, 4)
    with servers.postgres_stopped():
        outcome = shop.run()
        assert [mistake.partition(" (")[0] for mistake in outcome.mistakes] == ["PostgreSQL"]
        assert (outcome.built_dbt, outcome.reports["events"][0].verdict) == (False, "accepted")
    assert shop.tick("dq_dbt_sensor").startswith("Waiting for PostgreSQL (entry 1")
    assert shop.tick("dq_publish_postgres_sensor") == "dq_publish_postgres"
    assert shop.tick("dq_dbt_sensor") == "dq_dbt_build"
    assert (days_in_the_mart(there), status(shop)) == ([august(1), august(3), august(4)], [])


def test_dbt_is_behind_when_its_destination_had_to_be_written_again(shop, there):
    there.sql('DROP TABLE "Bronze Layer".accepted_events CASCADE')
    with Store.open(shop.project) as store:
        assert not DbtProject(store).is_behind()
        assert publish(publishers(store)) == []
        assert DbtProject(store).is_behind()


def test_each_audit_can_fail_and_then_the_mart_is_not_built(shop, there):
    """A held attempt's row has slipped through with a key that is already accepted."""
    there.sql(
        """UPDATE "Bronze Layer".accepted_events SET _day = '2026-08-02', event_id = '1-1' WHERE event_id = '3-1'"""
    )
    land(shop, 5)
    (mistake,) = shop.run().mistakes
    assert mistake.startswith("The dbt build failed on PostgreSQL. A model that failed a test shows its new rows")
    assert [shop.check("stg_events", name, None).passed for name in AUDITS] == [False] * 3
    assert august(5) not in days_in_the_mart(there)
    assert status(shop) == [f"dbt is behind by 1 commit. {mistake.splitlines()[0]}"]
    with shop.dagster() as instance:
        last = instance.get_runs(limit=1)[0].run_id
        newest = instance.get_latest_materialization_events(list(map(dg.AssetKey, MODELS)))
    assert sorted(key.path[0] for key, event in newest.items() if event.run_id == last) == ["stg_events", "stock_now"]
    alerts = map(json.loads, (shop.root / ".dq/alerts.jsonl").read_text().splitlines())
    assert [alert["destination"][:3] for alert in alerts if alert["event"] == "publish_failed"] == ["Pos", "dbt"]


def test_a_refused_user_is_one_message_and_no_file_has_the_address(shop, there, monkeypatch):
    monkeypatch.setenv("PGUSER", "a_stranger")
    done = shop.dq("run")
    assert (done.returncode, "password authentication failed" in done.stderr) == (2, True)
    port = urlsplit(there.url).port
    private = [PASSWORD, "a_stranger", "gatekeeper", "127.0.0.1", f"port {port}", f":{port}/"]
    files = [path for path in (shop.root / ".dq").rglob("*") if path.is_file()]
    texts = {path: path.read_bytes() for path in files} | {"printed": (done.stdout + done.stderr).encode()}
    assert [(place, word) for place, text in texts.items() for word in private if word.encode() in text] == []


def small_project(root, there, *entries):
    """Its profile names the database `there`."""
    shop, port = Shop(root), urlsplit(there.url).port
    output = {"type": "postgres", "host": "localhost", "port": port, "database": there.database, "schema": "public"}
    profile = {"target": "postgres", "outputs": {"postgres": output | {"user": "gatekeeper", "pass": PASSWORD}}}
    shop.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\n")
    shop.write("dbt_project/profiles.yml", json.dumps({"shop": profile}))
    shop.write("dq.yaml", json.dumps({"publish": entries}))
    return shop


def test_a_model_may_neither_replace_a_table_nor_read_one_that_is_not_there(tmp_path, servers):
    there = Postgres(servers)
    shop = small_project(tmp_path, there, {"postgres": there.url})
    model = "select count(*) from {{ source('dq', 'accepted_orders') }}"
    shop.write("dbt_project/models/sold.sql", "{{ config(alias='dq_days') }}" + model)
    shop.land(march(1))
    assert shop.run().mistakes == [
        "dbt_project/ builds `dq_days`, which is the name of one of the gate's tables. Rename it."
    ]
    shop.write("dbt_project/models/sold.sql", model.replace("accepted", "raw"))
    assert "On PostgreSQL the sources are `dq_days`, and" in shop.run().mistakes[0]


def test_the_target_is_matched_with_the_destinations_in_its_database(tmp_path, there):
    def chosen(*entries):
        with Store.open(small_project(tmp_path, there, *entries).project) as store:
            return choose_target(DbtProject(store)).sources

    other, unset = {"postgres": f"{there.url}_2"}, {"postgres": "${NOT_SET}"}
    same = {"postgres": there.url.replace("postgresql://gatekeeper", "postgresql+psycopg2://loader"), "schema": "a"}
    sources = chosen(other, same, unset, {"postgres": there.url, "schema": "b"})
    assert [(s["name"], s["schema"], s["tables"][0]["config"]["meta"]["dagster"]["asset_key"]) for s in sources] == [
        ("dq", "a", ["publish_postgres_2"]),
        ("dq_2", "b", ["publish_postgres_4"]),
    ]
    with pytest.raises(DqError, match="a PostgreSQL database that the gate does not publish to") as raised:
        chosen(other, unset)
    assert "(entry 1 of `publish` in dq.yaml) has another database. " in str(raised.value)
    assert "The environment variable NOT_SET is not set" in str(raised.value)
