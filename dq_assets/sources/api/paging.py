"""From one page to the next, in each of the ways that APIs say where it is."""

import re
from collections.abc import Iterable
from datetime import date
from urllib.parse import parse_qsl

import httpx

from dq_assets.contract.day_pattern import fill_day
from dq_assets.contract.source import Cursor, Source
from dq_assets.errors import DqError, did_you_mean
from dq_assets.quotes import Quote
from dq_assets.sources.api import facts
from dq_assets.sources.api.page import BrokenPage, Page
from dq_assets.variables import expand

# RFC 8288. httpx's own parser cuts a link at a `;`, and knows only one relation to a link, in lower case.
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LINK = re.compile(rf'<([^<>]*)>((?:{_QUOTED}|[^,"<])*)')
_PARAMETER = re.compile(rf';\s*([^\s=;"]+)\s*=\s*({_QUOTED}|[^;]*)')


def first_url(source: Source, day: date) -> httpx.URL:
    url = httpx.URL(expand(fill_day(source.url, day)))
    counter = source.page or source.offset
    return url.copy_set_param(counter.param, 1 if counter.start is None else counter.start) if counter else url


def next_url(
    source: Source, url: httpx.URL, page: Page, response: httpx.Response, records: list[bytes]
) -> httpx.URL | None:
    """None if the page leads nowhere. `has_more`, where it is set and given, has the last word."""
    more = has_more(source, page)
    if more is False:
        return None
    if source.page:
        number = int(url.params[source.page.param]) + 1
        return url.copy_set_param(source.page.param, number) if records or more else None
    if source.offset:
        offset = int(url.params[source.offset.param]) + len(records)
        return url.copy_set_param(source.offset.param, offset) if records else None
    if source.cursor:
        cursor = _cursor(source.cursor, page, records, bool(more))
        return url.copy_set_param(source.cursor.param, cursor) if cursor else None
    link = _text(page, source.next, "next") if source.next else next_link(response)
    return response.url.join(link) if link else None


def linked_url(source: Source, url: httpx.URL, links: Iterable[str]) -> httpx.URL | None:
    """Where a page's own links lead, if that is onward, for the ways to page that do not follow links.

    Only the position is taken from a link, because the rest of it may ask for another day.
    """
    counter = source.page or source.offset
    way = counter or (source.cursor if source.cursor and source.cursor.last else None)
    if way is None:
        return None
    here = url.params.get(way.param)
    for link in links:
        there = dict(parse_qsl(link.partition("?")[2])).get(way.param, link if counter else None)
        number = facts.number(there)
        if source.page and (number is None or number > int(here)):
            return url.copy_set_param(way.param, int(here) + 1)
        if (number is not None and number > int(here)) if counter else there not in (None, here):
            return url.copy_set_param(way.param, there)
    return None


def has_more(source: Source, page: Page) -> bool | None:
    value = page.value(source.has_more) if source.has_more else None
    if value is None:
        return None
    if (word := str(value).lower()) not in facts.YES_OR_NO:
        raise DqError(f"The API's page has neither true nor false at `{source.has_more}`. Check `source.has_more`.")
    return facts.YES_OR_NO[word]


def next_link(response: httpx.Response) -> str | None:
    for target, parameters in _LINK.findall(response.headers.get("link", "")):
        relations = next((value for name, value in _PARAMETER.findall(parameters) if name.lower() == "rel"), "")
        if "next" in relations.lower().strip("\"' ").split():
            return str(target).strip()
    return None


def no_records(source: Source, page: Page) -> DqError:
    where = f"at `{source.records}`" if source.records else "as a whole"
    if source.records and isinstance(page.value(source.records), dict):
        return DqError(
            f"The API's page has an object at `{source.records}`, and no list. If the list is inside it, make"
            " `source.records` longer. If it is a lone record, ask the API to send a list of one."
        )
    hint = did_you_mean(source.records or "data", page.keys)
    return DqError(
        f"The API's page is no list of records {where}. Set `source.records` to where they are.", Quote(hint)
    )


def total_of(source: Source, page: Page, required: bool) -> int | None:
    """Some APIs give it on the first page alone."""
    total = page.value(source.total) if source.total else None
    if isinstance(total, str) and total.isascii() and total.isdigit():
        return int(total)
    if source.total and required:
        raise DqError(f"The API's first page has no whole number at `{source.total}`. Check `source.total`.")
    return None


def _cursor(cursor: Cursor, page: Page, records: list[bytes], more: bool) -> str | None:
    if cursor.path:
        value = _text(page, cursor.path, "cursor.path")
        # APIs whose cursor is a number end with one of these.
        return None if value in ("0", "-1") and not more else value
    if not (records and cursor.last):
        return None
    try:
        value = _text(Page(records[-1]), cursor.last, "cursor.last")
    except BrokenPage:
        value = None
    if value is None:
        raise DqError(f"The last record of the API's page has no `{cursor.last}`. Check `source.cursor.last`.")
    return value


def _text(page: Page, path: str, key: str) -> str | None:
    value = page.value(path)
    if value and not isinstance(value, str):
        raise DqError(f"The API's page has a {type(value).__name__} at `{path}`, not a text. Check `source.{key}`.")
    return value or None
