"""Files beside a feed's whose day only their rows can tell."""

import bz2
import gzip
import itertools
import lzma
import os
import random
from collections import Counter

import pyarrow as pa
import pytest
import zstandard

from dq_assets import locations
from dq_assets.sources import days_by_values, glances, stray_kinds
from tests.lab import HEADER, day, failed
from tests.parcels import PASSPHRASE, tarred, zipped
from tests.readers.delivering import parquet, workbook
from tests.sources.test_sftp import served
from tests.sources.test_unread import FLAT, configure, land, misses, needs, told

pytestmark = pytest.mark.slow


def sales(number, seed=0):
    amounts = random.Random(10 * seed + number)
    return [f"{1000 * number + at},new,{amounts.randrange(200) / 4}" for at in range(30)]


def history_of_sales(lab):
    for number in range(1, 6):
        land(lab, f"in/orders_{day(number):%Y%m%d}.csv", sales(number))
    configure(lab, FLAT)


@pytest.mark.parametrize(
    "name",
    [
        "orders_corrected.csv",
        "corrected.csv",
        "orders_v2.csv",
        "resend/orders.csv",
        "Fixed orders for Anna.csv",
        "orders.csv",
        "export.csv",
    ],
)
def test_a_correction_that_names_no_day_holds_the_one_whose_rows_it_has_until_it_is_moved(lab, name):
    history_of_sales(lab)
    path = land(lab, f"in/{name}", sales(2, seed=1)[:-1])
    assert [failed(report) for report in lab.run()] == [{}, {"readable": "hold"}, {}, {}, {}]
    path.replace(lab.root / "in/orders_20260302.csv")
    lab.run()
    assert [key for number, key in lab.accepted() if number == 2] == [*range(2000, 2029)]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (sales(2)[:3], [2]),
        ([line.replace(",", '","').join('""') for line in reversed(sales(5))], [5]),
        (sales(2) + sales(4), [4, 2]),
        ([f"{9000 + at},new,{2000 + at if at % 2 else 5000.5 + at}" for at in range(30)], [None]),
        *((sales(9, seed), [None]) for seed in range(3)),
    ],
)
def test_only_values_that_one_day_has_give_a_file_its_day(lab, lines, expected):
    history_of_sales(lab)
    land(lab, "in/orders_corrected.csv", lines)
    assert misses(lab) == [("orders_corrected.csv", number and day(number)) for number in expected]


@pytest.mark.parametrize(
    "name", ["orders.csv", "orders_v2.csv", "orders (1).csv", "corrected.csv", "Fixed orders for Anna.csv"]
)
def test_a_correction_whose_day_cannot_be_told_is_still_named(lab, name):
    history_of_sales(lab)
    land(lab, f"in/{name}", sales(9))
    land(lab, "in/fixed_assets.csv", ["2001,van"], "asset,kind")
    assert misses(lab) == [(name, None)]


def test_a_correction_in_parquet_is_given_its_day(lab):
    def write(name, number, amount):
        ids = [*range(1000 * number, 1000 * number + 30)]
        (lab.root / name).write_bytes(parquet(pa.table({"id": ids, "status": ["new"] * 30, "amount": [amount] * 30})))

    (lab.root / "in").mkdir()
    for number in (1, 2, 3):
        write(f"in/orders_{day(number)}.parquet", number, 1.5)
    write("in/orders_corrected.parquet", 2, 2.5)
    configure(lab, "in/orders_{day}.parquet")
    assert misses(lab) == [("orders_corrected.parquet", day(2))]


def test_a_file_that_gathers_the_days_is_named_and_holds_none(lab):
    history_of_sales(lab)
    names = ["orders_latest.csv", "orders_202603.csv", "orders_2026.csv", "orders.csv", "all_orders.csv"]
    for name in names:
        land(lab, f"in/{name}", sales(1) + sales(2))
    assert misses(lab) == [(name, None) for name in names]


def test_a_correction_saved_as_a_workbook_is_given_its_day(lab):
    history_of_sales(lab)
    rows = [[int(key), status, 7] for key, status, _ in (line.split(",") for line in sales(3))]
    (lab.root / "in/orders_corrected.xlsx").write_bytes(workbook(orders=[HEADER.split(","), *rows]))
    assert misses(lab) == [("orders_corrected.xlsx", day(3))]


