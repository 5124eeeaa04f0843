import json
from datetime import UTC, datetime

import dagster as dg
import pytest

from dq_assets.defs import build_definitions
from tests.defs.shop import ORDERS, march


def events(shop):
    lines = (shop.root / ".dq/alerts.jsonl").read_text().splitlines()
    return [(alert["event"], alert["day"]) for alert in map(json.loads, lines)]


@pytest.mark.slow
def test_the_schedule_pulls_the_days_that_lack_and_the_sensor_gates_them(shop, web):
    web.answer = lambda request: [{"id": request.query["d"], "amount": 1}] if request.query["d"] < "2025-03-03" else []
    shop.write("contracts/orders.yml", ORDERS + f"source: {{url: '{web.url}/?d={{day}}'}}")
    shop.land(march(2))
    repository = build_definitions(shop.root).get_repository_def()
    assert repository.asset_graph.get(dg.AssetKey("raw_orders")).parent_keys == {dg.AssetKey("pulled_orders")}

    def pull_at(hour):
        moment = datetime(2025, 3, 4, hour, tzinfo=UTC)
        with shop.dagster() as instance, dg.build_schedule_context(instance, moment, repository_def=repository) as tick:
            requests = repository.get_schedule_def("orders_pull_schedule").evaluate_tick(tick).run_requests
            for request in requests:
                repository.get_job("dq_pull_orders").execute_in_process(
                    instance=instance, partition_key=request.partition_key
                )
        return [request.partition_key for request in requests]

    assert [pull_at(0), pull_at(1), pull_at(2)] == [["2025-03-01"], ["2025-03-03"], []]
    assert shop.metadata("pulled_orders", march(1)) == {"fetched": 1, "pages": 1}
    shop.tick("orders_manifest_sensor")
    assert shop.colours() == {march(1): "green", march(2): "green", march(3): "red"}
    assert ("zero_rows", "2025-03-03") in events(shop)


def test_the_daemon_raises_an_overdue_day_and_retries_a_channel(shop, web):
    shop.write("dq.yaml", f"alerts: [{{webhook: '{web.url}'}}]")
    web.answer = lambda request: (500, b"", {})
    assert "it answered HTTP 500" in shop.tick("dq_alert_sensor")
    web.answer = lambda request: b"ok"
    assert [shop.tick("dq_alert_sensor"), shop.tick("dq_alert_sensor")] == ["Every alert is sent."] * 2
    assert (events(shop), len(web.requests), shop.runs()) == ([("delivery_missing", "2025-03-01")], 2, [])


def test_a_run_of_several_feeds_sends_one_digest(shop, web):
    shop.write("dq.yaml", f"alerts: [{{webhook: '{web.url}', events: [day_held]}}]")
    shop.write("contracts/stock.yml", ORDERS.replace("orders", "stock"))
    for feed in ("orders", "stock"):
        shop.land(march(1), feed=feed, short=True)
    shop.run()
    (request,) = web.requests
    assert [alert["feed"] for alert in json.loads(request.body)["alerts"]] == ["orders", "stock"]
