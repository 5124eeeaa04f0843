import json
from datetime import date, timedelta

import pytest

from dq_assets.authoring.backtest import backtest
from dq_assets.authoring.folder import find_series
from dq_assets.authoring.start import start_project
from dq_assets.errors import DqError
from dq_assets.project import Project
from tests.authoring.feeds import FIRST, as_csv, dq, parcels, snapshot, write


@pytest.mark.parametrize(
    ("spelling", "pattern"),
    [
        ("%Y-%m-%d.csv", "{day}.csv"),
        ("sales_%Y%m%d.csv.gz", "sales_{day:%Y%m%d}.csv.gz"),
        ("in/%m-%d-%Y.csv", "in/{day:%m-%d-%Y}.csv"),
        ("Umsatz %d.%m.%Y.xlsx", "Umsatz {day:%d.%m.%Y}.xlsx"),
        ("%Y/%m/%d/part-0.csv", "{day:%Y/%m/%d}/part-*.csv"),
        ("%Y/%m/s3_%Y-%m-%d.csv", "*/*/s3_{day}.csv"),
        ("year=%Y/month=%m/day=%d/a.parquet", "{day:year=%Y/month=%m/day=%d}/a.parquet"),
        ("dt=%Y-%m-%d/run_%j.json", "dt={day}/run_*.json"),
        ("x_%Y%m%d06%d00.csv", "x_{day:%Y%m%d}*.csv"),
        ("r[1]_%d%b%Y.csv", "r?1?_{day:%d%b%Y}.csv"),
        ("%-m-%-d-%Y.csv", "{day:%-m-%-d-%Y}.csv"),
        ("t%y%m%d.txt", "t{day:%y%m%d}.txt"),
        ("x_%Y%m%d_031544.csv.bz2", "x_{day:%Y%m%d}_*.csv.bz2"),
        ("x_%Y%m%d031544.csv", "x_{day:%Y%m%d}*.csv"),
        ("x_%Y-%m-%dT03-15-44Z.csv", "x_{day}T*Z.csv"),
        ("x %Y-%m-%d 3h15 PM.csv", "x {day} *.csv"),
        ("0315_%Y-%m-%d_utf8.csv", "*_{day}_utf8.csv"),
        ("dt=%Y-%m-%d/hour=03/x_v1.csv", "dt={day}/hour=*/x_v*.csv"),
        ("shop12_%Y-%m-%d.csv", "shop12_{day}.csv"),
    ],
)
def test_the_day_pattern_comes_from_the_names(spelling, pattern):
    days = {day.strftime(spelling): day for day in (FIRST + timedelta(n) for n in range(5))}
    (series,) = find_series(list(days))
    assert (series.pattern, series.days, series.rival) == (pattern, days, None)


@pytest.mark.parametrize(
    ("spelling", "made", "pattern"),
    [
        ("%Y%m%d", "%Y%m%d010000", "x_{day:%Y%m%d}_*.csv"),
        ("%Y-%m-%d", "%Y-%m-%dT01-00", "x_{day}_*T*.csv"),
        ("%Y-%m-%d", "%Y%m%d_0100", "x_{day}_*.csv"),
    ],
)
def test_the_time_of_the_export_is_not_the_day(spelling, made, pattern):
    days = [FIRST + timedelta(n) for n in range(4)]
    names = {f"x_{day:{spelling}}_{day + timedelta(day.day % 2):{made}}.csv": day for day in days}
    assert [(series.pattern, series.days) for series in find_series(list(names))] == [(pattern, names)]


def test_names_that_fit_two_orders_say_so():
    (series,) = find_series(["03-04-2026.csv"])
    assert (series.pattern, series.rival) == ("{day:%d-%m-%Y}.csv", "{day:%m-%d-%Y}.csv")


def test_an_empty_project_works_and_is_never_overwritten(tmp_path):
    write(tmp_path / "p/.gitignore", "*.log")
    assert dq(tmp_path, "init", "p").returncode == 0
    root = tmp_path / "p"
    assert (root / ".gitignore").read_text() == "*.log\n.dq/\n"
    write(root / "landing/orders/2026-03-02/a.csv", "order_id,channel,amount,ordered_at\n1,web,9.50,2026-03-02 10:00\n")
    assert [day.report.counts.accepted for day in backtest(Project.load(root), "orders")] == [1]
    write(root / "contracts/orders.yml", "mine")
    before = snapshot(root)
    assert start_project(root, None, None, {}).made == []
    assert snapshot(root) == before


