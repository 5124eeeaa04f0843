"""Everything that lies where a feed lands, whether or not its pattern matches it."""

from collections.abc import Container, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from heapq import heappop, heappush
from pathlib import Path

from dq_assets import locations
from dq_assets.contract.day_pattern import Step
from dq_assets.errors import DqError
from dq_assets.file_names import claims_to_correct, finished_name, is_litter
from dq_assets.sources.listing import EVERYTHING

# Folders off the pattern's way may hold anything, so only this many are listed.
DETOURS = 50


def paths_around(top: Path, steps: list[Step], closed: Container[Path] = ()) -> dict[str, str]:
    """The stamps of files and unfinished uploads, by path from `top`. Folders that are `closed` are not looked into."""
    return dict(sorted(_Tour(top, closed).paths(steps)))


class _Tour:
    def __init__(self, top: Path, closed: Container[Path]) -> None:
        self._top, self._closed = top, closed
        # By depth off the way and then by place among its siblings, so that no one tree takes every turn.
        self._detours: list[tuple[int, int, int, str]] = []
        self._met = 0

    def paths(self, steps: list[Step]) -> Iterator[tuple[str, str]]:
        yield from self._visit("", steps, 0)
        for _ in range(DETOURS):
            if not self._detours:
                return
            depth, _, _, below = heappop(self._detours)
            yield from self._visit(below, [], depth)

    def _visit(self, below: str, steps: list[Step], depth: int) -> Iterator[tuple[str, str]]:
        folder, onward, aside = self._top / below, list[str](), list[str]()
        listed = _listed(folder)
        # A Delta table, such as one that the gate publishes, has the feed's rows and is no delivery.
        if not steps and any(name == "_delta_log" for name, _, _ in listed):
            return
        for name, kind, stamp in listed:
            if kind == "file" or finished_name(name) is not None:
                yield below + name, stamp
            elif is_litter(name) or kind == "other":
                continue
            elif steps and _is_on_the_way(name, steps):
                target = locations.entry_at(folder / name) if kind == "link" and steps[0].dated else None
                onward += [name] if kind == "folder" or (target and target.kind == "folder") else []
            elif kind == "folder" and folder / name not in self._closed:
                aside.append(name)
        for position, name in enumerate(aside):
            self._met += 1
            # A folder such as `resend` comes first, however many others there are.
            heappush(
                self._detours, (0 if claims_to_correct(name, "") else depth + 1, position, self._met, f"{below}{name}/")
            )
        if onward[1:] and locations.is_on_s3(folder):
            with suppress(DqError):
                if (found := locations.stamps_below(folder, onward, most_requests=len(onward))) is not None:
                    yield from ((below + path, stamp) for path, stamp in found.items() if not path.endswith("/"))
                    return
        for name in onward:
            rest = steps if steps[0].glob == "**" else steps[1:] or [EVERYTHING]
            yield from self._visit(f"{below}{name}/", rest, 0)


def _listed(folder: Path) -> list[locations.Stamped]:
    """The last by name first. A neighbour's folder need not be open to us, and a run fails on one of the feed's own."""
    try:
        return sorted(locations.stamps_in(folder if locations.is_remote(folder) else f"{folder}/", bool), reverse=True)
    except (DqError, OSError):
        return []


def _is_on_the_way(name: str, steps: list[Step]) -> bool:
    """A day's folder may be spelled in another way, with about as many digits."""
    digits = min(6, steps[0].glob.count("[0-9]")) if steps[0].dated and steps[1:] else 0
    return fnmatchcase(name, steps[0].glob) or 0 < digits <= sum(map(str.isdigit, name))
