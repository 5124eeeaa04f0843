"""Files that land where no run reads them, and markers that speak for one file each."""

import gzip
import hashlib
import json
import os
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from dq_assets.cli.running import _waiting
from dq_assets.pipeline import arrival
from dq_assets.pipeline.repair import release
from dq_assets.sources import landing
from dq_assets.sources.near_misses import Vicinity
from dq_assets.status.needs import survey
from tests.lab import HEADER, ORDERS, day, failed, orders
from tests.readers.delivering import parquet, workbook

pytestmark = pytest.mark.slow

FLAT, NESTED = "in/orders_{day:%Y%m%d}*.csv", "in/{day}/orders*.csv"


def land(lab, name, lines=(), header=HEADER):
    path = lab.write(name, "".join(f"{line}\n" for line in [header, *lines]))
    os.utime(path, (1e9, 1e9))
    return path


def configure(lab, files, more="", manifest="none", feed="orders"):
    text = f"{ORDERS}delivery: {{manifest: '{manifest}', files: '{files}', {more}}}"
    lab.contract(text.replace("name: orders", f"name: {feed}"), feed)
    return lab.project.feeds[feed]


def history(lab, files):
    for number in (1, 2, 3):
        name = files.replace("[0-9]", "1").replace("/*", "/a").replace("*", "")
        land(lab, name.format(day=day(number)), orders(number))
    return configure(lab, files)


def misses(lab):
    feeds = lab.project.feeds
    return [(miss.below, miss.day) for miss in Vicinity(lab.root, feeds["orders"], feeds.values()).near_misses()]


def needs(lab):
    with lab.store() as store:
        found = survey(store, ["orders"], datetime.now(UTC)).needs
    return [need for need in found if need.kind in ("unread", "waiting")]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (FLAT, ["corrected_orders_20260302.csv", "resend/orders_20260302.csv", "orders_20260302.csv.gz"]),
        (FLAT, ["ORDERS_20260302.csv", "Orders_20260302.csv.1", "anna/march/orders_2026-03-02.csv"]),
        (NESTED, ["2026-03-02/late_orders.csv", "2026-03-02/more.csv", "resend/2026-03-02/orders.csv"]),
        ("in/{day}/orders_{day}*.csv", ["2026-03-03/orders_2026-03-02.csv", "orders_2026-03-02.csv"]),
        ("in/orders_001_{day:%d%m%Y}.csv", ["orders_002_02032026.csv"]),
        ("in/orders_{day}_A.csv", ["orders_2026-03-02_B.csv"]),
        ("in/{day}/*.csv", ["2026-03-02/a.csv.gz", "20260302/a.csv"]),
    ],
)
def test_a_file_beside_the_pattern_is_named_with_its_day(lab, files, names):
    history(lab, files)
    for name in names:
        land(lab, f"in/{name}")
    assert misses(lab) == [(name, day(2)) for name in sorted(names, reverse=True)]


@pytest.mark.parametrize(
    "spelled",
    [
        "02-03-2026",
        "03-02-2026",
        "2.3.2026",
        "02032026",
        "03022026",
        "2026-3-2",
        "02-03-26",
        "260302",
        "020326",
        "2Mar2026",
        "2-mar-26",
        "March_2,_2026",
        "2026-Mar-02",
        "2nd_March",
        "Mar2",
        "02.03",
        "02-03-2026_corrected",
    ],
)
def test_a_correction_that_spells_its_day_another_way_holds_it(lab, spelled):
    history(lab, FLAT)
    land(lab, f"in/orders_{spelled}.csv", orders(7))
    assert [failed(report) for report in lab.run()] == [{}, {"readable": "hold"}, {}]


def test_a_name_that_can_mean_two_days_is_of_both_until_another_shows_the_order(lab):
    history(lab, FLAT)
    land(lab, "in/orders_20260403.csv", orders(4))
    land(lab, "in/orders_20260304.csv", orders(5))
    land(lab, "in/orders_03-04-2026.csv")
    land(lab, "in/orders_123456.csv")
    assert misses(lab) == [("orders_03-04-2026.csv", day(34)), ("orders_03-04-2026.csv", day(4))]
    land(lab, "in/orders_03-02-2026.csv")
    assert misses(lab) == [("orders_03-04-2026.csv", day(4)), ("orders_03-02-2026.csv", day(2))]


