"""Notes and other tables below a table. Where they have its number of fields, a column of strings would take them."""

import re
from collections import Counter

from dq_assets.contract.naming import fold
from dq_assets.readers.spelling import outline
from dq_assets.readers.table import EMPTY, Part
from dq_assets.readers.totals import LABEL, TextsAt, Values

NOTE = "The line is a note below the table. If every file ends so, set `delivery.footer` to its first word."
LONE_CELL = (
    "The line has one cell, where every row above it has more, so it may be a note below the table. If every file ends"
    " so, set `delivery.footer` to its first word. If such a line is a row, give its column a `pattern`, even `.*`."
)
OTHER_TABLE = (
    "The line is in a second table, which starts on line {:,}, below a blank line and with a header of its own."
    " Ask for each table in a file by itself."
)
APART = (
    "The line is below the file's only blank line, where words start on line {:,} that no row above has. They may be a"
    " note or a second table. If such lines are rows, give the first column a `pattern`, even `.*`."
)
# So many lines on each side of a blank one are compared.
COMPARED = 50
# A file with more blank lines among its rows is spaced out, and they part nothing.
MOST_GAPS = 20
# Below so many fuller rows, a last one of a single cell is no chance.
MANY_ROWS = 10
# What the columns of any table are often called, and its values seldom are.
_USUAL_NAMES = re.compile(
    r"(?i).*(?:\b|_)(?:name|id|code|key|value|type|status|category|description|meaning|label|title|comment|notes?|city"
    r"|town|country|region|state|address|e-?mail|phone|contact|owner|manager|role|department|team|product|item|field)"
)

_WORDING = re.compile(
    r"(?i)\W*(?:"
    r"(?:(?:report|file|data|last) )?(?:printed|generated|exported|created|extracted|downloaded|prepared|updated)"
    r"(?: (?:on|at|by|from)\b|:| \d+[-./:]\d)"
    r"|(?:sources?|notes?|disclaimer): |page \d+ of \d|end of (?:file|report|data|export)\W*$"
    r"|\d[\d,]* (?:rows?|records?)(?: \w+ed)?\W*$|(?:row|record) count:|copyright (?:\W|\d{4}))"
)

Rows = list[tuple[int, Values]]


def set_aside_below_table(part: Part, texts_at: TextsAt) -> None:
    """Mark a second table, or else the notes at the end of the file, as malformed."""
    if len(part.contract.columns) < 2 or (last := part.last_record()) is None:
        return
    gaps = _gaps(part, last[0])
    for gap, end in zip(gaps, [*gaps[1:], last[0]], strict=False):
        below = part.records_between(gap, min(end, gap + COMPARED))
        above = [values for _, values in part.records_between(0, min(gap, 1000))]
        other = _is_other_table(part, above, below)
        if other or (len(gaps) == 1 and _stands_apart(part, above, below)):
            rest = f"SELECT _line FROM {part.table} WHERE {part.rows} AND _malformed IS NULL AND _line > {gap}"
            lines = [line for (line,) in part.connection.execute(rest).fetchall()]
            part.set_malformed(
                dict.fromkeys(lines, (OTHER_TABLE if other else APART).format(below[0][0])), texts_at(lines)
            )
            return
    if len(_filled(last[1])) <= 2 and (lines := _notes(part, last, gaps)):
        part.set_malformed(dict.fromkeys(lines, NOTE), texts_at(lines))
    if len(_filled(last[1])) == 1 and (lines := _lone_cells(part, last[0], gaps)):
        part.set_malformed(dict.fromkeys(lines, LONE_CELL), texts_at(lines))


def _gaps(part: Part, last: int) -> list[int]:
    """The last line of each run of blank ones above the line `last`."""
    if part.spotless:
        return []
    found = part.connection.execute(
        f"SELECT _line FROM {part.table} WHERE {part.rows} AND _malformed = '{EMPTY}' AND _line < {last}"
        f" QUALIFY lead(_line) OVER (ORDER BY _line) IS DISTINCT FROM _line + 1 ORDER BY _line LIMIT {MOST_GAPS + 1}"
    ).fetchall()
    return [line for (line,) in found] if len(found) <= MOST_GAPS else []


def _is_other_table(part: Part, above: list[Values], below: Rows) -> bool:
    """Whether `below` starts with a header: words alone, of which one names a column or heads values of a new kind."""
    rows = [values for _, values in below]
    # The table may have a title.
    if rows and len(_filled(rows[0])) == 1:
        del rows[0]
    if not above or len(rows) < 2:
        return False
    header, names = _filled(rows.pop(0)), {fold(name) for name in part.contract.columns if len(name) > 1}
    if len({*header.values()}) < max(2, len(header)) or not all(map(_is_name, header.values())):
        return False
    if names.intersection(map(fold, header.values())):
        return True
    if _heads_other_words(header, above, rows):
        return True
    nulls = {*part.contract.delivery.null_values, "NA", "N/A", "n/a", "-"}

    def kind(table: list[Values], at: int) -> str | None:
        cells = [cell for row in table if (cell := row[at]) and cell not in nulls]
        kinds = {"numbers": r"\W*\d[\W\d]*", "words": r"\D+"}
        return next((k for k, form in kinds.items() if cells and all(re.fullmatch(form, c[:200]) for c in cells)), None)

    headed = (at for at, name in header.items() if name not in nulls)
    return any({kind(above, at), kind(rows, at)} == {"numbers", "words"} for at in headed)


