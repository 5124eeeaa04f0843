"""Amounts whose currency, or whose side of the account, is in nothing but their cells' formats.

A column whose cells agree is read as its numbers. Any other cell is read with its marks, as a CSV file would have it.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse

from dq_assets.contract.model import Column
from dq_assets.readers import currencies
from dq_assets.readers.number_formats import LOCAL_SIGNS, MINUS, SHARED_SIGNS, UNITS, Marks, marks, plain_sign
from dq_assets.readers.sheet_cells import Formatted, cell
from dq_assets.readers.sheets import Sheet
from dq_assets.readers.totals import LABEL

_CODE = "[A-Z]{3}"
_SIDE_WORDS = {"Dr": ("D", "DR", "DB", "DEBIT"), "Cr": ("C", "CR", "CREDIT"), MINUS: ("-",)}
_BLANKS = {"", "-", "N/A", "NA", "NULL"}
_SAME_UNITS = {"lbs": "lb", "L": "l"}
# Words for currencies and units, and the units' codes in trade documents. Each may have an S after it.
_NAMED = (
    "USD,CAD,AUD,NZD,SGD,HKD,TWD,$=DOLLAR MXN,ARS,CLP,COP,PHP,$=PESO EUR=EURO GBP=POUND,STERLING JPY,¥=YEN"
    " CNY,¥=YUAN,RENMINBI,RMB SEK,NOK,DKK,ISK,kr=KRONA,KRONE,KRONOR,KRONER CHF=FRANC INR,PKR,Rs=RUPEE BRL=REAL KRW=WON"
    " RUB=RUBLE,ROUBLE TRY=LIRA ILS=SHEKEL PLN=ZLOTY CZK=KORUNA HUF=FORINT THB=BAHT ZAR,R=RAND mg=MGM,MILLIGRAM"
    " g=GRM,GRAM kg=KG,KGM,KILO,KILOGRAM t=TNE,TON,TONNE oz=ONZ,OUNCE lb=LBR,POUND mm=MMT,MILLIMETRE,MILLIMETER"
    " cm=CMT,CENTIMETRE,CENTIMETER m=MTR,METRE,METER km=KMT,KILOMETRE,KILOMETER ft=FOT,FOOT,FEET mi=SMI,MILE"
    " ml=MLT,MILLILITRE,MILLILITER l=LTR,LITRE,LITER gal=GLL,GLI,GALLON min=MINUTE h=HUR,HR,HOUR"
    " pcs=PCE,H87,C62,EA,EACH,PC,PIECE boxes=BX,BOX cases=CS,CASE pallets=PF,PALLET"
)
_NAMES = [(meant.split(","), words.split(",")) for meant, words in (pair.split("=") for pair in _NAMED.split())]
# A column of currencies has no more values than this, nor more than a few for each sign unless it names them.
MOST_VALUES, VALUES_PER_SIGN = 500, 3


@dataclass
class _Labels:
    """A column of text that may say which currency, or unit, each amount is in."""

    name: str
    # Each of its values, with the marks of the amounts beside it. A blank is the empty text.
    beside: dict[str, set[Marks]] = field(default_factory=dict)
    rows: Counter[str] = field(default_factory=Counter)

    def add(self, text: str, own: Marks) -> None:
        if len(self.beside) <= MOST_VALUES:
            text = "" if text in _BLANKS else text
            self.beside.setdefault(text, set()).add(own)
            self.rows[text] += 1

    @cached_property
    def tells_apart(self) -> bool:
        """Whether it does so in the rows that it fills."""
        filled = {text: found for text, found in self.beside.items() if text}
        if not filled or len(self.beside) > MOST_VALUES:
            return False
        for text, found in filled.items():
            states = all(_states(text, own.currency) for own in found)
            if (_is_mark(text) and not states) or (_differ(found) and not (states and re.fullmatch(_CODE, text))):
                return False
        if all(_states(text, own.currency) or _names(text, own) for text, found in filled.items() for own in found):
            return True
        # Words that are not known must recur, and be there for every sign. Names and remarks fit by chance.
        signs, rows = {_meaning(own) for found in filled.values() for own in found}, self.rows.total() - self.rows[""]
        few = len(filled) <= min(VALUES_PER_SIGN * len(signs), rows / 2)
        return few and rows > self.rows[""] and signs >= {*map(_meaning, self.beside.get("", ()))}

    @property
    def explains(self) -> bool:
        return self.tells_apart and not _differ(self.beside.get("", ()))


@dataclass
class _Amounts:
    """One column of the contract, and what its cells show."""

    name: str
    column: Column
    # The marks that its cells show, each with whether the number is above zero.
    seen: set[tuple[Marks, bool]] = field(default_factory=set)
    # Some format calls its number a debit, or a credit, whatever its sign.
    fixed_side: bool = False
    # The contract's columns of text, by place.
    labels: dict[int, _Labels] = field(default_factory=dict)
    # The places of those that have so far named the side that each format shows.
    side_in: list[int] = field(default_factory=list)

    def add(self, value: float, code: str, row: list[object]) -> None:
        if not value:
            return
        own = marks(code, 1 if value > 0 else -1)
        self.seen.add((own, value > 0))
        self.fixed_side |= bool(own.side) and (own.side == MINUS or marks(code, 1).side == marks(code, -1).side)
        for at, labels in self.labels.items() if own.currency else ():
            labels.add(_text(row, at), own)
        if own.side and self.side_in:
            self.side_in = [at for at in self.side_in if _text(row, at).rstrip(".") in _SIDE_WORDS[own.side]]

    @cached_property
    def signs(self) -> dict[Marks, str]:
        """What to call each currency that was seen. That is its sign, unless only its locale sets it apart."""
        found = {own for own, _ in self.seen if own.currency}
        # A sign without a locale is the column's `currency`, if it has one.
        stated = _meaning(Marks(self.column.currency or ""))
        meant = {(stated or _bare(own)) if _meaning(own) in SHARED_SIGNS else _meaning(own) for own in found}
        rivals = {
            own: (meant - {own.local}).intersection(SHARED_SIGNS.get(plain_sign(own.currency), ())) for own in found
        }
        return {own: own.local if own.local and rivals[own] else own.currency for own in found}

    @cached_property
    def mixes_currencies(self) -> bool:
        if self.column.currency or not _differ(self.signs):
            return False
        return not any(labels.explains for labels in self.labels.values())

    @property
    def kept_signs(self) -> dict[Marks, str]:
        return {own: sign for own, sign in self.signs.items() if self.mixes_currencies or not _fits(sign, self.column)}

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
    # By place in the sheet's rows: each column in which some marks are kept, the currencies to keep, each with what to
    # call it, and whether all its sides are kept.
    kept: dict[int, tuple[Column, dict[Marks, str], bool]] = field(default_factory=dict)
    hold: str | None = None

    def shown(self, row: list[object]) -> list[object]:
        """The row, with text in the place of each number that must not lose its marks."""
        row = [*row]
        for at, (column, signs, all_sides) in self.kept.items():
            if at < len(row) and isinstance(number := row[at], Formatted) and number.value:
                own = marks(number.code, 1 if number.value > 0 else -1)
                if own in signs or (own.side and all_sides):
                    named = replace(own, currency=signs.get(own, own.currency))
                    row[at] = _with_marks(cell(number.value, column)[0], named)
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
        at: _Amounts(*columns[at], labels={text: _Labels(columns[text][0]) for text in texts}, side_in=texts)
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
        at: (own.column, own.kept_signs, own.mixes_sides)
        for at, own in amounts.items()
        if own.kept_signs or own.mixes_sides
    }
    holds = (_why_held(own) for own in amounts.values() if own.column.numeric)
    return Money(formatted if kept else sheet, kept, next(filter(None, holds), None))


def _why_held(amounts: _Amounts) -> str | None:
    units = UNITS.issuperset(amounts.signs.values())
    if amounts.mixes_currencies and (gappy := [own.name for own in amounts.labels.values() if own.tells_apart]):
        return (
            f"has {'numbers in several units' if units else 'amounts in several currencies'} in `{amounts.name}`, which"
            f" only the cells' formats tell apart where `{gappy[0]}` is blank. Ask for `{gappy[0]}` in every row."
        )
    if amounts.mixes_currencies and units:
        return (
            f"has numbers in several units in `{amounts.name}`, which only the cells' formats tell apart. Ask for one"
            " unit, or for the unit in a column of its own, and add that to `columns`."
        )
    if amounts.mixes_currencies:
        signs = "" if amounts.column.sensitive else f" ({', '.join(sorted({*amounts.signs.values()})[:5])})"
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
    signs = {(own.currency, own.local) for own in found if own.currency}
    return len(signs) > 1 or not all(_fits(sign, column) for sign, _ in signs) or any(own.side for own in found)


def _meaning(own: Marks) -> str:
    """The currency's code if the format settles it, and otherwise one spelling of the sign or unit."""
    sign = plain_sign(own.currency)
    if sign in SHARED_SIGNS or sign in UNITS:
        return own.local or _SAME_UNITS.get(sign, sign)
    spellings = currencies.spellings(LOCAL_SIGNS.get(own.currency, own.currency))
    return next((code for code in spellings if re.fullmatch(_CODE, code)), sign)


