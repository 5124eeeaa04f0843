"""Promoting and discarding quarantined rows. However many days they are on, it is one commit or none."""

import json
from collections.abc import Mapping
from datetime import date
from typing import Any, Literal

import duckdb

from dq_assets.checks import active, checks_of
from dq_assets.checks.rule import Rule
from dq_assets.checks.rules.row_key import RowKey
from dq_assets.checks.rules.unique import Unique
from dq_assets.engines import duck, sql
from dq_assets.engines.engine import Relation
from dq_assets.errors import DqError, did_you_mean, storable
from dq_assets.findings import plural
from dq_assets.pipeline.gate import Gate
from dq_assets.pipeline.history import DAY
from dq_assets.pipeline.judge import Judge, Judgement
from dq_assets.pipeline.reconciling import set_aside_by_sums
from dq_assets.pipeline.repair import judged_day
from dq_assets.pipeline.selection import SAMPLES, Selection
from dq_assets.pipeline.taking_back import days_held_for_drops, take_back
from dq_assets.readers import currencies
from dq_assets.readers.casts import casts_for
from dq_assets.readers.table import create_table
from dq_assets.rows import columns
from dq_assets.steps.deduplicate import sharers
from dq_assets.steps.validate import TypedRow

# Besides the rules, these are the checks that a decision about rows has to face again on a day that was accepted.
_ASKED_AGAIN = ("readable", "schema", "not_empty", "quarantine_rate")


def decide_rows(
    gate: Gate,
    kind: Literal["promote", "discard"],
    where: str,
    reason: str,
    values: Mapping[str, str] | None = None,
    dry_run: bool = False,
    who: str | None = None,
    discarded: bool = False,
) -> list[Selection]:
    """Promote or discard the open rows that match, or with `discarded` the discarded ones.

    If that is refused for one row, no row is changed.
    """
    with gate.drafting(locally=True) as judge:
        chosen = _select(judge, storable(where), "discarded" if discarded else "open")
        corrections = _corrections(judge, values or {}, chosen[-1].attempt.day if chosen else None)
        for rows in chosen:
            with judge.engine.scope():
                _decide_day(
                    judge, rows, kind, {"where": storable(where), "rows": len(rows.places)}, corrections, reason, who
                )
        if not dry_run:
            gate.commit(judge)
    return chosen


def discard_dropped(
    gate: Gate, day: date | None, reason: str, dry_run: bool = False, who: str | None = None
) -> list[Selection]:
    """Discard the rows that a day's export has dropped. Without a `day`, it is each that is held for that alone."""
    chosen = []
    with gate.drafting(locally=True) as judge:
        for each in [day] if day else days_held_for_drops(judge):
            chosen += take_back(judge, judged_day(gate, judge, each).latest, reason, who)
        if chosen and not dry_run:
            gate.commit(judge)
    return chosen


def _decide_day(
    judge: Judge,
    rows: Selection,
    kind: Literal["promote", "discard"],
    details: dict[str, Any],
    corrections: dict[str, str | None],
    reason: str,
    who: str | None,
) -> None:
    rows.require_same_table(judge)
    last, keep = rows.attempt, rows.settled_findings(judge, _ASKED_AGAIN)
    before = judge.assess(last.day, last.delivery, keep) if kind == "promote" else None
    details = details | ({"waived": sorted(rows.rules), "values": corrections} if before else {})
    judge.record(last, kind, reason, who, details, rows.lines)
    after = judge.assess(last.day, last.delivery, keep)
    if before and after.attempt.tested:
        _refuse_unsafe(judge, rows, corrections, before, after)
    rows.require_verdict(after)
    judge.add(after, kind)


