"""The contract's `metrics`: an aggregate for the day or for each group, within fixed bounds or near its usual level."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import inf
from statistics import median
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from dq_assets.checks.baseline.calendar import weekday_name
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.days import FIRST_DAYS, NEW_NORMALS, Baseline, enough, too_young
from dq_assets.checks.baseline.labels import Namer, listed, own_name
from dq_assets.checks.baseline.level import LEAST_ROWS, Series, usual_level
from dq_assets.checks.baseline.profile import MAX_GROUPS, MetricValues, PastDay
from dq_assets.checks.baseline.spill import Tally
from dq_assets.checks.bounds import between
from dq_assets.checks.check import PRODUCER, SAFE, STRICTER, BaselineCheck, Effect
from dq_assets.checks.day.volume import Bounds
from dq_assets.engines import aggregates
from dq_assets.findings import Finding, failed, figure, passed, plural, skipped, warned
from dq_assets.quotes import Piece, Quote
from dq_assets.strict import Strict, Texts

if TYPE_CHECKING:
    from dq_assets.contract import Contract

# The one group of a metric that has no `by`.
WHOLE_DAY = ""
# It stands for an infinite value, which JSON cannot hold.
HUGE = 1e100
# A feed is a fixed list of rows if this share of its groups has the same number every day.
FIXED_GROUPS = 0.9
# A sum or an average of fewer rows than this gives their values away.
FEW_ROWS = 5
GROUPS_IN_EVIDENCE = 12
GROUPS_IN_MESSAGE = 3


class Definition(Strict):
    name: str = Field(min_length=1)
    sql: str = Field(min_length=1, description="An aggregate over the passing rows, such as sum(amount)")
    by: Texts = Field(default=[], description="Columns whose values make the groups. Default: the whole day")
    min: float | None = Field(default=None, description="With neither bound, the usual level is learnt")
    max: float | None = None
    description: str | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`.")
        return self

    @property
    def bounds(self) -> Bounds | None:
        if self.min is None and self.max is None:
            return None
        return Bounds(-inf if self.min is None else self.min, inf if self.max is None else self.max)

    @property
    def demand(self) -> str:
        limits = between(*(None if bound is None else figure(bound) for bound in (self.min, self.max)))
        each = f" for each {' and '.join(self.by)}" if self.by else ""
        return f"{' '.join(self.sql.split())}{each} is {limits or 'near its usual level'}"


@dataclass(frozen=True)
class Reading:
    """One group's value today, beside what it should be."""

    label: str
    observed: float | None
    rows: int
    expected: float | None
    hold: Bounds
    warn: Bounds

    def outside(self, bounds: Bounds) -> bool:
        return self.observed is None or not bounds.lower <= self.observed <= bounds.upper

    @property
    def evidence(self) -> dict[str, float]:
        numbers = [self.observed, self.expected, self.hold.lower, self.hold.upper]
        named = zip(["observed", "expected", "lower", "upper"], numbers, strict=True)
        return {name: float(f"{value:.12g}") for name, value in named if value is not None and abs(value) < HUGE}


