"""The checks on real traffic. The series' tests fail when their figures in docs/detection.md have moved."""

from datetime import date
from pathlib import Path

import pytest

from benchmarks.detection.series import flights_by, read_series, volume_outcomes
from benchmarks.detection.walk import rate
from dq_assets.ledger.values import with_values
from dq_assets.pipeline.gate import open_gate
from dq_assets.project import Project
from examples.flights.write import write_flights

ROOT = Path(__file__).parents[2]
SERIES = ROOT.parent / "shared" / "data" / "series"


def assert_documented(series):
    figures = map(rate, volume_outcomes(series).values())
    assert f"| {' | '.join([series.name, *figures])} |" in (ROOT / "docs" / "detection.md").read_text().splitlines()


def test_volume_on_flights_is_as_documented():
    assert_documented(flights_by("origin"))


@pytest.mark.skipif(not SERIES.is_dir(), reason="The real daily series are not beside this checkout.")
@pytest.mark.slow
def test_volume_on_transit_is_as_documented():
    assert_documented(read_series(SERIES / "cta.csv"))


@pytest.mark.slow
def test_the_flights_example_runs_and_holds_a_day_without_one_carrier(tmp_path):
    last = date(2013, 1, 16)
    assert write_flights(tmp_path, last) == 16
    file = tmp_path / "landing" / "flights" / str(last) / "flights.csv"
    file.write_text("".join(line for line in file.read_text().splitlines(keepends=True) if ",WN," not in line))

    with open_gate(Project.load(tmp_path), "flights") as gate:
        *whole, short = with_values(gate.store, [gate.run(day) for day in gate.pending()])

    assert {(report.verdict, *(finding.check for finding in report.failures)) for report in whole} == {
        ("accepted", "dest.references")
    }
    assert (whole[0].counts.accepted, whole[0].counts.quarantined) == (816, 26)
    assert [finding.message[:24] for finding in short.findings if finding.holds] == ["carrier `WN` has no rows"]