def text(lines):
    return "\n".join([HEADER, *lines, ""]).encode()


def test_long_days_that_are_gathered_hold_none(lab):
    days = [[f"{100_000 * number + at},new,1" for at in range(3000)] for number in (1, 2, 3)]
    for number, lines in enumerate(days, 1):
        land(lab, f"in/orders_{day(number):%Y%m%d}.csv", lines)
    configure(lab, FLAT)
    land(lab, "in/orders.csv", days[0] + days[1])
    lab.write("in/orders.csv.gz", gzip.compress(text(days[0] + days[1])))
    lab.write("in/orders.zip", zipped({"a.csv": text(days[0] + days[1])}))
    assert misses(lab) == [("orders.zip", None), ("orders.csv.gz", None), ("orders.csv", None)]
    land(lab, "in/orders.csv", days[1][:-1])
    assert misses(lab)[2:] == [("orders.csv", day(2))]


def test_the_whole_of_a_day_that_came_short_gathers_no_days(lab):
    history_of_sales(lab)
    land(lab, "in/orders.csv", [*sales(2), *(f"{2100 + at},new,1" for at in range(30))])
    assert misses(lab) == [("orders.csv", day(2))]


def test_a_copy_and_a_related_table_need_nobody(lab):
    history_of_sales(lab)
    land(lab, "in/orders.csv", sales(5))
    land(lab, "in/orders_latest.csv", sales(5))
    land(lab, "in/orders_rejected.csv", sales(2, seed=1))
    land(lab, "in/accounts.csv", ["7,open,Ann"], "id,status,owner")
    land(lab, "in/lake/orders/part-0.csv", sales(2, seed=1))
    lab.write("in/lake/orders/_delta_log/0.json", "{}")
    assert ([failed(report) for report in lab.run()], needs(lab)) == ([{}] * 5, [])


@pytest.mark.parametrize(
    ("name", "lines"),
    [("largest_orders.csv", sales(2)[:5]), ("returns.csv", sales(9)), ("orders.csv", sales(8) + sales(9))],
)
def test_rows_of_the_feeds_table_that_are_of_no_one_day_alert_until_they_are_ignored(lab, name, lines):
    history_of_sales(lab)
    land(lab, f"in/{name}", lines)
    assert ([failed(report) for report in lab.run()], told(lab)) == ([{}] * 5, [("files_unread", [name])])
    configure(lab, FLAT, f"ignore_files: [{name}]")
    assert needs(lab) == []


def test_without_a_header_a_file_of_the_same_width_is_named_if_it_has_a_days_rows(lab):
    for name, number, seed in [*((f"orders_{day(n)}", n, 0) for n in (1, 2, 3)), ("export", 2, 1), ("vans", 9, 0)]:
        lab.write(f"in/{name}.csv", "\n".join(sales(number, seed)))
    configure(lab, "in/orders_{day}.csv", "header: false")
    assert misses(lab) == [("export.csv", day(2))]


def test_a_snapshot_is_of_the_day_that_is_most_like_it(lab):
    def snapshot(number):
        return [f"{100 + at},new,{7000 + at + 100 * (at < number)}" for at in range(30)]

    for number in range(1, 6):
        land(lab, f"in/orders_{day(number):%Y%m%d}.csv", snapshot(number))
    configure(lab, FLAT)
    land(lab, "in/orders_corrected.csv", [*snapshot(3)[:-1], "129,new,1"])
    land(lab, "in/budget.csv", snapshot(2)[:-1])
    assert misses(lab) == [("budget.csv", None), ("orders_corrected.csv", day(3))]


PACKINGS = {
    "csv.zst": zstandard.compress,
    "csv.bz2": bz2.compress,
    "csv.xz": lzma.compress,
    "zip": lambda table: zipped({"out/orders.csv": table}),
    "tar.gz": lambda table: gzip.compress(tarred({"orders.csv": table})),
}


