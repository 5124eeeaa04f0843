"""Whether a file's backslashes are escapes, as in a database's export, or text, as in a path."""

import re
from collections.abc import Collection, Iterable, Iterator

# So many values with a backslash are looked at.
MOST_VALUES = 10_000
# What PostgreSQL and MySQL write after a backslash for a control character.
CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}

# A drive, a share or a file's name, with a backslash that is not doubled.
_PATH = re.compile(r"\b[A-Za-z]:\\(?!\\)|^\\\\[\w.$-]+\\(?!\\)|^[\w.-]*(?:\\[\w.-]+)+\.[A-Za-z]\w{1,3}$")
# JSON text and regular expressions have escapes of their own, whichever way the file is written.
_OWN_ESCAPES = re.compile(r'(?s)\s*(?:\{\s*".*\}|\[\s*["{[].*\])\s*$|\^|.*(?:\\[a-z][+*{]|\[\^?\\[a-z]|\\b.*\\b)')


def is_text(value: str, delimiter: str) -> bool:
    """Whether it has a backslash that no producer of escapes would write."""
    escapable = {*CONTROLS, *f"N\\\"'\r\n{delimiter}"}
    return _PATH.search(value[:1000]) is not None or not escapable.issuperset(re.findall(r"(?s)\\(.?)", value))


def escapes_in(values: Iterable[str], delimiter: str) -> set[str]:
    """The characters that are escaped in values that were read without `escape`. None are if any backslash is text."""
    escaped: set[str] = set()
    for value in values:
        if not _OWN_ESCAPES.match(value[:1000] + value[1000:][-10:]):
            # `\N` is null only as a whole field.
            if is_text(value, delimiter) or (value != r"\N" and "N" in re.findall(r"(?s)\\(.)", value)):
                return set()
            escaped.update(re.findall(r"(?s)\\(.)", value))
    return escaped


def outside_quotes(lines: Iterable[str], quote: str, delimiter: str) -> Iterator[tuple[int, str]]:
    """In a file of escapes, the line and the text as written of each field that has a backslash and no quotes."""
    mark, between = re.escape(quote), re.escape(delimiter)
    pieces, quoted = re.compile(rf"(?s){mark}|(?:\\.|(?!{between})[^{mark}\\\r\n])++|{between}"), False
    for number, line in enumerate(lines, 1):
        if "\\" not in line:
            quoted ^= line.count(quote) % 2 == 1
            continue
        for piece in pieces.findall(line):
            quoted ^= piece == quote
            if not quoted and "\\" in piece:
                yield number, piece


def has_two_readings(fields: Collection[str], delimiter: str) -> bool:
    """Whether fields without quotes have what may be a control character's escape, or a share such as `\\\\nas\\a`."""
    shares = any(field.startswith("\\\\") and _PATH.match(field[:1000]) for field in fields)
    return shares or not escapes_in(fields, delimiter).isdisjoint(CONTROLS)
