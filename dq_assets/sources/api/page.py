"""Cutting a page into its records as text.

Parsing it whole would round long numbers, and would let one broken record cost the page. Cut this way, each record
lands as the API wrote it, and the reader quarantines the ones that are not sound.
"""

import json
import re
from typing import Any

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_TOKEN = re.compile(_STRING + r"|[\[\]{},]", re.DOTALL)
_MEMBER = re.compile(rf"({_STRING})\s*:\s*(.*)", re.DOTALL)
_BREAKS = re.compile(rf"({_STRING})|[\r\n]\s*", re.DOTALL)


class BrokenPage(Exception):
    """The body is not one JSON object or array. It may have been cut short."""


class Page:
    def __init__(self, body: bytes) -> None:
        self._text = body.decode("utf-8-sig", errors="surrogateescape").strip()
        self._parts, self.size = _split(self._text), len(body)

    def records(self, path: str | None) -> list[bytes] | None:
        """One line for each record, or None if no list is at that path. `null` is an empty list."""
        found = self._find(path)
        if found is None or not found.startswith(("[", "null")):
            return None
        parts = [] if found == "null" else _split(found) if path else self._parts
        # A byte that is not UTF-8 becomes an escape that fails its own record, and not the file.
        return [_one_line(part).encode(errors="backslashreplace") for part in parts]

    def has_records(self, path: str | None) -> bool | None:
        """Whether the list at that path has any, or None if there is no list, or only `null`."""
        found = self._find(path) or ""
        return bool(found[1:-1].strip()) if found.startswith("[") else None

    def value(self, path: str) -> Any:
        """Numbers stay text, so that a long cursor is passed back exactly."""
        found = self._find(path)
        try:
            return None if found is None else json.loads(found, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            raise BrokenPage from None

    def has(self, path: str) -> bool:
        """Whether the path is there, if only as null."""
        return self._find(path) is not None

    def beside(self, records: str | None) -> dict[str, Any]:
        """All that the page says apart from its records, by path. Only the objects around them are taken apart."""
        found: dict[str, Any] = {}
        pending = [("", _members(self._parts))] if self._text.startswith("{") else []
        while pending:
            prefix, members = pending.pop()
            for key, text in members.items():
                path = prefix + key
                if not f"{records}.".startswith(f"{path}."):
                    found[path] = _loosely(text)
                elif path != records and text.startswith("{"):
                    pending.append((f"{path}.", _members(_split(text))))
        return found

    @property
    def keys(self) -> list[str]:
        return list(_members(self._parts)) if self._text.startswith("{") else []

    def _find(self, path: str | None) -> str | None:
        """A key may have dots of its own, as `@odata.nextLink` has."""
        text, parts = self._text, self._parts
        while path:
            members = _members(parts) if text.startswith("{") else {}
            key = max((key for key in members if f"{path}.".startswith(f"{key}.")), key=len, default=None)
            if key is None:
                return None
            text, path = members[key], path[len(key) + 1 :]
            if text == "null":
                break
            parts = _split(text) if path and text.startswith("{") else []
        return text


def _loosely(text: str) -> Any:
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return text


def _split(text: str) -> list[str]:
    """The items of an array or the members of an object."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        raise BrokenPage
    parts, depth, start = [], 0, 1
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0 or (depth == 1 and token[0] == ","):
            parts.append(text[start : token.start()].strip())
            start = token.end()
        if depth == 0:
            break
    if depth or start != len(text):
        raise BrokenPage
    return list(filter(None, parts))


def _members(parts: list[str]) -> dict[str, str]:
    try:
        return {json.loads(match[1]): match[2] for part in parts if (match := _MEMBER.fullmatch(part))}
    except ValueError:
        raise BrokenPage from None


def _one_line(record: str) -> str:
    if "\n" not in record and "\r" not in record:
        return record
    return _BREAKS.sub(lambda match: (match[1] or " ").replace("\n", r"\n").replace("\r", r"\r"), record)
