"""Digests of a day's rows without their dates, by which `repeated` knows them when they come again under new ones."""

from functools import partial

from dq_assets.checks.baseline.profile import Echo
from dq_assets.contract import Contract
from dq_assets.engines import duck, sql
from dq_assets.engines.duck import DuckEngine
from dq_assets.engines.engine import Engine, Relation
from dq_assets.steps.sample import Sample

# The smallest digests are a sample that two days draw alike.
KEPT = 40
BITS = 40
# Telling all the digests apart is slow, and this many of the lowest rows nearly always have enough different ones.
LOWEST_ROWS = 200
# The minutes and seconds past a quarter of an hour, which no new date or time zone changes.
QUARTER_US = 900_000_000


def measure_echoes(engine: Engine, contract: Contract, relation: Relation, sample: Sample) -> dict[str, Echo]:
    """One echo has the rows' ids and none of their times. The other, for rows under new ids too, is the reverse."""
    distinct = {name: len(set(cells)) for name, cells in sample.cells.items()}
    # A column that has one value all day may be a part of the date, such as the day of the month.
    varying = [name for name, count in distinct.items() if count > 1]
    values = [name for name in varying if sample.forms[name] != "time"]
    own = [
        name
        for name in values
        if contract.key == [name]
        or contract.columns[name].unique
        or (sample.forms[name] != "number" and distinct[name] == len(sample.rows))
    ]
    times = [name for name in varying if contract.columns[name].kind == "datetime" and name != contract.arrival_time]
    shared = [sql.name(name) for name in values if name not in own]
    if not shared:
        return {}
    ways = {"dates": [sql.name(name) for name in own]}
    if own:
        ways["ids"] = [f"epoch_us({sql.name(name)}) % {QUARTER_US}" for name in times]
    rows = f"(SELECT {', '.join(map(sql.name, values + times))} FROM {relation})"
    parts = engine.for_parts(partial(_digests, shared, list(ways.values())), rows)
    echoes = {}
    for position, way in enumerate(ways):
        smallest = sorted({digest for part in parts for digest in part[position][1]})[:KEPT]
        total = sum(part[position][0] for part in parts) % 2**48
        echoes[f"{way}:{duck.hashing()}"] = Echo(total, smallest)
    return echoes


def _digests(
    shared: list[str], ways: list[list[str]], engine: DuckEngine, rows: Relation
) -> list[tuple[int, list[int]]]:
    """For each way, the sum of the rows' digests, and at least the `KEPT` smallest ones."""
    digests = (f"hash({', '.join([*shared, *more])}) >> {64 - BITS} AS d{i}" for i, more in enumerate(ways))
    relation = f"(SELECT {', '.join(digests)} FROM {rows})"
    summaries = (f"coalesce(sum(d{i}), 0), coalesce(min(d{i}, {LOWEST_ROWS}), [])" for i in range(len(ways)))
    row, found = engine.row(f"SELECT {', '.join(summaries)} FROM {relation}"), []
    for i, (total, lowest) in enumerate(zip(row[::2], row[1::2], strict=True)):
        if len(lowest) == LOWEST_ROWS and len(set(lowest)) < KEPT:
            lowest = [
                value for (value,) in engine.rows(f"SELECT DISTINCT d{i} FROM {relation} ORDER BY 1 LIMIT {KEPT}")
            ]
        found.append((total, lowest))
    return found
