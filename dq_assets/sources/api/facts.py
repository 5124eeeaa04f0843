"""What a page says around its records, and the names that APIs commonly give to each part of it."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import httpx

NOUN = r"(record|result|item|element|entry|entrie|row|hit|matche?|doc|document|object)s?"

# Each matches a key in lower case, with only its letters.
MORE = re.compile(
    rf"(has|is)?more(?!detail|option)([a-z]+s|{NOUN}|data|page)?(available|exists?|incollection)?"
    r"|hasnext(page)?|nextpage(available|exists)"
)
_CUT_SHORT = re.compile(r"(is)?truncated|incompleteresults|exceededtransferlimit")
LAST = re.compile(r"(is)?last(page)?|done|endofstream")
NEXT = re.compile(
    rf"(odata)?(next|continuation)(page|batch|{NOUN})?"
    r"(cursor(mark)?|token|link|href|ur[il]|offset|key|marker|id|range|number|start|index)?"
)
TOKEN = re.compile(r".*(cursor|token|marker)|after|continue|scrollid|bookmark|lastevaluatedkey")
TOTAL = re.compile(
    rf"total(num(ber)?(of)?)?({NOUN}|size|found)?(count)?|({NOUN}|count)total|(num|number)(found|matched)|nbhits|odatacount"
)
# It may be of the whole day, or of the page alone.
COUNT = re.compile(rf"({NOUN})?count|num(ber)?(of)?{NOUN}")
PAGES = re.compile(r"total(num(ber)?(of)?)?page(s|count)|pages?(count|total)|(num(ber)?(of)?|nb)?pages|lastpage")
SIZE = re.compile(r"(page)?(limit|size)|(items|results)?perpage|max(results|records|items)|top|take|first")
_POSITION = re.compile(r"(current)?page(number|no|index)?|offset")
_WRAPPER = re.compile(
    r"(response|result(set)?|search|query)?meta(data)?|pag(e[sr]?|ing|ination|inator)(info|context|meta(data)?|details)?|links|cursors?"
    r"|(result)?info|additionaldata|(response)?(header|status)"
)
# A header that has one of these is about what the caller may use.
_METER = re.compile(r"rate|limit|quota|usage|credit")

YES_OR_NO = dict.fromkeys(["true", "1", "y", "yes"], True) | dict.fromkeys(["false", "0", "n", "no"], False)
_HARMLESS = ("", "0", "200", "false", "none", "null", "ok", "success", "no error", "no errors")


class Fact(NamedTuple):
    path: str
    word: str
    value: Any

    @property
    def flag(self) -> bool | None:
        words = {"true": True, "1": True, "false": False, "0": False}
        return words.get(str(self.value).lower()) if isinstance(self.value, bool | str) else None

    @property
    def says_more(self) -> bool | None:
        """Whether more records follow, if it is a flag for that."""
        if MORE.fullmatch(self.word):
            return YES_OR_NO.get(self.text.lower())
        if self.flag and _CUT_SHORT.fullmatch(self.word):
            return True
        return not self.value if isinstance(self.value, bool) and LAST.fullmatch(self.word) else None

    @property
    def listed_next(self) -> list[str]:
        """The URLs for a next page, if it is a list of links as in HATEOAS and FHIR."""
        links = self.value if self.word in ("link", "links") and isinstance(self.value, list) else []
        onward = (
            link
            for link in links
            if isinstance(link, dict) and str(link.get("rel", link.get("relation"))).lower() == "next"
        )
        return [str(url) for link in onward if (url := link.get("href", link.get("url", link.get("uri", "?"))))]

    @property
    def number(self) -> int | None:
        return number(self.value)

    @property
    def says_something(self) -> bool:
        values = self.value.values() if isinstance(self.value, dict) else [self.value]
        return any(value and str(value).lower() not in _HARMLESS for value in values)

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else json.dumps(self.value, ensure_ascii=False)

    @property
    def shown(self) -> str:
        return f"`{self.path}`: {' '.join(self.text.split())}".encode(errors="backslashreplace").decode()


def of_body(values: dict[str, Any], everywhere: bool = False, depth: int = 0) -> Iterator[Fact]:
    """Only objects such as `meta` are looked into, unless `everywhere`. Others may hold the user's data."""
    for path, value in values.items():
        word = word_of(path.rpartition(".")[2])
        if isinstance(value, dict) and word == "total" and value.keys() == {"value", "relation"}:
            # Elasticsearch's count.
            yield Fact(f"{path}.value", word, value["value"])
            yield Fact(f"{path}.relation", "relation", value["relation"])
        elif isinstance(value, dict) and depth < 3 and (everywhere or _WRAPPER.fullmatch(word) or _only_pages(value)):
            yield from of_body({f"{path}.{key}": inner for key, inner in value.items()}, everywhere, depth + 1)
        else:
            yield Fact(path, word, value)


def of_headers(headers: httpx.Headers) -> Iterator[Fact]:
    """A header's word is its name without `X-`, and without the maker's name in such as `X-WP-TotalPages`."""
    for name, value in headers.items():
        word = word_of(re.sub(r"^x-(pag(ing|ination)-|wp-)?", "", name))
        rest = word_of(re.sub(r"^(x-)?[^-]*-", "", name))
        # After another word, these could be about anything, as in `X-Query-Count`.
        is_telling = rest not in ("total", "totalsize", "next") and any(
            words.fullmatch(rest) for words in (MORE, NEXT, TOTAL, PAGES)
        )
        if name == "content-range" and "bytes" not in value:
            yield Fact("Content-Range", "total", value.rpartition("/")[2])
        elif _WRAPPER.fullmatch(word_of(name.removeprefix("x-"))) and value.startswith("{"):
            with suppress(ValueError, RecursionError):
                yield from of_body({name: json.loads(value, parse_int=str, parse_float=str)}, everywhere=True)
        elif not _METER.search(name):
            yield Fact(name, rest if is_telling and not is_paging(word) else word, value)


def as_count_of(records: str | None, fact: Fact) -> Fact:
    """Where the records are `orders`, `total_orders` counts them."""
    name = word_of((records or "").rpartition(".")[2])
    words = {f"total{name}": "total", f"{name}count": "count", f"{name.removesuffix('s')}count": "count"}
    return fact._replace(word=words.get(fact.word, fact.word))


def is_paging(word: str) -> bool:
    return any(words.fullmatch(word) for words in (MORE, LAST, NEXT, TOKEN, TOTAL, COUNT, PAGES, SIZE))


def word_of(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower())


def number(value: Any) -> int | None:
    return int(value) if isinstance(value, str) and re.fullmatch("[0-9]{1,18}", value) else None


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _only_pages(value: dict[str, Any]) -> bool:
    """Whether an object of any name describes the paging. One with a list in it describes that list."""
    words = [word_of(key) for key in value]
    leads_on = any(MORE.fullmatch(word) or NEXT.fullmatch(word) or PAGES.fullmatch(word) for word in words)
    known = sum(bool(is_paging(word) or _POSITION.fullmatch(word)) for word in words)
    return leads_on and 2 * known > len(words) and not any(isinstance(inner, list) for inner in value.values())
