import json
import os
import shutil
from dataclasses import astuple
from pathlib import Path

import pytest

from dq_assets.errors import DqError
from dq_assets.pipeline.gate import pending_days
from tests.lab import HEADER, ORDERS, day, failed, finding, orders

COVID = Path(__file__).parents[3] / "shared/data/covid"


@pytest.mark.storage
def test_each_row_ends_in_one_view(lab):
    lab.deliver(1, ["1,new,1.50", "1,new,1.50", "2,odd,-1", "3,paid,", "4,new,1,extra"])
    (report,) = lab.run()
    assert (report.verdict, astuple(report.counts), report.published) == ("accepted", (5, 2, 1, 2, 0, 0), 2)
    assert lab.sql("FROM accepted_orders ORDER BY id") == [
        (1, "new", 1.5, day(1), 1, "part-0.csv", 2),
        (3, "paid", None, day(1), 1, "part-0.csv", 5),
    ]
    assert lab.sql("SELECT amount, _line, _payload, _failed_rules, _status FROM quarantined_orders ORDER BY _line") == [
        ("-1", 4, '{"id":"2","status":"odd","amount":"-1"}', ["status.allowed", "amount.range"], "open"),
        (None, 6, "4,new,1,extra", ["malformed"], "open"),
    ]
    assert lab.sql("SELECT _line FROM duplicates_orders") == [(3,)]
    assert lab.sql("SELECT amount FROM raw_orders ORDER BY _line") == [("1.50",), ("1.50",), ("-1",), (None,), (None,)]
    assert lab.sql("SELECT \"check\" FROM findings WHERE outcome = 'failed' ORDER BY 1") == [
        ("amount.range",),
        ("malformed",),
        ("status.allowed",),
    ]


def test_a_renamed_column_holds_every_row_and_keeps_its_values(lab):
    lab.deliver(1, ["1,new,1", "1,new,1", "x,odd,1"], header="id,state,amount")
    (report,) = lab.run()
    assert (failed(report), astuple(report.counts)) == ({"schema": "hold"}, (3, 0, 0, 0, 3, 0))
    assert finding(report, "id.type").outcome == "skipped"
    assert lab.sql("SELECT _payload->>'state' FROM held_orders ORDER BY _line") == [("new",), ("new",), ("odd",)]


@pytest.mark.storage
def test_a_held_redelivery_leaves_the_accepted_attempt_published(lab):
    lab.deliver(1, orders(1, 2))
    lab.run()
    lab.deliver(1, orders(3), claim=3)
    (report,) = lab.run()
    assert (report.verdict, report.counts.held, report.published) == ("held", 1, 2)
    assert lab.accepted() == [(1, 1), (1, 2)]
    assert lab.sql("SELECT attempt, verdict, is_published FROM days ORDER BY 1") == [
        (1, "accepted", True),
        (2, "held", False),
    ]


@pytest.mark.storage
def test_a_key_moves_to_the_earliest_day_and_back(lab):
    lab.deliver(2, orders(1, 2))
    lab.run()
    lab.deliver(1, orders(1))
    lab.run()
    assert lab.accepted() == [(1, 1), (2, 2)]
    lab.deliver(1, orders(9))
    lab.run()
    assert lab.accepted() == [(1, 9), (2, 1), (2, 2)]
    assert [(r.attempt, r.counts.duplicates) for r in lab.status()] == [(2, 0), (3, 0)]


def test_a_change_cascades_through_a_short_lookback(lab):
    lab.contract(ORDERS.replace("[id]", "[id], lookback_days: 1"))
    for number in (2, 3, 4):
        lab.deliver(number, orders(1, number))
    lab.run()
    assert [number for number, key in lab.accepted() if key == 1] == [2, 4]
    lab.deliver(1, orders(1))
    lab.run()
    assert [number for number, key in lab.accepted() if key == 1] == [1, 3]


def test_keys_are_compared_across_a_change_of_key(lab):
    lab.deliver(1, ["1,new,1"])
    lab.run()
    lab.contract(ORDERS.replace("[id]", "[id, status]").replace("type: integer", "type: string"))
    lab.deliver(2, ["1,new,1", "1,paid,1"])
    (report,) = lab.run()
    assert astuple(report.counts) == (2, 1, 1, 0, 0, 0)


