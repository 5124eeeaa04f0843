"""`current_<feed>`, for updates and for snapshots."""

import random

import pytest

from dq_assets.destinations.views import query
from dq_assets.errors import DqError
from dq_assets.ledger import key_index
from dq_assets.ledger.current import Current
from dq_assets.pipeline import repair
from dq_assets.pipeline.quarantine import decide_rows
from tests.lab import day, failed, finding

QUIET = "volume: none\nmax_quarantine_rate: 1\n"
UPDATES = f"""
name: orders
columns:
  id: integer
  v: integer
  status: {{allowed: [new, paid, deleted]}}
  amount: {{type: "decimal(9,2)", min: 0}}
updates: {{key: id, version: v, deleted: "status = 'deleted'"}}
{QUIET}"""
PLACES = f"""
name: orders
columns: {{country: string, region: integer, cases: {{type: integer, min: 0}}}}
snapshots: {{key: [country, region]}}
{QUIET}on_failure: {{repeated: ignore, region.all_null: ignore}}
"""


def send(lab, number, *lines, header="id,v,status,amount"):
    lab.deliver(number, lines, header=header)
    return lab.run(number)[0]


def snap(lab, number, *lines):
    return send(lab, number, *lines, header="country,region,cases")


def orders(lab):
    return lab.sql("SELECT id, v, status FROM current_orders ORDER BY ALL")


def places(lab):
    return lab.sql("SELECT country, region, cases FROM current_orders ORDER BY ALL")


def test_the_highest_version_is_current_in_whatever_order_they_came(lab):
    lab.contract(UPDATES)
    send(lab, 3, "1,10,paid,5", "2,2,deleted,5", "3,1,new,5")
    send(lab, 1, "1,1,new,5", "2,1,new,5", "3,1,new,5", "4,2,deleted,1")
    late = send(lab, 4, "1,9,new,5", "2,1,new,5", "4,3,new,1", "3,1,paid,5", ",1,new,1", "5,,new,1", "3,2,paid,-1")

    assert orders(lab) == [(1, 10, "paid"), (3, 1, "new"), (4, 3, "new")]
    assert lab.sql("SELECT count(*), count(DISTINCT (id, v)) FROM accepted_orders") == [(8, 8)]
    assert lab.sql("SELECT _line, _failed_rules FROM quarantined_orders ORDER BY 1") == [
        (5, ["duplicate_conflict"]),
        (6, ["row_key"]),
        (7, ["row_key"]),
        (8, ["amount.range"]),
    ]
    assert "`updates.version`" in finding(late, "duplicate_conflict").message
    assert lab.sql("DESCRIBE current_orders") == lab.sql("DESCRIBE accepted_orders")


def test_current_rows_follow_repairs_and_the_past(lab):
    lab.contract(UPDATES)
    send(lab, 1, "1,1,new,5", "2,1,new,5")
    send(lab, 2, "1,2,paid,5", "2,2,paid,-5", ",1,new,1")
    with lab.gate() as gate:
        before = gate.store.ledger.snapshot("orders").commit
        with pytest.raises(DqError, match="would fail row_key: A row must have its id, and its v"):
            decide_rows(gate, "promote", "id IS NULL", "fine")
        decide_rows(gate, "promote", "id = '2'", "a typo", {"amount": "5"})
    assert orders(lab) == [(1, 2, "paid"), (2, 2, "paid")]
    with lab.gate() as gate:
        repair.withdraw(gate, day(2), "wrong", None)
    assert orders(lab) == [(1, 1, "new"), (2, 1, "new")]
    with lab.store() as store, query(store, before) as then:
        assert then.execute("SELECT id, v FROM current_orders ORDER BY 1").fetchall() == [(1, 2), (2, 1)]


def test_a_version_may_have_several_parts(lab):
    lab.contract(UPDATES.replace("version: v", "version: [v, amount]"))
    send(lab, 1, "1,2,new,9", "1,2,paid,10", "1,1,deleted,99", "2,1,new,")
    assert orders(lab) == [(1, 2, "paid")]


def test_versions_of_one_row_may_share_a_unique_value(lab):
    lab.contract(UPDATES.replace("min: 0", "unique: true").replace("id: integer", "id: {type: integer, unique: true}"))
    send(lab, 1, "1,1,new,5", "1,2,paid,5", "2,1,new,7", "3,1,new,7")
    assert orders(lab) == [(1, 2, "paid")]


