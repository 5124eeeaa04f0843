"""What a page says around its records, in the words that APIs commonly use.

Nothing here chooses a next page. It only keeps an error, or a page that has a successor, from passing for the last.
"""

import hashlib
import json
import re
import sys
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import httpx

from dq_assets.sources.api.page import Page

# Each matches a key in lower case, with only its letters.
_WRAPPER = re.compile(
    r"(response)?meta(data)?|pag(es?|ing|ination)(info)?|links|cursors?|(result)?info|additionaldata|header|status"
)
_ERROR = re.compile(r"(odata)?err(ors?)?(messages?|msg|code|no|description)?|fault|exception")
_SUCCESS = re.compile(r"ok|(is)?success(ful)?|status")
_STATUS = re.compile(r"(status|result|response)?(code|message|msg)|stat(us|e)?|result|detail|reason")
_MORE = re.compile(r"(has)?more(results|records|items|data|pages)?(available|incollection)?|hasnext(page)?")
_CUT_SHORT = re.compile(r"(is)?truncated|incompleteresults|exceededtransferlimit")
# A search or a job that gave up, or has not ended, answers with what it has so far.
_GAVE_UP = re.compile(r"timedout|terminatedearly|(is)?partial(results?|data|response)?")
_FINISHED = re.compile(r"(job|query)complete")
_LAST = re.compile(r"(is)?last(page)?|done|endofstream")
_NEXT = re.compile(r"(odata)?next(page|records)?(cursor|token|link|ur[il]|offset|key|marker|id)?|continuation(token)?")
_TOKEN = re.compile(r".*(cursor|token|marker)|after|continue|scrollid|bookmark|lastevaluatedkey")
_TOTAL = re.compile(r"x?total(count|results|records|items|elements|entries|rows|size)?|(odata)?count")
_PAGES = re.compile(r"x?totalpages|pagecount|(num|nb)?pages")
_SIZE = re.compile(r"(page)?(limit|size)|(items|results)?perpage|max(results|records|items)|top|take|first")

_HARMLESS = ("", "0", "200", "false", "none", "null", "ok", "success", "no error", "no errors")
_TROUBLE = re.compile(
    r"^[45][0-9][0-9]$|error|fail|exceed|rate.?limit|too many|time.?out|timed out|denied|unavailable|try again"
    r"|^(processing|pending|running|queued|in.?progress)$",
    re.I,
)


class _Fact(NamedTuple):
    path: str
    word: str
    value: Any


