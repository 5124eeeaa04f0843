"""The kinds of defect, each fitted to a feed. A column that the contract does not check is spoilt too."""

from dataclasses import replace
from datetime import date
from typing import Literal

from dq_assets.authoring.drill.defect import Defect
from dq_assets.authoring.drill.wrong_values import SHUFFLED, old_rows, quantities, text_columns, wrong_values
from dq_assets.authoring.infer.categories import MOST_ALLOWED, Category, categories, category_of, share_candidates
from dq_assets.authoring.infer.times import find_times
from dq_assets.authoring.table import Table
from dq_assets.contract import Contract
from dq_assets.contract.naming import fold, names_an_id
from dq_assets.engines import sql

SHIFT_HOURS = 5
MOST_SILENCES = 3
# Large enough to matter, and small enough to hide in a day's total.
SILENT_SHARE = 0.18


def defects_for(contract: Contract, table: Table, tables: list[str], day: date, earlier: date | None) -> list[Defect]:
    """`table` has the feed's accepted rows, and `tables` names what the project could look values up in.

    `earlier` is the last published day before `day`.
    """
    found = categories(table)
    silences = _silences(contract, table, found)
    return [
        Defect("delivered_twice", "The files are delivered twice"),
        _null_values(contract, table),
        _renamed(contract, table, found),
        Defect("truncated", "The upload stops at 40%", rows="_place > 0.4"),
        _shifted(contract, table, "clock_ahead"),
        _new_value(contract, table, found, [defect.column for defect in silences[:1]]),
        *silences,
        _unknown_reference(contract, table, tables),
        Defect("late_rows", "A third of the rows do not arrive on their day", rows="_draw <= 1 / 3"),
        _shifted(contract, table, "clock_behind"),
        _column_null(contract, table),
        *(defects[0] for defects in wrong_values(contract, table)),
        *old_rows(table, day, earlier),
        _correction(contract, table),
    ]


def _null_values(contract: Contract, table: Table) -> Defect:
    filled = [name for name in table.columns if table.always_filled(name)]
    linked = [name for reference in contract.referential_integrity for name in reference.column]
    ranked = sorted(filled, key=lambda n: (n in contract.key, n not in linked, not names_an_id(n), -table.distinct[n]))
    if not ranked:
        return Defect("null_values", "5% of the rows lack a value", inapplicable="Every column has nulls already.")
    return Defect("null_values", f"5% of the rows have no {ranked[0]}", ranked[0], "_draw <= 0.05", "NULL")


def _renamed(contract: Contract, table: Table, found: list[Category]) -> Defect:
    if not contract.delivery.header:
        return Defect("renamed_column", "A column is renamed", inapplicable="The files have no header.")
    fewest = sorted(found, key=lambda category: len(category.groups))
    name = fewest[0].column if fewest else max(table.columns, key=table.filled.__getitem__)
    taken = {fold(spelling) for own, column in contract.columns.items() for spelling in [own, *column.aliases]}
    new = next(new for count in range(2, len(taken) + 3) if fold(new := f"{name}_v{count}") not in taken)
    return Defect("renamed_column", f"{name} is renamed {new}", name, new_name=new)


def _shifted(contract: Contract, table: Table, kind: Literal["clock_ahead", "clock_behind"]) -> Defect:
    direction, times = kind.removeprefix("clock_"), find_times(table)
    timed = [name for name in table.of_kind("datetime") if table.filled[name]]
    name = next((name for name in [contract.event_time, times.event, times.newest] if name in timed), None)
    if name is None:
        why = "No column has a time of day that moves with the deliveries."
        return Defect(kind, f"All times are {SHIFT_HOURS} hours {direction}", inapplicable=why)
    moved = f"{sql.name(name)} {'+' if direction == 'ahead' else '-'} INTERVAL {SHIFT_HOURS} HOUR"
    text = f"strftime(timezone('UTC', {moved}), '%Y-%m-%dT%H:%M:%S.%fZ')"
    return Defect(kind, f"Every {name} is {SHIFT_HOURS} hours {direction}", name, f"{sql.name(name)} IS NOT NULL", text)


