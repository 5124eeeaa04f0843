import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from dq_assets.contract import parse_contract
from tests.lab import ORDERS, day, orders

EXAMPLE = Path(__file__).parents[2] / "examples/orders"


@pytest.fixture(scope="module")
def judged(new_lab):
    lab = new_lab()
    lab.contract(ORDERS + "delivery: {end: 2026-03-06}")
    lab.deliver(1, ["1,new,1", "2,=1+1,-5", "3,\x1b[2J[red],1"])
    lab.deliver(3, orders(4), claim=2)
    lab.run()
    return lab


@pytest.mark.slow
def test_status(judged):
    table = judged.dq("status").stdout.splitlines()
    assert [line.split()[:2] for line in table[-6:-2]] == [
        ["2026-03-01", "accepted"],
        ["2026-03-02", "missing"],
        ["2026-03-03", "held"],
        ["2026-03-04", "missing"],
    ]
    days = json.loads(judged.dq("status", "orders", "--json").stdout)
    assert [each["verdict"] for each in days] == ["accepted", "missing", "held", "missing", "missing", "missing"]
    held = days[2]
    assert [(need["rank"], need["kind"]) for need in held.pop("needs")] == [(1, "held")]
    assert {key: value for key, value in held.items() if key != "findings"} == {
        "feed": "orders",
        "day": "2026-03-03",
        "verdict": "held",
        "attempt": 1,
        "erased": 0,
        "expired": False,
        "open_quarantine": 0,
        "published": 0,
        "delivered": 1,
        "accepted": 0,
        "duplicates": 0,
        "quarantined": 0,
        "held": 1,
    }
    assert held["findings"][0] == {
        "check": "manifest",
        "outcome": "failed",
        "action": "hold",
        "message": "part-0.csv has 1 row; its manifest says 2. Ask for the file again.",
    }


def test_show_gives_rows_and_next_steps_as_text(judged):
    shown = judged.dq("show", "orders", day(1)).stdout
    assert shown.startswith(
        "orders 2026-03-01 accepted: 3 delivered = 1 accepted + 0 duplicates + 2 quarantined + 0 held"
    )
    assert "\\x1b[2J[red]" in shown
    assert "\x1b" not in shown
    assert "dq replay orders --day 2026-03-01" in shown


