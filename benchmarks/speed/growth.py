"""The cases for costs that must not grow with a feed's history, and grow only in step with the number of feeds."""

import itertools
import shutil
import sys
import time
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.speed.timing import Job, compare, race, run

DQ = Path(sys.executable).with_name("dq")
LENGTHS = (30, 3_000)
CLIENT = "import duckdb, sys; print(duckdb.connect(sys.argv[1], read_only=True).execute(sys.argv[2]).fetchall())"


def _make(function: str, root: Path, number: int) -> Path:
    shutil.rmtree(root, ignore_errors=True)
    run(Job([sys.executable, "-m", "benchmarks.speed.histories", function, root, number]))
    return root


@cache
def _histories(bench: Any) -> list[Path]:
    """Those of an earlier run serve while they end near today's date, and leave a day for each round."""
    roots, today = [bench.folder / f"{days}-tiny-days" for days in LENGTHS], datetime.now(UTC).date()
    for root, days in zip(roots, LENGTHS, strict=True):
        if not ((root / "ready").exists() and bench.rounds < (today - _last_day(root)).days < 40):
            (_make("write_days", root, days) / "ready").touch()
        run(Job([DQ, "--project", root, "run"]))
    return roots


def _last_day(root: Path) -> date:
    return date.fromisoformat(max(path.name for path in root.glob("landing/events/*")))


def _flat(bench: Any, what: str, job: Any) -> None:
    jobs = {f"after {days:,} days": job(root) for days, root in zip(LENGTHS, _histories(bench), strict=True)}
    short, long = race(what, jobs, bench.rounds).values()
    compare("After 3,000 days, over after 30", long.seconds / short.seconds, 1.3)


def many_days(bench: Any) -> None:
    def query(root: Path) -> str:
        return f"SELECT platform, sum(value) FROM accepted_events WHERE _day = '{_last_day(root)}' GROUP BY 1"

    def dq(root: Path, *arguments: object) -> Job:
        return Job([DQ, "--project", root, *arguments])

    def next_day(root: Path) -> Job:
        offsets = itertools.count((_last_day(root) - date(2025, 1, 1)).days + 1)

        def land() -> None:
            bench.make("land", root, next(offsets), 100)
            # A run waits for a file that was written in the last second.
            time.sleep(1)

        return Job([DQ, "--project", root, "run"], land)

    _flat(bench, "dq run of one more day of 100 rows", next_day)
    _flat(bench, "dq status", lambda root: dq(root, "status"))
    _flat(bench, "dq show", lambda root: dq(root, "show", "events", _last_day(root)))
    _flat(bench, "dq sql for one day", lambda root: dq(root, "sql", query(root)))
    _flat(
        bench,
        "The same query by a plain DuckDB client",
        lambda root: Job([sys.executable, "-c", CLIENT, root / ".dq/warehouse.duckdb", query(root)]),
    )


def state_size(bench: Any) -> None:
    """A file that has two names counts once."""
    short, long = (
        {path.stat().st_ino: path for path in (root / ".dq").rglob("*") if path.is_file()} for root in _histories(bench)
    )
    print("\nState for each further day of 100 rows\n\n| | Apparent KB | KB on disk |\n|---|---|---|")

    def growth(part: str) -> list[float]:
        sizes = [
            [path.stat() for path in files.values() if str(path).partition("/.dq/")[2].startswith(part)]
            for files in (short, long)
        ]
        totals = [(sum(s.st_size for s in some), sum(s.st_blocks * 512 for s in some)) for some in sizes]
        return [(more - less) / (LENGTHS[1] - LENGTHS[0]) / 1000 for less, more in zip(*totals, strict=True)]

    for part in ("archive", "rows", "keys", "ledger", "alerts", "warehouse", "dagster", ""):
        print("| {} | {:.1f} | {:.1f} |".format(part or "All", *growth(part)))
    print()
    compare("Apparent KB a day", growth("")[0], 30)


def many_feeds(bench: Any) -> None:
    def first_run(feeds: int) -> Job:
        root = _make("write_feeds", bench.folder / f"{feeds}-feeds", feeds)
        return Job([DQ, "--project", root, "run"], lambda: shutil.rmtree(root / ".dq", ignore_errors=True))

    jobs = {f"{feeds} feeds": first_run(feeds) for feeds in (1, 5, 50)}
    one, few, many = (cost.seconds for cost in race("dq run of one day of 100 rows for each feed", jobs, 1).values())
    compare("50 feeds, over 5", many / few, 7)
    print(f"- Seconds for each further feed: {(few - one) / 4:.2f} up to 5, and {(many - few) / 45:.2f} up to 50")


CASES = (many_days, state_size, many_feeds)
