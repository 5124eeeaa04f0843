"""python -m benchmarks.speed [CASE …] [--folder DIR] [--rounds N]"""

import argparse
import hashlib
import itertools
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.speed import publishing, report
from benchmarks.speed.timing import Job, compare, race, run

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
MILLION = 1_000_000
IMPORT_DAGSTER = Job([sys.executable, "-c", "import dagster"])


class Bench:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder, self.rounds, self.out = folder, rounds, folder / "out"
        self.plain = folder / "plain"
        self.make("start_project", self.plain)
        # Accepted and quarantined rows by file size: whoever runs first sets them, and the rest must agree.
        self.counts: dict[int, str] = {}

    def make(self, function: str, *arguments: object) -> None:
        run(Job([sys.executable, "-m", "benchmarks.speed.data", function, *arguments]))

    def file(self, rows: int, layout: str = "csv") -> Path:
        path = self.folder / f"{rows}.{layout}"
        if not path.exists():
            self.make("write_events", path, rows, layout)
        return path

    def splitting(self, command: list[object], rows: int, exits: tuple[int, ...] = (0,)) -> Job:
        def clear() -> None:
            shutil.rmtree(self.out, ignore_errors=True)
            self.out.mkdir()

        def same_counts() -> None:
            count = "print([duckdb.sql(f'SELECT count(*) FROM {f!r}').fetchall() for f in sys.argv[1:]])"
            files = [self.out / f"{name}.parquet" for name in ("accepted", "quarantined")]
            found = subprocess.check_output([sys.executable, "-c", f"import duckdb, sys; {count}", *files], text=True)
            if self.counts.setdefault(rows, found) != found:
                sys.exit(f"{command} gave {found} rows, and another tool {self.counts[rows]}")

        return Job(command, clear, same_counts, exits)

    def check(self, rows: int, layout: str = "csv", *options: str) -> Job:
        arguments = [self.plain / "contracts/events.yml", self.file(rows, layout), "--as-of", "2025-01-01"]
        return self.splitting([BIN / "dq", *options, "check", *arguments, "--out", self.out], rows, exits=(1,))

    def peers(self, rows: int) -> dict[str, Job]:
        python = self.folder / "peers/bin/python"
        if not python.exists():
            run(Job([BIN / "uv", "venv", "--python", sys.executable, self.folder / "peers"]))
        run(
            Job(
                [
                    BIN / "uv",
                    "pip",
                    "install",
                    "--compile-bytecode",
                    "--python",
                    python,
                    "-r",
                    HERE / "peers/requirements.txt",
                ]
            )
        )
        arguments = [self.file(rows), self.plain / "references/accounts.csv", self.out]
        scripts = {"dataframely": "with_dataframely", "pandera": "with_pandera", "Great Expectations": "with_gx"}
        jobs = {
            name: self.splitting([python, HERE / f"peers/{script}.py", *arguments], rows)
            for name, script in scripts.items()
        }
        return jobs | {"DuckDB copy, no checks": Job([python, HERE / "peers/bare_copy.py", *arguments])}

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


def million(bench: Bench) -> None:
    costs = race("1 million rows", {"dq check": bench.check(MILLION), **bench.peers(MILLION)}, bench.rounds + 2)
    compare("Time, over dataframely's", costs["dq check"].seconds / costs["dataframely"].seconds, 1.25)
    compare("Memory, over dataframely's", costs["dq check"].gigabytes / costs["dataframely"].gigabytes, 1)


def ten_million(bench: Bench) -> None:
    rows, root = 10 * MILLION, bench.folder / "one-day"
    if not root.exists():
        bench.make("start_project", root)
        bench.make("land", root, 0, rows)
    peers = bench.peers(rows)
    jobs = {"dq check": bench.check(rows), "dataframely": peers.pop("dataframely")}
    jobs |= {"dq check, quoted": bench.check(rows, "quoted.csv"), "dq check, JSON Lines": bench.check(rows, "jsonl")}
    jobs["dq run"] = bench.gate(root, lambda: shutil.rmtree(root / ".dq", ignore_errors=True))
    costs = race("10 million rows", jobs, bench.rounds)
    ours = costs["dq check"]
    compare("Time, over dataframely's", ours.seconds / costs["dataframely"].seconds, 1)
    compare("Memory, over dataframely's", ours.gigabytes / costs["dataframely"].gigabytes, 0.5)
    for name, most in [("dq check, quoted", 2), ("dq check, JSON Lines", 2), ("dq run", 1.3)]:
        compare(f"{name}, over dq check", costs[name].seconds / ours.seconds, most)
    race("10 million rows, the other peers", peers, 1)


