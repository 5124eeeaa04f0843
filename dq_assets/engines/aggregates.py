"""What a user's aggregate, such as `sum(amount)`, is made of. DuckDB's own parser says so."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb

from dq_assets.engines import duck, sql

Node = dict[str, Any]
# What sound SQL raises for some values, such as a text that is cast to a number.
VALUE_ERRORS = (duckdb.DataError, duckdb.InvalidInputException)

_SUMS = {"sum", "fsum", "sumkahan", "kahan_sum", "count", "count_star", "count_if", "countif", "approx_count_distinct"}
_COUNTS = {"count", "count_star", "count_if", "countif", "approx_count_distinct"}
_BLENDS = _SUMS | {"avg", "favg", "mean", "stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp"}
_BY_ORDER = {"first", "last", "any_value", "arbitrary"}


@dataclass(frozen=True)
class Aggregate:
    # The same however the SQL is laid out.
    text: str
    # The names that it mentions, in lower case.
    names: frozenset[str]
    # SQL for each value that it computes from a single row.
    inputs: tuple[str, ...]
    # Whether it is made of sums and counts, so that it grows with the rows, and is zero without any.
    additive: bool
    # The functions in it whose result depends on the order in which the rows happen to come.
    unordered: tuple[str, ...]
    # Those that give another result each time, or do more than give one.
    volatile: tuple[str, ...]
    # Whether it only counts rows, and whether it may give one row's value however many there are, as `max` does.
    counts: bool
    picks: bool


@cache
def parse(expression: str) -> Aggregate:
    """The expression must be valid SQL."""
    with duck.connect() as connection:
        tree = tree_of(connection, expression)
        select = tree["statements"][0]["node"]

        def spelled(node: Node) -> str:
            alone = tree | {"statements": [{"node": select | {"select_list": [node]}, "named_param_map": []}]}
            query = duck.scalar(connection, f"SELECT json_deserialize_sql({sql.text(json.dumps(alone))})")
            return str(query).removeprefix("SELECT ")

        (whole,) = select["select_list"]
        calls = _calls(whole)
        inputs = [part for call in calls for part in [*(a["expression"] for a in call["arguments"]), call["filter"]]]
        divisors = [n["arguments"][-1] for n in nodes(whole) if n.get("function_name") in ("/", "//", "divide")]
        return Aggregate(
            spelled(whole),
            frozenset(part.lower() for node in nodes(whole) for part in node.get("column_names", [])),
            tuple(spelled(part) for part in inputs if part and part["class"] != "STAR"),
            bool(calls) and all(_name(call) in _SUMS for call in calls) and not _calls(divisors),
            tuple(_name(call) for call in calls if _name(call) in _BY_ORDER and not call["order_bys"]["orders"]),
            tuple(_name(node) for node in nodes(whole) if _name(node) in _functions()["volatile"]),
            all(_name(call) in _COUNTS for call in calls),
            not all(_name(call) in _BLENDS for call in calls),
        )


def columns_of(expression: str, by: Iterable[str], columns: Iterable[str]) -> list[str]:
    """Those of a contract's `columns` that an aggregate reads, or is grouped by."""
    names = parse(expression).names | {name.lower() for name in by}
    return [name for name in columns if name.lower() in names]


def tree_of(connection: duck.Connection, expression: str) -> Any:
    return json.loads(duck.scalar(connection, f"SELECT json_serialize_sql({sql.text('SELECT ' + expression)})"))


def nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(child)


def _name(node: Node) -> str:
    return str(node.get("function_name", "")).lower()


def _calls(tree: Any) -> list[Node]:
    return [node for node in nodes(tree) if _name(node) in _functions()["aggregate"]]


@cache
def _functions() -> dict[str, set[str]]:
    """The names of DuckDB's aggregate functions, and of its volatile ones."""
    with duck.connect() as connection:
        listed = "SELECT function_name, function_type, stability FROM duckdb_functions()"
        found = connection.execute(listed).fetchall()
    return {
        "aggregate": {name for name, kind, _ in found if kind == "aggregate"},
        "volatile": {name for name, _, stability in found if stability == "VOLATILE"} | {"reservoir_quantile"},
    }
