"""A finding names what accounts for its rows, and says nothing where chance does."""

import random

import pyarrow as pa
import pytest

import dq_assets
from dq_assets.contract import parse_contract
from dq_assets.engines import duck
from dq_assets.engines.duck import DuckEngine
from dq_assets.steps.explain import explain
from tests.lab import finding

EVENTS = parse_contract("""
name: events
columns: {id: integer, app: string, at: datetime, amount: {type: number, min: 0}}
event_time: at
""")


def checked(folder, is_bad, bad="-1", files=1):
    """500 rows, over ten hours and in order. 31% are of app 4.0, and 10% have no app."""
    for part in range(files):
        lines = ["id,app,at,amount"]
        for i in range(part * 500 // files, (part + 1) * 500 // files):
            app = "4.0" if i * 37 % 100 < 31 else "" if i * 37 % 100 >= 90 else "3.9"
            lines.append(f"{i},{app},2026-03-01T{i // 50:02}:{i % 50:02}:00Z,{bad if is_bad(i, app) else i}")
        (folder / f"part-{part}.csv").write_text("\n".join(lines))
    return dq_assets.check(EVENTS, sorted(folder.glob("part-*")), as_of="2026-03-01").report


@pytest.mark.parametrize(
    ("is_bad", "files", "words"),
    [
        (lambda i, app: app == "4.0", 1, "All 155 have app = 4.0, which is 31% of the day."),
        (lambda i, app: app == "4.0" and i % 7 == 0, 1, "All 22 have app = 4.0, which is 31% of the day."),
        (lambda i, app: app == "4.0" or i == 1, 1, "155 of the 156 have app = 4.0, which is 31% of the day."),
        (lambda i, app: not app, 1, "All 50 have no app, which is 10% of the day."),
        (lambda i, app: 150 <= i < 200, 2, "All 50 have at between 03:00 and 04:00, which is 10% of the day."),
        (lambda i, app: 150 <= i < 200, 10, "All 50 are in part-3.csv, which is 10% of the day."),
        (lambda i, app: i >= 400 and i % 3 == 0, 5, "All 33 are in part-4.csv, which is 20% of the day."),
    ],
)
def test_the_file_hour_or_value_is_named(tmp_path, is_bad, files, words):
    assert f". {words} Found '-1'" in finding(checked(tmp_path, is_bad, files=files), "amount.range").message


def test_the_hold_is_explained_too_and_an_alert_has_no_value(tmp_path):
    report = checked(tmp_path, lambda i, app: app == "4.0")
    assert "the limit is 10%. All 155 have app = 4.0, which is 31% of the day. The" in report.failures[0].message
    for found in report.without_values().failures:
        assert "All 155 have the same app, which is 31% of the day." in found.message
        assert "4.0" not in found.message


def test_malformed_records_are_explained_by_their_file_alone(tmp_path):
    report = checked(tmp_path, lambda i, app: i >= 400 and i % 3 == 0, bad="1,2,3", files=5)
    assert "All 33 are in part-4.csv, which is 20% of the day." in finding(report, "malformed").message


SALES = parse_contract("name: sales\ncolumns: {invoice: integer, country: string, app: string, sku: integer}")


@pytest.fixture
def engine(tmp_path):
    with duck.connect() as connection:
        yield DuckEngine(connection, tmp_path, "1GB", "UTC")


def sales(engine, chance, lines, shuffled=False):
    """About 3,000 rows. An invoice's lines share its file, country and app."""
    rows = []
    for invoice in range(invoices := 3000 // lines):
        shared = {"invoice": invoice, "_file": f"part-{invoice * 3 // invoices}"}
        shared |= {"country": chance.choices("ABCDE", [60, 20, 10, 5, 5])[0], "app": chance.choices("xy", [7, 3])[0]}
        rows += [shared | {"sku": chance.randrange(300)} for _ in range(1 + int(chance.expovariate(1) * (lines - 1)))]
    if shuffled:
        chance.shuffle(rows)
    engine.connection.register("given", pa.Table.from_pylist([row | {"_row": at} for at, row in enumerate(rows)]))
    return engine.table("FROM given"), rows


def odd(table, invoices):
    return f"(FROM {table} WHERE invoice IN ({', '.join(map(str, invoices))}))"


@pytest.mark.parametrize(
    ("lines", "shuffled", "hidden"), [(1, False, ()), (20, False, ()), (20, True, ()), (20, False, ["invoice"])]
)
def test_failures_that_fall_at_random_get_no_explanation(engine, lines, shuffled, hidden):
    chance = random.Random(lines)
    table, rows = sales(engine, chance, lines, shuffled)
    invoices = sorted({row["invoice"] for row in rows})
    trials = [odd(table, chance.sample(invoices, chance.choice([4, 5, 6, 10, 30]))) for _ in range(50)]
    assert [why for trial in trials if (why := explain(engine, SALES, table, trial, hidden))] == []


def test_enough_clumps_are_evidence_and_a_single_one_is_named(engine):
    table, rows = sales(engine, random.Random(3), lines=20)
    theirs = sorted({row["invoice"] for row in rows if row["app"] == "y"})
    assert "have the same app, which is" in str(explain(engine, SALES, table, odd(table, theirs[::2])))
    assert "have the same invoice, which is" in str(explain(engine, SALES, table, odd(table, [1])))
