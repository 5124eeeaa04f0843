"""The floor: parse and write, with no checks."""

import sys

import duckdb

events, _, out = sys.argv[1:]
duckdb.read_csv(events).write_parquet(f"{out}/copy.parquet")
