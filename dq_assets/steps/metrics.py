"""Computing a contract's metrics. Each group's rows are brought together, and a DuckDB runs the user's SQL on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

from dq_assets.checks.baseline.labels import Label, digest_sql, shortened_sql
from dq_assets.checks.baseline.profile import MAX_GROUPS, MetricValues
from dq_assets.checks.day.metric import HUGE, WHOLE_DAY, Metric
from dq_assets.contract import Contract
from dq_assets.engines import aggregates, duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Engine, Relation
from dq_assets.rows import columns


@dataclass(frozen=True)
class Unmeasurable:
    """The metric's SQL raises an error on a day's rows. The cause may quote a value."""

    cause: str


# A group's label, value and rows, and whether it is outside the fixed bounds.
_Group = tuple[str, float | None, int, bool]


def measure(
    engine: Engine, metric: Metric, rows: Relation, wanted: Sequence[str] = ()
) -> dict[date, MetricValues | Unmeasurable]:
    """Give a metric's values for each `_day` that the rows have.

    Of very many groups it keeps those outside the fixed bounds, then the largest, and also the `wanted` labels.
    """
    keys = ["_day", *(columns.comparable(metric.contract, name) for name in metric.spec.by)]
    together = engine.together(rows, ["_day", *map(sql.name, metric.columns)], keys)
    groups, errors = defaultdict[date, list[_Group]](list), defaultdict[date, list[str]](list)
    for part in engine.for_parts(partial(_measure_part, metric, wanted), together):
        for day, found in part.items():
            if isinstance(found, Unmeasurable):
                errors[day].append(found.cause)
            else:
                groups[day] += found
    measured = {day: _kept(found, wanted, metric.additive) for day, found in groups.items()}
    return measured | {day: Unmeasurable(min(causes)) for day, causes in errors.items()}


def _kept(groups: list[_Group], wanted: Sequence[str], additive: bool) -> MetricValues:
    ranked = sorted(groups, key=lambda group: (not group[3], -group[2], group[0]))
    # The last digits of a floating-point sum depend on the order of the rows.
    values: MetricValues = {
        Label.of(name): (value and round(float(f"{value:.12g}"), 12) + 0.0, rows) for name, value, rows, _ in ranked
    }
    kept = dict(list(values.items())[:MAX_GROUPS])
    if len(kept) == MAX_GROUPS:
        kept |= {label: found for label, found in values.items() if label in wanted}
        kept |= {label: (0.0 if additive else None, 0) for label in wanted if label not in kept}
    return kept


def _measure_part(
    metric: Metric, wanted: Sequence[str], engine: DuckEngine, rows: Relation
) -> dict[date, list[_Group] | Unmeasurable]:
    groups: dict[date, list[_Group]] = defaultdict(list)
    try:
        for day, label, value, count, outside in engine.rows(_query(metric, wanted, rows)):
            groups[day].append((label, value, count, outside))
    except aggregates.VALUE_ERRORS as error:
        days = [day for (day,) in engine.rows(f"SELECT DISTINCT _day FROM {rows}")]
        if len(days) == 1:
            return {days[0]: Unmeasurable(duck.first_line(error).rpartition("Error: ")[2].rstrip(".!"))}
        each = (_measure_part(metric, wanted, engine, f"(FROM {rows} WHERE _day = '{day}')") for day in days)
        return {day: found for part in each for day, found in part.items()}
    return dict(groups)


def _query(metric: Metric, wanted: Sequence[str], rows: Relation) -> str:
    contract, spec = metric.contract, metric.spec
    # Rows that have been through Spark have lost DuckDB's own types, such as JSON.
    typed = ""
    for name in metric.columns:
        value = columns.comparable(contract, name) if name in spec.by else sql.name(name)
        typed += f", {value}::{contract.columns[name].sql_type} AS {sql.name(name)}"
    group = _spelled(contract, {name: sql.name(name) for name in spec.by})
    limits = [f"value {sign} {bound!r}" for sign, bound in [("<", spec.min), (">", spec.max)] if bound is not None]
    return f"""
        WITH computed(day, name, result, n) AS (
            SELECT _day, {group}, ({spec.sql}\n)::DOUBLE, count(*)
            FROM (SELECT _day{typed} FROM {rows}) GROUP BY {", ".join(["_day", *map(sql.name, spec.by)])}
        ), tidied AS (
            SELECT day, n, {shortened_sql("name")} AS label,
                CASE WHEN result IS NULL THEN {0 if metric.additive else "NULL"}
                    WHEN NOT isnan(result) THEN greatest(least(result, {HUGE}), -{HUGE}) END AS value
            FROM computed
        )
        SELECT day, label, value, n, coalesce({" OR ".join(limits) or "false"}, false) AS outside FROM tidied
        QUALIFY row_number() OVER (PARTITION BY day ORDER BY outside DESC, n DESC, label) <= {MAX_GROUPS}
            OR {digest_sql("label")} IN (SELECT unnest([{sql.texts(wanted)}]::VARCHAR[]))
    """


def group_name(contract: Contract, by: Sequence[str]) -> str:
    """SQL for the name of a row's group."""
    return _spelled(contract, {name: columns.comparable(contract, name) for name in by})


def _spelled(contract: Contract, values: dict[str, str]) -> str:
    # Both zeros are one group, which DuckDB names after whichever it meets first.
    shown = [value + " + 0" * (contract.columns[name].kind == "number") for name, value in values.items()]
    return " || ', ' || ".join(f"coalesce(({key})::VARCHAR, '(null)')" for key in shown) or sql.text(WHOLE_DAY)
