"""Reference tables, read like a delivery and typed like the columns that point at them."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path

from dq_assets import locations
from dq_assets.checks import active
from dq_assets.checks.rules.reconcile import FLOAT_AS, FLOAT_PLACES, Reconcile
from dq_assets.checks.rules.references import References
from dq_assets.contract import Column, Contract
from dq_assets.contract.delivery import Delivery
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.errors import DqError, did_you_mean
from dq_assets.readers import read_files
from dq_assets.readers.casts import casts_for
from dq_assets.rows import digests
from dq_assets.rows.current import FOR_EVER, UNTIL
from dq_assets.steps.submission import FeedRows, File

ENDINGS = [f".{kind}{packing}" for kind in ("csv", "tsv", "jsonl", "json") for packing in ("", ".gz", ".zst")]
ENDINGS += [".parquet", ".xlsx"]
_EXACT = "decimal(38,18)"


def tables_of(contract: Contract) -> list[str]:
    """The names of the tables and feeds that the contract's rules look in."""
    rules: list[References | Reconcile] = [*active(contract, References), *active(contract, Reconcile)]
    return list(dict.fromkeys(rule.table for rule in rules))


def find_table(folder: Path, table: str) -> Path:
    def is_named(name: str) -> bool:
        return name.startswith(table) and name[len(table) :].lower() in ENDINGS

    found = [entry.path for entry in locations.entries_in(folder, is_named, prefix=table)]
    if not found:
        raise DqError(
            f"The reference table `{table}` is missing, so nothing was judged. "
            f"Put it at {folder / table}.csv or .parquet, and run again."
        )
    if len(found) > 1:
        raise DqError(f"{' and '.join(sorted(p.name for p in found))} in {folder} could each be `{table}`. Keep one.")
    return found[0]


def load_references(
    engine: DuckEngine, contract: Contract, tables: Mapping[str, File | FeedRows], day: date
) -> dict[str, Relation]:
    """For each reference, by its check's name, the values that pass it, in the columns k0, k1 and so on."""
    relations = {}
    for rule in active(contract, References):
        if isinstance(table := tables[rule.table], FeedRows):
            relations[rule.name] = f"({_distinct(rule, feed_values(rule, table.contract), table.rows)})"
        else:
            version = table, rule.reference, contract.columns, contract.delivery
            relations[rule.name] = engine.kept(rule.name, version, partial(_read, engine, rule, table, day))
    return relations


def load_totals(engine: DuckEngine, rule: Reconcile, table: File | FeedRows, day: date) -> Relation:
    """A table's groups as k0, k1 and so on, each with a `total` that counts from `since` and before `until`.

    Of a group's totals, those with the highest `rank` count: the newest, unless all are current rows.
    """
    if isinstance(table, File):
        version = table, rule.spec, rule.contract.columns, rule.contract.delivery
        return engine.kept(rule.name, version, partial(_read_totals, engine, rule, table, day))
    theirs, name = table.contract, total_column(rule, table.contract)
    keys = _keys(rule, feed_values(rule, theirs))
    period = f"_day AS since, {UNTIL} AS until, {FOR_EVER if theirs.current else '_day'} AS rank"
    return f"(SELECT {keys}, {exact(sql.name(name))} AS total, {period} FROM {table.rows})"


def total_column(rule: Reconcile, theirs: Contract) -> str:
    if (name := rule.spec.equals.column) not in theirs.columns or not theirs.columns[name].numeric:
        hint = did_you_mean(name, [name for name, column in theirs.columns.items() if column.numeric])
        raise DqError(
            f"{rule.contract.name} reconciles with {theirs.name}.{name}, which is no column of numbers.{hint}"
        )
    return name


def expired_totals(rule: Reconcile, table: File | FeedRows, groups: Relation, keys: Sequence[str]) -> list[str]:
    """Queries like that of `load_totals`, for the totals that expired rows gave some `groups` of `keys`."""
    if isinstance(table, File):
        return []
    wanted, texts = [*rule.spec.by, rule.spec.equals.column], digests.texts_of(rule.contract, rule.spec.by, keys)
    return [
        f"SELECT *, {FOR_EVER if table.contract.current else digests.SINCE} FROM ({each.totals(groups, texts)})"
        for each in table.expired_values
        if [*each.columns, *each.others] == wanted
    ]


def refers_to_expired(rule: References, table: File | FeedRows, day: str, values: Sequence[str] = ()) -> str:
    """SQL for whether a row's reference, or `values` that stand for it, met a row on that day that has expired."""
    if isinstance(table, File):
        return "false"
    texts = digests.texts_of(rule.contract, rule.reference.column, values)
    known = [*table.expired_values, *table.expired_keys]
    found = [each.has(texts, day) for each in known if each.columns == rule.reference.references.column]
    return f"({' OR '.join(found)})" if found else "false"


