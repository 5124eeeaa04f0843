"""The sheets of a workbook that are not read. One that could have rows of the table holds the day."""

import re
from typing import Literal

from dq_assets.contract.delivery import Delivery
from dq_assets.readers import limits
from dq_assets.readers.header import header_by_names, starts_as_a_row
from dq_assets.readers.model import Unreadable
from dq_assets.readers.names import Names
from dq_assets.readers.sheets import Choice, Head, is_ignored

# So much of another sheet's header, or of its rows, must be like the table's for it to look like more of the table.
ALIKE = 0.8
_NOTES = re.compile(
    r"(?i)\W*(?:\w+ )?(?:notes?|read.?me|cover|about|info(?:rmation)?|instructions?|legend|contents|glossary|help"
    r"|disclaimer|meta.?data|dictionary|definitions|summary|parameters|deckblatt|hinweise|notizen|notas|lisez.?moi)"
    r"(?: page| sheet)?[\W\d]*"
)

# It has the table's header; rows like the table's; rows that the table could have; or none of these.
Likeness = Literal["header", "rows", "possible", "none"]


def account_for_others(choice: Choice, header_at: int, names: Names, delivery: Delivery) -> str | None:
    """Hold a workbook whose table may go on in another sheet. Gives the doubt that any other sheets leave.

    Where the contract names the sheet, only what looks like its overflow is mentioned.
    """
    listed, found = choice.titles.listed, likenesses(choice, header_at, names)
    # A sheet that was a cover yesterday may take the table's overflow today.
    found = {other: like for other, like in found.items() if like == "header" or not is_ignored(other, delivery)}

    if not found:
        return None
    title = listed([choice.sheet.cells.name])

    def having(*wanted: Likeness) -> str:
        return listed([other for other, like in found.items() if like in wanted])

    if delivery.sheet is not None:
        left_out = f"has rows like those of the sheet {title} in {having('rows')}, which `delivery.sheet` leaves out."
        return left_out if having("rows") else None
    if having("header"):
        raise Unreadable(
            f"has rows like those of the sheet {title} in {having('header', 'rows')}, which would be left out."
            f" Ask for the table in one sheet, or as CSV. If only {title} is wanted, name it in `delivery.sheet`."
        )
    if doubtful := having("rows", "possible"):
        raise Unreadable(
            f"has rows {'like' if having('rows') else 'that could be more of'} those of the sheet {title} in"
            f" {doubtful}, which would be left out. Ask for the table in one sheet, or as CSV. List a sheet that is no"
            " part of the table in `delivery.ignore_sheets`."
        )
    return (
        f"has rows in {listed([*found])}, which were not read: only the sheet {title} was."
        " If that is right, list the others in `delivery.ignore_sheets`."
    )


def names_notes(title: str) -> bool:
    return _NOTES.fullmatch(title) is not None


def likenesses(choice: Choice, header_at: int, names: Names) -> dict[str, Likeness]:
    """How like the table each of the other sheets is, by its title."""
    table = choice.head[header_at + 1 :]
    least = max(1, ALIKE * (header_by_names(choice.head, names) or (0, 0))[0])

    def likeness(title: str, head: Head | None) -> Likeness:
        # Nothing is known of a sheet that is too large to look at, or whose rows start far down.
        if head is None or not any(map(any, head)):
            return "possible" if head is None or len(head) >= limits.HEADER_LINES else "none"
        named, at = header_by_names(head, names) or (0, 0)
        if named >= least:
            return "header"
        if _continues(table, head) or _continues_sparsely(table, head):
            return "rows"
        # A sheet starts at its first column that is used, which need not be the table's first.
        placed = [head, [[""] * max(choice.lefts[title] - choice.sheet.left, 0) + row for row in head]]
        if named and header_at >= 0 and (rows := _under(choice.head[header_at], head[at], head[at + 1 :], names)):
            placed = [rows]
        return "possible" if not names_notes(title) and any(_could_be(table, rows) for rows in placed) else "none"

    return {title: likeness(title, head) for title, head in choice.others.items()}


def _continues(table: Head, other: Head) -> bool:
    """Whether the other sheet's rows fill the table's columns, with words and digits in the same ones."""
    own, rows = ([_shapes(row) for row in head if any(row)] for head in (table, other))
    seen = set().union(*(row.items() for row in own))
    used = {at for at, _ in seen}
    always = {at for at in used if all(at in row for row in own)}
    width = len(table[0]) if table else len(other[0])

    def fits(row: dict[int, str]) -> bool:
        alike = all((at, shape) in seen if at in used else at < width for at, shape in row.items())
        return alike and len(always & row.keys()) >= ALIKE * len(always)

    # The first row may be a header in other words.
    if len(rows) > 1 and not fits(rows[0]):
        rows = rows[1:]
    filled = used & {at for row in rows for at in row}
    return 2 * len(filled) > len(used) and sum(map(fits, rows)) >= ALIKE * len(rows)


def _continues_sparsely(table: Head, other: Head) -> bool:
    """Whether the other sheet has no header, and rows that start with new ids like the table's, but fill less.

    A list to look values up in repeats the table's ids, and a single cell is a note.
    """
    rows, ids = [row for row in other if any(row)], {row[0] for row in table}
    several = sum(bool(text) for row in rows for text in row) > 1
    return several and all(row[0] and row[0] not in ids and starts_as_a_row(row, table) for row in rows)


def _under(header: list[str], own: list[str], rows: Head, names: Names) -> Head:
    """Rows whose `own` header has only names of the table's `header`, with their cells moved under that one."""
    places = {found[0]: at for at, name in enumerate(own) if (found := names.look_up(name))}
    if len(places) < sum(map(bool, own)):
        return []
    taken = [places.get(found[0]) if (found := names.look_up(name)) else None for name in header]
    return [["" if at is None else row[at] for at in taken] for row in rows]


def _could_be(table: Head, other: Head) -> bool:
    """Whether any row is new to the table, and has in each cell a kind of value that the table's column has."""
    own = [_filled(row) for row in table]
    kinds: dict[int, set[str]] = {}
    for at, text in (cell for row in own for cell in row.items()):
        kinds.setdefault(at, set()).add(_kind(text))

    def is_possible(row: dict[int, str]) -> bool:
        suits = all(_kind(text) in kinds[at] for at, text in row.items() if at in kinds)
        return suits and (not kinds or bool(row.keys() & kinds)) and not any(row.items() <= r.items() for r in own)

    return any(is_possible(row) for row in map(_filled, other) if row)


def _kind(text: str) -> str:
    """A number or date, an id such as `A-17`, or words."""
    return "digits" if re.fullmatch(r"=.*|[\W\dTZ]+", text) else "id" if re.fullmatch(r"(?=.*\d)\S+", text) else "words"


def _filled(row: list[str]) -> dict[int, str]:
    return {at: text.strip()[:200] for at, text in enumerate(row) if text.strip()}


def _shapes(row: list[str]) -> dict[int, str]:
    return {at: "digits" if re.match("=|[-+]?[0-9]", text) else "words" for at, text in _filled(row).items()}
