"""Amounts whose currency, or whose side of the account, is in nothing but their cells' formats.

A column whose cells agree is read as its numbers. Any other cell is read with its marks, as a CSV file would have it.
"""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import filterfalse

from dq_assets.contract.model import Column
from dq_assets.readers import currencies
from dq_assets.readers.number_formats import LOCAL_SIGNS, MINUS, UNITS, Marks, marks
from dq_assets.readers.sheet_cells import Formatted, cell
from dq_assets.readers.sheets import Sheet
from dq_assets.readers.totals import LABEL

_CODE = "[A-Z]{3}"
_SIDE_WORDS = {"Dr": ("D", "DR", "DB", "DEBIT"), "Cr": ("C", "CR", "CREDIT"), MINUS: ("-",)}


@dataclass
class _Amounts:
    """One column of the contract, and what its cells show."""

    name: str
    column: Column
    # The marks that its cells show, each with whether the number is above zero.
    seen: set[tuple[Marks, bool]] = field(default_factory=set)
    # Some format calls its number a debit, or a credit, whatever its sign.
    fixed_side: bool = False
    # The columns of text that have so far said what each format does: its currency, and its side.
    currency_in: list[int] = field(default_factory=list)
    side_in: list[int] = field(default_factory=list)

    def add(self, value: float, code: str, row: list[object]) -> None:
        if not value:
            return
        own = marks(code, 1 if value > 0 else -1)
        self.seen.add((own, value > 0))
        self.fixed_side |= bool(own.side) and (own.side == MINUS or marks(code, 1).side == marks(code, -1).side)
        if own.currency and self.currency_in:
            self.currency_in = [at for at in self.currency_in if _names_currency(_text(row, at), own.currency)]
        if own.side and self.side_in:
            self.side_in = [at for at in self.side_in if _text(row, at).rstrip(".") in _SIDE_WORDS[own.side]]

    @property
    def signs(self) -> list[str]:
        return sorted({own.currency for own, _ in self.seen} - {""})

    @property
    def mixes_currencies(self) -> bool:
        return not self.column.currency and not self.currency_in and _differ(self.signs)

    @property
    def mixes_sides(self) -> bool:
        above, below = ({own.side for own, positive in self.seen if positive == wanted} for wanted in (True, False))
        mixed = len(above - {""}) > 1 or len(below - {""}) > 1 or (self.fixed_side and len(above) > 1)
        return mixed and not self.side_in


@dataclass(frozen=True)
class Money:
    """How a sheet's amounts are to be read."""

    # The sheet, whose cells have the formats that matter.
    sheet: Sheet
    # By place in the sheet's rows: each column in which some marks are kept, and whether all its currencies and all
    # its sides are.
    kept: dict[int, tuple[Column, bool, bool]] = field(default_factory=dict)
    hold: str | None = None

    def shown(self, row: list[object]) -> list[object]:
        """The row, with text in the place of each number that must not lose its marks."""
        row = [*row]
        for at, (column, all_currencies, all_sides) in self.kept.items():
            if at < len(row) and isinstance(number := row[at], Formatted) and number.value:
                own = marks(number.code, 1 if number.value > 0 else -1)
                if (own.currency and (all_currencies or not _fits(own.currency, column))) or (own.side and all_sides):
                    row[at] = _with_marks(cell(number.value, column)[0], own)
        return row


