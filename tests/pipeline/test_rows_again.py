"""Exports that reach back over earlier days, where no key tells the gate so."""

import pytest

from tests.lab import ORDERS, day, failed, finding, orders


def sales(first, last):
    """Twelve a day, each with its own number, time and amount."""
    return [
        (100 * past + at, f"{day(past)} {at + 8:02}:00:00", at) for past in range(first, last + 1) for at in range(12)
    ]


def members(number, oldest):
    """A whole table, in which two rows change each day and one is added."""
    rows = [(at, f"{day(oldest + at)} 09:00:00", number if at % 20 == number % 20 else 0) for at in range(40)]
    return rows + [(40 + past, f"{day(past)} 09:00:00", 0) for past in range(9, number + 1)]


def changed(number):
    """The same, with the time of each row's last change."""
    last = {at: next((past for past in (9, 10, 11) if past <= number and at % 20 == past), -at % 9) for at in range(40)}
    return [(at, f"{day(past)} 09:{at:02}:00", past) for at, past in last.items()]


def judged(lab, rows, columns):
    names = list(columns)
    lab.contract(f"name: orders\ncolumns: { {n: kind for n, kind in columns.items() if kind} }\nvolume: none\n")
    for number in (10, 11):
        lines = [
            ",".join(
                str(value)[: 10 if columns[n] == "date" else None]
                for n, value in zip(names, row, strict=True)
                if columns[n]
            )
            for row in rows(number)
        ]
        lab.deliver(number, lines, header=",".join(filter(columns.get, names)))
    return lab.run()[1]


def timed(name="at", kind="datetime"):
    return {"id": None, name: kind, "amount": "integer"}


def numbered(name="order_id"):
    return {name: "integer", "at": None, "amount": "integer"}


@pytest.mark.parametrize(
    ("rows", "columns", "again"),
    [
        (lambda n: sales(n - 2, n), timed(), 24),
        (lambda n: sales(n - 2, n), timed(kind="date"), 24),
        (lambda n: sales(n - 2, n), timed("updated_at"), 24),
        (lambda n: sales(n - 2, n), numbered(), 24),
        (lambda n: sales(1, n), timed(), 120),
        (lambda n: sales(n - 90, n), timed(), 1080),
        (lambda n: sales(-90, n), timed(), 1212),
        (lambda n: sales(n - 1, n)[11:], timed("updated_at"), 1),
        (lambda n: sales(n - 1, n)[11:], numbered(), 1),
        (lambda n: sales(10, 10)[n - 10 :], timed(), 11),
    ],
    ids=[
        "three days",
        "three dates",
        "three days of changes",
        "three days of ids",
        "month to date",
        "ninety days",
        "all so far",
        "from the last time on",
        "from the last id on",
        "most of yesterday",
    ],
)
def test_no_event_is_published_twice(lab, rows, columns, again):
    report = judged(lab, rows, columns)
    assert failed(report)["repeated"] == "hold"
    assert f"The day repeats {again:,} of " in finding(report, "repeated").message
    assert lab.sql("SELECT _day, count(*) FROM accepted_orders GROUP BY 1") == [(day(10), len(rows(10)))]


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (lambda n: sales(n, n), timed()),
        (lambda n: sales(n, n), numbered()),
        (lambda n: members(n, -400), timed("joined")),
        (lambda n: members(n, -400), numbered("id")),
        (changed, timed("updated_at")),
        (lambda n: [(at, "", (at * n) % 3) for at in range(30 - n)], numbered("ticket_no")),
        (lambda n: [(at + 10 * n, "", 1) for at in range(20)], numbered("product_id")),
    ],
    ids=["new times", "new ids", "a table", "a table by id", "a table's changes", "a till's tickets", "products sold"],
)
def test_rows_that_rightly_come_again_are_published(lab, rows, columns):
    assert failed(judged(lab, rows, columns)) == {}
    assert lab.sql("SELECT count(*) FROM accepted_orders") == [(len(rows(10)) + len(rows(11)),)]


@pytest.mark.parametrize("stamp", ["batch_id", "no"])
def test_a_batch_or_a_rows_number_hides_no_repeat(lab, stamp):
    lab.contract(f"name: orders\ncolumns: {{{stamp}: integer, at: datetime}}\nevent_time: at\n")
    for number, rows in [(10, sales(10, 10)), (11, sales(10, 11)[10:])]:
        lines = [f"{number if stamp == 'batch_id' else line},{at}" for line, (_, at, _) in enumerate(rows, 1)]
        lab.deliver(number, lines, header=f"{stamp},at")
    assert "The day repeats 2 of 14 rows" in finding(lab.run()[1], "repeated").message


@pytest.mark.parametrize(("late", "failures"), [([3, 4], {"repeated": "hold"}), ([3, 4, 77, 78], {})])
def test_a_few_rows_with_only_a_date_are_held_if_all_of_them_came_before(lab, late, failures):
    lab.contract("name: orders\ncolumns: {on: date, amount: integer}\nevent_time: 'on'\n")
    for number, before in [(10, []), (11, late)]:
        lines = [f"{day(10)},{n}" for n in before] + [f"{day(number)},{n}" for n in range(20)]
        lab.deliver(number, lines, header="on,amount")
    assert [failed(report) for report in lab.run()] == [{}, failures]


