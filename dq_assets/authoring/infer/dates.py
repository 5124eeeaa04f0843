"""Formats for dates such as 03/04/2026, so that a file which does not show their order is still read rightly."""

import re
from datetime import date
from math import inf
from typing import NamedTuple

from dq_assets.engines import duck, sql
from dq_assets.readers.casts.times import COMPACT, NEAR_DAYS, is_compact

_NUMERIC = r"([0-9]{1,2})([-/.])([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})((?:[ T,].*)?)"
_CLOCK = re.compile(r"([ T,]+)9+:9+(:9+)?(\.9+)?( ?[AP]M)?( ?(?:Z|[+-]9+:?9*))?|", re.IGNORECASE)
_FIRST = {"dmy": "the day", "mdy": "the month", "ymd": "the year"}
_GUESS = "no sample shows which comes first, and {} is a guess: check `format`"
_NAMED = r"[0-9]{2}[-/. ][A-Za-z]{3}[-/. ][0-9]{2}"
_DATED = "FROM probe LEFT JOIN days USING (_file)"


class _Reading(NamedTuple):
    """The dates under one order of day, month and year."""

    # In days: from the files' days on average or, where those are unknown, from the first date to the last.
    distance: float
    order: str
    formats: list[str]
    furthest: int | None
    # Whether they are the first days of several months.
    monthly: bool


def date_formats(connection: duck.Connection) -> tuple[list[str], str]:
    """For `c0` of the table `probe`: its formats, and a doubt if the order is a guess. No formats if it needs none."""
    if named := _named_with_the_year_first(connection):
        return [named], ""
    written = f"{_DATED} WHERE regexp_full_match(c0, '{_NUMERIC}')"
    outlines = connection.execute(f"SELECT DISTINCT regexp_replace(c0, '[0-9]', '9', 'g') {written}").fetchall()
    fitting = []
    for order in _FIRST:
        spellings = {_format(outline, order) for (outline,) in outlines}
        if not spellings or "" in spellings:
            continue
        # A short year is tried first, because %Y would read `26` as well.
        formats = sorted(spellings, key=lambda spelling: ("%Y" in spelling, spelling))
        parsed = f"coalesce({', '.join(f'try_strptime(c0, {sql.text(f)})::DATE' for f in formats)})"
        unread, away, furthest, span, firsts = duck.row(
            connection,
            "SELECT count(*) - count(t), avg(abs(t - _day)), max(abs(t - _day)), max(t) - min(t),"
            " bool_and(day(t) = 1) AND count(DISTINCT t) > 1"
            f" FROM (SELECT {parsed} AS t, _day {written})",
        )
        if not unread:
            fitting.append(_Reading(span if away is None else away, order, formats, furthest, firsts))
    if not fitting:
        return [], ""
    # The files' own days decide where they can. Any other choice is a guess: the reading that keeps the dates together.
    best, *others = sorted(fitting)
    dotted = next((reading for reading in fitting if reading.order == "dmy" and "." in reading.formats[0][:3]), None)
    monthly = next((reading for reading in others if reading.monthly), None)
    near = best.furthest is not None and (best.furthest <= 1 if monthly else best.distance <= NEAR_DAYS)
    if not others or (near and others[0].distance > 5 * best.distance + 7):
        return best.formats, ""
    # With dots the day comes first by custom, which is a guess only where the other order explains the dates better.
    if dotted:
        doubted = any(reading.monthly for reading in fitting) and not dotted.monthly
        return dotted.formats, _GUESS.format(_FIRST["dmy"]) if doubted else ""
    # The first of each month is likelier than the first days of January.
    guess = monthly or best
    return guess.formats, _GUESS.format(_FIRST[guess.order])


def _named_with_the_year_first(connection: duck.Connection) -> str | None:
    """The format of dates such as 26-Dec-21, if only that order puts them near the files' days."""
    gap = duck.scalar(connection, f"SELECT mode(c0[3]) FROM probe WHERE regexp_full_match(c0, '{_NAMED}')")
    if not gap:
        return None
    early, late = (gap.join(codes) for codes in (["%y", "%b", "%d"], ["%d", "%b", "%y"]))
    near, usual = (f"abs(try_strptime(c0, '{form}')::DATE - _day) <= {NEAR_DAYS}" for form in (early, late))
    shown = duck.scalar(connection, f"SELECT 2 * sum(n) FILTER ({near} AND ({usual}) IS NOT true) > sum(n) {_DATED}")
    return early if shown else None


def compact_formats(connection: duck.Connection, oldest: date) -> list[str]:
    """If numbers that could count from 1970 are stamps such as 2026122109: the formats to try, the nearest first."""
    day = f"coalesce(_day, DATE '{oldest}')"
    away = (f"avg(abs(try_strptime(c0, '{form}')::DATE - {day}))" for form in COMPACT)
    stamps, *distances = duck.row(
        connection, f"SELECT 2 * sum(n) FILTER ({is_compact('c0', day)}) > sum(n), {', '.join(away)} {_DATED}"
    )
    ranked = sorted(zip(distances, COMPACT, strict=True), key=lambda pair: inf if pair[0] is None else pair[0])
    return [form for _, form in ranked] if stamps else []


def _format(outline: str, order: str) -> str:
    """Of a value whose digits are all written as 9. Empty if it has none in that order."""
    parts = re.fullmatch(_NUMERIC, outline)
    clock = parts and _CLOCK.fullmatch(parts[5])
    if not parts or not clock or (order == "ymd" and len(parts[4]) == 4):
        return ""
    fields = {"d": "%d", "m": "%m", "y": "%Y" if len(parts[4]) == 4 else "%y"}
    day = parts[2].join(fields[letter] for letter in order)
    gap, seconds, fraction, half, zone = clock.groups()
    if not gap:
        return day
    time = f"{'%I' if half else '%H'}:%M{':%S' if seconds else ''}{'.%f' if fraction else ''}"
    ending = "".join(" " * text.startswith(" ") + code for text, code in [(half, "%p"), (zone, "%z")] if text)
    return f"{day}{gap}{time}{ending}"
