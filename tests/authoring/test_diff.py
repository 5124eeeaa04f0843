import json

import pytest

from dq_assets.authoring.diff import diff
from dq_assets.contract import parse_contract
from tests.authoring.feeds import dq, write

OLD = """
name: orders
version: "1.9"
delivery: {due_hours: 6}
columns:
  id: {type: integer, nullable: false}
  status: {allowed: [new, paid], aliases: [state]}
  amount: {type: "decimal(8,2)", min: 0}
  note: {max_length: 9}
deduplicate: {key: [id]}
rules: [{name: small, sql: "amount < 100"}]
retention_days: 400
"""
P, C = "producer", "consumers"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[new, paid]", "[paid, new]", {}),
        ("min: 0", "min: 0.0", {}),
        ("retention_days: 400", "retention_days: 399", {"retention_days": (C,)}),
        ("retention_days: 400", "retention_days: 401", {"retention_days": ()}),
        ("retention_days: 400", "", {"retention_days": ()}),
        ("[new, paid]", "[new, paid, sent]", {"status.allowed": ()}),
        ("[new, paid]", "[new]", {"status.allowed": (P,)}),
        ("allowed: [new, paid], ", "", {"status.allowed": (C,)}),
        ("[state]", "[state, stage]", {"status.aliases": ()}),
        (", aliases: [state]", "", {"status.aliases": (P,)}),
        ("nullable: false", "nullable: true", {"id.nullable": (C,)}),
        ("max_length: 9", "max_length: 9, nullable: false", {"note.nullable": (P,)}),
        ("max_length: 9", "max_length: 10", {"note.max_length": ()}),
        ("max_length: 9", "max_length: 9, pattern: a", {"note.pattern": (P,)}),
        ("min: 0", "min: 1", {"amount.min": (P,)}),
        (", min: 0", "", {"amount.min": (C,)}),
        ("(8,2)", "(12,4)", {"amount.type": ()}),
        ("(8,2)", "(8,4)", {"amount.type": (P,)}),
        ("type: integer", "type: string", {"id.type": (C,)}),
        ("type: integer", "type: date", {"id.type": (P, C)}),
        ("  note: {max_length: 9}\n", "", {"note": (C,)}),
        ("note: {", "remark: {aliases: note, ", {"remark": (C,)}),
        ("  note:", "  more: {since: 2026-10-01}\n  note:", {"more": ()}),
        ("  note:", "  more: string\n  note:", {"more": (P,)}),
        ("[id]}", "[id], lookback_days: 7}", {"deduplicate": (C,)}),
        ("[id]}", "[id, status]}", {"deduplicate": (C,)}),
        ("[id]}", "[status]}", {"deduplicate": (P, C)}),
        ("rules: [", "rules: [{name: odd, sql: id % 2 = 1}, ", {"rule odd": (P,)}),
        ("rules:", "# rules:", {"rule small": (C,)}),
        ("due_hours: 6", "due_hours: 2", {"delivery.due_hours": (P,)}),
        ("due_hours: 6", "due_hours: 6, timezone: Asia/Tokyo", {"delivery.timezone": (P, C)}),
        ("rules:", "shares: [status]\nrules:", {"shares": ()}),
        ("rules:", "on_failure: {small: warn}\nrules:", {"check small": (C,), "on_failure": ()}),
        ("rules:", "source: {url: 'https://a.example/'}\nrules:", {"source": ()}),
    ],
)
def test_whom_a_change_breaks(old, new, expected):
    assert old in OLD
    changes = diff(parse_contract(OLD), parse_contract(OLD.replace(old, new))).changes
    assert {change.where: change.breaks for change in changes} == expected


def test_a_breaking_change_needs_a_major_version(tmp_path):
    write(tmp_path / "old.yml", OLD)
    narrower = OLD.replace("[new, paid]", "[new, sent]")
    write(tmp_path / "minor.yml", narrower.replace("1.9", "1.10"))
    write(tmp_path / "major.yml", narrower.replace("1.9", "10.0"))
    done = dq(tmp_path, "diff", "old.yml", "minor.yml")
    assert done.returncode == 1
    assert done.stdout.splitlines()[:4] == [
        "breaking for the producer: status.allowed: no longer allows [paid]",
        "  Rows that have it fail.",
        "safe: status.allowed: now allows [sent]",
        "  Consumers: handle it wherever values are listed.",
    ]
    done = dq(tmp_path, "diff", "old.yml", "major.yml", "--json")
    assert (done.returncode, json.loads(done.stdout)["breaking"]) == (0, True)
    assert dq(tmp_path, "diff", "old.yml", "absent.yml").returncode == 2
