"""Damaged state gets one message that names the repair, and the repair brings every row back."""

import os
import shutil

import pytest

from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.pipeline.verify import verify
from tests.lab import HEADER, ORDERS, day, json_views, orders


def check(lab, mend=False):
    with lab.store(adopt=mend) as store:
        return verify(store, mend)


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def flip(path):
    content = bytearray(path.read_bytes())
    content[8:24] = bytes(byte ^ 0xFF for byte in content[8:24])
    path.write_bytes(content)


@pytest.fixture
def shop(lab):
    lab.contract("name: stock\ncolumns: {id: integer}\nvolume: none", feed="stock")
    lab.deliver(1, ["7"], feed="stock", header="id")
    lab.deliver(1, orders(1, 2))
    lab.deliver(2, orders(2, 3))
    lab.run(feed="stock"), lab.run()
    return lab


@pytest.mark.storage
@pytest.mark.slow
def test_the_ledger_and_the_archive_give_the_same_views_and_the_same_past(lab):
    lab.write("references/known.csv", "id\n1\n2\n3\n4\n")
    lab.contract(ORDERS + "referential_integrity: [{column: id, references: {table: known, column: id}}]")
    lab.deliver(2, ["1,new,1", "2,odd,x", "9,new,1", "3,new,1"])
    lab.deliver(3, orders(4), claim=2)
    lab.run()
    with lab.gate() as gate:
        decide_rows(gate, "promote", "id = '2'", "checked", {"amount": "5"})
        repair.release(gate, day(3), "checked")
    lab.deliver(1, orders(1, 4))
    lab.run()
    # Today's reference table and contract would give other rows, and the producer has cleaned up.
    lab.write("references/known.csv", "id\n9\n")
    lab.contract(ORDERS.replace("min: 0", "max: 0"))
    shutil.rmtree(lab.root / "landing")
    past = lab.dq("sql", "FROM accepted_orders ORDER BY ALL", "--as-of", "3").stdout
    before = json_views(lab)
    with lab.store() as store:
        for folder in ("rows/orders", "ledger-name"):
            list(map(store.files.delete, store.files.sizes(folder)))
    (lab.root / ".dq/warehouse.duckdb").unlink()
    with pytest.raises(DqError, match="dq verify --repair"):
        lab.status()
    assert all(problem.mended for problem in check(lab, mend=True))
    assert (json_views(lab), check(lab)) == (before, [])
    assert lab.dq("sql", "FROM accepted_orders ORDER BY ALL", "--as-of", "3").stdout == past != ""


@pytest.mark.parametrize("damage", [cut, os.remove])
@pytest.mark.slow
def test_a_damaged_file_is_named_and_other_feeds_go_on(shop, damage):
    damage(next(shop.root.glob(f".dq/rows/orders/{day(1)}*")))
    shop.deliver(2, ["8"], feed="stock", header="id")
    shop.run(feed="stock")
    assert shop.accepted("stock") == [(1, 7), (2, 8)]
    message = (
        f"The stored rows of orders {day(1)} are missing or damaged. Run `dq verify --repair`, which makes them again."
    )
    for done in (shop.dq("status"), shop.dq("sql", "SELECT count(*) FROM accepted_orders")):
        assert (done.returncode, done.stderr.strip()) == (2, message)
    with pytest.raises(DqError, match="dq verify --repair"):
        shop.run()
    assert [problem.outcome for problem in check(shop, mend=True)] == [
        "They were made again from the archive.",
        "It was built again.",
    ]
    assert shop.accepted() == [(1, 1), (1, 2), (2, 3)]


def test_changed_bytes_are_found_by_verify_and_by_a_run_that_trips_on_them(shop):
    flip(next(shop.root.glob(f".dq/rows/orders/{day(1)}*")))
    shop.deliver(3, orders(1, 4))
    with pytest.raises(DqError, match="dq verify --repair"):
        shop.run()
    assert check(shop)[0].what == f"orders {day(1)}: the rows of attempt 1 are missing or damaged."
    check(shop, mend=True)
    shop.run()
    assert shop.accepted() == [(1, 1), (1, 2), (2, 3), (3, 4)]


