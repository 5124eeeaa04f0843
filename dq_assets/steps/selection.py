"""Choosing quarantined rows to promote or discard, and proving that a promotion is safe before it is made."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import duckdb

from dq_assets.contract import Contract
from dq_assets.contract.checks import checks_of, column_rules
from dq_assets.engines import duck, sql
from dq_assets.errors import DqError, did_you_mean
from dq_assets.findings import plural
from dq_assets.readers.casts import casts_for
from dq_assets.rows.lineage import names_of
from dq_assets.rows.overrule import Place, Promotion
from dq_assets.rows.rules import column_fails, present
from dq_assets.steps import decisions
from dq_assets.steps.engine import LocalEngine
from dq_assets.steps.history import looks_back_to
from dq_assets.steps.restate import resettle
from dq_assets.store.partitions import Partitions
from dq_assets.store.records import Attempt, Decision, FeedState

SAMPLES = 5


@dataclass(frozen=True)
class Corrections:
    # In the spelling that a plain cast reads back.
    values: dict[str, str | None]
    # Those of the columns' own rules that the new values break, each with its demand.
    breaks: dict[str, str]


@dataclass(frozen=True)
class Selection:
    """The chosen rows of one day."""

    attempt: Attempt
    places: list[Place]
    # How many of them fail each rule.
    rules: Counter[str]
    samples: list[dict[str, Any]]

    def details(self, kind: str, where: str, corrections: Corrections) -> dict[str, Any]:
        details = {"where": where, "rows": len(self.places), "places": self.places}
        if kind == "discard":
            return details
        name, values, columns = (
            f"{self.attempt.feed} {self.attempt.day}",
            corrections.values,
            self.attempt.contract.columns,
        )
        for check, demand in corrections.breaks.items():
            if check not in self.rules:
                raise DqError(f"--set would break {check}, which these rows of {name} pass: {demand}.")
        if count := self.rules["malformed"]:
            raise DqError(f"{name}: {plural(count, 'chosen row')} could not be split into values. Discard those.")
        for column in columns:
            if (count := self.rules[f"{column}.type"]) and column not in values:
                raise DqError(
                    f"{name}: in {plural(count, 'chosen row')}, {column} does not fit its type. "
                    f"Correct it with --set {column}=VALUE, or leave those rows out."
                )
        if unknown := set(values) - set(columns):
            raise DqError(f"{name} was judged before the contract had {min(unknown)}. Replay the day first.")
        types, aliases = {column: columns[column].type for column in values}, names_of(self.attempt.contract)
        return details | vars(Promotion(self.places, sorted(self.rules), values, types, aliases))


def corrections(connection: duck.Connection, contract: Contract, values: Mapping[str, str]) -> Corrections:
    """Each value is read as a delivered cell would be."""
    for name in values:
        if name not in contract.columns:
            raise DqError(f"--set: `{name}` is not a column.{did_you_mean(name, contract.columns)}")
    cells = (f"nullif({sql.text(values.get(name, ''))}, '') AS c{i}" for i, name in enumerate(contract.columns))
    connection.execute(f"""
        CREATE OR REPLACE TABLE correction AS
        SELECT 0 AS _row, '' AS _file, 1 AS _line, NULL::VARCHAR AS _malformed, {", ".join(cells)}
    """)
    casts, typed = casts_for(connection, contract, "correction"), {}
    for name, text in values.items():
        given, typed[name] = duck.row(
            connection, f"SELECT {casts[name].text}, ({casts[name].value})::VARCHAR FROM correction"
        )
        if given is not None and typed[name] is None:
            raise DqError(f"--set: `{text}` is not a value of type {contract.columns[name].type}, which {name} has.")
    checks, breaks = checks_of(contract), {}
    for name, text in typed.items():
        column, value = contract.columns[name], "NULL" if text is None else sql.text(text)
        cell = f"{value}::{column.sql_type} AS {sql.name(name)}, {text is not None} AS {present(name)}"
        cell += ", DATE '9999-01-01' AS _day"
        for suffix in column_rules(column).keys() - {"unique"}:
            check = checks[f"{name}.{suffix}"]
            fails = duck.scalar(connection, f"SELECT {column_fails(name, column, suffix)} FROM (SELECT {cell})")
            if fails and check.action in ("quarantine", "hold"):
                breaks[check.name] = check.description
    return Corrections(typed, breaks)


def select(
    connection: duck.Connection, partitions: Partitions, contract: Contract, state: FeedState, kind: str, where: str
) -> list[Selection]:
    """`where` is SQL over `quarantined_<feed>`. Only a promotion that names `_status` finds discarded rows."""
    status = "true" if kind == "promote" and "_status" in where.lower() else "_status = 'open'"
    view = f"({partitions.stage('quarantined', state.latest.values(), contract)}) AS quarantined_{contract.name}"
    try:
        condition = duckdb.SQLExpression(where)
        chosen = connection.sql(f"SELECT * FROM {view} WHERE {status}").filter(condition)
        connection.execute("DROP TABLE IF EXISTS chosen")
        chosen.to_table("chosen")
    except duckdb.Error as error:
        raise DqError(
            f"--where: {duck.first_line(error)}\nIt is a condition on quarantined_{contract.name}, whose values are "
            "text as delivered: write try_cast(amount AS double) > 5, or list_contains(_failed_rules, 'amount.range')."
        ) from None
    by_day: dict[date, Selection] = {}
    listed = "SELECT _day, _file, _line, _failed_rules, _messages FROM chosen ORDER BY 1, 2, 3"
    for day, file, line, rules, messages in connection.execute(listed).fetchall():
        rows = by_day.get(day) or by_day.setdefault(day, Selection(state.latest[day], [], Counter(), []))
        rows.places.append((file, line))
        rows.rules.update(rules)
        if len(rows.samples) < SAMPLES:
            rows.samples.append({"_day": day, "_file": file, "_line": line, "_messages": ". ".join(messages)})
    return list(by_day.values())


def try_promotion(engine: LocalEngine, state: FeedState, made: list[Decision]) -> None:
    """Apply each day's promotion in the engine alone, and refuse if a key or a `unique` value would come twice."""
    connection, partitions = engine.connection, engine.partitions
    connection.execute("CREATE OR REPLACE TABLE promoted_keys (_day DATE, _key BIGINT)")
    for decision in made:
        attempt = state.latest[decision.day]
        engine.load(attempt)
        resettle(engine, attempt, state)
        connection.execute("CREATE OR REPLACE TABLE passed_before AS SELECT _row FROM deduplicated WHERE _passes")
        decisions.apply_to_rows(connection, attempt.contract, [decision])
        resettle(engine, attempt, state)
        connection.execute("""
            CREATE OR REPLACE TABLE promoted AS
            SELECT * FROM settled ANTI JOIN passed_before USING (_row) WHERE _decision = 'promoted'
        """)
        for clash, problem in _clashes(partitions, attempt, state):
            if place := connection.execute(f"SELECT _file, _line FROM {clash} ORDER BY _row LIMIT 1").fetchone():
                raise DqError(
                    f"{attempt.feed} {attempt.day}: {place[0]} line {place[1]:,} {problem}. Nothing was promoted. "
                    "Narrow --where, correct the value with --set, or discard the row."
                )
        connection.execute(f"INSERT INTO promoted_keys SELECT DATE '{attempt.day}', _key FROM promoted")


