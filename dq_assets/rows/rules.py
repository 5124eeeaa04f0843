"""Row rules as data: a name, the condition under which a row fails, and the words for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from dq_assets.contract import Column, Contract
from dq_assets.contract.checks import checks_of, column_rules
from dq_assets.contract.consistency import typed_value
from dq_assets.contract.expressions import columns_read
from dq_assets.engines import duck, sql
from dq_assets.rows import columns


@dataclass(frozen=True)
class RowRule:
    name: str
    # SQL over the typed columns. Null counts as passing.
    fails: str
    # SQL for the sentence that a failing row carries.
    message: str


def present(name: str) -> str:
    """A column of the evaluation: whether the cell holds something other than null, castable or not."""
    return sql.name(f"_raw::present:{name}")


def row_rules(connection: duck.Connection, contract: Contract, tables: Mapping[int, str]) -> Iterator[RowRule]:
    """Every rule but `unique`, which needs the deduplicated day.

    `tables` has a relation with columns k0, k1, … for each entry of `referential_integrity`, by position.
    """
    checks = checks_of(contract)

    def rule(name: str, fails: str, about: list[str]) -> RowRule:
        shown = " || ', ' || ".join(_shown(column, named=len(about) > 1) for column in about)
        sentence = sql.text(checks[name].description)
        return RowRule(name, fails, f"{sentence} || '; found ' || {shown}" if about else sentence)

    identifiers = contract.identifiers
    for name, column in contract.columns.items():
        for suffix in column_rules(column, name in identifiers):
            if suffix == "not_null" and (cast := checks.get(f"{name}.type")) and cast.action in ("warn", "ignore"):
                # A value that fails its type is then published as null.
                fails = f"{column_fails(name, column, suffix)} OR {column_fails(name, column, 'type')}"
                yield rule(f"{name}.{suffix}", fails, [name])
            elif suffix != "unique":
                yield rule(f"{name}.{suffix}", column_fails(name, column, suffix), [name])
    for index, table in tables.items():
        reference = contract.referential_integrity[index]
        names = list(map(sql.name, reference.column))
        filled = " AND ".join(f"{name} IS NOT NULL" for name in names)
        theirs = ", ".join(f"k{position}" for position in range(len(names)))
        fails = f"{filled} AND ({', '.join(names)}) NOT IN (SELECT {theirs} FROM {table})"
        yield rule(reference.check, fails, reference.column)
    if contract.event_time and contract.arrival_time:
        times = [contract.event_time, contract.arrival_time]
        # Against a date, any time of that day is on time.
        by_date = "::DATE" if any(contract.columns[name].kind == "date" for name in times) else ""
        event, arrival = (sql.name(name) + by_date for name in times)
        fails = f"{event} > {arrival}"
        if not by_date and contract.delivery.timezone != "UTC":
            # When the clocks go back an hour comes twice, and a time without an offset is read as the second.
            first = f"({event} - INTERVAL 1 HOUR)"
            fails = f"CASE WHEN {fails} THEN {first} > {arrival} OR {first}::TIMESTAMP <> {event}::TIMESTAMP END"
        yield rule("event_after_arrival", fails, times)
    for own in contract.rules:
        read = columns_read(connection, contract, own.sql)
        # A row on which the SQL raises an error has not passed it.
        fails = f"coalesce(TRY(({own.sql}\n) IS FALSE), true)"
        for name in read:
            if (check := checks.get(f"{name}.type")) and check.action in ("quarantine", "hold"):
                fails += f" AND NOT ({column_fails(name, contract.columns[name], 'type')})"
        yield rule(own.name, fails, read)


def _shown(name: str, named: bool) -> str:
    value = f"coalesce('''' || left({columns.raw(name)}, 80) || '''', 'nothing')"
    return f"{sql.text(name + ' = ')} || {value}" if named else value


def column_fails(name: str, column: Column, suffix: str) -> str:
    value = sql.name(name)
    match suffix:
        case "type":
            return f"{present(name)} AND {value} IS NULL"
        case "not_null":
            return f"NOT {present(name)}" + (f" AND _day >= DATE '{column.since}'" if column.since else "")
        case "allowed":
            return f"{value} NOT IN ({', '.join(_literal(column, text) for text in column.allowed or [])})"
        case "range":
            low, high = (None if text is None else _literal(column, text) for text in (column.min, column.max))
            return _outside(value, low, high)
        case "length":
            return _outside(f"length({value})", column.min_length, column.max_length)
        case _:
            return f"NOT regexp_full_match({value}, {sql.text(column.pattern or '')})"


def _outside(value: str, low: object, high: object) -> str:
    return " OR ".join(f"{value} {sign} {bound}" for sign, bound in [("<", low), (">", high)] if bound is not None)


def _literal(column: Column, text: str) -> str:
    value = typed_value(column, text)
    if column.kind in ("integer", "decimal"):
        # Not cast to the column's type, which would round `min: 0.5` or overflow.
        return f"{value:f}"
    return sql.text(text) if column.kind == "string" else f"{sql.text(str(value))}::{column.sql_type}"
