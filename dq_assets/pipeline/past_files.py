"""What a day's earlier attempts say about its files."""

from collections.abc import Sequence
from itertools import pairwise

from dq_assets.findings import Finding
from dq_assets.ledger.records import Archived, Attempt
from dq_assets.pipeline.history import History
from dq_assets.sources.stray_kinds import stray_named
from dq_assets.steps.submission import Submission


def attempts_of(submission: Submission, history: History) -> list[Attempt]:
    """The day's attempts, oldest first."""
    snapshot = history.snapshot
    if not (own := snapshot.on(submission.day)):
        return []
    committed = snapshot.ledger.attempts(snapshot.feed, submission.day, snapshot.commit)
    by_number = {attempt.number: attempt for attempt in [*committed, *own.live]}
    return [by_number[number] for number in sorted(by_number)]


def archived(submission: Submission) -> tuple[Archived, ...]:
    return tuple(Archived(file.name, file.sha256) for file in submission.files)


def unsettled(attempts: Sequence[Attempt], files: tuple[Archived, ...]) -> dict[Archived, Attempt | None]:
    """The files that have come since the day was last accepted, each with the last attempt that had it.

    A file that went while no other came is left out. That starts no run, so a person took it away and ran the day.
    That is not so if the day was held for a file beside the pattern, whose going does start one.
    """
    accepted = [attempt for attempt in attempts if attempt.verdict == "accepted"]
    if any(attempt.delivery.files == files for attempt in accepted):
        return {}
    held = [attempt for attempt in attempts if not accepted or attempt.number > accepted[-1].number]
    found: dict[Archived, Attempt | None] = {}
    for attempt, (before, after) in zip(held, pairwise([*(a.delivery.files for a in held), files]), strict=True):
        found |= dict.fromkeys(before, attempt)
        is_by_hand = set(after) <= set(before) and not any(map(stray_named, attempt.delivery.refused))
        for file in set(before) - set(after) if is_by_hand else ():
            del found[file]
    found |= {file: None for file in files if file not in found}
    settled = {file.sha256 for file in accepted[-1].delivery.files} if accepted else set()
    return {file: attempt for file, attempt in found.items() if file.sha256 not in settled}


def replaced_unseen(attempts: Sequence[Attempt], files: tuple[Archived, ...]) -> list[Archived]:
    """The unsettled files whose place the last of `files` takes, the newest first and one of each content."""
    others = {file.sha256: file for file in unsettled(attempts, files) if file.sha256 != files[-1].sha256}
    return list(reversed(others.values()))


def holds_of(attempt: Attempt, history: History) -> list[Finding]:
    return [found for found in history.snapshot.findings(attempt) if found.holds] if attempt.verdict == "held" else []


def is_short(finding: Finding) -> bool:
    return bool(finding.evidence.get("short"))