class Metric(BaselineCheck["Metric.Keys"]):
    key, rank = "metrics", 25

    class Keys(Strict):
        metrics: list[Definition] = []

    def __init__(self, contract: "Contract", spec: Definition) -> None:
        super().__init__(contract, spec.description or spec.demand)
        self.name, self.spec = spec.name, spec

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        return (cls(contract, spec) for spec in contract.metrics)

    @classmethod
    def effects(cls, key: str, old: Keys, new: Keys) -> Iterator[Effect]:
        """Fixed bounds are a demand on the producer. A learnt level only watches the feed, as `volume` does."""
        was, now = ({spec.name: spec for spec in keys.metrics} for keys in (old, new))
        for name in was | now:
            before, after = was.get(name), now.get(name)
            if after is None:
                yield Effect(what=f"{name} is removed")
            elif before != after:
                same = before and (before.sql.split(), before.by) == (after.sql.split(), after.by) and before.bounds
                bounds = after.bounds
                stricter = bounds and not (same and bounds.lower <= same.lower and same.upper <= bounds.upper)
                what = f"{name}: {before.demand if before else 'nothing'} -> {after.demand}"
                yield Effect(PRODUCER, STRICTER.note, what) if stricter else Effect(SAFE, what=what)

    @property
    def columns(self) -> list[str]:
        return aggregates.columns_of(self.spec.sql, self.spec.by, self.contract.columns)

    @property
    def additive(self) -> bool:
        return aggregates.parse(self.spec.sql).additive

    @property
    def digest(self) -> str:
        """What a profile keeps its values under. It changes with what is measured, and not with the name or bounds."""
        types = [self.contract.columns[name].type for name in self.columns]
        meaning = [aggregates.parse(self.spec.sql).text, self.spec.by, types, self.contract.delivery.timezone]
        return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()[:12]

    def tells_value(self, rows: int) -> bool:
        """Whether its figure for a group of that many rows is as good as one row's value."""
        aggregate = aggregates.parse(self.spec.sql)
        return aggregate.picks or (not aggregate.counts and 0 < rows < FEW_ROWS)

    def judge(self, day: Comparison) -> Finding:
        if not (today := day.profile.metrics.get(self.digest)):
            return skipped(self.name, "No row passes, so there is nothing to measure.")
        past = self._watched(day.baseline)
        if self.spec.bounds:
            return self.against_bounds(today, day.baseline, past, day.name_of)
        readings = [self._reading(day, today, label, series, len(past)) for label, series in past.items()]
        if known := [reading for reading in readings if reading]:
            return self._against_level(day.baseline, known, day.name_of)
        measured = [past for past in day.baseline.days if past.profile.metrics.get(self.digest)]
        finding = too_young(self.name, measured, FIRST_DAYS)
        if len(measured) >= FIRST_DAYS:
            few = f"No {self._group} has both {FIRST_DAYS} earlier values and about {LEAST_ROWS} rows a day."
            finding = skipped(self.name, few if self.spec.by else "It has too seldom had a value to have a level.")
        return self._with_evidence(finding, _as_they_are(today, Bounds(-inf, inf)), day.name_of)

    def against_bounds(
        self,
        today: MetricValues,
        baseline: Baseline | None = None,
        past: dict[str, Series] | None = None,
        name_of: Namer = own_name,
    ) -> Finding:
        """Fixed bounds need no baseline. One tells which groups have vanished, and what was to be expected."""
        bounds = self.spec.bounds
        assert bounds
        readings = {reading.label: reading for reading in _as_they_are(today, bounds)}
        for label, series in (past or {}).items():
            assert baseline
            level = usual_level(baseline, series, LEAST_ROWS, self.additive, len(past or {}))
            if label in readings and readings[label].rows:
                readings[label] = replace(readings[label], expected=level.expected)
            elif self._value(today, label) == (0, 0) and not level.hold.lower <= 0 <= level.hold.upper:
                readings[label] = Reading(label, 0, 0, level.expected, bounds, bounds)
        if not readings:
            return skipped(self.name, f"{self.name} has no value: its SQL gives null.")
        limit = between(*(None if bound is None else figure(bound) for bound in (self.spec.min, self.spec.max)))
        if odd := _ranked([reading for reading in readings.values() if reading.outside(bounds)]):
            advice = "Ask the producer about it." + (f" If it is real, run {baseline.release()}." if baseline else "")
            finding = failed(self.name, self._said(odd, lambda _: f"it must be {limit}", name_of), f" {advice}")
        elif self.spec.by:
            finding = passed(self.name, f"{self.name} is {limit} for each {self._group}.")
        else:
            seen = f"{self.name} {_state(readings[WHOLE_DAY])}; it must be {limit}."
            finding = passed(self.name, self._figures(seen, f"{self.name} is {limit}.", readings[WHOLE_DAY]))
        return self._with_evidence(finding, list(readings.values()), name_of)

    def _against_level(self, baseline: Baseline, readings: list[Reading], name_of: Namer) -> Finding:
        flags = {"learnt": True}
        held = _ranked([reading for reading in readings if reading.outside(reading.hold)])
        if not (odd := held or _ranked([reading for reading in readings if reading.outside(reading.warn)])):
            near = f"{self.name} is near its usual level"
            seen: Piece = f"{near} for each {self._group}, of {len(readings):,} watched."
            if not self.spec.by:
                figures = f"{self.name} {_state(readings[0])}; {_expectation(readings[0])}."
                seen = self._figures(figures, f"{near}.", readings[0])
            return self._with_evidence(passed(self.name, seen, **flags), readings, name_of)
        fail, advice = warned, "That is unusual, but not enough to hold the day. Ask the producer if it goes on."
        if held and baseline.ordinary and not baseline.same_weekday(baseline.days):
            weekday = weekday_name(baseline.day)
            advice = f"No {weekday} has been accepted yet, so this only warns. Check that it is usual."
        elif held:
            fail, advice = failed, f"Ask the producer what has changed. {baseline.if_real}"
            if self.additive and all(abs(reading.observed or 0) < abs(reading.expected or 0) for reading in held):
                flags["short"] = True
        finding = fail(self.name, self._said(odd, _expectation, name_of), f" {advice}", **flags)
        return self._with_evidence(finding, readings, name_of)

    def _watched(self, baseline: Baseline) -> dict[str, Series]:
        """The groups that have a level: those with enough days, and with rows enough or always the same number."""
        days = [past for past in baseline.days if past.profile.metrics.get(self.digest)]
        labels = dict.fromkeys(label for past in days[-7:] for label in past.profile.metrics[self.digest])
        found = {label: self._series(baseline, days, label) for label in labels}
        fixed = {label for label, series in found.items() if len(set(series.rows)) == 1}
        if len(fixed) >= FIXED_GROUPS * len(found):
            found |= {label: replace(found[label], steady=True) for label in fixed}
        # A group that has had none of what the others have, such as refunds, may have its first today.
        some = any(any(series.values) for series in found.values())
        return {
            label: series
            for label, series in found.items()
            if enough(series.days, FIRST_DAYS)
            if not self.spec.by or series.steady or series.independent_rows(baseline) >= LEAST_ROWS
            if any(series.values) or not some
        }

    def _series(self, baseline: Baseline, days: list[PastDay], label: str) -> Series:
        points: list[tuple[PastDay, float, int]] = []
        for past in days:
            value, rows = self._value(past.profile.metrics[self.digest], label) or (None, 0)
            if value is not None and abs(value) < HUGE and (rows or points):
                # The days before a group first came say nothing about it.
                points.append((past, float(value), rows))
            elif past.standing == "new_normal":
                points = []
        by_weekday: dict[int, list[float]] = {}
        for past, value, _ in points:
            by_weekday.setdefault(past.day.weekday(), []).append(value)
        # A shop that is closed on Sundays has a level on the other days.
        closed = {weekday for weekday, values in by_weekday.items() if len(values) > 1 and not any(values)}
        if baseline.day.weekday() in closed or not baseline.ordinary:
            closed = set()
        points = [point for point in points if point[0].day.weekday() not in closed or point[0].standing in NEW_NORMALS]
        return Series([past for past, _, _ in points], [value for _, value, _ in points], [n for _, _, n in points])

    def _value(self, values: MetricValues, label: str) -> tuple[float | None, int] | None:
        """A group's value and rows. It is None if the group may be among those that the profile had no room for."""
        if label in values:
            return values[label]
        return None if len(values) >= MAX_GROUPS else (0 if self.additive else None, 0)

    def _reading(self, day: Comparison, today: MetricValues, label: str, series: Series, groups: int) -> Reading | None:
        baseline = day.baseline
        if (found := self._value(today, label)) is None:
            return None
        value, rows = found
        if self.spec.by and not self.additive and rows < (1 if series.steady else LEAST_ROWS):
            return None
        if value is None:
            earlier = (past.profile.metrics.get(self.digest, {}).get(label) for past in baseline.current)
            if any(then and then[0] is None and then[1] for then in earlier):
                return None
        level = usual_level(baseline, series, rows, self.additive, groups)
        hold, warn = level.hold, level.warn
        if self.additive and (day.tally.carried or day.tally.received):
            hold, warn = (_with_late_rows(band, level.expected, series, day.tally) for band in (hold, warn))
        return Reading(label, value, rows, level.expected, hold, warn)

    @property
    def _group(self) -> str:
        return " and ".join(self.spec.by)

    def _with_evidence(self, finding: Finding, readings: list[Reading], name_of: Namer) -> Finding:
        """Add the numbers of the first group that fails, or else of the largest, and those of a few groups by name."""
        ranked = sorted(_ranked(readings), key=lambda r: (not r.outside(r.hold), not r.outside(r.warn)))
        if not ranked:
            return finding
        shown = ranked[:GROUPS_IN_EVIDENCE]
        named = {"groups": {name_of(self.spec.by, r.label): r.evidence for r in shown}} if self.spec.by else {}
        safe = {} if self.tells_value(ranked[0].rows) else ranked[0].evidence
        if named and not any(self.tells_value(reading.rows) for reading in shown):
            safe |= listed(self.contract, self.spec.by, named["groups"])
        full = ranked[0].evidence | named | finding.evidence
        return finding.with_evidence(full, safe | finding.evidence, self._about(shown))

    def _about(self, readings: list[Reading]) -> tuple[str, ...]:
        """The columns whose values are in the names and figures of those groups."""
        return tuple(self.columns if any(self.tells_value(reading.rows) for reading in readings) else self.spec.by)

    def _figures(self, words: str, otherwise: str, reading: Reading) -> Piece:
        return Quote(words, otherwise, self._about([reading])) if self.tells_value(reading.rows) else words

    def _said(self, odd: list[Reading], wanted: Callable[[Reading], str], name_of: Namer) -> Piece:
        largest = f"{_state(odd[0])}; {wanted(odd[0])}."
        if not self.spec.by:
            return self._figures(f"{self.name} {largest}", f"{self.name} is out of bounds.", odd[0])
        shown, start = odd[:GROUPS_IN_MESSAGE], f"{self.name} for {self._group}"
        said = " ".join(f"{start} `{name_of(self.spec.by, r.label)}` {_state(r)}; {wanted(r)}." for r in shown)
        rest = len(odd) - GROUPS_IN_MESSAGE
        at_least = "at least " * (len(odd) >= MAX_GROUPS)
        more = f" It is also out of bounds for {at_least}{rest:,} more." if rest > 0 else ""
        counted = f"{self.name} is out of bounds for {at_least}{plural(len(odd), 'value')} of {self._group}."
        figures = "" if self.tells_value(odd[0].rows) else f" For the largest it {largest}"
        return Quote(said + more, counted + figures, self._about(shown))


