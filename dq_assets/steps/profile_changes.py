"""Measuring how a snapshot's values differ from those of the same keys in an earlier snapshot."""

from dataclasses import dataclass
from datetime import date

from dq_assets.checks.baseline.looks import CHANGES
from dq_assets.checks.baseline.profile import Changes
from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation

# Each takes the day's value and the earlier one. Only `changed` is asked of what is no number.
CONDITIONS = {
    "leapt": "abs({0}) > 10 * abs({1}) AND {1} <> 0",
    "fell": "{0} < {1} - 0.3 * abs({1})",
    "rose": "{0} > {1} + 0.4 * abs({1})",
    "changed": "{0} <> {1}",
}
MOST_COLUMNS = 200


@dataclass(frozen=True)
class Earlier:
    """The accepted rows of the snapshot that a day is compared with."""

    day: date
    rows: Relation


def measure_changes(
    engine: Engine, contract: Contract, day: date, sample: Relation, earlier: Earlier
) -> Changes | None:
    asked = [
        (name, change)
        for name, column in list(contract.columns.items())[:MOST_COLUMNS]
        if column.due(earlier.day) and name not in contract.key and not (column.temporal or column.kind == "json")
        for change in (CHANGES if column.numeric else ["changed"])
    ]
    counts = "".join(f", count(CASE WHEN {_condition(contract, *one)} THEN 1 END)" for one in asked)
    rows, *found = engine.row(f"SELECT count(*){counts} FROM {_joined(contract, sample, earlier)}")
    shares: dict[str, dict[str, float]] = {}
    for (name, change), count in zip(asked, found, strict=True):
        shares.setdefault(name, {})[change] = round(count / max(rows, 1), 3)
    return Changes((day - earlier.day).days, rows, shares) if rows else None


def changed_rows(
    engine: Engine, contract: Contract, rows: Relation, earlier: Earlier, column: str, change: str, most: int
) -> list[int]:
    joined, condition = _joined(contract, rows, earlier), _condition(contract, column, change)
    return [row for (row,) in engine.rows(f"SELECT mine._row FROM {joined} AND {condition} ORDER BY 1 LIMIT {most}")]


def _joined(contract: Contract, rows: Relation, earlier: Earlier) -> str:
    equals = "IS NOT DISTINCT FROM" if contract.snapshots else "="
    same = " AND ".join(f"mine.{name} {equals} theirs.{name}" for name in map(sql.name, contract.key))
    return f"{rows} AS mine JOIN {earlier.rows} AS theirs ON {same} WHERE mine._passes"


def _condition(contract: Contract, column: str, change: str) -> str:
    values = [f"{side}.{sql.name(column)}" for side in ("mine", "theirs")]
    return CONDITIONS[change].format(
        *(f"CAST({v} AS DOUBLE)" if contract.columns[column].numeric else v for v in values)
    )
