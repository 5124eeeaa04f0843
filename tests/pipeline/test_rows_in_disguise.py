"""Rows that come a second time, or take the place of others, where no key shows it. Sound look-alikes pass."""

import random
import uuid

import pytest

from tests.lab import day, failed

HEADER = "at,customer,qty,amount"
COLUMNS = "at: datetime, customer: string, qty: integer, amount: number"


def sales(number, batch=0, rows=60):
    draw = random.Random(100 * number + batch)
    seconds = sorted(draw.sample([s for s in range(8 * 3600, 20 * 3600) if s % 60], rows))
    times = (f"{day(number)} {s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds)
    return [[at, f"C{draw.randrange(900)}", draw.randint(1, 5), draw.randrange(500, 40000) / 100] for at in times]


def repriced(rows):
    return [[*row[:-1], row[-1] + 10] for row in rows]


def reversed_(rows):
    return [[*row[:-1], -row[-1]] for row in rows]


def feed(lab, columns=COLUMNS, more="event_time: at"):
    lab.contract(f"name: orders\nvolume: none\ndelivery: {{manifest: none}}\ncolumns: {{{columns}}}\n{more}")


def send(lab, number, rows, name="a.csv", header=HEADER):
    lines = [header, *(",".join(map(str, row)) for row in rows), ""]
    lab.write(f"landing/orders/{day(number)}/{name}", "\n".join(lines))
    return failed(*lab.run(number))


@pytest.fixture(autouse=True)
def no_wait(monkeypatch):
    monkeypatch.setattr("dq_assets.sources.landing.QUIET_SECONDS", 0)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (sales(1, batch=1, rows=55), {"manifest": "hold"}),
        (repriced(sales(1)), {}),
        (sales(1)[5:] + sales(1, batch=1, rows=20), {}),
        ([[at, "X", *rest] for at, _, *rest in repriced(sales(1))], {}),
    ],
    ids=["another batch", "repriced", "amended", "repriced and relabelled"],
)
def test_a_file_that_is_overwritten(lab, second, expected):
    feed(lab)
    assert (send(lab, 1, sales(1)), send(lab, 1, second)) == ({}, expected)


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (repriced(sales(1)[3:15]), {"repeated": "hold"}),
        (repriced(sales(1)[3:4]), {"repeated": "hold"}),
        (sales(1, batch=1, rows=12), {}),
        (reversed_(sales(1)[3:4]), {}),
    ],
    ids=["twelve corrected", "one corrected", "late", "a reversal"],
)
def test_yesterdays_rows_in_todays_file(lab, extra, expected):
    feed(lab)
    assert (send(lab, 1, sales(1)), send(lab, 2, extra + sales(2))) == ({}, expected)


@pytest.mark.parametrize(
    ("later", "expected"),
    [(repriced(sales(1)[7:8]), {"overlap": "hold"}), (sales(1, batch=1, rows=1), {}), (reversed_(sales(1)[7:8]), {})],
)
def test_a_later_file_of_one_row(lab, later, expected):
    feed(lab)
    assert (send(lab, 1, sales(1)), send(lab, 1, later, "b.csv")) == ({}, expected)


def from_a_menu(batch, stores=("Leeds", "York", "Hull"), rows=90):
    draw = random.Random(batch)
    items = ((draw.choice(stores), draw.randrange(8), draw.choice([1, 1, 2])) for _ in range(rows))
    return [[day(1), store, f"item {item}", qty, 2.5 + item] for store, item, qty in items]


def test_one_stores_sales_again_with_other_prices(lab):
    header = "on,store,item,qty,price"
    feed(lab, "'on': date, store: string, item: string, qty: integer, price: number", "")
    assert send(lab, 1, from_a_menu(0), header=header) == {}
    again = repriced(row for row in from_a_menu(0) if row[1] == "Hull")
    assert send(lab, 1, again, "b.csv", header) == {"overlap": "hold"}