class Envelope:
    def __init__(self, page: Page, records: str | None) -> None:
        self._facts = list(_facts(page.beside(records)))

    @property
    def marks(self) -> list[str]:
        """Digests of its keys and of its status values. Those of a good page tell what is usual for the API."""
        return [_mark(fact) for fact in self._facts]

    def error(self, has_records: bool, usual: list[str], asked: httpx.QueryParams) -> str | None:
        """The API's words, if the page reports a failure. A status that only repeats the query is none."""
        for fact in self._facts:
            if _mark(fact) in usual or (fact.value in list(asked.values()) and not fact.value.isdecimal()):
                continue
            is_error = _ERROR.fullmatch(fact.word) and _says_something(fact.value)
            # Beside records, a number under `errors` is more likely a statistic.
            if is_error and not (has_records and str(fact.value).isdecimal()):
                return _shown(fact)
            # `status: 0` is a success, as an exit code is.
            if _SUCCESS.fullmatch(fact.word) and _flag(fact.value) is False and fact[1:] != ("status", "0"):
                return _shown(fact)
            if _is_unfinished(fact):
                return _shown(fact)
            is_status = _STATUS.fullmatch(fact.word) and isinstance(fact.value, str) and _says_something(fact.value)
            if is_status and not has_records and _TROUBLE.search(fact.value):
                return _shown(fact)
        return None

    def stranger(self, usual: list[str]) -> str | None:
        """Something that the page says, that a good page did not, and that is not about paging."""
        paging = (_MORE, _LAST, _NEXT, _TOKEN, _TOTAL, _PAGES, _SIZE)
        for fact in self._facts:
            is_new = _mark(fact) not in usual and _says_something(fact.value)
            if is_new and not any(words.fullmatch(fact.word) for words in paging):
                return _shown(fact)
        return None

    def sign_of_more(self, response: httpx.Response, fetched: int, pages: int) -> str | None:
        """A flag or a count by which there is more than has been fetched."""
        return next(
            (f"`{path}` says there is more" for path, more in self._signs(response, fetched, pages) if more), None
        )

    def flag_of_more(self, response: httpx.Response) -> str | None:
        return self.sign_of_more(response, sys.maxsize, sys.maxsize)

    def says_last(self, response: httpx.Response, fetched: int) -> bool:
        """Whether it has a flag or a count, and by all of them nothing follows."""
        # A plain `count` may be the page's own.
        signs = [more for path, more in self._signs(response, fetched, None) if path.rpartition(".")[2] != "count"]
        return bool(signs) and not any(signs)

    def way_onward(self, any_token: bool, usual: Container[str] = ()) -> str | None:
        """The path of what looks like a link to a next page or, with `any_token`, like any cursor, unless `usual`."""
        for path, word, value in (fact for fact in self._facts if _mark(fact) not in usual):
            # An `offset` that is no number is a cursor, as Airtable's is.
            opaque = word == "offset" and isinstance(value, str) and re.search("[A-Za-z]", value)
            named = _NEXT.fullmatch(word) or (any_token and (opaque or _TOKEN.fullmatch(word)))
            listed = word == "links" and re.search(r'(?i)"rel(ation)?": "next"', json.dumps(value))
            if listed or (named and _says_something(value) and value != "-1"):
                return path
        return None

    def page_sizes(self, asked: httpx.QueryParams) -> set[int]:
        """How many records a full page has, by the query and by the page's own account."""
        stated = [(fact.word, fact.value) for fact in self._facts if fact.word != "size"]
        stated += [(_word(name), value) for name, value in asked.items()]
        return {size for word, value in stated if _SIZE.fullmatch(word) and (size := _number(value))}

    def _signs(self, response: httpx.Response, fetched: int, pages: int | None) -> Iterator[tuple[str, bool]]:
        headers = [_Fact(name, _word(name), value) for name, value in response.headers.items()]
        if total := response.headers.get("content-range", "").rpartition("/")[2]:
            headers += [] if "bytes" in response.headers["content-range"] else [_Fact("Content-Range", "total", total)]
        for path, word, value in [*self._facts, *headers]:
            flag, number = _flag(value), _number(value)
            if flag is not None and (_MORE.fullmatch(word) or (flag and _CUT_SHORT.fullmatch(word))):
                yield path, flag
            elif isinstance(value, bool) and _LAST.fullmatch(word):
                yield path, not value
            elif number is not None and _TOTAL.fullmatch(word):
                yield path, number > fetched
            elif number is not None and pages is not None and _PAGES.fullmatch(word):
                yield path, number > pages


def _facts(values: dict[str, Any], depth: int = 0) -> Iterator[_Fact]:
    """Only objects such as `meta` are looked into. Others may hold the user's data, under any key."""
    for path, value in values.items():
        word = _word(path.rpartition(".")[2])
        if isinstance(value, dict) and depth < 3 and _WRAPPER.fullmatch(word):
            yield from _facts({f"{path}.{key}": inner for key, inner in value.items()}, depth + 1)
        elif isinstance(value, dict) and word == "total" and value.keys() == {"value", "relation"}:
            # Elasticsearch's count.
            yield _Fact(f"{path}.value", word, value["value"])
        else:
            yield _Fact(path, word, value)


def _is_unfinished(fact: _Fact) -> bool:
    _, word, value = fact
    if word == "shards" and isinstance(value, dict):
        return bool(_number(value.get("failed")))
    if _STATUS.fullmatch(word) and isinstance(value, str):
        return re.fullmatch("partial(success|results?|content|failure)?|incomplete", _word(value)) is not None
    return bool(_GAVE_UP.fullmatch(word) and _flag(value)) or bool(_FINISHED.fullmatch(word) and _flag(value) is False)


def _word(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower())


def _flag(value: Any) -> bool | None:
    words = {"true": True, "1": True, "false": False, "0": False}
    return words.get(str(value).lower()) if isinstance(value, bool | str) else None


def _number(value: Any) -> int | None:
    return int(value) if isinstance(value, str) and re.fullmatch("[0-9]{1,18}", value) else None


def _says_something(value: Any) -> bool:
    if isinstance(value, dict):
        return any(inner and str(inner).lower() not in _HARMLESS for inner in value.values())
    return bool(value) and str(value).lower() not in _HARMLESS


def _mark(fact: _Fact) -> str:
    telling = _is_unfinished(fact) or any(words.fullmatch(fact.word) for words in (_STATUS, _ERROR, _SUCCESS))
    return hashlib.sha256(ascii((fact.path, fact.value if telling else None)).encode()).hexdigest()[:16]


def _shown(fact: _Fact) -> str:
    words = fact.value if isinstance(fact.value, str) else json.dumps(fact.value, ensure_ascii=False)
    return f"`{fact.path}`: {' '.join(words.split())}".encode(errors="backslashreplace").decode()
