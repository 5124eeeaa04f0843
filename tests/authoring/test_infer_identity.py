"""Columns that tell a feed's rows apart, and still are no key: a status, a quantity, an offset in a queue."""

from datetime import timedelta
from random import Random
from uuid import UUID

import pytest

from tests.authoring.feeds import FIRST, as_csv, dq, write
from tests.authoring.test_infer_kinds import at, infer
from tests.authoring.test_init_history import deliver, inferred, started


def order(d, n):
    row = {"order_id": 1_000 * d + n + 1, "created_at": at(d, n, n // 60), "amount": f"{d}{n}.25"}
    return row | {"status": "open"}


def orders_that_change(version, ties, rows=60):
    """Half of the last day's orders are paid, and `ties` of those are shipped within the same version."""

    def make(d):
        changes = [(n, "paid") for n in range(0, rows * (d > 0), 2)]
        changes += [(n, "shipped") for n, _ in changes[:ties]]
        changed = [order(d - 1, n) | {"status": status} | version(d, n, True) for n, status in changes]
        return changed + [order(d, n) | version(d, n, False) for n in range(rows)]

    return make


VERSIONS = {
    "updated_at": lambda d, n, changed: {"updated_at": at(d, n, n // 60 + changed)},
    "last_modified": lambda d, n, changed: {"last_modified": FIRST + timedelta(d)},
    "none": lambda d, n, changed: {},
    "null at first": lambda d, n, changed: {"updated_at": at(d, n) if changed else ""},
    "hex": lambda d, n, changed: {"rowversion": f"0x{2_000 * d + 2 * n + changed:016X}"},
    "rowversion": lambda d, n, changed: {"rowversion": 2_000 * d + 2 * n + changed},
}


@pytest.mark.parametrize("version", ["updated_at", "last_modified"])
@pytest.mark.parametrize(("ties", "rows"), [(1, 60), (4, 60), (30, 400)])
def test_a_status_is_no_part_of_the_key_where_versions_tie(tmp_path, version, ties, rows):
    contract, _ = infer(tmp_path, orders_that_change(VERSIONS[version], ties, rows))
    assert (contract.updates.key, contract.updates.version) == (["order_id"], [version])


def test_one_day_does_not_make_a_status_what_is_updated(tmp_path):
    contract, _ = infer(tmp_path, lambda d: orders_that_change(VERSIONS["updated_at"], 4, 400)(1), days=1)
    assert contract.updates is None


@pytest.mark.parametrize(
    ("name", "ties", "version"),
    [
        ("none", 0, "delivered_on"),
        ("none", 2, "delivered_on"),
        ("null at first", 0, "delivered_on"),
        ("hex", 0, "delivered_on"),
        ("rowversion", 0, "rowversion"),
    ],
)
def test_orders_that_change_are_updates_whatever_orders_them(tmp_path, name, ties, version):
    contract, doubts = infer(tmp_path, orders_that_change(VERSIONS[name], ties))
    assert (contract.updates.key, contract.updates.version) == (["order_id"], [version])
    assert "taken for updates" in doubts


@pytest.mark.slow
def test_each_order_is_current_once_with_its_last_status(tmp_path):
    infer(tmp_path, orders_that_change(VERSIONS["none"], 0), days=3)
    started(tmp_path)
    dq(tmp_path, "run")
    counted = dq(tmp_path, "sql", "--csv", "SELECT status, count(*) AS n FROM current_orders GROUP BY 1 ORDER BY 1")
    assert counted.stdout.split() == ["status,n", "open,120", "paid,60"]


def test_the_lines_of_an_order_are_no_versions_of_it(tmp_path):
    def make(d):
        orders = orders_that_change(VERSIONS["updated_at"], 0)(d)
        return [
            row | {"sku": f"K{(row['order_id'] + k) % 9}"} for row in orders for k in range(1 + row["order_id"] % 3)
        ]

    contract, _ = infer(tmp_path, make)
    assert contract.updates.key == ["order_id", "sku"]


@pytest.mark.parametrize(
    "further",
    [
        lambda d, n, k: {"description": f"Thing {n + k}", "ship_date": FIRST + timedelta(d)},
        lambda d, n, k: {"method": "card", "amount_paid": f"{d + k}.{n}"},
    ],
    ids=["shipments", "payments"],
)
def test_further_rows_of_an_order_are_no_versions_of_it(tmp_path, further):
    def make(d):
        rows = [(d, n, k) for n in range(60) for k in range(1 + (n % 30 == 1))] + [
            (d - 1, n, 2) for n in range(0, 60, 2)
        ]
        return [order(of, n) | further(d, n, k) for of, n, k in rows if of >= 0]

    assert infer(tmp_path, make)[0].updates is None


def test_files_that_mostly_have_changed_orders_are_no_snapshots(tmp_path):
    def make(d):
        earlier = Random(d).sample([(of, n) for of in range(d) for n in range(30)], min(30 * d, 50))
        return [order(d, n) for n in range(30)] + [order(*each) | {"status": f"step {d}"} for each in earlier]

    assert infer(tmp_path, make, days=8)[0].key == ["order_id", "delivered_on"]


def test_repayments_of_loans_are_neither_updates_nor_snapshots(tmp_path):
    def make(d):
        loans = Random(d).sample(range(150), 60)
        return [{"loan_id": f"L{n}", "principal": f"{n}00.50", "repayment": f"{d}.{n}"} for n in loans]

    assert infer(tmp_path, make, days=8)[0].key == []


def test_hours_on_a_ticket_add_up(tmp_path):
    def make(d):
        booked = [(d, n) for n in range(40)] + [(d - 1, n) for n in range(0, 40 * (d > 0), 3)]
        return [{"ticket_id": 100 * of + n, "work_date": FIRST + timedelta(d), "hours": n % 3} for of, n in booked]

    assert infer(tmp_path, make)[0].deduplicate.key == ["ticket_id", "work_date"]


def test_the_last_order_of_an_item_is_no_part_of_its_key(tmp_path):
    def make(d):
        sold = Random(d).choices(range(60), k=60)
        return [
            {"sku": f"K{k}", "on_hand": n * 37 % 11, "last_order_id": 100 * d + n // 2, "updated_at": at(d, n)}
            for n, k in enumerate(sold)
        ]

    assert infer(tmp_path, make, days=14)[0].updates.key == ["sku"]


@pytest.mark.parametrize(("copies", "key"), [(0, ["kafka_offset"]), (1, ["order_id", "amount"])])
def test_behind_an_offset_the_rows_id_sets_no_real_row_aside(tmp_path, copies, key):
    def make(d):
        rows = [order(d, n) for n in range(60)] + [order(d, 1) | {"amount": "-1.25"}] + [order(d, 2)] * copies
        return [{"kafka_offset": 100 * d + n} | row for n, row in enumerate(rows)]

    contract, doubts = infer(tmp_path, make)
    assert (contract.key, "In 5 rows, only kafka_offset" in doubts) == (key, bool(copies))


def test_an_id_that_is_used_afresh_names_no_update(tmp_path):
    def make(d):
        draw = Random(d)
        return [{"ticket_no": n, "amount": f"{draw.uniform(1, 90):.2f}"} for n in draw.sample(range(300), 60)]

    assert infer(tmp_path, make)[0].updates is None


@pytest.mark.parametrize("again", [0, 20, 5])
@pytest.mark.parametrize(
    "transport",
    [
        lambda n: {"kafka_offset": n},
        lambda n: {"partition": n % 3, "offset": n // 3},
        lambda n: {"_airbyte_raw_id": UUID(int=Random(n).getrandbits(128))},
        lambda n: {"delivery_id": UUID(int=Random(n).getrandbits(128))},
    ],
    ids=["kafka", "partitions", "airbyte", "webhook"],
)
def test_an_event_is_known_by_its_own_id_and_not_by_that_of_its_sending(tmp_path, transport, again):
    def make(d):
        events = [{"event_id": f"e-{d}-{n:04}", "at": at(d, n, n // 60), "value": n} for n in range(100)]
        sent = events + (events[::again] if again else [])
        return [transport(1_000 * d + n) | event for n, event in enumerate(sent)]

    assert infer(tmp_path, make)[0].key == ["event_id"]


def test_an_offset_is_the_key_of_rows_that_have_no_id_of_their_own(tmp_path):
    def make(d):
        return [{"kafka_offset": 100 * d + n, "user_id": n % 7, "at": at(d, n // 2)} for n in range(100)]

    assert infer(tmp_path, make)[0].key == ["kafka_offset"]


@pytest.mark.parametrize("dated", [False, True])
def test_a_figure_is_no_part_of_a_key_where_two_shops_may_have_the_same(tmp_path, dated):
    for d in range(5):
        for shop in (101, 102, 103):
            draw, day = Random(d * shop + shop), FIRST + timedelta(d)
            rows = [{"sku": f"K{n}", "on_hand": str(draw.randrange(30))} for n in range(200)]
            write(tmp_path / f"stock_{shop}_{day}.csv", as_csv([{"date": str(day)} | r if dated else r for r in rows]))
    assert inferred(tmp_path)[0].key == []


@pytest.mark.parametrize(("zips", "kind"), [(["79438.0", "26068"], "integer"), (["79438", "26068"], "string")])
def test_codes_that_went_through_floats(tmp_path, zips, kind):
    deliver(tmp_path, 0, [{"id": str(n), "zip": zips[n % 2]} for n in range(30)])
    contract, doubts = inferred(tmp_path)
    assert (contract.columns["zip"].type, "went through floats" in doubts) == (kind, kind == "integer")
