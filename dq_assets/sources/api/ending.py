"""Whether a page that leads nowhere, or a refusal, is the end of the day."""

import re
from typing import NamedTuple

import httpx

from dq_assets.contract.source import Source
from dq_assets.findings import plural
from dq_assets.sources.api import facts, paging, wording
from dq_assets.sources.api.client import Client, Refused
from dq_assets.sources.api.envelope import Envelope
from dq_assets.sources.api.page import Page
from dq_assets.sources.api.state import NotWhole, Pulled
from dq_assets.sources.api.status import Status

USUAL_PAGE_SIZES = {10, 20, 25, 50, 100, 200, 250, 500, 1_000, 2_000, 5_000, 10_000}


class Answer(NamedTuple):
    url: httpx.URL
    page: Page
    response: httpx.Response
    envelope: Envelope
    status: Status


class Ending:
    def __init__(self, source: Source, client: Client, state: Pulled) -> None:
        self._source, self._client, self._state = source, client, state
        self._counter = source.page or source.offset

    def remember(self, answer: Answer, count: int) -> None:
        """Keep what the page promises. The state has counted it already."""
        source, state, envelope = self._source, self._state, answer.envelope
        more = paging.has_more(source, answer.page)
        if count or more is not None or envelope.flags:
            state.promise = (source.has_more if more else envelope.flag_of_more) or ""
        # The counts of an empty page are often 0, whatever the day has.
        if count:
            state.counts |= envelope.counts
            state.page_counts |= envelope.page_counts
            state.is_exact = envelope.relation == "eq"
            if (host := _host(answer)) not in state.hosts:
                state.hosts.append(host)
        is_short = count < state.page_size
        sizes = envelope.page_sizes(answer.url.params)
        state.was_full = not is_short and (count < state.fetched or count in USUAL_PAGE_SIZES | sizes)
        state.said_last = envelope.says_last(state.fetched)
        state.linked_on = bool(count and paging.linked_url(source, answer.url, envelope.links()))
        if count or not state.fetched:
            state.met_total = envelope.totals_are(state.fetched, state.pages if count else 0)
        if state.total is not None:
            state.may_end = state.is_counted
        else:
            is_owed = state.promise or envelope.sign_of_more(state.fetched, state.pages) or self._owed(0, state.pages)
            state.may_end = (is_short or not count or state.said_last or state.is_counted) and not is_owed
            seems_short = is_short or (count == state.fetched and self._is_short_alone(count, sizes))
            state.was_short = bool(count) and seems_short and not (is_owed or state.linked_on)
            is_last = state.was_short or (envelope.has_empty_link and not is_owed)
            state.met_count = is_last and state.fetched in envelope.counts.values()

    def _is_short_alone(self, count: int, sizes: set[int]) -> bool:
        """Whether a first page seems short, with no other to compare it with."""
        source = self._source
        if sizes:
            return count < min(sizes)
        # A link or a cursor of the API's own suggests a full page, and so does a number that a person might choose.
        leads_on = not (self._counter or (source.cursor and source.cursor.last))
        return not leads_on and (count < min(USUAL_PAGE_SIZES) or (count % 5 != 0 and count.bit_count() > 1))

    def is_due(self, page: Page, response: httpx.Response) -> bool:
        """Whether there is reason to expect that this page, which has no records, is the end."""
        source, state = self._source, self._state
        if state.fetched:
            return state.was_short or state.met_count
        if source.total:
            return paging.total_of(source, page, required=False) == 0
        return set(Envelope(source, page, response).counts.values()) == {0}

    def is_past_the_end(self, refusal: Refused) -> bool:
        """Past their last page, APIs that count pages or records give an empty one, an error or the last again."""
        state, said = self._state, refusal.said
        if not (self._counter and (state.may_end or state.met_count) and refusal.status in (400, 404, 416, 422)):
            return False
        if not self._source.strict:
            return state.is_counted or not wording.is_passing(said)
        if state.is_counted:
            # An API that pages only so far may count only so far.
            is_cap = wording.WINDOW.search(said) or (wording.TOO_DEEP.search(said) and state.fetched % 1_000 == 0)
            return state.is_exact or not (is_cap and state.was_full)
        if wording.TOO_DEEP.search(said) or wording.is_passing(said):
            return False
        if state.said_last or wording.is_of_the_page(said, self._counter.param):
            return True
        return not state.linked_on and (refusal.status in (404, 416) or wording.is_general(said))

    def refuse_early(self, answer: Answer, count: int) -> None:
        """Stop unless a page that leads nowhere looks like the last. The state has not counted it yet."""
        source, shown = self._source, self._client.shown(answer.response.url)
        fetched = plural(self._state.fetched + count, "record")
        if not count and self._is_anonymous(answer):
            raise NotWhole(
                f"{shown} gave no records after {fetched}, but it is not the host of `source.url`, so it was sent no"
                " token. Nothing landed. If it needs the token, write that host in `source.url`, or page by `cursor`,"
                " `page` or `offset`. If that is the whole day, set `strict: false`."
            )
        if doubt := self._doubt(answer, count):
            raise NotWhole(
                f"{self._client.shown(answer.url)} leads to no next page after {fetched}, but "
                f"{self._client.secrets.hide(doubt)}. Nothing landed. Check `next`, `cursor`, `page`, `offset` and "
                f"`has_more` in `source`. If that is the whole day, set {'' if source.total else '`total`, or '}"
                "`strict: false`."
            )
        if hint := self._hint(answer, count):
            is_paged = source.next or source.cursor
            raise NotWhole(
                f"{self._client.shown(answer.url)} gave {fetched} in one page, but `{self._client.secrets.hide(hint)}`"
                " suggests that there are more. Nothing landed. Check `next`, `cursor`, `page` and `offset` in"
                f" `source`. If that is the whole day, set `{'strict: false' if is_paged else 'single_page: true'}`."
            )

    def _hint(self, answer: Answer, count: int) -> str | None:
        is_open = self._state.unproven and count and not (self._state.pages or self._source.single_page)
        return answer.envelope.hint_of_more(count, answer.url) if is_open else None

    def _is_anonymous(self, answer: Answer) -> bool:
        """Whether the page may be empty only because its host does not know who asks."""
        state, url = self._state, answer.response.url
        is_signed = any(re.search(r"(?i)signature|^sig$", name) for name in url.params)
        is_known = is_signed or _host(answer) in state.hosts or (state.fetched and state.is_counted)
        return self._source.strict and self._client.withholds_token(url) and not is_known

    def _doubt(self, answer: Answer, count: int) -> str | None:
        source, state, envelope = self._source, self._state, answer.envelope
        fetched, pages = state.fetched + count, max(1, state.pages + bool(count))
        more = paging.has_more(source, answer.page)
        if more:
            return f"`{source.has_more}` says there is more"
        if not source.strict:
            return None
        # A total becomes the manifest's count, which holds a short day. But an API may count only up to a limit.
        if state.total is not None:
            flag = envelope.flag_of_more if count and fetched >= state.total else None
            return flag and f"`{flag}` says there is more"
        if sign := envelope.sign_of_more(fetched, pages) or answer.status.remark_of_more(fetched, state.statuses):
            return f"`{sign}` says there is more"
        if owed := self._owed(count, pages, envelope):
            return owed
        if state.promise and not (count or more is False or envelope.flags or state.is_counted):
            return f"`{state.promise}` on the page before said there is more"
        # Once a way to page has led to a second page, or where its path is there and empty, it is believed.
        path = source.cursor.path if source.cursor else source.next
        is_there = bool(path and answer.page.has(path))
        if state.pages and count and path and not is_there and (new := envelope.way_onward(False, state.usual)):
            return f"the page has `{new}`"
        if state.pages or more is False or self._counter or is_there:
            return None
        return self._doubt_of_only_page(answer, count, path)

    def _doubt_of_only_page(self, answer: Answer, count: int, path: str | None) -> str | None:
        state, envelope = self._state, answer.envelope
        is_last = envelope.says_last(count) or envelope.has_sync_token
        state.unproven = not is_last and bool(path or "link" not in answer.response.headers)
        if onward := envelope.way_onward(any_token=bool(count)):
            return f"the page has `{onward}`"
        if header := envelope.header_onward(any_token=bool(count) and not envelope.says_last(count)):
            return f"its `{header}` header has one"
        if answer.response.status_code == 206 and state.unproven:
            return "its status is 206 Partial Content"
        is_full = count in envelope.page_sizes(answer.url.params) | (USUAL_PAGE_SIZES if path else set())
        if is_full and state.unproven:
            return "the page looks full, and has " + (f"nothing at `{path}`" if path else "no `Link` header")
        return None

    def _owed(self, count: int, pages: int, last: Envelope | None = None) -> str | None:
        """A count that an earlier page gave, and that `count` more records would not reach."""
        state, fetched = self._state, self._state.fetched + count
        if state.at_least and fetched <= state.at_least:
            return f"the API stopped counting at {state.at_least:,}, so it has more"
        # A page with records has the later word.
        counts = state.counts | (last.counts if last and count else {})
        page_counts = state.page_counts | (last.page_counts if last and count else {})
        owed = [(path, plural(said, "record")) for path, said in counts.items() if said > fetched]
        owed += [(path, plural(said, "page")) for path, said in page_counts.items() if said > pages]
        return next((f"`{path}` on an earlier page counted {said}" for path, said in owed), None)


def _host(answer: Answer) -> str:
    return facts.digest(answer.response.url.scheme, answer.response.url.netloc)
