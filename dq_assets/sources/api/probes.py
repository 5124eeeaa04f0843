"""Asking for pages that the API should not have, to learn whether it pages otherwise than `source` says."""

from collections.abc import Callable, Iterable
from functools import partial

import httpx

from dq_assets.contract.source import Source
from dq_assets.errors import DqError
from dq_assets.quotes import Quote
from dq_assets.sources.api import paging, wording
from dq_assets.sources.api.client import TRIES, Client, KeptFailing, Objection, Refused
from dq_assets.sources.api.ending import USUAL_PAGE_SIZES
from dq_assets.sources.api.envelope import Envelope
from dq_assets.sources.api.page import Page
from dq_assets.sources.api.state import NotWhole, Pulled, digest_of
from dq_assets.sources.api.status import Status

# Less usual names for a page's number, and for the records to skip. Names such as `start` and `from` may be filters.
OTHER_PAGE_PARAMS = ["pageNumber", "page_number"]
OTHER_OFFSET_PARAMS = ["skip", "startIndex"]
# No API knows this parameter.
UNKNOWN_PARAM = "dq_check"
# For a check whose failure would not stop the pull.
FEW_TRIES = 2
FAR_PAST_THE_END = 10_000_000
_NO_CHECK = "To do without this check, set `strict: false` in `source`."

# Gives those of some records that the pull has not fetched.
Unfetched = Callable[[Iterable[bytes]], set[bytes]]


