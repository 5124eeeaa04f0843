"""Retries, parts, reruns and clean-ups that could make a day something other than the producer's last word."""

import gzip
import os
from random import Random
from zipfile import ZipFile

import pytest

import dq_assets
from dq_assets.checks.corrected_files import by_name
from dq_assets.contract import parse_contract
from dq_assets.pipeline.repair import release
from tests.lab import day, failed, finding

KEYLESS = """
name: orders
columns: {order_id: integer, item: string, amount: number}
volume: none
delivery: {manifest: none}
"""
KEYED = KEYLESS + "deduplicate: {key: [order_id]}"
HELD = {"manifest": "hold"}


def replacing(contract):
    return contract.replace("none}", "none, later_files: replace}")


def sales(first, count=10):
    return [(number, f"item {number}", number + 0.5) for number in range(first, first + count)]


def repriced(rows, count=1):
    return [(number, item, amount + 100 * (at < count)) for at, (number, item, amount) in enumerate(rows)]


def as_csv(rows):
    return "order_id,item,amount\n" + "".join(f"{number},{item},{amount}\n" for number, item, amount in rows)


def land(lab, name, rows, number=1, packed_at=0):
    text = (rows if isinstance(rows, str) else as_csv(rows)).encode()
    path = lab.write(
        f"landing/orders/{day(number)}/{name}", gzip.compress(text, mtime=packed_at) if packed_at else text
    )
    os.utime(path, (1e9, 1e9))
    return path


def send(lab, **files):
    for name, rows in files.items():
        land(lab, f"{name}.csv", rows)
    (report,) = lab.run()
    return report


def published(lab):
    return lab.sql("SELECT order_id, item, amount FROM accepted_orders ORDER BY ALL")


def why(report):
    assert failed(report) == HELD
    return finding(report, "manifest").message


A, B = sales(1), sales(21)


def test_a_correction_that_sorts_first_holds_the_day_until_it_is_renamed(lab):
    lab.contract(replacing(KEYED))
    send(lab, o_2130=A)
    assert "o_0815.csv landed after it" in why(send(lab, o_0815=repriced(A)))
    path = land(lab, "o_0815.csv", repriced(A))
    path.rename(path.with_name("o_2359.csv"))
    assert (failed(send(lab)), published(lab)) == ({}, repriced(A))


def test_a_retry_or_a_clean_up_does_not_undo_a_correction(lab):
    lab.contract(replacing(KEYED))
    send(lab, o_0600=A)
    send(lab, o_1400=repriced(A))
    retry = land(lab, "o_1800.csv.gz", A, packed_at=1)
    assert "o_1800.csv.gz is o_0600.csv again" in why(send(lab))
    retry.unlink()
    retry.with_name("o_1400.csv").unlink()
    assert "so o_0600.csv, which it replaced, counts again" in why(lab.run(1)[0])
    assert published(lab) == repriced(A)


def test_removing_a_correction_brings_no_cancelled_order_back_unasked(lab):
    lab.contract(replacing(KEYED))
    assert failed(send(lab, o_0600=A, o_1400=A[:-2])) == {}
    land(lab, "o_1400.csv", "").unlink()
    assert (failed(lab.run(1)[0]), published(lab)) == (HELD, A[:-2])
    with lab.gate() as gate:
        release(gate, day(1), "the short file was a mistake", who="me")
    assert published(lab) == A


@pytest.mark.parametrize(("sent", "action", "left"), [(A[1:], "warn", A), (A[1:-1], "hold", A[1:-1])])
def test_going_back_only_warns_if_it_mends_quarantined_rows_and_no_more(lab, sent, action, left):
    lab.contract(replacing(KEYED))
    send(lab, o_0600=A)
    send(lab, o_1400=[(1, "item 1", "x"), *sent])
    land(lab, "o_1400.csv", "").unlink()
    assert (failed(lab.run(1)[0]), published(lab)) == ({"manifest": action}, left)


