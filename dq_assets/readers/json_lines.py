"""JSON Lines.

DuckDB's JSON parser rounds long decimals, and accepts repeated keys and trailing commas. So SQL reads only the
lines that a pattern shows to be flat, valid and keyed like the first ones. Python reads the others.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

from dq_assets.engines import sql
from dq_assets.readers.envelope import with_envelope
from dq_assets.readers.json_record import NUMBER_PATTERN, Keys, Malformed, Number, parse
from dq_assets.readers.model import Ending, Loaded
from dq_assets.readers.names import Names, like_names
from dq_assets.readers.opened import Opened
from dq_assets.readers.plain.json_fields import plain_json
from dq_assets.readers.renamed_keys import with_renames
from dq_assets.readers.rollups import is_worth_a_search
from dq_assets.readers.spreadsheet_damage import set_damaged_rows_aside
from dq_assets.readers.summary_records import may_summarise, set_summaries_aside
from dq_assets.readers.table import EMPTY, ERASED, Part, Select, extra_object
from dq_assets.readers.text import Text
from dq_assets.readers.top_rows import TOP_ROWS
from dq_assets.readers.typed import NOTHING, NUMBER, SPELLED

# `_malformed` of a line that waits for Python.
PENDING = "pending"
SAMPLE_LINES = 200
# Beyond this the pattern outgrows RE2's fast matcher.
MOST_KEYS = 100
BLANK = " \t\r\n\x1a\ufeff"

_HEX = "[0-9a-fA-F]"
_ESCAPE = rf'\\["\\/bfnrt]|\\u(?:[0-9a-cA-CefEF]{_HEX}|[dD][0-7]|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}}'
_NO_NUMBER = rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE})*"|null|true|false'


@dataclass(frozen=True)
class Shape:
    """The keys of a file's first records, in their order."""

    keys: list[str]
    # Keys that held nothing but strings and booleans. A number there is left to Python.
    wordy: set[str]
    flat: bool
    # Keys that each of them has.
    constant: set[str]
    records: int


def open_json_lines(part: Part, text: Text, names: Names) -> Opened:
    keys, shape = Keys(names), _shape(text.head(SAMPLE_LINES))
    keys.learn(shape.keys)
    part.has_records = True
    load = partial(_load, part, text, keys, shape)
    if not (text.regular and _suits_sql(shape, keys)):
        return Opened(load)
    keys.usual = [key for key in shape.keys if keys.columns[key] is None]
    numeric = {at for at, column in enumerate(part.contract.columns.values()) if column.numeric}
    return Opened(load, lambda: plain_json(text, text.head(SAMPLE_LINES), shape.keys, keys, numeric))


def _load(part: Part, text: Text, keys: Keys, shape: Shape) -> Loaded | None:
    if part.plain:
        if odd := part.take_odd_lines():
            _load_exactly(part, keys, text.lines_at(odd))
    elif text.regular and _suits_sql(shape, keys):
        part.append_in_order(_select(text, shape, keys), text.line_count)
        if part.count(f"_malformed = '{PENDING}'"):
            _load_exactly(part, keys, _pending(part))
    else:
        _load_exactly(part, keys, enumerate(text.lines(), 1))
    if not keys.columns:
        return None
    if not part.spotless or _may_summarise(part, text, keys):
        set_summaries_aside(part, partial(_lines_at, text), text.line_count)
    if text.has_sheet_signs:
        set_damaged_rows_aside(part, partial(_lines_at, text))
    # A record that parses is whole.
    broken = f"_line = {text.line_count} AND _malformed NOT IN ('{EMPTY}', '{ERASED}')"
    cut = not (text.has_final_line_end or part.spotless) and part.count(broken) > 0
    loaded = replace(keys.loaded(), ending=Ending("jsonl", text.has_final_line_end, cut))
    if shape.records > 1 and not loaded.unrecognised:
        # A key that only some records have may be a value, as in {"Ann Lee": 3}.
        loaded = replace(loaded, named=like_names(shape.constant.intersection(loaded.extra)))
    if not shape.flat and (loaded.missing or loaded.absent):
        loaded = with_envelope(loaded, keys.names, next(filter(None, (line.strip(BLANK) for line in text.lines())), ""))
        if loaded.envelope is not None:
            return loaded
    return with_renames(part, keys.names, loaded, cache(partial(_columns_in, text, keys)))


def _may_summarise(part: Part, text: Text, keys: Keys) -> bool:
    """For a file of plain lines."""
    names, nulls = [*keys.names.columns], part.contract.delivery.null_values
    try:
        lines = [*text.head(TOP_ROWS), next(text.tail(), (0, ""))[1]]
        *first, last = ([cell or "" for cell in keys.cells(line.strip(BLANK))[: len(names)]] for line in lines)
    except Malformed:
        return True
    return may_summarise(names, first, last, nulls) or is_worth_a_search(part, names, first, last)


