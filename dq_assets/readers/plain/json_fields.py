"""JSON Lines whose records all have the first one's keys, in its order.

Without a backslash, and with no comma in a value, such a line is comma-separated fields that each start with a key.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from dq_assets.engines import sql
from dq_assets.readers.json_record import NUMBER_PATTERN, Keys, Malformed, Number, parse
from dq_assets.readers.plain.lines import Grammar, Lines
from dq_assets.readers.plain.text_files import Fields, PlainText
from dq_assets.readers.spelling import matches
from dq_assets.readers.text import Text
from dq_assets.readers.typed import NOTHING, NUMBER, SPELLED

# No string has a control character as it is, and only Python reads escapes.
REFUSED = bytes(set(range(32)) - set(b"\r\n")) + b"\\"
# So many of the first lines must look plain.
LEAST_SHARE = 0.9
_VALUES = {str: r'"[^",\\]*"', Number: r"[-0-9][-+.0-9eE]*", bool: "true|false"}


def plain_json(text: Text, head: list[str], order: list[str], keys: Keys, numeric: set[int]) -> PlainText | None:
    """`order` has the keys of the `head`'s records, and `numeric` the positions of the columns of numbers."""
    kinds: dict[str, type] = {key: Number if keys.columns[key] in numeric else str for key in order}
    for line in reversed(head):
        with suppress(Malformed):
            kinds |= {key: type(value) for key, value in parse(line) if type(value) in _VALUES}
    colon = '": ' if '": ' in head[0] else '":'
    labels = [f'{" " * (len(colon) - 2) if at else "{"}"{key}{colon}' for at, key in enumerate(order)]
    members = (f"{re.escape(label)}(?:null|{_VALUES[kinds[key]]})" for label, key in zip(labels, order, strict=True))
    pattern = re.compile(",".join(members) + r"\}\r?\n?")
    if sum(bool(pattern.fullmatch(line)) for line in head) < min(LEAST_SHARE * len(head), max(len(head) - 1, 1)):
        return None

    others = [key for key in order if keys.columns[key] is None]
    cells, sound = {}, []
    for at, (label, key) in enumerate(zip(labels, order, strict=True)):
        cell = f"x{others.index(key)}" if key in others else f"c{keys.columns[key]}"
        cells[key], test = _member(f"f{at}", cell, label, "}" if at == len(order) - 1 else "", kinds[key])
        sound.append(test)
    by_column, columns = {keys.columns[key]: key for key in order}, range(len(keys.names.columns))
    form = Fields(
        Grammar(",", len(order), refused=REFUSED),
        cells=tuple(cells[by_column[at]] if at in by_column else None for at in columns),
        extra=tuple((key, cells[key]) for key in others),
        sound=" AND ".join(sound),
        kinds="".join(
            (NUMBER if kinds[by_column[at]] is Number else SPELLED) if at in by_column else NOTHING for at in columns
        ),
    )
    return PlainText.of(form, Lines(text, form.grammar, 0), partial(_sample, text, len(head), keys, pattern))


def _member(field: str, cell: str, label: str, end: str, kind: type) -> tuple[str, str]:
    """SQL for a field's `cell`, and a condition that the field is `label`, a value of that kind or null, and `end`."""
    quote = '"' if kind is str else ""
    start, stop, null = label + quote, quote + end, f"{field} = {sql.text(f'{label}null{end}')}"
    size = len((start + stop).encode())
    inner = f"substring({field}, {len(start) + 1}, length({field}) - {len(start + stop)})"
    valid = {
        str: f"NOT contains({cell}, '\"')",
        Number: matches(cell, NUMBER_PATTERN),
        bool: f"{cell} IN ('true', 'false')",
    }
    framed = f"prefix({field}, {sql.text(start)}) AND suffix({field}, {sql.text(stop)})"
    empty = f"strlen({field}) = {size}" if quote else "false"
    sound = f"CASE WHEN {cell} IS NULL THEN {null} OR ({framed} AND {empty}) ELSE {framed} AND {valid[kind]} END"
    return f"CASE WHEN strlen({field}) > {size} AND NOT {null} THEN {inner} END", sound


def _sample(text: Text, count: int, keys: Keys, plain: re.Pattern[str]) -> Iterator[list[str | None]]:
    for line in filter(plain.fullmatch, text.head(count)):
        with suppress(Malformed):
            yield keys.cells(line)
