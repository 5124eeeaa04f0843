"""Looking for the erased values in text, however a file has escaped or encoded them."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from urllib.parse import unquote

Span = tuple[int, int]

_ESCAPE = re.compile(r"(?s)((?:\\u[0-9a-fA-F]{4})+)|\\(.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class Search:
    find: Callable[[str], list[Span]]
    # The encoding in which the text was read, and others that its bytes may really be in.
    codec: str = "utf-8"
    encodings: Sequence[str] = ()

    def has(self, text: str) -> bool:
        return bool(self.among([text]))

    def among(self, texts: Sequence[str], between: str = "\n") -> set[int]:
        """The indexes of the texts that have a value, or a part of one. They are searched as one text."""
        whole = between.join(texts)
        found = _holding(texts, between, self.find(whole))
        seen = {whole}
        for read in (
            _without_backslashes,
            _without_doubled_quotes,
            _without_entities,
            _without_percents,
            *self._decoders,
        ):
            if (other := read(whole)) not in seen and self.find(other):
                pieces = [read(text) for text in texts]
                found |= _holding(pieces, between, self.find(between.join(pieces)))
            seen.add(other)
        return found

    def masked(self, text: str) -> str:
        """A name or a reason, fit to be shown."""
        hidden = {at for start, end in self.find(text) for at in range(start, end)}
        return re.sub("…+", "…", "".join("…" if at in hidden else sign for at, sign in enumerate(text)))

    @property
    def _decoders(self) -> list[Callable[[str], str]]:
        return [partial(_decoded, self.codec, encoding) for encoding in self.encodings if encoding != self.codec]


def _holding(texts: Sequence[str], between: str, spans: list[Span]) -> set[int]:
    if not spans:
        return set()
    ends = list(accumulate(len(text) + len(between) for text in texts))
    return {at for start, end in spans for at in range(bisect_right(ends, start), bisect_right(ends, end - 1) + 1)}


def _without_backslashes(text: str) -> str:
    def meaning(escape: re.Match[str]) -> str:
        if escape[1]:
            return bytes.fromhex(escape[1].replace("\\u", "")).decode("utf-16-be", "replace")
        return _CONTROLS.get(escape[2], escape[2])

    return _ESCAPE.sub(meaning, text) if "\\" in text else text


def _without_doubled_quotes(text: str) -> str:
    return text.replace('""', '"').replace("''", "'") if '"' in text or "'" in text else text


def _without_entities(text: str) -> str:
    # Python refuses to read a number of thousands of digits.
    return text if "&" not in text or re.search("&#[0-9]{99}", text) else html.unescape(text)


def _without_percents(text: str) -> str:
    return unquote(text)


def _decoded(codec: str, encoding: str, text: str) -> str:
    return text.encode(codec, "replace").decode(encoding, "replace").replace("\0", "")
