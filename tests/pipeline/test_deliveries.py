"""What a delivery is: corrections, copies, old files under new names, clean-ups and unfinished uploads."""

import json
from dataclasses import astuple

import pytest

import dq_assets
from dq_assets.contract import parse_contract
from dq_assets.pipeline import repair
from tests.lab import HEADER, ORDERS, day, failed, finding, orders

KEYED = ORDERS + "delivery: {manifest: none}\n"
KEYLESS = KEYED.replace("deduplicate: {key: [id]}", "")
MORNING = orders(*range(1, 11))
CORRECTED = [*orders(*range(1, 9)), "9,new,2"]


def land(lab, number, name, lines):
    return lab.write(f"landing/orders/{day(number)}/{name}", "".join(f"{line}\n" for line in [HEADER, *lines]))


@pytest.mark.parametrize("contract", [KEYED, KEYLESS])
def test_a_correction_holds_the_day_until_the_contract_says_that_it_replaces(lab, contract):
    lab.contract(contract)
    land(lab, 1, "ORDERS_060000.csv", MORNING)
    lab.run()
    land(lab, 1, "ORDERS_141500.csv", CORRECTED)
    (report,) = lab.run()
    assert (report.verdict, report.published, report.failures[0].check) == ("held", 10, "overlap")
    assert "later_files: replace" in report.failures[0].message
    lab.contract(contract.replace("none}", "none, later_files: replace}"))
    assert astuple(lab.run(1)[0].counts) == (9, 9, 0, 0, 0, 0)
    assert lab.sql("SELECT max(id), max(amount), min(_file) FROM accepted_orders") == [(9, 2, "ORDERS_141500.csv")]


def test_under_replace_a_clean_up_brings_no_older_file_back(lab):
    lab.contract(KEYED.replace("none}", "none, later_files: replace}"))
    old, new = land(lab, 1, "a_1.csv", CORRECTED), land(lab, 1, "a_2.csv", MORNING)
    lab.run()
    new.unlink()
    assert (lab.pending(), failed(lab.run(1)[0])) == ([], {"manifest": "hold"})
    old.unlink()
    land(lab, 1, "a_10.csv", MORNING[4:])
    assert ([report.verdict for report in lab.run()], lab.accepted()) == (["accepted"], [(1, n) for n in range(5, 11)])


@pytest.mark.parametrize(
    ("contract", "second", "counts"),
    [
        (KEYED, orders(*range(1, 13)), (22, 12, 10, 0, 0)),
        (KEYED, orders(10, 11, 12), (13, 12, 1, 0, 0)),
        (KEYED, orders(9, 10, 11), (13, 11, 2, 0, 0)),
        (KEYED, MORNING, (20, 10, 10, 0, 0)),
        (KEYLESS, MORNING, (20, 10, 10, 0, 0)),
        (KEYLESS, orders(10, 11, 12), (13, 13, 0, 0, 0)),
    ],
)
def test_parts_retries_and_exact_copies_are_no_corrections(tmp_path, contract, second, counts):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, lines in zip(files, [MORNING, second], strict=True):
        path.write_text("\n".join([HEADER, *lines]))
    result = dq_assets.check(parse_contract(contract), files)
    assert (result.verdict, astuple(result.counts)) == ("accepted", (*counts, 0))


@pytest.mark.parametrize("second", [orders(1, 2, 3), orders(9, 10), orders(2, 7, 11), ["4,paid,1"]], ids=str)
def test_a_small_file_of_known_keys_may_be_all_that_remains_of_the_day(tmp_path, second):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, lines in zip(files, [MORNING, second], strict=True):
        path.write_text("\n".join([HEADER, *lines, ""]))
    held = finding(dq_assets.check(parse_contract(KEYED), files).report, "overlap")
    assert (held.holds, "later_files: replace" in held.message, "overlap: warn" in held.message) == (True,) * 3


def test_a_copy_that_differs_is_quarantined_and_says_how(lab):
    lab.deliver(1, orders(1, 2))
    lab.deliver(2, ["1,paid,2", "2,new,1.0", "3,new,1"])
    report = lab.run()[1]
    assert astuple(report.counts) == (3, 1, 1, 1, 0, 0)
    message = finding(report, "duplicate_conflict").message
    assert all(words in message for words in ("differ in status, amount", "updates", "later_files", "arrival_time"))
    assert lab.sql("SELECT _failed_rules, _messages FROM quarantined_orders") == [
        (["duplicate_conflict"], ["A row must equal the accepted one with its id; it differs in status, amount"])
    ]


