"""A workbook's cell as text: what the sheet shows, short of rounding a value away."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from python_calamine import CellError

from dq_assets.contract.model import Column
from dq_assets.readers.number_formats import FIXED_POINT, section, spell, spells_a_code
from dq_assets.readers.typed import NOTHING, NUMBER, ROUNDED, SPELLED, TIME

# A spreadsheet keeps so many digits of a number, and turns the later ones into zeros.
KEPT_DIGITS = 15
# Rates and coins have up to so many decimal places.
TYPED_PLACES = 9
# A larger difference would show in an amount of four decimal places, so it is never noise.
MOST_NOISE = 5e-5
ANY_TEXT = Column()


@dataclass(frozen=True)
class Formatted:
    """A number whose cell has a format that matters, such as `00000` or `0.00`."""

    value: float
    code: str


class Formula(str):
    """A formula that no spreadsheet has calculated. Libraries also write any text that starts with `=` as one."""

    __slots__ = ()

    @property
    def reads_cells(self) -> bool:
        """Whether it is surely meant as a formula. One that is copied from the cell above has no text of its own."""
        return self == "=" or bool(re.search(r"\b[A-Z]{1,3}\$?[0-9]+\b|[A-Z]\(", self))


def cell(value: object, column: Column = ANY_TEXT) -> tuple[str, str]:
    """Its text for that column, and its letter in `_typed`."""
    if isinstance(value, str):
        return value, SPELLED if value else NOTHING
    if isinstance(value, bool):
        return "true" if value else "false", SPELLED
    if isinstance(value, float | int):
        return _number(float(value), column)
    if isinstance(value, Formatted):
        return _formatted(value, column)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat(), TIME if isinstance(value, date) else SPELLED
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value.days < 0)}{hours}{str(rest)[1:]}", SPELLED
    return value.value if isinstance(value, CellError) else str(value), SPELLED


def _number(value: float, column: Column) -> tuple[str, str]:
    if abs(value) >= 10**KEPT_DIGITS:
        if abs(value) < 2**53 and value.is_integer():
            # A sixteenth digit other than zero shows that no spreadsheet has cut the number.
            return str(int(value)), NUMBER if value % 10 else ROUNDED
        return repr(value), ROUNDED
    value = _without_noise(value, column)
    if value.is_integer():
        return str(int(value)), NUMBER
    # A library may write an amount whose cents are its sixteenth digit.
    whole = column.kind == "number" or (abs(value) >= 10 ** (KEPT_DIGITS - 2) and round(value, 2) == value)
    return repr(value) if whole else f"{value:.{KEPT_DIGITS}g}", NUMBER


def _without_noise(value: float, column: Column) -> float:
    """Binary arithmetic makes 1250.10 - 1200 into 50.09999999999991, which a sheet shows as 50.1.

    Noise is a run of zeros or nines, and then more digits or decimal places than anyone types.
    """
    if value.is_integer() or _digits(value) < KEPT_DIGITS - 1:
        return value
    if column.kind in ("integer", "decimal"):
        # The difference of two large numbers has its noise further forward, and the column's scale says where.
        scale = column.digits[1]
        if abs(round(value, scale) - value) < min(1e-6, 10 ** -(scale + 4)):
            return round(value, scale)
    if _digits(value) <= KEPT_DIGITS and round(value, TYPED_PLACES) == value:
        return value
    for kept in range(11, KEPT_DIGITS + 1):
        if _digits(shown := float(f"{value:.{kept}g}")) <= kept - 4 and abs(shown - value) < MOST_NOISE:
            return shown
    return value


def _digits(value: float) -> int:
    return len(repr(value).partition("e")[0].replace(".", "").strip("-0"))


def _formatted(number: Formatted, column: Column) -> tuple[str, str]:
    text, kind = _number(number.value, column)
    if column.numeric or column.kind == "boolean" or kind == ROUNDED:
        return text, kind
    code = section(number.code, number.value)
    if re.fullmatch(FIXED_POINT, code):
        shown = f"{float(text):0{len(code)}.{len(code.partition('.')[2])}f}"
        return shown if float(shown) == float(text) else text, NUMBER
    return (spell(text, code), SPELLED) if text.isdigit() and spells_a_code(code) else (text, kind)
