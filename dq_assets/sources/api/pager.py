"""Fetching the pages of a pull in turn."""

from functools import partial

import httpx

from dq_assets.contract.source import Source
from dq_assets.sources.api import paging
from dq_assets.sources.api.alarms import Alarms
from dq_assets.sources.api.client import Client, Objection, Refused
from dq_assets.sources.api.ending import Answer, Ending
from dq_assets.sources.api.envelope import Envelope
from dq_assets.sources.api.page import Page
from dq_assets.sources.api.probes import Probes
from dq_assets.sources.api.seams import Seams
from dq_assets.sources.api.state import NotWhole, Pulled, digest_of
from dq_assets.sources.api.status import Status

MAX_PAGES = 100_000
MAX_EMPTY_PAGES = 200
# After so many empty pages with a link, the pull asks whether every page has one, however far past the end.
LONG_GAP_PAGES = 20
_NO_ERROR = "If that is no error, set `strict: false` in `source`."
_THE_END = "If the API says that on every last page, put its words in `source.end_message`."


class Pager:
    def __init__(
        self, source: Source, client: Client, first: httpx.URL, statuses: dict[str, str], has_key: bool, state: Pulled
    ) -> None:
        """`statuses` are those of another day's good pages. They stand in until this day has one."""
        self._source, self._client, self._statuses, self._state = source, client, statuses, state
        self._counts = source.page is not None or source.offset is not None
        self._seen = {state.first_page, state.last_page} - {""}
        self._previous: list[bytes] = []
        self._seams, self._ending = Seams(source, state, has_key), Ending(source, client, state)
        self._probes = Probes(source, client, first, state)
        self._empty_pages = self._shifted_pages = 0

    def fetch(self, address: str) -> bytes:
        """The records of the next page as lines. The state moves on to the page after it."""
        source, state = self._source, self._state
        url = httpx.URL(self._client.secrets.reveal(address))
        try:
            page, response = self._client.get(url, partial(self._objection, url))
        except Refused as refusal:
            if not self._ending.is_past_the_end(refusal):
                raise
            self._refuse_gaps()
            state.next = None
            return b""
        answer = Answer(url, page, response, Envelope(source, page, response), Status(source, page, url.params))
        records = self._records(page, response)
        following = paging.next_url(source, url, page, response, records)
        if not (following or records):
            following = self._past_a_gap(answer)
        digest = digest_of(records)
        # A cursor that stays the same may be the end, or a place that the server keeps. Asking again tells which.
        again = bool(records) and digest == state.last_page
        stands_still = following == url and (not records or (again and digest != state.first_page))
        if stands_still or (again and self._counts and state.may_end):
            following, records = None, []
        if state.pages == 1 and records and not again and digest_of(records[:1]) == state.last_record:
            self._probes.refuse_offset_from_one()
        self._refuse_overlap(records, following)
        self._refuse_endless(url, records, digest, following)
        self._see_total(answer, records)
        if source.cursor and source.cursor.last and records and digest_of(records[:1]) == state.last_record:
            # Some APIs start a page at the record that the cursor names, and not after it.
            records, following = records[1:], None if following == url else following
        if following is None:
            self._ending.refuse_early(answer, len(records))
            self._refuse_gaps()
        state.next = self._client.secrets.hide(str(following)) if following else None
        return self._count(answer, records, digest)

    def _objection(self, url: httpx.URL, page: Page, response: httpx.Response) -> Objection | None:
        """Why a page that came as a success is a failure, and what the API says."""
        source, state = self._source, self._state
        status, has_records = Status(source, page, url.params), page.has_records(source.records)
        if status.says_the_end:
            return None
        if (source.strict or not has_records) and (error := status.error(state.usual)):
            return Objection("an error", error, _NO_ERROR if has_records else "")
        # A last page may leave its list out, but then it says nothing that the other pages did not.
        is_over = paging.has_more(source, page) is False or (state.total is not None and state.is_counted)
        if has_records is None and state.fetched and not is_over and (stranger := status.stranger(state.usual)):
            return Objection("no list of records", stranger)
        is_whole = not has_records and (state.is_counted or (state.said_last and not state.was_full))
        good = state.statuses or ({} if has_records else self._statuses)
        is_due = not has_records and self._ending.is_due(page, response)
        if source.strict and not is_whole and (change := status.change(good, is_due)):
            advice = _NO_ERROR if has_records else _THE_END
            return Objection("a status or message that its good pages lack", change, advice)
        if not source.strict or is_whole:
            return None
        alarms = Alarms(source, page, response)
        said = alarms.error_as_a_record() if has_records else alarms.on_an_empty_page(state, is_due)
        return Objection("an error", said, _NO_ERROR) if said else None

    def _past_a_gap(self, answer: Answer) -> httpx.URL | None:
        """An API that filters a page after cutting it may leave it empty. Such a page still links to the next."""
        state, envelope = self._state, answer.envelope
        is_over = state.is_counted or paging.has_more(self._source, answer.page) is False
        if is_over or envelope.says_last(state.fetched) or answer.status.says_the_end:
            return None
        following = paging.linked_url(self._source, answer.url, envelope.links())
        is_long = following and self._empty_pages + 1 == LONG_GAP_PAGES
        return None if is_long and (not self._source.strict or self._probes.links_on_for_ever()) else following

    def _see_total(self, answer: Answer, records: list[bytes]) -> None:
        source, state, counts = self._source, self._state, answer.envelope.counts
        total = paging.total_of(source, answer.page, required=not state.pages and answer.response.status_code != 204)
        if not state.fetched:
            state.count_of_all = next((path for path, count in counts.items() if count > len(records)), "")
        shown = total if source.total else counts.get(state.count_of_all)
        if answer.envelope.relation == "gte":
            state.at_least = max(state.at_least, shown or 0, *counts.values())
            total = shown = None
        # Beside records, 0 only says that the API did not count again.
        self._seams.see(records, shown or None)
        # The largest total counts: rows that vanish during a pull shift others past it.
        state.total = state.total if total is None else max(total, state.total or 0)

    def _records(self, page: Page, response: httpx.Response) -> list[bytes]:
        source = self._source
        if (records := page.records(source.records)) is not None:
            return records
        omitted = not (source.records and page.has(source.records))
        expected = self._state.pages or paging.total_of(source, page, required=False) == 0
        if response.status_code == 204 or (omitted and expected):
            return []
        raise paging.no_records(source, page)

    def _count(self, answer: Answer, records: list[bytes], digest: str) -> bytes:
        state, content = self._state, b"".join(record + b"\n" for record in records)
        state.began_late |= not state.pages and answer.envelope.has_an_earlier_page
        state.pages += 1
        state.fetched += len(records)
        state.size += len(content)
        if records:
            if not state.first_page:
                state.first_page, state.page_size = digest, len(records)
                state.usual = answer.status.marks + Alarms(self._source, answer.page, answer.response).marks
            state.last_page, state.last_record = digest, digest_of(records[-1:])
            answer.status.learn(state.statuses)
        self._ending.remember(answer, len(records))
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
            if self._empty_pages >= MAX_EMPTY_PAGES and (self._source.page or self._source.offset):
                advice += f" With `strict: false`, {LONG_GAP_PAGES} empty pages are the end."
            raise NotWhole(f"Paging through {self._client.shown(url)} is in a loop: {cause}. {advice}")
