"""Whether the first row of a delimited file is a header."""

import re

from dq_assets.contract.personal import has_personal_data
from dq_assets.readers import currencies, numerals

_A_VALUE = re.compile(r"[-+]?[0-9][0-9.,:/TZ +-]*")


def starts_with_values(first: list[str], below: list[list[str]]) -> bool:
    """Whether the first row is like the rows below it, and so no header."""
    if any(map(has_personal_data, first)):
        return True
    first = [*map(_as_number, first)]
    columns = list(zip(*(map(_as_number, row) for row in below if len(row) == len(first)), strict=True))
    alike = unlike = 0
    for name, cells in zip(first, columns, strict=False):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if name and filled and (_A_VALUE.fullmatch(name) or all(map(_A_VALUE.fullmatch, filled))):
            fits = _outline(name) in map(_outline, filled)
            alike, unlike = alike + fits, unlike + (not fits)
        elif name and filled.count(name) > 1:
            alike += 1
    if not columns:
        alike = sum(bool(_A_VALUE.fullmatch(name)) for name in first)
    years = any(map(_A_VALUE.fullmatch, first)) and all(re.fullmatch(r"(19|20)\d\d|\D.*|", name) for name in first)
    return not years and alike > unlike and 4 * alike >= len(first) and not _counts_up(first)


def _as_number(cell: str) -> str:
    """An amount of money, such as `($1,200.50)`, is compared as the plain number that it is."""
    if (currency := currencies.beside(cell)) or re.search(r"[0-9][-)]$|[0-9],[0-9]+\.[0-9]", cell):
        number = numerals.read(cell, ".", currency)
        return cell if number is None else f"{number:f}"
    return cell


def _outline(value: str) -> str:
    """Numbers of up to four digits have one, whatever their sign and fraction. Longer ones differ by their length."""
    return re.sub(r"[0-9]+", lambda digits: "9" * max(len(digits[0]) - 3, 1), re.sub(r"^[-+]|\.[0-9]+$", "", value))


def _counts_up(first: list[str]) -> bool:
    """Whether the row ends in three or more numbers in a row, as a header of hours or of codes does."""
    numbers = [int(name) for name in first[1:] if name.isascii() and name.isdigit() and len(name) < 19]
    return len(numbers) == len(first) - 1 >= 3 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