def test_keys_are_compared_across_a_duckdb_that_hashed_otherwise(lab, monkeypatch):
    lab.deliver(2, orders(1, 2))
    with monkeypatch.context() as patch:
        patch.setattr("dq_assets.engines.duck.hashing", lambda: "an older release")
        patch.setattr("dq_assets.rows.columns.key_digest", lambda contract: "-id")
        lab.run()
    lab.deliver(3, orders(2, 3))
    lab.run()
    lab.deliver(1, orders(1))
    lab.deliver(4, orders(1, 2, 4))
    lab.run()
    assert lab.accepted() == [(1, 1), (2, 2), (3, 3), (4, 4)]


def test_columns_may_have_the_names_of_our_own_tables_and_aliases(lab):
    words = "judged earlier copies differs place name rule sharing k0 c0 c item text n value position rowid day order"
    names = [*words.split(), 'a"b', "Größe", "it's"]
    columns = "".join(f"  {json.dumps(name)}: {{type: integer, min: 0, unique: true}}\n" for name in names)
    lab.contract(f"name: orders\ncolumns:\n{columns}deduplicate: {{key: [judged, earlier]}}\nshares: [n]")
    header = ",".join('"{}"'.format(name.replace('"', '""')) for name in names)
    for number, values in [(2, [1, 2, 2, -3]), (1, [1])]:
        lab.deliver(number, [",".join([str(value)] * len(names)) for value in values], header=header)
        lab.run()
    assert [astuple(report.counts) for report in lab.status()] == [(1, 1, 0, 0, 0, 0), (4, 1, 2, 1, 0, 0)]
    assert lab.sql("SELECT _failed_rules FROM quarantined_orders") == [([f"{name}.range" for name in names],)]
    assert lab.sql("SELECT * EXCLUDE (_day, _attempt, _file, _line) FROM accepted_orders ORDER BY 1") == [
        (value,) * len(names) for value in (1, 2)
    ]


def test_a_quarantined_row_does_not_block_its_corrected_copy(lab):
    lab.deliver(1, ["1,odd,1", "2,odd,1", "2,new,1"])
    lab.deliver(2, ["1,new,1", "2,paid,1"])
    first, second = lab.run()
    assert lab.accepted() == [(1, 2), (2, 1)]
    assert (failed(first)["duplicate_conflict"], failed(second)) == ("quarantine", {"duplicate_conflict": "quarantine"})


def test_a_day_waits_for_its_manifest_and_says_so(lab):
    lab.deliver(1, orders(1), manifest=False)
    lab.deliver(3, orders(3))
    assert lab.pending() == [day(3)]
    waiting, gap, landed = lab.status()
    assert [report.verdict for report in (waiting, gap, landed)] == ["missing"] * 3
    assert "`manifest: none`" in waiting.findings[0].message
    assert "Nothing has landed" in gap.findings[0].message
    assert "dq run orders" in landed.findings[0].message


def test_a_sensor_waits_for_half_a_manifest_and_a_run_holds_it(lab):
    lab.deliver(1, orders(1))
    lab.write(f"manifests/orders/{day(1)}.json", '{"files": [{"na')
    with lab.store() as store:
        assert pending_days(store, store.project.feeds["orders"], patient=True) == []
    assert failed(lab.run()[0]) == {"manifest": "hold"}


