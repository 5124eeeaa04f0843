"""Defects beyond the drill's sixteen. No signal or constant was added or tuned for them."""

from collections.abc import Iterator
from typing import cast

from dq_assets.authoring.drill.defect import Defect, Kind
from dq_assets.authoring.drill.wrong_values import A_THIRD, HALF, Spoiling, fitted, quantities, text_columns
from dq_assets.authoring.table import Table
from dq_assets.contract import Contract
from dq_assets.engines import sql

# Each has a name, the column's new value, the rows that get it, and what most values must be like.
AMOUNTS = [
    ("divided_by_1000", "{0} / 1000", "true", "{0} <> 0"),
    ("plus_1000", "{0} + 1000", "true", "true"),
    ("capped_at_the_median", "least({0}, median({0}) OVER ())", "true", "{0} <> 0"),
    ("rounded_to_tens", "round({0} / 10) * 10", "true", "{0} % 10 <> 0"),
    ("minus_999_in_15_percent", "-999", "_draw <= 0.15", "true"),
    ("doubled_in_half", "{0} * 2", HALF, "{0} <> 0"),
    ("running_total", "sum({0}) OVER (ORDER BY _row)", "true", "true"),
    ("one_row_down", "lag({0}) OVER (ORDER BY _row)", "true", "{0} <> 0"),
]
TEXTS = [
    ("in_quotes", "'\"' || {0} || '\"'", "true", "true"),
    ("hashed", "md5({0})", "true", "true"),
    ("reversed", "reverse({0})", "true", "true"),
    ("first_character_lost", "substr({0}, 2)", "true", "true"),
    ("masked_in_a_third", "left({0}, 1) || repeat('*', length({0}) - 1)", A_THIRD, "true"),
    ("filled_down", "first({0}) OVER (PARTITION BY _row // 50 ORDER BY _row)", "true", "true"),
]
TIMES = [("in_1970", "to_timestamp(epoch({0}) / 1000)", "true", "true")]


def further_defects(contract: Contract, table: Table) -> Iterator[list[Defect]]:
    amounts, texts = quantities(contract, table), text_columns(contract, table)
    for names, kinds in [(amounts, AMOUNTS), (texts, TEXTS), (table.of_kind("datetime"), TIMES)]:
        for kind, *how in kinds:
            yield fitted(Spoiling(cast(Kind, kind), "{0}", *how), table, names, "It suits no column.")
    yield [
        Defect(cast(Kind, "copy_of_another_amount"), name, name, "true", values={name: sql.name(other)})
        for name in amounts
        for other in amounts
        if other != name
    ]
