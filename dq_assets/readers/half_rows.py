"""CSV records that have all their fields, but only the first part of the last one.

That happens where a file is cut, and where a line break in the last column is not quoted. Such a record splits like
any other, so only the lines around it can show it.
"""

import re
from collections import Counter

from dq_assets.engines import sql
from dq_assets.readers.fields import REPEATS_HEADER
from dq_assets.readers.header import Layout
from dq_assets.readers.spelling import outline
from dq_assets.readers.spreadsheet_damage import free_text
from dq_assets.readers.table import EMPTY, Part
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
# So many lines above the last one show how its column is written.
COMPARED = 1_000


def set_cut_row_aside(part: Part, texts_at: TextsAt, layout: Layout, column: int, line_count: int) -> None:
    """For a file with no final line end. `column` is the contract's position of the file's last field."""
    rows = part.connection.execute(
        f"SELECT _line, c{column} FROM {part.table} WHERE {part.rows} AND _line >= {line_count - COMPARED}"
        " ORDER BY _line"
    ).fetchall()
    nulls = {None, *part.contract.delivery.null_values}
    if not rows or rows[-1][1] in nulls:
        return
    line, last = rows.pop()
    if _is_cut(last, [value for _, value in rows if value not in nulls]):
        texts = texts_at([line])
        if not _ends_in_quotes(texts[line], layout):
            part.set_malformed({line: CUT}, texts)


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


def set_broken_rows_aside(part: Part, texts_at: TextsAt, layout: Layout, column: int) -> None:
    """Mark each row whose last value, free text without quotes, is followed by a line of words that is no row."""
    if column not in free_text(part.contract) or len(layout.header) < 2:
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
    # A value that some row has with no such line below it is whole.
    found = part.connection.execute(f"""
        SELECT _line, rest, parted OR coalesce(next_record, {sql.text(REPEATS_HEADER)}) = {sql.text(REPEATS_HEADER)}
        FROM (
            SELECT _line, value, lead(CASE WHEN words THEN _text END) OVER lines AS rest,
                lead(parted) OVER lines AS parted,
                lead(CASE WHEN NOT words THEN coalesce(_malformed, '') END IGNORE NULLS) OVER lines AS next_record
            FROM (
                SELECT _line, c{column} AS value, _malformed, _text, coalesce({words}, false) AS words,
                    coalesce(lag(_malformed) OVER (ORDER BY _line) = '{EMPTY}', false) AS parted
                FROM {part.table} WHERE {part.rows}
            )
            WHERE _malformed IS DISTINCT FROM '{EMPTY}' WINDOW lines AS (ORDER BY _line)
        )
        WHERE regexp_matches(value, '\\pL') QUALIFY bool_and(rest IS NOT NULL) OVER (PARTITION BY value)
    """).fetchall()
    # Words below a blank line, above a header or at the end of the file are a title or a trailer, unless they start
    # in lower case.
    rests = {line: rest.strip() for line, rest, apart in found if not apart or rest.lstrip()[0].islower()}
    texts = texts_at(rests)
    lines = [
        line
        for line, text in texts.items()
        if not _ends_in_quotes(text, layout) and not _is_first_field(rests[line], text, layout)
    ]
    part.set_malformed(dict.fromkeys(lines, BROKEN), texts)


def _is_first_field(line: str, above: str, layout: Layout) -> bool:
    """An id such as `A1004` alone on its line is a row that lost its other fields."""
    return bool(re.search("[0-9]", line)) and outline(line) == outline(above.partition(layout.delimiter)[0].strip('"'))


def _ends_in_quotes(record: str, layout: Layout) -> bool:
    """A closing quote shows that the last value is whole."""
    return layout.dialect.quote is not None and record.endswith(layout.dialect.quote)
