"""On Spark, each file's trailer is read by the task that reads the file."""

import pytest

from tests.lab import Lab, day, finding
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
