"""The example's row tests as dbt tests, with one `dbt build` for each day."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

example, project = map(Path, sys.argv[1:])


def one_of(*values):
    return {"accepted_values": {"arguments": {"values": values}}}


TESTS = {
    "event_id": ["not_null", "unique"],
    "account_id": ["not_null", {"relationships": {"arguments": {"to": "ref('accounts')", "field": "account_id"}}}],
    "event_type": ["not_null", one_of("login", "page_view", "purchase")],
    "platform": ["not_null", one_of("web", "ios", "android")],
    "occurred_at": ["not_null"],
    "received_at": ["not_null"],
}
FILES = {
    "dbt_project.yml": {"name": "daily", "profile": "daily", "flags": {"send_anonymous_usage_stats": False}},
    "profiles.yml": {"daily": {"target": "local", "outputs": {"local": {"type": "duckdb", "path": "daily.duckdb"}}}},
    "models/events.yml": {
        "models": [{"name": "events", "columns": [{"name": n, "data_tests": t} for n, t in TESTS.items()]}]
    },
    "models/accounts.sql": f"from '{example}/references/accounts.csv'",
    # Each day's files are copied to one place, because a change of --vars would cost dbt a full parse.
    "models/events.sql": "{{ config(materialized='table') }} select distinct on (event_id) * from 'today/*.csv'",
    "models/metrics.sql": "{{ config(materialized='table') }} select count(*) from {{ ref('events') }}",
    "tests/value_range.sql": "from {{ ref('events') }} where value < 0",
    "tests/event_after_arrival.sql": "from {{ ref('events') }} where occurred_at > received_at",
    "tests/purchase_has_value.sql": "from {{ ref('events') }} where event_type = 'purchase' and value is null",
}

shutil.rmtree(project, ignore_errors=True)
for name, content in FILES.items():
    (project / name).parent.mkdir(parents=True, exist_ok=True)
    (project / name).write_text(content if isinstance(content, str) else json.dumps(content))
codes = []
for day in sorted(example.glob("landing/events/2*")):
    shutil.rmtree(project / "today", ignore_errors=True)
    shutil.copytree(day, project / "today")
    codes.append(
        subprocess.run([Path(sys.executable).with_name("dbt"), "build", "--profiles-dir", "."], cwd=project).returncode
    )
# August is clean, and some of September fails.
sys.exit(0 if set(codes[:31]) == {0} and set(codes[31:]) == {0, 1} else f"dbt's exit codes: {codes}")
