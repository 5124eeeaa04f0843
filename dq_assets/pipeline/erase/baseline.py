"""Measuring the baseline's days again without their erased rows, so that later days are not held for lacking them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from dq_assets.checks.baseline.days import Baseline
from dq_assets.checks.baseline.profile import MetricValues, Profile
from dq_assets.checks.day.metric import Metric
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import RowFiles
from dq_assets.ledger.store import Store
from dq_assets.pipeline.history import DAY, History, past_days
from dq_assets.rows import columns
from dq_assets.steps.metrics import measure
from dq_assets.steps.profile import for_ledger, profile

# A smaller share of a day's rows moves nothing but a small group's share or a metric.
LEAST_SHARE = 0.005
# If the baseline has lost this share, its expired days, which cannot be measured again, no longer count.
OUTDATING_SHARE = 0.02


def measured_again(store: Store, stored: RowFiles, rewritten: Sequence[Attempt]) -> Iterator[Attempt]:
    """Give the attempts that get a new profile. Those that were `rewritten` have their new files and counts."""
    if not (before := History(store.ledger.snapshot(rewritten[0].feed), stored, False).before(date.max)):
        return
    days = {past.day for past in Baseline(stored.contract, before[-1].latest.day + DAY, past_days(before)).days}
    standing = [now.published for now in before if now.published and now.published.day in days]
    new, lost, had = {(attempt.day, attempt.number): attempt for attempt in rewritten}, 0, 0
    for attempt in (new.get((old.day, old.number), old) for old in standing if not old.expired):
        was = attempt.profile
        assert was
        gone, contract = attempt.counts.erased - was.erased, attempt.contract
        lost, had = lost + gone, had + was.rows
        if (attempt.day, attempt.number) in new and (
            gone >= LEAST_SHARE * was.rows or contract.shares or contract.metrics
        ):
            yield _with(attempt, _measured(store, stored, attempt, was))
    for attempt in standing if lost and lost >= OUTDATING_SHARE * had else []:
        if attempt.expired and attempt.profile:
            yield _with(attempt, replace(attempt.profile, outdated=True))


def _measured(store: Store, stored: RowFiles, attempt: Attempt, was: Profile) -> Profile:
    """What came of comparing the day with others stays as it was."""
    contract, day = attempt.contract, attempt.day
    rows = f"""(
        SELECT {columns.typed(contract)}, _day, _row, _file, _malformed, _outcome = 'accepted' AS _passes
        FROM {stored.as_stored(attempt)} WHERE _outcome <> 'duplicate'
    )"""
    with store.engine(contract.delivery.timezone) as engine:
        metrics = dict[str, MetricValues]()
        for metric in (metric for metric in Metric.asked_by(contract) if metric.digest in was.metrics):
            if isinstance(found := measure(engine, metric, f"(FROM {rows} WHERE _passes)").get(day), dict):
                metrics[metric.digest] = found
        now = profile(engine, contract, day, attempt.counts.duplicates, rows)
    now = replace(now, metrics=metrics, erased=attempt.counts.erased, fingerprint=was.fingerprint, doubted=was.doubted)
    return for_ledger(contract, replace(now, late=was.late, changes=was.changes, churn=was.churn))


def _with(attempt: Attempt, measured: Profile) -> Attempt:
    return replace(attempt, profile_json=json.dumps(measured.to_json()))
