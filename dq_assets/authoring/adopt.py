"""A project set up around daily files that exist already. The files stay where they are."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from datetime import date
from itertools import accumulate
from pathlib import Path
from statistics import median_low
from typing import Any

from dq_assets.authoring.drop import Drop, LocalDrop, RemoteDrop
from dq_assets.authoring.folder import Series, find_series, is_data, is_manifest, open_to_resends, widened
from dq_assets.authoring.infer.contract import Inferred, infer_opened, landing_of, rivalry
from dq_assets.authoring.infer.corrections import marks_a_resend
from dq_assets.authoring.infer.members import find_members, shape
from dq_assets.authoring.infer.samples import columns_of, open_sample
from dq_assets.authoring.infer.wrapped import Opener, opening
from dq_assets.authoring.table import RECENT_DAYS
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.contract.naming import words
from dq_assets.errors import DqError, Unavailable
from dq_assets.findings import plural
from dq_assets.readers import Source

# How much is read: of the newest days, of older ones, and in the trial. Opening a file takes as long as reading
# FILE_BYTES, so each counts as that much more.
RECENT_BYTES = OLDER_BYTES = 200 << 20
TRIED_BYTES = 400 << 20
FILE_BYTES = 400 << 10
TRIED_DAYS = 120
_EARLIER = {"old", "bak", "backup", "orig", "original", "prev", "previous", "draft", "wrong", "bad", "test", "tmp"}
_REMNANT = (
    "they have the columns of {}, on a few of its days. If they are no part of that feed, list them in its"
    " `delivery.ignore_files`."
)


@dataclass(frozen=True)
class Adopted:
    feed: str
    series: Series
    inferred: Inferred
    # The runs of days to try the contract on.
    spans: list[list[date]]


def adopt(
    root: Path, folder: Path | str, name: str | None, stated: dict[str, Any], absolute: bool = False
) -> tuple[list[Adopted], list[str]]:
    """A feed for each series of daily files, or for each table in a series of bundles, and words on what is left out.

    `folder` may be a URL. With `absolute`, no pattern leads out of the project by `..`. This writes nothing.
    """
    with opening(root, stated) as opener:
        drop = RemoteDrop(folder, opener.scratch) if isinstance(folder, str) else LocalDrop(root, folder)
        manifests = find_series([path for path, below in drop.below.items() if is_manifest(below)])
        feeds, left_out = _feeds(
            drop, opener, find_series([path for path, below in drop.below.items() if is_data(below)])
        )
        adopted: list[Adopted] = []
        for series in (open_to_resends(series, drop.below) for series in feeds):
            costs = _costs(drop, series)
            days = _days_to_read(series, costs)
            samples: dict[Source, date | None] = {drop.source(p): day for p, day in series.days.items() if day in days}
            bundled = any(map(opener.is_bundle, samples))
            members, said = find_members(opener, samples) if bundled else ([], [])
            left_out += said
            for member in members if bundled else [""]:
                guessed = Series(member, {}).name or series.name or _identifier(drop.title)
                wanted = (not adopted and name) or guessed
                feed = wanted if wanted not in [other.feed for other in adopted] else f"{wanted}_{len(adopted) + 1}"
                landing = landing_of(feed, series, root, drop.prefix)
                if landing.get("manifest") and (pattern := _manifest_of(series, manifests, alone=len(feeds) == 1)):
                    landing["manifest"] = drop.prefix + pattern
                if absolute:
                    landing = {key: _anchored(root, pattern) for key, pattern in landing.items()}
                try:
                    inferred = infer_opened(feed, opener, samples, member or None, landing)
                except DqError as error:
                    if len(members) < 2 or isinstance(error, Unavailable):
                        raise
                    left_out.append(f"Left out {member} in {series.pattern}: {error}")
                    continue
                inferred.doubts[:0] = [rivalry(series)] * bool(series.rival)
                adopted.append(Adopted(feed, series, inferred, _days_to_try(costs)))
    return adopted, left_out


def _anchored(root: Path, pattern: str) -> str:
    """A pattern that leaves the project, as an absolute one. `?` stands for a sign that has a meaning in patterns."""
    if not (up := re.match(r"(?:\.\./)+", pattern)):
        return pattern
    above = re.sub(r"[][*{}]", "?", (root / up[0]).resolve().as_posix())
    return f"{above.rstrip('/')}/{pattern[up.end() :]}"


def _feeds(drop: Drop, opener: Opener, found: list[Series]) -> tuple[list[Series], list[str]]:
    """Series with the same columns are one feed if they share the day's folder, and copies if they share days."""
    headers: list[tuple[Series, frozenset[str]]] = []
    left_out: list[tuple[Series, str]] = []
    for series in found:
        try:
            headers.append((series, _newest_header(drop, opener, series)))
        except DqError as error:
            if (series is found[-1] and not headers) or isinstance(error, Unavailable):
                raise
            left_out.append((series, str(error)))
    feeds: list[tuple[Series, frozenset[str]]] = []
    for series, header in headers:
        twins = [index for index, (_, columns) in enumerate(feeds) if columns == header]
        strangers = [path for other, columns in headers if columns != header for path in other.days]
        for index in twins:
            if both := _joined(feeds[index][0], series, strangers):
                feeds[index] = (both, header)
                break
        else:
            if feeds and len(set(series.days.values())) == 1 < len(set(feeds[0][0].days.values())):
                left_out.append((series, "one day is no series."))
            elif twins and _is_a_remnant(series, main := feeds[twins[0]][0]):
                left_out.append((series, _REMNANT.format(main.pattern)))
            else:
                feeds.append((series, header))
    patterns = [DayPattern(series.pattern) for series, _ in feeds]
    # A pattern that was widened for one series may take in another.
    said = [
        f"Left out {series.pattern} ({plural(len(series.days), 'file')}): {reason}"
        for series, reason in left_out
        if not any(all(map(pattern.day_of, series.days)) for pattern in patterns)
    ]
    return [series for series, _ in feeds], said


