"""SQL that takes a written date and time apart, and puts it together as ISO 8601."""

from typing import Literal

from dq_assets.engines import sql
from dq_assets.readers.spelling import bind, matches

# The order of day, month and year in a date of numbers alone.
Order = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[Order, ...] = ("dmy", "mdy", "ymd")

MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_WEEKDAY = r"(?:(?:MON|TUES?|WED(?:NES)?|THU(?:RS?)?|FRI|SAT(?:UR)?|SUN)(?:DAY)?\.?,? )?"
_PIECE = r"([0-9]{1,4}|[A-Z]{3,9})(?:ST|ND|RD|TH)?"
_BETWEEN = r"([-/. ]|[.,] )"
_TIME = r"(?:(?:T|,? | AT )([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]+))?)?)? ?(?:([AP])\.?M\.?)?"
_ZONE = r" ?(Z|UTC?|GMT)? ?(?:([+-])([0-9]{1,2}?):?([0-5][0-9])?(?: UTC|\[[A-Z/_]+\])?)?)?"
PATTERN = f"^{_WEEKDAY}{_PIECE}{_BETWEEN}{_PIECE}{_BETWEEN}([0-9]{{1,4}}){_TIME}{_ZONE}$"
GROUPS = [
    "a",
    "gap",
    "b",
    "gap2",
    "c",
    "hour",
    "minute",
    "second",
    "fraction",
    "half",
    "utc",
    "sign",
    "hours",
    "minutes",
]

# Other spellings, and how each is rewritten to fit `PATTERN`.
REWRITES = {
    r"[\s\x{a0}\x{202f}]+": " ",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[T ]?(\d\d)(\d\d)(\d\d)([.,]\d+)?(\D.*)?$": r"\1-\2-\3 \4:\5:\6\7\8",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)([T ]\d\d:.*)?$": r"\1-\2-\3\4",
    r"^(\d\d?)([A-Z]{3})(\d{4})(?:[: ](.*))?$": r"\1 \2 \3 \4",
}


def parts(text: str) -> str:
    """A struct of `GROUPS`, all empty if the text is no date."""
    text = f"upper({text})"
    for pattern, replacement in REWRITES.items():
        text = f"regexp_replace({text}, {sql.text(pattern)}, {sql.text(replacement)}, 'g')"
    return f"regexp_extract(rtrim({text}), {sql.text(PATTERN)}, [{sql.texts(GROUPS)}])"


# What follows is SQL over that struct, as `p`.

# Three numbers that do not start with a year of four digits.
NUMERIC = matches("p.a || ' ' || p.b", "[0-9]{1,2} [0-9]{1,2}")
SHORT_YEAR = f"length(p.c) <> 4 AND NOT {matches('p.a', '[0-9]{4}')}"


def numeric_date(order: Order) -> str:
    """The date under that order, or NULL. A short year that comes first with dots needs a `format`."""
    day, month, year = (f"p.{'abc'[order.index(letter)]}" for letter in "dmy")
    date = _date(year, month, day)
    return f"CASE WHEN p.gap NOT LIKE '.%' THEN {date} END" if order == "ymd" else date


def short_date(year_first: bool) -> str:
    """A date such as 26.12.21 or 26-Dec-21, with the year or the day first. NULL for any other."""
    year, day = ("p.a", "p.c") if year_first else ("p.c", "p.a")
    month = f"coalesce({_month('p.b')}, p.b)"
    return f"CASE WHEN length({year}) = 2 THEN {_date(year, month, day)} END"


def date(order: Order | None) -> str:
    """Without an order, a date of numbers is read only if every order that fits gives the same day."""
    if order:
        numeric = numeric_date(order)
    else:
        readings = f"list_distinct([{', '.join(map(numeric_date, ORDERS))}])"
        numeric = bind("readings", readings, "CASE WHEN len(readings) = 1 THEN readings[1] END")
    named_or_not = f"coalesce({_month('p.b')}, p.b)"
    return (
        f"CASE WHEN {NUMERIC} THEN {numeric}"
        f" WHEN p.a >= 'A' THEN {_date('p.c', _month('p.a'), 'p.b')}"
        f" WHEN length(p.a) = 4 THEN {_date('p.a', named_or_not, 'p.c')}"
        f" ELSE {_date('p.c', _month('p.b'), 'p.a')} END"
    )


def clock() -> str:
    """`22:00:00.0`; midnight if no time is written, and NULL if it is no time of day."""
    hour = "TRY_CAST(p.hour AS INTEGER)"
    of_day = (
        f"CASE WHEN p.hour = '' THEN 0 WHEN p.half = '' THEN CASE WHEN p.minute <> '' THEN {hour} END"
        f" WHEN {hour} BETWEEN 1 AND 12 THEN {hour} % 12 + CASE p.half WHEN 'P' THEN 12 ELSE 0 END END"
    )
    seconds = "lpad(p.second, 2, '0') || '.' || rpad(p.fraction, 6, '0')"
    return f"({of_day}) || ':' || lpad(p.minute, 2, '0') || ':' || {seconds}"


def offset() -> str:
    """`+05:30`; empty if none is written, and NULL if no place has it."""
    written = "p.sign || lpad(p.hours, 2, '0') || ':' || lpad(p.minutes, 2, '0')"
    return (
        f"CASE WHEN p.sign <> '' THEN CASE WHEN TRY_CAST(p.hours AS INTEGER) <= 15 THEN {written} END"
        " WHEN p.utc <> '' THEN '+00:00' ELSE '' END"
    )


def _month(word: str) -> str:
    """The number of a month's name, or of its first three letters or more."""
    starts = " ".join(f"WHEN starts_with('{name}', {word}) THEN '{n}'" for n, name in enumerate(MONTHS.split(), 1))
    return f"CASE {starts} END"


def _date(year: str, month: str, day: str) -> str:
    """A year of two digits is between 1969 and 2068, as in POSIX, until `Calendar.century` places it."""
    century = f"CASE length({year}) WHEN 4 THEN '' WHEN 2 THEN CASE WHEN {year} < '69' THEN '20' ELSE '19' END END"
    iso = f"{century} || nullif({year}, '0000') || '-' || {month} || '-' || {day}"
    return f"CASE WHEN length({day}) <= 2 THEN TRY_CAST({iso} AS DATE) END"
