"""Header and trailer records, such as `HDR,BANK,20260304` and `TRL,280,1250.00`. They are no rows.

This finds them and keeps them out of the table. `sources.control_figures` compares what they say with the file.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from dq_assets.contract.delivery import Delivery
from dq_assets.engines import duck, sql
from dq_assets.readers.dialect import Dialect
from dq_assets.readers.footer import ABSENT, read_ending
from dq_assets.readers.header import DELIMITERS, header_by_names
from dq_assets.readers.model import Controls, Edges, Line, Loaded
from dq_assets.readers.names import Match, Names
from dq_assets.readers.table import EMPTY, ERASED, Part
from dq_assets.readers.totals import TextsAt

NO_PREAMBLE = (
    "does not start with the header record that `delivery.preamble` declares. Ask for the file again, or change the"
    " setting to the first field of that record."
)
AMONG_ROWS = "The line is a header or trailer record among the rows, as when files are joined."
_AROUND = " \t\r\n\"'\ufeff\x1a\0"
# The usual first fields of each record. Those of the second kind could as well be a row's, so they count only in pairs.
_USUAL = {
    "preamble": ("HDR|HEADER|FHDR|FHEAD", "H|HD|FH|HEAD|0{1,3}|0{0,2}1|10"),
    "footer": ("TRL|TRAILER|TLR|TRLR|FTRL|FTAIL|FTR|FOOTER", "T|TR|TL|FT|F|Z|TAIL|END|EOF|0?9|9{2,3}|90"),
}
_NOUNS = {"preamble": "header record", "footer": "trailer record"}


class Label(NamedTuple):
    text: str
    # False if a row could as well start with it.
    sure: bool


def usual_label(key: str, first_field: str) -> Label | None:
    """The label of a `preamble` or `footer` that a line starts with. Figures may follow it, as in `TRL000280`."""
    sure, possible = _USUAL[key]
    if found := re.fullmatch(rf"(?i)({sure})(?:[0-9 ]{{6,}}.*)?", first_field[:200]):
        return Label(found[1], sure=True)
    return Label(first_field, sure=False) if re.fullmatch(possible, first_field) else None


def edges_of(head: list[str], tail: Iterable[tuple[int, str]], delivery: Delivery) -> Edges:
    """Of delimited text. Where no records are declared, a few lines are enough to see an undeclared one."""
    top = islice(_split(enumerate(head, 1), delivery), None if delivery.has_control_records else 12)
    return Edges(list(top), next(_split(tail, delivery), None))


def _split(lines: Iterable[tuple[int, str]], delivery: Delivery) -> Iterator[Line]:
    """Split each numbered line by itself. In a file without rows, nothing else shows the delimiter."""
    dialects: dict[str, Dialect] = {}
    for number, whole in lines:
        text = whole.strip(" \r\n\ufeff\x1a\0")
        if text.strip(_AROUND + "".join(DELIMITERS) + (delivery.delimiter or "")) and not text.startswith("sep="):
            delimiter = delivery.delimiter or next((sign for sign in text if sign in DELIMITERS), ",")
            if delimiter not in dialects:
                dialects[delimiter] = replace(Dialect.of(delivery), delimiter=delimiter, spaced=delimiter != " ")
            try:
                fields = next(dialects[delimiter].read([text], strict=False))
            except csv.Error:
                fields = text.split(delimiter)
            yield Line(number, text, [field.strip() for field in fields])


def find_preamble(edges: Edges, delivery: Delivery) -> Line | None:
    starts = delivery.preamble.starts if delivery.preamble else None
    return next((line for line in edges.top if starts and _opens_with(line, starts)), None)


def outside_table(edges: Edges, delivery: Delivery, names: Names | None = None) -> set[int]:
    """The lines of the declared records, which say nothing of the table's layout. One may name the columns, though."""
    if not delivery.has_control_records:
        return set()
    starts = [record.starts for record in (delivery.preamble, delivery.footer) if record]
    records = [line for line in edges.top if any(_opens_with(line, start) for start in starts)]
    if edges.last and delivery.footer and _opens_with(edges.last, delivery.footer.starts):
        records.append(edges.last)
    return {r.number for r in records if not (names and delivery.header and header_by_names([r.fields], names))}


