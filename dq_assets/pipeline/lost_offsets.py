"""Holding a day whose times have no offset, if those of the feed's other days have one.

Each attempt's `readable` finding records what its files showed. No row changes, so a rebuild needs none of this.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date

from dq_assets.findings import Finding, failed
from dq_assets.pipeline.history import History
from dq_assets.readers.offsets_shown import ASSUMED_ZONE, NO_OFFSET, UTC_OFFSET

HABIT = "offsets"


def with_offsets(readable: Finding, day: date, shown: Mapping[str, str], history: History | None) -> Finding:
    if not (shown and history):
        return readable
    if not readable.holds and (message := next(_changes(day, shown, history), None)):
        readable = failed("readable", message, **readable.evidence)
    return replace(readable, evidence=readable.evidence | {HABIT: {history.contract.delivery.timezone: dict(shown)}})


def _changes(day: date, shown: Mapping[str, str], history: History) -> Iterator[str]:
    """One published day nearby that is like this one settles it, so a lasting change needs one release."""
    unsettled, others = dict(shown), dict[str, tuple[date, str]]()
    zone = history.contract.delivery.timezone
    for other, by_zone in history.habits_near(day, HABIT):
        # A person who has set another zone since has answered the question.
        habits = by_zone.get(zone, {})
        for name in unsettled.keys() & habits.keys():
            others.setdefault(name, (other, habits[name]))
            if (habits[name] == NO_OFFSET) == (shown[name] == NO_OFFSET):
                del unsettled[name]
        if not unsettled:
            return
    for name in (name for name in unsettled if name in others):
        other, theirs = others[name]
        if theirs != NO_OFFSET:
            yield (
                f"{name} has times without an offset, which would be read as {zone}, but on {other} its times had"
                f" {theirs}. Set `delivery.timezone` to the zone that they are in. If that is {zone}, release the day."
            )
        # The days before were read as a person meant who chose the zone, or as a `Z` now confirms.
        elif other > day or (zone == ASSUMED_ZONE and shown[name] != UTC_OFFSET):
            yield (
                f"{name} has the offset {shown[name]}, but on {other} it had times without one, which were published as"
                f" {zone}. Set `delivery.timezone` to the zone that those were in, and replay the feed. If that was"
                f" {zone}, release the day."
            )
