"""The SQL, regular expressions and date formats in a contract, tried on the engine when it loads."""

import re
from collections.abc import Container, Iterator
from typing import Any

import duckdb

from dq_assets.checks.rules.reconcile import FLOAT_AS
from dq_assets.contract.document import Mistake
from dq_assets.contract.model import Column, Contract
from dq_assets.engines import aggregates, duck, sql
from dq_assets.engines.aggregates import nodes, tree_of
from dq_assets.errors import did_you_mean

EPOCH_FORMATS = ("epoch", "epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "excel")
_UNSTABLE = {"now", "today", "current_date", "current_timestamp", "current_time", "localtime", "localtimestamp"}
_UNSTABLE |= {"get_current_timestamp", "get_current_time", "transaction_timestamp", "current_localtimestamp"}
_UNSTABLE |= {"current_localtime", "ago", "random", "uuid", "gen_random_uuid"}
_UNSTABLE |= {"pg_conf_load_time", "pg_postmaster_start_time", "txid_current", "current_setting", "getenv"}

# The names in each expression that has been parsed. Every day asks for them again.
_MENTIONED: dict[str, set[str]] = {}


def expression_mistakes(contract: Contract, untyped: set[str]) -> Iterator[Mistake]:
    zone = contract.delivery.timezone
    if (
        zone == "UTC"
        and not (contract.rules or contract.metrics or contract.reconcile or contract.updates)
        and not any(column.pattern or column.format for column in contract.columns.values())
    ):
        return
    with duck.connect() as connection:
        connection.execute("SET enable_external_access = false")
        if zone == "localtime" or _error(connection, f"1; SET TimeZone = {sql.text(zone)}"):
            yield Mistake(("delivery", "timezone"), f"`{zone}` is not a time zone. Write it like Europe/Berlin.")
        for name, column in contract.columns.items():
            if column.pattern and (problem := pattern_problem(connection, column.pattern)):
                yield Mistake(("columns", name, "pattern"), problem)
            for spelling in set(column.format) - set(EPOCH_FORMATS):
                if "%" not in spelling or _error(connection, f"try_strptime('', {sql.text(spelling)})"):
                    advice = f"Write it like %d/%m/%Y %H:%M, or use {', '.join(EPOCH_FORMATS)}."
                    yield Mistake(("columns", name, "format"), f"`{spelling}` is not a format. {advice}")
        tests = {"rules": _rule_problem, "metrics": _aggregate_problem, "reconcile": _exact_aggregate_problem}
        for key, problem_of in tests.items():
            for index, entry in enumerate(getattr(contract, key)):
                unknowable = _names(nodes(tree_of(connection, entry.sql))) & {name.lower() for name in untyped}
                if not unknowable and (problem := problem_of(connection, contract, entry.sql)):
                    yield Mistake((key, index, "sql"), problem)
        deleted = contract.updates.deleted if contract.updates and not untyped else None
        if deleted and (problem := _rule_problem(connection, contract, deleted)):
            yield Mistake(("updates", "deleted"), problem)


def pattern_problem(connection: duck.Connection, pattern: str) -> str | None:
    cause = _error(connection, f"regexp_full_match('', {sql.text(pattern)})")
    return cause and f"{cause}. Patterns are RE2, which has no lookaround or back-references."


def columns_read(connection: duck.Connection, contract: Contract, expression: str) -> list[str]:
    """The contract's columns that an expression mentions."""
    if expression not in _MENTIONED:
        _MENTIONED[expression] = _names(nodes(tree_of(connection, expression)))
    return [name for name in contract.columns if name.lower() in _MENTIONED[expression]]


def _error(connection: duck.Connection, selection: str) -> str | None:
    try:
        connection.execute(f"SELECT {selection}")
    except duckdb.Error as error:
        return duck.first_line(error).partition("Error: ")[2].rstrip(".!")
    return None


def _names(found: Iterator[dict[str, Any]]) -> set[str]:
    return {part.lower() for node in found for part in node.get("column_names", [])}


def _is_age_today(node: dict[str, Any], columns: Container[str]) -> bool:
    """With one argument, `age` counts up to today. In `born.age()`, the column is parsed as the function's schema."""
    if node.get("function_name", "").lower() != "age":
        return False
    receiver = node["schema"].lower()
    return len(node["arguments"]) + int(receiver in columns or receiver == "_day") < 2


def _rule_problem(connection: duck.Connection, contract: Contract, expression: str) -> str | None:
    tree, source = tree_of(connection, expression), _typed_row(contract)
    several = "A rule is one condition, such as `amount >= 0`."
    other_rows = "A rule sees one row. To look at other rows, use `unique` or `referential_integrity`."
    if problem := _form_problem(contract, tree, several, other_rows):
        return problem
    if cause := _error(connection, f"1 {source} WHERE false AND ({expression}\n)"):
        return _unknown_column(contract, tree, cause) or f"{cause}."
    if cause := _error(connection, f"TRY(({expression}\n) IS FALSE) {source} WHERE false"):
        return f"A rule must give the same answer each time, and do nothing else: {cause}."
    kind, *others = connection.sql(f"SELECT ({expression}\n) {source}").types
    if others or any(node.get("class") == "STAR" for node in nodes(tree)):
        return "Name the columns that the rule reads."
    return None if str(kind) == "BOOLEAN" else f"This gives a {kind}. A rule must give true or false."


def _aggregate_problem(connection: duck.Connection, contract: Contract, expression: str) -> str | None:
    tree, source = tree_of(connection, expression), f"{_typed_row(contract)} WHERE false"
    example = "Write one aggregate, such as `sum(amount)` or `count(*)`."
    other_rows = "An aggregate sees the rows of its group and nothing else, so it can have no subquery or window."
    if problem := _form_problem(contract, tree, example, other_rows):
        return problem
    if cause := _error(connection, f"({expression}\n) {source} GROUP BY _day"):
        if "GROUP BY" in cause:
            return f"This is no aggregate: it reads a column outside of one. {example}"
        return _unknown_column(contract, tree, cause) or f"{cause}."
    if not _error(connection, f"1 {source} AND ({expression}\n) IS NULL"):
        return f"This is no aggregate. {example}"
    kind, *others = connection.sql(f"SELECT ({expression}\n) {source} GROUP BY _day").types
    if others or any(node.get("class") == "STAR" for node in nodes(tree)):
        return "Name the columns that it reads."
    if volatile := aggregates.parse(expression).volatile:
        return f"It must give the same number each time, and do nothing else, which `{volatile[0]}` does not."
    if unordered := aggregates.parse(expression).unordered:
        return f"`{unordered[0]}` depends on the order of the rows. Give it an ORDER BY, or use `min` or `max`."
    numeric = re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*", str(kind))
    return None if numeric else f"This gives a {kind}. It must give a number."


def _exact_aggregate_problem(connection: duck.Connection, contract: Contract, expression: str) -> str | None:
    """`reconcile` sees floating-point columns as decimals."""
    decimal = Column(type=FLOAT_AS.lower())
    columns = {name: decimal if column.kind == "number" else column for name, column in contract.columns.items()}
    return _aggregate_problem(connection, contract.model_copy(update={"columns": columns}), expression)


def _form_problem(contract: Contract, tree: Any, several: str, other_rows: str) -> str | None:
    """What the text alone shows to be wrong. The last two arguments are the messages for two such mistakes."""
    if tree["error"]:
        return f"This is not SQL: {tree['error_message'].splitlines()[0]}."
    statements = tree["statements"]
    if len(statements) != 1 or len(statements[0]["node"].get("select_list", [])) != 1:
        return several
    if any(node.get("class") in ("SUBQUERY", "WINDOW") for node in nodes(tree)):
        return other_rows
    columns = _usable_columns(contract)
    names = _names(nodes(tree)) - set(columns)
    if any(_is_age_today(node, columns) for node in nodes(tree)):
        return "`age` of one value would judge the same row differently tomorrow. Write it like `age(_day, born)`."
    if unstable := _UNSTABLE & (names | {node.get("function_name", "").lower() for node in nodes(tree)}):
        return f"`{min(unstable)}` would judge the same row differently tomorrow. Compare with a column, or `_day`."
    return None


def _unknown_column(contract: Contract, tree: Any, cause: str) -> str | None:
    names = _names(nodes(tree)) - set(_usable_columns(contract))
    if unknown := [name for name in sorted(names) if f'"{name}"' in cause.lower()]:
        return (
            f"`{unknown[0]}` is not a column; a text needs single quotes.{did_you_mean(unknown[0], contract.columns)}"
        )
    return None


def _usable_columns(contract: Contract) -> dict[str, str]:
    return {name.lower(): name for name in contract.columns if name.strip() and name.lower() != "_day"}


def _typed_row(contract: Contract) -> str:
    """A FROM clause with one row of nulls, which has the contract's columns and `_day`."""
    names = _usable_columns(contract).values()
    typed = ", ".join(f"NULL::{contract.columns[name].sql_type} AS {sql.name(name)}" for name in names)
    return f"FROM (SELECT {typed}, NULL::DATE AS _day)"
