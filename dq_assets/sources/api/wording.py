"""What the words of a status, a message or a refusal mean."""

import re
from collections.abc import Collection

from dq_assets.sources.api.facts import NOUN

# The words of an API that has more records, and will not page so far. Only the first kind cannot mean "past the end".
WINDOW = re.compile(r"(?i)window|only the first|deep pag")
TOO_DEEP = re.compile(rf"{WINDOW.pattern}|too (large|deep|far|many)|max(imum)?.?(offset|results?)")

_SUCCESS = re.compile(r"ok(ay)?|(?!.*\b(not?|partial\w*|but)\b).*\bsucce(ss|ssful|ssfully|eded)\b.*")
_PLURAL = r"(?!(request|call|credit|token|connection|server|node|permission|right|acces)s)\w+s"
_OF_THE_QUERY = (
    r"(the|this|that|these|your|given|selected|specified|requested|provided|current|date|day|time|period|range|query"
    r"|search|criteria|filters?|parameters|request|page|offset|\d+)"
)
# "No data" and "no more results" in German, French, Spanish, Portuguese, Italian, Dutch, Russian, Chinese and Japanese.
_END_ABROAD = (
    r"keine (weiteren )?(daten|ergebnisse|einträge|datensätze|treffer)( (gefunden|vorhanden|verfügbar))?"
    r"|(aucune?|pas de|plus de) (donnée|résultat|enregistrement)s?( (trouvée?s?|disponibles?))?"
    r"|(no hay( más)?|no se encontraron|sin|sem|nenhum) (dato|dado|resultado|registro)s?( encontrados?)?"
    r"|nessun (dato|risultato)( trovato)?|geen (gegevens|resultaten)( gevonden)?"
    r"|нет данных|данные не найдены|ничего не найдено|(暂无|没有|无)(更多)?(数据|记录)了?|(該当する)?データがありません"
)
_FAULT = re.compile(
    r"\b((?<!no )errors?|fail\w*|exception|fatal|internal|wrong|problem|unable|cannot|could not|denied|forbidden"
    r"|(invalid|illegal)(?! (page|offset))|unauth\w+|authenticat\w+|not (allowed|authori\w+|permitted|ready)|log ?in"
    r"|(api|access|secret) ?key|token|credentials?|permission|licen[cs]e|subscription|revoked|suspended|disabled"
    r"|blocked|locked|maintenance|down|offline|unreachable|degraded|exceeded|retry|backend|upstream"
    r"|no (more )?(requests|calls|credits)|(cursor|session|scroll) (\w+ )?(not found|unknown|lost)"
    r"|no (\w+ )?(resource|worker|shard|replica|server|node|host|connection|thread)s? (are |is )?(available|left)"
    r"|fehler\w*|ungültig\w*|erreur|erro|errore|fout|ошибка)\b|错误|失败|异常|繁忙|エラー"
)
_BELOW_ONE = re.compile(r"negative|(less|greater) than (or equal to )?(0|1|zero|one)\b|must be (positive|at least 1\b)")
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


def is_end(text: str, names: Collection[str] = (), beyond_doubt: bool = False) -> bool:
    """Whether it says that there are no more records, and nothing else.

    Any plural may stand for the records. To be `beyond_doubt`, it must be a general word or one of the feed's `names`.
    """
    things = "|".join([NOUN, "data", "content", "pages?", *(f"{name}s?" for name in names)])
    things, scope = (f"({things})", rf"( {_OF_THE_QUERY})+") if beyond_doubt else (f"({things}|{_PLURAL})", " .*")
    end = (
        r"(sorry )?((there (are|is|were) |found |fetched |returned )?"
        r"(no|zero|0) (more |further |matching |new |other )?"
        rf"{things}( (are|is|was|were|has been|have been))?"
        r"( (found|available|left|remaining|returned|fetched|exists?|placed|created|recorded|to \w+))?( yet| today)?"
        rf"|(the |requested )*{things}( (is|are|was|were))? not found)( (for|in|on|match\w*){scope})?"
        r"|(you have |this is )?(reached )?(the )?(end( of (the )?\w+( set)?)?|last page)( reached)?"
        rf"|all {things} (have been |were )?\w+ed|no more|nothing (more|found|left|to \w+)|empty( \w+)?( set| list)?"
        rf"|(the )?({things}|list)( set| list)? ((is|are|was) )?empty|eof|done|completed?|finished|204"
        rf"|(page|offset)( number)?( \d+)?( is)? out of (range|bounds)|{_END_ABROAD}"
    )
    return bool(re.fullmatch(end, _plain(text))) and not is_fault(text, names)


def is_fault(text: str, names: Collection[str] = ()) -> bool:
    """Whether its words are plainly an error's. The feed's `names` are not, as in a feed of subscriptions."""
    others = " ".join(word for word in _values(text).split() if word.removesuffix("s") not in names)
    return bool(_FAULT.search(others)) or is_passing(text)


def is_below_one(said: str) -> bool:
    """Whether a failure is about a number that is too low, as where page 0 becomes a negative offset in SQL."""
    return bool(_BELOW_ONE.search(_values(said)))


def names_in(*paths: str) -> set[str]:
    """Their words, without a plural's s."""
    return {word.removesuffix("s") for word in _plain(" ".join(paths)).split() if len(word) > 3}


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
