"""Deleting row files that nothing can read any longer. The archive is never swept."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from dq_assets.store import schema
from dq_assets.store.files import Files
from dq_assets.store.ledger import Ledger

# Time for a query, a dbt build or another feed's run that listed the files just before they were superseded.
GRACE = timedelta(hours=24)


def sweep(ledger: Ledger, files: Files, feed: str, oldest_reader: datetime | None) -> None:
    """The caller holds the feed's lock, so a file that the ledger does not know was left by a run that died."""
    cutoff = min(filter(None, [datetime.now(UTC) - GRACE, oldest_reader]))
    retired = schema.retired.c
    with ledger.database.writing() as db:
        db.execute(schema.retired.delete().where(retired.feed == feed, retired.at < cutoff.isoformat()))
        needed: set[str] = set(db.scalars(sa.select(retired.rows).where(retired.feed == feed)))
    live = {key for attempt in ledger.state(feed).live for key in attempt.file_keys}
    for key in files.keys(f"rows/{feed}"):
        if key not in live and key.partition(".")[0] not in needed:
            files.delete(key)
