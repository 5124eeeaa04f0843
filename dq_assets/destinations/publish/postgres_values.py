"""DuckDB's names, types and values as PostgreSQL takes them."""

import json
from collections.abc import Generator, Iterable
from contextlib import closing
from decimal import Decimal
from typing import Any

from dq_assets.destinations.publish.writer import Rows, Table, batches, fitted, tag
from dq_assets.engines import duck, sql

NAME_BYTES = 63
BATCH_ROWS = 8_192
_SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}
_TYPES = {
    "VARCHAR": "text",
    "VARCHAR[]": "text[]",
    "DOUBLE": "double precision",
    "JSON": "jsonb",
    # With no digits given, a wider decimal needs no change to the table.
    "DECIMAL": "numeric",
}
# PostgreSQL's text cannot have a NUL. This is the symbol for one.
NUL_SIGN = "␀"
_STRING = r'"(?:[^"\\]|\\.)*"'
# The most that PostgreSQL's numeric holds, before the point and after it.
_DIGITS, _PLACES = 131_072, 16_383
_DEEPEST = 500


def type_of(kind: str) -> str:
    return _TYPES.get(kind.partition("(")[0], kind.lower())


def short(name: str) -> str:
    """PostgreSQL would cut a long name, and so could make two alike."""
    return name if len(name.encode()) <= NAME_BYTES else _tagged(name)


def column_names(names: Iterable[str]) -> dict[str, str]:
    return fitted(names, lambda name: f"{name}_" if name in _SYSTEM_COLUMNS else short(name), _tagged)


def _tagged(name: str) -> str:
    return name.encode()[: NAME_BYTES - len(tag(name))].decode(errors="ignore") + tag(name)


def prepare(connection: duck.Connection) -> None:
    connection.create_function("dq_fits_jsonb", _fits_jsonb, ["VARCHAR"], "BOOLEAN")


def inexact(table: Table) -> str:
    """SQL for a row with a NUL, or with JSON that `jsonb` would refuse or change."""
    conditions = ["false"]
    for name, kind in table.columns.items():
        value = sql.name(name)
        if kind == "JSON":
            conditions.append(f"contains({value}::VARCHAR, chr(0))")
            conditions.append(f"CASE WHEN {_parses(name)} THEN {_has_escaped_nul(value)} OR NOT {_fits(value)} END")
        elif kind.startswith("VARCHAR"):
            conditions.append(
                f"contains({value if kind == 'VARCHAR' else f'array_to_string({value}, chr(32))'}, chr(0))"
            )
    return " OR ".join(conditions)


def for_copy(connection: duck.Connection, table: Table, rows: Rows) -> Generator[bytes, None, None]:
    # It is slow to import, and most commands have no rows to write.
    from dq_assets.destinations.publish.postgres_copy import encoded, prepared

    fields = (f"{prepared(_storable(name, kind), kind)} AS {sql.name(name)}" for name, kind in table.columns.items())
    with closing(batches(connection, f"SELECT {', '.join(fields)}", rows, BATCH_ROWS)) as stream:
        yield from encoded(stream, list(table.columns.values()))


def _storable(name: str, kind: str) -> str:
    value = sql.name(name)
    if kind == "JSON":
        text = f"{value}::VARCHAR"
        signed = rf"replace(replace({text}, '\\', '\u005c'), '\u0000', '{NUL_SIGN}')"
        return f"CASE WHEN {_parses(name)} THEN if({_fits(value)}, {signed}, {_quoted(text)}) ELSE {_quoted(text)} END"
    if kind == "VARCHAR[]":
        return f"list_transform({value}, lambda item: {_signed('item')})"
    return _signed(value) if kind == "VARCHAR" else value


def _signed(text: str) -> str:
    return f"if(contains({text}, chr(0)), replace({text}, chr(0), '{NUL_SIGN}'), {text})"


def _quoted(text: str) -> str:
    return f"to_json({_signed(text)})::VARCHAR"


def _parses(name: str) -> str:
    """A malformed record's payload is its own text, which becomes a JSON string."""
    value = sql.name(name)
    return (
        f"starts_with(ltrim({value}), '{{') AND json_valid({value})" if name == "_payload" else f"{value} IS NOT NULL"
    )


def _has_escaped_nul(value: str) -> str:
    return rf"contains(replace({value}::VARCHAR, '\\', ''), '\u0000')"


def _fits(value: str) -> str:
    """Only JSON that could be unfit is parsed in Python."""
    text = f"{value}::VARCHAR"
    keys = rf"""list_filter(regexp_extract_all({text}, '({_STRING})(\s*:)?'), lambda s: ends_with(s, ':'))"""
    odd = r"""(?i),\s*[]}]|[:,[]\s*-?(nan|inf)|\de[-+]?\d{4}|"\s+:|\\[u/][^"]*":"""
    doubtful = (
        f"strlen({text}) > {2 * _DEEPEST} OR regexp_matches({text}, '{odd}') OR list_unique({keys}) < len({keys})"
    )
    return f"(CASE WHEN {doubtful} THEN dq_fits_jsonb({text}) ELSE true END)"


def _fits_jsonb(text: str) -> bool:
    """`jsonb` keeps only the last of a repeated key, and has limits on numbers and on depth."""

    def refuse(reason: object) -> None:
        raise ValueError

    def members(pairs: list[tuple[str, Any]]) -> list[Any]:
        if len({key.replace("\0", NUL_SIGN) for key, _ in pairs}) < len(pairs):
            refuse(pairs)
        return [value for _, value in pairs]

    def number(digits: str) -> None:
        value = Decimal(digits)
        if value.adjusted() >= _DIGITS or -int(value.as_tuple().exponent) > _PLACES:
            refuse(digits)

    try:
        level = [
            json.loads(text, object_pairs_hook=members, parse_float=number, parse_int=number, parse_constant=refuse)
        ]
    except (ValueError, ArithmeticError, RecursionError):
        return False
    for _ in range(_DEEPEST):
        if not (level := [inner for outer in level if isinstance(outer, list) for inner in outer]):
            return True
    return False