def _select(judge: Judge, where: str, status: str) -> list[Selection]:
    """`where` is SQL over `quarantined_<feed>`."""
    latest = {day: now.latest for day, now in judge.draft.between().items() if now.latest.counts.quarantined}
    view = f"quarantined_{judge.contract.name}"
    rows = f"({judge.stored.stage('quarantined', latest.values(), judge.contract)}) AS {view}"
    try:
        chosen = judge.engine.local.connection.sql(f"SELECT * FROM {rows} WHERE _status = '{status}'").filter(
            duckdb.SQLExpression(where)
        )
        found = (
            chosen.select("_day", "_file", "_line", "_failed_rules", "_messages").order("_day, _file, _line").fetchall()
        )
    except duckdb.Error as error:
        cause = duck.cause_of(error) if judge.contract.sensitive else duck.first_line(error)
        raise DqError(
            f"--where: {cause}\nIt is a condition on {view}, whose values are "
            "text as delivered: write try_cast(amount AS double) > 5, or list_contains(_failed_rules, 'amount.range')."
        ) from None
    checks = checks_of(judge.contract)
    by_day: dict[date, Selection] = {}
    renamed: dict[tuple[date, tuple[str, ...]], tuple[str, ...]] = {}
    for day, file, line, failed, messages in found:
        selection, rules = by_day.get(day) or by_day.setdefault(day, Selection(latest[day])), tuple(failed or ())
        if (day, rules) not in renamed:
            renamed[day, rules] = tuple(judge.stored.lineage.rules_today(latest[day].contract, rules))
        selection.places[file, line] = renamed[day, rules]
        if len(selection.samples) < SAMPLES:
            # A row's own messages quote its values, and one of those may have come from a sensitive column.
            if judge.contract.sensitive:
                messages = [checks[rule].description if rule in checks else rule for rule in renamed[day, rules]]
            selection.samples.append(
                {"_day": day, "_file": file, "_line": line, "_messages": ". ".join(messages or [])}
            )
    return list(by_day.values())


def _corrections(judge: Judge, values: Mapping[str, str], day: date | None) -> dict[str, str | None]:
    """Read each value as a delivered cell would be, and give it in the spelling that a plain cast reads back."""
    engine, contract, typed = judge.engine.local, judge.contract, {}
    for name in values:
        if name not in contract.columns:
            raise DqError(f"--set: `{name}` is not a column.{did_you_mean(name, contract.columns)}")
        if storable(values[name]) != values[name]:
            raise DqError(f"--set: the value for {name} is not UTF-8 text.")
    if not values:
        return {}
    create_table(engine.connection, table := engine.name(), contract)
    cells = {f"c{i}": f"nullif({sql.text(values.get(name, ''))}, '')" for i, name in enumerate(contract.columns)}
    engine.connection.execute(
        f"INSERT INTO {table}_stored (_known, _file, {', '.join(cells)}) VALUES (1, '', {', '.join(cells.values())})"
    )
    casts = casts_for(engine.connection, contract, table, day)
    for name, text in values.items():
        given, typed[name] = engine.row(f"SELECT {casts[name].text}, ({casts[name].value})::VARCHAR FROM {table}")
        if given is not None and typed[name] is None:
            shown = "that" if name in contract.sensitive else f"`{text}`"
            problem = f"--set: {shown} is not a value of type {contract.columns[name].type}, which {name} has."
            raise DqError(f"{problem} {currencies.advice(contract.columns[name].currency, [text])}".rstrip())
    return typed


