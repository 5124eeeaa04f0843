"""Feeds for the tests of authoring, which share nothing with the example."""

import json
import subprocess
import sys
from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random

import pytest

SHARED = Path(__file__).parents[3] / "shared" / "data"
FIRST = date(2026, 3, 2)


def shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"../shared/data/{name} is absent")
    return SHARED / name


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def dq(folder, *arguments):
    command = [sys.executable, "-m", "dq_assets", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def parcels(number, rows=200):
    """One day of a courier's scans, in office hours. A fifth of them come from the depot `west`."""
    random, midnight = Random(number), datetime.combine(FIRST + timedelta(number), datetime.min.time())
    records = []
    for index in range(rows):
        scanned = midnight + timedelta(hours=random.triangular(7, 17))
        records.append(
            {
                "parcel_id": f"P{number:02}{index:04}",
                "customer_id": f"C{random.randrange(100):03}",
                "depot": ["north", "north", "south", "south", "west"][index % 5],
                "service": random.choice(["standard", "express"]),
                "weight": f"{random.uniform(1, 9):.2f}",
                "scanned_at": scanned.isoformat(timespec="seconds"),
                "loaded_at": (scanned + timedelta(minutes=random.randrange(5, 15))).isoformat(timespec="seconds"),
            }
        )
    return records


def as_csv(records, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in [records[0], *(record.values() for record in records)])


def as_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def snapshot(folder):
    """Every file's bytes. SQLite's shared-memory files and the locks hold no state."""
    kept = (p for p in folder.rglob("*") if p.is_file() and "locks" not in p.parts)
    return {path: path.read_bytes() for path in kept if not path.name.endswith(("-shm", "-wal"))}


def orders(number, rows=40):
    """One day of a shop's orders. Asking for fewer rows gives the first of them."""
    random, day = Random(number), FIRST + timedelta(number)
    return [
        {
            "order_id": str(10_000 + 1_000 * number + index),
            "customer": f"C{random.randrange(30)}",
            "status": random.choice(["new", "paid"]),
            "units": str(random.randrange(1, 5)),
            "price": f"{random.uniform(1, 90):.2f}",
            "ordered_at": f"{day} {random.randrange(8, 20):02}:{random.randrange(60):02}:00",
        }
        for index in range(rows)
    ]
