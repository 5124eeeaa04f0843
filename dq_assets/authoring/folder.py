"""Daily files found by their names: which belong together, and how the names spell the day."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

from dq_assets.contract.day_pattern import DayPattern
from dq_assets.file_names import finished_name, is_litter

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
_VARYING = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{8,}|\d+")
_CLOCK = re.compile(r"([01]\d|2[0-3])([0-5]\d){1,2}")
_THEN_A_TIME = re.compile(r"[T_ .-]?(?!\d{4}[-_.]\d\d[-_.]\d\d)\d\d[:h.-]?\d\d(\d\d(\d{3})?)?(?!\d)")
_DAY = "\0"


@dataclass(frozen=True)
class Series:
    """Files whose names differ only in the day and in counters."""

    pattern: str
    days: dict[str, date]
    # Another pattern that fits the names just as well.
    rival: str | None = None
    # Whether a time of day follows the day.
    timed: bool = False

    @property
    def name(self) -> str:
        """A feed's name from the words in the file's name, else from its folder's. May be empty."""
        *folders, file = re.sub(r"\w+=\{[^}]*\}|\{[^}]*\}", "", self.pattern).split("/")
        for part in [file.partition(".")[0], *reversed(folders)]:
            words = [word for word in re.findall(r"[a-z][a-z0-9]*", part.lower()) if word not in _GENERIC]
            if words:
                return "_".join(words)[:100]
        return ""


_GENERIC = {"part", "data", "daily", "landing", "file", "files", "export", "exports", "incoming", "raw", "t", "z", "c"}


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


def open_to_resends(series: Series, paths: Iterable[str]) -> Series:
    """The series with room for a mark such as `_v2` or ` (1)`, unless that takes in another of the folder's `paths`.

    A producer's first correction would otherwise lie unread, while the day that it corrects stays published.
    """
    parts = re.fullmatch(r"(.*?[^*/])((?:\.[A-Za-z]\w*)+\*?)", series.pattern)
    if not parts or "*." in series.pattern.rpartition("/")[2]:
        return series
    pattern = DayPattern(wider := f"{parts[1]}*{parts[2]}")
    if any(pattern.day_of(path) != series.days.get(path) for path in paths):
        return series
    return replace(series, pattern=wider)


def find_series(paths: list[str]) -> list[Series]:
    """The longest first. A path that spells no day is in none."""
    found: list[Series] = []
    for tier in _TIERS:
        candidates = [series for spelling in tier for series in _spelled(paths, spelling)]
        # Read in the wrong order, consecutive days fail to parse or lie months apart.
        for series in sorted(candidates, key=_rank):
            if not any(series.days.keys() & other.days.keys() for other in found):
                alike = (c for c in candidates if _rank(c) == _rank(series) and c.days.keys() == series.days.keys())
                rival = next((c.pattern for c in alike if c.days != series.days), None)
                found.append(Series(series.pattern, series.days, rival))
        paths = [path for path in paths if not any(path in series.days for series in found)]
    return sorted(found, key=lambda series: (-len(set(series.days.values())), series.pattern))


def _rank(series: Series) -> tuple[int, bool, int, int]:
    days = series.days.values()
    return -len(days), series.timed, (max(days) - min(days)).days, series.pattern.count("*")


def _spelled(paths: list[str], spelling: str) -> list[Series]:
    fields = re.sub(r"%-?.|.", lambda token: _FIELDS.get(token[0]) or re.escape(token[0]), spelling)
    # A time of day may follow at once, as in 20260901063000.
    regex = re.compile(rf"(?<!\d){fields}(?=(?:(?:\d\d){{0,3}}|\d{{9}})(?!\d))")
    shapes: dict[str, dict[str, tuple[str, date, bool]]] = {}
    for path in paths:
        spelled = [
            (m, bool(_THEN_A_TIME.match(path, m.end()))) for m in regex.finditer(path) if _parsed(m[0], spelling)
        ]
        # Of two dates, the one with a time of day says when the file was made, and the other which day it holds.
        spelled = [(match, timed) for match, timed in spelled if not timed] or spelled
        if spelled and (day := _parsed(spelled[-1][0][0], spelling)):
            marked = path
            for match, _ in reversed(spelled):
                if match[0] == spelled[-1][0][0]:
                    marked = marked[: match.start()] + _DAY + marked[match.end() :]
            marked = re.sub(r"[\[\]{}*]", "?", marked)
            shapes.setdefault(_VARYING.sub("*", marked), {})[path] = (marked, day, spelled[-1][1])
    found = []
    for members in shapes.values():
        day_field = "{day}" if spelling == "%Y-%m-%d" else f"{{day:{spelling}}}"
        pattern = _common([marked for marked, _, _ in members.values()]).replace(_DAY, day_field)
        reader = DayPattern(pattern)
        if days := {path: day for path, (_, day, _) in members.items() if reader.day_of(path) == day}:
            found.append(Series(pattern, days, timed=all(timed for _, _, timed in members.values())))
    return found


def _parsed(text: str, spelling: str) -> date | None:
    try:
        day = datetime.strptime(text, spelling.replace("%-", "%")).date()
    except ValueError:
        return None
    return day if day.strftime(spelling) == text else None


def _common(marked: list[str]) -> str:
    """A number becomes `*` if it varies, numbers a part, is a time, follows the day, or is a folder for the year."""
    literals = _VARYING.split(marked[0])
    pattern = literals[0]
    for values, after in zip(zip(*map(_VARYING.findall, marked), strict=True), literals[1:], strict=True):
        calendar = re.fullmatch(r"20\d\d|\d\d", values[0]) and re.search(r"(^|/|=|\*-)$", pattern) and after[:1] in "/-"
        counter = len(set(values)) > 1 or re.search(r"(?i)part[-_ ]?$", pattern) or (calendar and _DAY not in pattern)
        # After the day, any number that is not the end of a word: 031544, T0315, 03h15, v1. But not bz2 or utf8.
        following = _DAY in pattern and re.search(r"(?i)([^a-z]|(?<![a-z])([thmsvr]|rev|run|seq))$", pattern)
        clock = _CLOCK.fullmatch(values[0]) and re.match(rf"Z?[-_. ]{_DAY}", after)
        pattern += ("*" if counter or following or clock else values[0]) + after
    pattern = re.sub(r"(?i)\*[-_ ]?[ap]m(?![a-z])", "*", pattern)
    return re.sub(r"\*(?:[-_.:hm]*\*)+", "*", pattern)
