"""Balances under labels that no list has. The last row's number is the first one's plus those between them."""

import re
from collections.abc import Container, Iterator
from itertools import combinations
from typing import NamedTuple

from dq_assets.contract.naming import names_an_entry, names_an_id
from dq_assets.engines import duck, sql
from dq_assets.readers import currencies
from dq_assets.readers.adding import is_figure, label_columns, numbers_at, rounding, was_added
from dq_assets.readers.table import EMPTY, Part
from dq_assets.readers.top_rows import Cells, Top, is_date, tidied
from dq_assets.readers.totals import TextsAt

ADDS_UP = (
    "The line seems to be an opening or closing balance, since the file's last row is its first plus those between."
    " If so, set `delivery.ignore_lines: [balances]`. If it is data, give the column of its label a `pattern`, even"
    " `.*`."
)
# So many columns are tried for the amounts, and for the one that says debit or credit.
MOST_COLUMNS = 6
_WORD = re.compile(r"[^\W\d_]+")
_OPENS = re.compile("open(?:ing)?|start(?:ing)?|begin(?:ning)?|opbd|prcd")
_CLOSES = re.compile("close|closing|end(?:ing)?|clbd")
_BALANCE = re.compile(
    r"\bbal(?:ances?)?\b(?! transfer)|sald|solde|kontostand|bakiye|egyenleg|z[ůo]stat[eo]k|stanje|atlikums|likutis"
    "|остаток|залишок|баланс|υπόλοιπο|余额|餘額|残高|잔액|ยอด|رصيد|יתר[הת]"
)


class _Sums(NamedTuple):
    # The closing lines less the opening ones.
    change: float
    between: float
    # The size of the amounts on those lines themselves.
    ends: float


def paired_labels(first: Cells, last: Cells, between: list[Cells], naming: Container[int] | None = None) -> list[int]:
    """The columns in which the two rows' labels may be those of balances. Any journal entry adds up as they do.

    The labels must say so, or both rows must lack what the others have in one of the `naming` columns, such as an id.
    """
    found = []
    empty = [at for at, (a, b) in enumerate(zip(first, last, strict=False)) if not (a or b)]
    empty = [at for at in empty if naming is None or at in naming]
    for at, (opening, closing) in enumerate(zip(map(_words, first), map(_words, last), strict=False)):
        others = [row for row in between if _words(row[at]) not in (opening, closing)] if opening and closing else []
        if not (opening and closing) or (between and not others):
            continue
        opposite = _are_opposites(opening, closing) or _are_opposites(closing, opening)
        is_unnamed = opening != closing and len(others) > 1 and any(all(row[gap] for row in others) for gap in empty)
        if _say_balance(first[at], last[at]) or opposite or is_unnamed:
            found.append(at)
    return found


def _words(cell: str) -> list[str]:
    return _WORD.findall(cell.lower()) if len(cell) < 80 else []


def _are_opposites(opening: list[str], closing: list[str]) -> bool:
    return any(map(_OPENS.fullmatch, opening)) and any(map(_CLOSES.fullmatch, closing))


def _say_balance(*labels: str) -> bool:
    return all(_BALANCE.search(label.lower()) for label in labels)


def set_aside_if_they_add_up(part: Part, texts_at: TextsAt, top: Top) -> None:
    if len(top.rows) < 2 or not (last := part.last_record()):
        return
    nulls, free = part.contract.delivery.null_values, label_columns(part.contract)
    rows = [cells for line, cells in top.in_contracts_order(nulls).items() if line < last[0]]
    if not rows:
        return
    opening, *between, closing = [*rows, tidied(last[1], nulls)]
    ids = [at for at, name in enumerate(part.contract.columns) if names_an_entry(name)]
    naming = [*ids, *(at for at, cell in enumerate(between[0] if between else []) if is_date(cell))]
    # Entries that happen to add up, as a deposit and its repayment do, have ids as the others have.
    has_ids = any(opening[at] and closing[at] and opening[at] != closing[at] for at in ids)
    for at in [at for at in paired_labels(opening, closing, between, naming) if at in free][:MOST_COLUMNS]:
        labels = opening[at], closing[at]
        if {*labels} & {*free[at]} or (has_ids and not _say_balance(*labels)):
            continue
        if lines := _balances(part, at, opening, closing, between):
            part.set_malformed(dict.fromkeys(lines, ADDS_UP), texts_at(lines))
            return