def test_rows_without_their_key_are_not_published_twice(lab):
    lab.contract("name: orders\ncolumns: {id: integer, on: date}\ndeduplicate: {key: [id]}\n")
    for number in (10, 11):
        lines = [f"{id},{day(past)}" for past in (number - 1, number) for id in (past, "")]
        lab.deliver(number, lines, header="id,on")
    assert "repeats 1 of 4 rows (25.0%) that have no id" in finding(lab.run()[1], "repeated").message
    assert lab.accepted() == [(10, 9), (10, 10), (10, None), (10, None)]


def test_an_equal_line_can_be_quarantined_while_another_days_is_dropped(lab):
    lab.contract(ORDERS.replace("{key: [id]}", "{key: [id], within_file: quarantine}"))
    lab.deliver(1, orders(1, 2, 2))
    lab.deliver(2, orders(2, 3))
    first, second = lab.run()
    assert "remove `deduplicate.within_file`" in finding(first, "duplicate_conflict").message
    assert [(r.counts.duplicates, r.counts.quarantined) for r in (first, second)] == [(0, 1), (1, 0)]
    assert lab.accepted() == [(1, 1), (1, 2), (2, 3)]


@pytest.mark.parametrize(
    ("rows", "is_held"),
    [
        (lambda number: sales(number, number), False),
        (lambda number: members(number, -400), False),
        (lambda number: sales(number - 1, number)[11:], True),
        (lambda number: sales(number - 12, number), True),
        (lambda number: sales(10, 10), True),
    ],
    ids=["events", "snapshots", "a retried row", "a window", "the same file"],
)
def test_a_contract_from_one_day_asks_before_it_publishes_a_row_twice(lab, rows, is_held):
    text = "name: orders\ncolumns: {id: integer, at: datetime, amount: integer}\nvolume: none\ndeduplicate: "
    lab.contract(text + "{key: [id], lookback_days: 0, ask_if_resent: true}")
    for number in (10, 11):
        lab.deliver(number, [",".join(map(str, row)) for row in rows(number)], header="id,at,amount")
    second, days = lab.run()[1], (10,) if is_held else (10, 11)
    assert lab.accepted() == sorted((number, row[0]) for number in days for row in rows(number))
    assert ("`ask_if_resent`" in finding(second, "repeated").message) == is_held


def keyless(lab, more="", **columns):
    columns = {"at": "datetime", "item": "string", "amount": "integer"} | columns
    lab.contract(f"name: orders\ncolumns: {columns}\nvolume: none\n{more}")

    def deliver(number, rows):
        lab.deliver(number, [",".join(map(str, row)) for row in rows], header=",".join(columns))
        return lab.run()[0]

    return deliver


def bought(number, count=30):
    return [(f"{day(number)} 08:{at:02}:00", f"item {at}", 100 * number + at) for at in range(count)]


def amounts(lab):
    return [amount for (amount,) in lab.sql("SELECT amount FROM accepted_orders ORDER BY 1")]


def test_a_day_made_whole_waits_until_the_later_one_gives_its_rows_up(lab):
    deliver, every = keyless(lab), [row[2] for row in bought(1) + bought(2)]
    deliver(1, bought(1)[:-3])
    deliver(2, bought(1)[-3:] + bought(2))
    assert f"{day(2)} has already published 3 of 30 rows" in finding(deliver(1, bought(1)), "repeated").message
    assert amounts(lab) == every
    deliver(2, bought(2)[::-1])
    assert ([report.verdict for report in lab.status()[:2]], amounts(lab)) == (["accepted"] * 2, every)


def test_a_file_that_starts_over_is_held_and_one_with_repeated_lines_is_not(lab):
    deliver = keyless(lab)
    assert "has 25 rows from line 2 on again" in finding(deliver(1, bought(1, 25) + bought(1)), "repeated").message
    assert (failed(deliver(1, sorted(bought(1) * 2))), amounts(lab)) == ({}, sorted([*range(100, 130)] * 2))


def test_rows_that_come_again_with_another_status_hold_and_late_ones_do_not(lab):
    deliver = keyless(lab, status="string")
    deliver(1, [(*row, "pending") for row in bought(1)])
    posted = [(*row, "posted") for row in bought(1)[-6:] + bought(2)]
    assert "with another status" in finding(deliver(2, posted), "repeated").message
    assert failed(deliver(2, [(at, item, amount + 50, status) for at, item, amount, status in posted])) == {}


@pytest.mark.parametrize("changed", [1, 6])
def test_a_status_need_not_be_named_so_beside_a_time_to_the_second(lab, changed):
    deliver = keyless(lab, column_4="string")
    days = [[(f"{day(n)} 10:{at:02}:07", "tea", 100 * n + at, "pending") for at in range(30)] for n in (1, 2)]
    deliver(1, days[0])
    posted = [(*row[:3], "posted") for row in days[0][:changed]]
    assert "with another column_4" in finding(deliver(2, posted + days[1]), "repeated").message


def test_a_rows_number_in_the_key_hides_no_resent_row(lab):
    deliver = keyless(lab, "deduplicate: {key: [n, at]}", n="integer")
    reports = [
        deliver(number, [(*row, n) for n, row in enumerate(rows, 1)])
        for number, rows in [(1, bought(1)), (2, bought(1)[-2:] + bought(2)), (3, bought(3))]
    ]
    assert list(map(failed, reports)) == [{}, {"repeated": "hold"}, {}]
