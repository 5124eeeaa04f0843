"""DuckDB and Spark: their connections, quoting, and the SQL that reads delivered text."""
