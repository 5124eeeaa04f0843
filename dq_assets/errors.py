"""Mistakes in the set-up. Bad data is never an exception: it is a finding."""

from collections.abc import Iterable
from difflib import get_close_matches

from dq_assets.quotes import with_quotes, without_values


class DqError(Exception):
    """The work could not be done. The message is complete, and is shown with no traceback.

    It may be given in pieces. Those that are quotes are only in `with_values`, which is for the terminal.
    """

    def __init__(self, *pieces: object) -> None:
        super().__init__(concealed(without_values(pieces)))
        self.with_values = concealed(with_quotes(pieces))


class Unavailable(DqError):
    """A server could not be reached, or would not give a file. The same work may succeed later."""


# The values of the variables in the project's locations, each with the `${NAME}` to show in its place.
_variables: dict[str, str] = {}


def conceal(variable: str, value: str) -> None:
    """From now on, no message has the value. One of under four characters is in too many words to be replaced."""
    if len(value := value.rstrip("/")) > 3:
        _variables[value] = variable


def concealed(text: str) -> str:
    for value in sorted(_variables, key=len, reverse=True):
        text = text.replace(value, _variables[value])
    return text


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest choice or else lists them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=1):
        return f" Did you mean `{by_folded[near[0]]}`?"
    return f" Choose from: {', '.join(by_folded.values())}." if 0 < len(by_folded) <= 24 else ""


def printable(text: str) -> str:
    """A producer's text must not move the cursor or retitle the terminal."""
    return text.translate(_CONTROLS)


_CONTROLS = {code: f"\\x{code:02x}" for code in [*range(9), *range(11, 32), *range(127, 160)]}


def storable(text: str) -> str:
    """What a person typed, in a form that any database takes. A terminal can pass on bytes that are no UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace").replace("\0", "\\x00")
