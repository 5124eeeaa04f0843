"""Under `later_files: replace`, holding a day whose last file by name may not be the producer's last word."""

import re
from collections.abc import Iterator

from dq_assets.checks.verdict import holding
from dq_assets.file_names import first_names, stem_of
from dq_assets.findings import Finding, failed
from dq_assets.pipeline.history import History
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import File, Submission


def doubtful_order(submission: Submission, tested: Tested, history: History) -> list[Finding]:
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
    return []


def _rivals(submission: Submission, history: History) -> Iterator[tuple[File, str]]:
    *earlier, last = submission.files
    own = history.snapshot.on(submission.day)
    known = {file.sha256 for file in own.published.delivery.files} if own and own.published else set()
    for file in (file for file in earlier if file.sha256 not in known):
        if last.sha256 in known:
            yield file, "landed after it"
        elif _is_worded(file.name) and not last.name.startswith(stem_of(file.name)):
            yield file, "is named like a correction too"


def _form(name: str) -> str:
    return re.sub("[0-9]+", "0", stem_of(name))


def _is_worded(name: str) -> bool:
    """Whether it has a mark such as `_final`, which does not say what it follows."""
    return any(re.search("[A-Za-z]", stem_of(name)[len(stem_of(first)) :]) for first in first_names(name))
