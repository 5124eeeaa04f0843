"""From delivered text to typed values, people's corrections, and the rules that each row fails.

Copying a day's rows costs more than all its rules. So only the failing rows are stored, and plain casts stay a query.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

from dq_assets.checks import active, checks_of
from dq_assets.checks.rule import Rule
from dq_assets.checks.rules.references import References
from dq_assets.contract import Contract
from dq_assets.contract.expressions import columns_read
from dq_assets.engines import sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Relation
from dq_assets.readers.casts import casts_for
from dq_assets.readers.table import Split
from dq_assets.rows import columns
from dq_assets.steps.overrule import overrule, present
from dq_assets.steps.references import refers_to_expired
from dq_assets.steps.submission import Submission

_LISTS = ("_failed", "_messages", "_warned")
FAILS = "_failed IS NOT NULL OR _warned IS NOT NULL"


class TypedRow:
    """The row that a rule's SQL sees."""

    def __init__(
        self,
        engine: DuckEngine,
        contract: Contract,
        references: Mapping[str, Relation],
        submission: Submission | None = None,
    ) -> None:
        self._engine, self._contract, self._references = engine, contract, references
        self._submission = submission
        self._checks = checks_of(contract)

    def present(self, column: str) -> str:
        return present(column)

    def unreadable(self, column: str) -> str:
        return f"{present(column)} AND {sql.name(column)} IS NULL"

    def spelling(self, column: str) -> str:
        return columns.raw(column)

    def sets_unreadable_aside(self, column: str) -> bool:
        check = self._checks.get(f"{column}.type")
        return check is None or check.action in ("quarantine", "hold")

    def referenced(self, check: str) -> Relation:
        return self._references[check]

    def spared(self, columns: list[str]) -> str:
        if not (given := self._submission):
            return "false"
        rule = next(rule for rule in active(self._contract, References) if rule.reference.column == columns)
        expired = refers_to_expired(rule, given.tables[rule.table], f"DATE '{given.day}'")
        return f"({given.erased.spares(self._contract, columns)} OR {expired})"

    def columns_in(self, expression: str) -> list[str]:
        return columns_read(self._engine.connection, self._contract, expression)


@dataclass(frozen=True)
class Validated:
    """The rows of `Tested`, as a query in two parts."""

    columns: str
    source: str
    # A source that is quicker to scan, and right only about the rows that fail no rule.
    as_if_sound: str
    # The whole rows that fail a rule or are warned of, where the source is not a table.
    failing: Relation | None = None

    def failing_or(self, condition: str) -> Relation:
        """The rows that fail a rule, are warned of, or meet a condition. One that is never true costs no scan."""
        if not self.failing:
            return self.where(f"{FAILS} OR {condition}")
        others = f"(SELECT {self.columns} FROM {self.as_if_sound} WHERE {condition})"
        return f"(FROM {self.failing} UNION ALL FROM {others} ANTI JOIN (SELECT _row FROM {self.failing}) USING (_row))"

    def where(self, condition: str = "true") -> Relation:
        """DuckDB would work out every row's columns before it tested a subquery, unless the condition stands here."""
        return f"(SELECT {self.columns} FROM {self.source} WHERE {condition})"


