"""`retention_days`. Every value that must go has `oldmark` in it."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from itertools import count

import duckdb
import pytest

from dq_assets.authoring.backtest import backtest
from dq_assets.cli.app import looking_at
from dq_assets.destinations.views import query
from dq_assets.engines import duck
from dq_assets.errors import DqError
from dq_assets.ledger.archive import Archive
from dq_assets.pipeline import repair
from dq_assets.pipeline.erase.command import erase
from dq_assets.pipeline.expire import outliving
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.pipeline.verify import verify
from dq_assets.status.advice import next_steps
from tests.lab import day, failed, kept_from
from tests.pipeline.dying import DYING
from tests.searching import holding

PEOPLE = """
name: orders
columns: {id: string, name: string, amount: {type: integer, min: 0}}
volume: none
max_quarantine_rate: 1
on_failure: {repeated: ignore}
"""
EVENTS = PEOPLE + "deduplicate: {key: id}\n"
UPDATES = PEOPLE + "updates: {key: id, version: amount, deleted: \"name LIKE '%gone'\"}\n"
SNAPSHOTS = PEOPLE + "snapshots: {key: id}\n"
LINES = """
name: lines
columns: {line: integer, id: string, amount: "decimal(9,2)"}
referential_integrity: [{column: id, references: {table: orders, column: id}}]
reconcile: [{name: adds_up, by: id, sql: sum(amount), equals: {table: orders, column: amount}}]
volume: none
max_quarantine_rate: 1
on_failure: {repeated: ignore}
"""


def send(lab, days):
    for number, lines in days.items():
        lab.deliver(number, lines.split(), header="id,name,amount")
    return lab.run()


def expire(lab, contract, before):
    lab.contract(contract + kept_from(before))
    return lab.run()


def left(lab):
    return holding(lab.root / ".dq", "oldmark")


def rows(lab, view):
    return [line for (line,) in lab.sql(f"SELECT concat_ws(',', id, name, amount) FROM {view}_orders ORDER BY 1")]


def rebuild(lab):
    for path in (lab.root / ".dq").iterdir():
        if not path.name.startswith(("ledger.sqlite", "archive")):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    with lab.store(adopt=True) as store:
        assert [problem for problem in verify(store, repair=True) if not problem.mended] == []


@pytest.mark.slow
def test_rows_and_files_go_and_verdicts_and_counts_stay(lab, monkeypatch):
    contract = EVENTS + "referential_integrity: [{column: name, references: {table: names, column: name}}]\n"
    lab.contract(contract)
    lab.write("references/names.csv", "name\nBob\noldmark\n")
    send(lab, {1: "oldmark1,oldmark,1 oldmark2,oldmark,-1"})
    send(lab, {1: "oldmark1,oldmark,2 oldmark2,oldmark,-1", 3: "oldmark3,oldmark,-1"})
    with lab.gate() as gate:
        decide_rows(gate, "promote", "id = 'oldmark2'", "a typo", {"amount": "1", "id": "oldmark9"})
    lab.write("references/names.csv", "name\nBob\n")
    send(lab, {6: "6,Bob,1"})
    counted = "SELECT day, attempt, verdict, delivered, accepted, quarantined FROM days ORDER BY ALL"
    before = lab.sql(counted)

    lab.deliver(4, ["oldmark4,Bob,1"], header="id,name,amount")
    assert [report.label for report in expire(lab, contract, 6)] == ["expired (accepted)", "expired (held)", "expired"]
    assert (left(lab), rows(lab, "raw"), lab.sql(counted)) == ([], ["6,Bob,1"], before)
    assert lab.sql("SELECT DISTINCT day(day) FROM days WHERE expired ORDER BY 1") == [(1,), (3,)]
    assert [(r.day.day, r.state, r.published, next_steps(r)) for r in lab.status()] == [
        *((number, "expired", 0, []) for number in (1, 3, 4)),
        (6, "accepted", 1, []),
    ]
    with lab.store() as store, query(store, 1) as past:
        assert past.execute("FROM raw_orders").fetchall() == []
        assert (store.ledger.commits("orders")[-1].kind, verify(store, repair=False)) == ("expire", [])
    assert [each.report.day for each in backtest(lab.project, "orders")] == [day(6)]
    with lab.gate() as gate:
        assert repair.days_to_replay(gate) == []
        for refused in (repair.replay, lambda *to: repair.release(*to, "x"), lambda *to: repair.withdraw(*to, "x")):
            with pytest.raises(DqError, match=r"2026-03-03 has expired.*older than `retention_days`"):
                refused(gate, day(3))
    assert lab.run(1)[0].expired and left(lab) == []

    lab.contract(contract)
    lab.deliver(3, ["3,Bob,1"], header="id,name,amount")
    hashed, sha256_of = [], Archive.sha256_of
    monkeypatch.setattr(
        Archive, "sha256_of", lambda self, path: hashed.append(path.parent.name) or sha256_of(self, path)
    )
    assert (lab.pending(), set(hashed), len(lab.status())) == ([], {str(day(6))}, 4)
    lab.remove(1)
    assert [report.state for report in lab.run(1, 3, 4)] == ["expired", "accepted", "accepted"]
    assert rows(lab, "accepted") == ["3,Bob,1", "6,Bob,1", "oldmark4,Bob,1"]


@pytest.mark.slow
def test_keys_still_deduplicate_after_a_rebuild_another_duckdb_and_other_types(lab, monkeypatch):
    monkeypatch.setattr(outliving, "MERGED_FILES", 2)
    lab.contract(EVENTS)
    send(lab, {1: "a,Ann,1 b,Bob,2", 2: "c,Cy,3", 3: "a,Ann,1 b,Bob,9 d,Di,4"})
    expire(lab, EVENTS, 2), expire(lab, EVENTS, 3)
    assert len(list((lab.root / ".dq/archive/_expired/orders").iterdir())) == 1
    rebuild(lab)
    monkeypatch.setattr(duck, "hashing", lambda: "another release")
    retyped = EVENTS.replace("type: integer", 'type: "decimal(9,2)"').replace("name: string", "who: {aliases: name}")
    assert expire(lab, retyped, 3) == []
    (report,) = send(lab, {4: "c,Cy,3.0 a,Ann,7 e,Ed,5"})
    assert (report.counts.duplicates, failed(report)["duplicate_conflict"]) == (1, "quarantine")
    assert not any(each.changed for each in backtest(lab.project, "orders"))
    # Under a longer key, a true copy is still one, and a row that differed is a row of its own.
    expire(lab, retyped.replace("key: id", "key: [id, amount]"), 3)
    assert lab.sql("SELECT id, day(_day) FROM accepted_orders ORDER BY 1") == [("a", 4), ("b", 3), ("d", 3), ("e", 4)]


@pytest.mark.slow
def test_keys_count_only_within_the_lookback_and_not_against_their_own_day(lab):
    contract = EVENTS.replace("key: id", "key: id, lookback_days: 2")
    lab.contract(contract)
    send(lab, {1: "a,Ann,1 b,Bob,1"})
    expire(lab, contract, 2)
    assert [r.counts.duplicates for r in send(lab, {3: "a,Ann,1 c,Cy,1", 4: "b,Bob,1"})] == [1, 0]
    lab.contract(contract)
    lab.deliver(1, ["b,Bob,1"], header="id,name,amount")
    lab.run(1)
    assert lab.accepted() == [(1, "b"), (3, "a"), (3, "c"), (4, "b")]
    expire(lab, contract, 2), lab.run(3)
    assert lab.accepted() == [(3, "a"), (3, "c"), (4, "b")]
    expire(lab, contract, 7)
    assert list((lab.root / ".dq/archive/_expired/orders").iterdir()) == []


@pytest.mark.slow
def test_updates_keep_each_newest_version_and_no_value_of_a_deleted_row(lab):
    lab.contract(UPDATES)
    send(lab, {1: "a,Ann,1 b,oldmark,1 oldmark,oldmark,1 d,Di,1", 2: "b,Bob,2 oldmark,oldmark_gone,5", 4: "d,Dee,2"})
    expire(lab, UPDATES, 2), expire(lab, UPDATES, 3)
    assert (left(lab), rows(lab, "accepted")) == ([], ["d,Dee,2"])
    rebuild(lab)
    assert rows(lab, "current") == ["a,Ann,1", "b,Bob,2", "d,Dee,2"]
    send(lab, {5: "oldmark,late,4 b,late,0"})
    with lab.gate() as gate:
        repair.withdraw(gate, day(4), "wrong")
    assert rows(lab, "current") == ["a,Ann,1", "b,Bob,2", "d,Di,1"]
    expire(lab, UPDATES, 6)
    assert (left(lab), rows(lab, "current")) == ([], ["a,Ann,1", "b,Bob,2", "d,Di,1"])

    send(lab, {6: "oldmark,back,6 b,Robert,1 b,Rob,0 a,early,0"})
    with lab.store() as store:
        assert erase(store, {"name": ["Ann"]}, "asked").taken[0].rows == 2
    assert holding(lab.root / ".dq/archive", "'Ann'", "early") == []
    assert rows(lab, "current") == ["b,Bob,2", "d,Di,1", "oldmark,back,6"]


@pytest.mark.slow
def test_snapshots_keep_the_last_day_and_the_last_good_rows(lab):
    lab.contract(SNAPSHOTS)
    send(lab, {1: "a,Ann,1 b,oldmark,1 c,oldmark,1", 2: "a,oldmark,-1 b,Bob,2", 3: "a,Ann,-1 b,Bob,-1 d,Di,3"})
    for first in (2, 3, 4):
        expire(lab, SNAPSHOTS, first)
        assert rows(lab, "current") == ["a,Ann,1", "b,Bob,2", "d,Di,3"]
    assert (left(lab), rows(lab, "accepted")) == ([], [])
    rebuild(lab)
    lab.contract(SNAPSHOTS.replace("key: id", "key: id, max_lost: 0.5") + kept_from(4))
    assert failed(*send(lab, {4: "x,Xi,1"})) == {"key_churn": "hold"}
    send(lab, {5: "a,Ann,-1 d,Di,5"})
    assert rows(lab, "current") == ["a,Ann,1", "d,Di,5"]


@pytest.mark.parametrize(
    ("contract", "passing"),
    [(EVENTS, [1, 3, 5, 7]), (UPDATES, [1, 4, 5, 8]), (SNAPSHOTS, [1, 4, 8])],
    ids=["events", "updates", "snapshots"],
)
@pytest.mark.slow
def test_rows_that_refer_to_expired_ones_or_add_up_with_them_fare_as_before(lab, contract, passing):
    def send_lines(number, lines):
        lab.deliver(number, lines.split(), "lines", "line,id,amount")
        lab.run(feed="lines")

    lab.contract(contract), lab.contract(LINES, "lines")
    send(lab, {1: "a,Ann,1 b,Bob,2 c,Cy,3", 2: "a,Ann,2 d,Di,1"})
    send_lines(1, "1,a,1 2,b,3 9,d,1"), send_lines(2, "3,a,1"), send_lines(3, "4,a,2")
    expire(lab, contract, 3)
    assert lab.pending("lines") == []
    rebuild(lab)
    lab.run(1, 2, 3, feed="lines")
    send_lines(4, "5,c,3 6,x,1 7,a,1"), send_lines(5, "8,a,2")
    assert [line for (line,) in lab.sql("SELECT line FROM accepted_lines ORDER BY 1")] == passing
    assert lab.sql("SELECT _messages[1] FROM quarantined_lines WHERE line = '2'")[0][0].endswith("the total is 2")


@pytest.mark.slow
def test_a_file_stays_while_any_day_of_any_feed_uses_it(lab):
    delivery = 'delivery: {{files: "in/{{day}}.zip", manifest: none, member: {}.csv}}\n'
    visits = "name: visits\ncolumns: {page: string}\n" + delivery.format("visits")
    lab.contract(EVENTS + delivery.format("orders")), lab.contract(visits, "visits")
    with zipfile.ZipFile(lab.write(f"in/{day(1)}.zip", ""), "w") as bundle:
        bundle.writestr("orders.csv", "id,name,amount\n1,oldmark,1\n")
        bundle.writestr("visits.csv", "page\nhome\n")
    lab.run(), lab.run(feed="visits")
    expire(lab, EVENTS + delivery.format("orders"), 2)
    assert [name.rpartition("/")[0] for name in left(lab)] == ["archive/_bundles"]
    lab.contract(visits + kept_from(2), "visits")
    lab.run(feed="visits")
    assert left(lab) == []


def test_a_lost_file_of_kept_rows_stops_its_feed_and_is_named(lab):
    lab.contract(UPDATES)
    send(lab, {1: "a,Ann,1"})
    expire(lab, UPDATES, 2)
    next((lab.root / ".dq/archive/_expired/orders").glob("kept*")).unlink()
    with pytest.raises(DqError, match="Restore it from a backup"):
        lab.run()
    with lab.store() as store:
        with query(store) as views, pytest.raises(duckdb.Error, match="Restore it from a backup"):
            views.execute("FROM current_orders").fetchall()
        assert "current_orders has lost their rows" in verify(store, repair=True)[0].outcome
    assert rows(lab, "current") == lab.run() == []


def test_an_open_warehouse_keeps_its_rows_until_it_closes(lab):
    lab.contract(EVENTS)
    send(lab, {1: "oldmark,Ann,1"})
    script = "import duckdb; c = duckdb.connect('.dq/warehouse.duckdb', True); print(flush=True); input()\n"
    script += "print(c.sql('SELECT name FROM accepted_orders').fetchall())"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=lab.root, **pipes) as reader:
        reader.stdout.readline()
        expire(lab, EVENTS, 2)
        assert reader.communicate("\n")[0] == "[('Ann',)]\n"
    with looking_at(lab.project):
        assert left(lab) == []


@pytest.mark.parametrize(("contract", "current"), [(UPDATES, ["a,Ann,2", "b,Bob,1"]), (SNAPSHOTS, ["a,Ann,2"])])
def test_days_that_are_too_old_when_first_seen_still_give_their_current_rows(lab, contract, current):
    lab.contract(contract + kept_from(3))
    send(lab, {1: "a,oldmark,1 b,Bob,1", 2: "a,Ann,2"})
    assert (rows(lab, "current"), rows(lab, "accepted"), left(lab), lab.pending()) == (current, [], [], [])


def test_such_a_day_is_waited_for_while_it_lands(lab):
    lab.contract(UPDATES + kept_from(3))
    lab.deliver(1, ["a,Ann,1"], header="id,name,amount", manifest=False)
    assert lab.run() == []
    lab.manifest(1, {"part-0.csv": 1})
    lab.run()
    assert (rows(lab, "current"), rows(lab, "accepted"), lab.pending()) == (["a,Ann,1"], [], [])


KILLED = f"""{DYING}
from datetime import date
from dq_assets.pipeline.gate import open_gate

