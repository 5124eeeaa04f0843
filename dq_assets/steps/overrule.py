"""People's decisions about single rows. They are applied before the rules run, so the rules see every correction."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from dq_assets.checks.rule import Row, Rule
from dq_assets.contract import Column, Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.rows import columns, lineage
from dq_assets.steps.submission import RowDecision

_RULING, _PLACE = sql.name("_raw::ruling"), sql.name("_raw::place")


@dataclass(frozen=True)
class _Ruling:
    """What all the decisions about one row come to."""

    decision: str = ""
    waived: frozenset[str] = frozenset()
    values: tuple[tuple[str, tuple[str | None, str]], ...] = ()


def present(name: str) -> str:
    """The column that says whether a cell holds something other than null, whether or not that fits its type."""
    return sql.name(f"_raw::present:{name}")


def overrule(
    engine: DuckEngine,
    contract: Contract,
    typed: Relation,
    decisions: Sequence[RowDecision],
    rules: list[Rule[Any]],
    row: Row,
) -> Relation:
    """The typed rows with corrections in place of what was delivered, and with `_decision` and `columns.WAIVED`."""
    if not decisions:
        return f"(SELECT *, NULL::VARCHAR AS _decision, NULL::VARCHAR[] AS {columns.WAIVED} FROM {typed})"
    by_place = _rulings(decisions, {rule.name: set(rule.reads(row)) for rule in rules if rule.waivable})
    numbers = {ruling: number for number, ruling in enumerate(dict.fromkeys(by_place.values()))}
    decided = _with_twins(engine, contract, typed, [[*place, numbers[ruling]] for place, ruling in by_place.items()])

    def case(results: dict[_Ruling, str], otherwise: str) -> str:
        branches = " ".join(f"WHEN {numbers[r]} THEN {result}" for r, result in results.items())
        return f"CASE {_RULING} {branches} ELSE {otherwise} END"

    corrected = []
    for name, column in contract.columns.items():
        if given := {ruling: dict(ruling.values)[name] for ruling in numbers if name in dict(ruling.values)}:
            value = case({r: _correction(text, kind, column) for r, (text, kind) in given.items()}, sql.name(name))
            filled = case({r: str(text is not None) for r, (text, _) in given.items()}, present(name))
            corrected += [f"{value} AS {sql.name(name)}", f"{filled} AS {present(name)}"]
    return f"""(
        SELECT * {f"REPLACE ({', '.join(corrected)})" if corrected else ""},
            {case({r: sql.text(r.decision) for r in numbers}, "NULL")} AS _decision,
            {case({r: f"[{sql.texts(sorted(r.waived))}]::VARCHAR[]" for r in numbers}, "NULL")} AS {columns.WAIVED}
        FROM {typed} LEFT JOIN (FROM {decided}) USING (_row)
    )"""


def _rulings(decisions: Sequence[RowDecision], reads: dict[str, set[str]]) -> dict[tuple[str, int], _Ruling]:
    """`reads` has the columns of each rule that can be waived. A correction is tested by the rules that read it."""
    rulings: dict[tuple[str, int], _Ruling] = {}
    for decision in decisions:

        @cache
        def after(before: _Ruling, made: RowDecision = decision) -> _Ruling:
            if made.kind == "discard":
                return _Ruling("discarded", frozenset(), before.values)
            waived = {
                name for name in {*before.waived, *made.waived} if name in reads and reads[name].isdisjoint(made.values)
            }
            return _Ruling("promoted", frozenset(waived), tuple((dict(before.values) | dict(made.values)).items()))

        for line in decision.lines:
            rulings[decision.file, line] = after(rulings.get((decision.file, line), _Ruling()))
    return rulings


def _with_twins(engine: DuckEngine, contract: Contract, typed: Relation, places: list[list[Any]]) -> Relation:
    """Each decided row's ruling. Its exact copies share that, or one of them would take its place."""
    chosen = engine.table(f"""
        SELECT _row, {_PLACE}[3]::INTEGER AS ruling,
            {columns.key_digest(contract, None)} AS digest, {columns.payload(contract)} AS record
        FROM {typed} JOIN (SELECT unnest(from_json({sql.text(json.dumps(places))}, '[["VARCHAR"]]')) AS {_PLACE})
            ON _file = {_PLACE}[1] AND _line = {_PLACE}[2]::BIGINT
    """)
    return engine.table(f"""
        SELECT _row, ruling AS {_RULING} FROM {chosen}
        UNION ALL
        SELECT twin._row, arg_min(ruling, chosen._row)
        FROM (
            SELECT _row, {columns.payload(contract)} AS record FROM {typed}
            WHERE {columns.key_digest(contract, None)} IN (SELECT digest FROM {chosen})
                AND _row NOT IN (SELECT _row FROM {chosen})
        ) AS twin JOIN {chosen} AS chosen USING (record) GROUP BY 1
    """)


def _correction(text: str | None, kind: str, column: Column) -> str:
    """Give SQL for a corrected value.

    A correction that no longer fits the column's type is null, so the row fails its type.
    The delivered value never comes back.
    """
    had = Column(type=kind)
    return (
        f"NULL::{column.sql_type}"
        if text is None
        else lineage.exactly(f"{sql.text(text)}::{had.sql_type}", had, column)
    )
