"""`warehouse.duckdb` in the hands of a client whose DuckDB is older than ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dq_assets.destinations import models
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.views import Views
from tests.lab import ORDERS, Lab, orders

# `make test-scale` installs it there.
OLDER = Path(sys.prefix, "older-duckdb")
CURRENT = {"changes": "updates: {key: [id], version: v, deleted: v = 9}", "stock": "snapshots: {key: [id]}"}
EVERY_VIEW = """
import duckdb, json, sys
connection = duckdb.connect(sys.argv[1], read_only=True)
connection.execute("SET TimeZone = 'UTC'")
names = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
rows = {name: connection.execute(f"SELECT columns(*)::VARCHAR FROM {name} ORDER BY ALL").fetchall() for name in names}
print(json.dumps([duckdb.__version__, rows]))
"""


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """It has rows in every stage, some stored under older names and types, and a view such as dbt makes."""
    lab = Lab(tmp_path_factory.mktemp("warehouse"))
    lab.contract(ORDERS.replace("deduplicate", "  at: date\n  code: integer\ndeduplicate"))
    lab.deliver(1, ["1,new,1,2026-03-01,007,x", "2,odd,1,,,y"], header="id,status,amount,at,code,extra")
    lab.run()
    changed = ORDERS.replace("amount: {type: number,", "total: {aliases: [amount], type: 'decimal(9,2)',")
    lab.contract(changed.replace("deduplicate", "  at: datetime\n  code: string\ndeduplicate"))
    for number, claim in [(2, None), (3, 9)]:
        lab.deliver(
            number, [f"{row},," for row in orders(number, number)], header="id,status,amount,at,code", claim=claim
        )
    lab.run()
    for feed, kind in CURRENT.items():
        lab.contract(f"name: {feed}\ncolumns: {{id: string, v: integer}}\nvolume: none\n{kind}", feed)
        lab.deliver(1, ["a,1", "b,1"], feed, "id,v")
        lab.deliver(2, ["a,2", "b,9"], feed, "id,v")
        lab.run(feed=feed)
    with lab.store() as store:
        statement = "CREATE VIEW sized AS SELECT if(id > 1, 'late', 'first') FROM accepted_orders"
        models.record(store.ledger, [models.Model("main", "sized", statement=statement)])
        assert catch_up(Views(store)) is None
    return lab.root / ".dq/warehouse.duckdb"


def test_the_file_has_the_format_of_duckdb_1(warehouse):
    header = warehouse.read_bytes()[8:20]
    assert (header[:4], int.from_bytes(header[4:], "little")) == (b"DUCK", 66)


@pytest.mark.scale
def test_duckdb_1_5_reads_every_view_as_we_do(warehouse):
    def read(**environment):
        command = [sys.executable, "-c", EVERY_VIEW, warehouse]
        return json.loads(subprocess.check_output(command, env=os.environ | environment))

    (version, theirs), (_, ours) = read(PYTHONPATH=str(OLDER)), read()
    assert version.startswith("1.5.")
    assert theirs == ours
    assert [[row[:2] for row in theirs[f"current_{feed}"]] for feed in CURRENT] == [
        [["a", "2"]],
        [["a", "2"], ["b", "9"]],
    ]
    assert theirs["sized"] == [["first"], ["late"]]
    assert [name for name, rows in theirs.items() if not rows and name.endswith("_orders")] == []
