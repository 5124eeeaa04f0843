"""A project that release 0.1.0 wrote opens whole. tests/ledger/format_0001/write.py says what is in it."""

import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

import dq_assets
from dq_assets.ledger.database import postgres_url
from dq_assets.ledger.files import Files
from dq_assets.pipeline import repair
from dq_assets.pipeline.verify import verify
from tests.lab import day, json_views, kept_from

FEEDS = ("stock", "orders", "visits")


@pytest.fixture
def old(lab):
    """Under `make test-scale`, its ledger is a PostgreSQL database of format 0001, and its files are on S3."""
    with tarfile.open(Path(__file__).with_name("format_0001") / "project.tar.gz") as archive:
        archive.extractall(lab.root, filter="data")
    lab.settings('alerts: [{webhook: "${HOOK_URL}"}]')
    lab.expected = json.loads((lab.root / "views.json").read_text())
    # The columns that have been added since.
    lab.expected["days"] = [row | {"erased": 0, "expired": False} for row in lab.expected["days"]]
    if url := lab.project.ledger_url:
        _move_to_servers(lab, url)
    return lab


def _move_to_servers(lab, url):
    state, config = lab.root / ".dq", Config()
    config.set_main_option("script_location", str(Path(dq_assets.__file__).with_name("ledger") / "migrations"))
    local, server = (
        sa.create_engine(sa.URL.create("sqlite", database=str(state / "ledger.sqlite"))),
        sa.create_engine(postgres_url(url)),
    )
    with local.connect() as source, server.begin() as target:
        config.attributes["connection"] = target
        command.upgrade(config, "0001")
        (tables := sa.MetaData()).reflect(source)
        for table in tables.sorted_tables:
            if table.name != "ledger_version" and (rows := source.execute(table.select()).mappings().all()):
                target.execute(table.insert(), list(map(dict, rows)))
        for table, column in {"alerts": "number", "checks": "id", "decisions": "id"}.items():
            target.exec_driver_sql(
                f"SELECT setval(pg_get_serial_sequence('{table}', '{column}'), max({column})) FROM {table}"
            )
    local.dispose(), server.dispose()
    (state / "ledger.sqlite").unlink()
    for path in [
        path for folder in ("archive", "rows", "models", "ledger-name") for path in state.glob(f"{folder}/**/*")
    ]:
        if path.is_file():
            Files(lab.project.lasting).put(path, path.relative_to(state).as_posix())


@pytest.mark.storage
def test_every_view_is_equal_and_nothing_is_judged_again(old):
    assert json_views(old) == old.expected
    assert [old.run(feed=feed) for feed in FEEDS] == [[], [], []]
    assert json_views(old) == old.expected


@pytest.mark.storage
def test_unsent_alerts_go_out_once_and_decisions_still_hold(old, web, monkeypatch):
    monkeypatch.setenv("HOOK_URL", web.url)
    with old.store() as store, store.ledger.database.reading() as db:
        unsent = db.scalar(sa.text("SELECT count(*) FROM sendings WHERE NOT sent"))
    old.announce()
    old.announce()
    (sent,) = [json.loads(request.body)["alerts"] for request in web.requests]
    # The run that was cut short had not raised its alerts.
    assert [(alert["event"], alert["day"]) for alert in sent[unsent:] if alert["event"] == "day_held"] == [
        ("day_held", str(day(23)))
    ]
    assert (unsent, len({alert["id"] for alert in sent})) == (27, len(sent))

    rows = "SELECT _day, id, status, total::DOUBLE FROM accepted_orders ORDER BY ALL"
    old.run()
    before = old.sql(rows)
    with old.gate() as gate:
        assert [repair.replay(gate, day(number)).verdict for number in (3, 6)] == ["accepted", "accepted"]
        # Its copy with other values is now quarantined.
        # That takes the day over `quarantine_rate` only from five rows up.
        assert repair.replay(gate, day(2)).counts.accepted == 4
    assert old.sql(rows) == before
    assert old.sql("SELECT id FROM quarantined_orders WHERE _status = 'discarded'") == [("6",)]


def test_its_rows_can_be_made_again_from_its_archive(old):
    shutil.rmtree(old.root / ".dq/rows")
    with old.store() as store:
        assert [problem for problem in verify(store, repair=True) if not problem.mended] == []
    assert json_views(old) == old.expected


@pytest.mark.storage
@pytest.mark.parametrize("statement", ["DROP TABLE decisions", "INSERT INTO partitions", "UPDATE ledger_version"])
@pytest.mark.slow
def test_a_kill_during_the_migration_is_harmless(old, statement):
    script = f"""
import os, sqlalchemy as sa
from dq_assets.ledger.store import Store
from dq_assets.project import Project

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def kill(connection, cursor, text, *_):
    if text.strip().startswith({statement!r}):
        os.kill(os.getpid(), 9)

with Store.open(Project.load(".")):
    pass
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=old.root).returncode == -9
    if not old.project.ledger_url:
        with closing(sqlite3.connect(old.root / ".dq/ledger.sqlite")) as ledger:
            assert ledger.execute(
                "SELECT version_num, (SELECT count(*) FROM decisions) FROM ledger_version"
            ).fetchall() == [("0001", 8)]
    assert json_views(old) == old.expected


def test_a_stored_contract_spells_out_its_defaults(old):
    old.run()
    with old.store() as store, store.ledger.database.reading() as db:
        bodies = [json.loads(body) for body in db.scalars(sa.text("SELECT body FROM contracts"))]
    assert {(body["policy"], body["delivery"]["timezone"], body["delivery"]["later_files"]) for body in bodies} == {
        ("auto", "UTC", "add")
    }
    assert all("nullable" in column for body in bodies for column in body["columns"].values())


def test_expiry_takes_the_values_that_the_old_format_left_in_the_ledger_and_the_alerts(old):
    def quoting():
        alerts = map(json.loads, (old.root / ".dq/alerts.jsonl").read_text().splitlines())
        return {alert["day"] for alert in alerts if "twelve" in str(alert)}

    assert quoting() == {str(day(2)), "2026-12-31"}
    old.contract(f"{(old.root / 'contracts/orders.yml').read_text()}\n{kept_from(9)}")
    assert {report.state for report in old.run()} == {"expired"}
    # That day is of a recorded check, and is not too old.
    assert quoting() == {"2026-12-31"}
    assert old.sql("SELECT DISTINCT day::VARCHAR FROM findings AS f WHERE f::VARCHAR LIKE '%twelve%'") == [
        ("2026-12-31",)
    ]
