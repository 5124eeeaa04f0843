"""Defects that leave every row in place and may break no rule. Each comes for every column that it suits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

from dq_assets.authoring.drill.defect import Defect, Kind
from dq_assets.authoring.table import MONEY, Table
from dq_assets.contract import Contract
from dq_assets.contract.naming import names_an_id, words
from dq_assets.engines import sql

# Numbers whose unit never changes.
POSITIONS = {"lat", "latitude", "lon", "long", "longitude", "time", "year", "month", "day", "hour", "minute"}
A_FIFTH, A_THIRD, HALF = "_draw <= 0.2", "_draw <= 1 / 3", "_draw <= 0.5"
# The value of the next row in the shuffled order that has one.
SHUFFLED = "coalesce(lead({0} IGNORE NULLS) OVER (ORDER BY _draw, _row), {0})"


@dataclass(frozen=True)
class Spoiling:
    kind: Kind
    # `{0}` stands for the column in both. `value` is SQL for what the column then holds, in `rows`.
    description: str
    value: str
    rows: str = "true"
    # What at least half of a column's values must be like for this to change them.
    suits: str = "true"

    def of(self, name: str) -> Defect:
        column = sql.name(name)
        rows = f"{self.rows} AND {column} IS NOT NULL"
        return Defect(self.kind, self.description.format(name), name, rows, values={name: self.value.format(column)})


AMOUNTS = [
    Spoiling("changed_units", "{0} is multiplied by 100", "{0}::DOUBLE * 100"),
    Spoiling(
        "mixed_units", "{0} is multiplied by 100 in a fifth of the rows", "{0}::DOUBLE * 100", A_FIFTH, "{0} <> 0"
    ),
    Spoiling("scaled", "{0} is multiplied by 1.6", "round({0}::DOUBLE * 1.6, 6)"),
    Spoiling("sign_flipped", "{0} has the wrong sign", "-{0}::DOUBLE"),
    Spoiling("zeros", "{0} is zero in a third of the rows", "0", A_THIRD, "{0} <> 0"),
    Spoiling("stuck", "{0} is stuck at one value", "quantile_disc(nullif({0}, 0), 0.5) OVER ()"),
    Spoiling("shuffled", "{0} is shuffled against the wrong rows", SHUFFLED),
]
TEXTS = [
    Spoiling(
        "cut_short", "{0} is cut short", "left({0}, (median(length({0})) OVER () // 2)::INT)", suits="length({0}) > 1"
    ),
    Spoiling("lower_case", "{0} is in lower case", "lower({0})", suits="lower({0}) <> {0}"),
    Spoiling("padded", "{0} is padded with spaces", "{0} || '  '"),
    Spoiling("placeholder", "{0} is `unknown` in a third of the rows", "'unknown'", A_THIRD),
    Spoiling("half_null", "{0} is null in half of the rows", "NULL", HALF),
]
NEW_FORMAT = Spoiling("new_id_format", "{0} has a new format", "'ID-' || {0}", suits="regexp_matches({0}, '[0-9]')")
MIDNIGHT = Spoiling(
    "midnight", "{0} is cut to midnight", "date_trunc('day', {0})", suits="date_trunc('day', {0}) <> {0}"
)


def wrong_values(contract: Contract, table: Table) -> Iterator[list[Defect]]:
    """For each kind, its defects, the most telling first. If it suits no column, its one defect says so."""
    amounts, texts = quantities(contract, table), text_columns(contract, table)
    for spoiling in AMOUNTS:
        yield fitted(spoiling, table, amounts, "No column holds a quantity.")
    swaps = [_swapped(one, other) for one, other in pairwise(texts)]
    yield swaps or [Defect("swapped", "Two columns are swapped", inapplicable="There are no two columns of text.")]
    for spoiling in TEXTS:
        yield fitted(spoiling, table, texts, "No column has such text.")
    ids = sorted(texts, key=lambda name: not names_an_id(name))
    yield fitted(NEW_FORMAT, table, ids, "No column of text holds an id.")
    times = sorted(table.of_kind("datetime"), key=lambda name: name != contract.event_time)
    yield fitted(MIDNIGHT, table, times, "No column has a time of day.")


def quantities(contract: Contract, table: Table) -> list[str]:
    """Positions, such as a latitude or an hour, count only where there is nothing else."""
    numbers, whole = table.of_kind("integer", "number", "decimal"), table.of_kind("integer")
    found = [n for n in numbers if n not in contract.key and not names_an_id(n) and table.distinct[n] > 2]
    found = [name for name in found if not words(name) & POSITIONS] or found
    return sorted(found, key=lambda name: (not words(name) & MONEY, name in whole, -table.distinct[name]))


def text_columns(contract: Contract, table: Table) -> list[str]:
    """Those that no rule guards come first, as they are the hard case."""
    found = [
        name for name in table.of_kind("string") if 2 * table.filled[name] > table.rows and table.distinct[name] > 1
    ]

    def guarded(name: str) -> tuple[bool, ...]:
        column = contract.columns[name]
        return bool(column.allowed or column.pattern), name in contract.identifiers, not column.nullable

    return sorted(found, key=guarded)


def fitted(spoiling: Spoiling, table: Table, names: list[str], otherwise: str) -> list[Defect]:
    suited = [name for name in names if (table.row(_share(spoiling, name))[0] or 0) >= 0.5]
    unsuited = Defect(spoiling.kind, spoiling.description.format("A column"), inapplicable=otherwise)
    return [spoiling.of(name) for name in suited] or [unsuited]


def old_rows(table: Table, day: date, earlier: date | None) -> list[Defect]:
    """The previous delivery again: as it was, and with the day's own dates."""
    redated = Defect("redated", "The previous day's rows come with this day's dates", rows="true", source=earlier)
    stale = Defect("stale_file", "The previous day's file comes again", rows="true", source=earlier)
    if earlier is None:
        return [replace(defect, inapplicable="No earlier day is published.") for defect in (redated, stale)]
    later = f"+ INTERVAL {(day - earlier).days} DAY"
    moved = {
        name: f"{sql.name(name)} {later}" for name in table.of_kind("date", "datetime") if _follows_day(table, name)
    }
    for part in ("year", "month", "day"):
        moved |= {name: str(getattr(day, part)) for name in table.of_kind("integer") if name.lower() == part}
    why = "" if moved else "No column has a date that moves with the deliveries."
    return [replace(redated, values=moved, inapplicable=why), stale]


def _follows_day(table: Table, name: str) -> bool:
    return bool(table.row(f"median(abs({sql.name(name)}::DATE - _day)) <= 7")[0])


def _share(spoiling: Spoiling, name: str) -> str:
    column = sql.name(name)
    return f"avg(({spoiling.suits.format(column)})::INT) FILTER ({column} IS NOT NULL)"


def _swapped(one: str, other: str) -> Defect:
    values = {one: sql.name(other), other: sql.name(one)}
    return Defect("swapped", f"{one} and {other} are swapped", one, "true", values=values)
