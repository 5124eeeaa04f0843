"""Totals and balances in JSON and Parquet. They are told from rows as they are in a CSV file."""

import json
import re

from dq_assets.readers.among_rows import set_aside_among_rows
from dq_assets.readers.average_labels import has_label
from dq_assets.readers.balance_sums import paired_labels
from dq_assets.readers.balances import has_balance, set_balances_aside
from dq_assets.readers.first_total import may_be_a_total, set_first_total_aside
from dq_assets.readers.headings import lone_cell
from dq_assets.readers.model import Line
from dq_assets.readers.table import Part
from dq_assets.readers.top_rows import TOP_ROWS, Top
from dq_assets.readers.totals import MENTION, TextsAt, set_totals_aside


def may_summarise(header: list[str], first: list[list[str]], last: list[str], nulls: list[str]) -> bool:
    """Whether one of these rows may be no row. For most files, this shows without a query that none is."""
    return (
        may_be_a_total(first[0], header, nulls)
        or may_be_a_total(last, header, nulls)
        or any(re.search(MENTION, cell[:200]) for cell in last)
        or has_label([*first[0], *last])
        or any(lone_cell(row) is not None for row in first)
        or has_balance([*first[0], *last])
        or bool(paired_labels(first[0], last, [row for row in first[1:] if row != last]))
    )


def set_summaries_aside(part: Part, texts_at: TextsAt, count: int) -> None:
    """`count` is the number of the file's last line or record."""
    names = [*part.contract.columns]
    found = part.connection.execute(
        f"SELECT _line, [{', '.join(f'c{at}' for at in range(len(names)))}], _extra FROM {part.table}"
        f" WHERE {part.rows} AND _malformed IS NULL AND (_line <= {TOP_ROWS} OR _line = {count}) ORDER BY _line"
    ).fetchall()
    if len(found) < 2 and not any(has_balance(cell or "" for cell in cells) for _, cells, _ in found):
        return
    if found[-1][0] == count:
        part.last = found[-1][:2]
    extras = [json.loads(extra or "{}") for *_, extra in found]
    others = [*dict.fromkeys(key for extra in extras for key in extra)]
    rows = (
        (line, [str(cell or "") for cell in (*cells, *map(extra.get, others))])
        for (line, cells, _), extra in zip(found, extras, strict=True)
        if line <= TOP_ROWS
    )
    top = Top.of([*names, *others], [*range(len(names))], rows)
    top = set_aside_among_rows(part, texts_at, top)
    set_totals_aside(part, texts_at)
    set_first_total_aside(part, texts_at, top)
    last = part.last_record()
    set_balances_aside(part, texts_at, top, last and Line(last[0], "", [cell or "" for cell in last[1]]))
