"""Assessing one day: read, validate, deduplicate, check, profile and compare. It returns a value and writes nothing.

`dq run`, `dq check`, every repair, the backtest, the drill and the summary of a pull all make this one call.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dq_assets import checks
from dq_assets.checks.baseline.profile import PastDay, Profile
from dq_assets.checks.check import Day, DayCheck
from dq_assets.checks.day.repeated import Repeated
from dq_assets.checks.verdict import apply_policy, awaits_late_rows, holding
from dq_assets.engines import duck, sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed, portion
from dq_assets.ledger.records import Partition
from dq_assets.pipeline.history import History, fingerprints, neighbours, past_days
from dq_assets.pipeline.metrics import Measured, measure_metrics
from dq_assets.rows import columns
from dq_assets.sources.landing import in_order
from dq_assets.steps.deduplicate import Sorted, deduplicate
from dq_assets.steps.evidence import rule_findings, with_explanations
from dq_assets.steps.late import with_late_rows
from dq_assets.steps.losses import lost_rows
from dq_assets.steps.profile import profile
from dq_assets.steps.read import Tested, read
from dq_assets.steps.reconcile import reconcile
from dq_assets.steps.submission import Submission, bytes_fingerprint, files_in_force

NO_BASELINE = "There is no baseline outside a project. `dq run` compares with earlier days."


@dataclass(frozen=True)
class Assessment:
    """Its relations last until the engine's current scope ends."""

    tested: Tested
    sorted: Sorted
    # One for each of the contract's checks, with its action.
    findings: list[Finding]
    # None where the day cannot be compared with others.
    profile: Profile | None


def assess(engine: Engine, submission: Submission, history: History | None) -> Assessment:
    """Without a `history`, the day has no earlier keys and no baseline."""
    contract, day = submission.contract, submission.day
    tested, rows = sort_rows(engine, submission, history)
    findings = list(tested.findings)
    if tested.ran_rules:
        findings += rule_findings(engine, contract, rows, tested.advice)
        findings += _lost_files(engine, submission, tested, history) if history else []

    incomparable = _why_incomparable(submission, tested, rows)
    before = history.before(day) if history and not incomparable else []
    fingerprint = "" if incomparable or not history else _fingerprint(engine, submission, tested)
    findings += _check_day(engine, submission, tested, rows, history, before, fingerprint)

    measured, metrics = None, Measured([])
    if not incomparable:
        metrics = measure_metrics(engine, contract, day, rows, history, past_days(before))
    if history and not incomparable:
        measured = replace(
            profile(engine, contract, day, rows.counts.duplicates, rows.deduplicated), fingerprint=fingerprint
        )
        measured = replace(measured, metrics=metrics.values)
        compared, measured = _compare(engine, submission, tested, history, measured, metrics.past, findings)
        findings += compared
    findings = with_explanations(engine, contract, rows, [*findings, *metrics.findings])
    return Assessment(tested, rows, apply_policy(contract, findings, incomparable or NO_BASELINE), measured)


def sort_rows(engine: Engine, submission: Submission, history: History | None) -> tuple[Tested, Sorted]:
    """Give each row its outcome. This is all that rebuilding an attempt's rows needs."""
    tested = read(engine, submission)
    earlier = history.earlier_copies(engine, submission.day, tested.rows) if history and tested.ran_rules else None
    rows = deduplicate(engine, submission.contract, tested, earlier, submission.copies)
    return tested, reconcile(engine, submission.contract, submission.day, submission.tables, tested, rows)


def _why_incomparable(submission: Submission, tested: Tested, rows: Sorted) -> str | None:
    if not tested.ran_rules:
        return "The columns are not the contract's, so no row was tested."
    if _is_partial(submission, tested):
        return "A file could not be read, so the day's rows are not all known."
    return None if rows.counts.deduplicated else "The day has no new rows."


def _is_partial(submission: Submission, tested: Tested) -> bool:
    return "readable" in holding(apply_policy(submission.contract, tested.findings))


