"""The stages that users see (accepted, quarantined and the rest), as selections over finished rows."""

from dataclasses import dataclass
from datetime import date, datetime

from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Relation
from dq_assets.findings import Verdict
from dq_assets.rows import columns, lineage

# The outcomes that each stage shows.
STAGES = {
    "raw": ("accepted", "held", "quarantined", "duplicate"),
    "deduplicated": ("accepted", "held", "quarantined"),
    "accepted": ("accepted",),
    "quarantined": ("quarantined",),
    "duplicates": ("duplicate",),
    "held": ("held",),
}


def views_of(contract: Contract) -> list[str]:
    """The first word of the name of each of a feed's views."""
    return [*STAGES, *(["current"] if contract.current else [])]


@dataclass(frozen=True)
class Origin:
    """The attempt that a day's rows come from."""

    day: date
    attempt: int
    delivery: str
    run_id: str
    at: datetime


def finished(contract: Contract, origin: Origin, verdict: Verdict, rows: Relation) -> Relation:
    """Deduplicated rows with the verdict applied. These are the columns that are stored."""
    identity = sql.text(f"{contract.name}/{origin.day}/{origin.delivery}/")
    # Rows that have been through Spark have lost DuckDB's own types, such as JSON.
    typed = ", ".join(
        f"{sql.name(name)}::{column.sql_type} AS {sql.name(name)}" for name, column in contract.columns.items()
    )
    return f"""(
        SELECT {typed}, {", ".join([*map(columns.raw, contract.columns), *columns.BOOKKEEPING])}, _clashes,
            DATE '{origin.day}' AS _day, {origin.attempt} AS _attempt,
            if(_outcome = 'passing', '{verdict}', _outcome) AS _outcome,
            CASE WHEN _outcome = 'quarantined' THEN left(md5({identity} || _file || '/' || _line), 16) END AS _row_id,
            {sql.text(origin.run_id)} AS _run_id, {sql.text(contract.version)} AS _contract_version,
            TIMESTAMPTZ '{origin.at.isoformat()}' AS _quarantined_at
        FROM {rows}
    )"""


def stage(name: str, rows: Relation, written_under: Contract, shown_as: Contract, formers: lineage.Formers) -> str:
    """One stage of finished rows, in the columns of `shown_as`, whose types must be wide enough for theirs."""
    as_text = name in ("raw", "quarantined")
    values = []
    for column, former in formers.items():
        if as_text:
            value = columns.as_delivered(written_under, former) if former else "NULL::VARCHAR"
        else:
            value = lineage.widened(written_under, former, shown_as.columns[column])
        values.append(f"{value} AS {sql.name(column)}")
    payload = f"{columns.payload(written_under)} AS _payload"
    extra = {
        "accepted": "_day, _attempt, _file, _line",
        "deduplicated": "_day, _file, _line",
        "quarantined": f"""_day, _file, _line, _row_id, {payload},
            list_concat(_failed, list_transform(_clashes, lambda c: c || '.unique')) AS _failed_rules,
            list_concat(_messages, list_transform(_clashes, lambda c: c || ' must be unique within the day'))
                AS _messages,
            _run_id, _contract_version, _quarantined_at, coalesce(_decision, 'open') AS _status""",
    }.get(name, f"_day, _file, _line, {payload}")
    return f"SELECT {', '.join(values)}, {extra} FROM {rows} WHERE _outcome IN ({sql.texts(STAGES[name])})"


def no_rows(contract: Contract) -> Relation:
    """A relation of finished rows that is empty, to give a view its columns."""
    more = dict.fromkeys(["_outcome", "_row_id", "_run_id", "_contract_version"], "VARCHAR")
    more |= {"_clashes": "VARCHAR[]", "_day": "DATE", "_attempt": "INTEGER", "_quarantined_at": "TIMESTAMPTZ"}
    return columns.empty(contract, more)
