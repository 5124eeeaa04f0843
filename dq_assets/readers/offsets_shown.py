"""Whether a file's times have offsets. If they come and go, a time without one may not be in `delivery.timezone`."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dq_assets.contract.model import Contract
from dq_assets.engines import sql
from dq_assets.engines.duck import Connection, scalar
from dq_assets.readers.marks_shown import FIRST_LINES
from dq_assets.readers.model import Loaded

# Any other entry is an offset of a column whose times all have one.
NO_OFFSET, UTC_OFFSET = "none", "+00:00"
# `dq init` writes this zone for every feed, so nobody need have asked the producer.
ASSUMED_ZONE = "UTC"
_TIME = r"[0-9]:[0-9]{2}(?::[0-9]{2})?(?:[.,][0-9]+)?(?: ?[AaPp][Mm])?"
_LOCAL = rf"^[^:]*{_TIME} *$"
_ZONED = re.compile(rf"{_TIME} ?(?:(?:UTC|GMT)?([+-])([0-9]{{2}}):?([0-9]{{2}})?|Z|UTC|GMT) *$")


def offsets_shown(
    connection: Connection, contract: Contract, table: str, day: date, files: Iterable[Loaded]
) -> dict[str, str]:
    """By column. One whose offsets are those of a zone that a person chose is left out, as it would do without them."""
    timed = {name: at for at, (name, column) in enumerate(contract.columns.items()) if column.kind == "datetime"}
    if not timed:
        return {}
    zone = ZoneInfo(contract.delivery.timezone)
    usual, *seasons = (zone.utcoffset(datetime(day.year, *on, 12)) for on in [(day.month, day.day), (1, 1), (7, 1)])
    cells = ", ".join(f"list(DISTINCT c{at}) FILTER (c{at} NOTNULL)" for at in timed.values())
    (tops,) = connection.execute(f"SELECT {cells} FROM {table} WHERE _line <= {FIRST_LINES}").fetchall()
    found, noted = {}, {name: own for file in files for name, own in file.zones.items()}
    for (name, at), texts in zip(timed.items(), tops, strict=True):
        seen = {_offset(match) for text in texts or [] if (match := _ZONED.search(text))}
        if seen and name in noted:
            seen = _offsets_of(noted[name], day) or seen
        foreign = seen - {usual, *seasons} if usual in seen else seen
        if any(re.search(_LOCAL, text) for text in texts or []):
            found[name] = NO_OFFSET
        elif telling := foreign or (zone.key == ASSUMED_ZONE and seen):
            found[name] = NO_OFFSET if _has_local_time(connection, table, f"c{at}") else _spelled(min(telling))
    return found


def _has_local_time(connection: Connection, table: str, cell: str) -> bool:
    is_local = f"regexp_matches({cell}, {sql.text(_LOCAL)})"
    return bool(scalar(connection, f"SELECT bool_or({is_local}) FROM {table} WHERE NOT suffix({cell}, 'Z')"))


def _offsets_of(zone: str, day: date) -> set[timedelta]:
    """The one that a zone has on that day. A zone that is unknown here has none."""
    if match := _ZONED.search(f"0:00{zone}"):
        return {_offset(match)}
    try:
        return {ZoneInfo(zone).utcoffset(datetime(day.year, day.month, day.day, 12)) or timedelta()}
    except ZoneInfoNotFoundError:
        return set()


def _offset(match: re.Match[str]) -> timedelta:
    sign, hours, minutes = match.groups()
    return (-1 if sign == "-" else 1) * timedelta(hours=int(hours or 0), minutes=int(minutes or 0))


def _spelled(offset: timedelta) -> str:
    hours, minutes = divmod(abs(offset) // timedelta(minutes=1), 60)
    return f"{'-' if offset < timedelta() else '+'}{hours:02}:{minutes:02}"
