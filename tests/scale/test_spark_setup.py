"""What a user sees of Spark's start, in a process of its own."""

import json
import os
import subprocess
import sys

import pytest

from tests.lab import Lab, orders
from tests.scale.servers import free_ports

pytestmark = pytest.mark.scale

RUN = """
import json, sys
from dq_assets.errors import DqError
from dq_assets.pipeline.gate import open_gate
from dq_assets.project import Project
try:
    with open_gate(Project.load("."), "orders") as gate:
        print(json.dumps([gate.run(day).counts.accepted for day in gate.pending()]))
except DqError as error:
    print(error)
"""
# Each address on which this process or its JVM listens.
LISTENERS = """
import os, subprocess
from pyspark import SparkContext
ours = [f"pid={pid}," for pid in (os.getpid(), SparkContext._gateway.proc.pid)]
lines = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
found = [line.split()[3] for line in lines if any(pid in line for pid in ours)]
print(*{address.rpartition(":")[0].strip("[]").removeprefix("::ffff:") for address in found})
"""


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.settings("engine: spark\nspark: {master: '${MASTER}', conf: {spark.sql.shuffle.partitions: 1}}")
    lab.deliver(1, orders(1, 2))
    return lab


def run(lab, script=RUN, **environment):
    environment = os.environ | {"MASTER": "local[1]"} | environment
    done = subprocess.run([sys.executable, "-c", script], cwd=lab.root, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_a_local_master_is_silent_stays_on_loopback_and_leaves_no_files(lab):
    assert run(lab, RUN + LISTENERS) == ["[2]", "127.0.0.1"]
    assert {path.name for path in lab.root.iterdir()} == {".dq", "contracts", "dq.yaml", "landing", "manifests"}


def test_java_is_needed_only_when_there_is_a_day_to_judge(lab, tmp_path):
    assert run(lab, JAVA_HOME=str(tmp_path)) == [
        "`engine: spark` needs Java 17 or later, and JAVA_HOME has none. Install it, or set JAVA_HOME."
    ]
    lab.remove(1)
    (lab.root / "manifests/orders/2026-03-01.json").unlink()
    assert json.loads(*run(lab, JAVA_HOME=str(tmp_path))) == []


def test_a_missing_extra(lab):
    without = "import sys; sys.modules['pyspark'] = None"
    assert run(lab, without + RUN) == ["`engine: spark` needs an extra. Install dq-assets[spark]."]


def test_a_master_that_cannot_be_used_is_not_shown(lab):
    (message,) = run(lab, MASTER=f"spark://127.0.0.1:{free_ports(1)[0]}")
    assert message.startswith("The Spark master cannot be reached.") and "127.0.0.1" not in message
    (message,) = run(lab, MASTER="local[secret]")
    assert "Could not parse Master URL" in message and "secret" not in message


def test_spark_needs_a_master(lab):
    lab.settings("engine: spark")
    (message,) = run(lab)
    assert "`engine: spark` needs a master" in message


def test_duckdb_imports_nothing_of_spark(lab):
    lab.settings("")
    assert run(lab, RUN + "print({'pyspark', 'sqlglot', 'py4j'} & set(sys.modules))") == ["[2]", "set()"]
