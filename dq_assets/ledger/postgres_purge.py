"""Taking deleted rows out of PostgreSQL's files: its tables, their TOAST and indexes, and the planner's statistics."""

import json
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from dq_assets.errors import DqError

if TYPE_CHECKING:
    from dq_assets.ledger.store import Store

WAIT_SECONDS = 5
_STATISTICS = ["pg_catalog.pg_statistic", "pg_catalog.pg_statistic_ext_data"]
# Whether every snapshot that VACUUM respects began after a transaction.
_UNSEEN = """
    SELECT txid_snapshot_xmin(txid_current_snapshot()) > {0} AND NOT EXISTS (
        SELECT FROM (
            SELECT backend_xmin FROM pg_stat_activity
            WHERE pid <> pg_backend_pid() AND (datname = current_database() OR datname IS NULL)
            UNION ALL SELECT unnest(ARRAY[xmin, catalog_xmin]) FROM pg_replication_slots
        ) AS snapshots (oldest) WHERE age(oldest) >= age(mod({0}, 4294967296)::text::xid)
    )
"""
# Runs one statement outside any transaction, and waits only so long for a lock.
Run = Callable[[str], Sequence[Any]]


def purge(run: Run, tables: Sequence[int], store: "Store", follower: str, occasion: str = "") -> list[str]:
    """Write some tables anew, by their oids. It gives a sentence for each thing that this user has no right to do.

    A mark keeps its progress, so a later try waits for no newer reader, and writes no table twice. It is for
    the last finished erasure, unless it is given another `occasion`.
    """
    mark, erasure, names = f"purge:{follower}", occasion or store.erasures.last(), _names(run, tables)
    state = json.loads(store.ledger.mark(mark) or "{}")
    if state.get("erasure") != erasure or state["after"] > _one(run, "SELECT txid_current()"):
        remains = [sentence for oid, name in names.items() for sentence in _analyze(run, oid, name)]
        state = {"erasure": erasure, "after": _one(run, "SELECT txid_current()"), "done": [], "remains": remains}
        store.ledger.set_mark(mark, json.dumps(state))
    deadline = time.monotonic() + WAIT_SECONDS
    # VACUUM would copy the deleted rows that such a transaction can see, and say nothing.
    while not _one(run, _UNSEEN.format(state["after"])):
        if time.monotonic() > deadline:
            raise DqError(
                "PostgreSQL keeps the erased rows in its files for a transaction or a replication slot that began "
                "before they were deleted. They go once that has ended."
            )
        time.sleep(0.1)
    catalogs = [_one(run, f"SELECT '{name}'::regclass::oid") for name in _STATISTICS]
    for oid, name in (names | _names(run, catalogs)).items():
        if oid not in state["done"]:
            before = _one(run, file := f"SELECT pg_relation_filenode({oid})")
            run(f"VACUUM FULL {name}")
            # Without the right to, VACUUM only warns.
            if before and before == _one(run, file):
                state["remains"].append(f"Deleted rows in the files of {name}. Have its owner run VACUUM FULL on it.")
            state["done"].append(oid)
            store.ledger.set_mark(mark, json.dumps(state))
    return list(state["remains"])


def _analyze(run: Run, oid: int, name: str) -> list[str]:
    """The statistics quote values. ANALYZE would keep those of an empty table, so that is lent a row of nulls."""
    run(f"ANALYZE {name}")
    quoting = f"""
        SELECT FROM pg_stats JOIN pg_class c ON (c.oid, relname) = ({oid}, tablename)
        WHERE relnamespace = quote_ident(schemaname)::regnamespace AND null_frac < 1
    """
    if run(f"SELECT FROM {name} LIMIT 1") or not run(quoting):
        return []
    try:
        # Statements that are sent together are one transaction, so nobody sees the row.
        run(
            f"LOCK {name} IN EXCLUSIVE MODE; INSERT INTO {name} SELECT WHERE NOT EXISTS (SELECT FROM {name}); "
            f"ANALYZE {name}; DELETE FROM {name} WHERE xmin::text = mod(txid_current(), 4294967296)::text"
        )
    except DqError:
        return [f"The planner's statistics of {name}, which is empty. They change when it has rows again."]
    return []


def _names(run: Run, tables: Sequence[int]) -> dict[int, str]:
    listed = ",".join(map(str, tables))
    found = run(f"SELECT oid, oid::regclass::text FROM pg_class WHERE oid = ANY ('{{{listed}}}') ORDER BY 1")
    return dict(map(tuple, found))


def _one(run: Run, query: str) -> Any:
    return run(query)[0][0]
