"""Comparing a day's records with what the JSON objects around them say: a count, a next page or an error."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from dq_assets.contract.delivery import Delivery
from dq_assets.contract.naming import fold, names_a_source
from dq_assets.findings import plural
from dq_assets.readers import Reading
from dq_assets.readers.model import Page
from dq_assets.sources.api import facts, hints
from dq_assets.sources.api.facts import COUNT, NEXT, PAGES, TOTAL, Fact
from dq_assets.sources.manifest_sums import Problem

_ERROR = re.compile("errors?|errormessages?|exception")
_FAILED = re.compile("(?i)error|fail(ed|ure)?|partial.*|incomplete|in.?progress|pending|running|timeout")


def page_problems(delivery: Delivery, reading: Reading) -> list[Problem]:
    """The pages of one store, or of the like in `outer_columns`, must be whole together."""
    sets = defaultdict(list)
    for name, file in reading.loaded.items():
        for page in file.pages:
            whose = tuple(page.beside.get(path) for path in delivery.outer_columns if names_a_source(path))
            sets[whose].append((name, page))
    # The records of other formats may be any set's.
    loose = sum(
        rows for name, rows in reading.rows.items() if name in reading.loaded and not reading.loaded[name].pages
    )
    problems = (problem for pages in sets.values() for problem in _problems(delivery, pages, loose))
    return [] if reading.unreadable else list(islice(problems, 1))


def _problems(delivery: Delivery, pages: list[tuple[str, Page]], loose: int) -> Iterator[Problem]:
    """A count may be of its page or of all. One page's sign of more is met by another without it."""
    records, onward = loose + sum(page.records for _, page in pages), []

    def problem(name: str, fact: Fact, seen: str) -> Problem:
        advice = "Ask for the whole day. If that key means something else, list it in `delivery.ignore_columns`."
        return Problem(f"By its key `{fact.path[:80]}`, {name} {seen}.", advice=advice)

    for name, page in pages:
        said = list(_facts(delivery, page))
        for fact in said:
            if (TOTAL.fullmatch(fact.word) or COUNT.fullmatch(fact.word)) and (fact.number or 0) > records:
                yield problem(name, fact, f"counts {fact.number:,} records, but {records:,} came")
            elif PAGES.fullmatch(fact.word) and records and (fact.number or 0) > len(pages):
                yield problem(name, fact, f"counts {plural(fact.number or 0, 'page')}, not {len(pages):,}")
            elif _tells_of_failure(fact):
                yield problem(name, fact, "reports an error or an unfinished export")
        onward.append(_sign_of_more(said, records, delivery.outer_columns) if page.records else None)
    if all(onward) and (last := onward[-1]):
        yield problem(pages[-1][0], last, "has a next page, and no page is a last one")


def _facts(delivery: Delivery, page: Page) -> Iterator[Fact]:
    ignored, values = {fold(name) for name in delivery.ignore_columns}, {}
    for path, text in page.beside.items():
        with suppress(ValueError, RecursionError):
            values[path] = json.loads(text, parse_int=str, parse_float=str)
    # Beside a currency, a bare `total` is money.
    ignored |= {"total"} if any("currency" in path.lower() for path in values) else set()
    for fact in facts.of_body(values):
        if fold(fact.path) not in ignored:
            yield facts.as_count_of(delivery.records, fact)


def _tells_of_failure(fact: Fact) -> bool:
    if fact.word in ("success", "ok"):
        return fact.flag is False
    if fact.word == "timedout":
        return fact.flag is True
    if fact.word in ("status", "state", "result"):
        return bool(_FAILED.fullmatch(fact.text))
    return bool(_ERROR.fullmatch(fact.word)) and fact.says_something


def _sign_of_more(said: list[Fact], records: int, columns: list[str]) -> Fact | None:
    """A flag outranks a cursor, which a last page may have for the next day's changes. A total outranks a hint."""
    for fact in said:
        if fact.says_more is not None:
            return fact if fact.says_more else None
    for fact in said:
        if fact.listed_next or ((NEXT.fullmatch(fact.word) or fact.word == "lastevaluatedkey") and fact.says_something):
            return fact
    is_counted = any(TOTAL.fullmatch(fact.word) and fact.number == records for fact in said)
    return None if is_counted else hints.first_hint((fact for fact in said if fact.path not in columns), records)
