"""The rows that a failing signal of `<column>.values` counts: some to show, and what they have in common."""

from collections import Counter
from dataclasses import replace

from dq_assets import checks
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.looks import CHANGES
from dq_assets.checks.baseline.signals import Signal
from dq_assets.checks.day.values import Values
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, Place
from dq_assets.quotes import Cell, Piece, listing
from dq_assets.rows.samples import SAMPLES, among
from dq_assets.steps.deduplicate import Sorted
from dq_assets.steps.evidence import MOST_EXPLAINED
from dq_assets.steps.explain import LEAST_COVER, MOST_SHARE, explain
from dq_assets.steps.profile_changes import Earlier, changed_rows
from dq_assets.steps.profile_relations import least_alike
from dq_assets.steps.sample import Sample, draw


def with_odd_rows(
    engine: Engine, rows: Sorted, earlier: Earlier | None, day: Comparison, findings: list[Finding]
) -> list[Finding]:
    contract, failing = day.baseline.contract, {finding.check for finding in findings if finding.outcome == "failed"}
    odd = {check: check.oddity(day) for check in checks.active(contract, Values) if check.name in failing}
    if not odd:
        return findings
    sample = draw(engine, contract, day.baseline.day, rows.deduplicated, day.profile.rows)
    picked = {
        check.name: changed_rows(engine, contract, rows.deduplicated, earlier, check.column, found.signal.name, SAMPLES)
        if earlier and found.signal.name in CHANGES
        else _picked(sample, check.column, found.signal)
        for check, found in odd.items()
        if found
    }
    columns = {check.name: check.column for check in odd}
    changed = {
        f.check: _pointing(engine, rows.rows, f, columns[f.check], picked[f.check])
        for f in findings
        if picked.get(f.check)
    }
    for check, found in list(odd.items())[:MOST_EXPLAINED]:
        if (
            found
            and check.name in changed
            and (why := _explained(engine, contract, rows, sample, check.column, found.signal))
        ):
            changed[check.name] = changed[check.name].adding(why)
    return [changed.get(finding.check, finding) for finding in findings]


def _explained(
    engine: Engine, contract: Contract, rows: Sorted, sample: Sample, column: str, signal: Signal
) -> Piece | None:
    """Only the sample's values are tested, so what the odd rows share is counted in the sample too."""
    odd = [
        row for row, value in zip(sample.rows, sample.cells[column], strict=True) if signal.test and signal.test(value)
    ]
    if not odd or len(odd) * LEAST_COVER > len(sample.rows) * MOST_SHARE:
        return None
    drawn = engine.table(f"SELECT * FROM {rows.deduplicated} WHERE _row IN ({', '.join(map(str, sample.rows))})")
    sampled = len(sample.rows) * (len(sample.rows) < rows.counts.deduplicated - rows.counts.quarantined)
    return explain(engine, contract, drawn, f"(SELECT * FROM {drawn} WHERE {among(odd)})", [column], sampled)


def _picked(sample: Sample, column: str, signal: Signal) -> list[int]:
    cells = sample.cells[column]
    if signal.partner:
        return sorted(sample.rows[place] for place in least_alike(sample, column, signal.partner)[:SAMPLES])
    commonest = Counter(value for value in cells if value is not None).most_common(1)
    test = signal.test or (lambda value: value == commonest[0][0])
    return [row for row, value in zip(sample.rows, cells, strict=True) if test(value)][:SAMPLES]


def _pointing(engine: Engine, rows: Relation, finding: Finding, column: str, picked: list[int]) -> Finding:
    """The finding with the places of those rows, and with their first three values."""
    found = sorted(
        engine.rows(f"SELECT _row, _file, _line, CAST({sql.name(column)} AS VARCHAR) FROM {rows} WHERE {among(picked)}")
    )
    first = {value: row for row, _, _, value in reversed(found) if value is not None}
    cells = [(Cell(row, column), "") for row in sorted(first.values())[:3]]
    return replace(finding.adding(listing(" Found ", cells, ".")), places=tuple(Place(*row[:3]) for row in found))
