"""The last line that `delivery.footer` declares. It is no row, and a file without it may be cut off."""

import re

from dq_assets.engines import duck, sql
from dq_assets.readers.below_table import set_aside_below_table
from dq_assets.readers.fields import REPEATS_HEADER
from dq_assets.readers.table import EMPTY, Part
from dq_assets.readers.totals import LABEL, TextsAt, first_words, set_totals_aside

ABSENT = (
    "does not end with the footer that `delivery.footer` declares, so it may be cut off. Ask for the file again, or"
    " change the setting to the whole first cell of the footer."
)
REPEATS_FOOTER = "The line repeats the footer, as when files are joined."


def read_ending(part: Part, texts_at: TextsAt, delimiter: str = ",") -> str | None:
    """Leave out the declared footer, and set totals and notes aside. Returns why the day is held, if it is."""
    if part.contract.delivery.footer is None:
        set_aside_below_table(part, texts_at)
        set_totals_aside(part, texts_at)
        return None
    footer = part.contract.delivery.footer.starts
    records = f"{part.table} WHERE {part.rows} AND _malformed IS DISTINCT FROM '{EMPTY}'"
    line, count = duck.row(part.connection, f"SELECT max(_line), count(*) FROM {records}")
    text = texts_at([line])[line] if line else ""
    start = _without_empty_cells(text, delimiter, footer)
    if not start.startswith(footer):
        return ABSENT
    last = part.last_record()
    if last and last[0] == line:
        if not _is_footer_row(footer, start, delimiter, last[1], count - 1):
            # `Total amount` is the footer if it adds up, and `Total Wine` is a row.
            set_totals_aside(part, texts_at)
            if part.count(f"_line = {line} AND _malformed IS NULL"):
                return ABSENT
    elif _goes_on(footer, start):
        return ABSENT
    part.set_malformed({line: EMPTY}, {line: ""})
    _set_other_footers_aside(part, texts_at, footer, delimiter)
    set_aside_below_table(part, texts_at)
    set_totals_aside(part, texts_at)
    return None


def _without_empty_cells(text: str, delimiter: str, footer: str) -> str:
    if text.startswith(footer):
        return text
    return first_words(re.sub(rf"^(?:{re.escape(delimiter)}|[\s'\"])*", "", text))


def _goes_on(footer: str, start: str) -> bool:
    """Whether the footer's last word is only the beginning of the line's, as `Total` is of `TotalEnergies`."""
    word = re.match(r"[^\W\d_]*", start[len(footer) :])
    return footer[-1].isalnum() and bool(word and word[0]) and not LABEL.match(start)


def _is_footer_row(footer: str, start: str, delimiter: str, values: list[str | None], rows: int) -> bool:
    """Whether a line that starts with the footer's text, and has the fields of a row, is the footer all the same."""
    filled = [value.strip() for value in values if value and value.strip()]
    # The cell may be outside the contract's columns, and the footer's text may span cells.
    cell = next((v for v in filled if v.startswith(footer)), footer + start[len(footer) :].partition(delimiter)[0])
    rest = cell[len(footer) :]
    if not re.search(r"\w", rest) or LABEL.fullmatch(cell):
        return True
    if _goes_on(footer, start):
        return False
    others = [value for value in filled if value != cell]
    numbers = {int(digits) for digits in re.findall(r"\d{1,18}", " ".join([rest, *others]))}
    # A sentence that a spreadsheet padded with empty cells, or the number of rows, which may count header and footer.
    padded = not others and (len(values) > 2 or ":" in rest)
    counts = re.fullmatch(r"(?i)[\W\d]*((rows?|records?|lines?|count)[\W\d]*)*", rest) and (not others or " " in rest)
    return padded or bool(counts and numbers & {rows, rows + 1, rows + 2})


def _set_other_footers_aside(part: Part, texts_at: TextsAt, footer: str, delimiter: str) -> None:
    """In files that were joined, each footer but the last stands right above a header."""
    if not part.count(f"_malformed = {sql.text(REPEATS_HEADER)}"):
        return
    found = part.connection.execute(
        f"SELECT _line FROM {part.table} WHERE {part.rows} AND _malformed IS DISTINCT FROM '{EMPTY}'"
        f" QUALIFY lead(_malformed) OVER (ORDER BY _line) = {sql.text(REPEATS_HEADER)}"
    ).fetchall()
    texts = texts_at({line for (line,) in found})
    lines = [line for line, text in texts.items() if _without_empty_cells(text, delimiter, footer).startswith(footer)]
    part.set_malformed(dict.fromkeys(lines, REPEATS_FOOTER), texts)
