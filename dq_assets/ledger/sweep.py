"""Deleting the files that nothing can read any longer. Only an erasure or an expiry sweeps the archive."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from dq_assets.ledger import schema
from dq_assets.ledger.archive import SHARED
from dq_assets.ledger.past import history_start
from dq_assets.ledger.quote_files import QuoteFiles
from dq_assets.ledger.store import Store

# Time for a query, a dbt build or another feed's run that listed the files just before they were superseded.
GRACE = timedelta(hours=24)


def sweep(store: Store, feed: str, oldest_reader: datetime | None) -> None:
    """The caller holds the feed's lock, so a file that the ledger does not know was left by a run that died."""
    ledger, table = store.ledger, schema.row_files.c
    read_since = min(filter(None, [datetime.now(UTC) - GRACE, oldest_reader]))
    if (upgraded := ledger.upgraded_at()) and upgraded > read_since:
        # A warehouse from before the upgrade may be open, and no commit says what it shows.
        return
    shown, needed = ledger.shown_since(feed, ledger.last_commit_at(min(read_since, history_start(store)))), set()
    with ledger.database.writing() as db:
        for day, number, files in db.execute(
            sa.select(table.day, table.number, table.files).where(table.feed == feed)
        ).all():
            if (day, number) in shown:
                needed |= {key for key, *_ in json.loads(str(files))}
            else:
                db.execute(
                    schema.row_files.delete().where(table.feed == feed, table.day == day, table.number == number)
                )
    folder = f"rows/{store.folder_of(feed)}"
    needed |= {QuoteFiles(store.files, folder).key(day, number) for day, number in shown}
    for key in store.files.sizes(folder).keys() - needed:
        store.files.delete(key)


def sweep_archive(store: Store, feed: str) -> None:
    """Delete the feed's archived files that only expired attempts use, or none. The caller holds the feed's lock."""
    _delete_unused(store, store.folder_of(feed), [feed])


def sweep_bundles(store: Store) -> None:
    """The same for the files that feeds share. The caller holds the lock of bundles."""
    _delete_unused(store, SHARED, store.ledger.heads())


def _delete_unused(store: Store, folder: str, feeds: Iterable[str]) -> None:
    if not (keys := store.files.sizes(f"archive/{folder}")):
        return
    attempts = schema.attempts.c
    query = sa.select(attempts.delivery + attempts.tables).where(
        attempts.feed.in_(feeds), attempts.expired == sa.false()
    )
    with store.ledger.database.reading() as db:
        used = set(re.findall(r'"sha256": "(\w+)"', "".join(db.scalars(query))))
    for key in keys:
        if key.rpartition("/")[2] not in used:
            store.files.delete(key)