def _refuse_unsafe(
    judge: Judge, rows: Selection, corrections: Mapping[str, str | None], before: Judgement, after: Judgement
) -> None:
    """Every chosen row must now pass, no other row may pay for that, and no key or `unique` value may come twice."""
    engine, contract, day = judge.engine.local, judge.contract, rows.attempt.day
    name, now = f"{contract.name} {day}", after.assessment.sorted
    places = f"SELECT unnest(from_json({sql.text(json.dumps(list(rows.places)))}, '[[\"VARCHAR\"]]')) AS place"
    chosen = engine.table(
        f"FROM {now.notable} WHERE (_file, _line) IN (SELECT place[1], place[2]::BIGINT FROM ({places}))"
    )
    if engine.scalar(f"SELECT count(*) FROM {chosen}") != len(rows.places):
        raise DqError(
            f"{name} is read otherwise under today's contract. Run `dq replay {contract.name} --day {day}` first."
        )

    unwaived = f"""
        SELECT rule, count(*) FROM (
            SELECT unnest(_failed) AS rule, {columns.WAIVED} AS waived FROM {after.assessment.tested.rows}
            WHERE _row IN (SELECT _row FROM {chosen})
        ) WHERE NOT list_contains(waived, rule) GROUP BY 1 ORDER BY rule <> 'malformed', NOT ends_with(rule, '.type'), 1
    """
    for rule, count in engine.rows(unwaived):
        check, some = checks_of(contract)[rule], plural(count, "chosen row")
        if rule == "malformed":
            raise DqError(f"{name}: {some} could not be split into values. Discard those.")
        if check.key == "type":
            raise DqError(
                f"{name}: in {some}, {check.column} does not fit its type. "
                f"Correct it with --set {check.column}=VALUE, or leave those rows out."
            )
        if isinstance(check, RowKey):
            raise DqError(
                f"{name}: {some} would fail {rule}: {check.description}. Nothing was promoted. Correct that with --set."
            )
        if isinstance(check, Rule) and not corrections.keys().isdisjoint(check.reads(TypedRow(engine, contract, {}))):
            raise DqError(f"--set would break {rule} in {some} of {name}: {check.description}. Nothing was promoted.")
        raise DqError(
            f"Under today's contract and references, {some} of {name} would also fail {rule}: "
            f"{check.description}. Nothing was promoted. "
            f"Run `dq replay {contract.name} --day {day}`, and look at the rows again."
        )

    if contract.reconcile:
        rows.waiting.update(_waiting_for_groups(judge, chosen, before, after))
    for clash, problem in _clashes(judge, chosen, before, after):
        if found := engine.rows(f"SELECT _file, _line FROM {chosen} WHERE {clash} ORDER BY _row LIMIT 1"):
            raise DqError(
                f"{name}: {found[0][0]} line {found[0][1]:,} {problem}. Nothing was promoted. "
                "Narrow --where, correct the value with --set, or discard the row."
            )


def _waiting_for_groups(judge: Judge, chosen: Relation, before: Judgement, after: Judgement) -> dict[str, int]:
    """A group may need several corrections before it adds up, so they are kept. None may spoil a group that did."""
    engine, names = judge.engine.local, sql.texts(rule.name for rule in judge.contract.reconcile)
    passed = f"SELECT _row FROM {before.assessment.sorted.deduplicated} WHERE _passes"

    def failing(rows: str) -> list[tuple[Any, ...]]:
        rules = f"SELECT unnest(_failed) AS rule FROM {rows} AND _outcome = 'quarantined'"
        return engine.rows(f"SELECT rule, count(*) FROM ({rules}) WHERE rule IN ({names}) GROUP BY 1 ORDER BY 1")

    for rule, count in failing(f"{after.assessment.sorted.notable} WHERE _row IN ({passed})"):
        raise DqError(
            f"{judge.contract.name} {after.attempt.day}: with the chosen rows, {plural(count, 'other row')} would fail "
            f"{rule}, since their group adds up as it is. Nothing was promoted. Correct or discard the chosen rows."
        )
    return dict(failing(f"{chosen} WHERE true"))


def _clashes(judge: Judge, chosen: Relation, before: Judgement, after: Judgement) -> list[tuple[str, str]]:
    """Conditions on the chosen rows that forbid the promotion, each with its reason."""
    contract, day, rows = judge.contract, after.attempt.day, after.assessment.sorted.rows
    passed = f"SELECT _row FROM {before.assessment.sorted.deduplicated} WHERE _passes UNION SELECT _row FROM {chosen}"
    clashes = []

    def shared(value: str, who: str = "_row") -> str:
        several = f"GROUP BY ALL HAVING min({who}) <> max({who})"
        return f"{value} IN (SELECT {value} FROM {rows} WHERE _row IN ({passed}) {several})"

    for rule in active(contract, Unique):
        if rule.action != "warn" and contract.key != [rule.column]:
            clashes.append(
                (
                    f"{shared(rule.value, sharers(contract))} OR list_contains(_clashes, {sql.text(rule.column)})",
                    f"would share its {rule.column} with another row",
                )
            )
    for name in contract.key:
        if not contract.columns[name].nullable:
            clashes.append((f"{sql.name(name)} IS NULL", f"has no {name}, which is its key"))
    kept_back = f"_outcome <> 'passing' AND NOT {set_aside_by_sums([after.attempt])}"
    clashes.append((f"({kept_back}) OR {shared('_key')}", "has a key that another row already has"))
    if later := judge.history.sharing_keys(judge.engine, chosen, day + DAY, contract.looks_ahead_to(day)):
        clashes.append((f"_key IN (SELECT _key FROM {later})", "has a key whose later copy is already accepted"))
    return clashes