def _without_copied_files(submission: Submission, tested: Tested) -> Relation:
    return (
        f"(SELECT * FROM {tested.rows} WHERE _file NOT IN ({sql.texts(submission.copies)}))"
        if submission.copies
        else tested.rows
    )


def _fingerprint(engine: Engine, submission: Submission, tested: Tested) -> str:
    """A sum of the rows' digests is the same in any order. A malformed record has no values to tell it by."""
    if not checks.active(submission.contract, Repeated):
        return ""
    rows = _without_copied_files(submission, tested)
    total = engine.scalar(f"SELECT sum(CAST({sql.CONTENT} AS DECIMAL(38, 0))) FROM {rows} WHERE _malformed IS NULL")
    return f"{duck.hashing()}:{total}" if total is not None else ""


def _check_day(
    engine: Engine,
    submission: Submission,
    tested: Tested,
    rows: Sorted,
    history: History | None,
    before: list[Partition],
    fingerprint: str,
) -> list[Finding]:
    """Run the checks that look at the day's own rows, as far as they can say anything about it."""
    known, others = frozenset(filter(None, [fingerprint, bytes_fingerprint(submission.in_force)])), None
    if history:
        # Of two equal days, the one that is already published is not the repetition.
        own = history.snapshot.on(submission.day)
        came_first = own and own.published and fingerprints(own.published) & known
        others = neighbours(before, held_too=not came_first)
        others += [] if came_first or not fingerprint else neighbours(history.after(submission.day), held_too=False)
    delivered, files = _without_copied_files(submission, tested), {f.name: f.sha256 for f in submission.in_force}
    day = Day(submission.day, submission.as_of, rows.counts, engine, delivered, rows.deduplicated, files, known, others)
    partial, empty = tested.ran_rules and _is_partial(submission, tested), not rows.counts.deduplicated
    asked: list[DayCheck[Any]] = checks.active(submission.contract, DayCheck) if tested.ran_rules or empty else []
    return [
        check.judge(day)
        for check in asked
        if (check.runs_on_part or not partial) and (check.runs_on_empty or not empty)
    ]


def _compare(
    engine: Engine,
    submission: Submission,
    tested: Tested,
    history: History,
    measured: Profile,
    past: list[PastDay],
    others: list[Finding],
) -> tuple[list[Finding], Profile]:
    """Compare the day with its baseline. If a shortfall is all that holds it, count the rows that came late too."""
    contract, day = submission.contract, submission.day
    findings = checks.compare(contract, day, measured, past)
    if awaits_late_rows(contract, apply_policy(contract, [*others, *findings])) and (
        later := history.later_rows(engine, day)
    ):
        own = f"(SELECT {columns.typed(contract)} FROM {tested.rows})"
        measured = with_late_rows(engine, contract, day, measured, own, later)
        findings = checks.compare(contract, day, measured, past)
    return findings, measured


def _lost_files(engine: Engine, submission: Submission, tested: Tested, history: History) -> list[Finding]:
    """With no list of files, a late part that follows a clean-up looks like a replacement. The rows tell them apart."""
    own = history.snapshot.on(submission.day)
    if not (own and own.published) or (submission.manifest and submission.manifest.lists_files):
        return []
    published, names = own.published, [file.name for file in submission.files]
    gone = [
        file.name for file in files_in_force(published.contract, published.delivery.files) if file.name not in names
    ]
    if not gone or (
        submission.contract.delivery.later_files == "replace"
        and list(in_order({name: Path(name) for name in [*gone, *names]}))[-1] in names
    ):
        return []
    theirs = f"(SELECT * FROM {history.accepted_rows(engine, [published])} WHERE _file IN ({sql.texts(gone)}))"
    if not (lost := lost_rows(engine, theirs, tested.rows)):
        return []
    message = (
        f"{gone[0]} is no longer among the day's files, and they lack {portion(lost, published.counts.accepted)} "
        "that are published. If the new files add to the day, put the old ones back beside them. "
        "If they replace it, release the day with `--replace`."
    )
    return [failed("manifest", message)]