@pytest.mark.slow
def test_another_days_rows_are_held_in_any_order_and_spelling(lab):
    lab.contract(KEYLESS)
    land(lab, 2, "a.csv", orders(1, 2))
    land(lab, 3, "a.csv", orders(3))
    lab.run()
    land(lab, 1, "a.csv", orders(3))
    land(lab, 4, "b.csv", ["2,new,1.00", "1,new,1"])
    assert [failed(report) for report in lab.run()] == [{"repeated": "hold"}] * 2
    with lab.gate() as gate:
        repair.release(gate, day(4), "nothing changed", new_normal=True)
    land(lab, 5, "a.csv", orders(3))
    assert [report.verdict for report in [*lab.run(), *lab.run(2)]] == ["accepted", "accepted"]


@pytest.mark.parametrize(
    ("snapshots", "last"), [([1, 1], "warn"), ([1, 2, 3, 3], "hold"), ([1, 1, 2, 3, 3], "warn"), ([1] * 5, None)]
)
def test_a_snapshot_is_held_only_where_its_days_always_changed(lab, snapshots, last):
    lab.contract(ORDERS.replace("[id]", "[id], lookback_days: 0"))
    for number, state in enumerate(snapshots, 1):
        lab.deliver(number, orders(0, state))
    assert failed(lab.run()[-1]).get("repeated") == last


@pytest.mark.parametrize("contract", [KEYED, KEYLESS])
def test_any_loss_of_published_rows_with_a_file_holds_the_day(lab, contract):
    lab.contract(contract)
    small, _ = land(lab, 1, "a.csv", orders(0)), land(lab, 1, "b.csv", MORNING)
    lab.run()
    small.unlink()
    land(lab, 1, "c.csv", orders(11))
    (report,) = lab.run()
    assert (failed(report), report.published) == ({"manifest": "hold"}, 11)
    assert "a.csv is no longer among the day's files, and they lack 1 of 11 rows" in report.failures[0].message


@pytest.mark.slow
def test_a_day_that_is_run_by_name_is_its_folder_or_says_that_it_is_not(lab):
    lab.contract(KEYED)
    land(lab, 1, "a.csv", orders(1))
    bad = land(lab, 1, "b.csv", ["2,odd,1"])
    lab.run()
    bad.unlink()
    assert astuple(lab.run(1)[0].counts) == (1, 1, 0, 0, 0, 0)
    lab.remove(1)
    land(lab, 3, "a.csv", orders(3))
    done = lab.dq("run", "--from", day(1), "--to", day(3))
    assert f"orders {day(1)}: its folder has no whole delivery, so the archived one was judged." in done.stdout
    # Its run in Dagster fails for the missing day too.
    assert (done.returncode, f"orders {day(2)} missing" in done.stdout) == (1, True)


def test_an_unfinished_upload_is_waited_for_and_a_link_that_leads_away_holds(lab):
    lab.contract(KEYED)
    land(lab, 1, "a.csv", orders(1))
    upload = land(lab, 1, "b.csv.filepart", orders(2))
    assert (lab.pending(), "b.csv.filepart" in lab.status()[0].findings[0].message) == ([], True)
    upload.rename(upload.with_name("b.csv"))
    (link := upload.with_name("c.csv")).symlink_to(lab.write("elsewhere.csv", f"{HEADER}\n3,new,1\n"))
    (report,) = lab.run()
    assert (failed(report), report.counts.delivered, lab.pending()) == ({"readable": "hold"}, 2, [])
    link.unlink()
    lab.run()
    assert lab.accepted() == [(1, 1), (1, 2)]


def test_a_data_file_whose_name_starts_with_a_dot_is_waited_for_or_asked_for(lab):
    lab.contract(KEYED)
    land(lab, 1, "a.csv", orders(1))
    hidden = land(lab, 1, ".b.csv", orders(2))
    assert (lab.pending(), "upload, .b.csv" in lab.status()[0].findings[0].message) == ([], True)
    assert dq_assets.check(parse_contract(KEYED), hidden).counts.accepted == 1
    lab.contract(KEYED.replace("none}", 'none, files: "landing/orders/{day}/.*.csv"}'))
    lab.run()
    assert lab.accepted() == [(1, 2)]


def test_status_names_files_that_nearly_match(lab):
    lab.contract(ORDERS + 'delivery: {manifest: none, files: "in/orders_{day:%Y%m%d}_031544.csv"}')
    lab.write("in/orders_20260301_031602.csv", f"{HEADER}\n1,new,1\n")
    assert "does not match them: in/orders_20260301_031602.csv" in lab.dq("status").stdout


