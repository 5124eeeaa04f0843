"""Which columns are typed as they are loaded, and what shows that a cell of one needs no care.

A file's first rows choose only what is tried. Each cell is still tested, and a row with a cell that fails is odd.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from dq_assets.contract.model import Contract
from dq_assets.engines import duck, sql
from dq_assets.readers.casts import numbers, times
from dq_assets.readers.casts.canonical import Canonical
from dq_assets.readers.typed import SPELLED, Cells

# So many of a column's first values must be canonical.
LEAST_SHARE = 0.98
_FIXED = re.compile(
    r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}([T ])[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{3}|\.[0-9]{6}|)"
    r"(Z|[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?|)"
)


@dataclass(frozen=True)
class Typing:
    """How one column is typed. Its cell is `c0`, `c1`…, and its value `v0`, `v1`…"""

    # SQL for the value, from the cell.
    value: str
    # A condition on both, under which the careful cast gives that same value.
    sure: str
    # Where a value gives its cell's text again, so that the text need not be stored: SQL for that, with `{}` for it.
    text: str | None = None


@dataclass(frozen=True)
class Steady:
    """Local times from `first` to `last` are far from any change of the clocks, and `offset` seconds ahead of UTC."""

    offset: int
    first: datetime | None = None
    last: datetime | None = None

    def covers(self, local: str) -> str:
        return f"{local} BETWEEN TIMESTAMP '{self.first}' AND TIMESTAMP '{self.last}'" if self.first else "true"

    def instant(self, local: str) -> str:
        return f"make_timestamptz(epoch_us({local}) - {self.offset * 10**6})"

    def local(self, instant: str) -> str:
        return f"make_timestamp(epoch_us({instant}) + {self.offset * 10**6})"


def typing_of(contract: Contract, position: int, kind: str, sample: Sequence[str]) -> Typing | None:
    """`kind` is that of the column's cells, and `sample` has some that are not empty. None keeps it as text."""
    column, nulls = list(contract.columns.values())[position], contract.delivery.null_values
    if column.kind in ("string", "json") or column.format or (kind != SPELLED and not column.numeric):
        return None
    cells = Canonical(contract, Cells(position, frozenset(kind)))
    cell, value = cells.cells.text, f"v{position}"
    if column.kind == "datetime" and (fixed := _fixed(contract, cell, value, sample)):
        return fixed
    pattern = times.CANONICAL.get(column.kind, "true|false")
    if column.numeric:
        pattern = numbers.pattern(column, contract.delivery.decimal if kind == SPELLED else ".")
    sure = f"{cells.test} AND {value} IS NOT NULL"
    if column.kind == "datetime" and contract.zone.utcoffset(None) is None:
        # A local time may have come twice.
        pattern, sure = f"(?={times.ZONED}){pattern}", f"{sure} AND regexp_matches({cell}, '{times.ZONED}')"
    if not _mostly([text in nulls or re.fullmatch(pattern, text) for text in sample]):
        return None
    means_null = f" WHEN {cell} IN ({sql.texts(nulls)}) THEN true" if nulls else ""
    return Typing(cells.value, f"CASE WHEN {cell} IS NULL THEN true{means_null} ELSE {sure} END")


def _mostly(answers: Sequence[object]) -> bool:
    """One odd value among a few is no habit."""
    return sum(not answer for answer in answers) <= min(max(1, (1 - LEAST_SHARE) * len(answers)), len(answers) // 2)


def _fixed(contract: Contract, cell: str, value: str, sample: Sequence[str]) -> Typing | None:
    """For times that are all written alike, such as 2026-09-01T06:00:00Z. Their text is most of a row's size."""
    matches = [_FIXED.fullmatch(text) for text in sample]
    if not (first := next(filter(None, matches), None)):
        return None
    (gap, fraction, zone), size = first.groups(), len(first[0])
    try:
        moment = datetime.fromisoformat(first[0])
    except ValueError:
        return None
    steady = Steady(int(ahead.total_seconds())) if (ahead := moment.utcoffset()) is not None else None
    steady = steady or steady_around(contract, moment)
    if steady is None:
        return None
    within = [not steady.first or f"{steady.first:%F}" <= text < f"{steady.last:%F}" for text in sample]
    alike = [m and len(m[0]) == size and (m[1], m[3]) == (gap, zone) for m in matches]
    if not _mostly(list(map(all, zip(alike, within, strict=True)))):
        return None
    form = f"%Y-%m-%d{gap}%H:%M:%S" + {0: "", 4: ".%g", 7: ".%f"}[len(fraction)] + zone
    again = f"strftime({steady.local('{}')}, '{form}')"
    tests = [f"{value} IS NOT NULL", f"strlen({cell}) = {size}", f"{cell} >= '1'", steady.covers(steady.local(value))]
    # strptime takes a number of fewer digits only beside spaces that it skips: at either end, or at a space in `form`.
    tests.append(f"suffix({cell}, '{zone}')" if zone and gap == "T" else f"{again.format(value)} = {cell}")
    if nulls := [text for text in contract.delivery.null_values if len(text) == size]:
        tests.append(f"{cell} NOT IN ({sql.texts(nulls)})")
    return Typing(
        steady.instant(f"try_strptime({cell}, '{form}')"),
        f"({cell} IS NULL OR ({' AND '.join(tests)}))",
        again,
    )


def steady_around(contract: Contract, local: datetime) -> Steady | None:
    """None if the clocks change near that time."""
    if (fixed := contract.zone.utcoffset(None)) is not None:
        return Steady(int(fixed.total_seconds()))
    if not 1972 < local.year < 9000:
        return None
    offsets, day = (
        _offsets(contract.delivery.timezone, local.year),
        local.replace(hour=0, minute=0, second=0, microsecond=0),
    )
    first = last = day
    while offsets.get(first - timedelta(days=1)) == offsets[day]:
        first -= timedelta(days=1)
    while offsets.get(last + timedelta(days=1)) == offsets[day]:
        last += timedelta(days=1)
    first, last = first + timedelta(days=2), last - timedelta(days=2)
    return Steady(offsets[day], first, last) if first <= local < last else None


@lru_cache(maxsize=16)
def _offsets(zone: str, year: int) -> dict[datetime, int]:
    """At each midnight of a year and the months around it. They are DuckDB's, whose rules may differ from Python's."""
    days = f"range(TIMESTAMP '{year - 1}-10-01', TIMESTAMP '{year + 1}-04-01', INTERVAL 1 DAY)"
    ahead = f"(epoch(range) - epoch(timezone({sql.text(zone)}, range)))::BIGINT"
    with duck.connect() as connection:
        return dict(connection.execute(f"SELECT range, {ahead} FROM {days}").fetchall())
