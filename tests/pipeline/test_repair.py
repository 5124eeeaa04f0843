from dataclasses import astuple

import pytest

from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from dq_assets.pipeline.quarantine import decide_rows
from tests.lab import ORDERS, day, failed, orders


def settle(lab, kind, where, **options):
    with lab.gate() as gate:
        return decide_rows(gate, kind, where, "checked with the producer", **options)


def release(lab, number, **options):
    with lab.gate() as gate:
        return repair.release(gate, day(number), "checked with the producer", who="on-call", **options)


@pytest.mark.storage
def test_replay_frees_rows_from_the_archive_alone(lab):
    lab.deliver(1, ["1,new,1", "2,refund,1"])
    lab.deliver(2, ["3,new,1"], header="id,state,amount")
    lab.deliver(3, orders(4))
    lab.run()
    lab.remove(1)
    lab.remove(2)
    lab.contract(ORDERS.replace("[new, paid]", "[new, paid, refund], aliases: [state]"))
    with lab.gate() as gate:
        assert repair.days_to_replay(gate) == [day(1), day(2)]
        for each in repair.days_to_replay(gate):
            repair.replay(gate, each)
    assert lab.accepted() == [(1, 1), (1, 2), (2, 3), (3, 4)]


def test_a_damaged_archive_is_named_and_changes_nothing(lab):
    lab.deliver(1, orders(1))
    lab.run()
    lab.remove(1)
    for path in lab.root.glob(".dq/archive/orders/*"):
        path.write_bytes(path.read_bytes().replace(b"1,new", b"2,new"))
    with pytest.raises(DqError, match=r"copy of part-0\.csv .* is missing or damaged"), lab.gate() as gate:
        repair.replay(gate, day(1))
    assert lab.accepted() == [(1, 1)]


def test_a_release_survives_the_same_bytes_and_lapses_with_others(lab):
    lab.deliver(1, ["1,new,1", "2,odd,1"], claim=5)
    lab.run()
    assert astuple(release(lab, 1).counts) == (2, 1, 0, 1, 0, 0)
    assert [report.verdict for report in lab.run(1)] == ["accepted"]
    assert lab.sql("SELECT who, reason, in_force FROM decisions") == [("on-call", "checked with the producer", True)]
    lab.deliver(1, ["3,new,1"], claim=5)
    assert [report.verdict for report in lab.run()] == ["held"]
    assert (lab.accepted(), lab.sql("SELECT in_force FROM decisions")) == ([(1, 1)], [(False,)])


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("id,state,amount\n1,new,1\n", "Add an alias"),
        ('id,status,amount\n1,"new,1\n', "no row could be read"),
        ("id,status,amount\n1,odd,1\n", "dq promote"),
        ("id,status,amount\n", "allow_empty"),
    ],
)
def test_a_day_without_passing_rows_cannot_be_released(lab, content, advice):
    lab.contract(f"{ORDERS}delivery: {{manifest: none}}")
    lab.write(f"landing/orders/{day(1)}/a.csv", content)
    lab.run()
    with pytest.raises(DqError, match=f"cannot be released.*{advice}"):
        release(lab, 1)


@pytest.mark.parametrize(("new_normal", "later"), [(True, "accepted"), (False, "held")])
@pytest.mark.slow
def test_only_a_new_normal_moves_the_baseline(lab, new_normal, later):
    lab.contract(ORDERS.replace("volume: none", ""))
    for number in range(1, 20):
        lab.deliver(
            number, orders(*range(number * 1000, number * 1000 + (400 if number < 16 else 120))), manifest=number < 19
        )
    assert [failed(report) for report in lab.run()][14:] == [{}, *[{"volume": "hold"}] * 3]
    release(lab, 16, new_normal=new_normal)
    lab.manifest(19, {"part-0.csv": 120})
    lab.run()
    assert [report.verdict for report in lab.status()][15:] == ["accepted", later, later, later]


@pytest.mark.storage
@pytest.mark.slow
def test_promote_corrects_a_value_and_keeps_the_original(lab):
    lab.deliver(1, ["1,new,1", "2,odd,twelve", "3,odd,1"])
    lab.run()
    with pytest.raises(DqError, match=r"amount does not fit its type.*--set amount=VALUE"):
        settle(lab, "promote", "status = 'odd'")
    with pytest.raises(DqError, match="`many` is not a value of type number"):
        settle(lab, "promote", "id = '2'", values={"amount": "many"})
    (chosen,) = settle(lab, "promote", "id = '2'", values={"amount": "12", "status": "paid"}, dry_run=True)
    assert (list(chosen.places), lab.accepted()) == ([("part-0.csv", 3)], [(1, 1)])
    settle(lab, "promote", "id = '2'", values={"amount": "12", "status": "paid"})
    for _ in ("after the promotion", "after a re-run"):
        assert lab.sql("SELECT status, amount FROM accepted_orders WHERE id = 2") == [("paid", 12)]
        assert lab.sql("SELECT status, amount FROM raw_orders WHERE id = '2'") == [("odd", "twelve")]
        assert astuple(lab.run(1)[0].counts) == (3, 2, 0, 1, 0, 0)


def test_a_promotion_does_not_waive_a_later_rule(lab):
    lab.deliver(1, ["1,new,1", "2,odd,500"])
    lab.run()
    settle(lab, "promote", "true")
    lab.contract(ORDERS.replace("min: 0", "max: 100"))
    lab.run(1)
    assert lab.accepted() == [(1, 1)]


