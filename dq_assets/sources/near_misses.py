"""Files that a feed's pattern nearly matches. They explain a day that seems never to have come."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import DayPattern, Step
from dq_assets.file_names import finished_name, first_names, is_litter
from dq_assets.sources.listing import WILDCARD, fixed_part, list_day, patterns_of

SHOWN = 5
# Checksums, signatures and markers rightly lie beside a data file under nearly its name.
_COMPANION = re.compile(r"(?i).*[._](md5|sha\d*|crc|sig|asc|done|ready|ok|ctl|log|manifest(\.json)?)")


def near_misses(root: Path, contract: Contract, among: int | None = None) -> list[str]:
    """A few paths, the last by name first, that differ from `delivery.files` in a time stamp, case or ending.

    With `among`, only so many files are looked at.
    """
    texts = list(filter(None, patterns_of(contract)))
    patterns = list(map(DayPattern, texts))

    def is_found(spelled: str) -> bool:
        path = locations.locate(root, spelled)
        if contract.delivery.ignores(path.name):
            return True
        if any(patterns[0].day_of(spelled.removesuffix(path.name) + first) for first in first_names(path.name)):
            return True
        for text, pattern in zip(texts, patterns, strict=True):
            if day := pattern.day_of(spelled):
                # `day_of` takes `[ab]` for any character, so only a listing settles such a pattern.
                return "[" not in text or path in [entry.path for entry in list_day(root, text, day).matches]
        return False

    start, steps = fixed_part(patterns[0].steps())
    similar = islice(_similar(locations.locate(root, start), start, steps), among)
    return list(islice((spelled for spelled in similar if not is_found(spelled)), SHOWN))


def _similar(folder: Path, spelled: str, steps: list[Step]) -> Iterator[str]:
    step, rest = steps[0], steps[1:]
    if step.glob == "**" and rest:
        yield from _similar(folder, spelled, rest)
        rest = steps
    entries = locations.entries_in(folder, _loosened(step, last=not rest).fullmatch)
    for entry in sorted(entries, key=lambda entry: entry.path.name, reverse=True):
        name = entry.path.name
        if is_litter(name) or finished_name(name) is not None or _COMPANION.fullmatch(name):
            continue
        if entry.kind == "folder" and rest:
            yield from _similar(entry.path, f"{spelled}{name}/", rest)
        elif entry.kind == "file" and (step.dated or not rest):
            yield spelled + name


def _loosened(step: Step, last: bool) -> re.Pattern[str]:
    """The step with any case, separators and ending, any long number, and anything added that is no longer word."""
    stem = re.sub(r"(\.[A-Za-z][A-Za-z0-9]*)+$", "", step.glob) if last else step.glob
    # A day or a time stamp is any run of digits, however it is divided.
    stem = re.sub(r"(?:\[0-9\]\*?|[0-9]{4})(?:[-_.:T ]?(?:\[0-9\]\*?|[0-9]))*", "\0", stem)
    meanings = {"\0": r"[0-9][-_.:T 0-9]*", "*": ".*"} | dict.fromkeys("-_. ", "[-_. ]?")
    tokens = re.findall(rf"{WILDCARD.pattern}|.", stem)
    parts = (meanings.get(token) or ("." if WILDCARD.fullmatch(token) else re.escape(token)) for token in tokens)
    return re.compile("".join(parts) + r"(?:[^a-z].*|(?<![a-z]).*)?", re.IGNORECASE)
