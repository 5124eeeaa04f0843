"""Measuring when a day's events happened: their hours, their dates, and how long they took to arrive."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from dq_assets.checks.baseline.days import MAX_OFFSET
from dq_assets.checks.baseline.looks import DAY
from dq_assets.contract.model import Contract
from dq_assets.engines import sql
from dq_assets.engines.engine import Engine, Relation
from dq_assets.steps.sample import Sample

MAX_OFFSETS = 16
# Fewer rows than this have no median lag worth keeping.
LEAST_LAG_ROWS = 10
# Zone arithmetic is slow, so rows are counted by the quarter of an hour first. No zone's offset splits one.
QUARTER_US = 900_000_000


@dataclass(frozen=True)
class Times:
    hours: list[int] = field(default_factory=list)
    offsets: dict[int, int] = field(default_factory=dict)
    lags: dict[int, float] = field(default_factory=dict)


def measure_times(engine: Engine, contract: Contract, day: date, relation: Relation, sample: Relation) -> Times:
    if contract.event_time is None:
        return Times()
    event = sql.name(contract.event_time)
    timed = contract.columns[contract.event_time].kind == "datetime"
    instant = f"to_timestamp(floor(epoch_us({event}) / {QUARTER_US}) * 900)" if timed else event
    query = f"""
        SELECT {offset_of("instant", day)}, {"hour(instant)" if timed else "0"}, sum(n)
        FROM (SELECT {instant} AS instant, count(*) AS n FROM {relation} WHERE isfinite({event}) GROUP BY 1)
        GROUP BY 1, 2 ORDER BY 1, 2"""
    hours, by_offset = [0] * 24, Counter[int]()
    for offset, hour, rows in engine.rows(query):
        hours[hour] += rows
        by_offset[offset] += rows
    offsets = dict(sorted(by_offset.most_common(MAX_OFFSETS)))
    if not (timed and offsets):
        return Times(offsets=offsets)
    lags = _lags(engine, contract, day, sample, event)
    return Times(hours, offsets, {offset: lag for offset, lag in lags.items() if offset in offsets})


def clumped_hours(contract: Contract, day: date, sample: Sample) -> list[int]:
    """The sample's weight in each local hour, so that one large invoice does not make its hour the day's busiest."""
    hours, start = [0.0] * 24, contract.end_of(day - timedelta(1)).timestamp()
    for seconds, weight in zip(sample.cells[contract.event_time or ""], sample.weights, strict=True):
        if seconds is not None and abs(seconds) < MAX_OFFSET * DAY:
            hours[datetime.fromtimestamp(start + seconds, contract.zone).hour] += weight
    return list(map(round, hours))


def offset_of(instant: str, day: date) -> str:
    """SQL for the days from `day` to that instant's local date."""
    return f"(CAST({instant} AS DATE) - DATE '{day}')"


def _lags(engine: Engine, contract: Contract, day: date, sample: Relation, event: str) -> dict[int, float]:
    if contract.arrival_time is None or contract.columns[contract.arrival_time].kind != "datetime":
        return {}
    arrival = sql.name(contract.arrival_time)
    query = f"""
        SELECT {offset_of(event, day)}, quantile_disc(epoch_us({arrival}) - epoch_us({event}), 0.5) FROM {sample}
        WHERE isfinite({event}) AND isfinite({arrival}) GROUP BY 1 HAVING count(*) >= {LEAST_LAG_ROWS} ORDER BY 1"""
    return {offset: round(lag / 1e6) for offset, lag in engine.rows(query)}