def test_sales_from_a_menu_that_are_repriced_and_gain_late_rows(lab):
    header = "on,store,item,qty,price"
    feed(lab, "'on': date, store: string, item: string, qty: integer, price: number", "")
    assert send(lab, 1, from_a_menu(0, rows=1000), header=header) == {}
    assert send(lab, 1, repriced(from_a_menu(0, rows=1150)), header=header) == {}


@pytest.mark.parametrize("sensors", [range(10), [0, 0, 0, 1, 1, 1, 2, 3, 4, 5]], ids=["equal rates", "two rates"])
def test_parts_that_have_as_many_readings_of_each_sensor(lab, sensors):
    feed(lab, "'on': date, sensor: string, value: number", "")
    for part in range(2):
        rows = [[day(1), f"S{sensors[at % 10]}", 100 * part + at + 0.5] for at in range(60)]
        assert send(lab, 1, rows, f"{part}.csv", "on,sensor,value") == {}


@pytest.mark.parametrize(
    ("extra", "expected"), [(sales(1)[-10:], {"repeated": "hold"}), (sales(1, batch=1, rows=10), {})]
)
def test_rows_again_under_ids_that_each_export_makes_anew(lab, extra, expected):
    def with_ids(rows, seed):
        draw = random.Random(seed)
        return [[uuid.UUID(int=draw.getrandbits(128)), *row] for row in rows]

    feed(lab, f"id: string, {COLUMNS}", "event_time: at\ndeduplicate: {key: id}")
    assert send(lab, 1, with_ids(sales(1), 1), header=f"id,{HEADER}") == {}
    assert send(lab, 2, with_ids(extra + sales(2), 2), header=f"id,{HEADER}") == expected


def test_a_further_attempt_with_an_id_of_its_own_is_no_repeat(lab):
    feed(lab, f"id: integer, attempt: integer, {COLUMNS}", "event_time: at\ndeduplicate: {key: id}")
    days = [[(1, row) for row in sales(1)], [*((2, row) for row in sales(1)[-8:]), *((1, row) for row in sales(2))]]
    for number, rows in enumerate(days, 1):
        numbered = [[1000 * number + at, attempt, *row] for at, (attempt, row) in enumerate(rows)]
        assert send(lab, number, numbered, header=f"id,attempt,{HEADER}") == {}


@pytest.mark.parametrize("rows", [slice(8), slice(90), slice(-90, None)])
@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("b.csv", "a.csv")])
def test_sales_from_a_menu_that_come_again_as_one_end_of_the_whole_day(lab, rows, names):
    header, whole = "on,store,item,qty,price", from_a_menu(0, rows=1000)
    feed(lab, "'on': date, store: string, item: string, qty: integer, price: number", "")
    assert send(lab, 1, whole[rows], names[0], header) == {}
    assert send(lab, 1, whole, names[1], header) == {"overlap": "hold"}


def test_parts_that_only_start_alike(lab):
    header, sold = "on,store,item,qty,price", from_a_menu(0, rows=1000)
    feed(lab, "'on': date, store: string, item: string, qty: integer, price: number", "")
    parts = [sold[:1] * 6, sold[:1] * 9 + sold[100:400], sold[:1] * 9 + sold[400:]]
    assert [send(lab, 1, part, f"{at}.csv", header) for at, part in enumerate(parts)] == [{}] * 3


@pytest.mark.parametrize(("rows", "expected"), [(slice(930), {"overlap": "hold"}), (slice(1000, 1930), {})])
def test_sorted_sales_from_a_menu_that_come_again_with_a_few_more(lab, rows, expected):
    header, sold = "on,store,item,qty,price", from_a_menu(0, rows=2000)
    feed(lab, "'on': date, store: string, item: string, qty: integer, price: number", "")
    assert send(lab, 1, sorted(sold[rows]), "a.csv", header) == {}
    assert send(lab, 1, sorted(sold[:1000]), "b.csv", header) == expected