def _new_value(contract: Contract, table: Table, found: list[Category], spared: list[str | None]) -> Defect:
    texts = [name for name in table.of_kind("string", "integer") if contract.columns[name].allowed]
    texts += [category.column for category in found if category.closed]
    texts += [c.column for c in found if len(c.groups) <= MOST_ALLOWED and table.columns[c.column].kind == "string"]
    if not texts:
        return Defect("new_value", "3% of the rows have a new value", inapplicable="No column is a category.")
    name = min(texts, key=lambda name: (not contract.columns[name].allowed, name in spared))
    value = "'unannounced'" if table.columns[name].kind == "string" else "'987654321'"
    return Defect("new_value", f"3% of the rows have a new {name}", name, "_draw <= 0.03", value)


def _silences(contract: Contract, table: Table, found: list[Category]) -> list[Defect]:
    """A contract that names its shares is drilled on those. Otherwise any of several columns may be the source."""
    named = [category for name in contract.shares if (category := category_of(table, name)).steady]
    candidates = share_candidates(table, found)
    chosen = named or [category for category in candidates if category.is_source] or candidates
    if not chosen:
        why = "No column sorts the rows into groups that have ten rows or more every day."
        return [Defect("silent_group", "One group sends nothing", inapplicable=why)]
    return [_silence(table, category) for category in chosen[:MOST_SILENCES]]


def _silence(table: Table, category: Category) -> Defect:
    group = min(category.steady, key=lambda group: abs(group.rows / table.rows - SILENT_SHARE))
    rows = f"{sql.name(category.column)}::VARCHAR = {sql.text(group.value)}"
    which = (
        f"One {category.column}" if table.columns[category.column].sensitive else f"{category.column} `{group.value}`"
    )
    return Defect("silent_group", f"{which} sends nothing", category.column, rows)


def looked_up_in(name: str, tables: list[str]) -> list[str]:
    """The tables that a column seems to point at: `accounts` for `account_id`."""
    return [table for table in tables if fold(name).startswith(fold(table)[: max(len(fold(table)) - 3, 4)])]


def _unknown_reference(contract: Contract, table: Table, tables: list[str]) -> Defect:
    names = [name for reference in contract.referential_integrity for name in reference.column]
    names += [name for name in table.columns if looked_up_in(name, tables) and contract.key != [name]]
    name = next((name for name in names if name in table.of_kind("string", "integer") and table.filled[name]), None)
    if name is None:
        why = "No column points at a reference table or at another feed."
        return Defect("unknown_reference", "2% of the rows point at nothing", inapplicable=why)
    # A text keeps its length and its kinds of character, so that only the look-up can tell.
    scrambled = f"translate({sql.name(name)}, '0123456789AEIOUaeiou', '9876543210QXZJKqxzjk')"
    value = scrambled if table.columns[name].kind == "string" else f"({sql.name(name)} % 1000 + 987654000)::VARCHAR"
    unseen = f"{value} NOT IN (SELECT {sql.name(name)}::VARCHAR FROM {table.relation} WHERE {sql.name(name)} NOTNULL)"
    text = f"if({unseen}, {value}, {value} || '9')"
    rows = f"_draw <= 0.02 AND {sql.name(name)} IS NOT NULL"
    return Defect("unknown_reference", f"2% of the rows have an unknown {name}", name, rows, text)


def _column_null(contract: Contract, table: Table) -> Defect:
    """A nullable column is the hard case, because no row rule objects."""
    name = min(table.columns, key=lambda n: (not table.filled[n], not contract.columns[n].nullable, -table.filled[n]))
    return Defect("column_null", f"{name} is null in every row", name, f"{sql.name(name)} IS NOT NULL", "NULL")


def _correction(contract: Contract, table: Table) -> Defect:
    """The producer mends some rows, and sends the whole day again under another name, beside the first file."""
    defect = Defect("correction", "A corrected file lands beside the first")
    if amounts := quantities(contract, table):
        name, value = amounts[0], f"{sql.name(amounts[0])} + 1"
    elif texts := [name for name in text_columns(contract, table) if name not in contract.key]:
        name, value = texts[0], SHUFFLED.format(sql.name(texts[0]))
    else:
        return replace(defect, inapplicable="No column outside the key could be corrected.")
    return replace(defect, column=name, rows=f"_draw <= 0.02 AND {sql.name(name)} IS NOT NULL", values={name: value})
