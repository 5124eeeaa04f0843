"""Holding a day that lacks one of its usual parts, or has an empty or an old file in its place.

Spark writes no file for an empty partition, so a gap counts only in a feed whose earlier days had none.
"""

import re
from collections import Counter
from collections.abc import Iterable

from dq_assets.checks.verdict import holding
from dq_assets.engines.engine import Engine
from dq_assets.file_names import DATED, RANDOM_ID, stem_of, uncounted
from dq_assets.findings import Finding, failed, plural
from dq_assets.ledger.records import Attempt
from dq_assets.pipeline.history import History, file_hashes
from dq_assets.steps.read import Tested
from dq_assets.steps.submission import Submission, files_read

# The days that are looked back on, and how many of them must have had the part.
EARLIER_DAYS, LEAST_DAYS = 28, 3
STEADY_DAYS = 7
# A part that always had this many rows is not empty by chance.
LEAST_ROWS = 5
_OF_THE_DAY = re.compile(f"{RANDOM_ID.pattern}|{DATED.pattern}")
_PART = re.compile(r"(?i)(?<![a-z])part[-_]?(?:[mr]-)?([0-9]{1,5})(?![0-9a-z])")


def part_gaps(engine: Engine, submission: Submission, tested: Tested, history: History) -> list[Finding]:
    """A failed `manifest`, unless that has failed already or a manifest lists the day's files."""
    listed = submission.manifest and submission.manifest.lists_files
    if listed or submission.contract.delivery.later_files == "replace" or "manifest" in holding(tested.findings):
        return []
    days = history.published_lately(submission.day, EARLIER_DAYS)
    found = _numbered(submission, days)
    if not found and len(days) >= STEADY_DAYS and not holding(tested.findings):
        found = _named(engine, submission, tested, history, days)
    return [failed("manifest", found)] if found else []


def _named(engine: Engine, submission: Submission, tested: Tested, history: History, days: list[Attempt]) -> str | None:
    """A sentence on a part, such as a country's, that each of the `days` had under the same name."""
    earlier = [{_shape(file.name): file.name for file in files_read(attempt)} for attempt in days]
    if min(map(len, earlier)) < 2 or not (usual := set.intersection(*map(set, earlier))):
        return None
    own, always = {_shape(file.name) for file in submission.in_force}, f"each of the last {len(days)} published days"
    # With as many files as ever, one of them has a new name.
    lacking = [shape for shape in sorted(usual - own) if _is_counted_alike(shape, earlier)]
    if lacking and len(own) < min(map(len, earlier)):
        return (
            f"The day has no file like {earlier[-1][lacking[0]]}, which {always} had. Ask for that part. If the"
            " producer had nothing to send in it, release the day."
        )
    contract = submission.contract
    filled = {name for (name,) in engine.rows(f"SELECT DISTINCT _file FROM {tested.rows}")}
    # Without a key, `repeated` finds an old file. A snapshot's part may stay the same.
    old = {
        sha256: past.day for past in days for sha256 in file_hashes(past) if contract.key and not contract.of_snapshots
    }
    fresh = {_shape(file.name) for file in submission.in_force if file.name in filled and file.sha256 not in old}
    void = [file for file in submission.in_force if _shape(file.name) in usual - fresh]
    if not (void and fresh) or any(past.expired for past in days[-STEADY_DAYS:]):
        return None
    kept = [past for past in days if not past.expired]
    sizes = engine.rows(f"SELECT _file, _day, count(*) FROM {history.accepted_rows(engine, kept)} GROUP BY 1, 2")
    full_days = Counter(shape for shape, _ in {(_shape(name), day) for name, day, rows in sizes if rows >= LEAST_ROWS})
    for file in void:
        if full_days[_shape(file.name)] == len(kept):
            seen = f"is a file of {old[file.sha256]} again" if file.name in filled else "has no rows"
            return (
                f"{file.name} {seen}, but that part brought new rows on {always}. Ask for it again. If the producer"
                " had nothing to send in it, release the day."
            )
    return None


def _is_counted_alike(shape: str, days: list[dict[str, str]]) -> bool:
    """Where the number of parts varies, the highest one that always came may still stay away."""
    series = uncounted(shape)
    return len({frozenset(other for other in day if uncounted(other) == series) for day in days}) == 1


def _shape(name: str) -> str:
    """The name without what changes from day to day."""
    return _OF_THE_DAY.sub("0", stem_of(name))


def _numbered(submission: Submission, days: list[Attempt]) -> str | None:
    if not (own := _numbers(file.name for file in submission.files)):
        return None
    earlier = [_numbers(file.name for file in attempt.delivery.files) for attempt in days]
    first = 0 if any(0 in numbers for numbers in earlier) else 1
    if any(_gaps(numbers, first) for numbers in earlier):
        return None
    # The last part leaves no gap, so it is missed only where every day has as many.
    steady = len(earlier) >= STEADY_DAYS and all(numbers == earlier[0] for numbers in earlier)
    for number in sorted(earlier[0] - own if steady else _gaps(own, first=0)):
        if (had := sum(number in numbers for numbers in earlier)) >= LEAST_DAYS:
            return (
                f"The day's files lack part {number}, which {plural(had, 'earlier day')} had, and no recent day had a"
                " gap. Ask for that part. If the producer writes no file for an empty part, release the day."
            )
    return None


def _numbers(names: Iterable[str]) -> set[int]:
    """Those of all folders, because Spark's folders for a column's values share one count."""
    return {int(part[1]) for name in names if (part := _PART.search(name.rpartition("/")[2]))}


def _gaps(numbers: set[int], first: int) -> set[int]:
    return set(range(first, max(numbers, default=0))) - numbers
