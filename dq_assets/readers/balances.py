"""A statement's opening and closing balances, which are built like its transactions and would be in every sum."""

import re
from collections.abc import Iterable

from dq_assets.contract.naming import names_an_entry
from dq_assets.engines import duck
from dq_assets.readers.adding import label_columns
from dq_assets.readers.balance_sums import set_aside_if_they_add_up
from dq_assets.readers.model import Line
from dq_assets.readers.spelling import matches
from dq_assets.readers.table import ERASED, Part
from dq_assets.readers.top_rows import Top
from dq_assets.readers.totals import TextsAt

BALANCE = (
    "The line is an opening or closing balance, and no transaction. Ask for the transactions alone, or set"
    " `delivery.ignore_lines: [balances]`. If it is data, give the column of its label a `pattern`, even `.*`."
)
_REST = r"(?:[\W\d]|gbp|eur|usd|chf|cad|aud|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\W)*"
_LABEL = (
    r"(?i)\W*(?:(?:opening|closing|beginning|start(?:ing)?|end(?:ing)?|previous) (?:\w+ )?balance"
    r"|balance (?:b/?f|c/?f|b/d|c/d)"
    r"|(?:balance )?(?:brought|carried) forward|balance forward|(?:anfangs|end|schluss|eröffnungs|begin|eind) ?saldo"
    r"|(?:alter|neuer) (?:kontostand|saldo)|(?:ancien|nouveau) solde|sald?o (?:inicial|final|anterior|iniziale|finale)"
    r"|solde (?:initial|final))(?:\W+(?:as of|as at|on|at|am|vom|au))?" + _REST
)
# These end a statement only below an opening balance. Alone, one may be a shop's name.
_LAST = rf"(?i)\W*(?:(?:(?:new|current|final|account|statement) )?balance|saldo(?: ac?tual)?|solde){_REST}"
_CLOSING = re.compile("(?i)closing|end|eind|c/?[fd]|carried|schluss|neuer|nouveau|final|new|current|ac?tual")
# A table in which such labels recur, in a larger share of the rows, is about balances if its other labels recur too.
MOST_BALANCES = 0.2


def has_balance(fields: Iterable[str]) -> bool:
    return any(len(field) < 80 and re.fullmatch(_LABEL, field) for field in fields)


def set_balances_aside(part: Part, texts_at: TextsAt, top: Top, last: Line | None) -> None:
    """If a file starts or ends with one. A list of two columns is a summary, in which a balance is a figure."""
    first = next(iter(top.rows.values()), [])
    if len(top.header) < 3:
        return
    ending = last.fields if last else []
    closes = has_balance(ending) or any(len(cell) < 80 and re.fullmatch(_LAST, cell) for cell in ending)
    if not (closes and has_balance(first)):
        set_aside_if_they_add_up(part, texts_at, top)
    if has_balance([*first, *ending]):
        _set_labelled_aside(part, texts_at, last)


def _set_labelled_aside(part: Part, texts_at: TextsAt, last: Line | None) -> None:
    is_declared = "balances" in part.contract.delivery.ignore_lines
    for at, allowed in label_columns(part.contract).items():
        ends = f"_line = {last.number} AND {matches(f'c{at}', _LAST)}" if last else "false"
        rows = f"SELECT *, {matches(f'c{at}', _LABEL)} OR ({ends}) AS labelled FROM {part.table} WHERE {part.rows}"
        rows += f" AND (_malformed IS NULL OR _malformed = '{ERASED}')"
        lines, labels, count, texts = duck.row(
            part.connection,
            f"SELECT list(_line) FILTER (labelled), list(c{at}) FILTER (labelled), count(*),"
            f" count(DISTINCT c{at}) FILTER (NOT labelled) FROM ({rows})",
        )
        if not has_balance(labels or []) or {*labels} & {*allowed}:
            continue
        are_the_table = len(lines) > max(2, MOST_BALANCES * count) and 2 * texts <= count - len(lines)
        if is_declared or not (are_the_table or _are_entries(part, rows, labels)):
            part.set_malformed(dict.fromkeys(lines, BALANCE), texts_at(lines))


def _are_entries(part: Part, rows: str, labels: list[str]) -> bool:
    """A ledger books an opening balance like any other entry, with an id of its own. It books no closing one."""
    ids = [f"c{at}" for at, name in enumerate(part.contract.columns) if names_an_entry(name)]
    if not ids or any(map(_CLOSING.search, labels)):
        return False
    own = (f"bool_and({cell} IS NOT NULL) FILTER (labelled) AND count(DISTINCT {cell}) > 1" for cell in ids)
    return any(duck.row(part.connection, f"SELECT {', '.join(own)} FROM ({rows})"))
