"""Adding values to findings, for a reader who may see them. They are looked up from the stored rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

import duckdb

from dq_assets.contract import Contract
from dq_assets.engines.engine import Engine
from dq_assets.findings import DayReport, Finding, Sample
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ALL, Part, RowFiles
from dq_assets.ledger.snapshot import stretches
from dq_assets.ledger.store import Store
from dq_assets.rows.samples import samples
from dq_assets.rows.sensitive import screened

Judged = tuple[Attempt, list[Finding]]


def with_values(store: Store, reports: Iterable[DayReport]) -> list[DayReport]:
    shown, by_feed = list(reports), defaultdict[str, list[int]](list)
    for position, report in enumerate(shown):
        if report.attempt and any(finding.quotes or finding.rows_needed for finding in report.findings):
            by_feed[report.feed].append(position)
    for feed, positions in by_feed.items():
        if (contract := store.contract(feed)) is None:
            continue
        spans = stretches(shown[position].day for position in positions)
        attempts = {(a.day, a.number): a for day, last in spans for a in store.ledger.attempts(feed, day, last=last)}
        judged = [(attempts[shown[at].day, shown[at].attempt or 0], shown[at].findings) for at in positions]
        with store.engine() as engine:
            for at, findings in zip(positions, look_up(engine, store.rows(feed, contract), judged), strict=True):
                shown[at] = replace(shown[at], findings=findings)
    return shown


def look_up(engine: Engine, stored: RowFiles, judged: Sequence[Judged]) -> list[list[Finding]]:
    """Each attempt's findings with their values. What is gone or damaged is left out."""
    texts = stored.quotes.read(a for a, findings in judged if any(f.quotes for f in findings))
    return [_looked_up(engine, stored, attempt, findings, texts) for attempt, findings in judged]


def _looked_up(
    engine: Engine,
    stored: RowFiles,
    attempt: Attempt,
    findings: list[Finding],
    texts: dict[tuple[date, int], dict[str, str]],
) -> list[Finding]:
    findings = [finding.quoting(texts.get((attempt.day, attempt.number), {})) for finding in findings]
    if marked_since(stored, attempt.contract):
        findings = _screened_now(engine, stored, attempt, findings)
    found: dict[int, Sample] = {}
    with suppress(duckdb.Error, UnicodeDecodeError):
        numbers = {row for finding in findings for row in finding.rows_needed}
        found = samples(engine.local, attempt.contract, stored.as_stored(attempt, parts_for(findings)), numbers)
    return [finding.with_values(found) for finding in findings]


def _screened_now(engine: Engine, stored: RowFiles, attempt: Attempt, findings: list[Finding]) -> list[Finding]:
    """A column that the attempt's contract lacked can still be in a text that may be of any column."""
    findings = [finding.hiding(lambda quote: quote.about is None) for finding in findings]
    try:
        sensitive = stored.lineage.sensitive(attempt.contract)
        return screened(engine.local, attempt.contract, sensitive, stored.as_stored(attempt), findings)
    except (duckdb.Error, UnicodeDecodeError):
        return [finding.without_pointers() for finding in findings]


def marked_since(stored: RowFiles, then: Contract) -> bool:
    """Whether a column has become sensitive since that contract, so that its findings were not screened for it."""
    formers = stored.lineage.formers(then) if stored.contract.sensitive else {}
    return any(formers[name] not in then.sensitive for name in stored.contract.sensitive)


def parts_for(findings: Iterable[Finding]) -> tuple[Part, ...]:
    """The rows that a rule sets aside are not among the accepted ones, which are far more to read."""
    aside = all(f.action != "warn" and "failed" in f.evidence for f in findings if f.rows_needed)
    return ("aside",) if aside else ALL
