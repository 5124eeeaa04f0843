"""`volume` and `trend`: whether a day has about as many rows as its baseline leads us to expect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, exp, floor, log, sqrt
from statistics import median
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, field_validator

from dq_assets.checks.baseline.calendar import is_bridge, is_scheduled, precedes_holiday_monday, weekday_name
from dq_assets.checks.baseline.caps import at_a_cap
from dq_assets.checks.baseline.comparison import Comparison
from dq_assets.checks.baseline.days import FIRST_DAYS, MODEL_DAYS, Baseline, enough, too_young
from dq_assets.checks.baseline.forecast import Forecast, forecast, rebased, to_count, to_log
from dq_assets.checks.baseline.spill import LATE_DAYS, Tally, counts_late_rows
from dq_assets.checks.check import BaselineCheck
from dq_assets.findings import Finding, failed, passed, plural, skipped, warned
from dq_assets.strict import Strict

if TYPE_CHECKING:
    from dq_assets.contract import Contract


@dataclass(frozen=True)
class Tolerance:
    """A count must be beyond all three to fail: the model's error, a least change, and the noise of counting."""

    sigmas: float
    drop: float
    rise: float
    poisson_sigmas: float


HOLD = Tolerance(sigmas=3.25, drop=0.15, rise=0.5, poisson_sigmas=4)
WARN = Tolerance(sigmas=2.5, drop=0.08, rise=0.2, poisson_sigmas=4)
# Widens the band where the level is less sure: after a gap in the baseline, and in a long weekend.
UNSURE_STRETCH = 1.5
TREND_DAYS = 7
TREND_FLOOR = 0.75


@dataclass(frozen=True)
class Bounds:
    lower: float
    upper: float


@dataclass(frozen=True)
class Expectation:
    count: float
    hold: Bounds
    warn: Bounds
    # Completes "about 3,000 are expected …".
    basis: str


class Band(Strict):
    band: float = Field(default=0.3, gt=0, description="The largest distance from the median, as a fraction of it")
    window: int = Field(default=7, ge=1, le=120, description="How many accepted days make the median")


class Volume(BaselineCheck["Volume.Keys"]):
    key, rank, learns = "volume", 10, True

    class Keys(Strict):
        volume: Literal["auto", "none"] | Band = "auto"

        @field_validator("volume", mode="before")
        @classmethod
        def _volume(cls, value: Any) -> Any:
            """Chooses the union's branch, so that a mistake is reported once."""
            if isinstance(value, dict | Band):
                return Band.model_validate(value)
            if value not in ("auto", "none"):
                raise ValueError("Write `auto`, `none`, or a fixed band such as {band: 0.3, window: 7}.")
            return value

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if contract.volume != "none":
            yield cls(contract, "The number of rows is within the baseline's band")

    def judge(self, day: Comparison) -> Finding:
        erased = day.profile.erased
        unusual = erased and max(erased - median([past.profile.erased for past in day.baseline.days] or [0]), 0)
        if isinstance(band := self.keys.volume, Band):
            return _against_fixed_band(day.baseline, band, day.profile.rows, unusual)
        found = _against_forecast(day.baseline, day.counts, day.tally, unusual)
        return found if found.holds else at_a_cap(day.baseline, day.profile) or found


def _with_erased(tally: Tally, expect: Expectation, erased: float) -> Tally:
    """Erased rows, beyond as many as the feed usually loses, count as far as they explain a shortfall."""
    return replace(tally, rows=tally.rows + round(min(erased, max(expect.count - tally.whole, 0))))


def _against_forecast(baseline: Baseline, counts: list[int], tally: Tally, erased: float) -> Finding:
    """`counts` are the baseline's days', with late rows moved to their own day."""
    if len(counts) < FIRST_DAYS:
        return too_young("volume", baseline.days, FIRST_DAYS)
    values = [to_log(count) for count in counts]
    expect = _young(baseline, values) if len(values) < MODEL_DAYS else _modelled(baseline, values)
    expect = _beside_the_last(baseline, expect) if baseline.contract.of_snapshots else expect
    finding = _compare(baseline, tally := _with_erased(tally, expect, erased), expect)
    if finding.holds and baseline.ordinary and not baseline.same_weekday(baseline.days):
        # Holding it would keep a quiet weekend out of the baseline for ever.
        note = f"No {weekday_name(baseline.day)} has been accepted yet, so this only warns. Check that it is usual."
        return replace(finding, action="warn", words=(f"{_seen(tally, expect)} {note}",))
    return finding


def _beside_the_last(baseline: Baseline, expect: Expectation) -> Expectation:
    """A young table may grow faster than the weekly model follows, but it stays near its last size."""
    last = baseline.days[-1].profile.rows
    hold, warn = (
        replace(bounds, upper=max(bounds.upper, last * (1 + tolerance.rise)))
        for bounds, tolerance in [(expect.hold, HOLD), (expect.warn, WARN)]
    )
    return replace(expect, hold=hold, warn=warn)


