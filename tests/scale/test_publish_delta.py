"""What is particular to Delta: other readers, other writers, and S3 that fails."""

import json
import subprocess
import sys
import time

import pytest

from dq_assets.destinations.publish import delta_folder
from tests.lab import day, orders
from tests.scale.places import Delta, Site, stalling
from tests.scale.servers import BUCKET

pytestmark = pytest.mark.scale

CLICKHOUSE = """
import chdb, sys
for query in sys.argv[1:]:
    # With its own reader of the log, and not the one that it shares with deltalake.
    query += " SETTINGS allow_delta_kernel_rs = 0"
    print(chdb.query(query, "JSONCompactStrings").bytes().decode().replace("\\n", ""))
"""


@pytest.fixture
def delta(tmp_path):
    return Delta(tmp_path / "lake")


def test_clickhouse_reads_the_tables(delta, tmp_path):
    site = Site(tmp_path / "project", delta)
    start = "name: orders\nvolume: none\nupdates: {key: order, version: at}\ncolumns: {order: integer, at: datetime"
    site.contract(start + ', price: "decimal(20,4)"}')
    site.send(1, ["1,2026-03-01T10:00:00.000001+01:00,-1.0001", "2,2026-03-01T10:00:00Z,"], header="order,at,price")
    assert site.publish() == []
    site.contract(start + ', price: "decimal(20,4)", Größe cm: string}')
    site.send(2, ["2,2026-03-02T10:00:00Z,2,groß", "3,never,3,"], header="order,at,price,Größe cm")
    # Enough versions for the log to have a checkpoint.
    for full in [False, *[True] * 9]:
        assert site.publish(full) == []
    assert list((tmp_path / "lake/current_orders/_delta_log").glob("*.checkpoint.parquet"))

    asked = {
        "current_orders": "`order`, toTimeZone(at, 'UTC'), price, `Größe_cm`, _day",
        "accepted_orders": "count()",
        "quarantined_orders": "_failed_rules, JSONExtractString(_payload, 'at')",
        "dq_days": "day, feed, verdict, published",
    }
    queries = [f"SELECT {what} FROM deltaLakeLocal('{delta.url}/{name}') ORDER BY 1" for name, what in asked.items()]
    printed = subprocess.check_output([sys.executable, "-c", CLICKHOUSE, *queries], cwd=tmp_path, text=True)
    assert [json.loads(line)["data"] for line in printed.splitlines()] == [
        [
            ["1", "2026-03-01 09:00:00.000001", "-1.0001", "ᴺᵁᴸᴸ", "2026-03-01"],
            ["2", "2026-03-02 10:00:00.000000", "2", "groß", "2026-03-02"],
        ],
        [["3"]],
        [["['at.type','row_key']", "never"]],
        [["2026-03-01", "orders", "accepted", "2"], ["2026-03-02", "orders", "accepted", "1"]],
    ]


def test_upkeep_by_others_is_kept_and_a_restore_is_undone(delta, tmp_path):
    site = Site(tmp_path / "project", delta)
    site.send(1, orders(1))
    site.level()
    before = delta.writes("accepted_orders")[day(1)]
    delta.table("accepted_orders").alter.set_table_properties({"delta.logRetentionDuration": "interval 60 days"})
    delta.table("accepted_orders").alter.set_column_metadata("id", {"comment": "Ours"})
    site.send(2, orders(2))
    site.level()
    assert delta.writes("accepted_orders")[day(1)] == before
    assert delta.table("accepted_orders").schema().fields[0].metadata == {"comment": "Ours"}
    delta.table("accepted_orders").restore(0)
    site.level()


def test_a_write_that_is_refused_leaves_no_files(delta, tmp_path):
    site = Site(tmp_path / "project", delta)
    site.send(1, orders(1))
    site.level()
    delta.table("accepted_orders").alter.set_table_properties({"delta.appendOnly": "true"})
    files = delta.files.find(delta.url)
    site.send(1, orders(1, 2))
    assert "forbid changes" in site.publish()[0]
    assert delta.files.find(delta.url) == files


def test_a_folder_of_other_files_is_left_alone(delta, tmp_path):
    site = Site(tmp_path / "project", delta)
    theirs = site.write("../lake/accepted_orders/part-0.parquet", "theirs")
    assert "`accepted_orders` is there already and was not made by dq-assets" in site.publish()[0]
    assert [path.name for path in (tmp_path / "lake").rglob("*")] == ["accepted_orders", theirs.name]


def test_s3_that_fails_is_explained_soon_and_never_named(servers, tmp_path, monkeypatch):
    site = Site(tmp_path / "project", delta := Delta())
    monkeypatch.setattr(delta_folder, "TIMEOUT_SECONDS", 2)
    troubles = []
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        troubles += site.publish()
    with monkeypatch.context() as patch, stalling(delta.options["aws_endpoint_url"] + "/", 0) as url:
        patch.setenv("AWS_ENDPOINT_URL", url)
        began = time.monotonic()
        troubles += site.publish()
        assert time.monotonic() - began < 20
    site.settings(f"publish: {delta.entry.replace(BUCKET, 'nowhere')}")
    troubles += site.publish()
    assert [trouble.split(" is behind. ")[1].removesuffix(" No verdict is affected.") for trouble in troubles] == [
        "S3 refused access. Check the AWS credentials.",
        "S3 does not answer.",
        "orders: There is no such bucket.",
    ]
