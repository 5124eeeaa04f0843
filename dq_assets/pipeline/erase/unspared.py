"""Values that failed a reference or `reconcile` before an erasure spared them. A rebuild must fail them again."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import date

import sqlalchemy as sa

from dq_assets.checks import active
from dq_assets.checks.rules.reconcile import Reconcile
from dq_assets.checks.rules.references import References
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.ledger import schema
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ALL, files_of
from dq_assets.ledger.store import Store
from dq_assets.pipeline.erase import clashes
from dq_assets.pipeline.erase.search import with_rows
from dq_assets.rows.erased import DAY, Erased, as_text, normal_form
from dq_assets.rows.lineage import Lineage

# Some columns, and the digest of a value in them.
Value = tuple[tuple[str, ...], str]


def note(store: Store, engine: DuckEngine, erased: Erased) -> None:
    """Record, for each attempt, the spared values of `erased` for which it set rows aside."""
    contracts = store.contracts()
    for feed in {mark.feed for mark in erased.marks if mark.kind == "spared"} & contracts.keys():
        if not (failing := _failing(store.ledger, feed)):
            continue
        stored, by_contract = store.rows(feed, contracts[feed]), defaultdict[int, list[Attempt]](list)
        for attempt in with_rows(stored, failing):
            by_contract[id(attempt.contract)].append(attempt)
        found = defaultdict[tuple[date, int], set[Value]](set)
        for attempts in by_contract.values():
            contract = attempts[0].contract
            spared = in_names_of(erased.of_feed(feed), stored.lineage, contract)
            urls = [stored.files.url(file.key) for attempt in attempts for file in files_of(attempt, ALL)]
            for rule in sparing_rules(contract) if urls else []:
                failed = f"list_contains(list_concat(_failed, _warned), {sql.text(rule.name)})"
                # A sum cannot be made again, so its rows' fates are recorded in place of its values.
                failed = "false" if isinstance(rule, Reconcile) else failed
                # A trimmed attempt holds such rows back, and does not say why.
                for trimmed in (attempt for attempt in attempts if attempt.trimmed_from):
                    failed += f" OR (_day = DATE '{trimmed.day}' AND _attempt = {trimmed.number} AND _outcome = 'held')"
                for names in (rule.reference.column, [*rule.reference.column, "_day"]):
                    if isinstance(rule, Reconcile):
                        rows = f"(FROM {sql.parquet(urls)} WHERE {spared.spares(contract, names)})"
                        clashes.note_sums(engine, store.ledger, feed, rows, rule)
                    text = as_text(list(map(sql.name, names)), [contract.columns.get(name, DAY) for name in names])
                    for day, number, digest in engine.rows(f"""
                        SELECT DISTINCT _day, _attempt, {spared.digest_sql(normal_form(text))} FROM {sql.parquet(urls)}
                        WHERE CASE WHEN {failed} THEN {spared.spares(contract, names)} END
                    """):
                        found[day, number].add((tuple(names), digest))
        for (day, number), values in found.items():
            name = _mark(feed, day, number)
            store.ledger.set_mark(name, json.dumps(sorted(values | _read(store.ledger, name))))


def noted(ledger: Ledger, attempt: Attempt) -> set[Value]:
    return _read(ledger, _mark(attempt.feed, attempt.day, attempt.number))


def in_names_of(erased: Erased, lineage: Lineage, contract: Contract) -> Erased:
    """A spared value follows its columns through their renames. `contract` is one of the lineage's."""
    now = {
        names: tuple(next(iter(lineage.called(name, contract)), name) for name in names)
        for names in erased.columns("spared")
    }
    return replace(
        erased, marks=[replace(m, columns=now[m.columns]) if m.kind == "spared" else m for m in erased.marks]
    )


def sparing_rules(contract: Contract) -> list[References | Reconcile]:
    """Those that an erasure could make other rows fail."""
    return [*active(contract, References), *active(contract, Reconcile)]


def _failing(ledger: Ledger, feed: str) -> list[Attempt]:
    names, findings = {rule.name for old in ledger.contracts(feed) for rule in sparing_rules(old)}, schema.findings.c
    query = sa.select(findings.day, findings.number).where(
        findings.feed == feed, findings.check.in_(names), findings.outcome == "failed"
    )
    with ledger.database.reading() as db:
        failed = set(map(tuple, db.execute(query)))
    return [a for a in ledger.attempts(feed) if (a.day, a.number) in failed or a.trimmed_from]


def _read(ledger: Ledger, name: str) -> set[Value]:
    return {(tuple(columns), digest) for columns, digest in json.loads(ledger.mark(name) or "[]")}


def _mark(feed: str, day: date, number: int) -> str:
    return f"unspared:{feed}:{day}:{number}"
