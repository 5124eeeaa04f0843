import pytest

from dq_assets.errors import DqError
from dq_assets.pipeline.quarantine import decide_rows
from dq_assets.pipeline.rename import rename
from dq_assets.pipeline.verify import verify
from tests.lab import ORDERS, day, orders

LINES = (
    "name: lines\ncolumns: {id: integer}\n"
    "referential_integrity: [{column: id, references: {table: orders, column: id}}]\n"
)


def give_name(lab, old, new):
    with lab.store() as store:
        return rename(store, old, new)


@pytest.mark.storage
@pytest.mark.slow
def test_a_feed_takes_its_history_decisions_and_references_along(lab):
    lab.contract(f"# Ours.{ORDERS}")
    lab.contract(LINES, feed="lines")
    lab.deliver(1, ["1,new,1", "2,odd,1"])
    lab.deliver(1, ["1"], feed="lines", header="id")
    lab.run(), lab.run(feed="lines")
    with lab.gate() as gate:
        decide_rows(gate, "promote", "true", "checked")
    assert give_name(lab, "orders", "sales") == ["Changed contracts/sales.yml.", "Changed contracts/lines.yml."]
    assert (lab.root / "contracts/sales.yml").read_text().startswith("# Ours.\nname: sales\n")
    assert (lab.pending("sales"), lab.pending("lines")) == ([], [])

    # The producer still lands in the old folder, and a new feed of the old name starts empty.
    lab.deliver(2, orders(1, 3))
    lab.run(1, 2, feed="sales")
    lab.contract(ORDERS + 'delivery: {files: "other/{day}.csv", manifest: none}')
    lab.write(f"other/{day(1)}.csv", "id,status,amount\n3,new,1\n")
    lab.run()
    assert (lab.accepted("sales"), lab.accepted()) == ([(1, 1), (1, 2), (2, 3)], [(1, 3)])
    assert lab.sql("SELECT feed, in_force FROM decisions") == [("sales", True)]
    with lab.store() as store:
        list(map(store.files.delete, store.files.sizes("rows/lines")))
        assert [problem.mended for problem in verify(store, repair=True)] == [True, True]
    with pytest.raises(DqError, match="`sales` has a history of its own"):
        give_name(lab, "orders", "sales")


@pytest.mark.parametrize(
    "delivery",
    ["", "delivery: {timezone: UTC}\n", "delivery:\n  timezone: UTC  # ours\n", "delivery: {manifest: none}\n"],
)
def test_the_landing_folders_stay_in_any_layout(lab, delivery):
    lab.contract(ORDERS + delivery)
    before = lab.project.feeds["orders"]
    give_name(lab, "orders", "sales")
    after = lab.project.feeds["sales"]
    assert (after.files_pattern, after.manifest_pattern) == (before.files_pattern, before.manifest_pattern)


def test_the_contract_may_be_edited_first(lab):
    lab.deliver(1, orders(1))
    lab.run()
    lab.contract(ORDERS.replace("name: orders", "name: sales"))
    assert give_name(lab, "orders", "sales") == []
    lab.run(feed="sales")
    assert (lab.accepted("sales"), lab.sql("SELECT DISTINCT feed FROM days")) == ([(1, 1)], [("sales",)])
    for old, new, words in [("order", "x", "no feed `order`"), ("sales", "my sales", "letters, digits")]:
        with pytest.raises(DqError, match=words):
            give_name(lab, old, new)
