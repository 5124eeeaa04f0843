"""What is remembered of erased values: keyed hashes, by which cells and texts that have them are known again."""

import hashlib
import json
import re
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from dq_assets.contract import Column, Contract
from dq_assets.engines import sql

# A shorter value, such as the id 512, may stand in a text by chance.
SHORTEST_TEXT = 6
GONE = "[erased]"
# The type of `_day`, which stands beside a group's columns where that is spared for one day.
DAY = Column(type="date")
_WORD = re.compile(r"\w+")
_FEW = 4
# ann@example.com is not in jo.ann@example.com, nor in ann@example.com.au.
_START, _GOES_ON = re.compile(r"(?<!\w)(?<!\w[.+@-])\w+"), re.compile(r"[.@-]?\w")


@dataclass(frozen=True)
class Mark:
    """One remembered value.

    A `cell` erases the rows that have it in its columns. A `text` is the same value as it may stand among other words.
    A `spared` value is one that other rows may still refer to, although the row that had it is erased.
    """

    kind: Literal["cell", "text", "spared"]
    # Empty for every feed.
    feed: str
    columns: tuple[str, ...]
    digest: str
    # These two rule out most cells and words without a hash of each. The hint is 12 bits of a text's first word.
    length: int
    hint: int = 0


@dataclass(frozen=True)
class Erased:
    key: str = ""
    marks: Sequence[Mark] = ()
    # The values by their digests. Only the command that erases them has these, and it searches faster for it.
    plain: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.marks)

    def of_feed(self, feed: str) -> "Erased":
        if feed not in self._by_feed:
            self._by_feed[feed] = replace(self, marks=[mark for mark in self.marks if mark.feed in ("", feed)])
        return self._by_feed[feed]

    def digest_sql(self, normal: str) -> str:
        """SQL for the digest that a mark has of a value in its `normal_form`."""
        return f"left(sha256('{self.key}' || {normal}), 32)"

    def mark(self, kind: Literal["cell", "spared"], feed: str, columns: Sequence[str], normal: str) -> Mark:
        """`normal` is a value as the SQL of `normal_form` gives it."""
        return Mark(kind, feed, tuple(columns), self._digest(normal), len(normal))

    def text_marks(self, feed: str, value: str, shortest: int = SHORTEST_TEXT) -> dict[Mark, str]:
        """Give a mark for each way in which the value may stand in a text, with that spelling.

        Signs around the value, as in +49 30 1234, are no part of it. Its accents may be typed in either way.
        CSV, SQL and JSON each have their own way to write a quote or a backslash in it.
        """
        typed = {unicodedata.normalize("NFC", value), unicodedata.normalize("NFD", value)}
        escaped = {text.replace(sign, 2 * sign) for text in typed for sign in "\"'"}
        marks = {}
        for form in typed | escaped | {json.dumps(text, ensure_ascii=False)[1:-1] for text in typed | escaped}:
            if (core := re.search(r"\w(.*\w)?", form, re.DOTALL)) and len(core[0]) >= shortest:
                hint, spelling = self._hint(_WORD.findall(core[0])[0]), core[0].lower()
                marks[Mark("text", feed, (), self._digest(spelling), len(core[0]), hint)] = spelling
        return marks

    def columns(self, kind: str) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(mark.columns for mark in self.marks if mark.kind == kind))

    def lists(self, kind: str, columns: Sequence[str], text: str) -> str:
        """SQL for whether a text is one of the values that are remembered for these columns. It may be null."""
        marks = [mark for mark in self.marks if (mark.kind, mark.columns) == (kind, tuple(columns))]
        if not marks:
            return "false"
        if all(mark.digest in self.plain for mark in marks):
            values = [self.plain[mark.digest] for mark in marks]
            if all(value.isascii() for value in values) and len(addresses := {"@" in v for v in values}) == 1:
                folded = "lower" * addresses.pop()
                exact = f"{folded}({_bare(text)}) IN ({sql.texts(values)})"
                # A cell's first sign rules most out, at less cost than trimming them.
                firsts = ", ".join(
                    {str(ord(sign)) for value in values for sign in value[:1] + value[:1].upper()} | {"0"}
                )
                first = f"unicode({text})"
                return f"(CASE WHEN {first} IN ({firsts}) OR {first} NOT BETWEEN 33 AND 126 THEN {exact} END)"
            return f"{normal_form(text)} IN ({sql.texts(values)})"
        lengths, normal = ", ".join({str(mark.length) for mark in marks}), normal_form(text)
        digest = f"CASE WHEN length({normal}) IN ({lengths}) THEN {self.digest_sql(normal)} END"
        return f"({digest}) IN ({sql.texts(mark.digest for mark in marks)})"

    def spares(self, contract: Contract, names: Sequence[str], values: Sequence[str] = ()) -> str:
        """SQL for whether these columns, or `values` that stand for them, refer to a row that was erased."""
        types = [DAY if name == "_day" else contract.columns[name] for name in names]
        text = as_text(values or list(map(sql.name, names)), types)
        return f"coalesce({self.lists('spared', names, text)}, false)"

    def find(self, text: str) -> list[tuple[int, int]]:
        """Where erased values stand in a text, in any case of letters."""
        spans: list[tuple[int, int]] = []
        for at in self._suspects(text) if self._texts else []:
            word = _START.match(text, at) if not spans or at >= spans[-1][1] else None
            for length, digests in self._texts.get(self._hint(word[0]), {}).items() if word else []:
                if self._digest(text[at : at + length].lower()) in digests and not _GOES_ON.match(text, at + length):
                    spans.append((at, at + length))
                    break
        return spans

    def _suspects(self, text: str) -> list[int]:
        """The places at which a value may start."""
        if self._few_texts and len(lower := text.lower()) == len(text) and "Σ" not in text:
            # Σ alone has a small letter that depends on what follows it.
            return sorted(
                {found.start() for value in self._few_texts for found in re.finditer(re.escape(value), lower)}
            )
        words = {word for word in set(_WORD.findall(text)) if self._hint(word) in self._texts}
        if len(words) > 8 * _FEW:
            return [word.start() for word in _WORD.finditer(text) if word[0] in words]
        return sorted({found.start() for word in words for found in re.finditer(re.escape(word), text)})

    def is_in(self, text: str) -> bool:
        """It also sees through the escapes of JSON, even where that is broken."""
        unescaped = re.sub(r"\\u[0-9a-fA-F]{4}|\\[nrt/]", lambda sign: json.loads(f'"{sign[0]}"'), text)
        return bool(self.find(text) or (unescaped != text and self.find(unescaped)))

    def scrub(self, text: str) -> str:
        for start, end in reversed(self.find(text)):
            text = text[:start] + GONE + text[end:]
        return text

    @cached_property
    def _by_feed(self) -> dict[str, "Erased"]:
        return {}

    @cached_property
    def _texts(self) -> dict[int, dict[int, set[str]]]:
        """The digests by hint and length, the longest first."""
        found: dict[int, dict[int, set[str]]] = {}
        for mark in sorted((mark for mark in self.marks if mark.kind == "text"), key=lambda mark: -mark.length):
            found.setdefault(mark.hint, {}).setdefault(mark.length, set()).add(mark.digest)
        return found

    @cached_property
    def _few_texts(self) -> list[str]:
        """The texts themselves, if all are known and they are so few that looking for each beats hashing words."""
        digests = {mark.digest for mark in self.marks if mark.kind == "text"}
        return [self.plain[d] for d in digests] if len(digests) <= 8 * _FEW and digests <= self.plain.keys() else []

    @cached_property
    def _seed(self) -> int:
        return int(self._digest("hint")[:8], 16)

    def _digest(self, text: str) -> str:
        return hashlib.sha256((self.key + text).encode(errors="replace")).hexdigest()[:32]

    def _hint(self, word: str) -> int:
        return zlib.crc32(word.lower().encode(errors="replace"), self._seed) & 0xFFF


def normal_form(text: str) -> str:
    """SQL for a text without its padding. Case counts, as it does in ids, except in an e-mail address."""
    bare = f"nfc_normalize({_bare(text)})"
    return f"(CASE WHEN contains({text}, '@') THEN lower({bare}) ELSE {bare} END)"


def _bare(text: str) -> str:
    """Plain `trim` leaves tabs and line ends. Naming them is slow, so it is done only where there is one."""
    rare = " OR ".join(f"contains({text}, chr({code}))" for code in (9, 10, 13))
    return f"trim(CASE WHEN {rare} THEN trim({text}, ' ' || chr(9) || chr(10) || chr(13)) ELSE {text} END)"


def as_text(values: Sequence[str], columns: Sequence[Column]) -> str:
    """SQL for typed values as one text, which is the same in every time zone."""
    texts = [
        value
        if column.kind == "string"
        else f"epoch_us({value})::VARCHAR"
        if column.kind == "datetime"
        else f"{value}::VARCHAR"
        for value, column in zip(values, columns, strict=True)
    ]
    return texts[0] if len(texts) == 1 else " || chr(31) || ".join(f"coalesce({text}, '')" for text in texts)
