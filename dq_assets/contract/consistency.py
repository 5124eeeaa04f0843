"""Mistakes that span several keys of a contract."""

import glob
from collections import Counter
from collections.abc import Iterator

from dq_assets import holiday_entries
from dq_assets.checks import asked_by, column_rules, feed_checks
from dq_assets.checks.rules.row_key import RowKey
from dq_assets.contract.document import Mistake, Where
from dq_assets.contract.expressions import expression_mistakes
from dq_assets.contract.model import Column, Contract
from dq_assets.errors import did_you_mean
from dq_assets.sftp.address import is_sftp

# Columns that the views and stored files add. Names that start with `_raw:` are ours too.
RESERVED = frozenset(
    {"_day", "_attempt", "_file", "_line", "_row", "_row_id", "_payload", "_failed_rules", "_messages", "_run_id"}
    | {"_contract_version", "_quarantined_at", "_status", "_malformed", "_text", "_extra", "_failed", "_warned"}
    | {"_decision", "_outcome", "_clashes", "_key", "_passes"}
)


def is_reserved(name: str) -> bool:
    return name.lower() in RESERVED or name.lower().startswith("_raw:")


def inconsistencies(contract: Contract, untyped: set[str]) -> list[Mistake]:
    """`untyped` names the columns whose own mistakes leave their type unknown."""
    mistakes = [*_names(contract), *_uses(contract, untyped), *_keys(contract, untyped), *_calendar(contract)]
    mistakes += _records(contract, untyped)
    if contract.source and not _can_land(contract):
        advice = "Leave `files`, `manifest` and `format` out, or name one file and one manifest for each day, not at sftp://."
        mistakes.append(Mistake(("delivery",), f"A pull lands one JSON Lines file and a manifest. {advice}"))
    for name, column in contract.columns.items():
        if name not in untyped:
            mistakes += _column(("columns", name), column)
        if column.filled_with and not contract.delivery.header:
            mistakes.append(Mistake(("columns", name), "Under `header: false`, every column must be in the files."))
    mistakes += expression_mistakes(contract, untyped)
    if contract.event_time not in contract.columns:
        contract = contract.model_copy(update={"event_time": None})
    return [*mistakes, *_actions(contract, untyped)]


def _can_land(contract: Contract) -> bool:
    folder, _, name = contract.files_pattern.rpartition("/")
    fixed = folder + name.replace("*", "", 1) + (contract.manifest_pattern or "*")
    if any(map(is_sftp, [contract.files_pattern, contract.manifest_pattern or ""])):
        return False
    return not glob.has_magic(fixed) and contract.delivery.format in (None, "jsonl")


def _names(contract: Contract) -> Iterator[Mistake]:
    owners: dict[str, str] = {}
    for name, column in contract.columns.items():
        if is_reserved(name) or not name.strip() or "\0" in name:
            advice = f"Give the column another name, with `aliases: [{name}]`."
            yield Mistake(("columns", name), f"The views cannot have a column of this name. {advice}")
        for spelling in [name, *column.aliases]:
            if (owner := owners.setdefault(spelling.lower(), name)) != name:
                yield Mistake(("columns", name), f"`{spelling}` also names the column `{owner}`. Rename one.")


def _column(where: Where, column: Column) -> Iterator[Mistake]:
    if column.format and not column.temporal:
        yield Mistake((*where, "format"), f"The column's type is {column.type}, and this is for dates and times.")
    if column.null_values is not None and column.kind != "string":
        yield Mistake((*where, "null_values"), "Only a string has its own. Use `delivery.null_values` for the others.")
    if column.filled_with and (column.kind != "date" or column.format or column.aliases or column.since):
        yield Mistake((*where, "filled_with"), "This is for a `date` that has no `format`, `aliases` or `since`.")
    if column.currency and not column.numeric:
        yield Mistake((*where, "currency"), f"The column's type is {column.type}, and this is for numbers.")
    for rule in column_rules():
        if rule.types is None or column.kind in rule.types[0]:
            yield from (Mistake((*where, key), message) for key, message in rule.mistakes(column))
            continue
        for key, field in rule.Keys.model_fields.items():
            if getattr(column, key) != field.default:
                yield Mistake((*where, key), f"The column's type is {column.type}, and this is for {rule.types[1]}.")


def _uses(contract: Contract, untyped: set[str]) -> Iterator[Mistake]:
    times: list[tuple[Where, str | None]] = [
        (("event_time",), contract.event_time),
        (("arrival_time",), contract.arrival_time),
        (("freshness", "column"), contract.freshness.column if contract.freshness else None),
    ]
    lists = [*_key_lists(contract), (("shares",), contract.shares)]
    uses = times + [((*where, i), name) for where, names in lists for i, name in enumerate(names)]
    groupings: list[tuple[Where, list[str]]] = [(("metrics", i, "by"), m.by) for i, m in enumerate(contract.metrics)]
    for index, rule in enumerate(contract.reconcile):
        groupings.append((("reconcile", index, "by"), rule.by))
        if rule.equals.column.lower() in map(str.lower, rule.by):
            yield Mistake(("reconcile", index, "equals"), "The total cannot be one of the `by` columns.")
    uses += [(where, name) for where, names in groupings for name in names]
    for index, reference in enumerate(contract.referential_integrity):
        uses += [(("referential_integrity", index, "column"), name) for name in reference.column]
        if len(reference.column) != len(reference.references.column):
            yield Mistake(("referential_integrity", index), "Both sides need the same number of columns.")
    for where, name in uses:
        if name is None or name in untyped:
            continue
        if name not in contract.columns:
            yield Mistake(where, f"`{name}` is not a column.{did_you_mean(name, contract.columns)}")
        elif (where, name) in times and not contract.columns[name].temporal:
            yield Mistake(where, f"`{name}` has type {contract.columns[name].type}. Make it a datetime or a date.")
    for where, names in [*lists, *groupings]:
        if len(set(names)) < len(names):
            yield Mistake(where, "A column is listed twice.")


