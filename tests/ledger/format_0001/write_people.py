"""How people.tar.gz was made, with Dagster's history and dbt's files. It runs only on release 0.1.0 (commit 7c23a1f).

usage, from a checkout of that commit: PYTHONPATH=. python write_people.py NEW_PROJECT_FOLDER OUTPUT_FOLDER
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path

from dq_assets.defs import build_definitions
from dq_assets.defs.instance import open_instance
from tests.lab import Lab, day

PEOPLE = """
name: orders
delivery: {end: 2026-03-03}
columns:
  id: {type: integer, nullable: false}
  email: {type: string, pattern: '[^@ ]+@[^@ ]+'}
  name: {type: string, pattern: '[A-Z].*'}
  amount: {type: integer, min: 0}
deduplicate: {key: [id]}
max_quarantine_rate: 1
volume: none
"""
ANN, HEADER, ORDERS = "annmark@example.com", "id,email,name,amount", "{{ source('dq', 'accepted_orders') }}"
DBT = {
    "dbt_project.yml": "name: shop\nprofile: shop\n",
    "models/names.sql": f"{{{{ config(materialized='table') }}}} select id, name from {ORDERS}",
    "models/filed.sql": f"{{{{ config(materialized='external') }}}} select id, email from {ORDERS}",
    "models/notes.sql": "{{ config(materialized='incremental') }} "
    f"select id, 'Sent to ' || email || '.' as note from {ORDERS} "
    "{% if is_incremental() %} where id not in (select id from {{ this }}) {% endif %}",
    "snapshots/people.sql": "{% snapshot people %}{{ config(unique_key='id', strategy='check', check_cols='all') }} "
    f"select id, email as contact, name, amount from {ORDERS} {{% endsnapshot %}}",
}

lab, out = Lab(Path(sys.argv[1])), Path(sys.argv[2])
os.environ["DQ_USER"] = "on-call"
lab.contract(PEOPLE)
for name, text in DBT.items():
    lab.write(f"dbt_project/{name}", text)

# Ann has good and bad rows, and a file with no header that starts with hers. Dee's row is delivered only once.
bad = [f"3,{ANN},annname,-1", f"4,{ANN},annname", "5,cy@example.com,Cy,-5"]
lab.deliver(1, ["1,bob@example.com,Bob,1", f"2,{ANN},Annname,2", *bad], header=HEADER)
lab.deliver(
    2, ["6,deemark@example.com,Deename,6", "7,eve@example.com,Eve,7", "8,fay@example.com,Fay,-8"], header=HEADER
)
lab.deliver(3, ["10,gus@example.com,Gus,1"], header=f"9,{ANN},Annname,9")
assert lab.dq("run").returncode == 1
lab.deliver(2, ["7,eve@example.com,Eve,70", "8,fay@example.com,Fay,-8"], header=HEADER)
assert lab.dq("run").returncode == 0

# A repair from the UI names her in its reason.
config = {"feed": "orders", "day": str(day(3)), "reason": f"{ANN} complained", "who": "on-call"}
with lab.store() as store, open_instance(store) as instance:
    job = build_definitions(lab.root).resolve_job_def("dq_release")
    job.execute_in_process(
        {"ops": {"dq_release_day": {"config": config}}}, instance, raise_on_error=False, tags={"for": ANN}
    )

# What is left out is large, or names the folder that it was made in.
for name in ("dbt/target", "dbt/parsed", "warehouses"):
    shutil.rmtree(lab.root / ".dq" / name)
for name in ("dbt/profiles.yml", "dagster/dagster.yaml", "warehouse.duckdb"):
    (lab.root / ".dq" / name).unlink()
with tarfile.open(out / "people.tar.gz", "w:gz") as archive:
    for name in ("contracts", "landing", "manifests", "dbt_project", "dq.yaml", ".dq"):
        archive.add(lab.root / name, name)
