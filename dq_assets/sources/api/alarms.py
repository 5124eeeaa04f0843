"""Failures that come as an empty page with a flag, a list or a header, or as a page whose one record is the error."""

import json
import re
from collections.abc import Iterator

import httpx

from dq_assets.contract.naming import words
from dq_assets.contract.source import Source
from dq_assets.sources.api import facts
from dq_assets.sources.api.facts import Fact
from dq_assets.sources.api.page import Page
from dq_assets.sources.api.state import Pulled
from dq_assets.sources.api.status import mark

_ERRORS = {"error", "errors", "exception", "exceptions", "fault", "erro", "erros", "erreur", "erreurs", "fehler"}
_TROUBLE = _ERRORS | {"failed", "failure", "failures", "issue", "issues", "problem", "problems", "degraded"}
_TROUBLE |= {"maintenance", "unavailable", "busy", "expired", "retry", "backoff", "throttled"}
_SOUND = re.compile(r"(is)?(valid|ready|healthy|connected|authenticated|authori[sz]ed|loggedin)|result")
# A new flag with one of these may only say that the day has ended, or where the page came from.
_HARMLESS = {"empty", "end", "eof", "last", "final", "done", "complete", "completed", "finished", "exhausted", "no"}
_HARMLESS |= {"prev", "previous", "ok", "success", "cache", "cached", "found", "range", "bounds"}
_BESIDE_AN_ERROR = _ERRORS | {"code", "message", "messages", "msg", "status", "description", "detail", "details"}
LONGEST_ERROR = 4096


class Alarms:
    def __init__(self, source: Source, page: Page, response: httpx.Response) -> None:
        self._source, self._page, self._response = source, page, response

    @property
    def marks(self) -> list[str]:
        """Digests of what sounds like trouble. Those of a good page tell what is usual for the API."""
        return [_mark(fact) for fact in self._troubles()]

    def on_an_empty_page(self, state: Pulled, is_due: bool) -> str | None:
        """The API's words. Where the end is not due, any new flag counts."""
        found = [fact for fact in self._troubles() if _mark(fact) not in state.usual]
        if not state.fetched:
            # With no good page to go by, a number or a list may be a setting or a statistic.
            found = [fact for fact in found if isinstance(fact.value, bool) or fact.path in self._response.headers]
        elif not is_due:
            found += [fact for fact in self._flags() if mark(fact) not in state.usual]
        return found[0].shown if found else None

    def error_as_a_record(self) -> str | None:
        records = self._page.records(self._source.records) if self._page.size < LONGEST_ERROR else None
        try:
            values = json.loads(records[0]) if records and len(records) == 1 else None
        except (ValueError, RecursionError):
            return None
        if not isinstance(values, dict) or not all(words(key) <= _BESIDE_AN_ERROR for key in values):
            return None
        said = (Fact(key, facts.word_of(key), value) for key, value in values.items() if words(key) & _ERRORS)
        return next((fact.shown for fact in said if fact.says_something), None)

    def _troubles(self) -> Iterator[Fact]:
        for fact in facts.of_body(self._page.beside(self._source.records), everywhere=True):
            if _SOUND.fullmatch(fact.word) if fact.value is False else _words(fact) & _TROUBLE and fact.says_something:
                yield fact
        for name, value in self._response.headers.items():
            fact = Fact(name, facts.word_of(name), value)
            if (words(name) & _ERRORS or name in ("retry-after", "grpc-status")) and fact.says_something:
                yield fact

    def _flags(self) -> Iterator[Fact]:
        raised = (fact for fact in facts.of_body(self._page.beside(self._source.records)) if fact.value is True)
        return (fact for fact in raised if not (facts.is_paging(fact.word) or _words(fact) & _HARMLESS))


def _words(fact: Fact) -> set[str]:
    return words(fact.path.rpartition(".")[2])


def _mark(fact: Fact) -> str:
    return facts.digest("alarm", fact.path)
