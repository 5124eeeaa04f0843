"""The only writer of lasting data: the archive, Parquet rows, the ledger and the views."""

from dq_assets.store.store import Store

__all__ = ["Store"]
