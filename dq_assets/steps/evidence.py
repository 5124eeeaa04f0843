"""A finding for each rule, with counts and the places of some failing rows."""

from collections.abc import Mapping
from typing import Any

from dq_assets.checks import active
from dq_assets.checks.rule import ColumnRule, Rule
from dq_assets.checks.rules.reconcile import Reconcile
from dq_assets.contract import Contract
from dq_assets.engines import aggregates, sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding, passed, portion, skipped
from dq_assets.quotes import CELL_CHARACTERS, Cell, Piece, Quote, listing
from dq_assets.rows import columns
from dq_assets.rows.samples import SAMPLES, places
from dq_assets.steps.deduplicate import BROKEN, CONFLICT, DIFFERS, Sorted
from dq_assets.steps.explain import explain
from dq_assets.steps.validate import TypedRow

# An explanation may cost a scan of the day, so only the rules with the most failures get one.
MOST_EXPLAINED = 5


def rule_findings(engine: Engine, contract: Contract, day: Sorted, advice: Mapping[str, str]) -> list[Finding]:
    """`advice` has a sentence for some rules, to follow a failure. Rows that a person has decided on do not count."""
    rules: list[Rule[Any]] = active(contract, Rule)
    # The rows that a person has decided on are counted under the empty name.
    broken = f"unnest(CASE WHEN _decision IS NULL THEN {BROKEN} ELSE [''] END)"
    failures = f"(SELECT DISTINCT _row, {broken} AS rule FROM {day.notable})"
    summary = f"SELECT rule, count(*), min(_row, {SAMPLES}) FROM {failures} GROUP BY rule"
    failing = {rule: (count, first) for rule, count, first in engine.rows(summary)}
    decided, _ = failing.pop("", (0, []))
    placed = places(engine, day.notable, [row for _, first in failing.values() for row in first])
    largest = sorted(failing, key=lambda name: (-failing[name][0], name))[:MOST_EXPLAINED]
    findings = []
    for rule in rules:
        # A copy that differs is a duplicate where the contract only warns of it.
        rows = day.counts.delivered if rule.name == CONFLICT else day.counts.deduplicated
        if not rows:
            findings.append(skipped(rule.name, "There are no new rows to test."))
        elif rule.name not in failing:
            apart = f", apart from {decided:,} that a person has settled" if decided else ""
            findings.append(
                passed(rule.name, f"{rule.description}: none of {rows:,} fails{apart}.", failed=0, rows=rows)
            )
        else:
            count, first = failing[rule.name]
            shown = tuple(placed[row] for row in first)
            place = f"{shown[0].file} line {shown[0].line:,}"
            seen = f"{portion(count, rows)} {'fails' if count == 1 else 'fail'}, first at {place}"
            if rule.name == "malformed":
                seen += ": " + engine.scalar(f"SELECT _malformed FROM {day.notable} WHERE _row = {first[0]}").rstrip(
                    "."
                )
            failed_it = f"_decision IS NULL AND list_contains({BROKEN}, {sql.text(rule.name)})"
            theirs = f"(SELECT * FROM {day.notable} WHERE {failed_it})"
            start = f"{rule.description}: {seen}." + (_differences(engine, theirs) if rule.name == CONFLICT else "")
            common = (
                _commonest(engine, theirs, columns.as_delivered(contract, rule.column))
                if isinstance(rule, ColumnRule)
                else []
            )
            step = rule.advice([value for value, _, _ in common])
            why = _explained(engine, contract, day, [rule], theirs) if rule.name in largest else None
            more = why or "", _found(rule.column, common), _first_group(engine, rule, theirs)
            words, evidence = (start, f" {advice.get(rule.name, step)}"), {"failed": count, "rows": rows}
            findings.append(Finding(rule.name, "failed", words, "hold", evidence, shown).adding(*more))
    return findings


def with_explanations(engine: Engine, contract: Contract, day: Sorted, findings: list[Finding]) -> list[Finding]:
    """Explain the failures of the checks that count rows of one outcome."""
    failing = {finding.check for finding in findings if finding.outcome == "failed"}
    found: dict[str, Piece | None] = {}
    if "quarantine_rate" in failing:
        rules: list[Rule[Any]] = [rule for rule in active(contract, Rule) if rule.name in failing]
        quarantined = f"(SELECT * FROM {day.notable} WHERE _outcome = 'quarantined')"
        found["quarantine_rate"] = _explained(engine, contract, day, rules, quarantined)
    if "duplicate_rate" in failing:
        duplicates = f"(SELECT * FROM {day.notable} WHERE _outcome = 'duplicate')"
        found["duplicate_rate"] = explain(engine, contract, day.rows, duplicates)
    return [finding.adding(why) if (why := found.get(finding.check)) else finding for finding in findings]


def _explained(
    engine: Engine, contract: Contract, day: Sorted, rules: list[Rule[Any]], failing: Relation
) -> Piece | None:
    """The values that a rule tests are what fails it, so they explain nothing. A malformed record has no values."""
    names, row = {rule.name for rule in rules}, TypedRow(engine.local, contract, {})
    besides = set(contract.columns) if "malformed" in names else {name for rule in rules for name in rule.reads(row)}
    # The group that does not add up is worth naming.
    besides -= {name for spec in contract.reconcile if names == {spec.name} for name in spec.by}
    rows = day.rows if CONFLICT in names else f"(SELECT * FROM {day.rows} WHERE _outcome <> 'duplicate')"
    return explain(engine, contract, rows, failing, besides)


def _commonest(engine: Engine, rows: Relation, value: str) -> list[tuple[Any, ...]]:
    """Each value with its count and its first row."""
    return engine.rows(
        f"SELECT left({value}, {CELL_CHARACTERS}), count(*), min(_row) FROM {rows} WHERE {value} IS NOT NULL "
        "GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 4"
    )


def _found(column: str, common: list[tuple[Any, ...]]) -> Piece:
    cells = [(Cell(row, column), f" ({count:,} times)" * (count > 1)) for _, count, row in common[:3]]
    return listing(" Found ", cells, " and others." if len(common) > 3 else ".")


def _first_group(engine: Engine, rule: Rule[Any], failing: Relation) -> Piece:
    """The numbers that the first row to fail a `reconcile` rule was told."""
    if not isinstance(rule, Reconcile):
        return ""
    start, messages = f"{rule.description}; ", engine.scalar(f"SELECT _messages FROM {failing} ORDER BY _row LIMIT 1")
    said = "".join(f" For the first, {text.removeprefix(start)}." for text in messages or [] if text.startswith(start))
    summed = aggregates.columns_of(rule.spec.sql, [], rule.contract.columns)
    return said and Quote(said, about=tuple(summed))


def _differences(engine: Engine, conflicts: Relation) -> str:
    found = engine.rows(f"SELECT {DIFFERS} FROM {conflicts} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 20")
    names = list(dict.fromkeys(name for (listed,) in found for name in listed.split(", ")))
    return f" The copies differ in {', '.join(names[:8])}{' and others' if names[8:] else ''}."
