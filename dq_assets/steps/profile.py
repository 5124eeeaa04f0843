"""Measuring a day's deduplicated rows. Counts are exact; medians and mixes come from a sample that never varies."""

from collections import Counter
from datetime import date
from hashlib import sha256

from dq_assets.checks.baseline.profile import MAX_GROUPS, MIX_FLOOR, NULL_GROUP, Numbers, Profile
from dq_assets.checks.day.drift import Drift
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
# A value that only a few rows share may identify someone, and has no place in the ledger.
LEAST_MIX_ROWS = 5
MAX_LABEL = 48


def profile(
    engine: Engine, contract: Contract, day: date, duplicates: int, relation: Relation, earlier: Earlier | None = None
) -> Profile:
    """`relation` has the contract's typed columns, `_row`, `_malformed` and `_passes`.

    The engine is in the feed's zone.
    """
    due = {name: column for name, column in contract.columns.items() if column.due(day)}
    watched = [check.column for check in Drift.asked_by(contract) if check.column in due]
    counts = "".join(f", count({sql.name(name)})" for name in watched)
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
        groups["0.0" if numeric and value == "-0.0" else _label(value or NULL_GROUP)] += count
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


def _label(value: str) -> str:
    """Long values are cut, and keep a digest so that two with the same start stay apart."""
    if len(value) <= MAX_LABEL:
        return value
    return f"{value[: MAX_LABEL - 9]}…{sha256(value.encode()).hexdigest()[:8]}"