def fifty_million(bench: Bench) -> None:
    jobs = {
        "10 million": bench.check(10 * MILLION),
        "50 million, 1GB": bench.check(50 * MILLION, "csv", "--memory-limit", "1GB"),
    }
    small, large = race("dq check under a memory limit", jobs, 1).values()
    compare("Peak GB", large.gigabytes, 2)
    compare("Time, over that for 10 million", large.seconds / small.seconds, 6)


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
    request, files = bench.folder / "request.txt", set[Path]()

    def next_person() -> None:
        """One who is in thirteen days, and whom no earlier run has erased."""
        number = len(list(bench.folder.glob("request-*")))
        (bench.folder / f"request-{number}").touch()
        request.write_text(f"{hashlib.md5(str(number).encode()).hexdigest()[:12]}@example.com")
        files.clear(), files.update(root.glob(".dq/rows/*/*.parquet"))

    def only_those_days() -> None:
        if (rewritten := len(files - set(root.glob(".dq/rows/*/*.parquet")))) != 13:
            sys.exit(f"dq erase rewrote {rewritten} files of rows, where 13 have the person")

    erase = [BIN / "dq", "--project", root, "erase", "--match-file", f"email={request}", "--reason", "asked"]
    jobs = {"a scan and the rewrites": Job([sys.executable, HERE / "peers/bare_erase.py", root, request], next_person)}
    jobs["dq erase"] = Job(erase, after=only_those_days)
    bare, ours = race("Erasing one person from 365 days of 100,000 rows", jobs, bench.rounds).values()
    compare("Time, over a scan and the rewrites", ours.seconds / bare.seconds, 3)


def backfill(bench: Bench) -> None:
    root, bare = bench.folder / "demo", bench.folder / "demo-without-dbt"
    run(Job([BIN / "dq", "demo", root]))
    shutil.copytree(root, bare, ignore=shutil.ignore_patterns(".dq", "dbt_project"), dirs_exist_ok=True)

    def fresh(project: Path, *options: str) -> Job:
        command = [BIN / "dq", "--project", project, "run", *options]
        return Job(command, lambda: shutil.rmtree(project / ".dq", ignore_errors=True), exits=(0, 1))

    jobs = {"dq run, 61 days and dbt": fresh(root), "dq run, 61 days": fresh(bare)}
    jobs |= {"dq run, 1 day": fresh(bare, "--day", "2026-08-01"), "import dagster": IMPORT_DAGSTER}
    whole, many, one, dagster = race("The example's backfill", jobs, bench.rounds).values()
    daily = Job([sys.executable, HERE / "peers/daily_dbt.py", root, bench.folder / "daily-dbt"])
    (theirs,) = race("One dbt build a day", {"61 builds": daily}, 1).values()
    compare("Time, over one dbt build a day", whole.seconds / theirs.seconds, 0.1)
    compare("One more day, over importing Dagster", (many.seconds - one.seconds) / 60 / dagster.seconds, 0.15)


def start_up(bench: Bench) -> None:
    status = Job([BIN / "dq", "--project", bench.history(1_000, 200), "status"])
    jobs = {"dq --help": Job([BIN / "dq", "--help"]), "dq status, 1,000 days": status, "import dagster": IMPORT_DAGSTER}
    usage, listing, dagster = race("Starting", jobs, bench.rounds + 4).values()
    compare("dq --help, over importing Dagster", usage.seconds / dagster.seconds, 0.5)
    compare("dq status, over importing Dagster", listing.seconds / dagster.seconds, 1)


def main() -> None:
    cases = {
        case.__name__: case
        for case in (million, ten_million, fifty_million, long_history, current_rows, erasure, backfill, start_up)
    }
    cases |= {case.__name__: case for case in report.CASES}
    usual = list(cases)
    cases |= {case.__name__: case for case in publishing.CASES}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {' '.join(cases)}; default: all but publish_*")
    parser.add_argument("--folder", type=Path, default=Path(".benchmarks"), help="for 20 GB of data, which is kept")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    bench = Bench(options.folder.resolve(), options.rounds)
    for name in options.cases or usual:
        cases[name](bench)


main()