def _bare(own: Marks) -> str:
    """The currency that a shared sign without a locale is taken for."""
    return "USD" if plain_sign(own.currency) == "$" else ""


def _differ(found: Collection[Marks]) -> bool:
    """Whether they may be several currencies. Beside another dollar, a bare `$` is the American one."""
    meant = {*map(_meaning, found)}
    for sign in meant & SHARED_SIGNS.keys():
        if meant & ({"USD"} if sign == "$" else {*SHARED_SIGNS[sign]}):
            meant.remove(sign)
    return len(meant) > 1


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


def _is_mark(text: str) -> bool:
    """Whether it is a well-known sign, code or unit, and so cannot stand for another."""
    return currencies.beside(f"1 {text}") == text or text in map(str.upper, UNITS)


def _states(text: str, sign: str) -> bool:
    if sign in UNITS:
        return _meaning(Marks(sign)).upper() == _meaning(Marks(text.lower())).upper()
    same = plain_sign(text).upper() == plain_sign(sign).upper()
    return same or (currencies.beside(f"1 {text}") == text and _is_sign_of(sign, text))


def _names(text: str, own: Marks) -> bool:
    """Whether it is a name such as `US DOLLAR` or `KGM`."""
    words = {form for word in re.findall(r"\w+", text) for form in (word, word.removesuffix("S"))}
    return any(_meaning(own) in meant and not words.isdisjoint(names) for meant, names in _NAMES)


def _is_total(row: list[object]) -> bool:
    return "" in row and any(isinstance(value, str) and LABEL.fullmatch(value) for value in row)


def _with_marks(number: str, own: Marks) -> str:
    """As `€20`, `JPY 30`, `5 kg` or `100 Dr`."""
    text = f"{own.currency}{' ' * own.currency[-1:].isalpha()}{number}"
    text = f"{number} {own.currency}" if own.currency in UNITS else text
    return MINUS + text if own.side == MINUS else f"{text} {own.side}".rstrip()
