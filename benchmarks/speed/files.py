"""One day's files: beside the peers, in other formats, under a memory limit, and in many pieces."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.speed.timing import Cost, Job, compare, race, run

PEERS = Path(__file__).parent / "peers"
BIN = Path(sys.executable).parent
MILLION = 1_000_000
# Accepted and quarantined rows by input: whoever runs first sets them, and the rest must agree.
COUNTS: dict[object, str] = {}


def _file(bench, rows: int, layout: str = "csv") -> Path:
    path = bench.folder / f"{rows}.{layout}"
    if not path.exists():
        if layout == "odd.csv":
            bench.make("write_damaged", path, _file(bench, rows))
        else:
            bench.make("write_events", path, rows, layout)
    return path


def _splitting(bench, command: list[object], same: object, exits: tuple[int, ...] = (0,)) -> Job:
    def clear() -> None:
        shutil.rmtree(bench.out, ignore_errors=True)
        bench.out.mkdir()

    def same_counts() -> None:
        count = "print([duckdb.sql(f'SELECT count(*) FROM {f!r}').fetchall() for f in sys.argv[1:]])"
        files = [bench.out / f"{name}.parquet" for name in ("accepted", "quarantined")]
        found = subprocess.check_output([sys.executable, "-c", f"import duckdb, sys; {count}", *files], text=True)
        if COUNTS.setdefault(same, found) != found:
            sys.exit(f"{command} gave {found} rows, and another tool {COUNTS[same]}")

    return Job(command, clear, same_counts, exits)


def _check(bench, files: list[Path], same: object, *options: str, contract: str = "events") -> Job:
    arguments = [bench.plain / f"contracts/{contract}.yml", *files, "--as-of", "2025-01-01", "--out", bench.out]
    return _splitting(bench, [BIN / "dq", *options, "check", *arguments], same, exits=(1,))


def _events(bench, rows: int, layout: str = "csv", *options: str) -> Job:
    return _check(bench, [_file(bench, rows, layout)], (rows, layout == "odd.csv"), *options)


def _python(bench) -> Path:
    """The peers have an environment of their own."""
    python = bench.folder / "peers/bin/python"
    if not python.exists():
        run(Job([BIN / "uv", "venv", "--python", sys.executable, bench.folder / "peers"]))
    run(Job([BIN / "uv", "pip", "install", "--compile-bytecode", "--python", python, "-r", PEERS / "requirements.txt"]))
    return python


def _peers(bench, rows: int) -> dict[str, Job]:
    python, arguments = _python(bench), [_file(bench, rows), bench.plain / "references/accounts.csv", bench.out]
    scripts = {"dataframely": "with_dataframely", "pandera": "with_pandera", "Great Expectations": "with_gx"}
    jobs = {
        name: _splitting(bench, [python, PEERS / f"{script}.py", *arguments], (rows, False))
        for name, script in scripts.items()
    }
    return jobs | {"DuckDB copy, no checks": Job([python, PEERS / "bare_copy.py", *arguments])}


def _beside_fastest(costs: dict[str, Cost], time: float, memory: float) -> None:
    name = min(costs.keys() & {"dataframely", "pandera", "Great Expectations"}, key=lambda peer: costs[peer].seconds)
    compare(f"Time, over {name}'s", costs["dq check"].seconds / costs[name].seconds, time)
    compare(f"Memory, over {name}'s", costs["dq check"].gigabytes / costs[name].gigabytes, memory)


def _first_run(bench, name: str, function: str, *arguments: object) -> Job:
    root = bench.folder / name
    if not root.exists():
        bench.make("start_project", root)
        bench.make(function, root, *arguments)
    return bench.gate(root, lambda: shutil.rmtree(root / ".dq", ignore_errors=True))


def million(bench) -> None:
    jobs = {"dq check": _events(bench, MILLION), **_peers(bench, MILLION)}
    _beside_fastest(race("1 million rows", jobs, bench.rounds + 2), 1.25, 1)


def ten_million(bench) -> None:
    rows, peers = 10 * MILLION, _peers(bench, 10 * MILLION)
    jobs = {"dq check": _events(bench, rows), "dataframely": peers.pop("dataframely"), "pandera": peers.pop("pandera")}
    others = {
        "dq check, one odd value and one malformed line": (_events(bench, rows, "odd.csv"), 1.3),
        "dq check, quoted": (_events(bench, rows, "quoted.csv"), 1.6),
        "dq check, JSON Lines": (_events(bench, rows, "jsonl"), 1.6),
        "dq check, Parquet": (_events(bench, rows, "parquet"), 1),
        "dq run": (_first_run(bench, "one-day", "land", 0, rows), 1.6),
    }
    costs = race("10 million rows", jobs | {name: job for name, (job, _) in others.items()}, bench.rounds)
    _beside_fastest(costs, 1, 0.6)
    for name, (_, most) in others.items():
        compare(f"{name}, over dq check", costs[name].seconds / costs["dq check"].seconds, most)
    race("10 million rows, the other peers", peers, 1)


def retail(bench) -> None:
    """Real invoice lines, with free text and quoted commas, repeated. They have no key."""
    if not bench.retail.is_dir():
        print(f"\nThe case `retail` is left out, since {bench.retail} is not there. See --retail.")
        return
    for rows, time, memory in [(MILLION, 1.25, 1), (10 * MILLION, 1, 0.6)]:
        if not (path := bench.folder / f"{rows}.retail.csv").exists():
            bench.make("write_retail", path, bench.retail, rows)
        bench.make("write_retail_contract", bench.plain / "contracts/retail.yml")
        jobs = {"dq check": _check(bench, [path], path, contract="retail")}
        jobs["dataframely"] = _splitting(
            bench, [_python(bench), PEERS / "retail_dataframely.py", path, bench.out], path
        )
        _beside_fastest(race(f"{rows:,} invoice lines", jobs, bench.rounds), time, memory)


def fifty_million(bench) -> None:
    jobs = {
        "10 million": _events(bench, 10 * MILLION),
        "50 million, 1GB": _events(bench, 50 * MILLION, "csv", "--memory-limit", "1GB"),
    }
    small, large = race("dq check under a memory limit", jobs, bench.rounds).values()
    compare("Peak GB", large.gigabytes, 1.5)
    compare("Time, over that for 10 million", large.seconds / small.seconds, 7)


def many_files(bench) -> None:
    rows, jobs = 200_000, {}
    for files in (1, 2_000):
        jobs[f"dq run, {files:,}"] = _first_run(bench, f"{files}-files", "land_in_parts", rows, files)
        parts = sorted(bench.folder.glob(f"{files}-files/landing/events/*/*.csv"))
        jobs[f"dq check, {files:,}"] = _check(bench, parts, "parts")
    costs = race(f"{rows:,} rows in so many files", jobs, bench.rounds)
    for command in ("dq check", "dq run"):
        compare(f"{command}, 2,000 over one", costs[f"{command}, 2,000"].seconds / costs[f"{command}, 1"].seconds, 5)


def large_cells(bench) -> None:
    if not (path := bench.folder / "large-cells.csv").exists():
        bench.make("write_large_cells", path, 1_000)
    (bench.plain / "contracts/notes.yml").write_text(
        "name: notes\ncolumns: {id: {type: integer, min: 1}, text: string}"
    )
    job = _check(bench, [path], path, "--memory-limit", "1GB", contract="notes")
    (cost,) = race("1,000 cells of 1 MB, under a limit of 1GB", {"dq check": job}, 1).values()
    compare("Peak GB", cost.gigabytes, 1)


CASES = [million, ten_million, retail, fifty_million, many_files, large_cells]
