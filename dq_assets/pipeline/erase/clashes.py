"""Rows that were set aside because of an erased row. The archive no longer shows why, so the ledger must."""

import json
from collections import defaultdict
from collections.abc import Sequence

from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import RowFiles, files_of
from dq_assets.pipeline.erase.search import Search
from dq_assets.rows import columns
from dq_assets.steps.deduplicate import CONFLICT, Sorted, with_marked
from dq_assets.steps.read import Tested

_PATH = "_raw::path"
# A conflict's message names only columns.
_FATE = {"file": "VARCHAR", "line": "BIGINT", "outcome": "VARCHAR", "conflict": "VARCHAR", "clashes": "VARCHAR[]"}


def note(engine: DuckEngine, ledger: Ledger, stored: RowFiles, attempts: Sequence[Attempt], search: Search) -> None:
    """Record the fate of each row that shares its key with one that is about to go, or may share a `unique` value."""
    aside = {stored.files.url(file.key): attempt for attempt in attempts for file in files_of(attempt, ["aside"])}
    hits = {stored.files.url(f.key): search.in_file(f.key) for a in attempts for f in a.files if search.in_file(f.key)}
    if not (aside and hits):
        return
    place = f"{sql.name(_PATH)} || ' ' || _row"
    gone = sql.texts(f"{url} {hit.row}" for url, found in hits.items() for hit in found)
    numbers = ", ".join({str(hit.row) for found in hits.values() for hit in found})
    keys = f"SELECT _key FROM {sql.parquet(hits, _PATH)} WHERE _row IN ({numbers}) AND {place} IN ({gone})"
    fates = defaultdict(list)
    for url, row, *fate in engine.rows(f"""
        SELECT {sql.name(_PATH)}, _row, _file, _line, _outcome,
            CASE WHEN _failed[-1] = '{CONFLICT}' THEN _messages[-1] END AS conflict, _clashes
        FROM {sql.parquet(aside, _PATH)}
        WHERE _outcome <> 'held' AND (_key IN ({keys}) OR _clashes IS NOT NULL)
            AND (_outcome = 'duplicate' OR conflict IS NOT NULL OR _clashes IS NOT NULL)
    """):
        own = search.in_attempt(aside[url])
        if (own or not fate[-1]) and all(hit.row != row for hit in own):
            fates[_mark(aside[url])].append(dict(zip(_FATE, fate, strict=True)))
    for name, new in fates.items():
        known = json.loads(ledger.mark(name) or "[]")
        ledger.set_mark(name, json.dumps(list({(f["file"], f["line"]): f for f in [*known, *new]}.values())))


def as_noted(engine: DuckEngine, ledger: Ledger, attempt: Attempt, tested: Tested, rows: Sorted) -> Sorted:
    """Give the rows of a rebuild the fates that `note` recorded."""
    if not (noted := ledger.mark(_mark(attempt))):
        return rows
    fates = f"(SELECT unnest(from_json({sql.text(noted)}, {sql.text(json.dumps([_FATE]))}), max_depth := 2)) AS fate"
    same, kept = "mine._file = fate.file AND mine._line = fate.line", columns.tested(attempt.contract)
    marked = engine.table(f"""
        SELECT {kept}, _outcome, _clashes FROM {rows.notable} AS mine ANTI JOIN {fates} ON {same}
        UNION ALL SELECT {kept}, _outcome, _clashes FROM (
            SELECT mine.* REPLACE (
                if(fate.conflict IS NULL, _failed, list_concat(_failed, ['{CONFLICT}'])) AS _failed,
                if(fate.conflict IS NULL, _messages, list_concat(_messages, [fate.conflict])) AS _messages,
                nullif(_decision, 'promoted') AS _decision
            ), fate.outcome AS _outcome, fate.clashes AS _clashes
            FROM {tested.rows} AS mine JOIN {fates} ON {same}
        )
    """)
    return with_marked(engine, attempt.contract, tested, marked, marked)


def _mark(attempt: Attempt) -> str:
    return f"clashes:{attempt.feed}:{attempt.day}:{attempt.number}"
