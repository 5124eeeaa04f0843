"""The floor: parse and write, with no checks."""

import sys

import duckdb

events, _, out = sys.argv[1:]
options = "COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 2048"
duckdb.execute(f"COPY (FROM read_csv('{events}')) TO '{out}/copy.parquet' ({options})")
