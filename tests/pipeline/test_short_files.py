"""Files that are cut off or overwritten by shorter ones, which only the feed's other files can show."""

import json

import pytest

import dq_assets
from dq_assets.contract import parse_contract
from dq_assets.pipeline import repair
from dq_assets.status.advice import next_steps
from tests.lab import HEADER, ORDERS, day, failed, finding

CONTRACT = ORDERS + "delivery: {manifest: none}\n"


def rows(*ids):
    return HEADER + "\n" + "".join(f"{number},new,1250\n" for number in ids)


def land(lab, number, text, name="a.csv"):
    return lab.write(f"landing/orders/{day(number)}/{name}", text)


def test_a_file_without_the_feeds_line_end_is_held_until_a_release_teaches_it(lab):
    lab.contract(CONTRACT)
    land(lab, 1, rows(1))
    for number in (2, 3, 4):
        land(lab, number, rows(number)[:-3])
    reports = lab.run()
    assert [failed(report) for report in reports] == [{}, *[{"readable": "hold"}] * 3]
    assert "which the feed's earlier files have" in reports[1].failures[0].message
    assert next_steps(reports[1])[-1].command.endswith("--new-normal")
    with lab.gate() as gate:
        repair.release(gate, day(2), "whole")
        assert repair.replay(gate, day(3)).verdict == "held"
        repair.release(gate, day(3), "a new exporter", new_normal=True)
    assert lab.accepted() == [(1, 1), (2, 2), (3, 3), (4, 4)]


def test_a_manifests_bytes_prove_a_file_whole_and_its_rows_do_not(lab):
    lab.deliver(1, ["1,new,1250"])
    for number, text in [(2, rows(2)[:-3]), (3, rows(3)[:-1])]:
        land(lab, number, text)
        entry = {"name": "a.csv", "rows": 1} | ({"bytes": len(text)} if number == 3 else {})
        lab.write(f"manifests/orders/{day(number)}.json", json.dumps({"files": [entry]}))
    assert [report.verdict for report in lab.run()] == ["accepted", "held", "accepted"]


@pytest.mark.parametrize(
    ("column", "above", "last", "verdict"),
    [
        ("number", "1250", "12", "held"),
        ("number", "1250", "", "held"),
        ("string", "tea", "te", "held"),
        ("string", "tea", '"te"', "accepted"),
        ("number", "12.50", "3.25", "accepted"),
        ("date", "2026-03-01", "2026-03-02", "accepted"),
        ("{allowed: [a, ab, c]}", "c", "ab", "accepted"),
        ("{allowed: [a, ab, c]}", "c", "a", "held"),
    ],
)
def test_the_days_other_files_show_a_cut_unless_the_last_value_is_whole(tmp_path, column, above, last, verdict):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    files[0].write_text(f"id,v\n0,{above}\n")
    files[1].write_text("id,v\n" + "".join(f"{n},{above}\n" for n in range(1, 6)) + f"6,{last}")
    result = dq_assets.check(parse_contract(f"name: f\ncolumns: {{id: integer, v: {column}}}"), files)
    assert (result.verdict, finding(result.report, "readable").holds) == (verdict, verdict == "held")


@pytest.mark.parametrize(("cut", "verdict"), [(1, "accepted"), (3, "held")])
def test_json_lines_are_cut_only_if_the_last_record_is_broken(tmp_path, cut, verdict):
    files = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    files[0].write_text('{"id": 1}\n')
    files[1].write_text('{"id": 2}\n{"id": 34}\n'[:-cut])
    assert dq_assets.check(parse_contract("name: f\ncolumns: {id: integer}"), files).verdict == verdict


TEN = rows(*range(1, 11))


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (TEN, rows(*range(1, 10)), "only the start of the published a.csv"),
        (TEN[:-1], TEN[:-3], "only the start of the published a.csv"),
        (TEN, rows(2, 4, 6, 8, 10), "now lacks 5 of 10 rows"),
        (TEN, rows(1, 3, 4, 5, 6, 7, 8, 10), None),
        (TEN, TEN.replace("1250", "12"), None),
        (TEN[:-1], TEN[:-1].replace("10,new", "10,paid"), None),
    ],
    ids=["cut between rows", "cut in the last value", "half", "two rows", "every value", "the last row"],
)
def test_a_published_file_that_is_overwritten_by_a_shorter_one(lab, first, second, words):
    lab.contract(CONTRACT)
    land(lab, 1, first)
    lab.run()
    land(lab, 1, second)
    (report,) = lab.run()
    assert failed(report) == ({"manifest": "hold"} if words else {})
    if words:
        assert (words in report.failures[0].message, report.published) == (True, 10)
        with lab.gate() as gate:
            assert repair.release(gate, day(1), "corrected", replace=True).published == second.strip().count("\n")


def test_under_replace_a_later_file_may_be_shorter_but_not_cut(lab):
    lab.contract(CONTRACT.replace("none}", "none, later_files: replace}"))
    verdicts = []
    for name, text in [("a_1.csv", TEN[:-1]), ("a_2.csv", TEN[:-3]), ("a_3.csv", rows(*range(1, 9))[:-1])]:
        land(lab, 1, text, name)
        verdicts += [report.verdict for report in lab.run()]
    assert verdicts == ["accepted", "held", "accepted"]
