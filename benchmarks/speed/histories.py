"""Projects with years of tiny days, or with many feeds, made in a minute.

A project's first days go through `dq run`. The rest are copies of those with other dates and keys, in every place
where a real day leaves something: the landing folder, the archive, the rows, the ledger, the alerts and Dagster.
"""

import hashlib
import re
import sqlite3
import sys
import uuid
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from benchmarks.speed import data
from dq_assets.defs import local
from dq_assets.engines import sql
from dq_assets.ledger.files import sha256_of
from dq_assets.ledger.key_index import KeyIndex
from dq_assets.ledger.records import Archived, Attempt, Delivery, RowFile
from dq_assets.ledger.snapshot import Draft
from dq_assets.pipeline.gate import Gate, open_gate
from dq_assets.project import Project
from dq_assets.rows import columns

ROWS = 100
REAL_DAYS = 14
# The history ends this long before today, which leaves days to add.
SPARE_DAYS = 20


def first_offset(days: int) -> int:
    return (datetime.now(UTC).date() - data.FIRST_DAY).days - SPARE_DAYS - days


def run(root: Path) -> None:
    project = Project.load(root)
    local.run(project, list(project.feeds), None, lambda text: None).raise_mistakes()


def write_days(root: Path, days: int) -> None:
    data.start_project(root)
    first = first_offset(days)
    for offset in range(first, first + REAL_DAYS):
        data.land(root, offset, ROWS)
        # The last has a run to itself, as a day does that is judged when it comes.
        if offset >= first + REAL_DAYS - 2:
            run(root)
    with open_gate(Project.load(root), "events") as gate:
        real = gate.store.ledger.snapshot("events").published()
        copies = {real[0].day + timedelta(days=n): real[n % REAL_DAYS] for n in range(REAL_DAYS, days)}
        _commit(gate, copies, {day: _deliver(root, real, day) for day, real in copies.items()}, _rows(gate, copies))
    _alerts(root, copies)
    _dagster(root, copies)
    run(root)


def write_feeds(root: Path, feeds: int) -> None:
    """That many feeds like the example's, each with one day landed and none judged."""
    data.start_project(root)
    data.land(root, offset := first_offset(0) + SPARE_DAYS - 1, ROWS)
    day, contract = data.FIRST_DAY + timedelta(days=offset), (root / "contracts/events.yml").read_text()
    for name in (f"events_{number}" for number in range(1, feeds)):
        (root / f"contracts/{name}.yml").write_text(contract.replace("name: events", f"name: {name}"))
        for path in ("landing/{}/{}/part-0.csv", "manifests/{}/{}.json"):
            (copy := root / path.format(name, day)).parent.mkdir(parents=True)
            copy.write_bytes((root / path.format("events", day)).read_bytes())


def _deliver(root: Path, real: Attempt, day: date) -> Delivery:
    text = (root / f"landing/events/{real.day}/part-0.csv").read_text().replace(str(real.day), str(day))
    files = {
        f"landing/events/{day}/part-0.csv": re.sub(r"(?m)^\w{8}-", f"{day:%Y%m%d}-", text).encode(),
        f"manifests/events/{day}.json": (root / f"manifests/events/{real.day}.json").read_bytes(),
    }
    (root / f"landing/events/{day}").mkdir()
    archived = []
    for name, content in files.items():
        archived.append(Archived(Path(name).name, hashlib.sha256(content).hexdigest()))
        for path in (root / name, root / ".dq/archive/events" / archived[-1].sha256):
            path.write_bytes(content)
    return Delivery((archived[0],), archived[1])


def _rows(gate: Gate, copies: dict[date, Attempt]) -> dict[date, list[RowFile]]:
    state, connection, written = gate.store.folder, gate.engine.local.connection, {day: [] for day in copies}
    for real in {real.day: real for real in copies.values()}.values():
        days = [day for day in copies if copies[day] is real]
        times = ", ".join(f"{name} + to_days(copy - _day) AS {name}" for name in ("occurred_at", "received_at"))
        for file in real.files:
            moved = f"""
                SELECT * REPLACE (copy AS _day, strftime(copy, '%Y%m%d') || event_id[9:] AS event_id, {times})
                FROM {sql.parquet([state / file.key])}, unnest({sql.days(days)}) AS days(copy)"""
            folder = gate.engine.local.folder()
            connection.execute(f"""
                COPY (SELECT * REPLACE ({columns.key_digest(gate.contract)} AS _key) FROM ({moved}) ORDER BY copy, _row)
                TO {sql.text(str(folder))} (FORMAT parquet, COMPRESSION zstd,
                    WRITE_BLOOM_FILTER false, PARTITION_BY copy)
            """)
            for day in days:
                (path,), key = folder.glob(f"copy={day}/*"), file.key.replace(str(real.day), str(day))
                written[day].append(RowFile(key, path.stat().st_size, sha256_of(path)))
                path.replace(state / key)
        if (quotes := state / f"rows/events/{real.day}-1.quotes.json").exists():
            for day in days:
                quotes.with_name(f"{day}-1.quotes.json").write_bytes(quotes.read_bytes())
    return written


