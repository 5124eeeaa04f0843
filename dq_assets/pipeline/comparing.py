"""Measuring a day, and comparing it with the days before it."""

from dataclasses import dataclass, replace
from datetime import date

from dq_assets import checks
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.profile import Churn, Profile
from dq_assets.checks.check import Neighbour
from dq_assets.checks.day.repeated import Repeated
from dq_assets.checks.verdict import apply_policy, awaits_late_rows
from dq_assets.engines.engine import Engine
from dq_assets.findings import Finding
from dq_assets.ledger.records import Partition
from dq_assets.ledger.row_files import ACCEPTED
from dq_assets.pipeline.group_names import GroupNames
from dq_assets.pipeline.history import DAY, History, fingerprints, neighbours, past_days, rows_fingerprint
from dq_assets.pipeline.metrics import measure_metrics
from dq_assets.rows import columns
from dq_assets.steps.deduplicate import Sorted
from dq_assets.steps.late import with_late_rows
from dq_assets.steps.odd_rows import with_odd_rows
from dq_assets.steps.profile import for_ledger, profile
from dq_assets.steps.profile_changes import Earlier
from dq_assets.steps.read import Tested, without_copied_files
from dq_assets.steps.submission import Submission


@dataclass(frozen=True)
class Measurement:
    comparison: Comparison
    before: list[Partition]
    # The last snapshot, in a feed of snapshots.
    earlier: Earlier | None
    # Of the metrics that could not be measured. They take the place of what comparing says.
    findings: list[Finding]

    def neighbours(self, history: History, known: frozenset[str]) -> list[Neighbour]:
        """The days that this one, which is `known` by those fingerprints, may repeat."""
        day = self.comparison.baseline.day
        own = history.snapshot.on(day)
        # Of two equal days, the one that is already published is not the repetition.
        if own and own.published and fingerprints(own.published) & known:
            return neighbours(self.before, held_too=False)
        later = history.after(day) if self.comparison.profile.fingerprint else []
        return neighbours(self.before, held_too=True) + neighbours(later, held_too=False)


def measure(
    engine: Engine, submission: Submission, tested: Tested, rows: Sorted, history: History, churn: Churn | None
) -> Measurement:
    contract, day = submission.contract, submission.day
    before = history.before(day)
    earlier = history.earlier_snapshot(engine, before)
    metrics = measure_metrics(engine, contract, day, rows, history, past_days(before))
    measured = replace(
        profile(engine, contract, day, rows.counts.duplicates, rows.deduplicated, earlier),
        fingerprint=_fingerprint(engine, submission, tested),
        metrics=metrics.values,
        churn=churn,
        erased=rows.counts.erased,
    )
    return Measurement(Comparison.of(contract, day, measured, metrics.past), before, earlier, metrics.findings)


def measure_churn(engine: Engine, day: date, tested: Tested, history: History) -> Churn | None:
    """A key whose row is quarantined is not lost, and a record whose key cannot be read may be any key's."""
    published = [p.published for p in history.before(day) if p.published] if history.contract.snapshots else []
    if not published:
        return None
    last = published[-1]
    theirs = history.stored.on(engine, history.stored.keys, [last], ACCEPTED)
    if last.expired:
        # Its rows are all kept only while no later snapshot is published.
        if history.snapshot.published(last.day + DAY):
            return None
        theirs = engine.scan([history.stored.kept_keys(last)], history.stored.keys([]))
    keys, keyless = engine.row(f"SELECT count(DISTINCT _key), count(*) - count(_key) FROM {tested.rows}")
    had, kept = engine.row(f"""
        SELECT count(theirs._key), count(mine._key)
        FROM {theirs} AS theirs LEFT JOIN (SELECT DISTINCT _key FROM {tested.rows}) AS mine ON theirs._key = mine._key
    """)
    # A key whose row has only now got an erased value is not lost by the producer.
    keyless += max(sum(map(len, tested.erased.values())) - last.counts.erased, 0)
    return Churn((day - last.day).days, had, max(had - kept - keyless, 0), keys - kept)


def compare(
    engine: Engine, tested: Tested, rows: Sorted, history: History, measured: Measurement, others: list[Finding]
) -> tuple[list[Finding], Profile]:
    """Give the `others` with the findings of the baseline's checks, and the profile that is to be stored.

    If a shortfall is all that holds the day, the rows that came late count too.
    """
    baseline, found = measured.comparison.baseline, measured.comparison.profile
    contract, day, past = baseline.contract, baseline.day, baseline.history
    names = GroupNames(engine, history.stored, found, measured.before)
    compared = checks.compare(contract, day, found, past, names)
    short = awaits_late_rows(contract, apply_policy(contract, [*others, *compared]))
    if short and (later := history.later_rows(engine, day)):
        own = f"(SELECT {columns.typed(contract)} FROM {tested.rows})"
        found = with_late_rows(engine, contract, day, found, own, later)
        compared = checks.compare(contract, day, found, past, names)
    findings = [*others, *with_odd_rows(engine, rows, measured.earlier, measured.comparison, compared)]
    return [*findings, *measured.findings], for_ledger(contract, found.after(findings))


def _fingerprint(engine: Engine, submission: Submission, tested: Tested) -> str:
    if not checks.active(submission.contract, Repeated):
        return ""
    return rows_fingerprint(engine, without_copied_files(submission, replace(tested, rows=tested.as_if_sound)))
