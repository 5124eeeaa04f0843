"""What a page's body and headers say about the pages that follow it."""

import re
from collections.abc import Container, Iterator

import httpx

from dq_assets.contract.source import Source
from dq_assets.sources.api import facts, hints, paging
from dq_assets.sources.api.facts import COUNT, NEXT, PAGES, SIZE, TOKEN, TOTAL, Fact
from dq_assets.sources.api.page import Page
from dq_assets.sources.api.status import mark

# These lead to later changes, and come only on a last page.
_SYNC = re.compile(r"nextsync(token|url)|(odata)?deltalink|newstartpagetoken")
_OTHER_TOKEN = re.compile(rf"{_SYNC.pattern}|.*(sync|delta|[cx]srf|access|refresh|auth)token")
_FIRST, _EARLIER = re.compile("(is)?first(page)?"), re.compile("hasprev(ious)?(page)?")
_HEADER_TOKEN = re.compile(r"(?!.*prev).*(cursor|pagetoken|locator|continuation.*)")


class Envelope:
    def __init__(self, source: Source, page: Page, response: httpx.Response) -> None:
        self._body = [facts.as_count_of(source.records, fact) for fact in facts.of_body(page.beside(source.records))]
        self._headers, self._link = list(facts.of_headers(response.headers)), paging.next_link(response)
        self._facts = self._body + self._headers
        # Some APIs count on their first page alone, and give 0 on the others. Beside records, 0 is no count.
        self._least = 1 if page.has_records(source.records) else 0
        relations = [fact.value for fact in self._body if re.fullmatch("(total.*)?relation", fact.word)]
        if source.total:
            relations.insert(0, page.value(re.sub(r"[^.]*$", "relation", source.total, count=1)))
        # `eq` if its count is said to be exact, and `gte` if the API stopped counting there.
        self.relation: str | None = next((value for value in relations if value in ("eq", "gte")), None)

    @property
    def counts(self) -> dict[str, int]:
        """Its counts of records, by path."""
        return self._numbers(TOTAL) | self._numbers(COUNT)

    @property
    def page_counts(self) -> dict[str, int]:
        return self._numbers(PAGES)

    @property
    def flags(self) -> dict[str, bool]:
        """Whether more follows, by the path of each flag."""
        return {fact.path: more for fact in self._facts if (more := fact.says_more) is not None}

    @property
    def flag_of_more(self) -> str | None:
        return next((path for path, more in self.flags.items() if more), None)

    @property
    def has_sync_token(self) -> bool:
        return any(_SYNC.fullmatch(fact.word) and fact.says_something for fact in self._body)

    @property
    def has_an_earlier_page(self) -> bool:
        """By a flag such as `first: false` or `has_previous: true`."""
        said = {words: {fact.flag for fact in self._body if words.fullmatch(fact.word)} for words in (_FIRST, _EARLIER)}
        return False in said[_FIRST] or True in said[_EARLIER]

    @property
    def has_empty_link(self) -> bool:
        """Whether it has a place for a next page, with nothing in it."""
        return any(NEXT.fullmatch(fact.word) for fact in self._facts) and not any(self.links())

    def totals_are(self, fetched: int, pages: int) -> bool:
        """Whether it has a total of records or of pages, and that is just what has been fetched."""
        # The number of the last page may be counted from 0.
        of_pages = [count for path, count in self.page_counts.items() if "last" not in path.lower()]
        is_met = fetched in self._numbers(TOTAL).values() or pages in of_pages
        return is_met and self.relation != "gte" and not self.sign_of_more(fetched, max(pages, 1))

    def sign_of_more(self, fetched: int, pages: int) -> str | None:
        """The path of a flag or a count by which there is more than has been fetched."""
        above = [path for path, count in self.counts.items() if count > fetched]
        above += [path for path, count in self.page_counts.items() if count > pages]
        return self.flag_of_more or next(iter(above), None)

    def says_last(self, fetched: int) -> bool:
        """Whether it has a flag or a total, and by all of them nothing follows."""
        totals = [] if self.relation == "gte" else self._numbers(TOTAL).values()
        signs = [*self.flags.values(), *(total > fetched for total in totals)]
        return bool(signs) and not any(signs)

    def way_onward(self, any_token: bool, usual: Container[str] = ()) -> str | None:
        """The path of what looks like a link to a next page or, with `any_token`, like any cursor, unless `usual`."""
        for fact in (fact for fact in self._body if mark(fact) not in usual):
            # An `offset` that is no number is a cursor, as Airtable's is.
            opaque = fact.word == "offset" and isinstance(fact.value, str) and re.search("[A-Za-z]", fact.value)
            # Solr has a cursor on its last page too, and a count beside it.
            if fact.word == "nextcursormark" and self._numbers(TOTAL):
                continue
            if _OTHER_TOKEN.fullmatch(fact.word) or self._only_marks_the_last_record(fact):
                continue
            named = NEXT.fullmatch(fact.word) or (any_token and (opaque or TOKEN.fullmatch(fact.word)))
            if fact.listed_next or (named and _leads_on(fact)):
                return fact.path
        return None

    def _only_marks_the_last_record(self, fact: Fact) -> bool:
        """Meta's API has a cursor for each end of every page. Only its link says that another follows."""
        before = fact.path.removesuffix("after") + "before"
        is_cursor = fact.path.endswith("cursors.after")
        return is_cursor and any(other.path == before and other.says_something for other in self._body)

    def header_onward(self, any_token: bool) -> str | None:
        """The name of a header that leads to a next page or, with `any_token`, has what looks like any cursor."""
        for fact in self._headers:
            if (NEXT.fullmatch(fact.word) or (any_token and _HEADER_TOKEN.fullmatch(fact.word))) and _leads_on(fact):
                return fact.path
        return "Link" if self._link else None

    def hint_of_more(self, count: int, url: httpx.URL) -> str | None:
        """The path of a weaker sign that a first page with `count` records is not the last."""
        totals = (facts.as_count_of(url.path.rstrip("/").rpartition("/")[2].partition(".")[0], f) for f in self._body)
        above = (fact for fact in totals if fact.word in ("total", "count") and (fact.number or 0) > count)
        # A web framework's headers may have its name, which is Next.
        headers = [fact for fact in self._headers if "next" not in fact.path]
        body = [fact for fact in self._body if not self._only_marks_the_last_record(fact)]
        named = hints.first_hint([*body, *headers], count, [*url.params.values()])
        found = named or next(above, None) or hints.link_to_a_later_page(self._body)
        return found.path if found else None

    def links(self) -> Iterator[str]:
        """All that it gives for a next page: URLs, numbers and cursors."""
        yield from filter(None, [self._link])
        for fact in self._facts:
            if NEXT.fullmatch(fact.word) and _leads_on(fact):
                yield str(fact.value.get("href", "")) if isinstance(fact.value, dict) else fact.text
            yield from fact.listed_next

    def page_sizes(self, asked: httpx.QueryParams) -> set[int]:
        """How many records a full page has, by the query and by the page's own account."""
        stated = [(fact.word, fact.value) for fact in self._body if fact.word != "size"]
        stated += [(facts.word_of(name), value) for name, value in asked.items()]
        return {size for word, value in stated if SIZE.fullmatch(word) and (size := facts.number(value))}

    def _numbers(self, words: re.Pattern[str]) -> dict[str, int]:
        found = {fact.path: fact.number for fact in self._facts if words.fullmatch(fact.word)}
        return {path: number for path, number in found.items() if number is not None and number >= self._least}


def _leads_on(fact: Fact) -> bool:
    # 200 is no status here, but an offset.
    return fact.value == "200" or (fact.says_something and fact.value != "-1")
