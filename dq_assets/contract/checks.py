"""The checks that a contract asks for, and what each does when it fails."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from dq_assets.contract.model import Column, Contract
from dq_assets.findings import Action


@dataclass(frozen=True)
class Check:
    name: str
    # What it judges: the delivered files, each row, or the deduplicated day.
    stage: Literal["delivery", "row", "day"]
    action: Action
    description: str


def checks_of(contract: Contract) -> dict[str, Check]:
    """Every check, in the order of a report, with `policy` and `on_failure` applied."""
    return {check.name: replace(check, action=_action(contract, check)) for check in default_checks(contract)}


def _action(contract: Contract, check: Check) -> Action:
    if check.name in contract.on_failure:
        return contract.on_failure[check.name]
    if contract.policy == "block" and check.action == "quarantine":
        return "hold"
    if contract.policy == "quarantine" and check.name == "quarantine_rate":
        return "ignore"
    return check.action


def default_checks(contract: Contract) -> Iterator[Check]:
    yield Check("manifest", "delivery", "hold", "The files are the ones that the manifest describes")
    yield Check("readable", "delivery", "hold", "Every file can be decoded and split into records")
    yield Check("schema", "delivery", "hold", "Every column of the contract is there, once")
    yield Check("not_empty", "delivery", "hold", "Rows were delivered, and not all are duplicates")
    for name, description in _row_rules(contract):
        yield Check(name, "row", "quarantine", description)
    yield from _day_checks(contract)


def _row_rules(contract: Contract) -> Iterator[tuple[str, str]]:
    yield "malformed", "Every record must split or parse"
    identifiers = contract.identifiers
    for name, column in contract.columns.items():
        for suffix, demand in column_rules(column, name in identifiers).items():
            yield f"{name}.{suffix}", f"{name} must be {demand}"
    for reference in contract.referential_integrity:
        yield reference.check, f"{' and '.join(reference.column)} must be in {reference.references.table}"
    if contract.event_time and contract.arrival_time:
        yield "event_after_arrival", f"{contract.event_time} must not be after {contract.arrival_time}"
    for rule in contract.rules:
        yield rule.name, rule.description or f"Every row must satisfy {rule.sql}"


def column_rules(column: Column, identifies: bool = False) -> dict[str, str]:
    """A column's rules by suffix, each with the words that complete "must be"."""
    rules = {}
    if column.kind != "string":
        rules["type"] = {"integer": "an integer", "json": "JSON"}.get(column.type, f"a {column.type}")
    elif identifies:
        rules["type"] = "an id with all its digits"
    if not column.nullable:
        rules["not_null"] = "filled"
    if column.allowed:
        more = f" and {len(column.allowed) - 12} more" if len(column.allowed) > 12 else ""
        rules["allowed"] = f"one of {', '.join(column.allowed[:12])}{more}"
    if (column.min, column.max) != (None, None):
        rules["range"] = _between(column.min, column.max)
    if (column.min_length, column.max_length) != (None, None):
        rules["length"] = _between(column.min_length, column.max_length) + " characters long"
    if column.pattern is not None:
        rules["pattern"] = f"a match for {column.pattern}"
    if column.unique:
        rules["unique"] = "unique within the day"
    return rules


def _between(low: object, high: object) -> str:
    return f"at most {high}" if low is None else f"at least {low}" if high is None else f"from {low} to {high}"


def _day_checks(contract: Contract) -> Iterator[Check]:
    yield Check("quarantine_rate", "day", "hold", f"At most {contract.max_quarantine_rate * 100:g}% of the rows fail")
    if fresh := contract.freshness:
        yield Check("freshness", "day", "hold", f"The newest {fresh.column} is within {fresh.max_age_hours:g} hours")
    if contract.volume != "none":
        yield Check("volume", "day", "hold", "The number of rows is within the baseline's band")
    for name in contract.shares:
        yield Check(f"{name}.share", "day", "hold", f"No {name} has gone quiet")
    if contract.event_time and contract.columns[contract.event_time].kind == "datetime":
        yield Check("clock", "day", "hold", f"{contract.event_time} has not shifted by hours")
    for name, column in contract.columns.items():
        # A required column that arrives null already fails `not_null` in every row.
        if column.nullable:
            yield Check(f"{name}.all_null", "day", "hold", f"{name} has not gone entirely null")
    if contract.deduplicate:
        yield Check("duplicate_rate", "day", "warn", "Duplicates are near their usual rate")
        yield Check("duplicate_conflict", "day", "warn", "Copies of a key agree")
    for name, column in contract.columns.items():
        if watches_drift(contract, name, column):
            yield Check(f"{name}.drift", "day", "warn", f"{name} looks as it usually does")
    if contract.volume == "auto":
        yield Check("trend", "day", "warn", "Volume is not sliding away day by day")


def watches_drift(contract: Contract, name: str, column: Column) -> bool:
    """Keys and times are meant to change. Other columns have a null rate, a level or a mix of values."""
    identifies = column.unique or contract.key == [name]
    return column.nullable or not (identifies or column.temporal or column.kind == "json")
