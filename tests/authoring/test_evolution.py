"""A contract changes, and the days that were judged under the old one stay readable and can be replayed."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from dq_assets.pipeline import repair
from tests.lab import HEADER, ORDERS, day, failed, orders


def replay(lab, number):
    with lab.gate() as gate:
        return repair.replay(gate, day(number))


def with_region(keys):
    return ORDERS.replace("deduplicate:", f"  region: {{{keys}}}\ndeduplicate:") + 'version: "2.0"\n'


def test_since_lets_an_older_day_replay_and_binds_from_its_day(lab):
    lab.deliver(1, orders(1))
    lab.run()
    first = lab.project.feeds["orders"].digest
    lab.contract(with_region(f"nullable: false, since: {day(2)}"))
    lab.deliver(2, ["2,new,1,north", "3,new,1,"], header=f"{HEADER},region")
    lab.deliver(3, orders(4))
    assert [failed(report) for report in lab.run()] == [{"region.not_null": "quarantine"}, {"schema": "hold"}]
    assert lab.sql("SELECT id, region FROM accepted_orders ORDER BY id") == [(1, None), (2, "north")]
    assert (replay(lab, 1).verdict, failed(replay(lab, 1))) == ("accepted", {})
    versions = f"SELECT contract_version, contract_digest FROM days WHERE day = '{day(1)}' ORDER BY attempt LIMIT 2"
    assert lab.sql(versions) == [("1.0", first), ("2.0", lab.project.feeds["orders"].digest)]


def test_without_since_a_replay_is_held_and_the_day_stays_published(lab):
    lab.deliver(1, orders(1))
    lab.run()
    lab.contract(with_region(""))
    assert failed(replay(lab, 1)) == {"schema": "hold"}
    assert lab.sql("SELECT id, region FROM accepted_orders") == [(1, None)]


@pytest.mark.parametrize(
    ("old", "new", "texts", "expected"),
    [
        ("integer", "number", ["7", "1.5"], [7.0, 1.5]),
        ("integer", "decimal(25,2)", ["7", "1.25"], [Decimal("7.00"), Decimal("1.25")]),
        ("decimal(4,1)", "decimal(8,3)", ["7.5", "1.125"], [Decimal("7.500"), Decimal("1.125")]),
        ("integer", "string", ["007", "x"], ["007", "x"]),
        (
            "date",
            "datetime",
            ["2026-03-01", "2026-03-02 10:00"],
            [datetime(2026, 3, n, h, tzinfo=UTC) for n, h in [(1, 0), (2, 10)]],
        ),
    ],
)
def test_a_widened_key_keeps_earlier_days_readable_and_deduplicating(lab, old, new, texts, expected):
    contract = 'name: orders\ncolumns: {{v: "{}"}}\ndeduplicate: {{key: v}}\n'
    lab.contract(contract.format(old))
    lab.deliver(1, texts[:1], header="v")
    lab.run()
    lab.contract(contract.format(new))
    lab.deliver(2, texts, header="v")
    (second,) = lab.run()
    assert (second.counts.accepted, second.counts.duplicates) == (1, 1)
    query = "SELECT v FROM accepted_orders ORDER BY _day"
    assert lab.sql(query) == [(value,) for value in expected]
    replay(lab, 1)
    assert lab.sql(query) == [(value,) for value in expected]


def test_a_value_announced_late_is_freed_by_replay(lab):
    lab.deliver(1, [*orders(1), *orders(2, status="sent")])
    lab.run()
    lab.contract(ORDERS.replace("[new, paid]", "[new, paid, sent]"))
    assert (replay(lab, 1).counts.quarantined, lab.accepted()) == (0, [(1, 1), (1, 2)])