def test_neighbours_are_not_named(lab):
    history(lab, FLAT)
    configure(lab, "in/eu_orders_{day}.csv", feed="eu")
    for number in (1, 2, 3):
        for name in ["test/orders_{}.csv", "archive/orders_{}.csv", "us_orders_{}.csv", "orders_{}.xlsx"]:
            land(lab, "in/" + name.format(day(number)))
    for name in ["eu_orders_{}.csv", "fixed_eu_orders_{}.csv", "orders_{}.csv.md5", "orders_{}.pdf"]:
        land(lab, "in/" + name.format(day(2)))
    land(lab, "in/orders_latest.csv")
    lab.write(f"in/vans_{day(2)}.xlsx", workbook(S=[["van", "driver"], [1, "Ann"]]))
    land(lab, f"in/orders_items_{day(3)}.csv", header="id,item,price")
    assert misses(lab) == []


def told(lab):
    lab.announce()
    alerts = map(json.loads, (lab.root / ".dq/alerts.jsonl").read_text().splitlines())
    return [(a["event"], a["day"] or a["files"]) for a in alerts if a["event"] != "delivery_missing"]


def test_a_file_in_doubt_alerts_once_and_needs_a_person_until_it_is_read_ignored_or_a_copy(lab):
    history(lab, NESTED)
    land(lab, f"in/{day(2)}/sample_orders.csv", orders(7))
    land(lab, f"in/sent/{day(1)}/orders.csv", orders(1))
    land(lab, f"in/anna/{day(3)}/sales.csv", ["8,new,1,x"], f"{HEADER},shop")
    assert [report.verdict for report in lab.run()] == ["accepted"] * 3
    (need,) = needs(lab)
    assert (need.kind, need.days) == ("unread", (day(2), day(3)))
    assert _waiting(lab.project, ["orders"]) == [f"orders: {need.cause}"]
    assert need.cause.endswith('`["anna/2026-03-03/sales.csv"]`.')
    assert told(lab) == told(lab) == [("files_unread", [f"anna/{day(3)}/sales.csv", f"{day(2)}/sample_orders.csv"])]
    configure(lab, "in/{day}/*.csv", "ignore_files: [anna/2026-03-03/sales.csv]")
    lab.run()
    assert (needs(lab), lab.accepted()) == ([], [(1, 1), (2, 2), (2, 7), (3, 3)])


@pytest.mark.parametrize(
    "name",
    [
        "corrected_orders_{}.csv",
        "resend/orders_{}.csv",
        "orders_{}_part2.csv",
        "orders_{}_price_fix.csv",
        "orders_{}_error_fix.csv",
        "ORDERS_{}.txt",
        "eu_orders_{}.csv",
        "anna/orders_{}.csv",
        "corrected_{}.csv",
        "bestellungen_{}.csv",
        "orders_{}_clean.csv",
    ],
)
def test_a_correction_beside_the_pattern_holds_its_day_until_it_is_moved(lab, name):
    history(lab, "in/orders_{day}.csv")
    stray = land(lab, f"in/{name.format(day(2))}", orders(7))
    first, second, third = lab.run()
    assert (failed(first), failed(second), failed(third)) == ({}, {"readable": "hold"}, {})
    assert second.failures[0].message.startswith(f"{name.format(day(2))} (SHA-256 ")
    assert (lab.pending(), needs(lab), told(lab)) == ([], [], [("day_held", str(day(2)))])
    stray.replace(lab.root / f"in/orders_{day(2)}.csv")
    assert ([failed(report) for report in lab.run()], lab.accepted()) == ([{}], [(1, 1), (2, 7), (3, 3)])


@pytest.mark.parametrize(
    ("own", "other", "header"),
    [
        ("EXP010_{}", "EXP020_{}", "a,b"),
        ("orders_{}", "orders_updates_{}", "a,b"),
        ("orders_1001_{}", "orders_1002_{}", HEADER),
        ("orders_{}", "v2/orders_{}", HEADER),
    ],
)
def test_a_daily_neighbour_holds_nothing_and_alerts_once_at_most(lab, own, other, header):
    history(lab, f"in/{own.format('{day}')}.csv")
    for number in (1, 2, 3):
        land(lab, f"in/{other.format(day(number))}.csv", orders(9), header)
    assert [failed(report) for report in lab.run()] == [{}] * 3
    before = told(lab)
    land(lab, f"in/{other.format(day(4))}.csv", orders(9), header)
    lab.run()
    assert (told(lab), len(before)) == (before, header == HEADER)


def test_a_new_file_with_another_number_holds_its_day(lab):
    history(lab, "in/orders_001_{day}.csv")
    land(lab, f"in/orders_002_{day(2)}.csv", orders(7))
    assert [failed(report) for report in lab.run()] == [{}, {"readable": "hold"}, {}]


