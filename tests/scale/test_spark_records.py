"""On Spark, each file's trailer is read by the task that reads the file."""

import pytest

from tests.lab import Lab, day, finding
from tests.pipeline.test_rows_in_disguise import feed, repriced, sales, send
from tests.scale.twins import Twins
from tests.sources.test_control_records import BODY, CONTRACT, HDR, TRL

pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("servers")]


def test_trailers_are_compared_as_on_duckdb(tmp_path):
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    twins.contract(CONTRACT.replace("delivery:", "delivery:\n  manifest: none"))
    twins.write(f"landing/orders/{day(4)}/a.csv", HDR + BODY + TRL)
    twins.write(f"landing/orders/{day(4)}/b.csv", f"{HDR}id,amount\nc,$5.00\nTRL,1,($5.00)\n")
    (report,) = twins.run(4)
    assert finding(report, "manifest").message == (
        "`amount` in b.csv sums to 5.00; its trailer says -5.00. Ask for the file again."
    )
    twins.agree()


@pytest.mark.parametrize("declared", [[], ["headings", "averages"]])
def test_headings_and_averages_are_no_rows_as_on_duckdb(tmp_path, declared):
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    twins.contract(
        "name: orders\nvolume: none\ncolumns: {item: string, qty: integer, takings: number}\n"
        f"delivery: {{manifest: none, ignore_lines: {declared}}}"
    )
    lines = ["item,qty,takings", "DRINKS,,", "Cola,4,9.5", "Tea,7,3.5", "FOOD,,", "Soup,2,20", "Pie,11,31"]
    twins.write(f"landing/orders/{day(1)}/a.csv", "\n".join([*lines, "Average,6,16", ""]))
    (report,) = twins.run(1)
    assert (report.counts.delivered, report.counts.quarantined) == ((4, 0) if declared else (7, 3))
    twins.agree()


def test_corrected_rows_without_a_key_hold_as_on_duckdb(tmp_path, monkeypatch):
    monkeypatch.setattr("dq_assets.sources.landing.QUIET_SECONDS", 0)
    twins = Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "spark"))
    feed(twins)
    assert send(twins, 1, sales(1)) == {}
    assert send(twins, 2, repriced(sales(1)[3:4]) + sales(2)) == {"repeated": "hold"}
    assert send(twins, 1, repriced(sales(1)[7:8]), "b.csv") == {"overlap": "hold"}
