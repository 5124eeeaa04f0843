"""The only writer of lasting data: the archive, Parquet rows, the ledger and the views."""
