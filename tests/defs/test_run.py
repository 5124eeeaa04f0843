import json
import signal
import subprocess
import sys
from datetime import date, timedelta

import pytest
from typer.testing import CliRunner

from dq_assets.cli import app
from dq_assets.defs.local import catch_up
from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from dq_assets.pipeline.gate import open_gate
from tests.defs.shop import DQ, ORDERS, march

REFERENCE = "referential_integrity: [{column: id, references: {table: known, column: id}}]\n"


@pytest.fixture
def dq(shop):
    return lambda *arguments: CliRunner().invoke(app, arguments, env={"DQ_PROJECT": str(shop.root)})


@pytest.mark.slow
def test_a_held_day_exits_1_and_later_days_go_on(shop):
    for day in (1, 2, 3):
        shop.land(march(day), short=day == 2)
    result = shop.dq("run", "--json")
    assert result.returncode == 1
    assert [day["verdict"] for day in json.loads(result.stdout)] == ["accepted", "held", "accepted"]
    assert "dagster" not in result.stderr.lower()
    assert shop.runs() == [("dq_run_orders", "FAILURE")]
    assert shop.colours() == {march(1): "green", march(2): "red", march(3): "green"}


def test_with_nothing_new_no_run_is_made_and_waiting_files_are_named(shop, dq):
    shop.land(march(1), short=True)
    assert "orders 2025-03-01 held: part.csv has 2 rows; its manifest says 3." in dq("run").stdout
    shop.land(march(2), manifest=False)
    result = dq("run")
    assert (result.exit_code, len(shop.runs())) == (0, 1)
    assert result.stdout.startswith("No day is new or changed.\norders 2025-03-02 missing: 1 file landed, but the")


def test_named_days(shop, dq):
    shop.write("contracts/orders.yml", ORDERS.replace("03-01}", "03-01, weekdays: [mon, tue]}"))
    shop.land(march(3))
    assert dq("run", "--day", "2025-03-02").exit_code == 0
    missing = dq("run", "--day", "2025-03-04")
    assert missing.exit_code == 1
    assert missing.stdout.startswith("orders 2025-03-04 missing: Nothing has landed")
    assert [day["day"] for day in json.loads(dq("run", "--from", "2025-03-03", "--json").stdout)] == ["2025-03-03"]
    assert "orders has no such days" in str(dq("run", "orders", "--day", "2024-01-01").exception)


@pytest.mark.slow
def test_a_range_over_a_missing_day_fails_in_the_terminal_and_in_dagster(shop, dq):
    shop.land(march(1))
    shop.land(march(3))
    assert dq("run", "--from", "2025-03-01", "--to", "2025-03-03").exit_code == 1
    assert shop.runs() == [("dq_run_orders", "FAILURE")]
    assert shop.sql("select count(*) from accepted_orders") == [(4,)]


def test_feeds_that_cannot_run_are_named_after_the_others_are_served(shop, dq):
    shop.write("contracts/broken.yml", "name: broken\ncolums: {}\n")
    shop.write("contracts/a_refunds.yml", "name: refunds\ncolumns: {id: string}\n" + REFERENCE)
    shop.land(march(1), "id\na\n", feed="refunds")
    shop.land(march(1))
    result = dq("run")
    assert isinstance(result.exception, DqError)
    assert str(result.exception).startswith("The reference table `known` is missing")
    assert "contracts/broken.yml:2" in str(result.exception)
    assert shop.colours() == {march(1): "green"}


@pytest.mark.slow
def test_a_day_released_later_in_its_batch_ends_green(shop, dq):
    contract = "name: orders\ncolumns: {id: string, at: datetime}\nevent_time: at\n"
    shop.write("contracts/orders.yml", contract + "deduplicate: {key: [id]}\n")

    def rows(day, numbers):
        return "".join(f"{day}-{n},{march(day)}T{n % 24:02}:00:00Z\n" for n in numbers)

    for day in range(1, 9):
        shop.land(march(day), "id,at\n" + rows(day, range(240)))
    shop.land(march(9), "id,at\n" + rows(9, range(48)))
    shop.land(march(10), "id,at\n" + rows(10, range(240)) + rows(9, range(48, 240)))
    assert (done := dq("run")).exit_code == 0, done.output
    assert shop.sql("select verdict from days where day = '2025-03-09' order by attempt") == [("held",), ("accepted",)]
    assert (set(shop.colours().values()), shop.runs()) == ({"green"}, [("dq_run_orders", "SUCCESS")])


