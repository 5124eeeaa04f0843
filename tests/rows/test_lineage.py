"""Stored rows under a contract that has changed."""

import pytest

from dq_assets.pipeline import repair
from tests.lab import day


def judge(lab, number, columns, header, *lines):
    lab.contract(f"name: orders\ndelivery: {{null_values: [NA]}}\ncolumns: {{{columns}}}\nvolume: none")
    lab.deliver(number, lines, header=header)
    (report,) = lab.run()
    return report


@pytest.mark.parametrize(
    ("before", "old", "after", "new", "shown"),
    [
        ("string", "plain words", "json", "[1]", ["plain words", "[1]"]),
        ("integer", "9000000000000", "decimal(38,30)", "1", ["9000000000000", "1"]),
        ("decimal(38,2)", "1.25", "decimal(38,0)", "2", ["1.25", "2"]),
        ("decimal(4,2)", "1.25", "integer", "2", ["1.25", "2.00"]),
        ("number", "NA", "string", "x", [None, "x"]),
        ("number", "1.5", "integer", "2", ["1.5", "2.0"]),
    ],
)
def test_no_published_value_changes_with_its_type(lab, before, old, after, new, shown):
    judge(lab, 1, f"k: string, v: '{before}'", "k,v", f"a,{old}")
    judge(lab, 2, f"k: string, v: '{after}'", "k,v", f"b,{new}")
    assert [value for (value,) in lab.sql("SELECT v::VARCHAR FROM accepted_orders ORDER BY _day")] == shown


def keyed(lab, number, name, column, *ids):
    lab.contract(f"name: orders\ncolumns: {{{name}: {column}}}\ndeduplicate: {{key: [{name}]}}\nvolume: none")
    lab.deliver(number, ids, header=name)
    lab.run()
    return [
        line for (line,) in lab.sql(f"SELECT _line - 2 FROM duplicates_orders WHERE _day = '{day(number)}' ORDER BY 1")
    ]


def test_a_key_that_became_an_integer_matches_only_what_was_one(lab):
    keyed(lab, 1, "id", "string", "12.1", "1_0", "007")
    assert keyed(lab, 2, "id", "integer", "12", "10", "7") == [2]


def test_a_column_keeps_its_past_when_respelled_and_when_its_alias_goes(lab):
    keyed(lab, 1, "Order ID", "integer", "1")
    assert keyed(lab, 2, "order_id", "integer", "1", "2") == [0]
    assert keyed(lab, 3, "oid", "{type: integer, aliases: [order_id]}", "2", "3") == [0]
    assert keyed(lab, 4, "oid", "integer", "1", "2", "3", "4") == [0, 1, 2]
    assert lab.sql("SELECT oid FROM accepted_orders ORDER BY _day") == [(1,), (2,), (3,), (4,)]


@pytest.mark.parametrize("last", ["cost: integer, amount: integer", "amount: integer"])
def test_a_new_column_is_not_the_past_of_one_that_had_its_name_as_an_alias(lab, last):
    judge(lab, 1, "cost: {type: integer, aliases: [amount]}", "cost", "1")
    judge(lab, 2, "cost: integer, amount: integer", "cost,amount", "2,20")
    judge(lab, 3, last, "cost,amount", "3,30")
    assert lab.sql("SELECT amount FROM accepted_orders ORDER BY _day") == [(None,), (20,), (30,)]


def test_a_name_that_is_used_again_after_a_rename_starts_empty(lab):
    judge(lab, 1, "amount: integer", "amount", "1")
    judge(lab, 2, "cost: {type: integer, aliases: [amount]}", "amount", "2")
    judge(lab, 3, "cost: integer, amount: integer", "cost,amount", "3,30")
    assert lab.sql("SELECT cost, amount FROM accepted_orders ORDER BY _day") == [(1, None), (2, None), (3, 30)]


@pytest.mark.parametrize(
    ("old", "new", "kind", "shown"),
    [
        ("9007199254740992", "0.1", "DOUBLE", ["9007199254740992.0", "0.1"]),
        ("9007199254740993", "0.1", "DECIMAL(38,19)", [f"9007199254740993.{'0' * 19}", f"0.1{'0' * 18}"]),
        ("-9007199254740993", "1e-30", "VARCHAR", ["-9007199254740993", "1e-30"]),
    ],
)
def test_an_integer_that_became_a_number_keeps_every_digit(lab, old, new, kind, shown):
    judge(lab, 1, "v: integer", "v", old)
    judge(lab, 2, "v: number", "v", new)
    assert lab.sql("SELECT typeof(v), v::VARCHAR FROM accepted_orders ORDER BY _day") == [
        (kind, text) for text in shown
    ]


@pytest.mark.slow
def test_a_narrower_type_says_which_days_to_replay(lab):
    judge(lab, 1, "v: number", "v", "1.5")
    judge(lab, 2, "v: 'decimal(12,2)'", "v", "2.25")
    hint = (
        "orders: the views show v as number, not decimal(12,2), "
        f"because of 1 day stored under another type ({day(1)}): dq replay orders"
    )
    assert [hint in lab.dq(command).stdout for command in ("run", "status", "lint")] == [True] * 3
    with lab.gate() as gate:
        assert repair.days_to_replay(gate) == [day(1)]
        repair.replay(gate, day(1))
        assert repair.days_to_replay(gate) == []
    assert lab.sql("SELECT DISTINCT typeof(v) FROM accepted_orders") == [("DECIMAL(12,2)",)]