def _clashes(partitions: Partitions, attempt: Attempt, state: FeedState) -> list[tuple[str, str]]:
    """Relations of rows that forbid the promotion, each with its reason."""
    contract, checks = attempt.contract, checks_of(attempt.contract)
    clashes = []
    for name, column in contract.columns.items():
        value = sql.name(name)
        if column.unique and checks[f"{name}.unique"].action in ("quarantine", "hold"):
            others = "SELECT _row FROM passed_before UNION ALL SELECT _row FROM promoted"
            twice = f"SELECT {value} FROM judged WHERE _row IN ({others}) GROUP BY ALL HAVING count(*) > 1"
            clashes.append((f"promoted WHERE {value} IN ({twice})", f"would share its {name} with another row"))
        if name in contract.key and not column.nullable:
            clashes.append((f"promoted WHERE {value} IS NULL", f"has no {name}, which is its key"))
    if contract.key:
        passed = "SELECT _key FROM judged SEMI JOIN passed_before USING (_row)"
        taken = f"promoted WHERE _outcome = 'duplicate' OR _key IN ({passed})"
        clashes.append((taken, "has a key that another row already has"))
        later = [a for a in state.published.values() if looks_back_to(a.contract, a.day) <= attempt.day < a.day]
        accepted = f"SELECT _key FROM {partitions.keys(later, contract)}"
        clashes.append((f"promoted WHERE _key IN ({accepted})", "has a key whose later copy is already accepted"))
        chosen = f"SELECT _key FROM promoted_keys WHERE _day >= DATE '{looks_back_to(contract, attempt.day)}'"
        clashes.append((f"promoted WHERE _key IN ({chosen})", "has the key of a chosen row of an earlier day"))
    return clashes
