"""Spark gives the verdicts, findings, profiles and rows that DuckDB gives. All tests share one small cluster."""

import csv
import hashlib
import io
import json
import shutil
from datetime import date

import pytest

from dq_assets.errors import DqError
from dq_assets.example import DEFECTS, write_example
from dq_assets.example.defects import CATCH_UP_DAY, LATE
from dq_assets.ledger.values import with_values
from dq_assets.pipeline import repair
from dq_assets.pipeline.quarantine import decide_rows
from tests.lab import HEADER, ORDERS, Lab, day, failed, finding, orders
from tests.scale.twins import ON_SPARK, Twins

# Executors take the address of S3 from the environment in which the cluster starts.
pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("servers")]


@pytest.fixture
def twins(tmp_path):
    return Twins(Lab(tmp_path / "duckdb"), Lab(tmp_path / "id=my [1] spark"))


def deliver(twins, number, files, feed="orders", stated=None):
    """Several files, each as its bytes or its lines. `stated` is what the manifest says of some."""
    for name, content in files.items():
        twins.write(f"landing/{feed}/{day(number)}/{name}", content if type(content) is bytes else "\n".join(content))
    entries = [{"name": name} | (stated or {}).get(name, {}) for name in files]
    twins.write(f"manifests/{feed}/{day(number)}.json", json.dumps({"files": entries}))


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def test_the_nine_defects(tmp_path):
    """The days between the defects run on DuckDB, so the project also changes its engine back and forth."""
    duckdb = Lab(tmp_path / "duckdb")
    write_example(duckdb.root)
    with duckdb.gate("events") as gate:
        days = gate.pending()
        for august in days[:31]:
            gate.run(august)
    shutil.copytree(duckdb.root, tmp_path / "spark")
    twins = Twins(duckdb, Lab(tmp_path / "spark"))
    checks = {defect.day: defect.checks for defect in DEFECTS}
    with duckdb.gate("events") as reference, twins.spark.gate("events") as on_spark:
        twins.spark.settings("")
        with twins.spark.gate("events") as between:
            for september in days[31:]:
                report = (on_spark if september in (*checks, CATCH_UP_DAY) else between).run(september)
                assert report == reference.run(september)
                assert set(checks.get(september, ())) <= set(failed(report))
    twins.agree("events")
    late = twins.sql(f"SELECT kind, verdict FROM days WHERE day = '{LATE.day}' ORDER BY attempt")
    assert late == [("run", "held"), ("late_rows", "accepted")]


AWKWARD = {
    "string": ["00420", "NA", "null", " a ", " ", "a\\b", "${x}", "'", "😀"],
    "integer": [
        " 7 ",
        "+7",
        "−7",
        "3.0",
        "1e+05",
        "1,234,567",
        str(2**63 - 1),
        str(2**63),
        "1.5",
        "12_34",
        "0x1F",
        "٣",
    ],
    "number": [
        "1,234.50",
        ".5",
        "-1E3",
        "5.",
        "12,34,567.5",
        "1'234.5",
        "\xa07\t",
        "-0.0",
        "nan",
        "inf",
        "1e999",
        "$5",
    ],
    "decimal(6,2)": ["1.5", "1.2300", "125e-2", "9999.99", "1.5E+2", "1.005", "1e-3", "10000", "nan"],
    "decimal(38,10)": ["9" * 28 + ".0000000001", "0.0000000001", "1e-11"],
    "boolean": ["TRUE", "yes", " Y", "1", "No", "0", "2", "maybe"],
    "json": ['{"a": [1.10, "x,]nan"]}', "7", '"info"', "{", '{"a": 1,}', "[NaN]"],
    "date": ["20260901", "Sept. 1, 2026", "2026-09-01T00:00:00Z", "1582-10-10", "9999-12-31", "2026-02-30", "46266"],
    "datetime": [
        *["2026-09-01 10:00", "2026-09-01t08:00z", "2026-09-01T13:30:00+0530", "1.9.2026, 10:00:00"],
        *["Tue, 01 Sep 2026 08:00:00 GMT", "01SEP2026:10:00:00", "2026-09-01 12:00:00,123", "2026-03-29 02:30"],
        *["2026-10-25 02:30", "1500-01-01 00:00", "2026-02-30 10:00:00", "2026-09-01 10:00 EST", "infinity", "epoch"],
    ],
}


