"""Dates and times. One without an offset is in the connection's time zone, which is the contract's."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date

from dq_assets.contract.model import Column
from dq_assets.engines import sql
from dq_assets.engines.duck import Connection
from dq_assets.readers.casts import written_dates as written
from dq_assets.readers.casts.calendar import Calendar
from dq_assets.readers.casts.written_dates import ORDERS, Order
from dq_assets.readers.spelling import MAJORITY, bind, by_file, matches

_DAY = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
_OFFSET = "(?:Z|[+-](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?)?"
_TIME = rf"[0-2][0-9]:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{{1,9}})?{_OFFSET})?"
CANONICAL = {"date": _DAY, "datetime": f"{_DAY}(?:[T ]{_TIME})?"}
# Found in a canonical time that has its offset.
ZONED = ".*:.*[Z+-]"

CENTURY_ADVICE = (
    "A two-digit year would fall more than a year after the day, so its century is in doubt:"
    " set the column's `years_from` to the earliest year that it can mean, such as 1930."
)
REPEATED_ADVICE = (
    "The clocks went back, so that local time came twice. Ask for times with their offset,"
    " or set `delivery.repeated_hour` to first or second."
)
SKIPPED_ADVICE = (
    "The clocks went forward, so that local time never came. Check that `delivery.timezone` is the zone"
    " that the file is written in, or ask for times with their offset."
)
OTHER_CAUSES = " A two-digit year may need `years_from`, and an hour that came twice `delivery.repeated_hour`."

CLOSE_DAYS = 3
# Read with its year first, a date such as 26.12.21 is years away from the other reading, so weeks count as close.
NEAR_DAYS = 45
# Each of these is the name of several zones, and DuckDB would choose one: BST is Bangladesh's there, not Britain's.
SHARED_ZONES = r"(?i)\b(?:ACT|ART|AST|BST|CST|ECT|IST|NST|SST)\b"
# How many digits of a second each unit counts.
EPOCHS = {"epoch": 0, "epoch_ms": 3, "epoch_us": 6, "epoch_ns": 9}
# Its numbers from 2001 to 2096, which no other unit puts anywhere near today.
RECENT = {unit: rf"[1-3][0-9]{{{9 + digits}}}(?:\.[0-9]+)?" for unit, digits in EPOCHS.items()}
# Times without their separators, which have as many digits as `epoch`.
COMPACT = ["%Y%m%d%H", "%y%m%d%H%M"]


@dataclass(frozen=True)
class Habit:
    """How one file writes one column."""

    order: Order | None = None
    epoch: str | None = None
    # It has dates of numbers alone, and nothing shows their order.
    ambiguous: bool = False
    # It has bare numbers of no known unit.
    numbers: bool = False
    # Its dates with short years are near the delivery only if the year comes first, against the custom.
    year_first: bool = False


def settle(tallies: dict[int, dict[str, Counter[str]]]) -> dict[int, dict[str, Habit]]:
    """Each column's habit in each file. A column that does not show its order takes that of the file's others."""
    whole_files: dict[str, Counter[str]] = {}
    for files in tallies.values():
        for file, counts in files.items():
            whole_files.setdefault(file, Counter()).update(counts)
    return {
        position: {file: _habit(counts, whole_files[file]) for file, counts in files.items()}
        for position, files in tallies.items()
    }


def tally(
    connection: Connection, table: str, text: str, day: date | None, canonical: dict[str, int]
) -> dict[str, Counter[str]]:
    """For each file, how many values there are of each kind. `dmy mdy` are those that fit both orders.

    `early` marks those that are near the day only with their year first. `canonical` says how many such values
    each file has apart from those in `table`.
    """
    fits = ", ".join(f"CASE WHEN {written.numeric_date(order)} IS NOT NULL THEN '{order}' END" for order in ORDERS)
    dots = "'dots'"
    if day:
        # With dots the day comes first by custom, unless only the other order gives a date close to the delivery's.
        dmy, mdy = (f"abs({written.numeric_date(order)} - DATE '{day}') <= {CLOSE_DAYS}" for order in ORDERS[:2])
        dots = f"CASE WHEN {mdy} AND NOT ({dmy}) THEN 'dots close' ELSE 'dots' END"
    orders = f"CASE WHEN {written.NUMERIC} THEN concat_ws(' ', {fits}, CASE WHEN p.gap LIKE '.%' THEN {dots} END) END"
    if day:
        ymd, dmy = (f"abs({written.short_date(first)} - DATE '{day}') <= {NEAR_DAYS}" for first in (True, False))
        orders = f"nullif(concat_ws(' ', {orders}, CASE WHEN {ymd} AND ({dmy}) IS NOT true THEN 'early' END), '')"
    # Without a day, any recent one tells 2026 from 2034.
    stamp = is_compact("text", f"DATE '{day or date(2020, 1, 1)}'")
    units = " ".join(
        f"WHEN {matches('text', pattern)} THEN CASE WHEN {stamp} THEN 'number' ELSE '{unit}' END"
        for unit, pattern in RECENT.items()
    )
    kind = (
        f"CASE WHEN {matches('text', '-?[0-9]+(?:[.][0-9]+)?')} THEN CASE {units} ELSE 'number' END"
        f" WHEN NOT regexp_matches(text, '^[0-9]{{4}}') THEN {bind('p', written.parts('text'), orders)} END"
    )
    # A date's time has no bearing on its order, and without it a file has few distinct values.
    shortened = (
        f"CASE WHEN {matches('text', '[0-9/.-]+ [0-9:]+(?: [AP]M)?')} THEN split_part(text, ' ', 1) ELSE text END"
    )
    values = "SELECT _file, CASE WHEN text LIKE '____-__-%' THEN 'iso' ELSE text END AS text"
    values += f" FROM (SELECT _file, {text} AS text FROM {table})"
    distinct = f"SELECT _file, {shortened} AS text, count(*) AS n FROM ({values}) WHERE text IS NOT NULL GROUP BY 1, 2"
    files = {file: Counter(other=count) for file, count in canonical.items() if count}
    for file, found, count in connection.execute(
        f"SELECT _file, {kind}, sum(n) FROM ({distinct}) GROUP BY 1, 2"
    ).fetchall():
        files.setdefault(file, Counter())[found or "other"] += count
    return files


def is_compact(text: str, day: str) -> str:
    """A condition for a number of `RECENT` that is nearer the `day` as a stamp such as 2026122109 than as an epoch."""
    counted = f"abs(DATE '1970-01-01' + (TRY_CAST(left({text}, 10) AS BIGINT) // 86400)::INTEGER - {day})"
    nearer = (f"abs(try_strptime(left({text}, 10), '{form}')::DATE - {day}) < {counted}" for form in COMPACT)
    return f"({' OR '.join(nearer)})"


def _habit(own: Counter[str], whole_file: Counter[str]) -> Habit:
    epoch = next((unit for unit in EPOCHS if own[unit] and own[unit] >= MAJORITY * sum(own[u] for u in EPOCHS)), None)
    # One number among written dates is a stray value, not a habit.
    if epoch and own[epoch] < own.total() / 2:
        epoch = None
    order = _order(own) or _order(whole_file)
    dates = _dates(own)
    customary = "mdy dots" not in dates and 2 * dates.get("dmy mdy dots close", 0) <= sum(dates.values())
    if order is None and dates and all("dots" in kind for kind in dates) and customary:
        order = "dmy"
    unread = sum(own[kind] for kind in ("number", *EPOCHS) if kind != epoch)
    year_first = order != "ymd" and 2 * sum(n for kind, n in own.items() if kind.endswith("early")) > own.total()
    return Habit(order, epoch, ambiguous=bool(dates) and order is None, numbers=bool(unread), year_first=year_first)


def _dates(counts: Counter[str]) -> dict[str, int]:
    return {kind: count for kind, count in counts.items() if kind[:3] in ORDERS}


def _order(counts: Counter[str]) -> Order | None:
    """The order that all dates fit, or that leaves out far fewer than any other would."""
    misfits = {order: sum(n for kind, n in _dates(counts).items() if order not in kind) for order in ORDERS}
    best, second, _ = sorted(ORDERS, key=misfits.__getitem__)
    return best if misfits[second] and misfits[second] >= MAJORITY * (misfits[best] + misfits[second]) else None


def iso(text: str, column: Column, calendar: Calendar) -> str:
    """A text that is known to be in ISO 8601."""
    direct = f"TRY_CAST({text} AS {column.sql_type})"
    if not calendar.changes:
        return direct
    local = calendar.instant(f"TRY_CAST({text} AS TIMESTAMP)", text)
    return f"CASE WHEN regexp_matches({text}, '{ZONED}') THEN {direct} ELSE {local} END"


def typed(text: str, column: Column, calendar: Calendar) -> str:
    """A date or time that its file had typed. An instant is a date if it is midnight in the contract's zone or UTC."""
    read = iso(text, column, calendar)
    if column.kind == "date":
        written = f"TRY_CAST(regexp_replace({text}, '(:.*)[+-].*', '\\1') AS TIMESTAMP)"
        instant = f"CASE WHEN regexp_matches({text}, ':.*[+-]') THEN TRY_CAST({text} AS TIMESTAMPTZ) END"
        walls = f"[{written}, ({instant})::TIMESTAMP, timezone('UTC', {instant})]"
        read = f"list_filter({walls}, lambda wall: wall = date_trunc('day', wall))[1]::DATE"
    return f"CASE WHEN {matches(text, '[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9].*)?')} THEN {read} END"