@pytest.mark.parametrize(
    ("number", "ending", "rows"),
    [
        (1, "csv", [HEADER, *orders(7)]),
        (2, "csv", [HEADER]),
        (2, "csv", ["Shipments", f"{HEADER},van", "7,new,1,a"]),
        (2, "xlsx", [f"{HEADER},van", "7,new,1,a"]),
    ],
    ids=["from the first day", "without rows", "wider", "a wider sheet"],
)
def test_a_related_table_under_another_name_only_alerts(lab, number, ending, rows):
    history(lab, "in/orders_{day}.csv")
    name = f"shipments_{day(number)}.{ending}"
    content = workbook(S=[row.split(",") for row in rows]) if ending == "xlsx" else "\n".join([*rows, ""])
    os.utime(lab.write(f"in/{name}", content), (1e9, 1e9))
    assert ([failed(report) for report in lab.run()], told(lab)) == ([{}] * 3, [("files_unread", [name])])


def test_a_copy_beside_the_pattern_holds_nothing(lab):
    history(lab, "in/orders_{day}.csv")
    land(lab, f"in/resend/orders_{day(1)}.csv", orders(1))
    assert [failed(report) for report in lab.run()] == [{}] * 3
    land(lab, f"in/orders_{day(1)}.csv", orders(1, 4))
    assert ([failed(report) for report in lab.run()], needs(lab)) == ([{}], [])


def test_a_release_waives_only_the_files_that_were_seen(lab):
    history(lab, "in/orders_{day}.csv")
    land(lab, f"in/fixed_orders_{day(1)}.csv", orders(7))
    lab.run()
    with lab.gate() as gate:
        release(gate, day(1), "not ours", who="me")
    assert (lab.run(), needs(lab), lab.accepted()) == ([], [], [(1, 1), (2, 2), (3, 3)])
    land(lab, f"in/fixed_orders_{day(1)}.csv", orders(8))
    assert [report.verdict for report in lab.run()] == ["held"]
    configure(lab, "in/orders_{day}.csv", "ignore_files: [fixed_*]")
    assert [failed(report) for report in lab.run()] == [{}]


def test_a_sensor_looks_around_now_and_then(lab, monkeypatch):
    def tick():
        with lab.store() as store:
            return arrival.new_days(store, contract, patient=True)

    contract = history(lab, "in/orders_{day}.csv")
    lab.run()
    assert tick() == []
    land(lab, f"in/resend/orders_{day(1)}.csv", orders(8))
    assert tick() == []
    with monkeypatch.context() as later:
        later.setattr(arrival, "LOOK_AROUND_SECONDS", 0)
        assert tick() == [day(1)]
    lab.run()
    assert tick() == []


def test_a_judged_day_that_waits_for_an_upload_says_so(lab):
    history(lab, FLAT)
    lab.run()
    leftover = land(lab, "in/orders_20260302_1400.csv.filepart")
    assert [(need.kind, need.days) for need in needs(lab)] == [("waiting", (day(2),))]
    land(lab, "in/orders_20260302_1415.csv", orders(7))
    assert lab.run() == []
    assert "an unfinished upload, orders_20260302_1400.csv.filepart" in _waiting(lab.project, ["orders"])[0]
    leftover.unlink()
    lab.run()
    assert (needs(lab), lab.accepted()) == ([], [(1, 1), (2, 2), (2, 7), (3, 3)])


@pytest.mark.parametrize(
    ("manifest", "marker"),
    [("o_{day}_*.csv.done", "{}.csv.done"), ("o_{day}_*.ok", "{}.ok"), ("o_{day}_1.csv.done", "{}.csv.done")],
)
def test_each_file_waits_for_its_own_marker(lab, manifest, marker):
    configure(lab, "in/o_{day}_*.csv", manifest=f"in/{manifest}")
    land(lab, f"in/o_{day(1)}_1.csv", orders(1))
    lab.write("in/" + marker.format(f"o_{day(1)}_1"), "")
    lab.run()
    land(lab, f"in/o_{day(1)}_2.csv", orders(2))
    assert (lab.run(), lab.accepted()) == ([], [(1, 1)])
    assert f"waits for {marker.format(f'o_{day(1)}_2')}" in needs(lab)[0].cause
    lab.write("in/" + marker.format(f"o_{day(1)}_2"), "")
    lab.run()
    assert (needs(lab), lab.accepted()) == ([], [(1, 1), (1, 2)])


def test_a_marker_of_the_day_speaks_for_all_its_files(lab):
    contract = configure(lab, "in/o_{day}*.csv", manifest="in/o_{day}.done")
    for name in (".csv", "_2.csv", ".done"):
        land(lab, f"in/o_{day(1)}{name}")
    assert landing.find(lab.root, contract, day(1)).ready


