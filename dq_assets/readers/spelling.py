"""Small pieces of SQL for reading delivered text."""

import re
from typing import TypeVar

from dq_assets.engines import sql

T = TypeVar("T")

BLANKS = " \t\r\n\v\f\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"
# Plain text with nothing to trim.
TIGHT = "[!-~](?:[ -~]*[!-~])?"
# East Asian keyboards type digits and their signs in full width.
_ASCII_DIGITS = "0123456789+,-./:"
_WIDE_DIGITS = "".join(chr(ord(sign) + 0xFEE0) for sign in _ASCII_DIGITS)
# What a spreadsheet shows for a formula that failed, in English and in the commonest other languages.
SHEET_ERRORS = [
    *["#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!", "#FIELD!"],
    *["#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA"],
    *["#NV", "#BEZUG!", "#WERT!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/B", "#VERW!", "#WAARDE!", "#NAAM?"],
    *["#N/D", "#RIF!", "#VALORE!", "#VALOR!", "#NOME?", "#¡REF!", "#¡DIV/0!", "#¡VALOR!", "#¡NUM!", "#¿NOMBRE?"],
]
# A file's usual spelling prevails over a few stray values, which then fail.
MAJORITY = 0.9


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {sql.text(pattern)})"


def is_tight(text: str) -> str:
    """A cheap condition for a text that has nothing to trim."""
    return f"({starts_visibly(text)} AND {starts_visibly(f'({text})[-1]')})"


def starts_visibly(text: str) -> str:
    """A cheap condition that nearly every string meets, and no blank one."""
    return f"({text} >= '!' AND {text} < chr(127))"


def bind(name: str, value: str, body: str) -> str:
    """`body`, in which `name` is `value`. DuckDB would compute a repeated expression again in each CASE branch."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def cell_text(cell: str, null_values: list[str], as_written: bool = False) -> str:
    """A cell, trimmed; NULL if it is blank or means null. Its digits are ASCII's, unless it is wanted `as_written`."""
    nulls = sql.texts(["", *(value.strip(BLANKS) for value in null_values)])
    trimmed = f"trim({cell}, {sql.text(BLANKS)})"
    plain = trimmed if as_written else f"translate({trimmed}, '{_WIDE_DIGITS}', '{_ASCII_DIGITS}')"
    # Trimming costs several times as much as seeing that there is nothing to trim.
    tight = (is_tight(cell) if as_written else matches(cell, TIGHT)) + (
        f" AND {cell} NOT IN ({nulls})" if null_values else ""
    )
    return f"CASE WHEN {tight} THEN {cell} WHEN {trimmed} NOT IN ({nulls}) THEN {plain} END"


def by_file(expressions: dict[str, str], otherwise: str) -> str:
    """Each file's own expression. Where all have the same, `_file` is not consulted."""
    files: dict[str, list[str]] = {}
    for file, expression in expressions.items():
        files.setdefault(expression, []).append(file)
    if len(files) <= 1:
        return next(iter(files), otherwise)
    cases = (f"WHEN _file IN ({sql.texts(names)}) THEN {expression}" for expression, names in files.items())
    return f"CASE {' '.join(cases)} ELSE {otherwise} END"


def outline(text: str) -> str:
    """How a value is built: `a` for each run of letters and `9` for each run of digits, so `INV-0042` is `a-9`."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", text.strip()[:200]))


def prevailing(votes: dict[T, int]) -> T | None:
    total = sum(votes.values())
    return next((choice for choice, count in votes.items() if count and count >= MAJORITY * total), None)
