"""Telling a failure that came with status 200 from a good page."""

import json
import re
from collections.abc import Container

import httpx

from dq_assets.contract.source import Source
from dq_assets.sources.api import facts, wording
from dq_assets.sources.api.facts import Fact
from dq_assets.sources.api.page import Page

# Each matches a key in lower case, with only its letters.
_ERROR = re.compile(r"(odata|has|is)?err(ors?)?(messages?|msg|code|no|description|details?)?|fault|exception")
_SUCCESS = re.compile(r"ok|(is)?succe(ss|ssful|eded)|status")
_STATUS = re.compile(r"(status|result|response|ret(urn)?)?(code|message|msg)|stat(us|e)?|result|detail|reason|ack")
# These are only compared with what good pages had under the same key.
_REMARK = re.compile(
    rf"{_STATUS.pattern}|.*(status|message|msg|warning|error|failure)s?(text|code|details?)?|(res|resp|rsp|sub)code"
    r"|ret|rc|outcome|details|description|note|notice|info(rmation)?|retryafter"
)
# A search or a job that gave up, or has not ended, answers with what it has so far.
_GAVE_UP = re.compile(r"timedout|terminatedearly|(is)?(partial(results?|data|response)?|throttled|ratelimited)")
_UNDER_WAY = re.compile(r"partial(success|results?|content|failure)?|incomplete|inprogress")
_FINISHED = re.compile(r"(job|query)complete")
_TROUBLE = re.compile(
    r"^[45][0-9][0-9]$|error|fail|exceed|rate.?limit|too many|time.?out|timed out|denied|unavailable|try again"
    r"|^(processing|pending|running|queued|in.?progress)$",
    re.I,
)

# What the good pages had under a key, besides the digest of any other value.
_GOOD, _ZERO, _VARIES = "success", "zero", "varies"
MAX_KEYS = 500


class Status:
    def __init__(self, source: Source, page: Page, asked: httpx.QueryParams) -> None:
        beside = page.beside(source.records)
        self._facts, self._leaves = list(facts.of_body(beside)), list(facts.of_body(beside, everywhere=True))
        self._has_records, self._asked = bool(page.has_records(source.records)), list(asked.values())
        self._paging = {source.next, source.total, source.has_more, source.cursor and source.cursor.path}
        self._ends = [words.casefold() for words in source.end_message if words.strip()]
        # What the API may call its records.
        segments = re.sub(r"\{[^}]*\}", "", source.url).partition("?")[0].split("/")[3:]
        self._path = set(map(facts.word_of, segments)) - {""}
        self._names = wording.names_in(source.records or "", *[part for part in segments if part][-2:])

    @property
    def marks(self) -> list[str]:
        """Digests of its keys and of its status values. Those of a good page tell what is usual for the API."""
        return [mark(fact) for fact in self._facts]

    def error(self, usual: Container[str]) -> str | None:
        """The API's words, if the page reports a failure."""
        for fact in self._facts:
            if mark(fact) in usual or self._is_echo(fact):
                continue
            is_error = _ERROR.fullmatch(fact.word) and fact.says_something
            # Beside records, a number under `errors` is more likely a statistic.
            if is_error and not (self._has_records and str(fact.value).isdecimal()):
                return fact.shown
            # `status: 0` is a success, as an exit code is.
            if _SUCCESS.fullmatch(fact.word) and fact.flag is False and _gist(fact) != _ZERO:
                return fact.shown
            if _is_unfinished(fact) and facts.word_of(fact.text) not in self._path:
                return fact.shown
            is_status = _STATUS.fullmatch(fact.word) and isinstance(fact.value, str) and fact.says_something
            if is_status and not self._has_records and _TROUBLE.search(fact.value):
                return fact.shown
        return None

    def stranger(self, usual: Container[str]) -> str | None:
        """Something that the page says, that a good page did not, and that is not about paging."""
        new = [fact for fact in self._facts if mark(fact) not in usual and fact.says_something]
        return self._unexplained([fact for fact in new if not facts.is_paging(fact.word)])

    @property
    def says_the_end(self) -> bool:
        """Whether it has no records, and the contract's `end_message`."""
        said = (fact.value.casefold() for fact in self._leaves if isinstance(fact.value, str))
        return not self._has_records and any(words in text for text in said for words in self._ends)

    def change(self, good: dict[str, str], is_due: bool, any_words: bool = False) -> str | None:
        """A status or message that differs from that of the good pages, as `learn` has gathered them.

        `is_due` says that there is other reason to expect no records here. With `any_words`, a new message is then no
        error unless it reads as one.
        """
        outer = {fact.path for fact in self._facts}
        changed = [fact for fact in self._leaves if good and self._differs(fact, good, fact.path in outer)]
        if not changed:
            return None
        keys = {facts.digest(fact.path) for fact in self._leaves}
        is_due = is_due and not any(gist in (_GOOD, _ZERO) and key not in keys for key, gist in good.items())
        return self._unexplained(changed, is_due, any_words)

    def learn(self, good: dict[str, str]) -> None:
        """Add what this page, which has records, says under each key."""
        outer = {fact.path for fact in self._facts}
        # An API may say nothing beside its records, and that too is known from now on.
        good[""] = _VARIES
        for fact in self._leaves:
            key, gist = facts.digest(fact.path), _gist(fact)
            if gist and (key in good or (len(good) < MAX_KEYS and (fact.path in outer or gist in (_GOOD, _ZERO)))):
                good[key] = gist if good.get(key, gist) == gist else _VARIES

    def remark_of_more(self, fetched: int, good: dict[str, str]) -> str | None:
        """The path of a message by which records were left out, unless the good pages had it too."""
        for fact in self._facts:
            is_new = _REMARK.fullmatch(fact.word) and good.get(facts.digest(fact.path)) != _gist(fact)
            if is_new and _is_text(fact) and wording.is_cut(fact.text, fetched):
                return fact.path
        return None

    def is_of_the_page(self, param: str) -> bool:
        """Whether what it reports is that there is no such page as `param` asked for."""
        said = [fact for fact in self._facts if _REMARK.fullmatch(fact.word) or _ERROR.fullmatch(fact.word)]
        return wording.is_of_the_page(json.dumps([fact.value for fact in said], ensure_ascii=False), param)

    def _unexplained(self, changed: list[Fact], is_due: bool = False, any_words: bool = False) -> str | None:
        """A new message must say "no records", since words that are not known may be an error's.

        Such words also account for a code that comes with them. If the end is not due, they must be beyond doubt.
        """
        has_code = not all(map(_is_message, changed))
        if any(wording.is_fault(fact.text, self._names) for fact in changed):
            return ", ".join(fact.shown for fact in changed)
        if is_due and any_words and not has_code:
            return None
        others = [fact for fact in changed if not wording.is_end(fact.text, self._names, has_code and not is_due)]
        if any(fact not in others and fact.number is None for fact in changed):
            others = [fact for fact in others if wording.is_prose(fact.text)]
        return ", ".join(fact.shown for fact in others) or None

    def _differs(self, fact: Fact, good: dict[str, str], is_outer: bool) -> bool:
        was, now = good.get(facts.digest(fact.path)), _gist(fact)
        if now in ("", _GOOD, was) or was == _VARIES or fact.path in self._paging or self._is_echo(fact):
            return False
        is_remark = is_outer and bool(_REMARK.fullmatch(fact.word))
        if was in (_GOOD, _ZERO):
            return now != _ZERO and (is_remark or not self._has_records)
        if self._has_records or not is_outer or facts.is_paging(fact.word):
            return False
        if was is None:
            return now != _ZERO and (is_remark or (_is_text(fact) and wording.is_prose(fact.text)))
        return is_remark

    def _is_echo(self, fact: Fact) -> bool:
        """A status that only repeats the query is none."""
        return fact.value in self._asked and not fact.value.isdecimal()