@pytest.mark.parametrize(
    ("where", "values", "problem"),
    [
        ("id = '2'", {"id": "1"}, "has a key that another row already has"),
        ("id IN ('2', '3')", {"id": "50"}, "has a key that another row already has"),
        ("id = '3'", {}, "later copy is already accepted"),
        ("id = '4'", {}, "has a key that another row already has"),
        ("id IS NULL AND status = 'new'", {}, "has no id"),
        ("_payload = '5,new'", {}, "could not be split"),
        ("amount > 5", {}, "text as delivered"),
        ("true; DROP TABLE judged", {}, "--where"),
    ],
)
def test_a_refused_promotion_changes_nothing(lab, where, values, problem):
    lab.contract(ORDERS + "max_quarantine_rate: 1")
    lab.deliver(1, ["1,new,1", "2,odd,1", "3,odd,1", "4,odd,1", ",new,1", "5,new"])
    lab.deliver(2, ["3,new,1", "4,odd,1"])
    lab.run()
    with pytest.raises(DqError, match=problem):
        settle(lab, "promote", where, values=values)
    assert (lab.accepted(), lab.sql("SELECT count(*) FROM decisions")) == ([(1, 1), (2, 3)], [(0,)])


def test_a_discarded_row_stays_counted_and_stays_out(lab):
    lab.deliver(1, ["1,new,1", "2,odd,1"])
    lab.run()
    before = lab.sql("SELECT _row_id FROM quarantined_orders")
    settle(lab, "discard", f"_row_id = '{before[0][0]}'")
    lab.contract(ORDERS.replace("[new, paid]", "[new, odd]"))
    assert astuple(lab.run(1)[0].counts) == (2, 1, 0, 1, 0, 0)
    assert lab.sql("SELECT _row_id, _status FROM quarantined_orders") == [(before[0][0], "discarded")]
    assert settle(lab, "promote", "true") == []
    assert settle(lab, "promote", "_status = 'discarded'") == []
    settle(lab, "promote", "true", discarded=True)
    assert lab.accepted() == [(1, 1), (1, 2)]


def test_promoting_the_rows_that_block_a_day_frees_it(lab):
    lab.contract(ORDERS + "policy: block")
    lab.deliver(1, ["1,new,1", "2,odd,1"])
    assert [report.verdict for report in lab.run()] == ["held"]
    settle(lab, "promote", "list_contains(_failed_rules, 'status.allowed')")
    assert lab.accepted() == [(1, 1), (1, 2)]


@pytest.mark.parametrize(
    ("column", "amounts"), [("total: {type: number, aliases: [amount]}", [1, 9.5]), ("amount: {type: integer}", [1])]
)
def test_a_corrected_value_never_comes_back_under_another_contract(lab, column, amounts):
    lab.contract(ORDERS.replace("min: 0", "max: 100"))
    lab.deliver(1, ["1,new,1", "2,new,950"])
    lab.run()
    settle(lab, "promote", "true", values={"amount": "9.5"})
    lab.contract(ORDERS.replace("amount: {type: number, min: 0}", column))
    lab.run(1)
    assert [row[2] for row in lab.sql("FROM accepted_orders ORDER BY id")] == amounts


def test_a_correction_may_not_break_its_columns_rules(lab):
    lab.deliver(1, ["1,new,1", "2,new,banana"])
    lab.run()
    with pytest.raises(DqError, match=r"would break amount\.range"):
        settle(lab, "promote", "true", values={"amount": "-5"})


def test_a_release_goes_by_todays_contract_and_that_days_manifest(lab):
    lab.deliver(1, ["1,new,1", "2,new,5000"], claim=3)
    lab.run()
    lab.contract(ORDERS.replace("min: 0", "max: 100"))
    release(lab, 1)
    assert lab.accepted() == [(1, 1)]
    lab.manifest(1, {"part-0.csv": 3, "part-1.csv": 5000})
    assert [(report.verdict, report.published) for report in lab.run()] == [("held", 1)]


def test_a_discard_takes_exact_twins_and_spares_a_better_copy(lab):
    lab.deliver(1, ["1,new,1", "2,new,-1", "2,odd,7", "3,odd,1", "3,odd,1"])
    lab.run()
    settle(lab, "discard", "amount <> '7'")
    lab.contract(ORDERS.replace("paid", "odd"))
    lab.run(1)
    assert lab.sql("SELECT id, amount FROM accepted_orders ORDER BY 1") == [(1, 1), (2, 7)]


def test_discarding_the_rows_that_block_a_day_frees_it(lab):
    lab.contract(ORDERS + "policy: block")
    lab.deliver(1, ["1,new,1", "2,odd,1"])
    lab.run()
    settle(lab, "discard", "true")
    assert astuple(lab.status()[0].counts) == (2, 1, 0, 1, 0, 0)


@pytest.mark.slow
def test_a_decision_does_not_reach_another_sheet(lab):
    import openpyxl

    book = openpyxl.Workbook()
    for name, amount in [("draft", -1), ("final", 80)]:
        sheet = book.create_sheet(name)
        for row in [("id", "status", "amount"), (1, "new", 1), (2, "new", amount)]:
            sheet.append(row)
    book.save(lab.write(f"landing/orders/{day(1)}/a.xlsx", ""))
    lab.contract(ORDERS + "delivery: {manifest: none, sheet: draft}")
    lab.run()
    settle(lab, "promote", "true", values={"amount": "5"})
    lab.contract(ORDERS + "delivery: {manifest: none, sheet: final}")
    lab.run(1)
    assert lab.sql("SELECT amount FROM accepted_orders ORDER BY id") == [(1,), (80,)]