def blanked(lines: list[str], numbers: set[int]) -> list[str]:
    return ["\n" if number in numbers else line for number, line in enumerate(lines, 1)]


def _opens_with(line: Line, starts: str) -> bool:
    """`HDR20260304` opens with `HDR`. A row such as `H1001,12.50` does not open with `H`."""
    if line.fields[0] == starts:
        return True
    text = line.text.lstrip(_AROUND)
    if not text.startswith(starts):
        return False
    after = text[len(starts) :][:1]
    alone = not any(line.fields[1:])
    return not starts[-1].isalnum() or (not after.isalpha() and (alone or (len(starts) > 2 and not starts.isdigit())))


@dataclass(frozen=True)
class Ends:
    """What the lines around a file's rows came to. Each field is that of `Loaded`."""

    controls: Controls
    hold: str | None
    doubt: str | None
    header_rows: int

    def added_to(self, loaded: Loaded) -> Loaded:
        doubt = loaded.doubt or self.doubt
        return replace(loaded, controls=self.controls, hold=self.hold, doubt=doubt, header_rows=self.header_rows)


@dataclass(frozen=True)
class Frame:
    """A file whose lines are loaded, with what is needed to take its records out again."""

    part: Part
    edges: Edges
    texts_at: TextsAt
    match: Match
    # The line of the column names, or 0.
    header_line: int
    delimiter: str = ","
    # The position of a line's first field, which in a sheet follows the empty columns.
    indent: int = 0

    def read(self) -> Ends:
        """Take the records, totals and notes out of the rows."""
        part, delivery = self.part, self.part.contract.delivery
        undeclared, doubt = self._set_undeclared_aside()
        preamble = find_preamble(self.edges, delivery)
        if preamble and preamble.number > self.header_line:
            if part.count(f"_line < {preamble.number} AND _malformed IS DISTINCT FROM '{EMPTY}'"):
                preamble = None
            else:
                part.drop_line(preamble.number)
        inner = self._set_inner_records_aside() if delivery.has_control_records else None
        hold = read_ending(part, self.texts_at, self.delimiter)
        trailer = self.edges.last if delivery.footer and not hold else None
        if hold == ABSENT and inner and delivery.footer and inner[1] == delivery.footer.starts:
            hold = (
                f"goes on after the trailer on line {inner[0]:,}, and ends without one. Ask for the file again, with"
                " the trailer as its last line."
            )
        if delivery.preamble and not preamble:
            hold = NO_PREAMBLE
        controls = Controls(
            Edges(self.edges.top[:12], self.edges.last),
            preamble,
            trailer,
            inner[0] if inner else None,
            frozenset(undeclared),
        )
        # A header record that names the columns is one line, and not two.
        named = self.header_line > 0 and not (preamble and preamble.number == self.header_line)
        return Ends(controls, hold, doubt, int(named))

    @property
    def _first_field(self) -> str:
        """SQL for it. It is NULL in a malformed record."""
        if self.indent in self.match.positions:
            return f"c{self.match.positions.index(self.indent)}"
        return "json_extract_string(_extra, '$.*')[1]"

    def _set_inner_records_aside(self) -> tuple[int, str] | None:
        """Records other than the file's first and last are malformed. Gives the first one's line and label."""
        part, delivery, last = self.part, self.part.contract.delivery, self.edges.last
        found: dict[int, str] = {}
        for starts in (record.starts for record in (delivery.preamble, delivery.footer) if record):
            glued = "[0-9]*" if len(starts) > 2 and not starts.isdigit() else ""
            opening = sql.text(rf"^[\s\x1a\x{{feff}}\x22']*{re.escape(starts)}{glued}(?:$|[^\pL\pN])")
            first = self._first_field
            lines = part.connection.execute(
                f"SELECT _line FROM {part.table} WHERE {part.rows} AND (regexp_matches(_text, {opening})"
                f" OR CASE WHEN contains({first}, {sql.text(starts)})"
                f" THEN trim({first}, {sql.text(_AROUND[:-1])}) = {sql.text(starts)} END)"
            ).fetchall()
            found |= {line: starts for (line,) in lines}
        if footer := delivery.footer:
            # The records of an empty file that was joined to this one stand above the column names.
            above = (line for line in self.edges.top if line.number < self.header_line)
            found |= {line.number: footer.starts for line in above if _opens_with(line, footer.starts)}
            if last and found.get(last.number) == footer.starts:
                del found[last.number]
        if not found:
            return None
        part.set_malformed(dict.fromkeys(found, AMONG_ROWS), self.texts_at(found))
        return min(found.items())

    def _set_undeclared_aside(self) -> tuple[list[str], str | None]:
        """Gives the keys of the records that the contract lacks, and a warning about one that is not loaded."""
        part, found, doubt = self.part, [], None
        for key, (line, label) in self._usual_records().items():
            if getattr(part.contract.delivery, key) is None:
                found.append(key)
                advice = f"If every file has one, set `delivery.{key}: {{starts: {label}}}`."
                if line.number != self.header_line and part.count(f"_line = {line.number}"):
                    reason = f"The line is a {_NOUNS[key]}. {advice}"
                    part.set_malformed({line.number: reason}, {line.number: line.text})
                elif line.number != self.header_line:
                    doubt = f"has a {_NOUNS[key]} on line {line.number:,}, which was not read. {advice}"
        return found, doubt

    def _usual_records(self) -> dict[str, tuple[Line, str]]:
        """The first and last lines, with their labels, if they are plainly records."""
        top, last = self.edges.top, self.edges.last
        if not last or not top:
            return {}
        # The header record may stand below the column names.
        firsts = top[:2] if top[0].number == self.header_line else top[:1]
        sure, possible = {}, {}
        for key, line in [*(("preamble", line) for line in reversed(firsts)), ("footer", last)]:
            if (label := usual_label(key, line.fields[0])) and label.sure:
                sure[key] = possible[key] = line, label.text
            elif label and key not in sure:
                possible[key] = line, label.text
        paired = len({line.number for line, _ in possible.values()}) == 2
        candidates = possible if paired else sure
        allowed = {value for column in self.part.contract.columns.values() for value in column.allowed or []}
        if not candidates or any(label in allowed for _, label in candidates.values()):
            return {}
        part, lines = self.part, [line.number for line, _ in candidates.values()]
        among, first = f"_line IN {tuple(lines * 2)}", f"trim({self._first_field})"
        whole, rows, one_kind, recurs = duck.row(
            part.connection,
            f"SELECT list(_line) FILTER ({among}), count(*) FILTER (NOT {among}),"
            f" min({first}) FILTER (NOT {among}) = max({first}) FILTER (NOT {among}),"
            f" bool_or(NOT {among} AND {first} IN ({sql.texts(label for _, label in candidates.values())}))"
            f" FROM {part.table} WHERE {part.rows} AND (_malformed IS NULL OR _malformed = '{ERASED}')",
        )
        if recurs:
            return {}
        counts = {str(rows + more) for more in range(4)} & {field.lstrip("0") for field in last.fields[1:]}
        counted, padded = "footer" in candidates and bool(counts), any(not r.fields[-1] for r, _ in candidates.values())
        # The rows between them may all have one record type, such as `DTL`. A type such as `5` could be an id.
        typed = one_kind and rows > 1
        numbered = any(label.isdigit() for _, label in candidates.values())
        if len(sure) == 2 or (typed and ((counted and padded) if numbered else (counted or padded))):
            return candidates
        if "footer" in sure and counted and (padded or rows > 9):
            return sure
        # Any other line with the fields of a row is a row.
        unlike_rows = {key: record for key, record in candidates.items() if record[0].number not in (whole or [])}
        return unlike_rows if len(unlike_rows) == 2 else {key: sure[key] for key in unlike_rows if key in sure}
