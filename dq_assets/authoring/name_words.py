"""Words in the names of daily files that are no fixed text: the day's weekday or month, and random suffixes.

Each function takes paths in which `DAY` stands for the day, and puts a sign in the place of such words.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date

from dq_assets.file_names import CALENDAR_WORDS, stem_of

DAY, ANY = "\0", "\1"
_DIRECTIVES = {"\2": "%a", "\3": "%A", "\4": "%b", "\5": "%B"}
# What each sign is in a pattern, for `str.translate`.
SIGNS = {ord(ANY): "*"} | {ord(sign): f"{{day:{directive}}}" for sign, directive in _DIRECTIVES.items()}
_CALENDAR = re.compile(rf"(?i)(?<![a-z])({'|'.join(sorted(CALENDAR_WORDS))})(?![a-z])")
_WORD = re.compile(r"[^\W_]+")
# Fewer different words than this may be the names of feeds.
LEAST_WORDS = 3

Shape = Callable[[str], str]


def without_calendar(marked: Mapping[str, str], days: Mapping[str, date], shape: Shape) -> dict[str, str]:
    """A weekday or a month is replaced where, in all the names of one shape, it is that of the file's own day."""
    groups = defaultdict[str, dict[str, list[str]]](dict)
    for path, text in marked.items():
        if (parts := _CALENDAR.split(text))[1:]:
            groups[shape(ANY.join(parts[::2]))][path] = parts
    for group in groups.values():
        for at in range(1, len(next(iter(group.values()))), 2):
            said = {(parts[at], days[path]) for path, parts in group.items()}
            exact = [s for s, code in _DIRECTIVES.items() if all(word == day.strftime(code) for word, day in said)]
            # A file's first word may be the feed's name, unless it changes.
            some = next(iter(group.values()))
            names_it = not some[at - 1].rpartition("/")[2] and "/" not in "".join(some[at:]) and not exact
            if names_it and len({word for word, _ in said}) == 1:
                continue
            if all(word.title() in map(day.strftime, _DIRECTIVES.values()) for word, day in said):
                for parts in group.values():
                    # `May` alone does not say whether June will be `Jun`.
                    parts[at] = exact[0] if len(exact) == 1 else ANY
    return {**marked, **{path: "".join(parts) for group in groups.values() for path, parts in group.items()}}


def without_changing(marked: Mapping[str, str], days: Mapping[str, date], shape: Shape) -> dict[str, str]:
    """A word is replaced if it changes from day to day, so that no two of its values make a series side by side."""
    shapes, changed = set(map(shape, marked.values())), dict(marked)
    groups = defaultdict[str, dict[str, str]](dict)
    for path, text in marked.items() if len(shapes) >= LEAST_WORDS else ():
        name = text.rfind("/") + 1
        stem = text[: name + len(stem_of(text[name:]))]
        for word in _WORD.finditer(stem):
            # A name's only word says which feed it is.
            if word.start() < name or re.search(r"[^\W\d_]{2}", stem[name : word.start()] + " " + stem[word.end() :]):
                blanked = text[: word.start()] + ANY + text[word.end() :]
                groups[shape(blanked)][path] = blanked
    for key, group in groups.items():
        seen = {(shape(marked[path]), days[path]) for path in group}
        words, dates = {word for word, _ in seen}, {day for _, day in seen}
        # Beside a name without the word, it is a mark such as `_old`.
        bare = {re.sub(rf"[-_. ]?{ANY}", "", key), re.sub(rf"{ANY}[-_. /]?", "", key)} & shapes
        changing = len(seen) == len(dates) or len(words) > 0.9 * len(seen)
        if min(len(words), len(dates)) >= LEAST_WORDS and changing and not bare:
            changed |= group
    return changed
