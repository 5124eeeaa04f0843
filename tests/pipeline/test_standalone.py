"""Without a project, the advice names nothing that needs one."""

import re

import pytest

import dq_assets
from dq_assets.contract import parse_contract
from dq_assets.engines import duck
from dq_assets.errors import DqError

CONTRACT = """
name: orders
columns:
  id: string
  n: {type: integer, min: 0}
  kind: {type: string, allowed: [a]}
deduplicate: {key: [id]}
"""


def test_a_check_advises_no_repair(tmp_path):
    rows = "".join(f"k{n},-1,a\n" for n in range(30))
    (path := tmp_path / "a.csv").write_text(f"id,n,kind\n{rows}x,1,b\ny,1,a,extra\nz,1,a\n")
    said = {f.check: f.message for f in dq_assets.check(parse_contract(CONTRACT), path).report.failures}
    assert said["n.range"].endswith(" Ask for corrected rows.")
    assert said["kind.allowed"].endswith(" If a value is legitimate, add it to `allowed`.")
    assert len(said) == 4
    assert re.findall("promote|discard|replay|release", " ".join(said.values())) == []


def test_running_out_of_memory_names_first_what_every_command_reads():
    with (
        pytest.raises(DqError, match=r"Raise the limit with `dq --memory-limit SIZE COMMAND`.*in a project.*dq\.yaml"),
        duck.machine_limits(),
        duck.connect(memory_limit="5MB", temp_directory="") as connection,
    ):
        connection.execute("SELECT list(range) FROM range(10000000)")
