"""A day's metrics, and those of the baseline's days that were judged before a metric was added or changed."""

from dataclasses import dataclass, field, replace
from datetime import date

from dq_assets.checks import active
from dq_assets.checks.baseline.days import Baseline
from dq_assets.checks.baseline.profile import MAX_GROUPS, MetricValues, PastDay
from dq_assets.checks.day.metric import Metric
from dq_assets.contract import Contract
from dq_assets.engines.engine import Engine
from dq_assets.findings import Finding, failed, skipped
from dq_assets.pipeline.history import History
from dq_assets.quotes import Quote
from dq_assets.steps.deduplicate import Sorted
from dq_assets.steps.metrics import Unmeasurable, measure


@dataclass(frozen=True)
class Measured:
    # The earlier days, with the values that they lacked.
    past: list[PastDay]
    # By each metric's digest.
    values: dict[str, MetricValues] = field(default_factory=dict)
    # For the metrics that are settled without a baseline. They take the place of what comparing says.
    findings: list[Finding] = field(default_factory=list)


def measure_metrics(
    engine: Engine, contract: Contract, day: date, rows: Sorted, history: History | None, past: list[PastDay]
) -> Measured:
    values, findings = {}, []
    passing = f"(SELECT *, DATE '{day}' AS _day FROM {rows.deduplicated} WHERE _passes)"
    for metric in active(contract, Metric):
        if late := [name for name in metric.columns if not contract.columns[name].exists_on(day)]:
            findings.append(skipped(metric.name, f"{late[0]} is not due until {contract.columns[late[0]].since}."))
            continue
        if not (history or metric.spec.bounds):
            continue
        with engine.scope():
            past = _with_values(engine, metric, day, history, past) if history else past
            found = measure(engine, metric, passing, _largest_lately(metric, day, past)).get(day)
        if found is None:
            findings.append(skipped(metric.name, "No row passes, so there is nothing to measure."))
        elif isinstance(found, Unmeasurable):
            start = f"{metric.name} cannot be computed from the day's rows"
            advice = "Add a rule that sets such rows aside, or use TRY in the metric's SQL."
            cause = Quote(f": {found.cause[:200]}")
            findings.append(failed(metric.name, start, cause, f". {advice}"))
        else:
            values[metric.digest] = found
            findings += [] if history else [metric.against_bounds(found)]
    return Measured(past, values, findings)


def _with_values(engine: Engine, metric: Metric, day: date, history: History, past: list[PastDay]) -> list[PastDay]:
    """Compute what the baseline's profiles lack from the stored rows. A day that lacked a column stays out."""
    contract, digest, read = metric.contract, metric.digest, metric.columns
    lacking = [each.day for each in Baseline(contract, day, past).days if digest not in each.profile.metrics]
    attempts = [
        attempt
        for attempt in (history.snapshot.published(lacking[0], lacking[-1]) if lacking else [])
        if attempt.day in lacking and attempt.counts.accepted and not attempt.expired
        if all(map(history.stored.lineage.formers(attempt.contract).get, read))
        if all(contract.columns[name].exists_on(attempt.day) for name in read)
    ]
    if not attempts:
        return past
    found = measure(engine, metric, history.accepted_rows(engine, attempts))
    return [
        replace(each, profile=replace(each.profile, metrics=each.profile.metrics | {digest: values}))
        if isinstance(values := found.get(each.day), dict)
        else each
        for each in past
    ]


def _largest_lately(metric: Metric, day: date, past: list[PastDay]) -> list[str]:
    """These groups are measured even if they have shrunk out of the day's largest, or vanished."""
    digest, days = metric.digest, Baseline(metric.contract, day, past).days
    last = next((each.profile.metrics[digest] for each in reversed(days) if digest in each.profile.metrics), {})
    return sorted(last, key=lambda label: -last[label][1])[:MAX_GROUPS]