def test_every_replaced_file_is_compared(lab):
    lab.contract(replacing(KEYED))
    later = {f"o_{number}": repriced(B, number % 10)[number // 10 :] for number in range(1, 24)}
    assert "takes the place of o_0.csv" in why(send(lab, o_0=A, **later))


def test_one_more_file_lifts_no_hold(lab):
    lab.contract(replacing(KEYED))
    send(lab, o_1=A, o_2=B)
    assert "takes the place of o_1.csv" in why(send(lab, o_3=repriced(B)))


def lines(seed, count):
    random = Random(seed)
    return [(7, random.choice(["tea", "bun", "soup"]), random.randrange(9000) / 4) for _ in range(count)]


BASKETS = [(number // 3, f"item {number}", 1.5) for number in range(30)]


@pytest.mark.parametrize(
    ("contract", "files", "words"),
    [
        (KEYED, [A, repriced(A), A], "it is only a copy of o_0.csv"),
        (KEYED, [A, A[:6], A], None),
        (KEYED, [A, A[:7]], "only the start of o_0.csv"),
        (KEYLESS, [BASKETS, BASKETS[:-6]], None),
        (KEYED, [A, sales(4), sales(7)], None),
        (KEYED, [A, [(number + 50, *rest) for number, *rest in A]], None),
        (KEYLESS, [lines(1, 60), lines(2, 45)], "lacks 60 of 60 rows"),
        (KEYLESS, [lines(1, 60), repriced(lines(1, 59), 59)], None),
    ],
    ids=["retry", "cut and sent again", "cut", "cancelled", "turnover", "new ids", "a part", "every price"],
)
def test_files_that_are_first_seen_together(lab, contract, files, words):
    lab.contract(replacing(contract))
    report = send(lab, **{f"o_{at}": rows for at, rows in enumerate(files)})
    assert words in why(report) if words else failed(report) == {}
    assert published(lab) == ([] if words else sorted(files[-1]))


def test_counted_parts_do_not_replace_each_other(lab):
    lab.contract(replacing(KEYLESS))
    assert "are named as parts" in why(send(lab, o_part1of2=A[:2], o_part2of2=B[:2]))


def test_a_clean_up_loses_no_good_part_of_a_held_day(lab):
    """The bad part may go."""
    lab.contract(KEYED)
    assert failed(send(lab, p1=A, p2=as_csv(B)[:-3])) == {"readable": "hold"}
    lab.remove(1)
    assert "p1.csv came while the day was held" in why(send(lab, p3=sales(41)))
    assert (failed(send(lab, p1=A, p3=sales(41))), published(lab)) == ({}, A + sales(41))


@pytest.mark.parametrize(
    ("names", "is_correction"),
    [
        ("o_20260301_v1 o_20260301_v2", True),
        ("o_final o_rev_2", True),
        ("o_20260301_060000 o_20260301_141500_corrected", True),
        ("o_0600_v2 o_1400_v2", False),
        ("o_0600 o_1400_final", False),
        ("o_0600 o_1000 o_1400_corrected", False),
        ("part-0001 part-0002_v2", False),
        ("o_new o_updated", False),
        ("o_r1 o_r2", False),
    ],
)
def test_names_that_mark_a_correction(names, is_correction):
    files = {f"{name}.csv": name for name in names.split()}
    assert list(by_name(files)) == [tuple(files)] * is_correction


@pytest.mark.parametrize("contract", [KEYED, KEYLESS], ids=["keyed", "keyless"])
def test_a_rerun_under_new_ids_is_no_part(tmp_path, contract):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, shift in zip(files, [0, 50], strict=True):
        path.write_text(as_csv((number + shift, *rest) for number, *rest in A))
    found = finding(dq_assets.check(parse_contract(contract), files).report, "overlap")
    assert (found.holds, "b.csv has rows of a.csv again, with other values in order_id" in found.message) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("name", "row", "verdict"),
    [
        ("z", "Total,9.75", "held"),
        ("z_totals", ",9.75", "held"),
        ("z", "All,9.5", "accepted"),
        ("z", ",9.75", "accepted"),
    ],
)
def test_a_file_of_the_others_totals(lab, name, row, verdict):
    contract = "name: orders\ndelivery: {manifest: none%s}\ncolumns: {store: string, amount: number}"
    lab.contract(contract % "")
    for file, rows in {"north": "a,1.25\nb,2", "south": "c,6.5", name: row}.items():
        lab.write(f"landing/orders/{day(1)}/{file}.csv", f"store,amount\n{rows}\n")
    assert lab.run()[0].verdict == verdict
    if verdict == "held":
        lab.contract(contract % ", ignore_files: ['z*']")
        assert lab.run(1)[0].counts.accepted == 3


def test_yesterdays_part_is_known_when_it_is_packed_again(lab):
    lab.contract(KEYLESS)
    for number, own in [(1, sales(1, 3)), (2, sales(11, 3))]:
        land(lab, "north.csv.gz", own, number, packed_at=number)
        land(lab, "south.csv.gz", sales(21, 3), number, packed_at=number)
    report = lab.run()[1]
    assert finding(report, "repeated").message.startswith(f"south.csv.gz is a file of {day(1)} again, and its 3 rows")
    assert published(lab) == sales(1, 3) + sales(21, 3)


def zipped(lab, name, *parts):
    with ZipFile(path := land(lab, name, ""), "w") as bundle:
        for at, rows in enumerate(parts):
            bundle.writestr(f"orders_{at}.csv", as_csv(rows))
    os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize("run_between", [False, True])
def test_a_zip_with_other_rows_replaces_no_zip(lab, run_between):
    lab.contract(replacing(KEYED).replace("replace}", "replace, member: 'orders*.csv'}"))
    zipped(lab, "o_1.zip", A[:5], A[5:])
    if run_between:
        lab.run()
    zipped(lab, "o_2.zip", B[:5], B[5:])
    assert "o_2.zip takes the place of o_1.zip, but lacks 10 of 10 rows" in why(send(lab))
    zipped(lab, "o_3.zip", repriced(A), B)
    assert (failed(send(lab)), published(lab)) == ({}, repriced(A) + B)


def test_a_wrong_upload_that_is_overwritten_does_not_block_the_correction(lab):
    lab.contract(replacing(KEYED))
    send(lab, o=A)
    assert failed(send(lab, o=B)) == HELD
    assert (failed(send(lab, o=repriced(A))), published(lab)) == ({}, repriced(A))


def test_final_figures_replace_preliminary_ones_without_a_key(lab):
    lab.contract(replacing(KEYLESS).replace("item: string", "status: string"))
    for name, status, more in [("o_1.csv", "preliminary", 0), ("o_2.csv", "final", 100)]:
        land(lab, name, "order_id,status,amount\n" + "".join(f"{n},{status},{n + more}\n" for n in range(10)))
        assert failed(send(lab)) == {}
    assert lab.sql("SELECT status, count(*) FROM accepted_orders GROUP BY 1") == [("final", 10)]


@pytest.mark.parametrize("contract", [KEYED, replacing(KEYED)], ids=["add", "replace"])
@pytest.mark.parametrize(
    ("correction", "first"), [("corrected_o", "o"), ("o_final", "o_prelim"), ("o_1f0a9c3e", "o_b7d2c4a0")]
)
def test_a_cancellation_that_sorts_first_holds_the_day(lab, contract, correction, first):
    lab.contract(contract)
    report = send(lab, **{correction: A[1:], first: A})
    assert (report.verdict, f"{correction}.csv" in report.failures[0].message, published(lab)) == ("held", True, [])


def test_a_cancellation_that_lands_later_holds_the_day_and_a_file_that_grows_does_not(lab):
    lab.contract(KEYED)
    send(lab, o_9am=A[:-1])
    assert (send(lab, o_9pm=A).verdict, published(lab)) == ("accepted", A)
    assert failed(send(lab, o_11pm=A)).get("overlap") is None
    assert failed(send(lab, o_2pm=A[1:]))["overlap"] == "hold"


def test_a_few_corrected_rows_are_no_part_without_a_key(lab):
    lab.contract(KEYLESS)
    report = send(lab, o_0600=sales(1, 80), o_1400=repriced(sales(5, 3), 3))
    assert (failed(report), published(lab)) == ({"overlap": "hold"}, [])


@pytest.mark.slow
def test_a_usual_part_is_not_missing_empty_or_old(lab):
    def last(rows):
        land(lab, "o_AT.csv", rows, 8)
        return lab.run()[0]

    lab.contract(KEYED)
    for number in range(1, 9):
        land(lab, "o_DE.csv", sales(100 * number), number)
        if number < 8:
            land(lab, "o_AT.csv", sales(100 * number + 50), number)
    assert "no file like o_AT.csv" in why(lab.run()[-1])
    assert "o_AT.csv has no rows" in why(last([]))
    assert f"o_AT.csv is a file of {day(7)} again" in finding(last(sales(750)), "manifest").message
    assert (failed(last(sales(850))), published(lab)[-20:]) == ({}, sales(800) + sales(850))


def test_a_number_of_parts_that_varies_may_fall(lab):
    lab.contract(KEYED)
    for number, parts in enumerate([3, 4, 3, 3, 3, 3, 3, 2], 1):
        for part in range(parts):
            land(lab, f"o_{part}.csv", sales(100 * number + 10 * part), number)
    assert [failed(report) for report in lab.run()] == [{}] * 8
