"""One quick pass over the landed files of many days, which tells the days on which nothing can have changed.

It opens no file, and goes by what listings say. It may take in more files than belong to a day, and never fewer.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import Any

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import DayPattern, Step
from dq_assets.file_names import stem_of
from dq_assets.locations import Stamped
from dq_assets.sources.listing import (
    EVERYTHING,
    WILDCARD,
    first_sent_as,
    fixed_part,
    folder_of,
    is_hidden,
    pattern_of,
    patterns_of,
)

# A local folder is text that ends with a slash, which costs far less than a `Path`.
Place = Path | str


class Survey:
    """Paths are text here, as the patterns spell them. That of a folder ends with a slash."""

    def __init__(self, root: Path, contract: Contract, days: Collection[date]) -> None:
        self._root, self._days, self._patterns = root, days, patterns_of(contract)
        # By day and path. A stamp is empty if a change to the file might not change it.
        self.stamps: dict[date, dict[str, str]] = defaultdict(dict)
        # What has been listed on S3, and the folders that were listed with everything below them.
        self._listed: dict[tuple[str, str], list[Stamped]] = {}
        self._whole: set[str] = set()
        for text, markers in zip(self._patterns, (False, True), strict=True):
            if text and days:
                start, steps = fixed_part(pattern_of(text).steps())
                folder = locations.locate(root, start)
                place = folder if locations.is_remote(folder) else f"{folder}/"
                self._visit(pattern_of(text), markers, place, start, steps, False)

    def signature(self, day: date, others: Iterable[str]) -> str:
        """It changes whenever the day's files may have, or those `others` in its folder. Empty if that is not sure."""
        stamps = self.stamps[day] | {f"/{name}": self._stamp(self._folder(day), name) for name in others}
        if not all(stamps.values()):
            return ""
        return hashlib.sha256(ascii((self._patterns, sorted(stamps.items()))).encode()).hexdigest()[:24]

    def lacking(self, day: date, names: Iterable[str]) -> list[str]:
        """Those of some names in the day's folder that the patterns did not find. A manifest may list any name."""
        return sorted({name for name in names if self._folder(day) + name not in self.stamps[day]})

    def _visit(
        self, pattern: DayPattern, markers: bool, place: Place, spelled: str, steps: list[Step], home: bool
    ) -> None:
        """It goes wherever the walk of `listing` would. `home` says that the folder is a day's own, or is in one."""
        step, rest = steps[0] if steps else EVERYTHING, steps[1:]
        matches, prefix = _matcher(step.glob)
        if step.glob == "**" and rest:
            self._visit(pattern, markers, place, spelled, rest, home)
            rest = steps
        enters, folders = step.dated and not any(later.dated for later in rest), []
        exact, resends = not (home or WILDCARD.search(step.glob)), not markers and (enters or not rest)

        def wanted(name: str) -> bool:
            return bool(matches(name) or (resends and name.startswith(prefix) and first_sent_as(name, step)))

        entries = [Stamped(step.glob, "folder", "")] if exact else self._entries(place, spelled, wanted, prefix)
        for name, kind, stamp in entries:
            if not matches(name):
                if (day := pattern.day_around(f"{spelled}{first_sent_as(name, step)}")) and day in self._days:
                    self.stamps[day][spelled + name] = stamp if kind == "file" else kind
                continue
            if kind == "link" and not home and (target := locations.entry_at(_path(place) / name)):
                kind = "folder" if target.kind == "folder" else kind
            if kind != "folder":
                if (kind == "link" or not rest) and (day := pattern.day_around(spelled + name)) and day in self._days:
                    self.stamps[day][spelled + name] = stamp
            elif (rest or not markers) and not is_hidden(name, step, bool(rest), markers):
                day = pattern.day_around(spelled + name) if enters else None
                folders += [name] if day is None or day in self._days else []
        if folders[1:] and locations.is_on_s3(spelled) and not self._is_whole(spelled):
            self._list_ahead(_path(place), spelled, folders)
        for name in folders:
            inner = f"{place}{name}/" if isinstance(place, str) else place / name
            self._visit(pattern, markers, inner, f"{spelled}{name}/", rest, home or enters)

    def _entries(self, place: Place, spelled: str, wanted: Any, prefix: str = "") -> list[Stamped]:
        if not locations.is_on_s3(spelled):
            return locations.stamps_in(place, wanted)
        key = spelled, "" if self._is_whole(spelled) else prefix
        if key not in self._listed and not self._is_whole(spelled):
            self._listed[key] = locations.stamps_in(place, bool, prefix)
        return [entry for entry in self._listed.get(key, []) if wanted(entry.name)]

    def _list_ahead(self, folder: Path, spelled: str, folders: list[str]) -> None:
        """S3 lists a thousand objects at once, whatever their folders. That pays unless most are not the feed's."""
        found = locations.stamps_below(folder, folders, most_requests=len(self._days))
        if found is None:
            return
        inside: dict[str, set[Stamped]] = defaultdict(set)
        for path, stamp in found.items():
            *above, name = path.split("/")
            for depth in range(1, len(above) + 1):
                entry = Stamped(above[depth], "folder", "") if above[depth:] else Stamped(name, "file", stamp)
                inside[f"{spelled}{'/'.join(above[:depth])}/"] |= {entry} if entry.name else set()
        self._listed |= {(each, ""): list(entries) for each, entries in inside.items()}
        self._whole |= {f"{spelled}{name}/" for name in folders} & inside.keys()

    def _is_whole(self, spelled: str) -> bool:
        return any(spelled[: slash.end()] in self._whole for slash in re.finditer("/", spelled))

    def _stamp(self, folder: str, name: str) -> str:
        path = locations.locate(self._root, folder) / name
        if locations.is_on_s3(folder):
            listed = self._entries(path.parent, f"{(folder + name).rpartition('/')[0]}/", path.name.__eq__)
            return next((entry.stamp for entry in listed if entry.kind == "file"), "none")
        entry = locations.entry_at(path, follow_links=False)
        if entry is None or entry.kind == "folder":
            return "none"
        return locations.stamp_of(path) if entry.kind == "file" and locations.is_settled(path) else ""

    def _folder(self, day: date) -> str:
        return folder_of(pattern_of(self._patterns[0]).on(day))


def _path(place: Place) -> Path:
    return Path(place) if isinstance(place, str) else place


@cache
def _matcher(glob: str) -> tuple[Any, str]:
    """A test of names, and the text that they all start with, even with a mark such as `_v2`."""
    return re.compile(translate(glob)).match, WILDCARD.split(stem_of(glob))[0]
