"""In a feed of updates, a group is its current rows, and a version that deletes says nothing about values."""

import pytest

from tests.lab import day, failed

LINES = """
name: lines
columns: {id: integer, v: integer, order_id: integer, amount: number, gone: boolean}
updates: {key: id, version: v, deleted: gone}
volume: none
reconcile: [{name: adds_up, by: order_id, sql: sum(amount), equals: {table: orders, column: total}}]
"""
ORDERS = """
name: orders
columns: {order_id: integer, v: integer, total: number}
updates: {key: order_id, version: v}
volume: none
"""


def lines(lab, number, *rows):
    lab.deliver(number, rows, "lines", "id,v,order_id,amount,gone")
    return lab.run(number, feed="lines")[0]


def orders(lab, number, *rows):
    lab.deliver(number, rows, "orders", "order_id,v,total")
    lab.run(number)


def current(lab):
    return dict(lab.sql("SELECT id, amount FROM current_lines"))


@pytest.fixture
def shop(lab):
    lab.contract(ORDERS)
    lab.contract(LINES, "lines")
    orders(lab, 1, "1,1,10", "2,1,7")
    lines(lab, 1, "1,1,1,4,", "2,1,1,6,", "3,1,2,7,")
    return lab


@pytest.mark.parametrize(
    ("total", "rows", "amounts", "quarantined"),
    [
        (11, ["1,2,1,5,"], {1: 5, 2: 6, 3: 7}, 0),
        (11, ["1,3,1,5,", "1,2,1,9,"], {1: 5, 2: 6, 3: 7}, 0),
        (5, ["1,2,1,5,", "2,2,,,true"], {1: 5, 3: 7}, 0),
        (17, ["3,2,1,7,"], {1: 4, 2: 6, 3: 7}, 0),
        (99, ["1,0,1,3,", "4,1,9,1,", "4,2,,,true"], {1: 4, 2: 6, 3: 7}, 0),
        (5, ["1,3,1,5,", "1,2,1,9,", "3,2,2,7,"], {1: 4, 2: 6, 3: 7}, 2),
    ],
    ids=["alone", "twice", "beside a deletion", "moved", "never current", "wrong"],
)
def test_a_line_adds_up_with_the_current_lines_of_earlier_days(shop, total, rows, amounts, quarantined):
    orders(shop, 2, f"1,2,{total}")
    assert (lines(shop, 2, *rows).counts.quarantined, current(shop)) == (quarantined, amounts)


@pytest.mark.slow
def test_a_change_of_an_earlier_day_or_of_the_total_reaches_the_later_line(shop):
    orders(shop, 3, "1,2,12")
    assert lines(shop, 3, "1,2,1,5,", "3,2,2,7,").counts.quarantined == 1
    lines(shop, 2, "2,2,1,7,", "1,5,,,true", "5,1,1,3,")
    assert current(shop) == {2: 7, 5: 3, 3: 7}
    lines(shop, 2, "2,2,1,7,", "1,-1,1,0,", "5,1,1,-1,")
    assert current(shop) == {1: 4, 2: 7, 5: -1, 3: 7}
    orders(shop, 3, "1,2,11")
    lines(shop, 4, "3,3,2,7,")
    assert current(shop) == {1: 5, 2: 7, 5: -1, 3: 7}
    assert shop.sql("SELECT count(*) FROM quarantined_lines") == [(0,)]


@pytest.mark.parametrize("live", [0, 25])
def test_a_day_of_deletions_is_not_held_for_its_empty_values(lab, live):
    lab.contract(LINES.partition("reconcile")[0].replace("volume: none", "shares: [order_id]"), "lines")

    def rows(number, count):
        return [f"{100 * number + at},1,{at % 2},{10 + (at * number) % 37},false" for at in range(count)]

    for number in (1, 8, 15):
        lines(lab, number, *rows(number, 60))
    last = lines(lab, 22, *rows(22, live), *(f"{100 + at},2,,,true" for at in range(60 - live)))
    assert (last.day, failed(last), len(current(lab))) == (day(22), {}, 120 + 2 * live)
