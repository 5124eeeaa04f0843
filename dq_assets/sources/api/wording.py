"""What the words of a status, a message or a refusal mean."""

import re

from dq_assets.sources.api.facts import NOUN

# The words of an API that has more records, and will not page so far. Only the first kind cannot mean "past the end".
WINDOW = re.compile(r"(?i)window|only the first|deep pag")
TOO_DEEP = re.compile(rf"{WINDOW.pattern}|too (large|deep|far|many)|max(imum)?.?(offset|results?)")

_SUCCESS = re.compile(r"ok(ay)?|(?!.*\b(not?|partial\w*|but)\b).*\bsucce(ss|ssful|ssfully|eded)\b.*")
_THINGS = rf"({NOUN}|data|content|(?!(request|call|credit|token|connection|server|node|permission|right|acces)s)\w+s)"
_END = re.compile(
    rf"(there (are|is|were) |found |fetched |returned )?(no|zero|0) (more |further |matching |new |other )?{_THINGS}"
    r"( (are|is|was|were))?( (found|available|left|remaining|returned|fetched|exists?|to \w+))?"
    r"( (for|in|on|match\w*) .*)?"
    rf"|(you have |this is )?(reached )?(the )?(end( of (the )?\w+( set)?)?|last page)( reached)?|{NOUN} not found"
    rf"|all {_THINGS} (have been |were )?\w+ed|no more|nothing (more|found|left|to \w+)|empty( \w+)?|eof|done"
    r"|completed?|finished|204|(page|offset)( number)?( \d+)?( is)? out of (range|bounds)"
)
_PASSING = re.compile(
    r"rate ?limit|(request|call|usage|api|daily) limit|quota|throttl|too (many (requests|calls)|frequent)|try again"
    r"|transient|temporar|busy|overload|time ?out|timed out|unavailable|expired"
)
_OF_THE_CALLER = re.compile(r"token|\bkey\b|auth|session|account|permission")
_OF_THE_PAGE = re.compile(r"\bpag(e|es|ing|ination)\b|offset|range|bounds|param|argument|valid|not found")
_GENERAL = re.compile(r"(\b(error|errors|bad|request|unprocessable|entity|content|failed|false|null|\d+)\b| )*")
_CUT = re.compile(
    rf"\b({NOUN}|response|output|list|data)( set)?( (is|are|was|were|has|have|been|may|be))* (truncated|incomplete)"
    rf"|^truncated|(?<!no )\bmore ({NOUN}|data|pages) (are |is )?(available|exist)"
)


def is_success(text: str) -> bool:
    return bool(_SUCCESS.fullmatch(_plain(text)))


def is_end(text: str) -> bool:
    """Whether it says that there are no more records, and nothing else."""
    return bool(_END.fullmatch(_plain(text))) and not is_passing(text)


def is_prose(text: str) -> bool:
    return bool(re.search(r"[^\W\d_]{2} [^\W\d_]{2}|[^\W\x00-\x7f]{2}", text))


def is_passing(said: str) -> bool:
    """Whether it tells of a trouble that has nothing to do with the page that was asked for."""
    return bool(_PASSING.search(_values(said)))


def is_of_the_page(said: str, param: str) -> bool:
    """Whether a refusal is about the page that `param` asked for."""
    is_named = _OF_THE_PAGE.search(_plain(said)) or f" {_plain(param)} " in f" {_plain(said)} "
    is_other = is_passing(said) or _OF_THE_CALLER.search(_values(said))
    return not is_other and (bool(is_named) or any(map(is_end, [said, *re.findall(r'"([^"]*)"', said)])))


def is_general(said: str) -> bool:
    """Whether a refusal says no more than its status does."""
    return bool(_GENERAL.fullmatch(_values(said)))


def is_cut(text: str, fetched: int) -> bool:
    """Whether it says that records were left out."""
    limit = rf"\b(first|limited to|capped at) {fetched} {NOUN}|{NOUN} (\w+ )?(limited to|capped at) {fetched}\b"
    return bool(_CUT.search(_plain(text)) or re.search(limit, _plain(text.replace(",", ""))))


def _values(said: str) -> str:
    """Without the keys, if it is JSON, but for those that are true."""
    return _plain(re.sub(r'"[^"]*"\s*:(?!\s*true)', " ", said))


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text[:1_000]).lower()))
