"""What an erasure means for later deliveries, for the baseline and for a rebuild."""

from random import Random

import pytest

from dq_assets.pipeline import repair, unfinished
from tests.lab import day, failed, kept_from
from tests.pipeline.test_erase import ANN, HEADER, PEOPLE, QUIET, VIEWS, erase, left, rebuild
from tests.pipeline.test_erase_edges import LINES, deliver_lines
from tests.searching import holding

UPDATES = PEOPLE.replace("deduplicate: {key: id}", "updates: {key: id, version: amount}")


def send(lab, number, *rows, **options):
    lab.deliver(number, rows, header=HEADER, **options)
    return lab.run()[0]


def current(lab):
    return lab.sql("SELECT id, name FROM current_orders ORDER BY 1")


@pytest.mark.slow
def test_a_key_goes_when_a_later_delivery_gives_its_newest_version_an_erased_value(lab):
    lab.contract(UPDATES)
    send(lab, 1, "1,old@a,annname,9", "2,bob@a,Bob,5", "3,cy@a,Cy,1")
    erase(lab)
    send(lab, 2, f"1,{ANN},annname,10", f"2,{ANN},annname,4", f"4,{ANN},annname,2", "5,x@a,annname,1", f"5,{ANN},A,2")
    assert (current(lab), left(lab)) == ([(2, "Bob"), (3, "Cy")], [])
    send(lab, 3, "4,late@a,annname,1", "2,bob@a,Bobby,6")
    rebuild(lab)
    assert (current(lab), left(lab)) == ([(2, "Bobby"), (3, "Cy")], [])
    with lab.store() as store:
        assert [(e.who, e.values, e.rows, e.finished) for e in store.erasures.all()[1:]] == [("dq", 2, 2, True)]


@pytest.mark.slow
@pytest.mark.parametrize("erased_first", [True, False])
def test_a_version_on_a_held_day_takes_its_key_only_when_that_is_released(lab, erased_first):
    lab.contract(UPDATES)
    send(lab, 1, "1,old@a,annname,1", "2,bob@a,Bob,1")
    if erased_first:
        erase(lab)
    assert send(lab, 2, f"1,{ANN},annname,2", "3,cy@a,Cy,1", claim=9).verdict == "held"
    if not erased_first:
        erase(lab)
    assert current(lab) == [(1, "annname"), (2, "Bob")]
    with lab.gate() as gate:
        repair.release(gate, day(2), "the manifest is wrong")
    assert (current(lab), left(lab)) == ([(2, "Bob"), (3, "Cy")], [])


@pytest.mark.slow
def test_many_keys_that_get_an_erased_value_at_once_wait_for_a_person(lab):
    lab.contract(UPDATES)
    send(lab, 1, *(f"{n},p{n}@a,P,1" for n in range(20)))
    erase(lab)
    send(lab, 2, *(f"{n},{ANN},P,2" for n in range(11)))
    with lab.store() as store:
        assert "Erasing those would take 11 of 20 rows" in unfinished.finish(store)[0]
    assert len(current(lab)) == 20
    assert (erase(lab).remains, len(current(lab))) == ([], 9)


def test_keys_of_a_snapshot_that_get_an_erased_value_leave_the_current_rows_and_hold_no_day(lab):
    lab.contract(PEOPLE.replace("deduplicate", "snapshots"))
    send(lab, 1, *(f"{n},p{n}@a,P,1" for n in range(20)))
    erase(lab)
    report = send(lab, 2, *(f"{n},{ANN if n < 10 else 'p@a'},P,{-1 if n == 0 else 2}" for n in range(20)))
    assert (failed(report), [key for key, _ in current(lab)]) == ({}, [*range(10, 20)])


