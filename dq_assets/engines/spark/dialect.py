"""The gate's SQL over sets of rows, from DuckDB's dialect into Spark's. Users' SQL never comes this way."""

from collections.abc import Callable, Collection
from itertools import pairwise

from sqlglot import Dialect, ErrorLevel, TokenType, exp

_DUCKDB = Dialect.get_or_raise("duckdb")
# A function that writes a value as DuckDB does. The engine provides it.
AS_TEXT = "dq_as_text"
# DuckDB's `nfc_normalize`, likewise.
COMPOSED = "dq_composed"
_OURS = "dq_fragment_"


def _quantiles(value: str, shares: str) -> str:
    """Exact, like DuckDB's. Only samples are asked for quantiles, so their values fit in one list."""

    def at(share: str) -> str:
        return f"get(sort_array(collect_list({value})), CAST(ceil(count({value}) * {share}) AS INT) - 1)"

    if shares.startswith("ARRAY("):
        return f"array({', '.join(map(at, shares.removeprefix('ARRAY(').removesuffix(')').split(', ')))})"
    return at(shares)


# The functions that sqlglot leaves alone, or gives another meaning. Each takes its arguments as Spark SQL.
FRAGMENTS: dict[str, Callable[..., str]] = {
    # Spark's hashes skip nulls, which would make (1, null) equal to (null, 1).
    "hash": lambda *values: f"xxhash64({', '.join(f'{value}, isnull({value})' for value in values)})",
    "min": lambda value, n=None: f"min_by({value}, {value}, {n})" if n else f"min({value})",
    "list_concat": lambda *lists: f"flatten(array_compact(array({', '.join(lists)})))",
    "nfc_normalize": lambda text: f"{COMPOSED}({text})",
    "list_sort": lambda values: f"sort_array({values})",
    "quantile_disc": _quantiles,
    "epoch_us": lambda instant: f"unix_micros({instant})",
    "to_timestamp": lambda seconds: f"timestamp_seconds({seconds})",
    "hour": lambda instant: f"hour({instant})",
    # No cast lets an infinite time through, and Spark has none.
    "isfinite": lambda instant: f"isnotnull({instant})",
}


def parse(script: str) -> exp.Expr:
    tokens = _DUCKDB.tokenize(script)
    for token, following in pairwise(tokens):
        called = token.token_type == TokenType.VAR and following.token_type == TokenType.L_PAREN
        if called and token.text in FRAGMENTS:
            # Under a name that sqlglot does not know, a call keeps its arguments as they are written.
            token.text = _OURS + token.text
    (query,) = filter(None, _DUCKDB.parser().parse(tokens, script))
    return query


def to_spark(query: exp.Expr, spelled_otherwise: Collection[str] = ()) -> str:
    """`spelled_otherwise` are the columns whose values Spark would not write as DuckDB does, such as 1.0E10."""
    query = query.copy()
    for node in reversed(list(query.walk())):
        if isinstance(node, exp.Select):
            _unnest_side_by_side(node)
        elif fragment := _fragment(node, spelled_otherwise):
            node.replace(exp.Var(this=fragment))
    return _sql(query)


def _sql(node: exp.Expr) -> str:
    return node.sql("spark", unsupported_level=ErrorLevel.RAISE)


def _fragment(node: exp.Expr, spelled_otherwise: Collection[str]) -> str | None:
    if isinstance(node, exp.Anonymous) and node.name.startswith(_OURS):
        return FRAGMENTS[node.name.removeprefix(_OURS)](*map(_sql, node.expressions))
    if isinstance(node, exp.Sub) and isinstance(node.expression, exp.Cast) and node.expression.is_type("date"):
        # The difference of two dates is a number in DuckDB, and an interval in Spark.
        return f"datediff({_sql(node.this)}, {_sql(node.expression)})"
    as_text = isinstance(node, exp.Cast) and node.is_type("text", "varchar") and isinstance(node.this, exp.Column)
    return f"{AS_TEXT}({_sql(node.this)})" if as_text and node.this.name in spelled_otherwise else None


def _unnest_side_by_side(select: exp.Select) -> None:
    """DuckDB pairs `unnest(range(n))` with the list beside it, where Spark would give every combination."""
    match select.expressions:
        case [exp.Alias(this=exp.Explode(this=exp.GenerateSeries())) as place, exp.Alias(this=exp.Explode()) as item]:
            paired = f"posexplode({_sql(item.this.this)}) AS ({place.alias}, {item.alias})"
            select.set("expressions", [exp.Var(this=paired)])
