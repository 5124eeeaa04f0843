import os
import time
from datetime import date

import dagster as dg
import pytest

from dq_assets.defs import build_definitions
from tests.defs.shop import ORDERS, march

SENSOR = "orders_manifest_sensor"
RAN, CAUGHT_UP, IDLE = "dq_run_orders", "dq_catch_up", "Nothing is new."
REFERENCE = "referential_integrity: [{column: id, references: {table: known, column: id}}]\n"
NO_MANIFEST = ORDERS.replace("03-01}", "03-01, manifest: none, due_hours: 6.5, timezone: Europe/Berlin}")


def test_scattered_days_go_in_one_run_in_order_and_the_gaps_stay_blank(shop):
    for day in (9, 1, 5):
        shop.land(march(day), short=day == 5)
    assert [shop.tick(SENSOR), shop.tick(SENSOR)] == [RAN, IDLE]
    assert shop.sql("select day from days order by judged_at") == [(march(1),), (march(5),), (march(9),)]
    assert shop.colours() == {march(1): "green", march(5): "red", march(9): "green"}


@pytest.mark.slow
def test_each_redelivery_runs_even_of_earlier_bytes(shop):
    for amount in (1, 2, 1):
        shop.land(march(1), f"id,amount\na,{amount}\n")
        assert shop.tick(SENSOR) == RAN
        assert shop.sql("select amount from accepted_orders") == [(amount,)]


@pytest.mark.slow
def test_a_half_written_manifest_waits_and_a_late_file_mends_its_day(shop, monkeypatch):
    monkeypatch.setattr("dq_assets.sources.landing.PATIENT_QUIET_SECONDS", 0)
    shop.write("manifests/orders/2025-03-01.json", '{"files": [{"na')
    assert shop.tick(SENSOR).startswith("Waiting for 2025-03-01: The manifest")
    shop.write("manifests/orders/2025-03-01.json", '{"files": [{"name": "part.csv"}]}')
    assert (shop.tick(SENSOR), shop.colours()) == (RAN, {march(1): "red"})
    shop.land(march(1), manifest=False)
    assert (shop.tick(SENSOR), shop.colours()) == (RAN, {march(1): "green"})


@pytest.mark.slow
def test_days_outside_the_loaded_partitions_are_judged_once(shop):
    shop.write("contracts/orders.yml", ORDERS.replace("{start: 2025-03-01}", "{}"))
    shop.land(march(5))
    loaded = build_definitions(shop.root)
    assert shop.tick(SENSOR, loaded) == RAN
    shop.land(date(2999, 1, 1))
    assert [shop.tick(SENSOR, loaded), shop.tick(SENSOR, loaded)] == [CAUGHT_UP, IDLE]
    shop.land(march(1), short=True)
    shop.land(march(2))
    assert [shop.tick(SENSOR, loaded), shop.tick(SENSOR, loaded)] == [CAUGHT_UP, IDLE]
    assert shop.sql("select count(*) from days") == [(4,)]
    assert shop.colours() == {march(1): "red", march(2): "green", march(5): "green"}


@pytest.mark.slow
def test_a_sensor_waits_longer_than_a_run_for_a_file_that_may_still_grow(shop):
    def age(name, seconds):
        os.utime(shop.root / name, (time.time() - seconds,) * 2)

    shop.land(march(1))
    age("manifests/orders/2025-03-01.json", 7200)
    age("landing/orders/2025-03-01/part.csv", 2)
    assert (shop.tick(SENSOR) != RAN, shop.runs()) == (True, [])
    age("landing/orders/2025-03-01/part.csv", 3600)
    assert (shop.tick(SENSOR), shop.colours()) == (RAN, {march(1): "green"})


def test_a_contract_edited_after_loading_is_the_one_that_counts(shop):
    loaded = build_definitions(shop.root)
    shop.land(march(1))
    shop.write("contracts/orders.yml", "name: orders\ncolums: {}\n")
    assert "contracts/orders.yml:2" in shop.tick(SENSOR, loaded)
    shop.write("contracts/orders.yml", ORDERS + "rules: [{name: small, sql: amount < 2}]\n")
    assert [shop.tick(SENSOR, loaded), shop.tick(SENSOR, loaded)] == [CAUGHT_UP, IDLE]
    assert shop.sql("select _failed_rules from quarantined_orders") == [(["small"],)]


@pytest.mark.slow
def test_a_run_that_could_not_be_made_waits_until_it_is_mended(shop):
    shop.write("contracts/orders.yml", ORDERS + REFERENCE)
    shop.land(march(1), "id,amount\na,1\n")
    assert shop.tick(SENSOR) == RAN
    assert all("could not do this work" in shop.tick(SENSOR) for _ in range(2))
    shop.write("references/known.csv", "id\na\n")
    assert [shop.tick(SENSOR), shop.tick(SENSOR)] == [RAN, IDLE]
    assert shop.runs() == [(RAN, "FAILURE"), (RAN, "SUCCESS")]


@pytest.mark.slow
def test_a_feed_runs_after_the_one_it_references_and_again_when_that_publishes(shop):
    shop.write("contracts/orders.yml", ORDERS + REFERENCE)
    shop.write("contracts/known.yml", "name: known\ndelivery: {timezone: Asia/Tokyo}\ncolumns: {id: string}\n")
    shop.land(march(1), "id,amount\na,1\nb,2\n")
    shop.land(march(1), "id\na\n", feed="known")
    parents = build_definitions(shop.root).resolve_asset_graph().get(dg.AssetKey("deduplicated_orders")).parent_keys
    assert parents == {dg.AssetKey("raw_orders"), dg.AssetKey("accepted_known")}
    assert shop.tick(SENSOR) == "Letting known go first."
    assert [shop.tick("known_manifest_sensor"), shop.tick(SENSOR)] == ["dq_run_known", RAN]
    shop.land(march(1), "id\na\nb\n", feed="known")
    assert [shop.tick("known_manifest_sensor"), shop.tick(SENSOR), shop.tick(SENSOR)] == ["dq_run_known", RAN, IDLE]
    assert shop.metadata("accepted_orders", march(1))["dagster/partition_row_count"] == 2


def test_without_manifests_the_schedule_takes_every_pending_day(shop):
    shop.write("contracts/orders.yml", NO_MANIFEST)
    (schedule,) = build_definitions(shop.root).schedules
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 6 * * *", "Europe/Berlin")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    for day in (1, 4):
        shop.land(march(day), manifest=False)
    assert shop.tick("orders_catch_up_sensor") == IDLE
    assert shop.tick("orders_daily_schedule") == CAUGHT_UP
    assert shop.colours() == {march(1): "green", march(4): "green"}
    assert shop.tick("orders_daily_schedule") == "Nothing new has landed at landing/orders/{day}/*."


@pytest.mark.slow
def test_a_scheduled_run_that_could_not_be_made_is_retried_once_mended(shop):
    shop.write("contracts/orders.yml", NO_MANIFEST + REFERENCE)
    shop.land(march(1), "id,amount\na,1\n", manifest=False)
    shop.tick("orders_daily_schedule")
    assert "could not do this work" in shop.tick("orders_catch_up_sensor")
    shop.write("references/known.csv", "id\na\n")
    assert (shop.tick("orders_catch_up_sensor"), shop.colours()) == (RAN, {march(1): "green"})
