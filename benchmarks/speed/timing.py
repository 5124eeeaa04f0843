"""Running whole processes in turn, and taking their medians."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

QUIET = {"GX_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1", "DAGSTER_DISABLE_TELEMETRY": "1"}


@dataclass(frozen=True)
class Job:
    command: Sequence[object]
    # Runs first, untimed.
    before: Callable[[], object] = lambda: None
    # Runs last, untimed. It raises if the job's output is wrong.
    after: Callable[[], object] = lambda: None
    # `dq check` exits 1 when it quarantines a row, and dbt when a test fails.
    exits: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float


def run(job: Job) -> Cost:
    job.before()
    began = time.perf_counter()
    with subprocess.Popen(
        list(map(str, job.command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | QUIET
    ) as process:
        complaints = process.stderr.read().decode(errors="replace")
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
    if process.returncode not in job.exits or "Traceback" in complaints:
        sys.exit(f"{job.command} exited {process.returncode}:\n{complaints[-3000:]}")
    job.after()
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)


def race(title: str, jobs: dict[str, Job], rounds: int) -> dict[str, Cost]:
    """Interleaved, so that a slow minute of the machine falls on all of them."""
    runs = [{name: run(job) for name, job in jobs.items()} for _ in range(rounds)]
    print(f"\n{title}, median of {rounds}\n\n| | Seconds | Fastest to slowest | Peak GB |\n|---|---|---|---|")
    medians = {}
    for name in jobs:
        seconds = [costs[name].seconds for costs in runs]
        cost = medians[name] = Cost(statistics.median(seconds), statistics.median(c[name].gigabytes for c in runs))
        print(f"| {name} | {cost.seconds:.2f} | {min(seconds):.2f} to {max(seconds):.2f} | {cost.gigabytes:.2f} |")
    print(flush=True)
    return medians


def compare(what: str, measured: float, most: float) -> None:
    print(
        f"- {what}: {measured:.2f}; the target is at most {most:g}: {'met' if measured <= most else 'missed'}",
        flush=True,
    )
