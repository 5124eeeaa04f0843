"""One correction among many files that are named like it."""

import gzip

import pytest

from dq_assets.pipeline import arrival
from dq_assets.sources import glances, stray_kinds
from tests.lab import day, failed
from tests.sources.test_cleaned_up import put, verdicts
from tests.sources.test_undated import history_of_sales, sales, text
from tests.sources.test_unread import FLAT, configure, land, misses, needs

pytestmark = pytest.mark.slow

VANS = ["1,Ann"], "van,driver"


def exports(lab, correction):
    history_of_sales(lab)
    for number in range(10, 60):
        land(lab, f"in/exports/export_{number}.csv", *([sales(2, seed=1)] if number == correction else VANS))


@pytest.mark.parametrize("number", [10, 30, 59])
def test_a_correction_in_a_side_folder_of_other_tables_holds_its_day(lab, number):
    exports(lab, number)
    assert [failed(report) for report in lab.run()] == [{}, {"readable": "hold"}, {}, {}, {}]


def test_a_sensor_gets_further_with_each_look_and_opens_no_file_twice(lab, opened, monkeypatch):
    monkeypatch.setattr(glances, "FILES_PER_BRIEF_LOOK", 12)
    monkeypatch.setattr(arrival, "LOOK_AROUND_SECONDS", -1)
    monkeypatch.setattr(arrival.landing, "at_rest", lambda landed, patient: [True for _ in landed])
    history_of_sales(lab)
    lab.run()
    exports(lab, 10)
    with lab.store() as store:
        looks = [arrival.new_days(store, lab.project.feeds["orders"], patient=True) for _ in range(3)]
    assert looks == [[], [], [day(2)]]
    assert sorted(int(name[-6:-4]) for name in opened if "export" in name) == [*range(10, 60)]


@pytest.mark.parametrize("name", ["corrected_{:%Y%m%d}.csv", "export_{:%Y%m%d}.csv", "orders_fix_{}.txt"])
@pytest.mark.parametrize("others", [[5], [4, 5]])
def test_a_later_file_of_another_table_does_not_hide_a_correction(lab, name, others):
    history_of_sales(lab)
    land(lab, f"in/{name.format(day(2))}", sales(2, seed=1))
    for number in others:
        land(lab, f"in/{name.format(day(number))}", *VANS)
    assert misses(lab) == [(name.format(day(2)), day(2))]


def test_an_old_file_in_a_series_of_copies_holds_its_day_if_it_differs(lab):
    numbers = range(1, stray_kinds.SERIES + 5)
    for number in numbers:
        land(lab, f"in/orders_{day(number):%Y%m%d}.csv", sales(number))
    configure(lab, FLAT)
    lab.run()
    for number in numbers[1:]:
        put(lab, f"in/orders_{day(number):%Y%m%d}.csv.gz", gzip.compress(text(sales(number))))
    assert (lab.run(), needs(lab)) == ([], [])
    put(lab, "in/orders_20260302.csv.gz", gzip.compress(text(sales(2, seed=1))))
    assert verdicts(lab) == [(2, "held")]


def test_a_folder_of_corrections_is_searched_before_any_other(lab):
    history_of_sales(lab)
    for number in range(60):
        land(lab, f"in/team{number}/vans.csv", *VANS)
    land(lab, "in/corrections/orders_20260302.csv", sales(2, seed=1))
    assert misses(lab) == [("corrections/orders_20260302.csv", day(2))]
