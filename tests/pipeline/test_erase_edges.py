"""`dq erase` with awkward values, and what it must leave as it was for everybody else."""

import pytest

from dq_assets.checks.baseline.labels import Label
from dq_assets.checks.baseline.looks import digest
from dq_assets.cli.erasing import _values_in
from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from dq_assets.pipeline.quarantine import decide_rows
from tests.lab import day, failed
from tests.pipeline.test_erase import ANN, HEADER, PEOPLE, QUIET, VIEWS, erase, left, rebuild
from tests.searching import holding

LINES = f"""
name: lines
columns: {{line: integer, id: integer, amount: integer, payer: string}}
referential_integrity: [{{column: id, references: {{table: orders, column: id}}}}]
reconcile: [{{name: adds_up, by: id, sql: sum(amount), equals: {{table: orders, column: amount}}}}]
{QUIET}"""


def deliver_lines(lab, number, *rows):
    lab.deliver(number, rows, "lines", "line,id,amount,payer")
    lab.run(feed="lines")


@pytest.mark.slow
def test_a_value_is_found_with_tabs_around_it_and_with_its_quotes_and_backslashes_escaped(lab):
    lab.contract(PEOPLE)
    rows = [f"1,{ANN}\t,A,1", '2,a@b,"annname ""Q"" Lee",1,more', "3,a@c,annname O'Neil,-1", "4,a@d,Bob,-1"]
    lab.deliver(1, rows, header=HEADER)
    lab.deliver(2, ['{"id": 5, "name": "CORP\\\\annname", ', '{"id": 6, "email": "a@e", "name": "Cy", "amount": 1}'])
    csv = lab.root / f"landing/orders/{day(2)}/part-0.csv"
    csv.with_suffix(".jsonl").write_text("".join(reversed(csv.read_text().splitlines(True)[1:])))
    csv.unlink()
    lab.manifest(2, {"part-0.jsonl": 2})
    lab.run()
    with lab.gate() as gate:
        decide_rows(gate, "discard", "name IN ('annname O''Neil', 'Bob')", "no")
    erase(lab, {"email": [f"{ANN}\r"], "name": ['annname "Q" Lee', "annname O'Neil", "CORP\\annname"]})
    assert (lab.sql("SELECT id FROM raw_orders ORDER BY 1"), left(lab)) == ([("4",), ("6",)], [])


def test_a_list_of_values_loses_none_to_an_open_quote(lab):
    with pytest.raises(DqError, match="line 1 has a quote"):
        _values_in(lab.write("list.txt", '"a@b\nc@d\n'), "email")


def test_an_id_is_taken_for_a_number_only_in_the_feeds_that_have_it_as_one(lab):
    lab.contract(PEOPLE)
    lab.contract(f"name: cards\ncolumns: {{id: string}}\n{QUIET}", "cards")
    lab.deliver(1, ["7,a@b,A,1", "8,a@c,B,1"], header=HEADER)
    lab.deliver(1, ["007", "7"], "cards", "id")
    lab.run(), lab.run(feed="cards")
    erase(lab, {"id": ["007"]})
    assert (lab.accepted(), lab.accepted("cards")) == ([(1, 8)], [(1, "7")])


@pytest.mark.slow
def test_an_old_contract_and_another_rows_correction_keep_their_meaning(lab):
    rules = "rules: [{name: no_tests, sql: \"id <> 654321 AND name <> 'annname'\"}]\n"
    lab.contract(PEOPLE + rules + "delivery: {timezone: Europe/London}")
    lab.deliver(1, ["1,a@b,London,1", "2,a@c,Bob,-1", "123456,a@d,Cy,1"], header=HEADER)
    lab.run()
    with lab.gate() as gate:
        decide_rows(gate, "promote", "id = '2'", "mistyped", {"amount": "123456"})
    lab.contract(PEOPLE)
    lab.run()
    erase(lab, {"name": ["London", "annname"], "id": ["123456", "654321"]})
    rebuild(lab)
    assert lab.sql("SELECT id, amount FROM accepted_orders") == [(2, 123456)]
    assert holding(lab.root / ".dq", "annname", "654321") == []


def test_a_row_that_clashed_with_an_erased_one_is_rebuilt_as_it_was(lab):
    lab.contract(PEOPLE.replace("name: string", "name: {unique: true}"))
    lab.deliver(1, [f"1,{ANN},A,1", "1,b@b,B,1", f"2,{ANN},Twin,1", "3,c@c,Twin,1", "4,d@d,D,1"], header=HEADER)
    lab.deliver(2, ["1,e@e,E,1", "5,f@f,F,1"], header=HEADER)
    lab.run()
    erase(lab)
    views = [*VIEWS, "FROM quarantined_orders ORDER BY _day, _line"]
    before = lab.sql(*views)
    rebuild(lab)
    assert lab.sql(*views) == before and lab.accepted() == [(1, 4), (2, 5)]


