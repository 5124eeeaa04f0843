"""The sensor and the schedule, on an SFTP server that serves encrypted zips and sometimes fails."""

import hashlib
import json
import random

import pytest

from dq_assets.defs import build_definitions
from tests.defs.shop import ORDERS, march
from tests.parcels import PASSPHRASE, zipped

SENSOR, IDLE = "orders_manifest_sensor", "Nothing is new."


def contract(**delivery):
    return ORDERS.replace("{start: 2025-03-01}", json.dumps(delivery))


@pytest.mark.slow
def test_the_sensor_runs_an_encrypted_zip_unaided_through_a_cut_connection(shop, sftp, producer, monkeypatch):
    monkeypatch.setenv("PGP_PASSPHRASE", PASSPHRASE)
    shop.write("keys/ours.asc", producer.private["ours"].decode())
    shop.write(
        "contracts/orders.yml",
        contract(
            files=sftp.url("out/export_{day:%Y%m%d}.zip.pgp"),
            manifest=sftp.url("out/export_{day:%Y%m%d}.sha256"),
            member="orders*.csv",
            decrypt={"key": "keys/ours.asc", "passphrase": "${PGP_PASSPHRASE}"},
        ),
    )
    members = {"orders_1.csv": "id,amount\na,1\n", "scan.bin": random.Random(1).randbytes(200_000)}
    message = producer.encrypt(zipped(members | {"orders_2.csv": "id,amount\nb,2\n"}))
    sftp.put("out/export_20250301.zip.pgp", message, age=60)
    sftp.put("out/export_20250301.sha256", f"{hashlib.sha256(message).hexdigest()}  export_20250301.zip.pgp\n", age=50)

    sftp.stop()
    assert "no connection could be made" in shop.tick(SENSOR, build_definitions(shop.root))
    sftp.start()
    loaded = build_definitions(shop.root)
    sftp.fault = (".pgp", 100_000, "cut")
    assert shop.tick(SENSOR, loaded) == "dq_run_orders"
    assert (shop.runs(), shop.sql("select count(*) from days")) == ([("dq_run_orders", "FAILURE")], [(0,)])
    assert list(shop.root.glob(".dq/archive/*/*")) == []

    sftp.fault = None
    assert [shop.tick(SENSOR, loaded), shop.tick(SENSOR, loaded)] == ["dq_run_orders", IDLE]
    assert shop.sql("select id, amount from accepted_orders order by 1") == [("a", 1), ("b", 2)]
    assert shop.colours() == {march(1): "green"}
    sftp.requests.clear()
    assert (shop.tick(SENSOR, loaded), sftp.requests) == (IDLE, {"list": 1})


@pytest.mark.slow
def test_the_sensor_makes_up_for_a_schedule_that_found_the_server_down(shop, sftp):
    shop.write("contracts/orders.yml", contract(files=sftp.url("out/{day}.csv"), manifest="none"))
    sftp.put("out/2025-03-01.csv", "id,amount\na,1\n")
    loaded = build_definitions(shop.root)
    sftp.stop()
    assert "no connection could be made" in shop.tick("orders_daily_schedule", loaded)
    sftp.start()
    assert [shop.tick("orders_catch_up_sensor", loaded) for _ in range(2)] == ["dq_run_orders", IDLE]
    sftp.put("out/2025-03-02.csv", "id,amount\nb,1\n")
    assert (shop.tick("orders_catch_up_sensor", loaded), shop.colours()) == (IDLE, {march(1): "green"})
