"""What `dq init` takes for fixed text in the names of files, and which date for the day."""

from datetime import date, timedelta

import pytest

from dq_assets.authoring.folder import Series, find_series, open_to_resends

DAYS = [date(2026, 3, 28) + timedelta(number) for number in range(8)]
SUFFIXES = ["kQzX", "a9Bc", "ZZtop", "12345", "deadbeef01", "mnb", "x7y", "Lop"]


def found(names):
    return [open_to_resends(series, names) for series in find_series(list(names))]


@pytest.mark.parametrize(
    ("name", "pattern", "feed"),
    [
        ("orders_001_{0}.csv", "orders_[0-9]*_{day}*.csv", "orders"),
        ("{0}/orders1.csv", "{day}/orders*.csv", "orders"),
        ("orders_{0}_A.csv", "orders_{day}_*.csv", "orders"),
        ("orders_{0}_v1.csv", "orders_{day}_v*.csv", "orders"),
        ("orders_{0:%a}_{0}.csv", "orders_{day:%a}_{day}*.csv", "orders"),
        ("orders_{0}_{0:%^A}.csv", "orders_{day}_*.csv", "orders"),
        ("{0:%Y/%B}/orders_{0}.csv", "*/{day:%B}/orders_{day}*.csv", "orders"),
        ("orders_{0}_{1}.csv", "orders_{day}_*.csv", "orders"),
        ("sun_sales_{0}.csv", "sun_sales_{day}*.csv", "sun_sales"),
        ("shop_001_{0}.csv", "shop_001_{day}*.csv", "shop"),
        ("{0}/data.csv", "{day}/data*.csv", ""),
    ],
)
def test_what_changes_or_counts_is_not_fixed_text(name, pattern, feed):
    names = {name.format(day, suffix): day for day, suffix in zip(DAYS, SUFFIXES, strict=True)}
    assert [(s.pattern, s.name, s.days, s.rival) for s in found(names)] == [(pattern, feed, names, None)]


@pytest.mark.parametrize("words", [["A", "B"], ["east", "north", "south"]])
def test_names_that_come_side_by_side_stay_apart(words):
    names = [f"sales_{day}_{word}.csv" for day in DAYS for word in words]
    assert [series.pattern for series in found(names)] == [f"sales_{{day}}_{word}*.csv" for word in words]


@pytest.mark.parametrize(
    ("name", "offsets", "pattern", "rival"),
    [
        ("o_{0:%Y%m%d}_{1:%Y%m%d}.csv", [1] * 8, "o_{day:%Y%m%d}_*.csv", "o_*_{day:%Y%m%d}.csv"),
        ("o_{0}_{1}.csv", [2, 1, 0, 1, 1, 1, 1, 3], "o_{day}_*.csv", "o_*_{day}.csv"),
        ("o_{0}_{1:%Y%m%d}.csv", [1] * 8, "o_{day}_*.csv", "o_*_{day:%Y%m%d}.csv"),
        ("{1}/o_{0}.csv", [1] * 8, "*/o_{day}.csv", "{day}/o_*.csv"),
        ("o_{1}_{0}.csv", [-6] * 8, "o_*_{day}.csv", "o_{day}_*.csv"),
        ("o_{1}_{0}.csv", range(0, -8, -1), "o_*_{day}.csv", None),
    ],
)
def test_of_two_dates_the_day_is_not_that_of_the_run(name, offsets, pattern, rival):
    names = {name.format(day, day + timedelta(offset)): day for day, offset in zip(DAYS, offsets, strict=True)}
    assert [(s.pattern, s.days, s.rival) for s in find_series(list(names))] == [(pattern, names, rival)]


def test_sparks_parts_are_named_by_their_folder():
    assert Series("orders/dt={day}/part-*-c000*.csv", {}).name == "orders"
