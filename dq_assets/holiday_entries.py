"""What one entry of a contract's `holidays` means."""

from calendar import isleap
from datetime import date


def days_of(entry: str, year: int) -> set[date]:
    """The days that an entry names in a year. Raises ValueError if it names no date and no known calendar.

    An entry is a date, a month and day for every year, or a country with or without a region, such as `DE-BY`.
    """
    if entry[:1].isdigit():
        if len(entry) > len("12-25"):
            return {day} if (day := date.fromisoformat(entry)).year == year else set()
        yearly = date.fromisoformat(f"2024-{entry}")
        return {yearly.replace(year=year)} if isleap(year) or (yearly.month, yearly.day) != (2, 29) else set()
    # Slow to import, and most contracts name no calendar.
    import holidays

    country, _, region = entry.partition("-")
    try:
        calendar = holidays.country_holidays(country.upper())
        # Most regions have a code in capitals, but some have a name, as Augsburg has.
        known = {name.casefold(): name for name in [*calendar.subdivisions, *calendar.subdivisions_aliases]}
        subdivision = known.get(region.casefold(), region.upper() or None)
        return set(holidays.country_holidays(country.upper(), subdiv=subdivision, years=year))
    except NotImplementedError:
        raise ValueError(entry) from None