def test_accents_are_equal_however_they_are_typed_and_are_stored_as_delivered(lab):
    composed, decomposed = "Malm\u00f6", "Malmo\u0308"
    lab.write("references/towns.csv", f"town\n{composed}\nLund\n")
    lab.contract(f"""
        name: orders
        columns: {{town: {{allowed: [{composed}, Lund]}}}}
        deduplicate: {{key: [town]}}
        referential_integrity: [{{column: town, references: {{table: towns, column: town}}}}]
    """)
    lab.deliver(1, [decomposed, composed], header="town")
    lab.deliver(2, [composed, "Lund"], header="town")
    assert [astuple(report.counts) for report in lab.run()] == [(2, 1, 1, 0, 0, 0)] * 2
    assert lab.sql("SELECT town FROM accepted_orders ORDER BY _day") == [(decomposed,), ("Lund",)]


@pytest.mark.parametrize(
    ("settings", "lines", "check", "words"),
    [
        (
            "freshness: {column: at, max_age_hours: 48}",
            ["PAID,2026-01-01", "PAID,2062-01-01"],
            "freshness",
            "leaves out 1 row",
        ),
        ("max_quarantine_rate: 0", ["PAID,"] * 96 + ["x,"] * 4, "quarantine_rate", "4 of 100"),
        ("policy: block", ["PAID,", "PAID ,"], "status.allowed", "delivery.trim"),
    ],
)
def test_limits_mean_what_they_say(tmp_path, settings, lines, check, words):
    (tmp_path / "a.csv").write_text("\n".join(["status,at", *lines]))
    contract = parse_contract(f"name: f\ncolumns: {{status: {{allowed: [PAID]}}, at: date}}\n{settings}")
    found = finding(dq_assets.check(contract, tmp_path / "a.csv", as_of="2026-09-01").report, check)
    assert (found.holds, words in found.message) == (True, True), json.dumps(found.message)


def test_yesterdays_file_among_todays_holds_the_day_and_an_empty_part_does_not(lab):
    lab.contract(KEYLESS)
    for number in (1, 2):
        land(lab, number, "a.csv", orders(number))
        land(lab, number, "empty.csv", [])
    stale = land(lab, 2, "b.csv", orders(1))
    assert [failed(report) for report in lab.run()] == [{}, {"repeated": "hold"}]
    stale.unlink()
    lab.run(2)
    assert lab.accepted() == [(1, 1), (2, 2)]


def test_check_refuses_a_folder_with_an_unfinished_upload(lab):
    files = [land(lab, 1, name, orders(1)) for name in ("a.csv", "b.csv.part")]
    with pytest.raises(dq_assets.DqError, match=r"b\.csv\.part is named like an unfinished upload"):
        dq_assets.check(parse_contract(KEYED), files)


def test_a_held_days_file_under_the_next_days_name_waits_for_that_day(lab):
    lab.contract(ORDERS.replace("deduplicate: {key: [id]}", ""))
    lab.deliver(1, orders(3, 4), claim=5)
    lab.deliver(2, orders(3, 4))
    assert [failed(report) for report in lab.run()] == [{"manifest": "hold"}, {"repeated": "hold"}]
    lab.deliver(1, orders(1), claim=5)
    lab.run()
    assert lab.accepted() == [(2, 3), (2, 4)]


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        ("{n},north,{n}.5", "held"),
        ("{n},south,{n}", "accepted"),
        ("{n},south,{n}.5", "accepted"),
        ("1{n},north,{n}", "accepted"),
    ],
)
def test_without_a_key_a_file_with_one_column_rewritten_is_a_correction(tmp_path, second, verdict):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, line in zip(files, ["{n},north,{n}", second], strict=True):
        path.write_text("\n".join(["sku,shop,price", *(line.format(n=n) for n in range(10))]))
    contract = parse_contract("name: f\ncolumns: {sku: integer, shop: string, price: number}")
    assert dq_assets.check(contract, files).verdict == verdict


def test_unique_sees_through_the_spelling_of_accents(tmp_path):
    (tmp_path / "a.csv").write_text("town\nMalm\u00f6\nMalmo\u0308\nLund\n")
    result = dq_assets.check(parse_contract("name: f\ncolumns: {town: {unique: true}}"), tmp_path / "a.csv")
    assert list(result.accepted["town"]) == ["Lund"]
