"""Where a feed stands as a whole. The database picks and adds up the days, so no attempt is loaded."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from dq_assets.findings import Counts
from dq_assets.ledger import schema
from dq_assets.ledger.codec import delivery_of
from dq_assets.ledger.ledger import Ledger
from dq_assets.ledger.records import Delivery

_A, _D, _P = schema.attempts.c, schema.decisions.c, schema.partitions.c
_LATER, _NEWER = schema.attempts.alias("later").c, schema.partitions.alias("newer").c
_IS_LATEST = ~sa.exists().where(_LATER.feed == _A.feed, _LATER.day == _A.day, _LATER.number > _A.number)
_IS_LAST = ~sa.exists().where(_NEWER.feed == _P.feed, _NEWER.day == _P.day, _NEWER.commit > _P.commit)
_KEPT = _A.expired == sa.false()


@dataclass(frozen=True)
class Totals:
    # The number of judged days that are accepted, held and expired.
    days: dict[str, int]
    # Of each day's latest attempt, with expired days left out.
    counts: Counts
    published: int


class Overview:
    """Lists of days are oldest first."""

    def __init__(self, ledger: Ledger, feed: str) -> None:
        self._ledger, self._feed = ledger, feed

    def days(self, first: date = date.min, last: date = date.max) -> list[date]:
        """The judged days of a range."""
        query = sa.select(_A.day).where(_A.feed == self._feed, _A.number == 1, _A.day.between(first, last))
        return [day for (day,) in self._ledger.read(query.order_by(_A.day))]

    def span(self) -> tuple[date, date] | None:
        """The first and the last judged day."""
        ends = (sa.select(end(_A.day)).where(_A.feed == self._feed) for end in (sa.func.min, sa.func.max))
        ((first, last),) = self._ledger.read(sa.select(*(end.scalar_subquery() for end in ends)))
        return (first, last) if first else None

    def kept(self) -> dict[date, int]:
        """The number of the latest attempt of each day that has not expired."""
        return dict(self._latest([_A.day, _A.number], _KEPT))

    def deliveries(self) -> dict[date, list[Delivery]]:
        """Those of all attempts that have not expired. A day's latest comes last."""
        query = sa.select(_A.day, _A.delivery).where(_A.feed == self._feed, _KEPT).order_by(_A.day, _A.number)
        found: dict[date, list[Delivery]] = {}
        for day, text in self._ledger.read(query):
            found.setdefault(day, []).append(delivery_of(text))
        return found

    def file_sizes(self) -> dict[str, int | None]:
        """The size of each file that the views need, by its key. Rows that have no file are under the key "".

        Format 0001 kept no sizes.
        """
        files = schema.row_files.c
        its = (column == _A[column.name] for column in schema.row_files.primary_key)
        earlier = _P.feed == _A.feed, _P.day == _A.day, _P.published == _A.number, _IS_LAST
        query = (
            sa.select(files.files)
            .select_from(schema.attempts.outerjoin(schema.row_files, sa.and_(*its)))
            .where(_A.feed == self._feed, _KEPT, _A.delivered > _A.erased, _IS_LATEST | sa.exists().where(*earlier))
        )
        lists = json.loads(f"[{','.join(text or '[]' for (text,) in self._ledger.read(query))}]")
        return {file[0]: file[1] if file[1:] else None for some in lists for file in some or [[""]]}

    def held(self) -> list[date]:
        """The days that are held, and have not expired."""
        return [day for (day,) in self._latest([_A.day], _KEPT, _A.verdict == "held")]

    def quarantined(self) -> dict[date, int]:
        """The number of quarantined rows, open or discarded, of each day that has some and has not expired."""
        return dict(self._latest([_A.day, _A.quarantined], _KEPT, _A.quarantined > 0))

    def with_discards(self) -> set[date]:
        """The days on which a person has ever discarded rows."""
        return {
            day for (day,) in self._ledger.read(sa.select(_D.day).where(_D.feed == self._feed, _D.kind == "discard"))
        }

    def totals(self) -> Totals:
        sums = [sa.func.sum(_A[name]) for name in vars(Counts())]
        by_state = sa.select(_A.expired, _A.verdict, sa.func.count(), *sums).where(_A.feed == self._feed, _IS_LATEST)
        days, counts = dict.fromkeys(["accepted", "held", "expired"], 0), [0] * len(sums)
        for expired, verdict, number, *rows in self._ledger.read(by_state.group_by(_A.expired, _A.verdict)):
            days["expired" if expired else verdict] += number
            counts = counts if expired else [total + int(more) for total, more in zip(counts, rows, strict=True)]
        shown = _A.feed == _P.feed, _A.day == _P.day, _A.number == _P.published
        published = sa.select(sa.func.sum(_A.accepted)).where(_P.feed == self._feed, _IS_LAST, *shown, _KEPT)
        return Totals(days, Counts(*counts), int(self._ledger.read(published)[0][0] or 0))

    def _latest(self, wanted: list[Any], *conditions: sa.ColumnElement[bool]) -> Any:
        query = sa.select(*wanted).where(_A.feed == self._feed, *conditions, _IS_LATEST)
        return self._ledger.read(query.order_by(_A.day))
