"""Corrections under names that the contract did not foresee, and copies that differ outside it."""

import os

import pytest

from dq_assets.file_names import first_names
from dq_assets.pipeline.verify import verify
from tests.lab import HEADER, ORDERS, day, failed, finding, orders


def land(lab, name, lines, header=HEADER):
    os.utime(lab.write(name, "".join(f"{line}\n" for line in [header, *lines])), (1e9, 1e9))


def configure(lab, files, more=""):
    lab.contract(f"{ORDERS}delivery: {{manifest: none, files: '{files}', {more}}}")


@pytest.mark.parametrize(
    "mark", [" (1)", "(2)", "_v2", "-V2", ".v2", "_CORRECTED", " - Copy", "_141500", "_final_v2", "_rev1"]
)
def test_a_mark_comes_off_a_name(mark):
    assert "orders_20260301.csv.gz" in first_names(f"orders_20260301{mark}.csv.gz")


@pytest.mark.parametrize("name", ["orders_items.csv", "orders_old.csv", "orders_renew.csv", "orders2.csv", "v2.csv"])
def test_other_words_are_no_marks(name):
    assert list(first_names(name)) == []


@pytest.mark.parametrize(
    ("files", "first", "again"),
    [
        ("in/o_{day:%Y%m%d}.csv", "in/o_20260301.csv", "in/o_20260301 (1).csv"),
        ("in/{day}/o.csv", "in/2026-03-01/o.csv", "in/2026-03-01/o-corrected.csv"),
    ],
)
def test_a_correction_beside_an_exact_name_is_read(lab, files, first, again):
    configure(lab, files)
    land(lab, first, orders(1, 2, 3))
    land(lab, first.replace(".csv", "_items.csv"), orders(9))
    assert ([report.verdict for report in lab.run()], lab.run(), lab.run()) == (["accepted"], [], [])
    land(lab, again, orders(1, 2))
    assert [failed(report) for report in lab.run()] == [{"overlap": "hold"}]
    configure(lab, files, "later_files: replace")
    lab.run(1)
    assert lab.accepted() == [(1, 1), (1, 2)]


def test_a_second_folder_of_the_day_holds_it_unless_it_is_ignored(lab):
    configure(lab, "in/{day}/*")
    land(lab, "in/2026-03-01/a.csv", orders(1, 2))
    assert (len(lab.run()), lab.run(), lab.run()) == (1, [], [])
    land(lab, "in/2026-03-01_v2/a.csv", orders(1))
    (report,) = lab.run()
    assert "The folder 2026-03-01_v2 is named like the day sent again" in finding(report, "readable").message
    assert (report.verdict, lab.run()) == ("held", [])
    land(lab, "in/2026-03-01/a_v2.csv", orders(7))
    configure(lab, "in/{day}/*", "ignore_files: ['*_v2*']")
    assert ([report.verdict for report in lab.run()], lab.accepted()) == (["accepted"], [(1, 1), (1, 2)])


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [
        ([["o_b.csv"], ["o_a.csv"]], "held"),
        ([["o_v2.csv", "o_final.csv"]], "held"),
        ([["o_1415.csv"], ["o_0600.csv"]], "held"),
        ([["o.csv", "o_v2.csv"], ["o_v2_final.csv"], ["o_v3.csv"]], "accepted"),
    ],
    ids=str,
)
def test_under_replace_the_last_name_must_be_the_last_word(lab, runs, verdict):
    configure(lab, "in/{day}/*", "later_files: replace")
    for run, names in enumerate(runs):
        for at, name in enumerate(names):
            land(lab, f"in/{day(1)}/{name}", orders(10 * run + at, 100))
        (report,) = lab.run()
    assert failed(report) == ({"manifest": "hold"} if verdict == "held" else {})


@pytest.mark.parametrize(
    ("column", "more", "set_aside"),
    [
        *((name, "", 1) for name in ["carrier", "price_index", "batch_id", "sent_at", "_price", "Boss's OK?"]),
        ("carrier", "ignore_columns: [carrier]", 0),
        ("exported_at", "", 0),
    ],
)
@pytest.mark.parametrize("later", [1, 2], ids=["same day", "next day"])
def test_a_copy_that_differs_outside_the_contract_is_quarantined(lab, later, column, more, set_aside):
    configure(lab, "in/{day}/*", more)
    land(lab, f"in/{day(1)}/a.csv", [f"{n},new,1,a" for n in range(1, 7)], f"{HEADER},{column}")
    again = ["5,new,1,a", "6,new,1,b", *(f"{n},new,1,a" for n in range(7, 12))]
    land(lab, f"in/{day(later)}/b.csv", again, f"{HEADER},{column}")
    counts = lab.run()[-1].counts
    assert (counts.duplicates, counts.quarantined, len(lab.accepted())) == (2 - set_aside, set_aside, 11)
    with lab.store() as store:
        assert verify(store, False) == []