def exact(number: str) -> str:
    """SQL for a number of any type as a decimal, or null if it has more than 20 digits before the point."""
    spelled = f"TRY_CAST(TRY_CAST({number}::VARCHAR AS {FLOAT_AS}) AS {_EXACT})"
    return f"if(typeof({number}) IN ('DOUBLE', 'FLOAT'), {spelled}, TRY_CAST({number} AS {_EXACT}))"


def feed_values(rule: References | Reconcile, theirs: Contract) -> list[str]:
    """SQL for the referenced columns of another feed, in the types of the columns that point at them."""
    values = []
    for ours, name in zip(rule.reference.column, rule.reference.references.column, strict=True):
        if name not in theirs.columns:
            hint = did_you_mean(name, theirs.columns)
            raise DqError(f"{rule.contract.name} references {theirs.name}.{name}, which is not a column.{hint}")
        mine = rule.contract.columns[ours]
        # Numbers compare as they are: a cast would round 1.5 to a key of 2.
        as_is = mine.numeric and theirs.columns[name].numeric
        values.append(sql.name(name) if as_is else f"TRY_CAST({sql.name(name)} AS {mine.sql_type})")
    return values


def keys_on(engine: DuckEngine, rule: References | Reconcile, file: File, day: date, lines: list[int]) -> Relation:
    """What some lines of a table have in the referenced columns, under the names of the columns that point at them."""
    values, text = _read_values(engine, rule, file, day, {})
    named = ", ".join(f"{value} AS {sql.name(name)}" for value, name in zip(values, rule.reference.column, strict=True))
    return f"(SELECT {named} FROM {text} WHERE _line IN (SELECT unnest({lines}::BIGINT[])))"


def _read(engine: DuckEngine, rule: References, file: File, day: date) -> str:
    return _distinct(rule, *_read_values(engine, rule, file, day, {}))


def _read_totals(engine: DuckEngine, rule: Reconcile, file: File, day: date) -> str:
    currency = next(filter(None, (rule.contract.columns[name].currency for name in rule.columns)), None)
    amounts = {rule.spec.equals.column: Column(type=_EXACT, currency=currency)}
    (*keys, total), text = _read_values(engine, rule, file, day, amounts)
    # A spreadsheet's total may be a floating-point sum, such as 0.30000000000000004.
    places = max(FLOAT_PLACES, *(rule.contract.columns[name].digits[1] for name in rule.columns))
    total = exact(f"round({total}, {places})")
    period = f"DATE '{date.min}' AS since, {FOR_EVER} AS until, {FOR_EVER} AS rank"
    return f"SELECT {_keys(rule, keys)}, {total} AS total, {period} FROM {text}"


def _read_values(
    engine: DuckEngine, rule: References | Reconcile, file: File, day: date, more: dict[str, Column]
) -> tuple[list[str], Relation]:
    """SQL for the referenced columns of a file, and then for `more`, with the relation that it is about."""
    ours, names = [rule.contract.columns[name] for name in rule.reference.column], rule.reference.references.column
    # A table has no settings to settle a doubtful text with, and a stray key in it publishes nothing wrong.
    columns = {
        name: Column(
            type=c.type,
            format=c.format,
            years_from=c.years_from,
            currency=c.currency,
            pattern=".*" if c.kind == "string" else None,
        )
        for name, c in zip(names, ours, strict=True)
    }
    settings = rule.contract.delivery.model_dump(include={"timezone", "trim", "repeated_hour"})
    shape, text = (
        Contract(name="reference", columns=columns | more, delivery=Delivery(**settings, escape="none")),
        engine.name(),
    )
    reading = read_files(engine.connection, shape, day, [file.fetch(engine)], engine.scratch, text)
    problem = next((finding.message for finding in reading.findings if finding.holds), None)
    line, cause = engine.row(f"SELECT min(_line), arg_min(_malformed, _line) FROM {text} WHERE _malformed IS NOT NULL")
    if problem or line:
        # The reader's advice is about a feed's settings, which a reference table does not share.
        cause = re.split(r"(?<=\.) (?=[A-Z])", problem)[0] if problem else f"line {line:,}: {cause}"
        cause += " It must be UTF-8, with a header that has the referenced columns."
        raise DqError(f"The reference table {file.name} cannot be used, so nothing was judged: {cause}")
    casts = casts_for(engine.connection, shape, text, day)
    return [casts[name].value for name in [*names, *more]], text


def _keys(rule: References | Reconcile, values: list[str]) -> str:
    kinds = [rule.contract.columns[name].kind for name in rule.reference.column]
    return ", ".join(f"{sql.comparable(value, kinds[at])} AS k{at}" for at, value in enumerate(values))


def _distinct(rule: References, values: list[str], rows: Relation) -> str:
    """One null in the table would make `NOT IN` unknown for every row."""
    filled = " AND ".join(f"k{at} IS NOT NULL" for at in range(len(values)))
    return f"SELECT DISTINCT * FROM (SELECT {_keys(rule, values)} FROM {rows}) WHERE {filled}"
