"""Holding a day whose file stops without the line end that the feed's other files have.

Below values of any length, `12` cannot be told from the start of `1250`. Only the producer's habit shows the cut, so
each attempt's `readable` finding records that habit. No row changes, so a rebuild needs none of this.
"""

from collections.abc import Iterator
from dataclasses import replace

from dq_assets.checks.baseline.days import NEW_NORMALS
from dq_assets.findings import Finding, failed
from dq_assets.ledger.records import Attempt
from dq_assets.pipeline.history import History, file_hashes
from dq_assets.readers.model import Ending
from dq_assets.steps.submission import File, Submission

# The key in the evidence that says, for each text format, whether all of the day's files end with a line end.
HABIT = "line_ends"
# The key that has the format of each file that nothing proves whole, by its name. Later days may show it to be cut.
UNPROVEN = "unproven"
# A file without a line end is usual for so many days after one was accepted.
REMEMBERED_DAYS = 14


def with_cut_files(
    readable: Finding, submission: Submission, endings: dict[str, Ending], history: History | None
) -> Finding:
    """Give `readable` with the day's habit, and as a failure if a file breaks the feed's."""
    formats = sorted({ending.format for ending in endings.values()})
    ended = {kind: [ending.line_end for ending in endings.values() if ending.format == kind] for kind in formats}
    habit: dict[str, object] = {HABIT: {kind: all(files) for kind, files in ended.items()}} if ended else {}
    cut = [file for file in submission.in_force if file.name in endings and endings[file.name].may_be_cut]
    unproven = [file for file in cut if not submission.entry_for(file).proves_bytes]
    habit |= {UNPROVEN: {file.name: endings[file.name].format for file in unproven[:100]}} if unproven else {}
    doubted = _unpublished(unproven, submission, history) if unproven and not readable.holds else []
    for kind in sorted({endings[name].format for name in doubted}):
        earlier = _always_ended(history, submission, kind) if history else None
        if earlier or (earlier is None and 2 * sum(ended[kind]) >= len(ended[kind])):
            names = [name for name in doubted if endings[name].format == kind]
            others = "the feed's earlier files" if earlier else "the day's other files"
            message = (
                f"{names[0]} stops without a line end, which {others} have, so it seems to be cut off in its last row."
                " Ask for the file again. If it is whole, release the day, with `--new-normal` if the producer now"
                " writes files so. A `delivery.footer`, or a manifest's `bytes` or hash, proves a file whole."
            )
            readable = failed("readable", message, files=names, learnt=True)
    return replace(readable, evidence=readable.evidence | habit)


def _unpublished(files: list[File], submission: Submission, history: History | None) -> list[str]:
    """The names of those that the day has not published already."""
    own = history and history.snapshot.on(submission.day)
    known = file_hashes(own.published) if own and own.published and own.published.standing != "released" else ()
    return [file.name for file in files if file.sha256 not in known]


def _always_ended(history: History, submission: Submission, kind: str) -> bool | None:
    """Whether the published files of that format all had a final line end. None if no such file is known."""
    answer = None
    for attempt in _witnesses(history, submission):
        readable = next((found for found in history.snapshot.findings(attempt) if found.check == "readable"), None)
        ended = readable.evidence.get(HABIT, {}).get(kind) if readable else None
        if ended is False:
            return False
        answer = answer or ended
    return answer


def _witnesses(history: History, submission: Submission) -> Iterator[Attempt]:
    """The day's own published attempt, those of the last days, and older ones that were made the new normal."""
    own = history.snapshot.on(submission.day)
    partitions = [*filter(None, [own]), *reversed(history.before(submission.day))]
    sound = (p.published for p in partitions if p.published and p.published.standing != "released")
    return (attempt for age, attempt in enumerate(sound) if age < REMEMBERED_DAYS or attempt.standing in NEW_NORMALS)
