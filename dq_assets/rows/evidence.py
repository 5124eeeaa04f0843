"""Findings for the row rules and for conflicting copies, from the views that `settle` leaves."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

from dq_assets.contract import Contract
from dq_assets.contract.checks import Check, checks_of
from dq_assets.engines import duck, sql
from dq_assets.engines.queries import Queries
from dq_assets.findings import Finding, passed, plural, portion, skipped
from dq_assets.rows import columns
from dq_assets.rows.settle import Tally

SAMPLES = 5
SAMPLE_CHARACTERS = 200

_NEXT_STEP = {
    "malformed": "Ask for the file again, or discard these rows.",
    "allowed": "If a value is legitimate, add it to `allowed` and replay the day.",
    "references": "If the reference table is behind, update it and replay the day.",
    "event_after_arrival": "Ask the producer whether local time is labelled as UTC.",
}


def row_findings(connection: Queries, contract: Contract, tally: Tally, advice: Mapping[str, str]) -> list[Finding]:
    """`advice` has a sentence for some checks, to follow a failure. Duplicates and settled rows do not count."""
    checks = [check for check in checks_of(contract).values() if check.stage == "row"]
    rows = tally.deduplicated
    if not rows:
        return [skipped(check.name, "There are no new rows to test.") for check in checks]
    connection.execute("""
        CREATE OR REPLACE TABLE failures AS
        SELECT DISTINCT _row, unnest(list_concat(_failed, _warned)) AS rule
        FROM notable ANTI JOIN copies USING (_row)
        WHERE (_failed IS NOT NULL OR _warned IS NOT NULL) AND _decision IS NULL
        UNION ALL
        SELECT _row, name || '.unique' FROM clashes WHERE _row IN (SELECT _row FROM notable WHERE _decision IS NULL)
    """)
    summary = f"SELECT rule, count(*), min(_row, {SAMPLES}) FROM failures GROUP BY rule"
    failing = {rule: (count, first) for rule, count, first in connection.execute(summary).fetchall()}
    samples = _samples(connection, contract, [row for _, first in failing.values() for row in first])
    settled = duck.scalar(connection, "SELECT count(_decision) FROM notable ANTI JOIN copies USING (_row)")
    clean = f"none of {rows:,} fails" + (f", apart from {settled:,} that a person has settled" if settled else "")
    findings = []
    for check in checks:
        if check.name not in failing:
            findings.append(passed(check.name, f"{check.description}: {clean}.", failed=0, rows=rows))
            continue
        count, first = failing[check.name]
        shown = [samples[row] for row in first]
        seen = f"{portion(count, rows)} {'fails' if count == 1 else 'fail'}, first at {_place(shown[0])}"
        seen += f": {shown[0]['_problem'].rstrip('.')}" if check.name == "malformed" else ""
        values = _common_values(connection, contract, check)
        default = _NEXT_STEP.get(check.name.rpartition(".")[2], "Ask for corrected rows, or promote or discard them.")
        start, end = f"{check.description}: {seen}.", advice.get(check.name) or default
        evidence = {"failed": count, "rows": rows}
        redacted = f"{start} {default}"
        findings.append(Finding(check.name, "failed", f"{start}{values} {end}", "hold", evidence, shown, redacted))
    return findings


def conflicts(connection: Queries, contract: Contract) -> Finding:
    count, first = duck.row(connection, f"SELECT count(*), min(_row, {SAMPLES}) FROM copies WHERE differs")
    if not count:
        return passed("duplicate_conflict", "Every duplicate equals the copy that was kept.", failed=0)
    samples = list(_samples(connection, contract, first).values())
    message = (
        f"{plural(count, 'duplicate')} with the same {' and '.join(contract.key)} as a kept row had other values, "
        f"first at {_place(samples[0])}; copies should be equal. They are in duplicates_{contract.name}. "
        "If they are updates, add the version column to `deduplicate.key`."
    )
    return Finding("duplicate_conflict", "failed", message, evidence={"failed": count}, samples=samples)


def newest(connection: Queries, contract: Contract, name: str) -> datetime | None:
    """The latest value in a passing row. A date counts until its day ends."""
    value = f"max({sql.name(name)})"
    if contract.columns[name].kind == "date":
        day = duck.scalar(connection, f"SELECT {value} FROM deduplicated WHERE _passes")
        return day and contract.end_of(min(day, date(9999, 12, 29)))
    seconds = duck.scalar(connection, f"SELECT epoch_us({value}) / 1e6 FROM deduplicated WHERE _passes")
    # A day short of each end of Python's calendar, so that any time zone can show it.
    return None if seconds is None else datetime.fromtimestamp(min(max(seconds, -62135510400), 253402128000), UTC)


def _place(sample: dict[str, Any]) -> str:
    return f"{sample['_file']} line {sample['_line']:,}"


def _samples(connection: Queries, contract: Contract, rows: list[int]) -> dict[int, dict[str, Any]]:
    if not rows:
        return {}
    values = ", ".join(
        f"left({columns.as_delivered(contract, name)}, {SAMPLE_CHARACTERS})" for name in contract.columns
    )
    found = connection.execute(f"""
        SELECT _row, _file, _line, _malformed, left(_text, {SAMPLE_CHARACTERS}), {values}
        FROM notable WHERE _row IN ({", ".join(map(str, rows))}) ORDER BY _row
    """).fetchall()
    return {
        row: {"_file": file, "_line": line}
        | ({"_problem": problem, "_payload": text} if problem else dict(zip(contract.columns, cells, strict=True)))
        for row, file, line, problem, text, *cells in found
    }


def _common_values(connection: Queries, contract: Contract, check: Check) -> str:
    name, _, suffix = check.name.rpartition(".")
    if name not in contract.columns or suffix == "not_null":
        return ""
    common = connection.execute(f"""
        SELECT left({columns.as_delivered(contract, name)}, 40), count(*) FROM notable
        WHERE _row IN (SELECT _row FROM failures WHERE rule = {sql.text(check.name)})
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 4
    """).fetchall()
    listed = ", ".join(f"{value!r}" + (f" ({count:,} times)" if count > 1 else "") for value, count in common[:3])
    return f" Found {listed}{' and others' if len(common) > 3 else ''}."
