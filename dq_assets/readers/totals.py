"""A spreadsheet's totals and subtotals, which would double every sum if they were published.

They are set aside as malformed, so a row that was taken for one is in the quarantine, and is not lost.
"""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from dq_assets.engines import duck, sql
from dq_assets.readers.adding import MOST_SUMS, label_columns, numbers_at, rounding, was_added
from dq_assets.readers.table import EMPTY, Part
from dq_assets.readers.top_rows import is_date

WORDS = (
    "(?:grand |sub[- ]?)?totals?|sum|summe|gesamt|gesamtsumme|gesamtergebnis|zwischensumme|totaal|totale|totalt|somme"
    "|suma|summa|razem"
)
# A cell that is such a word, and one that has it among others, as `North Total` and `Total Wine` do.
LABEL = re.compile(rf"(?i)\s*({WORDS})\b( ?\(.*\))?:?\s*")
MENTION = rf"(?i)\b(?:{WORDS})\b"
# No firm is named like `Total: Search` or `Total for Acme`.
_OF_A_GROUP = re.compile(rf"(?i)\s*(?:{WORDS})(?: ?:| for | für | -)")

_IF_DATA = "if it is data, list its label in the column's `allowed`."
REASON = (
    "The line is a total of the rows above it. If every file ends so, set `delivery.footer` to its first word;"
    f" {_IF_DATA}"
)
SUBTOTAL = (
    "The line is a total of some rows above it. To leave totals out, set `delivery.ignore_lines: [subtotals]`;"
    f" {_IF_DATA}"
)
MAY_BE_SUBTOTAL = f"The line seems to be a total of some rows above it. Ask for the rows alone; {_IF_DATA}"
UNLABELLED = (
    "The line has no label, and holds the sum of the rows above it. Ask for the rows alone, or for a label such as"
    " `Total`, which `delivery.footer` can declare."
)
_IF_ROW = "If such a line is data, give the column of its label a `pattern`, even `.*`."
NO_SUM = (
    "The line is labelled as a total, but is not the sum of the rows above it, so check that none is missing. If every"
    f" file ends so, set `delivery.footer` to its first word. {_IF_ROW}"
)
UNLABELLED_NO_SUM = (
    "The line has only numbers, where every row above it has a label, so it may be a total that is out of date."
    f" Ask for the rows alone. {_IF_ROW}"
)
NOTE = "The line is a note below the table's total."

# The text of each of the given lines of a file.
TextsAt = Callable[[Collection[int]], dict[int, str]]
Values = list[str | None]


@dataclass(frozen=True)
class _Labelled:
    """A row with a total's word in it."""

    line: int
    values: Values
    # How many rows stand above it, their sum in each column that is added up, and its own numbers there.
    count: int
    sums: list[float]
    numbers: list[float | None]
    # A value above it cannot be read, in a column where it has a number.
    unread: bool
    # How many erased rows above it had a part in a total.
    erased: int


def set_totals_aside(part: Part, texts_at: TextsAt) -> None:
    """If the file's last row is a total, mark the totals in the file as malformed."""
    *notes, (last, values) = _last_rows(part) or [(0, [])]
    if not any(value and re.search(MENTION, value) for value in values):
        if reason := _why_unlabelled_total(part, last, values):
            reasons = {last: reason} | {line: NOTE for line, _ in notes}
            part.set_malformed(reasons, texts_at(reasons))
        return
    numbers = [at for at, value in enumerate(values) if value and _may_be_a_sum(part, at, value)]
    labelled = _labelled_rows(part, numbers[:MOST_SUMS])
    if not labelled or labelled[-1].line != last or _is_category(labelled):
        return
    if labelled[-1].count == 1 and not _is_plain(values):
        return
    adding = _adding_up(labelled)
    # A row such as `Total Wine,10` may equal the one above it by chance, so no setting leaves it out.
    reasons = {row.line: SUBTOTAL if _is_no_row(row.values) else MAY_BE_SUBTOTAL for row in adding}
    reasons |= dict.fromkeys(_closing_block(part, labelled, reasons), SUBTOTAL)
    others = {value for row in labelled[:-1] if row.line not in reasons for value in row.values}
    alone = [at for at, value in enumerate(values) if value and LABEL.fullmatch(value) and value not in others]
    if last in reasons:
        has_subtotals = len(reasons) > 1 or "subtotals" in part.contract.delivery.ignore_lines
        reasons[last] = SUBTOTAL if has_subtotals and _is_no_row(values) else REASON
    elif alone and (_is_bare(values) or labelled[-1].unread or _is_near(labelled, reasons)):
        reasons[last] = REASON
    elif part.has_records:
        # Only a spreadsheet leaves a total out of date.
        return
    elif labelled[-1].count and part.contract.free_text.keys() & alone and not _is_full_row(values, alone[0]):
        reasons[last] = NO_SUM
    else:
        return
    reasons |= {line: NOTE for line, _ in notes}
    part.set_malformed(reasons, texts_at(reasons))


