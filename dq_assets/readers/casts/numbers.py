"""Integers, numbers and decimals."""

import re

from dq_assets.contract.model import Column
from dq_assets.readers import numerals
from dq_assets.readers.numerals import Numerals
from dq_assets.readers.spelling import bind


def canonical(column: Column, mark: str | None) -> str:
    """A pattern for what DuckDB's cast reads without rounding or overflowing to infinity."""
    if column.kind == "integer" or mark == "," or (column.kind == "decimal" and not _scale(column)):
        return "-?[0-9]{1,38}"
    if column.kind == "decimal":
        return rf"-?[0-9]{{1,38}}(?:\.[0-9]{{1,{_scale(column)}}})?"
    return r"-?[0-9]{1,38}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?"


def value(marks: Numerals, position: int, text: str, column: Column) -> str:
    number = marks.plain(position, text, whole=column.kind == "integer")
    if column.kind == "number":
        return bind("number", f"TRY_CAST({number} AS DOUBLE)", "CASE WHEN isfinite(number) THEN number END")
    return numerals.exact(number, column.sql_type, _scale(column))


def advice(marks: Numerals, position: int, column: Column, unread: list[str]) -> str:
    if marks.ambiguous(position, whole=column.kind == "integer"):
        return (
            "A value such as 1,234 or 1.234 could be a thousand or a little over one:"
            ' set `delivery.decimal` to "." or ",".'
        )
    if marks.contrary(position):
        return "Some use another decimal mark than the rest of the file, or than `delivery.decimal` says."
    if any(re.search(r"[0-9].*[%$€£¥]|[$€£¥].*[0-9]", text[:100]) for text in unread):
        return "A number is read without a currency sign or `%`."
    if column.kind == "decimal" and any(re.fullmatch(r"[-+0-9.,eE]+", text) for text in unread):
        return f"A {column.type} is never rounded or cut, and takes {_scale(column)} digits after the decimal mark."
    return ""


def _scale(column: Column) -> int:
    return column.digits[1]
