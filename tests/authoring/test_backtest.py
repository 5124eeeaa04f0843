import json
import shutil

import pytest

from dq_assets.authoring.backtest import backtest
from dq_assets.contract import parse_contract
from dq_assets.errors import DqError
from dq_assets.pipeline import repair
from tests.authoring.feeds import snapshot
from tests.lab import ORDERS, day, orders

WIDER = ORDERS.replace("[new, paid]", "[new, paid, sent]")


@pytest.mark.slow
def test_archived_days_are_judged_again_and_nothing_changes(lab):
    lab.deliver(1, orders(1, 2))
    lab.deliver(3, [*orders(2, 3), *orders(4, status="sent")])
    lab.run()
    shutil.rmtree(lab.root / "landing")
    shutil.rmtree(lab.root / "manifests")
    lab.write("wider.yml", WIDER)
    before = snapshot(lab.root)
    done = lab.dq("backtest", "orders", "--contract", "wider.yml", "--json")
    days = json.loads(done.stdout)
    assert [(d["day"], d["verdict"], d["accepted"], d["duplicates"], d["changed"]) for d in days] == [
        ("2026-03-01", "accepted", 2, 0, []),
        ("2026-03-02", "missing", 0, 0, []),
        ("2026-03-03", "accepted", 2, 1, ["accepted", "quarantined"]),
    ]
    assert (done.returncode, days[2]["before"]["quarantined"]) == (0, 1)
    assert snapshot(lab.root) == before


def test_days_never_run_are_compared_with_the_current_contract(lab):
    lab.deliver(1, orders(1, 2))
    lab.write("narrower.yml", ORDERS.replace("[new, paid]", "[paid]"))
    done = lab.dq("backtest", "orders", "--contract", "narrower.yml")
    assert done.returncode == 1
    assert " ".join(done.stdout.splitlines()[1].split()).startswith("2026-03-01 accepted -> held 2 -> 0 0 0 -> 2 0")
    assert not (lab.root / ".dq").exists()


def test_a_redelivery_is_judged_in_place_of_the_archive_and_a_release_still_counts(lab):
    lab.deliver(1, orders(1), claim=5)
    lab.deliver(2, orders(2))
    lab.run()
    with lab.gate() as gate:
        repair.release(gate, day(1), "the manifest is wrong")
    lab.deliver(2, orders(2, 3))
    assert [(d.report.verdict, d.report.published) for d in backtest(lab.project, "orders")] == [
        ("accepted", 1),
        ("accepted", 2),
    ]


def test_a_reference_to_another_feed_sees_its_real_accepted_rows(lab):
    link = "referential_integrity: [{column: id, references: {table: orders, column: id}}]"
    lab.contract(f"name: refunds\ncolumns: {{id: integer}}\n{link}\n", "refunds")
    lab.deliver(1, orders(1, 2))
    lab.deliver(1, ["1", "2", "9"], feed="refunds", header="id")
    with pytest.raises(DqError, match="Run `dq run orders` first"):
        backtest(lab.project, "refunds")
    lab.run()
    (only,) = backtest(lab.project, "refunds")
    assert (only.report.counts.accepted, only.report.counts.quarantined) == (2, 1)


def test_a_feed_with_no_deliveries(lab):
    with pytest.raises(DqError, match="orders has no deliveries to try"):
        backtest(lab.project, "orders", parse_contract(WIDER))
