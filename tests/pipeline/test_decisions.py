"""Withdrawals, releases that would unpublish rows, and what a promotion may waive."""

import json
from dataclasses import astuple

import pytest

from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.status.advice import next_steps
from tests.lab import HEADER, ORDERS, day, failed, finding, orders

UNLISTED = ORDERS + "delivery: {manifest: none}\n"


def do(lab, action, *arguments, **options):
    with lab.gate() as gate:
        return action(gate, *arguments, "checked", **options)


@pytest.mark.storage
@pytest.mark.slow
def test_a_withdrawn_day_stays_held_until_new_files_or_a_release(lab):
    lab.deliver(1, orders(1, 2))
    lab.deliver(2, orders(2, 3))
    lab.run()
    report = do(lab, repair.withdraw, day(1), who="on-call")
    assert (report.verdict, report.published, lab.accepted()) == ("held", 0, [(2, 2), (2, 3)])
    assert report.failures[0].message.startswith("on-call withdrew the day: checked.")
    with lab.gate() as gate:
        assert [gate.run(day(1)).verdict, repair.replay(gate, day(1)).verdict, gate.pending()] == ["held", "held", []]
    with pytest.raises(DqError, match="nothing to withdraw"):
        do(lab, repair.withdraw, day(1))
    do(lab, repair.release, day(1))
    assert lab.accepted() == [(1, 1), (1, 2), (2, 3)]
    do(lab, repair.withdraw, day(1))
    assert lab.sql("SELECT kind, in_force FROM decisions ORDER BY decided_at") == [
        ("withdraw", False),
        ("release", False),
        ("withdraw", True),
    ]
    lab.deliver(1, orders(1))
    assert [report.verdict for report in lab.run()] == ["accepted"]
    assert lab.accepted() == [(1, 1), (2, 2), (2, 3)]


@pytest.mark.parametrize("swept", [False, True])
@pytest.mark.slow
def test_a_withdrawal_goes_back_to_an_earlier_delivery_or_an_earlier_reading(lab, swept):
    lab.deliver(1, ["1,new,1", "2,odd,1"])
    lab.run()
    do(lab, decide_rows, "promote", "true")
    for path in lab.root.glob(".dq/rows/orders/*-1.*") if swept else []:
        path.unlink()
    with pytest.raises(DqError, match=r"Choose from: 1\."):
        do(lab, repair.withdraw, day(1), to_attempt=2)
    assert (do(lab, repair.withdraw, day(1), to_attempt=1).verdict, lab.accepted()) == ("held", [(1, 1)])
    lab.deliver(2, orders(5, 6))
    lab.run()
    lab.deliver(2, orders(7))
    lab.run()
    report = do(lab, repair.withdraw, day(2), to_attempt=1)
    assert (report.verdict, report.published, lab.pending()) == ("held", 2, [])
    lab.run(2)
    assert lab.sql("SELECT id, _attempt FROM accepted_orders ORDER BY 1") == [(1, 3), (5, 3), (6, 3)]


@pytest.mark.parametrize("contract", [ORDERS, ORDERS.replace("deduplicate: {key: [id]}", "")])
def test_a_release_that_would_unpublish_rows_needs_replace(lab, contract):
    lab.contract(contract)
    lab.deliver(1, orders(*range(1, 11)))
    lab.run()
    lab.deliver(1, orders(1, 2, 11), claim=10)
    (report,) = lab.run()
    step = next(step for step in next_steps(report) if "release" in step.command)
    assert ("3 passing rows" in step.why, "the 10 that are published" in step.why, "--replace" in step.command) == (
        True,
    ) * 3
    with pytest.raises(
        DqError, match=r"would unpublish 8 rows: attempt 1 has 10 published, and the held one has 3.*--replace"
    ):
        do(lab, repair.release, day(1))
    assert (len(lab.accepted()), lab.sql("FROM decisions")) == (10, [])
    assert do(lab, repair.release, day(1), replace=True).published == 3
    lab.deliver(1, orders(1, 2, 11, 12), claim=10)
    lab.run()
    assert do(lab, repair.release, day(1)).published == 4


def test_no_condition_reaches_a_discarded_row(lab):
    lab.contract(ORDERS.replace("status", "order_status"))
    lab.deliver(1, ["1,new,1", "2,x,1"], header="id,order_status,amount")
    lab.run()
    do(lab, decide_rows, "discard", "true")
    assert (do(lab, decide_rows, "promote", "order_status = 'x' OR true"), lab.accepted()) == ([], [(1, 1)])