class Probes:
    def __init__(self, source: Source, client: Client, first: httpx.URL, state: Pulled) -> None:
        self._source, self._client, self._first, self._state = source, client, first, state
        self._fails_on_unknown = False

    def refuse_page_zero(self, unfetched: Unfetched) -> None:
        """An API that counts from 0 would lose its first page in silence. Others refuse page 0, or repeat another."""
        page, state = self._source.page, self._state
        if not page or state.total is not None or state.is_counted:
            return
        if page.start is not None and not (page.start == 1 and state.began_late and self._source.strict):
            return
        advice = f"If the API counts from 1, write `page: {{param: {page.param}, start: 1}}` in `source`."
        if unfetched(self._ask(page.param, 0, advice)):
            raise NotWhole(
                f"The API's page 0 has records that its other pages lack, so it counts from 0. Nothing landed. "
                f"In `source`, write `page: {{param: {page.param}, start: 0}}`."
            )

    def refuse_offset_from_one(self) -> None:
        """For when the second page starts with the first one's last record. That may also be a record given twice."""
        offset = self._source.offset
        if not offset or not self._source.strict:
            return
        if digest_of(self._ask(offset.param, offset.start + 1, _NO_CHECK)) == self._state.first_page:
            raise NotWhole(
                f"The API gives the same page for `{offset.param}` {offset.start} and {offset.start + 1}, and a record"
                f" twice, so it counts from {offset.start + 1}. Nothing landed. In `source`, write"
                f" `offset: {{param: {offset.param}, start: {offset.start + 1}}}`."
            )

    def refuse_offset_of_pages(self, unfetched: Unfetched) -> None:
        """An offset of 1 gives records that have come already, unless the API takes it for a page's number."""
        offset, state = self._source.offset, self._state
        if not offset or not self._source.strict or state.total is not None or state.is_counted:
            return
        if state.pages < 2 or state.page_size < 2:
            return
        for start in (offset.start, offset.start + 1):
            records = self._ask(offset.param, start + 1, _NO_CHECK)
            if 2 * len(unfetched(records)) > len(records):
                # Records that differ with each request, as by a signed link in each, are always new.
                again = self._ask(offset.param, offset.start, _NO_CHECK)
                if 2 * len(unfetched(again)) > len(again):
                    return
                raise NotWhole(
                    f"The API has other records at `{offset.param}={start + 1}`, so `{offset.param}` counts pages."
                    f" Nothing landed. In `source`, write `page: {{param: {offset.param}, start: {start}}}` for"
                    " `offset`."
                )
            # An API that counts pages from 1 gives its first page for both 0 and 1.
            if digest_of(records) != state.first_page:
                return

    def refuse_hidden_pages(self, unfetched: Unfetched, most: int, grows: bool) -> None:
        """An API may page without a hint. It shows that by answering the usual parameters, or by its count of records.

        `most` is the largest count of another day. Unless the feed `grows`, that count again is no sign.
        """
        count = self._state.fetched
        if self._source.single_page or not self._state.unproven or count < min(USUAL_PAGE_SIZES):
            return
        advice = "Nothing landed. Set `next`, `cursor`, `page` or `offset` in `source`"
        otherwise = "If the API always gives a whole day in one page, set `single_page: true`."
        probes = [("page", "page", 2), ("offset", "offset", count)]
        # A page that is smaller than another day's was not cut off at a size of the API's own.
        if count >= most:
            probes += [("page", param, 2) for param in OTHER_PAGE_PARAMS]
            probes += [("offset", param, count) for param in OTHER_OFFSET_PARAMS]
        for key, param, value in probes:
            records = self._ask(param, value, otherwise) if param not in self._first.params or key == param else []
            # An API that ignores the parameter gives the first page again, perhaps with a few records that are new.
            if 2 * len(unfetched(records)) > len(records):
                raise NotWhole(
                    f"The API gave {count:,} records and no sign of more, but it has others at `{param}={value}`."
                    f" Nothing landed. In `source`, write `{key}: {{param: {param}}}`. If those are not wanted, set"
                    " `single_page: true`."
                )
        if count == most and grows:
            raise NotWhole(
                f"The API gave {count:,} records in one page, as it did for another day, and has never given more. That"
                f" looks like its page size, so that day may be short too. {advice}, and pull both again. {otherwise}"
            )
        if count >= most and _is_round(count):
            raise NotWhole(
                f"The API gave exactly {count:,} records in one page, with no word on whether more follow, and has"
                f" never given more. That looks like its page size. {advice}, or `total`. {otherwise}"
            )

    def links_on_for_ever(self) -> bool:
        """Whether a page far past any day's end links to a next one too. A link then says nothing."""
        source = self._source
        if not (counter := source.page or source.offset):
            return False
        url = self._first.copy_set_param(counter.param, FAR_PAST_THE_END)
        try:
            page, response = self._client.get(url, _no_objection, FEW_TRIES)
        except DqError:
            return False
        links = Envelope(source, page, response).links()
        return not page.has_records(source.records) and paging.linked_url(source, url, links) is not None

    def _ask(self, param: str, value: int, advice: str) -> list[bytes]:
        """The page's records, or none if the API says that it has no such page.

        Any other failure proves nothing, so it stops the pull, unless that can do without the check.
        """
        url = self._first.copy_set_param(param, value)
        is_optional = not self._source.strict or (self._state.met_total and not self._state.next)
        tries = FEW_TRIES if is_optional or self._fails_on_unknown else TRIES
        try:
            try:
                page, _ = self._client.get(url, partial(self._objection, url, param), tries)
            except Refused as refusal:
                if wording.is_passing(refusal.said):
                    raise
                if refusal.status in (401, 403):
                    # A signed URL allows no other query. Then, unlike with a token that ran out, it still works itself.
                    self._client.get(self._first, _no_objection)
                return []
            except KeptFailing as failure:
                if is_optional or not self._is_refusal(failure, param, value):
                    raise
                return []
        except DqError as error:
            if is_optional:
                return []
            raise DqError(
                f"The pull asked for `{param}={value}` to check that no records are missing, and that failed: ",
                Quote(error.with_values, str(error)),
                f" {advice}",
            ) from None
        return page.records(self._source.records) or []

    def _is_refusal(self, failure: KeptFailing, param: str, value: int) -> bool:
        """Some APIs answer 500 where 400 is meant: to page 0, or to any parameter that they do not know."""
        if failure.status != 500 or wording.is_passing(failure.said):
            return False
        if param in self._first.params:
            return value == 0 and wording.is_below_one(failure.said)
        if not self._fails_on_unknown:
            try:
                self._client.get(self._first.copy_set_param(UNKNOWN_PARAM, value), _no_objection, FEW_TRIES)
            except KeptFailing as other:
                self._fails_on_unknown = other.status == 500
                # An API that is down fails on that too, but also without it.
                self._client.get(self._first, _no_objection, FEW_TRIES)
            except Refused:
                return False
        return self._fails_on_unknown

    def _objection(self, url: httpx.URL, param: str, page: Page, response: httpx.Response) -> Objection | None:
        if page.has_records(self._source.records):
            return None
        status = Status(self._source, page, url.params)
        said = status.error(self._state.usual) or status.change(self._state.statuses, is_due=True, any_words=True)
        return (
            Objection("an error", said) if said and not (status.says_the_end or status.is_of_the_page(param)) else None
        )


def _no_objection(page: Page, response: httpx.Response) -> None:
    return None


def _is_round(count: int) -> bool:
    """Whether a person might have chosen it as a limit, as with 30, 150, 256, 999 and 3,000."""
    if count < 100:
        # A small feed would soon meet a 40, a 64 or a 75 by chance.
        return count in USUAL_PAGE_SIZES or count == 30
    digits = str(count).rstrip("0")
    plain = len(digits) == 1 or digits in ("15", "25", "75") or (len(digits) == 2 and count % 100 == 0)
    return plain or count.bit_count() == 1 or set(str(count)) == {"9"}
