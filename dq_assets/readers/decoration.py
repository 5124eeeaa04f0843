"""Comments and ruled lines that happen to have a row's number of fields. Columns of strings would take them."""

import re

from dq_assets.readers.adding import UNTYPED
from dq_assets.readers.table import Part
from dq_assets.readers.totals import TextsAt

_IF_A_ROW = "If such a line is a row, give its first column a `pattern`, even `.*`."
COMMENT = f"The line starts with `# `, unlike the rows, so it seems to be a comment. {_IF_A_ROW}"
RULER = f"The line has only dashes, as below the column names of a printed table. {_IF_A_ROW}"
# More lines than this that start alike are the column's values.
MOST_LINES = 200


def is_unruled(part: Part) -> bool:
    """Whether the contract leaves open what the first column's values look like."""
    first = next(iter(part.contract.columns.values()))
    return first.pattern in (None, UNTYPED) and not first.allowed


def set_decoration_aside(part: Part, texts_at: TextsAt) -> None:
    first, *others = part.contract.columns.values()
    if first.kind != "string" or not is_unruled(part) or not others:
        return
    cells = ", ".join(f"c{at}" for at in range(len(part.contract.columns)))
    found = part.connection.execute(f"""
        SELECT _line, [{cells}] FROM {part.table}
        WHERE (c0 LIKE '#%' OR c0 LIKE '--%') AND {part.rows} LIMIT {MOST_LINES + 1}
    """).fetchall()
    if not found or len(found) > MOST_LINES:
        return
    reasons = {line: RULER for line, values in found if all(re.fullmatch(r"-{2,} *", v or "") for v in values)}
    marked = {line: values[0] for line, values in found if values[0].startswith("#")}
    # Beside `#1042` or `#sale`, a `#` is how the column's values start.
    if all(re.match(r"#+ +[^\W\d]", text) for text in marked.values()) and part.count("c0 NOT LIKE '#%'"):
        reasons |= dict.fromkeys(marked, COMMENT)
    if reasons:
        part.set_malformed(reasons, texts_at(reasons))
