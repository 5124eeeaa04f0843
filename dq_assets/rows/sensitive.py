"""Keeping the values of sensitive columns out of findings, also where they stand in another column.

A value gets there when a producer repeats it, or when a row's fields shift or change places.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from dq_assets.contract import Column, Contract
from dq_assets.contract.personal import LEAST_CHARACTERS, Kind, has_personal_data, kind_of, phrases_of
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Finding
from dq_assets.quotes import Quote
from dq_assets.rows import columns
from dq_assets.rows.samples import PAYLOAD, among, cut

# The first rows of a day show what kinds of value a column has. A kind is usual above this share of them.
FIRST_ROWS = 500
USUAL_SHARE = 0.05
# A column is upset if it lacks its usual kinds of value, or if most rows fail one of its rules, and at least so many.
UPSET_ROWS = 5

_OF_TYPE = {
    "numeric": r"-?[0-9]{1,6}(?:[.,][0-9]+)?",
    "temporal": r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2}.*",
    "boolean": r"(?i)true|false|yes|no|[tfyn01]",
}


@dataclass(frozen=True)
class _Row:
    cells: dict[str, str | None]
    # The names of the rules that it fails.
    broken: list[str]

    def fails(self, column: str) -> bool:
        return any(
            column in rule.rpartition(".")[0].split("+") or rule.startswith(f"{column}.") for rule in self.broken
        )


def screened(
    engine: Engine, contract: Contract, sensitive: Collection[str], rows: Relation, findings: list[Finding]
) -> list[Finding]:
    """The findings, able to show no value of those columns. `rows` are the day's tested rows."""
    suspects = _suspects(contract, sensitive, findings)
    findings = [finding.hiding(lambda quote: quote.touches({*sensitive, *suspects})) for finding in findings]
    numbers = {row for finding in findings for row in finding.rows_needed}
    named = {quote: _names_in(quote) for finding in findings for quote in finding.quotes if quote.text}
    if not (numbers or any(named.values())):
        return findings
    chosen = _rows(engine, contract, rows, numbers) if numbers else {}
    others = (cell for row in chosen.values() for name, cell in row.cells.items() if cell and name not in sensitive)
    known = _known(engine, contract, sensitive, rows, [*others, *(name for some in named.values() for name in some)])

    def betrays(text: str) -> bool:
        return has_personal_data(text) or not known.isdisjoint(phrases_of(text))

    usual = _usual_kinds(engine, contract, sensitive, rows) if chosen else {}
    hidden = {
        number: {PAYLOAD, *sensitive, *_misplaced(contract, usual, row)}
        | {name for name, cell in row.cells.items() if cell and betrays(cell)}
        | {
            name
            for name in suspects
            if (cell := row.cells[name]) and cell not in (contract.columns[name].allowed or [])
        }
        for number, row in chosen.items()
    }
    return [finding.hiding(lambda quote: any(map(betrays, named.get(quote, []))), hidden) for finding in findings]


def _suspects(contract: Contract, sensitive: Collection[str], findings: list[Finding]) -> set[str]:
    """The columns that may have changed places with a sensitive one in the whole day, so that no row stands out.

    There are none unless a sensitive column is upset. Then any column of text may have its values.
    """
    upset = set()
    for finding in (finding for finding in findings if finding.outcome == "failed"):
        column, _, check = finding.check.rpartition(".")
        failing, rows = finding.evidence.get("failed", 0), finding.evidence.get("rows", 0)
        is_unusual = check in ("values", "all_null") and contract.on_failure.get(finding.check) != "ignore"
        if is_unusual or (failing >= UPSET_ROWS and 2 * failing > rows):
            upset.add(column)
    if upset.isdisjoint(sensitive):
        return set()
    drifted = {finding.check.removesuffix(".drift") for finding in findings if finding.outcome == "failed"}
    return {name for name, column in contract.columns.items() if column.kind == "string" or name in upset | drifted}