def _columns_in(text: Text, keys: Keys, number: int) -> set[int | None]:
    _, line = next(text.lines_at([number]) if text.regular else islice(enumerate(text.lines()), number - 1, None))
    return {keys.columns.get(key) for key, _ in parse(line.strip(BLANK))}


def _lines_at(text: Text, numbers: Collection[int]) -> dict[int, str]:
    return {number: line.rstrip("\r\n") for number, line in enumerate(text.lines(), 1) if number in numbers}


def _shape(lines: list[str]) -> Shape:
    order: list[str] = []
    numeric, wordy, met = set(), set(), set()
    nested = 0
    records: list[set[str]] = []
    for line in lines:
        with suppress(Malformed):
            pairs = parse(line)
            records.append({key for key, _ in pairs})
            nested += any(isinstance(value, tuple | list) for _, value in pairs)
            for index, (key, value) in enumerate(pairs):
                if key not in met:
                    met.add(key)
                    order.insert(order.index(pairs[index - 1][0]) + 1 if 0 < index <= MOST_KEYS else 0, key)
                if isinstance(value, Number):
                    numeric.add(key)
                elif value is not None:
                    wordy.add(key)
    return Shape(
        order, wordy - numeric, flat=nested <= len(lines) / 2, constant=met.intersection(*records), records=len(records)
    )


def _suits_sql(shape: Shape, keys: Keys) -> bool:
    columns = [column for column in keys.columns.values() if column is not None]
    return (
        shape.flat
        and 0 < len(shape.keys) <= MOST_KEYS
        and len(set(columns)) == len(columns)
        and all(re.fullmatch(r"[\w@$][\w .@$-]*", key) for key in shape.keys)
    )


def _select(text: Text, shape: Shape, keys: Keys) -> Select:
    values, kinds, numbers = {}, {}, ""
    for index, key in enumerate(shape.keys, 1):
        value, kind = f"nullif(parsed[{index}], '')", f"'{SPELLED}'"
        if key not in shape.wordy:
            label = sql.text(f'"{key}":')
            number = f"regexp_extract(split_part(text, {label}, 2), '^ *(-?[0-9][^,}} ]*)', 1)"
            numbers += f", CASE WHEN {value} IS NOT NULL THEN nullif({number}, '') END AS n{index}"
            value, kind = f"coalesce(n{index}, {value})", f"CASE WHEN n{index} IS NULL THEN {kind} ELSE '{NUMBER}' END"
        values[key] = value
        kinds[keys.columns[key]] = f"CASE WHEN {value} IS NULL THEN '{NOTHING}' ELSE {kind} END"
    by_column = {keys.columns[key]: value for key, value in values.items()}
    paths, columns = sql.texts(f"/{key}" for key in shape.keys), range(len(keys.names.columns))
    parsed = (
        f"SELECT text, json_extract_string(CASE WHEN regexp_full_match(text, {sql.text(_pattern(shape))})"
        f" AND ends_with(text, '}}') THEN text END, [{paths}]) AS parsed FROM {text.relation}"
    )
    return Select(
        f"(SELECT *{numbers} FROM ({parsed}))",
        cells=[by_column.get(column, "NULL") for column in columns],
        typed=f"concat({', '.join(kinds.get(column, sql.text(NOTHING)) for column in columns)})",
        malformed=f"CASE WHEN text IS NULL THEN '{EMPTY}' WHEN parsed IS NULL THEN '{PENDING}' END",
        text="CASE WHEN parsed IS NULL THEN text END",
        extra=extra_object({key: value for key, value in values.items() if keys.columns[key] is None}),
    )


def _pattern(shape: Shape) -> str:
    """An object with any of the keys, each at most once."""
    anything = f"{_NO_NUMBER}|{NUMBER_PATTERN}"
    members = (
        rf'(?:"\Q{key}\E": *(?:{_NO_NUMBER if key in shape.wordy else anything}) *(?:, *|\}}$))?' for key in shape.keys
    )
    return r" *\{ *" + "".join(members)


def _pending(part: Part) -> Iterator[tuple[int, str]]:
    result = part.connection.execute(
        f"SELECT _line, _text FROM {part.table} WHERE {part.rows} AND _malformed = '{PENDING}' ORDER BY _line"
    )
    while batch := result.fetchmany(256):
        yield from batch
    part.drop(f"_malformed = '{PENDING}'")


def _load_exactly(part: Part, keys: Keys, lines: Iterable[tuple[int, str]]) -> None:
    def records() -> Iterator[list[str | int | None]]:
        for number, line in lines:
            if not (record := line.strip(BLANK)):
                yield [number, EMPTY]
                continue
            try:
                yield [number, None, None, *keys.cells(record)]
            except Malformed as reason:
                yield [number, str(reason), line.rstrip("\r\n")]

    width = len(keys.names.columns)
    staged, count = part.stage(records(), width + 5)
    select = Select(staged, [f"r[{i + 4}]" for i in range(width)], "r[2]", "r[3]", f"r[{width + 4}]", f"r[{width + 5}]")
    part.append(select, "r[1]::BIGINT", count)
