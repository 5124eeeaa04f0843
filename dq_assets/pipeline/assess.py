"""Assessing one day: read, validate, deduplicate, reconcile, measure, check and compare. It writes nothing.

`dq run`, `dq check`, every repair, the backtest, the drill and the summary of a pull all make this one call.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dq_assets import checks
from dq_assets.checks.baseline.profile import Churn, Profile
from dq_assets.checks.check import Day, DayCheck
from dq_assets.checks.verdict import apply_policy, holding
from dq_assets.contract import Contract
from dq_assets.engines.engine import Engine
from dq_assets.findings import Finding
from dq_assets.pipeline.cut_files import with_cut_files
from dq_assets.pipeline.decimal_marks import with_decimal_marks
from dq_assets.pipeline.dropped_rows import with_dropped_rows
from dq_assets.pipeline.file_order import doubtful_order
from dq_assets.pipeline.history import History, file_hashes
from dq_assets.pipeline.known_keys import with_known_keys
from dq_assets.pipeline.lost_files import lost_files
from dq_assets.pipeline.lost_offsets import with_offsets
from dq_assets.pipeline.metrics import measure_metrics
from dq_assets.pipeline.part_gaps import part_gaps
from dq_assets.pipeline.resent_rows import with_resent_rows
from dq_assets.pipeline.rows_again import with_rows_again
from dq_assets.rows import columns
from dq_assets.rows.samples import samples
from dq_assets.rows.sensitive import screened
from dq_assets.steps.deduplicate import Sorted, copies_of_expired, deduplicate
from dq_assets.steps.evidence import rule_findings, with_explanations
from dq_assets.steps.read import Tested, read, without_copied_files
from dq_assets.steps.reconcile import reconcile
from dq_assets.steps.submission import FeedRows, Submission, bytes_fingerprint

if TYPE_CHECKING:
    from dq_assets.pipeline.comparing import Measurement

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

    def with_values(self, engine: Engine, contract: Contract, findings: list[Finding]) -> list[Finding]:
        """For a day whose rows are not stored."""
        needed = {row for finding in findings for row in finding.rows_needed}
        found = samples(engine, contract, self.sorted.notable, needed)
        found |= samples(engine, contract, self.sorted.rows, needed - found.keys())
        return [finding.with_values(found) for finding in findings]


def assess(engine: Engine, submission: Submission, history: History | None) -> Assessment:
    """Without a `history`, the day has no earlier keys and no baseline."""
    contract = submission.contract
    tested, rows = sort_rows(engine, submission, history)
    findings = [_readable(f, submission, tested, history) if f.check == "readable" else f for f in tested.findings]
    if history:
        findings = [
            with_known_keys(f, submission, tested.loaded, history) if f.check == "schema" else f for f in findings
        ]
    if tested.ran_rules:
        findings += rule_findings(engine, contract, rows, tested.advice)
        if history:
            lost = lost_files(engine, submission, tested, history)
            lost = lost or doubtful_order(engine, submission, tested, history)
            findings += lost or part_gaps(engine, submission, tested, history)

    incomparable = _why_incomparable(submission, tested, rows)
    churn = measured = None
    if history:
        # Imported here, so that `dq check` does not pay for NumPy.
        from dq_assets.pipeline.comparing import compare, measure, measure_churn
        from dq_assets.pipeline.hindsight import in_hindsight
        from dq_assets.pipeline.old_parts import with_old_parts

        churn = measure_churn(engine, submission.day, tested, history) if tested.ran_rules else None
        described = _without_deletions(contract, tested, rows)
        measured = None if incomparable else measure(engine, submission, tested, described, history, churn)
    findings += _check_day(engine, submission, tested, rows, history, measured, churn)

    profile = None
    if history and measured:
        findings = with_old_parts(engine, findings, submission.day, tested, history)
        findings, profile = compare(engine, tested, rows, history, measured, findings)
        findings = with_rows_again(engine, findings, submission.day, tested, rows.counts, history)
        findings = with_resent_rows(engine, findings, submission.day, tested, history)
        findings = in_hindsight(findings, submission.day, profile, history)
    elif not incomparable:
        findings += measure_metrics(engine, contract, submission.day, rows, None, []).findings
    if history and tested.ran_rules and not _is_partial(submission, tested):
        findings = with_dropped_rows(engine, findings, submission.day, tested, rows.counts.duplicates, history)
    findings = with_explanations(engine, contract, rows, findings)
    findings = _without_sensitive_totals(submission, findings)
    if contract.sensitive:
        findings = screened(engine, contract, contract.sensitive, rows.rows, findings)
    return Assessment(tested, rows, apply_policy(contract, findings, incomparable or NO_BASELINE), profile)


def sort_rows(engine: Engine, submission: Submission, history: History | None) -> tuple[Tested, Sorted]:
    """Give each row its outcome. This is all that rebuilding an attempt's rows needs."""
    tested = read(engine, submission)
    earlier = history.earlier_copies(engine, submission.day, tested.rows) if history and tested.ran_rules else None
    known = history.expired_keys(submission.day, submission.day) if history and tested.ran_rules else []
    expired = copies_of_expired(engine, submission.contract, submission.day, tested.rows, known) if known else None
    rows = deduplicate(engine, submission.contract, tested, earlier, submission.copies, expired)
    erased = replace(submission.erased, marks=[*submission.erased.marks, *tested.spared]).of_feed(
        submission.contract.name
    )
    contract, day = submission.contract, submission.day
    versions = history.versions_before(day) if history and contract.updates and contract.reconcile else None
    return tested, reconcile(engine, contract, day, submission.tables, tested, rows, erased, versions)