def test_versions_are_ordered_by_todays_type_even_where_the_view_shows_text(lab):
    lab.contract(UPDATES.replace("v: integer", "v: string").replace("updates:", "# "))
    send(lab, 1, "1,9,new,5", "01,10,paid,5")
    lab.contract(UPDATES)
    send(lab, 2, "1,2,new,5", "2,1,new,5")
    assert orders(lab) == [(1, "10", "paid"), (2, "1", "new")]


def test_a_part_of_the_key_may_be_empty_but_not_unreadable(lab):
    lab.contract(UPDATES.replace("key: id", "key: [id, amount]"))
    send(lab, 1, "1,1,new,", "1,1,new,2", ",1,new,1")
    report = send(lab, 2, "1,1,new,", "1,1,new,x", "1,2,paid,", ",1,paid,1")
    assert (report.counts.duplicates, report.counts.quarantined) == (1, 2)
    assert orders(lab) == [(1, 1, "new"), (1, 2, "paid"), (None, 1, "new")]


@pytest.mark.slow
def test_an_absent_key_is_gone_and_a_quarantined_one_keeps_its_last_good_row(lab):
    lab.contract(PLACES)
    snap(lab, 1, "DE,,1", "DE,1,2", "DE,2,3", '"Korea, South",,4', "FR,,5", "IT,,6", "ES,7,77")
    snap(lab, 2, "DE,,11", "DE,1,-1", "DE,2,13", '"Korea, South",,4,x', "IT,,-1", "ES,7x,77", "UK,,-1")
    assert places(lab) == [
        ("DE", 1, 2),
        ("DE", 2, 13),
        ("DE", None, 11),
        ("ES", 7, 77),
        ("IT", None, 6),
        ("Korea, South", None, 4),
    ]
    snap(lab, 4, "DE,,21", "DE,,22", "DE,1,2,3", "DE,2,x", '"Korea, South",,-1', "FR,,-1", "ES,7,-1", "UK,,-1")
    kept = [("DE", 1, 2), ("DE", 2, 13), ("DE", None, 21), ("ES", 7, 77), ("Korea, South", None, 4)]
    assert places(lab) == kept
    # A held day changes nothing, and a day that comes late can break a row's run.
    lab.deliver(5, ["DE,,1"], header="country,region,cases", claim=9)
    assert lab.run(5)[0].verdict == "held" and places(lab) == kept
    snap(lab, 3, "DE,,1", "DE,2,23", "FR,,25")
    assert places(lab) == [("DE", 2, 23), ("DE", None, 21), ("FR", None, 25)]


@pytest.mark.slow
def test_a_snapshot_that_loses_or_replaces_many_keys_is_held(lab):
    def keys(numbers, cases=1):
        return [f"DE,{n},{cases}" for n in numbers]

    lab.contract(PLACES)
    assert failed(snap(lab, 1, *keys(range(100)))) == {}
    assert failed(snap(lab, 2, *keys(range(2, 103)))) == {}
    replaced = snap(lab, 3, *keys(range(42, 143)))
    assert failed(replaced) == {"key_churn": "hold"}
    assert "lacks 40 of the last snapshot's 101 keys (39.6%), and has 40 new ones" in replaced.failures[0].message
    assert "key_churn" not in failed(snap(lab, 3, *keys(range(2, 50)), *keys(range(50, 103), -1)))
    assert len(places(lab)) == 101

    assert snap(lab, 4, *keys(range(35, 135))).verdict == "held"
    with lab.gate() as gate:
        repair.release(gate, day(4), "open cases come and go", new_normal=True)
    assert failed(snap(lab, 5, *keys(range(70, 170)))) == {}


def test_an_empty_snapshot_is_held_until_a_person_says_that_it_is_real(lab):
    lab.contract(PLACES + "delivery: {allow_empty: true}")
    snap(lab, 1, "DE,1,1", "DE,2,1")
    assert failed(snap(lab, 2)) == {"key_churn": "hold"}
    with lab.gate() as gate:
        repair.release(gate, day(2), "all closed")
    assert places(lab) == []