def test_an_archived_copy_is_verified_when_judged_and_mended_from_the_landed_file(lab, monkeypatch):
    monkeypatch.setattr("dq_assets.locations.SETTLED_SECONDS", -1)
    lab.deliver(1, orders(*range(1, 101)))
    lab.run()
    (copy,) = (path for path in lab.root.glob(".dq/archive/orders/*") if path.read_bytes().startswith(b"id,"))
    cut(copy)
    lab.write(f"landing/orders/{day(1)}/part-1.csv", f"{HEADER}\n101,new,1\n")
    lab.manifest(1, {"part-0.csv": 100, "part-1.csv": 1})
    assert [report.published for report in lab.run()] == [101]
    cut(copy)
    with lab.gate() as gate:
        assert repair.replay(gate, day(1)).published == 101
    copy.unlink()
    assert ([problem.mended for problem in check(lab, mend=True)], check(lab)) == ([True], [])


def test_a_day_that_is_lost_everywhere_is_held_and_can_be_sent_again(shop):
    shop.remove(1)
    for path in [*shop.root.glob(f".dq/rows/orders/{day(1)}*"), *shop.root.glob(".dq/archive/orders/*")]:
        path.unlink()
    assert not all(problem.mended for problem in check(shop, mend=True))
    assert ([report.verdict for report in shop.status()], shop.accepted()) == (["held", "accepted"], [(2, 2), (2, 3)])
    shop.deliver(1, orders(1, 2))
    shop.run()
    assert shop.accepted() == [(1, 1), (1, 2), (2, 3)]


@pytest.mark.slow
def test_any_command_mends_a_cut_or_moved_warehouse(shop):
    cut(shop.root / ".dq/warehouse.duckdb")
    assert [problem.what for problem in check(shop)] == ["warehouse.duckdb does not show the ledger."]
    assert (shop.dq("status").returncode, shop.accepted("stock")) == (0, [(1, 7)])
    shop.root = shop.root.rename(shop.root.with_name("elsewhere"))
    assert (shop.dq("history").returncode, shop.accepted("stock")) == (0, [(1, 7)])


def test_a_damaged_ledger_is_one_message(shop):
    cut(shop.root / ".dq/ledger.sqlite")
    with pytest.raises(DqError, match=r"Restore ledger\.sqlite from a backup"):
        shop.status()


def test_reading_writes_nothing_to_a_state_that_is_read_only(shop, monkeypatch):
    def listing():
        return {path: path.stat().st_mtime_ns for path in (shop.root / ".dq").rglob("*")}

    # Root may write anywhere, so the answer that another user would get stands in for the permissions.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    before = listing()
    assert [report.published for report in shop.status()] == [2, 1]
    assert (len(json_views(shop)["accepted_orders"]), check(shop)) == (3, [])
    with pytest.raises(DqError, match="is read-only"):
        shop.run()
    assert listing() == before


def test_a_variable_in_state_is_never_printed(lab):
    lab.settings('state: "${DQ_TEST_STATE}/dq"')
    done = lab.dq("status", DQ_TEST_STATE=str(lab.write("very-secret", "a file, not a folder")))
    assert (done.returncode, "very-secret" in done.stderr, "${DQ_TEST_STATE}/dq" in done.stderr) == (2, False, True)


def test_a_day_whose_files_are_lost_blocks_no_other_and_can_be_withdrawn(shop):
    shop.remove(2)
    for path in shop.root.glob(".dq/archive/orders/*"):
        path.unlink()
    shop.deliver(1, orders(1, 2, 3))
    shop.run()
    assert (shop.accepted(), shop.status()[1].verdict) == ([(1, 1), (1, 2), (1, 3)], "held")
    shop.remove(1)
    for path in shop.root.glob(".dq/archive/orders/*"):
        path.unlink()
    with shop.gate() as gate:
        assert repair.withdraw(gate, day(1), "wrong").published == 0


@pytest.mark.slow
def test_a_destination_that_fails_stops_no_verdict_and_says_that_it_is_behind(shop):
    shutil.rmtree(shop.root / ".dq/warehouses")
    blocked = shop.write(".dq/warehouses", "a file, where a folder should be")
    shop.deliver(3, orders(4))
    assert [report.verdict for report in shop.run()] == ["accepted"]
    assert "warehouse.duckdb is behind by 1 commit. [Errno 17] File exists" in shop.dq("status").stdout
    blocked.unlink()
    assert ("warehouse.duckdb is behind" in shop.dq("status").stdout, shop.accepted()[-1]) == (False, (3, 4))