def value(habits: dict[str, Habit], text: str, column: Column, calendar: Calendar) -> str:
    by_habit = {habit: _read(habit, text, column, calendar) for habit in {Habit(), *habits.values()}}
    return by_file({file: by_habit[habit] for file, habit in habits.items()}, by_habit[Habit()])


def _read(habit: Habit, text: str, column: Column, calendar: Calendar) -> str:
    short = "NULL" if habit.year_first else calendar.century("dated")
    placed = f"CASE WHEN {written.SHORT_YEAR} THEN ({short})::DATE ELSE dated END"
    day = bind("dated", written.date(habit.order), placed)
    if column.kind == "date":
        # Spreadsheets and pandas write a date as its midnight. Any other time would be lost.
        read = f"CASE WHEN {written.clock()} = '0:00:00.000000' THEN {day} END"
    else:
        whole = f"({day})::VARCHAR || ' ' || {written.clock()} || {written.offset()}"
        local = calendar.instant("TRY_CAST(whole AS TIMESTAMP)", text)
        by_zone = f"CASE WHEN p.sign || p.utc = '' THEN {local} ELSE TRY_CAST(whole AS TIMESTAMPTZ) END"
        read = bind("whole", whole, by_zone)
    spelled = bind("p", written.parts(text), f"CASE WHEN p.a <> '' THEN {read} END")
    if habit.epoch is None:
        return spelled
    counted = _epoch(text, habit.epoch)
    if column.kind == "date":
        counted = bind("t", counted, f"CASE WHEN t = date_trunc('day', t) THEN t::DATE ELSE {_utc_date('t')} END")
    return f"CASE WHEN {matches(text, RECENT[habit.epoch])} THEN {counted} ELSE {spelled} END"