with open_gate(Project.load(), "orders") as gate:
    die_before_a_write()
    gate.run(date(2026, 3, 1), only_if_pending=True)
"""


@pytest.mark.slow
def test_a_kill_before_any_write_loses_no_row_and_the_next_command_finishes(lab, tmp_path):
    lab.contract(UPDATES)
    send(lab, {1: "a,Ann,1 b,oldmark,1 b,Bob,2 c,oldmark_gone,1", 2: "d,Di,1"})
    lab.contract(UPDATES + kept_from(2))
    lab.pending()
    shutil.copytree(state := lab.root / ".dq", tmp_path / "before")
    for step in count():
        shutil.rmtree(state)
        shutil.copytree(tmp_path / "before", state)
        code = subprocess.run([sys.executable, "-c", KILLED, str(step)], cwd=lab.root).returncode
        with looking_at(lab.project) as store:
            committed = store.ledger.commits("orders")[-1].kind == "expire"
        assert committed or lab.run()
        assert (left(lab), rows(lab, "current")) == ([], ["a,Ann,1", "b,Bob,2", "d,Di,1"])
        assert len(list((state / "archive/_expired/orders").iterdir())) == 3
        if code != -9:
            break
    assert (code, step > 8) == (0, True)


@pytest.mark.slow
def test_the_commands(lab):
    lab.contract(EVENTS)
    for number, line in {1: "oldmark,Ann,1", 2: "oldmark2,Ann,-1", 5: "b,Bob,1"}.items():
        lab.deliver(number, [line], header="id,name,amount")
    assert lab.dq("run").returncode == 1
    lab.contract(EVENTS + kept_from(5))
    lab.deliver(3, ["c,Cy,1"], header="id,name,amount")
    done = lab.dq("run")
    assert (done.returncode, left(lab)) == (0, [])
    assert "orders: 2 days have expired, from 2026-03-01 to 2026-03-02." in done.stdout
    assert "orders: 2026-03-03 has expired. Nothing is taken in" in done.stdout
    assert lab.dq("run").stdout == "No day is new or changed.\n"
    assert re.search(r"orders: 1 accepted, [\d,]+ missing, 3 expired;", lab.dq("status").stdout)
    assert [(each["verdict"], each["expired"]) for each in json.loads(lab.dq("status", "--json").stdout)[:4]] == [
        ("accepted", True),
        ("held", True),
        ("expired", True),
        ("accepted", False),
    ]
    assert "2026-03-02 expired (held): 1 delivered" in lab.dq("show", "orders", day(2)).stdout
    lab.dq("report")
    assert "<dt>Days held</dt><dd>0</dd>" in (lab.root / "dq-report.html").read_text()
