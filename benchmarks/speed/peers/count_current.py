"""Count a feed's current rows through its view, or by hand from the same files: PROJECT WAY EXPECTED."""

import sys

import duckdb

root, way, expected = sys.argv[1:]
files = f"read_parquet('{root}/.dq/rows/orders/*.accepted-*.parquet')"
newest = "row_number() OVER (PARTITION BY order_id ORDER BY updated_at DESC) = 1"
rows = {
    "view": "current_orders",
    "arg_max": f"(SELECT 1 FROM {files} GROUP BY order_id HAVING NOT arg_max(status = 'deleted', updated_at))",
    "window": f"(SELECT status FROM {files} QUALIFY {newest}) WHERE status <> 'deleted'",
}[way]
connection = duckdb.connect(f"{root}/.dq/warehouse.duckdb", read_only=True, config={"memory_limit": "2GB"})
assert connection.sql(f"SELECT count(*) FROM {rows}").fetchall() == [(int(expected),)]
