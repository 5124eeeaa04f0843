"""Taking erased rows out of those that expired days have left in `current_<feed>`."""

from collections import Counter
from datetime import date

from dq_assets.engines.duck import DuckEngine
from dq_assets.ledger.erasures import Erasure
from dq_assets.ledger.records import Decision
from dq_assets.ledger.remnants import Remnant
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.store import Store
from dq_assets.pipeline.erase.search import Search


def found_by_day(engine: DuckEngine, stored: RowFiles, search: Search) -> Counter[date]:
    days = Counter[date]()
    for kept in stored.remnants.kept:
        if rows := [hit.row for hit in search.in_attempt(kept)]:
            found = f"{stored.as_stored(kept)} WHERE _row IN (SELECT unnest({rows}))"
            days.update(dict(engine.rows(f"SELECT _day, count(*) FROM {found} GROUP BY 1")))
    return days


def erase_kept(store: Store, engine: DuckEngine, feed: str, search: Search, erasure: Erasure) -> None:
    """The caller holds the feed's lock. An expired day's counts stay as they are, since it has no rows to count."""
    ledger, stored = store.ledger, store.rows(feed, store.contracts()[feed])
    search.run(engine, stored, stored.remnants.kept)
    if days := found_by_day(engine, stored, search):
        old, new = stored.remnants.of("kept"), list[Remnant]()
        for kept in old:
            rows = [hit.row for hit in search.in_file(kept.file.key)]
            rest = f"FROM {stored.remnants.read([kept])} WHERE _row NOT IN (SELECT unnest({rows}))"
            new += stored.remnants.write(engine, kept.form, kept.contract, rest) if rows else [kept]
        draft, contract = ledger.draft(feed), ledger.last_contracts()[feed]
        for now in draft.among(days):
            day, signature = now.latest.day, (erasure.who, erasure.at, erasure.reason)
            details = {"sheet": None, "erasure": erasure.id, "rows": days[day]}
            draft.partitions[day] = now
            draft.decided.append(
                Decision(feed, day, now.latest.delivery.digest, "erase", *signature, details, contract)
            )
        with ledger.database.writing() as db:
            store.expiries.replace(db, feed, old, new)
            ledger.commit_in(db, draft, "erase", contract)
    store.rows(feed, stored.contract).remnants.delete_unlisted()
