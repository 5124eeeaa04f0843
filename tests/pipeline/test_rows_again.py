"""Exports that reach back, under a contract with neither a key nor an `event_time`."""

import pytest

from tests.lab import day, failed, finding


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
