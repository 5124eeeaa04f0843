"""Looking up the rows that findings point at."""

from collections.abc import Collection

from dq_assets.contract import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.findings import Place, Sample
from dq_assets.rows import columns

SAMPLES = 5
SAMPLE_CHARACTERS = 200
# What is shown of a malformed record, in place of its cells.
PROBLEM, PAYLOAD = "_problem", "_payload"


def places(engine: Engine, rows: Relation, numbers: Collection[int]) -> dict[int, Place]:
    found = engine.rows(f"SELECT _row, _file, _line FROM {rows} WHERE {among(numbers)}") if numbers else []
    return {row[0]: Place(*row) for row in found}


def among(numbers: Collection[int]) -> str:
    return f"_row IN ({', '.join(map(str, sorted(numbers)))})"


def cut(contract: Contract, name: str) -> str:
    return f"left({columns.as_delivered(contract, name)}, {SAMPLE_CHARACTERS})"


def samples_query(rows: Relation, contract: Contract) -> str:
    """Each stored row's `_day`, `_attempt` and `_row`, and its sample as the lists `names` and `cells`."""
    cells = ", ".join(cut(contract, name) for name in contract.columns)
    names = sql.texts(contract.columns)
    return f"""
        SELECT _day, _attempt, _row,
            CASE WHEN _malformed IS NULL THEN [{names}] ELSE {[PROBLEM, PAYLOAD]} END AS names,
            CASE WHEN _malformed IS NULL THEN [{cells}] ELSE [_malformed, left(_text, {SAMPLE_CHARACTERS})] END AS cells
        FROM {rows}"""


def samples(engine: Engine, contract: Contract, rows: Relation, numbers: Collection[int]) -> dict[int, Sample]:
    """Of one day's tested rows."""
    cells = ", ".join(cut(contract, name) for name in contract.columns)
    query = f"SELECT _row, _malformed, left(_text, {SAMPLE_CHARACTERS}), {cells} FROM {rows} WHERE {among(numbers)}"
    return {
        row: {PROBLEM: problem, PAYLOAD: text} if problem else dict(zip(contract.columns, cells, strict=True))
        for row, problem, text, *cells in (engine.rows(query) if numbers else [])
    }
