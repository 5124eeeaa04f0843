"""Holding a day whose file in force may not be the producer's last word on all of it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dq_assets.checks.verdict import holding
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.file_names import corrects, stem_of
from dq_assets.findings import Finding, failed, portion
from dq_assets.pipeline.history import History
from dq_assets.steps.losses import lost_rows
from dq_assets.steps.read import Tested, read
from dq_assets.steps.submission import File, Submission, files_read

# A correction may well take away fewer rows than this, however small the file.
LEAST_LOST = 3


def doubtful_order(engine: Engine, submission: Submission, tested: Tested, history: History) -> list[Finding]:
    """A failed `manifest`, unless that has failed already."""
    if submission.contract.delivery.later_files != "replace" or not submission.files[1:] or holding(tested.findings):
        return []
    last = submission.files[-1]
    for rival, why in _rivals(submission, history):
        # Names that differ only in a counter or a time are in order, whichever upload ended first.
        if rival.sha256 != last.sha256 and _form(rival.name) != _form(last.name):
            message = (
                f"{last.name} counts, as the day's last file by name, but {rival.name} {why}. If that one is the"
                " correction, rename it so that it comes last. Otherwise release the day."
            )
            return [failed("manifest", message)]
    return list(filter(None, [_against_unread(engine, submission, tested, history)]))


def is_no_correction(
    engine: Engine, contract: Contract, old: str, old_rows: Relation, new: str, new_rows: Relation
) -> Finding | None:
    """A failure if the rows that take a file's place lack most of its own, as a supplement or another day's file does.

    Without a key a correction may change every row, so then only their number and their times tell.
    """
    time = sql.name(contract.event_time) if contract.event_time else "0"
    measures = f"SELECT count(*), min({time}), max({time}) FROM"
    (had, first, last), (has, new_first, new_last) = (engine.row(f"{measures} {rows}") for rows in (old_rows, new_rows))
    apart = None not in (first, new_first) and (new_first > last or new_last < first)
    lost = lost_rows(engine, old_rows, new_rows) if contract.key or apart else had - has
    if lost < max(LEAST_LOST, (had + 1) / 2):
        return None
    seen = f"{new} was overwritten, and now" if old == new else f"{new} takes the place of {old}, but"
    advice = (
        "If it adds to the day or is another day's, ask for the whole day in one file. If it is a correction, release"
        " the day with `--replace`."
    )
    return failed("manifest", f"{seen} lacks {portion(lost, had)} that the day had. {advice}")


def _against_unread(engine: Engine, submission: Submission, tested: Tested, history: History) -> Finding | None:
    """Two files that are first seen together. The earlier one is read for this alone."""
    *_, old, new = submission.files
    own, location = history.snapshot.on(submission.day), submission.superseded.get(old.sha256)
    if not location or submission.opened or submission.entry_for(new).proves_bytes or submission.sieve:
        return None
    # A file that was judged is compared as published. If it was held, the next one should differ from it.
    judged = [a for a in (own.live if own else []) if old.sha256 in {file.sha256 for file in files_read(a)}]
    if judged or (own and own.published and own.published.delivery.files[-1].sha256 == new.sha256):
        return None
    earlier = read(engine, replace(submission, files=[replace(old, location=location)], manifest=None, decisions=()))
    if holding(earlier.findings):
        return None
    sound = f"(SELECT * FROM {earlier.rows} WHERE _failed IS NULL)"
    return is_no_correction(engine, submission.contract, old.name, sound, new.name, tested.rows)


def _rivals(submission: Submission, history: History) -> Iterator[tuple[File, str]]:
    *earlier, last = submission.files
    own = history.snapshot.on(submission.day)
    known = {file.sha256 for file in own.published.delivery.files} if own and own.published else set()
    for file in (file for file in earlier if file.sha256 not in known):
        if last.sha256 in known:
            yield file, "landed after it"
        elif any(corrects(file.name)) and not last.name.startswith(stem_of(file.name)):
            yield file, "is named like a correction too"


def _form(name: str) -> str:
    return re.sub("[0-9]+", "0", stem_of(name))
