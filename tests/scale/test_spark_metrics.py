"""Metrics, `reconcile` and explanations give on Spark what they give on DuckDB."""

import pytest

from tests.lab import Lab, day, failed, finding
from tests.pipeline.test_reconcile_updates import LINES as UPDATED_LINES
from tests.pipeline.test_reconcile_updates import ORDERS as UPDATED_ORDERS
from tests.scale.twins import Twins

pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("servers")]

ORDERS = "name: orders\ncolumns: {order id: integer, total: 'decimal(12,2)'}\nvolume: none"
LINES = """
name: lines
columns: {id: {type: integer, sensitive: true}, order id: integer, country: string, app: number, at: datetime,
  amount: {type: number, min: 0}}
deduplicate: {key: id}
event_time: at
delivery: {manifest: none}
volume: none
max_quarantine_rate: 0.5
reconcile: [{name: adds_up, by: order id, sql: sum(amount), equals: {table: orders, column: total}}]
"""
# Spark has no `list_sum`, and its `median` of one part would not be the day's.
METRICS = """
metrics:
  - {name: revenue, sql: "list_sum(list(amount))", by: country}
  - {name: typical, sql: median(amount), max: 100}
"""


def deliver(twins, number, amount=lambda order: 0.1):
    """Forty orders of three lines, and each order's lines are in two files."""
    orders = range(number * 100, number * 100 + 40)
    totals = [f"{order},{abs(amount(order)) * 3:.2f}" for order in orders]
    twins.deliver(number, totals, header="order id,total")
    for part, places in enumerate([[0, 1], [2]]):
        lines = [
            f"{order}{at},{order},{'NL' if order % 2 else 'DE'},{4 if order % 10 == 0 else 3.9},"
            f"{day(number)}T{order % 24:02}:00:00Z,{amount(order)}"
            for order in orders
            for at in places
        ]
        text = "\n".join(["id,order id,country,app,at,amount", *lines])
        twins.write(f"landing/lines/{day(number)}/part-{part}.csv", text)


def test_metrics_reconcile_and_explanations(tmp_path):
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    on_spark = (twins.spark.root / "dq.yaml").read_text()
    twins.spark.settings("")
    twins.contract(ORDERS)
    twins.contract(LINES, feed="lines")
    for number in range(1, 8):
        deliver(twins, number)
    twins.run(), twins.run(feed="lines")

    deliver(twins, 8, lambda order: -1 if order % 10 == 0 else 0 if order % 2 else 0.1)
    path = f"landing/orders/{day(8)}/part-0.csv"
    twins.write(path, (twins.duckdb.root / path).read_text().replace("802,0.30", "802,0.31"))
    twins.run()
    twins.contract(LINES + METRICS, feed="lines")
    twins.spark.settings(on_spark)
    (report,) = twins.run(feed="lines")
    assert {name: failed(report)[name] for name in ("revenue", "adds_up")} == {
        "revenue": "hold",
        "adds_up": "quarantine",
    }
    assert finding(report, "revenue").message.startswith("revenue for country `NL` is 0; about 6 is expected")
    assert finding(report, "adds_up").evidence == {"failed": 3, "rows": 120}
    assert "All 12 have app = 4, which is 10% of the day." in finding(report, "amount.range").message
    assert {sample["id"] for sample in finding(report, "amount.range").samples} == {"(hidden)"}
    twins.agree("lines")


def test_reconcile_adds_up_current_rows(tmp_path):
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    on_spark, header = (twins.spark.root / "dq.yaml").read_text(), "id,v,order_id,amount,gone"
    twins.spark.settings("")
    twins.contract(UPDATED_ORDERS)
    twins.contract(UPDATED_LINES, feed="lines")
    twins.deliver(1, ["1,1,10", "2,1,7"], header="order_id,v,total")
    twins.deliver(2, ["1,2,5"], header="order_id,v,total")
    twins.deliver(1, ["1,1,1,4,", "2,1,1,3,", "4,1,1,3,", "3,1,2,7,"], "lines", header)
    twins.run(), twins.run(feed="lines")
    twins.deliver(2, ["1,3,1,2,", "1,2,1,9,", "2,2,,,true", "3,2,2,8,"], "lines", header)
    twins.spark.settings(on_spark)
    (report,) = twins.run(feed="lines")
    assert (report.counts.accepted, report.counts.quarantined) == (3, 1)
    twins.agree("lines")
