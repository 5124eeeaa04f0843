"""Corrections and copies of days whose own files have gone from the landing folder."""

import gzip
import hashlib
import os

import pytest
import zstandard

from dq_assets.pipeline.repair import release
from tests.lab import day, failed
from tests.parcels import tarred, zipped
from tests.sources.test_undated import history_of_sales, long_days, sales, text
from tests.sources.test_unread import FLAT, configure, land, needs, told

pytestmark = pytest.mark.slow


def verdicts(lab):
    return [(report.day.day, report.verdict) for report in lab.run()]


def put(lab, name, content):
    os.utime(lab.write(name, content), (1e9, 1e9))


def cleaned_up(lab, *numbers):
    history_of_sales(lab)
    lab.run()
    for number in numbers:
        (lab.root / f"in/orders_{day(number):%Y%m%d}.csv").unlink()
    assert lab.run() == []


@pytest.mark.parametrize("gone", [[2], [1, 2, 3, 4, 5]])
@pytest.mark.parametrize(
    "name",
    ["orders_corrected.csv", "orders.csv", "export.csv", "corrected_20260302.csv", "orders_2Mar.csv", "orders_v2.txt"],
)
def test_a_correction_of_a_day_that_was_cleaned_up_holds_it_until_it_is_moved(lab, name, gone):
    cleaned_up(lab, *gone)
    path = land(lab, f"in/{name}", sales(2, seed=1)[:-1])
    assert [(report.day, failed(report)) for report in lab.run()] == [(day(2), {"readable": "hold"})]
    assert (lab.pending(), needs(lab), len(lab.accepted())) == ([], [], 150)
    path.replace(lab.root / "in/orders_20260302.csv")
    assert [failed(report) for report in lab.run()] == [{}]
    assert [key for number, key in lab.accepted() if number == 2] == [*range(2000, 2029)]


@pytest.mark.parametrize("way", ["ignore", "release"])
def test_a_day_stays_held_when_its_correction_is_cleaned_up_too(lab, way):
    cleaned_up(lab, 2)
    path = land(lab, "in/orders_corrected.csv", sales(2, seed=1))
    lab.run()
    path.unlink()
    assert lab.run() == []
    with lab.gate() as gate:
        assert gate.run(day(2)).verdict == "held"
        if way == "release":
            release(gate, day(2), "not ours", who="me")
    configure(lab, FLAT, "ignore_files: [orders_corrected.csv]" * (way == "ignore"))
    assert [report.verdict for report in lab.run()] == ["accepted"] * (way == "ignore")
    with lab.gate() as gate:
        assert (gate.report(day(2)).verdict, gate.pending()) == ("accepted", [])


def test_housekeeping_that_moves_or_packs_days_needs_nobody(lab):
    cleaned_up(lab, 1, 2, 3, 4, 5)
    land(lab, "in/sent/orders.csv", sales(2))
    put(lab, "in/orders_20260303.csv.zst", zstandard.compress(text(sales(3))))
    files = {f"orders_{day(number):%Y%m%d}.csv": text(sales(number)) for number in (1, 4, 5)}
    put(lab, "in/orders_20260301-20260305.zip", zipped(files | {"vans.csv": "van,driver\n1,Ann\n"}))
    put(lab, "in/orders_march.tar.gz", gzip.compress(tarred(files)))
    assert (lab.run(), needs(lab)) == ([], [])
    put(lab, "in/orders_20260301-20260305.zip", zipped(files | {"more.csv": text(sales(1, seed=1))}))
    assert verdicts(lab) == [(1, "held")]


def test_a_packed_correction_that_differs_only_at_its_end(lab):
    lines = long_days(lab, 3)[1]
    lab.run()
    (lab.root / f"in/orders_{day(2)}.csv").unlink()
    put(lab, f"in/orders_{day(2)}.csv.gz", gzip.compress(text(lines[:-1])))
    assert verdicts(lab) == [(2, "held")]


def test_scattered_corrections_are_no_routine_and_a_routine_lifts_its_first_holds(lab):
    for number in range(6, 10):
        land(lab, f"in/orders_{day(number):%Y%m%d}.csv", sales(number))
    cleaned_up(lab, *range(1, 9))
    for number in (2, 5, 8):
        land(lab, f"in/orders_{day(number):%Y%m%d}.txt", sales(number, seed=1))
    assert verdicts(lab) == [(2, "held"), (5, "held"), (8, "held")]
    for number in (3, 4, 6, 7):
        land(lab, f"in/orders_{day(number):%Y%m%d}.txt", sales(number, seed=1))
    assert (verdicts(lab), len(needs(lab))) == ([(2, "accepted"), (5, "accepted"), (8, "accepted")], 1)