def validate(
    engine: DuckEngine,
    submission: Submission,
    delivered: Relation,
    split: Split | None,
    references: Mapping[str, Relation],
    run_rules: bool,
    small: bool,
) -> tuple[Validated, dict[str, str]]:
    """Give the rows, and the casts' advice for the columns that have values which do not fit.

    Rows that are `small` are copied after all, since planning their query again and again would cost more.
    """
    contract, row = submission.contract, TypedRow(engine, submission.contract, references, submission)
    rules: list[Rule[Any]] = active(contract, Rule) if run_rules else []
    typed, texts, advice = _cast(engine, submission, delivered, split)
    typed = overrule(engine, contract, typed, submission.decisions if run_rules else [], rules, row)
    typed = f"(SELECT *, DATE '{submission.day}' AS _day FROM {typed})"
    tests = _tests(contract, rules, row)
    if small and tests:
        # The messages take longest to plan, and most rules need none.
        failed = engine.row(f"SELECT {', '.join(f'bool_or({fails})' for fails in tests.values())} FROM {typed}")
        tests = dict(compress(tests.items(), failed))
    lists, flagged, fails = _failures(typed, texts, tests, row)

    def raw(name: str) -> str:
        if (text := texts[name]) == sql.name(name):
            return f"NULL::VARCHAR AS {columns.raw(name)}"
        differs = f"CASE WHEN {sql.name(name)} IS DISTINCT FROM {text} THEN coalesce({text}, '') END"
        return f"{differs if contract.columns[name].kind == 'string' else text} AS {columns.raw(name)}"

    # A promotion lapses for a row that fails a rule which it did not waive.
    stands = f"_decision = 'discarded' OR list_has_all({columns.WAIVED}, coalesce(_failed, []))"
    waived = columns.WAIVED
    if contract.updates and contract.updates.deleted:
        waived = f"if({columns.deletes(contract)}, list_concat({waived}, [{columns.DELETES}]), {waived}) AS {waived}"
    selected = f"""{columns.typed(contract)}, {", ".join(map(raw, contract.columns))},
        _row, _file, _line, _malformed, _text, _extra, _failed, _messages, _warned,
        CASE WHEN {stands} THEN _decision END AS _decision, {columns.key_digest(contract)} AS _key,
        {waived}, {columns.content_digest(contract)} AS {sql.CONTENT}"""
    if small:
        failing = engine.table(f"SELECT {selected} FROM (SELECT *, {lists} FROM {flagged})")
        rows = Validated("*", failing, failing)
    else:
        listed = f"(SELECT *, {lists} FROM {flagged} WHERE {fails})"
        failing = engine.table(f"SELECT {', '.join(['_row', *_LISTS]) if engine.bulky else selected} FROM {listed}")
        # The grouping shows DuckDB that each row has one match at most, so a query that needs no list skips the join.
        firsts = ", ".join(f"first({name}) AS {name}" for name in _LISTS)
        joined = f"{typed} LEFT JOIN (SELECT _row, {firsts} FROM {failing} GROUP BY 1) USING (_row)"
        nulls = ", ".join(f"NULL::VARCHAR[] AS {name}" for name in _LISTS)
        rows = Validated(selected, joined, f"(SELECT *, {nulls} FROM {typed})", None if engine.bulky else failing)
    if not any(advice.values()):
        return rows, {}
    broken = {name for (name,) in engine.rows(f"SELECT DISTINCT unnest(list_concat(_failed, _warned)) FROM {failing}")}
    return rows, {check: words for check, words in advice.items() if words and check in broken}