def test_awkward_casts_in_files_with_their_own_habits(twins):
    kinds = list(AWKWARD)
    columns = {"id": "integer"} | {kind: {"type": kind} for kind in kinds}
    contract = {
        "name": "orders",
        "columns": columns,
        "delivery": {"timezone": "Europe/Berlin", "escape": "none"},
        "policy": "quarantine",
    }
    twins.contract(json.dumps(contract | {"event_time": "datetime", "shares": ["number", "datetime", "decimal(6,2)"]}))

    def file(cells):
        return as_csv([columns, *([1, *(text if k == kind else "" for k in kinds)] for kind, text in cells)])

    files = {
        "a.csv": file((kind, text) for kind, texts in AWKWARD.items() for text in texts),
        "b.csv": file([("number", "1,5"), ("number", "1.234"), ("date", "09/01/2026"), ("date", "13/01/2026")]),
        "c.csv": file([("number", "1e10"), ("number", "1.234"), ("date", "09/01/2026"), ("date", "09/13/2026")]),
    }
    deliver(twins, 1, files)
    (report,) = twins.run()
    assert set(failed(report)) == {f"{kind}.type" for kind in kinds[1:]} | {"readable"}
    assert "but b.csv has a decimal comma" in finding(report, "readable").message
    for lab in (twins.duckdb, twins.spark):
        with lab.gate() as gate:
            repair.release(gate, day(1), "Each file has its own mark")
    twins.agree()
    assert twins.sql("SELECT number, date FROM accepted_orders WHERE _file > 'b' AND _line IN (3, 4) ORDER BY ALL") == [
        (1.234, None),
        (1234.0, None),
        (None, date(2026, 1, 9)),
        (None, date(2026, 9, 1)),
    ]


def test_odd_names_composite_keys_unique_and_references(twins):
    shop, number, code, note, other, at = "a.b `c`", "${spark.app.name}", "it's \\n", "É", "value", 'the "time"'
    columns = {shop: {}, number: {"type": "integer"}, code: {"unique": True, "pattern": r"\w+"}, note: {}, other: {}}
    contract = {
        "name": "orders",
        "columns": columns | {at: "datetime", "all": "datetime"},
        "delivery": {"timezone": "Asia/Kathmandu"},
        "deduplicate": {"key": [shop, number]},
        "event_time": at,
        "arrival_time": "all",
        "freshness": {"column": at, "max_age_hours": 48},
        "shares": [shop],
        "policy": "quarantine",
        "rules": [{"name": "no_b", "sql": """not regexp_matches("it's \\n", '^[[:upper:]]$')"""}],
        "referential_integrity": [
            {"column": shop, "references": {"table": "shops", "column": "shop"}},
            {"column": number, "references": {"table": "numbers", "column": "id"}},
        ],
    }
    twins.contract(json.dumps(contract, ensure_ascii=False))
    twins.contract("{name: numbers, columns: {id: integer}}", "numbers")
    twins.write("references/shops.csv", "shop\nx\ny\n")
    twins.deliver(1, range(1, 40), "numbers", header="id")
    twins.spark.settings("")
    twins.run(feed="numbers")
    twins.spark.settings(ON_SPARK)

    def file(*rows):
        return as_csv([contract["columns"], *([*r, f"2026-03-01 00:{i:02}", "2026-03-01 09:00"] for i, r in rows)])

    good = [(n, ["y", n, f"c{n}", "", ""]) for n in range(10, 30)]
    first = [["x", 1, "a", "v", ""], ["x", 2, "same", "", ""], ["z", 3, "c", "", ""], ["x", "", "d", "", ""]]
    second = [["x", 1, "a", "", "v"], ["y", 2, "same", "", ""], ["x", 99, "B", "", ""], ["x", "", "e", "", ""]]
    deliver(twins, 1, {"a.csv": file(*enumerate(first), *good), "b.csv": file(*enumerate(second), good[0])})
    (report,) = twins.run()
    twins.agree()
    assert finding(report, "duplicate_conflict").evidence["failed"] == 1
    assert twins.sql("SELECT _file, _line, _failed_rules FROM quarantined_orders ORDER BY ALL") == [
        ("a.csv", 3, [f"{code}.unique"]),
        ("a.csv", 4, [f"{shop}.references"]),
        ("b.csv", 2, ["duplicate_conflict"]),
        ("b.csv", 3, [f"{code}.unique"]),
        ("b.csv", 4, [f"{number}.references", "no_b"]),
    ]