@pytest.mark.slow
def test_a_folder_of_two_feeds_becomes_a_project_around_them(tmp_path):
    for number in range(3):
        day, rows = FIRST + timedelta(number), parcels(number)
        write(tmp_path / f"scans/{day}/north.csv", as_csv(rows[:100]))
        write(tmp_path / f"scans/{day}/south.csv", as_csv(rows[100:]))
        listed = [{"name": name, "rows": 100} for name in ("north.csv", "south.csv")]
        write(tmp_path / f"scans/{day}/manifest.json", json.dumps({"files": listed}))
        write(tmp_path / f"fleet_{day:%d%m%Y}.csv", "van_id,km\nV1,10\nV2,20\n")
    write(tmp_path / "README.md", "notes")
    before = snapshot(tmp_path)
    start_project(tmp_path, None, None, {})
    project = Project.load(tmp_path)
    assert {name: (c.files_pattern, c.manifest_pattern) for name, c in project.feeds.items()} == {
        "fleet": ("fleet_{day:%d%m%Y}*.csv", None),
        "scans": ("scans/{day}/*.csv", "scans/{day}/manifest.json"),
    }
    assert [day.report.counts.accepted for feed in project.feeds for day in backtest(project, feed)] == [2] * 3 + [
        200
    ] * 3
    assert snapshot(tmp_path).items() >= before.items()


def test_a_broken_file_is_named_and_does_not_stop_the_start(tmp_path):
    write(tmp_path / "a_2026-03-02.csv", "id,x\n1,a\n")
    write(tmp_path / "a_2026-03-03.csv", 'id,x\n2,"a\n3,b\n')
    doubt, _, held = start_project(tmp_path, None, None, {}).doubts
    assert held.startswith("a: `readable` would hold 0 rows on 2026-03-03.")
    assert doubt.startswith("a: Left out, since a_2026-03-03.csv has a quote in the record on line 2")
    assert [day.report.verdict for day in backtest(Project.load(tmp_path), "a")] == ["accepted", "held"]


@pytest.mark.slow
def test_files_outside_the_project_and_a_weekday_feed(tmp_path):
    for day in (FIRST + timedelta(n) for n in range(12) if n % 7 < 5):
        write(tmp_path / f"drop/{day}.csv", f"id\n{day.toordinal()}\n")
    start_project(tmp_path / "p", tmp_path / "drop", "desk", {})
    days = backtest(Project.load(tmp_path / "p"), "desk")
    assert ([day.report.verdict for day in days], days[-1].report.day) == (["accepted"] * 10, date(2026, 3, 13))
    with pytest.raises(DqError, match="has a contract for `desk` already"):
        start_project(tmp_path / "p", tmp_path / "drop", "desk", {})


@pytest.mark.parametrize("absolute", [True, False])
def test_a_project_can_move_away_from_files_that_were_named_absolutely(tmp_path, monkeypatch, absolute):
    home = tmp_path / "a[1]"
    write(home / "drop/2026-03-02.csv", "id\n1\n")
    monkeypatch.chdir(home)
    started = start_project(home / "p", str(home / "drop") if absolute else "drop", "desk", {})
    pattern = f"{tmp_path if absolute else '..'}{'/a?1?' * absolute}/drop/{{day}}*.csv"
    assert Project.load(home / "p").contract("desk").files_pattern == pattern
    assert f", for {pattern}: 1 day" in started.made[0]
    moved = (home / "p").rename(tmp_path / "moved" if absolute else home / "moved")
    assert [day.report.counts.accepted for day in backtest(Project.load(moved), "desk")] == [1]


@pytest.mark.parametrize("age", [1, 400])
def test_old_files_get_a_word_on_the_end_of_the_feed(tmp_path, age):
    last = date.today() - timedelta(age)
    write(tmp_path / f"desk_{last}.csv", "id\n1\n")
    steps = start_project(tmp_path, None, None, {}).steps
    assert (f"set `delivery.end` to {last}." in steps[1]) == (age == 400)
    assert Project.load(tmp_path).contract("desk").delivery.end is None
    assert "may have fewer rows, but are still due." in (tmp_path / "contracts/desk.yml").read_text()