@pytest.mark.parametrize("ending", PACKINGS)
def test_a_packed_correction_is_given_its_day(lab, ending):
    for name, lines in [*((day(n), sales(n)) for n in (1, 2, 3)), ("v2", sales(2, seed=1))]:
        lab.write(f"in/orders_{name}.{ending}", PACKINGS[ending](text(lines)))
    lab.write(f"in/fixed_assets.{ending}", PACKINGS[ending](b"asset,kind\n2001,van\n"))
    lab.write(f"in/corrected_{day(3)}.{ending}", PACKINGS[ending](text(sales(3, seed=1))))
    configure(lab, f"in/orders_{{day}}.{ending}")
    assert misses(lab) == [(f"corrected_{day(3)}.{ending}", day(3)), (f"orders_v2.{ending}", day(2))]


@pytest.mark.parametrize(
    ("name", "members", "expected"),
    [
        ("export_corrected.zip", ["vans.csv", "orders.csv"], [2]),
        ("export_corrected.zip", ["vans.csv", "fixed.csv"], [2]),
        ("orders_corrected.csv", None, [2]),
        ("export_corrected.zip", ["vans.csv"], []),
    ],
)
def test_a_correction_of_a_bundles_member(lab, name, members, expected):
    def bundle(names, lines):
        return zipped({name: "van,driver\n1,Ann\n" if "van" in name else text(lines) for name in names})

    for number in (1, 2, 3):
        lab.write(f"in/export_{day(number)}.zip", bundle(["vans.csv", "orders.csv"], sales(number)))
    lab.write(f"in/{name}", bundle(members, sales(2, seed=1)) if members else text(sales(2, seed=1)))
    configure(lab, "in/export_{day}.zip", "member: orders.csv")
    assert [found for _, found in misses(lab) if found] == [day(number) for number in expected]


def test_an_encrypted_correction_holds_its_day_once_the_key_is_there(lab, producer, monkeypatch):
    monkeypatch.setattr("dq_assets.sources.landing.QUIET_SECONDS", 0)
    monkeypatch.setattr(locations, "SETTLED_SECONDS", -1)
    for name, lines in [*((day(n), sales(n)) for n in (1, 2, 3)), ("corrected", sales(2, seed=1))]:
        lab.write(f"in/orders_{name}.csv.pgp", producer.encrypt(text(lines)))
    monkeypatch.setenv("PGP_PASSPHRASE", PASSPHRASE)
    configure(lab, "in/orders_{day}.csv.pgp", 'decrypt: {key: ours.asc, passphrase: "${PGP_PASSPHRASE}"}')
    assert misses(lab) == [("orders_corrected.csv.pgp", None)]
    lab.write("ours.asc", producer.private["ours"])
    assert [failed(report) for report in lab.run()] == [{}, {"readable": "hold"}, {}]


def test_a_correction_of_a_day_long_ago(lab):
    for number in range(1, 260):
        land(lab, f"in/orders_{day(number):%Y%m%d}.csv", sales(number))
    configure(lab, FLAT)
    land(lab, "in/orders.csv", sales(2, seed=1))
    assert misses(lab) == [("orders.csv", day(2))]


def test_a_file_is_opened_once_and_none_of_its_values_is_kept(lab, opened):
    history_of_sales(lab)
    land(lab, "in/orders_corrected.csv", [line.replace("new", "secret") for line in sales(6, seed=1)])
    lab.run()
    assert sorted(opened) == sorted(path.name for path in lab.root.glob("in/*"))
    opened.clear()
    assert (lab.run(), opened) == ([], [])
    land(lab, "in/orders_20260306.csv", sales(6))
    assert [failed(report) for report in lab.run()] == [{"readable": "hold"}]
    assert sorted(opened) == ["orders_20260306.csv", "orders_corrected.csv"]
    with lab.store() as store:
        assert "secret" not in store.ledger.mark("unread:orders:opened")