def _newest_header(drop: Drop, opener: Opener, series: Series) -> frozenset[str]:
    """The newest file may be empty, or still being written. Bundles are told apart by the names of their members."""
    problem = f"The files at {series.pattern} are empty, so there is nothing to infer from."
    for path in sorted(series.days, key=lambda path: (series.days[path], path), reverse=True)[:RECENT_DAYS]:
        if opener.is_bundle(source := drop.source(path)):
            if names := opener.members(source):
                return frozenset(map(shape, names))
            problem = f"{path} has no member that {'matches --member' if opener.member else 'is named like a table'}."
        for table in opener.tables(source, None, None):
            sample = open_sample(opener.connection, table, opener.scratch, opener.stated)
            if sample.header:
                return columns_of(sample)
            problem = sample.problem or problem
        problem = opener.problems.get(source, problem)
    raise DqError(problem)


def _joined(first: Series, second: Series, strangers: list[str]) -> Series | None:
    """One series for `{day}/web.csv` and `{day}/ios.csv`, or for `{day}.csv`, `{day}.csv.gz` and `{day}_v2.csv`.

    `strangers` are the files with other columns, which its pattern must not take in.
    """
    folder, _, file = first.pattern.rpartition("/")
    ending = Path(file).suffix if Path(file).suffix == Path(second.pattern).suffix else ""
    if "{day" in folder and folder == second.pattern.rpartition("/")[0]:
        return Series(f"{folder}/*{ending}", first.days | second.days, first.rival)
    shorter, longer = sorted([first.pattern, second.pattern], key=len)
    if longer.startswith(shorter.removesuffix("*")) and not set(first.days.values()) & set(second.days.values()):
        return Series(shorter.removesuffix("*") + "*", first.days | second.days, first.rival)
    # Names that differ on most days, such as `north` and `south`, are two feeds. A word now and then marks a resend.
    marked, mark = widened(first.pattern, second.pattern), second.name.removeprefix(first.name)
    resent = not mark or marks_a_resend(mark) or (_is_a_remnant(second, first) and not words(mark) & _EARLIER)
    if marked and resent and not any(map(DayPattern(marked).day_of, strangers)):
        return Series(marked, first.days | second.days, first.rival)
    return None


def _is_a_remnant(series: Series, main: Series) -> bool:
    """A few of its days over again, as in a folder of redeliveries."""
    return set(series.days.values()) <= set(main.days.values()) and 2 * len(series.days) < len(main.days)


def _manifest_of(series: Series, manifests: list[Series], alone: bool) -> str | None:
    days = set(series.days.values())
    for manifest in manifests:
        beside = manifest.pattern.partition("{")[0] == series.pattern.partition("{")[0]
        related = alone or (beside and series.pattern.endswith("/*")) or series.name in manifest.pattern
        unambiguous = all(DayPattern(manifest.pattern).day_of(path) is None for path in series.days)
        if related and unambiguous and len(days & set(manifest.days.values())) >= 0.9 * len(days):
            return manifest.pattern
    return None


def _costs(drop: Drop, series: Series) -> dict[date, int]:
    """What it takes to read each day, in bytes. The oldest comes first."""
    costs = dict.fromkeys(sorted(series.days.values()), 0)
    for path, day in series.days.items():
        costs[day] += drop.size(path) + FILE_BYTES
    return costs


def _within(days: list[date], costs: dict[date, int], budget: float, least: int) -> list[date]:
    """The first of `days`, as many as the budget allows."""
    spent = accumulate(costs[day] for day in days)
    return days[: max(sum(total <= budget for total in spent), least)]


def _days_to_read(series: Series, costs: dict[date, int]) -> set[date]:
    """The newest days, and older ones from all over. One day alone could not tell events from snapshots."""
    days = list(costs)
    recent = _within(days[::-1][:RECENT_DAYS], costs, RECENT_BYTES, 2)
    older, files = days[: -len(recent)], Counter(series.days.values())
    # With their bits reversed, the numbers from 0 halve the gaps in turn. Days with unusual files come first.
    usual = median_low(files.values())
    order = sorted(range(len(older)), key=lambda at: (at > 0, files[older[at]] == usual, f"{at:016b}"[::-1]))
    return {*recent, *_within([older[at] for at in order], costs, OLDER_BYTES, 1)}


def _days_to_try(costs: dict[date, int]) -> list[list[date]]:
    """All the days or, if they are too many, the oldest and the newest. A baseline needs days in a row."""
    days = list(costs)
    newest = _within(days[::-1][: TRIED_DAYS * 2 // 3], costs, TRIED_BYTES * 2 / 3, 2)[::-1]
    oldest = _within(days[: -len(newest)][: TRIED_DAYS // 3], costs, TRIED_BYTES / 3, 1)
    return [days] if len(oldest) + len(newest) == len(days) else [oldest, newest]


def _identifier(text: str) -> str:
    text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.sub(r"[^a-z0-9]+", "_", text).lstrip("_0123456789").rstrip("_")[:100] or "feed"
