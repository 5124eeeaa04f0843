"""Integers, numbers and decimals."""

import re

from dq_assets.contract.model import Column
from dq_assets.readers import currencies, numerals
from dq_assets.readers.casts.strings import LOST_DIGITS, SHORTENED
from dq_assets.readers.numerals import Numerals
from dq_assets.readers.spelling import bind, matches
from dq_assets.readers.typed import NUMBER, NUMBERS, ROUNDED, Cells

# A whole number that a double might not hold. Such a number is usually an id.
LONG_INTEGER = r"[+-]?0*[1-9][0-9]{15,}(?:\.0*)?"
_TWO_MINUSES = r"\D*[-−(]\D*(?:[-−(]\D*[0-9].*|[0-9][0-9., ]*\D*[-−]\D*)"
# As pandas and DuckDB write them.
_DURATION = r"-?[0-9]+ days?(?: [-+]?[0-9]+:[0-9]{2}:[0-9.]+)?"


def canonical(cells: Cells, column: Column, mark: str | None) -> str:
    """A condition for what DuckDB's cast reads without rounding or overflowing to infinity."""
    pointed = matches(cells.text, pattern(column, "."))
    by_mark = cells.pick(NUMBERS, pointed, matches(cells.text, pattern(column, mark)))
    return cells.pick(ROUNDED, pointed if column.kind == "number" else f"{cells.text} IS NULL", by_mark)


def pattern(column: Column, mark: str | None) -> str:
    whole = "-?[0-9]{1,15}" if column.kind == "number" else "-?[0-9]{1,38}"
    if mark == ",":
        return whole
    if column.kind == "number":
        return rf"{whole}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{{1,2}})?"
    # pandas writes whole numbers so once one of them is missing.
    return rf"{whole}(?:\.[0-9]{{1,{_scale(column)}}})?" if _scale(column) else rf"{whole}|-?[0-9]{{1,15}}\.0"


def value(marks: Numerals, cells: Cells, text: str, column: Column) -> str:
    number = marks.plain(cells.position, text, whole=column.kind == "integer")
    if column.kind == "number":
        changed = f"CASE WHEN {matches('digits', LONG_INTEGER)} THEN {_changed('digits', 'number')} ELSE false END"
        sound = "isfinite(number) AND " + cells.pick(ROUNDED, "true", f"NOT ({changed})")
        double = bind("number", "TRY_CAST(digits AS DOUBLE)", f"CASE WHEN {sound} THEN number END")
        return bind("digits", number, double)
    typed, spelled = (numerals.exact(number, column.sql_type, _scale(column), is_typed) for is_typed in (True, False))
    return cells.pick(ROUNDED, f"NULL::{column.sql_type}", cells.pick(NUMBER, typed, spelled))


def _changed(digits: str, double: str) -> str:
    """A condition for a long whole number that `double` does not hold.

    Beyond 64 bits, a double's shortest digits with zeros after them count as that double: JavaScript writes it so.
    """
    whole = f"regexp_extract({digits}, '[1-9][0-9]*')"
    shortest = f"replace(regexp_extract({double}::VARCHAR, '[0-9.]+'), '.', '')"
    padded = f"length({whole}) > 19 AND rtrim({whole}, '0') = rtrim({shortest}, '0')"
    return f"{whole} <> printf('%.0f', abs({double})) AND NOT ({padded})"


def advice(marks: Numerals, cells: Cells, column: Column, unread: list[str]) -> str:
    if words := currencies.advice(column.currency, unread):
        return words
    if any(re.fullmatch(_DURATION, text) for text in unread):
        return (
            "That is a duration, and a number would not say whether it counts days, seconds or less."
            " Make the column a `string`, or ask for a number in one unit."
        )
    if marks.ambiguous(cells.position, whole=column.kind == "integer"):
        return (
            "A value such as 1,234 or 1.234 could be a thousand or a little over one:"
            ' set `delivery.decimal` to "." or ",".'
        )
    if marks.contrary(cells.position):
        return "Some use another decimal mark than the rest of the file, or than `delivery.decimal` says."
    if any(re.search(r"[0-9].*%", text[:100]) for text in unread):
        return "A number is read without `%`."
    if any(re.fullmatch(r"\([0-9]+\)", text) for text in unread):
        return "A whole number in brackets could be negative, or a footnote. If it is money, set `currency`."
    if any(re.fullmatch(r"[0-9][0-9., ]*\+", text) for text in unread):
        return (
            "A number with a plus after it could mean that many or more. If it does, make the column a string."
            " If the plus is an amount's sign, set `currency`."
        )
    if any(re.fullmatch(_TWO_MINUSES, text[:100]) for text in unread):
        return "A number with two minus signs, or with one and brackets, could be negative or positive."
    if column.kind == "number":
        if any(re.fullmatch(LONG_INTEGER, re.sub("[, ']", "", text)) for text in unread):
            return (
                "A `number` keeps about 15 digits, so it would change a longer whole number."
                " Make the column an `integer`, a `decimal` or a `string`."
            )
    elif cells.has(ROUNDED) or any(re.fullmatch(SHORTENED, text.lstrip("-")) for text in unread):
        return LOST_DIGITS
    if column.kind == "decimal" and any(
        re.fullmatch(r"[-+(]?[0-9.,]+(?:[eE][-+]?[0-9]+|[-)])?", text) for text in unread
    ):
        return f"A {column.type} is never rounded or cut, and takes {_scale(column)} digits after the decimal mark."
    return ""


def _scale(column: Column) -> int:
    return column.digits[1]
