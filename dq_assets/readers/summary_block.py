"""Labels with their values above a table, such as a bank's `IBAN;DE02…` and `Balance;1.234,56;EUR`."""

import re
from collections.abc import Sequence

MOST_LINES = 30
# A number, an amount or a date.
_VALUE = re.compile(r"(?:[A-Z]{3} ?)?[^\w]{0,3}[0-9][\W0-9TZ]*(?:[A-Z]{2,3})?")

Row = dict[int, str]


def below_summary(lines: Sequence[Sequence[str]]) -> int | None:
    """The index of the header, if such a block stands above it."""
    rows = [{at: cell.strip()[:200] for at, cell in enumerate(line) if cell.strip()} for line in lines]
    above: list[Row] = []
    for index, row in enumerate(rows[: MOST_LINES + 1]):
        if above and _is_names(row) and _ends_summary(above, row, [*filter(None, rows[index + 1 :])], rows[index - 1]):
            return index
        if len(row) > 1:
            if _VALUE.fullmatch(row[min(row)]):
                return None
            above.append(row)
    return None


def _ends_summary(above: list[Row], header: Row, below: list[Row], before: Row) -> bool:
    parted, labelled = len(before) < 2, all(row[min(row)].endswith(":") for row in above)
    if not (_heads_values(header, below) if below else parted):
        return False
    if labelled:
        return max(map(len, above)) <= len(header) or parted
    if len(above[0]) >= len(header) or max(map(len, above)) >= len(header) + parted:
        return False
    # The block may be the table, with another one below it.
    tabular = len(above) > 2 and _heads_values(above[0], above[1:])
    if _is_names(above[0]) and len(above[0]) > max(above[0]) - min(above[0]):
        return parted and len(below) > len(above) and not tabular
    return (parted or len(above) > 1) and not (tabular and min(map(len, above)) > 2)


def _is_names(row: Row) -> bool:
    words = all(re.search(r"[^\W\d]", cell) and not re.search(r"[0-9]{3}|:$", cell) for cell in row.values())
    return len(row) > 1 and words and not any(map(_VALUE.fullmatch, row.values()))


def _heads_values(header: Row, below: list[Row]) -> bool:
    columns = ([row[at] for row in below[:10] if at in row and len(row) > 1] for at in header)
    return any(cells and all(map(_VALUE.fullmatch, cells)) for cells in columns)