def _balances(part: Part, label: int, opening: Cells, closing: Cells, between: list[Cells]) -> list[int]:
    """The lines with either label, if they add up. A file of several accounts has a pair for each."""
    figures: dict[int, str] = {}
    for row in (closing, opening, *between):
        figures |= {at: cell for at, cell in enumerate(row) if at not in figures and is_figure(part, at, cell)}
    names = [*part.contract.columns]
    amounts = [at for at in figures if not names_an_id(names[at])][:MOST_COLUMNS]
    if not all(any(row[at] for at in amounts) for row in (opening, closing)):
        return []
    money = {at: sign for at in amounts if (sign := currencies.beside(figures[at]))}
    words = rf"array_to_string(regexp_extract_all(lower(c{label}), '\pL+'), ' ')"
    opens, closes = (f"{words} = {sql.text(' '.join(_words(row[label])))}" for row in (opening, closing))
    # Under one label for both, they take turns.
    turn = f"1 - 2 * (count(*) FILTER ({opens}) OVER (ORDER BY _line) % 2)" if opens == closes else "-1"
    rows = f"""(
        SELECT *{numbers_at(part, amounts, money)[1]},
            CASE WHEN {opens} THEN {turn} WHEN {closes} THEN 1 ELSE 0 END AS side
        FROM {part.table} WHERE {part.rows} AND _malformed IS DISTINCT FROM '{EMPTY}')"""
    moves = dict(_movements(amounts, between))
    sums = (f"[sum(side * ({m})), sum({m}) FILTER (side = 0), sum(abs(side * ({m})))]" for m in moves)
    lines, pairs, terms, erased, has_cents, found = duck.row(
        part.connection,
        f"SELECT list(_line) FILTER (side <> 0), sum(side) = 0, count(*) FILTER (side = 0),"
        f" bool_or({was_added(part, amounts)}), bool_or({' OR '.join(f'n{at} % 1 <> 0' for at in amounts)}),"
        f" [{', '.join(sums)}] FROM {rows}",
    )
    if not pairs or erased:
        return list(lines) if pairs else []
    summed = {move: _Sums(*(figure or 0 for figure in own)) for move, own in zip(moves, found, strict=True)}
    is_declared = "balances" in part.contract.delivery.ignore_lines
    is_named = _are_named(opening[label], closing[label], terms)
    both = [at for at in amounts if opening[at] and closing[at]]
    for move, own in summed.items():
        used = moves[move]
        changes = [summed[f"n{at}"].change for at in both if at in used]
        changes += [own.change] if all(any(row[at] for at in used) for row in (opening, closing)) else []
        is_sure = is_declared or (bool(changes) and is_named and own.ends >= 10)
        # Beside a running balance, every first row would add up. An opening one has no amount of its own.
        if not any(opening[at] or closing[at] for at in used) or (is_named and not own.ends):
            changes = [summed[f"n{at}"].change for at in both if at not in used]
        for change in (abs(change) for change in changes if abs(abs(change) - abs(own.between)) <= rounding(1)):
            # Small whole numbers add up by chance, and so does nothing.
            if is_sure or (terms > 0 and change >= 1 and (has_cents or (terms > 2 and change >= 50))):
                return list(lines)
    return []


def _are_named(opening: str, closing: str, terms: int) -> bool:
    """Whether the labels have a word for a balance, or are a pair such as `Opening stock` around several `terms`."""
    mine, theirs = _words(opening), _words(closing)
    is_pair = (mine[0], theirs[0]) == ("opening", "closing") and mine[1:] == theirs[1:]
    return _say_balance(opening, closing) or (is_pair and terms > 1)


def _movements(amounts: list[int], between: list[Cells]) -> Iterator[tuple[str, set[int]]]:
    """SQL for each way in which a row may change the balance, and the columns of amounts that it uses."""
    yield from ((f"n{at}", {at}) for at in amounts)
    yield from ((f"coalesce(n{a}, 0) - coalesce(n{b}, 0)", {a, b}) for a, b in combinations(amounts, 2))
    flags = [(at, cells[0]) for at, cells in enumerate(zip(*between, strict=True)) if len({*cells}) <= 2]
    for flag, value in [(at, value) for at, value in flags if 0 < len(value) < 10 and at not in amounts][:MOST_COLUMNS]:
        is_plus = f"trim(c{flag}) = {sql.text(value)}"
        yield from ((f"CASE WHEN {is_plus} THEN n{at} ELSE -n{at} END", {at}) for at in amounts)
