"""Several workers that share nothing but PostgreSQL and S3."""

import json
import shutil
import subprocess
import sys
import uuid

import pytest

from dq_assets import locations
from dq_assets.errors import DqError
from tests.lab import HEADER, ORDERS, Lab, day, failed, orders
from tests.scale.servers import BUCKET, PASSWORD

pytestmark = pytest.mark.scale


@pytest.fixture
def workers(servers, tmp_path):
    """Two copies of one project, whose deliveries and references are on S3 too; and a way to deliver a day."""
    inbox, settings = f"s3://{BUCKET}/inbox-{uuid.uuid4().hex}", servers.fresh_settings()
    labs = [Lab(tmp_path / name, f"{settings}references: {inbox}/references\n") for name in ("one", "two")]
    for lab in labs:
        lab.contract(
            f"{ORDERS}delivery: {{files: '{inbox}/{{day}}/*', manifest: '{inbox}/{{day}}.json', end: {day(6)}}}\n"
            "referential_integrity: [{column: status, references: {table: states, column: name}}]"
        )
    locations.s3().pipe(f"{inbox}/references/states.csv", b"name\nnew\n")

    def deliver(number, lines):
        locations.s3().pipe(f"{inbox}/{day(number)}/a.csv", "\n".join([HEADER, *lines]).encode())
        manifest = {"files": [{"name": "a.csv", "rows": len(lines)}]}
        locations.s3().pipe(f"{inbox}/{day(number)}.json", json.dumps(manifest).encode())

    return *labs, deliver


def test_two_workers_race_through_dagster_and_dbt(workers):
    one, two, deliver = workers
    for lab in (one, two):
        lab.write(
            "dbt_project/dbt_project.yml", "name: shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}"
        )
        lab.write(
            "dbt_project/models/total.sql",
            "{{ config(materialized='table') }} select count(*) as n from accepted_orders",
        )
    for number in range(1, 7):
        deliver(number, [*orders(number, number + 1), f"{100 + number},paid,1"])
    command = [sys.executable, "-m", "dq_assets", "run"]
    racers = [
        subprocess.Popen(command, cwd=lab.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for lab in (one, two)
    ]
    outputs = [process.communicate()[0].decode() for process in racers]
    assert [process.returncode for process in racers] == [0, 0], outputs
    for lab in (one, two):
        assert json.loads(lab.dq("sql", "from total", "--json").stdout) == [{"n": 7}]
        assert lab.accepted() == [(1, 1), *((number, number + 1) for number in range(1, 7))]
        assert not list(lab.root.glob(".dq/**/*.parquet")) + list(lab.root.glob(".dq/dagster/**/*.db"))
        assert not any(PASSWORD.encode() in path.read_bytes() for path in lab.root.glob(".dq/**/*") if path.is_file())
    assert one.sql("SELECT count(*), sum(quarantined) FROM days") == [(6, 6)]


def test_the_sensor_sees_a_redelivery_on_s3(workers):
    import dagster as dg

    from dq_assets import build_definitions
    from dq_assets.defs.instance import open_instance

    one, two, deliver = workers
    deliver(1, orders(1))
    assert one.dq("run").returncode == 0
    sensor = build_definitions(two.root).get_sensor_def("orders_manifest_sensor")
    with two.store() as store, open_instance(store) as instance:
        assert sensor(dg.build_sensor_context(instance=instance)).skip_message == "Nothing is new."
        deliver(1, orders(2))
        request = sensor(dg.build_sensor_context(instance=instance))
    assert request.run_config["ops"]["dq_gate_orders"]["config"]["days"] == [str(day(1))]


def test_a_worker_that_has_lost_its_lock_cannot_commit(workers, servers, monkeypatch):
    one, two, deliver = workers
    deliver(1, orders(1))
    with pytest.raises(DqError, match="The ledger cannot be used"), one.gate() as gate:
        commit, database = gate.commit, gate.store.ledger.database.url.database

        def cut_off_first(*arguments):
            servers.execute(
                f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{database}'"
            )
            commit(*arguments)

        monkeypatch.setattr(gate, "commit", cut_off_first)
        gate.run(day(1))
    assert two.pending() == [day(1)]
    two.run()
    assert two.accepted() == [(1, 1)]


def test_a_local_project_moves_with_its_history(servers, tmp_path):
    lab = Lab(tmp_path)
    lab.deliver(1, orders(1), claim=2)
    lab.run()
    assert lab.dq("release", "orders", day(1), "--reason", "recounted").returncode == 0
    settings = servers.fresh_settings()
    lab.settings(settings)
    with pytest.raises(DqError, match="copy archive/, rows/"):
        lab.run()
    for folder in ("archive", "rows", "ledger-name"):
        locations.s3().put(str(tmp_path / ".dq" / folder), f"{lab.project.lasting}/{folder}", recursive=True)
        shutil.rmtree(tmp_path / ".dq" / folder)
    lab.deliver(2, orders(1, 2), claim=3)
    lab.run()
    assert lab.dq("release", "orders", day(2), "--reason", "recounted").returncode == 0
    assert lab.accepted() == [(1, 1), (2, 2)]
    lab.settings("")
    with pytest.raises(DqError, match="has moved to PostgreSQL"):
        lab.run()


def test_a_wrong_password_is_one_message_without_the_url(servers, tmp_path):
    lab = Lab(tmp_path, "ledger: ${LEDGER}\n")
    done = lab.dq("status", LEDGER=servers.url("postgres").replace(PASSWORD, "guess"))
    assert (done.returncode, "authentication failed" in done.stderr) == (2, True)
    assert not any(part in done.stderr for part in ("guess", "gatekeeper", "127.0.0.1"))


def test_a_correction_on_s3_is_compared_with_the_archive_there(workers):
    one, two, deliver = workers
    inbox = one.project.feeds["orders"].files_pattern.removesuffix("/{day}/*")
    for number in (1, 2, 3):
        deliver(number, orders(*range(10_000 * number, 10_000 * number + 3000)))
    one.run()
    locations.s3().rm([f"{inbox}/{day(2)}/a.csv", f"{inbox}/{day(2)}.json"])
    locations.s3().pipe(f"{inbox}/corrected.csv", "\n".join([HEADER, *orders(22_997, 22_998, 22_999)]).encode())
    assert [(report.day, failed(report)) for report in two.run()] == [(day(2), {"readable": "hold"})]
    assert one.pending() == []
