"""What takes the place of an erased record.

It is nothing at all, unless the readers would then judge the other rows in another way. Then it is a made-up record
that is spelled as the erased one was, with a decimal comma or with the day before the month. It has none of
the record's values.
"""

import re
from enum import Enum, auto

from dq_assets.readers.adding import WAS_ADDED

WORD = "erased"
# A line that is no record in any format.
MALFORMED = "?"

_DATE = re.compile(r"([0-9]{1,4})([-./] ?)([0-9]{1,2})\2([0-9]{1,4})(?:[ T,].*)?")
_NUMBER = re.compile(r"[^0-9.,\w]{0,3}(?:[A-Z]{3} ?)?([0-9.,][0-9.,'’\s]*?)(?: ?[A-Z]{3})?[^0-9.,\w]{0,3}")


class Style(Enum):
    """In the order in which they are tried."""

    EMPTY = auto()
    SPELLED = auto()
    # Each number is marked as one that the totals below it included.
    ADDED = auto()
    # For a last record that showed its file to be cut.
    MALFORMED = auto()


def stand_in(cell: str, style: Style) -> str:
    """A stand-in is its own stand-in, so blanking a line again changes nothing."""
    text = cell.strip()[:200]
    if not re.search("[0-9]", text):
        return WORD if text else ""
    if date := _DATE.fullmatch(text):
        return "1904-01-01" if len(date[1]) == 4 else date[2].join(map(_date_part, date.group(1, 3, 4)))
    if number := _NUMBER.fullmatch(text):
        return _number(number[1], style)
    # An id is built like the others. A longer text may be an address, whose outline is nobody's business.
    outline = re.sub(r"[^\W\d]+", "x", re.sub(r"\d+", "0", text))
    return outline if len(outline) <= 5 else WORD


def _date_part(digits: str) -> str:
    """Only whether it could be a month, a day or neither is kept."""
    return "1904" if len(digits) > 2 else "01" if int(digits) <= 12 else "13" if int(digits) <= 31 else "99"


def _number(digits: str, style: Style) -> str:
    marks: list[str] = re.findall("[.,]", digits)
    whole = WAS_ADDED if style is Style.ADDED else "0"
    if not marks:
        # A long number may be an id that a spreadsheet spared.
        return whole if style is Style.ADDED or len(digits) < 8 else "0" * 8
    if re.fullmatch("[1-9][0-9]{0,2}[.,][0-9]{3}", digits):
        # It has two readings, and so shows no mark. A last zero suggests thousands.
        return whole if style is Style.ADDED else f"1{marks[0]}00{int(digits[-1] != '0')}"
    if len(marks) > 1 and len({*marks}) == 1:
        return f"{whole}{',' if marks[0] == '.' else '.'}0"
    return whole + marks[-1] + "0" * min(len(digits.rpartition(marks[-1])[2]), 6)
