"""What a spreadsheet leaves in place of a value: a formula's error, or a long id cut down to 4.00638E+12.

In any other type such a cell cannot be read. A string would take it, so its row is set aside as malformed.
"""

from dq_assets.engines import duck, sql
from dq_assets.readers.casts.strings import LOST_DIGITS
from dq_assets.readers.spelling import SHEET_ERRORS, matches
from dq_assets.readers.table import Part
from dq_assets.readers.totals import TextsAt

# A spreadsheet's own way to shorten a number has a capital E, and at most six digits.
SHORTENED = r"[1-9](?:[.,][0-9]{1,5})?E\+(?:1[1-9]|2[0-9])"

_IF_MEANT = "If such text is meant, give the column a `pattern` or `allowed`."


def failed_formula(column: str) -> str:
    return (
        f"`{column}` has a spreadsheet's error, from a formula that failed. Ask for the formula to be mended. If the"
        f" error means null, list it in `delivery.null_values`. {_IF_MEANT}"
    )


def set_damaged_rows_aside(part: Part, texts_at: TextsAt | None = None) -> None:
    """An id that tells rows apart is left to its type, which fails it on less evidence.

    Without `texts_at`, a record's text is its values as JSON.
    """
    if not (columns := part.contract.free_text):
        return
    rows, tests = f"FROM {part.table} WHERE {part.rows}", {}
    for at, name in columns.items():
        nulls = part.contract.nulls_of(part.contract.columns[name])
        if errors := [error for error in SHEET_ERRORS if error not in nulls]:
            tests[f"CASE WHEN starts_with(c{at}, '#') THEN c{at} IN ({sql.texts(errors)}) END"] = failed_formula(name)
    shortened = {
        at: f"CASE WHEN contains(c{at}, 'E+') THEN {matches(f'c{at}', SHORTENED)} END"
        for at, name in columns.items()
        if name not in part.contract.identifiers
    }
    if not (asked := [*tests, *shortened.values()]):
        return
    answers = duck.row(part.connection, f"SELECT {', '.join(f'bool_or({test})' for test in asked)} {rows}")
    met = {test for test, answer in zip(asked, answers, strict=True) if answer}
    for at, test in shortened.items():
        if test in met and duck.scalar(part.connection, f"SELECT {_are_ids(f'c{at}')} {rows}"):
            tests[test] = f"`{columns[at]}` has lost digits. {LOST_DIGITS} {_IF_MEANT}"
    if whens := " ".join(f"WHEN {test} THEN {sql.text(reason)}" for test, reason in tests.items() if test in met):
        found = part.connection.execute(f"SELECT _line, CASE {whens} END AS reason {rows} AND reason IS NOT NULL")
        reasons = dict(found.fetchall())
        part.set_malformed(reasons, (texts_at or part.as_json)(reasons))


def _are_ids(cell: str) -> str:
    """An aggregate: whether a column's values such as 4.00638E+12 were ids, and are not measurements.

    The column has one with all six digits, or long ids that stayed whole, and no other number with a fraction.
    """
    short = matches(cell, SHORTENED)
    telling = f"({short} AND length({cell}) = 11) OR {matches(cell, '[0-9]{8,}')}"
    measured = matches(cell, "-?[0-9]+(?:[.,][0-9]+|(?:[.,][0-9]+)?[eE][-+]?[0-9]+)")
    return f"bool_or({telling}) AND NOT bool_or({measured} AND NOT {short})"
