"""python -m benchmarks.speed [CASE …] [--folder DIR] [--rounds N]"""

import argparse
import hashlib
import itertools
import os
import platform
import shutil
import sys
from pathlib import Path

from benchmarks.speed import files, growth, publishing, report
from benchmarks.speed.timing import Job, compare, race, run

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
MILLION = 1_000_000
IMPORT_DAGSTER = Job([sys.executable, "-c", "import dagster"])


class Bench:
    def __init__(self, folder: Path, rounds: int, retail: Path) -> None:
        self.folder, self.rounds, self.out = folder, rounds, folder / "out"
        self.plain, self.retail = folder / "plain", retail
        self.make("start_project", self.plain)

    def make(self, function: str, *arguments: object) -> None:
        run(Job([sys.executable, "-m", "benchmarks.speed.data", function, *arguments]))

    def gate(self, root: Path, before: object) -> Job:
        return Job([BIN / "dq", "--project", root, "run"], before)

    def history(self, days: int, rows: int) -> Path:
        root = self.folder / f"{days}-days-of-{rows}"
        if not (root / "ready").exists():
            shutil.rmtree(root, ignore_errors=True)
            self.make("write_history", root, days, rows)
            run(self.gate(root, lambda: None))
            (root / "ready").touch()
        return root


def long_history(bench: Bench) -> None:
    def next_day(days: int) -> Job:
        root = bench.history(days, 100_000)
        offsets = itertools.count(len(list(root.glob("manifests/events/*"))))
        return bench.gate(root, lambda: bench.make("land", root, next(offsets), 100_000))

    jobs = {f"after {days} days": next_day(days) for days in (30, 300)}
    short, long = race("dq run of a 100,000-row day", jobs, bench.rounds + 2).values()
    compare("After 300 days, over after 30", long.seconds / short.seconds, 1.5)


def current_rows(bench: Bench) -> None:
    for key_type in ("integer", "string"):
        root = bench.folder / f"versions-by-{key_type}"
        if not (root / "ready").exists():
            shutil.rmtree(root, ignore_errors=True)
            bench.make("write_versions", root, key_type, 10, MILLION)
            (root / "ready").touch()
        ways = ("view", "arg_max", "window")
        jobs = {way: Job([sys.executable, HERE / "peers/count_current.py", root, way, 2_375_000]) for way in ways}
        ours, *theirs = race(
            f"Counting current rows of 10 million versions, by {key_type}", jobs, bench.rounds + 2
        ).values()
        compare("Time, over the faster hand-written query's", ours.seconds / min(cost.seconds for cost in theirs), 2)
        compare("Peak GB", ours.gigabytes, 2)


def erasure(bench: Bench) -> None:
    root = bench.folder / "people"
    if not (root / "ready").exists():
        shutil.rmtree(root, ignore_errors=True)
        bench.make("write_people", root, 365, 100_000)
        (root / "ready").touch()
    run(bench.gate(root, lambda: None))
    request, before = bench.folder / "request.txt", set[Path]()

    def next_person() -> None:
        """One who is in thirteen days, and whom no earlier run has erased."""
        number = len(list(bench.folder.glob("request-*")))
        (bench.folder / f"request-{number}").touch()
        request.write_text(f"{hashlib.md5(str(number).encode()).hexdigest()[:12]}@example.com")
        before.clear(), before.update(root.glob(".dq/rows/*/*.parquet"))

    def only_those_days() -> None:
        if (rewritten := len(before - set(root.glob(".dq/rows/*/*.parquet")))) != 13:
            sys.exit(f"dq erase rewrote {rewritten} files of rows, where 13 have the person")

    erase = [BIN / "dq", "--project", root, "erase", "--match-file", f"email={request}", "--reason", "asked"]
    jobs = {"a scan and the rewrites": Job([sys.executable, HERE / "peers/bare_erase.py", root, request], next_person)}
    jobs["dq erase"] = Job(erase, after=only_those_days)
    bare, ours = race("Erasing one person from 365 days of 100,000 rows", jobs, bench.rounds).values()
    compare("Time, over a scan and the rewrites", ours.seconds / bare.seconds, 3)


def _backfill(project: Path, *options: str) -> Job:
    command = [BIN / "dq", "--project", project, "run", *options]
    return Job(command, lambda: shutil.rmtree(project / ".dq", ignore_errors=True), exits=(0, 1))


def backfill(bench: Bench) -> None:
    root, bare = bench.folder / "demo", bench.folder / "demo-without-dbt"
    run(Job([BIN / "dq", "demo", root]))
    shutil.copytree(root, bare, ignore=shutil.ignore_patterns(".dq", "dbt_project"), dirs_exist_ok=True)
    jobs = {"dq run, 61 days": _backfill(bare), "dq run, 1 day": _backfill(bare, "--day", "2026-08-01")}
    many, one, dagster = race("The example's backfill", jobs | {"import": IMPORT_DAGSTER}, bench.rounds).values()
    compare("One more day, over importing Dagster", (many.seconds - one.seconds) / 60 / dagster.seconds, 0.15)


def daily_dbt(bench: Bench) -> None:
    run(Job([BIN / "dq", "demo", root := bench.folder / "demo"]))
    daily = Job([sys.executable, HERE / "peers/daily_dbt.py", root, bench.folder / "daily-dbt"])
    ours, theirs = race("The example's 61 days", {"dq run and dbt": _backfill(root), "61 builds": daily}, 1).values()
    compare("Time, over one dbt build a day", ours.seconds / theirs.seconds, 0.1)


def start_up(bench: Bench) -> None:
    status = Job([BIN / "dq", "--project", bench.history(1_000, 200), "status"])
    jobs = {"dq --help": Job([BIN / "dq", "--help"]), "dq status, 1,000 days": status, "import dagster": IMPORT_DAGSTER}
    usage, listing, dagster = race("Starting", jobs, bench.rounds + 4).values()
    compare("dq --help, over importing Dagster", usage.seconds / dagster.seconds, 0.5)
    compare("dq status, over importing Dagster", listing.seconds / dagster.seconds, 1)


def main() -> None:
    own = (long_history, current_rows, erasure, backfill, daily_dbt, start_up)
    cases = {case.__name__: case for case in (*files.CASES, *own, *growth.CASES, *report.CASES)}
    usual = list(cases)
    cases |= {case.__name__: case for case in publishing.CASES}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {' '.join(cases)}; default: all but publish_*")
    parser.add_argument("--folder", type=Path, default=Path(".benchmarks"), help="for 20 GB of data, which is kept")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--retail", type=Path, default=Path("../shared/data/retail"), help="Online Retail, by day")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    bench = Bench(options.folder.resolve(), options.rounds, options.retail.resolve())
    for name in options.cases or usual:
        cases[name](bench)


main()
