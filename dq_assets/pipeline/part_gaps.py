"""Holding a day that lacks one of its numbered parts.

Spark writes no file for an empty partition, so a gap counts only in a feed whose earlier days had none.
"""

import re
from collections.abc import Iterable

from dq_assets.checks.verdict import holding
from dq_assets.findings import Finding, failed, plural
from dq_assets.pipeline.history import History
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import Submission

# The days that are looked back on, and how many of them must have had the part.
EARLIER_DAYS, LEAST_DAYS = 28, 3
STEADY_DAYS = 7
_PART = re.compile(r"(?i)(?<![a-z])part[-_]?(?:[mr]-)?([0-9]{1,5})(?![0-9a-z])")


def part_gaps(submission: Submission, tested: Tested, history: History) -> list[Finding]:
    """A failed `manifest`, unless that has failed already or a manifest lists the day's files."""
    listed = submission.manifest and submission.manifest.lists_files
    if listed or submission.contract.delivery.later_files == "replace" or "manifest" in holding(tested.findings):
        return []
    if not (own := _numbers(file.name for file in submission.files)):
        return []
    days = history.published_lately(submission.day, EARLIER_DAYS)
    earlier = [_numbers(file.name for file in attempt.delivery.files) for attempt in days]
    first = 0 if any(0 in numbers for numbers in earlier) else 1
    if any(_gaps(numbers, first) for numbers in earlier):
        return []
    # The last part leaves no gap, so it is missed only where every day has as many.
    steady = len(earlier) >= STEADY_DAYS and all(numbers == earlier[0] for numbers in earlier)
    for number in sorted(earlier[0] - own if steady else _gaps(own, first=0)):
        if (had := sum(number in numbers for numbers in earlier)) >= LEAST_DAYS:
            message = (
                f"The day's files lack part {number}, which {plural(had, 'earlier day')} had, and no recent day had a"
                " gap. Ask for that part. If the producer writes no file for an empty part, release the day."
            )
            return [failed("manifest", message)]
    return []


def _numbers(names: Iterable[str]) -> set[int]:
    """Those of all folders, because Spark's folders for a column's values share one count."""
    return {int(part[1]) for name in names if (part := _PART.search(name.rpartition("/")[2]))}


def _gaps(numbers: set[int], first: int) -> set[int]:
    return set(range(first, max(numbers, default=0))) - numbers