@pytest.mark.slow
@pytest.mark.parametrize("still_sent", [True, False])
def test_erasing_a_large_share_holds_no_later_day_and_a_real_loss_still_holds(lab, still_sent):
    contract = PEOPLE.replace(
        QUIET, "volume: {band: 0.2}\nshares: [name]\nmetrics: [{name: spent, sql: sum(amount)}]\n"
    )
    lab.contract(contract)
    random = Random(1)

    def rows(number, others=120, anns=80):
        theirs = [f"p{random.randrange(9999)}@a,{'XY'[n % 2]},{random.randint(8, 12)}" for n in range(others)]
        every = theirs + [f"{ANN},X,{random.randint(900, 1100)}" for _ in range(anns)]
        return [f"{random.randrange(10**9)},{row}" for row in random.sample(every, len(every))]

    for number in range(1, 9):
        lab.deliver(number, rows(number), header=HEADER)
    lab.run()
    lab.contract(contract + kept_from(2))
    lab.run()
    erase(lab)
    assert failed(send(lab, 9, *rows(9, anns=80 * still_sent))) == {}
    assert failed(send(lab, 10, *rows(10, 60, 80 * still_sent)))["volume"] == "hold"


@pytest.mark.slow
def test_rows_that_failed_for_a_value_which_is_now_spared_are_rebuilt_as_they_were(lab):
    lab.contract(PEOPLE), lab.contract(LINES, "lines")
    send(lab, 1, f"1,{ANN},annname,5", "4,di@a,Di,3")
    # The first group does not add up, the next two refer to rows that come later, and the last has a line too many.
    deliver_lines(lab, 1, "1,1,4,x", "2,2,1,x", "3,3,1,x", "4,4,3,x", f"5,4,1,{ANN}")
    send(lab, 2, f"2,{ANN},annname,1")
    lab.run(feed="lines")
    erase(lab, {"email": [ANN], "payer": [ANN]})
    send(lab, 3, f"3,{ANN},annname,1")
    rebuild(lab)
    assert lab.sql("SELECT line, _failed_rules FROM quarantined_lines ORDER BY 1") == [
        ("1", ["adds_up"]),
        ("2", ["id.references"]),
        ("3", ["id.references"]),
        ("4", ["adds_up"]),
    ]


@pytest.mark.slow
def test_a_row_still_refers_to_an_erased_line_of_a_table_and_under_another_name(lab):
    references = "referential_integrity: [{{column: {}, references: {{table: names, column: name}}}}]"
    lab.contract(PEOPLE + references.format("name"))
    lab.write("references/names.csv", f"name,contact\nBob,\nAcme,{ANN}\n")
    send(lab, 1, "1,a@b,Acme,1", "2,a@c,Bob,1")
    lab.write("references/names.csv", "name,contact\nBob,\n")
    before = lab.sql(*VIEWS)
    assert erase(lab).remains == []
    rebuild(lab)
    assert (lab.sql(*VIEWS), left(lab)) == (before, [])
    lab.contract(PEOPLE.replace("name: string", "firm: {aliases: [name]}") + references.format("firm"))
    assert send(lab, 2, "3,a@d,Acme,1").counts.accepted == 1


def test_an_old_contract_loses_each_value_that_it_can_and_is_named_for_the_others(lab):
    columns = "name: orders\ncolumns: {id: {type: integer, allowed: [1, 654321]}, email: string, amount: integer, %s}\n"
    rules = "rules: [{name: a, sql: \"email <> 'annname'\"}, {name: b, sql: \"Jordan <> ''\"}]\n"
    lab.contract(columns % "Jordan: string" + rules + QUIET)
    lab.deliver(1, ["1,a@b,1,x"], header="id,email,amount,Jordan")
    lab.run()
    lab.contract(PEOPLE)
    remains = erase(lab, {"id": ["654321"], "email": ["annname", "Jordan"]}).remains
    assert [text.split("`")[1] for text in remains if text.startswith("The ledger has an earlier contract")] == [
        "columns",
        "rules",
    ]
    assert holding(lab.root / ".dq", "annname", "654321") == []
