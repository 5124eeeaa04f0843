"""Editing a workbook's XML as text. A parser would write it back with other prefixes, which Excel refuses."""

import html
import re
from collections.abc import Callable
from functools import cache

_ATTRIBUTES = r"""(?:\s+[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'))*\s*"""
ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*("[^"]*"|'[^']*')""")


@cache
def element(names: str) -> re.Pattern[str]:
    """A pattern for elements with one of these `|`-separated names, which must not be nested in each other."""
    start = rf"<(?P<tag>(?P<prefix>(?:[\w.-]+:)?)(?:{names}))(?P<attributes>{_ATTRIBUTES})"
    return re.compile(rf"(?s){start}(?:/>|>(?P<inner>.*?)</(?P=tag)\s*>)")


def attribute(found: re.Match[str], name: str) -> str | None:
    """By its name without a prefix."""
    pairs = ATTRIBUTE.findall(found["attributes"])
    return next((html.unescape(value[1:-1]) for key, value in pairs if key.rpartition(":")[2] == name), None)


def rebuilt(found: re.Match[str], inner: str, **attributes: str | None) -> str:
    """The element with other content. An attribute that is given as None is left out."""
    pairs = dict(ATTRIBUTE.findall(found["attributes"])) | {
        k: v and f'"{html.escape(v)}"' for k, v in attributes.items()
    }
    start = found["tag"] + "".join(f" {key}={value}" for key, value in pairs.items() if value)
    return f"<{start}>{inner}</{found['tag']}>" if inner else f"<{start}/>"


def without(xml: str, names: str, goes: Callable[[re.Match[str]], object] = bool) -> str:
    return element(names).sub(lambda found: "" if goes(found) else found[0], xml)


def text_of(xml: str | None) -> str:
    """Its text without the tags, so that a value which is formatted in several runs is whole."""
    text = re.sub(r"(?s)<!\[CDATA\[(.*?)\]\]>|<[^>]*>", lambda found: html.escape(found[1] or ""), xml or "")
    return re.sub("_x([0-9A-F]{4})_", lambda code: chr(int(code[1], 16)), html.unescape(text))