def _rows(engine: Engine, contract: Contract, rows: Relation, numbers: Collection[int]) -> dict[int, _Row]:
    cells = ", ".join(cut(contract, name) for name in contract.columns)
    found = engine.rows(f"SELECT _row, _failed, _warned, {cells} FROM {rows} WHERE {among(numbers)}")
    return {
        number: _Row(dict(zip(contract.columns, cells, strict=True)), [*(failed or []), *(warned or [])])
        for number, failed, warned, *cells in found
    }


def _names_in(quote: Quote) -> list[str]:
    """A message has a group's name in backticks, and evidence has it as a key of JSON."""
    return [first or second for first, second in re.findall(r'`([^`]+)`|"([^"]+)": \{"', quote.text or "")]


def _known(
    engine: Engine, contract: Contract, sensitive: Collection[str], rows: Relation, texts: Iterable[str]
) -> set[str]:
    """The phrases of those texts that some row of the day has in a sensitive column."""
    if not (sensitive and (phrases := {phrase for text in set(texts) for phrase in phrases_of(text)})):
        return set()
    values = ", ".join(f"trim({cut(contract, name)})" for name in sensitive)
    query = f"SELECT DISTINCT value FROM (SELECT unnest([{values}]) AS value FROM {rows})"
    return {value for (value,) in engine.rows(f"{query} WHERE value IN ({sql.texts(sorted(phrases))})")}


def _usual_kinds(
    engine: Engine, contract: Contract, sensitive: Collection[str], rows: Relation
) -> dict[str, set[Kind]]:
    """In a few rows, a kind that only one has is not usual, unless no kind comes twice."""
    if not sensitive:
        return {}
    values = ", ".join(f"left({columns.as_delivered(contract, name)}, 80)" for name in sensitive)
    first = engine.rows(f"SELECT {values} FROM {rows} WHERE _line <= {FIRST_ROWS} ORDER BY _row LIMIT {FIRST_ROWS}")
    usual = {}
    for position, name in enumerate(sensitive):
        kinds = Counter(kind_of(row[position]) for row in first if row[position])
        usual[name] = {kind for kind, n in kinds.items() if n > max(USUAL_SHARE * kinds.total(), 1)} or set(kinds)
    return usual


def _misplaced(contract: Contract, usual: Mapping[str, set[Kind]], row: _Row) -> set[str]:
    """The other cells of a row that may hold what belongs in one of its sensitive columns."""
    others = {name: cell for name, cell in row.cells.items() if cell and name not in usual}
    failing, found, order = set(filter(row.fails, others)), set(), list(contract.columns)
    for name, kinds in usual.items():
        alike = {other for other, cell in others.items() if kind_of(cell) in kinds}
        if not (own := (row.cells[name] or "").strip()):
            beside = {other for other in failing if abs(order.index(other) - order.index(name)) == 1}
            found |= (failing & alike) | (set() if kinds else beside) | (alike if row.fails(name) else set())
            continue
        if row.fails(name) or kind_of(own) not in kinds:
            # A shift moves several columns, so the one that fails need not be the one whose value has moved here.
            found |= failing | {
                other for other, cell in others.items() if any(kind_of(cell) in k for k in usual.values())
            }
        found |= {
            other for other in failing if _belongs(own, contract.columns[name], contract.columns[other], row, other)
        }
        if len(own) >= LEAST_CHARACTERS:
            found |= {other for other, cell in others.items() if own.casefold() in cell.casefold()}
    return found


def _belongs(text: str, own: Column, other: Column, row: _Row, name: str) -> bool:
    """Whether a sensitive column's text is what the `other` column, which fails in this row, should have had."""
    if text in (other.allowed or []):
        return True
    with suppress(re.error):
        if other.pattern and re.fullmatch(other.pattern, text[:40]):
            return True
    form = _OF_TYPE.get("numeric" if other.numeric else "temporal" if other.temporal else other.kind)
    return bool(own.kind == "string" and f"{name}.type" in row.broken and form and re.fullmatch(form, text))
