"""`engine: spark`: what the driver asks of a cluster, and the tasks that run DuckDB on its executors."""
