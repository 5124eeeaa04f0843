"""Signs of more pages that go by a key's single words or by its value, for kinds of paging that have no usual name.

Each may also mean something else, so they count only where nothing better says how an API pages.
"""

import re
from collections.abc import Container, Iterable

from dq_assets.contract.naming import words
from dq_assets.sources.api.facts import NOUN, Fact, word_of

_CURSOR = {"cursor", "scroll", "locator", "bookmark", "continue", "continuation", "resume", "resumption"}
_ONWARD = {"next", "older", "after", "marker", "suivant", "suivante", "siguiente", "volgende", "successiva"}
_ONWARD |= {"proxima", "proximo", "próxima", "próximo", "nächste", "naechste"}
_POSITION = re.compile(r"(page|paging|pagination|skip)(state|token|key|handle)|(last|start)(row|evaluated|seen)?key")
# Beside one of these, such a word is about another page, a later time or what the caller may use.
_OTHERWISE = {"prev", "previous", "before", "first", "current", "self", "version", "sync", "delta", "day", "date"}
_OTHERWISE |= {"retry", "rate", "quota", "credit", "update", "refresh", "run", "poll", "reset", "check", "expires"}
_OTHERWISE |= {"billing", "payment", "invoice", "due", "balance", "tax", "amount", "price", "total"}
_WHOLE = re.compile(r"(is)?(completed?|finished|final(page)?|exhausted)|eof|endof(data|file|list|results?)")
_CAPPED = re.compile(r"(is|was)?(capped|limited|overflow(ed)?)|(row|result)?limit(reached|exceeded|hit)")
_LEFT = re.compile(rf"(num)?({NOUN}|pages)?remaining({NOUN}|pages)?(count)?|({NOUN}|pages)left")
_ALL = re.compile(
    rf"(total|{NOUN})(available|matching|filtered)|found|rowsbeforelimitatleast|gesamt(anzahl)?|anzahl|treffer|totaal"
)
_PAGE_OF = re.compile(r"([0-9]{1,9}) ?(?:of|/) ?([0-9]{1,9})")
# Neither prose nor a date.
_OPAQUE = re.compile(r"(?![0-9]{4}-[0-9]{2}-[0-9]{2})(?!-1$)\S+")
_LATER_PAGE = re.compile(r"(?i)[?&][$_]?(page(_?no)?|page.?(number|offset).?|offset|skip|start_?index)=(?![01]\b)[0-9]")


def first_hint(said: Iterable[Fact], fetched: int, asked: Container[str] = ()) -> Fact | None:
    """What suggests that more than the `fetched` records exist. The values that were `asked` for are only echoes."""
    return next((fact for fact in said if fact.text not in asked and _hints(fact, fetched)), None)


def names_a_cursor(key: str) -> bool:
    return bool(words(key) & _CURSOR or _POSITION.fullmatch(word_of(key))) and not words(key) & _OTHERWISE


def _hints(fact: Fact, fetched: int) -> bool:
    if isinstance(fact.value, bool):
        return bool((_CAPPED if fact.value else _WHOLE).fullmatch(fact.word))
    if fact.number is not None and (_LEFT.fullmatch(fact.word) or _ALL.fullmatch(fact.word)):
        return fact.number > (fetched if _ALL.fullmatch(fact.word) else 0)
    if fact.word == "page" and (place := _PAGE_OF.fullmatch(fact.text)):
        return int(place[1]) < int(place[2])
    key = fact.path.rpartition(".")[2]
    # An `offset` that is no number is a cursor, as Airtable's is.
    is_offset = fact.word == "offset" and fact.text[:1].isalpha()
    is_named = is_offset or names_a_cursor(key) or bool(words(key) & _ONWARD and not words(key) & _OTHERWISE)
    values = fact.value if isinstance(fact.value, list) else [fact.value]
    return is_named and fact.says_something and all(isinstance(v, str) and _OPAQUE.fullmatch(v) for v in values)


def link_to_a_later_page(said: Iterable[Fact]) -> Fact | None:
    """On a first page, a URL such as `?page=2` leads on under any name."""
    return next((fact for fact in said if _LATER_PAGE.search(fact.text)), None)
