"""DuckDB and Spark. They compute, and know nothing of contracts or the ledger."""
