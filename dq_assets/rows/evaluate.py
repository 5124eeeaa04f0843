"""From the table `delivered`, which is text, to the table `judged`: typed values and the rules that each row fails."""

from collections.abc import Mapping
from datetime import date

from dq_assets.contract import Contract
from dq_assets.contract.checks import checks_of
from dq_assets.engines import duck, sql
from dq_assets.rows import columns
from dq_assets.rows.casts import Cast
from dq_assets.rows.rules import RowRule, present


def evaluate(
    connection: duck.Connection,
    contract: Contract,
    day: date,
    casts: Mapping[str, Cast],
    rules: list[RowRule],
    keyed: bool,
) -> None:
    """`keyed` adds each key's digest, which only rows that will be stored need."""
    checks = checks_of(contract)
    rules = [rule for rule in rules if checks[rule.name].action != "ignore"]
    flags = [(sql.name(f"_raw::fails:{index}"), rule) for index, rule in enumerate(rules)]
    setting_aside = [(flag, rule) for flag, rule in flags if checks[rule.name].action != "warn"]
    warning = [(flag, rule) for flag, rule in flags if checks[rule.name].action == "warn"]

    cast_columns, kept_columns = [], []
    for index, (name, column) in enumerate(contract.columns.items()):
        cast, raw = casts[name], columns.raw(name)
        cast_columns.append(f"{cast.value} AS {sql.name(name)}, c{index} AS {raw}")
        cast_columns.append(f"({cast.text}) IS NOT NULL AS {present(name)}")
        kept = f"CASE WHEN {sql.name(name)} IS NULL THEN {raw} END" if column.kind == "string" else raw
        kept_columns.append(f"{sql.name(name)}, {kept} AS {raw}")

    connection.execute(f"""
        CREATE OR REPLACE TABLE judged AS
        WITH typed AS (
            SELECT _row, _file, _line, _malformed, _text, _extra, DATE '{day}' AS _day, {", ".join(cast_columns)}
            FROM delivered
        ), flagged AS (
            SELECT *{"".join(f", coalesce({rule.fails}, false) AS {flag}" for flag, rule in flags)} FROM typed
        )
        SELECT {", ".join(kept_columns)}, _row, _file, _line, _malformed, _text, _extra,
            if(_malformed IS NULL, {_listed(setting_aside, names=True)}, ['malformed']) AS _failed,
            if(_malformed IS NULL, {_listed(setting_aside, names=False)}, [_malformed]) AS _messages,
            if(_malformed IS NULL, {_listed(warning, names=True)}, NULL) AS _warned,
            NULL::VARCHAR AS _decision,
            {columns.key_digest(contract) if keyed else "NULL::UBIGINT"} AS _key
        FROM flagged;
        DROP TABLE delivered
    """)


def _listed(flags: list[tuple[str, RowRule]], names: bool) -> str:
    """The names or messages of the rules that a row fails. The list is built only for rows that fail one."""
    if not flags:
        return "NULL::VARCHAR[]"
    items = ", ".join(
        f"CASE WHEN {flag} THEN {sql.text(rule.name) if names else rule.message} END" for flag, rule in flags
    )
    any_fails = f"greatest({', '.join(flag for flag, _ in flags)})"
    return f"CASE WHEN {any_fails} THEN list_filter([{items}], lambda item: item IS NOT NULL) END"
