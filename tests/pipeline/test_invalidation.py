"""A change judges again the days that it reaches, each as a new attempt, and no others."""

from dataclasses import astuple

import pytest

from dq_assets.pipeline import repair
from tests.lab import ORDERS, day, failed, orders

VERSIONED = "name: orders\ncolumns: {{id: integer, ver: string}}\ndeduplicate: {{key: {}}}\nvolume: none"
STOCK = "referential_integrity: [{column: id, references: {table: stock, column: id}}]\n"


def attempts(lab, number):
    listed = "attempt, kind, verdict, accepted, duplicates, quarantined, is_published"
    return lab.sql(f"SELECT {listed} FROM days WHERE feed = 'orders' AND day = '{day(number)}' ORDER BY 1")


def stock(lab, number, *ids):
    lab.contract("name: stock\ncolumns: {id: integer}\nvolume: none", feed="stock")
    lab.deliver(number, list(map(str, ids)), feed="stock", header="id")
    lab.run(feed="stock")


def test_a_wider_key_loses_no_row(lab):
    lab.contract(VERSIONED.format("[id]"))
    lab.deliver(1, ["1,v1"], header="id,ver")
    lab.deliver(2, ["2,v2", "1,v2", "3,v1"], header="id,ver")
    lab.run()
    lab.contract(VERSIONED.format("[id, ver]"))
    lab.deliver(1, ["1,v1", "2,v1"], header="id,ver")
    lab.run()
    assert lab.sql("SELECT id, ver FROM accepted_orders ORDER BY ALL") == [
        (1, "v1"),
        (1, "v2"),
        (2, "v1"),
        (2, "v2"),
        (3, "v1"),
    ]


@pytest.mark.storage
def test_a_narrower_key_is_unique_with_no_replay_and_spares_other_days(lab):
    lab.contract(VERSIONED.format("[id, ver]"))
    for number, lines in enumerate([["1,v1"], ["1,v2", "2,v1"], ["3,v1", "3,v1"], ["2,v2"]], 1):
        lab.deliver(number, lines, header="id,ver")
    lab.run()
    lab.contract(VERSIONED.format("[id]"))
    assert lab.pending() == [day(2), day(4)]
    lab.run()
    assert (lab.accepted(), lab.pending()) == ([(1, 1), (2, 2), (3, 3)], [])
    assert len(attempts(lab, 3)) == 1
    # Its only row now conflicts, so the day is held, and the row does not stay published meanwhile.
    assert attempts(lab, 4) == [
        (1, "run", "accepted", 1, 0, 0, False),
        (2, "restate", "accepted", 0, 0, 0, True),
        (3, "restate", "held", 0, 0, 1, False),
    ]


@pytest.mark.parametrize("contract", [ORDERS, ORDERS.replace("deduplicate: {key: [id]}", "")])
def test_a_file_in_the_wrong_slot_holds_its_own_day_only_until_that_is_corrected(lab, contract):
    lab.contract(contract)
    for number in (1, 2):
        lab.deliver(number, orders(3, 4))
    assert [report.verdict for report in lab.run()] == ["accepted", "held"]
    lab.deliver(1, orders(1, 2))
    lab.run()
    assert lab.accepted() == [(1, 1), (1, 2), (2, 3), (2, 4)]
    assert [(kind, verdict) for _, kind, verdict, *_ in attempts(lab, 2)] == [("run", "held"), ("restate", "accepted")]


def test_failing_rows_that_are_freed_block_the_day_and_the_old_attempt_stays(lab):
    lab.contract(ORDERS + "policy: block\non_failure: {duplicate_conflict: ignore}")
    lab.deliver(1, orders(1, 2, 3))
    lab.deliver(2, [*orders(1, 2, status="odd"), *orders(3, 4)])
    lab.run()
    lab.deliver(1, orders(9))
    lab.run()
    assert attempts(lab, 2) == [(1, "run", "accepted", 1, 3, 0, True), (2, "restate", "held", 0, 0, 2, False)]
    assert lab.accepted() == [(1, 9), (2, 4)]


def test_a_day_that_todays_contract_cannot_read_loses_only_the_keys_that_moved(lab):
    lab.deliver(2, orders(1, 2))
    lab.run()
    lab.contract(ORDERS.replace("deduplicate", "  region: string\ndeduplicate"))
    lab.deliver(1, ["1,new,1,north"], header="id,status,amount,region")
    lab.run()
    assert (lab.accepted(), failed(lab.status()[1])) == ([(1, 1), (2, 2)], {"schema": "hold"})


def test_only_the_day_that_takes_a_freed_key_is_judged_again(lab):
    for number in (1, 2, 3):
        lab.deliver(number, orders(7, number))
    lab.run()
    lab.run(1)
    lab.deliver(1, orders(1))
    lab.run()
    assert [len(attempts(lab, number)) for number in (1, 2, 3)] == [3, 2, 1]
    assert lab.accepted() == [(1, 1), (2, 2), (2, 7), (3, 3)]


def test_a_correction_turns_a_later_conflict_into_a_duplicate(lab):
    lab.deliver(1, ["1,new,1"])
    lab.deliver(2, ["1,new,2", "2,new,1"])
    lab.run()
    lab.deliver(1, ["1,new,2"])
    lab.run()
    assert astuple(lab.status()[1].counts) == (2, 1, 1, 0, 0, 0)


@pytest.mark.storage
@pytest.mark.parametrize(
    ("left", "verdict", "rows"), [((1, 3), "accepted", [(2, 1), (3, 3)]), ((3,), "held", [(3, 3)])]
)
@pytest.mark.slow
def test_rows_leave_with_the_key_that_they_reference(lab, left, verdict, rows):
    lab.contract(ORDERS + STOCK)
    stock(lab, 1, 1, 2, 3)
    lab.deliver(2, orders(1, 2))
    lab.deliver(3, orders(3))
    lab.run()
    stock(lab, 1, *left)
    assert lab.pending() == [day(2)]
    assert ([report.verdict for report in lab.run()], lab.accepted(), lab.pending()) == ([verdict], rows, [])
    stock(lab, 1, 1, 2, 3)
    lab.run()
    assert lab.accepted() == [(2, 1), (2, 2), (3, 3)]


def test_withdrawing_a_referenced_day_reaches_the_other_feed(lab):
    lab.contract(ORDERS + STOCK)
    stock(lab, 1, 1)
    stock(lab, 2, 2)
    lab.deliver(2, orders(1, 2))
    lab.run()
    with lab.gate("stock") as gate:
        repair.withdraw(gate, day(2), "test data")
    lab.run()
    assert lab.accepted() == [(2, 1)]


def test_a_long_history_is_deduplicated_through_the_index_and_without_it(lab, monkeypatch):
    monkeypatch.setattr("dq_assets.ledger.key_index.SEGMENT_DAYS", 2)
    for number in range(1, 8):
        lab.deliver(number, orders(number, max(number - 3, 1)))
    lab.run()
    (segment,) = lab.root.glob(".dq/keys/orders/*")
    assert segment.name.startswith("0-6-")
    lab.deliver(2, orders(20))
    lab.run()
    for path in lab.root.glob(".dq/keys/orders/*"):
        path.write_bytes(path.read_bytes()[:40])
    lab.deliver(8, orders(8, 1, 2, 20))
    lab.run()
    assert lab.accepted() == [(1, 1), (2, 20), (3, 3), (4, 4), (5, 2), (5, 5), (6, 6), (7, 7), (8, 8)]