@pytest.mark.slow
def test_running_a_feed_goes_on_to_the_stale_days_of_its_dependents_alone(shop):
    shop.write("contracts/orders.yml", ORDERS + REFERENCE)
    shop.write("contracts/known.yml", "name: known\ncolumns: {id: string}\n")
    shop.land(march(1), "id\na\n", feed="known")
    shop.land(march(1), "id,amount\na,1\nb,2\n")
    shop.run()
    shop.land(march(1), "id\na\nb\n", feed="known")
    shop.land(march(2))
    reports = shop.run("known").reports
    assert [(report.day, report.published) for report in reports["orders"]] == [(march(1), 2)]


def test_catch_up_records_what_was_done_outside_dagster(shop):
    shop.land(march(1), short=True)
    shop.land(march(2), short=True)
    shop.land(march(3))
    with open_gate(shop.project, "orders") as gate:
        gate.run(march(1))
        gate.run(march(2))
        repair.release(gate, march(1), "Counted by hand")
    for _ in range(2):
        catch_up(shop.project, lambda text: None)
    assert (shop.colours(), len(shop.runs())) == ({march(1): "green", march(2): "red"}, 1)


@pytest.mark.slow
def test_a_users_dagster_home_is_used_and_brought_level(shop, tmp_path, monkeypatch):
    shop.land(march(1))
    shop.run()
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    assert shop.runs() == []
    shop.run()
    assert shop.colours() == {march(1): "green"}
    assert (tmp_path / "dagster.yaml").read_text() == "telemetry: {enabled: false}\n"


def stop_while_recording(shop, number):
    script = f"""
import os
from dq_assets.defs import local
from dq_assets.project import Project
stop = lambda text: text.startswith("Recording") and os.kill(os.getpid(), {number})
local.run(Project.load(), ["orders"], None, stop)
"""
    return subprocess.run([sys.executable, "-c", script], cwd=shop.root, capture_output=True, timeout=600).returncode


@pytest.mark.parametrize(("number", "finisher"), [(signal.SIGKILL, "run"), (signal.SIGINT, "sensor")])
@pytest.mark.slow
def test_a_run_stopped_between_commit_and_recording_is_finished_by_the_next(shop, number, finisher):
    shop.land(march(1))
    shop.land(march(2), short=True)
    assert stop_while_recording(shop, int(number)) == -number
    shop.run() if finisher == "run" else shop.tick("orders_manifest_sensor")
    assert shop.colours() == {march(1): "green", march(2): "red"}
    assert shop.runs() == [("dq_run_orders", "FAILURE"), ("dq_catch_up", "FAILURE")]
    assert shop.sql("select count(*) from days") == [(2,)]


@pytest.mark.slow
def test_runs_started_at_once_in_a_new_project_take_turns(shop):
    days = [date(2025, 3, 1) + timedelta(days=offset) for offset in range(6)]
    for day in days:
        shop.land(day)
    processes = [subprocess.Popen([*DQ, "run"], cwd=shop.root, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait(600) for process in processes] == [0, 0, 0]
    assert shop.sql("select day from days order by judged_at") == [(day,) for day in days]
    assert shop.colours() == dict.fromkeys(days, "green")


def test_the_command_line_starts_without_dagster_and_the_gate_without_dbt():
    script = "import sys, dq_assets.cli; print('dagster' in sys.modules); import dq_assets.defs.local"
    output = subprocess.check_output([sys.executable, "-c", script + "; print('dagster_dbt' in sys.modules)"])
    assert output.split() == [b"False", b"False"]
