"""The order of an erasure's steps, and finishing one that was cut short."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from dq_assets.destinations.destination import catch_up
from dq_assets.destinations.views import Views
from dq_assets.errors import DqError, storable
from dq_assets.findings import plural
from dq_assets.ledger import scrub
from dq_assets.ledger.database import SQLITE_FILE
from dq_assets.ledger.erasures import Erasure
from dq_assets.ledger.store import Store
from dq_assets.ledger.sweep import sweep_archive, sweep_bundles
from dq_assets.pipeline.erase import archived_files, outdated, unspared
from dq_assets.pipeline.erase.kept_rows import erase_kept
from dq_assets.pipeline.erase.plan import Taken, plan, plan_keys
from dq_assets.pipeline.erase.search import Search
from dq_assets.pipeline.erase.stored_rows import erase_rows
from dq_assets.pipeline.signature import signed
from dq_assets.rows.erased import Erased

LOCK = ".erasures"
Progress = Callable[[str], None]


@dataclass(frozen=True)
class Outcome:
    taken: list[Taken]
    # A sentence for each place in the project that still has a value.
    remains: list[str]


def erase(
    store: Store,
    matches: Mapping[str, Sequence[str]],
    reason: str,
    feed: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    who: str | None = None,
    progress: Progress = lambda text: None,
) -> Outcome:
    """Erase the rows that have one of these values in its column. Destinations, dbt and Dagster follow afterwards."""
    name, reason = signed(who, reason)
    if not dry_run:
        store.require_writable()
        if store.erasures.is_unfinished():
            finish(store)
    with store.lock(LOCK):
        if not dry_run:
            _finish(store, None, progress)
        progress("Searching the stored rows")
        with store.engine() as engine, store.blaming_damage():
            planned = plan(store, engine, feed, matches)
        erased = planned.search.erased
        remains = [*planned.remains, *_in_project(store, erased)]
        if dry_run:
            return Outcome(planned.taken, remains)
        for large in (taken for taken in planned.taken if taken.is_large and not force):
            raise DqError(
                f"That would erase {large.rows:,} of the {plural(large.of, 'row')} of {large.feed}, and cannot be "
                "undone. Nothing was changed. Look at it with --dry-run, and add --force if it is meant."
            )
        reason = store.erasures.values().scrub(reason)
        for value in (value for values in matches.values() for value in values):
            reason = replace(erased, marks=list(erased.text_marks("", value, 1))).scrub(reason)
        values, rows = sum(map(len, matches.values())), sum(taken.rows for taken in planned.taken)
        asked = Erasure(
            feed or "", name, datetime.now(UTC), reason, list(map(storable, matches)), values, rows, remains
        )
        store.erasures.record(asked, erased)
        _finish(store, planned.search, progress)
        remains = store.erasures.all()[-1].remains
        return Outcome(planned.taken, [*remains, *_erase_keys(store, force, progress)])


def finish(store: Store) -> str | None:
    """Finish what a killed command left of an erasure. If that fails, it comes back as a message. Hold no lock."""
    try:
        with store.lock(LOCK):
            _finish(store, None, lambda text: None)
            refusals = _erase_keys(store, False, lambda text: None)
        for feed in {file.feed for file in store.erasures.due()}:
            with store.lock(feed), store.bundle_lock(feed):
                archived_files.rewrite_due(store, feed)
    except DqError as error:
        refusals = [str(error)]
    return f"An erasure is not finished. {' '.join(refusals)}" if refusals else None


def _erase_keys(store: Store, force: bool, progress: Progress) -> list[str]:
    """Erase the keys whose newest version has come with an erased value. It gives a message where they are too many."""
    refusals = []
    for feed in store.erasures.keys_due():
        search, contract = None, store.contracts().get(feed)
        with store.lock(feed), store.blaming_damage(), store.engine() as engine:
            keys = outdated.keys_to_erase(store, engine, feed) if contract else Erased()
            if contract and contract.updates and keys.plain:
                planned, count = plan_keys(store, engine, feed, keys), plural(len(keys.plain), "key")
                (taken,), search = planned.taken, planned.search
                if taken.is_large and not force:
                    refusals.append(
                        f"The newest versions of {count} of {feed} have an erased value, and current_{feed} shows "
                        f"earlier ones. Erasing those would take {taken.rows:,} of {plural(taken.of, 'row')}. If that "
                        "is meant, run the same `dq erase` again with --force. If not, withdraw the day that brought "
                        "the value."
                    )
                    continue
                reason, now = f"The newest version of {count} came with an erased value.", datetime.now(UTC)
                asked = Erasure(feed, "dq", now, reason, contract.updates.key, len(keys.plain), taken.rows)
                store.erasures.record(asked, search.erased)
            store.erasures.remember(keys.marks)
            outdated.settle(store, feed, keys.marks)
        _finish(store, search, progress)
    return refusals


def _finish(store: Store, search: Search | None, progress: Progress) -> None:
    erasure = next((erasure for erasure in store.erasures.all() if not erasure.finished), None)
    if not erasure:
        return
    search, remains = search or Search(store.erasures.values()), list(erasure.remains)
    feeds = [feed for feed in store.contracts() if erasure.feed in ("", feed)]
    with store.blaming_damage(), store.engine() as engine:
        unspared.note(store, engine, search.erased)
    for feed in feeds:
        progress(f"Erasing from the rows of {feed}")
        with store.lock(feed), store.blaming_damage(), store.engine() as engine:
            erase_rows(store, engine, feed, search, erasure)
            erase_kept(store, engine, feed, search, erasure)
    # By now every feed has said which records of a bundle go.
    for feed in feeds:
        progress(f"Erasing from the archive of {feed}")
        with store.lock(feed), store.bundle_lock(feed), store.engine() as engine:
            remains += archived_files.rewrite_due(store, feed, search.erased)
            remains += archived_files.rewrite_tables(store, engine, feed, search.erased)
            # A run may have archived files and never judged them.
            sweep_archive(store, feed)
            # A pull that was cut short starts again from its first page.
            shutil.rmtree(store.folder / "pulls" / feed, ignore_errors=True)
    with store.lock(".bundles"):
        sweep_bundles(store)
    progress("Clearing the ledger")
    # People may have typed the values of earlier erasures again since.
    in_use = [contract.digest for contract in store.project.feeds.values()]
    remains += scrub.scrub(store.ledger.database, store.erasures.values(), in_use)
    remains += scrub.purge(store, f"erasure {erasure.id}")
    views, began = Views(store), datetime.now(UTC)
    if error := catch_up(views, force=True):
        raise DqError(error)
    if (oldest := views.oldest_reader()) and oldest < began:
        remains.append("A program still has an earlier warehouse.duckdb open. Close it, and run `dq status`.")
    store.erasures.update(replace(erasure, finished=True, remains=list(dict.fromkeys(remains))))


def _in_project(store: Store, erased: Erased) -> list[str]:
    """The user's own files are theirs to change."""
    remains = [
        f"contracts/{path.name} has a value. Remove it there, and run the erasure again."
        for path in store.project.paths.values()
        if erased.is_in(path.read_text(errors="replace"))
    ]
    if store.ledger.database.shared and (store.folder / SQLITE_FILE).exists():
        remains.append(f"{SQLITE_FILE} is left from before the move to PostgreSQL, and may have values. Delete it.")
    return remains