def lasting(good: dict[str, str]) -> dict[str, str]:
    """What holds for other days too. A message may name its day."""
    return {key: gist if gist in (_GOOD, _ZERO) else _VARIES for key, gist in good.items()}


def mark(fact: Fact) -> str:
    telling = _is_unfinished(fact) or any(words.fullmatch(fact.word) for words in (_STATUS, _ERROR, _SUCCESS))
    return facts.digest(fact.path, fact.value if telling else None)


def _is_message(fact: Fact) -> bool:
    """Whether it is free text for a person, and not a status or a code."""
    if fact.number is not None or re.fullmatch(r".*(code|status)|state?|ret|rc|ack|outcome", fact.word):
        return False
    return bool(re.search("message|msg", fact.word)) or wording.is_prose(fact.text)


def _gist(fact: Fact) -> str:
    """The value as it is compared, or "" if it says nothing. Numbers in a message count records, pages or time."""
    if not fact.value or isinstance(fact.value, bool):
        return ""
    is_code = re.fullmatch(r".*(code|status)|state?|ret|rc", fact.word)
    if is_code and fact.value == "0":
        return _ZERO
    if (is_code and fact.value in ("200", "206")) or (isinstance(fact.value, str) and wording.is_success(fact.value)):
        return _GOOD
    if not fact.says_something:
        return ""
    is_one_code = re.fullmatch(r"[A-Za-z_]*-?[0-9]+", fact.text)
    return facts.digest(fact.text if is_one_code else re.sub(r"[\w-]*[0-9][\w.,:-]*", "", fact.text))


def _is_text(fact: Fact) -> bool:
    """A list under any other name than a remark's may be the user's data."""
    return isinstance(fact.value, str) or bool(re.search("warning|notice", fact.word))


def _is_unfinished(fact: Fact) -> bool:
    _, word, value = fact
    if word == "shards" and isinstance(value, dict):
        return bool(facts.number(value.get("failed")))
    if _STATUS.fullmatch(word) and isinstance(value, str):
        return bool(_UNDER_WAY.fullmatch(facts.word_of(value)))
    if re.fullmatch("(percent(age)?|pct)(completed?|completion|done)", word) and isinstance(value, str):
        return bool(re.fullmatch(r"[0-9]{1,2}(\.[0-9]+)?%?", value))
    return bool(_GAVE_UP.fullmatch(word) and fact.flag) or bool(_FINISHED.fullmatch(word) and fact.flag is False)