@pytest.mark.slow
def test_a_later_erased_row_costs_those_that_refer_to_it_or_add_up_with_it_nothing(lab):
    lab.contract(PEOPLE), lab.contract(LINES, "lines")
    erase(lab, {"email": [ANN], "payer": [ANN]})
    lab.deliver(1, [f"1,{ANN},annname,2", "2,bob@example.com,Bob,5"], header=HEADER)
    lab.run()
    deliver_lines(lab, 1, "1,1,2,x", f"2,2,2,{ANN}", "3,2,3,x")
    # On another day, the group must add up again.
    deliver_lines(lab, 2, "4,2,4,x")
    rebuild(lab)
    assert lab.sql("SELECT line FROM accepted_lines ORDER BY 1") == [(1,), (3,)]


@pytest.mark.slow
def test_a_group_that_lost_a_row_must_still_add_up_on_other_days(lab):
    lab.contract(PEOPLE), lab.contract(LINES, "lines")
    lab.deliver(1, ["2,bob@example.com,Bob,5"], header=HEADER)
    lab.run()
    deliver_lines(lab, 1, f"2,2,2,{ANN}", "3,2,3,x")
    erase(lab, {"payer": [ANN]})
    deliver_lines(lab, 2, "4,2,4,x")
    rebuild(lab)
    assert lab.sql("SELECT line FROM accepted_lines") == [(3,)]


def test_a_file_that_comes_again_without_its_erased_last_row_is_not_cut_off(lab):
    lab.contract(PEOPLE + "delivery: {manifest: none}")
    rows = ["1,a@b,A,1", "2,a@c,B,1", f"3,{ANN},annname,1"]
    lab.deliver(1, rows, header=HEADER, manifest=False)
    lab.run(1)
    erase(lab)
    lab.deliver(1, rows[:1], header=HEADER, manifest=False)
    assert failed(lab.run(1)[0]) == {"manifest": "hold"}
    lab.deliver(1, rows[:2], header=HEADER, manifest=False)
    assert failed(lab.run(1)[0]) == {}


@pytest.mark.slow
def test_a_group_of_erased_rows_leaves_the_profiles_and_is_not_missed(lab):
    lab.contract(PEOPLE + "shares: [email, name]\nmetrics: [{name: spent, sql: sum(amount), by: [email, name]}]")
    who = [f"{ANN},annname", "bob@example.com,Bob", "cy@example.com,Cy"]
    for number in range(1, 9):
        lab.deliver(number, [f"{100 * number + n},{who[n % 3]},{n * number % 7}" for n in range(90)], header=HEADER)
        if number == 7:
            lab.run()
            digests = [Label.of(name) for name in (ANN, "annname", f"{ANN}, annname")]
            assert all(holding(lab.root / ".dq", label) for label in digests)
            erase(lab)
    assert failed(lab.run()[0]) == {} and holding(lab.root / ".dq", *digests, f'"{digest(ANN)}"') == []
    assert holding(lab.root / ".dq", Label.of("Bob"))


@pytest.mark.slow
def test_a_trailer_a_withdrawn_day_a_second_erasure_and_a_feed_without_its_contract(lab):
    lab.contract(PEOPLE + "delivery: {manifest: none, footer: {starts: TRL, rows: 2, sums: {amount: 3}}}")
    for number in (1, 2):
        rows = [f"{number}1,{ANN},A,1", f"{number}2,b@b,annname,2", f"{number}3,c@c,C,4", "TRL,3,7"]
        lab.deliver(number, rows, header=HEADER, manifest=False)
    lab.run(1, 2)
    with lab.gate() as gate:
        repair.withdraw(gate, day(2), "wrong")
    erase(lab)
    contract = (lab.root / "contracts/orders.yml").read_text()
    lab.contract("name: other\ncolumns: {a: string}", "other")
    (lab.root / "contracts/orders.yml").unlink()
    erase(lab, {"name": ["annname"]})
    rebuild(lab)
    assert (lab.accepted(), left(lab)) == ([(1, 13)], [])
    lab.contract(contract)
    with lab.gate() as gate:
        repair.replay(gate, day(1))
    assert [(r.verdict, r.counts.erased) for r in lab.run(1)] == [("accepted", 2)]
    assert (lab.accepted(), left(lab)) == ([(1, 13)], [])
