"""Which fields of the header and trailer records are the day, the count and the totals.

A sample may differ from its own records, which is why they are sent. So a field is taken if it fits half of them.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from dq_assets.contract import Contract
from dq_assets.contract.control_records import Footer, Preamble
from dq_assets.engines import duck
from dq_assets.findings import plural
from dq_assets.readers import Reading, currencies, numerals
from dq_assets.readers.model import Line
from dq_assets.sources.control_figures import DAY_FORMATS, count_in, days_in, field_of, likeliest, total_in
from dq_assets.sources.manifest_sums import Total, implied_places, totals_of, with_implied_decimals

MOST_FIELDS = 40


@dataclass
class Guess:
    """The keys to add to one record, and what is said about each."""

    keys: dict[str, Any] = field(default_factory=dict)
    clauses: list[str] = field(default_factory=list)
    # The samples that those keys would hold.
    differing: set[str] = field(default_factory=set)

    def in_words(self, key: str, starts: str) -> str:
        noun = "start with a header" if key == "preamble" else "end with a trailer"
        guessed = f" It guesses that {'; '.join(self.clauses)}." if self.clauses else ""
        first, *others = sorted(self.differing) or [""]
        more = f", like {plural(len(others), 'other file')}," if others else ""
        held = f" {first}{more} differs from its record, and would be held." if first else ""
        return f"The files {noun} record, {starts}, which `{key}` declares.{guessed}{held}"


def _numbers(lines: dict[str, Line]) -> range:
    return range(1, min(max((len(line.fields) for line in lines.values()), default=0), MOST_FIELDS) + 1)


def guess_day(contract: Contract, preamble: Preamble, reading: Reading, days: dict[str, date | None]) -> Guess:
    """Where the names of the files tell no day, any date will do."""
    lines = {n: f.controls.preamble for n, f in reading.loaded.items() if f.controls and f.controls.preamble}
    fitting: dict[tuple[int, str], set[str]] = {}
    dates, lengths = Counter[int](), Counter[int]()
    for number in _numbers(lines):
        for name, line in lines.items():
            text = field_of(line, preamble, number)
            found = days_in(text, DAY_FORMATS, contract.zone)
            dates[number] += bool(found) and len(text) >= 8
            lengths[number] += len(text)
            for form, day in found.items():
                if day == days[name] or (days[name] is None and len(text) >= 8 and 1990 < day.year < 2100):
                    fitting.setdefault((number, form), set()).add(name)
    # A field without a time is more likely the day than the moment at which the file was made.
    best = max(fitting, key=lambda pair: (len(fitting[pair]), -lengths[pair[0]]), default=None)
    if best is None or 2 * len(fitting[best]) < len(lines):
        others = [number for number, count in dates.items() if 2 * count > len(lines)]
        return Guess(
            clauses=[f"field {at} is another date than the file's day, so `day` is not set" for at in others[:1]]
        )
    number, form = best
    guess = Guess({"day": number}, [f"field {number} is the file's day"], lines.keys() - fitting[best])
    rivals = [other for (at, other), names in fitting.items() if at == number and names == fitting[best]]
    if rivals == [form] and not form.startswith("%Y"):
        guess.keys["format"] = form
    return guess


def guess_figures(
    connection: duck.Connection, contract: Contract, footer: Footer, reading: Reading, summable: list[str]
) -> Guess:
    """The table `delivered` has the samples' rows. `summable` names the columns that may have a total."""
    lines = {n: f.controls.trailer for n, f in reading.loaded.items() if f.controls and f.controls.trailer}
    guess = _guess_count(footer, reading, lines)
    miscounted, unexplained = set(guess.differing), []
    numbers = [
        number
        for number in _numbers(lines)
        if number != guess.keys.get("rows")
        and any(_is_figure(field_of(line, footer, number)) for line in lines.values())
    ]
    positions = {name: at for at, name in enumerate(contract.columns) if name in summable and numbers}
    totals = {name: totals_of(connection, contract, at, "delivered") or {} for name, at in positions.items()}
    for number in numbers:
        pairs = {
            name: _pairs(footer, number, lines, files, contract.columns[name].currency)
            for name, files in totals.items()
            if name not in guess.keys.get("sums", {})
        }
        if (found := _summed_column(pairs, miscounted)) is None:
            unexplained.append(number)
            continue
        name, places = found
        guess.keys.setdefault("sums", {})[name] = number
        guess.clauses.append(f"field {number} sums {name}" + f", with {places} implied decimals" * bool(places))
        guess.differing |= {
            f for f, (says, total) in pairs[name].items() if with_implied_decimals(says, places) != total
        }
        if places:
            guess.keys.setdefault("implied_decimals", {})[name] = places
    guess.clauses += [
        f"field {number} is no count or total of the rows, so it is not compared" for number in unexplained
    ]
    return guess


