"""How project.tar.gz was made, with the views.json in it. It runs only on release 0.1.0, which is commit 7c23a1f.

usage, from a checkout of that commit: PYTHONPATH=. python write.py NEW_PROJECT_FOLDER OUTPUT_FOLDER
"""

import json
import os
import sqlite3
import sys
import tarfile
from pathlib import Path
from unittest.mock import patch

from dq_assets import repair
from tests.lab import Lab, day, orders

ORDERS = """
name: orders
owner: sales team
delivery: {end: 2026-03-08}
columns:
  id: {type: integer, nullable: false}
  status: {type: string, allowed: [new, paid]}
  amount: {type: number, min: 0}
deduplicate: {key: [id]}
referential_integrity: [{column: id, references: {table: stock, column: id}}]
volume: none
"""
VISITS = """
name: visits
delivery: {manifest: none, end: 2026-03-24}
columns: {id: integer, at: date}
deduplicate: {key: [id]}
event_time: at
"""
KEPT = ("contracts", "landing", "manifests", "dbt_project", "dq.yaml", ".dq/ledger.sqlite", ".dq/alerts.jsonl")
KEPT += (".dq/archive", ".dq/rows", ".dq/models", ".dq/ledger-name")

lab, out = Lab(Path(sys.argv[1])), Path(sys.argv[2])
os.environ["DQ_USER"] = "on-call"


def dq(*words):
    done = lab.dq(*words)
    assert done.returncode in (0, 1), done.stderr


def visits(number, count, late=()):
    lines = [f"{number * 1000 + i},{day(number)}" for i in range(count)]
    lab.deliver(number, [*lines, *late], feed="visits", header="id,at", manifest=False)


# The variable is never set, so this channel's alerts stay unsent.
lab.settings('alerts: [{webhook: "${HOOK_URL}"}]')
lab.contract(ORDERS)
lab.contract(VISITS, "visits")
lab.contract("name: stock\ndelivery: {end: 2026-03-01}\ncolumns: {id: integer}\nvolume: none", "stock")
lab.contract("name: retired\ndelivery: {end: 2026-03-01}\ncolumns: {code: string}", "retired")
lab.deliver(1, list(map(str, range(1, 40))), feed="stock", header="id")
lab.deliver(1, ["007"], feed="retired", header="code")
lab.deliver(2, [*orders(1, 2, 3), "3,paid,1", "4,odd,1", "5,new,twelve", "6,new,-1", "7,new", "99,new,1"])
lab.deliver(3, orders(8, 9), claim=5)
lab.deliver(4, ["10,new,1"], header="id,state,amount")
lab.deliver(5, orders(11, 12))
lab.deliver(6, ["13,new,1", "14,odd,1"])
for number in range(1, 16):
    visits(number, 200)
visits(16, 80)
dq("run")

# An earlier day takes a key from a later one, a redelivery is held, and late rows make a short day whole.
lab.deliver(1, orders(1, 20))
lab.deliver(5, orders(15), claim=2)
visits(17, 200, [f"{16000 + i},{day(16)}" for i in range(80, 200)])
for number, count in {18: 60, 19: 60, 20: 60, 21: 400}.items():
    visits(number, count)
dq("run")

dq("release", "orders", day(3), "--reason", "The manifest is wrong")
dq("promote", "orders", "--where", "id = '4'", "--reason", "A new status")
dq("promote", "orders", "--where", "id = '5'", "--set", "amount=12", "--reason", "Confirmed by billing")
dq("discard", "orders", "--where", "id = '6'", "--reason", "A test order")
dq("promote", "orders", "--where", "id = '14'", "--reason", "This one lapses")
lab.deliver(6, ["13,new,2", "14,odd,2"])
dq("release", "visits", day(18), "--reason", "A shop closed", "--new-normal")
dq("release", "visits", day(21), "--reason", "Market day", "--new-normal", "--this-weekday")
dq(
    "check",
    "contracts/orders.yml",
    f"landing/orders/{day(2)}/part-0.csv",
    "--record",
    "--references",
    lab.write("known/stock.csv", "id\n1\n").parent,
)

# A column is renamed and retyped, a feed's contract is deleted, and one day's files are cleaned up.
renamed = 'total: {type: "decimal(12,2)", min: 0, aliases: [amount]}'
lab.contract(ORDERS.replace("amount: {type: number, min: 0}", renamed) + 'version: "2.0"')
(lab.root / "contracts/retired.yml").unlink()
lab.deliver(8, ["21,new,1.25", "2,new,1"])
lab.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\n")
lab.write(
    "dbt_project/models/sold.sql",
    "{{ config(materialized='table') }} select count(*) as n from {{ source('dq', 'accepted_orders') }}",
)
dq("run")
dq("replay", "orders", "--day", day(3))
lab.remove(2)

# A run that was killed: its release has not alerted, and the day that it frees is not judged again yet.
visits(22, 15)
visits(23, 15)
lab.run(feed="visits")
with lab.gate("visits") as gate, patch.object(gate, "_recheck_one", lambda: False):
    repair.release(gate, day(22), "Another shop closed", new_normal=True)

views = {name: lab.dq("sql", f"FROM {name} ORDER BY ALL", "--json").stdout for (name,) in lab.sql("SHOW TABLES")}
lines = (f"{json.dumps(name)}: {json.dumps(json.loads(rows))}" for name, rows in views.items())
with sqlite3.connect(lab.root / ".dq/ledger.sqlite") as ledger:
    ledger.execute("PRAGMA wal_checkpoint(TRUNCATE)")
lab.write("views.json", "{\n" + ",\n".join(lines) + "\n}\n")
with tarfile.open(out / "project.tar.gz", "w:gz") as archive:
    for name in (*KEPT, "views.json"):
        archive.add(lab.root / name, name)
