"""Types, patterns and date formats, as ODCS spells them and as a contract does."""

import re

LOGICAL_TYPES = {
    "string": "string",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "datetime",
    "object": "json",
    "array": "json",
    "map": "json",
    "vector": "json",
    "time": "string",
}
_PHYSICAL_TYPES = {
    r"(tiny|small|big)?(int(eger|\d+)?|serial)|long": "integer",
    r"(float|double|real|numeric|decimal|number).*": "number",
    r"bool(ean)?": "boolean",
    r"(timestamp|datetime).*": "datetime",
    r"date": "date",
    r"jsonb?": "json",
}
_JAVA_LETTERS = {"yyyy": "%Y", "uuuu": "%Y", "YYYY": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_LETTERS |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S"}
_JAVA_LETTERS |= {"SSS": "%g", "SSSSSS": "%f", "a": "%p", "EEE": "%a", "EEEE": "%A", "T": "T"}
_JAVA_LETTERS |= dict.fromkeys(["Z", "X", "XX", "XXX"], "%z")


def column_type(logical: str | None, physical: str | None) -> str:
    """The physical type refines the logical one: ODCS has no decimals, and before 3.1 it had no timestamps."""
    physical = (physical or "").strip().lower()
    stored = next((kind for pattern, kind in _PHYSICAL_TYPES.items() if re.fullmatch(pattern, physical)), "string")
    kind = LOGICAL_TYPES[logical] if logical else stored
    digits = re.fullmatch(r"(?:decimal|numeric|number) ?\( *(\d+) *(?:, *(\d+) *)?\)", physical)
    if kind == "number" and digits and int(digits[1]) <= 38:
        return f"decimal({digits[1]},{digits[2] or 0})"
    return stored if (kind, stored) in (("date", "datetime"), ("number", "integer")) else kind


def anchored(pattern: str) -> str:
    """A contract's pattern matches the whole value; the standard's may match anywhere in it."""
    return f"^(?:{pattern})$"


def whole_value(pattern: str) -> str:
    """The reverse of `anchored`, for any of the standard's patterns."""
    # Escapes and classes hide their brackets, and then each group hides its alternatives.
    outline = re.sub(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]", "x", pattern)
    while "(" in outline and (reduced := re.sub(r"\([^()]*\)", "G", outline)) != outline:
        outline = reduced
    if outline == "^G$" and pattern.startswith("^(?:"):
        return pattern[4:-2]
    if outline.startswith("^") and outline.endswith("$") and "|" not in outline:
        return pattern
    return f"(?s:.*)(?:{pattern})(?s:.*)"


def strptime_format(java: str) -> str | None:
    """A format of Java's DateTimeFormatter, or None if it has letters that strptime lacks."""
    pieces = []
    for token in re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", java):
        if token[2] and token[0] not in _JAVA_LETTERS:
            return None
        pieces.append(_JAVA_LETTERS[token[0]] if token[2] else (token[1] or token[0]).replace("%", "%%"))
    return "".join(pieces)
