"""Balances under labels that no list has. The last row's number is the first one's plus those between them."""

import re
from collections.abc import Iterator
from itertools import combinations

from dq_assets.contract.naming import names_a_thing, names_an_id
from dq_assets.engines import duck, sql
from dq_assets.readers import currencies
from dq_assets.readers.adding import is_figure, numbers_at, rounding, was_added
from dq_assets.readers.decoration import UNTYPED
from dq_assets.readers.table import EMPTY, Part
from dq_assets.readers.top_rows import Top
from dq_assets.readers.totals import TextsAt

ADDS_UP = (
    "The line seems to be an opening or closing balance, since the file's last row is its first plus those between."
    " If so, set `delivery.ignore_lines: [balances]`. If it is data, give the column of its label a `pattern`, even"
    " `.*`."
)
# So many columns are tried for the amounts, and for the one that says debit or credit.
MOST_COLUMNS = 6
_WORD = re.compile(r"[^\W\d_]+")
_OPENS, _CLOSES = re.compile("open|start|begin|initial|opbd|prcd"), re.compile("clos|end|final|clbd")
_BALANCE = re.compile("bal|saldo|solde")
# Net pay is gross pay less deductions, and both are figures of a report.
_SUBTOTALS = {"gross", "net", "brutto", "netto", "before", "after"}

Cells = list[str]


def paired_labels(first: Cells, last: Cells, between: list[Cells]) -> list[int]:
    """The columns in which the two rows have labels that belong together, and are unlike those of the others."""
    pairs = {at: (_words(first[at]), _words(last[at])) for at in range(min(len(first), len(last)))}
    pairs = {at: pair for at, pair in pairs.items() if all(pair) and pair[0] != pair[1]}
    found = []
    for at, (opening, closing) in pairs.items():
        others = [row for row in between if _words(row[at]) not in (opening, closing)]
        usual = {word for row in others for word in _words(row[at])}
        shared = any(_alike(a, b) for a in {*opening} - usual for b in {*closing} - usual)
        opposite = any(map(_OPENS.match, opening)) and any(map(_CLOSES.match, closing))
        cells = zip(first, last, *others, strict=False)
        gap = len(others) > 1 and any(not (a or b) and all(rest) for a, b, *rest in cells)
        is_rare = bool(others) or not between
        if is_rare and (shared or opposite or gap) and _SUBTOTALS.isdisjoint([*opening, *closing]):
            found.append(at)
    return found


def _words(cell: str) -> list[str]:
    return _WORD.findall(cell.lower()) if len(cell) < 80 else []


def _alike(one: str, other: str) -> bool:
    """Some languages write a label as one word, as in `Alkusaldo` and `Loppusaldo`, or `期初余额` and `期末余额`."""
    length = 2 if one[-1] >= "\u2e80" else 5
    return (one == other and len(one) > 2) or (min(len(one), len(other)) > length and one[-length:] == other[-length:])


def set_aside_if_they_add_up(part: Part, texts_at: TextsAt, top: Top) -> None:
    if len(top.rows) < 2 or not (last := part.last_record()):
        return
    nulls, columns = part.contract.delivery.null_values, [*part.contract.columns.values()]
    rows = {n: ["" if at is None else fields[at] for at in top.positions] for n, fields in top.rows.items()}
    rows = {n: ["" if cell in nulls else cell.strip() for cell in row] for n, row in rows.items() if n < last[0]}
    closing = ["" if cell is None or cell in nulls else cell.strip() for cell in last[1]]
    if not rows:
        return
    opening, *between = rows.values()
    free = [at for at, column in enumerate(columns) if column.kind == "string" and column.pattern in (None, UNTYPED)]
    labels = [at for at in paired_labels(opening, closing, between) if at in free]
    for at in [at for at in labels if not {opening[at], closing[at]} & {*(columns[at].allowed or [])}][:MOST_COLUMNS]:
        if not _are_entries(part, at, opening, closing) and (lines := _balances(part, at, opening, closing, between)):
            part.set_malformed(dict.fromkeys(lines, ADDS_UP), texts_at(lines))
            return


def _are_entries(part: Part, label: int, opening: Cells, closing: Cells) -> bool:
    """A payout that equals the day's sales has an id, as they do."""
    ids = [at for at, name in enumerate(part.contract.columns) if names_an_id(name) and not names_a_thing(name)]
    has_ids = any(opening[at] and closing[at] and opening[at] != closing[at] for at in ids)
    return has_ids and not _BALANCE.search(closing[label].lower())


def _balances(part: Part, label: int, opening: Cells, closing: Cells, between: list[Cells]) -> list[int]:
    """The lines with either label, if they add up. A file of several accounts has a pair for each."""
    figures: dict[int, str] = {}
    for row in (closing, opening, *between):
        figures |= {at: cell for at, cell in enumerate(row) if at not in figures and is_figure(part, at, cell)}
    names = [*part.contract.columns]
    amounts = [at for at in figures if not names_an_id(names[at])][:MOST_COLUMNS]
    if not any(closing[at] and opening[at] for at in amounts):
        return []
    money = {at: sign for at in amounts if (sign := currencies.beside(figures[at]))}
    words = rf"array_to_string(regexp_extract_all(lower(c{label}), '\pL+'), ' ')"
    opens, closes = (f"{words} = {sql.text(' '.join(_words(row[label])))}" for row in (opening, closing))
    rows = f"""(
        SELECT *{numbers_at(part, amounts, money)[1]}, CASE WHEN {opens} THEN -1 WHEN {closes} THEN 1 ELSE 0 END AS side
        FROM {part.table} WHERE {part.rows} AND _malformed IS DISTINCT FROM '{EMPTY}')"""
    changes = [f"sum(side * n{at})" for at in amounts]
    moves = [f"sum({move}) FILTER (side = 0)" for move in _movements(amounts, between)]
    lines, pairs, terms, erased, changed, moved, fractions = duck.row(
        part.connection,
        f"SELECT list(_line) FILTER (side <> 0), sum(side) = 0, count(*) FILTER (side = 0),"
        f" bool_or({was_added(part, amounts)}), [{', '.join(changes)}], [{', '.join(moves)}],"
        f" [{', '.join(f'bool_or(n{at} % 1 <> 0)' for at in amounts)}] FROM {rows}",
    )
    is_declared = "balances" in part.contract.delivery.ignore_lines
    for at, change, has_cents in zip(amounts, changed, fractions, strict=True):
        if change is None or not (pairs and opening[at] and closing[at]):
            continue
        # Small whole numbers add up by chance, and so does nothing.
        telling = is_declared or (terms > 0 and abs(change) >= 1 and (has_cents or (terms > 2 and abs(change) >= 50)))
        margin = rounding(1)
        if erased or (telling and any(abs(abs(change) - abs(move or 0)) <= margin for move in moved)):
            return list(lines)
    return []


def _movements(amounts: list[int], between: list[Cells]) -> Iterator[str]:
    """SQL for each way in which a row may change the balance: with a sign, as debit and credit, or by a flag."""
    yield from (f"n{at}" for at in amounts)
    yield from (f"coalesce(n{a}, 0) - coalesce(n{b}, 0)" for a, b in combinations(amounts, 2))
    flags = [(at, cells[0]) for at, cells in enumerate(zip(*between, strict=True)) if len({*cells}) <= 2]
    for flag, value in [(at, value) for at, value in flags if 0 < len(value) < 10 and at not in amounts][:MOST_COLUMNS]:
        yield from (f"CASE WHEN trim(c{flag}) = {sql.text(value)} THEN n{at} ELSE -n{at} END" for at in amounts)
