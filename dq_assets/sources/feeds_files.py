"""The feed's own files by day, with which a stray file is compared. The archive has those that were cleaned up."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from dq_assets.sources.glances import Spot


@dataclass(frozen=True)
class Record:
    """What the gate has judged, and still keeps."""

    days: Collection[date] = ()
    # The archive's copies of the files that each day had last.
    copies: Callable[[], Mapping[date, list[Spot]]] = dict
    # Of a gate that is about to judge, the days that it has accepted. It may publish any other.
    accepted: Collection[date] | None = None


class FeedsFiles:
    def __init__(self, landed: Mapping[date, list[Spot]], record: Record) -> None:
        self.landed, self._record = landed, record
        self.cleaned_up = {day for day in record.days if day not in landed}
        self.days = {*landed, *self.cleaned_up}

    @cached_property
    def all(self) -> dict[date, list[Spot]]:
        """The newest day first."""
        found, copies = {}, self._record.copies()
        for day in sorted(self.days, reverse=True):
            landed = self.landed.get(day, [])
            names = {file.name.rpartition("/")[2] for file in landed}
            found[day] = [*(c for c in copies.get(day, []) if c.name.rpartition("/")[2] not in names), *landed]
        return {day: files for day, files in found.items() if files}

    def may_be_published_next(self, day: date) -> bool:
        return self._record.accepted is not None and day not in self._record.accepted
