"""Kills, races, full disks and open connections end with the rows of one calm run."""

import random
import resource
import subprocess
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from dq_assets.destinations.views import query
from dq_assets.errors import DqError
from dq_assets.ledger import schema
from dq_assets.ledger.sweep import sweep
from dq_assets.rows.stages import finished
from tests.lab import HEADER, ORDERS, day, orders

WORKER = """
import sys
from dq_assets.pipeline.gate import open_gate
from dq_assets.project import Project
from dq_assets.ledger.store import Store
from dq_assets.destinations.destination import follow
from dq_assets.destinations.views import Views
project = Project.load(".")
print("ready", flush=True)
with open_gate(project, "orders") as gate:
    for day in sorted(gate.pending(), reverse=sys.argv[1] == "backwards"):
        gate.run(day, only_if_pending=True)
        print(day, flush=True)
with Store.open(project) as store:
    list(follow(Views(store)))
"""
DAYS = range(1, 9)
EVERYTHING = "SELECT _day, _file, _line, id FROM {}_orders ORDER BY ALL"


def worker(lab, order="forwards", **options):
    command = [sys.executable, "-c", WORKER, order]
    return subprocess.Popen(command, cwd=lab.root, stdout=subprocess.PIPE, text=True, **options)


def deliver_all(lab, version):
    """Neighbouring days share keys, so that every commit out of order restates another day."""
    for number in DAYS:
        ids = range(number * 100 + version, number * 100 + version + 150)
        lab.deliver(number, [*(f"{key},new,{version}" for key in ids), f"{9000 + number},odd,{version}"])


def rows_of(lab):
    return lab.sql(*(EVERYTHING.format(stage) for stage in ("accepted", "quarantined", "duplicates", "held")))


@pytest.fixture(scope="module")
def calm(new_lab):
    lab = new_lab()
    deliver_all(lab, 1)
    lab.run()
    return rows_of(lab)


def assert_whole(connection):
    """Each day is of one version, is all there, and shares no key with another."""
    assert connection.execute("""
        SELECT count(*)
        FROM (SELECT _day AS day, count(*) AS n, count(DISTINCT amount) AS versions FROM accepted_orders GROUP BY 1)
        FULL JOIN (FROM days WHERE is_published) USING (day) WHERE n IS DISTINCT FROM accepted OR versions <> 1
    """).fetchall() == [(0,)]
    assert connection.execute("SELECT count(*) - count(DISTINCT id) FROM accepted_orders").fetchall() == [(0,)]


@pytest.mark.storage
@pytest.mark.slow
def test_kills_at_random_moments(lab, calm):
    chance = random.Random(7)
    for version in (0, 1):
        deliver_all(lab, version)
        for _ in range(5):
            with worker(lab, "backwards") as process:
                for _ in range(chance.choice([1, 2, 2])):
                    process.stdout.readline()
                time.sleep(chance.uniform(0, 0.3))
                process.kill()
            with lab.store() as store, query(store) as connection:
                assert_whole(connection)
        lab.run()
    assert rows_of(lab) == calm
    assert list(lab.root.glob(".dq/tmp/*")) == []


@pytest.mark.storage
@pytest.mark.slow
def test_racing_runs_take_turns(lab, calm):
    deliver_all(lab, 1)
    racers = [worker(lab, order) for order in ("forwards", "backwards", "forwards")]
    assert [(process.communicate(), process.returncode)[1] for process in racers] == [0, 0, 0]
    assert rows_of(lab) == calm
    assert lab.sql("SELECT count(*) FROM days WHERE kind = 'run'") == [(len(DAYS),)]


@pytest.mark.storage
def test_one_feed_does_not_wait_for_another(lab):
    lab.contract("name: stock\ncolumns: {id: integer}", feed="stock")
    lab.deliver(1, orders(1))
    with lab.gate("stock") as gate, gate.drafting(), worker(lab) as process:
        assert process.wait(120) == 0
    assert lab.accepted() == [(1, 1)]


@pytest.mark.parametrize("room", [1_000, 40_000, 150_000])
@pytest.mark.slow
def test_a_full_disk_changes_nothing_and_says_so(lab, room):
    lab.deliver(1, orders(1))
    lab.run()
    lab.deliver(1, [f"{key},new,{key / 7}" for key in range(1, 1200)])

    def limit():
        """No file may grow past this, so each size fails at another step."""
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    with worker(lab, preexec_fn=limit, stderr=subprocess.PIPE) as process:
        assert "dq_assets.errors.DqError" in process.communicate()[1].splitlines()[-1]
    assert len(lab.accepted()) == 1
    lab.run()
    assert len(lab.accepted()) == 1199


