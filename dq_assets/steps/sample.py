"""A small sample of a day's passing rows, in Python, so that both engines give the same numbers for it."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil
from operator import ne

from dq_assets.checks.baseline.days import LEAST_CLUMPS
from dq_assets.checks.baseline.looks import DAY, Cell, Form
from dq_assets.contract import Column, Contract
from dq_assets.contract.naming import names_an_id
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation

MOST_ROWS = 2_000
# A wide feed has a smaller sample, down to the least number of rows.
MOST_CELLS = 60_000
LEAST_ROWS = 400
MOST_CHARACTERS = 120
# Times that all lie on a grid of this many seconds are slots, which independent rows share.
SLOT = 300


@dataclass(frozen=True)
class Sample:
    """Its rows are in the order of the files."""

    rows: list[int]
    forms: dict[str, Form]
    cells: dict[str, list[Cell]]
    # 1 for each row, and less for the rows of a clump that is larger than the average one.
    weights: list[float]
    # How many independent rows the weighted sample is worth.
    independent: float
    # The size, in the whole day, of the clump that a typical row is in.
    clump: float


def scattered(rows: int, wanted: int) -> str:
    """Multiplying by the golden ratio scatters the rows, where every n-th would fall in step with a sorted file."""
    return f"(_row % 2147483647) * 1327217885 % 2147483648 < {ceil(2**31 * min(wanted / rows, 1))}"


def draw(engine: Engine, contract: Contract, day: date, relation: Relation, rows: int) -> Sample:
    """`relation` has the typed columns, `_row` and `_passes`, of a day of that many `rows` or of a larger sample."""
    due = {name: column for name, column in contract.columns.items() if column.due(day) and column.kind != "json"}
    wanted = min(max(MOST_CELLS // max(len(due), 1), LEAST_ROWS), MOST_ROWS)
    selected = ", ".join(["_row", *(_selected(sql.name(name), column, day) for name, column in due.items())])
    found = sorted(engine.rows(f"SELECT {selected} FROM {relation} WHERE _passes AND {scattered(rows, wanted)}"))
    start = contract.end_of(day - timedelta(1)).timestamp()
    forms = {name: _form(contract, name) for name in due}
    numbers, *columns = map(list, zip(*found, strict=True) if found else [()] * (len(due) + 1))
    cells = {name: _cells(values, due[name], forms[name], start) for name, values in zip(due, columns, strict=True)}
    if not (clumps := _clumps(contract, cells)):
        return Sample(numbers, forms, cells, [1] * len(found), len(found), 1)
    sizes = Counter(clumps)
    capped = {clump: min(count, len(found) / len(sizes)) for clump, count in sizes.items()}
    independent = sum(capped.values()) ** 2 / sum(count**2 for count in capped.values())
    typical = 1 + (_typical_size(sizes) - 1) * max(rows / wanted, 1)
    return Sample(numbers, forms, cells, [capped[clump] / sizes[clump] for clump in clumps], independent, typical)


def _selected(name: str, column: Column, day: date) -> str:
    if column.kind == "string":
        # Both ends are kept, since padding is at either.
        ends = f"left({name}, {MOST_CHARACTERS - 1}) || right({name}, 1)"
        return f"CASE WHEN length({name}) > {MOST_CHARACTERS} THEN {ends} ELSE {name} END"
    return {"datetime": f"epoch_us({name})", "date": f"({name} - DATE '{day}')"}.get(column.kind, name)


def _form(contract: Contract, name: str) -> Form:
    column = contract.columns[name]
    if column.kind == "integer" and (name in contract.identifiers or names_an_id(name)):
        return "id"
    return "time" if column.temporal else "number" if column.numeric else "text"


def _cells(values: list[Cell], column: Column, form: Form, start: float) -> list[Cell]:
    if form == "number":
        return [None if value is None or not abs(value) < 1e300 else float(value) + 0.0 for value in values]
    if form == "time":
        if column.kind == "date":
            return [None if value is None else float(value * DAY) for value in values]
        return [None if value is None else value / 1e6 - start for value in values]
    return values if column.kind == "string" else [None if value is None else str(value) for value in values]


def _clumps(contract: Contract, cells: dict[str, list[Cell]]) -> list[Cell]:
    """Each row's clump: an id that neighbouring rows share, as an invoice's lines do, or else one exact event time."""
    if contract.of_snapshots:
        return []
    candidates = [values for name, values in cells.items() if names_an_id(name) and _in_runs(values)]
    candidates.sort(key=lambda values: -len(set(values)))
    if any(seconds % SLOT for seconds in cells.get(contract.event_time or "", []) if seconds is not None):
        candidates.append(cells[contract.event_time or ""])
    for values in candidates:
        clumps = [(row,) if value is None else value for row, value in enumerate(values)]
        sizes = Counter(clumps)
        if len(sizes) >= LEAST_CLUMPS and _typical_size(sizes) >= 2:
            return clumps
    return []


def _in_runs(values: list[Cell]) -> bool:
    """Whether equal values mostly follow one another."""
    filled = [value for value in values if value is not None]
    runs: int = 1 + sum(map(ne, filled, filled[1:]))
    return runs <= 1.2 * len(set(filled))


def _typical_size(sizes: Counter[Cell]) -> float:
    return sum(count**2 for count in sizes.values()) / sizes.total()
