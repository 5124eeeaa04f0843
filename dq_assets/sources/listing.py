"""Following a path pattern through folders. Unlike a glob, it never takes an error for an empty folder."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath

from dq_assets import locations
from dq_assets.contract import Contract
from dq_assets.contract.day_pattern import DayPattern, Step
from dq_assets.file_names import finished_name, first_names, is_litter, stem_of
from dq_assets.locations import Entry
from dq_assets.sftp import look

WILDCARD = re.compile(r"\*|\?|\[!?+.[^\]]*\]")
# Within a folder that is read whole.
EVERYTHING = Step("*", dated=False)


@dataclass
class Listing:
    """What a pattern finds for one day."""

    matches: list[Entry] = field(default_factory=list)
    # Unfinished uploads, each with the name that it will have, or "" if that is unknown.
    uploads: dict[Entry, str] = field(default_factory=dict)
    # Links that were not followed, each with the reason.
    links: dict[Path, str] = field(default_factory=dict)
    # Folders that the pattern does not match, and that are named like the day's own with a mark such as `_v2`.
    resent: list[Path] = field(default_factory=list)


def patterns_of(contract: Contract) -> tuple[str, str | None]:
    """Those of the files and of the manifest, for looking. The contract's own are for showing."""
    delivery, manifest = contract.delivery, contract.manifest_pattern
    files = locations.normal(delivery.files or contract.files_pattern)
    return files, manifest and locations.normal(delivery.manifest or manifest)


@cache
def pattern_of(text: str) -> DayPattern:
    return DayPattern(text)


def folder_of(pattern: str) -> str:
    """The deepest folder of a glob that has no wildcard."""
    return "".join(re.split(r"[*?[]", pattern)[0].rpartition("/")[:2])


def days_at(root: Path, text: str, wanted: Callable[[date], bool], markers: bool = False) -> set[date]:
    """The `wanted` days for which the pattern finds anything. With `markers`, names such as `_SUCCESS` count."""
    return set(filter(wanted, _Walk(root, text, None, markers, wanted).by_day))


def list_day(root: Path, text: str, day: date, markers: bool = False) -> Listing:
    """The day's files. A folder that matches is read whole, except in a search for `markers`."""
    return _Walk(root, text, day, markers).by_day.get(day, Listing())


def fixed_part(steps: list[Step]) -> tuple[str, list[Step]]:
    """The folder that every day's paths start with, and the steps after it."""
    first = next(i for i, step in enumerate(steps) if step.dated or WILDCARD.search(step.glob))
    return "".join(f"{step.glob}/" for step in steps[:first]), steps[first:]


def leads_outside(path: Path, folder: Path) -> bool:
    """Whether a link on the way to a path leaves the folder. Nothing is opened to find out."""
    return not locations.real(path).is_relative_to(locations.real(folder))


def first_sent_as(name: str, step: Step) -> str | None:
    """For a name such as `orders_v2.csv`, the name without its mark, if the step matches that."""
    return next((first for first in first_names(name) if fnmatchcase(first, step.glob)), None)


def is_hidden(name: str, step: Step, more: bool, markers: bool) -> bool:
    """Whether a name that matches the step is passed over all the same. `more` says that other steps follow."""
    if more and not WILDCARD.search(step.glob):
        return False
    if markers or (more and step.glob.startswith(".")):
        return name.startswith(".") and not step.glob.startswith(".")
    # A pattern that spells the dot asks for such files.
    return is_litter(name[1:] if step.glob.startswith(".") and name[1:2] != "_" else name)


