"""How a delimited file separates, quotes and escapes its fields, and a reader for any such dialect."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from dq_assets.contract.delivery import Delivery
from dq_assets.readers import limits
from dq_assets.readers.backslashes import CONTROLS, is_text

# The csv module has one limit for the whole process, of 128 KiB. Lines and records are limited before it sees them.
csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.RECORD_SIZE))

# Lone surrogates cannot occur in valid UTF-8, so they can stand for what the csv module has no setting for.
_DELIMITER, _ESCAPE, _NULL, _OVERLAP = chr(0xD800), chr(0xD801), chr(0xD802), chr(0xD803)


class UnclearDelimiter(csv.Error):
    """A record can be split in two ways, as `a|||b` can at `||`."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    # None if quotes are text like any other.
    quote: str | None = '"'
    # None if a quote inside a field can only be doubled.
    escape: str | None = None
    # A space follows each delimiter, and is no part of the value.
    spaced: bool = False
    # Whether the escape counts outside quotes. If that is unknown, only a control character's stays as it is written.
    unquoted_escapes: bool | None = None

    @classmethod
    def of(cls, delivery: Delivery) -> "Dialect":
        """The contract's dialect. Where it states no delimiter, the comma stands in until the header is found."""
        quote = None if delivery.quote == "none" else delivery.quote or '"'
        escape = None if delivery.escape in (quote, "none") else delivery.escape
        return cls(delivery.delimiter or ",", quote, escape, unquoted_escapes=delivery.unquoted_escapes)

    @property
    def overlaps(self) -> list[str]:
        """What, right after the delimiter, would complete a second one that starts inside the first."""
        whole = self.delimiter
        return [whole[size:] for size in range(1, len(whole)) if whole.endswith(whole[:size])]

    def read(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        """Each record's fields. It takes no line beyond the record's last, and goes on after a `csv.Error`."""
        options: dict[str, Any] = {"skipinitialspace": self.spaced, "strict": strict, "quotechar": self.quote}
        if self.quote is None:
            options["quoting"] = csv.QUOTE_NONE
        if len(self.delimiter) == 1 and self.escape is None:
            return csv.reader(lines, delimiter=self.delimiter, **options)
        return _Translating(self, lines, strict, options)


class _Translating(Iterator[list[str]]):
    """The csv module knows no long delimiter, and drops every escape character. So it is given translated lines."""

    def __init__(self, dialect: Dialect, lines: Iterable[str], strict: bool, options: dict[str, Any]) -> None:
        self._dialect, self._strict, self._overlaps = dialect, strict, dialect.overlaps
        self._signs = re.compile(f"{re.escape(dialect.escape or _ESCAPE)}.|{re.escape(dialect.quote or _ESCAPE)}", re.S)
        self._in_quotes = False
        self._meanings = _meanings(dialect)
        self._reader = csv.reader(map(self._translate, lines), delimiter=_DELIMITER, escapechar=_ESCAPE, **options)

    def __next__(self) -> list[str]:
        self._in_quotes = False
        fields = next(self._reader)
        if (joined := "".join(fields)).isascii() or not re.search(f"[{_DELIMITER}-{_OVERLAP}]", joined):
            return fields
        if self._strict and any(field.startswith(_OVERLAP) for field in fields):
            raise UnclearDelimiter
        return ["" if field == _NULL else self._restore(field) for field in fields]

    def _translate(self, line: str) -> str:
        delimiter, escape = self._dialect.delimiter, self._dialect.escape
        if escape and escape in line:
            controls = escape == "\\" and (self._dialect.unquoted_escapes is not None or not is_text(line, delimiter))
            line = self._signs.sub(partial(self._meaning, controls), line)
        elif escape and self._dialect.quote:
            self._in_quotes ^= line.count(self._dialect.quote) % 2 == 1
        first, *others = line.split(_ESCAPE)
        # The character after an escape is text, so no delimiter starts there.
        pieces = [piece[0] + piece[1:].replace(delimiter, _DELIMITER) for piece in others]
        line = _ESCAPE.join([first.replace(delimiter, _DELIMITER), *pieces])
        for overlap in self._overlaps:
            line = line.replace(_DELIMITER + overlap, _DELIMITER + _OVERLAP + overlap)
        # After an escaped line end, the csv module ends a record only at another line end.
        return line if line.endswith(("\n", "\r")) else line + "\n"

    def _meaning(self, controls: bool, sign: re.Match[str]) -> str:
        """Spark leaves a backslash outside quotes as it is, so only inside them is `\\n` surely a line break."""
        if sign[0] == self._dialect.quote:
            self._in_quotes = not self._in_quotes
        elif not self._in_quotes and self._dialect.unquoted_escapes is False and sign[0] != r"\N":
            return sign[0]
        elif controls and (self._in_quotes or self._dialect.unquoted_escapes) and sign[0][1] in CONTROLS:
            return _ESCAPE + CONTROLS[sign[0][1]]
        return self._meanings.get(sign[0], sign[0])

    def _restore(self, field: str) -> str:
        return field.replace(_OVERLAP, "").replace(_DELIMITER, self._dialect.delimiter).replace(_NULL, r"\N")


def _meanings(dialect: Dialect) -> dict[str, str]:
    """What each escape sequence becomes. Any other stays as it is written, as in `C:\\temp`."""
    if dialect.escape is None:
        return {}
    meant = {
        character: character for character in f"""{dialect.escape}{dialect.quote or ""}{dialect.delimiter}"'\r\n"""
    }
    if dialect.escape == "\\" and dialect.quote is None:
        meant = CONTROLS | meant
    meanings = {dialect.escape + written: _ESCAPE + character for written, character in meant.items()}
    return {r"\N": _NULL} | meanings
