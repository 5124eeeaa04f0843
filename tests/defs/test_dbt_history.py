"""What a failed build, a second worker and a restore do to dbt's tables. The second test goes on from the first."""

import json
import shutil
from datetime import UTC, datetime

import dagster as dg
import duckdb
import pytest

from dq_assets.destinations import models
from dq_assets.ledger.store import Store
from dq_assets.pipeline.verify import verify
from dq_assets.report import render_report
from dq_assets.status.behind import behind
from tests.defs.shop import Shop, march

pytestmark = pytest.mark.scale

ORDERS = "{{ source('dq', 'accepted_orders') }}"
FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\n",
    "profiles.yml": """
shop:
  target: "{{ env_var('STAGE', 'prod') }}"
  outputs:
    prod: {type: duckdb, settings: {default_order: desc}}
""",
    "models/settings.sql": "{{ config(materialized='table') }} "
    "select '{{ target.name }}' as name, lower(current_setting('default_order'))[:4] as sorting",
    "models/filed.sql": f"{{{{ config(materialized='external') }}}} select id, amount from {ORDERS}",
    "models/by_amount.sql": "{{ config(materialized='external', location='by_amount', "
    f"options={{'partition_by': 'amount', 'overwrite_or_ignore': 1}}) }}}} select id, amount from {ORDERS}",
    "models/log.sql": "{{ config(materialized='incremental', on_schema_change='fail') }} "
    f"select sum(amount) as total from {ORDERS}",
    "snapshots/totals.sql": "{% snapshot totals %}{{ config(unique_key='k', strategy='check', check_cols='all') }} "
    f"select 1 as k, sum(amount) as total from {ORDERS} {{% endsnapshot %}}",
    "models/marts.sql": "{{ config(materialized='table') }} "
    "select amount from {{ ref('filed') }} union all select amount from {{ ref('by_amount') }}",
    "models/marts.yml": "models: [{name: marts, columns: [{name: amount, data_tests: "
    "[{accepted_values: {name: small, arguments: {values: [1, 2]}}}]}]}]",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory, own_dagster):
    shop = Shop(tmp_path_factory.mktemp("dbt") / "a shop")
    for name, text in FILES.items():
        shop.write(f"dbt_project/{name}", text)
    shop.land(march(1))
    assert shop.run().mistakes == []
    return shop


def everything(shop):
    """Through `dq sql`, and in the files that other programs read."""
    files = [shop.root / ".dq/dbt/filed.parquet", shop.root / "dbt_project/by_amount/*/*"]
    return [shop.sql(f"from {name} order by all") for name in ("filed", "by_amount", "marts", "log", "totals")] + [
        duckdb.sql(f"from read_parquet('{path}') order by all").fetchall() for path in files
    ]


def materializations(shop):
    with shop.dagster() as instance:
        return [len(instance.fetch_materializations(dg.AssetKey(name), 9).records) for name in ("filed", "marts")]


def test_a_failed_test_publishes_nothing_and_is_told_everywhere(built):
    shop, before = built, everything(built)
    assert shop.sql("from settings") == [("prod", "desc")]
    assert before[0] == before[1] == before[-1] == before[-2] == [("2025-03-01-a", 1), ("2025-03-01-b", 2)]
    shop.land(march(2), "id,amount\nc,7\n")
    (mistake,) = shop.run().mistakes
    told = "The dbt build failed, so its tables stay as they were. No verdict is affected. Failed: test small."
    assert mistake.startswith(told)
    assert everything(shop) == before
    assert (materializations(shop), shop.check("marts", "small", None).passed) == ([1, 1], False)
    with Store.open(shop.project) as store:
        assert [lag.sentence for lag in behind(store, ["orders"])] == [f"dbt is behind by 1 commit. {told}"]
        assert told in render_report(store, ["orders"], datetime.now(UTC))
    alerts = map(json.loads, (shop.root / ".dq/alerts.jsonl").read_text().splitlines())
    assert [alert["message"] for alert in alerts if alert["event"] == "publish_failed"] == [told]


def test_a_history_goes_on_from_the_published_table(built, tmp_path):
    shop, state = built, built.root / ".dq"

    def build(day):
        """It mends the day that failed, or adds one."""
        shop.land(march(day))
        assert shop.run().mistakes == []
        totals = [(3 * number,) for number in range(1, day + 1)]
        assert shop.sql("select total from totals order by 1") == shop.sql("from log order by 1") == totals

    shutil.copytree(state / "dbt", tmp_path / "an idle worker's")
    # The documented backup has the ledger and the archive alone.
    for path in state.iterdir():
        if path.name != "archive" and not path.name.startswith("ledger.sqlite"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    with Store.open(shop.project, adopt=True) as store:
        assert all(problem.mended for problem in list(verify(store, True, lambda text: None)))
    build(2)
    with Store.open(shop.project) as store:
        assert (shop.sql("select count(*) from filed"), behind(store, ["orders"])) == ([(4,)], [])

    shutil.rmtree(state / "dbt")
    shutil.copytree(tmp_path / "an idle worker's", state / "dbt")
    build(3)

    (state / "dbt/dq_dbt.duckdb").write_text("damaged")
    with Store.open(shop.project) as store:
        store.files.delete(next(model.file for model in models.recorded(store.ledger) if model.name == "totals"))
    (mistake,) = shop.run().mistakes
    assert mistake.startswith("dbt cannot go on from `totals`, whose history is in ")