def _readable(finding: Finding, submission: Submission, tested: Tested, history: History | None) -> Finding:
    """The readers' finding, once each file has been compared with the habits of the feed's other files."""
    finding = with_cut_files(finding, submission, tested.endings, history)
    finding = with_offsets(finding, submission.day, tested.offsets, history)
    return with_decimal_marks(finding, submission.day, tested.marks, history)


def _without_deletions(contract: Contract, tested: Tested, rows: Sorted) -> Sorted:
    """A version that deletes need have no values. Like a malformed record, it counts only in the profile's volume."""
    if not (contract.updates and contract.updates.deleted):
        return rows
    marked = f"""(
        SELECT {columns.typed(contract)}, _row, _file, coalesce(_malformed, deleting._text) AS _malformed, _passes
        FROM {rows.deduplicated} AS kept LEFT JOIN (
            SELECT _row, 'deletes' AS _text FROM {tested.rows} WHERE NOT ({columns.NOT_DELETING})
        ) AS deleting USING (_row)
    )"""
    return replace(rows, deduplicated=marked)


def _without_sensitive_totals(submission: Submission, findings: list[Finding]) -> list[Finding]:
    """`reconcile` quotes another feed's total, and the sum that should equal it."""
    secret = {
        spec.name
        for spec in submission.contract.reconcile
        if isinstance(theirs := submission.tables.get(spec.equals.table), FeedRows)
        if spec.equals.column in theirs.contract.sensitive
    }
    return [finding.hiding(lambda quote: True) if finding.check in secret else finding for finding in findings]


def _why_incomparable(submission: Submission, tested: Tested, rows: Sorted) -> str | None:
    if not tested.ran_rules:
        return "The columns are not the contract's, so no row was tested."
    if _is_partial(submission, tested):
        return "A file could not be read, so the day's rows are not all known."
    return None if rows.counts.deduplicated else "The day has no new rows."


def _is_partial(submission: Submission, tested: Tested) -> bool:
    return "readable" in holding(apply_policy(submission.contract, tested.findings))


def _taken_back(engine: Engine, rows: Sorted) -> int:
    sound = "_outcome = 'quarantined' AND _failed IS NULL AND _clashes IS NULL"
    return int(engine.scalar(f"SELECT count(*) FROM {rows.notable} WHERE _decision = 'discarded' AND {sound}"))


def _check_day(
    engine: Engine,
    submission: Submission,
    tested: Tested,
    rows: Sorted,
    history: History | None,
    measured: "Measurement | None",
    churn: Churn | None,
) -> list[Finding]:
    """Run the checks that look at the day's own rows, as far as they can say anything about it."""
    marks = [bytes_fingerprint(submission.in_force), measured.comparison.profile.fingerprint if measured else ""]
    known = frozenset(filter(None, marks))
    own = history.snapshot.on(submission.day) if history else None
    day = Day(
        day=submission.day,
        as_of=submission.as_of,
        counts=rows.counts,
        engine=engine,
        delivered=without_copied_files(submission, tested),
        deduplicated=rows.deduplicated,
        files={file.name: file.sha256 for file in submission.in_force},
        fingerprints=known,
        neighbours=measured.neighbours(history, known) if history and measured else [] if history else None,
        comparison=measured.comparison if measured else None,
        churn=churn,
        published=file_hashes(own.published) if own and own.published else frozenset(),
        taken_back=_taken_back(engine, rows) if submission.decisions else 0,
    )
    partial, empty = tested.ran_rules and _is_partial(submission, tested), not rows.counts.deduplicated
    asked: list[DayCheck[Any]] = checks.active(submission.contract, DayCheck) if tested.ran_rules or empty else []
    return [
        check.judge(day)
        for check in asked
        if (check.runs_on_part or not partial) and (check.runs_on_empty or not empty)
    ]
