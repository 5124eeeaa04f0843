"""Strings, booleans and JSON."""

from dq_assets.engines import sql
from dq_assets.readers.spelling import BLANKS, matches, starts_visibly
from dq_assets.readers.typed import ROUNDED, Cells

TRUE, FALSE = ["true", "t", "yes", "y", "on", "1", "1.0"], ["false", "f", "no", "n", "off", "0", "0.0"]
BOOLEAN_ADVICE = "A boolean is true or false, yes or no, 1 or 0."
# DuckDB's JSON parser accepts these, which no other reader of the published value need do.
NOT_JSON = r"(?i),\s*[]}]|nan|inf"
# A spreadsheet writes a number of twelve digits or more so, and other programs a float.
SHORTENED = r" *[1-9](?:[.,][0-9]{1,16})?[eE]\+0?(?:1[1-9]|[23][0-9]) *"
LOST_DIGITS = (
    "A spreadsheet or a float took a long number's last digits, as when 4006381333931 is saved as 4.00638E+12."
    " Ask for the file with this column written as text, and not saved again by a spreadsheet."
)


def unless_blank(text: str) -> str:
    """`text` as it is, or NULL if it is only spaces."""
    return f"CASE WHEN {starts_visibly(text)} THEN {text} WHEN ltrim({text}, {sql.text(BLANKS)}) <> '' THEN {text} END"


def shortened(text: str) -> str:
    """A condition for an id that has lost its last digits, so that different ids may have become one."""
    return f"CASE WHEN contains({text}, '+') THEN {matches(text, SHORTENED)} ELSE false END"


def identifier(cells: Cells, text: str) -> str:
    return cells.pick(ROUNDED, "NULL::VARCHAR", f"CASE WHEN NOT ({shortened(cells.text)}) THEN {text} END")


def boolean(text: str) -> str:
    word = f"lower({text})"
    return f"CASE WHEN {word} IN ({sql.texts(TRUE)}) THEN true WHEN {word} IN ({sql.texts(FALSE)}) THEN false END"


def json(text: str) -> str:
    outside_strings = rf"""regexp_replace({text}, '"(?:[^"\\]|\\.)*"', '0', 'g')"""
    lenient = f"CASE WHEN regexp_matches({text}, '{NOT_JSON}') THEN regexp_matches({outside_strings}, '{NOT_JSON}') END"
    return f"CASE WHEN {lenient} THEN NULL ELSE TRY_CAST({text} AS JSON) END"
