"""Dates that a spreadsheet made by mistake, when it opened a file of text or had text typed into it."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

from dq_assets.contract.naming import words
from dq_assets.readers.number_formats import shows_part_of_a_date
from dq_assets.readers.sheets import Sheet
from dq_assets.readers.spelling import MAJORITY
from dq_assets.readers.table import Part
from dq_assets.readers.totals import TextsAt
from dq_assets.readers.typed import SPELLED, TIME, cells_of

# Dates that lie so close together are taken as they are, if they would be far apart with day and month exchanged.
CLOSE, FAR = timedelta(45), timedelta(14)
# Dates up to so long before the delivery are plainly its own.
JUST = timedelta(3)
# Swapping leaves about six dates in ten as text. Below this share, they may as well have been typed in as text.
FEW = 0.1
# Under such a name, 3 April is a likely date in the file of 4 March.
_AHEAD = {"due", "valid", "effective", "expires", "expiry", "expiration", "until", "from", "start", "end", "deadline"}
_AHEAD |= {
    "delivery",
    "ship",
    "eta",
    "maturity",
    "renewal",
    "period",
    "month",
    "planned",
    "scheduled",
    "next",
    "fällig",
}
_WRITTEN = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2((?:19|20)?[0-9]{2})(?:[ T,].*)?")
_ISO = re.compile("(?:19|20)[0-9]{2}-[01][0-9](?![0-9])")
_NO_DATE = re.compile("[-/.0]+")
_CODE = re.compile(r"\S*[0-9]\S*")
_THREE_NUMBERS = re.compile(r"[0-9]{1,3}([-/])[0-9]{1,3}\1[0-9]{1,3}")


def check_dates(part: Part, sheet: Sheet, places: list[int | None], texts_at: TextsAt) -> str | None:
    """Set aside the rows whose code became a date. Gives the reason to hold the day, if dates were turned about.

    `places` has the sheet's column, from 0, for each of the contract's.
    """
    free_text, hold, reasons = part.contract.free_text, None, dict[int, str]()
    names = {at: name for at, (name, c) in enumerate(part.contract.columns.items()) if c.temporal or at in free_text}
    rows = f"{part.table} WHERE {part.rows} AND _malformed IS NULL"
    dates = [at for at in names if part.contract.columns[names[at]].temporal]
    # `clock` looks after an `event_time`.
    only_date = dates[0] if len(dates) == 1 and not part.contract.event_time else None
    only_date = None if only_date is None or words(names[only_date]) & _AHEAD else only_date
    for at, cells in cells_of(part.connection, f"(FROM {rows})", [*names]).items() if names else ():
        if not (cells.has(TIME) and (cells.has(SPELLED) or at == only_date)):
            continue
        of_kind = f"FROM {rows} AND _typed[{at + 1}] = ?"
        typed = dict(part.connection.execute(f"SELECT _line, left(c{at}, 10)::DATE {of_kind}", [TIME]).fetchall())
        counted = f"SELECT left(trim(c{at}), 40), count(*) {of_kind} AND trim(c{at}) <> '' GROUP BY 1"
        texts = Counter(dict(part.connection.execute(counted, [SPELLED]).fetchall()))
        for null in part.contract.nulls_of(part.contract.columns[names[at]]):
            del texts[null]
        if at in free_text and (lines := _were_codes(sheet, places[at], typed, texts)):
            reasons |= dict.fromkeys(lines, _was_a_code(names[at]))
        elif _are_swapped([*typed.values()], texts, part.day):
            hold = hold or _swapped(names[at], "those up to the 12th are stored as dates, and the later ones as text")
        elif at == only_date and part.day and _fit_only_swapped([*typed.values()], part.day):
            hold = hold or _swapped(names[at], "only the other way round are they the dates of the delivery")
    if reasons:
        part.set_malformed(reasons, texts_at(reasons))
    return hold


def _swapped(column: str, sign: str) -> str:
    return (
        f"has dates in `{column}` whose day and month seem to be swapped: {sign}. A spreadsheet does that when it opens"
        " dates written in another country's order, and no `format` can undo it. Ask for the file as it was exported,"
        " or with its dates as 2026-09-30. If they are right, release the day."
    )


def _was_a_code(column: str) -> str:
    return (
        f"`{column}` has a date among text, as when a spreadsheet turns the code 1-2 into 2-Jan. Ask for the file with"
        " this column written as text. If such dates are meant, give the column a `pattern` or `allowed`."
    )


def _are_swapped(typed: list[date], texts: Counter[str], delivered: date | None) -> bool:
    """Whether the dates that fit both orders are typed, and the others are text. A few may have been mended by hand."""
    either = [day for day in typed if day.day <= 12]
    if len(either) < MAJORITY * len(typed) or all(day.day == day.month for day in either):
        return False
    readings = {text: found for text in texts if (found := _readings(text))}
    refused = {text: found[0] for text, found in readings.items() if len(found) == 1}
    left = sum(map(texts.__getitem__, refused))
    if not refused or left < MAJORITY * sum(map(texts.__getitem__, readings)):
        return False
    back, written = Counter(date(day.year, day.day, day.month) for day in either), {*refused.values()}
    if delivered and _lead_up_to(delivered, back, CLOSE) and not _lead_up_to(delivered, Counter(either), JUST):
        return True
    # Monthly dates are what the first days of one month become, and also what many columns rightly have.
    monthly = len({day.day for day in either}) == 1 and (len(back) > 2 or len(either) > left)
    few = left < FEW * (left + len(either))
    if (few or monthly) and not _lie_beside(back, written, FAR if few else CLOSE):
        return False
    stored, turned = [*either, *written], [*back, *written]
    span = max(stored) - min(stored)
    return span > CLOSE or max(turned) - min(turned) <= span + FAR


def _fit_only_swapped(typed: list[date], delivered: date) -> bool:
    """Early in a month, a day's file has no date that a spreadsheet would leave as text."""
    if not typed or any(day.day > 12 for day in typed):
        return False
    back = Counter(date(day.year, day.day, day.month) for day in typed)
    return _lead_up_to(delivered, back, JUST) and not _lead_up_to(delivered, Counter(typed), FAR)