def test_each_part_is_held_to_its_own_checksum(lab):
    def part(number, *ids):
        path = land(lab, f"in/o_{day(1)}_{number}.csv", orders(*ids))
        return path, lab.write(f"in/{path.name}.md5", f"{hashlib.md5(path.read_bytes()).hexdigest()}  {path.name}\n")

    configure(lab, "in/o_{day}_*.csv", manifest="in/o_{day}_*.csv.md5")
    first, _ = part(1, 1), part(2, 2)
    land(lab, f"in/{first[0].name}", orders(9))
    assert [failed(report) for report in lab.run()] == [{"manifest": "hold"}]
    part(1, 1)
    assert ([failed(report) for report in lab.run()], lab.accepted()) == ([{}], [(1, 1), (1, 2)])
    for path in first:
        path.unlink()
    assert lab.run() == []
    part(3, 3)
    assert ([failed(report) for report in lab.run()], lab.accepted()) == ([{"manifest": "hold"}], [(1, 1), (1, 2)])


def test_a_judged_file_that_was_gzipped_since_needs_nobody(lab):
    history(lab, "in/orders_{day}.csv")
    lab.run()
    for number, more in [(1, b""), (2, b"9,new,1\n")]:
        path = lab.root / f"in/orders_{day(number)}.csv"
        lab.write(f"in/{path.name}.gz", gzip.compress(path.read_bytes() + more))
        path.unlink()
    assert [need.days for need in needs(lab)] == [(day(2),)]


def with_checksum(lab, name, ids):
    path = land(lab, f"in/o_{day(1)}_{name}.csv", orders(*ids))
    lab.write(f"in/{path.name}.md5", f"{hashlib.md5(path.read_bytes()).hexdigest()}  {path.name}\n")
    return path


def test_a_checksum_without_its_file_makes_the_day_wait(lab):
    contract = configure(lab, "in/o_{day}_*.csv", manifest="in/o_{day}_*.csv.md5")
    with_checksum(lab, 1, [1]).unlink()
    with_checksum(lab, 2, [2])
    assert f"The marker of o_{day(1)}_1.csv has come" in landing.find(lab.root, contract, day(1)).waiting
    with_checksum(lab, 1, [1])
    assert ([failed(report) for report in lab.run()], lab.accepted()) == ([{}], [(1, 1), (1, 2)])


def test_a_files_own_checksum_does_not_make_it_a_correction(lab):
    configure(lab, "in/o_{day}_*.csv", "later_files: replace", "in/o_{day}_*.csv.md5")
    with_checksum(lab, 1, range(5))
    lab.run()
    with_checksum(lab, 2, range(10, 15))
    assert ([failed(report) for report in lab.run()], lab.accepted()) == (
        [{"manifest": "hold"}],
        [(1, n) for n in range(5)],
    )


@pytest.mark.parametrize("name", ["eu_orders_{}", "orders_2_{}"])
def test_a_new_daily_file_holds_its_days_even_when_older_days_are_cleaned_up(lab, name):
    history(lab, "in/orders_{day}.csv")
    for number in (4, 5, 6):
        land(lab, f"in/orders_{day(number)}.csv", orders(number))
        land(lab, f"in/{name.format(day(number))}.csv", orders(10 + number))
    lab.run()
    for number in (1, 2, 3):
        (lab.root / f"in/orders_{day(number)}.csv").unlink()
    assert (lab.run(), lab.accepted()) == ([], [(1, 1), (2, 2), (3, 3)])
    configure(lab, "in/*_{day}.csv")
    lab.run()
    assert lab.accepted()[3:] == [(number, n) for number in (4, 5, 6) for n in (number, 10 + number)]


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_the_columns_of_a_workbook_or_parquet_file_tell_a_part_from_another_table(lab, ending):
    history(lab, "in/orders_{day}.csv")
    for number, names in [(1, ["item", "price"]), (2, HEADER.split(","))]:
        content = workbook(S=[names]) if ending == "xlsx" else parquet(pa.table({name: [1] for name in names}))
        os.utime(lab.write(f"in/orders_{names[0]}s_{day(number)}.{ending}", content), (1e9, 1e9))
    assert [failed(report) for report in lab.run()] == [{}, {"readable": "hold"}, {}]


def test_a_table_that_was_beside_the_feed_from_its_first_day_holds_nothing(lab):
    configure(lab, "in/orders_{day}.csv")
    for number in (1, 2, 3):
        for old in lab.root.glob("in/*"):
            old.unlink()
        land(lab, f"in/orders_{day(number)}.csv", orders(number))
        land(lab, f"in/open_orders_{day(number)}.csv", orders(9))
        assert [failed(report) for report in lab.run()] == [{}]
    land(lab, f"in/eu_orders_{day(3)}.csv", orders(8))
    assert [failed(report) for report in lab.run()] == [{"readable": "hold"}]
