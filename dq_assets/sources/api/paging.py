"""From one page to the next, in each of the four ways that APIs say where it is."""

from datetime import date

import httpx

from dq_assets.contract.day_pattern import fill_day
from dq_assets.contract.source import Source
from dq_assets.errors import DqError, did_you_mean
from dq_assets.settings import expand
from dq_assets.sources.api.page import Page


def first_url(source: Source, day: date) -> httpx.URL:
    url = httpx.URL(expand(fill_day(source.url, day)))
    return url.copy_set_param(source.page.param, source.page.start) if source.page else url


def next_url(source: Source, url: httpx.URL, page: Page, response: httpx.Response, records: int) -> httpx.URL | None:
    if source.page:
        return url.copy_set_param(source.page.param, int(url.params[source.page.param]) + 1) if records else None
    if source.cursor:
        cursor = _text(page, source.cursor.path, "cursor.path")
        return url.copy_set_param(source.cursor.param, cursor) if cursor else None
    link = _text(page, source.next, "next") if source.next else response.links.get("next", {}).get("url")
    return response.url.join(link) if link else None


def records_of(source: Source, page: Page) -> list[bytes]:
    records = page.records(source.records)
    if records is None:
        where = f"at `{source.records}`" if source.records else "as a whole"
        hint = did_you_mean(source.records or "data", page.keys)
        raise DqError(f"The API's page is no list of records {where}. Set `source.records` to where they are.{hint}")
    return records


def total_of(source: Source, page: Page, required: bool) -> int | None:
    """Some APIs give it on the first page alone."""
    total = page.value(source.total) if source.total else None
    if isinstance(total, str) and total.isascii() and total.isdigit():
        return int(total)
    if source.total and required:
        raise DqError(f"The API's first page has no whole number at `{source.total}`. Check `source.total`.")
    return None


def _text(page: Page, path: str, key: str) -> str | None:
    value = page.value(path)
    if value and not isinstance(value, str):
        raise DqError(f"The API's page has a {type(value).__name__} at `{path}`, not a text. Check `source.{key}`.")
    return value or None
