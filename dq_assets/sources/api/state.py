"""What a pull remembers from page to page."""

import hashlib
from dataclasses import dataclass, field

from dq_assets.errors import DqError


@dataclass
class Pulled:
    """How far a pull has got. This is the checkpoint, and at the end the result."""

    # The next page's URL with its secrets hidden, or None when there is no next page.
    next: str | None
    source: str
    pages: int = 0
    fetched: int = 0
    size: int = 0
    total: int | None = None
    # How many pages an earlier, interrupted pull had fetched.
    resumed_after: int = 0
    # Of the first page with records: how many it had, and the marks of its envelope.
    page_size: int = 0
    usual: list[str] = field(default_factory=list)
    # What the pages with records said beside them, as `Status.learn` keeps it.
    statuses: dict[str, str] = field(default_factory=dict)
    # Digests of the first page with records, of the latest one, and of the latest record.
    first_page: str = ""
    last_page: str = ""
    last_record: str = ""
    # The latest counts of records and of pages that came beside records, by path.
    counts: dict[str, int] = field(default_factory=dict)
    page_counts: dict[str, int] = field(default_factory=dict)
    # The path of the count that was above the first page's own, and so is of the whole day.
    count_of_all: str = ""
    # Where the API stopped counting, or whether it said that its count is exact.
    at_least: int = 0
    is_exact: bool = False
    # The path of a flag by which more follows, until records come or a page takes it back.
    promise: str = ""
    # Of the latest page: whether there is reason to think that it was the last, and whether it said so.
    may_end: bool = False
    said_last: bool = False
    # Whether it may have been full, and whether it had records and a link to the page after it.
    was_full: bool = False
    linked_on: bool = False
    # Whether it had records, fewer than a page holds, and nothing said that more follow.
    was_short: bool = False
    # Whether it counted as many records as have come. That may also be a count of the page alone.
    met_count: bool = False
    # Whether a total of records or of pages is just what has come, even if that is one page or none.
    met_total: bool = False
    # Digests of the hosts that have given records.
    hosts: list[str] = field(default_factory=list)
    # The first page said that another comes before it.
    began_late: bool = False
    # The pull was one page, and nothing in it said that no other follows.
    unproven: bool = False

    @property
    def is_counted(self) -> bool:
        """Whether as many records have come as the API counts for the whole day."""
        if self.total is not None:
            return self.fetched >= self.total
        return not self.at_least and self.counts.get(self.count_of_all) == self.fetched


class NotWhole(DqError):
    """The pages cannot be shown to be the whole day, and going on from them would not help."""


def digest_of(records: list[bytes]) -> str:
    return hashlib.sha256(b"\n".join(records)).hexdigest() if records else ""
