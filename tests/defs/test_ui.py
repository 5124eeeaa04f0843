"""Against one real `dq ui`. The last test stops it."""

import time
from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest

from tests.defs.shop import ORDERS, Shop, march
from tests.defs.ui import DEADLINE_SECONDS, STAGES, eventually, serving

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ui")]

HELD = (7, 20)


@pytest.fixture(scope="module")
def ui(tmp_path_factory, own_dagster):
    shop = Shop(tmp_path_factory.mktemp("ui") / "a shop")
    # With no manifests, `orders` waits for its schedule, which is half a day away, and leaves its days to the tests.
    delivery = f"{{start: 2025-02-01, manifest: none, due_hours: {time.gmtime().tm_hour + 12}}}"
    shop.write("contracts/orders.yml", ORDERS.replace("{start: 2025-03-01}", delivery))
    shop.write("contracts/refunds.yml", ORDERS.replace("orders", "refunds"))
    with serving(shop) as served:
        yield served


def test_one_partition_materializes(ui):
    ui.shop.land(date(2025, 2, 1), manifest=False)
    assert ui.materialize(date(2025, 2, 1)) == "SUCCESS"
    assert ui.shop.sql("select count(*) from accepted_orders where _day = '2025-02-01'") == [(2,)]
    assert ui.shop.colours()[date(2025, 2, 1)] == "green"


def test_selecting_only_accepted_with_no_checks_does_not_publish_a_held_day(ui):
    ui.shop.land(date(2025, 2, 2), "id,amount\ngood,1\n" + "".join(f"{n},-1\n" for n in range(9)), manifest=False)
    assert ui.materialize(date(2025, 2, 2), ["accepted"], assetCheckSelection=[]) == "FAILURE"
    assert ui.shop.sql("select id from held_orders where _day = '2025-02-02'") == [("good",)]
    assert ui.shop.sql("select count(*) from accepted_orders where _day = '2025-02-02'") == [(0,)]
    assert ui.shop.colours()[date(2025, 2, 2)] == "red"


def test_a_months_backfill_goes_in_order_with_exactly_the_held_days_red(ui):
    month = range(1, 32)
    for day in month:
        ui.shop.land(march(day), "id,sum\na,1\n" if day in HELD else None, manifest=False)
    backfill = ui.backfill([f"{stage}_orders" for stage in STAGES], map(march, month))
    query = """query($id: String!) {
        partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { runs { status } } } }"""
    runs = eventually(lambda: [r for r in ui.ask(query, id=backfill)["runs"] if r["status"] in ("FAILURE", "SUCCESS")])
    assert runs == [{"status": "FAILURE"}]
    order = ui.shop.sql("select day from days where feed = 'orders' and month(day) = 3 order by judged_at")
    assert order == [(march(day),) for day in month]
    assert ui.days("accepted_orders", "FAILED") == list(HELD)
    assert ui.days("accepted_orders", "MATERIALIZED") == [day for day in month if day not in HELD]
    assert ui.days("raw_orders", "MATERIALIZED") == list(month)


def test_a_manifest_that_lands_starts_a_run_unaided(ui):
    ui.shop.land(march(3), feed="refunds")
    assert eventually(lambda: ui.days("accepted_refunds", "MATERIALIZED")) == [3]


def test_a_new_contract_appears_without_a_restart(ui):
    ui.shop.write("contracts/returns.yml", ORDERS.replace("orders", "returns"))
    eventually(lambda: {"assetKey": {"path": ["raw_returns"]}} in ui.ask("{ assetNodes { assetKey { path } } }"))


def test_a_taken_port_is_one_message(ui):
    result = ui.shop.dq("ui", "--port", str(ui.port))
    message = f"Port {ui.port} cannot be used: address already in use. Choose another with `dq ui --port`.\n"
    assert (result.returncode, result.stderr) == (2, message)


def working_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [process.name] * (process / "cwd").readlink().is_relative_to(folder)
    return found


def test_sigterm_stops_it_and_leaves_no_process(ui):
    ui.process.terminate()
    assert ui.process.wait(DEADLINE_SECONDS) == 0
    eventually(lambda: not working_in(ui.shop.root))