def test_a_correction_beside_its_original_and_an_old_file_again(twins):
    twins.contract("{name: orders, columns: {sku: integer, town: string, price: number}}")
    first, corrected = ([f"{n},Malm\u00f6,{n}{cents}" for n in range(60)] for cents in ("", ".5"))
    header = "sku,town,price"
    deliver(twins, 1, {"a.csv": [header, *first]})
    deliver(twins, 2, {"a.csv": [header, *first[::-1]]})
    deliver(twins, 3, {"a.csv": [header, *first[1:]], "b.csv": [header, *corrected[1:]]})
    _, again, both = twins.run()
    twins.agree()
    assert (failed(again), failed(both)["overlap"]) == ({"repeated": "hold"}, "hold")


def test_a_day_so_far_beside_the_whole_day(twins):
    twins.contract("{name: orders, columns: {item: string, price: number}}")
    sold = [f"item {n * n // 7 % 5},{n * n // 7 % 5}.5" for n in range(90)]
    deliver(twins, 1, {"a.csv": ["item,price", *sold[:30]], "b.csv": ["item,price", *sold]})
    (report,) = twins.run()
    twins.agree()
    assert "b.csv starts with all 30 rows of a.csv" in finding(report, "overlap").message
    sold = [f"item {n % 12},{n % 12}.5" for n in range(600) if n % 12 < n % 13]
    deliver(twins, 2, {"a.csv": ["item,price", *sorted(sold[:-9])], "b.csv": ["item,price", *sorted(sold)]})
    (report,) = twins.run()
    twins.agree()
    assert "is more like it than a further part" in finding(report, "overlap").message


def test_copies_that_differ_outside_the_contract(twins):
    twins.contract(ORDERS)
    header = f"{HEADER},batch_id,Boss's OK?"
    deliver(twins, 1, {"a.csv": [header, *(f"{n},new,1,1,yes" for n in range(1, 7))]})
    deliver(twins, 2, {"a.csv": [header, "4,new,1,2,no", *(f"{n},new,1,2,yes" for n in range(5, 12))]})
    counts = twins.run()[-1].counts
    twins.agree()
    assert (counts.accepted, counts.duplicates, counts.quarantined) == (5, 2, 1)


def test_a_redelivery_restates_a_later_day_on_s3(tmp_path, lab):
    twins = Twins(Lab(tmp_path), lab)
    twins.deliver(2, orders(*range(3, 40)))
    twins.deliver(1, orders(1, 2, 3))
    twins.duckdb.run()
    lab.settings("")
    lab.run()
    lab.settings(ON_SPARK)
    twins.deliver(1, orders(1, 2, 4, 5))
    twins.run()
    twins.agree()
    assert twins.accepted() == [(1, 1), (1, 2), (1, 4), (1, 5), (2, 3), *((2, key) for key in range(6, 40))]

    with lab.store() as store:
        restated = store.ledger.snapshot("orders").on(day(2)).published
    assert (restated.kind, sum(".accepted-" in file.key for file in restated.files)) == ("restate", 2)


def test_a_promoted_row_survives_a_replay(twins):
    twins.deliver(1, [*orders(1, 2), "3,odd,many", "4,odd,1", "5"])
    twins.run()
    for lab in (twins.duckdb, twins.spark):
        with lab.gate() as gate:
            decide_rows(gate, "promote", "id = '3'", "checked", {"amount": "7"})
            repair.replay(gate, day(1))
    twins.agree()
    assert twins.sql("SELECT id, amount FROM accepted_orders ORDER BY 1") == [(1, 1), (2, 1), (3, 7)]


