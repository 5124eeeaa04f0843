"""Contract lines that might stop a defect. They are only candidates until a trial bears one out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, log10
from typing import Any

from dq_assets.authoring.drill.defect import Defect
from dq_assets.authoring.drill.defects import looked_up_in
from dq_assets.authoring.drill.trial import Outcome
from dq_assets.authoring.infer.categories import category_of
from dq_assets.authoring.infer.times import find_times
from dq_assets.authoring.table import Table
from dq_assets.authoring.yaml_text import flow
from dq_assets.checks import asked_by
from dq_assets.contract import Contract, parse_contract
from dq_assets.contract.document import Document
from dq_assets.engines import sql


@dataclass(frozen=True)
class Remedy:
    # Each replaces the contract's line of the same key.
    lines: list[str]
    under: str | None = None

    def applied_to(self, contract: Contract) -> Contract:
        """From the very text that the user is shown."""
        data = _written(contract)
        (data[self.under] if self.under else data).update(Document.parse("\n".join(self.lines), "remedy").data)
        return parse_contract(flow(data))


def _written(contract: Contract) -> dict[str, Any]:
    return contract.model_dump(mode="json", exclude_defaults=True)


def _top(**keys: Any) -> Remedy:
    return Remedy([f"{key}: {flow(value)}" for key, value in keys.items()])


def _column(contract: Contract, name: str, **keys: Any) -> Remedy:
    whole = {"type": contract.columns[name].type} | _written(contract)["columns"][name] | keys
    return Remedy([f"{flow(name)}: {flow(whole)}"], "columns")


def remedies(defect: Defect, outcome: Outcome, contract: Contract, table: Table, tables: list[str]) -> Iterator[Remedy]:
    """The most direct first."""
    defaults = {check.name: check.action for check in asked_by(contract)}
    for check, action in contract.on_failure.items():
        if action in ("warn", "ignore") and defaults[check] != "warn" and _concerns(check, defect):
            yield _top(on_failure=contract.on_failure | {check: defaults[check]})
    yield from _for_kind(defect, contract, table, tables)
    if contract.policy == "quarantine":
        yield _top(policy="auto")
    for finding in outcome.findings:
        if defaults[finding.check] != "hold":
            yield _top(on_failure=contract.on_failure | {finding.check: "hold"})
    if (
        defect.kind in ("changed_units", "mixed_units")
        and defect.column
        and contract.columns[defect.column].max is None
    ):
        highest = table.row(f"max({sql.name(defect.column)})::DOUBLE")[0]
        if highest > 0:
            yield _column(contract, defect.column, max=10 ** ceil(log10(2 * highest)))
    if defect.loses_rows and not defect.new_name:
        if contract.volume != "auto":
            yield _top(volume="auto")
        yield _top(volume={"band": 0.25, "window": 7})


def _near_the_day(table: Table, name: str, kind: str) -> dict[str, str]:
    """Flat traffic hides a shift from `clock`, but some rows then leave their day. The bound has an hour to spare."""
    hours = f"(epoch({sql.name(name)}) - epoch(_day::TIMESTAMPTZ)) / 3600"
    earliest, latest = table.row(f"floor(min({hours}))::BIGINT - 1, ceil(max({hours}))::BIGINT + 1")
    word, sign, bound = ("ahead", "<=", latest) if kind == "clock_ahead" else ("behind", ">=", earliest)
    column = name if re.fullmatch(r"[a-z]+(_[a-z]+)+", name) else sql.name(name)
    condition = f"{column} {sign} _day {'-' if bound < 0 else '+'} interval {abs(bound)} hour"
    return {"name": f"{name}_not_{word}", "sql": condition}


def _concerns(check: str, defect: Defect) -> bool:
    column, dot, _ = check.rpartition(".")
    return not dot or defect.column in column.split("+")


def _for_kind(defect: Defect, contract: Contract, table: Table, tables: list[str]) -> Iterator[Remedy]:
    name = defect.column
    if name is None:
        return
    # A remedy spells out the column's whole line.
    secret = name in contract.sensitive and contract.columns[name].allowed
    if (
        defect.kind in ("null_values", "column_null", "half_null", "renamed_column")
        and table.always_filled(name)
        and not secret
    ):
        yield _column(contract, name, nullable=False)
    if defect.kind == "new_value" and name not in contract.sensitive:
        yield _column(contract, name, allowed=category_of(table, name).values)
    if defect.kind == "silent_group" and name not in contract.shares:
        yield _top(shares=[*contract.shares, name])
    if defect.kind in ("clock_ahead", "clock_behind"):
        event = {} if contract.event_time == name else {"event_time": name}
        if not contract.arrival_time and (arrival := find_times(table).arrival) and arrival != name:
            yield _top(**event, arrival_time=arrival)
        if event:
            yield _top(**event)
        yield _top(rules=[*_written(contract).get("rules", []), _near_the_day(table, name, defect.kind)])
    if defect.kind == "unknown_reference":
        links = _written(contract).get("referential_integrity", [])
        for target in looked_up_in(name, tables):
            for column in dict.fromkeys([name, "id", "code"]):
                link = {"column": name, "references": {"table": target, "column": column}}
                yield _top(referential_integrity=[*links, link])
