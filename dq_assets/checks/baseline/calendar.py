"""Which days are not ordinary: holidays, the turn of the year, and days outside `delivery.weekdays`."""

from datetime import date, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING

from dq_assets import holiday_entries
from dq_assets.strict import WEEKDAYS

if TYPE_CHECKING:
    from dq_assets.contract import Contract


MONDAY, FRIDAY, SUNDAY = 0, 4, 6


def may_be_absent(contract: "Contract", day: date) -> bool:
    """Whether it is no fault if nothing is delivered. The days between Christmas and New Year are still due."""
    return not is_scheduled(contract, day) or day in _holidays(tuple(contract.holidays), day.year)


def is_scheduled(contract: "Contract", day: date) -> bool:
    return WEEKDAYS[day.weekday()] in contract.delivery.weekdays


def is_holiday(contract: "Contract", day: date) -> bool:
    """Whether traffic on that date is not expected to follow its weekday."""
    if not contract.holidays:
        return False
    turn_of_year = (day.month, day.day) >= (12, 24) or (day.month, day.day) <= (1, 2)
    return turn_of_year or day in _holidays(tuple(contract.holidays), day.year)


def is_bridge(contract: "Contract", day: date) -> bool:
    """Whether it is the one working day between a holiday and a weekend, as the Friday after Thanksgiving is."""
    towards_holiday = {MONDAY: 1, FRIDAY: -1}.get(day.weekday())
    return towards_holiday is not None and is_holiday(contract, day + timedelta(towards_holiday))


def precedes_holiday_monday(contract: "Contract", day: date) -> bool:
    return day.weekday() == SUNDAY and is_holiday(contract, day + timedelta(1))


def weekday_name(day: date) -> str:
    """In English whatever the locale, as the rest of a message is."""
    return WEEKDAYS[day.weekday()].capitalize()


@lru_cache(maxsize=256)
def _holidays(entries: tuple[str, ...], year: int) -> frozenset[date]:
    return frozenset(day for entry in entries for day in holiday_entries.days_of(entry, year))
