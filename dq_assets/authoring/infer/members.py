"""The tables in a series of bundles, and a `member` pattern for each."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.authoring.folder import Series, find_series
from dq_assets.authoring.infer.samples import columns_of, open_sample
from dq_assets.authoring.infer.wrapped import Opener
from dq_assets.contract.day_pattern import fill_day
from dq_assets.readers import Source
from dq_assets.readers.bundles import some_names
from dq_assets.sources.contents import is_wanted, without_packing

_NUMBER = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9]+(?:[-_.:T][0-9]+)*")
_LONG_NUMBER = re.compile(r"[0-9]{4,}(?:[-_.:T][0-9]{2,})*")

# A member's path, and the day of its bundle.
Seen = tuple[str, date | None]


@dataclass
class _Table:
    seen: set[Seen]
    columns: frozenset[str]
    pattern: str = ""
    # Few bundles have it, so it counts only as a further part of another table.
    rare: bool = False


def find_members(opener: Opener, bundles: Mapping[Source, date | None]) -> tuple[list[str], list[str]]:
    """The patterns, and words on the members that none of them takes."""
    if opener.member:
        return [opener.member], []
    opened = {source: found for source in bundles if (found := opener.contents(source)) and found.members}
    everything = {(name, bundles[source]) for source, found in opened.items() for name in found.members}
    groups: dict[str, dict[Source, dict[str, Source]]] = {}
    for source in sorted(opened, key=lambda source: (bundles[source] or date.min, source.name)):
        for name, table in opener.members(source).items():
            groups.setdefault(shape(name), {}).setdefault(source, {})[name] = table
    tables: list[_Table] = []
    recent = sorted(opened, key=lambda source: bundles[source] or date.min)[-3:]
    for group in groups.values():
        usual = 2 * len(group) >= len(opened) or all(source in group for source in recent)
        tables += [replace(table, rare=not usual) for table in _tables(opener, group, bundles)]
    patterns = [table.pattern for table in _with_patterns(tables, everything)]
    left = sorted(
        {shape(name, keep=True) for name, day in everything if not any(_takes(p, name, day) for p in patterns)}
    )
    said = f"Left out of the bundles, as no table of most days: {some_names(left)}. `--member` makes a feed of one."
    return patterns, [said] if left else []


def shape(name: str, keep: bool = False) -> str:
    """The name with its numbers, or with `keep` only its dates, as `*`."""
    return (_LONG_NUMBER if keep else _NUMBER).sub("*", re.sub(r"[\[\]{}*]", "?", without_packing(name)))


def _tables(
    opener: Opener, group: dict[Source, dict[str, Source]], days: Mapping[Source, date | None]
) -> Iterator[_Table]:
    """Members whose names differ only in numbers are parts of one table, unless their columns differ."""
    columns: dict[str, frozenset[str]] = {}
    for members in reversed(group.values()):
        samples = {
            name: open_sample(opener.connection, t, opener.scratch, opener.stated) for name, t in members.items()
        }
        if columns := {shape(name, keep=True): columns_of(s) for name, s in samples.items() if s.header}:
            break
    seen = {(name, days[source]) for source, members in group.items() for name in members}
    kinds = set(columns.values())
    # The records of JSON parts need not have the same keys.
    if len(kinds) > 1 and any(2 * len(one & other) <= len(one | other) for one in kinds for other in kinds):
        yield from (_Table({s for s in seen if shape(s[0], keep=True) == key}, own) for key, own in columns.items())
    elif kinds:
        yield _Table(seen, max(kinds, key=len))


def _with_patterns(tables: list[_Table], everything: set[Seen]) -> list[_Table]:
    """`orders.csv` and `orders_2.csv` become one table, if they have the same columns and one pattern fits both."""
    done: list[_Table] = []
    for table in sorted(tables, key=lambda t: (t.rare, min((len(name), name) for name, _ in t.seen))):
        for other in (other for other in done if other.columns == table.columns):
            stem, dot, ending = shape(min((name for name, _ in other.seen), key=len)).rpartition("/")[2].partition(".")
            both = other.seen | table.seen
            if _fits(wider := f"{stem.rstrip('*')}*{dot}{ending}", both, everything):
                other.seen, other.pattern = both, wider
                break
        else:
            fitting = (pattern for pattern in _patterns(table.seen) if _fits(pattern, table.seen, everything))
            if not table.rare and (pattern := next(fitting, None)):
                done.append(_Table(table.seen, table.columns, pattern))
    return sorted(done, key=lambda table: table.pattern)


def _patterns(seen: set[Seen]) -> Iterator[str]:
    """From the plainest to the most exact."""
    paths = sorted({name for name, _ in seen})
    for names in ([path.rpartition("/")[2] for path in paths], [f"/{path}" for path in paths]):
        for series in find_series([without_packing(name) for name in names])[:1]:
            yield _counting(series)
        yield shape(names[0])
        yield shape(names[0]).replace("*", "[0-9]*")
        yield shape(names[0], keep=True)


def _counting(series: Series) -> str:
    """Any number may count the parts, even if every sample has only the first."""
    parts = re.split(r"(\{day[^}]*\})", series.pattern)
    return "".join(part if at % 2 else _NUMBER.sub("*", part) for at, part in enumerate(parts))


def _fits(pattern: str, wanted: set[Seen], everything: set[Seen]) -> bool:
    return wanted == {(name, day) for name, day in everything if _takes(pattern, name, day)}


def _takes(pattern: str, name: str, day: date | None) -> bool:
    return is_wanted(name, fill_day(pattern, day))