def first_words(line: str) -> str:
    return line.lstrip(' \t,;|"')


def _last_rows(part: Part) -> list[tuple[int, Values]]:
    """From the end of the file: lines such as `Printed on Monday,,,`, and then the row above them."""
    if (last := part.last_record()) is None:
        return []
    if not _is_note(last[1]):
        return [last]
    rows = part.records_between(last[0] - 9, last[0])[::-1]
    above = next((index for index, (_, values) in enumerate(rows) if not _is_note(values)), 0)
    return rows[: above + 1]


def _is_note(values: Values) -> bool:
    filled = [value for value in values if value]
    return len(filled) == 1 < len(values) and " " in filled[0].strip() and not LABEL.fullmatch(filled[0])


def _may_be_a_sum(part: Part, position: int, value: str) -> bool:
    """Unlike a figure, it need not be readable: a total may have a dash or an error where nothing adds up."""
    columns = list(part.contract.columns.values())
    if any(column.numeric for column in columns):
        return columns[position].numeric
    return re.fullmatch(r"[-+\d., ']+", value) is not None


def _why_unlabelled_total(part: Part, line: int, values: Values) -> str | None:
    """The reason, if the last row has only numbers that could be totals, and lacks what every other row has.

    A number in the first column or in a key is an id, and the third id is often the sum of the first two.
    """
    filled = {at: value for at, value in enumerate(values) if value and value.strip()}
    # A total may keep the day's date, or say `All`.
    dates = {at for at, value in filled.items() if is_date(value)}
    kept = dates | {at for at, value in filled.items() if value.strip().lower() == "all"}
    filled = {at: value for at, value in filled.items() if at not in kept}
    if not filled or 0 in filled or not all(_may_be_a_sum(part, at, value) for at, value in filled.items()):
        return None
    if part.contract.identifiers & {name for at, name in enumerate(part.contract.columns) if at in filled}:
        return None
    above, added = f"FILTER (_line < {line})", [*filled][:MOST_SUMS]
    named = (f"bool_and(coalesce(lower(trim(c{at})), 'all') <> 'all') {above}" for at in range(len(values)))
    full = ", ".join(f"CASE WHEN {has_label} THEN {at} END" for at, has_label in enumerate(named))
    sums = (
        f"[max(n{at}) FILTER (_line = {line}),"
        # Where an erased row had a part in the sum, the sum is what the last row says.
        f" if(bool_or({was_added(part, [at])}), max(n{at}) FILTER (_line = {line}), sum(n{at}) {above}),"
        f" count(CASE WHEN n{at} <> 0 OR {was_added(part, [at])} THEN 1 END) {above}, max(n{at}) {above}]"
        for at in added
    )
    always, columns = duck.row(
        part.connection,
        f"SELECT [{full}], [{', '.join(sums)}] FROM"
        f" (SELECT *{numbers_at(part, added)[1]} FROM {part.table} WHERE {part.rows} AND _malformed IS NULL)",
    )
    lacking = set(always) - {None, *filled, *dates}
    equal = [(n, count) for n, total, count, _ in columns if n and count and abs(n - total) <= rounding(count)]
    # Small whole numbers add up by chance. Below many rows, one sum is enough: the other numbers may be averages.
    least = 3 if kept else 2
    telling = [count for n, count in equal if count >= least and abs(n) >= (1 if n % 1 or count > 3 else 10)]
    if lacking and telling and (len(equal) == sum(n != 0 for n, *_ in columns) or max(telling) >= 10):
        return UNLABELLED
    if kept or part.has_records:
        return None
    # A stale total is still above each of its rows. A label with a rule of its own is left to that rule.
    largest = all(n and count > 1 and n > most and n >= 10 for n, _, count, most in columns)
    labels = [at for at in lacking & part.contract.free_text.keys() if [*part.contract.columns.values()][at].nullable]
    return UNLABELLED_NO_SUM if largest and lacking and len(labels) == len(lacking) else None


def _labelled_rows(part: Part, positions: list[int]) -> list[_Labelled]:
    columns = part.contract.columns.values()
    texts, numbers = numbers_at(part, positions)
    mentions = " OR ".join(
        f"(regexp_matches(c{at}, {sql.text(MENTION)})"
        f" AND c{at} NOT IN ({sql.texts(['', *map(str, column.allowed or [])])}))"
        for at, column in enumerate(columns)
    )
    sums = ", ".join(f"coalesce(sum(n{at}) OVER above, 0)" for at in positions)
    unread = "".join(
        f" OR (n{at} <> 0 AND bool_or(n{at} IS NULL AND ({text} IS NOT NULL OR _malformed IS NOT NULL)) OVER above)"
        for at, text in texts.items()
    )
    found = part.connection.execute(f"""
        SELECT _line, CASE WHEN labelled THEN [{_cells(part)}] END, count(*) OVER above, [{sums}],
            [{", ".join(f"n{at}" for at in positions)}], coalesce(false{unread}, false),
            count(CASE WHEN {was_added(part, positions)} THEN 1 END) OVER above
        FROM (
            SELECT *{numbers}, {mentions} AS labelled FROM {part.table}
            WHERE {part.rows} AND _malformed IS DISTINCT FROM '{EMPTY}'
        )
        WINDOW above AS (ORDER BY _line ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        QUALIFY labelled ORDER BY _line
    """)
    return [_Labelled(*row) for row in found.fetchall()]


