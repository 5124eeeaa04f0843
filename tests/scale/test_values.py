"""Spark measures a day's values as DuckDB does, and picks the same odd rows."""

import pytest

from tests.checks.shop import CONTRACT, deliver, sales
from tests.lab import Lab, failed
from tests.scale.twins import ON_SPARK, Twins

pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("servers")]


def test_wrong_values_in_a_snapshot(tmp_path):
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    columns = 'price: "decimal(9,2)", paid: boolean, due: date'
    twins.contract(CONTRACT.replace("price: number", columns) + "deduplicate: {key: order_id, lookback_days: 0}")
    for number in range(1, 5):
        rows = sales(number, 2_500)
        rows = rows.assign(order_id=sales(1, 2_500).order_id, paid=rows.units > 9, due=rows["at"].dt.date)
        rows.loc[0, "note"] = "Zoë " * 50
        deliver(twins, number, rows.assign(note=rows.note + " ", units=rows.units * 100) if number == 4 else rows)
    # The baseline is made on DuckDB, which is quicker.
    twins.spark.settings("")
    twins.run(1, 2, 3)
    twins.spark.settings(ON_SPARK)
    (last,) = twins.run(4)
    assert failed(last) == {"note.values": "hold", "units.values": "hold"}
    twins.agree()