def _utc_date(instant: str) -> str:
    """The date whose midnight in UTC the instant is, as pandas and JavaScript count a date. Otherwise NULL."""
    return f"CASE WHEN epoch_us({instant}) % 86400000000 = 0 THEN timezone('UTC', {instant})::DATE END"


def formatted(text: str, column: Column, calendar: Calendar) -> str:
    """The first of the column's formats that fits decides. ISO 8601 is read where none does."""
    canonical = CANONICAL[column.kind] + ("(?:[T ]00:00:00)?" if column.kind == "date" else "")
    read = f"CASE WHEN {matches(text, canonical)} THEN {iso(text, column, calendar)} END"
    for form in reversed(column.format):
        parsed, placed = _in_format(text, form, column.kind), "parsed"
        zoned = form.startswith("epoch") or re.search("%[zZ]", form)
        if "%y" in form and zoned:
            placed = f"""timezone('UTC', {calendar.century("timezone('UTC', parsed)")})"""
        elif "%y" in form:
            placed = calendar.century(placed)
        elif form.startswith("epoch") and column.kind == "date":
            placed = f"coalesce({_utc_date('parsed')}, parsed::DATE)"
        if not zoned and column.kind == "datetime":
            placed = calendar.instant(placed, text)
        fitting = f"CASE WHEN parsed IS NOT NULL THEN ({placed})::{column.sql_type} ELSE {read} END"
        read = bind("parsed", parsed, fitting)
    return read