def test_a_file_that_keeps_being_replaced_is_first_compared_with_the_newest_days(lab, opened, monkeypatch):
    monkeypatch.setattr(days_by_values, "RECENT_DAYS", 2)
    history_of_sales(lab)
    land(lab, "in/orders.csv", sales(8))
    lab.run()
    opened.clear()
    land(lab, "in/orders.csv", sales(5, seed=1))
    assert [(report.day, report.verdict) for report in lab.run()] == [(day(5), "held")]
    assert sorted(opened) == ["orders.csv", "orders_20260304.csv", "orders_20260305.csv"]
    land(lab, "in/orders.csv", sales(1, seed=1))
    assert [(report.day, report.verdict) for report in lab.run()] == [(day(1), "held"), (day(5), "held")]


def test_a_neighbour_far_larger_than_a_day_is_named_and_not_unpacked(lab, monkeypatch):
    monkeypatch.setattr(glances, "SMALL", 0)
    history_of_sales(lab)
    lab.write("in/orders_v2.zip", zipped({"orders.csv": text(sales(2))}))
    lab.write("in/orders_v3.zip", zipped({"orders.csv": text(sales(2)), "photo": random.Random(1).randbytes(9000)}))
    lab.write("in/dump.zip", (lab.root / "in/orders_v3.zip").read_bytes())
    assert misses(lab) == [("orders_v3.zip", None), ("dump.zip", None), ("orders_v2.zip", day(2))]


@pytest.mark.parametrize("name", ["orders.csv", "orders_corrected.csv"])
def test_a_long_correction_that_was_sorted_anew(lab, name):
    days = [[f"{100_000 * number + at},new,{at % 97}" for at in range(9000)] for number in (1, 2, 3)]
    for number, lines in enumerate(days, 1):
        land(lab, f"in/orders_{day(number):%Y%m%d}.csv", lines)
    configure(lab, FLAT)
    land(lab, f"in/{name}", days[1][::-1])
    assert misses(lab) == [(name, day(2))]


def test_a_folder_of_another_programs_output_holds_nothing(lab):
    history_of_sales(lab)
    for number in range(21):
        land(lab, f"in/lake/orders/part-{number}.csv", sales(2 + number % 2, seed=1))
        land(lab, f"in/lake/vans/part-{number}.csv", ["1,Ann"], "van,driver")
    assert [failed(report) for report in lab.run()] == [{}] * 5
    assert set(misses(lab)) == {(f"lake/orders/part-{number}.csv", None) for number in range(21)}


@pytest.mark.parametrize("name", ["export.csv", "export_7a.csv", "sales_20260302.csv"])
def test_a_correction_among_many_other_tables(lab, name):
    history_of_sales(lab)
    for one, other in itertools.product("abcdefghijk", repeat=2):
        land(lab, f"in/aa{one}{other}.csv", ["1,Ann"], "van,driver")
        land(lab, f"in/zz{one}{other}_20260303.csv", ["1,Ann"], "van,driver")
        land(lab, f"in/export_{ord(one)}{other}.csv", ["1,Ann"], "van,driver")
    land(lab, f"in/{name}", sales(2, seed=1))
    assert [failed(report) for report in lab.run()] == [{}, {"readable": "hold"}, {}, {}, {}]


def test_files_past_the_limit_are_named_without_a_day(lab, monkeypatch):
    monkeypatch.setattr(stray_kinds, "UNDATED", 22)
    history_of_sales(lab)
    for number in range(10, 35):
        land(lab, f"in/orders ({number}).csv", sales(2, seed=number))
    assert Counter(found for _, found in misses(lab)) == {day(2): 22, None: 3}


def long_days(lab, count, write=text, ending="csv"):
    days = [[f"{100_000 * number + at},new,{at % 97}" for at in range(3000)] for number in range(1, count + 1)]
    for number, lines in enumerate(days, 1):
        os.utime(lab.write(f"in/orders_{day(number)}.{ending}", write(lines)), (1e9, 1e9))
    configure(lab, f"in/orders_{{day}}.{ending}")
    return days


def cells(lines):
    return [[int(key), status, int(amount)] for key, status, amount in (line.split(",") for line in lines)]


WRITERS = {
    "csv.gz": lambda lines: gzip.compress(text(lines)),
    "txt": lambda lines: text(lines).decode().encode("utf-16"),
    "zip": lambda lines: zipped({"orders.csv": text(lines)}),
    "xlsx": lambda lines: workbook(orders=[HEADER.split(","), *cells(lines)]),
    "parquet": lambda lines: parquet(pa.table([*zip(*cells(lines), strict=True)], HEADER.split(","))),
}


