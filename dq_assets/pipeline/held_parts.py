"""Holding a day whose folder has lost a good file while the day was held for another reason."""

import re
from itertools import groupby

from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, failed, plural, portion
from dq_assets.ledger.records import Attempt
from dq_assets.ledger.row_files import ALL
from dq_assets.pipeline.corrections import are_rewritten
from dq_assets.pipeline.history import History
from dq_assets.pipeline.past_files import archived, attempts_of, holds_of, is_short, unsettled
from dq_assets.sources.stray_kinds import stray_named
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import Submission, files_read

# In the evidence of such a hold. It outlasts the stored rows that it was found from.
PART_GONE = "part_gone"


def lost_part(engine: Engine, submission: Submission, tested: Tested, history: History) -> Finding | None:
    """A file that went as others came may be the bad one, replaced. It was good if the fault lay elsewhere."""
    if submission.contract.delivery.later_files != "add" or (submission.manifest and submission.manifest.lists_files):
        return None
    attempts, files = attempts_of(submission, history), archived(submission)
    names, hashes = {file.name for file in files}, {file.sha256 for file in files}
    gone = [
        (attempt, file.name)
        for file, attempt in unsettled(attempts, files).items()
        if attempt and file.name not in names and file.sha256 not in hashes
    ]
    for _, pairs in groupby(sorted(gone, key=lambda pair: pair[0].number), lambda pair: pair[0].number):
        (attempt, *_), lacking = zip(*pairs, strict=True)
        if attempt.files:
            found = _good_part(engine, submission, tested, history, attempt, set(lacking))
        else:
            again = holds_of(attempts[-1], history) if attempts[-1].delivery.files == files else []
            found = next((failed(f.check, f.message, **f.evidence) for f in again if PART_GONE in f.evidence), None)
        if found:
            return found
    return None


def _good_part(
    engine: Engine, submission: Submission, tested: Tested, history: History, held: Attempt, gone: set[str]
) -> Finding | None:
    rows = history.stored.on(engine, history.stored.comparable, [held], ALL)
    counts = _counts(engine, rows, tested.rows)
    # A member of a bundle goes with it.
    missing = {name for name, (had, lost, _) in counts.items() if 2 * lost > had and {name, _bundle(name)} & gone}
    # Neither of these holds was for a fault of the day's own files.
    holds = [f for f in holds_of(held, history) if PART_GONE not in f.evidence and not stray_named(f.message)]
    blamed = _named(" ".join(found.message for found in holds), [file.name for file in files_read(held)])
    hashes = {file.sha256 for file in submission.in_force}
    changed = {file.name for file in files_read(held) if file.sha256 not in hashes}
    if not (changed - (missing - blamed) or all(map(is_short, holds))):
        return None
    good = [name for name in sorted(missing - blamed) if counts[name][2] < counts[name][0]]
    theirs = f"(SELECT * FROM {rows} WHERE _outcome = 'held' AND _file IN ({sql.texts(good)}))"
    had, lost = (sum(counts[name][at] for name in good) for at in (0, 1))
    if not good or are_rewritten(engine, submission.contract, theirs, tested.rows, had):
        return None
    others = f" So did {plural(len(good) - 1, 'other file')}." if good[1:] else ""
    message = (
        f"{good[0]} came while the day was held, and has gone again.{others} The day now lacks {portion(lost, had)}"
        " that had come. If the new files add to the day, put the old ones back beside them, or ask for them again."
        " If they replace it, release the day."
    )
    return failed("manifest", message, **{PART_GONE: True})


def _counts(engine: Engine, rows: Relation, new: Relation) -> dict[str, tuple[int, int, int]]:
    """For each stored file: its passing rows, those of them that are not among the new, and its failing rows."""
    identity = f"coalesce(_key, {sql.CONTENT}) AS identity"
    found = engine.rows(f"""
        SELECT _file, count(CASE WHEN _outcome = 'held' THEN 1 END),
            count(CASE WHEN _outcome = 'held' AND now.identity IS NULL THEN 1 END),
            count(CASE WHEN _outcome = 'quarantined' THEN 1 END)
        FROM (SELECT _file, _outcome, {identity} FROM {rows}) AS was
        LEFT JOIN (SELECT DISTINCT {identity} FROM {new}) AS now ON was.identity = now.identity GROUP BY 1
    """)
    return {name: (had, lost, failing) for name, had, lost, failing in found}


def _named(message: str, names: list[str]) -> set[str]:
    return {name for name in names if name in message and re.search(rf"(?<![\w-]){re.escape(name)}(?!\w)", message)}


def _bundle(name: str) -> str:
    return name.partition("/")[0]
