"""Measuring a day's deduplicated rows. Counts are exact; medians and mixes come from a sample that never varies."""

from collections import Counter
from dataclasses import replace
from datetime import date
from math import floor, log10

from dq_assets.checks.baseline.labels import Label, shortened
from dq_assets.checks.baseline.profile import MAX_GROUPS, MIX_FLOOR, NULL_GROUP, Numbers, Profile
from dq_assets.checks.day.drift import LEAST_VALUES, Drift
from dq_assets.checks.day.metric import Metric
from dq_assets.contract.model import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.steps.profile_changes import Earlier, measure_changes
from dq_assets.steps.profile_echoes import measure_echoes
from dq_assets.steps.profile_looks import measure_looks
from dq_assets.steps.profile_times import clumped_hours, measure_times
from dq_assets.steps.sample import draw, scattered

SAMPLE_ROWS = 10_000
# Of a wider feed's other columns, drift watches the null rate alone.
MAX_DESCRIBED_COLUMNS = 60
MAX_MIX_VALUES = 12
# A value that only a few rows share may identify someone, so not even its digest is kept.
LEAST_MIX_ROWS = 5


def profile(
    engine: Engine, contract: Contract, day: date, duplicates: int, relation: Relation, earlier: Earlier | None = None
) -> Profile:
    """`relation` has the contract's typed columns, `_row`, `_malformed` and `_passes`.

    The engine is in the feed's zone.
    """
    due = {name: column for name, column in contract.columns.items() if column.due(day)}
    watched = [check.column for check in Drift.asked_by(contract) if check.column in due]
    counts = "".join(f", count(CASE WHEN _malformed IS NULL THEN {sql.name(name)} END)" for name in watched)
    rows, malformed, *filled = engine.row(f"SELECT count(*), count(_malformed){counts} FROM {relation}")
    if rows == malformed:
        return Profile(rows, duplicates, malformed)

    readable = f"(SELECT * FROM {relation} WHERE _malformed IS NULL)"
    sample = _sample(engine, readable, rows)
    described = [name for name in watched if not (due[name].temporal or due[name].kind == "json")]
    described = described[:MAX_DESCRIBED_COLUMNS]
    times = measure_times(engine, contract, day, readable, sample)
    drawn = draw(engine, contract, day, sample, rows)
    return Profile(
        rows,
        duplicates,
        malformed,
        groups={name: _groups(engine, readable, name, due[name].numeric) for name in contract.shares if name in due},
        hours=clumped_hours(contract, day, drawn) if times.hours and drawn.clump > 1 else times.hours,
        offsets=times.offsets,
        lags=times.lags,
        filled=dict(zip(watched, filled, strict=True)),
        numbers=_numbers(engine, sample, [name for name in described if due[name].numeric]),
        mixes=_mixes(engine, sample, [name for name in described if not due[name].numeric]),
        echoes=measure_echoes(engine, contract, readable, drawn),
        sampled=round(drawn.independent),
        looks=measure_looks(drawn),
        changes=measure_changes(engine, contract, day, sample, earlier) if earlier else None,
        clump=round(drawn.clump, 1),
    )


def _sample(engine: Engine, relation: Relation, rows: int) -> Relation:
    if rows <= SAMPLE_ROWS:
        return relation
    return engine.table(f"SELECT * FROM {relation} WHERE {scattered(rows, SAMPLE_ROWS)}")


def _groups(engine: Engine, relation: Relation, column: str, numeric: bool) -> dict[str, int]:
    query = f"""
        SELECT CAST({sql.name(column)} AS VARCHAR), count(*) FROM {relation}
        GROUP BY {sql.name(column)} ORDER BY 2 DESC, 1 LIMIT {MAX_GROUPS}"""
    groups: Counter[str] = Counter()
    for value, count in engine.rows(query):
        # Both zeros are one group, which DuckDB names after whichever it meets first.
        groups[_label("0.0" if numeric and value == "-0.0" else value or NULL_GROUP)] += count
    return dict(groups)


def _numbers(engine: Engine, sample: Relation, columns: list[str]) -> dict[str, Numbers]:
    if not columns:
        return {}
    query = f"""
        SELECT position, count(*), quantile_disc(value, [0.25, 0.5, 0.75]), quantile_disc(nullif(abs(value), 0), 0.5)
        FROM {_stacked(sample, columns, "DOUBLE")} WHERE abs(value) < 1e300 GROUP BY 1 ORDER BY 1"""
    return {
        columns[position]: Numbers(count, *(float(f"{value:.10g}") for value in [*quartiles, size or 0]))
        for position, count, quartiles, size in engine.rows(query)
    }


def _mixes(engine: Engine, sample: Relation, columns: list[str]) -> dict[str, dict[str, float]]:
    if not columns:
        return {}
    query = f"""
        SELECT position, value, n / total FROM (
            SELECT position, value, count(*) AS n, sum(count(*)) OVER (PARTITION BY position) AS total
            FROM {_stacked(sample, columns, "VARCHAR")} WHERE value IS NOT NULL GROUP BY 1, 2
        ) WHERE n >= {LEAST_MIX_ROWS} AND n >= {MIX_FLOOR} * total ORDER BY 1, 3 DESC, 2"""
    mixes: dict[str, dict[str, float]] = {column: {} for column in columns}
    for position, value, share in engine.rows(query):
        if len(mix := mixes[columns[position]]) < MAX_MIX_VALUES:
            mix[_label(value)] = round(share, 3)
    return mixes


def _stacked(relation: Relation, columns: list[str], sql_type: str) -> str:
    """The columns one under another, so that a single scan serves them all."""
    values = ", ".join(f"CAST({sql.name(column)} AS {sql_type})" for column in columns)
    return f"(SELECT unnest(range({len(columns)})) AS position, unnest([{values}]) AS value FROM {relation})"


def _label(value: str) -> Label:
    return Label.of(shortened(value))


def for_ledger(contract: Contract, measured: Profile) -> Profile:
    """A quartile is one row's value, and a metric may be. They are kept only as closely as a baseline needs."""
    metrics = {metric.digest: metric for metric in Metric.asked_by(contract)}
    return replace(
        measured,
        numbers={name: _rounded(found, contract.columns[name].sensitive) for name, found in measured.numbers.items()},
        metrics={
            digest: {
                label: (_to_digits(value, 4) if value and metrics[digest].tells_value(rows) else value, rows)
                for label, (value, rows) in groups.items()
            }
            for digest, groups in measured.metrics.items()
        },
    )


def _rounded(numbers: Numbers, sensitive: bool) -> Numbers:
    """To a hundredth of the spread, or finer. Without a spread, half of the rows share the value."""
    quartiles = [numbers.low, numbers.median, numbers.high]
    if spread := numbers.high - numbers.low:
        quartiles = [round(value, 2 - floor(log10(spread))) for value in quartiles]
    elif sensitive or numbers.count < LEAST_VALUES:
        quartiles = [_to_digits(value, 3) for value in quartiles]
    low, median, high = quartiles
    return Numbers(numbers.count, low, median, high, _to_digits(numbers.size, 3))


def _to_digits(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
