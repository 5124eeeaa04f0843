"""Seeded files of events: 0.8% of rows come twice, and about 1% break a rule."""

import gzip
import json
import random
import sys
from dataclasses import replace
from datetime import date, timedelta
from itertools import cycle, islice
from pathlib import Path

import duckdb

FIRST_DAY = date(2025, 1, 1)
LAYOUTS = {"csv": "FORMAT csv", "quoted.csv": "FORMAT csv, FORCE_QUOTE *", "jsonl": "FORMAT json"}
LAYOUTS["parquet"] = "FORMAT parquet, COMPRESSION zstd"


def write_events(path: Path, rows: int, layout: str = "csv", offset: int = 0) -> None:
    def share(salt: int) -> str:
        return f"(md5_number_lower(id || '{salt}') % 1000)"

    def stamp(delay: str) -> str:
        moment = f"TIMESTAMP '{FIRST_DAY}' + to_days({offset}) + to_seconds(n * 86000 // {rows} + {delay})"
        return f"timezone('UTC', {moment})" if layout == "parquet" else f"strftime({moment}, '%Y-%m-%dT%H:%M:%SZ')"

    draft = path.with_name(f".{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.connect().execute(f"""
        SET enable_progress_bar = false;
        COPY (
            SELECT id::UUID::VARCHAR AS event_id,
                CASE WHEN luck >= 3 THEN printf('acct-%04d', if(luck < 6, 9999, pick % 500)) END AS account_id,
                if(luck = 6, 'refund', ['login', 'page_view', 'purchase'][1 + pick % 3]) AS event_type,
                ['web', 'ios', 'android'][1 + pick // 3 % 3] AS platform,
                CASE WHEN luck = 7 THEN -1 WHEN pick % 3 = 2 AND luck <> 8 THEN pick / 4 END AS value,
                {stamp("if(luck = 9, 300, 0)")} AS occurred_at, {stamp("pick % 90")} AS received_at
            FROM (
                SELECT *, {share(1)}::INTEGER AS luck, {share(2)}::INTEGER AS pick
                FROM (SELECT range - if(range % 125 = 124, 50, 0) AS n, md5('{offset}/' || n) AS id FROM range({rows}))
            )
        ) TO '{draft}' ({LAYOUTS[layout]})
    """)
    draft.replace(path)


def write_damaged(path: Path, plain: str) -> None:
    """The same file with a time in another spelling, and a line that has lost its last fields."""
    with Path(plain).open("rb") as source, path.open("wb") as target:
        lines = [source.readline() for _ in range(500_000)]
        lines[300_000] = lines[300_000].rpartition(b",")[0] + b",1 Jan 2025 23:00\n"
        lines[400_000] = lines[400_000][:50] + b"\n"
        target.writelines([*lines, *source])


def write_retail(path: Path, folder: str, rows: int) -> None:
    days = [gzip.decompress(day.read_bytes()).splitlines(keepends=True) for day in sorted(Path(folder).glob("*.gz"))]
    with path.open("wb") as target:
        target.write(days[0][0])
        target.writelines(islice(cycle(line for day in days for line in day[1:]), rows))


def write_retail_contract(path: Path) -> None:
    path.write_text("""
        name: retail
        columns:
          InvoiceNo: {type: string, nullable: false}
          StockCode: {type: string, nullable: false}
          Description: {type: string, nullable: false}
          Quantity: {type: integer, nullable: false, min: -5000}
          InvoiceDate: {type: datetime, nullable: false}
          UnitPrice: {type: number, nullable: false, min: 0}
          CustomerID: number
          Country: {type: string, nullable: false}
    """)


def write_large_cells(path: Path, rows: int) -> None:
    with path.open("w") as target:
        target.write("id,text\n")
        target.writelines(f"{row},{random.Random(row).randbytes(500_000).hex()}\n" for row in range(rows))


def land_in_parts(root: Path, rows: int, files: int) -> None:
    write_events(whole := root / "whole.csv", rows)
    header, *lines = whole.read_text().splitlines(keepends=True)
    (folder := root / f"landing/events/{FIRST_DAY}").mkdir(parents=True)
    size, names = rows // files, [f"part-{number:04}.csv" for number in range(files)]
    for number, name in enumerate(names):
        (folder / name).write_text(header + "".join(lines[number * size : (number + 1) * size]))
    listed = [{"name": name, "rows": size} for name in names]
    (root / f"manifests/events/{FIRST_DAY}.json").write_text(json.dumps({"files": listed}))


def start_project(root: Path) -> None:
    """The example's contract and accounts, with no first day."""
    for folder in ("contracts", "references", "manifests/events"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    contract = (Path(__file__).parents[2] / "contracts/events.yml").read_text().splitlines(keepends=True)
    kept = (line for line in contract if not line.startswith(("  start:", "  end:")))
    (root / "contracts/events.yml").write_text("".join(kept))
    (root / "references/accounts.csv").write_text("account_id\n" + "".join(f"acct-{n:04}\n" for n in range(500)))


def land(root: Path, offset: int, rows: int) -> None:
    day = FIRST_DAY + timedelta(days=offset)
    write_events(root / f"landing/events/{day}/part-0.csv", rows, offset=offset)
    (root / f"manifests/events/{day}.json").write_text(json.dumps({"files": [{"name": "part-0.csv", "rows": rows}]}))


def write_history(root: Path, days: int, rows: int) -> None:
    """Gate that many days, and leave one more landed. The files stay, as a producer's would."""
    from dq_assets.pipeline.gate import open_gate
    from dq_assets.project import Project

    start_project(root)
    for offset in range(days):
        land(root, offset, rows)
    with open_gate(Project.load(root), "events") as gate:
        for day in gate.pending():
            gate.run(day)


def write_versions(root: Path, key_type: str, days: int, rows: int) -> None:
    """Gate a feed of updates, in which each order has four versions and one in twenty ends deleted."""
    from dq_assets.pipeline.gate import open_gate
    from dq_assets.project import Project

    (root / "contracts").mkdir(parents=True)
    (root / "contracts/orders.yml").write_text(f"""
        name: orders
        delivery: {{files: "{{day}}.parquet", manifest: none}}
        columns: {{order_id: {key_type}, status: string, total: "decimal(12,2)", note: string, updated_at: datetime}}
        updates: {{key: order_id, version: updated_at, deleted: "status = 'deleted'"}}
        on_failure: {{status.values: ignore, repeated: ignore}}
    """)
    orders = days * rows // 4
    for offset in range(days):
        day = FIRST_DAY + timedelta(days=offset)
        duckdb.connect().execute(f"""
            SET enable_progress_bar = false;
            COPY (
                SELECT {"md5(n::VARCHAR)" if key_type == "string" else "n"} AS order_id,
                    if(step = 3 AND n % 20 = 0, 'deleted', ['new', 'paid', 'packed', 'sent'][step + 1]) AS status,
                    (n % 9973 / 100)::DECIMAL(12, 2) AS total, 'note ' || n % 1000 AS note,
                    TIMESTAMP '{day}' + to_seconds(range % {rows} * 86000 // {rows}) AS updated_at
                FROM (SELECT range, range * 7919 % {orders} AS n, range // {orders} AS step
                    FROM range({offset * rows}, {(offset + 1) * rows}))
            ) TO '{root / f"{day}.parquet"}'
        """)
    with open_gate(Project.load(root), "orders") as gate:
        for day in gate.pending():
            assert gate.run(day).published == rows


def write_small_days(root: Path, days: int, rows: int) -> None:
    """Commit that many more days. Only the first goes through the gate and the rest copy it, which saves minutes."""
    from dq_assets.pipeline.gate import open_gate
    from dq_assets.project import Project

    if not root.exists():
        write_history(root, 1, rows)
        days -= 1
    with open_gate(Project.load(root), "events") as gate:
        ledger, stored = gate.store.ledger, gate.store.rows("events", gate.contract)
        first, *later = ledger.snapshot("events").published()
        for offset in range(len(later) + 1, len(later) + 1 + days):
            day, draft = FIRST_DAY + timedelta(days=offset), ledger.draft("events")
            moved = f"(SELECT * REPLACE (DATE '{day}' AS _day) FROM {stored.as_stored(first)})"
            draft.add(stored.write(gate.engine, replace(first, day=day), lambda rows: rows, moved), [])
            ledger.commit(draft, "run", gate.contract)


def write_people(root: Path, days: int, rows: int) -> None:
    """Gate that many days of purchases. Each customer buys once in thirty days."""
    from dq_assets.pipeline.gate import open_gate
    from dq_assets.project import Project

    (root / "contracts").mkdir(parents=True)
    (root / "contracts/purchases.yml").write_text("""
        name: purchases
        delivery: {files: "{day}.csv", manifest: none}
        columns: {id: integer, email: string, country: string, amount: "decimal(9,2)"}
        on_failure: {repeated: ignore, email.values: ignore, id.values: ignore}
    """)
    with open_gate(Project.load(root), "purchases") as gate, duckdb.connect() as connection:
        for offset in range(days):
            path = root / f"{FIRST_DAY + timedelta(days=offset)}.csv"
            connection.execute(f"""
                COPY (
                    SELECT range AS id, left(md5((range % {30 * rows})::VARCHAR), 12) || '@example.com' AS email,
                        ['DE', 'FR', 'NL'][1 + range % 3] AS country,
                        (hash(range) % 9973 / 100)::DECIMAL(9, 2) AS amount
                    FROM range({offset * rows}, {(offset + 1) * rows})
                ) TO '{path}'
            """)
            assert gate.run(date.fromisoformat(path.stem)).published == rows
            path.unlink()


if __name__ == "__main__":
    # In a process of its own, because a child's peak memory starts from its parent's.
    function, path, *arguments = sys.argv[1:]
    globals()[function](Path(path), *(int(text) if text.isdigit() else text for text in arguments))