class _Walk:
    def __init__(
        self, root: Path, text: str, day: date | None, markers: bool, wanted: Callable[[date], bool] = bool
    ) -> None:
        self._pattern, self._day, self._markers, self._wanted = pattern_of(text), day, markers, wanted
        self._visited: set[tuple[str, int]] = set()
        self.by_day: dict[date, Listing] = {}
        start, steps = fixed_part(self._pattern.steps(day))
        self._visit(locations.locate(root, start), start, steps, None)

    def _visit(self, folder: Path, spelled: str, steps: list[Step], home: Path | None) -> None:
        """`spelled` is the folder as the pattern spells it. `home` is the day's own folder, once the walk is in it."""
        step, rest = steps[0] if steps else EVERYTHING, steps[1:]
        if home:
            # Links may lead to one folder twice, or in a circle.
            if (visit := (str(locations.real(folder)), len(rest))) in self._visited:
                return
            self._visited.add(visit)
        if step.glob == "**" and rest:
            self._visit(folder, spelled, rest, home)
        # The step that completes the day leads into the day's own folder.
        enters = step.dated and not any(later.dated for later in rest)

        def is_wanted(name: str) -> bool:
            day = self._pattern.day_around(spelled + name) if enters else None
            return day is None or self._wanted(day)

        # A correction is looked for beside the day's own folder, and beside its files.
        resends = not self._markers and (enters or not rest)
        for entry in self._candidates(folder, step, bool(rest), resends, home, is_wanted):
            name = entry.path.name
            # Only a pattern that spells an ending such as `.part` takes those files for data.
            finished = None if finished_name(step.glob) is not None else finished_name(name)
            if finished is not None and step.glob == "**" and rest and finished:
                # The steps after `**` have decided whether it is an upload of theirs.
                continue
            if finished is not None:
                self._note_upload(entry, finished, step, spelled, home)
            elif fnmatchcase(name, step.glob) and not is_hidden(name, step, bool(rest), self._markers):
                following = steps if step.glob == "**" and rest else rest
                self._follow(entry, spelled + name, following, home, enters)
            elif resends and not is_litter(name) and (first := first_sent_as(name, step)):
                if entry.kind == "file" and not rest:
                    self._follow(entry, spelled + first, rest, home, enters)
                elif entry.kind == "folder" and enters and (listing := self._listing(spelled + first)):
                    listing.resent.append(entry.path)

    def _candidates(
        self, folder: Path, step: Step, more: bool, resends: bool, home: Path | None, wanted: Callable[[str], bool]
    ) -> list[Entry]:
        """The entries that the step may match, and those that may be uploads of them."""
        exact, on_s3 = not (resends or WILDCARD.search(step.glob)), locations.is_on_s3(folder)
        if exact and more and on_s3:
            # A folder on S3 is no link and need not exist, so asking about it would only cost time.
            return [Entry(folder / step.glob, "folder")]
        if exact:
            return list(filter(None, [locations.entry_at(folder / step.glob, follow_links=False)]))
        # A folder that all days share may be large. Only names with the step's longest fixed text are looked at.
        texts = [""] if home else WILDCARD.split(stem_of(step.glob))
        longest = max(texts, key=len)
        if on_s3 and not self._day and (now := look.current.get()):
            # A sensor's tick searches for days several times, and both patterns may go through the same folders.
            if (question := (str(folder), texts[0])) not in now.answers:
                now.answers[question] = locations.entries_in(folder, bool, prefix=texts[0])
            entries = [
                entry for entry in now.answers[question] if longest in (name := entry.path.name) and wanted(name)
            ]
        else:
            entries = locations.entries_in(folder, lambda name: longest in name and wanted(name), prefix=texts[0])
        return sorted(entries, key=lambda entry: (entry.kind == "link", entry.path.name))

    def _note_upload(self, entry: Entry, finished: str, step: Step, spelled: str, home: Path | None) -> None:
        # Some tools put their ending in place of the file's own.
        names = [finished, finished + PurePosixPath(step.glob).suffix if "." not in finished else entry.path.name]
        fitting = next((name for name in names if finished and fnmatchcase(name, step.glob)), None)
        fitting = fitting or first_sent_as(finished, step)
        # In the day's own folder, an upload whose name tells nothing may become any file.
        ours = fitting or (home and "." not in finished)
        if ours and (listing := self._listing(spelled + (fitting or entry.path.name))):
            listing.uploads[entry] = finished

    def _follow(self, entry: Entry, spelled: str, rest: list[Step], home: Path | None, enters: bool) -> None:
        path, found = entry.path, entry
        if entry.kind == "link":
            outside = leads_outside(path, home or path.parent)
            target = None if outside and home else locations.entry_at(path)
            # The links to the day's folder, and those above it, are the user's own arrangement.
            if target is None or (outside and target.kind != "folder" and (home or not self._markers)):
                if (home or not rest) and (listing := self._listing(spelled)):
                    listing.links[path] = "leads outside the day's folder" if outside else "leads to nothing"
                return
            found = target
        if found.kind == "folder" and (rest or (self._day and not self._markers)):
            self._visit(path, f"{spelled}/", rest, path if enters else home)
        elif not rest and (listing := self._listing(spelled)) and found.kind == "file":
            listing.matches.append(found)

    def _listing(self, spelled: str) -> Listing | None:
        """The day is read from the path, because with `{day:%-d}*` the first of the month also matches the tenth."""
        day = self._pattern.day_around(spelled)
        return self.by_day.setdefault(day, Listing()) if day else None
