"""Daily files found by their names: which belong together, and how the names spell the day."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cache
from pathlib import Path
from statistics import median_low

from dq_assets.authoring.name_words import DAY as _DAY
from dq_assets.authoring.name_words import SIGNS, without_calendar, without_changing
from dq_assets.contract.day_pattern import DayPattern
from dq_assets.file_names import RANDOM_ID, finished_name, is_litter

_DATA = re.compile(
    r".*\.(csv|tsv|psv|txt|dat|jsonl?|ndjson|parquet|xlsx|gz|zst|bz2"
    r"|xz|zip|tar|tgz|tbz2?|txz|pgp|gpg|asc)|[^.]+",
    re.IGNORECASE,
)
_MANIFEST = re.compile(r"(?i)manifest|(^|/)(_SUCCESS|datapackage\.json)$|(sha256|md5)(sums?)?(\.txt)?$|\.(done|ok)$")
_NOT_DELIVERIES = {"contracts", "references", "dbt_project", "node_modules", "venv", "__MACOSX"}
_FIELDS = {"%Y": r"(?:19|20)\d\d", "%y": r"\d\d", "%m": r"\d\d", "%d": r"\d\d", "%-m": r"\d\d?", "%-d": r"\d\d?"}
_FIELDS |= {"%b": "[A-Za-z]{3}", "%B": "[A-Za-z]{3,9}"}
_ORDERS = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %B %Y", "%B %d %Y"]
_UNPADDED = ["%Y %-m %-d", "%-d %-m %Y", "%-m %-d %Y", "%-d %b %Y", "%b %-d %Y", "%-d %B %Y", "%B %-d %Y"]
_SHORT = ["%y %m %d", "%d %m %y", "%m %d %y"]
# Those of one tier compete for a file; a later tier is tried only where none of them fits.
_TIERS = [
    [order.replace(" ", gap) for order in _ORDERS for gap in ["-", "_", ".", " ", "/", ""]]
    + [order.replace(" ", gap) for order in _UNPADDED for gap in "-_. /"]
    + ["year=%Y/month=%m/day=%d", "year=%Y/month=%-m/day=%-d", "%Y-%m/%d", "%Y%m/%d"],
    [order.replace(" ", gap) for order in _SHORT for gap in ["-", "_", ".", ""]],
]
_DATE = r"20\d\d[-_.]\d\d[-_.]\d\d|\d\d[-_.]\d\d[-_.]20\d\d(?!\d)"
_VARYING = re.compile(rf"{_DATE}|{RANDOM_ID.pattern}|\d+")
_CLOCK = re.compile(r"([01]\d|2[0-3])([0-5]\d){1,2}")
_THEN_A_TIME = re.compile(r"[T_ .-]?(?!\d{4}[-_.]\d\d[-_.]\d\d)\d\d[:h.-]?\d\d(\d\d(\d{3})?)?(?!\d)")
# The first of a count: a number of its own before the day, and a number or a letter that ends the name after it.
# That of `store_01` says whose file it is.
_OWNERS = "".join(
    f"(?<!{word}.)" for word in ["store", "shop", "site", "branch", "plant", "region", "client", "tenant"]
)
_FIRST_PARTS = [
    (re.compile(rf"(?i)(?<=[-_. ]){_OWNERS}0+[01](?=[-_. ][^/]*\{{day[^/]*$)"), "[0-9]*"),
    (re.compile(r"(\}.*(?:[a-z]{2}(?=[01])|[-_. ](?=a)))(?:0*[01]|aa?)\*?(?=(\.[a-z]\w*)+$)", re.IGNORECASE), r"\1*"),
]


@dataclass(frozen=True)
class Series:
    """Files whose names differ only in the day and in counters."""

    pattern: str
    days: dict[str, date]
    # Another pattern that fits the names just as well.
    rival: str | None = None
    # Whether a time of day follows the day.
    timed: bool = False
    # Which characters of its first path spell the day.
    place: range = field(default=range(0), compare=False)

    @property
    def name(self) -> str:
        """A feed's name from the words in the file's name, else from its folder's. May be empty."""
        *folders, file = re.sub(r"\w+=\{[^}]*\}|\{[^}]*\}", "", self.pattern).split("/")
        # The `v` of `orders_v*` only says what is counted.
        file = re.sub(r"(?i)(?<=[-_. ])(v|ver|version|r|rev|run|seq)[-_]?\*", "", file)
        for part in [file.partition(".")[0], *reversed(folders)]:
            words = [word for word in re.findall(r"[a-z][a-z0-9]*", part.lower()) if word not in _GENERIC]
            if words:
                return "_".join(words)[:100]
        return ""