@pytest.mark.parametrize(
    ("where", "values", "broken"),
    [
        ("id = '2'", {"id": "9"}, "id.references"),
        ("id = '2'", {"amount": "500"}, "small"),
        ("id = '3'", {"amount": "-2"}, "amount.range"),
        ("id = '2'", {"status": "odder"}, "status.allowed"),
    ],
)
def test_a_corrected_value_faces_every_rule_that_reads_it(lab, where, values, broken):
    lab.write("references/known.csv", "id\n1\n2\n3\n")
    rules = (
        "referential_integrity: [{column: id, references: {table: known, column: id}}]\n"
        "rules: [{name: small, sql: amount < 100}]"
    )
    lab.contract(ORDERS + rules)
    lab.deliver(1, ["1,new,1", "2,odd,1", "3,new,-1"])
    lab.run()
    with pytest.raises(DqError, match=f"--set would break {broken}"):
        do(lab, decide_rows, "promote", where, values=values)
    assert lab.accepted() == [(1, 1)]


def test_a_promotion_is_judged_under_todays_contract_and_waives_row_by_row(lab):
    lab.contract(ORDERS.replace("min: 0", "max: 100"))
    lab.deliver(1, ["1,new,1", "2,odd,-5", "3,new,500", "4,odd,5"])
    lab.run()
    lab.contract(ORDERS.replace("min: 0", "min: 0, max: 100"))
    with pytest.raises(DqError, match=r"1 chosen row of .* would also fail amount\.range"):
        do(lab, decide_rows, "promote", "true")
    do(lab, decide_rows, "promote", "id <> '2'")
    assert lab.accepted() == [(1, 1), (1, 3), (1, 4)]
    lab.contract(ORDERS.replace("min: 0", "max: 2"))
    lab.run(1)
    assert lab.accepted() == [(1, 1), (1, 3)]


@pytest.mark.slow
def test_a_decision_lasts_while_its_own_file_is_unchanged(lab):
    lab.contract(UNLISTED)
    first = lab.write(f"landing/orders/{day(1)}/b.csv", f"{HEADER}\n1,new,1\n2,odd,1\n")
    lab.run()
    do(lab, decide_rows, "promote", "true")
    lab.write(f"landing/orders/{day(1)}/a.csv", f"{HEADER}\n3,new,1\n4,odd,1\n")
    lab.run()
    assert (lab.accepted(), lab.sql("SELECT in_force FROM decisions")) == ([(1, 1), (1, 2), (1, 3)], [(True,)])
    first.write_text(f"{HEADER}\n1,new,1\n2,odd,2\n")
    lab.run()
    assert (lab.accepted(), lab.sql("SELECT in_force FROM decisions")) == ([(1, 1), (1, 3)], [(False,)])


def test_a_corrected_row_is_compared_with_its_copies_as_delivered(lab):
    lab.deliver(1, ["1,new,1", "2,new,twelve", "2,new,twelve"])
    lab.deliver(2, ["2,new,twelve", "3,new,1"])
    lab.run()
    do(lab, decide_rows, "promote", f"_day = '{day(1)}'", values={"amount": "12"})
    assert [astuple(report.counts) for report in lab.status()] == [(3, 2, 1, 0, 0, 0), (2, 1, 1, 0, 0, 0)]
    assert [finding(report, "duplicate_conflict").outcome for report in lab.status()] == ["passed"] * 2


@pytest.mark.slow
def test_a_promotion_of_several_days_is_one_commit_or_none(lab, monkeypatch):
    for number in (1, 2):
        lab.deliver(number, [f"{number},new,1", f"{number + 10},odd,1"])
    lab.run()
    with lab.gate() as gate, monkeypatch.context() as patch:
        real = gate.intake.submission

        def die_on_the_second_day(lineage, which, *rest):
            if which == day(2):
                raise KeyboardInterrupt
            return real(lineage, which, *rest)

        patch.setattr(gate.intake, "submission", die_on_the_second_day)
        with pytest.raises(KeyboardInterrupt):
            decide_rows(gate, "promote", "true", "checked")
    assert (lab.accepted(), lab.sql("FROM decisions")) == ([(1, 1), (2, 2)], [])
    do(lab, decide_rows, "promote", "true")
    entries = json.loads(lab.dq("history", "orders", "--json").stdout)
    assert [(entry["kind"], entry["commit"]) for entry in entries] == [
        ("run", 1),
        ("run", 2),
        ("promote", 3),
        ("promote", 3),
    ]
    assert [(file["name"], len(file["sha256"])) for file in entries[0]["files"]] == [("part-0.csv", 64)]


@pytest.mark.storage
def test_a_reason_that_is_not_utf8_is_stored_as_text(lab):
    lab.deliver(1, orders(1), claim=2)
    assert failed(lab.run()[0]) == {"manifest": "hold"}
    with lab.gate() as gate:
        repair.release(gate, day(1), "caf\udce9\0", who="\udcff")
    assert lab.sql("SELECT who, reason FROM decisions") == [("\\xff", "caf\\xe9\\x00")]
