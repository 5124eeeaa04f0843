"""Each column's cast.

One pass finds the columns whose every value is spelled canonically. DuckDB's own cast is right for those, and
far cheaper to plan and run. Only the others get the SQL that reads people's spellings.
"""

from dataclasses import dataclass
from datetime import date

from dq_assets.contract.model import Column, Contract
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import Connection
from dq_assets.readers import numerals
from dq_assets.readers.casts import numbers, times
from dq_assets.readers.spelling import cell_text, matches

TRUE, FALSE = ["true", "t", "yes", "y", "on", "1", "1.0"], ["false", "f", "no", "n", "off", "0", "0.0"]
NULL_WORDS = {"na", "n/a", "#n/a", "nan", "nat", "null", "none", "nil", r"\n", "-", "--", "?"}
# DuckDB's JSON parser accepts these, which no other reader of the published value need do.
NOT_JSON = r"(?i),\s*[]}]|nan|inf"


@dataclass(frozen=True)
class Cast:
    # SQL for the text, or NULL where the cell means null.
    text: str
    # SQL for the typed value, or NULL where the text is null or cannot be read. It never raises.
    value: str
    # What to add to a finding about values that could not be read.
    advice: str = ""
    # Whether `value` costs so little that computing it again is better than storing it.
    cheap: bool = False


def casts_for(
    connection: Connection, contract: Contract, table: str = "delivered", day: date | None = None
) -> dict[str, Cast]:
    """Casts by column name. They suit the rows that `table` has now: ask again after changing it.

    `day` is the day that the rows were delivered for, where there is one.
    """
    columns, nulls = list(contract.columns.values()), contract.delivery.null_values
    stated = contract.delivery.decimal
    irregular = _irregular(connection, contract, table)
    texts = [cell_text(f"c{i}", nulls) for i in range(len(columns))]
    spelled_numbers = any(columns[i].numeric for i in irregular) or numerals.semicolon_files(connection, table)
    numeric = [i for i, column in enumerate(columns) if column.numeric and spelled_numbers]
    marks = numerals.settle(connection, table, numeric, nulls, stated)
    unformatted = {i: texts[i] for i in irregular if columns[i].temporal and not columns[i].format}
    habits = times.settle(connection, table, unformatted)

    def cast(i: int, column: Column) -> Cast:
        cell, text = f"c{i}", texts[i]
        known = f"CASE WHEN {cell} NOT IN ({sql.texts(nulls)}) THEN {cell} END" if nulls else cell
        direct = f"TRY_CAST({known} AS {column.sql_type})"
        if column.kind == "string":
            return Cast(known, known, cheap=True)
        if column.kind == "json":
            return Cast(text, _json(text))
        if column.temporal and column.format:
            return Cast(text, times.formatted(text, column), times.format_advice(column))
        # A canonical 1.234 is a thousand in a file of decimal commas.
        trusted = not column.numeric or stated or not {",", "either"} & set(marks.of(i).values())
        if i not in irregular and trusted:
            return Cast(known, direct, cheap=True)
        if column.numeric:
            value = numbers.value(marks, i, text, column)
        else:
            value = times.value(habits[i], text, column) if column.temporal else _boolean(text)
        if trusted:
            value = f"CASE WHEN {matches(known, _canonical(column, contract))} THEN {direct} ELSE {value} END"
        return Cast(text, value, advice(i, column, _unread(connection, table, text, value)))

    def advice(i: int, column: Column, unread: list[str]) -> str:
        if unread and all(text.strip().lower() in NULL_WORDS for text in unread):
            return "If that means null, list it in `delivery.null_values`."
        if column.numeric:
            return numbers.advice(marks, i, column, unread)
        return times.advice(habits[i], column) if column.temporal else "A boolean is true or false, yes or no, 1 or 0."

    return {name: cast(i, column) for i, (name, column) in enumerate(contract.columns.items())}


def _irregular(connection: Connection, contract: Contract, table: str) -> list[int]:
    """The typed columns that have a value which is neither canonical nor null."""
    nulls, tests = contract.delivery.null_values, {}
    for i, column in enumerate(contract.columns.values()):
        if column.kind not in ("string", "json") and not column.format:
            means_null = f" OR c{i} IN ({sql.texts(nulls)})" if nulls else ""
            tests[i] = f"bool_and({matches(f'c{i}', _canonical(column, contract))}{means_null})"
    if not tests:
        return []
    regular = duck.row(connection, f"SELECT {', '.join(tests.values())} FROM {table}")
    return [i for i, answer in zip(tests, regular, strict=True) if answer is False]


def _unread(connection: Connection, table: str, text: str, value: str) -> list[str]:
    """Some texts that fail. Advice needs only a sample, so a large table is not read to its end."""
    query = f"SELECT {text} FROM (FROM {table} LIMIT 50000) WHERE {text} IS NOT NULL AND {value} IS NULL LIMIT 100"
    return [found for (found,) in connection.execute(query).fetchall()]


def _canonical(column: Column, contract: Contract) -> str:
    if column.numeric:
        return numbers.canonical(column, contract.delivery.decimal)
    return times.CANONICAL[column.kind] if column.temporal else "true|false"


def _boolean(text: str) -> str:
    word = f"lower({text})"
    return f"CASE WHEN {word} IN ({sql.texts(TRUE)}) THEN true WHEN {word} IN ({sql.texts(FALSE)}) THEN false END"


def _json(text: str) -> str:
    outside_strings = rf"""regexp_replace({text}, '"(?:[^"\\]|\\.)*"', '0', 'g')"""
    lenient = f"CASE WHEN regexp_matches({text}, '{NOT_JSON}') THEN regexp_matches({outside_strings}, '{NOT_JSON}') END"
    return f"CASE WHEN {lenient} THEN NULL ELSE TRY_CAST({text} AS JSON) END"
