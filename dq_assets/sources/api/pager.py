"""Fetching the pages of a pull in turn, and deciding when it is whole."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import partial

import httpx

from dq_assets.contract.source import Source
from dq_assets.errors import DqError
from dq_assets.findings import plural
from dq_assets.sources.api import paging
from dq_assets.sources.api.client import Client, Refused
from dq_assets.sources.api.envelope import Envelope
from dq_assets.sources.api.page import Page
from dq_assets.sources.api.seams import Seams

MAX_PAGES = 100_000
MAX_EMPTY_PAGES = 200
USUAL_PAGE_SIZES = {10, 20, 25, 50, 100, 200, 250, 500, 1_000, 2_000, 5_000, 10_000}
# The words of an API that has more records, and will not page so far.
_TOO_DEEP = re.compile(r"(?i)window|too (large|deep|far|many)|only the first|max(imum)?.?(offset|results?)|deep pag")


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
    # Digests of the first page with records, of the latest one, and of the latest record.
    first_page: str = ""
    last_page: str = ""
    last_record: str = ""
    # Whether there is reason to think that the latest page was the last.
    may_end: bool = False
    # The pull was one page, and nothing in it said that no other follows.
    unproven: bool = False


class NotWhole(DqError):
    """The pages cannot be shown to be the whole day, and going on from them would not help."""


class Pager:
    def __init__(self, source: Source, client: Client, state: Pulled) -> None:
        self._source, self._client, self._state = source, client, state
        self._counts = source.page is not None or source.offset is not None
        self._seen = {state.first_page, state.last_page} - {""}
        self._previous: list[bytes] = []
        self._seams = Seams(source)
        self._empty_pages = self._shifted_pages = 0

    def fetch(self, address: str) -> bytes:
        """The records of the next page as lines. The state moves on to the page after it."""
        source, state = self._source, self._state
        url = httpx.URL(self._client.secrets.reveal(address))
        try:
            page, response = self._client.get(url, partial(self._objection, url))
        except Refused as error:
            # Past their last page, APIs that count pages or records give an empty one, an error or the last again.
            if not (self._counts and state.may_end and error.status in (400, 404, 416, 422)):
                raise
            if source.strict and state.total is None and _TOO_DEEP.search(error.said):
                raise
            self._refuse_gaps()
            state.next = None
            return b""
        envelope, records = Envelope(page, source.records), self._records(page, response)
        following = paging.next_url(source, url, page, response, records)
        digest = _digest(b"\n".join(records)) if records else ""
        # A cursor that stays the same may be the end, or a place that the server keeps. Asking again tells which.
        again = bool(records) and digest == state.last_page
        stands_still = following == url and (not records or (again and digest != state.first_page))
        if stands_still or (again and self._counts and state.may_end):
            following, records = None, []
        self._refuse_overlap(records, following)
        self._refuse_endless(url, records, digest, following)
        total = paging.total_of(source, page, required=not state.pages and response.status_code != 204)
        self._seams.see(records, total)
        if source.cursor and source.cursor.last and records and _digest(records[0]) == state.last_record:
            # Some APIs start a page at the record that the cursor names, and not after it.
            records, following = records[1:], None if following == url else following
        # The largest total counts: rows that vanish during a pull shift others past it.
        state.total = state.total if total is None else max(total, state.total or 0)
        if following is None and (doubt := self._doubt(url, page, response, envelope, len(records))):
            fetched = plural(state.fetched + len(records), "record")
            raise NotWhole(
                f"{self._client.shown(url)} leads to no next page after {fetched}, but "
                f"{self._client.secrets.hide(doubt)}. Nothing landed. Check `next`, `cursor`, `page`, `offset` and "
                f"`has_more` in `source`. If that is the whole day, set {'' if source.total else '`total`, or '}"
                "`strict: false`."
            )
        if following is None:
            self._refuse_gaps()
        state.next = self._client.secrets.hide(str(following)) if following else None
        return self._count(records, digest, envelope, response)

    def _objection(self, url: httpx.URL, page: Page) -> tuple[str, str] | None:
        """Why a page that came as a success is a failure, and what the API says."""
        source, state = self._source, self._state
        envelope, has_records = Envelope(page, source.records), page.has_records(source.records)
        if (source.strict or not has_records) and (error := envelope.error(bool(has_records), state.usual, url.params)):
            return "an error", error
        # A last page may leave its list out, but then it says nothing that the other pages did not.
        is_over = paging.has_more(source, page) is False or (state.total is not None and state.fetched >= state.total)
        if has_records is None and state.fetched and not is_over and (stranger := envelope.stranger(state.usual)):
            return "no list of records", stranger
        return None

    def _records(self, page: Page, response: httpx.Response) -> list[bytes]:
        source = self._source
        if (records := page.records(source.records)) is not None:
            return records
        omitted = not (source.records and page.has(source.records))
        expected = self._state.pages or paging.total_of(source, page, required=False) == 0
        if response.status_code == 204 or (omitted and expected):
            return []
        raise paging.no_records(source, page)

    def _doubt(
        self, url: httpx.URL, page: Page, response: httpx.Response, envelope: Envelope, count: int
    ) -> str | None:
        """Why a page that leads nowhere does not look like the last."""
        source, state = self._source, self._state
        more = paging.has_more(source, page)
        if more:
            return f"`{source.has_more}` says there is more"
        if not source.strict:
            return None
        # A total becomes the manifest's count, which holds a short day. But an API may count only up to a limit.
        if state.total is not None:
            return envelope.flag_of_more(response) if count and state.fetched + count >= state.total else None
        if sign := envelope.sign_of_more(response, state.fetched + count, max(1, state.pages + bool(count))):
            return sign
        # Once a way to page has led to a second page, or where its path is there and empty, it is believed.
        path = source.next or (source.cursor and source.cursor.path)
        if state.pages and count and path and not page.has(path) and (new := envelope.way_onward(False, state.usual)):
            return f"the page has `{new}`"
        if state.pages or more is False or self._counts or (path and page.has(path)):
            return None
        state.unproven = not envelope.says_last(response, count) and bool(path or "link" not in response.headers)
        if onward := envelope.way_onward(any_token=bool(count)):
            return f"the page has `{onward}`"
        if paging.next_link(response):
            return "its `Link` header has one"
        is_full = count in envelope.page_sizes(url.params) | (USUAL_PAGE_SIZES if path else set())
        if is_full and state.unproven:
            return "the page looks full, and has " + (f"nothing at `{path}`" if path else "no `Link` header")
        return None

    def _count(self, records: list[bytes], digest: str, envelope: Envelope, response: httpx.Response) -> bytes:
        state, content = self._state, b"".join(record + b"\n" for record in records)
        state.pages, state.fetched, state.size = (
            state.pages + 1,
            state.fetched + len(records),
            state.size + len(content),
        )
        if records:
            if not state.first_page:
                state.first_page, state.page_size, state.usual = digest, len(records), envelope.marks
            state.last_page, state.last_record = digest, _digest(records[-1])
        if state.total is not None:
            state.may_end = state.fetched >= state.total
        else:
            is_short = len(records) < state.page_size and not envelope.sign_of_more(
                response, state.fetched, state.pages
            )
            state.may_end = is_short or envelope.says_last(response, state.fetched)
        return content

    def _refuse_gaps(self) -> None:
        if self._source.strict and (doubt := self._seams.doubt):
            raise NotWhole(f"{doubt} Nothing landed. If the pages are whole, set `strict: false` in `source`.")

    def _refuse_overlap(self, records: list[bytes], following: httpx.URL | None) -> None:
        """Where `page` is set and the API counts records, each page starts one record after the one before."""
        source, rest, self._previous = self._source, self._previous[1:], records
        self._shifted_pages += bool(rest) and records[: len(rest)] == rest
        later_pages = self._state.pages - (not records)
        if source.page and self._shifted_pages == later_pages >= (2 if following else 1):
            raise NotWhole(
                f"Each of the API's pages starts one record after the one before, so `{source.page.param}` counts"
                f" records. Nothing landed. In `source`, write `offset: {{param: {source.page.param}}}` for `page`."
            )

    def _refuse_endless(self, url: httpx.URL, records: list[bytes], digest: str, following: httpx.URL | None) -> None:
        state = self._state
        self._empty_pages = 0 if records else self._empty_pages + 1
        repeats = (records and digest in self._seen) or (following != url and str(following) in self._seen)
        self._seen |= {str(url), digest}
        causes = {
            f"page {state.pages + 1:,} repeats an earlier one, or leads back to one": repeats,
            f"{MAX_EMPTY_PAGES} pages in a row were empty": self._empty_pages >= MAX_EMPTY_PAGES,
            f"it passed the limit of {MAX_PAGES:,} pages": state.pages >= MAX_PAGES,
            "it gave more than twice its own total": state.total is not None
            and state.fetched > 2 * state.total + 1_000,
        }
        if cause := next((cause for cause, happened in causes.items() if happened), None):
            advice = "Nothing landed. Check `next`, `cursor`, `page` or `offset` in `source`, and set `total`."
            raise NotWhole(f"Paging through {self._client.shown(url)} is in a loop: {cause}. {advice}")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