def _stands_apart(part: Part, above: list[Values], below: Rows) -> bool:
    """Whether `below` starts with several words, as a header or a note does, and repeats no value from above."""
    first = _filled(below[0][1]) if below else {}
    if len(above) < 2 or len(first) < 2 or _WORDING.match(first[min(first)]) or not all(map(_is_name, first.values())):
        return False
    # In any other column, such words pass only if they are values.
    free = 0 in part.contract.free_text and first.keys() <= part.contract.free_text.keys()
    known = {cell for row in above for cell in _filled(row).items()}
    # An address or a path that is built like one above it is no column's name.
    built = {(at, outline(cell)) for at, cell in known if re.search(r"\w[@./\\]\w", cell[:200])}
    if built.intersection((at, outline(cell)) for at, cell in first.items()):
        return False
    return free and not any(known & _filled(values).items() for _, values in below)


def _heads_other_words(header: dict[int, str], above: list[Values], below: list[Values]) -> bool:
    """Whether a line of words that no row has is a header by its words, by their case, or by the values below it."""

    def cells(table: list[Values], at: int) -> list[str]:
        return [cell.strip() for row in table if (cell := row[at])]

    columns = [(name, cells(above, at), cells(below, at)) for at, name in header.items()]
    if any(name in upper or name in lower or not upper or not lower for name, upper, lower in columns):
        return False

    def case(word: str) -> tuple[bool, bool]:
        return word.islower(), word.isupper()

    def unlike(upper: list[str], lower: list[str]) -> bool:
        """The first table's values all recur, or are all built alike, and none of the second's is one of them."""
        listed = len(upper) >= MANY_ROWS and min(Counter(upper).values()) > 2 and set(upper).isdisjoint(lower)
        built = {*map(outline, upper)}
        return listed or (
            len(upper) > 1 and len(built) == 1 and "9" in min(built) and built.isdisjoint(map(outline, lower))
        )

    return (
        all(_USUAL_NAMES.fullmatch(name) for name in header.values())
        or all(case(name) not in map(case, [*upper, *lower]) for name, upper, lower in columns)
        or any(unlike(upper, [name, *lower]) for name, upper, lower in columns)
    )


def _is_name(cell: str) -> bool:
    return re.fullmatch(r"[^\W\d][^\d]{0,60}", cell) is not None


def _notes(part: Part, last: tuple[int, Values], gaps: list[int]) -> list[int]:
    """The lines at the end that are worded as notes, or are sentences that a blank line parts from the rows."""
    strings = [column.kind == "string" and not column.allowed for column in part.contract.columns.values()]

    def is_note(line: int, values: Values) -> bool:
        if not (filled := _filled(values)) or not strings[min(filled)]:
            return False
        text, parted = filled[min(filled)], bool(gaps) and line > gaps[-1]
        if _WORDING.match(text):
            return len(filled) == 1 or (parted and len(filled) == 2)
        return parted and len(gaps) == 1 and len(filled) == 1 and len(text.split()) > 3

    if not is_note(*last):
        return []
    rows, notes = part.records_between(last[0] - 1000, last[0]), []
    while rows and is_note(*rows[-1]):
        notes.append(rows.pop()[0])
    # Where rows of one cell, or values in such words, are usual, the last row is one more.
    usual = (len(cells) == 1 or any(map(_WORDING.match, cells.values())) for cells in (_filled(v) for _, v in rows))
    return notes if rows and not any(usual) else []


def _lone_cells(part: Part, last: int, gaps: list[int]) -> list[int]:
    """The last lines that have words in the first column alone, where no row above is so bare."""
    others = list(part.contract.columns.values())[1:]
    if 0 not in part.contract.free_text or not all(column.nullable for column in others):
        return []
    rows, lone = part.records_between(last - 1000, last), {}
    while rows and [*_filled(rows[-1][1])] == [0]:
        line, values = rows.pop()
        lone[line] = _filled(values)[0]
    above = [_filled(values) for _, values in rows]
    if not lone or len(above) <= len(lone) or any(len(cells) == 1 for cells in above):
        return []
    known = {cells.get(0, "") for cells in above}
    built = {*map(outline, known)}

    def is_note(line: int, text: str) -> bool:
        alike = outline(text) in built
        # A name that a row has, and an id like the others, are a row's.
        if text in known or not re.search(r"[^\W\d]", text) or (alike and re.search("[0-9]", text)):
            return False
        return (
            (not alike and " " in text) or len(above) >= MANY_ROWS or (len(gaps) == 1 and line > gaps[0] > rows[-1][0])
        )

    notes = [line for line, text in lone.items() if is_note(line, text)]
    # A total among them is left to be named as one.
    return [line for line in notes if not LABEL.fullmatch(lone[line])]


def _filled(values: Values) -> dict[int, str]:
    return {at: value.strip() for at, value in enumerate(values) if value and value.strip()}
