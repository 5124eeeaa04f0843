"""Signs that records fall between two pages, although each page is sound and the last one is reached."""

from dq_assets.contract.source import Source
from dq_assets.sources.api.page import BrokenPage, Page
from dq_assets.sources.api.state import Pulled

# So many of a page's last records are searched for equal cursors.
LAST_RECORDS = 50


class Seams:
    def __init__(self, source: Source, state: Pulled, has_key: bool) -> None:
        self._has_key = has_key
        self._source, self._field = source, source.cursor.last if source.cursor else None
        self._previous: list[bytes] = []
        self._totals: set[int] = set()
        # The latest total, and how many records have come since.
        self._latest, self._latest_size = state.counts.get(source.total or state.count_of_all), state.page_size
        self._fell = self._tied = self._skips = self._repeats = self._is_shuffled = self._has_copies = False

    def see(self, records: list[bytes], total: int | None) -> None:
        """`total` is the page's count of the whole day, whether or not `source` names it."""
        if not records:
            return
        if total is not None:
            # A count of the records that are left falls by a page each time.
            self._fell |= total < (self._latest or 0) and total + self._latest_size != self._latest
            self._totals.add(total)
            self._latest, self._latest_size = total, 0
        self._latest_size += len(records)
        self._has_copies |= len(set(records)) < len(records)
        if again := len(set(records).intersection(self._previous)):
            self._repeats = True
            self._is_shuffled |= records[:again] != self._previous[-again:]
        if self._field:
            distinct = set(records[-LAST_RECORDS:])
            self._tied |= len(set(map(self._cursor, distinct))) < len(distinct)
            self._skips |= bool(self._previous) and self._cursor(records[0]) != self._cursor(self._previous[-1])
        self._previous = records

    @property
    def doubt(self) -> str | None:
        """Two sentences, of which the second says what to do."""
        source = self._source
        if self._tied and self._skips and not source.total:
            return (
                f"Several records have the same `{self._field}`, so a page that starts after one of them can skip the"
                " others. Page by a field that is unique, or set `total`."
            )
        if (source.page or source.offset) and self._fell:
            return (
                "The API's count fell during the pull, so records moved to pages that had been fetched already."
                " Pull again, or page by a cursor."
            )
        if not (source.page or source.offset) or not self._repeats or self._has_copies:
            return None
        if len(self._totals) == 1 or (self._is_shuffled and not self._totals):
            return (
                "A record came on two pages, so the API's order changed and another record may have been skipped."
                " Have the API sort by a unique field, and pull again."
            )
        # A new record has pushed an old one on to the next page, or the API filters a page after cutting it.
        if not self._has_key:
            return (
                "A record came on two pages, and would be published twice. Pull again, or name the records' key in"
                " `deduplicate`."
            )
        return None

    def _cursor(self, record: bytes) -> str:
        try:
            return str(Page(record).value(self._field or ""))
        except BrokenPage:
            return record.decode(errors="replace")
