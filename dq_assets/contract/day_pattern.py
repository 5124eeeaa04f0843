"""Paths with a day in them, such as `daily/{day:%m-%d-%Y}.csv`: from a day to the path, and back."""

import re
from datetime import date, datetime
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple

from dq_assets.variables import VARIABLE

_DAY = re.compile(r"(?<!\$)\{day(?::([^{}]+))?\}")
_DIRECTIVES = {"Y": r"\d{4}", "y": r"\d\d", "m": r"\d\d", "d": r"\d\d", "j": r"\d{3}", "-m": r"\d\d?", "-d": r"\d\d?"}
_DIRECTIVES |= dict.fromkeys("bBaA", "[A-Za-z]+")
_GLOBS = {name: "[0-9]" * digits for name, digits in {"Y": 4, "y": 2, "m": 2, "d": 2, "j": 3}.items()}
_GLOBS |= dict.fromkeys(["-m", "-d"], "[0-9]*") | dict.fromkeys("bBaA", "[A-Za-z]*")
_DIRECTIVE = re.compile(r"%(-?.)")


class Step(NamedTuple):
    """One folder or file name of a pattern."""

    glob: str
    # Whether it spells a part of the day.
    dated: bool


def fill_day(text: str, day: date | None) -> str:
    """For a URL or a member, where `{day}` is optional and `${day}` would be a variable. An unknown day is `*`."""
    return _DAY.sub(lambda match: day.strftime(match[1] or "%Y-%m-%d") if day else "*", text)


class DayPattern:
    def __init__(self, pattern: str) -> None:
        # Literal text and date formats alternate.
        parts = _DAY.split(pattern)
        self._literals: list[str] = parts[::2]
        self._formats: list[str] = [part or "%Y-%m-%d" for part in parts[1::2]]
        if not self._formats or re.search("[{}]", VARIABLE.sub("", "".join(self._literals))):
            raise ValueError("The path needs `{day}`, or a spelling such as `{day:%m-%d-%Y}`, and no other braces.")
        self._directives = _DIRECTIVE.findall("".join(self._formats))
        if unknown := set(self._directives) - set(_DIRECTIVES):
            raise ValueError(f"`%{min(unknown)}` cannot spell a day. Use %Y, %y, %m, %d, %j, %b, %B, %a or %A.")
        days = [_DIRECTIVE.sub(lambda m: f"({_DIRECTIVES[m[1]]})", _escape(spelling)) for spelling in self._formats]
        *before, after = self._literals
        self._regex, self._folder_regex = (
            re.compile(self._join([*map(_wildcards, before), _wildcards(end)], days) + "(?:/.*)?", re.DOTALL)
            for end in (after, after.partition("/")[0])
        )
        self._anywhere = re.compile(rf"(?<!\d)(?={'.*?'.join(dict.fromkeys(days))})")
        self._distinct = _DIRECTIVE.findall("".join(dict.fromkeys(self._formats)))
        probe = date(2026, 11, 23)
        if self._parse([probe.strftime(f"%{directive}") for directive in self._directives]) != probe:
            raise ValueError("The path must spell the year, the month and the day.")

    @staticmethod
    def _join(literals: list[str], days: list[str]) -> str:
        return "".join(literal + day for literal, day in zip(literals, [*days, ""], strict=True))

    def on(self, day: date) -> str:
        """The day's path, which may still hold wildcards."""
        return self._join(self._literals, [day.strftime(spelling) for spelling in self._formats])

    def steps(self, day: date | None = None) -> list[Step]:
        """The path cut at its slashes, for one day or for any day."""

        def spelled(directive: re.Match[str]) -> str:
            return "\0" + (day.strftime(directive[0]) if day else _GLOBS[directive[1]])

        marked = self._join(self._literals, [_DIRECTIVE.sub(spelled, spelling) for spelling in self._formats])
        return [Step(part.replace("\0", ""), dated="\0" in part) for part in marked.split("/")]

    def day_of(self, path: str) -> date | None:
        match = self._regex.fullmatch(path)
        return self._parse(list(match.groups())) if match else None

    # One run looks for new, waiting and overdue days, and each search goes through years of names.
    @lru_cache(maxsize=50_000)  # noqa: B019
    def day_around(self, path: str) -> date | None:
        """The day of a path that matches, or else of the day's folder that the path is in."""
        match = self._regex.fullmatch(path) or self._folder_regex.fullmatch(path)
        return self._parse(list(match.groups())) if match else None

    def day_in(self, text: str) -> date | None:
        """The first day that is spelled anywhere in the text as the pattern spells it."""
        days = (self._parse(list(match.groups()), self._distinct) for match in self._anywhere.finditer(text))
        return next((day for day in days if day and 1970 <= day.year < 2100), None)

    def _parse(self, values: list[str], directives: list[str] | None = None) -> date | None:
        directives = directives or self._directives
        if directives == ["Y", "m", "d"]:
            # The usual spelling is read ten times sooner so, which counts for years of files.
            try:
                return date(*map(int, values))
            except ValueError:
                return None
        spelled: dict[str, str] = {}
        for directive, value in zip(directives, values, strict=True):
            # A path that spells two different days, where the pattern has one day twice, is neither's.
            if spelled.setdefault(directive.lstrip("-"), value).lstrip("0") != value.lstrip("0"):
                return None
        try:
            return datetime.strptime(" ".join(spelled.values()), " ".join(f"%{key}" for key in spelled)).date()
        except ValueError:
            return None


def _escape(spelling: str) -> str:
    return re.escape(spelling).replace(r"%\-", "%-")


def _wildcards(literal: str) -> str:
    """A glob as a regular expression."""
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?", "?": "[^/]"}
    tokens = re.findall(r"\*\*/?|\[[^\]/]+\]|.", literal)
    return "".join(meanings.get(token) or (_one_of(token) if len(token) > 1 else re.escape(token)) for token in tokens)


def _one_of(characters: str) -> str:
    """For a class such as `[0-9]`. `translate` ends with an anchor of two characters."""
    return f"(?!/){translate(characters)[:-2]}"