@pytest.mark.parametrize(
    ("names", "set_aside"),
    [(["batch_id"], 0), (["batch_size"], 2), ([f"c{n}" for n in range(201)], 2)],
    ids=["a stamp", "a measure", "the last of many"],
)
def test_a_column_with_one_value_in_each_file_is_a_stamp_only_if_its_name_says_so(lab, names, set_aside):
    configure(lab, "in/{day}/*")
    header, others = ",".join([HEADER, *names]), "x," * (len(names) - 1)
    land(lab, f"in/{day(1)}/a.csv", [f"{n},new,1,{others}1" for n in range(1, 7)], header)
    land(lab, f"in/{day(2)}/b.csv", [f"{n},new,1,{others}2" for n in range(5, 12)], header)
    counts = lab.run()[-1].counts
    assert (counts.duplicates, counts.quarantined, len(lab.accepted())) == (2 - set_aside, set_aside, 11)


def test_a_copy_in_one_file_differs_if_only_one_fills_a_column_outside_the_contract(lab):
    configure(lab, "in/{day}/*")
    land(lab, f"in/{day(1)}/a.csv", [*(f"{n},new,1," for n in range(1, 9)), "8,new,1,DHL"], f"{HEADER},carrier")
    counts = lab.run()[-1].counts
    assert (counts.accepted, counts.duplicates, counts.quarantined) == (8, 0, 1)


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    ("ids", "verdict"), [(range(21, 31), "held"), ([1, 2], "held"), (range(3, 13), "accepted")], ids=str
)
def test_under_replace_a_supplement_does_not_wipe_the_day(lab, together, ids, verdict):
    configure(lab, "in/{day}/*", "later_files: replace")
    land(lab, f"in/{day(1)}/o_0600.csv", orders(*range(1, 11)))
    assert together or lab.run()[0].verdict == "accepted"
    land(lab, f"in/{day(1)}/o_1800.csv", orders(*ids, status="paid"))
    assert failed(lab.run()[0]) == ({"manifest": "hold"} if verdict == "held" else {})


TILL = "name: orders\ncolumns: {at: datetime, item: string, price: number}\nevent_time: at\ndelivery: {manifest: none}"


def till(number, minutes, rise=0):
    return [f"{day(number)} 10:{minute:02}:00,item {minute % 3},{minute + rise}" for minute in minutes]


@pytest.mark.parametrize(
    ("name", "lines", "check"),
    [
        ("a_0600.csv", till(2, range(12)), "manifest"),
        ("a_0600.csv", till(1, range(12), rise=1), None),
        ("a_0600_fix.csv", till(1, [4], rise=1), "overlap"),
        ("a_1400.csv", till(1, range(11), rise=1), "overlap"),
        ("a_1400.csv", till(1, range(12, 23)), None),
    ],
    ids=["another day's file", "overwritten by a correction", "named so", "other prices", "a part"],
)
def test_a_second_file_without_a_key(lab, name, lines, check):
    lab.contract(TILL)
    land(lab, f"landing/orders/{day(1)}/a_0600.csv", till(1, range(12)), "at,item,price")
    lab.run()
    land(lab, f"landing/orders/{day(1)}/{name}", lines, "at,item,price")
    assert failed(lab.run(1)[0]) == ({check: "hold"} if check else {})


def test_one_event_of_the_day_before_is_not_published_again(lab):
    lab.contract(TILL)
    land(lab, f"landing/orders/{day(1)}/a.csv", till(1, range(12)), "at,item,price")
    land(lab, f"landing/orders/{day(2)}/a.csv", till(1, [11]) + till(2, range(20, 32)), "at,item,price")
    assert [failed(report) for report in lab.run()] == [{}, {"repeated": "hold"}]


def test_a_day_waits_for_the_parts_that_its_names_count(lab):
    configure(lab, "in/{day}/*.csv")
    land(lab, f"in/{day(1)}/o_1of3_0601.csv", orders(1))
    land(lab, f"in/{day(1)}/o_3of3_0602.CSV", orders(3))
    assert lab.run() == []
    lab.write(f"in/{day(1)}/o_2of3_0601.csv", "")
    assert lab.run() == []
    land(lab, f"in/{day(1)}/o_2of3_0601.csv", orders(2))
    assert (lab.run()[0].verdict, lab.accepted()) == ("accepted", [(1, 1), (1, 2), (1, 3)])