def _as_they_are(today: MetricValues, bounds: Bounds) -> list[Reading]:
    filled = ((label, value, rows) for label, (value, rows) in today.items() if rows and value is not None)
    return [Reading(label, value, rows, None, bounds, bounds) for label, value, rows in filled]


def _ranked(readings: list[Reading]) -> list[Reading]:
    """The largest groups come first: by what is expected of them where that is known."""
    return sorted(readings, key=lambda r: (-abs(r.expected or 0), -r.rows))


def _with_late_rows(band: Bounds, expected: float, series: Series, tally: Tally) -> Bounds:
    """Rows that came late are missing from one day's value and swell another's. They may all be of one group."""
    each = expected / max(median(series.rows), 1)
    moves = [0, -each * tally.received, each * tally.carried]
    return Bounds(band.lower + min(moves), band.upper + max(moves))


def _state(reading: Reading) -> str:
    if reading.observed is None:
        return "has no value"
    value = "infinite" if abs(reading.observed) >= HUGE else figure(reading.observed, 9)
    return f"is {value}" + ("" if reading.rows else ", since it has no rows")


def _expectation(reading: Reading) -> str:
    expected, lower, upper = (figure(n or 0, 4) for n in (reading.expected, reading.hold.lower, reading.hold.upper))
    return f"about {expected} is expected ({lower} to {upper})"
