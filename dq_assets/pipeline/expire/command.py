"""The order of an expiry's steps, and finishing one that was cut short."""

import json
import shutil
from contextlib import suppress
from datetime import UTC, date, datetime

import sqlalchemy as sa

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.views import Views
from dq_assets.engines.duck import DuckEngine
from dq_assets.errors import DqError
from dq_assets.ledger import key_index, schema, scrub
from dq_assets.ledger.store import Store
from dq_assets.ledger.sweep import GRACE, sweep_archive, sweep_bundles
from dq_assets.pipeline.expire.outliving import Outliving


def expire(store: Store, engine: DuckEngine, contract: Contract, days: list[date]) -> None:
    """The caller holds the feed's lock, has committed the contract, and calls `finish` afterwards."""
    feed, stored = contract.name, store.rows(contract.name, contract)
    snapshot = store.ledger.snapshot(feed)
    remnants = Outliving(engine, stored, snapshot, days).remnants(store.contracts().values())
    if any(day.toordinal() % key_index.SEGMENT_DAYS == 0 for day in days) or days[-1] in snapshot.between(most=1):
        # The index has plain hashes of expired keys. Making it again reads every day, so that is not done daily.
        for key in store.files.sizes(key_index.folder_of(stored)):
            store.files.delete(key)
    store.expiries.commit(contract, days, stored.remnants.secret, remnants)


def finish(store: Store) -> str | None:
    """Delete the files of expired days. If that fails, it comes back as a message. Hold no lock."""
    try:
        for feed in store.expiries.unfinished():
            _finish(store, feed)
    except DqError as error:
        return f"The files of expired days are not all deleted. {error}"
    return None


def _finish(store: Store, feed: str) -> None:
    contracts, views = store.contracts(), Views(store)
    catch_up(views)
    oldest_reader = views.oldest_reader()
    for name in (name for name, contract in contracts.items() if feed in contract.tables):
        with store.lock(name):
            # A day of that feed may have been reading these rows. It has now been committed.
            pass
    with store.lock(feed):
        if not (left := store.expiries.unfinished().get(feed)):
            return
        sweep_archive(store, feed)
        if any(contract.delivery.member for contract in store.ledger.contracts(feed)):
            with store.lock(".bundles"):
                sweep_bundles(store)
        is_shown = oldest_reader is not None and oldest_reader.timestamp() < left.last
        if is_shown and (datetime.now(UTC) - GRACE).timestamp() < left.first:
            # Every query of a warehouse that is still open would fail.
            return
        _delete_rows(store, feed)
        store.rows(feed, contracts[feed]).remnants.delete_unlisted()
        if left.purge:
            _clear_old_alerts(store, feed)
            scrub.purge(store, f"expiry {feed} {left.last}")
        store.expiries.note_finished(feed)


def _delete_rows(store: Store, feed: str) -> None:
    """The ledger forgets where the files are only when they are gone."""
    files, attempts = schema.row_files.c, schema.attempts.c
    same = (column == attempts[column.name] for column in schema.row_files.primary_key)
    theirs = files.feed == feed, sa.exists().where(*same, attempts.expired)
    with store.ledger.database.reading() as db:
        days: set[date] = set(db.scalars(sa.select(files.day).where(*theirs)))
    # A day may have been run again since.
    since = tuple(f"{day}-{a.number}." for day in days for a in store.ledger.attempts(feed, day) if not a.expired)
    expired = tuple(map(str, days))
    for key in store.files.sizes(f"rows/{store.folder_of(feed)}"):
        if (name := key.rpartition("/")[2]).startswith(expired) and not name.startswith(since):
            store.files.delete(key)
    for day in expired:
        shutil.rmtree(store.folder / "pulls" / feed / day, ignore_errors=True)
    with store.ledger.database.writing() as db:
        db.execute(schema.row_files.delete().where(*theirs))


def _clear_old_alerts(store: Store, feed: str) -> None:
    """Before the ledger was upgraded, alerts.jsonl was written with values."""
    if not ((upgraded := store.ledger.upgraded_at()) and (path := store.folder / "alerts.jsonl").exists()):
        return
    names = {feed, *(contract.name for contract in store.ledger.contracts(feed))}
    days = {str(day) for day, verdict in store.ledger.verdicts(feed).items() if verdict == "expired"}

    def cleared(line: bytes) -> bytes:
        with suppress(ValueError, LookupError, TypeError):
            alert = json.loads(line)
            if (
                alert["feed"] in names
                and alert["day"] in days
                and datetime.fromisoformat(alert["raised_at"]) < upgraded
            ):
                return json.dumps(scrub.expired_alert(alert)).encode() + b"\n"
        return line

    with store.lock(".sending"):
        locations.write_if_changed(path, b"".join(map(cleared, path.read_bytes().splitlines(keepends=True))))