_GENERIC = {"part", "data", "daily", "landing", "file", "files", "export", "exports", "incoming", "raw", "t", "z", "c"}
# Spark ends the name of each part so.
_GENERIC |= {"c000"}


def files_under(folder: Path) -> list[Path]:
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if is_searched(name)]
        found += [Path(parent, name) for name in files if not name.startswith((".", "~$"))]
    return sorted(found)


def is_searched(folder: str) -> bool:
    return _is_whole(folder) and folder not in _NOT_DELIVERIES


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


def is_data(path: str) -> bool:
    return bool(_DATA.fullmatch(Path(path).name)) and _is_whole(Path(path).name) and not is_manifest(path)


def _is_whole(name: str) -> bool:
    return not is_litter(name) and finished_name(name) is None


def widened(pattern: str, other: str) -> str | None:
    """A pattern for both, if they are in one folder and differ only by a mark before or after the name."""
    (folder, _, file), (other_folder, _, other_file) = pattern.rpartition("/"), other.rpartition("/")
    if folder != other_folder or not (parts := re.fullmatch(r"(.*\})(.*?)((?:\.[A-Za-z]\w*)*)", file)):
        return None
    start, middle, ending = parts.groups()
    if other_file.startswith(start) and other_file.endswith(ending):
        kept = middle.rstrip("*") if other_file.startswith(start + middle) else ""
        file = f"{start}{kept}*{ending}"
    elif other_file.endswith(file):
        file = "*" + file.lstrip("*")
    else:
        return None
    return f"{folder}/{file}" if folder else file


def open_to_resends(series: Series, paths: Collection[str]) -> Series:
    """The series with room for a second part, and for a mark such as `_v2` or ` (1)`.

    A producer's first correction would otherwise lie unread, while the day that it corrects stays published. No room
    is made that takes in another of the folder's `paths`.
    """

    def opened(wider: str) -> Series:
        pattern = DayPattern(wider)
        fits = wider != series.pattern and all(pattern.day_of(path) == series.days.get(path) for path in paths)
        return replace(series, pattern=wider) if fits else series

    for first, counted in _FIRST_PARTS:
        series = opened(first.sub(counted, series.pattern))
    parts = re.fullmatch(r"(.*?[^*/])((?:\.[A-Za-z]\w*)+\*?)", series.pattern)
    if not parts or "*." in series.pattern.rpartition("/")[2]:
        return series
    return opened(f"{parts[1]}*{parts[2]}")


def find_series(paths: list[str]) -> list[Series]:
    """The longest first. A path that spells no day is in none."""
    found: list[Series] = []
    for tier in _TIERS:
        used = {spelling: some for spelling in tier if (some := _spelled(paths, spelling))}
        candidates = [series for some in used.values() for series in some]
        firsts = [series for spelling in used for series in _spelled(paths, spelling, first=True)]
        # Read in the wrong order, consecutive days fail to parse or lie months apart.
        for series in sorted(candidates, key=_rank):
            if not any(series.days.keys() & other.days.keys() for other in found):
                alike = (c for c in candidates if _rank(c) == _rank(series) and c.days.keys() == series.days.keys())
                rival = next((c.pattern for c in alike if c.days != series.days), None)
                found.append(_of_two_dates(replace(series, rival=rival), candidates + firsts))
        paths = [path for path in paths if not any(path in series.days for series in found)]
    return sorted(found, key=lambda series: (-len(set(series.days.values())), series.pattern))


def _of_two_dates(series: Series, candidates: list[Series]) -> Series:
    """Where the names have two dates, one is a guess and the other its rival.

    A file is made after its day, so a date just before the other is the day. One long before it starts a range.
    """
    for other in candidates:
        if other.days.keys() != series.days.keys() or other.timed != series.timed or {*other.place} & {*series.place}:
            continue
        gaps = [(day - other.days[path]).days for path, day in series.days.items()]
        theirs, ours = len(set(other.days.values())), len(set(series.days.values()))
        if not any(gaps) or 2 * theirs <= ours:
            continue
        if min(gaps) >= 0 and (theirs > ours or median_low(gaps) <= 1):
            return replace(other, rival=series.pattern)
        if abs(median_low(gaps)) <= 31:
            return replace(series, rival=other.pattern)
    return series


def _rank(series: Series) -> tuple[int, bool, int, int]:
    days = series.days.values()
    return -len(days), series.timed, (max(days) - min(days)).days, series.pattern.count("*")


