"""The days that files name in another way than their feed does, as when a person saves `orders 4 Mar.csv` by hand."""

import calendar
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, timedelta

# Such a name counts only if its day is among the feed's, or so soon after them. Other numbers may look like a day.
DAYS_AHEAD = timedelta(days=31)
_MONTHS = {name.lower(): at for names in (calendar.month_name, calendar.month_abbr) for at, name in enumerate(names)}
_MONTHS = {name: at for name, at in _MONTHS.items() if name} | {"sept": 9}
_GAP = "[-_./, ]"
_PARTS = {
    "Y": "(?P<year>20[0-9]{2})",
    "y": "(?P<year>[0-9]{2})",
    "m": "(?P<month>[0-9]{2})",
    "d": "(?P<day>[0-9]{2})",
    "M": "(?P<month>[0-9]{1,2})",
    "D": "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?",
    "b": f"(?<![a-z])(?P<month>{'|'.join(_MONTHS)})(?![a-z])",
    "-": _GAP,
    "~": f"{_GAP}{{0,2}}",
}
_WITH_YEAR = ["D-M-Y", "M-D-Y", "Y-M-D", "dmY", "mdY", "D~b~Y", "b~D~Y", "Y~b~D"]
_WITH_SHORT_YEAR = ["D-M-y", "M-D-y", "y-m-d", "dmy", "mdy", "ymd", "D~b~y"]
_WITHOUT_YEAR = ["D~b", "b~D", "d-m", "m-d"]
# A name is read by the first of these groups that has a spelling for it.
_SPELLINGS = [
    [re.compile(f"(?<![0-9])(?={''.join(map(_PARTS.__getitem__, parts))}(?![0-9]))") for parts in group]
    for group in (_WITH_YEAR, _WITH_SHORT_YEAR, _WITHOUT_YEAR)
]


def days_named(paths: Iterable[str], feeds_days: Collection[date]) -> dict[str, set[date]]:
    """For files of one kind. `03-04-2026` is two days, unless one order fits more of the files to the feed's days."""
    if not feeds_days:
        return {}
    first, last = min(feeds_days), min(max(feeds_days), date.max - DAYS_AHEAD) + DAYS_AHEAD
    readings = {path: [pair for pair in _readings(path.lower(), last) if first <= pair[1] <= last] for path in paths}
    fits = Counter(spelling for pairs in readings.values() for spelling, day in pairs if day in feeds_days)
    found = {}
    for path, pairs in readings.items():
        ranks = [((day in feeds_days, fits[spelling]), day) for spelling, day in pairs]
        found[path] = {day for rank, day in ranks if rank == max(ranks)[0]}
    return found


def _readings(text: str, latest: date) -> set[tuple[str, date]]:
    """Each spelling that the text has, with its day. A day without a year is the latest that it can be."""
    for group in _SPELLINGS:
        found = set()
        for spelling in group:
            for match in spelling.finditer(text):
                month, day = _MONTHS.get(match["month"]) or int(match["month"]), int(match["day"])
                year = match.groupdict().get("year") or latest.year - ((month, day) > (latest.month, latest.day))
                with suppress(ValueError):
                    found.add((spelling.pattern, date(2000 + int(year) % 100, month, day)))
        if found:
            return found
    return set()
