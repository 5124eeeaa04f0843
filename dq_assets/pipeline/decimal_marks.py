"""Holding a day if `1.234` was read as a little over one, and anything else in the feed says that it is a thousand.

Each attempt's `readable` finding records what its files showed. No row changes, so a rebuild needs none of this.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from dq_assets.findings import Finding, failed
from dq_assets.pipeline.history import History
from dq_assets.readers.marks_shown import Shown

HABIT = "decimal_mark"
_SETTING = 'Set `delivery.decimal` to "," if that is a thousand, or to "." if it is a little over one'


def with_decimal_marks(readable: Finding, day: date, shown: Mapping[str, Shown], history: History | None) -> Finding:
    if not shown:
        return readable
    first = {sign: file for file, sign in reversed([*shown.items()])}
    habit = {HABIT: "comma" if "comma" in first else "unsigned"}
    if not readable.holds and (message := _contradiction(first, day, history)):
        readable = failed("readable", message, **readable.evidence)
    return replace(readable, evidence=readable.evidence | habit)


def _contradiction(first: Mapping[Shown, str], day: date, history: History | None) -> str | None:
    """`first` has the day's first file of each kind."""
    unsigned = "numbers such as 1.234, and none that shows the decimal mark"
    if "grouped" in first:
        return (
            f"{first['grouped']} has {unsigned}. They look like thousands, by the whole numbers beside them or by the"
            f" column's scale. {_SETTING}."
        )
    if "unsigned" in first:
        other = first.get("comma") or (history and _day_with("comma", day, history))
        return f"{first['unsigned']} has {unsigned}, but {other} has a decimal comma. {_SETTING}." if other else None
    if history and (other := _day_with("unsigned", day, history)):
        return (
            f"{first['comma']} has a decimal comma, but {other} has {unsigned}, which were published with the point as"
            f" decimal. {_SETTING}, and replay the feed."
        )
    return None


def _day_with(sign: Shown, day: date, history: History) -> str | None:
    """The words for a published day nearby whose files showed that."""
    days = (other for other, theirs in history.habits_near(day, HABIT) if theirs == sign)
    return next((f"the delivery of {other}" for other in days), None)
