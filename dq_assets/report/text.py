"""Messages and commands as HTML. Whatever they quote stays text."""

import re

from markupsafe import Markup

_QUOTED = re.compile(r"(?<![\w`])`([^`]+)`(?![\w`])")
# A browser would break an option or a date at its hyphen. A longer word has to break somewhere on a phone.
_HYPHENATED = re.compile(r"(?<!\S)(?=\S*-)(\S{2,28})(?!\S)")


def prose(message: str) -> Markup:
    """What a message has between backticks is set as code."""
    parts = _QUOTED.split(message)
    return Markup("").join(_code(part) if at % 2 else part for at, part in enumerate(parts))


def _code(text: str) -> Markup:
    """A command starts a new line if it does not fit on this one."""
    return Markup('<code class="command">%s</code>' if text.startswith("dq ") else "<code>%s</code>") % command(text)


def name(text: str) -> Markup:
    """A check's name breaks after a dot or an underscore, and not within a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[._])(?=[^\W_])", text))


def command(text: str) -> Markup:
    """It breaks only between its words."""
    parts = _HYPHENATED.split(text)
    return Markup("").join(Markup('<span class="w">%s</span>') % p if at % 2 else p for at, p in enumerate(parts))
