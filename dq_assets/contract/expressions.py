"""The SQL, regular expressions and date formats in a contract, tried on the engine when it loads."""

import json
from collections.abc import Container, Iterator
from typing import Any

import duckdb

from dq_assets.contract.document import Mistake
from dq_assets.contract.model import Contract
from dq_assets.engines import duck, sql
from dq_assets.errors import did_you_mean

EPOCH_FORMATS = ("epoch", "epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "excel")
_UNSTABLE = {"now", "today", "current_date", "current_timestamp", "current_time", "localtime", "localtimestamp"}
_UNSTABLE |= {"get_current_timestamp", "get_current_time", "transaction_timestamp", "current_localtimestamp"}
_UNSTABLE |= {"current_localtime", "ago", "random", "uuid", "gen_random_uuid"}
_UNSTABLE |= {"pg_conf_load_time", "pg_postmaster_start_time", "txid_current", "current_setting", "getenv"}


def expression_mistakes(contract: Contract, untyped: set[str]) -> Iterator[Mistake]:
    zone = contract.delivery.timezone
    if (
        zone == "UTC"
        and not contract.rules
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
        for index, rule in enumerate(contract.rules):
            unknowable = _names(_nodes(_parse(connection, rule.sql))) & {name.lower() for name in untyped}
            if not unknowable and (problem := _rule_problem(connection, contract, rule.sql)):
                yield Mistake(("rules", index, "sql"), problem)


def pattern_problem(connection: duck.Connection, pattern: str) -> str | None:
    cause = _error(connection, f"regexp_full_match('', {sql.text(pattern)})")
    return cause and f"{cause}. Patterns are RE2, which has no lookaround or back-references."


def columns_read(connection: duck.Connection, contract: Contract, expression: str) -> list[str]:
    """The contract's columns that an expression mentions."""
    mentioned = _names(_nodes(_parse(connection, expression)))
    return [name for name in contract.columns if name.lower() in mentioned]


def _error(connection: duck.Connection, selection: str) -> str | None:
    try:
        connection.execute(f"SELECT {selection}")
    except duckdb.Error as error:
        return duck.first_line(error).partition("Error: ")[2].rstrip(".!")
    return None


def _parse(connection: duck.Connection, expression: str) -> Any:
    return json.loads(duck.scalar(connection, f"SELECT json_serialize_sql({sql.text('SELECT ' + expression)})"))


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)


def _names(nodes: Iterator[dict[str, Any]]) -> set[str]:
    return {part.lower() for node in nodes for part in node.get("column_names", [])}


def _is_age_today(node: dict[str, Any], columns: Container[str]) -> bool:
    """With one argument, `age` counts up to today. In `born.age()`, the column is parsed as the function's schema."""
    if node.get("function_name", "").lower() != "age":
        return False
    receiver = node["schema"].lower()
    return len(node["arguments"]) + int(receiver in columns or receiver == "_day") < 2


def _rule_problem(connection: duck.Connection, contract: Contract, expression: str) -> str | None:
    tree = _parse(connection, expression)
    if tree["error"]:
        return f"This is not SQL: {tree['error_message'].splitlines()[0]}."
    statements = tree["statements"]
    if len(statements) != 1 or len(statements[0]["node"].get("select_list", [])) != 1:
        return "A rule is one condition, such as `amount >= 0`."
    if any(node.get("class") in ("SUBQUERY", "WINDOW") for node in _nodes(tree)):
        return "A rule sees one row. To look at other rows, use `unique` or `referential_integrity`."
    columns = {name.lower(): name for name in contract.columns if name.strip() and name.lower() != "_day"}
    names = _names(_nodes(tree)) - set(columns)
    if any(_is_age_today(node, columns) for node in _nodes(tree)):
        return "`age` of one value would judge the same row differently tomorrow. Write it like `age(_day, born)`."
    if unstable := _UNSTABLE & (names | {node.get("function_name", "").lower() for node in _nodes(tree)}):
        return f"`{min(unstable)}` would judge the same row differently tomorrow. Compare with a column, or `_day`."
    typed = ", ".join(f"NULL::{contract.columns[name].sql_type} AS {sql.name(name)}" for name in columns.values())
    source = f"FROM (SELECT {typed}, NULL::DATE AS _day)"
    if cause := _error(connection, f"1 {source} WHERE false AND ({expression}\n)"):
        if unknown := [name for name in sorted(names) if f'"{name}"' in cause.lower()]:
            hint = did_you_mean(unknown[0], contract.columns)
            return f"`{unknown[0]}` is not a column; a text needs single quotes.{hint}"
        return f"{cause}."
    if cause := _error(connection, f"TRY(({expression}\n) IS FALSE) {source} WHERE false"):
        return f"A rule must give the same answer each time, and do nothing else: {cause}."
    kind, *others = connection.sql(f"SELECT ({expression}\n) {source}").types
    if others or any(node.get("class") == "STAR" for node in _nodes(tree)):
        return "Name the columns that the rule reads."
    return None if str(kind) == "BOOLEAN" else f"This gives a {kind}. A rule must give true or false."