@pytest.mark.parametrize("keys", ['updates: {key: id, version: v, deleted: "amount = 0"}', "snapshots: {key: id}"])
@pytest.mark.slow
def test_references_and_totals_see_the_rows_that_were_current_on_the_day(lab, keys):
    def lines():
        lab.run(feed="lines")
        return lab.accepted("lines")

    lab.contract(UPDATES.replace("updates:", f"{keys}\n#"))
    lab.contract(
        f"""
name: lines
columns: {{id: integer, amount: integer}}
referential_integrity: [{{column: id, references: {{table: orders, column: id}}}}]
reconcile: [{{name: adds_up, by: id, sql: sum(amount), equals: {{table: orders, column: amount}}}}]
{QUIET}on_failure: {{repeated: ignore}}""",
        "lines",
    )
    gone = ["2,2,new,0"] * keys.startswith("updates")
    send(lab, 1, "1,1,new,5", "2,1,new,5", "3,1,new,5")
    for number in (1, 2, 3):
        lab.deliver(number, ["1,5", "2,5", "3,5"], "lines", "id,amount")
    assert len(lines()) == 9
    send(lab, 2, "1,3,paid,6", "3,1,new,5", *gone)
    assert lines() == [(1, 1), (1, 2), (1, 3), (2, 3), (3, 3)]
    # Among updates this is a late version, and among snapshots the last word.
    send(lab, 3, "1,2,new,5", "3,1,new,5")
    assert lines() == [(1, 1), (1, 2), (1, 3), (2, 3), *[(3, 1)] * (not gone), (3, 3)]
    assert lab.sql("SELECT max(attempt) FROM days WHERE feed = 'lines' AND day = '2026-03-01'") == [(1,)]


@pytest.mark.slow
def test_the_changes_between_two_commits_turn_one_view_into_the_other(lab, monkeypatch):
    monkeypatch.setattr(key_index, "SEGMENT_DAYS", 3)
    lab.contract(UPDATES + "on_failure: {repeated: ignore}")
    chance, table, before = random.Random(1), set(), None
    for number in [1, 2, 3, 5, 6, 2, 4, 7, 1]:
        versions = {(chance.randrange(12), chance.randrange(9)) for _ in range(5)}
        send(lab, number, *(f"{n},{v},{'deleted' if v % 4 == 3 else 'new'},1" for n, v in sorted(versions)))
        view = set(lab.sql("FROM current_orders"))
        with lab.store() as store, store.engine() as engine:
            contract, now = store.project.feeds["orders"], store.ledger.snapshot("orders")
            if before:
                current = Current(store.rows("orders", contract), now)
                changes = current.changes(engine, contract, store.ledger.snapshot("orders", before))
                assert set(engine.rows(f"FROM {changes.gone}")) == {(r[4], r[6], r[7]) for r in table - view}
                assert set(engine.rows(f"FROM {changes.new}")) == view - table
        table, before = view, now.commit


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("volume:", "deduplicate: {key: id}\nvolume:", "takes the place of `deduplicate`"),
        ("version: v", "version: status", "as text 9 would come after 10"),
        ("key: id", "key: [id, v]", "Leave `v` out of `key`"),
        ("version: v", "version: vv", "`vv` is not a column"),
        ("status = 'deleted'", "status", "must give true or false"),
        ("volume:", "on_failure: {row_key: warn}\nvolume:", "no place among the current rows"),
    ],
)
def test_mistakes_are_named(lab, old, new, words):
    lab.contract(UPDATES.replace(old, new))
    assert words in str(lab.project.broken["orders"])


def test_rows_that_differ_only_in_what_is_not_published_are_no_copies(lab):
    lab.contract(f"name: orders\ncolumns: {{id: integer, at: datetime}}\ndeduplicate: {{key: id}}\n{QUIET}")
    at = "2026-03-01T10:00:00.123456"
    lines = [f"1,{at},a", f"1,{at},b", f"2,{at}001Z,a", f"2,{at}002Z,a", f"3,{at}100,a", f"3,{at}1,a", f"3,{at},a"]
    send(lab, 2, *lines, header="id,at,line")
    assert lab.sql("SELECT _line, split_part(_messages[1], 'differs in ', 2) FROM quarantined_orders ORDER BY 1") == [
        (3, "a column that the contract does not have"),
        (5, "the nanoseconds of at"),
    ]
    # A later file may have another stamp, and a key that is taken from the day restates it once.
    assert send(lab, 3, f"1,{at},c", f"4,{at},c", header="id,at,batch").counts.duplicates == 1
    send(lab, 1, f"3,{at},a", header="id,at,line")
    assert lab.accepted() == [(1, 3), (2, 1), (2, 2), (3, 4)]