def _cast(
    engine: DuckEngine, submission: Submission, delivered: Relation, split: Split | None
) -> tuple[Relation, dict[str, str], dict[str, str]]:
    """Give the typed rows, SQL over them for each column's text as delivered, and the casts' advice."""
    casts = casts_for(engine.connection, submission.contract, delivered, submission.day, split)
    # Writing a value as text again takes long, so it is put off, unless a correction may replace the value.
    later = split.plain.rewritten if split and not submission.decisions else {}
    filled = {i for i, column in enumerate(submission.contract.columns.values()) if column.filled_with}

    def typed(rows: Relation, plain: bool, stored: str) -> str:
        values, cheap = [], True
        for i, (name, cast) in enumerate(casts.items()):
            value, text = (f"v{i}", f"v{i}") if plain and cast.loaded else (cast.value, cast.text)
            cell, cheap = (
                "NULL::VARCHAR" if plain and i in later else f"c{i}",
                cheap and (cast.cheap or value == f"v{i}"),
            )
            if i in filled:
                value, cell, text = f"DATE '{submission.day}'", f"'{submission.day}'", "''"
            values.append(f"{value} AS {sql.name(name)}, {cell} AS {columns.raw(name)}")
            values.append(f"({text}) IS NOT NULL AS {present(name)}")
        query = f"SELECT _row, _file, _line, _malformed, _text, _extra, {', '.join(values)} FROM {rows}"
        if cheap or engine.bulky:
            return query
        # As a subquery, or the table's `rowid` would clash with a column of that name.
        query = f"FROM {engine.table(query)}"
        engine.connection.execute(f"DROP TABLE {stored}")
        return query

    rest = split.rest if split else delivered
    queries = [typed(split.typed, True, split.plain.table)] if split else []
    queries += [typed(rest, False, f"{delivered}_stored")] if rest else []
    texts = {name: columns.raw(name) for name in casts}
    for i, (name, cast) in enumerate(casts.items()):
        if i in later:
            texts[name] = f"coalesce({texts[name]}, {later[i].format(sql.name(name))})"
        elif submission.contract.columns[name].kind == "string" and cast.value == f"c{i}" and not submission.decisions:
            # Each value is its own text, so no row needs the two compared.
            texts[name] = sql.name(name)
    return f"({' UNION ALL '.join(queries)})", texts, {f"{name}.type": cast.advice for name, cast in casts.items()}


def _tests(contract: Contract, rules: list[Rule[Any]], row: TypedRow) -> dict[Rule[Any], str]:
    """For each rule that a single row can fail, SQL for whether it does."""
    tests = {rule: fails for rule in rules if (fails := rule.fails(row))}
    if contract.updates:
        spared = (rule for rule in tests if not rule.judges_deletions(row))
        tests |= {rule: f"({tests[rule]}) AND NOT {columns.deletes(contract)}" for rule in spared}
    return tests


def _failures(
    typed: Relation, texts: Mapping[str, str], tests: Mapping[Rule[Any], str], row: TypedRow
) -> tuple[str, Relation, str]:
    """Give SQL for `_failed`, `_messages` and `_warned`, the rows that it reads, and a condition for failing."""
    flags = {rule: sql.name(f"_raw::fails:{index}") for index, rule in enumerate(tests)}
    setting_aside = [rule for rule in tests if rule.action != "warn"]
    failed = _listed({flags[rule]: sql.text(rule.name) for rule in setting_aside})
    messages = _listed({flags[rule]: _message(rule, row, texts) for rule in setting_aside})
    warned = _listed({flags[rule]: sql.text(rule.name) for rule in tests if rule.action == "warn"})
    lists = f"""if(_malformed IS NULL, {failed}, ['malformed']) AS _failed,
        if(_malformed IS NULL, {messages}, [_malformed]) AS _messages,
        if(_malformed IS NULL, {warned}, NULL) AS _warned"""
    flagged = ", ".join(["*", *(f"({fails}) AS {flags[rule]}" for rule, fails in tests.items())])
    return lists, f"(SELECT {flagged} FROM {typed})", " OR ".join(["_malformed IS NOT NULL", *flags.values()])


def _message(rule: Rule[Any], row: TypedRow, texts: Mapping[str, str]) -> str:
    """SQL for the sentence that a failing row carries."""
    about, shown = rule.reads(row), []
    for name in about:
        value = f"coalesce('''' || left({texts[name]}, 80) || '''', 'nothing')"
        shown.append(f"{sql.text(name + ' = ')} || {value}" if len(about) > 1 else value)
    found = " || '; found ' || " + " || ', ' || ".join(shown) if shown else ""
    return sql.text(rule.description) + found


def _listed(texts: Mapping[str, str]) -> str:
    """SQL for a list of the texts whose flag is set, or null if none is."""
    if not texts:
        return "NULL::VARCHAR[]"
    items = ", ".join(f"CASE WHEN {flag} THEN {text} END" for flag, text in texts.items())
    return f"CASE WHEN greatest({', '.join(texts)}) THEN list_filter([{items}], lambda item: item IS NOT NULL) END"
