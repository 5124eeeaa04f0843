"""Comparing a day's records with what the JSON objects around them say: a count, a next page or an error."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from dq_assets.contract.delivery import Delivery
from dq_assets.contract.naming import fold
from dq_assets.findings import plural
from dq_assets.readers import Reading
from dq_assets.readers.model import Page
from dq_assets.sources.api import facts
from dq_assets.sources.api.facts import COUNT, LAST, MORE, NEXT, PAGES, TOTAL, Fact
from dq_assets.sources.manifest_sums import Problem

_ERROR = re.compile("errors?|errormessages?|exception")
_FAILED = re.compile("(?i)error|fail(ed|ure)?|partial.*|incomplete|in.?progress|pending|running|timeout")


def page_problems(delivery: Delivery, reading: Reading) -> list[Problem]:
    """A count may be of the file's records or of the day's. One page's sign of more is met by another without it."""
    pages = [(name, page) for name, file in reading.loaded.items() for page in file.pages]
    if reading.unreadable or not pages:
        return []
    records, problems, onward = sum(reading.rows.values()), [], []
    # An erased record is counted by its page, but is no row.
    records = max(records, sum(page.records for _, page in pages))

    def problem(name: str, fact: Fact, seen: str) -> Problem:
        advice = "Ask for the whole day. If that key means something else, list it in `delivery.ignore_columns`."
        return Problem(f"By its key `{fact.path[:80]}`, {name} {seen}.", advice=advice)

    for name, page in pages:
        said = list(_facts(delivery, page))
        for fact in said:
            if (TOTAL.fullmatch(fact.word) or COUNT.fullmatch(fact.word)) and (fact.number or 0) > records:
                problems.append(problem(name, fact, f"counts {fact.number:,} records, but the day has {records:,}"))
            elif PAGES.fullmatch(fact.word) and records and (fact.number or 0) > len(pages):
                problems.append(problem(name, fact, f"counts {plural(fact.number or 0, 'page')}, not {len(pages):,}"))
            elif _tells_of_failure(fact):
                problems.append(problem(name, fact, "reports an error or an unfinished export"))
        more = (problem(name, fact, "has a next page, and no file is a last one") for fact in said if _goes_on(fact))
        onward.append(next(more, None) if page.records else None)
    return problems[:1] or (list(filter(None, onward[-1:])) if all(onward) else [])


def _facts(delivery: Delivery, page: Page) -> Iterator[Fact]:
    ignored, values = {fold(name) for name in delivery.ignore_columns}, {}
    for path, text in page.beside.items():
        with suppress(ValueError, RecursionError):
            values[path] = json.loads(text, parse_int=str, parse_float=str)
    for fact in facts.of_body(values):
        if fold(fact.path) not in ignored:
            yield facts.as_count_of(delivery.records, fact)


def _tells_of_failure(fact: Fact) -> bool:
    if fact.word in ("success", "ok"):
        return fact.flag is False
    if fact.word in ("status", "state", "result"):
        return bool(_FAILED.fullmatch(fact.text))
    return bool(_ERROR.fullmatch(fact.word)) and fact.says_something


def _goes_on(fact: Fact) -> bool:
    if LAST.fullmatch(fact.word):
        return fact.value is False
    return bool((MORE.fullmatch(fact.word) and fact.flag) or (NEXT.fullmatch(fact.word) and fact.says_something))