def against_later_days(later: Baseline, rows: int) -> Finding | None:
    """A failure if a day that had no baseline is far shorter than all that followed it, its own weekday among them."""
    if len(later.days) < FIRST_DAYS or not (later.ordinary and later.same_weekday(later.days)):
        return None
    counts = [past.profile.rows for past in later.days]
    steps = [after - before for before, after in pairwise(counts)]
    if min(steps) > 0 and counts[0] - rows <= 2 * max(steps):
        # A feed that grows each day starts small.
        return None
    expect = _young(later, list(map(to_log, counts)))
    if rows >= (lower := _whole_numbers(expect.hold)[0]):
        return None
    seen = f"The day has {plural(rows, 'row')}; the {len(later.days)} days after it have about {expect.count:,.0f}"
    advice = f"It may have been cut off. Ask the producer for the day again. If it is whole, run {later.release()}."
    evidence = {"observed": rows, "expected": round(expect.count), "lower": lower}
    return failed("volume", f"{seen}, so at least {lower:,} are expected. {advice}", **evidence)


def _against_fixed_band(baseline: Baseline, band: Band, rows: int, erased: float) -> Finding:
    days = baseline.peers(baseline.current)[-band.window :]
    if not enough(days, needed := min(FIRST_DAYS, band.window)):
        return too_young("volume", days, needed)
    usual = median(past.profile.rows for past in days)
    bounds = Bounds(max(usual * (1 - band.band), 0), usual * (1 + band.band))
    basis = f"from the last {plural(len(days), 'accepted day')}"
    expect = _allowing_for_calendar(baseline, Expectation(usual, bounds, bounds, basis))
    return _compare(baseline, _with_erased(Tally(rows), expect, erased), expect)


class Trend(BaselineCheck[Strict]):
    key, rank, default_action = "trend", 70, "warn"

    @classmethod
    def asked_by(cls, contract: "Contract") -> Iterator[Self]:
        if contract.volume == "auto":
            yield cls(contract, "Volume is not sliding away day by day")

    def judge(self, day: Comparison) -> Finding:
        """A slow leak passes `volume` every day, because the level follows it down. The norms do not."""
        baseline, counts, tally = day.baseline, day.counts, day.tally
        if len(counts) < MODEL_DAYS:
            return too_young("trend", baseline.days, MODEL_DAYS)
        if not baseline.ordinary:
            return skipped("trend", "A holiday or an unscheduled day says nothing about the trend.")
        model = forecast(baseline.days, [to_log(count) for count in counts])
        today = to_log(tally.whole) - model.norm(baseline.day.weekday())
        ratio = exp(median([*model.deviations, today][-TREND_DAYS:]))
        seen = f"The last {TREND_DAYS} days ran at {ratio:.0%} of their weekdays' norms"
        evidence = {"observed": round(ratio, 3), "expected": 1, "lower": TREND_FLOOR}
        # In a feed of a few rows or clumps a day, a quiet week is chance.
        typical = median(counts)
        week = TREND_DAYS * typical / baseline.clumping((model.sigma * typical) ** 2, typical)
        if ratio >= TREND_FLOOR or (1 - ratio) * week < HOLD.poisson_sigmas * sqrt(week):
            return passed("trend", f"{seen}.", **evidence)
        advice = "Ask the producer whether rows are leaking away; if the decline is real, the norms will follow it."
        return warned("trend", f"{seen}; at least {TREND_FLOOR:.0%} is expected. {advice}", **evidence)


def _young(baseline: Baseline, values: list[float]) -> Expectation:
    counts = [to_count(value) for value in rebased(baseline.days, values)]
    factor = 4 if len(counts) < 7 else 2
    bounds = _beyond_chance(Bounds(min(counts) / factor, max(counts) * factor), min(counts), max(counts), HOLD)
    basis = f"from the first {plural(len(counts), 'day')}"
    return _allowing_for_calendar(baseline, Expectation(median(counts), bounds, bounds, basis))


def _modelled(baseline: Baseline, values: list[float]) -> Expectation:
    model, weekday = forecast(baseline.days, values), baseline.day.weekday()
    events_date = baseline.events_date(baseline.day)
    unsure = baseline.follows_gap or precedes_holiday_monday(baseline.contract, events_date)
    stretch = UNSURE_STRETCH if unsure else 1
    count = to_count(model.expected(weekday))
    hold, warn = (_bounds(baseline, model, weekday, tolerance, stretch) for tolerance in (HOLD, WARN))
    basis = f"on a {weekday_name(baseline.day)}"
    if baseline.ordinary and not is_bridge(baseline.contract, events_date):
        return Expectation(count, hold, warn, basis)
    week = [_bounds(baseline, model, other, HOLD, stretch) for other in model.norms]
    widest = Bounds(min(bounds.lower for bounds in week), max(bounds.upper for bounds in week))
    if baseline.ordinary:
        # Many take the day off, so it may be as quiet as the quietest weekday, down to half its usual size.
        quietest = to_count(min(model.norms.values()) + model.level)
        lenient = Bounds(min(max(quietest * (1 - HOLD.drop), count / 2), hold.lower), hold.upper)
        return Expectation(count, lenient, warn, f"{basis}, and this one lies between a holiday and a weekend")
    return _allowing_for_calendar(baseline, Expectation(count, widest, widest, basis))