@pytest.mark.parametrize("ending", WRITERS)
def test_a_few_rows_from_the_end_of_a_long_day(lab, ending):
    days = long_days(lab, 3, WRITERS[ending], ending)
    land(lab, "in/orders_corrected.csv", days[1][-3:])
    assert misses(lab) == [("orders_corrected.csv", day(2))]


def test_a_day_is_compared_before_it_is_published_however_long_that_takes(lab, opened, monkeypatch):
    monkeypatch.setattr(glances, "CELLS_PER_LOOK", 1)
    land(lab, "in/orders_corrected.csv", long_days(lab, 8)[0][-3:])
    assert [report.verdict for report in lab.run()] == ["held", *["accepted"] * 7]
    with lab.store() as store:
        store.ledger.set_mark("unread:orders:opened", "{}")
    lab.run()
    assert {number for number, _ in lab.accepted()} == {*range(2, 9)}


def test_each_look_gets_further_back_and_the_file_is_named_meanwhile(lab, opened, monkeypatch):
    monkeypatch.setattr(glances, "CELLS_PER_LOOK", 1)
    days = long_days(lab, 6)
    lab.run()
    land(lab, "in/orders_corrected.csv", days[1][-3:])
    assert [lab.pending() for _ in range(4)] == [[]] * 4
    assert told(lab) == [("files_unread", ["orders_corrected.csv"])]
    assert [(report.day, report.verdict) for report in lab.run()] == [(day(2), "held")]


@pytest.mark.parametrize("ending", ["csv", "zip"])
def test_a_correction_on_an_sftp_server(lab, sftp, ending):
    lab.contract(served(sftp, f"out/orders_{{day}}.{ending}"))
    for name, lines in [*((f"_{day(n)}", sales(n)) for n in (1, 2, 3)), ("", sales(2, seed=1))]:
        sftp.put(f"out/orders{name}.{ending}", PACKINGS.get(ending, bytes)(text(lines)))
    assert [failed(report) for report in lab.run()] == [{}, {"readable": "hold"}, {}]


@pytest.mark.parametrize("numbers", [[2, 3], [1, 4], [1, 2, 3, 4, 5]])
@pytest.mark.parametrize("rows", [30, 3000])
def test_a_correction_of_several_days_is_of_each(lab, numbers, rows):
    def lines(number, seed):
        amounts = random.Random(10 * seed + number)
        return [f"{100_000 * number + at},new,{amounts.randrange(9000) / 100}" for at in range(rows)]

    for number in range(1, 6):
        land(lab, f"in/orders_{day(number):%Y%m%d}.csv", lines(number, 0))
    configure(lab, FLAT)
    land(lab, "in/orders_corrected.csv", [line for number in numbers for line in lines(number, 1)])
    assert [found for _, found in misses(lab)] == [day(number) for number in reversed(numbers)]


def test_numbered_copies_need_nobody_and_numbered_output_alerts_once(lab):
    for number in range(1, 24):
        land(lab, f"in/orders_{day(number):%Y%m%d}.csv", sales(number))
    configure(lab, FLAT)
    lab.run(*range(1, 23))
    for number in range(1, 24):
        land(lab, f"in/sent/orders_{500 + number}.csv", sales(number))
    lab.run()
    assert needs(lab) == []
    land(lab, "in/sent/orders_500.csv", sales(2, seed=1))
    assert (lab.run(), told(lab)) == ([], [("files_unread", ["sent/orders_500.csv"])])
    for number in range(23):
        land(lab, f"in/lake/part-{number}.csv", sales(50 + number))
        if number >= 20:
            lab.run()
            assert len(told(lab)) == 2


def test_a_daily_neighbour_that_is_too_large_to_open_is_another_table(lab, monkeypatch):
    monkeypatch.setattr(glances, "SMALL", 0)
    history_of_sales(lab)
    for number in (3, 4, 5):
        lab.write(f"in/clicks_{day(number)}.zip", zipped({"photo": random.Random(1).randbytes(9000)}))
    assert misses(lab) == []