def read_money(
    sheet: Sheet, columns: dict[int, tuple[str, Column]], rows_of: Callable[[Sheet], Iterable[list[object]]]
) -> Money:
    """`columns` are the contract's, by place in the sheet's rows. `rows_of` gives the rows below the header."""
    book, title = sheet.book, sheet.cells.name
    marked = {style: code for style, code in book.codes.items() if {marks(code, 1), marks(code, -1)} != {Marks()}}
    wanted = {at: column for at, (_, column) in columns.items() if column.numeric or column.kind == "string"}
    # Nearly every workbook stops at one of these two tests, and has no cell's format looked up.
    if not any(_may_matter(marked.values(), column) for column in wanted.values()):
        return Money(sheet)
    used = book.formats_by_column(title, marked)
    texts = [at for at, column in wanted.items() if column.kind == "string"]
    amounts = {
        at: _Amounts(*columns[at], currency_in=texts, side_in=texts)
        for at, column in wanted.items()
        if _may_matter(used.get(at + sheet.left, set()) | used.get(None, set()), column)
    }
    if not amounts:
        return Money(sheet)
    formatted = Sheet(replace(book, formats=book.formats | marked), sheet.cells, amended=True)
    for row in filterfalse(_is_total, rows_of(formatted)):
        for at, own in amounts.items():
            if isinstance(value := row[at] if at < len(row) else "", Formatted):
                own.add(value.value, value.code, row)
            elif isinstance(value, float | int):
                own.add(value, "General", row)
    kept = {
        at: (own.column, own.mixes_currencies, own.mixes_sides)
        for at, own in amounts.items()
        if own.mixes_currencies or own.mixes_sides or not all(_fits(sign, own.column) for sign in own.signs)
    }
    holds = (_why_held(own) for own in amounts.values() if own.column.numeric)
    return Money(formatted if kept else sheet, kept, next(filter(None, holds), None))


def _why_held(amounts: _Amounts) -> str | None:
    if amounts.mixes_currencies and UNITS.issuperset(amounts.signs):
        return (
            f"has numbers in several units in `{amounts.name}`, which only the cells' formats tell apart. Ask for one"
            " unit, or for the unit in a column of its own, and add that to `columns`."
        )
    if amounts.mixes_currencies:
        signs = "" if amounts.column.sensitive else f" ({', '.join(amounts.signs[:5])})"
        return (
            f"has amounts in several currencies{signs} in `{amounts.name}`, which only the cells' formats tell apart."
            " Ask for the currency in a column of its own, and add that to `columns`. To take one currency and fail"
            " the other rows, set the column's `currency`."
        )
    if amounts.mixes_sides:
        return (
            f"has debits and credits in `{amounts.name}` that only the cells' formats tell apart, as with 100.00 Dr and"
            " 100.00 Cr. Ask for signed amounts, or for Dr and Cr in a column of their own, and add that to `columns`."
        )
    return None


def _may_matter(codes: Collection[str], column: Column) -> bool:
    found = {marks(code, sign) for code in codes for sign in (1, -1)}
    signs = {own.currency for own in found} - {""}
    foreign = not all(_fits(sign, column) for sign in signs) if column.currency else _differ(signs)
    return foreign or any(own.side for own in found)


def _differ(signs: Iterable[str]) -> bool:
    """Whether they may be several currencies. Beside another dollar, a bare `$` is the American one."""
    named = ("USD" if sign == "$" else LOCAL_SIGNS.get(sign, sign) for sign in signs)
    return len({tuple(currencies.spellings(sign)) for sign in named}) > 1


def _fits(sign: str, column: Column) -> bool:
    return column.currency is None or sign in UNITS or _is_sign_of(sign, column.currency)


def _is_sign_of(sign: str, currency: str) -> bool:
    allowed = [spelling.upper() for spelling in currencies.spellings(currency)]
    if sign.upper() in allowed or LOCAL_SIGNS.get(sign) in allowed:
        return True
    # A code whose signs are not listed, such as ARS, takes any that is not surely another currency's.
    owned = sign in LOCAL_SIGNS or any(re.fullmatch(_CODE, spelling) for spelling in currencies.spellings(sign))
    return len(allowed) == 1 and bool(re.fullmatch(_CODE, currency)) and not owned


def _text(row: list[object], at: int) -> str:
    return value.strip().upper() if at < len(row) and isinstance(value := row[at], str) else ""


@lru_cache(maxsize=256)
def _names_currency(text: str, sign: str) -> bool:
    return text == sign.upper() or (currencies.beside(f"1 {text}") == text and _is_sign_of(sign, text))


def _is_total(row: list[object]) -> bool:
    return "" in row and any(isinstance(value, str) and LABEL.fullmatch(value) for value in row)


def _with_marks(number: str, own: Marks) -> str:
    """As `€20`, `JPY 30`, `5 kg` or `100 Dr`."""
    text = f"{own.currency}{' ' * own.currency[-1:].isalpha()}{number}"
    text = f"{number} {own.currency}" if own.currency in UNITS else text
    return MINUS + text if own.side == MINUS else f"{text} {own.side}".rstrip()