def _in_format(text: str, form: str, kind: str) -> str:
    """An instant if the format has a zone or counts from 1970, and otherwise a timestamp."""
    if form == "epoch_s":
        form = "epoch"
    if form in EPOCHS:
        return _epoch(text, form)
    if form == "excel":
        # Days since the end of 1899. Those before March 1900 count a leap day that never was.
        days = f"CASE WHEN {matches(text, '[0-9]{2,6}(?:[.][0-9]+)?')} THEN TRY_CAST({text} AS DOUBLE) END"
        moment = "TIMESTAMP '1899-12-30' + to_milliseconds(round(days * 86400000)::BIGINT)"
        return bind("days", days, f"CASE WHEN days >= 61 THEN {moment} END")
    if _lacks_its_year(form):
        return "NULL::TIMESTAMP"
    parsed = f"try_strptime({text}, {sql.text(form)})"
    if "%Z" in form:
        parsed = f"CASE WHEN NOT regexp_matches({text}, {sql.text(SHARED_ZONES)}) THEN {parsed} END"
    end_of_day = _end_of_day(form)
    if kind == "datetime" and end_of_day:
        midnight = f"try_strptime({text}, {sql.text(end_of_day)}) + INTERVAL 24 HOURS"
        parsed = f"coalesce({parsed}, {bind('t', midnight, 'CASE WHEN microsecond(t) = 0 THEN t END')})"
    # `%Y` would put `3/8/20` in the year 20, and any format reads the words `epoch` and `infinity`.
    parsed = f"CASE WHEN regexp_matches({text}, '[0-9]') THEN {parsed} END"
    return bind("t", parsed, "CASE WHEN year(t) BETWEEN 1000 AND 9999 THEN t END")


def _lacks_its_year(form: str) -> bool:
    """strptime would put such a date in 1900."""
    codes = {code[-1] for code in re.findall("%-?.", form)}
    return bool(codes & set("dmbBj")) and not codes & set("yYGcx")


def _end_of_day(form: str) -> str | None:
    """The format with 24:00:00 in the place of its time, which strptime does not read. None if it has no such hour."""
    fixed = {"%H": "24", "%-H": "24", "%M": "00", "%-M": "00", "%S": "00", "%-S": "00"}
    fixed |= dict.fromkeys(["%T", "%X"], "24:00:00")
    if not any(fixed.get(code, "").startswith("24") for code in re.findall("%-?.", form)):
        return None
    return re.sub("%-?.", lambda code: fixed.get(code[0], code[0]), form)


def _epoch(text: str, unit: str) -> str:
    """Up to the year 5138, so that a finer unit's number fails rather than land 50,000 years on.

    A coarser unit's number would land in the first weeks of 1970. It fails unless it is a whole quarter of an hour
    there, as a date of birth is.
    """
    digits = EPOCHS[unit]
    number = matches(text, rf"-?[0-9]{{1,{11 + digits}}}(?:\.[0-9]{{1,9}})?")
    if coarser := "|".join(RECENT[other] for other, fewer in EPOCHS.items() if fewer < digits):
        whole = f"TRY_CAST({text} AS BIGINT) % {900 * 10**digits} = 0"
        number += f" AND (NOT {matches(text, coarser)} OR {whole})"
    micros = f"floor(TRY_CAST({text} AS DECIMAL(30, 9)) * {10 ** (6 - digits)})"
    since_year_1000 = "CASE WHEN micros >= -30610224000000000 THEN make_timestamptz(micros) END"
    return bind("micros", f"CASE WHEN {number} THEN TRY_CAST({micros} AS BIGINT) END", since_year_1000)


def advice(habits: dict[str, Habit], column: Column) -> str:
    time = " %H:%M" if column.kind == "datetime" else ""
    if any(habit.year_first and not habit.ambiguous for habit in habits.values()):
        return (
            "The dates are near the delivery only if their year comes first:"
            f' set the column\'s `format`, such as "%y.%m.%d{time}" or "%d.%m.%y{time}". A month\'s name is %b.'
        )
    if any(habit.ambiguous for habit in habits.values()):
        return (
            "The file does not show whether the day or the month comes first:"
            f' set the column\'s `format`, such as "%d/%m/%Y{time}" or "%m/%d/%Y{time}".'
        )
    if any(habit.numbers for habit in habits.values()):
        return (
            "Bare numbers need the column's `format`: epoch, epoch_ms, epoch_us or epoch_ns for time since 1970,"
            " excel for a spreadsheet's count of days, or one such as %Y%m%d%H for a stamp like 2026122109."
        )
    return f"If they are real {column.kind}s in another spelling, give it as the column's `format`."


def format_advice(column: Column, unread: list[str]) -> str:
    if any(map(_lacks_its_year, column.format)):
        return "The column's `format` has no year. Ask for dates with their year, or make the column a string."
    if any("%Z" in form for form in column.format) and any(re.search(SHARED_ZONES, text) for text in unread):
        return (
            "Several zones have that name. Write it as it stands in the column's `format`, in place of %Z,"
            " and name the zone in `delivery.timezone`."
        )
    return f"The column's `format` is {' or '.join(f'`{form}`' for form in column.format)}; it may list several."