def _key_lists(contract: Contract) -> list[tuple[Where, list[str]]]:
    keyed = {"deduplicate": contract.deduplicate, "updates": contract.updates, "snapshots": contract.snapshots}
    lists: list[tuple[Where, list[str]]] = [((name, "key"), spec.key) for name, spec in keyed.items() if spec]
    return lists + ([(("updates", "version"), contract.updates.version)] if contract.updates else [])


def _keys(contract: Contract, untyped: set[str]) -> Iterator[Mistake]:
    given = [name for name in ("deduplicate", "updates", "snapshots") if getattr(contract, name)]
    if given[1:]:
        yield Mistake((given[1],), f"`{given[1]}` takes the place of `{given[0]}`. Keep one of them.")
    for name in contract.updates.version if contract.updates else []:
        column = contract.columns.get(name)
        if contract.key.count(name) > 1:
            yield Mistake(("updates", "version"), f"Leave `{name}` out of `key`, which all versions of a row share.")
        elif column and name not in untyped and not (column.numeric or column.temporal):
            advice = "Make it a number, a date or a datetime, since as text 9 would come after 10."
            yield Mistake(("updates", "version"), f"`{name}` has type {column.type}. {advice}")


def _records(contract: Contract, untyped: set[str]) -> Iterator[Mistake]:
    delivery, footer = contract.delivery, contract.delivery.footer
    if delivery.has_control_records and delivery.format in ("json", "jsonl", "parquet"):
        yield Mistake(("delivery", "format"), "Only CSV files and sheets have header and trailer records.")
    if delivery.records and contract.source:
        yield Mistake(("delivery", "records"), "A pull lands the records alone. Give their path in `source.records`.")
    if delivery.outer_columns and not delivery.records:
        yield Mistake(("delivery", "outer_columns"), "These lie beside a list of records. Give its path in `records`.")
    if footer is None:
        return
    if delivery.preamble and delivery.preamble.starts == footer.starts:
        yield Mistake(("delivery", "footer"), "The header record starts in the same way. Give more of each.")
    for name in (name for name in footer.sums if name not in untyped):
        where = ("delivery", "footer", "sums", name)
        if name not in contract.columns:
            yield Mistake(where, f"`{name}` is not a column.{did_you_mean(name, contract.columns)}")
        elif not contract.columns[name].numeric and contract.columns[name].kind != "string":
            yield Mistake(where, f"`{name}` has type {contract.columns[name].type}, which cannot be added up.")
    for line in footer.rows_include:
        if not getattr(delivery, line):
            yield Mistake(("delivery", "footer", "rows_include"), f"`delivery.{line}` says that there is no {line}.")


def _calendar(contract: Contract) -> Iterator[Mistake]:
    start, end = contract.delivery.start, contract.delivery.end
    if start and end and end < start:
        yield Mistake(("delivery", "end"), f"This is before `start`, {start}.")
    for index, entry in enumerate(contract.holidays):
        try:
            holiday_entries.days_of(entry, 2024)
        except ValueError:
            advice = "Write a country code such as US or DE-BY, a date such as 2026-11-27, or 12-25 for every year."
            yield Mistake(("holidays", index), f"`{entry}` is no known calendar or date. {advice}")


def _actions(contract: Contract, untyped: set[str]) -> Iterator[Mistake]:
    listed = asked_by(contract)
    uses = Counter(check.name for check in listed)
    taken = {kind.key for kind in feed_checks()} | {"withdrawal"}
    for key, noun in {"rules": "rule", "metrics": "metric", "reconcile": "rule"}.items():
        for index, entry in enumerate(getattr(contract, key)):
            # A built-in check's name is taken even where this contract does not have that check.
            if uses[entry.name] > 1 or (key != "rules" and entry.name in taken):
                yield Mistake((key, index, "name"), f"Another check is called `{entry.name}`. Rename this {noun}.")
    stages = {check.name: check.stage for check in listed}
    for name, action in contract.on_failure.items():
        where = ("on_failure", name)
        if name not in stages:
            if name.rpartition(".")[0] not in untyped:
                yield Mistake(where, f"This contract has no such check.{did_you_mean(name, stages)}")
        elif action == "quarantine" and stages[name] != "row":
            yield Mistake(where, "This check judges a whole day, not rows. Choose hold, warn or ignore.")
        elif name == "malformed" and action in ("warn", "ignore"):
            yield Mistake(where, "A malformed record has no values to publish. Choose quarantine or hold.")
        elif name == RowKey.key and contract.current and action in ("warn", "ignore"):
            yield Mistake(where, "A row without a key has no place among the current rows. Choose quarantine or hold.")
