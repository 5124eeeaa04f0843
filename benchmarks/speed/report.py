"""The case for `dq report` and `dq status` on 50 feeds of three years. It needs `chromium` on the PATH.

Judging 54,750 days would take hours. So eight weeks of one feed are judged, and their records and files are repeated.
"""

import os
import random
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.speed.timing import Job, race, run

DQ = Path(sys.executable).with_name("dq")
JUDGED, FEEDS, DAYS = 56, 50, 1_095
CONTRACT = """
name: FEED
delivery: {manifest: none}
columns:
  id: {type: integer, nullable: false}
  shop: {type: string, allowed: [north, south, web]}
  amount: {type: number, min: 0}
shares: [shop]
metrics: [{name: revenue, sql: sum(amount)}]
"""


def write_fleet(root: Path, feeds: int, days: int) -> None:
    """One day in eight weeks is held, and one a week has rows in quarantine. Nobody has settled any."""
    from dq_assets.ledger import schema
    from dq_assets.pipeline.gate import open_gate
    from dq_assets.project import Project

    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    (root / "contracts").mkdir(parents=True)
    (root / "contracts/feed_0.yml").write_text(CONTRACT.replace("FEED", "feed_0"))
    for age in range(JUDGED):
        chance, lines = random.Random(age), []
        for number in range(60 if age == 10 else chance.randint(290, 310)):
            amount = -1 if age % 7 == 3 and number % 100 == 0 else chance.randint(1000, 3000) / 100
            lines.append(f"{chance.randrange(10**8, 10**9)},{chance.choice(['north', 'south', 'web'])},{amount}")
        (folder := root / f"landing/feed_0/{yesterday - timedelta(days=age)}").mkdir(parents=True)
        (folder / "part-0.csv").write_text("\n".join(["id,shop,amount", *lines, ""]))
    with open_gate(Project.load(root), "feed_0") as gate:
        for day in gate.pending():
            gate.run(day)
        ledger, stored = gate.store.ledger, root / ".dq/rows"
        with ledger.database.writing() as db:
            tables = [schema.commits, schema.partitions, schema.attempts, schema.findings, schema.row_files]
            records = {table: [dict(row) for row in db.execute(table.select()).mappings()] for table in tables}
            commit = len(records[schema.commits])
            commit_of = {row["commit"]: row["day"] for row in records[schema.partitions]}
            files = {day: list(stored.glob(f"feed_0/{day}-*")) for day in commit_of.values()}
            for feed in (f"feed_{number}" for number in range(feeds)):
                (root / f"contracts/{feed}.yml").write_text(CONTRACT.replace("FEED", feed))
                (stored / feed).mkdir(exist_ok=True)
                for back in reversed(range(JUDGED * (feed == "feed_0"), days, JUDGED)):
                    moved = {d: d - timedelta(back) for d in commit_of.values() if (yesterday - d).days + back < days}
                    for table, rows in records.items():
                        copies = [_copy(row, feed, moved, commit_of, commit) for row in rows]
                        db.execute(table.insert(), list(filter(None, copies)))
                    commit += len(records[schema.commits])
                    for old, new in moved.items():
                        for file in files[old]:
                            os.link(file, stored / feed / file.name.replace(str(old), str(new)))
                        Path(f"{root}/landing/{feed}/{new}").mkdir(parents=True)
                        os.link(f"{root}/landing/feed_0/{old}/part-0.csv", f"{root}/landing/{feed}/{new}/part-0.csv")
        for follower in ("dagster:none", "alerts"):
            ledger.advance(follower, ledger.heads())


def _copy(row: dict[str, Any], feed: str, moved: dict, commit_of: dict, commits: int) -> dict[str, Any] | None:
    if (day := row.get("day") or commit_of.get(row["number"])) not in moved:
        return None
    if "day" not in row:
        return row | {"feed": feed, "number": row["number"] + commits}
    row = row | {"feed": feed, "day": moved[day]}
    row |= {"commit": row["commit"] + commits} if "commit" in row else {}
    return row | ({"files": row["files"].replace(f"feed_0/{day}", f"{feed}/{moved[day]}")} if "files" in row else {})


def report(bench: Any) -> None:
    from tests.browsers import chromium

    root, page = bench.folder / f"report-{datetime.now(UTC).date()}", bench.folder / "report.html"
    if not (root / "ready").exists():
        shutil.rmtree(root, ignore_errors=True)
        run(Job([sys.executable, "-m", "benchmarks.speed.report", root, FEEDS, DAYS]))
        # The first command builds the views.
        run(Job([DQ, "--project", root, "status"]))
        (root / "ready").touch()
    jobs = {"dq report": Job([DQ, "--project", root, "report", "--out", page])}
    race(f"{FEEDS} feeds of {DAYS:,} days", jobs | {"dq status": Job([DQ, "--project", root, "status"])}, bench.rounds)
    with chromium() as browser:
        loads = []
        for _ in range(bench.rounds):
            browser.open(page, 390)
            loads.append(browser.value("performance.getEntriesByType('navigation')[0].loadEventStart") / 1000)
    print(f"- The page has {page.stat().st_size / 1e6:.1f} MB, and loads in {sorted(loads)[len(loads) // 2]:.2f} s")


CASES = [report]

if __name__ == "__main__":
    write_fleet(Path(sys.argv[1]), *map(int, sys.argv[2:]))