@pytest.mark.slow
def test_what_counts_as_a_new_delivery(lab, monkeypatch):
    monkeypatch.setattr("dq_assets.locations.SETTLED_SECONDS", -1)
    folder = f"landing/orders/{day(1)}"
    lab.deliver(1, orders(1))
    lab.manifest(1, {"part-0.csv": 1, "part-1.csv": 1})
    assert [report.verdict for report in lab.run()] == ["held"]
    late = lab.write(f"{folder}/part-1.csv", f"{HEADER}\n2,new,1\n")
    assert [report.verdict for report in lab.run()] == ["accepted"]

    late.touch()
    lab.write(f"{folder}/.part-1.csv.crc", "x")
    lab.write(f"{folder}/_SUCCESS", "")
    assert lab.pending() == []

    # The same size and time, as `cp -p` leaves them.
    before = late.stat()
    late.write_text(f"{HEADER}\n3,new,1\n")
    os.utime(late, ns=(before.st_atime_ns, before.st_mtime_ns))
    lab.run()
    assert lab.accepted() == [(1, 1), (1, 3)]

    stray = lab.write(f"{folder}/more/stray.csv", f"{HEADER}\n4,new,1\n")
    assert [report.verdict for report in lab.run()] == ["held"]
    stray.unlink()
    assert [report.verdict for report in lab.run()] == ["accepted"]

    late.unlink()
    assert lab.pending() == []
    lab.remove(1)
    assert lab.pending() == []
    assert [report.verdict for report in lab.run(1)] == ["accepted"]
    assert lab.accepted() == [(1, 1), (1, 3)]


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("in/{day:%Y}/{day:%m}/{day:%d}/*.csv", "in/2026/03/01/a.csv"),
        ("./in/orders_{day:%Y%m%d}_*.csv", "in/orders_20260301_120000.csv"),
        ("in/*_{day:%d-%b-%y}.csv", "in/eu_2_01-Mar-26.csv"),
        ("in/dt={day}", "in/dt=2026-03-01/deep/a.csv"),
        ("in/**/{day:%-m-%-d-%Y}.csv", "in/a/b/3-1-2026.csv"),
    ],
)
def test_spellings_of_the_day(lab, pattern, path):
    lab.contract(f'{ORDERS}delivery: {{files: "{pattern}", manifest: none}}')
    lab.write(path, f"{HEADER}\n1,new,1\n")
    lab.write("in/notes.txt", "not a delivery")
    lab.run()
    assert lab.accepted() == [(1, 1)]


def test_files_are_read_in_the_order_of_their_numbers(lab):
    lab.contract(f"{ORDERS}delivery: {{manifest: none}}")
    lab.write(f"landing/orders/{day(1)}/part-10.csv", f"{HEADER}\n1,new,1\n")
    lab.write(f"landing/orders/{day(1)}/part-2.csv", f"{HEADER}\n1,new,1.0\n")
    lab.run()
    assert lab.sql("SELECT _file FROM accepted_orders") == [("part-2.csv",)]


@pytest.mark.parametrize(("ids", "verdict"), [((4, 5, 6), "held"), ((1, 2, 3, 4), "accepted")])
def test_without_a_manifest_a_late_part_does_not_replace_a_cleaned_up_day(lab, ids, verdict):
    lab.contract(f"{ORDERS}delivery: {{manifest: none}}")
    lab.deliver(1, orders(1, 2, 3), manifest=False)
    lab.run()
    lab.remove(1)
    lab.write(f"landing/orders/{day(1)}/part-1.csv", "\n".join([HEADER, *orders(*ids)]))
    assert [report.verdict for report in lab.run()] == [verdict]
    assert lab.accepted()[:3] == [(1, 1), (1, 2), (1, 3)]


def test_a_duplicate_that_comes_back_failing_gets_its_finding(lab):
    lab.deliver(1, orders(1))
    lab.deliver(2, ["1,odd,1", "2,new,1"])
    lab.run()
    lab.deliver(1, orders(9))
    lab.run()
    restated = lab.status()[1]
    assert (restated.verdict, restated.counts.quarantined) == ("accepted", 1)
    assert failed(restated)["status.allowed"] == "quarantine"


def test_a_holiday_may_be_absent_but_not_emptied(lab):
    lab.contract(ORDERS + "holidays: [03-01, 2026-03-02]")
    lab.deliver(1, orders(1))
    lab.deliver(3, orders(3))
    lab.run()
    lab.deliver(1, [])
    lab.run()
    assert [(r.day, r.verdict, r.published) for r in lab.status()] == [(day(1), "held", 1), (day(3), "accepted", 1)]