def _lead_up_to(delivered: date, days: Counter[date], reach: timedelta) -> bool:
    """Whether nearly all of `days` are at most `reach` before the delivery's day, or on the day after it."""
    near = sum(count for day, count in days.items() if -1 <= (delivered - day).days <= reach.days)
    return near >= MAJORITY * days.total()


def _lie_beside(days: Counter[date], others: set[date], reach: timedelta) -> bool:
    """Whether nearly all of `days` are within `reach` of one of `others`."""
    near = {other + timedelta(step) for other in others for step in range(-reach.days, reach.days + 1)}
    return sum(count for day, count in days.items() if day in near) >= MAJORITY * days.total()


def _readings(text: str) -> list[date]:
    """With the day first and with the month first, as far as those are dates."""
    found = []
    if written := _WRITTEN.fullmatch(text):
        first, second, year = int(written[1]), int(written[3]), int(written[4])
        year += 0 if year > 99 else 2000 if year < 69 else 1900
        for month, day in ((second, first), (first, second)):
            with suppress(ValueError):
                found.append(date(year, month, day))
    return found


def _were_codes(sheet: Sheet, place: int | None, typed: dict[int, date], texts: Counter[str]) -> list[int]:
    """The lines of the dates that were codes. A column of dates with a few words such as `open` has none.

    Of two parts, as in 1-2 or SEPT2, a spreadsheet makes a date that it shows without its year or its day. Of
    three, as in 10-11-12, it makes a whole date, which only the other codes of that shape give away.
    """
    others = [text for text in texts if not (_readings(text) or _ISO.match(text) or _NO_DATE.fullmatch(text))]
    if sum(texts[text] for text in others if _THREE_NUMBERS.fullmatch(text)) >= len(typed):
        return [*typed]
    if sum(map(texts.__getitem__, others)) <= len(typed) and not any(map(_CODE.fullmatch, others)):
        return []
    partial = {style: code for style, code in sheet.book.codes.items() if shows_part_of_a_date(code)}
    amendments = replace(sheet.book, formats=partial).amendments(sheet.cells.name) if partial else ()
    return [number + 1 for number, found in amendments if place in found and number + 1 in typed]