def _shape(marked: str) -> str:
    return _VARYING.sub("*", marked)


def _spelled(paths: list[str], spelling: str, first: bool = False) -> list[Series]:
    """By the last date in each path. With `first`, by the first one, and only for names that have two."""
    dates = {path: some for path in paths if (some := _dates_in(path, spelling))}
    twofold = {_shape(path) for path, some in dates.items() if some[0][0][0] != some[-1][0][0]}
    marked, days, chosen = dict[str, str](), dict[str, date](), dict[str, tuple[range, bool]]()
    for path, spelled in dates.items():
        two = bool(twofold) and _shape(path) in twofold
        if first and not two:
            continue
        taken, days[path], timed = spelled[0 if first else -1]
        # Where the two dates can differ, they are two even on a day when they are the same.
        text, same = path, [taken] if two else [match for match, _, _ in spelled if match[0] == taken[0]]
        for match in reversed(same):
            text = text[: match.start()] + _DAY + text[match.end() :]
        marked[path], chosen[path] = re.sub(r"[\[\]{}*]", "?", text), (range(*taken.span()), timed)
    shapes: dict[str, dict[str, str]] = {}
    for path, text in without_changing(without_calendar(marked, days, _shape), days, _shape).items():
        shapes.setdefault(_shape(text), {})[path] = text
    found = []
    for members in shapes.values():
        day_field = "{day}" if spelling == "%Y-%m-%d" else f"{{day:{spelling}}}"
        pattern = _common(list(members.values())).replace(_DAY, day_field)
        reader = DayPattern(pattern)
        if own := {path: days[path] for path in members if reader.day_of(path) == days[path]}:
            timed = all(chosen[path][1] for path in members)
            found.append(Series(pattern, own, timed=timed, place=chosen[min(own)][0]))
    return found


def _dates_in(path: str, spelling: str) -> list[tuple[re.Match[str], date, bool]]:
    """Each with whether a time of day follows it."""
    spelled = [
        (match, day, bool(_THEN_A_TIME.match(path, match.end())))
        for match in _regex(spelling).finditer(path)
        if (day := _parsed(match[0], spelling))
    ]
    # Of two dates, the one with a time of day says when the file was made, and the other which day it holds.
    return [each for each in spelled if not each[2]] or spelled


@cache
def _regex(spelling: str) -> re.Pattern[str]:
    fields = re.sub(r"%-?.|.", lambda token: _FIELDS.get(token[0]) or re.escape(token[0]), spelling)
    # A time of day may follow at once, as in 20260901063000.
    return re.compile(rf"(?<!\d){fields}(?=(?:(?:\d\d){{0,3}}|\d{{9}})(?!\d))")


def _parsed(text: str, spelling: str) -> date | None:
    try:
        day = datetime.strptime(text, spelling.replace("%-", "%")).date()
    except ValueError:
        return None
    return day if day.strftime(spelling) == text else None


def _common(marked: list[str]) -> str:
    """A number becomes `*` if it varies, numbers a part, is a time or a date, follows the day, or is the year."""
    literals = _VARYING.split(marked[0])
    pattern = literals[0]
    for values, after in zip(zip(*map(_VARYING.findall, marked), strict=True), literals[1:], strict=True):
        calendar = (
            re.fullmatch(rf"20\d\d|\d\d|{_DATE}", values[0])
            and re.search(r"(^|/|=|\*-)$", pattern)
            and after[:1] in "/-"
        )
        counter = len(set(values)) > 1 or re.search(r"(?i)part[-_ ]?$", pattern) or (calendar and _DAY not in pattern)
        # After the day, any number that is not the end of a word: 031544, T0315, 03h15, v1. But not bz2 or utf8.
        following = _DAY in pattern and re.search(r"(?i)([^a-z]|(?<![a-z])([thmsvr]|rev|run|seq))$", pattern)
        clock = _CLOCK.fullmatch(values[0]) and re.match(rf"Z?[-_. ]{_DAY}", after)
        # A date beside the day is that of the run, or the start of a range.
        beside = re.fullmatch(rf"{_DATE}|20\d\d[01]\d[0-3]\d", values[0]) and _DAY in after.partition("/")[0]
        pattern += ("*" if counter or following or clock or beside else values[0]) + after
    pattern = re.sub(r"(?i)\*[-_ ]?[ap]m(?![a-z])", "*", pattern.translate(SIGNS))
    return re.sub(r"\*(?:[-_.:hm]*\*)+", "*", pattern)