def _bounds(baseline: Baseline, model: Forecast, weekday: int, tolerance: Tolerance, stretch: float) -> Bounds:
    expected = to_count(model.expected(weekday))
    # Sigma is a typical day's. On a much quieter weekday, counting alone adds more noise than that.
    typical = to_count(median(model.norms.values()))
    clump = baseline.clumping((model.sigma * typical) ** 2, typical)
    quiet = clump * max(1 / (expected + 1) - 1 / (typical + 1), 0)
    band = max(tolerance.sigmas * sqrt(model.sigma**2 + quiet), -log(1 - tolerance.drop)) * stretch
    lower = to_count(model.low(weekday) - band)
    upper = to_count(model.high(weekday) + max(band, log(1 + tolerance.rise)))
    return _beyond_chance(Bounds(lower, upper), expected, expected, tolerance)


def _beyond_chance(bounds: Bounds, low: float, high: float, tolerance: Tolerance) -> Bounds:
    """Widen the bounds of a small feed. The square root of a Poisson count has a sigma of one half."""
    reach = tolerance.poisson_sigmas / 2
    return Bounds(min(bounds.lower, max(sqrt(low) - reach, 0) ** 2), max(bounds.upper, (sqrt(high) + reach) ** 2))


def _allowing_for_calendar(baseline: Baseline, expect: Expectation) -> Expectation:
    if baseline.ordinary:
        return expect
    scheduled = is_scheduled(baseline.contract, baseline.day)
    bounds = Bounds(expect.hold.lower / 2 if scheduled else 0, expect.hold.upper)
    kind = "a holiday" if scheduled else "outside `delivery.weekdays`"
    return Expectation(expect.count, bounds, bounds, f"on an ordinary day, and this is {kind}")


def _compare(baseline: Baseline, tally: Tally, expect: Expectation) -> Finding:
    lower, upper = _whole_numbers(expect.hold)
    # A few late rows that just lift the day over the bound do not make it whole.
    mended = tally.whole >= max(lower, _whole_numbers(expect.warn)[0])
    # Around a holiday a file may rightly carry another date than usual, such as the last working day's.
    short = (tally.own if baseline.ordinary else tally.rows) < lower and not mended
    most = tally.own + tally.surplus
    observed = most if most > upper and not short else tally.whole
    evidence = {"observed": observed, "expected": round(expect.count), "lower": lower, "upper": upper}
    evidence |= {key: rows for key, rows in [("carried", tally.carried), ("received", tally.received)] if rows}
    seen = _seen(tally, expect)
    if short:
        wait = f" Late rows in the next {LATE_DAYS} days' files count for this day."
        advice = f"Ask the producer for the missing rows.{wait if counts_late_rows(baseline.contract) else ''}"
        return failed("volume", f"{seen} {advice} {baseline.if_real}", **evidence, short=True)
    if most > upper:
        advice = "Ask the producer whether rows were sent twice or belong to other days."
        return failed("volume", f"{seen} {advice} {baseline.if_real}", **evidence)
    least, greatest = _whole_numbers(expect.warn)
    if (tally.whole if baseline.ordinary else tally.rows) < least or most > greatest:
        advice = "That is unusual, but not enough to hold the day. Ask the producer if it goes on."
        return warned("volume", f"{seen} {advice}", **evidence)
    return passed("volume", seen, **evidence)


def _whole_numbers(bounds: Bounds) -> tuple[int, int]:
    """Rounded first, so that a count exactly on a bound passes whatever the floating-point error."""
    return ceil(round(bounds.lower, 6)), floor(round(bounds.upper, 6))


def _seen(tally: Tally, expect: Expectation) -> str:
    seen = f"The day has {plural(tally.whole, 'row')}"
    if tally.received:
        seen += f", {tally.received:,} of which came late in later days' files"
    if tally.carried:
        seen += f", besides {tally.carried:,} that belong to earlier days"
        seen += f" ({tally.surplus:,} more than those days lack)" if tally.surplus else ""
    lower, upper = _whole_numbers(expect.hold)
    return f"{seen}; about {expect.count:,.0f} are expected {expect.basis} ({lower:,} to {upper:,})."