def test_empty_days(lab):
    lab.deliver(1, orders(1))
    lab.deliver(2, [])
    lab.deliver(3, orders(1))
    assert [failed(report) for report in lab.run()] == [{}, {"not_empty": "hold"}, {"not_empty": "hold"}]
    lab.contract(f"{ORDERS}delivery: {{allow_empty: true}}")
    assert [report.verdict for report in lab.run(2, 3)] == ["accepted", "accepted"]


def test_a_missing_reference_table_judges_nothing(lab):
    lab.contract(ORDERS + "referential_integrity: [{column: id, references: {table: known, column: id}}]")
    lab.deliver(1, orders(1, 2))
    with pytest.raises(DqError, match="reference table `known` is missing"):
        lab.run()
    assert lab.pending() == [day(1)]
    lab.write("references/known.csv", "ID;name\r\n1;a\r\n;b\r\n")
    lab.run()
    assert lab.accepted() == [(1, 1)]


@pytest.mark.storage
def test_a_referenced_feed_frees_rows_when_it_publishes(lab):
    lab.contract("name: stock\ncolumns: {id: integer}\nvolume: none", feed="stock")
    lab.contract(ORDERS + "referential_integrity: [{column: id, references: {table: stock, column: id}}]")
    assert list(lab.project.feeds) == ["stock", "orders"]
    lab.deliver(1, ["1"], feed="stock", header="id")
    lab.deliver(3, ["3"], feed="stock", header="id")
    # The first copy of 2 fails another rule too, and hides the second.
    lab.deliver(2, ["2,odd,1", *orders(1, 2, 3)])
    lab.run(feed="stock")
    lab.run()
    assert (lab.accepted(), lab.pending()) == ([(2, 1)], [])
    lab.deliver(2, ["2"], feed="stock", header="id")
    lab.run(feed="stock")
    lab.run()
    assert (lab.accepted(), lab.pending()) == ([(2, 1), (2, 2)], [])


def test_a_broken_contract_leaves_other_feeds_and_its_own_views(lab):
    lab.contract("name: stock\ncolumns: {id: integer}", feed="stock")
    lab.deliver(1, ["7"], feed="stock", header="id")
    lab.run(feed="stock")
    lab.contract("name: stock\ncolums: {}", feed="stock")
    lab.deliver(1, orders(1))
    lab.run()
    assert (lab.accepted(), lab.accepted("stock")) == ([(1, 1)], [(1, 7)])
    with pytest.raises(DqError, match=r"contracts/stock\.yml:2: colums: Unknown key\. Did you mean `columns`\?"):
        lab.run(feed="stock")


def test_a_project_can_be_moved(lab):
    lab.deliver(1, orders(1))
    lab.run()
    lab.root = lab.root.rename(lab.root.with_name("elsewhere"))
    assert lab.run() == []
    assert lab.accepted() == [(1, 1)]


@pytest.mark.skipif(not COVID.exists(), reason="../shared/data/covid is absent")
def test_real_deliveries(lab):
    shutil.copytree(COVID / "daily", lab.root / "daily", copy_function=shutil.copyfile)
    lab.contract((COVID / "covid.yml").read_text(), feed="covid")

    def run():
        return {
            f"{r.day:%m-%d}": (r.counts.delivered, r.failures[0].check if r.verdict == "held" else r.counts.quarantined)
            for r in lab.run(feed="covid")
        }

    march = dict(zip(range(25, 32), [3420, 3421, 3429, 3430, 3434, 3439, 2434], strict=True))
    assert run() == {
        "03-22": (309, "schema"),
        "03-23": (309, "schema"),
        "03-24": (3415, "freshness"),
        **{f"03-{number}": (rows, 1) for number, rows in march.items()},
        "04-01": (256, "volume"),
        **{f"04-0{number}": (rows, 0) for number, rows in {2: 2569, 3: 2625, 4: 2679, 5: 2764}.items()},
    }
    assert lab.sql("SELECT DISTINCT Province_State, _failed_rules FROM quarantined_covid") == [
        ("Hainan", ["Active.range"])
    ]
    shutil.copytree(COVID / "redelivered", lab.root / "daily", copy_function=shutil.copyfile, dirs_exist_ok=True)
    assert run() == {"03-24": (3417, 1), "04-01": (2503, 1)}
