"""Feeds that look like another kind than they are. A wrong key, version or deletion would lose their rows."""

from datetime import timedelta
from random import Random

import pytest

from tests.authoring.feeds import FIRST
from tests.authoring.test_init_history import deliver, inferred


def at(number, n, hours=0):
    return f"{FIRST + timedelta(number)} {8 + hours:02}:{n % 60:02}:{n * 7 % 60:02}"


def infer(root, make, days=5):
    for number in range(days):
        deliver(root, number, [{name: str(value) for name, value in row.items()} for row in make(number)])
    return inferred(root)


def with_changes(new, changed):
    """Thirty new rows a day, and a third of the last day's again."""
    return lambda d: [new(d, n) for n in range(30)] + [new(d - 1, n) | changed(d, n) for n in range(0, 30 * (d > 0), 3)]


def test_del_is_no_deletion_unless_it_is_an_operation_or_a_flag(tmp_path):
    def new(d, n):
        row = {"parcel_id": 100 * d + n + 1, "origin": ["DEL", "BOM"][n % 2], "status": "NEW", "del_date": ""}
        return row | {"updated_at": at(d, n)}

    delivered = with_changes(new, lambda d, n: {"status": "DEL", "del_date": FIRST, "updated_at": at(d, n)})
    assert infer(tmp_path, delivered)[0].updates.deleted is None
    flagged = with_changes(
        lambda d, n: new(d, n) | {"del_flag": "N"}, lambda d, n: {"del_flag": "Y", "updated_at": at(d, n)}
    )
    contract, doubts = infer(tmp_path, flagged)
    assert (contract.updates.deleted, "as 40 of the samples' do" in doubts) == ("del_flag", True)


def test_a_date_that_may_be_moved_forward_is_no_version(tmp_path):
    def new(d, n):
        return {"shipment_id": 100 * d + n + 1, "tonnes": n, "eta": at(d + 9, n)}

    contract, _ = infer(tmp_path, with_changes(new, lambda d, n: {"eta": at(d + (5 if n % 2 else 12), n)}))
    assert contract.updates is None


def test_further_payments_are_no_versions(tmp_path):
    def new(d, n):
        return {"invoice_no": 100 * d + n + 1, "paid_at": at(d, n), "amount": n + 0.5}

    contract, doubts = infer(tmp_path, with_changes(new, lambda d, n: {"paid_at": at(d, n), "amount": 99.25}))
    assert contract.deduplicate.key == ["invoice_no", "paid_at"]
    assert "`updates: {key: [invoice_no], version: paid_at}`" in doubts


def numbered(d):
    rows = [{"sold_at": at(past, n), "till": n % 3} for past in (d - 1, d) for n in range(22 + past % 3)]
    return [{"Sr No": n} | row for n, row in enumerate(rows, 1)]


def seats(d):
    return [
        {"booking_ref": f"BK{d}{n:04}", "booked_at": at(d, n), "price": 12.5}
        for n in range(20)
        for _ in range(1 + n % 3)
    ]


def loads(d):
    orders = [(n, {"order_no": f"SO{d}{n:04}", "ordered_at": at(d, n)}) for n in range(24)]
    return [row | {"loaded_at": at(d, n, 1 + 3 * load)} for n, row in orders for load in range(1 + (n % 6 == 0))]


def lunches(d):
    return [{"badge_no": f"S{1000 + n}", "form": n % 4} for n in Random(d).sample(range(200), 40)]


@pytest.mark.parametrize("make", [numbered, seats, loads, lunches])
def test_no_key_is_invented(tmp_path, make):
    contract, _ = infer(tmp_path, make)
    assert (contract.key, contract.arrival_time) == ([], None)


def open_tickets(d):
    """Each stays for five days, and changes on two days in three."""
    changed = {n: d - ((d + n) % 3 == 0) for n in range(10 * d, 10 * d + 50)}
    return [{"ticket_id": 500 + n, "updated_at": at(when, n)} for n, when in changed.items() if n % 10 or d < 3]


def changed_stock(d):
    return [{"sku": f"SKU{n:04}", "left": n + d, "updated_at": at(d, n)} for n in range(60) if (n + d) % 15]


def revenues(d):
    day = FIRST + timedelta(d)
    return [{"date": day, "store_id": f"ST{n:03}", "rev": 900 + n * d % 97} for n in Random(d).sample(range(150), 80)]


@pytest.mark.parametrize(
    ("make", "kind", "key"),
    [
        (open_tickets, "snapshots", ["ticket_id"]),
        (changed_stock, "updates", ["sku"]),
        (revenues, "deduplicate", ["store_id", "date"]),
    ],
)
def test_keys_that_come_on_most_days(tmp_path, make, kind, key):
    assert getattr(infer(tmp_path, make, days=6)[0], kind).key == key


def test_one_days_payments_are_accepted_once(tmp_path):
    contract, _ = infer(
        tmp_path, lambda d: [{"payment_id": n, "on": FIRST, "amount": n % 7} for n in range(30)], days=1
    )
    assert (contract.key, contract.lookback_days) == (["payment_id"], None)


def statement(d):
    days = [FIRST + timedelta(past) for past in range(d - 3, d + 1)]
    return [{"date": day, "payee": f"Shop {n}", "amount": day.day + n / 4} for day in days for n in range(5)]


def receipts(d):
    return [{"receipt_no": 100 * d + n + 1, "item": f"item {n % 4}", "price": 2.5} for n in range(25)]


def baskets(item):
    def make(d):
        lines = ((n, code) for n in range(30) for code in Random(100 * d + n).sample(range(12), 3))
        return [{"transaction_id": 100 * d + n + 1, item: f"X{code}", "price": code + 0.5} for n, code in lines]

    return make


@pytest.mark.parametrize("item", ["item", "product_id"])
def test_sales_from_a_short_menu_have_no_key(tmp_path, item):
    def make(d):
        draw = Random(d).randrange
        sales = ((draw(4), ["card", "cash"][draw(2)]) for _ in range(60))
        return [{"date": FIRST + timedelta(d), item: f"X{n}", "price": n + 0.5, "paid_by": way} for n, way in sales]

    assert not infer(tmp_path, make)[0].key


@pytest.mark.parametrize("make", [statement, receipts, baskets("item"), baskets("dish")])
def test_equal_lines_are_not_dropped_under_a_key_that_is_not_proven(tmp_path, make):
    assert infer(tmp_path, make)[0].deduplicate.within_file == "quarantine"


def test_orders_that_are_often_sent_twice_keep_their_key(tmp_path):
    def make(d):
        return [{"order_id": 100 * d + n % 24 + 1, "ordered_at": at(d, n % 24), "amount": 2.5} for n in range(36)]

    assert infer(tmp_path, make)[0].key == ["order_id"]


def test_one_days_balances_are_published_whole_with_a_question(tmp_path):
    contract, doubts = infer(
        tmp_path, lambda d: [{"loan_id": n, "on": FIRST, "amount": n % 7} for n in range(30)], days=1
    )
    assert (contract.lookback_days, "remove `lookback_days: 0`" in doubts) == (0, True)


def test_headings_among_the_rows_are_named(tmp_path):
    def make(d):
        rows = ({"item": f"Item {n}", "sku": f"S{n}", "amount": n + d} for n in range(12))
        return [row | {"sku": "", "amount": ""} if n % 6 == 0 else row for n, row in enumerate(rows)]

    contract, doubts = infer(tmp_path, make)
    assert (contract.columns["amount"].nullable, contract.delivery.ignore_lines) == (False, [])
    assert "10 lines have only their `item` and seem to be headings, so they are quarantined" in doubts