def _is_figure(text: str) -> bool:
    return bool(numerals.read(text, ".", currencies.beside(text)))


def _guess_count(footer: Footer, reading: Reading, lines: dict[str, Line]) -> Guess:
    # By the field, and by how many lines it counts beside the rows, the files that it is right about.
    fitting: dict[tuple[int, int], set[str]] = {}
    near = Counter[int]()
    for number in _numbers(lines):
        for name, line in lines.items():
            text, rows = field_of(line, footer, number), reading.rows[name]
            if (says := count_in(text)) is None or re.search(r"[.,][0-9]{1,2}$", text):
                continue
            near[number] += rows / 2 <= says <= 2 * rows
            if 0 <= says - rows <= len(reading.loaded[name].other_lines):
                fitting.setdefault((number, says - rows), set()).add(name)
    best = max(fitting, key=lambda pair: (len(fitting[pair]), -pair[1]), default=None)
    if best is None or 2 * len(fitting[best]) < len(lines):
        # It is safer to hold files that may be short than to leave their count unchecked.
        best = next(((number, 0) for number, count in near.most_common(1) if 2 * count > len(lines)), None)
    if best is None:
        return Guess()
    (number, more), right = best, fitting.get(best, set())
    guess = Guess({"rows": number}, [f"field {number} counts the rows"], lines.keys() - right)
    if more:
        guess.keys["rows_include"] = likeliest(reading.loaded[min(right)].other_lines, more)
        guess.clauses[0] += f" and {plural(more, 'other line')}, as `rows_include` says, unless the samples lost rows"
    return guess


# By file, what a field of its trailer says, and what a column sums to.
_Pairs = dict[str, tuple[Decimal, Decimal]]


def _pairs(
    footer: Footer, number: int, lines: dict[str, Line], totals: dict[str, Total], currency: str | None
) -> _Pairs:
    pairs = {}
    for name in lines.keys() & totals.keys():
        stated, total = total_in(lines[name], footer, number), totals[name]
        says = stated if isinstance(stated, Decimal) else numerals.read(stated, total.mark, currency)
        # Zero is the sum of too many things to show which column is meant.
        if says is not None and (says or total.value):
            pairs[name] = says, total.value
    return pairs


def _summed_column(columns: dict[str, _Pairs], miscounted: set[str]) -> tuple[str, int] | None:
    """The column that a field sums, and its implied decimals. Failing that, one whose sum it is always near."""
    votes = Counter(
        (name, places)
        for name, pairs in columns.items()
        for says, total in pairs.values()
        if (places := implied_places(says, total)) is not None
    )
    for (name, places), count in votes.most_common(1):
        if 2 * count >= len(columns[name].keys() - miscounted):
            return name, places
    for name, pairs in columns.items():
        for places in (0, 2):
            off = {file: abs(with_implied_decimals(says, places) - total) for file, (says, total) in pairs.items()}
            near = all(off[file] * (2 if file in miscounted else 100) <= abs(pairs[file][1]) for file in pairs)
            # Several files that are each a little off have another sum in that field.
            if pairs and near and len(pairs.keys() - miscounted) <= 1:
                return name, places
    return None
