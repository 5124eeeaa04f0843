"""Under `later_files: replace`, holding a day whose last file would drop rows that were never published."""

from collections.abc import Iterator
from functools import partial

from dq_assets.checks.verdict import holding
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed
from dq_assets.ledger.records import Archived, Attempt
from dq_assets.pipeline import corrections
from dq_assets.pipeline.decide import WITHDRAWAL
from dq_assets.pipeline.history import History, file_hashes
from dq_assets.pipeline.past_files import archived, holds_of, is_short, replaced_unseen
from dq_assets.steps.read import Tested, read
from dq_assets.steps.submission import Submission

_NOT_OF_THE_DAY = {"repeated", "not_empty", WITHDRAWAL}


def replaced_rows(
    engine: Engine, submission: Submission, tested: Tested, history: History, attempts: list[Attempt]
) -> Finding | None:
    """Each sound file must be corrected by the last one, or by the next, as in a table that changes hour by hour."""
    following: Archived | None = None
    for old in _to_compare(submission, history, attempts):
        with engine.scope():
            if not (rows := sound_rows(engine, submission, old)):
                continue
            found = _cut(engine, submission, tested, old, rows)
            found = found or _uncorrected(engine, submission, tested, old, rows, following)
        if found and not any(old.sha256 in file_hashes(a) for a in _other_days(submission, history)):
            return failed(
                found.check, f"{found.message} If {old.name} was a mistake, remove it and run the day by name."
            )
        following = following if found else old
    return None


def _uncorrected(
    engine: Engine, submission: Submission, tested: Tested, old: Archived, rows: Relation, following: Archived | None
) -> Finding | None:
    lacking = partial(
        corrections.is_no_correction, engine, submission.contract, old.name, rows, submission.files[-1].name
    )
    if (found := lacking(tested.rows)) and following and (theirs := sound_rows(engine, submission, following)):
        return found if lacking(theirs) else None
    return found


def sound_rows(engine: Engine, submission: Submission, file: Archived) -> Relation | None:
    """The passing rows of a file that is not in force. None if it is faulty, or the archive has lost it."""
    if not (alone := submission.replaced.get(file.sha256)):
        return None
    earlier = read(engine, alone)
    return None if holding(earlier.findings) else f"(SELECT * FROM {earlier.rows} WHERE _failed IS NULL)"


def _to_compare(submission: Submission, history: History, attempts: list[Attempt]) -> Iterator[Archived]:
    entry, files = submission.entry_for(submission.files[-1]), archived(submission)
    judged = {attempt.delivery.files[-1].sha256: attempt for attempt in attempts if attempt.delivery.files}
    listed = submission.manifest and submission.manifest.lists_files
    for file in [] if submission.is_vouched_for(submission.files[-1]) else replaced_unseen(attempts, files):
        attempt = judged.get(file.sha256)
        vouched = (attempt and entry.rows is not None) or (listed and file not in files)
        if not (vouched or (attempt and _was_wrong(attempt, holds_of(attempt, history), file.name == files[-1].name))):
            yield file


def _was_wrong(attempt: Attempt, holds: list[Finding], overwritten: bool) -> bool:
    """If so, the next file should differ from it. One that was only short, or out of place, may be a part."""
    if overwritten and any(found.check == "manifest" for found in holds):
        return True
    checks = {found.check for found in holds} - {"manifest"}
    stale = 2 * attempt.counts.duplicates > attempt.counts.delivered
    return bool(stale or checks & _NOT_OF_THE_DAY or (checks and not any(map(is_short, holds))))


def _cut(engine: Engine, submission: Submission, tested: Tested, old: Archived, rows: Relation) -> Finding | None:
    earlier = submission.replaced[old.sha256].in_force
    if not len(submission.in_force) == len(earlier) == 1:
        return None
    last = submission.in_force[0]
    is_whole = partial(corrections.only_cancels_the_last, engine, submission.contract, rows, tested.rows)
    entry, ending = submission.entry_for(last), tested.endings.get(last.name)
    if not corrections.is_cut(entry, last.location, earlier[0].location, ending, is_whole):
        return None
    return corrections.shorter(f"{last.name} is only the start of {old.name}, as when an upload breaks off.")


def _other_days(submission: Submission, history: History) -> list[Attempt]:
    around = [*history.before(submission.day), *history.after(submission.day)]
    return [partition.published for partition in around if partition.published]
