"""Which sheet of a workbook is the table when no contract names its columns, and which others are no part of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from dq_assets.contract import Column, Contract
from dq_assets.contract.delivery import Delivery
from dq_assets.readers.header import header_by_shape
from dq_assets.readers.names import Names
from dq_assets.readers.other_sheets import Likeness, likenesses, names_notes
from dq_assets.readers.sheets import Head, choose, visible_heads

# A sheet with so many times fewer cells than another is no rival to it.
SMALLER = 3


@dataclass(frozen=True)
class OtherSheet:
    title: str
    likeness: Likeness
    # Its first rows.
    text: str


def survey(path: Path) -> tuple[str | None, list[OtherSheet]]:
    """The sheet that plainly is the table, if one is, and the others that have rows."""
    heads = visible_heads(path)
    sizes = {title: _size(head) for title, head in heads.items()}
    sizes = {title: size for title, size in sizes.items() if not names_notes(title)} or sizes
    if not sizes:
        return None, []
    title = max(sizes, key=sizes.__getitem__)
    width, cells = sizes.pop(title)
    if any(
        (other == width and SMALLER * count > cells) or (other > 2 and count > SMALLER * cells)
        for other, count in sizes.values()
    ):
        return None, []
    at = header_by_shape(heads[title]) or 0
    columns = {name: Column() for name in heads[title][at] if name.strip()}
    # The names need not be ones that a contract could have.
    names = Names(Contract.model_construct(name="sample", columns=columns), date.max)
    choice = choose(path, Delivery(sheet=title), names)
    assert choice
    found = likenesses(choice, at, names)
    return title, [OtherSheet(other, found[other], repr(head)) for other, head in choice.others.items()]


def _size(head: Head) -> tuple[int, int]:
    """The cells of its fullest row, and of all."""
    filled = [sum(bool(text.strip()) for text in row) for row in head]
    return max(filled), sum(filled)


def sheets_to_ignore(workbooks: Sequence[Sequence[OtherSheet]]) -> list[str]:
    """Those that could be no rows, are called notes, or say the same in several workbooks, apart from their digits."""
    seen: dict[str, list[OtherSheet]] = {}
    for sheet in (sheet for sheets in workbooks for sheet in sheets):
        seen.setdefault(as_pattern(sheet.title), []).append(sheet)

    def is_no_table(sheets: list[OtherSheet]) -> bool:
        likes = {sheet.likeness for sheet in sheets}
        # Rows of the table may differ in nothing but their digits.
        texts = {sheet.text if "rows" in likes else re.sub(r"\d+", "", sheet.text) for sheet in sheets}
        worded = all(re.search(r"[^\W\d]", text) for text in texts)
        fixed = len(sheets) > 1 and len(texts) == 1 and worded
        return "header" not in likes and (likes == {"none"} or names_notes(sheets[0].title) or fixed)

    return [pattern for pattern, sheets in seen.items() if is_no_table(sheets)]


def as_pattern(title: str) -> str:
    """A date in a title changes from day to day. The 2 of `Sheet2` does not."""
    return re.sub(r"(?<=\D)\d[\d ./_-]{2,}\d", "*", title)
