"""From `delivered`, which is text, to the view `judged`: typed values, and the rules that each row fails.

Copying a day's rows costs more than all its rules. So only the failing rows are stored, and plain casts stay in a view.
"""

from collections.abc import Mapping
from datetime import date

from dq_assets.contract import Contract
from dq_assets.contract.checks import checks_of
from dq_assets.engines import duck, sql
from dq_assets.readers.casts import Cast
from dq_assets.rows import columns
from dq_assets.rows.rules import RowRule, present


def evaluate(
    connection: duck.Connection,
    contract: Contract,
    day: date,
    casts: Mapping[str, Cast],
    rules: list[RowRule],
) -> None:
    checks = checks_of(contract)
    rules = [rule for rule in rules if checks[rule.name].action != "ignore"]
    flags = [(sql.name(f"_raw::fails:{index}"), rule) for index, rule in enumerate(rules)]
    setting_aside = [(flag, rule) for flag, rule in flags if checks[rule.name].action != "warn"]
    warning = [(flag, rule) for flag, rule in flags if checks[rule.name].action == "warn"]

    values, kept_columns = [], []
    for index, (name, column) in enumerate(contract.columns.items()):
        cast, raw = casts[name], columns.raw(name)
        values.append(f"{cast.value} AS {sql.name(name)}, c{index} AS {raw}")
        values.append(f"({cast.text}) IS NOT NULL AS {present(name)}")
        kept = f"CASE WHEN {sql.name(name)} IS NULL THEN {raw} END" if column.kind == "string" else raw
        kept_columns.append(f"{sql.name(name)}, {kept} AS {raw}")
    typed = f"(SELECT _row, _file, _line, _malformed, _text, _extra, {', '.join(values)} FROM delivered)"
    connection.execute("DROP TABLE IF EXISTS judged_stored")
    if not all(cast.cheap for cast in casts.values()):
        connection.execute(f"CREATE TABLE judged_stored AS FROM {typed}; DROP TABLE delivered_stored")
        typed = "judged_stored"

    # `failing` is joined as a subquery, or its `rowid` would clash with a column of that name.
    connection.execute(f"""
        CREATE OR REPLACE TABLE failing AS
        WITH flagged AS (
            SELECT *{"".join(f", coalesce({rule.fails}, false) AS {flag}" for flag, rule in flags)}
            FROM (SELECT *, DATE '{day}' AS _day FROM {typed})
        )
        SELECT _row,
            if(_malformed IS NULL, {_listed(setting_aside, names=True)}, ['malformed']) AS _failed,
            if(_malformed IS NULL, {_listed(setting_aside, names=False)}, [_malformed]) AS _messages,
            if(_malformed IS NULL, {_listed(warning, names=True)}, NULL) AS _warned
        FROM flagged WHERE greatest(_malformed IS NOT NULL{"".join(f", {flag}" for flag, _ in flags)});

        CREATE OR REPLACE VIEW judged AS
        SELECT {", ".join(kept_columns)}, _row, _file, _line, _malformed, _text, _extra, _failed, _messages, _warned,
            NULL::VARCHAR AS _decision, {columns.key_digest(contract)} AS _key
        FROM {typed} LEFT JOIN (FROM failing) USING (_row)
    """)


def store_judged(connection: duck.Connection, rows: str = "judged") -> None:
    """Make `judged` show the table `judged_stored`, which can be updated, filled with these rows."""
    connection.execute(f"""
        CREATE OR REPLACE TABLE judged_stored AS FROM {rows}; CREATE OR REPLACE VIEW judged AS FROM judged_stored
    """)


def _listed(flags: list[tuple[str, RowRule]], names: bool) -> str:
    """The names or messages of the rules that a row fails. Null if it fails none."""
    if not flags:
        return "NULL::VARCHAR[]"
    items = ", ".join(
        f"CASE WHEN {flag} THEN {sql.text(rule.name) if names else rule.message} END" for flag, rule in flags
    )
    any_fails = f"greatest({', '.join(flag for flag, _ in flags)})"
    return f"CASE WHEN {any_fails} THEN list_filter([{items}], lambda item: item IS NOT NULL) END"
