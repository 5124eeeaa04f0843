"""The process's one Spark application."""

import atexit
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from dq_assets.engines.spark.failures import spark_failures
from dq_assets.errors import DqError

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 5
STOP_SECONDS = 20

# `spark.conf` in dq.yaml may change these.
DEFAULTS = {
    "spark.app.name": "dq-assets",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # A broadcast join gathers one side's rows on the driver.
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    # Spark takes a task's output to be tiny, and would leave all the work on a one-file day to one core.
    "spark.sql.maxSinglePartitionBytes": "0",
    # Or each task of a small day opens a file for each of a shuffle's 200 partitions.
    "spark.shuffle.sort.bypassMergeThreshold": "1",
    # Every day runs the same queries. Their generated code is reused if it fits, and sessions share a class loader.
    "spark.sql.codegen.cache.maxEntries": "1000",
    "spark.sql.artifact.isolation.enabled": "false",
}
# The meaning of the SQL depends on these.
FIXED = {
    "spark.sql.ansi.enabled": "true",
    # Names are always spelled exactly, so Spark's own idea of case need not come into it.
    "spark.sql.caseSensitive": "true",
    # Or `${…}` in a column's name would be replaced.
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.parser.quotedRegexColumnNames": "false",
}


@dataclass(frozen=True)
class Cluster:
    """dq.yaml's `spark`, with its variables expanded."""

    master: str = field(repr=False)
    conf: Mapping[str, str] = field(repr=False)
    # The variables' values, which no message may show.
    secrets: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @property
    def local(self) -> bool:
        return self.master.startswith("local")


_running: list[tuple[Cluster, SparkSession]] = []


def new_session(cluster: Cluster, timezone: str) -> SparkSession:
    """Views and settings of its own, in an application that starts once and ends with the process."""
    if not _running:
        _running.append((cluster, _start(cluster)))
    started_for, application = _running[0]
    if started_for != cluster:
        raise DqError("This process already runs Spark with other settings. Run the project in a process of its own.")
    session = application.newSession()
    for key, value in (FIXED | {"spark.sql.session.timeZone": timezone}).items():
        session.conf.set(key, value)
    return session


def _start(cluster: Cluster) -> SparkSession:
    _require_java()
    _require_master(cluster.master)
    settings = dict(DEFAULTS)
    if cluster.local:
        os.environ["SPARK_LOCAL_IP"] = LOOPBACK
        settings |= {"spark.driver.host": LOOPBACK, "spark.driver.bindAddress": LOOPBACK}
    settings |= {**cluster.conf, "spark.master": cluster.master}
    try:
        # The JVM would write to our stdout, and its log repeats settings that may be secret.
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        gateway = launch_gateway(SparkConf(loadDefaults=False).setAll(list(settings.items())), quiet)
    except PySparkRuntimeError:
        raise DqError("Spark did not start. It needs Java 17 or later, and a valid `spark` in dq.yaml.") from None
    atexit.register(_stop, gateway.proc)
    with spark_failures(cluster.secrets):
        context = SparkContext(gateway=gateway)
        atexit.register(context.stop)
        python = os.environ.get("PYSPARK_PYTHON") or (sys.executable if cluster.local else "python3")
        context.pythonExec = settings.get("spark.pyspark.python", python)
        return SparkSession(context)


def _stop(jvm: "subprocess.Popen[bytes] | None") -> None:
    """The JVM ends when its input closes. Waiting for it frees the cluster before the next command asks."""
    if jvm and jvm.stdin:
        jvm.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            jvm.wait(STOP_SECONDS)


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(Path(home, "bin", "java") if home else "java"):
        where = "JAVA_HOME has none" if home else "there is none on the PATH"
        raise DqError(f"`engine: spark` needs Java 17 or later, and {where}. Install it, or set JAVA_HOME.")


def _require_master(master: str) -> None:
    """Spark itself would try a standalone master for a minute, and then fail without naming it."""
    if not master.startswith("spark://"):
        return
    for address in master.removeprefix("spark://").split(","):
        with suppress(OSError, ValueError):
            url = urlsplit(f"//{address}")
            if url.hostname and url.port:
                socket.create_connection((url.hostname, url.port), CONNECT_SECONDS).close()
                return
    raise DqError("The Spark master cannot be reached. Start it, or mend `spark.master` in dq.yaml: spark://HOST:PORT.")