LINES = f"""
name: lines
columns:
  op: {{allowed: [I, U]}}
  lsn: {{type: integer, min: 1}}
  id: {{type: integer, nullable: false}}
  order: {{type: integer, nullable: false}}
  code: {{nullable: false, unique: true}}
  amount: {{type: "decimal(9,2)", nullable: false, min: 1}}
updates: {{key: id, version: lsn, deleted: "op = 'D'"}}
rules: [{{name: coded, sql: code is not null}}]
referential_integrity: [{{column: order, references: {{table: orders, column: order}}}}]
reconcile: [{{name: adds_up, by: order, sql: sum(amount), equals: {{table: orders, column: amount}}}}]
{QUIET}"""


@pytest.mark.slow
def test_a_deleting_version_needs_only_its_key_and_version(lab):
    lab.contract(UPDATES.replace(" id", " order"))
    lab.contract(LINES, "lines")
    header = "order,v,status,amount"
    send(lab, 1, "1,1,new,5", "2,1,new,5", "3,1,new,5", "4,1,new,10", header=header)
    send(lab, 2, "2,2,deleted,", header=header)
    first = ["I,1,1,1,a,5", "I,2,2,2,b,5", "I,3,3,3,c,5", "I,4,4,4,d,5", "I,5,5,4,e,5"]
    # Empty; deleted with its order; replaced by a row with the same code; with a bad version; with a bad value.
    second = ["D,6,1,,,", "D,7,2,2,b,0", "D,8,3,3,c,5", "I,9,6,3,c,5", "D,0,4,,,", "D,10,5,,,x", "U,11,7,,,"]
    for number, lines in enumerate([first, second], start=1):
        lab.deliver(number, lines, "lines", "op,lsn,id,order,code,amount")
    lab.run(feed="lines")

    assert lab.sql("SELECT id FROM current_lines ORDER BY 1") == [(4,), (5,), (6,)]
    assert lab.sql("SELECT id::INTEGER, _failed_rules FROM quarantined_lines ORDER BY 1") == [
        (4, ["lsn.range"]),
        (5, ["amount.type"]),
        (7, ["order.not_null", "code.not_null", "amount.not_null", "coded"]),
    ]
    send(lab, 2, "2,2,deleted,", "9,1,new,1", header=header)
    lab.run(feed="lines")
    assert lab.sql("SELECT DISTINCT _attempt FROM accepted_lines") == [(1,)]


def test_a_json_file_may_have_only_deleting_versions(lab):
    lab.contract(UPDATES.replace("min: 0", "nullable: false"))
    send(lab, 1, "1,1,new,5", "2,1,new,5")
    lab.write(f"landing/orders/{day(2)}/a.jsonl", '{"id": 1, "v": 2, "status": "deleted"}\n')
    lab.write(f"landing/orders/{day(2)}/b.jsonl", '{"id": 2, "v": 2, "status": "paid"}\n')
    lab.manifest(2, {"a.jsonl": 1, "b.jsonl": 1})

    assert failed(lab.run(2)[0])["amount.not_null"] == "quarantine"
    assert orders(lab) == [(2, 1, "new")]


def test_releasing_a_real_loss_of_keys_frees_the_snapshots_after_it(lab):
    lab.contract(PLACES)
    for number, keys in enumerate([40, 20, 3, 20], start=1):
        snap(lab, number, *(f"c,{n},{number}" for n in range(keys)))
    assert [report.verdict for report in lab.status()] == ["accepted", "held", "held", "held"]
    with lab.gate() as gate:
        repair.release(gate, day(2), "half of the regions were merged")

    assert [report.verdict for report in lab.status()] == ["accepted", "accepted", "held", "accepted"]
    assert lab.sql("SELECT count(*), min(cases) FROM current_orders") == [(20, 4)]
