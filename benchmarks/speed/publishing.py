"""The cases for `dq publish`. They need the extras `postgres` and `delta`, and start a PostgreSQL of their own."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.speed.timing import Job, compare, race, run
from tests.scale.servers import Servers, postgres

DQ = Path(sys.executable).with_name("dq")
BARE = [sys.executable, Path(__file__).parent / "peers/bare_publish.py"]
KINDS = {"postgres": "PostgreSQL", "delta": "Delta"}


class Places:
    def __init__(self, bench: Any, server: Servers) -> None:
        self.bench, self.server, self.url = bench, server, server.url("postgres")
        os.environ["WAREHOUSE_URL"] = self.url

    def project(self, function: str, days: int, rows: int) -> Path:
        root = self.bench.folder / f"publish-{days}-days-of-{rows}"
        if not (root / "ready").exists():
            shutil.rmtree(root, ignore_errors=True)
            self.bench.make(function, root, days, rows)
            (root / "ready").touch()
        shutil.rmtree(root / "lake", ignore_errors=True)
        return root

    def publishing(self, root: Path, kind: str, before: Any = lambda: None) -> Job:
        def prepare() -> None:
            entry = f"postgres: '${{WAREHOUSE_URL}}', schema: {root.name}" if kind == "postgres" else "delta: lake"
            (root / "dq.yaml").write_text(f"publish: [{{{entry}}}]")
            before()

        return Job([DQ, "--project", root, "publish"], prepare)

    def afresh(self, root: Path, kind: str) -> Job:
        def clear() -> None:
            if kind == "postgres":
                self.server.execute(f'DROP SCHEMA IF EXISTS "{root.name}" CASCADE')
                self.server.execute("CHECKPOINT")
            else:
                shutil.rmtree(root / "lake", ignore_errors=True)

        return self.publishing(root, kind, clear)


@contextmanager
def _places(bench: Any) -> Iterator[Places]:
    with postgres() as (port, control):
        yield Places(bench, Servers(port, control))


def publish_million(bench: Any) -> None:
    import psycopg2

    with _places(bench) as places:
        root, out = places.project("write_history", 10, 100_000), bench.folder / "bare-delta"
        run(places.afresh(root, "postgres"))
        table = f'"{root.name}".accepted_events'
        with psycopg2.connect(places.url) as connection, connection.cursor() as cursor:
            cursor.execute(f"CREATE TABLE bare (LIKE {table})")
            for layout in ("csv", "binary"):
                with (root / f"rows.{layout}").open("wb") as file:
                    cursor.copy_expert(f"COPY {table} TO STDOUT (FORMAT {layout})", file)
        run(Job([DQ, "--project", root, "sql", f"COPY accepted_events TO '{root / 'rows.parquet'}'"]))

        def empty() -> None:
            places.server.execute("TRUNCATE bare")
            places.server.execute("CHECKPOINT")

        def copy(layout: str) -> Job:
            return Job([*BARE, "postgres", places.url, layout, root / f"rows.{layout}"], empty)

        write = Job([*BARE, "delta", out, root / "rows.parquet"], lambda: shutil.rmtree(out, ignore_errors=True))
        floors = {
            "postgres": (
                Job([*BARE, "postgres", places.url, "csv"]),
                {"COPY, CSV": copy("csv"), "COPY, binary": copy("binary")},
            ),
            "delta": (Job([*BARE, "delta", out]), {"write_deltalake": write}),
        }
        for kind, (start, bare) in floors.items():
            jobs = {"dq publish": places.afresh(root, kind), "dq publish, nothing new": places.publishing(root, kind)}
            jobs |= {"The bare script, with no rows": start, **bare}
            costs = race(f"1 million rows to {KINDS[kind]}", jobs, bench.rounds + 2)
            ours, idle, starting, *_ = (cost.seconds for cost in costs.values())
            for name in bare:
                compare(f"Time, over {name}", ours / costs[name].seconds, 1.3)
                compare(
                    "The same, with each one's start taken off", (ours - idle) / (costs[name].seconds - starting), 1.3
                )


def publish_ten_million(bench: Any) -> None:
    with _places(bench) as places:
        root = places.project("write_history", 10, 1_000_000)
        costs = race(
            "dq publish of 10 million rows", {name: places.afresh(root, kind) for kind, name in KINDS.items()}, 1
        )
        for name, cost in costs.items():
            compare(f"Peak GB, {name}", cost.gigabytes, 1)


def publish_history(bench: Any) -> None:
    with _places(bench) as places:
        roots = {days: places.project("write_small_days", days, 200) for days in (30, 1_000)}
        for kind, name in KINDS.items():
            jobs = {}
            for days, root in roots.items():
                run(places.afresh(root, kind))
                jobs[f"after {days:,} days"] = places.publishing(
                    root, kind, lambda root=root: bench.make("write_small_days", root, 1, 200)
                )
            short, long = race(f"dq publish of one day to {name}", jobs, bench.rounds + 2).values()
            compare("After 1,000 days, over after 30", long.seconds / short.seconds, 1.1)


CASES = (publish_million, publish_ten_million, publish_history)
