"""`sftp://user:password@host:port/path`, and keeping the password out of every path."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from dq_assets.errors import DqError
from dq_assets.variables import HIDDEN, VARIABLE, expand, expand_location, hidden

SCHEME = "sftp://"
# A typed password may have any character, so the shortest one that leaves a host is taken.
_URL = re.compile(
    r"(?i:sftp)://(?:(?P<user>[^:/]*)(?::(?P<password>.*?))?@)??"
    r"(?P<host>\[[^\]/@]+\]|[^/@:]+)(?::(?P<port>[0-9]+|\$\{\w+\}))?(?P<path>/.*)?",
    re.DOTALL,
)
FORM = "Write it like sftp://user@host:22/folder/, or with `user:${SFTP_PASSWORD}@`."


class Address(NamedTuple):
    """A part that is empty or zero is left to the user's SSH settings."""

    user: str
    host: str
    port: int

    def __str__(self) -> str:
        """It has no character that a glob or a day's pattern would take for its own."""
        user = f"{quote(self.user, safe='')}@" if self.user else ""
        return f"{user}{quote(self.host, safe='')}" + (f":{self.port}" if self.port else "")

    @classmethod
    def parse(cls, text: str) -> "Address":
        user, _, place = text.rpartition("@")
        host, _, port = place.partition(":")
        return cls(unquote(user), unquote(host), int(port or 0))

    @property
    def password(self) -> str | None:
        return _passwords.get(self)


# The password that came with each address in this process.
_passwords: dict[Address, str] = {}


def is_sftp(location: str) -> bool:
    return location[: len(SCHEME)].lower() == SCHEME


def is_valid(url: str) -> bool:
    return _URL.fullmatch(url) is not None


def resolved(url: str) -> str:
    """The URL with its variables filled in, and without its password, which is set aside for the connection."""
    if not (parts := _URL.fullmatch(url)):
        raise DqError(f"An sftp:// location has no host, or a port that is no number. {FORM}")
    user, password, host, port = (_value(parts[name] or "") for name in ("user", "password", "host", "port"))
    if not parts["port"] and (both := re.fullmatch(r"([^:]+):([0-9]+)", host)):
        host, port = both.groups()
    if port and not (port.isdecimal() and int(port) < 1 << 16):
        raise DqError(f"The port of {host} is not a number up to 65535. {FORM}")
    address = Address(user, host.strip("[]"), int(port or 0))
    if password and password != HIDDEN:
        _passwords[address] = password
    return f"{SCHEME}{address}{re.sub('/+', '/', expand_location(parts['path'] or '/'))}"


def typed_password(location: str) -> str | None:
    """The password, if the location has one that is not a variable."""
    parts = _URL.fullmatch(location)
    return _value(text) if parts and (text := parts["password"]) and not VARIABLE.search(text) else None


def without_password(location: str, stand_in: str | None = None) -> str:
    """The location as it may be shown and stored."""
    if not ((parts := _URL.fullmatch(location)) and parts["password"]):
        return location
    start, end = parts.span("password")
    return location[:start] + (stand_in or hidden(parts["password"])) + location[end:]


def _value(text: str) -> str:
    """Typed text is percent-encoded, as in any URL. A variable's value is taken as it is."""
    parts = re.split(r"(\$\{\w+\})", text)
    return "".join(expand(part) if at % 2 else unquote(part) for at, part in enumerate(parts))
