"""`${NAME}` in a setting. It stays as written until it is used, so its value is never printed or stored."""

import os
import re

from dq_assets.errors import DqError, conceal

VARIABLE = re.compile(r"\$\{(\w+)\}")
# What is shown and stored in place of a secret that someone typed into a file.
HIDDEN = "***"


def expand(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise DqError(f"The environment variable {match[1]} is not set, and `{match[0]}` needs it.")
        return os.environ[match[1]]

    return VARIABLE.sub(value, text)


def expand_location(text: str) -> str:
    """A path turns up in any error of the file system, so its variables' values are kept out of every message."""
    for match in VARIABLE.finditer(text):
        conceal(match[0], expand(match[0]))
    return expand(text)


def values_in(text: str) -> list[str]:
    """What `expand` puts in, for keeping it out of another program's messages."""
    return [expand(match[0]) for match in VARIABLE.finditer(text)]


def hidden(secret: str) -> str:
    """A secret as it may be shown: the name of its variable, or else nothing of it."""
    return secret if VARIABLE.fullmatch(secret) else HIDDEN
