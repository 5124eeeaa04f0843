"""CSV records that have all their fields, but only a part of the first or the last one.

That happens where a file is cut, and where a line break in one of those columns is not quoted. Such a record splits
like any other, so only the lines around it can show it.
"""

import re
from collections import Counter

from dq_assets.contract.model import Column
from dq_assets.engines import sql
from dq_assets.readers.fields import REPEATS_HEADER
from dq_assets.readers.header import Layout
from dq_assets.readers.model import Ending
from dq_assets.readers.names import Match
from dq_assets.readers.spelling import outline
from dq_assets.readers.table import EMPTY, ERASED, Part
from dq_assets.readers.text import Text
from dq_assets.readers.totals import TextsAt

CUT = (
    "The file stops in this line, with no line end, and the last value is only the start of one like those above it."
    " The file seems to be cut off: ask for it again. If it is whole, ask for a line end after the last row, or for a"
    " last line that `delivery.footer` can declare."
)
BROKEN = (
    "The last value seems to go on in the line below, which is no row. Ask for quotes around values that have line"
    " breaks. If that line is something else, give the last column its `pattern` or `allowed`."
)
BEGUN_ABOVE = (
    "The first value may begin in the line above, which is no row. Ask for quotes around values that have line breaks."
    " If that line is a heading, give the first column its `pattern` or `allowed`."
)
# So many lines above the last one show how its column is written.
COMPARED = 1_000


def read_last_row(part: Part, texts_at: TextsAt, layout: Layout, match: Match, text: Text) -> Ending | None:
    """Say how the file ends, and set its last row aside if that is plainly cut. None for a file without rows."""
    if text.line_count <= layout.skip:
        return None
    if text.has_final_line_end:
        return Ending("csv", line_end=True)
    column = _column_at(match, len(layout.header) - 1)
    rows = part.connection.execute(
        f"SELECT _line, _malformed, {'NULL' if column is None else f'c{column}'} FROM {part.table}"
        f" WHERE {part.rows} AND _line >= {text.line_count - COMPARED} ORDER BY _line"
    ).fetchall()
    line, fault, last = rows.pop() if rows else (0, BROKEN, None)
    if fault:
        return Ending("csv", line_end=False, may_be_cut=fault != ERASED)
    texts = texts_at([line])
    # A line that ends in a delimiter, as the header does, has no last value to cut.
    whole = _ends_in_quotes(texts[line], layout) or not layout.header[-1].strip()
    nulls = {None, *part.contract.delivery.null_values}
    if not whole and column is not None and last not in nulls:
        above = [value for _, _, value in rows if value not in nulls]
        if _is_cut(last, above):
            part.set_malformed({line: CUT}, texts)
        else:
            whole = _is_whole(last, above, list(part.contract.columns.values())[column])
    return Ending("csv", line_end=False, may_be_cut=not whole)


def _column_at(match: Match, field: int) -> int | None:
    """The contract's position of one of the file's fields."""
    return match.positions.index(field) if field in match.positions else None


def _is_whole(last: str, above: list[str], column: Column) -> bool:
    """Whether no value of the column could start with `last` and go on."""
    if column.allowed:
        return [value for value in map(str, column.allowed) if value.startswith(last)] == [last]
    if column.kind in ("date", "boolean") and re.fullmatch(r"(?i)\d{4}-\d\d-\d\d|true|false", last):
        return True
    if above.count(last) > 1 and all(len(value) == len(last) for value in above):
        return True
    if len(above) < 5:
        return False
    fractions = {
        found and _form(found[0]) for value in [*above, last] for found in [re.search(r"[.,]\d+$", value[-40:])]
    }
    if len(fractions) == 1 and None not in fractions and any(value.endswith("0") for value in above):
        return True
    if {*map(_form, above)} == {_form(last)} and re.search("[0-9]", last):
        return column.temporal or len(above) >= 20
    return len(above) >= 20 and above.count(last) >= 3 and not re.search("[0-9]", last) and _starts_none(last, above)


def _starts_none(last: str, above: list[str]) -> bool:
    return not any(value.startswith(last) and value != last for value in above)


