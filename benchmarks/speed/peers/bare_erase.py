"""Scan a column for a person, and write those days again without them, as Parquet and CSV: PROJECT VALUE_FILE."""

import json
import sqlite3
import sys
import tempfile
from pathlib import Path

import duckdb

state, email = Path(sys.argv[1], ".dq"), Path(sys.argv[2]).read_text()
rows = f"read_parquet('{state}/rows/purchases/*.parquet', filename = true)"
found = duckdb.execute(f"SELECT DISTINCT filename FROM {rows} WHERE email = ?", [email]).fetchall()
assert len(found) == 13
deliveries = dict(sqlite3.connect(state / "ledger.sqlite").execute("SELECT day, delivery FROM attempts"))
with tempfile.TemporaryDirectory(dir=state / "tmp") as folder:
    for (path,) in found:
        options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"
        duckdb.execute(f"COPY (FROM '{path}' WHERE email <> '{email}') TO '{folder}/rows' ({options})")
        (file,) = json.loads(deliveries[Path(path).name[:10]])["files"]
        lines = (state / "archive/purchases" / file["sha256"]).read_bytes().splitlines(keepends=True)
        Path(folder, "file").write_bytes(b"".join(line for line in lines if email.encode() not in line))