def test_a_hold_ends_when_its_file_is_read_as_another_day(lab):
    land(lab, "in/orders_20260403.csv", sales(34))
    cleaned_up(lab, 4)
    path = land(lab, "in/orders_03-04-2026.csv", sales(34, seed=1))
    assert verdicts(lab) == [(4, "held"), (3, "held")]
    path.replace(lab.root / "in/orders_20260403.csv")
    assert verdicts(lab) + verdicts(lab) == [(3, "accepted"), (4, "accepted")]


def test_a_day_that_the_archive_has_lost_stops_no_other(lab):
    cleaned_up(lab, 2)
    next(lab.root.rglob(hashlib.sha256(text(sales(2))).hexdigest())).unlink()
    land(lab, "in/corrected_20260302.csv", sales(2, seed=1))
    land(lab, "in/orders_20260306.csv", sales(6))
    assert (verdicts(lab), told(lab)) == ([(6, "accepted")], [("files_unread", ["corrected_20260302.csv"])])


def test_a_held_day_is_not_published_in_part_as_its_files_are_cleaned_up(lab):
    history_of_sales(lab)
    first = land(lab, "in/orders_20260306_am.csv", sales(6)[:15])
    land(lab, "in/orders_20260306_pm.csv", sales(6)[15:])
    correction = land(lab, "in/orders_corrected.csv", sales(6, seed=1)[:15])
    assert verdicts(lab)[-1] == (6, "held")
    first.unlink()
    assert lab.run() == []
    correction.unlink()
    assert [failed(report) for report in lab.run()] == [{"manifest": "hold"}]


@pytest.mark.parametrize("name", ["eu_orders_20260302.csv", "eu/orders_20260302.csv"])
def test_a_part_does_not_take_the_place_of_a_held_file_that_was_cleaned_up(lab, name):
    history_of_sales(lab)
    path = land(lab, f"in/{name}", sales(7)[:10])
    lab.run()
    (lab.root / "in/orders_20260302.csv").unlink()
    path.replace(lab.root / "in/orders_20260302_eu.csv")
    assert [failed(report) for report in lab.run()] == [{"manifest": "hold"}]
    land(lab, "in/orders_20260302.csv", sales(2))
    lab.run()
    assert [key for number, key in lab.accepted() if number == 2] == [*range(2000, 2030), *range(7000, 7010)]


def test_a_daily_neighbour_that_outlives_the_feeds_files_holds_nothing(lab):
    for number in range(1, 6):
        land(lab, f"in/open_orders_{day(number):%Y%m%d}.csv", sales(number, seed=1))
    cleaned_up(lab, 1, 2, 3, 4, 5)


@pytest.mark.parametrize("gone", [[], [2]])
@pytest.mark.parametrize("way", ["again", "ignore", "release"])
def test_a_correction_that_the_next_one_overwrites_still_holds_its_day(lab, gone, way):
    cleaned_up(lab, *gone)
    land(lab, "in/orders_corrected.csv", sales(2, seed=1))
    assert verdicts(lab) == [(2, "held")]
    land(lab, "in/orders_corrected.csv", sales(4, seed=1))
    second, fourth = lab.run()
    assert (second.verdict, fourth.verdict, lab.run()) == ("held", "held", [])
    assert "another file has taken its place" in second.failures[0].message
    (lab.root / "in/orders_corrected.csv").replace(lab.root / "in/orders_20260304.csv")
    assert verdicts(lab) == [(4, "accepted")]
    if way == "again":
        land(lab, "in/orders_20260302.csv", sales(2, seed=2))
    elif way == "ignore":
        configure(lab, FLAT, "ignore_files: [orders_corrected.csv]")
    else:
        with lab.gate() as gate:
            release(gate, day(2), "not ours", who="me")
    lab.run()
    with lab.gate() as gate:
        assert (gate.report(day(2)).verdict, gate.pending()) == ("accepted", [])


@pytest.mark.parametrize("name", ["orders_latest.csv", "current/orders.csv", "orders_today.csv"])
def test_a_correction_in_a_file_that_always_has_the_latest_day_outlasts_it(lab, name):
    cleaned_up(lab)
    land(lab, f"in/{name}", sales(5))
    assert lab.run() == []
    land(lab, f"in/{name}", sales(5, seed=1))
    assert verdicts(lab) == [(5, "held")]
    for each in (name, "orders_20260306.csv"):
        land(lab, f"in/{each}", sales(6))
    assert (verdicts(lab), lab.run()) == ([(5, "held"), (6, "accepted")], [])


def test_the_latest_snapshot_may_land_before_its_dated_file(lab):
    cleaned_up(lab)
    snapshot = [*sales(5), "6000,new,1.5"]
    land(lab, "in/orders_latest.csv", snapshot)
    assert verdicts(lab) == [(5, "held")]
    land(lab, "in/orders_20260306.csv", snapshot)
    land(lab, "in/orders_latest.csv", sales(7))
    lab.run()
    lab.run()
    with lab.gate() as gate:
        assert gate.report(day(5)).verdict == "accepted"
