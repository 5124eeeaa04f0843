"""`dq init` tells feeds of updates from feeds of snapshots."""

from datetime import timedelta
from random import Random

import pytest

from tests.authoring.feeds import FIRST
from tests.authoring.test_init_history import deliver, inferred


def changing(steps, gone):
    """Each order takes those steps, so many days after it is placed. One in ten is then deleted."""

    def make(number):
        rows = []
        for step, (after, status) in enumerate(steps):
            for n in range(40 * (number - after), 40 * (number - after + 1)):
                at = f"{FIRST + timedelta(number)} {8 + step}:{n % 60:02}:{n * 7 % 60:02}"
                row = {"order_id": str(1000 + n), "status": status, "total": f"{n % 37}.50", "updated_at": at}
                rows.append(row | gone(step == len(steps) - 1 and n % 10 == 0))
        return rows

    return make


DAILY, WITHIN_A_DAY = [(0, "new"), (1, "paid"), (2, "sent"), (3, "done")], [(0, "new"), (0, "paid"), (2, "sent")]


@pytest.mark.parametrize(
    ("steps", "gone", "deleted"),
    [
        (DAILY, lambda gone: {"status": "deleted"} if gone else {}, "status = 'deleted'"),
        (WITHIN_A_DAY, lambda gone: {"Op": "D" if gone else "U"}, "Op = 'D'"),
        (DAILY[:2], lambda gone: {"is deleted": str(gone).lower()}, '"is deleted"'),
        (DAILY[:2], lambda gone: {"deleted_at": "2026-03-01 10:00:00" * gone}, "deleted_at is not null"),
        (DAILY[:2], lambda gone: {"grade": "D" if gone else "A", "status": "cancelled" if gone else "new"}, None),
    ],
)
def test_updates(tmp_path, steps, gone, deleted):
    for number in range(5):
        deliver(tmp_path, number, changing(steps, gone)(number))
    contract, doubts = inferred(tmp_path)
    assert contract.updates.model_dump(exclude={"dropped"}) == {
        "key": ["order_id"],
        "version": ["updated_at"],
        "deleted": deleted,
    }
    assert "taken for updates" in doubts


def test_updates_whose_id_is_not_named_as_one(tmp_path):
    for number in range(5):
        rows = changing(DAILY[:2], lambda gone: {})(number + 1)
        versions = [
            {"order": r["order_id"], "version": str(1 + (r["status"] == "paid")), "total": r["total"]} for r in rows
        ]
        deliver(tmp_path, number, versions)
    assert inferred(tmp_path)[0].updates.model_dump(exclude={"dropped"}) == {
        "key": ["order"],
        "version": ["version"],
        "deleted": None,
    }


def places(number):
    regions = [(f"Land {n}", "") for n in range(25)] + [
        (land, f"Part {n}") for land in ("Land 1", "B") for n in range(9)
    ]
    return [{"province": part, "country": land, "cases": str(number * n)} for n, (land, part) in enumerate(regions)]


def customers(number):
    changed = (FIRST + timedelta(min(number, n % 30)) for n in range(100 + number))
    return [{"customer_id": str(n), "updated_at": f"{day} 10:00:00", "tier": str(day)} for n, day in enumerate(changed)]


def open_tickets(number):
    tickets = [n for n in range(30 * number, 30 * number + 150) if Random(n).random() < 0.9 or n >= 30 * number + 60]
    return [{"ticket_id": str(n), "updated_at": f"2026-01-{1 + n % 28:02} 10:00:00"} for n in tickets]


@pytest.mark.parametrize(
    ("make", "key", "max_lost"),
    [(places, ["province", "country"], None), (customers, ["customer_id"], None), (open_tickets, ["ticket_id"], 0.5)],
)
def test_snapshots(tmp_path, make, key, max_lost):
    for number in range(5):
        deliver(tmp_path, number, make(number))
    contract, doubts = inferred(tmp_path)
    assert contract.snapshots.model_dump() == {"key": key, "max_lost": max_lost}
    assert "daily snapshots" in doubts


def test_updates_with_an_empty_part_in_their_key(tmp_path):
    for number in range(6):
        rows = Random(number).sample(places(number + 1), 25)
        deliver(tmp_path, number, [row | {"revision": str(number)} for row in rows])
    assert inferred(tmp_path)[0].updates.model_dump(exclude={"dropped"}) == {
        "key": ["province", "country"],
        "version": ["revision"],
        "deleted": None,
    }


def change_log(position, operations):
    """Each day inserts 30 accounts, changes those of the day before twice, and then deletes a few."""

    def make(number):
        new, old = range(30 * number + 30, 30 * number + 60), range(30 * number, 30 * number + 30)
        changes = [(1, n) for n in [*old, *old]] + [(2, n) for n in old[:3]] + [(0, n) for n in new]
        return [
            {"op": operations[kind], "customer_id": str(n % 7), "account_id": str(n), "plan": f"p{at % 5}" * (kind < 2)}
            | position(number, at)
            for at, (kind, n) in enumerate(changes)
        ]

    return make


@pytest.mark.parametrize(
    ("position", "operations", "version", "deleted"),
    [
        (lambda number, at: {"lsn": str(5000 + 300 * number + 3 * at)}, "IUD", "lsn", "op = 'D'"),
        (
            lambda number, at: {
                "seq": str(at),
                "ts": f"{FIRST + timedelta(number)} 10:{at // 60:02}:{at % 60:02}",
            },
            "cuu",
            "ts",
            "lower(op) in ('d', 'del', 'delete', 'deleted')",
        ),
    ],
)
def test_a_change_log_is_a_feed_of_updates(tmp_path, position, operations, version, deleted):
    for number in range(4):
        deliver(tmp_path, number, change_log(position, operations)(number))
    contract, _ = inferred(tmp_path)
    assert contract.updates.model_dump(exclude={"dropped"}) == {
        "key": ["account_id"],
        "version": [version],
        "deleted": deleted,
    }