@pytest.mark.slow
def test_sql(judged):
    values = "status, amount, 0.10::decimal(38,20) as d, timestamptz '2026-03-01 10:00+01' as t"
    query = f"select {values} from quarantined_orders where id = '2'"
    assert judged.dq("sql", query, "--json", TZ="Asia/Tokyo").stdout.split("\n")[1] == (
        '  {"status": "=1+1", "amount": "-5", "d": 0.10000000000000000000, "t": "2026-03-01T09:00:00+00:00"}'
    )
    assert judged.dq("sql", query, "--csv").stdout.splitlines()[1].startswith("'=1+1,-5,")
    assert judged.dq("sql", query, "--csv", "--exact").stdout.splitlines()[1].startswith('"=1+1","-5",')
    assert json.loads(judged.dq("sql", "from held_orders where false", "--json").stdout) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["status", "order"], "Did you mean `orders`?"),
        (["show", "orders", "yesterday"], "Write it like 2026-09-12"),
        (["sql", "from nothing"], "nothing does not exist"),
        (["sql", ""], "The query is empty"),
        (["--memory-limit", "lots", "sql", "select 1"], "is not a size"),
        (["--project", "nowhere", "status"], "is inside the project"),
        (["check", "contracts/orders.yml", "absent.csv"], "absent.csv does not exist"),
        (["check", "absent.yml", "dq.yaml"], "absent.yml: No such file"),
        (["release", "orders", "2026-03-01", "--reason", "x"], "is not held"),
        (["release", "orders", "2026-03-03", "--reason", "…"], "Give a reason"),
        (["replay", "orders", "--day", "2026-03-02"], "Nothing of orders is archived"),
        (["pull", "orders", "--day", "2026-03-02"], "has no `source`"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_what_cannot_run_exits_2_with_one_message(judged, arguments, message):
    done = judged.dq(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.slow
def test_the_orders_example_as_a_ci_step(lab):
    shutil.copytree(EXAMPLE, lab.root / "example")
    check = ["check", "example/orders.yml", "--as-of", "2026-09-01"]
    assert lab.dq(*check, "example/orders.csv").returncode == 0
    assert lab.dq(*check, "example/orders.csv", "--as-of", "2026-09-03").returncode == 1
    done = lab.dq(*check, "example/orders-with-faults.csv", "--json", "--out", "split")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "accepted")
    assert not (lab.root / ".dq").exists()

    def rows(name, selection):
        return duckdb.execute(
            f"SELECT {selection} FROM '{shutil.copy(lab.root / f'split/{name}.parquet', lab.root.parent)}'"
        ).fetchall()

    assert rows("accepted", "order_id, total::VARCHAR, _line") == [(1001, "49.90", 2), (1005, "75.00", 7)]
    assert sorted(rows("quarantined", "_line, _failed_rules[1]")) == [
        (3, "customer_id.references"),
        (4, "total.type"),
        (5, "order_id.unique"),
        (6, "order_id.unique"),
    ]
    assert rows("held", "*") + rows("duplicates", "*") == []


@pytest.mark.slow
def test_a_recorded_check_joins_history_and_alerts_but_publishes_nothing(lab):
    lab.write("a.csv", "id,status,amount\n1,new,1\n2,odd,1\n")
    for _ in range(2):
        assert lab.dq("check", "contracts/orders.yml", "a.csv", "--record", "--as-of", day(1)).returncode == 1
    entries = json.loads(lab.dq("history", "--json").stdout)
    assert [(entry["kind"], entry["quarantined"], entry["files"]) for entry in entries] == [("check", 1, ["a.csv"])] * 2
    assert [json.loads(line)["event"] for line in (lab.root / ".dq/alerts.jsonl").read_text().splitlines()] == [
        "rows_quarantined"
    ]
    assert (lab.accepted(), lab.status(), lab.sql("SELECT count(*) FROM days")) == ([], [], [(2,)])


def test_check_takes_a_days_folder_as_the_gate_does_and_a_pipe(lab):
    for name, amount in [("part-10.csv", 10), ("part-2.csv", 2)]:
        lab.write(f"day/{name}", f"id,status,amount\n1,new,{amount}\n")
    lab.write("day/_SUCCESS", "")
    lab.write("day/m.json", '{"files": [{"name": "part-2.csv"}, {"name": "part-10.csv"}]}')
    done = lab.dq("check", "contracts/orders.yml", *sorted(lab.root.glob("day/*")), "--manifest", "day/m.json")
    assert (done.returncode, "first at part-10.csv line 2" in done.stdout) == (1, True)
    command = [sys.executable, "-m", "dq_assets", "check", "contracts/orders.yml", "-", "--json"]
    piped = subprocess.run(command, cwd=lab.root, input=b'{"id": 1}\n{"id": 2}\n', capture_output=True)
    assert json.loads(piped.stdout)["accepted"] == 2


def test_a_reader_that_leaves_early_is_no_fault_to_mend(lab):
    lab.deliver(1, orders(1))
    lab.run()
    command = [sys.executable, "-m", "dq_assets", "sql", "FROM range(1000000)", "--csv"]
    with subprocess.Popen(command, cwd=lab.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"range" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 2)


def test_a_footer_in_every_sample_is_inferred(lab):
    for name in ("a.csv", "b.csv"):
        lab.write(
            name,
            "shop;till;item;amount\n" + "".join(f"north;{name}{n};tea;1,50\n" for n in range(9)) + "Summe;;;13,50\n",
        )
    contract = parse_contract(lab.dq("infer", "a.csv", "b.csv", "--name", "sales").stdout)
    assert (contract.delivery.footer.starts, contract.columns["item"].nullable) == ("Summe", False)


@pytest.mark.slow
def test_a_run_with_nothing_new_points_to_replay_after_a_change(lab):
    lab.deliver(1, orders(1))
    lab.deliver(2, ["2,new,1", "3,odd,1"])
    lab.run()
    lab.contract(ORDERS.replace("paid", "odd") + "delivery: {timezone: Europe/Berlin}")
    assert lab.dq("run").stdout.splitlines()[1:] == [
        "orders: 1 day with held or quarantined rows may pass under the changed contract: dq replay orders",
        "orders: 2 days had values read under other settings: dq replay orders --from 2026-03-01",
    ]