def test_an_open_connection_blocks_no_run_and_keeps_its_rows(lab, monkeypatch):
    monkeypatch.setattr("dq_assets.ledger.sweep.GRACE", timedelta(0))
    lab.settings("history_days: 0")
    lab.deliver(1, orders(1))
    lab.run()
    script = """
import duckdb
connection = duckdb.connect(".dq/warehouse.duckdb")
for _ in range(2):
    print(connection.sql("SELECT id FROM accepted_orders").fetchall(), flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=lab.root, text=True, **pipes) as analyst:
        assert analyst.stdout.readline() == "[(1,)]\n"
        lab.deliver(1, orders(2))
        lab.run()
        assert lab.accepted() == [(1, 2)]
        assert analyst.communicate("\n\n")[0] == "[(1,)]\n"
    assert len(list(lab.root.glob(".dq/rows/orders/*"))) == 2
    lab.run()
    assert len(list(lab.root.glob(".dq/rows/orders/*"))) == 1


@pytest.mark.storage
def test_abandoned_files_are_swept_and_superseded_ones_wait(lab):
    lab.deliver(1, orders(1))
    lab.run()
    lab.run(1)
    with lab.store() as store:
        kept = sorted(store.files.sizes("rows/orders"))
        store.files.put(lab.write("half", "PAR1"), "rows/orders/2026-03-01-000000000000.accepted.parquet")
        sweep(store, "orders", None)
        assert (sorted(store.files.sizes("rows/orders")), len(kept)) == (kept, 2)


def test_a_file_that_changes_meanwhile_is_never_half_judged(lab):
    lab.contract(f"{ORDERS}delivery: {{manifest: none}}")
    versions = [f"{HEADER}\n" + "".join(f"{key},new,{version}\n" for key in range(20_000)) for version in (1, 2)]
    path, stop = lab.write(f"landing/orders/{day(1)}/a.csv", versions[0]), threading.Event()

    def rewrite():
        while not stop.wait(0.005):
            versions.reverse()
            lab.write("next.csv", versions[0]).replace(path)

    producer = threading.Thread(target=rewrite)
    producer.start()
    try:
        lab.run(1)
    except DqError as error:
        assert "when the producer has finished" in str(error)
    finally:
        stop.set()
        producer.join()
    if not lab.accepted():
        lab.run(1)
    with lab.store() as store:
        (file,) = store.ledger.snapshot("orders").on(day(1)).published.delivery.files
        archived = Path(store.archive("orders").find(file)).read_text()
    assert lab.sql("SELECT amount, count(*) FROM accepted_orders GROUP BY 1") == [(int(archived[-2]), 20_000)]


def test_a_bug_publishes_nothing(lab, monkeypatch):
    lab.deliver(1, orders(1, 2))
    monkeypatch.setattr("dq_assets.pipeline.judge.finished", lambda *given: f"(FROM {finished(*given)} LIMIT 1)")
    with pytest.raises(AssertionError, match="wrote 1 accepted rows of 2"):
        lab.run()
    assert (lab.accepted(), lab.pending()) == ([], [day(1)])


@pytest.mark.storage
def test_the_migrations_give_the_schema_and_a_newer_ledger_is_refused(lab):
    with lab.store() as store, store.ledger.database.writing() as db:
        context = MigrationContext.configure(db, opts={"version_table": "ledger_version"})
        assert compare_metadata(context, schema.metadata) == []
        db.execute(sa.text("UPDATE ledger_version SET version_num = '9999'"))
    with pytest.raises(DqError, match="from a newer dq-assets"):
        lab.run()


def test_files_are_safe_from_another_ledger(lab):
    lab.deliver(1, orders(1))
    lab.run()
    (lab.root / ".dq/ledger.sqlite").replace(lab.root / "kept")
    with pytest.raises(DqError, match="belong to another ledger"):
        lab.run()
    (lab.root / "kept").replace(lab.root / ".dq/ledger.sqlite")
    assert lab.accepted() == [(1, 1)]
