"""Stored rows under a contract that has changed."""

import pytest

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
