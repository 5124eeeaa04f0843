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
    files_of: Callable[[Collection[date]], Mapping[date, list[Spot]]] = lambda days: {}
    # Of a gate that is about to judge, the days that it has accepted. It may publish any other.
    accepted: Collection[date] | None = None


class FeedsFiles:
    def __init__(self, landed: Mapping[date, list[Spot]], record: Record) -> None:
        self.landed, self._record = landed, record
        self.cleaned_up = {day for day in record.days if day not in landed}
        self.days = {*landed, *self.cleaned_up}

    @cached_property
    def all(self) -> dict[date, list[Spot]]:
        """The newest day first. This loads an attempt for each day that was cleaned up."""
        return dict(sorted({**self._record.files_of(self.cleaned_up), **self.landed}.items(), reverse=True))

    def may_be_published_next(self, day: date) -> bool:
        return self._record.accepted is not None and day not in self._record.accepted
