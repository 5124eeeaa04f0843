"""The rule in CONTRIBUTING.md, as the one file that it claims to be."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import json, sys
import dq_assets.checks.rules

dq_assets.checks.rules.__path__.append("rules")
import pytest
from dq_assets.authoring.diff import diff
from dq_assets.authoring.json_schema import contract_schema
from dq_assets.contract import parse_contract
from dq_assets.contract.odcs.write import to_odcs
from dq_assets.defs.feed import Feed

old, new = (parse_contract(f"name: f\\ncolumns: {{n: {{type: integer{key}}}}}") for key in ("", ", multiple_of: 5"))
try:
    parse_contract("name: f\\ncolumns: {n: {multiple_of: 5}}")
except dq_assets.DqError as error:
    refusal = str(error)
print(json.dumps([
    list(dq_assets.check(new, "rows.csv").quarantined["_failed_rules"]),
    [(change.where, change.breaks) for change in diff(old, new).changes],
    "multipleOf: 5" in to_odcs(new) and parse_contract(to_odcs(new)) == new,
    "multiple_of" in contract_schema(),
    "n.multiple" in [key.name for key in Feed(new, None).checks],
    refusal.endswith("this is for integers."),
]))
"""


@pytest.mark.slow
def test_one_file_teaches_everything_a_rule(lab):
    guide = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text()
    lab.write("rules/multiple.py", re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1])
    lab.write("rows.csv", "n\n10\n11\n")
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=lab.root, capture_output=True, text=True)
    assert json.loads(done.stdout or "null") == [[["n.multiple"]], [["n.multiple_of", ["producer"]]], *[True] * 4], (
        done.stderr
    )