def test_days_that_are_held_before_their_rows_count(twins):
    deliver(twins, 1, {})
    good = [HEADER, *orders(1, 1), "2,odd,1.25"]
    stated = {"a.csv": {"sums": {"amount": "3.50"}, "md5": hashlib.md5("\n".join(good).encode()).hexdigest()}}
    deliver(twins, 2, {"a.csv": good, "b.csv.gz": b"\x1f\x8b\x08 cut off"}, stated=stated)
    deliver(twins, 3, {"a.csv": good, "b.csv": ["number,status,amount", *orders(3)]})
    empty, unreadable, renamed = twins.run(1, 2, 3)
    twins.agree()
    assert failed(empty) == {"not_empty": "hold"}
    assert failed(unreadable) == {"readable": "hold", "manifest": "hold", "status.allowed": "quarantine"}
    assert "sums to 3.25" in finding(unreadable, "manifest").message
    assert (failed(renamed), renamed.counts.held) == ({"schema": "hold"}, 4)


def test_tasks_that_run_twice_count_once_and_their_strays_are_swept(twins, monkeypatch):
    def failing_once(task):
        def run(*arguments):
            from pyspark import TaskContext

            yield from task(*arguments)
            if TaskContext.get().attemptNumber() == 0:
                raise RuntimeError("All the work was done, and then the task died.")

        return run

    from dq_assets.engines.spark import tasks

    for name in ("produce", "consume"):
        monkeypatch.setattr(tasks, name, failing_once(getattr(tasks, name)))
    deliver(twins, 1, {"a.csv": [HEADER, *orders(*range(30))], "b.csv": [HEADER, *orders(1, 30), "31,odd,1"]})
    with twins.spark.gate() as gate:
        (report,) = with_values(gate.store, [gate.run(day(1))])
        (attempt,) = gate.store.ledger.attempts("orders")
        assert len(gate.store.files.sizes("rows/orders")) == 2 * len(attempt.files)
    with twins.spark.store() as store:
        assert sorted(store.files.sizes("rows/orders")) == sorted(file.key for file in attempt.files)
    assert twins.duckdb.run() == [report]
    twins.agree()


def test_a_file_that_is_cut_and_one_that_is_overwritten_by_a_shorter_one(twins):
    twins.contract(ORDERS + "delivery: {manifest: none}")
    twins.deliver(1, orders(*range(10)), manifest=False)
    twins.run()
    twins.deliver(1, orders(2, 4, 6), manifest=False)
    twins.write(f"landing/orders/{day(2)}/a.csv", "id,status,amount\n11,new,12")
    assert [report.failures[0].check for report in twins.run()] == ["manifest", "readable"]


def test_the_driver_receives_no_days_rows(tmp_path):
    """The cluster refuses results over half a megabyte. This day's keys alone are several times that."""
    lab = Lab(tmp_path)
    lab.settings(ON_SPARK)
    lab.contract(ORDERS.replace("type: integer", "type: string") + "policy: quarantine\n")
    keys = [hashlib.sha256(str(number).encode()).hexdigest() for number in range(60_000)]
    lab.deliver(1, [*orders(*keys[:30_000]), *orders(*keys[30_000:], status="odd"), *orders(*keys[:20_000])])
    with lab.gate() as gate:
        counts = gate.run(day(1)).counts
        assert (counts.accepted, counts.quarantined, counts.duplicates) == (30_000, 30_000, 20_000)
        with gate.drafting() as judge:
            rows = judge.assess(day(1), judge.draft.on(day(1)).latest.delivery).assessment.sorted.rows
            assert gate.engine.local.rows("SHOW TABLES") == []
            with pytest.raises(DqError, match="maxResultSize"):
                gate.engine.rows(f"SELECT id FROM {rows}")


def test_an_executors_problem_is_one_message(twins):
    lab = twins.spark
    lab.contract(ORDERS + "referential_integrity: [{column: id, references: {table: ids, column: id}}]")
    lab.write("references/ids.csv", "other,columns\n1,2\n")
    lab.deliver(1, orders(1))
    with pytest.raises(DqError, match=r"^The reference table .*ids.csv cannot be used, so nothing was judged"):
        lab.run()
    assert lab.pending() == [day(1)]
