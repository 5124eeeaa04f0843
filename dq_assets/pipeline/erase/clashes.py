"""Rows that were set aside because of an erased row. The archive no longer shows why, so the ledger must."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

from dq_assets.checks import active
from dq_assets.checks.rules.reconcile import Reconcile
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import RowFiles, files_of
from dq_assets.pipeline.erase.search import Search
from dq_assets.rows import columns
from dq_assets.steps.deduplicate import CONFLICT, Sorted, with_marked
from dq_assets.steps.read import Tested

_PATH, _RULE = "_raw::path", sql.name("_raw::rule")
# A message names only columns: that of `reconcile` has lost its figures.
_FATE = {"file": "VARCHAR", "line": "BIGINT", **dict.fromkeys(["outcome", "rule", "message"], "VARCHAR")}
_FATE |= {"clashes": "VARCHAR[]"}


def note(engine: DuckEngine, ledger: Ledger, stored: RowFiles, attempts: Sequence[Attempt], search: Search) -> None:
    """Record the fate of each row that shares its key with one that is about to go.

    So it does for those that may share a `unique` value with it, or a group that does not add up.
    """
    aside = {stored.files.url(file.key): attempt for attempt in attempts for file in files_of(attempt, ["aside"])}
    hits = {stored.files.url(f.key): search.in_file(f.key) for a in attempts for f in a.files if search.in_file(f.key)}
    if not (aside and hits):
        return
    place = f"{sql.name(_PATH)} || ' ' || _row"
    gone = sql.texts(f"{url} {hit.row}" for url, found in hits.items() for hit in found)
    numbers = ", ".join({str(hit.row) for found in hits.values() for hit in found})
    keys = f"SELECT _key FROM {sql.parquet(hits, _PATH)} WHERE _row IN ({numbers}) AND {place} IN ({gone})"
    fates, contracts = defaultdict(list), stored.lineage.contracts
    sums = sql.texts(["", *{rule.name for contract in contracts for rule in active(contract, Reconcile)}])
    for url, row, *fate in engine.rows(f"""
        SELECT {sql.name(_PATH)}, _row, {_fate(sums)}
        FROM {sql.parquet(aside, _PATH)}
        WHERE _outcome <> 'held' AND (_key IN ({keys}) OR _clashes IS NOT NULL OR {_RULE} IN ({sums}))
            AND (_outcome = 'duplicate' OR {_RULE} IS NOT NULL OR _clashes IS NOT NULL)
    """):
        own = search.in_attempt(aside[url])
        of_own_day = fate[-1] or fate[3] not in (None, CONFLICT)
        if (own or not of_own_day) and all(hit.row != row for hit in own):
            fates[_mark(aside[url].feed, aside[url].day, aside[url].number)].append(dict(zip(_FATE, fate, strict=True)))
    _add(ledger, fates)


def note_sums(engine: DuckEngine, ledger: Ledger, feed: str, rows: Relation, rule: Reconcile) -> None:
    """Record the fate of those stored rows that this rule set aside."""
    fates, name = defaultdict(list), sql.text(rule.name)
    for day, number, *fate in engine.rows(
        f"SELECT _day, _attempt, {_fate(name)} FROM {rows} WHERE _outcome = 'quarantined' AND {_RULE} = {name}"
    ):
        fates[_mark(feed, day, number)].append(dict(zip(_FATE, fate, strict=True)))
    _add(ledger, fates)


def _fate(sums: str) -> str:
    """SQL for the parts of `_FATE`. `sums` lists the names of the rules of `reconcile`."""
    return f"""_file, _line, _outcome, CASE WHEN _failed[-1] IN ('{CONFLICT}', {sums}) THEN _failed[-1] END AS {_RULE},
        CASE WHEN {_RULE} = '{CONFLICT}' THEN _messages[-1]
            WHEN {_RULE} IS NOT NULL THEN regexp_extract(_messages[-1], '(?s)(.*); ', 1) END, _clashes"""


def _add(ledger: Ledger, fates: Mapping[str, list[dict[str, object]]]) -> None:
    for name, new in fates.items():
        known = json.loads(ledger.mark(name) or "[]")
        ledger.set_mark(name, json.dumps(list({(f["file"], f["line"]): f for f in [*known, *new]}.values())))


def as_noted(engine: DuckEngine, ledger: Ledger, attempt: Attempt, tested: Tested, rows: Sorted) -> Sorted:
    """Give the rows of a rebuild the fates that `note` recorded."""
    if not (noted := ledger.mark(_mark(attempt.feed, attempt.day, attempt.number))):
        return rows
    # A group that still does not add up says why, with its figures.
    fates = f"""(
        FROM (SELECT unnest(from_json({sql.text(noted)}, {sql.text(json.dumps([_FATE]))}), max_depth := 2)) AS fate
        ANTI JOIN {rows.notable} AS mine
            ON mine._file = fate.file AND mine._line = fate.line AND mine._failed[-1] = fate.rule
            AND fate.rule <> '{CONFLICT}'
    ) AS fate"""
    same, kept = "mine._file = fate.file AND mine._line = fate.line", columns.tested(attempt.contract)
    marked = engine.table(f"""
        SELECT {kept}, _outcome, _clashes FROM {rows.notable} AS mine ANTI JOIN {fates} ON {same}
        UNION ALL SELECT {kept}, _outcome, _clashes FROM (
            SELECT mine.* REPLACE (
                if(fate.rule IS NULL, _failed, list_concat(_failed, [fate.rule])) AS _failed,
                if(fate.rule IS NULL, _messages, list_concat(_messages, [fate.message])) AS _messages,
                nullif(_decision, 'promoted') AS _decision
            ), fate.outcome AS _outcome, fate.clashes AS _clashes
            FROM {tested.rows} AS mine JOIN {fates} ON {same}
        )
    """)
    return with_marked(engine, attempt.contract, tested, marked, marked)


def _mark(feed: str, day: date, number: int) -> str:
    return f"clashes:{feed}:{day}:{number}"
