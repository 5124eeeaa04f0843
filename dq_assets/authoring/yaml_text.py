"""YAML on one line, as people write contracts. A producer's text stays text in values, keys and comments."""

import re
from typing import Any

# Words that some YAML reader would not take for text.
_SPECIAL = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(k)}: {flow(item)}" for k, item in value.items() if item is not None) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{value:.15g}"
    text = str(value)
    if re.fullmatch(r"[^\W\d][\w.-]*( [\w.-]+)*", text) and text.lower() not in _SPECIAL:
        return text
    return '"' + "".join(map(_escaped, text)) + '"'


def comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _escaped(character: str) -> str:
    if character.isprintable() and character not in '"\\':
        return character
    return {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n"}.get(character) or f"\\U{ord(character):08x}"
