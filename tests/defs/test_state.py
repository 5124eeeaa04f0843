"""Dagster and dbt under an awkward path, and with damaged files."""

import os

import pytest

from dq_assets.defs.instance import verify_instance
from dq_assets.ledger.store import Store
from tests.defs.shop import Shop, march


@pytest.mark.slow
def test_telemetry_is_off_and_dbt_builds_whatever_the_folder_is_called(tmp_path):
    shop = Shop(tmp_path / "feeds [prod] {{1+1}}")
    shop.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\n")
    model = "{{ config(materialized='table') }} select count(*) from {{ source('dq', 'accepted_orders') }}"
    shop.write("dbt_project/models/sold.sql", model)
    shop.land(march(1))
    shop.run().raise_mistakes()
    assert shop.sql("from sold") == [(2,)]
    with shop.dagster() as instance:
        assert instance.get_settings("telemetry") == {"enabled": False}


def test_a_damaged_dagster_stops_no_verdict_and_is_filled_again(shop):
    shop.land(march(1))
    shop.run()
    os.truncate(shop.root / ".dq/dagster/history/runs.db", 5000)
    shop.land(march(2), short=True)
    outcome = shop.run()
    assert [report.verdict for report in outcome.reports["orders"]] == ["held"]
    assert [mistake.endswith("Run `dq verify --repair`.") for mistake in outcome.mistakes] == [True]
    with Store.open(shop.project) as store:
        assert [problem.mended for problem in verify_instance(store, repair=True)] == [True]
    assert (shop.run().mistakes, shop.colours()) == ([], {march(1): "green", march(2): "red"})