def _is_category(labelled: list[_Labelled]) -> bool:
    """Statistics list `Total` beside `Female` and `Male` for each region, in rows as full as any other."""
    last = labelled[-1].values
    labels = [(at, value) for at, value in enumerate(last) if at and value and value.strip().lower() == "total"]
    return None not in last and any(row.values[at] == value for row in labelled[:-1] for at, value in labels)


def _adding_up(labelled: list[_Labelled]) -> list[_Labelled]:
    """Those that hold the sum of the rows since the top of the file, or since an earlier total."""
    found: list[_Labelled] = []
    # The totals found so far are no part of a sum. `starts` has the count and the sums at each of them.
    left_out = [0.0] * len(labelled[0].sums)
    starts, erased = [(0, left_out)], 0
    for row in labelled:
        count, sums = row.count - len(found), [total - out for total, out in zip(row.sums, left_out, strict=True)]
        spans = ((count - n, [a - b for a, b in zip(sums, at, strict=True)]) for n, at in [starts[0], *starts[-50:]])
        # A sum that had an erased row in it can no longer be checked. A total of totals follows one, or comes last.
        reaches = row.erased > erased or (row.erased and (count == starts[-1][0] or row is labelled[-1]))
        if (reaches and _may_be_total(row.values)) or any(_is_sum(row, *span) for span in spans):
            erased = row.erased
            found.append(row)
            left_out = [out + (number or 0) for out, number in zip(left_out, row.numbers, strict=True)]
            starts.append((count, sums))
    return found


def _closing_block(part: Part, labelled: list[_Labelled], adding: Collection[int]) -> list[int]:
    """A report may end with its total and then those of parts, such as `Total: Search`, whose rows are scattered."""
    block, free = list[_Labelled](), label_columns(part.contract)
    for row in reversed(labelled):
        if row.count != labelled[-1].count - len(block) or not _is_plain([row.values[at] for at in free]):
            break
        block.append(row)
    if len(block) < 2:
        return []
    first = block[-1]
    has_sum = any(row.line in adding or _is_sum(row, first.count, first.sums) for row in block)
    return [row.line for row in block] if has_sum and first.count > 2 else []


def _is_no_row(values: Values) -> bool:
    return None in values or _is_plain(values)


def _may_be_total(values: Values) -> bool:
    return _is_no_row(values) or not _is_full_row(values, 0)


def _is_sum(row: _Labelled, count: int, sums: list[float]) -> bool:
    """One column may add up by chance. That is enough only under a plain label, and below several rows."""
    margin = rounding(count)
    equal = [math.isclose(n, total, abs_tol=margin) for n, total in zip(row.numbers, sums, strict=True) if n]
    return count > 0 and any(equal) and (all(equal) or (_is_plain(row.values) and count > 1))


def _is_near(labelled: list[_Labelled], subtotals: Collection[int]) -> bool:
    """Whether each number of the last row is about its column's sum, as in a total that was rounded or is stale."""
    row, left_out = labelled[-1], [other.numbers for other in labelled if other.line in subtotals]
    count = row.count - len(left_out)
    sums = [total - sum(numbers[at] or 0 for numbers in left_out) for at, total in enumerate(row.sums)]
    # No row among many comes to half of all the others.
    share = 0.05 if count < 10 else 0.5
    near = [math.isclose(n, total, rel_tol=share, abs_tol=1) for n, total in zip(row.numbers, sums, strict=True) if n]
    return count > 1 and bool(near) and all(near)


def _is_plain(values: Values) -> bool:
    return any(value and (LABEL.fullmatch(value) or _OF_A_GROUP.match(value)) for value in values)


def _is_full_row(values: Values, label: int) -> bool:
    """A row of the firm Total has an id before its name, or other words such as a town. A total lacks those."""
    words = sum(bool(value and re.search(r"[^\W\d]{2}", value)) for value in values)
    return any(values[:label]) or (None not in values and words > 1)


def _is_bare(values: Values) -> bool:
    """Its label is its only word, and most of its other cells are empty."""
    words = [value for value in values if value and re.search(r"[^\W\d]{2}", value)]
    return len(words) == 1 and 2 * values.count(None) > len(values) - 1


def _cells(part: Part) -> str:
    return ", ".join(f"c{position}" for position in range(len(part.contract.columns)))