def _is_cut(last: str, above: list[str]) -> bool:
    """Whether the values above keep to one form, of which `last` is only the start."""
    if len(above) < 5 or last in above:
        return False
    dates = all(re.match(r"[0-9]+([-./])[0-9]{2}\1[0-9]{2}", value) for value in above)
    fractions = [re.fullmatch(r".*[0-9]([.,][0-9]+)", value[-40:]) for value in above]
    if all(fractions) and not (dates and ":" not in above[0]):
        # Only a writer that keeps trailing zeros always gives the same number of decimals.
        forms = {_form(found[1]) for found in fractions if found}
        if len(forms) > 1 or not any(value.endswith("0") for value in above):
            return False
        # In 1,250 the digits may be thousands, which a smaller number lacks.
        if all(re.fullmatch(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}", value) for value in above):
            return False
        form = forms.pop()
        whole = re.search(f"[{form[0]}][0-9]{{{len(form) - 1}}}", last)
        return not whole and re.fullmatch(r"[-+]?[0-9][-0-9.,:T ]*", last) is not None and last != "0"
    form, start = _form(above[0]), _form(last)
    if form.startswith(start) and form != start and all(_form(value) == form for value in above):
        # A number that is one digit shorter is common, unless the others are padded with zeros.
        padded = dates or any(re.search(r"(?<![0-9])0[0-9]+[^0-9]*$", value[-40:]) for value in above)
        if padded or ("9" in form and len(above) >= 20 and len(form) - len(start) > 1):
            return True
    # A few words that all recur, such as statuses, and the start of one of them.
    counts = Counter(above)
    listed = len(above) >= 20 and min(counts.values()) >= 3 and not re.search("[0-9]", last)
    return listed and any(value.startswith(last) and value[len(last)].isalpha() for value in counts)


def _form(value: str) -> str:
    return re.sub(r"[^\W\d]", "a", re.sub(r"\d", "9", value[:200]))


def set_broken_rows_aside(part: Part, texts_at: TextsAt, layout: Layout, match: Match) -> None:
    """Mark each row whose first or last value, free text without quotes, is next to a line of words that is no row."""
    free = part.contract.free_text
    first, last = (_column_at(match, field) for field in (0, len(layout.header) - 1))
    if len(layout.header) < 2 or not {first, last} & free.keys() or part.spotless:
        return
    if not part.count(f"_malformed <> '{EMPTY}'"):
        return
    # Prose may have commas, each with a space after it.
    prose = "replace(_text, ', ', '')" if layout.delimiter == "," and not layout.dialect.spaced else "_text"
    words = (
        f"starts_with(_malformed, 'The line has ') AND NOT contains({prose}, {sql.text(layout.delimiter)})"
        r" AND regexp_matches(_text, '^\s*[(\pL\pN].*\pL|^\s*\pL')"
    )
    if not part.count(words):
        return
    lines = f"""(
        SELECT *, coalesce({words}, false) AS words,
            coalesce(lag(_malformed) OVER (ORDER BY _line) = '{EMPTY}', false) AS parted
        FROM {part.table} WHERE {part.rows}
    ) WHERE _malformed IS DISTINCT FROM '{EMPTY}' WINDOW lines AS (ORDER BY _line)"""
    rests = _rests_below(part, lines, last) if last in free else {}
    starts = _starts_above(part, lines, first) if first in free else {}
    texts, quote = texts_at({*rests, *starts}), layout.dialect.quote
    reasons = {
        line: BEGUN_ABOVE
        for line, start in starts.items()
        if not (quote and texts[line].startswith(quote)) and not _is_first_field(start, texts[line], layout)
    } | {
        line: BROKEN
        for line, rest in rests.items()
        if not _ends_in_quotes(texts[line], layout) and not _is_first_field(rest, texts[line], layout)
    }
    part.set_malformed(reasons, texts)


def _rests_below(part: Part, lines: str, column: int | None) -> dict[int, str]:
    """By a row's line, the words that may end its last value. A value that some row has without them is whole."""
    found = part.connection.execute(f"""
        SELECT _line, rest, parted OR coalesce(next_record, {sql.text(REPEATS_HEADER)}) = {sql.text(REPEATS_HEADER)}
        FROM (
            SELECT _line, c{column} AS value, lead(CASE WHEN words THEN _text END) OVER lines AS rest,
                lead(parted) OVER lines AS parted,
                lead(CASE WHEN NOT words THEN coalesce(_malformed, '') END IGNORE NULLS) OVER lines AS next_record
            FROM {lines}
        )
        WHERE regexp_matches(value, '\\pL') QUALIFY bool_and(rest IS NOT NULL) OVER (PARTITION BY value)
    """).fetchall()
    # Words below a blank line, above a header or at the end of the file are a title or a trailer, unless they start
    # in lower case.
    return {line: rest.strip() for line, rest, apart in found if not apart or rest.lstrip()[0].islower()}


def _starts_above(part: Part, lines: str, column: int | None) -> dict[int, str]:
    """By a row's line, the words that may begin its first value. An id built like another row's is whole."""
    built = r"CASE WHEN regexp_matches(value, '^\S*\d\S*$') THEN regexp_replace(value, '\d+', '9', 'g') ELSE value END"
    found = part.connection.execute(f"""
        SELECT _line, start, value, parted FROM (
            SELECT _line, c{column} AS value, lag(CASE WHEN words THEN _text END) OVER lines AS start,
                parted OR lag(parted) OVER lines AS parted
            FROM {lines}
        )
        WHERE regexp_matches(value, '\\pL') QUALIFY bool_and(start IS NOT NULL) OVER (PARTITION BY {built})
    """).fetchall()
    # Words beside a blank line, or before a colon, are a heading, unless the value goes on in lower case.
    return {
        line: start.strip()
        for line, start, value, parted in found
        if value[0].islower() or not (parted or start.rstrip().endswith(":"))
    }


def _is_first_field(line: str, row: str, layout: Layout) -> bool:
    """An id such as `A1004` alone on its line is a row that lost its other fields."""
    return bool(re.search("[0-9]", line)) and outline(line) == outline(row.partition(layout.delimiter)[0].strip('"'))


def _ends_in_quotes(record: str, layout: Layout) -> bool:
    """A closing quote shows that the last value is whole."""
    return layout.dialect.quote is not None and record.endswith(layout.dialect.quote)