def _commit(
    gate: Gate, copies: dict[date, Attempt], deliveries: dict[date, Delivery], files: dict[date, list[RowFile]]
) -> None:
    ledger, stored = gate.store.ledger, gate.store.rows("events", gate.contract)
    findings = {real.day: ledger.findings(real) for real in list(copies.values())[:REAL_DAYS]}
    head = ledger.snapshot("events").commit
    for day, real in copies.items():
        draft = Draft(ledger, "events", head)
        draft.add(replace(real, day=day, delivery=deliveries[day], files=tuple(files[day])), findings[real.day])
        head = ledger.commit(draft, "run", gate.contract)
        if head % 32 == 0:
            KeyIndex(stored, ledger.snapshot("events"), True).extend(gate.engine.local)
    for follower in set(ledger.followers()) - {"views"}:
        ledger.advance(follower, {"events": head})


def _copy(db: sqlite3.Connection, table: str, key: str, rows: list[sqlite3.Row], words: dict[str, str]) -> None:
    """Insert rows again under a new key, with some words replaced."""
    for row in rows:
        values = {name: row[name] for name in row.keys() if name != key}  # noqa: SIM118
        for old, new in words.items():
            values = {name: v.replace(old, new) if isinstance(v, str) else v for name, v in values.items()}
        names, marks = ", ".join(map(sql.name, values)), ", ".join("?" * len(values))
        db.execute(f"INSERT INTO {table} ({names}) VALUES ({marks})", list(values.values()))


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path)
    db.row_factory = sqlite3.Row
    return db


def _alerts(root: Path, copies: dict[date, Attempt]) -> None:
    with closing(_connect(root / ".dq/ledger.sqlite")) as db, db, (root / ".dq/alerts.jsonl").open("a") as log:
        db.execute("DELETE FROM alerts WHERE event = 'delivery_missing'")
        db.execute("DELETE FROM sendings WHERE alert NOT IN (SELECT number FROM alerts)")
        raised, (sending,) = db.execute("SELECT * FROM alerts").fetchall(), db.execute("SELECT * FROM sendings LIMIT 1")
        for day, real in copies.items():
            for alert in (alert for alert in raised if alert["day"] == str(real.day)):
                _copy(db, "alerts", "number", [alert], {str(real.day): str(day), alert["id"]: uuid.uuid4().hex})
                db.execute("INSERT INTO sendings VALUES (last_insert_rowid(), ?, ?, ?, ?)", sending[1:])
                log.write(alert["safe_body"].replace(str(real.day), str(day)) + "\n")


def _dagster(root: Path, copies: dict[date, Attempt]) -> None:
    """Each copied day gets all that the last real day's run left."""
    history, last = root / ".dq/dagster/history", min(copies) - timedelta(days=1)
    with closing(_connect(history / "event_log.db")) as events, closing(_connect(history / "runs.db")) as runs:
        ((run_id,),) = runs.execute("SELECT run_id FROM runs ORDER BY id DESC LIMIT 1")
        for db, tables in [(runs, ["runs", "run_tags"]), (events, ["event_logs", "asset_check_executions"])]:
            left = {
                table: db.execute(f"SELECT * FROM {table} WHERE run_id = ?", [run_id]).fetchall() for table in tables
            }
            with db:
                for day in copies:
                    words = {str(last): str(day), run_id: str(uuid.uuid5(uuid.UUID(run_id), str(day)))}
                    for table, rows in left.items():
                        _copy(db, table, "id", rows, words)
        with events:
            events.execute("UPDATE asset_keys SET cached_status_data = NULL")


if __name__ == "__main__":
    function, path, number = sys.argv[1:]
    globals()[function](Path(path), int(number))
